//! Sums over the rows that have each motif. `found` is a row of bits for each sequence.

use rayon::prelude::*;

use crate::interrupt::checkpoint;
use crate::simd::vectorized;
use crate::{Error, Result, ensure};

/// Few enough to be summed in single precision. The blocks fix the order of the sums.
const ROWS_AT_ONCE: usize = 4096;
const LANES: usize = 16;

/// For each bit, how many of the `rows` have it.
pub fn motif_counts(found: &[u8], row_bytes: usize, rows: &[i64]) -> Result<Vec<u64>> {
    let mut counts = vec![0; 8 * row_bytes];
    for rows in rows.chunks(u8::MAX.into()) {
        // The eight bytes of a tally count the eight bits of a byte.
        let mut tallies = vec![0_u64; row_bytes];
        for &row in rows {
            let start = usize::try_from(row).ok().and_then(|row| row.checked_mul(row_bytes));
            let bytes = start.and_then(|start| found.get(start..)?.get(..row_bytes));
            let bytes = bytes.ok_or_else(|| Error::Invalid("there is no such row".into()))?;
            for (tally, &byte) in tallies.iter_mut().zip(bytes) {
                *tally += SPREAD[usize::from(byte)];
            }
        }
        for (count, part) in counts.iter_mut().zip(tallies.iter().flat_map(|it| it.to_le_bytes())) {
            *count += u64::from(part);
        }
    }
    Ok(counts)
}

/// Each byte with its bits moved to the lowest bits of eight bytes.
static SPREAD: [u64; 256] = {
    let (mut table, mut byte) = ([0; 256], 1);
    while byte < 256 {
        table[byte] = table[byte / 2] << 8 | (byte as u64 & 1);
        byte += 1;
    }
    table
};

/// For each bit and each of the `columns` of `values`, the sum over the rows that have the bit.
pub fn motif_sums(
    found: &[u8],
    row_bytes: usize,
    values: &[f32],
    columns: usize,
) -> Result<Vec<f64>> {
    let fits = row_bytes > 0 && columns > 0 && found.len() * columns == values.len() * row_bytes;
    ensure(fits, "the motifs and the values differ in their rows")?;
    let blocks = found.par_chunks(ROWS_AT_ONCE * row_bytes);
    let blocks = blocks.zip(values.par_chunks(ROWS_AT_ONCE * columns)).map(|(found, values)| {
        checkpoint()?;
        Ok(vectorized(
            #[inline(always)]
            || block_sums(found, row_bytes, values, columns),
        ))
    });
    let mut sums = vec![0.0; 8 * row_bytes * columns];
    for block in blocks.collect::<Result<Vec<_>>>()? {
        let rows = block.chunks(columns.div_ceil(LANES));
        for (sums, row) in sums.chunks_mut(columns).zip(rows) {
            for (sum, &part) in sums.iter_mut().zip(row.as_flattened()) {
                *sum += f64::from(part);
            }
        }
    }
    Ok(sums)
}

#[inline(always)]
fn block_sums(found: &[u8], row_bytes: usize, values: &[f32], columns: usize) -> Vec<[f32; LANES]> {
    let width = columns.div_ceil(LANES);
    let mut sums = vec![[0.0; LANES]; 8 * row_bytes * width];
    let mut padded = vec![[0.0; LANES]; width];
    for (row, values) in found.chunks(row_bytes).zip(values.chunks(columns)) {
        padded.as_flattened_mut()[..columns].copy_from_slice(values);
        for (place, bytes) in row.chunks(8).enumerate() {
            let mut bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            while bits != 0 {
                let motif = 64 * place + bits.trailing_zeros() as usize;
                for (part, sum) in sums[motif * width..][..width].iter_mut().enumerate() {
                    let values = padded[part];
                    for lane in 0..LANES {
                        sum[lane] += values[lane];
                    }
                }
                bits &= bits - 1;
            }
        }
    }
    sums
}
