//! A number for each of a few regions, with arithmetic that the compiler vectorises.
//!
//! Single precision is ample for levels, and divisions and roots, which take most of the time, are
//! four times as fast in it.

use std::f32::consts::{LN_2, LOG2_E};

use crate::simd::Packed;

pub const LANES: usize = 16;

pub type Tile = Packed<f32, LANES>;

impl Tile {
    pub const ZERO: Self = Self([0.0; LANES]);
    pub const ONE: Self = Self([1.0; LANES]);

    /// The tile of a row that starts at `first`. Lanes past the row's end repeat its last number.
    #[inline(always)]
    pub fn load<T: Copy + Into<f32>>(row: &[T], first: usize) -> Self {
        match row[first..].first_chunk::<LANES>() {
            Some(whole) => Self::from_fn(|lane| whole[lane].into()),
            None => Self::from_fn(|lane| row[(first + lane).min(row.len() - 1)].into()),
        }
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::from_fn(|lane| self.0[lane].sqrt())
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::from_fn(|lane| self.0[lane].abs())
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self::from_fn(
            |lane| if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] },
        )
    }

    /// `then` where this is positive, and `otherwise` elsewhere.
    #[inline(always)]
    pub fn if_positive(self, then: Self, otherwise: Self) -> Self {
        Self::from_fn(|lane| if self.0[lane] > 0.0 { then.0[lane] } else { otherwise.0[lane] })
    }

    /// `exp(-self / 2)`. It stops falling at 2^-60, so that its products stay normal numbers.
    #[inline(always)]
    pub fn bell(self) -> Self {
        // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
        const ROUNDER: f32 = ((3 << 22) + 127) as f32;
        let power = (self * (-LOG2_E / 2.0)).max(Self::splat(-60.0));
        let rounded = power + ROUNDER;
        let (rest, mut series) = ((power - (rounded - ROUNDER)) * LN_2, Self::splat(1.0 / 120.0));
        for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = series * rest + coefficient;
        }
        series * Self::from_fn(|lane| f32::from_bits(rounded.0[lane].to_bits() << 23))
    }

    pub fn total(self) -> f64 {
        self.0.iter().map(|&lane| f64::from(lane)).sum()
    }
}
