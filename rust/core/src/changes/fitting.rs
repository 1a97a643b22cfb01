//! Fits each branch's mixture weights by EM, as in adaptive shrinkage (Stephens 2017).

use rayon::prelude::*;

use super::model::{Model, Parameters};
use super::propagation::{Sites, Sweeper};
use super::tile::{LANES, Tile};
use crate::Result;
use crate::interrupt::checkpoint;
use crate::simd::vectorized;

/// The tiles of one task. It is fixed, so that sums do not depend on the number of threads.
const TASK_TILES: usize = 64;
/// The fit ends when a step gains less than this log-likelihood, for each branch and region.
const TOLERANCE: f64 = 2e-6;
/// The share of its last step that a weight's logarithm takes again. Plain EM creeps.
const MOMENTUM: f64 = 0.8;
/// Sites can cycle and keep the gain from falling. The fit also ends after this many such steps.
const PATIENCE: usize = 25;

/// Maximises the likelihood. With `fits_limits`, that is over each row's offset too.
pub fn fit(model: &Model, fits_limits: bool) -> Result<Parameters> {
    let size = model.components.len();
    let weights = vec![1.0 / size as f32; model.nodes() * size];
    let starts = (0..model.regions).step_by(LANES);
    let mut tiles: Vec<_> = starts.map(|first| Sites::new(model, &weights, first)).collect();
    let mut velocities = vec![0.0; weights.len()];
    let mut fitted = Parameters { weights, offsets: vec![0.0; model.rows()] };
    let (mut least_gain, mut stalled) = (f64::INFINITY, 0);
    while least_gain > TOLERANCE * (model.nodes() - 1) as f64 && stalled < PATIENCE {
        checkpoint()?;
        let sums = sweep_all(model, &fitted, &mut tiles);
        let (counts, scores) = sums.split_at(fitted.weights.len());
        let branches = fitted.weights.chunks_mut(size).zip(velocities.chunks_mut(size));
        let mut gain: f64 = (branches.zip(counts.chunks(size)).skip(1))
            .map(|((weights, velocities), counts)| step_weights(weights, velocities, counts))
            .sum();
        if fits_limits {
            for (offset, score) in fitted.offsets.iter_mut().zip(scores.chunks(2)) {
                // Half of Newton's step, because the neighbours' limits move as well.
                let step = score[0] / (score[1] + 1.0) / 2.0;
                *offset -= step as f32;
                gain += step * score[0] / model.regions as f64;
            }
        }
        stalled = if gain < least_gain { 0 } else { stalled + 1 };
        least_gain = least_gain.min(gain);
    }
    Ok(fitted)
}

/// Moves one branch's weights, and returns what a plain step of EM would gain for each region.
fn step_weights(weights: &mut [f32], velocities: &mut [f64], counts: &[f64]) -> f64 {
    // One region is shared out among the components, so that no size of effect is ruled out.
    let (prior, total) = (1.0 / counts.len() as f64, counts.iter().sum::<f64>() + 1.0);
    let mut gain = 0.0;
    for ((weight, velocity), count) in weights.iter_mut().zip(velocities).zip(counts) {
        let share = (count + prior) / total;
        let step = (share / f64::from(*weight)).ln();
        gain += share * step;
        let is_onward = step * *velocity > 0.0;
        *velocity = if is_onward { step + MOMENTUM * *velocity } else { step };
        *weight *= velocity.exp() as f32;
    }
    let sum: f32 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= sum);
    gain
}

/// The expected regions of each node and component, and then each row's slope and curvature.
fn sweep_all(model: &Model, parameters: &Parameters, tiles: &mut [Sites]) -> Vec<f64> {
    let size = model.components.len();
    let sweep = |tiles: &mut [Sites]| {
        let mut sweeper = Sweeper::new(model);
        let mut sums = vec![Tile::ZERO; parameters.weights.len()];
        vectorized(
            #[inline(always)]
            || {
                for sites in tiles {
                    sweeper.sweep(
                        sites,
                        parameters,
                        #[inline(always)]
                        |node, branch| {
                            for (sum, own) in sums[node * size..].iter_mut().zip(branch.components)
                            {
                                *sum = *sum + own.0;
                            }
                        },
                    );
                }
            },
        );
        let scores = sweeper.scores.iter().flat_map(|&(slope, curvature)| [slope, curvature]);
        sums.into_iter().chain(scores).map(Tile::total).collect()
    };
    let parts: Vec<Vec<f64>> = tiles.par_chunks_mut(TASK_TILES).map(sweep).collect();
    let length = parameters.weights.len() + 2 * model.rows();
    (0..length).map(|at| parts.iter().map(|part| part[at]).sum()).collect()
}
