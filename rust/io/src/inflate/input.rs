//! Reads a file of any size once, from start to end, so that it may be a pipe.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use epiarbor_core::interrupt::checkpoint;
use epiarbor_core::{Error, Result};
use twox_hash::XxHash3_128;

use super::{BZIP2, GZIP, Members, XZ, ZSTANDARD, bgzf, damaged};

/// A piece gives each thread this much, which its cache can hold.
const BYTES_PER_THREAD: usize = 2 << 20;
const MOST_THREADS: usize = 32;
const READ_BYTES: usize = 1 << 18;

type Reader = Box<dyn Read + Send + Sync>;

/// The content of a plain or compressed file, a few megabytes at a time.
pub struct Input {
    content: Content,
    tally: Arc<Mutex<Tally>>,
}

enum Content {
    Plain(Reader),
    Stream(Reader),
    Bgzf { file: Reader, waiting: Vec<u8>, is_complete: bool },
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(File::open(path).map_err(unreadable)?)
    }

    /// Reads the first bytes, which tell how the file is compressed.
    pub fn new(file: impl Read + Send + Sync + 'static) -> Result<Self> {
        let tally = Arc::new(Mutex::new(Tally { digest: XxHash3_128::new(), bytes: 0 }));
        let mut file: Reader = Box::new(Tallied(file, Arc::clone(&tally)));
        let mut start = Vec::new();
        append(&mut file, bgzf::HEADER, &mut start).map_err(unreadable)?;
        let content = match bgzf::block_size(&start) {
            Some(_) => Content::Bgzf { file, waiting: start, is_complete: false },
            None => stream(start, file)?,
        };
        Ok(Self { content, tally })
    }

    /// Appends the next piece of the content to `buffer`. False, with nothing added, at the end.
    ///
    /// BGZF is inflated on all threads of the current pool.
    pub fn read_into(&mut self, buffer: &mut Vec<u8>) -> Result<bool> {
        self.read_about(BYTES_PER_THREAD * rayon::current_num_threads().min(MOST_THREADS), buffer)
    }

    /// As [`Self::read_into`], for a piece of about `wanted` bytes.
    pub fn read_about(&mut self, wanted: usize, buffer: &mut Vec<u8>) -> Result<bool> {
        loop {
            checkpoint()?;
            let (file, waiting, is_complete) = match &mut self.content {
                Content::Plain(file) => return append(file, wanted, buffer).map_err(unreadable),
                Content::Stream(text) => return append(text, wanted, buffer).map_err(damaged),
                Content::Bgzf { file, waiting, is_complete } => (file, waiting, is_complete),
            };
            let stored = next_blocks(file, waiting, wanted.div_ceil(bgzf::LARGEST))?;
            if stored > 0 {
                let size = append_inflated(&waiting[..stored], buffer)?;
                *is_complete = waiting[..stored].ends_with(bgzf::LAST_BLOCK);
                waiting.drain(..stored);
                if size > 0 {
                    return Ok(true);
                }
            } else if !*is_complete {
                return Err(damaged("it lacks bgzip's last block"));
            } else if waiting.is_empty() {
                return Ok(false);
            } else if waiting.starts_with(GZIP) {
                // `cat` can put ordinary gzip after BGZF.
                let file = std::mem::replace(file, Box::new(io::empty()));
                self.content = stream(std::mem::take(waiting), file)?;
            } else {
                return Err(damaged("other bytes follow bgzip's last block"));
            }
        }
    }

    /// The next `blocks` blocks of BGZF, for the caller to inflate on a thread of its choice, or
    /// else the next piece of the content.
    pub fn next_piece(&mut self, blocks: usize) -> Result<Option<Piece>> {
        if let Content::Bgzf { file, waiting, is_complete } = &mut self.content
            && let stored @ 1.. = next_blocks(file, waiting, blocks)?
        {
            *is_complete = waiting[..stored].ends_with(bgzf::LAST_BLOCK);
            let rest = waiting.split_off(stored);
            return Ok(Some(Piece::Blocks(std::mem::replace(waiting, rest))));
        }
        let mut content = Vec::new();
        Ok(self.read_into(&mut content)?.then_some(Piece::Inflated(content)))
    }

    /// The checksum of what has been read of the file as stored, as `xxh128sum` prints it.
    pub fn checksum(&self) -> String {
        format!("{:032x}", locked(&self.tally).digest.finish_128())
    }

    /// How much has been read of the file as stored.
    pub fn stored_bytes(&self) -> u64 {
        locked(&self.tally).bytes
    }
}

