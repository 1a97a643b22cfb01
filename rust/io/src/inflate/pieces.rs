//! Cuts a file's content between its lines.

use epiarbor_core::{Error, Result};
use memchr::memrchr;

use super::Input;

/// Only a line of more bytes than this is ever cut.
pub const LONGEST_LINE: usize = 16 << 20;

/// A file's content as pieces of whole lines.
pub struct Pieces {
    input: Input,
    buffer: Vec<u8>,
    handed_out: usize,
}

impl Pieces {
    pub fn new(input: Input) -> Self {
        Self { input, buffer: Vec::new(), handed_out: 0 }
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The first `size` bytes that are not yet handed out, even if the file is damaged beyond them.
    pub fn head(&mut self, size: usize) -> Result<&[u8]> {
        let end = self.handed_out + size;
        while self.buffer.len() < end {
            match self.input.read_about(end - self.buffer.len(), &mut self.buffer) {
                Ok(true) => {}
                Ok(false) | Err(Error::Invalid(_)) => break,
                Err(other) => return Err(other),
            }
        }
        Ok(&self.buffer[self.handed_out..end.min(self.buffer.len())])
    }

    /// The next piece, which is empty only at the end.
    pub fn read(&mut self) -> Result<&[u8]> {
        self.buffer.drain(..std::mem::take(&mut self.handed_out));
        self.handed_out = loop {
            if !self.input.read_into(&mut self.buffer)? {
                break self.buffer.len();
            }
            // A carriage return at the very end may be half of a line end.
            let but_last = &self.buffer[..self.buffer.len() - 1];
            match memrchr(b'\n', &self.buffer).or_else(|| memrchr(b'\r', but_last)) {
                Some(end) => break end + 1,
                None if but_last.len() > LONGEST_LINE => break but_last.len(),
                None => {}
            }
        };
        Ok(&self.buffer[..self.handed_out])
    }
}
