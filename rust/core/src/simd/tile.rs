//! Logarithms, powers and sums on a tile of double-precision numbers.

use super::Packed;

/// The numbers in a tile.
pub const TILE_LANES: usize = 32;
const ONE: u64 = 0x3ff << 52;

/// Each byte's bits as whole words. Testing the bits one by one vectorises badly.
#[repr(align(64))]
struct ByteMasks([[u64; 8]; 256]);
static BYTE_MASKS: ByteMasks = {
    let (mut masks, mut at) = ([[0; 8]; 256], 0);
    while at < 256 * 8 {
        masks[at / 8][at % 8] = (((at / 8) >> (at % 8)) as u64 & 1).wrapping_neg();
        at += 1;
    }
    ByteMasks(masks)
};

pub(crate) type Tile = Packed<f64, TILE_LANES>;

/// A running sum of lanes, as wide as the widest register.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Sum([f64; 8]);

impl Tile {
    /// `set` where the lane's bit is set, and `clear` elsewhere.
    #[inline(always)]
    pub fn select(bits: u32, set: f64, clear: f64) -> Self {
        let masks = bits.to_le_bytes().map(|byte| &BYTE_MASKS.0[usize::from(byte)]);
        let (clear, flip) = (clear.to_bits(), clear.to_bits() ^ set.to_bits());
        Self::from_fn(|lane| f64::from_bits(clear ^ (flip & masks[lane / 8][lane % 8])))
    }

    /// Positive numbers as a factor in [1, 2) and a power of two.
    #[inline(always)]
    pub fn split(self) -> (Self, Self) {
        const SHIFTER: f64 = (1u64 << 52) as f64;
        let factor = Self::from_fn(|i| f64::from_bits(self.0[i].to_bits() << 12 >> 12 | ONE));
        let biased =
            Self::from_fn(|i| f64::from_bits(self.0[i].to_bits() >> 52 | SHIFTER.to_bits()));
        (factor, biased - (SHIFTER + 1023.0))
    }

    /// Two to the power of whole numbers that are at most 0.
    #[inline(always)]
    pub fn exp2(self) -> Self {
        const SHIFTER: f64 = (1u64 << 52) as f64 + 1023.0;
        Self::from_fn(|lane| f64::from_bits((self.0[lane].max(-500.0) + SHIFTER).to_bits() << 52))
    }

    /// The logarithm of positive numbers, to about 1e-14, by the series of artanh.
    #[inline(always)]
    pub fn ln(self) -> Self {
        use std::f64::consts::{LN_2, SQRT_2};
        let (factor, power) = (self * SQRT_2).split();
        let ratio = (factor - SQRT_2) / (factor + SQRT_2);
        let (square, mut series) = (ratio * ratio, Self::splat(2.0 / 15.0));
        for odd in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
            series = series * square + 2.0 / odd;
        }
        series * ratio + power * LN_2
    }
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, Packed(lanes): Tile) {
        let mut sums = self.0;
        for (at, sum) in sums.iter_mut().enumerate() {
            *sum += (lanes[at] + lanes[at + 8]) + (lanes[at + 16] + lanes[at + 24]);
        }
        self.0 = sums;
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logarithms_match_the_standard_library() {
        for step in [1.0001f64, 1.05, 0.7, 1e9, 1e-9] {
            let values = Tile::from_fn(|lane| step.powi(lane as i32));
            for (value, ours) in values.0.iter().zip(values.ln().0) {
                assert!((ours - value.ln()).abs() < 1e-13 * value.ln().abs().max(1.0));
            }
        }
    }
}
