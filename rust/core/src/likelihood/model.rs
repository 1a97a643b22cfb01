//! What a model of gains and losses must say, and the derivatives in which it says it.

use std::iter::Sum;
use std::ops::Add;

/// Each class of regions is a mixture of this many hidden categories.
pub(super) const CATEGORIES: usize = 4;
pub(super) const LEAST_CHANCE: f64 = 1e-10;

/// Along a branch, a region is redrawn at its category's rate, and is then present with its
/// category's chance.
#[derive(Debug, Clone, Copy)]
pub struct Category {
    pub rate: f64,
    pub presence: f64,
    /// The prior share of its class.
    pub share: f64,
}

/// What the data say of one category of one class.
#[derive(Debug)]
pub struct CategoryCounts {
    pub regions: f64,
    /// For the log of the rate, and for the logit of presence.
    pub rate: Slope,
    pub presence: Slope,
    /// By library, its false calls and its misses.
    pub errors: Vec<[Binomial; 2]>,
}

/// All of a model but the tree. Each parameter is on a scale without bounds.
pub trait Model: Sync {
    /// The leaf that each library observes with errors; empty if the leaves are the libraries.
    fn leaves(&self) -> &[usize] {
        &[]
    }

    fn initial(&self) -> Vec<f64>;

    /// Holds the parameters within the range in which the arithmetic is safe.
    fn clamp(&self, parameters: &mut [f64]);

    /// By class and category.
    fn categories(&self, parameters: &[f64]) -> Vec<Category>;

    /// By library, the chances of a false call and of a miss in one of `categories`.
    fn errors(&self, _parameters: &[f64], _category: usize) -> Vec<[f64; 2]> {
        Vec::new()
    }

    fn log_prior(&self, _parameters: &[f64]) -> f64 {
        0.0
    }

    /// By parameter, of the log-likelihood and the log-prior together.
    fn slopes(&self, parameters: &[f64], counts: &[CategoryCounts]) -> Vec<Slope>;
}

/// A first derivative, and the Fisher information if all hidden states were known.
#[derive(Debug, Clone, Copy, Default)]
pub struct Slope {
    pub gradient: f64,
    pub information: f64,
}

impl Slope {
    /// The chain rule, for a parameter that moves this one by `derivative`.
    pub(super) fn through(self, derivative: f64) -> Self {
        let information = self.information * derivative * derivative;
        Self { gradient: self.gradient * derivative, information }
    }

    /// That of a normal prior, at `offset` from its mean.
    pub(super) fn normal(offset: f64, precision: f64) -> Self {
        Self { gradient: -precision * offset, information: precision }
    }
}

impl Add for Slope {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let information = self.information + other.information;
        Self { gradient: self.gradient + other.gradient, information }
    }
}

impl Sum for Slope {
    fn sum<I: Iterator<Item = Self>>(slopes: I) -> Self {
        slopes.fold(Self::default(), Add::add)
    }
}

/// Expected numbers of events and of the trials in which they could happen.
#[derive(Debug, Clone, Copy)]
pub struct Binomial {
    pub events: f64,
    pub trials: f64,
}

impl Binomial {
    /// For the logit of the chance. Far from the optimum, the larger information keeps steps short.
    pub(super) fn by_logit(self, chance: f64) -> Slope {
        let Self { events, trials } = self;
        let observed = events * (1.0 - events / trials.max(LEAST_CHANCE));
        let information = observed.max(trials * chance * (1.0 - chance));
        Slope { gradient: events - trials * chance, information }
    }

    /// Likewise for the log of the chance.
    pub(super) fn by_log(self, chance: f64) -> Slope {
        let expected = self.trials * chance;
        let information = self.events.max(expected) / (1.0 - chance);
        Slope { gradient: (self.events - expected) / (1.0 - chance), information }
    }
}

impl Category {
    /// The chances of a gain and of a loss on a branch.
    pub(super) fn chances(self, length: f64) -> [f64; 2] {
        let redrawn = -(-self.rate * length).exp_m1();
        [self.presence, 1.0 - self.presence].map(|state| proper(redrawn * state))
    }
}

pub(super) fn proper(chance: f64) -> f64 {
    chance.clamp(LEAST_CHANCE, 1.0 - LEAST_CHANCE)
}

pub(super) fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

pub(super) fn logit(chance: f64) -> f64 {
    (chance / (1.0 - chance)).ln()
}
