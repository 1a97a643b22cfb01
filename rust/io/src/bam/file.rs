//! A BAM file's header, and its records in batches. One batch is inflated while the last is counted.

use std::hint::black_box;
use std::path::Path;

use epiarbor_core::counting::Counter;
use epiarbor_core::{Result, ensure};
use rayon::prelude::*;

use super::counting::{Counting, Tally};
use super::damaged;
use super::record::{Record, length_of};
use crate::inflate::Input;

const RECORDS_AT_ONCE: usize = 2048;
/// Far above the longest reads. Without a limit, a damaged length would draw the file into memory.
const LONGEST_RECORD: usize = 1 << 28;

pub struct Bam {
    /// The name and length of each reference sequence.
    pub references: Vec<(String, u32)>,
    /// What became of the records so far.
    pub tally: Tally,
    pub input: Input,
    /// Inflated bytes that are not yet counted, and room for those after them.
    batch: Vec<u8>,
    next: Vec<u8>,
    /// The start of a record that goes on in `batch`.
    partial: Vec<u8>,
}

impl Bam {
    /// Reads the header.
    pub fn open(path: &Path) -> Result<Self> {
        let (mut input, mut batch) = (Input::open(path)?, Vec::new());
        loop {
            let has_more = input.read_into(&mut batch)?;
            ensure(b"BAM\x01".iter().zip(&batch).all(|(a, b)| a == b), "is not a BAM file.")?;
            if let Some((references, length)) = header(&batch) {
                batch.drain(..length);
                let (tally, next, partial) = Default::default();
                return Ok(Self { references, tally, input, batch, next, partial });
            }
            if !has_more || batch.len() > LONGEST_RECORD {
                return Err(damaged("its header does not end"));
            }
        }
    }

    /// The `CB` tags of the first megabytes. The file cannot be counted afterwards.
    pub fn first_barcodes(mut self) -> Result<Vec<String>> {
        self.input.read_into(&mut self.batch)?;
        let (records, _) = whole_records(&self.batch);
        let barcodes = records.iter().filter_map(|bytes| Record::new(bytes)?.barcode());
        Ok(barcodes.map(|barcode| String::from_utf8_lossy(barcode).into_owned()).collect())
    }

    /// Counts the next batch, and tells whether another follows.
    pub fn count_batch(&mut self, counting: &Counting, counter: &Counter) -> Result<bool> {
        self.next.clear();
        let (has_more, tallies) = rayon::join(
            || self.input.read_into(&mut self.next),
            || count(&mut self.partial, &self.batch, counting, counter),
        );
        let has_more = has_more? || !self.next.is_empty();
        for tally in tallies? {
            self.tally.iter_mut().zip(tally).for_each(|(sum, records)| *sum += records);
        }
        std::mem::swap(&mut self.batch, &mut self.next);
        if self.partial.len() > LONGEST_RECORD || !(has_more || self.partial.is_empty()) {
            return Err(damaged("a record does not end"));
        }
        Ok(has_more)
    }
}

/// The references, and the header's length in bytes, if `bytes` holds all of it.
fn header(bytes: &[u8]) -> Option<(Vec<(String, u32)>, usize)> {
    fn number(rest: &mut &[u8]) -> Option<u32> {
        Some(u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?))
    }
    fn text<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = number(rest)? as usize;
        rest.split_off(..length)
    }
    let mut rest = bytes.get(4..)?;
    text(&mut rest)?;
    let references = (0..number(&mut rest)?).map(|_| {
        let name = String::from_utf8_lossy(text(&mut rest)?);
        Some((name.trim_end_matches('\0').to_owned(), number(&mut rest)?))
    });
    Some((references.collect::<Option<_>>()?, bytes.len() - rest.len()))
}

/// Counts the records that end in `batch`, and leaves the start of the next in `partial`.
fn count(
    partial: &mut Vec<u8>,
    mut batch: &[u8],
    counting: &Counting,
    counter: &Counter,
) -> Result<Vec<Tally>> {
    let lacking = |partial: &[u8]| length_of(partial).unwrap_or(4) - partial.len();
    while !partial.is_empty() && lacking(partial) > 0 {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let (start, rest) = batch.split_at(lacking(partial).min(batch.len()));
        partial.extend(start);
        batch = rest;
    }
    let (mut records, rest) = whole_records(batch);
    if !partial.is_empty() {
        records.push(partial);
    }
    let tallies = records
        .par_chunks(RECORDS_AT_ONCE)
        .with_max_len(1)
        .map(|some| counting.count(some, counter));
    let tallies = tallies.collect();
    *partial = rest.to_vec();
    tallies
}

/// The records that `bytes` holds whole, and what follows them.
fn whole_records(mut bytes: &[u8]) -> (Vec<&[u8]>, &[u8]) {
    let mut records = Vec::new();
    while let Some(record) = length_of(bytes).and_then(|length| bytes.split_off(..length)) {
        records.push(record);
        // Each length waits for the one before, and other cores wrote them. Reading ahead makes
        // those waits overlap.
        black_box((bytes.get(2048).copied(), bytes.get(2048 + 64).copied()));
    }
    (records, bytes)
}
