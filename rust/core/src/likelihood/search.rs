//! The search for the topology of highest likelihood, by hill climbing and random perturbation.

use rand::Rng;

use super::fitting::optimized;
use super::interchanges::{Interchange, interchanged, ranked};
use super::objective::{Fit, Objective, with_lengths};
use crate::random::{Generator, stream};
use crate::tree::Tree;
use crate::{Error, Result};

/// Steps of optimisation: between interchanges, for a first tree, for a close loser, and at the end.
const ROUGH_STEPS: usize = 5;
const FIRST_STEPS: usize = 20;
const RETRIAL_STEPS: usize = 30;
const FINAL_STEPS: usize = 500;
/// An interchange is close if it costs less than this share of the log-likelihood, plus 10 units.
const CLOSE: f64 = 2e-4;
const RETRIALS: usize = 8;
/// There are fewer perturbations where patterns times nodes pass this.
const PERTURBED_WORK: f64 = 5e6;
const PERTURBED_SHARE: f64 = 0.6;

/// A tree that no interchange improves at once, and the interchanges that come close.
struct Optimum {
    fit: Fit,
    close: Vec<Interchange>,
}

/// The optimum that is nearest to `start`, with rough fits.
pub fn local_optimum(objective: &Objective, start: Tree) -> Result<Fit> {
    let first = objective.at(start, objective.model.initial())?;
    Ok(climb(objective, optimized(objective, first, FIRST_STEPS, None)?)?.fit)
}

/// Climbs from each start, and then from random perturbations of the best tree.
pub fn search(
    objective: &Objective,
    starts: &[Tree],
    perturbations: usize,
    seed: u64,
) -> Result<Fit> {
    let climb_from = |tree: Tree, parameters: Vec<f64>| {
        let first = objective.at(tree, parameters)?;
        climb(objective, optimized(objective, first, ROUGH_STEPS, None)?)
    };
    let better = |a: Optimum, b: Optimum| if b.fit.value > a.fit.value { b } else { a };
    let (first, others) =
        starts.split_first().ok_or_else(|| Error::Invalid("a search needs a start".into()))?;
    let mut best = climb_from(first.clone(), objective.model.initial())?;
    for start in others {
        let tried = climb_from(rescaled(start, &best.fit.tree)?, best.fit.parameters.clone())?;
        best = better(best, tried);
    }
    let work = objective.columns.observed.weights.len() * best.fit.process.graph.nodes();
    let mut random = stream(seed, 0);
    for _ in 0..(perturbations as f64 * (PERTURBED_WORK / work as f64).min(1.0)) as usize {
        if best.close.iter().all(|each| each.node == best.close[0].node) {
            break;
        }
        let tried = climb_from(perturbed(&best, &mut random)?, best.fit.parameters.clone())?;
        best = better(best, tried);
    }

    let mut fit = best.fit;
    loop {
        fit = optimized(objective, fit, FINAL_STEPS, None)?;
        let (value, climbed) = (fit.value, climb(objective, fit)?);
        if climbed.fit.value > value {
            fit = climbed.fit;
        } else if let Some(retried) = retrial(objective, &climbed)? {
            fit = retried;
        } else {
            return Ok(climbed.fit);
        }
    }
}

fn climb(objective: &Objective, mut fit: Fit) -> Result<Optimum> {
    'climbing: loop {
        let mut all = ranked(objective, &fit)?;
        let mut gainful = all.partition_point(|each| each.gain > 10.0 * objective.tolerance);
        // All gainful interchanges are made at once or, if together they do harm, fewer.
        while gainful > 0 {
            let tree = interchanged(&fit.tree, &all[..gainful])?;
            let tried = objective.at(tree, fit.parameters.clone())?;
            if tried.value > fit.value {
                fit = optimized(objective, tried, ROUGH_STEPS, None)?;
                continue 'climbing;
            }
            gainful /= 2;
        }
        all.retain(|each| each.gain > CLOSE * fit.value - 10.0);
        return Ok(Optimum { fit, close: all });
    }
}

/// The tree after two layers of random interchanges: close ones, and then those of short branches.
fn perturbed(best: &Optimum, random: &mut Generator) -> Result<Tree> {
    let lengths = best.close.iter().map(|each| best.fit.tree.lengths()[each.node]);
    let length = lengths.sum::<f64>() / best.close.len() as f64;
    let some_of = |tree: &Tree, choices: Vec<(usize, usize)>, random: &mut Generator| {
        let drawn = |(node, child)| Interchange { node, child, length, gain: random.random() };
        let picks = choices.into_iter().map(drawn).filter(|each| each.gain < PERTURBED_SHARE);
        interchanged(tree, &picks.collect::<Vec<_>>())
    };
    let close = best.close.iter().map(|each| (each.node, each.child)).collect();
    let tree = some_of(&best.fit.tree, close, random)?;
    let short = (tree.leaves()..tree.nodes() - 1).filter(|&node| tree.lengths()[node] <= length);
    let short = short.map(|node| (node, random.random_range(0..2))).collect();
    some_of(&tree, short, random)
}

/// Refits the narrowest losers, which may win once the neighbouring branches adapt.
fn retrial(objective: &Objective, best: &Optimum) -> Result<Option<Fit>> {
    let Fit { tree, parameters, value, .. } = &best.fit;
    for &close in best.close.iter().take(RETRIALS) {
        let length = close.length.max(tree.lengths()[close.node] / 2.0);
        let other = interchanged(tree, &[Interchange { length, ..close }])?;
        let start = objective.at(other, parameters.clone())?;
        let tried = optimized(objective, start, RETRIAL_STEPS, Some(*value))?;
        if tried.value > value + 100.0 * objective.tolerance {
            return Ok(Some(tried));
        }
    }
    Ok(None)
}

/// The tree with the total length of another, which suits the rates that were fitted on that.
fn rescaled(tree: &Tree, like: &Tree) -> Result<Tree> {
    let scale = like.lengths().iter().sum::<f64>() / tree.lengths().iter().sum::<f64>();
    with_lengths(tree, tree.lengths().iter().map(|length| length * scale))
}
