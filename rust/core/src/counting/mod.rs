//! Counts reads in regions, and sums single cells over groups, a piece of the input at a time.

mod counter;
mod regions;
mod sparse;

pub use counter::{Counter, Hit};
pub use regions::Span;
pub use sparse::{Compressed, add_cells, add_entries, add_features};
