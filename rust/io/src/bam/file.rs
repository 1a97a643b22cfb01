//! A BAM file's header, and its records in pieces.
//!
//! A thread inflates a piece and counts it while it is in its cache. Only finding where records
//! end must go in the file's order, and no thread waits for that: a piece that is inflated too
//! early is left to the thread that brings the one before it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use epiarbor_core::counting::Counter;
use epiarbor_core::{Result, ensure};
use rayon::prelude::*;

use super::counting::{Counting, Tally};
use super::damaged;
use super::record::{Record, length_of};
use crate::inflate::{Input, Piece};

const BLOCKS_PER_PIECE: usize = 8;
/// All threads meet after this many pieces each, which bounds how many can be left waiting.
const PIECES_PER_THREAD: usize = 64;
/// The same on any number of threads, so that barcodes are matched alike.
const BYTES_OF_BARCODES: usize = 8 << 20;
/// Far above the longest reads. Without a limit, a damaged length would draw the file into memory.
const LONGEST_RECORD: usize = 1 << 28;

pub struct Bam {
    /// The name and length of each reference sequence.
    pub references: Vec<(String, u32)>,
    /// What became of the records so far.
    pub tally: Tally,
    pub input: Input,
    /// What was inflated with the header, until it is counted.
    after_header: Option<Vec<u8>>,
    /// The start of a record that goes on in the next piece.
    partial: Vec<u8>,
}

impl Bam {
    /// Reads the header.
    pub fn open(path: &Path) -> Result<Self> {
        let (mut input, mut start) = (Input::open(path)?, Vec::new());
        loop {
            let has_more = input.read_into(&mut start)?;
            ensure(b"BAM\x01".iter().zip(&start).all(|(a, b)| a == b), "is not a BAM file.")?;
            if let Some((references, length)) = header(&start) {
                let after_header = Some(start.split_off(length));
                let (tally, partial) = Default::default();
                return Ok(Self { references, tally, input, after_header, partial });
            }
            if !has_more || start.len() > LONGEST_RECORD {
                return Err(damaged("its header does not end"));
            }
        }
    }

    /// The `CB` tags of the first megabytes.
    pub fn first_barcodes(mut self) -> Result<Vec<String>> {
        let mut start = self.after_header.unwrap_or_default();
        while start.len() < BYTES_OF_BARCODES && self.input.read_into(&mut start)? {}
        start.truncate(BYTES_OF_BARCODES);
        let barcodes = records(&start).filter_map(|bytes| Record::new(bytes)?.barcode());
        Ok(barcodes.map(|barcode| String::from_utf8_lossy(barcode).into_owned()).collect())
    }

    /// Counts some megabytes for each thread, and tells whether more may follow.
    pub fn count_some(&mut self, counting: &Counting, counter: &Counter) -> Result<bool> {
        let most = PIECES_PER_THREAD * rayon::current_num_threads();
        let first = self.after_header.take().map(|content| Ok(Piece::Inflated(content)));
        let others = std::iter::from_fn(|| self.input.next_piece(BLOCKS_PER_PIECE).transpose());
        let queue =
            Mutex::new(Queue { next: 0, early: BTreeMap::new(), partial: &mut self.partial });
        let count = |(number, piece): (usize, Result<Piece>)| {
            let content = piece?.inflated()?;
            let ready = queue.lock().unwrap_or_else(PoisonError::into_inner).add(number, content);
            let all = ready.iter().flat_map(|(first, content, start)| {
                records(first).chain(records(&content[*start..]))
            });
            counting.count(all, counter)
        };
        let pieces = first.into_iter().chain(others).take(most).enumerate();
        let tallies: Vec<Tally> = pieces.par_bridge().map(count).collect::<Result<_>>()?;
        for tally in &tallies {
            self.tally.iter_mut().zip(tally).for_each(|(sum, records)| *sum += records);
        }
        let has_more = tallies.len() == most;
        if self.partial.len() > LONGEST_RECORD || !(has_more || self.partial.is_empty()) {
            return Err(damaged("a record does not end"));
        }
        Ok(has_more)
    }
}

/// Puts pieces back in order, to join the records that they cut.
struct Queue<'a> {
    next: usize,
    early: BTreeMap<usize, Vec<u8>>,
    partial: &'a mut Vec<u8>,
}

impl Queue<'_> {
    /// The pieces that can be counted now. Each comes after the record that ends in it, and with
    /// the place at which its own records start.
    fn add(&mut self, number: usize, content: Vec<u8>) -> Vec<(Vec<u8>, Vec<u8>, usize)> {
        self.early.insert(number, content);
        let mut ready = Vec::new();
        while let Some(content) = self.early.remove(&self.next) {
            self.next += 1;
            let lacking = |partial: &[u8]| length_of(partial).unwrap_or(4) - partial.len();
            let mut start = 0;
            while !self.partial.is_empty() && lacking(self.partial) > 0 && start < content.len() {
                let end = content.len().min(start + lacking(self.partial));
                self.partial.extend(&content[start..end]);
                start = end;
            }
            if self.partial.is_empty() || lacking(self.partial) == 0 {
                let end = start + records(&content[start..]).map(<[u8]>::len).sum::<usize>();
                let first = std::mem::replace(self.partial, content[end..].to_vec());
                ready.push((first, content, start));
            }
        }
        ready
    }
}

/// The records that `bytes` holds whole.
fn records(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || bytes.split_off(..length_of(bytes)?))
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
