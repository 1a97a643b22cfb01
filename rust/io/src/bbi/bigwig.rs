//! Reads a bigWig file, a chromosome on each thread.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use bigtools::{BBIFileInfo, BigWigRead, Value};
use epiarbor_core::interrupt::checkpoint;
use epiarbor_core::{Result, ensure};
use rayon::prelude::*;

use super::damage::{Checked, guarded, invalid, narrowed};
use super::sums::{RegionSums, Sums};

const RECORDS_BETWEEN_CHECKPOINTS: usize = 4096;
/// How many of a chromosome's first records tell their usual width.
const SAMPLED_WIDTHS: usize = 100;

/// A bigWig file whose header has been read.
pub struct BigWig {
    path: PathBuf,
    info: BBIFileInfo,
}

/// The records of one chromosome.
#[derive(Default)]
pub struct Records {
    pub starts: Vec<u32>,
    pub ends: Vec<u32>,
    pub values: Vec<f32>,
}

/// One chromosome in bins, and what was seen on the way.
#[derive(Default)]
pub struct Binned {
    pub sums: Sums,
    pub records: u64,
    /// The records whose value is finite and no code for missing data.
    pub used: u64,
    pub infinite: u64,
    /// Where the last used record ends.
    pub reach: u32,
    pub first_widths: Vec<u32>,
    pub lowest: f32,
    pub highest: f32,
}

impl BigWig {
    pub fn open(path: &Path) -> Result<Self> {
        let reader = guarded(|| BigWigRead::open(checked(path)?).map_err(invalid))?;
        Ok(Self { path: path.to_owned(), info: reader.info().clone() })
    }

    /// The chromosomes' names and lengths. Every result is in this order.
    pub fn chromosomes(&self) -> Vec<(String, u32)> {
        self.info.chrom_info.iter().map(|each| (each.name.clone(), each.length)).collect()
    }

    pub fn records(&self) -> Result<Vec<Records>> {
        self.each_chromosome(|chromosome| {
            let mut records = Records::default();
            self.visit(chromosome, 0, u32::MAX, |record| {
                records.starts.push(record.start);
                records.ends.push(record.end);
                records.values.push(record.value);
            })?;
            Ok(records)
        })
    }

    /// Sums in bins of `size` from each chromosome's start, without the values in `missing`.
    ///
    /// A single-precision value times a bin's bases is exact, so equal values give equal means.
    pub fn binned(&self, size: u64, missing: &[f32]) -> Result<Vec<Binned>> {
        ensure(size > 0, "the bins have no size")?;
        self.each_chromosome(|chromosome| {
            let bins = u64::from(self.info.chrom_info[chromosome].length).div_ceil(size);
            let mut binned = Binned {
                sums: Sums::zeros(bins as usize),
                lowest: f32::INFINITY,
                highest: f32::NEG_INFINITY,
                ..Binned::default()
            };
            // Most records lie in the bin of the one before, which saves a division.
            let mut bin = 0;
            self.visit(chromosome, 0, u32::MAX, |record| {
                if !binned.count(record, missing) {
                    return;
                }
                let (mut start, end) = (u64::from(record.start), u64::from(record.end));
                while start < end {
                    if !(bin * size..(bin + 1) * size).contains(&start) {
                        bin = start / size;
                    }
                    let stop = end.min((bin + 1) * size);
                    binned.sums.add(bin as usize, record.value.into(), (stop - start) as f64);
                    start = stop;
                }
            })?;
            Ok(binned)
        })
    }

    /// Sums of the finite values in regions that are sorted by chromosome and start.
    ///
    /// Chromosome `c` has the regions from `firsts[c]` up to `firsts[c + 1]`.
    pub fn region_sums(&self, firsts: &[usize], starts: &[i64], ends: &[i64]) -> Result<Sums> {
        let fits = firsts.len() == self.info.chrom_info.len() + 1 && firsts.is_sorted();
        let count = Some(&starts.len());
        ensure(fits && firsts.last() == count && ends.len() == starts.len(), "no such regions")?;
        let parts = self.each_chromosome(|chromosome| {
            let rows = firsts[chromosome]..firsts[chromosome + 1];
            let (starts, ends) = (&starts[rows.clone()], &ends[rows]);
            let mut regions = RegionSums::new(starts, ends);
            if let (Some(&first), Some(&last)) = (starts.first(), ends.iter().max()) {
                let clamped = |position: i64| position.clamp(0, u32::MAX.into()) as u32;
                self.visit(chromosome, clamped(first), clamped(last), |record| {
                    if record.value.is_finite() {
                        regions.add(record.start.into(), record.end.into(), record.value.into());
                    }
                })?;
            }
            Ok(regions.sums)
        })?;
        let mut sums = Sums::default();
        parts.iter().for_each(|part| sums.append(part));
        Ok(sums)
    }

    fn each_chromosome<T: Send>(&self, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let chromosomes = (0..self.info.chrom_info.len()).into_par_iter().with_max_len(1);
        chromosomes.map(|chromosome| guarded(|| work(chromosome))).collect()
    }

    /// Calls `take` with each record of a range, clipped to the range and to the chromosome.
    fn visit(
        &self,
        chromosome: usize,
        start: u32,
        end: u32,
        mut take: impl FnMut(Value),
    ) -> Result<()> {
        let listed = &self.info.chrom_info[chromosome];
        let end = end.min(listed.length);
        if start >= end {
            return Ok(());
        }
        let info = narrowed(&self.info, chromosome);
        let mut reader = BigWigRead::with_info(info, checked(&self.path)?);
        let mut records = reader.get_interval(&listed.name, start, end).map_err(invalid)?;
        let mut count = 0_usize;
        // Read in place: moving the large `Result` of each record cost a sixth of the time.
        while let Some(record) = &records.next() {
            if count.is_multiple_of(RECORDS_BETWEEN_CHECKPOINTS) {
                checkpoint()?;
            }
            count += 1;
            take(*record.as_ref().map_err(invalid)?);
        }
        Ok(())
    }
}

impl Binned {
    /// Notes a record, and says whether it has a value.
    #[inline]
    fn count(&mut self, record: Value, missing: &[f32]) -> bool {
        self.records += 1;
        if !record.value.is_finite() || missing.contains(&record.value) {
            self.infinite += u64::from(record.value.is_infinite());
            return false;
        }
        self.used += 1;
        self.reach = self.reach.max(record.end);
        self.lowest = self.lowest.min(record.value);
        self.highest = self.highest.max(record.value);
        if self.first_widths.len() < SAMPLED_WIDTHS {
            self.first_widths.push(record.end.saturating_sub(record.start));
        }
        true
    }
}

fn checked(path: &Path) -> Result<Checked<BufReader<File>>> {
    Checked::new(BufReader::new(File::open(path).map_err(invalid)?))
}
