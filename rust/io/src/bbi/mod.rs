//! Reads bigWig and bigBed files through `bigtools`, by their exact values, and writes bigWigs.

mod bigbed;
mod bigwig;
mod damage;
mod index;
mod sums;
mod writing;
mod zoom;

pub use bigbed::bigbed_text;
pub use bigwig::{BigWig, Binned, Records};
pub use sums::{RegionSums, Sums};
pub use writing::{Chromosome, encode_bigwig};
