//! Reads one cell, as programs write it. What people and spreadsheets write is left to Python.

use std::borrow::Cow;

use super::fields::quoted_length;

/// Up to here, a float holds every whole number.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

/// A field with the text that follows it, so that its bytes can be loaded as whole words.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    onwards: &'a [u8],
    length: usize,
}

/// Why a cell gave no number.
pub enum NoNumber {
    Missing,
    Odd,
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8], start: usize, end: usize) -> Self {
        Self { onwards: &text[start..], length: end - start }
    }

    pub fn whole(text: &'a [u8]) -> Self {
        Self::new(text, 0, text.len())
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onwards[..self.length]
    }

    /// The cell as words padded with zeros, if it fits.
    #[inline(always)]
    pub fn words<const N: usize>(self) -> Option<[u64; N]> {
        if self.length > 8 * N {
            return None;
        }
        let Some(words) = self.onwards.as_chunks().0.first_chunk::<N>() else {
            let mut words = [[0; 8]; N];
            words.as_flattened_mut()[..self.length].copy_from_slice(self.bytes());
            return Some(words.map(u64::from_le_bytes));
        };
        Some(std::array::from_fn(|index| {
            let bits = 8 * self.length.saturating_sub(8 * index).min(8) as u32;
            u64::from_le_bytes(words[index]) & u64::MAX.checked_shr(64 - bits).unwrap_or(0)
        }))
    }

    /// The value of one to eight digits. Counts vary in length at random, so this has no branch on
    /// the length, as the crates have (Lemire 2021, Software: Practice and Experience 51:1700).
    #[inline(always)]
    fn few_digits(self) -> Option<u32> {
        const EACH: u64 = u64::from_le_bytes([1; 8]);
        let word = self.onwards.first_chunk().filter(|_| (1..=8).contains(&self.length))?;
        let digits = (u64::from_le_bytes(*word) ^ (EACH * 0x30)) << (64 - 8 * self.length);
        if (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xf0) != 0 {
            return None;
        }
        let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
    }

    #[inline(always)]
    pub fn integer(self, missing: &[String]) -> Result<i64, NoNumber> {
        match self.few_digits() {
            Some(value) => Ok(value.into()),
            None => read(self.bytes(), missing, integer),
        }
    }

    #[inline(always)]
    pub fn number(self, missing: &[String]) -> Result<f64, NoNumber> {
        match self.few_digits() {
            Some(value) => Ok(value.into()),
            None => read(self.bytes(), missing, number),
        }
    }
}

#[inline(always)]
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
