//! The counts of one threshold, which add over columns, and the distances that follow from them.

use crate::bits::{BitMatrix, Metric, Panel, ROW_GROUP, count_ones, shared_columns};
use crate::tree::Triangle;
use crate::{Result, ensure, memory};

pub(super) struct Tally {
    /// Pair counts after masking, as [`Panel::add_shared`] lays them out.
    shared: Vec<u32>,
    /// Each member's regions before masking.
    sizes: Vec<u32>,
    columns: usize,
}

impl Tally {
    pub fn new(members: usize) -> Result<Self> {
        let shared = memory::zeroed(members.next_multiple_of(ROW_GROUP).pow(2))?;
        Ok(Self { shared, sizes: vec![0; members], columns: 0 })
    }

    /// All counts in one vector. Those of two tallies add, with wrapping.
    pub fn into_counts(mut self) -> Vec<u32> {
        self.shared.reserve_exact(self.sizes.len() + 1);
        self.shared.extend(self.sizes.into_iter().chain([self.columns as u32]));
        self.shared
    }

    pub fn from_counts(counts: &[u32], members: usize) -> Result<Self> {
        let mut tally = Self::new(members)?;
        let cells = tally.shared.len();
        ensure(counts.len() == cells + members + 1, "the counts have the wrong shape")?;
        tally.shared.copy_from_slice(&counts[..cells]);
        tally.sizes.copy_from_slice(&counts[cells..][..members]);
        Ok(Self { columns: counts[cells + members] as usize, ..tally })
    }

    pub fn add_sizes(&mut self, sizes: impl Iterator<Item = u32>) {
        self.sizes.iter_mut().zip(sizes).for_each(|(sum, size)| *sum += size);
    }

    /// Adds to the count of rows `i` and `j`, where `j` is not after `i`.
    #[inline(always)]
    pub fn add_product(&mut self, i: usize, j: usize, product: u32) {
        let cell = &mut self.shared[i * self.sizes.len().next_multiple_of(ROW_GROUP) + j];
        *cell = cell.wrapping_add(product);
    }

    /// Counts the pairs of a panel of `columns` columns, and leaves anything in it.
    pub fn add_pairs(&mut self, panel: &mut Panel, columns: usize) -> Result<()> {
        self.columns += columns;
        let (members, width) = (self.sizes.len(), panel.width());
        let matrix = BitMatrix::new(&panel.words_mut()[..members * width], width * 64)?;
        // At a low depth most columns are empty, and at any depth many belong to one library.
        if let Some((words, kept)) = shared_columns(matrix)? {
            let narrow = BitMatrix::new(&words, kept)?;
            let diagonal = self.shared.iter_mut().step_by(members.next_multiple_of(ROW_GROUP) + 1);
            for (row, ones) in diagonal.take(members).enumerate() {
                *ones += count_ones(matrix.row(row)) - count_ones(narrow.row(row));
            }
            panel.reshape(members, narrow.row_words());
            let width = panel.width();
            for (row, words) in panel.words_mut().chunks_mut(width).take(members).enumerate() {
                words[..narrow.row_words()].copy_from_slice(narrow.row(row));
                words[narrow.row_words()..].fill(0);
            }
        }
        panel.add_shared(members, &mut self.shared, &[])
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, u32::wrapping_add);
        self.columns += other.columns;
    }

    /// Becomes the counts of the columns of `total` that this tally did not cover.
    pub fn complement_in(&mut self, total: &Self) {
        self.combine(total, |part, total| total.wrapping_sub(part));
        self.columns = total.columns - self.columns;
    }

    // The cells of padding rows hold leftovers, so the operations must not check for overflow.
    fn combine(&mut self, other: &Self, operation: impl Fn(u32, u32) -> u32) {
        for (own, others) in [(&mut self.shared, &other.shared), (&mut self.sizes, &other.sizes)] {
            own.iter_mut().zip(others).for_each(|(own, &other)| *own = operation(*own, other));
        }
    }

    /// With `at_equal_depth`, the Hamming distance becomes minus the logarithm of the share of two
    /// libraries' regions that agree. A noisy library shares a smaller fraction with every other;
    /// the logarithm turns that factor into an offset, which a tree puts on its leaf branch.
    pub fn distances(&self, metric: Metric, at_equal_depth: bool) -> Result<Triangle> {
        let members = self.sizes.len();
        let (stride, columns) = (members.next_multiple_of(ROW_GROUP), self.columns as f64);
        let ones: Vec<f64> = (0..members).map(|i| self.shared[i * stride + i].into()).collect();
        let mut values = Vec::with_capacity(Triangle::offset(members));
        for i in 0..members {
            let row = self.shared[i * stride..][..i].iter().zip(&ones);
            let plain = row
                .map(|(&shared, &other)| metric.distance(shared.into(), ones[i], other, columns));
            if at_equal_depth && metric == Metric::Hamming {
                // One more region in common keeps the logarithm finite.
                let both =
                    self.sizes.iter().map(|&size| f64::from(size) + f64::from(self.sizes[i]) + 1.0);
                values.extend(
                    plain.zip(both).map(|(differing, both)| (both / (both - differing)).ln()),
                );
            } else {
                values.extend(plain);
            }
        }
        Triangle::new(values, members)
    }
}
