//! The passes over a whole table for which polars has no quick call.

use rustc_hash::FxHashMap;

use crate::simd::vectorized;

/// How often each of the `wanted` bytes occurs.
pub fn count_bytes(text: &[u8], wanted: &[u8]) -> Vec<usize> {
    const LANES: usize = 64;
    let (blocks, rest) = text.as_chunks::<LANES>();
    let in_rest = |&byte: &u8| rest.iter().filter(|&&each| each == byte).count();
    let mut counts: Vec<usize> = wanted.iter().map(in_rest).collect();
    vectorized(
        #[inline(always)]
        || {
            // A piece stays in the cache from one count to the next, and overflows no lane.
            for piece in blocks.chunks(u8::MAX.into()) {
                for (count, &byte) in counts.iter_mut().zip(wanted) {
                    let mut lanes = [0_u8; LANES];
                    for block in piece {
                        for (lane, &each) in lanes.iter_mut().zip(block) {
                            *lane += u8::from(each == byte);
                        }
                    }
                    *count += std::hint::black_box(lanes).map(usize::from).iter().sum::<usize>();
                }
            }
        },
    );
    counts
}

/// For a column with few distinct values, such as chromosome names: each row's code, in order of
/// first appearance, and the first row of each code.
pub fn factorize(hashes: &[u64]) -> (Vec<u32>, Vec<u32>) {
    // A sparse table keeps the usual few dozen names out of each other's way.
    let mut known = FxHashMap::with_capacity_and_hasher(1024, Default::default());
    let mut firsts = Vec::new();
    let code = |(row, &hash): (usize, &u64)| {
        *known.entry(hash).or_insert_with(|| {
            firsts.push(row as u32);
            firsts.len() as u32 - 1
        })
    };
    (hashes.iter().enumerate().map(code).collect(), firsts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd;

    #[test]
    fn long_runs_of_one_byte_are_counted_at_every_level() {
        let text = [vec![b'a'; 40_001], b"\tb\t".repeat(777)].concat();
        simd::at_every_level(|| assert_eq!(count_bytes(&text, b"a\t#"), [40_001, 1554, 0]));
    }
}
