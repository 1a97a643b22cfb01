//! The tree, its prior, and what was read of its nodes.

use crate::{Result, ensure};

/// A row for each reading of a node, and a column for each region.
pub struct Readings<'a> {
    /// Each row's node.
    pub homes: &'a [u32],
    /// The level that was read, or its limit. NaN is missing.
    pub values: &'a [f32],
    /// The variance of the noise.
    pub variances: &'a [f32],
    /// 0 where the value was read, and -1 or 1 where the reading is only below or above it.
    pub sides: &'a [i8],
}

pub struct Model<'a> {
    pub(super) parents: Vec<usize>,
    pub(super) readings: Readings<'a>,
    pub(super) rows_of_node: Vec<Vec<usize>>,
    pub(super) regions: usize,
    /// The variances of the normals that each branch mixes.
    pub(super) components: &'a [f32],
    /// The mean and variance of a region's level before anything is read.
    pub(super) baseline: (f32, f32),
}

impl<'a> Model<'a> {
    /// Each node's parent must come before it. That of the root, node 0, is ignored.
    pub fn new(
        parents: &[u32],
        readings: Readings<'a>,
        components: &'a [f32],
        baseline: (f32, f32),
    ) -> Result<Self> {
        let parents: Vec<usize> = parents.iter().map(|&parent| parent as usize).collect();
        let is_ordered = parents.iter().enumerate().skip(1).all(|(node, &parent)| parent < node);
        ensure(is_ordered, "each node's parent must come before it")?;
        let Readings { homes, values, variances, sides } = readings;
        ensure(!homes.is_empty(), "there must be a reading")?;
        ensure(homes.iter().all(|&home| (home as usize) < parents.len()), "a node is unknown")?;
        let regions = values.len() / homes.len();
        let sizes = [values.len(), variances.len(), sides.len()];
        ensure(sizes == [regions * homes.len(); 3], "the readings' arrays must have one shape")?;
        ensure(variances.iter().all(|&variance| variance > 0.0), "noise must be positive")?;
        let is_proper = components.iter().all(|&each| each >= 0.0) && baseline.1 > 0.0;
        ensure(is_proper && !components.is_empty(), "the prior needs its variances")?;

        let mut rows_of_node = vec![Vec::new(); parents.len()];
        for (row, &home) in homes.iter().enumerate() {
            rows_of_node[home as usize].push(row);
        }
        Ok(Self { parents, readings, rows_of_node, regions, components, baseline })
    }

    pub(super) fn nodes(&self) -> usize {
        self.parents.len()
    }

    pub(super) fn rows(&self) -> usize {
        self.readings.homes.len()
    }

    /// All nodes share the baseline, so that the answer does not depend on which is the root.
    pub(super) fn baseline_precision(&self) -> f32 {
        1.0 / (self.baseline.1 * self.nodes() as f32)
    }
}

/// What is fitted.
pub struct Parameters {
    /// By node and component, the weights of its branch's prior. The root's mean nothing.
    pub weights: Vec<f32>,
    /// By row of the readings, what is added to its limits.
    pub offsets: Vec<f32>,
}
