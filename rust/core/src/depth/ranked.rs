//! Counts pairs on every threshold in one pass over the set bits.

use std::ops::Range;

use rayon::prelude::*;

use super::gains::{CHUNK, Gains};
use super::tally::Tally;
use crate::bits::{BitMatrix, FEW_ROWS, Panel, STRIP_WORDS, count_ones, ones, seen_twice};
use crate::interrupt::checkpoint;
use crate::intervals::run_regions;
use crate::{Error, Result, ensure};

#[derive(Debug, Clone, Copy)]
pub struct Threshold {
    pub depth: usize,
    /// How many of the leading libraries reach this depth.
    pub members: usize,
    /// The threshold's weight, before its sampling noise is taken into account.
    pub weight: f64,
}

pub struct RankedMatrix<'a> {
    rows: Vec<&'a [u64]>,
    columns: usize,
    thresholds: Vec<Threshold>,
    /// For each set bit of each row, the first threshold that includes it. Empty for raw distances.
    levels: Vec<&'a [u8]>,
    mask: bool,
    gains: Option<Gains>,
}

/// A range of columns, and how many ones each row has before it.
#[derive(Clone)]
pub(super) struct Strip {
    columns: Range<usize>,
    ones_before: Vec<usize>,
}

impl<'a> RankedMatrix<'a> {
    /// One threshold that holds all regions of the chosen rows, which gives the plain distances.
    pub fn raw(matrix: BitMatrix<'a>, rows: &[usize]) -> Result<Self> {
        ensure(rows.iter().all(|&row| row < matrix.rows()), "there is no such row")?;
        Ok(Self {
            rows: rows.iter().map(|&row| matrix.row(row)).collect(),
            columns: matrix.columns(),
            thresholds: vec![Threshold {
                depth: matrix.columns(),
                members: rows.len(),
                weight: 1.0,
            }],
            levels: Vec::new(),
            mask: false,
            gains: None,
        })
    }

    /// Sums the products of gains, in place of counting shared regions.
    pub fn with_gains(self, gains: Gains) -> Result<Self> {
        let libraries = self.rows.len();
        let numbered = gains.cell_types.iter().all(|&cell_type| cell_type < libraries);
        ensure(numbered && gains.cell_types.len() == libraries, "each library needs a cell type")?;
        Ok(Self { gains: Some(gains), ..self })
    }

    /// For each set bit of each row, the first of that row's rising `depths` that includes it.
    ///
    /// Each row has a ranking of its columns, as runs, strongest first.
    pub fn levels(&self, rankings: &[&[u32]], depths: &[Vec<usize>]) -> Result<Vec<Vec<u8>>> {
        let rise = depths.iter().all(|own| own.is_sorted() && own.len() < 255);
        ensure(rise && depths.len() == self.rows.len(), "the thresholds do not rise")?;
        ensure(rankings.len() == self.rows.len(), "each library needs a ranking")?;
        let rows = self.rows.par_iter().zip(rankings).zip(depths);
        rows.map(|((row, ranking), depths)| levels(row, ranking, depths)).collect()
    }

    /// Thresholds of rising depth over these rows, given their [`levels`](Self::levels).
    ///
    /// With `mask`, each threshold drops the columns in which at most one member differs.
    pub fn with_thresholds(
        self,
        levels: Vec<&'a [u8]>,
        thresholds: Vec<Threshold>,
        mask: bool,
    ) -> Result<Self> {
        let nested = thresholds.is_sorted_by(|a, b| a.depth < b.depth && a.members >= b.members);
        let starts_whole =
            thresholds.first().is_some_and(|threshold| threshold.members == self.rows.len());
        ensure(nested && starts_whole, "the thresholds do not rise")?;
        let steps = thresholds.len() + self.finer_steps();
        ensure(steps < 255, "the thresholds do not rise")?;
        let fits = |(row, levels): (&&[u64], &&[u8])| {
            let highest = levels.iter().fold(0, |highest, &level| level.max(highest));
            count_ones(row) as usize == levels.len() && usize::from(highest) <= steps
        };
        let all_fit =
            levels.len() == self.rows.len() && self.rows.par_iter().zip(&levels).all(fits);
        ensure(all_fit, "each region of a library needs a level")?;
        Ok(Self { levels, thresholds, mask, ..self })
    }

