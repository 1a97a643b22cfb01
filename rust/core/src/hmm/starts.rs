//! Where a fit begins. The data are standardised, so every track has mean 0 and variance 1.

use super::chains::Chains;
use super::em::{Data, Optimiser, Parameters};
use super::moves::moved;
use super::splits::find_splits;
use crate::Result;

const STAYING: f64 = 0.85;
const GROWTH_STEPS: usize = 6;
/// Starts are made from this many bins, or up to twice as many.
const SEEDING_BINS: usize = 2000;

/// A way to begin.
#[derive(Debug, Clone)]
pub enum Start {
    /// Equal slices of the bins, from late to early.
    Sliced,
    /// From one state, splitting the half of them that gain most until there are enough.
    Grown,
    /// At bins that lie far apart, as in k-means++. Each state has a draw from 0 to 1.
    Scattered(Vec<f64>),
}

impl Start {
    /// The first `count` starts that need no seed. Multiples of the golden ratio serve as draws.
    pub fn fixed(states: usize, count: usize) -> Vec<Self> {
        let golden = (1.0 + 5.0_f64.sqrt()) / 2.0;
        let draw = move |multiple: usize| (multiple as f64 * golden).fract();
        let scattered = (0..).map(|number| {
            Self::Scattered((1..=states).map(|state| draw(number * states + state)).collect())
        });
        [Self::Sliced, Self::Grown].into_iter().chain(scattered).take(count).collect()
    }

    pub fn parameters(&self, data: &Data<f32>, states: usize) -> Result<Parameters> {
        match self {
            Self::Sliced => Ok(sliced(&data.chains, states)),
            Self::Grown => grown(data, states),
            Self::Scattered(draws) => Ok(scattered(&data.chains, draws)),
        }
    }
}

fn around(means: Vec<f64>, states: usize, variance: f64) -> Parameters {
    let mut transitions = vec![(1.0 - STAYING) / states as f64; states * states];
    transitions.iter_mut().step_by(states + 1).for_each(|staying| *staying += STAYING);
    let variances = vec![variance.max(1e-3); means.len()];
    Parameters { start: vec![1.0 / states as f64; states], transitions, means, variances }
}

fn some_bins(chains: &Chains<f32>) -> Vec<Vec<f64>> {
    let bins = chains.rows().step_by((chains.bins() / SEEDING_BINS).max(1));
    let filled = |&value: &f32| if value.is_nan() { 0.0 } else { f64::from(value) };
    bins.map(|bin| bin.iter().map(filled).collect()).collect()
}

fn sliced(chains: &Chains<f32>, states: usize) -> Parameters {
    let mut bins = some_bins(chains);
    bins.sort_by(|a, b| a.iter().sum::<f64>().total_cmp(&b.iter().sum()));
    let (mut means, mut variance, mut rest) = (Vec::new(), 0.0, &bins[..]);
    for state in 0..states {
        let slice = rest.split_off(..rest.len().div_ceil(states - state)).unwrap_or_default();
        let count = slice.len().max(1) as f64;
        for track in 0..chains.columns {
            let mean = slice.iter().map(|bin| bin[track]).sum::<f64>() / count;
            variance += slice.iter().map(|bin| (bin[track] - mean).powi(2)).sum::<f64>() / count;
            means.push(mean);
        }
    }
    around(means, states, variance / (states * chains.columns) as f64)
}

fn grown(data: &Data<f32>, states: usize) -> Result<Parameters> {
    let mut model = around(vec![0.0; data.chains.columns], 1, 1.0);
    while model.states() < states {
        let count = model.states();
        let steps = if count > 1 { GROWTH_STEPS } else { 0 };
        let step = Optimiser::new(data, &model, true)?.advance(steps, 0.0)?;
        let (mut splits, mut is_split) = (find_splits(data, &step)?, vec![false; count]);
        splits.retain(|split| !std::mem::replace(&mut is_split[split.state], true));
        if splits.is_empty() {
            return Ok(sliced(&data.chains, states));
        }
        let half = (count as f64 / 2.0).round_ties_even() as usize;
        splits.truncate(half.clamp(1, states - count));
        model = moved(&step, &splits, None);
    }
    Ok(model)
}

fn scattered(chains: &Chains<f32>, draws: &[f64]) -> Parameters {
    let bins = some_bins(chains);
    let (mut means, mut weights) = (Vec::new(), vec![1.0; bins.len()]);
    for (state, draw) in draws.iter().enumerate() {
        let (wanted, mut reach) = (draw * weights.iter().sum::<f64>(), 0.0);
        let drawn = weights.iter().position(|weight| {
            reach += weight;
            reach > wanted
        });
        let mean = &bins[drawn.unwrap_or(bins.len() - 1)];
        for (weight, bin) in weights.iter_mut().zip(&bins) {
            let squares = bin.iter().zip(mean).map(|(value, mean)| (value - mean).powi(2));
            let distance = squares.sum::<f64>() / bin.len() as f64 + 1e-12;
            *weight = if state == 0 { distance } else { weight.min(distance) };
        }
        means.extend(mean);
    }
    around(means, draws.len(), weights.iter().sum::<f64>() / bins.len() as f64)
}
