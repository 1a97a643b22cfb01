//! Split-and-merge moves, which carry a fit from one local optimum to the next.
//!
//! After Ueda, Nakano, Ghahramani and Hinton (2000), with each move's gain estimated beforehand.

use super::em::{Data, Parameters, Step, arrivals, as_probabilities};
use super::real::Real;
use super::splits::{Split, find_splits, pooling_gain, x_log_x};
use crate::Result;

/// A state on fewer bins has a likelihood that only the variance floor bounds.
pub(super) const LEAST_STATE_BINS: f64 = 3.0;
/// EM cannot revive a transition that has died, so a move gives each a little.
const REVIVAL: f64 = 1e-3;
/// The share of its steps within a split state that stay in one part, beyond chance.
const STAYING: f64 = 0.8;
/// The places by which a split, or a merge, falls back each time it is tried.
const SPLIT_WAIT: f64 = 8.0;
const MERGE_WAIT: f64 = 3.0;

/// Two states as one. A state that is merged with itself is dropped.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Merge {
    kept: usize,
    freed: usize,
}

impl Merge {
    fn involves(self, state: usize) -> bool {
        self.kept == state || self.freed == state
    }
}

/// Each state with its two cheapest partners, cheapest first.
fn find_merges(step: &Step) -> Vec<Merge> {
    let (states, mut found) = (step.parameters.states(), Vec::<(Merge, f64)>::new());
    for state in 0..states {
        let pair = |other: usize| Merge { kept: state.min(other), freed: state.max(other) };
        let merges = (0..states).filter(|&other| other != state).map(pair);
        let mut losses: Vec<_> = merges.map(|merge| (merge, loss(step, merge))).collect();
        losses.sort_by(|a, b| a.1.total_cmp(&b.1));
        for merge in losses.into_iter().take(2) {
            if found.iter().all(|known| known.0 != merge.0) {
                found.push(merge);
            }
        }
    }
    found.sort_by(|a, b| a.1.total_cmp(&b.1));
    found.into_iter().map(|(merge, _)| merge).collect()
}

/// The log-likelihood that a merge loses, if every bin keeps its posterior.
fn loss(step: &Step, merge: Merge) -> f64 {
    let (model, Merge { kept: a, freed: b }) = (&step.parameters, merge);
    let (states, tracks, mut loss) = (model.states(), model.tracks(), 0.0);
    for track in 0..tracks {
        let variance = pooled(step, merge, track).1;
        for cell in [a * tracks + track, b * tracks + track] {
            loss += 0.5 * step.counts[cell] * (variance / model.variances[cell]).ln();
        }
    }
    // The path gets cheaper by the choices that it no longer has to make.
    let moves = |from: usize, to: usize| step.moves[from * states + to];
    for other in (0..states).filter(|&other| !merge.involves(other)) {
        loss -= pooling_gain(moves(a, other), moves(b, other));
        loss -= pooling_gain(moves(other, a), moves(other, b));
    }
    let inside = [moves(a, a), moves(a, b), moves(b, a), moves(b, b)];
    loss -= x_log_x(inside.iter().sum()) - inside.map(x_log_x).iter().sum::<f64>();
    let leaving = |from: usize| step.moves[from * states..][..states].iter().sum();
    loss + pooling_gain(leaving(a), leaving(b))
}

/// The mean and the variance of two states together, in one track.
fn pooled(step: &Step, merge: Merge, track: usize) -> (f64, f64) {
    let Parameters { means, variances, .. } = &step.parameters;
    let [a, b] = [merge.kept, merge.freed].map(|state| state * step.parameters.tracks() + track);
    let share = (step.counts[b] + 1e-9) / (step.counts[a] + step.counts[b] + 2e-9);
    let (apart, within) =
        (means[b] - means[a], (1.0 - share) * variances[a] + share * variances[b]);
    (means[a] + share * apart, within + share * (1.0 - share) * apart * apart)
}

