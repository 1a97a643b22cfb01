//! Compiles each kernel once for every CPU level, and picks one at run time.
//!
//! Only code that is inlined into the dispatched call gets the wider instructions. So mark
//! kernels and what they call `#[inline(always)]`, and dispatch inside a rayon task, not around it.
//!
//! A kernel is written on one of three types:
//!
//! - [`Vector`], a register of bits;
//! - [`Lanes`], registers of floats, where fused multiplication pays;
//! - `Tile` or plain loops under [`vectorized`], which give the same bits at every level.
//!
//! The types of a CPU level are private to its module. A kernel gets them only as the type
//! parameter of [`Kernel::run`], so holding one proves that the CPU has its instructions.

mod float;
mod lanes;
mod packed;
mod portable;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use float::{Float, ROW, RowKernel, dispatch_rows};
pub use lanes::Lanes;
pub(crate) use packed::Packed;
pub use tile::TILE_LANES;
pub(crate) use tile::{Sum, Tile};

use crate::{Error, Result};

/// A register of 64-bit words. Its type also tells a kernel what the CPU level offers.
pub trait Vector: Copy {
    /// The registers that hold a [`ROW`] of `f32` at this level.
    type RowF32: Lanes<f32>;
    /// The same for `f64`.
    type RowF64: Lanes<f64>;

    /// Words in a register.
    const WORDS: usize;
    /// Whether `mul_add` is one instruction and not a library call.
    const HAS_FMA: bool;
    /// Whether [`Vector::count_ones`] is about as cheap as an addition.
    const HAS_POPCOUNT: bool;

    fn zero() -> Self;
    /// Reads the first `WORDS` words.
    fn load(words: &[u64]) -> Self;
    /// Writes the first `WORDS` words.
    fn store(self, words: &mut [u64]);
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// `self & !other`.
    fn and_not(self, other: Self) -> Self;
    /// The number of set bits of each word.
    fn count_ones(self) -> Self;
    /// Adds word by word.
    fn plus(self, other: Self) -> Self;

    /// `self ^ (a & b)`.
    #[inline(always)]
    fn xor_and(self, a: Self, b: Self) -> Self {
        self.xor(a.and(b))
    }

    /// Where a bit goes from 1 to 0 along three values.
    #[inline(always)]
    fn falls(first: Self, second: Self, third: Self) -> Self {
        first.and_not(second).or(second.and_not(third))
    }

    /// The sum of the words.
    #[inline(always)]
    fn total(self) -> u64 {
        let mut words = [0; 8];
        self.store(&mut words);
        words[..Self::WORDS].iter().sum()
    }
}

/// Work that is generic over the vector type.
pub trait Kernel {
    type Output;
    fn run<V: Vector>(self) -> Self::Output;
}

/// An instruction set that kernels are compiled for.
#[derive(Debug, Clone, Copy)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// What the target guarantees, which on 64-bit Arm includes NEON.
    Portable,
}

static AVAILABLE: LazyLock<Vec<(&str, Level)>> = LazyLock::new(|| {
    let portable = if cfg!(target_arch = "aarch64") { "neon" } else { "baseline" };
    let levels = [
        #[cfg(target_arch = "x86_64")]
        x86::has_avx512().then_some(("avx512", Level::Avx512)),
        #[cfg(target_arch = "x86_64")]
        x86::has_avx2().then_some(("avx2", Level::Avx2)),
        Some((portable, Level::Portable)),
    ];
    levels.into_iter().flatten().collect()
});
static CHOSEN: AtomicUsize = AtomicUsize::new(0);

/// The names of the levels that this CPU runs, fastest first.
pub fn levels() -> Vec<&'static str> {
    AVAILABLE.iter().map(|&(name, _)| name).collect()
}

/// Makes the whole process use one of [`levels`], for tests and benchmarks.
pub fn set_level(name: &str) -> Result<()> {
    let index = levels().iter().position(|&level| level == name);
    let index = index.ok_or_else(|| Error::Invalid(format!("this CPU cannot run {name}")))?;
    CHOSEN.store(index, Ordering::Relaxed);
    Ok(())
}

/// Runs a kernel at the chosen level.
#[inline]
pub fn dispatch<K: Kernel>(kernel: K) -> K::Output {
    match AVAILABLE[CHOSEN.load(Ordering::Relaxed)].1 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level is listed only where the CPU has its features.
        Level::Avx512 => unsafe { x86::run_avx512(kernel) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        Level::Avx2 => unsafe { x86::run_avx2(kernel) },
        Level::Portable => kernel.run::<portable::Portable>(),
    }
}

/// Runs plain loops, in an `#[inline(always)]` closure, as vectorised for the chosen level.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    struct Loops<F>(F);
    impl<R, F: FnOnce() -> R> Kernel for Loops<F> {
        type Output = R;
        #[inline(always)]
        fn run<V: Vector>(self) -> R {
            (self.0)()
        }
    }
    dispatch(Loops(work))
}

/// Asks for a word's cache line ahead of its use, on CPUs where stable Rust can.
#[inline(always)]
pub fn prefetch(word: &u64) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch(word);
    let _ = word;
}

/// Runs a test once at each level that this CPU has.
#[cfg(test)]
pub(crate) fn at_every_level(mut test: impl FnMut()) {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    for level in levels().into_iter().rev() {
        set_level(level).unwrap();
        test();
    }
}
