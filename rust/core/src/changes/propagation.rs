//! Expectation propagation on the tree, for a tile of regions.
//!
//! Each mixture and each censored reading is stood in for by a normal density, its *site*. A sweep
//! passes normal beliefs up the tree and down again. On the way down, each site is set so that the
//! mean and variance are those that the true factor would give.

use super::model::{Model, Parameters};
use super::normal::{Belief, tail};
use super::tile::Tile;

/// The share of its way that a branch's site goes in a sweep. Whole steps can oscillate.
const DAMPING: f32 = 0.5;

/// What the data and all other branches say of a branch's effect, and how its own prior weighs that.
pub struct Branch<'a> {
    pub estimate: Tile,
    pub variance: Tile,
    /// For each normal of the prior, its posterior chance and the share of the estimate it keeps.
    pub components: &'a [(Tile, Tile)],
}

impl Branch<'_> {
    /// The posterior mean and variance of the effect.
    #[inline(always)]
    pub fn moments(&self) -> (Tile, Tile) {
        let (mut kept, mut squared) = (Tile::ZERO, Tile::ZERO);
        for &(chance, share) in self.components {
            kept = kept + chance * share;
            squared = squared + chance * share * share;
        }
        let spread = self.estimate * self.estimate * (squared - kept * kept);
        (self.estimate * kept, self.variance * kept + spread.abs())
    }
}

/// The sites of a tile of regions, which persist from sweep to sweep.
pub struct Sites {
    first_region: usize,
    readings: Vec<Belief>,
    is_censored: Vec<bool>,
    /// By node, the mean and variance that stand in for its branch's prior.
    branches: Vec<(Tile, Tile)>,
}

impl Sites {
    #[inline(always)]
    pub fn new(model: &Model, weights: &[f32], first_region: usize) -> Self {
        let rows = model.rows();
        let (mut readings, mut is_censored) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        for row in 0..rows {
            let (value, precision, side) = reading(model, row, first_region);
            readings.push(Belief::of(value, precision));
            is_censored.push(side.0.iter().any(|&side| side != 0.0));
        }
        let variance = |own: &[f32]| own.iter().zip(model.components).map(|(w, v)| w * v).sum();
        let branches = (weights.chunks(model.components.len()))
            .map(|own| (Tile::ZERO, Tile::splat(variance(own))))
            .collect();
        Self { first_region, readings, is_censored, branches }
    }
}

/// A reading's value, precision and side. All three are 0 where it is missing.
#[inline(always)]
fn reading(model: &Model, row: usize, first_region: usize) -> (Tile, Tile, Tile) {
    let cells = row * model.regions..(row + 1) * model.regions;
    let value = Tile::load(&model.readings.values[cells.clone()], first_region);
    let variance = Tile::load(&model.readings.variances[cells.clone()], first_region);
    let side = Tile::load(&model.readings.sides[cells], first_region);
    let is_known = value.abs() + 1.0;
    (
        is_known.if_positive(value, Tile::ZERO),
        is_known.if_positive(Tile::ONE / variance, Tile::ZERO),
        is_known.if_positive(side, Tile::ZERO),
    )
}

/// The working space of sweeps.
pub struct Sweeper<'a> {
    model: &'a Model<'a>,
    /// By node: going up, the belief from it and its descendants; after a sweep, from everything.
    pub levels: Vec<Belief>,
    /// By node, what it told its parent.
    messages: Vec<Belief>,
    components: Vec<(Tile, Tile)>,
    /// By row, the log-likelihood's slope and curvature in its level, summed over all sweeps.
    pub scores: Vec<(Tile, Tile)>,
}

impl<'a> Sweeper<'a> {
    pub fn new(model: &'a Model) -> Self {
        let zero = Tile::ZERO;
        let levels = vec![Belief::of(zero, zero); model.nodes()];
        let components = vec![(zero, zero); model.components.len()];
        let scores = vec![(zero, zero); model.rows()];
        Self { model, messages: levels.clone(), levels, components, scores }
    }