/// The model after splits of different states and a merge, of two states that are not split.
pub(super) fn moved(step: &Step, splits: &[Split], merge: Option<Merge>) -> Parameters {
    let (model, tracks) = (&step.parameters, step.parameters.tracks());
    let rows = |values: &[f64], width| values.chunks(width).map(Vec::from).collect::<Vec<_>>();
    let (mut means, mut variances) = (rows(&model.means, tracks), rows(&model.variances, tracks));
    let mut moves = rows(&step.moves, model.states());
    for Split { state, share, parts: [first, second], .. } in splits {
        let (parts, shares) = ([*state, moves.len()], [1.0 - share, *share]);
        let (own, staying) = (moves[*state].clone(), moves[*state][*state]);
        (means[*state], variances[*state]) = (first.means.clone(), first.variances.clone());
        means.push(second.means.clone());
        variances.push(second.variances.clone());
        let [kept, new] = shares.map(|share| own.iter().map(|steps| share * steps).collect());
        moves[*state] = kept;
        moves.push(new);
        for row in &mut moves {
            row.push(row[*state] * shares[1]);
            row[*state] *= shares[0];
        }
        for (from, to) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let chance = STAYING * f64::from(from == to) + (1.0 - STAYING) * shares[to];
            moves[parts[from]][parts[to]] = staying * shares[from] * chance;
        }
    }
    if let Some(merge @ Merge { kept, freed }) = merge {
        (means[kept], variances[kept]) = (0..tracks).map(|at| pooled(step, merge, at)).unzip();
        moves[kept] = moves[kept].iter().zip(&moves[freed]).map(|(a, b)| a + b).collect();
        for row in &mut moves {
            row[kept] += row[freed];
            row.remove(freed);
        }
        for by_state in [&mut means, &mut variances, &mut moves] {
            by_state.remove(freed);
        }
    }
    let states = moves.len();
    for row in &mut moves {
        let revival = REVIVAL * (row.iter().sum::<f64>() + 1.0) / states as f64;
        row.iter_mut().for_each(|steps| *steps += revival);
    }
    let moves = moves.concat();
    Parameters {
        start: as_probabilities(arrivals(&moves, states), states),
        transitions: as_probabilities(moves, states),
        means: means.concat(),
        variances: variances.concat(),
    }
}

/// The model with its emptiest state put to the best split, if any state can be split.
pub(super) fn reseeded<T: Real>(data: &Data<T>, step: &Step) -> Result<Option<Parameters>> {
    let emptiest = step.emptiest().0;
    let split = find_splits(data, step)?.into_iter().find(|split| split.state != emptiest);
    Ok(split.map(|split| moved(step, &[split], Some(Merge { kept: emptiest, freed: emptiest }))))
}

/// The models one move away: the most promising first, but each split and merge in its turn.
pub(super) fn moves_from<T: Real>(
    step: Step,
    data: &Data<T>,
) -> Result<impl Iterator<Item = Parameters> + use<T>> {
    let (splits, mut merges) = (find_splits(data, &step)?, find_merges(&step));
    let (emptiest, size) = step.emptiest();
    if size < LEAST_STATE_BINS {
        merges.sort_by_key(|merge| !merge.involves(emptiest));
    }
    let mut untried: Vec<(usize, usize)> = (0..splits.len())
        .flat_map(|split| (0..merges.len()).map(move |merge| (split, merge)))
        .filter(|&(split, merge)| !merges[merge].involves(splits[split].state))
        .collect();
    let mut split_ranks: Vec<f64> = (0..splits.len()).map(|rank| rank as f64).collect();
    let mut merge_ranks: Vec<f64> = (0..merges.len()).map(|rank| 2.0 * rank as f64).collect();
    Ok(std::iter::from_fn(move || {
        let rank = |index: usize| split_ranks[untried[index].0] + merge_ranks[untried[index].1];
        let next = (0..untried.len()).min_by(|&a, &b| rank(a).total_cmp(&rank(b)))?;
        let (split, merge) = untried.remove(next);
        split_ranks[split] += SPLIT_WAIT;
        merge_ranks[merge] += MERGE_WAIT;
        Some(moved(&step, &splits[split..=split], Some(merges[merge])))
    }))
}
