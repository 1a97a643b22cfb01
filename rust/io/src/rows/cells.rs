//! Reads one cell, as programs write it. What people and spreadsheets write is left to Python.

use std::borrow::Cow;

use super::fields::quoted_length;

/// Up to here, a float holds every whole number.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

/// Each byte of a word.
const EACH: u64 = u64::from_le_bytes([1; 8]);
const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
const MOST_WORDS: usize = 3;
/// From the right place on, this masks all but the last bytes of some words.
static MASKS: [[u8; 8 * MOST_WORDS]; 2] = [[0; 8 * MOST_WORDS], [u8::MAX; 8 * MOST_WORDS]];

/// A field with the text before it, so that its bytes can be loaded as whole words.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    text: &'a [u8],
    length: usize,
}

/// Why a cell gave no number.
pub enum NoNumber {
    Missing,
    Odd,
}

impl<'a> Cell<'a> {
    /// The last `length` bytes of `text`.
    #[inline(always)]
    pub fn ending(text: &'a [u8], length: usize) -> Self {
        Self { text, length }
    }

    pub fn whole(text: &'a [u8]) -> Self {
        Self::ending(text, text.len())
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.text[self.text.len() - self.length..]
    }

    /// The cell as words with zeros before it, if it fits. `zero` is the byte that becomes 0.
    #[inline(always)]
    pub fn words<const N: usize>(self, zero: u8) -> Option<[u64; N]> {
        if self.length > 8 * N {
            return None;
        }
        let mut bytes = [[0; 8]; N];
        match self.text.len().checked_sub(8 * N) {
            Some(start) => bytes.as_flattened_mut().copy_from_slice(&self.text[start..]),
            None => bytes = self.padded(),
        }
        let masks = MASKS.as_flattened()[8 * (MOST_WORDS - N) + self.length..].as_chunks().0;
        let mut words = [0; N];
        for index in 0..N {
            let word = u64::from_le_bytes(bytes[index]) ^ (EACH * u64::from(zero));
            words[index] = word & u64::from_le_bytes(masks[index]);
        }
        Some(words)
    }

    #[cold]
    fn padded<const N: usize>(self) -> [[u8; 8]; N] {
        let mut bytes = [[0; 8]; N];
        bytes.as_flattened_mut()[8 * N - self.text.len()..].copy_from_slice(self.text);
        bytes
    }

    // The crates branch on a number's length, which no CPU can predict in a table. So short
    // numbers are first tried as words (Lemire 2021, Software: Practice and Experience 51:1700).

    /// The value of one to eight digits, as counts have.
    #[inline(always)]
    pub fn small(self) -> Option<i64> {
        self.words::<1>(b'0').filter(|_| self.length > 0).and_then(value_of)
    }

    /// `may_be_small` only says what to try first.
    #[inline(always)]
    pub fn integer(self, may_be_small: bool, missing: &[String]) -> Result<i64, NoNumber> {
        if may_be_small && let Some(value) = self.small() {
            return Ok(value);
        }
        match self.words::<2>(b'0').filter(|_| self.length > 0).and_then(value_of) {
            Some(value) => Ok(value),
            None => read(self.bytes(), missing, integer),
        }
    }

    #[inline(always)]
    pub fn number(self, may_be_small: bool, missing: &[String]) -> Result<f64, NoNumber> {
        if may_be_small && let Some(value) = self.small() {
            return Ok(value as f64);
        }
        self.decimal().map_or_else(|| read(self.bytes(), missing, number), Ok)
    }

    /// The value of up to 15 digits, with a minus and a point or without. Both the digits and the
    /// power of ten are exact as floats, so one division rounds correctly (Clinger 1990).
    #[inline(always)]
    fn decimal(self) -> Option<f64> {
        let is_negative = *self.bytes().first()? == b'-';
        let length = self.length - usize::from(is_negative);
        let [first, second] = Self::ending(self.text, length).words(b'0')?;
        let joined = |first, second| u128::from(first) | u128::from(second) << 64;
        let point = joined(non_digits(first), non_digits(second)).trailing_zeros() / 8;
        let mut digits = joined(first, second);
        let has_point = point < 16;
        if has_point {
            let before = digits & ((1 << (8 * point)) - 1);
            digits ^= before ^ u128::from(b'.' ^ b'0') << (8 * point);
            if (digits >> (8 * point)) as u8 != 0 {
                return None;
            }
            digits |= before << 8;
        }
        let value = value_of([digits as u64, (digits >> 64) as u64])
            .filter(|_| (1..16).contains(&(length - usize::from(has_point))))?;
        let value = value as f64 / POWERS_OF_TEN[15_u32.saturating_sub(point) as usize];
        Some(f64::from_bits(value.to_bits() | u64::from(is_negative) << 63))
    }
}

/// Bits in the first byte that is above 9, and maybe in later ones.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word | word.wrapping_add(EACH * 6)) & (EACH * 0xf0)
}

/// The number whose digits are these words' bytes, if all are digits.
#[inline(always)]
fn value_of<const N: usize>(words: [u64; N]) -> Option<i64> {
    let (mut value, mut wrong) = (0, 0);
    for digits in words {
        let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        value = value * 100_000_000 + (fours.wrapping_mul(10_000 << 32 | 1) >> 32);
        wrong |= non_digits(digits);
    }
    (wrong == 0).then_some(value as i64)
}

#[inline(never)]
fn read<T>(
    cell: &[u8],
    missing: &[String],
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<T, NoNumber> {
    parse(cell).map_or_else(|| read_cleaned(cell, missing, parse), Ok)
}

#[cold]
fn read_cleaned<T>(
    cell: &[u8],
    missing: &[String],
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<T, NoNumber> {
    let cell = cleaned(cell);
    if missing.iter().any(|spelling| cell.eq_ignore_ascii_case(spelling.as_bytes())) {
        return Err(NoNumber::Missing);
    }
    parse(&cell).ok_or(NoNumber::Odd)
}

#[inline(always)]
fn integer(cell: &[u8]) -> Option<i64> {
    atoi_simd::parse::<i64, true, true>(cell).ok().or_else(|| {
        // R writes round coordinates as 1.66e+08.
        let value = number(cell).filter(|_| cell.contains(&b'e'))?;
        (value.fract() == 0.0 && value.abs() <= LARGEST_EXACT).then_some(value as i64)
    })
}

#[inline(always)]
fn number(cell: &[u8]) -> Option<f64> {
    fast_float2::parse(cell).ok().filter(|value: &f64| !value.is_nan())
}

/// A field without its quotes, and without the white space outside and inside them.
#[inline]
pub fn cleaned(field: &[u8]) -> Cow<'_, [u8]> {
    let is_bare = |byte: &u8| byte.is_ascii_graphic() && *byte != b'"';
    if field.first().is_none_or(is_bare) && field.last().is_none_or(u8::is_ascii_graphic) {
        return field.into();
    }
    let Ok(text) = str::from_utf8(field).map(str::trim) else { return field.into() };
    if quoted_length(text.as_bytes()) != Some(text.len()) {
        return text.as_bytes().into();
    }
    let inner = text[1..text.len() - 1].trim();
    if inner.contains('"') {
        inner.replace("\"\"", "\"").into_bytes().into()
    } else {
        inner.as_bytes().into()
    }
}
