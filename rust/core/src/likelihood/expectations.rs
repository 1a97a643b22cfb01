//! The likelihood, and the expected events on each branch, from which every gradient follows.

use super::chain::Chain;
use super::fitting::add_scaled;
use super::patterns::Patterns;
use super::pruning::map_parts;
use crate::Result;
use crate::interrupt::checkpoint;
use crate::simd::{Sum, vectorized};

#[derive(Debug, Clone)]
pub struct Expectations {
    /// By class and category, the expected number of columns.
    pub columns: Vec<f64>,
    /// By class, category and node, the expected columns that its branch gains and that it keeps.
    pub events: Vec<f64>,
}

impl Expectations {
    /// Adds those of all classes, or those of the one class `first`.
    pub fn add(&mut self, first: usize, other: &Self) {
        add_scaled(&mut self.columns[first * other.columns.len()..], 1.0, &other.columns);
        add_scaled(&mut self.events[first * other.events.len()..], 1.0, &other.events);
    }
}

/// Each pattern's log-likelihood without its weight, and the weighted expectations.
pub fn expectations(chain: &Chain, patterns: &Patterns) -> Result<(Vec<f64>, Expectations)> {
    let (categories, nodes) = (chain.categories, chain.nodes());
    let parts = map_parts(chain, patterns, |pruning, tiles| {
        let mut log_likelihoods = Vec::new();
        let mut columns = vec![Sum::default(); categories];
        let mut events = vec![[Sum::default(); 2]; categories * nodes];
        for tile in tiles {
            checkpoint()?;
            vectorized(
                #[inline(always)]
                || {
                    log_likelihoods.extend(pruning.ascend(patterns.bits(tile)).0);
                    for (category, sums) in events.chunks_mut(nodes).enumerate() {
                        let weight = patterns.weights(tile) * pruning.shares[category];
                        columns[category].add(weight);
                        pruning.descend(
                            category,
                            weight,
                            #[inline(always)]
                            |node, events| {
                                sums[node][0].add(events.gained);
                                sums[node][1].add(events.kept);
                            },
                        );
                    }
                },
            );
        }
        let totals = |sums: &[Sum]| sums.iter().map(Sum::total).collect();
        let (columns, events) = (totals(&columns), totals(events.as_flattened()));
        Ok((log_likelihoods, Expectations { columns, events }))
    })?;

    let mut all = Expectations {
        columns: vec![0.0; chain.classes() * categories],
        events: vec![0.0; chain.classes() * categories * nodes * 2],
    };
    let mut log_likelihoods = Vec::new();
    for (class, (logs, part)) in parts {
        log_likelihoods.extend(logs);
        all.add(class, &part);
    }
    Ok((log_likelihoods, all))
}
