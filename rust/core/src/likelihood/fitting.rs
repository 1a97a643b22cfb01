//! Fits branch lengths and parameters on a fixed topology.
//!
//! This is L-BFGS, started at each step from the EM algorithm's diagonal information, because the
//! parameters' curvatures span many orders of magnitude.

use std::collections::VecDeque;

use super::model::Slope;
use super::objective::{Fit, Objective};
use crate::Result;

const MEMORY: usize = 30;
const LONGEST_STEP: f64 = 2.0;
const STEP_SIZES: [f64; 3] = [1.0, 0.3, 0.05];
/// Convergence is judged over this many steps.
const WINDOW: usize = 4;
/// Keeps a parameter without information from taking an endless step.
const RIDGE: f64 = 1e-3;

/// One past step, the change of the gradient along it, and their product.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    curvature: f64,
}

/// Optimises for at most `steps` steps: until one adds less than the tolerance, on average over
/// the last few, or until `target` is plainly out of reach.
pub(super) fn optimized(
    objective: &Objective,
    mut best: Fit,
    steps: usize,
    target: Option<f64>,
) -> Result<Fit> {
    let (mut slopes, mut values) = (objective.slopes(&best), vec![best.value]);
    let mut history = VecDeque::new();
    for _ in 0..steps {
        let Some(next) = line_search(objective, &best, &direction(&slopes, &history))? else {
            if history.is_empty() {
                break;
            }
            history.clear();
            continue;
        };
        let (next_slopes, here) = (objective.slopes(&next), best.coordinates());
        let step: Vec<_> = next.coordinates().iter().zip(here).map(|(to, at)| to - at).collect();
        let pairs = slopes.iter().zip(&next_slopes);
        let change: Vec<_> = pairs.map(|(old, new)| old.gradient - new.gradient).collect();
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            history.truncate(MEMORY - 1);
            history.push_front(Secant { step, change, curvature });
        }
        (best, slopes) = (next, next_slopes);
        values.push(best.value);
        let missing = target.map_or(0.0, |target| target - best.value);
        let enough = (WINDOW as f64 * objective.tolerance).max(missing / 2.0);
        if values.iter().nth_back(WINDOW).is_some_and(|earlier| best.value - earlier < enough) {
            break;
        }
    }
    Ok(best)
}

fn line_search(objective: &Objective, from: &Fit, direction: &[f64]) -> Result<Option<Fit>> {
    let here = from.coordinates();
    for size in STEP_SIZES {
        let step = |(at, by): (&f64, &f64)| at + size * by.clamp(-LONGEST_STEP, LONGEST_STEP);
        let coordinates: Vec<_> = here.iter().zip(direction).map(step).collect();
        let tried = objective.moved(from, &coordinates)?;
        if tried.value > from.value {
            return Ok(Some(tried));
        }
    }
    Ok(None)
}

/// The two-loop recursion. `history` has the newest step first.
fn direction(slopes: &[Slope], history: &VecDeque<Secant>) -> Vec<f64> {
    let preconditioned = |vector: &[f64]| -> Vec<f64> {
        vector.iter().zip(slopes).map(|(x, slope)| x / (slope.information + RIDGE)).collect()
    };
    let mut direction: Vec<_> = slopes.iter().map(|slope| slope.gradient).collect();
    let mut weights = Vec::new();
    for past in history {
        let weight = dot(&past.step, &direction) / past.curvature;
        add_scaled(&mut direction, -weight, &past.change);
        weights.push(weight);
    }
    direction = preconditioned(&direction);
    if let Some(last) = history.front() {
        let scale = last.curvature / dot(&last.change, &preconditioned(&last.change));
        direction.iter_mut().for_each(|x| *x *= scale);
    }
    for (past, weight) in history.iter().zip(weights).rev() {
        let correction = weight - dot(&past.change, &direction) / past.curvature;
        add_scaled(&mut direction, correction, &past.step);
    }
    direction
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

#[inline(always)]
pub(super) fn add_scaled(sums: &mut [f64], factor: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}
