//! Turns what a damaged file does to `bigtools` into errors.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Read, Seek, SeekFrom};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use bigtools::{BBIFileInfo, BBIFileRead, Block};
use byteordered::{ByteOrdered, Endianness};
use epiarbor_core::{Error, Result, ensure};
use smallvec::SmallVec;

/// Of bigWig and of bigBed.
const MAGIC_NUMBERS: [u32; 2] = [0x888F_FC26, 0x8789_F2EB];

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub fn invalid(cause: impl Display) -> Error {
    Error::Invalid(cause.to_string())
}

/// Runs calls of `bigtools`, which panics on some damage. Such a panic prints nothing.
pub fn guarded<T>(calls: impl FnOnce() -> Result<T>) -> Result<T> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                report(info);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(calls));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|_| Err(invalid("a part of it is malformed")))
}

/// A file whose stated sizes are held against its own.
///
/// `bigtools` allocates what a file announces, and a failed allocation would end the process.
pub struct Checked<R> {
    file: R,
    bytes: u64,
    /// A search that reads more index nodes than the file can hold runs in a circle.
    nodes_read: u64,
}

impl<R: Read + Seek> Checked<R> {
    pub fn new(mut file: R) -> Result<Self> {
        let bytes = file.seek(SeekFrom::End(0)).map_err(invalid)?;
        let (name_bytes, count) = announced_chromosomes(&mut file).map_err(invalid)?;
        ensure((name_bytes + 8).saturating_mul(count.max(1)) <= bytes, "its header is wrong")?;
        file.rewind().map_err(invalid)?;
        Ok(Self { file, bytes, nodes_read: 0 })
    }
}

/// The length of the chromosomes' names, and their number.
fn announced_chromosomes(file: &mut (impl Read + Seek)) -> io::Result<(u64, u64)> {
    file.rewind()?;
    let mut file = ByteOrdered::runtime(file, Endianness::Little);
    if !MAGIC_NUMBERS.contains(&file.read_u32()?) {
        file.set_endianness(Endianness::Big);
    }
    file.inner_mut().seek(SeekFrom::Start(8))?;
    let tree = file.read_u64()?;
    file.inner_mut().seek(SeekFrom::Start(tree.saturating_add(8)))?;
    let (name_bytes, _value_bytes) = (file.read_u32()?, file.read_u32()?);
    Ok((name_bytes.into(), file.read_u64()?))
}

impl<R: Read + Seek> BBIFileRead for Checked<R> {
    type Reader = R;

    fn get_block_data(&mut self, info: &BBIFileInfo, block: &Block) -> io::Result<Vec<u8>> {
        if block.size() > self.bytes {
            return Err(io::Error::other("a block is larger than the file"));
        }
        self.file.get_block_data(info, block)
    }

    fn blocks_for_cir_tree_node(
        &mut self,
        endianness: Endianness,
        offset: u64,
        chromosome: u32,
        start: u32,
        end: u32,
    ) -> io::Result<(SmallVec<[u64; 4]>, SmallVec<[Block; 4]>)> {
        self.nodes_read += 1;
        if self.nodes_read > self.bytes / 28 {
            return Err(io::Error::other("its index runs in a circle"));
        }
        self.file.blocks_for_cir_tree_node(endianness, offset, chromosome, start, end)
    }

    fn raw_reader(&mut self) -> &mut R {
        &mut self.file
    }
}

/// The file's description with one chromosome only, as `bigtools` searches the list at each query.
pub fn narrowed(info: &BBIFileInfo, chromosome: usize) -> BBIFileInfo {
    BBIFileInfo {
        filetype: info.filetype,
        header: info.header,
        zoom_headers: Vec::new(),
        chrom_info: vec![info.chrom_info[chromosome].clone()],
    }
}
