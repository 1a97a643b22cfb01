//! A matrix as the models see it: distinct columns, in classes of peak strength.

use super::chain::Chain;
use super::expectations::{Expectations, expectations};
use super::model::LEAST_CHANCE;
use super::patterns::{Compressed, compress};
use crate::bits::{BitMatrix, ones};
use crate::simd::TILE_LANES;
use crate::{Result, ensure};

#[derive(Debug)]
pub struct Columns<'a> {
    pub(super) matrix: BitMatrix<'a>,
    /// The class of each region.
    pub(super) classes: &'a [u32],
    /// The regions of each class.
    pub(super) sizes: Vec<f64>,
    pub(super) observed: Compressed,
    /// The columns that the matrix cannot hold, such as the one without a peak.
    pub(super) unobserved: Option<Compressed>,
}

/// The E step on all columns.
#[derive(Debug, Clone)]
pub(super) struct Expected {
    pub log_likelihood: f64,
    pub observed: Expectations,
    /// With the regions that the matrix cannot hold.
    pub complete: Expectations,
    /// How many such regions each unobserved pattern stands for.
    pub unobserved_weights: Vec<f64>,
}

impl<'a> Columns<'a> {
    /// `unobserved` holds the impossible columns once for each class, and their classes.
    pub fn new(
        matrix: BitMatrix<'a>,
        classes: &'a [u32],
        unobserved: Option<(BitMatrix, &[u32])>,
    ) -> Result<Self> {
        let mut sizes = vec![0.0; classes.iter().max().map_or(0, |&last| last as usize + 1)];
        classes.iter().for_each(|&class| sizes[class as usize] += 1.0);
        ensure(!sizes.is_empty() && !sizes.contains(&0.0), "each class needs a region")?;
        let observed = compress(matrix, classes)?;
        let unobserved = unobserved.map(|(bits, classes)| compress(bits, classes)).transpose()?;
        Ok(Self { matrix, classes, sizes, observed, unobserved })
    }

    /// The log-likelihood is conditioned on each region's being one that the matrix can hold.
    pub(super) fn expected(&self, chain: &Chain) -> Result<Expected> {
        let (logs, observed) = expectations(chain, &self.observed.patterns()?)?;
        let weighted = logs.iter().zip(&self.observed.weights).map(|(log, weight)| log * weight);
        let mut log_likelihood: f64 = weighted.sum();
        let (mut complete, mut unobserved_weights) = (observed.clone(), Vec::new());
        if let Some(unobserved) = &self.unobserved {
            let class_of = |pattern: usize| unobserved.groups[pattern / TILE_LANES] as usize;
            let (logs, _) = expectations(chain, &unobserved.patterns()?)?;
            let chances = logs.iter().zip(&unobserved.weights).map(|(log, n)| log.exp() * n);
            let mut seen = vec![1.0; self.sizes.len()];
            for (pattern, chance) in chances.clone().enumerate() {
                seen[class_of(pattern)] = (seen[class_of(pattern)] - chance).max(LEAST_CHANCE);
            }
            log_likelihood -= seen.iter().zip(&self.sizes).map(|(p, n)| n * p.ln()).sum::<f64>();
            for (pattern, chance) in chances.enumerate() {
                let class = class_of(pattern);
                unobserved_weights.push(chance * self.sizes[class] / seen[class]);
            }
            complete.add(0, &expectations(chain, &unobserved.weighted(&unobserved_weights)?)?.1);
        }
        Ok(Expected { log_likelihood, observed, complete, unobserved_weights })
    }

    /// By class and library, the regions with a peak.
    pub(super) fn calls(&self) -> Vec<Vec<f64>> {
        let mut calls = vec![vec![0.0; self.matrix.rows()]; self.sizes.len()];
        let peaks = |library| ones(self.matrix.row(library)).map(move |region| (library, region));
        for (library, region) in (0..self.matrix.rows()).flat_map(peaks) {
            calls[self.classes[region] as usize][library] += 1.0;
        }
        calls
    }
}
