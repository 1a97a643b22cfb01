//! Counts the reads of BAM files, in any order and without an index.

mod counting;
mod file;
mod record;

pub use counting::{Counting, Samples, Tally};
pub use file::Bam;

fn damaged(cause: &str) -> epiarbor_core::Error {
    epiarbor_core::Error::Invalid(format!("is cut short or damaged ({cause}). Fetch it again."))
}