    pub(super) fn thresholds(&self) -> &[Threshold] {
        &self.thresholds
    }

    pub(super) fn is_ranked(&self) -> bool {
        !self.levels.is_empty()
    }

    pub(super) fn measures_gains(&self) -> bool {
        self.gains.is_some()
    }

    fn finer_steps(&self) -> usize {
        self.gains.as_ref().map_or(0, |gains| gains.finer_steps.into())
    }

    pub(super) fn empty_tallies(&self) -> Result<Vec<Tally>> {
        self.thresholds.iter().map(|threshold| Tally::new(threshold.members)).collect()
    }

    /// The counts over all columns.
    pub(super) fn totals(&self) -> Result<Vec<Tally>> {
        let strips = self.blocks(&[0, self.columns])?.concat();
        let parts = if self.rows.len() <= FEW_ROWS { rayon::current_num_threads() } else { 1 };
        let counted = strips.par_chunks(strips.len().div_ceil(parts).max(1)).map(|strips| {
            let (mut panels, mut tallies) = (Vec::new(), self.empty_tallies()?);
            strips.iter().try_for_each(|strip| self.count(strip, &mut panels, &mut tallies))?;
            Ok(tallies)
        });
        let total = counted.try_reduce_with(|mut sums, part| {
            sums.iter_mut().zip(&part).for_each(|(sum, tally)| sum.add(tally));
            Ok(sums)
        });
        total.unwrap_or_else(|| self.empty_tallies())
    }

    /// The columns between each two bounds, in strips that suit the cache.
    pub(super) fn blocks(&self, bounds: &[usize]) -> Result<Vec<Vec<Strip>>> {
        let inside = bounds.last().is_some_and(|&last| last <= self.columns);
        ensure(inside && bounds.is_sorted(), "the blocks are not within the columns")?;
        let before = |row: &&[u64]| {
            count_ones(&row[..bounds[0] / 64]) as usize + ones_in_word_below(row, bounds[0])
        };
        let mut ones_before: Vec<_> = self.rows.iter().map(before).collect();
        let mut strip = |bound: [usize; 2]| {
            let strip = Strip { columns: bound[0]..bound[1], ones_before: ones_before.clone() };
            for (count, row) in ones_before.iter_mut().zip(&self.rows) {
                *count += count_ones(&row[bound[0] / 64..bound[1] / 64]) as usize
                    + ones_in_word_below(row, bound[1]);
                *count -= ones_in_word_below(row, bound[0]);
            }
            strip
        };
        let block = |bound: &[usize]| {
            let starts = (bound[0]..bound[1]).step_by(STRIP_WORDS * 64);
            starts.map(|start| strip([start, bound[1].min(start + STRIP_WORDS * 64)])).collect()
        };
        Ok(bounds.windows(2).map(block).collect())
    }

    /// Adds a strip's counts to `tallies`. `panels` is scratch space.
    pub(super) fn count(
        &self,
        strip: &Strip,
        panels: &mut Vec<Panel>,
        tallies: &mut [Tally],
    ) -> Result<()> {
        if let Some(gains) = &self.gains {
            return self.count_gains(gains, strip, tallies);
        }
        let words = strip.columns.start / 64..strip.columns.end.div_ceil(64);
        panels.resize_with(self.thresholds.len(), Panel::default);
        for (panel, threshold) in panels.iter_mut().zip(&self.thresholds) {
            panel.reshape(threshold.members, words.len());
        }
        let width = panels[0].width();
        let mut planes = vec![0; width * (self.thresholds.len() + 1)];
        let mut own = vec![0; width];
        for (index, row) in self.rows.iter().enumerate() {
            own[..words.len()].copy_from_slice(&row[words.clone()]);
            own[0] &= u64::MAX << (strip.columns.start % 64);
            if !strip.columns.end.is_multiple_of(64) {
                own[words.len() - 1] &= (1 << (strip.columns.end % 64)) - 1;
            }
            if let Some(levels) = self.levels.get(index) {
                spread_over_thresholds(&own, &levels[strip.ones_before[index]..], &mut planes);
            } else {
                planes[..width].copy_from_slice(&own);
            }
            let reached =
                self.thresholds.iter().take_while(|threshold| index < threshold.members).count();
            for (panel, plane) in panels[..reached].iter_mut().zip(planes.chunks(width)) {
                panel.words_mut()[index * width..][..width].copy_from_slice(plane);
            }
        }
        for ((panel, tally), threshold) in panels.iter_mut().zip(tallies).zip(&self.thresholds) {
            let words = &mut panel.words_mut()[..threshold.members * width];
            tally.add_sizes(words.chunks(width).map(count_ones));
            let columns = if self.mask { mask(words, width)? } else { strip.columns.len() };
            tally.add_pairs(panel, columns)?;
        }
        Ok(())
    }

