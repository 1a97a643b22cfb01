//! Exact libraries, with gamma-distributed rates: IQ-TREE's GTR2+FO+G4.

use statrs::function::gamma::checked_gamma_lr;

use super::columns::Columns;
use super::model::{CATEGORIES, Category, CategoryCounts, LEAST_CHANCE, Model, Slope};
use super::model::{logit, sigmoid};

/// Its parameters are the logit of presence, and the log of the gamma distribution's shape.
#[derive(Debug)]
pub struct GammaRates {
    presence: f64,
}

impl GammaRates {
    pub fn new(columns: &Columns) -> Self {
        let calls: f64 = columns.calls().iter().flatten().sum();
        let cells = (columns.matrix.rows() * columns.matrix.columns()) as f64;
        Self { presence: (calls + 1.0) / (cells + 2.0) }
    }
}

impl Model for GammaRates {
    fn initial(&self) -> Vec<f64> {
        vec![logit(self.presence), 0.0]
    }

    fn clamp(&self, parameters: &mut [f64]) {
        parameters[1] = parameters[1].clamp(0.02f64.ln(), 1000f64.ln());
    }

    fn categories(&self, parameters: &[f64]) -> Vec<Category> {
        let (presence, share) = (sigmoid(parameters[0]), 1.0 / CATEGORIES as f64);
        rates(parameters[1].exp()).map(|rate| Category { rate, presence, share }).to_vec()
    }

    fn slopes(&self, parameters: &[f64], counts: &[CategoryCounts]) -> Vec<Slope> {
        const STEP: f64 = 1e-4;
        let [wider, narrower] = [STEP, -STEP].map(|step| rates((parameters[1] + step).exp()));
        let by_shape = |(category, counts): (usize, &CategoryCounts)| {
            counts.rate.through((wider[category] / narrower[category]).ln() / (2.0 * STEP))
        };
        let presence = counts.iter().map(|counts| counts.presence).sum();
        vec![presence, counts.iter().enumerate().map(by_shape).sum()]
    }
}

/// The mean rate of each quarter of a gamma distribution with mean 1 (Yang 1994).
pub(super) fn rates(shape: f64) -> [f64; CATEGORIES] {
    let below = |part: usize| match part {
        0 => 0.0,
        CATEGORIES => 1.0,
        _ => distribution(shape + 1.0, quantile(shape, part as f64 / CATEGORIES as f64)),
    };
    let bounds: [f64; CATEGORIES + 1] = std::array::from_fn(below);
    std::array::from_fn(|i| ((bounds[i + 1] - bounds[i]) * CATEGORIES as f64).max(LEAST_CHANCE))
}

fn distribution(shape: f64, x: f64) -> f64 {
    checked_gamma_lr(shape, x).unwrap_or(0.0)
}

/// By bisection of the logarithm, since a small shape puts the quantiles very near 0.
fn quantile(shape: f64, share: f64) -> f64 {
    let (mut low, mut high) = (-40.0, (2.0 * shape + 10.0).ln());
    for _ in 0..56 {
        let middle = f64::midpoint(low, high);
        *if distribution(shape, middle.exp()) < share { &mut low } else { &mut high } = middle;
    }
    high.exp()
}
