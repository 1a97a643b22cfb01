//! Ways to divide a state in two, each with an estimate of the likelihood that it gains.

use super::em::{Data, Step};
use super::real::Real;
use super::viterbi::viterbi;
use crate::Result;
use crate::interrupt::checkpoint;

const LEAST_BINS: usize = 8;
const MOST_BINS: usize = 500;
const POWER_STEPS: usize = 6;
/// The quantiles at which a direction is cut.
const CUTS: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];
/// Pseudo-counts that draw a part to its state's mean and variance.
const PRIOR: f64 = 0.1;

/// One way to divide a state in two.
#[derive(Debug, Clone)]
pub(super) struct Split {
    pub state: usize,
    /// In log-likelihood, as estimated.
    pub gain: f64,
    /// Of the second part.
    pub share: f64,
    pub parts: [Part; 2],
}

/// The Gaussian that fits some bins.
#[derive(Debug, Clone)]
pub(super) struct Part {
    log_likelihood: f64,
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
}

/// For each state, cuts across its two longest axes and between its core and its fringe.
///
/// The most promising come first.
pub(super) fn find_splits<T: Real>(data: &Data<T>, step: &Step) -> Result<Vec<Split>> {
    let (model, tracks) = (&step.parameters, data.chains.columns);
    let path = viterbi(model.model(), &data.chains)?;
    let (bins, mut splits) = (data.chains.rows().collect::<Vec<_>>(), Vec::new());
    for state in 0..model.states() {
        checkpoint()?;
        // Pairs of neighbours show whether a cut would hold along the genome.
        let stays = |&bin: &usize| path[bin - 1..=bin] == [state as i32; 2];
        let seconds: Vec<usize> = (1..path.len()).filter(stays).collect();
        let seconds = seconds.iter().step_by(1 + 2 * seconds.len() / MOST_BINS);
        if 2 * seconds.len() < LEAST_BINS {
            continue;
        }
        let means = &model.means[state * tracks..][..tracks];
        let variances = &model.variances[state * tracks..][..tracks];
        let deviations: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        let standardised = |bin: usize| {
            let residual = |track: usize| bins[bin][track].into() - means[track];
            (0..tracks).map(|track| residual(track) / deviations[track]).collect::<Vec<f64>>()
        };
        let pairs = seconds.clone().map(|second| second - 1).chain(seconds.copied());
        let residuals: Vec<Vec<f64>> = pairs.map(standardised).collect();
        let floor: Vec<f64> = data.floor.iter().zip(variances).map(|(a, b)| a / b).collect();
        for scores in directions(&residuals) {
            let mut split = best_cut(state, &residuals, &scores, &floor);
            split.gain *= step.size(state);
            for part in &mut split.parts {
                for track in 0..tracks {
                    part.means[track] = means[track] + part.means[track] * deviations[track];
                    part.variances[track] *= variances[track];
                }
            }
            splits.push(split);
        }
    }
    splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(splits)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_times(sum: &mut [f64], factor: f64, terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

fn unit(vector: &[f64]) -> Vec<f64> {
    let length = dot(vector, vector).sqrt() + 1e-30;
    vector.iter().map(|value| value / length).collect()
}

/// Each bin's distance from the mean, and its place along the first two principal axes.
fn directions(residuals: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let filled = |&value: &f64| if value.is_nan() { 0.0 } else { value };
    let mut rest: Vec<Vec<f64>> =
        residuals.iter().map(|bin| bin.iter().map(filled).collect()).collect();
    let mut found = vec![rest.iter().map(|bin| dot(bin, bin)).collect::<Vec<_>>()];
    let (tracks, count) = (rest[0].len(), rest.len() as f64);
    let mut mean = vec![0.0; tracks];
    rest.iter().for_each(|bin| add_times(&mut mean, 1.0 / count, bin));
    rest.iter_mut().for_each(|bin| add_times(bin, -1.0, &mean));
    for _ in 0..tracks.min(2) {
        let furthest = rest.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b)));
        let mut axis = unit(furthest.unwrap_or(&mean));
        for _ in 0..POWER_STEPS {
            let mut next = vec![0.0; tracks];
            rest.iter().for_each(|bin| add_times(&mut next, dot(bin, &axis), bin));
            axis = unit(&next);
        }
        let scores: Vec<f64> = rest.iter().map(|bin| dot(bin, &axis)).collect();
        rest.iter_mut().zip(&scores).for_each(|(bin, score)| add_times(bin, -score, &axis));
        found.push(scores);
    }
    found
}

/// The best cut along one direction, with its gain for each bin.
fn best_cut(state: usize, residuals: &[Vec<f64>], scores: &[f64], floor: &[f64]) -> Split {
    let count = scores.len();
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    let fit = |bins: &[usize]| fitted(bins.iter().map(|&bin| &residuals[bin][..]), floor);
    let whole = fit(&order).log_likelihood;
    let [first, others @ ..] = CUTS.map(|cut| {
        let (lower, upper) = order.split_at(((cut * count as f64) as usize).clamp(2, count - 2));
        let parts = [fit(lower), fit(upper)];
        let gain = (parts[0].log_likelihood + parts[1].log_likelihood - whole) / count as f64;
        let share = upper.len() as f64 / count as f64;
        Split { state, gain: gain - switching_cost(upper, count), share, parts }
    });
    others.into_iter().fold(first, |best, cut| if cut.gain > best.gain { cut } else { best })
}

fn fitted<'a>(bins: impl Iterator<Item = &'a [f64]>, floor: &[f64]) -> Part {
    let mut powers = vec![[0.0; 3]; floor.len()];
    for bin in bins {
        for (sums, value) in powers.iter_mut().zip(bin).filter(|(_, value)| !value.is_nan()) {
            *sums = [sums[0] + 1.0, sums[1] + value, sums[2] + value * value];
        }
    }
    let mut part = Part { log_likelihood: 0.0, means: Vec::new(), variances: Vec::new() };
    for ([count, sum, square], floor) in powers.into_iter().zip(floor) {
        let mean = sum / (count + PRIOR);
        let variance = ((square + PRIOR) / (count + PRIOR) - mean * mean).max(*floor);
        part.log_likelihood -= 0.5 * count * variance.ln();
        part.means.push(mean);
        part.variances.push(variance);
    }
    part
}

/// The entropy of a bin's side, given that of its neighbour, which stands half the bins on.
fn switching_cost(upper: &[usize], count: usize) -> f64 {
    let mut sides = vec![0; count];
    upper.iter().for_each(|&bin| sides[bin] = 1);
    let (firsts, seconds) = sides.split_at(count / 2);
    let mut shares = [[0.0; 2]; 2];
    for (&first, &second) in firsts.iter().zip(seconds) {
        shares[first][second] += 1.0 / firsts.len() as f64;
    }
    shares.iter().map(|&[a, b]| pooling_gain(a, b)).sum()
}

pub(super) fn x_log_x(value: f64) -> f64 {
    value * value.max(1e-300).ln()
}

/// The log-likelihood that is saved by no longer choosing between two outcomes of these counts.
pub(super) fn pooling_gain(first: f64, second: f64) -> f64 {
    x_log_x(first + second) - x_log_x(first) - x_log_x(second)
}
