//! Peaks as sorted intervals: sweep-line merge, windows and rankings. Tracks as bins.

mod bins;
mod merge;
mod peaks;
mod presence;
mod runs;

pub use bins::{Binned, Intervals, PlacedTrack, bin_means, side_by_side};
pub use merge::{Span, merge, tile, window_count};
pub use peaks::{Library, POSITION_BITS, Peak, pack};
pub use presence::{Regions, fill_presence, ranking};
pub use runs::{MAX_RANKED_REGIONS, from_runs, run_regions, to_runs};
