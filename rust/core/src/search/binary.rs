//! An unrooted binary tree that can be rearranged in constant time.

use rand::Rng;

use crate::random::Generator;
use crate::tree::{NO_PARENT, Tree};
use crate::{Result, ensure};

/// The subtree on one side of a branch. A leaf is the side with its own number, and each inner
/// node is the top of three consecutive sides.
pub(super) type Side = usize;

/// A subtree prune and regraft: `pruned` moves to the branch of `target`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Regraft {
    pub pruned: Side,
    pub target: Side,
}

#[derive(Debug, Clone)]
pub(super) struct BinaryTree {
    leaves: usize,
    opposite: Vec<Side>,
}

impl BinaryTree {
    /// Forgets the root, and resolves each polytomy into a comb of binary forks.
    pub fn new(tree: &Tree) -> Result<Self> {
        let leaves = tree.leaves();
        ensure(leaves >= 3, "a tree search needs at least three leaves")?;
        let mut binary = Self { leaves, opposite: vec![0; 4 * leaves - 6] };
        let mut tops: Vec<_> = (0..tree.nodes()).map(|n| (n < leaves).then_some(n)).collect();
        let mut free = leaves;
        for (node, parent) in tree.branches() {
            let (Some(top), Some(sibling)) = (tops[node], tops[parent]) else {
                tops[parent] = tops[node];
                continue;
            };
            if free == binary.sides() {
                binary.link(top, sibling);
                break;
            }
            binary.link(free + 1, sibling);
            binary.link(free + 2, top);
            tops[parent] = Some(free);
            free += 3;
        }
        Ok(binary)
    }

    pub fn leaves(&self) -> usize {
        self.leaves
    }

    pub fn sides(&self) -> usize {
        self.opposite.len()
    }

    #[inline]
    pub fn opposite(&self, side: Side) -> Side {
        self.opposite[side]
    }

    /// The two subtrees that make up a side, unless it is a leaf.
    #[inline]
    pub fn parts(&self, side: Side) -> Option<[Side; 2]> {
        (side >= self.leaves).then(|| self.same_node(side).map(|other| self.opposite[other]))
    }

    #[inline]
    fn same_node(&self, side: Side) -> [Side; 2] {
        let turn = (side - self.leaves) % 3;
        [1, 2].map(|step| side - turn + (turn + step) % 3)
    }

    fn link(&mut self, one: Side, other: Side) {
        self.opposite[one] = other;
        self.opposite[other] = one;
    }

    /// A side and all its parts, each directly followed by its own.
    fn within(&self, side: Side) -> impl Iterator<Item = Side> + '_ {
        let mut waiting = vec![side];
        std::iter::from_fn(move || {
            let side = waiting.pop()?;
            waiting.extend(self.parts(side).into_iter().flatten().rev());
            Some(side)
        })
    }

    /// For each branch its side without leaf 0, parents first.
    pub fn preorder(&self) -> Vec<Side> {
        self.within(self.opposite[0]).collect()
    }

    /// Whether a move that was found on an earlier tree still leads to another tree.
    pub fn allows(&self, Regraft { pruned, target }: Regraft) -> bool {
        let ends = [target, self.opposite[target]];
        let touches = |side| ends.contains(&side);
        self.parts(self.opposite[pruned]).is_some_and(|parts| !parts.into_iter().any(touches))
            && !self.within(pruned).any(touches)
    }

    pub fn apply(&mut self, Regraft { pruned, target }: Regraft) {
        let [one, other] = self.same_node(self.opposite[pruned]);
        self.link(self.opposite[one], self.opposite[other]);
        self.link(other, self.opposite[target]);
        self.link(one, target);
    }

    /// The tree with each inner branch in turn given one of its three resolutions at random.
    pub fn shuffled(&self, generator: &mut Generator) -> Self {
        let mut tree = self.clone();
        for side in self.preorder() {
            if let (Some(near), Some(far)) = (tree.parts(side), tree.parts(tree.opposite[side]))
                && let Some(&part) = near.get(generator.random_range(0..3))
            {
                let (here, there) = (tree.opposite[part], tree.opposite[far[0]]);
                tree.link(here, far[0]);
                tree.link(there, part);
            }
        }
        tree
    }

    /// The tree, hung from the node next to leaf 0. `length` gets a side of each branch.
    pub fn to_tree(&self, length: impl Fn(Side) -> f64) -> Result<Tree> {
        let nodes = 2 * self.leaves - 2;
        let (mut parents, mut lengths) = (vec![NO_PARENT; nodes], vec![0.0; nodes]);
        let mut number: Vec<usize> = (0..self.sides()).collect();
        let inner = self.preorder().into_iter().rev().filter(|&side| side >= self.leaves);
        for (node, side) in (self.leaves..).zip(inner) {
            number[side] = node;
            for part in self.parts(side).into_iter().flatten() {
                (parents[number[part]], lengths[number[part]]) = (node as i32, length(part));
            }
        }
        (parents[0], lengths[0]) = (nodes as i32 - 1, length(0));
        Tree::new(parents, lengths)
    }
}
