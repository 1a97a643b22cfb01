//! The forward filter, and the smoother that runs back over it.
//!
//! The smoother is the one of Rauch, Tung and Striebel: a bin's posterior follows from the next
//! bin's and the filter alone. It needs no emissions, and visits only the few states that matter.

use bytemuck::pod_align_to_mut;
use rayon::prelude::*;

use super::chains::{Chain, Chains};
use super::emission::TILE;
use super::model::{Model, Tables};
use super::real::{Real, Row};
use crate::Result;
use crate::interrupt::checkpoint;
use crate::memory::zeroed;
use crate::simd::{Lanes, ROW, RowKernel, dispatch_rows};

/// Rounding and skipped states drain a posterior, so it is topped up this often.
const BINS_PER_RESCALING: usize = 8;
/// From this many rows of states on, it pays to pick out those that matter.
const SPARSE_WIDTH: usize = 4;

/// Takes what the smoother finds.
pub(super) trait Visitor<T: Real> {
    /// A state's posterior in a bin.
    fn state<L: Lanes<T>>(&mut self, chain: Chain<T>, bin: usize, state: usize, posterior: T);

    /// A row of the posteriors of coming to `state`, each yet to be multiplied by its transition.
    #[inline(always)]
    fn arrival<L: Lanes<T>>(&mut self, _index: usize, _filtered: L, _weight: L) {}
}

/// Runs over one chain after another, in the same memory.
pub(super) struct Smoother<'a, T> {
    tables: &'a Tables<T>,
    /// For each bin the filter, not normalised, and then its product with the transitions.
    /// Plain numbers, because a vector of aligned rows would not get huge pages.
    history: Vec<T>,
    scratch: Vec<Row<T>>,
    sources: Vec<(usize, T)>,
}

impl<T> Drop for Smoother<'_, T> {
    fn drop(&mut self) {
        if let Ok(mut spare) = self.tables.spare.lock() {
            spare.push(std::mem::take(&mut self.history));
        }
    }
}

impl<'a, T: Real> Smoother<'a, T> {
    pub fn new(tables: &'a Tables<T>) -> Result<Self> {
        let scratch = vec![Row::filled(0.0); (TILE + 2) * tables.width];
        let spare = tables.spare.lock().ok().and_then(|mut spare| spare.pop());
        let history =
            spare.map_or_else(|| zeroed((2 * tables.width * tables.longest + 1) * ROW), Ok)?;
        Ok(Self { tables, history, scratch, sources: Vec::new() })
    }

    /// Shows the visitor every chain, and returns their log-likelihood.
    #[inline(always)]
    pub fn run_all<L: Lanes<T>>(
        &mut self,
        chains: &[Chain<T>],
        visitor: &mut impl Visitor<T>,
    ) -> Result<f64> {
        let mut log_likelihood = 0.0;
        for &chain in chains {
            log_likelihood += self.run::<L>(chain, Some(visitor))?;
        }
        Ok(log_likelihood)
    }

    /// Returns the chain's log-likelihood.
    #[inline(always)]
    pub fn run<L: Lanes<T>>(
        &mut self,
        chain: Chain<T>,
        visitor: Option<&mut impl Visitor<T>>,
    ) -> Result<f64> {
        // With a constant width of one, the loops over rows vanish.
        match self.tables.width {
            1 => self.run_at::<L>(1, chain, visitor),
            width => self.run_at::<L>(width, chain, visitor),
        }
    }

    #[inline(always)]
    fn run_at<L: Lanes<T>>(
        &mut self,
        width: usize,
        chain: Chain<T>,
        visitor: Option<&mut impl Visitor<T>>,
    ) -> Result<f64> {
        let log_likelihood = self.forward::<L>(width, chain)?;
        if let Some(visitor) = visitor {
            self.backward::<L>(width, chain, visitor)?;
        }
        Ok(log_likelihood)
    }

