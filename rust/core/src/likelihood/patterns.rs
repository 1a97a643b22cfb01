//! The distinct columns of a matrix, in tiles.

use std::ops::Range;

use rayon::prelude::*;

use crate::bits::{BitMatrix, ones};
use crate::interrupt::checkpoint;
use crate::simd::{TILE_LANES, Tile};
use crate::{Result, ensure};

/// Work is cut into about this many parts whatever the thread count, so that sums do not vary.
const PARTS: usize = 32;

/// Tiles of patterns. A tile holds one group of columns, and is padded with weights of 0.
#[derive(Debug, Clone, Copy)]
pub struct Patterns<'a> {
    bits: &'a [u32],
    weights: &'a [f64],
    classes: &'a [u32],
}

impl<'a> Patterns<'a> {
    /// `bits` has a word for each tile and leaf, and `classes` an entry for each tile.
    pub fn new(bits: &'a [u32], weights: &'a [f64], classes: &'a [u32]) -> Result<Self> {
        let tiles = classes.len();
        let whole =
            tiles > 0 && weights.len() == tiles * TILE_LANES && bits.len().is_multiple_of(tiles);
        ensure(whole, "the patterns are not whole tiles")?;
        Ok(Self { bits, weights, classes })
    }

    pub(super) fn leaves(&self) -> usize {
        self.bits.len() / self.classes.len()
    }

    pub(super) fn classes(&self) -> &'a [u32] {
        self.classes
    }

    #[inline(always)]
    pub(super) fn bits(&self, tile: usize) -> &'a [u32] {
        &self.bits[tile * self.leaves()..][..self.leaves()]
    }

    #[inline(always)]
    pub(super) fn weights(&self, tile: usize) -> Tile {
        let weights = &self.weights[tile * TILE_LANES..][..TILE_LANES];
        Tile::from_fn(|lane| weights[lane])
    }

    /// Ranges of tiles, each within one class.
    pub(super) fn parts(&self) -> Vec<Range<usize>> {
        let (size, mut end) = (self.classes.len().div_ceil(PARTS).max(16), 0);
        let parts = self.classes.chunk_by(|a, b| a == b).flat_map(|class| class.chunks(size));
        parts
            .map(|part| {
                end += part.len();
                end - part.len()..end
            })
            .collect()
    }
}

/// What [`Patterns`] borrows.
#[derive(Debug, Default)]
pub struct Compressed {
    pub bits: Vec<u32>,
    pub weights: Vec<f64>,
    /// The group of each tile, ascending.
    pub groups: Vec<u32>,
}

impl Compressed {
    /// The patterns, with each group as a class.
    pub fn patterns(&self) -> Result<Patterns<'_>> {
        self.weighted(&self.weights)
    }

    pub fn weighted<'a>(&'a self, weights: &'a [f64]) -> Result<Patterns<'a>> {
        Patterns::new(&self.bits, weights, &self.groups)
    }
}

/// Merges the equal columns of each group.
pub fn compress(matrix: BitMatrix, groups: &[u32]) -> Result<Compressed> {
    const BATCH: usize = 64;
    ensure(groups.len() == matrix.columns(), "each column needs a group")?;
    let (leaves, width) = (matrix.rows(), matrix.rows().div_ceil(64).max(1));
    let mut columns = vec![0u64; matrix.row_words() * 64 * width];
    columns.par_chunks_mut(BATCH * 64 * width).enumerate().try_for_each(|(batch, columns)| {
        for leaf in 0..leaves {
            let words = &matrix.row(leaf)[batch * BATCH..][..columns.len() / 64 / width];
            ones(words).for_each(|at| columns[at * width + leaf / 64] |= 1 << (leaf % 64));
        }
        checkpoint()
    })?;
    let bits_of = |column: u32| &columns[column as usize * width..][..width];
    let mut order: Vec<_> = (0..).zip(groups).map(|(at, &g)| (g, bits_of(at)[0], at)).collect();
    order.par_sort_unstable_by(|a, b| {
        (a.0, a.1).cmp(&(b.0, b.1)).then_with(|| bits_of(a.2).cmp(bits_of(b.2)))
    });

    let mut found = Compressed::default();
    let mut slot = 0usize;
    for equal in order.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1) && bits_of(a.2) == bits_of(b.2)) {
        let (group, _, column) = equal[0];
        if slot.is_multiple_of(TILE_LANES) || found.groups.last() != Some(&group) {
            checkpoint()?;
            slot = found.weights.len();
            found.groups.push(group);
            found.weights.resize(slot + TILE_LANES, 0.0);
            found.bits.resize(found.groups.len() * leaves, 0);
        }
        let tile = &mut found.bits[slot / TILE_LANES * leaves..];
        ones(bits_of(column)).for_each(|leaf| tile[leaf] |= 1 << (slot % TILE_LANES));
        found.weights[slot] = equal.len() as f64;
        slot += 1;
    }
    Ok(found)
}
