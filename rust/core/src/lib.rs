//! The arithmetic of epiarbor. It knows nothing of Python or files: slices in, values out.

pub mod bits;
pub mod changes;
pub mod counting;
pub mod depth;
mod error;
pub mod hmm;
pub mod interrupt;
pub mod intervals;
pub mod likelihood;
pub mod memory;
pub mod motifs;
pub mod overlaps;
pub mod random;
pub mod search;
pub mod simd;
pub mod tree;
pub mod zones;

pub use error::{Error, Result, ensure};
