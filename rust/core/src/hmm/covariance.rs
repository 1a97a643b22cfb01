//! Models whose tracks correlate within a state: their densities, and EM for them.

use std::f64::consts::TAU;

use rayon::prelude::*;

use super::chains::{Chain, Chains};
use super::em::{Parameters, as_probabilities};
use super::forward_backward::{Smoother, Visitor};
use super::model::{Model, Tables};
use super::moments::PathSums;
use super::real::Row;
use super::search::Report;
use crate::interrupt::checkpoint;
use crate::memory::zeroed;
use crate::simd::{Lanes, ROW, RowKernel, dispatch_rows};
use crate::{Result, ensure};

const BINS_PER_TASK: usize = 2048;
/// A smaller posterior adds nothing that matters to a covariance.
const NEGLIGIBLE: f64 = 1e-10;

/// The inverse Cholesky factors of all states, on the tracks that a bin has. States lie along lanes.
struct Whitening {
    tracks: Vec<usize>,
    /// For each row of states, the constant, then each track's shift and weights on those up to it.
    terms: Vec<Vec<Row<f64>>>,
}

impl Whitening {
    fn new(means: &[f64], matrices: &[f64], columns: usize, tracks: Vec<usize>) -> Result<Self> {
        let (count, states) = (tracks.len(), means.len() / columns);
        let mut terms =
            vec![vec![Row::filled(0.0); 1 + count * (count + 3) / 2]; states.div_ceil(ROW)];
        for (state, matrix) in matrices.chunks(columns * columns).enumerate() {
            checkpoint()?;
            let inverse = inverse_root(count, |i, j| matrix[tracks[i] * columns + tracks[j]])?;
            let halves = inverse.iter().enumerate().map(|(i, row)| 0.5 * TAU.ln() - row[i].ln());
            let mut own = vec![halves.sum()];
            for row in inverse {
                let centres = tracks.iter().map(|track| means[state * columns + track]);
                own.push(-row.iter().zip(centres).map(|(a, b)| a * b).sum::<f64>());
                own.extend(row);
            }
            terms[state / ROW].iter_mut().zip(own).for_each(|(to, term)| to.0[state % ROW] = term);
        }
        Ok(Self { tracks, terms })
    }

    #[inline(always)]
    fn costs<L: Lanes<f64>>(&self, bin: &[f64], costs: &mut [f64]) {
        for (row, terms) in self.terms.iter().enumerate() {
            let (mut squares, mut first) = (L::of(0.0), 1);
            for last in 0..self.tracks.len() {
                let mut whitened = terms[first].get::<L>();
                for index in 0..last + 1 {
                    let value = L::splat(bin[self.tracks[index]]);
                    whitened = value.mul_add(terms[first + 1 + index].get(), whitened);
                }
                squares = whitened.mul_add(whitened, squares);
                first += last + 2;
            }
            let (mut cost, count) = (Row::filled(0.0), ROW.min(costs.len() - row * ROW));
            cost.set(squares.mul_add(L::of(0.5), terms[0].get()));
            costs[row * ROW..][..count].copy_from_slice(&cost.0[..count]);
        }
    }
}

/// Works out the costs of some bins.
struct Costs<'a> {
    complete: &'a Whitening,
    means: &'a [f64],
    matrices: &'a [f64],
    values: &'a [f64],
    found: &'a mut [f64],
}

impl RowKernel<f64> for Costs<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<L: Lanes<f64>>(self) -> Result<()> {
        checkpoint()?;
        let Self { complete, means, matrices, values, found } = self;
        let columns = complete.tracks.len();
        // Gaps come in runs, so the last pattern of missing values is likely to be the next.
        let mut last: Option<Whitening> = None;
        for (bin, costs) in
            values.chunks_exact(columns).zip(found.chunks_mut(means.len() / columns))
        {
            if !bin.iter().any(|value| value.is_nan()) {
                complete.costs::<L>(bin, costs);
                continue;
            }
            let tracks: Vec<_> = (0..columns).filter(|&at| !bin[at].is_nan()).collect();
            let whitening = match last.take().filter(|last| last.tracks == tracks) {
                Some(same) => same,
                None => Whitening::new(means, matrices, columns, tracks)?,
            };
            last.insert(whitening).costs::<L>(bin, costs);
        }
        Ok(())
    }
}