/// A part of a file's content, which may not be inflated yet.
pub enum Piece {
    Blocks(Vec<u8>),
    Inflated(Vec<u8>),
}

impl Piece {
    pub fn inflated(self) -> Result<Vec<u8>> {
        match self {
            Self::Inflated(content) => Ok(content),
            Self::Blocks(stored) => {
                let mut content = Vec::new();
                append_inflated(&stored, &mut content).map(|_| content)
            }
        }
    }
}

/// Reads until `waiting` starts with `count` blocks, or with all there are, and returns their size.
fn next_blocks(file: &mut Reader, waiting: &mut Vec<u8>, count: usize) -> Result<usize> {
    while waiting.len() < count * bgzf::LARGEST
        && bgzf::blocks(waiting).nth(count - 1).is_none()
        && append(file, READ_BYTES, waiting).map_err(unreadable)?
    {}
    Ok(bgzf::blocks(waiting).take(count).map(<[u8]>::len).sum())
}

/// Appends the content of whole blocks, and returns its size.
fn append_inflated(stored: &[u8], buffer: &mut Vec<u8>) -> Result<usize> {
    let blocks = Members::of_blocks(bgzf::blocks(stored))?;
    let size = blocks.size();
    buffer.try_reserve(size).map_err(|_| Error::OutOfMemory(size))?;
    blocks.inflate(buffer.spare_capacity_mut())?;
    // SAFETY: `inflate` wrote the first `size` spare bytes.
    unsafe { buffer.set_len(buffer.len() + size) };
    Ok(size)
}

/// A decoder for the file that starts with `start` and goes on in `rest`.
fn stream(start: Vec<u8>, rest: Reader) -> Result<Content> {
    let file = Cursor::new(start.clone()).chain(rest);
    let buffered = |file| BufReader::with_capacity(READ_BYTES, file);
    Ok(Content::Stream(if start.starts_with(GZIP) {
        Box::new(flate2::bufread::MultiGzDecoder::new(buffered(file)))
    } else if start.starts_with(BZIP2) {
        Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(file)))
    } else if start.starts_with(XZ) {
        Box::new(lzma_rust2::XzReader::new(buffered(file), true))
    } else if start.starts_with(ZSTANDARD) {
        Box::new(zstd::Decoder::with_buffer(buffered(file)).map_err(damaged)?)
    } else {
        return Ok(Content::Plain(Box::new(file)));
    }))
}

/// Appends `wanted` bytes, or all that are left. False if none are.
fn append(reader: &mut Reader, wanted: usize, buffer: &mut Vec<u8>) -> io::Result<bool> {
    buffer.try_reserve(wanted)?;
    Ok(reader.take(wanted as u64).read_to_end(buffer)? > 0)
}

fn unreadable(cause: io::Error) -> Error {
    let cause = cause.to_string();
    let reason = cause.split(" (os error").next().unwrap_or_default();
    Error::Invalid(format!("cannot be read ({reason})."))
}

struct Tally {
    digest: XxHash3_128,
    bytes: u64,
}

/// A file that keeps its tally where [`Input`] can see it from outside a decoder.
struct Tallied<R>(R, Arc<Mutex<Tally>>);

impl<R: Read> Read for Tallied<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let mut tally = locked(&self.1);
        tally.digest.write(&buffer[..count]);
        tally.bytes += count as u64;
        Ok(count)
    }
}

fn locked(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().unwrap_or_else(PoisonError::into_inner)
}
