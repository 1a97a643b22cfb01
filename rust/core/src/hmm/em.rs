//! Expectation-maximisation: one step, steps with momentum, and stepwise EM on batches.

use super::chains::Chains;
use super::model::{Gaussians, Model};
use super::moments::moments;
use super::real::Real;
use crate::Result;

/// No variance falls below this share of its track's.
pub const VARIANCE_FLOOR: f64 = 1e-8;
const LEAST_PROBABILITY: f64 = 1e-12;
const NO_WEIGHT: f64 = 1e-30;
/// The steps over which the gain is averaged, to tell convergence.
const SETTLING_STEPS: usize = 5;
const STEPWISE_STEPS: usize = 32;
const STEPWISE_MOMENTUM: f64 = 0.8;
/// Pseudo-counts, as a share of a mean state's bins in a batch. They keep a rare state alive.
const STEPWISE_INERTIA: f64 = 0.14;

/// A model with independent tracks. Means and variances are states by tracks.
#[derive(Debug, Clone, PartialEq)]
pub struct Parameters {
    pub start: Vec<f64>,
    pub transitions: Vec<f64>,
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
}

impl Parameters {
    pub fn model(&self) -> Model<'_> {
        let gaussians = Some(Gaussians { means: &self.means, variances: &self.variances });
        Model { start: &self.start, transitions: &self.transitions, gaussians }
    }

    pub(super) fn states(&self) -> usize {
        self.start.len()
    }

    pub(super) fn tracks(&self) -> usize {
        self.means.len() / self.states()
    }

    fn mean_of(models: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> &Vec<f64>| {
            let sum = |index| models.iter().map(|model| part(model)[index]).sum::<f64>();
            (0..part(&models[0]).len()).map(|index| sum(index) / models.len() as f64).collect()
        };
        Self {
            start: mean(|model| &model.start),
            transitions: mean(|model| &model.transitions),
            means: mean(|model| &model.means),
            variances: mean(|model| &model.variances),
        }
    }
}

/// What a model is fitted to.
#[derive(Debug, Clone)]
pub struct Data<'a, T> {
    pub chains: Chains<'a, T>,
    /// Each track's least variance.
    pub floor: &'a [f64],
    /// Otherwise a chain starts in each state as often as the state occurs.
    pub free_start: bool,
}

impl<T: Clone> Data<'_, T> {
    pub(super) fn thinned(&self, bins: usize) -> Self {
        Self { chains: self.chains.thinned(bins), ..*self }
    }

    pub(super) fn batches(&self, bins: usize) -> Vec<Self> {
        self.chains.batches(bins).into_iter().map(|chains| Self { chains, ..*self }).collect()
    }
}

/// What one EM step finds.
#[derive(Debug, Clone)]
pub struct Step {
    /// Of the parameters that it began with.
    pub log_likelihood: f64,
    /// The next ones.
    pub parameters: Parameters,
    /// The expected values of each state and track.
    pub(super) counts: Vec<f64>,
    /// The expected steps from each state to each.
    pub(super) moves: Vec<f64>,
}

impl Step {
    /// About how many bins a state has.
    pub(super) fn size(&self, state: usize) -> f64 {
        let tracks = self.parameters.tracks();
        self.counts[state * tracks..][..tracks].iter().copied().fold(0.0, f64::max)
    }

    /// The state with the fewest bins, and how many it has.
    pub(super) fn emptiest(&self) -> (usize, f64) {
        let sizes = (0..self.parameters.states()).map(|state| (state, self.size(state)));
        sizes.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    }
}

/// Each row as shares of its sum. Nothing is left impossible.
pub(super) fn as_probabilities(mut counts: Vec<f64>, width: usize) -> Vec<f64> {
    for row in counts.chunks_mut(width) {
        let total = row.iter().sum::<f64>() + 1e-300;
        row.iter_mut().for_each(|count| *count = (*count / total).max(LEAST_PROBABILITY));
        let total = row.iter().sum::<f64>();
        row.iter_mut().for_each(|share| *share /= total);
    }
    counts
}

/// The steps that arrive in each state.
pub(super) fn arrivals(moves: &[f64], states: usize) -> Vec<f64> {
    (0..states).map(|state| moves[state..].iter().step_by(states).sum()).collect()
}

