//! Nearest-neighbour interchanges on the tree of a fit: what they gain, and the trees they make.

use super::exchanges::exchange_gains;
use super::fitting::add_scaled;
use super::objective::{Fit, Objective};
use super::patterns::Patterns;
use crate::Result;
use crate::tree::{NO_PARENT, Tree};

/// Lengths to try on the new branch, as multiples of the median branch.
pub(super) const TRIALS: [f64; 6] = [1e-4, 0.01, 0.04, 0.15, 0.5, 1.5];

/// One child of an inner node changes places with the node's sibling.
#[derive(Debug, Clone, Copy)]
pub(super) struct Interchange {
    pub node: usize,
    /// The node's first or second child.
    pub child: usize,
    /// Of the new branch.
    pub length: f64,
    pub gain: f64,
}

/// All interchanges, best first, each with its gain while other branches stay as they are.
pub(super) fn ranked(objective: &Objective, fit: &Fit) -> Result<Vec<Interchange>> {
    let total = |patterns: Patterns| gains(fit, &patterns, &vec![0; patterns.classes().len()]);
    let mut sums = total(objective.columns.observed.patterns()?)?;
    if let Some(unobserved) = &objective.columns.unobserved {
        add_scaled(&mut sums, 1.0, &total(unobserved.weighted(&fit.expected.unobserved_weights)?)?);
    }
    let mut found = best_trials(&fit.tree, &sums);
    found.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(found)
}

/// By bin of tiles, inner node, child and trial length, what the interchange adds.
pub(super) fn gains(fit: &Fit, patterns: &Patterns, bins: &[u32]) -> Result<Vec<f64>> {
    let (tree, first) = (&fit.tree, fit.first_node());
    let (children, lengths) = (children(tree), trial_lengths(tree));
    let inner = tree.branches().skip(tree.leaves());
    let pair = |(node, parent): (usize, usize)| [node, sibling(&children[parent], node)];
    let exchanges: Vec<_> = inner.map(pair).map(|pair| pair.map(|node| first + node)).collect();
    if exchanges.is_empty() {
        return Ok(Vec::new());
    }
    let mut trials = Vec::new();
    for category in &fit.process.categories {
        let chances = lengths.map(|length| category.chances(length));
        trials.extend(chances.as_flattened().repeat(exchanges.len()));
    }
    exchange_gains(&fit.process.chain()?, patterns, &exchanges, &trials, bins)
}

/// From one bin of [`gains`], each inner node's two interchanges at their best lengths.
pub(super) fn best_trials(tree: &Tree, gains: &[f64]) -> Vec<Interchange> {
    let lengths = trial_lengths(tree);
    let best = |(index, gains): (usize, &[f64])| {
        let trial =
            (0..gains.len()).fold(0, |best, i| if gains[i] > gains[best] { i } else { best });
        let node = tree.leaves() + index / 2;
        Interchange { node, child: index % 2, length: lengths[trial], gain: gains[trial] }
    };
    gains.chunks(TRIALS.len()).enumerate().map(best).collect()
}

/// The tree after the best of the interchanges that share no node.
pub(super) fn interchanged(tree: &Tree, interchanges: &[Interchange]) -> Result<Tree> {
    let mut interchanges = interchanges.to_vec();
    interchanges.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    let (parents, mut lengths) = tree.clone().into_parts();
    let (mut children, mut is_touched) = (children(tree), vec![false; tree.nodes()]);
    for Interchange { node, child, length, .. } in interchanges {
        let parent = parents[node] as usize;
        if !is_touched[node] && !is_touched[parent] {
            (is_touched[node], is_touched[parent], lengths[node]) = (true, true, length);
            let place = usize::from(children[parent][0] == node);
            let sibling = children[parent][place];
            children[parent][place] = std::mem::replace(&mut children[node][child], sibling);
        }
    }

    // Inner nodes are numbered anew, so that each again comes before its parent.
    let (mut new_parents, mut new_lengths) = (parents, lengths.clone());
    let (mut waiting, mut next) = (vec![(tree.nodes() - 1, NO_PARENT)], tree.nodes());
    while let Some((node, parent)) = waiting.pop() {
        next -= usize::from(node >= tree.leaves());
        let number = if node < tree.leaves() { node } else { next };
        (new_parents[number], new_lengths[number]) = (parent, lengths[node]);
        waiting.extend(children[node].iter().rev().map(|&child| (child, number as i32)));
    }
    Tree::new(new_parents, new_lengths)
}

fn children(tree: &Tree) -> Vec<Vec<usize>> {
    let mut children = vec![Vec::new(); tree.nodes()];
    tree.branches().for_each(|(node, parent)| children[parent].push(node));
    children
}

fn sibling(children: &[usize], node: usize) -> usize {
    children.iter().copied().find(|&other| other != node).unwrap_or(node)
}

fn trial_lengths(tree: &Tree) -> [f64; TRIALS.len()] {
    let mut lengths = tree.lengths()[..tree.nodes() - 1].to_vec();
    lengths.sort_by(f64::total_cmp);
    let mean = lengths.iter().sum::<f64>() / tree.nodes() as f64;
    TRIALS.map(|trial| trial * lengths[lengths.len() / 2].max(mean / 4.0))
}
