//! Puts tracks on bins of one size.

use rayon::prelude::*;

use crate::interrupt::checkpoint;
use crate::{Result, ensure, memory};

/// So many bins of a few dozen tracks fit the cache.
const BLOCK: usize = 512;

/// Intervals as columns, with a code for each one's chromosome.
#[derive(Debug, Clone, Copy)]
pub struct Intervals<'a> {
    chromosomes: &'a [u32],
    starts: &'a [i64],
    ends: &'a [i64],
}

impl<'a> Intervals<'a> {
    pub fn new(chromosomes: &'a [u32], starts: &'a [i64], ends: &'a [i64]) -> Result<Self> {
        ensure([starts.len(), ends.len()] == [chromosomes.len(); 2], "the columns differ")?;
        Ok(Self { chromosomes, starts, ends })
    }

    /// The last end on each of so many chromosomes, or 0.
    pub fn reaches(self, chromosomes: usize) -> Result<Vec<i64>> {
        let (mut reaches, mut ends) = (vec![0; chromosomes], self.ends);
        for run in self.chromosomes.chunk_by(u32::eq) {
            ensure((run[0] as usize) < chromosomes, "an interval has no chromosome")?;
            let reach = &mut reaches[run[0] as usize];
            *reach = ends[..run.len()].iter().fold(*reach, |reach, &end| reach.max(end));
            ends = &ends[run.len()..];
        }
        Ok(reaches)
    }
}

/// A track by bin, and what its intervals held.
#[derive(Debug, Clone, PartialEq)]
pub struct Binned {
    /// NaN in a bin without any interval.
    pub means: Vec<f64>,
    /// The bases of each bin that intervals cover.
    pub bases: Vec<f64>,
    /// The intervals with a base and a finite value, and their last end on each chromosome.
    pub used: usize,
    pub reaches: Vec<i64>,
    /// The extremes of the finite values.
    pub range: (f64, f64),
    pub infinite: usize,
}

/// Weighs each finite value by the bases that its interval shares with a bin.
///
/// Chromosome `c` has the bins from `first_bins[c]` up to `first_bins[c + 1]`.
pub fn bin_means(first_bins: &[i64], size: i64, rows: Intervals, values: &[f64]) -> Result<Binned> {
    ensure(values.len() == rows.starts.len(), "the columns differ")?;
    ensure(size > 0 && first_bins.first() == Some(&0) && first_bins.is_sorted(), "no such grid")?;
    let count = first_bins[first_bins.len() - 1] as usize;
    let (mut means, mut bases) = (memory::zeroed(count)?, memory::zeroed::<f64>(count)?);
    means.fill(f64::NAN);
    let mut reaches = vec![0; first_bins.len() - 1];
    let (mut used, mut infinite, mut range) = (0, 0, (f64::INFINITY, f64::NEG_INFINITY));
    // The bin after the last one that was met, where a sorted track goes on without a division.
    let mut bin = 0;
    for (row, &value) in values.iter().enumerate() {
        let (chromosome, start, end) =
            (rows.chromosomes[row] as usize, rows.starts[row], rows.ends[row]);
        if !value.is_finite() {
            infinite += usize::from(value.is_infinite());
            continue;
        }
        if value < range.0 || value > range.1 {
            range = (range.0.min(value), range.1.max(value));
        }
        if start >= end {
            continue;
        }
        let bins = first_bins.get(chromosome..chromosome + 2).unwrap_or(&[0, 0]);
        if start < 0 || end > (bins[1] - bins[0]).saturating_mul(size) {
            return Err(crate::Error::Invalid("an interval has no bin".to_owned()));
        }
        if start != bin * size {
            bin = start / size;
        }
        if row % BLOCK == 0 || end - start > size {
            checkpoint()?;
        }
        while bin * size < end {
            let shared = ((end - bin * size).min(size) - (start - bin * size).max(0)) as f64;
            let index = (bins[0] + bin) as usize;
            let mean: &mut f64 = &mut means[index];
            bases[index] += shared;
            // A running mean keeps equal values exactly equal, and so keeps ties among ranks.
            *mean = if mean.is_nan() {
                value
            } else {
                *mean + (value - *mean) * (shared / bases[index])
            };
            bin += 1;
        }
        used += 1;
        reaches[chromosome] = reaches[chromosome].max(end);
    }
    Ok(Binned { means, bases, used, reaches, range, infinite })
}

