//! Which sequences hold which motifs, and sums over the sequences of each motif.

mod bases;
mod scan;
mod sums;

pub use bases::{count_bases, spans_of};
pub use scan::{Column, Motif, find_motifs};
pub use sums::{motif_counts, motif_sums};
