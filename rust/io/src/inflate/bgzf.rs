//! BGZF, the gzip of `bgzip` and BAM: blocks that state their own size (SAM specification, 4.1).

/// The bytes of a block up to and including its size.
pub const HEADER: usize = 18;
/// The most that a block holds, as stored and as inflated.
pub const LARGEST: usize = 1 << 16;
/// Any run of whole blocks is valid gzip, so only this empty block shows that a file is complete.
pub const LAST_BLOCK: &[u8] =
    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

/// The stored size of the block that starts here, if one does.
pub fn block_size(stored: &[u8]) -> Option<usize> {
    let header: &[u8; HEADER] = stored.first_chunk()?;
    let is_block = header[..4] == LAST_BLOCK[..4] && header[10..16] == LAST_BLOCK[10..16];
    is_block.then(|| usize::from(u16::from_le_bytes([header[16], header[17]])) + 1)
}

/// The whole blocks at the start of `stored`.
pub fn blocks(mut stored: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || stored.split_off(..block_size(stored)?))
}
