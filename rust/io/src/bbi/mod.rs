//! Reads and writes bigWig and bigBed files through `bigtools`: exact values, never zoom levels.

mod bigbed;
mod bigwig;
mod damage;
mod sums;
mod writing;

pub use bigbed::bigbed_text;
pub use bigwig::{BigWig, Binned, Records};
pub use sums::{RegionSums, Sums};
pub use writing::write_bigwig;
