//! Maximum-likelihood trees of presence data.
//!
//! The kernels know only a two-state Markov chain down a tree, with its own chances of gain and
//! loss on each branch, for each class of regions and each hidden category. A library's noise is
//! one more branch. A [`Model`] says how those chances follow from its parameters.

mod chain;
mod columns;
mod exchanges;
mod expectations;
mod fitting;
mod gamma;
mod interchanges;
mod model;
mod noise;
mod objective;
mod patterns;
mod pruning;
mod search;
mod support;
#[cfg(test)]
mod tests;

pub use columns::Columns;
pub use gamma::GammaRates;
pub use model::Model;
pub use noise::LibraryNoise;
pub use objective::{Fit, Objective};
pub use search::{local_optimum, search};
pub use support::{Supports, local_supports};
