//! UCSC's 2bit format, of either byte order and version.

use std::ops::Range;

use epiarbor_core::{Error, Result};

use super::{Cursor, Format};

const SIGNATURE: u32 = 0x1A41_2743;

#[derive(Default)]
pub struct TwoBit {
    is_big_endian: bool,
    /// Bytes read of the file.
    offset: u64,
    /// The offsets and names of the sequences to come, the next one last.
    index: Vec<(u64, String)>,
    /// The present sequence's runs of N, in order.
    gaps: Vec<Range<u64>>,
    length: u64,
    position: u64,
    /// The byte that was read last, whose bases may not all have been passed.
    last: u8,
}

fn damaged() -> Error {
    Error::Invalid("the 2bit file is cut short or damaged. Fetch it again.".into())
}

impl TwoBit {
    /// None, with nothing passed, if the file is of another format.
    pub fn open(file: &mut Cursor) -> Result<Option<Self>> {
        let is_big_endian = file.rest()?.starts_with(&SIGNATURE.to_be_bytes());
        if !is_big_endian && !file.rest()?.starts_with(&SIGNATURE.to_le_bytes()) {
            return Ok(None);
        }
        let mut this = Self { is_big_endian, ..Self::default() };
        let [_, version, count, _] = this.numbers(file, 4, 4)?[..] else { return Err(damaged()) };
        if version > 1 {
            return Err(damaged());
        }
        for _ in 0..count {
            let (size, mut name) = (this.number(file, 1)?, Vec::new());
            this.take(file, size, Some(&mut name))?;
            let offset = this.number(file, if version == 1 { 8 } else { 4 })?;
            this.index.push((offset, String::from_utf8_lossy(&name).into_owned()));
        }
        this.index.sort_by(|a, b| b.cmp(a));
        Ok(Some(this))
    }

    /// Nothing is reserved ahead, since a damaged count may be of gigabytes.
    fn take(
        &mut self,
        file: &mut Cursor,
        count: u64,
        mut kept: Option<&mut Vec<u8>>,
    ) -> Result<()> {
        let mut wanted = count;
        while wanted > 0 {
            let rest = file.rest()?;
            let bytes = &rest[..wanted.min(rest.len() as u64) as usize];
            self.last = *bytes.last().ok_or_else(damaged)?;
            if let Some(kept) = kept.as_deref_mut() {
                kept.extend_from_slice(bytes);
            }
            wanted -= bytes.len() as u64;
            file.offset += bytes.len();
        }
        self.offset += count;
        Ok(())
    }

    fn numbers(&mut self, file: &mut Cursor, count: u64, size: usize) -> Result<Vec<u64>> {
        let mut bytes = Vec::new();
        self.take(file, count * size as u64, Some(&mut bytes))?;
        let number = |digits: &mut [u8]| {
            if !self.is_big_endian {
                digits.reverse();
            }
            digits.iter().fold(0, |number, &digit| number << 8 | u64::from(digit))
        };
        Ok(bytes.chunks_mut(size).map(number).collect())
    }

    fn number(&mut self, file: &mut Cursor, size: usize) -> Result<u64> {
        Ok(self.numbers(file, 1, size)?[0])
    }
}

impl Format for TwoBit {
    fn next_name(&mut self, file: &mut Cursor) -> Result<Option<String>> {
        let Some((offset, name)) = self.index.pop() else {
            while let size @ 1.. = file.rest()?.len() {
                file.offset += size;
            }
            return Ok(None);
        };
        self.take(file, offset.checked_sub(self.offset).ok_or_else(damaged)?, None)?;
        (self.length, self.position) = (self.number(file, 4)?, 0);
        let gaps = self.number(file, 4)?;
        let (starts, sizes) = (self.numbers(file, gaps, 4)?, self.numbers(file, gaps, 4)?);
        self.gaps =
            starts.into_iter().zip(sizes).map(|(start, size)| start..start + size).collect();
        self.gaps.sort_by_key(|gap| gap.start);
        // The soft masks, and a reserved word.
        let masks = self.number(file, 4)?;
        self.take(file, 8 * masks + 4, None)?;
        Ok(Some(name))
    }

    fn pass(&mut self, file: &mut Cursor, count: u64, kept: Option<&mut Vec<u8>>) -> Result<u64> {
        let start = self.position;
        let end = start + count.min(self.length - start);
        self.position = end;
        let unread = end.div_ceil(4) - start.div_ceil(4);
        let Some(kept) = kept else {
            return self.take(file, unread, None).map(|()| end - start);
        };
        let mut packed = if start.is_multiple_of(4) { Vec::new() } else { vec![self.last] };
        self.take(file, unread, Some(&mut packed))?;
        let unpack = |&byte: &u8| [6, 4, 2, 0].map(|shift| b"TCAG"[usize::from(byte >> shift & 3)]);
        let mut unpacked = packed.iter().map(unpack).collect::<Vec<_>>().into_flattened();
        let bases = &mut unpacked[(start % 4) as usize..][..(end - start) as usize];
        let first = self.gaps.partition_point(|gap| gap.end <= start);
        for gap in self.gaps[first..].iter().take_while(|gap| gap.start < end) {
            let place = |position: u64| (position.clamp(start, end) - start) as usize;
            bases[place(gap.start)..place(gap.end)].fill(b'N');
        }
        kept.extend_from_slice(bases);
        Ok(end - start)
    }
}