    fn count_gains(&self, gains: &Gains, strip: &Strip, tallies: &mut [Tally]) -> Result<()> {
        let steps = (self.thresholds.len() + self.finer_steps()) as u8;
        let mut heights = vec![[0; CHUNK]; self.rows.len()];
        let mut next_level = strip.ones_before.clone();
        for start in strip.columns.clone().step_by(CHUNK) {
            checkpoint()?;
            let chunk = start..strip.columns.end.min(start + CHUNK);
            let words = chunk.start / 64..chunk.end.div_ceil(64);
            for (library, own) in heights.iter_mut().enumerate() {
                own.fill(0);
                let (levels, next) = (self.levels.get(library), &mut next_level[library]);
                ones(&self.rows[library][words.clone()])
                    .map(|column| column + words.start * 64)
                    .filter(|column| chunk.contains(column))
                    .for_each(|column| {
                        own[column - start] = levels.map_or(1, |levels| steps - levels[*next]);
                        *next += 1;
                    });
            }
            gains.tally(&heights, &self.thresholds, tallies);
        }
        Ok(())
    }
}

fn ones_in_word_below(row: &[u64], column: usize) -> usize {
    row.get(column / 64).map_or(0, |word| (word & ((1 << (column % 64)) - 1)).count_ones() as usize)
}

fn levels(row: &[u64], ranking: &[u32], depths: &[usize]) -> Result<Vec<u8>> {
    let (mut before, mut total) = (Vec::with_capacity(row.len()), 0);
    for word in row {
        before.push(total);
        total += word.count_ones();
    }
    let mut levels = vec![depths.len() as u8; total as usize];
    let mut rest = ranking.iter().flat_map(|&run| run_regions(run)).map(|column| column as usize);
    for (level, depth) in depths.iter().enumerate() {
        let added = depth - depths[..level].last().unwrap_or(&0);
        for column in rest.by_ref().take(added) {
            if row.get(column / 64).is_none_or(|word| word >> (column % 64) & 1 == 0) {
                return Err(Error::Invalid(
                    "a library ranks a region that it does not have".into(),
                ));
            }
            levels[before[column / 64] as usize + ones_in_word_below(row, column)] = level as u8;
        }
    }
    checkpoint().map(|()| levels)
}

/// Gives each threshold's plane the ones of that level and of all below it.
fn spread_over_thresholds(row: &[u64], levels: &[u8], planes: &mut [u64]) {
    planes.fill(0);
    let mut next = 0;
    ones(row).for_each(|column| {
        planes[usize::from(levels[next]) * row.len() + column / 64] |= 1 << (column % 64);
        next += 1;
    });
    let mut below: &[u64] = &[];
    for plane in planes.chunks_mut(row.len()) {
        plane.iter_mut().zip(below).for_each(|(word, lower)| *word |= lower);
        below = plane;
    }
}

/// Clears the masked columns, and returns how many are left.
fn mask(words: &mut [u64], width: usize) -> Result<usize> {
    let matrix = BitMatrix::new(words, width * 64)?;
    let (present, absent) = (seen_twice(matrix, true), seen_twice(matrix, false));
    let keep: Vec<u64> = present.iter().zip(absent).map(|(a, b)| a & b).collect();
    for row in words.chunks_mut(width) {
        row.iter_mut().zip(&keep).for_each(|(word, keep)| *word &= keep);
    }
    Ok(count_ones(&keep) as usize)
}
