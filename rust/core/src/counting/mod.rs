//! Counts reads in regions, and sums single cells over groups, a piece of the input at a time.

mod counter;
mod fragments;
mod regions;
mod sparse;
mod targets;

pub use counter::{Counter, Hit};
pub use fragments::{Cells, FragmentParser};
pub use regions::Span;
pub use sparse::{Compressed, add_cells, add_entries, add_features};
pub use targets::{Regions, Target, Tiles};
