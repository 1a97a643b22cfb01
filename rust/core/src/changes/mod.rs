//! How each region's level changes along a tree.
//!
//! A level is a real number. On each branch it moves by an effect whose prior is a mixture of
//! normals around zero, with weights of the branch's own. Readings give a node's level with normal
//! noise, or only say that it is beyond a limit. Posteriors come from expectation propagation
//! (Minka 2001), and the weights from EM.

mod fitting;
mod model;
mod normal;
mod posteriors;
mod propagation;
mod tile;

pub use fitting::fit;
pub use model::{Model, Parameters, Readings};
pub use posteriors::{Posteriors, posteriors};
