//! What two libraries share beyond what nearly all cell types have.
//!
//! A region's *height* in a library counts the steps of depth that include it, so it falls with the
//! logarithm of its rank. Its *floor* is one step above the height that all but an eighth of the
//! cell types reach. A library's *gain* is its height above the floor, and above the rung that it
//! is compared on.

use super::ladder::Rung;
use super::tally::Tally;
use crate::simd::vectorized;

/// Columns are taken this many at a time, so that the heights of all libraries stay in the cache.
pub(super) const CHUNK: usize = 2048;
/// One in this many cell types may lie below the floor, so that no poor library decides it.
const TYPES_PER_EXCEPTION: usize = 8;

pub(super) type Heights = [u8; CHUNK];

/// How a ladder measures gains.
#[derive(Debug, Clone)]
pub struct Gains {
    /// The cell type of each library, numbered from 0.
    pub cell_types: Vec<usize>,
    /// How many steps of depth lie below the first rung, to tell its strongest regions apart.
    pub finer_steps: u8,
}

impl Gains {
    /// Adds each rung's products of gains, for one chunk of columns.
    pub(super) fn tally(&self, heights: &[Heights], rungs: &[Rung], tallies: &mut [Tally]) {
        vectorized(
            #[inline(always)]
            || {
                let floor = self.floor(heights, rungs);
                let runs = equal_columns(heights);
                for (index, (rung, tally)) in rungs.iter().zip(tallies).enumerate() {
                    let cut = (rungs.len() - 1 - index) as u8;
                    let floor = floor.map(|at| at.max(cut));
                    add_products(&heights[..rung.members], &floor, &runs, tally);
                }
            },
        );
    }

    #[inline(always)]
    fn floor(&self, heights: &[Heights], rungs: &[Rung]) -> Heights {
        let types = self.cell_types.iter().max().map_or(0, |last| last + 1);
        let mut of_types = vec![[0; CHUNK]; types];
        for (library, (own, &cell_type)) in heights.iter().zip(&self.cell_types).enumerate() {
            // A shallow library may have any region at a height that it does not reach.
            let unseen = rungs.iter().filter(|rung| library >= rung.members).count() as u8;
            for (highest, &height) in of_types[cell_type].iter_mut().zip(own) {
                *highest = height.max(unseen).max(*highest);
            }
        }
        // An insertion sort of all columns at once, which keeps only the lowest few.
        let exceptions = types / TYPES_PER_EXCEPTION;
        let mut lowest = vec![[u8::MAX; CHUNK]; exceptions + 1];
        for carried in &mut of_types {
            for kept in &mut lowest {
                for (low, high) in kept.iter_mut().zip(carried.iter_mut()) {
                    (*low, *high) = ((*low).min(*high), (*low).max(*high));
                }
            }
        }
        // Rounding alone puts two equal ranks a step apart. Without ranks there is only one step.
        let rounding = u8::from(self.finer_steps > 0);
        lowest[exceptions].map(|height| height.saturating_add(rounding))
    }
}

/// Neighbouring columns that are the same in every library, as the windows of a domain are.
#[derive(Clone, Copy)]
struct Run {
    column: usize,
    length: i16,
}

#[inline(always)]
fn equal_columns(heights: &[Heights]) -> Vec<Run> {
    // A gain times this still fits 16 bits.
    const LONGEST: i16 = 128;
    let mut changes = [0_u8; CHUNK];
    for own in heights {
        for ((change, before), height) in changes[1..].iter_mut().zip(own).zip(&own[1..]) {
            *change |= before ^ height;
        }
    }
    let mut runs: Vec<Run> = Vec::with_capacity(CHUNK);
    for (column, &change) in changes.iter().enumerate() {
        match runs.last_mut() {
            Some(run) if change == 0 && run.length < LONGEST => run.length += 1,
            _ => runs.push(Run { column, length: 1 }),
        }
    }
    runs
}

#[inline(always)]
fn add_products(heights: &[Heights], floor: &Heights, runs: &[Run], tally: &mut Tally) {
    let mut gainers = [0_u8; CHUNK];
    for (library, own) in heights.iter().enumerate() {
        let mut squares = 0;
        for ((count, height), &floor) in gainers.iter_mut().zip(own).zip(floor) {
            let gain = height.saturating_sub(floor);
            *count = count.saturating_add(u8::from(gain > 0));
            squares += u32::from(gain).pow(2);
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
    let lengths: Vec<i16> = shared.iter().map(|run| run.length).collect();
    let mut weighted = vec![0_i16; width];
    for (i, own) in gains.chunks(width).enumerate() {
        for ((product, gain), length) in weighted.iter_mut().zip(own).zip(&lengths) {
            *product = gain * length;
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
