//! The E-step: the expected counts and moments from which the next model follows.

use rayon::prelude::*;

use super::chains::{Chain, Chains};
use super::forward_backward::{Smoother, Visitor};
use super::model::{Model, Tables};
use super::real::{Real, Row, element};
use crate::simd::{Lanes, ROW, RowKernel, dispatch_rows};
use crate::{Error, Result};

/// Sums over all bins, each weighted by a state's posterior.
#[derive(Debug, Clone, PartialEq)]
pub struct Moments {
    pub log_likelihood: f64,
    /// Chains that start in each state.
    pub starts: Vec<f64>,
    /// Steps from each state to each.
    pub transitions: Vec<f64>,
    /// The powers 0, 1 and 2 of the present values less the state's mean: 3 by states by tracks.
    pub powers: Vec<f64>,
}

/// The starts and steps of one group of chains.
#[derive(Clone)]
pub(super) struct PathSums<T> {
    starts: Vec<f64>,
    arrivals: Vec<Row<T>>,
}

impl<T: Real> PathSums<T> {
    pub fn new(tables: &Tables<T>) -> Self {
        let arrivals = vec![Row::filled(0.0); tables.states * tables.width];
        Self { starts: vec![0.0; tables.states], arrivals }
    }

    pub fn add_to(&self, starts: &mut [f64], transitions: &mut [f64], tables: &Tables<T>) {
        for state in 0..tables.states {
            starts[state] += self.starts[state];
            let vector = state * tables.width..(state + 1) * tables.width;
            let (arrivals, back) = (&self.arrivals[vector.clone()], &tables.back[vector]);
            for from in 0..tables.states {
                let steps = element(arrivals, from).into() * element(back, from).into();
                transitions[from * tables.states + state] += steps;
            }
        }
    }
}

impl<T: Real> Visitor<T> for PathSums<T> {
    #[inline(always)]
    fn state<L: Lanes<T>>(&mut self, _: Chain<T>, bin: usize, state: usize, posterior: T) {
        if bin == 0 {
            self.starts[state] += posterior.into();
        }
    }

    #[inline(always)]
    fn arrival<L: Lanes<T>>(&mut self, index: usize, filtered: L, weight: L) {
        let sum = &mut self.arrivals[index];
        sum.set(filtered.mul_add(weight, sum.get()));
    }
}

/// The sums of one state over a row of tracks, and the means that they are taken from.
#[derive(Clone, Copy)]
struct Cell<T> {
    means: Row<T>,
    powers: [Row<T>; 3],
}

/// The sums of one group of chains. Here the lanes are tracks, because few states matter in a bin.
#[derive(Clone)]
struct Sums<T> {
    tracks: usize,
    path: PathSums<T>,
    cells: Vec<Cell<T>>,
}

impl<T: Real> Visitor<T> for Sums<T> {
    #[inline(always)]
    fn state<L: Lanes<T>>(&mut self, chain: Chain<T>, bin: usize, state: usize, posterior: T) {
        self.path.state::<L>(chain, bin, state, posterior);
        let (rows, values) = (self.tracks.div_ceil(ROW), &chain.values[bin * self.tracks..]);
        for (row, cell) in self.cells[state * rows..][..rows].iter_mut().enumerate() {
            // Lanes past the last track read on into the next bin, and are never looked at.
            let values = match values.get(row * ROW..(row + 1) * ROW) {
                Some(values) => L::load(values),
                None => padded(&values[row * ROW..]).get(),
            };
            let distance = values.sub(cell.means.get()).where_present(values);
            let weight = L::splat(posterior).where_present(values);
            let weighted = weight.mul(distance);
            let [count, sum, square] = &mut cell.powers;
            count.set(weight.add(count.get()));
            sum.set(weighted.add(sum.get()));
            square.set(weighted.mul_add(distance, square.get()));
        }
    }

    #[inline(always)]
    fn arrival<L: Lanes<T>>(&mut self, index: usize, filtered: L, weight: L) {
        self.path.arrival(index, filtered, weight);
    }
}

#[cold]
fn padded<T: Real>(values: &[T]) -> Row<T> {
    let mut row = Row::filled(0.0);
    row.0[..values.len()].copy_from_slice(values);
    row
}

struct Expect<'a, T>(&'a Tables<T>, &'a [Chain<'a, T>], Sums<T>);

impl<T: Real> RowKernel<T> for Expect<'_, T> {
    type Output = Result<(f64, Sums<T>)>;

    #[inline(always)]
    fn run<L: Lanes<T>>(self) -> Self::Output {
        let Self(tables, group, mut sums) = self;
        Ok((Smoother::new(tables)?.run_all::<L>(group, &mut sums)?, sums))
    }
}

/// One E-step of a model with Gaussians.
pub fn moments<T: Real>(model: Model, chains: &Chains<T>) -> Result<Moments> {
    let tables = Tables::new(model, chains)?;
    let gaussians = model.gaussians.ok_or(Error::Invalid("the model has no means".to_owned()))?;
    let (states, tracks, zero) = (tables.states, chains.columns, Row::filled(0.0));
    let cells = gaussians.means.chunks(tracks).flat_map(|means| means.chunks(ROW)).map(|means| {
        let means = Row(padded(means).0.map(T::of));
        Cell { means, powers: [zero; 3] }
    });
    let empty = Sums { tracks, path: PathSums::new(&tables), cells: cells.collect() };
    let groups = chains.groups().into_par_iter();
    let parts = groups.map(|group| dispatch_rows(Expect(&tables, &group, empty.clone())));
    let mut total = Moments {
        log_likelihood: 0.0,
        starts: vec![0.0; states],
        transitions: vec![0.0; states * states],
        powers: vec![0.0; 3 * states * tracks],
    };
    // In the groups' order, so that the rounding is the same on any number of threads.
    for (log_likelihood, sums) in parts.collect::<Result<Vec<_>>>()? {
        total.log_likelihood += log_likelihood;
        total.add(&sums, &tables);
    }
    Ok(total)
}

impl Moments {
    fn add<T: Real>(&mut self, sums: &Sums<T>, tables: &Tables<T>) {
        let (states, tracks) = (tables.states, sums.tracks);
        sums.path.add_to(&mut self.starts, &mut self.transitions, tables);
        for (state, cells) in sums.cells.chunks(tracks.div_ceil(ROW)).enumerate() {
            for power in 0..3 {
                let totals = &mut self.powers[(power * states + state) * tracks..][..tracks];
                for (totals, cell) in totals.chunks_mut(ROW).zip(cells) {
                    for (total, sum) in totals.iter_mut().zip(cell.powers[power].0) {
                        *total += sum.into();
                    }
                }
            }
        }
    }
}