    /// Updates every site once, and shows each branch to `visit`.
    #[inline(always)]
    pub fn sweep(
        &mut self,
        sites: &mut Sites,
        Parameters { weights, offsets }: &Parameters,
        mut visit: impl FnMut(usize, &Branch),
    ) {
        let priors = self.model.components;
        self.ascend(sites);
        self.update_readings(sites, offsets, 0);
        let (size, least) = (self.components.len(), self.model.baseline_precision());
        for node in 1..self.model.nodes() {
            let parent = self.model.parents[node];
            let below = self.levels[node];
            let above = self.levels[parent].without(self.messages[node], least);
            let (end, start) = (below.moments(), above.moments());
            let branch = self.weigh(end.0 - start.0, end.1 + start.1, &weights[node * size..]);
            visit(node, &branch);
            let (mean, variance) = damped_site(&branch, priors, sites.branches[node]);
            sites.branches[node] = (mean, variance);
            self.levels[parent] = above + below.moved(mean * -1.0, variance);
            self.levels[node] = below + above.moved(mean, variance);
            self.update_readings(sites, offsets, node);
        }
    }

    #[inline(always)]
    fn ascend(&mut self, sites: &Sites) {
        let model = self.model;
        let precision = model.baseline_precision();
        self.levels.fill(Belief::of(Tile::splat(model.baseline.0), Tile::splat(precision)));
        for (&home, &site) in model.readings.homes.iter().zip(&sites.readings) {
            self.levels[home as usize] = self.levels[home as usize] + site;
        }
        for node in (1..model.nodes()).rev() {
            let ((mean, variance), parent) = (sites.branches[node], model.parents[node]);
            self.messages[node] = self.levels[node].moved(mean * -1.0, variance);
            self.levels[parent] = self.levels[parent] + self.messages[node];
        }
    }

    #[inline(always)]
    fn weigh(&mut self, estimate: Tile, variance: Tile, weights: &[f32]) -> Branch<'_> {
        let mut total = Tile::ZERO;
        for ((own, &prior), &weight) in
            self.components.iter_mut().zip(self.model.components).zip(weights)
        {
            let precision = Tile::ONE / (variance + prior);
            let density = (estimate * estimate * precision).bell() * precision.sqrt();
            *own = (density * weight, precision * prior);
            total = total + own.0;
        }
        let scale = Tile::ONE / total;
        for (chance, _) in &mut self.components {
            *chance = *chance * scale;
        }
        Branch { estimate, variance, components: &self.components }
    }

    /// Matches the moments of a level that, with its noise, lies beyond a limit.
    #[inline(always)]
    fn update_readings(&mut self, sites: &mut Sites, offsets: &[f32], node: usize) {
        for &row in &self.model.rows_of_node[node] {
            if !sites.is_censored[row] {
                continue;
            }
            let (limit, precision, side) = reading(self.model, row, sites.first_region);
            let old = sites.readings[row];
            let rest = self.levels[node].without(old, self.model.baseline_precision());
            let (mean, variance) = rest.moments();
            let scale = (precision / (precision * variance + 1.0)).sqrt();
            let distance = side * (limit + offsets[row] - mean) * scale;
            let hazard = tail(distance).1;
            let slope = side * hazard * scale;
            let curvature = hazard * (hazard - distance) * scale * scale;
            let precision = curvature / (Tile::ONE - curvature * variance).max(Tile::splat(1e-4));
            let shift = precision * (mean + variance * slope) + slope;
            sites.readings[row] = Belief {
                precision: side.abs().if_positive(precision, old.precision),
                shift: side.abs().if_positive(shift, old.shift),
            };
            self.scores[row] = (self.scores[row].0 + slope, self.scores[row].1 + curvature);
            self.levels[node] = rest + sites.readings[row];
        }
    }
}

/// The site under which the effect has moments between its present ones and the true ones.
#[inline(always)]
fn damped_site(branch: &Branch, priors: &[f32], old: (Tile, Tile)) -> (Tile, Tile) {
    let (mean, variance) = branch.moments();
    // A mixture can leave an effect less certain than it found it, which no normal site can. So a
    // site is no wider than the components that the effect is likely to come from.
    let mut widest = Tile::ZERO;
    for (&(chance, _), &prior) in branch.components.iter().zip(priors) {
        widest = widest + chance * prior;
    }
    let removed =
        (Tile::ONE - variance / branch.variance).max(branch.variance / (branch.variance + widest));

    let old_removed = branch.variance / (branch.variance + old.1);
    let old_mean = branch.estimate + (old.0 - branch.estimate) * old_removed;
    let mean = old_mean + (mean - old_mean) * DAMPING;
    let removed = old_removed + (removed - old_removed) * DAMPING;
    let odds = (Tile::ONE / removed - 1.0).abs();
    (mean + (mean - branch.estimate) * odds, branch.variance * odds)
}
