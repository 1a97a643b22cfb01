//! The penalised log-likelihood of a model on a tree, and its gradient.

use super::chain::{Chain, MOST_CHILDREN};
use super::columns::{Columns, Expected};
use super::expectations::Expectations;
use super::model::{Binomial, CATEGORIES, Category, CategoryCounts, LEAST_CHANCE, Model, Slope};
use crate::tree::{NO_PARENT, Tree};
use crate::{Result, ensure};

const SHORTEST: f64 = 1e-8;
/// After this many redraws a region has forgotten its parent's state.
const LONGEST: f64 = 100.0;

pub struct Objective<'a> {
    pub columns: &'a Columns<'a>,
    pub model: &'a dyn Model,
    /// A gain in log-likelihood that is too small to change any answer.
    pub tolerance: f64,
}

/// A tree and parameters, with what the data say of them.
#[derive(Debug, Clone)]
pub struct Fit {
    pub(super) tree: Tree,
    pub(super) parameters: Vec<f64>,
    /// The log-likelihood plus the log-prior.
    pub(super) value: f64,
    pub(super) process: Process,
    pub(super) expected: Expected,
}

/// The Markov chain of a fit: noisy libraries first, and the nodes of the tree last.
#[derive(Debug, Clone)]
pub(super) struct Process {
    pub graph: Tree,
    pub categories: Vec<Category>,
    /// By class, category and node, the chances of a gain and of a loss.
    pub chances: Vec<[f64; 2]>,
    shares: Vec<f64>,
    libraries: usize,
}

impl Objective<'_> {
    pub(super) fn at(&self, tree: Tree, parameters: Vec<f64>) -> Result<Fit> {
        let process = Process::new(self.model, &tree, &parameters)?;
        let expected = self.columns.expected(&process.chain()?)?;
        let value = expected.log_likelihood + self.model.log_prior(&parameters);
        Ok(Fit { tree, parameters, value, process, expected })
    }

    /// The fit on the same topology at other [`Fit::coordinates`].
    pub(super) fn moved(&self, fit: &Fit, coordinates: &[f64]) -> Result<Fit> {
        let (logs, parameters) = coordinates.split_at(fit.tree.nodes() - 1);
        let lengths = logs.iter().map(|log| log.exp().clamp(SHORTEST, LONGEST)).chain([0.0]);
        let mut parameters = parameters.to_vec();
        self.model.clamp(&mut parameters);
        self.at(with_lengths(&fit.tree, lengths)?, parameters)
    }

    /// For each of [`Fit::coordinates`].
    pub(super) fn slopes(&self, fit: &Fit) -> Vec<Slope> {
        let (process, complete) = (&fit.process, &fit.expected.complete);
        let (nodes, first) = (process.graph.nodes(), fit.first_node());
        let mut slopes = vec![Slope::default(); fit.tree.nodes()];
        let mut by_category = Vec::new();
        for (index, category) in process.categories.iter().enumerate() {
            let mut changes = process.changes(complete, index);
            let (mut rate, mut presence) = (Slope::default(), Slope::default());
            for (node, length) in lengths_with_root(&fit.tree).enumerate() {
                let chances = process.chances[index * nodes + first + node];
                let [gain, loss] = [0, 1].map(|to| changes[first + node][to].by_log(chances[to]));
                let redraws = (category.rate * length).clamp(LEAST_CHANCE, LONGEST);
                let by_length = (gain + loss).through(redraws / redraws.exp_m1());
                slopes[node] = slopes[node] + by_length;
                rate = rate + by_length;
                presence = presence
                    + gain.through(1.0 - category.presence)
                    + loss.through(-category.presence);
            }
            changes.truncate(process.libraries);
            let regions = complete.columns[index];
            by_category.push(CategoryCounts { regions, rate, presence, errors: changes });
        }
        slopes.pop();
        slopes.extend(self.model.slopes(&fit.parameters, &by_category));
        slopes
    }
}

impl Fit {
    pub fn log_likelihood(&self) -> f64 {
        self.expected.log_likelihood
    }

    /// The tree whose lengths are the expected changes, repeated ones included, of one region.
    pub fn tree_of_changes(&self) -> Result<Tree> {
        let regions = self.process.categories.iter().zip(&self.expected.complete.columns);
        let changes = regions.map(|(k, n)| n * k.rate * 2.0 * k.presence * (1.0 - k.presence));
        let scale = changes.sum::<f64>() / self.expected.observed.columns.iter().sum::<f64>();
        with_lengths(&self.tree, self.tree.lengths().iter().map(|length| length * scale))
    }