    #[inline(always)]
    fn forward<L: Lanes<T>>(&mut self, width: usize, chain: Chain<T>) -> Result<f64> {
        let tables = self.tables;
        let bins = chain.bins;
        let history: &mut [Row<T>] = pod_align_to_mut(&mut self.history).1;
        let (prior, costs) = self.scratch.split_at_mut(width);
        prior.copy_from_slice(&tables.start);
        let (mut log_likelihood, mut product) = (0.0, 1.0);
        let tiles = history[..2 * width * bins].chunks_mut(2 * width * TILE);
        for (tile, history) in tiles.enumerate() {
            let cheapest = tables.emission.tile::<L>(width, chain, tile * TILE, costs)?;
            for cost in &mut costs[..TILE * width] {
                cost.set(cost.get::<L>().exp_of_negative());
            }
            for (bin, step) in history.chunks_exact_mut(2 * width).enumerate() {
                let (filtered, predicted) = step.split_at_mut(width);
                let mut total = L::of(0.0);
                for row in 0..width {
                    let joint = prior[row].get::<L>().mul(costs[bin * width + row].get());
                    filtered[row].set(joint);
                    total = if row == 0 { joint } else { total.add(joint) };
                }
                // The sum and the product below do not wait for each other.
                let total = total.sum();
                let inverse = L::splat(T::of(1.0) / total);
                let sources = if width < SPARSE_WIDTH {
                    None
                } else {
                    Some(states_above::<T, L>(
                        filtered,
                        total * tables.negligible,
                        &mut self.sources,
                    ))
                };
                for row in 0..width {
                    let onward = &tables.onward[row * width * ROW..][..width * ROW];
                    let next = match sources {
                        Some(sources) => sparse_sum::<T, L>(sources, onward),
                        None => weighted_sum::<T, L>(filtered, onward),
                    };
                    predicted[row].set(next);
                    prior[row].set(next.mul(inverse));
                }
                log_likelihood -= cheapest[bin].into();
                product *= total.into();
                if product < 1e-200 {
                    log_likelihood += product.ln();
                    product = 1.0;
                }
            }
        }
        Ok(log_likelihood + product.ln())
    }

    #[inline(always)]
    fn backward<L: Lanes<T>>(
        &mut self,
        width: usize,
        chain: Chain<T>,
        visitor: &mut impl Visitor<T>,
    ) -> Result<()> {
        let (tables, zero) = (self.tables, Row::filled(0.0));
        let bins = chain.bins;
        let history: &[Row<T>] = pod_align_to_mut(&mut self.history).1;
        let (posterior, rest) = self.scratch.split_at_mut(width);
        let (ratios, rest) = rest.split_at_mut(width);
        let sums = &mut rest[..width];
        posterior.copy_from_slice(&history[2 * width * (bins - 1)..][..width]);
        for bin in (0..bins).rev() {
            if (bins - 1 - bin).is_multiple_of(BINS_PER_RESCALING) {
                checkpoint()?;
                rescale::<T, L>(posterior);
            }
            let earlier = &history[2 * width * bin.saturating_sub(1)..][..2 * width];
            let (filtered, predicted) = earlier.split_at(width);
            sums[1..].fill(zero);
            let mut first_sum = L::of(0.0);
            for block in 0..width {
                let here = posterior[block].get::<L>();
                ratios[block].set(here.mul(L::of(1.0).div(predicted[block].get())));
                let mut likely = here.above(L::of(T::LEAST_POSTERIOR));
                while likely != 0 {
                    let lane = likely.trailing_zeros() as usize % ROW;
                    let state = block * ROW + lane;
                    likely &= likely - 1;
                    visitor.state::<L>(chain, bin, state, posterior[block].0[lane]);
                    if bin == 0 {
                        continue;
                    }
                    let ratio = L::splat(ratios[block].0[lane]);
                    let back = &tables.back[state * width..][..width];
                    // The first row stays in a register.
                    first_sum = ratio.mul_add(back[0].get(), first_sum);
                    for row in 1..width {
                        sums[row].set(ratio.mul_add(back[row].get(), sums[row].get()));
                    }
                    for (row, filtered) in filtered.iter().enumerate() {
                        visitor.arrival::<L>(state * width + row, filtered.get(), ratio);
                    }
                }
            }
            for row in 0..width {
                let sum = if row == 0 { first_sum } else { sums[row].get() };
                posterior[row].set(sum.mul(filtered[row].get()));
            }
        }
        Ok(())
    }
}

