//! A hidden Markov model with Gaussian tracks: its kernels and its fit.
//!
//! States lie along the lanes of a register, sixteen to a [`real::Row`]. Every kernel runs in
//! double precision for results and in single precision for the search among fits.

mod chains;
mod covariance;
mod em;
mod emission;
mod forward_backward;
mod model;
mod moments;
mod moves;
mod real;
mod search;
mod splits;
mod starts;
mod viterbi;

pub use chains::Chains;
pub use covariance::{costs, refine_covariances};
pub use em::{Data, Parameters, Step, VARIANCE_FLOOR, em_step};
pub use forward_backward::{log_likelihoods, posteriors};
pub use model::{Gaussians, Model};
pub use moments::{Moments, moments};
pub use real::Real;
pub use search::{Report, TRIALS_PER_ROUND, refine, search};
pub use starts::Start;
pub use viterbi::viterbi;

#[cfg(test)]
mod tests;
