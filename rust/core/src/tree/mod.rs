//! Trees: their topology, neighbour joining, and bootstrap replicates.

mod bootstrap;
mod joining;
mod topology;
mod triangle;

pub use bootstrap::replicate_trees;
pub use joining::{constrained_joining, neighbor_joining};
pub use topology::{NO_PARENT, Tree};
pub use triangle::{Triangle, first_flaw};