    /// By noisy library, its expected false calls and misses, and its cell type's regions.
    pub fn errors(&self) -> Vec<[f64; 3]> {
        let mut totals = vec![[0.0; 3]; self.process.libraries];
        for category in 0..self.process.categories.len() {
            let changes = self.process.changes(&self.expected.observed, category);
            for (total, [call, miss]) in totals.iter_mut().zip(changes) {
                *total = [total[0] + call.events, total[1] + miss.events, total[2] + miss.trials];
            }
        }
        totals
    }

    /// The logs of the branch lengths, and then the model's parameters.
    pub(super) fn coordinates(&self) -> Vec<f64> {
        let lengths = &self.tree.lengths()[..self.tree.nodes() - 1];
        lengths.iter().map(|length| length.ln()).chain(self.parameters.iter().copied()).collect()
    }

    /// The chain's number for the tree's node 0.
    pub(super) fn first_node(&self) -> usize {
        self.process.graph.nodes() - self.tree.nodes()
    }
}

impl Process {
    fn new(model: &dyn Model, tree: &Tree, parameters: &[f64]) -> Result<Self> {
        let (graph, libraries) = (with_libraries(tree, model.leaves())?, model.leaves().len());
        let (categories, mut chances) = (model.categories(parameters), Vec::new());
        for (index, category) in categories.iter().enumerate() {
            chances.extend(model.errors(parameters, index));
            chances.resize((index + 1) * graph.nodes() - tree.nodes(), [LEAST_CHANCE; 2]);
            chances.extend(lengths_with_root(tree).map(|length| category.chances(length)));
        }
        let shares = categories.iter().map(|category| category.share).collect();
        Ok(Self { graph, categories, chances, shares, libraries })
    }

    pub fn chain(&self) -> Result<Chain<'_>> {
        Chain::new(&self.graph, self.chances.as_flattened(), &self.shares, CATEGORIES)
    }

    /// By node, the gains and the losses of one category.
    fn changes(&self, found: &Expectations, category: usize) -> Vec<[Binomial; 2]> {
        let (nodes, regions) = (self.graph.nodes(), found.columns[category]);
        let events = &found.events.as_chunks::<2>().0[category * nodes..][..nodes];
        let above = self.graph.branches().map(|(_, parent)| events[parent][0] + events[parent][1]);
        let counts = |(&[gained, kept], had): (&[f64; 2], f64)| {
            let gains = Binomial { events: gained, trials: regions - had };
            [gains, Binomial { events: (had - kept).max(0.0), trials: had }]
        };
        events.iter().zip(above.chain([0.0])).map(counts).collect()
    }
}

/// The root is a fresh draw.
fn lengths_with_root(tree: &Tree) -> impl Iterator<Item = f64> {
    tree.lengths()[..tree.nodes() - 1].iter().copied().chain([f64::INFINITY])
}

pub(super) fn with_lengths(tree: &Tree, lengths: impl Iterator<Item = f64>) -> Result<Tree> {
    Tree::new(tree.clone().into_parts().0, lengths.collect())
}

/// Hangs each library from its leaf. More replicates than a node may have get relay nodes.
fn with_libraries(tree: &Tree, leaves: &[usize]) -> Result<Tree> {
    ensure(leaves.iter().all(|&leaf| leaf < tree.leaves()), "a library has no leaf")?;
    let mut members = vec![Vec::new(); tree.leaves()];
    leaves.iter().enumerate().for_each(|(library, &leaf)| members[leaf].push(library));
    let mut parents = vec![0; leaves.len()];
    for waiting in &mut members {
        while waiting.len() > MOST_CHILDREN {
            let relay = parents.len();
            waiting.drain(..MOST_CHILDREN).for_each(|node| parents[node] = relay as i32);
            waiting.push(relay);
            parents.push(0);
        }
    }
    let first = parents.len();
    for (leaf, waiting) in members.iter().enumerate() {
        waiting.iter().for_each(|&node| parents[node] = (first + leaf) as i32);
    }
    parents.extend(tree.branches().map(|(_, parent)| (first + parent) as i32).chain([NO_PARENT]));
    let lengths = vec![0.0; parents.len()];
    Tree::new(parents, lengths)
}
