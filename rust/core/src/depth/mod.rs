//! Distances at matched depths, and what each block of the genome contributes to them.
//!
//! At a *threshold*, the libraries that have `depth` regions are compared on that many strongest.
//! Libraries come deepest first, so a threshold's members are always the leading rows.

mod align;
mod gains;
mod ranked;
mod tally;

use rayon::prelude::*;

pub use gains::Gains;
pub use ranked::{RankedMatrix, Threshold};

use crate::bits::Metric;
use crate::tree::Triangle;
use crate::{Result, ensure};
use tally::Tally;

/// The pair counts of each threshold. Those of matrices over different columns add, with wrapping.
pub fn totals(ranked: &RankedMatrix) -> Result<Vec<Vec<u32>>> {
    Ok(ranked.totals()?.into_iter().map(Tally::into_counts).collect())
}

/// The distances of all libraries on a matrix.
pub struct Comparison<'a> {
    ranked: &'a RankedMatrix<'a>,
    metric: Metric,
    totals: Vec<Tally>,
    weights: Vec<f64>,
}

impl<'a> Comparison<'a> {
    /// `totals` cover the whole genome; the matrix may hold only a part of it.
    pub fn new(ranked: &'a RankedMatrix<'a>, totals: &[&[u32]], metric: Metric) -> Result<Self> {
        ensure(totals.len() == ranked.thresholds().len(), "each threshold needs its counts")?;
        let thresholds = totals.iter().zip(ranked.thresholds());
        let totals =
            thresholds.map(|(counts, threshold)| Tally::from_counts(counts, threshold.members));
        let totals = totals.collect::<Result<Vec<_>>>()?;
        // Gains take the weights that the plain counts of the same thresholds gave.
        let (metric, weights) = match ranked.measures_gains() {
            true => (
                Metric::LogCosine,
                ranked.thresholds().iter().map(|threshold| threshold.weight).collect(),
            ),
            false => (metric, align::weights(ranked.thresholds(), &totals)),
        };
        Ok(Self { ranked, metric, totals, weights })
    }

    /// Each threshold's share of the average.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The distances of each threshold's members on that threshold alone.
    pub fn threshold_distances(&self) -> impl Iterator<Item = Result<Triangle>> {
        self.totals.iter().map(|tally| tally.distances(self.metric, self.ranked.is_ranked()))
    }

    /// The aligned average over the thresholds.
    pub fn distances(&self) -> Result<Triangle> {
        self.distances_of(&self.totals)
    }

    /// For each block of columns, how much the distances fall without it; rows as in `order`.
    ///
    /// Plain Hamming distances are exactly the sum of these. For others this is the jackknife's
    /// linear approximation, whose error shrinks with the square of a block's share.
    pub fn contributions(&self, bounds: &[usize], order: &[usize]) -> Result<Vec<Vec<f32>>> {
        let whole = self.distances()?.reordered(order);
        let blocks = self.ranked.blocks(bounds)?;
        let contribution = |panels: &mut _, block: &Vec<_>| {
            let mut rest = self.ranked.empty_tallies()?;
            block.iter().try_for_each(|strip| self.ranked.count(strip, panels, &mut rest))?;
            rest.iter_mut().zip(&self.totals).for_each(|(block, total)| block.complement_in(total));
            let without = self.distances_of(&rest)?.reordered(order);
            let falls = whole.values().iter().zip(without.values()).map(|(a, b)| (a - b) as f32);
            Ok(falls.map(|fall| if fall.is_finite() { fall } else { 0.0 }).collect())
        };
        // One task a thread. With more, a thread that waits within one block would start another,
        // and hold the counts of both.
        let share = blocks.len().div_ceil(rayon::current_num_threads()).max(1);
        let shares = blocks.par_chunks(share).map(|blocks| {
            let mut panels = Vec::new();
            blocks.iter().map(|block| contribution(&mut panels, block)).collect()
        });
        Ok(shares.collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten().collect())
    }

    fn distances_of(&self, tallies: &[Tally]) -> Result<Triangle> {
        if !self.ranked.is_ranked() {
            return tallies[0].distances(self.metric, false);
        }
        let thresholds = self.ranked.thresholds();
        // Lengths are in the units of the deepest threshold that holds every library.
        let common =
            thresholds.partition_point(|threshold| threshold.members == thresholds[0].members) - 1;
        let unit = if self.metric == Metric::Hamming {
            2.0 * thresholds[common].depth as f64
        } else {
            1.0
        };
        let distances = tallies.iter().map(|tally| tally.distances(self.metric, true));
        align::average(distances, &self.weights, common, unit)
    }
}
