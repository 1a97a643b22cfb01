//! Felsenstein's (1981) pruning on one tile, and the pass back down.
//!
//! With two states, one number a node is enough: the odds of the data below it, presence against
//! absence. A tile's odds stay in the cache, so no table as large as the matrix is ever held.

use std::ops::Range;

use rayon::prelude::*;

use super::chain::Chain;
use super::patterns::Patterns;
use crate::Result;
use crate::simd::Tile;

/// What pruning leaves at an inner node.
#[derive(Clone, Copy)]
struct Pruned {
    /// The odds of the data below, as seen from the parent.
    message: Tile,
    /// The chance of presence if the parent is absent, and if it is present.
    presence: [Tile; 2],
}

/// The scratch space of one thread, for tiles of one class.
pub(super) struct Pruning<'a> {
    pub chain: &'a Chain<'a>,
    pub class: usize,
    /// The posterior share of each category.
    pub shares: Vec<Tile>,
    bits: &'a [u32],
    /// By category and leaf, the message of an absent and of a present leaf.
    leaf_messages: Vec<[f64; 2]>,
    /// By category and inner node.
    pruned: Vec<Pruned>,
    powers: Vec<Tile>,
    presence: Vec<Tile>,
}

/// The posterior weights of what happened on a branch.
#[derive(Clone, Copy)]
pub(super) struct Events {
    pub gained: Tile,
    pub kept: Tile,
}

/// Runs `work` on each part of the tiles, and returns each part's class and result, in order.
pub(super) fn map_parts<'a, T: Send>(
    chain: &'a Chain<'a>,
    patterns: &Patterns<'a>,
    work: impl Fn(&mut Pruning<'a>, Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<(usize, T)>> {
    chain.check(patterns)?;
    let run = |pruning: &mut Pruning<'a>, tiles: Range<usize>| {
        pruning.enter(patterns.classes()[tiles.start] as usize);
        Ok((pruning.class, work(pruning, tiles)?))
    };
    patterns.parts().into_par_iter().map_init(|| Pruning::new(chain), run).collect()
}

impl<'a> Pruning<'a> {
    fn new(chain: &'a Chain<'a>) -> Self {
        let (zero, inner) = (Tile::splat(0.0), chain.nodes() - chain.leaves);
        Self {
            chain,
            class: 0,
            shares: vec![zero; chain.categories],
            bits: &[],
            leaf_messages: Vec::new(),
            pruned: vec![Pruned { message: zero, presence: [zero; 2] }; chain.categories * inner],
            powers: vec![zero; chain.categories],
            presence: vec![zero; inner],
        }
    }

    fn enter(&mut self, class: usize) {
        let chain = self.chain;
        let leaves = (0..chain.categories).flat_map(|k| &chain.chances(class, k)[..chain.leaves]);
        self.leaf_messages = leaves.map(|[g, l]| [l / (1.0 - g), (1.0 - l) / g]).collect();
        self.class = class;
    }

    #[inline(always)]
    fn place(&self, category: usize, node: usize) -> usize {
        category * self.presence.len() + node - self.chain.leaves
    }

    /// The odds of the data below a node, as seen from its parent.
    #[inline(always)]
    pub fn message(&self, category: usize, node: usize) -> Tile {
        if node < self.chain.leaves {
            let [absent, present] = self.leaf_messages[category * self.chain.leaves + node];
            Tile::select(self.bits[node], present, absent)
        } else {
            self.pruned[self.place(category, node)].message
        }
    }

    /// Prunes a tile, and returns the log-likelihood of each of its patterns.
    #[inline(always)]
    pub fn ascend(&mut self, bits: &'a [u32]) -> Tile {
        let chain = self.chain;
        self.bits = bits;
        let mut highest = Tile::splat(f64::MIN);
        for category in 0..chain.categories {
            let chances = chain.chances(self.class, category);
            // The chance of the data if all inner nodes are absent, times what presence adds.
            let mut scale = Tile::splat(chain.share(self.class, category));
            let mut power = Tile::splat(0.0);
            for node in chain.leaves..chain.nodes() {
                let mut odds = Tile::splat(1.0);
                for &child in &chain.children[node] {
                    odds = odds * self.message(category, child);
                    if child < chain.leaves {
                        let gain = chances[child][0];
                        scale = scale * Tile::select(bits[child], gain, 1.0 - gain);
                    }
                }
                let [gain, loss] = chances[node];
                let (gained, kept) = (odds * gain, odds * (1.0 - loss));
                let (if_absent, if_present) = (gained + (1.0 - gain), kept + loss);
                let inverse = Tile::splat(1.0) / (if_absent * if_present);
                let over_absent = if_present * inverse;
                let place = self.place(category, node);
                self.pruned[place] = Pruned {
                    message: if_present * over_absent,
                    presence: [gained * over_absent, kept * (if_absent * inverse)],
                };
                let (factor, shift) = (scale * if_absent).split();
                (scale, power) = (factor, power + shift);
            }
            (self.shares[category], self.powers[category]) = (scale, power);
            highest = Tile::from_fn(|lane| highest.0[lane].max(power.0[lane]));
        }
        let mut total = Tile::splat(0.0);
        for (share, &power) in self.shares.iter_mut().zip(&self.powers) {
            *share = *share * (power - highest).exp2();
            total = total + *share;
        }
        let inverse = Tile::splat(1.0) / total;
        for share in &mut self.shares {
            *share = *share * inverse;
        }
        total.ln() + highest * std::f64::consts::LN_2
    }

    /// Visits each branch, parents first, with its events in one category. They sum to `weight`.
    #[inline(always)]
    pub fn descend(&mut self, category: usize, weight: Tile, mut visit: impl FnMut(usize, Events)) {
        let (chain, zero) = (self.chain, Tile::splat(0.0));
        let root = chain.nodes() - 1;
        let gained = weight * self.pruned[self.place(category, root)].presence[0];
        self.presence[root - chain.leaves] = gained;
        visit(root, Events { gained, kept: zero });
        for parent in (chain.leaves..=root).rev() {
            let parent_present = self.presence[parent - chain.leaves];
            let parent_absent = weight - parent_present;
            for &node in &chain.children[parent] {
                if node < chain.leaves {
                    let seen = Tile::select(self.bits[node], 1.0, 0.0);
                    let (gained, kept) = (parent_absent * seen, parent_present * seen);
                    visit(node, Events { gained, kept });
                } else {
                    let [if_absent, if_present] = self.pruned[self.place(category, node)].presence;
                    let (gained, kept) = (parent_absent * if_absent, parent_present * if_present);
                    self.presence[node - chain.leaves] = gained + kept;
                    visit(node, Events { gained, kept });
                }
            }
        }
    }
}
