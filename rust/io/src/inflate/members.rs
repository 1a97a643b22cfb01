//! Inflates whole gzip members with libdeflate, which is faster than any decoder of streams.

use std::mem::MaybeUninit;
use std::ptr::{NonNull, null_mut};

use epiarbor_core::interrupt::checkpoint;
use epiarbor_core::{Error, Result};
use libdeflate_sys as libdeflate;
use rayon::prelude::*;

use super::{GZIP, bgzf, damaged};

/// Gzip members in memory, each with the size that its last four bytes state.
pub struct Members<'a>(Vec<(&'a [u8], usize)>);

impl<'a> Members<'a> {
    /// A complete BGZF file as its blocks, or any other gzip file taken as one member.
    ///
    /// Files joined by `cat` are several, and fail to inflate like this. [`super::Input`] reads them.
    pub fn of_file(stored: &'a [u8]) -> Option<Self> {
        if bgzf::block_size(stored).is_none() {
            return Some(Self(vec![(stored, stated_size(stored)?)]))
                .filter(|_| stored.starts_with(GZIP));
        }
        let blocks = Self::of_blocks(bgzf::blocks(stored)).ok()?;
        (blocks.stored_size() == stored.len() && stored.ends_with(bgzf::LAST_BLOCK))
            .then_some(blocks)
    }

    pub(super) fn of_blocks(blocks: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let sized = |block| match stated_size(block) {
            Some(size @ ..=bgzf::LARGEST) => Ok((block, size)),
            _ => Err(damaged("a block has an impossible size")),
        };
        blocks.map(sized).collect::<Result<_>>().map(Self)
    }

    pub(super) fn stored_size(&self) -> usize {
        self.0.iter().map(|(member, _)| member.len()).sum()
    }

    /// The size of the content.
    pub fn size(&self) -> usize {
        self.0.iter().map(|(_, size)| size).sum()
    }

    /// Inflates the members in parallel. On success, all [`Self::size`] bytes are written.
    pub fn inflate(&self, mut content: &mut [MaybeUninit<u8>]) -> Result<()> {
        let mut tasks = Vec::with_capacity(self.0.len());
        for &(member, size) in &self.0 {
            tasks.push((member, content.split_off_mut(..size).ok_or(Error::OutOfMemory(size))?));
        }
        tasks.into_par_iter().with_max_len(2).try_for_each_init(
            Inflater::new,
            |inflater, (member, room)| {
                checkpoint()?;
                inflater.as_mut().ok_or(Error::OutOfMemory(bgzf::LARGEST))?.inflate(member, room)
            },
        )
    }
}

fn stated_size(member: &[u8]) -> Option<usize> {
    member.last_chunk().map(|&size| u32::from_le_bytes(size) as usize)
}

/// The `libdeflater` crate neither writes to fresh memory nor says where a member ended.
struct Inflater(NonNull<libdeflate::libdeflate_decompressor>);

impl Inflater {
    fn new() -> Option<Self> {
        // SAFETY: this only allocates.
        NonNull::new(unsafe { libdeflate::libdeflate_alloc_decompressor() }).map(Self)
    }

    /// Fails unless `member` is just one member, fills `room`, and has the right checksum.
    fn inflate(&mut self, member: &[u8], room: &mut [MaybeUninit<u8>]) -> Result<()> {
        let mut used = 0;
        // SAFETY: each pointer comes with its length. The null asks that `room` be filled exactly.
        let outcome = unsafe {
            libdeflate::libdeflate_gzip_decompress_ex(
                self.0.as_ptr(),
                member.as_ptr().cast(),
                member.len(),
                room.as_mut_ptr().cast(),
                room.len(),
                &mut used,
                null_mut(),
            )
        };
        if outcome == libdeflate::libdeflate_result_LIBDEFLATE_SUCCESS && used == member.len() {
            Ok(())
        } else {
            Err(damaged("a block fails its checksum"))
        }
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `libdeflate_alloc_decompressor`, and is freed only here.
        unsafe { libdeflate::libdeflate_free_decompressor(self.0.as_ptr()) }
    }
}
