//! Each node's level and each branch's effect, in every region.

use rayon::prelude::*;

use super::model::{Model, Parameters};
use super::normal::tail;
use super::propagation::{Branch, Sites, Sweeper};
use super::tile::{LANES, Tile};
use crate::interrupt::checkpoint;
use crate::simd::vectorized;
use crate::{Result, ensure};

const TASK_REGIONS: usize = 64 * LANES;
/// Sweeps end when no effect has moved by more than this share of its estimate's error.
const TOLERANCE: f32 = 0.03;
/// Where two histories explain a region equally well, its sites can cycle.
const MOST_SWEEPS: usize = 24;

/// Arrays by node and region. The root has no branch, and gets zeros there.
pub struct Posteriors<T> {
    pub levels: T,
    /// The chance that the level is above a threshold.
    pub presence: T,
    pub effects: T,
    pub standard_errors: T,
    /// The chance that a repeat of the study finds the effect's sign, less that of the other sign.
    pub probabilities: T,
}

/// `noise` is, by node and region, the variance of a direct measurement of the branch's effect.
pub fn posteriors(
    model: &Model,
    parameters: &Parameters,
    noise: &[f32],
    threshold: f32,
) -> Result<Posteriors<Vec<f32>>> {
    let cells = model.nodes() * model.regions;
    let Parameters { weights, offsets } = parameters;
    ensure(offsets.len() == model.rows(), "each reading needs an offset")?;
    ensure(weights.len() == model.nodes() * model.components.len(), "each node needs weights")?;
    ensure(noise.len() == cells, "each node and region needs its noise")?;
    let mut arrays: [Vec<f32>; 5] = std::array::from_fn(|_| vec![0.0; cells]);

    // A task writes its own regions of every row.
    let mut tasks: Vec<Vec<&mut [f32]>> = Vec::new();
    tasks.resize_with(model.regions.div_ceil(TASK_REGIONS), Vec::new);
    for row in arrays.iter_mut().flat_map(|array| array.chunks_mut(model.regions.max(1))) {
        for (task, part) in tasks.iter_mut().zip(row.chunks_mut(TASK_REGIONS)) {
            task.push(part);
        }
    }
    tasks.into_par_iter().enumerate().try_for_each(|(task, mut rows)| {
        let mut solver = Solver::new(model, parameters, noise, threshold);
        for offset in (0..rows[0].len()).step_by(LANES) {
            checkpoint()?;
            vectorized(
                #[inline(always)]
                || {
                    solver.solve(task * TASK_REGIONS + offset);
                    for (row, tile) in rows.iter_mut().zip(solver.tiles()) {
                        for (cell, &value) in row[offset..].iter_mut().zip(&tile.0) {
                            *cell = value;
                        }
                    }
                },
            );
        }
        Ok(())
    })?;
    let [levels, presence, effects, standard_errors, probabilities] = arrays;
    Ok(Posteriors { levels, presence, effects, standard_errors, probabilities })
}

struct Solver<'a> {
    model: &'a Model<'a>,
    parameters: &'a Parameters,
    noise: &'a [f32],
    threshold: f32,
    sweeper: Sweeper<'a>,
    found: Posteriors<Vec<Tile>>,
}

impl<'a> Solver<'a> {
    fn new(model: &'a Model, parameters: &'a Parameters, noise: &'a [f32], threshold: f32) -> Self {
        let [levels, presence, effects, standard_errors, probabilities] =
            std::array::from_fn(|_| vec![Tile::ZERO; model.nodes()]);
        let found = Posteriors { levels, presence, effects, standard_errors, probabilities };
        Self { model, parameters, noise, threshold, sweeper: Sweeper::new(model), found }
    }

    fn tiles(&self) -> impl Iterator<Item = &Tile> {
        let Posteriors { levels, presence, effects, standard_errors, probabilities } = &self.found;
        [levels, presence, effects, standard_errors, probabilities].into_iter().flatten()
    }

    #[inline(always)]
    fn solve(&mut self, first_region: usize) {
        let Self { model, parameters, noise, threshold, sweeper, found } = self;
        let mut sites = Sites::new(model, &parameters.weights, first_region);
        let noise_of =
            |node| Tile::load(&noise[node * model.regions..][..model.regions], first_region);
        found.effects[1..].fill(Tile::splat(f32::INFINITY));
        for _ in 0..MOST_SWEEPS {
            let mut moved = Tile::ZERO;
            sweeper.sweep(
                &mut sites,
                parameters,
                #[inline(always)]
                |node, branch| {
                    let effect = branch.moments().0;
                    let step = effect - found.effects[node];
                    moved = moved.max(step * step / (branch.variance + noise_of(node)));
                    found.effects[node] = effect;
                },
            );
            if moved.0.iter().all(|&square| square < TOLERANCE * TOLERANCE) {
                break;
            }
        }
        sweeper.sweep(
            &mut sites,
            parameters,
            #[inline(always)]
            |node, branch| {
                let (effect, variance) = branch.moments();
                found.effects[node] = effect;
                found.standard_errors[node] = variance.sqrt();
                found.probabilities[node] = probability(branch, noise_of(node));
            },
        );
        for (node, belief) in sweeper.levels.iter().enumerate() {
            let (level, variance) = belief.moments();
            found.levels[node] = level;
            found.presence[node] = tail((Tile::splat(*threshold) - level) / variance.sqrt()).0;
        }
    }
}

/// A region without an effect holds its sign half the time, and so adds nothing.
#[inline(always)]
fn probability(branch: &Branch, noise: Tile) -> Tile {
    let mut holds = Tile::ZERO;
    for &(chance, share) in branch.components {
        let spread = (branch.variance * share + noise + 1e-12).sqrt();
        let reversed = tail(branch.estimate.abs() * share / spread).0;
        holds = holds + chance * (Tile::ONE - reversed * 2.0);
    }
    holds.max(Tile::ZERO)
}
