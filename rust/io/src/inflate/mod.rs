//! The one place that inflates files: gzip, BGZF, bzip2, xz and Zstandard, told by their first bytes.

mod bgzf;
mod input;
mod members;
mod pieces;

pub use input::{Input, Piece};
pub use members::Members;
pub use pieces::{LONGEST_LINE, Pieces};

use epiarbor_core::Error;

const GZIP: &[u8] = b"\x1f\x8b";
const BZIP2: &[u8] = b"BZh";
const XZ: &[u8] = b"\xfd7zXZ\0";
const ZSTANDARD: &[u8] = b"\x28\xb5\x2f\xfd";

/// Whether a file that starts like this is compressed.
pub fn is_compressed(start: &[u8]) -> bool {
    [GZIP, BZIP2, XZ, ZSTANDARD].iter().any(|magic| start.starts_with(magic))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!(
        "the compressed file is cut short or damaged ({cause}). Fetch it again."
    ))
}
