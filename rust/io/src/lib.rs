//! The files that are too large to read in Python. The arithmetic is in `epiarbor-core`.

pub mod bam;
pub mod bbi;
pub mod chunks;
pub mod inflate;
pub mod rows;
pub mod sequence;