/// The rows of the lower triangle `W` for which `W S W'` is the identity, by Cholesky's method.
fn inverse_root(count: usize, matrix: impl Fn(usize, usize) -> f64) -> Result<Vec<Vec<f64>>> {
    let mut inverse: Vec<Vec<f64>> = Vec::with_capacity(count);
    for i in 0..count {
        let (mut row, mut variance) = (vec![0.0; i + 1], matrix(i, i));
        row[i] = 1.0;
        for earlier in &inverse {
            let root: f64 = earlier.iter().enumerate().map(|(j, by)| by * matrix(i, j)).sum();
            row.iter_mut().zip(earlier).for_each(|(weight, by)| *weight -= root * by);
            variance -= root * root;
        }
        ensure(variance > 0.0, "a covariance matrix is not positive definite")?;
        inverse.push(row.into_iter().map(|weight| weight / variance.sqrt()).collect());
    }
    Ok(inverse)
}

/// The negative log density of each bin's present values under each state, bins by states.
pub fn costs(values: &[f64], columns: usize, means: &[f64], matrices: &[f64]) -> Result<Vec<f64>> {
    let fits = columns > 0 && !means.is_empty() && means.len().is_multiple_of(columns);
    ensure(fits && matrices.len() == means.len() * columns, "each state needs a matrix")?;
    let states = means.len() / columns;
    let complete = Whitening::new(means, matrices, columns, (0..columns).collect())?;
    let mut found = zeroed(values.len() / columns * states)?;
    let tasks = values.par_chunks(BINS_PER_TASK * columns);
    tasks.zip(found.par_chunks_mut(BINS_PER_TASK * states)).try_for_each(|(values, found)| {
        dispatch_rows(Costs { complete: &complete, means, matrices, values, found })
    })?;
    Ok(found)
}

/// For each state, the weighted products of 1 and a bin's distances from the state's means.
#[derive(Clone)]
struct Scatter<'a> {
    values: &'a [f64],
    means: &'a [f64],
    columns: usize,
    states: usize,
    path: PathSums<f64>,
    /// The distances, then 1, then zeros up to a whole row.
    terms: Vec<f64>,
    /// States by `columns + 1` by `terms`.
    products: Vec<f64>,
}

impl Visitor<f64> for Scatter<'_> {
    #[inline(always)]
    fn state<L: Lanes<f64>>(&mut self, chain: Chain<f64>, bin: usize, state: usize, weight: f64) {
        self.path.state::<L>(chain, bin, state, weight);
        if weight < NEGLIGIBLE {
            return;
        }
        // The chain holds costs, and runs to the end of their matrix.
        let (columns, width) = (self.columns, self.terms.len());
        let bins_left = chain.values.len() / self.states - bin;
        let values = &self.values[self.values.len() - bins_left * columns..][..columns];
        let means = &self.means[state * columns..][..columns];
        for track in 0..columns {
            self.terms[track] = values[track] - means[track];
        }
        let products = &mut self.products[state * (columns + 1) * width..];
        // Only the lower triangle is read.
        for row in 0..columns / ROW + 1 {
            let terms = L::load(&self.terms[row * ROW..]);
            for track in row * ROW..columns + 1 {
                let (factor, sums) = (weight * self.terms[track], &mut products[track * width..]);
                L::splat(factor)
                    .mul_add(terms, L::load(&sums[row * ROW..]))
                    .store(&mut sums[row * ROW..]);
            }
        }
    }

    #[inline(always)]
    fn arrival<L: Lanes<f64>>(&mut self, index: usize, filtered: L, weight: L) {
        self.path.arrival(index, filtered, weight);
    }
}

struct Expect<'a>(&'a Tables<f64>, &'a [Chain<'a, f64>], Scatter<'a>);