/// The sum of `rows`, each times its weight.
#[inline(always)]
fn weighted_sum<T: Real, L: Lanes<T>>(weights: &[Row<T>], rows: &[Row<T>]) -> L {
    // Separate sums hide the latency of an addition.
    let together = L::AT_ONCE.min(4);
    let mut sums = [L::of(0.0); 4];
    for (weights, rows) in weights.iter().zip(rows.as_chunks::<ROW>().0) {
        for (lane, row) in rows.iter().enumerate() {
            let sum = &mut sums[lane % together];
            *sum = L::splat(weights.0[lane]).mul_add(row.get(), *sum);
        }
    }
    sums[0].add(sums[1]).add(sums[2].add(sums[3]))
}

/// The states whose weight is above `least`, each with its weight, in `found`.
#[inline(always)]
fn states_above<'f, T: Real, L: Lanes<T>>(
    weights: &[Row<T>],
    least: T,
    found: &'f mut Vec<(usize, T)>,
) -> &'f [(usize, T)] {
    found.clear();
    for (block, weights) in weights.iter().enumerate() {
        let mut above = weights.get::<L>().above(L::splat(least));
        while above != 0 {
            let lane = above.trailing_zeros() as usize % ROW;
            found.push((block * ROW + lane, weights.0[lane]));
            above &= above - 1;
        }
    }
    // Whole pairs, for `sparse_sum`.
    found.push((0, T::of(0.0)));
    found
}

/// The sum of some of the `rows`, each times its weight.
#[inline(always)]
fn sparse_sum<T: Real, L: Lanes<T>>(weights: &[(usize, T)], rows: &[Row<T>]) -> L {
    let mut sums = [L::of(0.0); 2];
    for pair in weights.as_chunks::<2>().0 {
        for (sum, &(row, weight)) in sums.iter_mut().zip(pair) {
            *sum = L::splat(weight).mul_add(rows[row].get(), *sum);
        }
    }
    sums[0].add(sums[1])
}

#[inline(always)]
fn rescale<T: Real, L: Lanes<T>>(rows: &mut [Row<T>]) {
    let mut total = L::of(0.0);
    for row in rows.iter() {
        total = total.add(row.get());
    }
    let inverse = L::splat(T::of(1.0) / total.sum());
    for row in rows {
        row.set(row.get::<L>().mul(inverse));
    }
}

/// Writes posteriors, bins by states.
struct Writer<'a, T>(&'a mut [T], usize);

impl<T: Real> Visitor<T> for Writer<'_, T> {
    #[inline(always)]
    fn state<L: Lanes<T>>(&mut self, _: Chain<T>, bin: usize, state: usize, posterior: T) {
        self.0[bin * self.1 + state] = if posterior > T::of(1.0) { T::of(1.0) } else { posterior };
    }
}

/// Scores a group of chains, and writes their posteriors if there is room for them.
struct Score<'a, T>(&'a Tables<T>, &'a [Chain<'a, T>], &'a mut [T]);

impl<T: Real> RowKernel<T> for Score<'_, T> {
    type Output = Result<Vec<f64>>;

    #[inline(always)]
    fn run<L: Lanes<T>>(self) -> Self::Output {
        let Self(tables, group, mut output) = self;
        let (mut smoother, mut scores) = (Smoother::new(tables)?, Vec::new());
        for &chain in group {
            let share = output.split_off_mut(..chain.bins * tables.states);
            let mut writer = share.map(|share| Writer(share, tables.states));
            scores.push(smoother.run::<L>(chain, writer.as_mut())?);
        }
        Ok(scores)
    }
}

/// Each chain's log-likelihood.
pub fn log_likelihoods<T: Real>(model: Model, chains: &Chains<T>) -> Result<Vec<f64>> {
    let tables = Tables::new(model, chains)?;
    let groups = chains.groups().into_par_iter();
    let scores = groups.map(|group| dispatch_rows(Score(&tables, &group, &mut [])));
    Ok(scores.collect::<Result<Vec<_>>>()?.concat())
}

/// Each state's posterior probability in each bin of the chains, bins by states.
pub fn posteriors<T: Real>(model: Model, chains: &Chains<T>) -> Result<Vec<T>> {
    let tables = Tables::new(model, chains)?;
    let mut output = vec![T::of(0.0); chains.bins() * tables.states];
    let groups = chains.groups_with(&mut output, tables.states).into_par_iter();
    groups.try_for_each(|(group, share)| dispatch_rows(Score(&tables, &group, share)).map(drop))?;
    Ok(output)
}
