//! What two libraries share beyond what nearly all cell types have.
//!
//! A region's *height* in a library counts the steps of depth that include it, so it falls with the
//! logarithm of its rank. Its *floor* is one step above the height that all but an eighth of the
//! cell types reach. A library's *gain* is its height above the floor, and above the threshold
//! that it is compared on.
//!
//! Without ranks, a region that few cell types lack may only have been missed by them. So there is
//! no floor, and a region weighs as much as the share of the cell types that lack it.

use super::ranked::Threshold;
use super::tally::Tally;
use crate::simd::vectorized;

/// Columns are taken this many at a time, so that the heights of all libraries stay in the cache.
pub(super) const CHUNK: usize = 2048;
/// One in this many cell types may lie below the floor, so that no poor library decides it.
const TYPES_PER_EXCEPTION: usize = 8;

/// Weights are shares in these parts, rounded up.
const PARTS: u32 = 32;

pub(super) type Heights = [u8; CHUNK];

/// How a matrix measures gains.
#[derive(Debug, Clone)]
pub struct Gains {
    /// The cell type of each library, numbered from 0.
    pub cell_types: Vec<usize>,
    /// How many steps of depth lie below the first threshold, to tell its strongest regions apart.
    /// Libraries without ranks have none.
    pub finer_steps: u8,
}

impl Gains {
    /// Adds each threshold's products of gains, for one chunk of columns.
    pub(super) fn tally(
        &self,
        heights: &[Heights],
        thresholds: &[Threshold],
        tallies: &mut [Tally],
    ) {
        vectorized(
            #[inline(always)]
            || {
                let of_types = self.of_cell_types(heights, thresholds);
                let (floor, weights) = match self.finer_steps {
                    0 => ([0; CHUNK], shares_lacking(&of_types)),
                    _ => (floor(of_types), [1; CHUNK]),
                };
                let runs = equal_columns(heights, &weights);
                for (index, (threshold, tally)) in thresholds.iter().zip(tallies).enumerate() {
                    let cut = (thresholds.len() - 1 - index) as u8;
                    let floor = floor.map(|at| at.max(cut));
                    add_products(&heights[..threshold.members], &floor, &weights, &runs, tally);
                }
            },
        );
    }

    /// Each cell type's height, which is that of its highest library.
    #[inline(always)]
    fn of_cell_types(&self, heights: &[Heights], thresholds: &[Threshold]) -> Vec<Heights> {
        let types = self.cell_types.iter().max().map_or(0, |last| last + 1);
        let mut of_types = vec![[0; CHUNK]; types];
        for (library, (own, &cell_type)) in heights.iter().zip(&self.cell_types).enumerate() {
            // A shallow library may have any region at a height that it does not reach.
            let unseen =
                thresholds.iter().filter(|threshold| library >= threshold.members).count() as u8;
            for (highest, &height) in of_types[cell_type].iter_mut().zip(own) {
                *highest = height.max(unseen).max(*highest);
            }
        }
        of_types
    }
}

#[inline(always)]
fn floor(mut of_types: Vec<Heights>) -> Heights {
    // An insertion sort of all columns at once, which keeps only the lowest few.
    let exceptions = of_types.len() / TYPES_PER_EXCEPTION;
    let mut lowest = vec![[u8::MAX; CHUNK]; exceptions + 1];
    for carried in &mut of_types {
        for kept in &mut lowest {
            for (low, high) in kept.iter_mut().zip(carried.iter_mut()) {
                (*low, *high) = ((*low).min(*high), (*low).max(*high));
            }
        }
    }
    // Rounding alone puts two equal ranks a step apart.
    lowest[exceptions].map(|height| height.saturating_add(1))
}

#[inline(always)]
fn shares_lacking(of_types: &[Heights]) -> [u8; CHUNK] {
    let mut lacking = [0_u32; CHUNK];
    for own in of_types {
        lacking.iter_mut().zip(own).for_each(|(count, &height)| *count += u32::from(height == 0));
    }
    lacking.map(|count| (count * PARTS).div_ceil(of_types.len().max(1) as u32) as u8)
}

/// Neighbouring columns that are the same in every library, as the windows of a domain are.
#[derive(Clone, Copy)]
struct Run {
    column: usize,
    /// The sum of their weights.
    weight: i16,
}

#[inline(always)]
fn equal_columns(heights: &[Heights], weights: &[u8; CHUNK]) -> Vec<Run> {
    // A gain times this, and one more column, still fits 16 bits.
    const HEAVIEST: i16 = 96;
    let mut changes = [0_u8; CHUNK];
    for own in heights {
        for ((change, before), height) in changes[1..].iter_mut().zip(own).zip(&own[1..]) {
            *change |= before ^ height;
        }
    }
    let mut runs: Vec<Run> = Vec::with_capacity(CHUNK);
    for (column, (&change, &weight)) in changes.iter().zip(weights).enumerate() {
        let weight = i16::from(weight);
        match runs.last_mut() {
            Some(run) if change == 0 && run.weight < HEAVIEST => run.weight += weight,
            _ => runs.push(Run { column, weight }),
        }
    }
    runs
}

#[inline(always)]
fn add_products(
    heights: &[Heights],
    floor: &Heights,
    weights: &[u8; CHUNK],
    runs: &[Run],
    tally: &mut Tally,
) {
    let mut gainers = [0_u8; CHUNK];
    for (library, own) in heights.iter().enumerate() {
        let mut squares = 0;
        for (((count, height), &floor), &weight) in
            gainers.iter_mut().zip(own).zip(floor).zip(weights)
        {
            let gain = height.saturating_sub(floor);
            *count = count.saturating_add(u8::from(gain > 0));
            squares += u32::from(gain).pow(2) * u32::from(weight);
        }
        tally.add_product(library, library, squares);
    }
    // Most columns are a gain of one library at most, and add nothing to any pair.
    let shared: Vec<Run> = runs.iter().copied().filter(|run| gainers[run.column] > 1).collect();
    if shared.is_empty() {
        return;
    }
    let width = shared.len().next_multiple_of(32);
    let mut gains = vec![0_i16; heights.len() * width];
    for (row, own) in gains.chunks_mut(width).zip(heights) {
        for (gain, &Run { column, .. }) in row.iter_mut().zip(&shared) {
            *gain = own[column].saturating_sub(floor[column]).into();
        }
    }
    let run_weights: Vec<i16> = shared.iter().map(|run| run.weight).collect();
    let mut weighted = vec![0_i16; width];
    for (i, own) in gains.chunks(width).enumerate() {
        for ((product, gain), weight) in weighted.iter_mut().zip(own).zip(&run_weights) {
            *product = gain * weight;
        }
        for (j, other) in gains.chunks(width).take(i).enumerate() {
            let mut sum = 0_i32;
            for (&a, &b) in weighted.iter().zip(other) {
                sum += i32::from(a) * i32::from(b);
            }
            tally.add_product(i, j, sum as u32);
        }
    }
}
