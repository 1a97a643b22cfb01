//! Counts of samples in given regions or in tiles, to which many threads add.
//!
//! Each thread gathers the hits of some thousand reads and adds them under a lock, so there is
//! one table of counts however many threads there are.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::regions::{Regions, Span};
use crate::{Error, Result, ensure};

const FRAGMENTS_AT_ONCE: usize = 1 << 13;

/// One count to add. All given regions are rows of chromosome 0.
#[derive(Clone, Copy, PartialEq)]
pub struct Hit {
    chromosome: u32,
    sample: u32,
    row: usize,
}

enum Targets {
    Overlapped(Regions),
    /// Regions in which, as in tiles, a read counts at its centre alone.
    Centred(Regions),
    Tiles(u64),
}

#[derive(Default)]
struct Table {
    /// For each chromosome, rows by samples. Tiles reach as far as the reads do.
    counts: Vec<Vec<u32>>,
    bytes_left: usize,
}

impl Table {
    #[cold]
    fn grow(&mut self, chromosome: usize, length: usize) -> Result<()> {
        if self.counts.len() <= chromosome {
            self.counts.resize(chromosome + 1, Vec::new());
        }
        let counts = &mut self.counts[chromosome];
        let bytes = (length - counts.len()).saturating_mul(size_of::<u32>());
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| {
            Error::Invalid("its tiles would pass the limit on memory. Give --regions.".to_owned())
        })?;
        counts.try_reserve(length - counts.len()).map_err(|_| Error::OutOfMemory(bytes))?;
        counts.resize(length, 0);
        Ok(())
    }
}

pub struct Counter {
    targets: Targets,
    samples: usize,
    table: Mutex<Table>,
}

impl Counter {
    /// A read counts in each region that it overlaps or, if `at_centres`, that holds its centre.
    pub fn in_regions(regions: &[Span], samples: usize, at_centres: bool) -> Result<Self> {
        ensure(samples > 0, "there must be a sample")?;
        let index = Regions::new(regions)?;
        let targets = if at_centres { Targets::Centred(index) } else { Targets::Overlapped(index) };
        let table = Table { counts: vec![vec![0; regions.len() * samples]], bytes_left: 0 };
        Ok(Self { targets, samples, table: Mutex::new(table) })
    }

    /// Counting fails once the counts would take more than `most_bytes`.
    pub fn in_tiles(size: u64, samples: usize, most_bytes: usize) -> Result<Self> {
        ensure(size > 0 && samples > 0, "tiles need a size and a sample")?;
        let table = Table { counts: Vec::new(), bytes_left: most_bytes };
        Ok(Self { targets: Targets::Tiles(size), samples, table: Mutex::new(table) })
    }

    /// Appends the hits of a read with these aligned `parts`, and tells whether it has any.
    #[inline(always)]
    pub fn find(&self, parts: &[Span], centre: Span, sample: u32, hits: &mut Vec<Hit>) -> bool {
        let before = hits.len();
        let hit = |row| Hit { chromosome: 0, sample, row };
        match &self.targets {
            Targets::Overlapped(regions) => {
                for (index, &part) in parts.iter().enumerate() {
                    regions.overlapping(part, |row| {
                        if index == 0 || !hits[before..].contains(&hit(row)) {
                            hits.push(hit(row));
                        }
                    });
                }
            }
            Targets::Centred(regions) => regions.overlapping(centre, |row| hits.push(hit(row))),
            Targets::Tiles(size) => {
                let row = (centre.start / size) as usize;
                hits.push(Hit { chromosome: centre.chromosome as u32, sample, row });
            }
        }
        hits.len() > before
    }

    pub fn add(&self, hits: &[Hit]) -> Result<()> {
        let mut table = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        for &Hit { chromosome, sample, row } in hits {
            let (chromosome, sample) = (chromosome as usize, sample as usize);
            ensure(sample < self.samples, "a read's sample has no counts")?;
            let length = (row + 1).saturating_mul(self.samples);
            if table.counts.get(chromosome).is_none_or(|counts| counts.len() < length) {
                table.grow(chromosome, length)?;
            }
            let count = &mut table.counts[chromosome][row * self.samples + sample];
            *count = count.saturating_add(1);
        }
        Ok(())
    }

    /// Counts the first and the last base of each of `count` fragments that has a sample.
    /// Returns how many have either in a region.
    pub fn add_fragments(
        &self,
        count: usize,
        fragment: impl Fn(usize) -> Option<(Span, u32)> + Sync,
    ) -> Result<usize> {
        let add_from = |first: usize| {
            let (mut hits, mut inside) = (Vec::with_capacity(2 * FRAGMENTS_AT_ONCE), 0);
            for (span, sample) in (first..count).take(FRAGMENTS_AT_ONCE).filter_map(&fragment) {
                let [left, right] =
                    [span.start, span.end - 1].map(|at| Span::at(span.chromosome, at));
                let is_left_in = self.find(&[left], left, sample, &mut hits);
                let is_right_in = self.find(&[right], right, sample, &mut hits);
                inside += usize::from(is_left_in || is_right_in);
            }
            self.add(&hits).map(|()| inside)
        };
        (0..count).into_par_iter().step_by(FRAGMENTS_AT_ONCE).map(add_from).sum()
    }

    /// Takes the counts, as samples by rows, with each row's chromosome and number. The rows are
    /// all regions, or the tiles that have a count, on the chromosomes of `order`.
    pub fn finish(&self, order: &[usize]) -> (Vec<u32>, Vec<u64>, Vec<f32>) {
        let mut table = self.table.lock().unwrap_or_else(PoisonError::into_inner);
        let mut counts = std::mem::take(&mut table.counts);
        let in_tiles = matches!(self.targets, Targets::Tiles(_));
        let is_kept = |row: &[u32]| !in_tiles || row.iter().any(|&count| count > 0);
        let all = counts.iter().flat_map(|each| each.chunks_exact(self.samples));
        let kept = all.filter(|row| is_kept(row)).count();
        let (mut chromosomes, mut numbers) = (Vec::new(), Vec::new());
        let mut sums = vec![0.0; self.samples * kept];
        for &chromosome in order {
            // Each chromosome is freed as soon as it is copied.
            let own = counts.get_mut(chromosome).map(std::mem::take).unwrap_or_default();
            let rows = own.chunks_exact(self.samples).enumerate();
            for (number, row) in rows.filter(|(_, row)| is_kept(row)) {
                for (sample, &count) in row.iter().enumerate() {
                    sums[sample * kept + numbers.len()] = count as f32;
                }
                chromosomes.push(chromosome as u32);
                numbers.push(number as u64);
            }
        }
        (chromosomes, numbers, sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: u64, end: u64) -> Span {
        Span { chromosome: 0, start, end }
    }

    #[test]
    fn two_mates_in_one_region_count_once() {
        let counter = Counter::in_regions(&[span(0, 50), span(40, 90)], 1, false).unwrap();
        let mut hits = Vec::new();
        counter.find(&[span(0, 10), span(35, 45)], Span::at(0, 22), 0, &mut hits);
        counter.add(&hits).unwrap();
        assert_eq!(counter.finish(&[0]).2, [1.0, 1.0]);
    }

    #[test]
    fn tiles_past_the_limit_are_refused() {
        let counter = Counter::in_tiles(10, 2, 80).unwrap();
        assert!(counter.add_fragments(1, |_| Some((span(0, 100), 1))).is_ok());
        assert!(counter.add_fragments(1, |_| Some((span(0, 101), 1))).is_err());
    }
}
