//! The observations, cut into independent chains.

use std::ops::Range;

use crate::{Result, ensure};

/// A task is worth its set-up from this many bins on.
const LEAST_GROUP_BINS: usize = 2048;
const MOST_GROUPS: usize = 64;
/// Batches and samples are made of chains this long.
const WINDOW_BINS: usize = 12;

/// One stretch of neighbouring bins.
#[derive(Clone, Copy)]
pub(super) struct Chain<'a, T> {
    /// From its first bin to the end of the matrix, so that a register may be read past its last.
    pub values: &'a [T],
    pub bins: usize,
}

/// A matrix of bins by columns, NaN where a value is missing, and the rows that form each chain.
#[derive(Debug, Clone)]
pub struct Chains<'a, T> {
    pub(super) values: &'a [T],
    pub(super) columns: usize,
    spans: Vec<Range<usize>>,
}

impl<'a, T> Chains<'a, T> {
    /// Chains may leave rows out, or use them twice, as a resample does.
    pub fn new(values: &'a [T], columns: usize, spans: Vec<Range<usize>>) -> Result<Self> {
        ensure(columns > 0 && values.len().is_multiple_of(columns), "the matrix has no shape")?;
        let inside = |span: &Range<usize>| !span.is_empty() && span.end <= values.len() / columns;
        ensure(spans.iter().all(inside), "a chain is empty or lies outside the matrix")?;
        Ok(Self { values, columns, spans })
    }

    /// The rows of each chain.
    pub fn spans(&self) -> &[Range<usize>] {
        &self.spans
    }

    /// About this many bins, as short chains spread evenly; or all, if that would save little.
    pub fn thinned(&self, bins: usize) -> Self {
        if 3 * bins > 2 * self.bins() || bins == 0 {
            return self.on(self.spans.clone());
        }
        let windows = self.windows();
        let count = (windows.len() * bins).div_ceil(self.bins());
        self.on((0..count).map(|index| windows[index * windows.len() / count].clone()).collect())
    }

    /// All bins, as short chains that are dealt out in turn to batches of this size or more.
    pub(super) fn batches(&self, bins: usize) -> Vec<Self> {
        let count = self.bins() / bins;
        if count < 2 {
            return vec![self.on(self.spans.clone())];
        }
        let windows = self.windows();
        let dealt = |first| windows.iter().skip(first).step_by(count).cloned().collect();
        (0..count).map(|first| self.on(dealt(first))).collect()
    }

    fn windows(&self) -> Vec<Range<usize>> {
        let cut = |Range::<usize> { start, end }| {
            (start..end).step_by(WINDOW_BINS).map(move |first| first..end.min(first + WINDOW_BINS))
        };
        self.spans.iter().cloned().flat_map(cut).collect()
    }

    fn on(&self, spans: Vec<Range<usize>>) -> Self {
        Self { values: self.values, columns: self.columns, spans }
    }

    /// The values of each bin, chain after chain.
    pub(super) fn rows(&self) -> impl Iterator<Item = &'a [T]> {
        let (values, columns) = (self.values, self.columns);
        self.spans.iter().cloned().flatten().map(move |row| &values[row * columns..][..columns])
    }

    pub(super) fn bins(&self) -> usize {
        self.spans.iter().map(Range::len).sum()
    }

    pub(super) fn longest(&self) -> usize {
        self.spans.iter().map(Range::len).max().unwrap_or(0)
    }

    /// Neighbouring chains, in groups that depend on the data alone and not on the threads.
    pub(super) fn groups(&self) -> Vec<Vec<Chain<'a, T>>> {
        let enough = (self.bins() / MOST_GROUPS).max(LEAST_GROUP_BINS);
        let (mut groups, mut filled) = (Vec::new(), enough);
        for span in &self.spans {
            if filled >= enough {
                groups.push(Vec::new());
                filled = 0;
            }
            if let Some(group) = groups.last_mut() {
                let values = &self.values[span.start * self.columns..];
                group.push(Chain { values, bins: span.len() });
            }
            filled += span.len();
        }
        groups
    }

    /// Each group with its share of an output that has `per_bin` values for every bin.
    pub(super) fn groups_with<'o, O>(
        &self,
        mut output: &'o mut [O],
        per_bin: usize,
    ) -> Vec<(Vec<Chain<'a, T>>, &'o mut [O])> {
        let shares = self.groups().into_iter().map(|group| {
            let bins = group.iter().map(|chain| chain.bins).sum::<usize>();
            (group, output.split_off_mut(..bins * per_bin).unwrap_or_default())
        });
        shares.collect()
    }
}
