//! Inflates the chunks of an HDF5 data set in parallel, which the HDF5 library does one by one.

use epiarbor_core::{Result, ensure};
use libdeflater::Decompressor;
use rayon::prelude::*;

/// Fills `bytes` with zlib streams of equal inflated length. If `shuffled` is above 1, each holds
/// the first bytes of all its numbers of that width, then their second bytes, and so on.
pub fn inflate_chunks(chunks: &[&[u8]], shuffled: usize, bytes: &mut [u8]) -> Result<()> {
    let length = bytes.len() / chunks.len().max(1);
    ensure(length > 0 && length.is_multiple_of(shuffled), "a chunk holds no whole numbers")?;
    let start = || (Decompressor::new(), Vec::new());
    let pairs = bytes.par_chunks_exact_mut(length).zip(chunks);
    pairs.try_for_each_init(start, |(decompressor, planes), (inflated, chunk)| {
        let is_whole = decompressor.zlib_decompress(chunk, inflated) == Ok(length);
        ensure(is_whole, "is damaged (a chunk cannot be inflated)")?;
        if shuffled > 1 {
            planes.clear();
            planes.extend_from_slice(inflated);
            for (byte, plane) in planes.chunks_exact(length / shuffled).enumerate() {
                let numbers = inflated.chunks_exact_mut(shuffled);
                numbers.zip(plane).for_each(|(number, &value)| number[byte] = value);
            }
        }
        Ok(())
    })
}
