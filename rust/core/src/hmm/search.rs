//! The search for the best fit among the many local optima of the likelihood, and the final fit.
//!
//! The search goes in rounds: first the starts, then split-and-merge moves from the best fit so
//! far. Each trial of a round is optimised roughly, on batches, and the most promising exactly.

use rayon::prelude::*;

use super::em::{Data, Optimiser, Parameters, Step, em_step, stepwise_em};
use super::moves::{LEAST_STATE_BINS, moves_from, reseeded};
use super::real::Real;
use super::starts::Start;
use crate::{Result, ensure};

/// Fixed, so that the search takes the same course on any number of threads.
pub const TRIALS_PER_ROUND: usize = 8;
const BATCH_BINS: usize = 6_000;
/// The least and the most that a batch holds.
const BATCH_BINS_PER_STATE: (usize, usize) = (150, 400);
/// Starts are made, and splits found, on a sample of this size.
const SAMPLE_BINS_PER_STATE: usize = 800;
const MOST_STEPS: usize = 120;
const RESEEDING_BINS: usize = 80_000;

impl Step {
    /// Orders fits: those without a collapsed state first, and then by their likelihood.
    pub fn merit(&self) -> (bool, f64) {
        (self.emptiest().1 >= LEAST_STATE_BINS, self.log_likelihood)
    }
}

/// The outcome of every trial. The search ends when `patience` rounds in a row gain nothing.
///
/// `tolerance` is the gain in log-likelihood at which EM has converged.
pub fn search(
    data: &Data<f32>,
    states: usize,
    starts: &[Start],
    mut patience: usize,
    tolerance: f64,
) -> Result<Vec<Step>> {
    ensure(states > 0 && !starts.is_empty() && data.chains.bins() > 0, "nothing to search")?;
    let size = BATCH_BINS.clamp(BATCH_BINS_PER_STATE.0 * states, BATCH_BINS_PER_STATE.1 * states);
    // Trials take turns between two sizes, because each level of noise leads to optima of its own.
    let batchings = [data.batches(size), data.batches(size / 2)];
    let sample = data.thinned(SAMPLE_BINS_PER_STATE * states);
    if batchings[1].len() == 1 {
        // So few bins make a trial cheap, and leave no batches to shake it out of an optimum.
        patience *= 2;
    }
    let mut trials: Vec<Step> = Vec::new();
    let mut best_of = |beginnings: Vec<Parameters>| -> Result<Step> {
        let rough = beginnings.par_iter().enumerate().map(|(index, begin)| {
            // Each trial begins at another batch, so that no part of the genome decides.
            let number = trials.len() + index;
            em_step(data, &stepwise_em(&batchings[number % 2], number, begin)?, 0.0)
        });
        let mut round = rough.collect::<Result<Vec<_>>>()?;
        let leader = (1..round.len())
            .fold(0, |best, at| if round[at].merit() >= round[best].merit() { at } else { best });
        let optimiser = Optimiser::new(data, &round[leader].parameters, true)?;
        let exact = optimiser.advance(MOST_STEPS, tolerance)?;
        round[leader] = exact.clone();
        trials.append(&mut round);
        Ok(exact)
    };
    let beginnings = starts.par_iter().map(|start| start.parameters(&sample, states));
    let first = best_of(beginnings.collect::<Result<_>>()?)?;
    let (mut best, mut moves, mut idle_rounds) = (first.merit(), moves_from(first, &sample)?, 0);
    while idle_rounds < patience {
        let beginnings: Vec<_> = moves.by_ref().take(TRIALS_PER_ROUND).collect();
        if beginnings.is_empty() {
            break;
        }
        let challenger = best_of(beginnings)?;
        idle_rounds += 1;
        if challenger.merit() > (best.0, best.1 + 2.0 * tolerance) {
            (best, idle_rounds) = (challenger.merit(), 0);
            moves = moves_from(challenger, &sample)?;
        }
    }
    Ok(trials)
}

/// How a final fit went.
#[derive(Debug, Clone, Copy)]
pub struct Report {
    pub log_likelihood: f64,
    pub steps: usize,
    pub converged: bool,
    /// How often an empty state was put to use.
    pub reseeds: usize,
}

/// EM until a step gains less than `tolerance`. With none, it takes `most_steps` plain steps.
pub fn refine<T: Real>(
    data: &Data<T>,
    begin: &Parameters,
    most_steps: usize,
    tolerance: f64,
) -> Result<(Parameters, Report)> {
    let accelerated = tolerance > 0.0;
    let (mut em, mut steps, mut reseeds) = (Optimiser::new(data, begin, accelerated)?, 1, 0);
    while steps < most_steps && !(accelerated && em.has_settled(tolerance)) {
        let has_empty = reseeds < begin.states() && em.best.emptiest().1 < 0.5;
        let anew = has_empty.then(|| reseeded(&data.thinned(RESEEDING_BINS), &em.best));
        match anew.transpose()?.flatten() {
            Some(anew) => (em, reseeds) = (Optimiser::new(data, &anew, accelerated)?, reseeds + 1),
            None => em.step()?,
        }
        steps += 1;
    }
    let converged = accelerated && em.has_settled(tolerance);
    let log_likelihood = em_step(data, &em.best.parameters, 0.0)?.log_likelihood;
    Ok((em.best.parameters, Report { log_likelihood, steps, converged, reseeds }))
}