/// A track's values, and where among them each chromosome of a shared grid starts and ends.
pub type PlacedTrack<'a> = (&'a [f64], &'a [[i64; 2]]);

/// The bins of the shared grid in which some track has a value, and those bins by the tracks.
pub fn side_by_side(first_bins: &[i64], tracks: &[PlacedTrack]) -> Result<(Vec<i64>, Vec<f64>)> {
    let fits = |(values, places): &PlacedTrack| {
        let is_inside = |&[start, end]: &[i64; 2]| [0, start, end, values.len() as i64].is_sorted();
        places.len() + 1 == first_bins.len() && places.iter().all(is_inside)
    };
    ensure(!tracks.is_empty() && first_bins.is_sorted(), "no such grid")?;
    ensure(tracks.iter().all(fits), "a track does not lie on the grid")?;
    let mut blocks = Vec::new();
    for (chromosome, bins) in first_bins.windows(2).enumerate() {
        let count = (bins[1] - bins[0]) as usize;
        blocks.extend((0..count).step_by(BLOCK).map(|first| (chromosome, first, count - first)));
    }
    let values_in = |chromosome: usize, first: usize| {
        tracks.iter().map(move |(values, places)| {
            let [start, end] = places[chromosome].map(|place| place as usize);
            values[start..end].get(first..).unwrap_or_default()
        })
    };
    let filled_bins = |&(chromosome, first, left): &(usize, usize, usize)| {
        let has_value = |&bin: &usize| {
            values_in(chromosome, first).any(|own| own.get(bin).is_some_and(|it| !it.is_nan()))
        };
        (0..left.min(BLOCK)).filter(has_value).collect()
    };
    let filled: Vec<Vec<usize>> = blocks.par_iter().map(filled_bins).collect();

    let (mut kept, mut tasks) = (Vec::new(), Vec::new());
    let mut matrix = memory::zeroed(filled.iter().map(Vec::len).sum::<usize>() * tracks.len())?;
    let mut unassigned = &mut matrix[..];
    for (&(chromosome, first, _), bins) in blocks.iter().zip(&filled) {
        kept.extend(bins.iter().map(|bin| first_bins[chromosome] + (first + bin) as i64));
        let rows = unassigned.split_off_mut(..bins.len() * tracks.len()).unwrap_or_default();
        tasks.push((values_in(chromosome, first), bins, rows));
    }
    tasks.into_par_iter().try_for_each(|(values, bins, rows)| {
        for (track, own) in values.enumerate() {
            for (row, &bin) in rows.chunks_exact_mut(tracks.len()).zip(bins) {
                row[track] = own.get(bin).copied().unwrap_or(f64::NAN);
            }
        }
        checkpoint()
    })?;
    Ok((kept, matrix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bin_weighs_its_intervals_by_their_bases() {
        let rows = Intervals::new(&[0; 3], &[0, 8, 20], &[8, 13, 25]).unwrap();
        let binned = bin_means(&[0, 3], 10, rows, &[1.0, 6.0, f64::INFINITY]).unwrap();
        assert_eq!((&binned.means[..2], &binned.bases[..]), (&[2.0, 6.0][..], &[10., 3., 0.][..]));
        assert_eq!((binned.used, binned.infinite, binned.range), (2, 1, (1.0, 6.0)));
        assert_eq!((binned.reaches, rows.reaches(2).unwrap()), (vec![13], vec![25, 0]));
        assert!(bin_means(&[0, 2], 10, rows, &[1.0; 3]).is_err());
    }
}
