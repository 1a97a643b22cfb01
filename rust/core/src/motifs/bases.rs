//! Spans of a text of bases, and their composition.

use rayon::prelude::*;

use crate::simd::vectorized;
use crate::{Error, Result};

/// The bases from each start up to its end.
pub fn spans_of<'a>(bases: &'a [u8], starts: &[u64], ends: &[u64]) -> Result<Vec<&'a [u8]>> {
    let span = |(&start, &end): (&u64, &u64)| bases.get(start as usize..end as usize);
    let spans: Option<Vec<_>> = starts.iter().zip(ends).map(span).collect();
    spans.ok_or_else(|| Error::Invalid("a span lies outside the bases".into()))
}

/// Each sequence's numbers of weak bases (A, T) and of strong ones (C, G). Bases are capitals.
pub fn count_bases(sequences: &[&[u8]]) -> Vec<[u64; 2]> {
    let count = |bases: &&[u8]| {
        vectorized(
            #[inline(always)]
            || [count_of(bases, *b"ATUW"), count_of(bases, *b"CGS")],
        )
    };
    sequences.par_iter().map(count).collect()
}

#[inline(always)]
fn count_of<const N: usize>(bases: &[u8], letters: [u8; N]) -> u64 {
    let mut total = 0;
    // A piece is too short to overflow a byte.
    for piece in bases.chunks(128) {
        let mut count = 0;
        for &base in piece {
            count += letters.iter().fold(0, |any, &letter| any | u8::from(base == letter));
        }
        total += u64::from(count);
    }
    total
}
