//! Which records count, and for which sample.
//!
//! A pair is counted from its first read, whose fields say where the mate is. So no read waits in
//! memory for its mate, and the order of the file does not matter.

use std::sync::atomic::{AtomicBool, Ordering};

use epiarbor_core::Result;
use epiarbor_core::counting::Counter;
use rustc_hash::FxHashMap;

use super::damaged;
use super::record::{self, Record};

/// What becomes of a record: the first of these that holds.
enum Fate {
    Unmapped,
    Secondary,
    Supplementary,
    Failed,
    Duplicate,
    LowQuality,
    SecondMate,
    OfNoSample,
    Outside,
    Counted,
}

/// The number of records that met each `Fate`, in that order.
pub type Tally = [u64; Fate::Counted as usize + 1];

/// Whose the reads of a file are.
pub enum Samples {
    One(u32),
    /// Each barcode's sample, and whether the barcode has had a read.
    ByBarcode(FxHashMap<Box<[u8]>, (u32, AtomicBool)>),
}

impl Samples {
    pub fn by_barcode(cells: impl Iterator<Item = (String, u32)>) -> Self {
        let entry = |(barcode, sample): (String, u32)| {
            (barcode.into_bytes().into(), (sample, AtomicBool::new(false)))
        };
        Self::ByBarcode(cells.map(entry).collect())
    }

    /// The barcodes that have had a read.
    pub fn seen(&self) -> Vec<String> {
        let Self::ByBarcode(cells) = self else { return Vec::new() };
        let seen = cells.iter().filter(|(_, (_, is_seen))| is_seen.load(Ordering::Relaxed));
        seen.map(|(barcode, _)| String::from_utf8_lossy(barcode).into_owned()).collect()
    }

    #[inline(always)]
    fn of(&self, record: &Record) -> Option<u32> {
        match self {
            Self::One(sample) => Some(*sample),
            Self::ByBarcode(cells) => {
                let (sample, is_seen) = cells.get(record.barcode()?)?;
                // Writing every time would take the line from the other threads' caches.
                if !is_seen.load(Ordering::Relaxed) {
                    is_seen.store(true, Ordering::Relaxed);
                }
                Some(*sample)
            }
        }
    }
}

/// How one file is counted.
pub struct Counting {
    /// The counter's number for each reference of the header.
    pub chromosomes: Vec<usize>,
    pub samples: Samples,
    pub min_mapq: u8,
}

impl Counting {
    pub(super) fn count<'a>(
        &self,
        records: impl Iterator<Item = &'a [u8]>,
        counter: &Counter,
    ) -> Result<Tally> {
        let (mut tally, mut hits, mut parts) = (Tally::default(), Vec::new(), Vec::new());
        for bytes in records {
            let record = Record::new(bytes).ok_or_else(|| damaged("a record is too short"))?;
            let fate = match self.sample_of(&record) {
                Ok(sample) => {
                    let centre = record.locate(&self.chromosomes, &mut parts);
                    let centre = centre.ok_or_else(|| damaged("its header lacks a chromosome"))?;
                    let is_inside = counter.find(&parts, centre, sample, &mut hits);
                    if is_inside { Fate::Counted } else { Fate::Outside }
                }
                Err(fate) => fate,
            };
            tally[fate as usize] += 1;
        }
        counter.add(&hits).map(|()| tally)
    }

    /// The sample for which a record counts, or why it counts for none.
    #[inline(always)]
    fn sample_of(&self, read: &Record) -> std::result::Result<u32, Fate> {
        let is = |flag| read.flags() & flag != 0;
        if is(record::UNMAPPED) || read.start().is_none() {
            Err(Fate::Unmapped)
        } else if is(record::SECONDARY) {
            Err(Fate::Secondary)
        } else if is(record::SUPPLEMENTARY) {
            Err(Fate::Supplementary)
        } else if is(record::FAILED) {
            Err(Fate::Failed)
        } else if is(record::DUPLICATE) {
            Err(Fate::Duplicate)
        } else if read.mapping_quality() < self.min_mapq {
            Err(Fate::LowQuality)
        } else if read.is_second_mate() {
            Err(Fate::SecondMate)
        } else {
            self.samples.of(read).ok_or(Fate::OfNoSample)
        }
    }
}
