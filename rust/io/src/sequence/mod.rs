//! Reads chosen spans of a genome, from FASTA or 2bit.
//!
//! A result records its inputs' checksums, so the file is read to its end in any case. Bases that
//! nobody asked for are only counted, which keeps up with the checksum. So no index is needed, none
//! can be stale, and the file may be compressed or a pipe.

mod fasta;
mod twobit;

use std::path::Path;

use epiarbor_core::{Result, ensure};

use crate::inflate::Input;

/// A file's content, a piece at a time.
struct Cursor {
    input: Input,
    piece: Vec<u8>,
    offset: usize,
}

impl Cursor {
    /// What is left of the present piece, or the next one. Empty at the end of the file.
    fn rest(&mut self) -> Result<&[u8]> {
        while self.offset == self.piece.len() {
            self.piece.clear();
            self.offset = 0;
            if !self.input.read_into(&mut self.piece)? {
                break;
            }
        }
        Ok(&self.piece[self.offset..])
    }
}

trait Format: Send + Sync {
    /// The name of the next sequence, once the last was read to its end.
    fn next_name(&mut self, file: &mut Cursor) -> Result<Option<String>>;
    /// Passes up to `count` bases of the sequence, and appends them to `kept` in capitals.
    /// Returns how many there were.
    fn pass(&mut self, file: &mut Cursor, count: u64, kept: Option<&mut Vec<u8>>) -> Result<u64>;
}

/// A genome that is read forwards.
pub struct Genome {
    file: Cursor,
    format: Box<dyn Format>,
    position: u64,
}

impl Genome {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = Cursor { input: Input::open(path)?, piece: Vec::new(), offset: 0 };
        let format: Box<dyn Format> = match twobit::TwoBit::open(&mut file)? {
            Some(two_bit) => Box::new(two_bit),
            None => Box::new(fasta::Fasta::open(&mut file)?),
        };
        Ok(Self { file, format, position: 0 })
    }

    /// Goes to the next sequence, and returns its name.
    pub fn next_name(&mut self) -> Result<Option<String>> {
        self.length()?;
        self.position = 0;
        self.format.next_name(&mut self.file)
    }

    /// The bases of ascending spans, joined. They stop where the sequence does.
    pub fn read(&mut self, starts: &[u64], ends: &[u64]) -> Result<Vec<u8>> {
        let mut bases = Vec::new();
        let mut last = self.position;
        for (&start, &end) in starts.iter().zip(ends) {
            ensure(last <= start && start <= end, "spans must ascend, and not overlap")?;
            self.position += self.format.pass(&mut self.file, start - last, None)?;
            self.position += self.format.pass(&mut self.file, end - start, Some(&mut bases))?;
            last = end;
        }
        Ok(bases)
    }

    /// Passes the rest of the sequence, and returns its length.
    pub fn length(&mut self) -> Result<u64> {
        self.position += self.format.pass(&mut self.file, u64::MAX, None)?;
        Ok(self.position)
    }

    /// The checksum of the file as stored, once there is no next name.
    pub fn checksum(&self) -> String {
        self.file.input.checksum()
    }
}
