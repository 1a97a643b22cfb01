//! The normal distribution, for a tile of regions.

use std::ops::Add;

use super::tile::Tile;

const DENSITY_AT_ZERO: f32 = 0.398_942_3;

/// A normal density in the form in which products are sums.
#[derive(Clone, Copy)]
pub struct Belief {
    pub precision: Tile,
    /// The mean times the precision.
    pub shift: Tile,
}

impl Belief {
    #[inline(always)]
    pub fn of(mean: Tile, precision: Tile) -> Self {
        Self { precision, shift: mean * precision }
    }

    #[inline(always)]
    pub fn moments(self) -> (Tile, Tile) {
        let variance = Tile::ONE / self.precision;
        (self.shift * variance, variance)
    }

    /// What is left without one factor. Rounding must not take it below the `least` precision.
    #[inline(always)]
    pub fn without(self, factor: Self, least: f32) -> Self {
        let precision = (self.precision - factor.precision).max(Tile::splat(least));
        Self { precision, shift: self.shift - factor.shift }
    }

    /// The belief in this quantity plus an independent normal one.
    #[inline(always)]
    pub fn moved(self, mean: Tile, variance: Tile) -> Self {
        let kept = Tile::ONE / (self.precision * variance + 1.0);
        Self {
            precision: self.precision * kept,
            shift: (self.shift + self.precision * mean) * kept,
        }
    }
}

impl Add for Belief {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { precision: self.precision + other.precision, shift: self.shift + other.shift }
    }
}

/// The chance that a standard normal exceeds `limit`, and its mean if it does.
#[inline(always)]
pub fn tail(limit: Tile) -> (Tile, Tile) {
    // A least-squares fit to the mean excess over a positive limit, good to 2e-4 of its value.
    let x = limit.abs();
    let excess =
        ((x + 4.894_539) * x + 10.615_328) / (((x + 4.910_808) * x + 12.220_958) * x + 13.304_341);
    let density = (x * x).bell() * DENSITY_AT_ZERO;
    let outer = density / (x + excess);
    let inner = Tile::ONE - outer;
    (limit.if_positive(outer, inner), limit.if_positive(x + excess, density / inner))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_match_the_tables() {
        let known = [
            (-2.0, 0.977_250, 0.055_248),
            (0.0, 0.5, 0.797_885),
            (1.0, 0.158_655, 1.525_135),
            (5.0, 2.866_516e-7, 5.186_504),
        ];
        for (limit, chance, mean) in known {
            let found = tail(Tile::splat(limit));
            assert!((found.0.0[0] / chance - 1.0).abs() < 3e-4);
            assert!((found.1.0[0] / mean - 1.0).abs() < 3e-4);
        }
    }
}