/// One step of Baum and Welch's algorithm. A mean without data stays where it was.
///
/// Each state also counts `inertia` made-up bins, which follow the old model.
pub fn em_step<T: Real>(data: &Data<T>, old: &Parameters, inertia: f64) -> Result<Step> {
    let found = moments(old.model(), &data.chains)?;
    let (states, cells, made_up) = (old.states(), old.means.len(), inertia + NO_WEIGHT);
    let (mut means, mut variances) = (old.means.clone(), old.variances.clone());
    for (cell, floor) in data.floor.iter().cycle().take(cells).enumerate() {
        let [count, sum, square] = [0, 1, 2].map(|power| found.powers[power * cells + cell]);
        let (weight, prior) = (count + made_up, made_up * variances[cell]);
        let shift = sum / weight;
        means[cell] += shift;
        variances[cell] = ((square + prior) / weight - shift * shift).max(*floor);
    }
    let (mut starts, moves) = (found.starts, found.transitions);
    if !data.free_start {
        starts.iter_mut().zip(arrivals(&moves, states)).for_each(|(start, more)| *start += more);
    }
    let steps = moves.iter().zip(&old.transitions).map(|(steps, old)| steps + made_up * old);
    let transitions = as_probabilities(steps.collect(), states);
    Ok(Step {
        log_likelihood: found.log_likelihood,
        parameters: Parameters {
            start: as_probabilities(starts, states),
            transitions,
            means,
            variances,
        },
        counts: found.powers[..cells].to_vec(),
        moves,
    })
}

/// Goes on in the direction of the last step, by this share of it.
fn extrapolated(old: &Parameters, new: &Parameters, momentum: f64, floor: &[f64]) -> Parameters {
    let mut ahead = new.clone();
    for (cell, floor) in floor.iter().cycle().take(new.means.len()).enumerate() {
        let ratio = (new.variances[cell] / old.variances[cell]).clamp(0.5, 2.0);
        ahead.variances[cell] = (new.variances[cell] * ratio.powf(momentum)).max(*floor);
        ahead.means[cell] += momentum * (new.means[cell] - old.means[cell]);
    }
    ahead
}

/// Comes near an optimum in a few passes, with each step on the next batch from `first`.
///
/// The mean of the last pass is free of what is peculiar to one batch.
pub(super) fn stepwise_em<T: Real>(
    batches: &[Data<T>],
    first: usize,
    begin: &Parameters,
) -> Result<Parameters> {
    let (mut path, mut ahead) = (vec![begin.clone()], begin.clone());
    for step in 0..STEPWISE_STEPS {
        let batch = &batches[(first + step) % batches.len()];
        let inertia = STEPWISE_INERTIA * batch.chains.bins() as f64 / begin.states() as f64;
        let new = em_step(batch, &ahead, inertia)?.parameters;
        let momentum = STEPWISE_MOMENTUM.min(step as f64 / (step + 2) as f64);
        ahead = extrapolated(&path[step], &new, momentum, batch.floor);
        path.push(new);
    }
    let last_pass = path.len().saturating_sub(batches.len()).max(STEPWISE_STEPS / 2);
    Ok(Parameters::mean_of(&path[last_pass..]))
}

/// EM with Nesterov's momentum, which is dropped whenever a step loses likelihood.
pub(super) struct Optimiser<'a, T> {
    data: &'a Data<'a, T>,
    accelerated: bool,
    pub best: Step,
    /// The best log-likelihood after each step.
    scores: Vec<f64>,
    /// Where momentum leads, unless the next step is a plain one.
    ahead: Option<Parameters>,
    streak: usize,
}

impl<'a, T: Real> Optimiser<'a, T> {
    pub fn new(data: &'a Data<'a, T>, begin: &Parameters, accelerated: bool) -> Result<Self> {
        let best = em_step(data, begin, 0.0)?;
        let scores = vec![best.log_likelihood];
        Ok(Self { data, accelerated, best, scores, ahead: None, streak: 0 })
    }

    /// Whether the last steps gained less than `tolerance` each.
    pub fn has_settled(&self, tolerance: f64) -> bool {
        let earlier = self.scores.iter().rev().nth(SETTLING_STEPS);
        let gain = earlier.map(|earlier| self.best.log_likelihood - earlier);
        gain.is_some_and(|gain| gain < tolerance * SETTLING_STEPS as f64)
    }

    /// Takes up to this many steps, and fewer if it settles.
    pub fn advance(mut self, steps: usize, tolerance: f64) -> Result<Step> {
        for _ in 0..steps {
            if self.has_settled(tolerance) {
                break;
            }
            self.step()?;
        }
        Ok(self.best)
    }

    pub fn step(&mut self) -> Result<()> {
        let (ahead, previous) = (self.ahead.take(), &self.best.parameters);
        let step = em_step(self.data, ahead.as_ref().unwrap_or(previous), 0.0)?;
        if ahead.is_none() || step.log_likelihood >= self.best.log_likelihood {
            self.streak += 1;
            if self.accelerated {
                let momentum = self.streak as f64 / (self.streak + 2) as f64;
                let floor = self.data.floor;
                self.ahead = Some(extrapolated(previous, &step.parameters, momentum, floor));
            }
            self.best = step;
        } else {
            self.streak /= 4;
        }
        self.scores.push(self.best.log_likelihood);
        Ok(())
    }
}
