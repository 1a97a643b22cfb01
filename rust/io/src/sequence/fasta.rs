//! FASTA, with lines of any length and any line ends.

use epiarbor_core::simd::vectorized;
use epiarbor_core::{Error, Result};

use super::{Cursor, Format};

const TILE: usize = 128;
const CAPITALS: u8 = !0x20;
const IUPAC: &[u8] = b"ACGTUNRYKMSWBDHVX";
/// White space, and the bytes of a byte-order mark.
const IGNORED: &[u8] = b"\n\r\t \xef\xbb\xbf";
const LONGEST_NAME: usize = 1 << 12;

pub struct Fasta {
    line: u64,
}

impl Fasta {
    pub fn open(file: &mut Cursor) -> Result<Self> {
        let mut fasta = Self { line: 1 };
        if fasta.pass(file, 1, None)? > 0 { Err(fasta.not_dna()) } else { Ok(fasta) }
    }

    fn not_dna(&self) -> Error {
        let line = self.line;
        Error::Invalid(format!("line {line}: is not DNA under a `>name` line. Give FASTA or 2bit."))
    }

    /// Passes whole tiles of the usual letters, while their bases are among the `wanted`.
    /// Returns the bytes passed.
    #[inline(always)]
    fn pass_tiles(&mut self, text: &[u8], wanted: &mut u64) -> usize {
        let mut passed = 0;
        for tile in text.as_chunks::<TILE>().0 {
            let (mut bases, mut lines, mut returns) = (0_u8, 0_u8, 0_u8);
            for &byte in tile {
                let is = |letter: u8| u8::from(byte & CAPITALS == letter);
                bases += is(b'A') | is(b'C') | is(b'G') | is(b'T') | is(b'N');
                lines += u8::from(byte == b'\n');
                returns += u8::from(byte == b'\r');
            }
            if usize::from(bases + lines + returns) < TILE || u64::from(bases) > *wanted {
                break;
            }
            *wanted -= u64::from(bases);
            self.line += u64::from(lines);
            passed += TILE;
        }
        passed
    }
}

impl Format for Fasta {
    fn next_name(&mut self, file: &mut Cursor) -> Result<Option<String>> {
        let mut header = Vec::new();
        while let Some(&byte) = file.rest()?.first().filter(|byte| !b"\n\r".contains(byte)) {
            file.offset += 1;
            if header.len() < LONGEST_NAME {
                header.push(byte);
            }
        }
        let first_word = |text| {
            String::from_utf8_lossy(text).split_whitespace().next().unwrap_or_default().to_owned()
        };
        Ok(header.get(1..).map(first_word))
    }

    fn pass(
        &mut self,
        file: &mut Cursor,
        count: u64,
        mut kept: Option<&mut Vec<u8>>,
    ) -> Result<u64> {
        let mut wanted = count;
        while wanted > 0 {
            let text = file.rest()?;
            if text.first().is_none_or(|&byte| byte == b'>') {
                break;
            }
            let mut passed = vectorized(
                #[inline(always)]
                || self.pass_tiles(text, &mut wanted),
            );
            for &byte in text[passed..].iter().take(TILE).take_while(|&&byte| byte != b'>') {
                if wanted == 0 {
                    break;
                }
                if IS_BASE[usize::from(byte)] {
                    wanted -= 1;
                } else if IGNORED.contains(&byte) {
                    self.line += u64::from(byte == b'\n');
                } else {
                    return Err(self.not_dna());
                }
                passed += 1;
            }
            if let Some(kept) = kept.as_deref_mut() {
                keep_bases(&text[..passed], kept);
            }
            file.offset += passed;
        }
        Ok(count - wanted)
    }
}

static IS_BASE: [bool; 256] = {
    let (mut table, mut place) = ([false; 256], 0);
    while place < IUPAC.len() {
        table[IUPAC[place] as usize] = true;
        table[IUPAC[place].to_ascii_lowercase() as usize] = true;
        place += 1;
    }
    table
};

/// Every byte is written, and only a base moves the end on, so that line ends cost no branch.
fn keep_bases(text: &[u8], kept: &mut Vec<u8>) {
    let mut end = kept.len();
    kept.resize(end + text.len(), 0);
    let room = kept.as_mut_slice();
    for &byte in text {
        room[end] = byte & CAPITALS;
        end += usize::from(IS_BASE[usize::from(byte)]);
    }
    kept.truncate(end);
}