impl<'a> RowKernel<f64> for Expect<'a> {
    type Output = Result<(f64, Scatter<'a>)>;

    #[inline(always)]
    fn run<L: Lanes<f64>>(self) -> Self::Output {
        let Self(tables, group, mut sums) = self;
        Ok((Smoother::new(tables)?.run_all::<L>(group, &mut sums)?, sums))
    }
}

/// One EM step. Returns the next model, and the log-likelihood of the old one.
fn em_step(
    chains: &Chains<f64>,
    old: &Parameters,
    prior: &[f64],
    is_tied: bool,
) -> Result<(Parameters, f64)> {
    let (states, columns, values) = (old.states(), chains.columns, chains.values);
    let costs = costs(values, columns, &old.means, &old.variances)?;
    let costs = Chains::new(&costs, states, chains.spans().to_vec())?;
    let model = Model { start: &old.start, transitions: &old.transitions, gaussians: None };
    let (tables, width) = (Tables::new(model, &costs)?, (columns + 1).next_multiple_of(ROW));
    let mut terms = vec![0.0; width];
    terms[columns] = 1.0;
    let (path, mut products) = (PathSums::new(&tables), zeroed(states * (columns + 1) * width)?);
    let empty = Scatter {
        values,
        means: &old.means,
        columns,
        states,
        path,
        terms,
        products: products.clone(),
    };
    let (mut starts, mut moves, mut score) = (vec![0.0; states], vec![0.0; states * states], 0.0);
    let groups = costs.groups();
    let parts = groups.par_iter().map(|group| dispatch_rows(Expect(&tables, group, empty.clone())));
    // In the groups' order, so that the rounding is the same on any number of threads.
    for (log_likelihood, part) in parts.collect::<Result<Vec<_>>>()? {
        score += log_likelihood;
        part.path.add_to(&mut starts, &mut moves, &tables);
        products.iter_mut().zip(part.products).for_each(|(sum, term)| *sum += term);
    }
    let (mut means, mut scatters) = (old.means.clone(), Vec::new());
    for (means, products) in means.chunks_mut(columns).zip(products.chunks((columns + 1) * width)) {
        let sums = &products[columns * width..];
        let weight = sums[columns] + 1e-30;
        means.iter_mut().zip(sums).for_each(|(mean, sum)| *mean += sum / weight);
        // From one triangle, so that rounding leaves the matrix symmetric.
        let cell = |i: usize, j: usize| products[i.max(j) * width + i.min(j)];
        let cells = (0..columns).flat_map(|i| (0..columns).map(move |j| (i, j)));
        let scatter = cells.map(|(i, j)| cell(i, j) - sums[i] * sums[j] / weight);
        scatters.push((weight, scatter.collect::<Vec<f64>>()));
    }
    if is_tied {
        let sum = |cell: usize| scatters.iter().map(|(_, scatter)| scatter[cell]).sum();
        let pooled = (chains.bins() as f64, (0..columns * columns).map(sum).collect());
        scatters.fill(pooled);
    }
    let mut variances = Vec::new();
    for (weight, mut scatter) in scatters {
        scatter.iter_mut().step_by(columns + 1).zip(prior).for_each(|(sum, more)| *sum += more);
        variances.extend(scatter.iter().map(|sum| sum / (weight + 1.0)));
    }
    let (start, transitions) = (as_probabilities(starts, states), as_probabilities(moves, states));
    Ok((Parameters { start, transitions, means, variances }, score))
}

/// EM on bins without missing values, for a model whose `variances` hold a matrix for each state.
///
/// One made-up bin with the variances of `prior` keeps every matrix invertible.
pub fn refine_covariances(
    chains: &Chains<f64>,
    mut model: Parameters,
    prior: &[f64],
    is_tied: bool,
    most_steps: usize,
    tolerance: f64,
) -> Result<(Parameters, Report)> {
    ensure(model.means.len() == model.states() * chains.columns, "each state needs its means")?;
    let (mut last, mut steps) = (f64::NEG_INFINITY, 0);
    loop {
        let (next, log_likelihood) = em_step(chains, &model, prior, is_tied)?;
        let converged = tolerance > 0.0 && log_likelihood - last < tolerance;
        if converged || steps >= most_steps {
            return Ok((model, Report { log_likelihood, steps, converged, reseeds: 0 }));
        }
        (model, last, steps) = (next, log_likelihood, steps + 1);
    }
}
