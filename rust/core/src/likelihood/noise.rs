//! The leaves are cell types, which libraries observe with errors that depend on the class.

use super::columns::Columns;
use super::model::{Binomial, CATEGORIES, Category, CategoryCounts, Model, Slope};
use super::model::{logit, proper, sigmoid};
use crate::{Result, ensure};

/// A library calls no false peak among its strongest third. Without a replicate, this is what
/// parts its false calls from its cell type's own gains.
const TRUSTED_SHARE: f64 = 1.0 / 3.0;
/// Pseudo-counts of wrong calls, and of right ones against false calls and against misses.
const WRONG: f64 = 0.05;
const RIGHT: [f64; 2] = [5.0, 1.0];

/// Each class's parameters start with four rows over its categories: the log of the rate, the logit
/// of presence, the log of the share, and what the category adds to each library's logit of a miss.
/// Each library's logits of a false call and of a miss follow.
const ROWS: usize = 4;
const MIXTURE: usize = ROWS * CATEGORIES;
const RATES: [f64; CATEGORIES] = [0.1, 0.5, 1.2, 3.0];
const FIRST_MISS_OFFSETS: [f64; CATEGORIES] = [-0.7, 0.7, -0.7, 0.7];
/// Of each row's normal prior.
const PRECISIONS: [f64; ROWS] = [0.5, 0.5, 4.0, 1.0];

#[derive(Debug)]
pub struct LibraryNoise {
    leaves: Vec<usize>,
    initial: Vec<f64>,
    /// By class, library and kind of error, the pseudo-counts that hold the noise down.
    priors: Vec<Vec<Binomial>>,
}

impl LibraryNoise {
    /// `leaves` has each library's cell type, and `last_ranks` the rank at which each class ends.
    ///
    /// At first, a library misses what it lacks beside the fullest ones.
    pub fn new(columns: &Columns, leaves: Vec<usize>, last_ranks: &[f64]) -> Result<Self> {
        let (calls, libraries) = (columns.calls(), leaves.len());
        let fits = libraries == columns.matrix.rows() && last_ranks.len() == calls.len();
        ensure(fits && libraries > 0, "the cell types or the classes do not fit the matrix")?;
        let (mut initial, mut priors) = (Vec::new(), Vec::new());
        for (class, &size) in columns.sizes.iter().enumerate() {
            let shares: Vec<_> = calls[class].iter().map(|n| (n + 0.5) / (size + 1.0)).collect();
            let full = quantile(shares.clone(), 0.8);
            let (log_rates, even) = (RATES.map(f64::ln), [0.0; CATEGORIES]);
            initial.extend([log_rates, [logit(full); 4], even, FIRST_MISS_OFFSETS].as_flattened());
            let mut prior = Vec::new();
            for (library, share) in shares.iter().enumerate() {
                let peaks: f64 = calls.iter().map(|class| class[library]).sum();
                let is_trusted = class == 0 || last_ranks[class] <= TRUSTED_SHARE * peaks;
                let is_alone = leaves.iter().filter(|&&leaf| leaf == leaves[library]).count() == 1;
                let false_call = if is_trusted { 1e-4 } else { (share / 4.0).min(0.02) };
                initial.extend([false_call, (1.0 - share / full).clamp(0.02, 0.995)].map(logit));
                let sure = if is_trusted && is_alone { 20.0 * size } else { 0.0 };
                let right = [RIGHT[0] + sure, RIGHT[1]];
                prior.extend(right.map(|right| Binomial { events: WRONG, trials: WRONG + right }));
            }
            priors.push(prior);
        }
        Ok(Self { leaves, initial, priors })
    }

    fn per_class(&self) -> usize {
        MIXTURE + 2 * self.leaves.len()
    }
}

impl Model for LibraryNoise {
    fn leaves(&self) -> &[usize] {
        &self.leaves
    }

    fn initial(&self) -> Vec<f64> {
        self.initial.clone()
    }

    fn clamp(&self, parameters: &mut [f64]) {
        parameters.iter_mut().for_each(|parameter| *parameter = parameter.clamp(-20.0, 20.0));
    }

    fn categories(&self, parameters: &[f64]) -> Vec<Category> {
        parameters.chunks(self.per_class()).flat_map(categories).collect()
    }

    fn errors(&self, parameters: &[f64], category: usize) -> Vec<[f64; 2]> {
        let class = &parameters[category / CATEGORIES * self.per_class()..][..self.per_class()];
        let offset = class[3 * CATEGORIES + category % CATEGORIES];
        let chances = |&[call, miss]: &[f64; 2]| [call, miss + offset].map(sigmoid).map(proper);
        class[MIXTURE..].as_chunks().0.iter().map(chances).collect()
    }

    fn log_prior(&self, parameters: &[f64]) -> f64 {
        let mut total = 0.0;
        for (class, priors) in parameters.chunks(self.per_class()).zip(&self.priors) {
            for (offset, precision) in mixture_priors(class) {
                total -= precision * offset * offset / 2.0;
            }
            for (logit, prior) in class[MIXTURE..].iter().zip(priors) {
                total += prior.events * logit - prior.trials * logit.exp().ln_1p();
            }
        }
        total
    }

    fn slopes(&self, parameters: &[f64], counts: &[CategoryCounts]) -> Vec<Slope> {
        let mut all = Vec::new();
        for (index, class) in parameters.chunks(self.per_class()).enumerate() {
            let normal = mixture_priors(class).map(|(at, precision)| Slope::normal(at, precision));
            let noise = self.priors[index].iter().zip(&class[MIXTURE..]);
            let beta = noise.map(|(prior, &logit)| prior.by_logit(sigmoid(logit)));
            let mut slopes: Vec<_> = normal.chain(beta).collect();
            let mut add = |at: usize, slope: Slope| slopes[at] = slopes[at] + slope;

            let counts = &counts[index * CATEGORIES..][..CATEGORIES];
            let regions: f64 = counts.iter().map(|counts| counts.regions).sum();
            for (k, (counts, category)) in counts.iter().zip(categories(class)).enumerate() {
                let expected = regions * category.share;
                let information = expected * (1.0 - category.share);
                add(k, counts.rate);
                add(CATEGORIES + k, counts.presence);
                add(2 * CATEGORIES + k, Slope { gradient: counts.regions - expected, information });
                let chances = self.errors(parameters, index * CATEGORIES + k);
                for (library, (errors, chances)) in counts.errors.iter().zip(chances).enumerate() {
                    let [call, miss] = [0, 1].map(|kind| errors[kind].by_logit(chances[kind]));
                    add(3 * CATEGORIES + k, miss);
                    add(MIXTURE + 2 * library, call);
                    add(MIXTURE + 2 * library + 1, miss);
                }
            }
            all.extend(slopes);
        }
        all
    }
}

fn categories(class: &[f64]) -> [Category; CATEGORIES] {
    let total: f64 = class[2 * CATEGORIES..][..CATEGORIES].iter().map(|log| log.exp()).sum();
    std::array::from_fn(|k| Category {
        rate: class[k].exp(),
        presence: sigmoid(class[CATEGORIES + k]),
        share: class[2 * CATEGORIES + k].exp() / total,
    })
}

/// Each mixture parameter's distance from its prior's mean, and that prior's precision.
fn mixture_priors(class: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    class[..MIXTURE].iter().enumerate().map(|(at, value)| {
        (value - RATES.get(at).map_or(0.0, |rate| rate.ln()), PRECISIONS[at / CATEGORIES])
    })
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let place = share * (values.len() - 1) as f64;
    let (low, high) = (values[place as usize], values[place.ceil() as usize]);
    low + place.fract() * (high - low)
}
