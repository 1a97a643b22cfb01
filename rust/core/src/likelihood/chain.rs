//! A mixture of two-state Markov chains down one tree.

use super::patterns::Patterns;
use crate::tree::Tree;
use crate::{Result, ensure};

/// With at most this many children and no chance nearer to 0 or 1 than `LEAST_CHANCE`, no product
/// of odds leaves the range of a double.
pub(super) const MOST_CHILDREN: usize = 8;
const LEAST_CHANCE: f64 = 1e-12;

#[derive(Debug)]
pub struct Chain<'a> {
    pub(super) leaves: usize,
    pub(super) categories: usize,
    pub(super) children: Vec<Vec<usize>>,
    chances: &'a [[f64; 2]],
    shares: &'a [f64],
}

impl<'a> Chain<'a> {
    /// `shares` holds each category's prior share, by class. `chances` holds, by class, category
    /// and node, the chance of a gain and of a loss on the branch above. The root hangs from an
    /// absent parent, so its gain is its prior.
    pub fn new(
        tree: &Tree,
        chances: &'a [f64],
        shares: &'a [f64],
        categories: usize,
    ) -> Result<Self> {
        let whole = categories > 0 && shares.len().is_multiple_of(categories);
        let fits = whole && tree.nodes() > 1 && chances.len() == 2 * shares.len() * tree.nodes();
        ensure(fits, "the chances do not fit the tree")?;
        let proper = |chance| (LEAST_CHANCE..=1.0 - LEAST_CHANCE).contains(chance);
        ensure(chances.iter().all(proper), "each chance must lie between 0 and 1")?;
        let mut children = vec![Vec::new(); tree.nodes()];
        tree.branches().for_each(|(node, parent)| children[parent].push(node));
        let narrow = children.iter().all(|children| children.len() <= MOST_CHILDREN);
        ensure(narrow, "a node may have at most eight children")?;
        let chances = chances.as_chunks().0;
        Ok(Self { leaves: tree.leaves(), categories, children, chances, shares })
    }

    pub(super) fn check(&self, patterns: &Patterns) -> Result<()> {
        let known = patterns.classes().iter().all(|&class| (class as usize) < self.classes());
        ensure(known && patterns.leaves() == self.leaves, "the patterns do not fit the model")
    }

    pub(super) fn classes(&self) -> usize {
        self.shares.len() / self.categories
    }

    #[inline(always)]
    pub(super) fn nodes(&self) -> usize {
        self.children.len()
    }

    #[inline(always)]
    pub(super) fn share(&self, class: usize, category: usize) -> f64 {
        self.shares[class * self.categories + category]
    }

    #[inline(always)]
    pub(super) fn chances(&self, class: usize, category: usize) -> &'a [[f64; 2]] {
        &self.chances[(class * self.categories + category) * self.nodes()..][..self.nodes()]
    }
}
