//! The summaries from which a browser draws a bigWig when it is zoomed out.

use super::index::Place;

const BINS_PER_SUMMARY: u64 = 64;
const MOST_LEVELS: usize = 8;
const WIDEST: u64 = 1 << 28;

/// The values of a stretch that begins and ends with data, so that a wider gap stays empty.
#[derive(Clone, Copy)]
pub struct Summary {
    pub place: Place,
    pub bases: u64,
    lowest: f32,
    highest: f32,
    sum: f64,
    sum_of_squares: f64,
}

impl Summary {
    pub fn of(place: Place, value: f32) -> Self {
        let sum = f64::from(value) * f64::from(place.width());
        let (bases, sum_of_squares) = (place.width().into(), sum * f64::from(value));
        Self { place, bases, lowest: value, highest: value, sum, sum_of_squares }
    }

    pub fn joined(self, next: Self) -> Self {
        Self {
            place: Place { end: next.place.end, ..self.place },
            bases: self.bases + next.bases,
            lowest: self.lowest.min(next.lowest),
            highest: self.highest.max(next.highest),
            sum: self.sum + next.sum,
            sum_of_squares: self.sum_of_squares + next.sum_of_squares,
        }
    }

    pub fn statistics(&self) -> [f64; 4] {
        [self.lowest.into(), self.highest.into(), self.sum, self.sum_of_squares]
    }

    pub fn to_bytes(self) -> [u8; 32] {
        let mut bytes = [0; 32];
        let statistics = self.statistics().map(|value| (value as f32).to_le_bytes());
        bytes[..12].copy_from_slice(&self.place.to_bytes());
        bytes[12..16].copy_from_slice(&(self.bases as u32).to_le_bytes());
        bytes[16..].copy_from_slice(statistics.as_flattened());
        bytes
    }
}

/// Summaries of at most one width.
pub struct Level {
    pub width: u32,
    pub summaries: Vec<Summary>,
}

/// Levels from 64 bins upwards, each four times as wide as the last. A summary takes the room of
/// eight values, so finer levels would save a reader little.
pub fn zoom_levels(mut bins: impl Iterator<Item = Summary>, bin_size: u64) -> Vec<Level> {
    let mut levels: Vec<Level> = Vec::new();
    let mut width = BINS_PER_SUMMARY * bin_size;
    while width <= WIDEST && levels.len() < MOST_LEVELS {
        let level = match levels.last() {
            Some(finer) => summarised(finer.summaries.iter().copied(), width as u32),
            None => summarised(&mut bins, width as u32),
        };
        levels.push(level);
        width *= 4;
    }
    levels
}

fn summarised(parts: impl Iterator<Item = Summary>, width: u32) -> Level {
    let mut summaries: Vec<Summary> = Vec::new();
    for part in parts {
        match summaries.last_mut() {
            Some(last)
                if last.place.chromosome == part.place.chromosome
                    && part.place.end.saturating_sub(last.place.start) <= width =>
            {
                *last = last.joined(part);
            }
            _ => summaries.push(part),
        }
    }
    Level { width, summaries }
}
