//! A few numbers side by side, with arithmetic as plain loops for the compiler to vectorise.
//!
//! No operation is fused or reordered, so every CPU level gives the same bits.

use std::ops::{Add, Div, Mul, Sub};

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Packed<T, const N: usize>(pub [T; N]);

impl<T: Copy + Default, const N: usize> Packed<T, N> {
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> T) -> Self {
        let mut lanes = Self::splat(T::default());
        for lane in 0..N {
            lanes.0[lane] = value(lane);
        }
        lanes
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Copy + Default + $name<Output = T>, const N: usize> $name for Packed<T, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|lane| self.0[lane].$method(other.0[lane]))
            }
        }
        impl<T: Copy + Default + $name<Output = T>, const N: usize> $name<T> for Packed<T, N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: T) -> Self {
                self.$method(Self::splat(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);
