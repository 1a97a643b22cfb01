//! The kernels against a sum over every path.

use std::f64::consts::TAU;

use rand::Rng;

use super::*;
use crate::random::stream;
use crate::simd::at_every_level;

struct Case {
    start: Vec<f64>,
    transitions: Vec<f64>,
    means: Vec<f64>,
    variances: Vec<f64>,
    values: Vec<f64>,
    tracks: usize,
}

impl Case {
    fn new(states: usize, tracks: usize, bins: usize) -> Self {
        let mut random = stream(0, (states * tracks) as u64);
        let mut draw =
            |count| (0..count).map(|_| random.random_range(0.1..1.0)).collect::<Vec<_>>();
        let shares =
            |row: &[f64]| row.iter().map(|p| p / row.iter().sum::<f64>()).collect::<Vec<_>>();
        let or_missing = |value: f64| if value < 0.25 { f64::NAN } else { value };
        Self {
            start: shares(&draw(states)),
            transitions: draw(states * states).chunks(states).flat_map(shares).collect(),
            means: draw(states * tracks),
            variances: draw(states * tracks),
            values: draw(bins * tracks).into_iter().map(or_missing).collect(),
            tracks,
        }
    }

    fn model(&self) -> Model<'_> {
        let gaussians = Some(Gaussians { means: &self.means, variances: &self.variances });
        Model { start: &self.start, transitions: &self.transitions, gaussians }
    }

    fn probability(&self, path: &[usize]) -> f64 {
        let steps =
            path.windows(2).map(|pair| self.transitions[pair[0] * self.start.len() + pair[1]]);
        let present = self.values.iter().enumerate().filter(|(_, value)| !value.is_nan());
        let densities = present.map(|(index, value)| {
            let cell = path[index / self.tracks] * self.tracks + index % self.tracks;
            let variance = self.variances[cell];
            (-(value - self.means[cell]).powi(2) / (2.0 * variance)).exp() / (TAU * variance).sqrt()
        });
        self.start[path[0]] * steps.chain(densities).product::<f64>()
    }
}

fn agrees_with_every_path<T: Real>(states: usize, tracks: usize, bins: usize, tolerance: f64) {
    let case = Case::new(states, tracks, bins);
    let paths: Vec<(Vec<usize>, f64)> = (0..states.pow(bins as u32))
        .map(|code| (0..bins).map(|bin| code / states.pow(bin as u32) % states).collect::<Vec<_>>())
        .map(|path| (path.clone(), case.probability(&path)))
        .collect();
    let total: f64 = paths.iter().map(|(_, probability)| probability).sum();
    let (mut expected, mut steps) = (vec![0.0; bins * states], vec![0.0; states * states]);
    for (path, probability) in &paths {
        (0..bins).for_each(|bin| expected[bin * states + path[bin]] += probability / total);
        path.windows(2).for_each(|pair| steps[pair[0] * states + pair[1]] += probability / total);
    }
    let best = &paths.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0;
    let values: Vec<T> = case.values.iter().map(|&value| T::of(value)).collect();
    let chains = Chains::new(&values, tracks, std::iter::once(0..bins).collect()).unwrap();
    at_every_level(|| {
        let sums = moments(case.model(), &chains).unwrap();
        assert!((sums.log_likelihood - total.ln()).abs() < tolerance);
        assert!(sums.transitions.iter().zip(&steps).all(|(a, b)| (a - b).abs() < tolerance));
        let found = posteriors(case.model(), &chains).unwrap();
        assert!(found.iter().zip(&expected).all(|(&a, b)| (a.into() - b).abs() < tolerance));
        let path = viterbi(case.model(), &chains).unwrap();
        assert_eq!(&path.iter().map(|&state| state as usize).collect::<Vec<_>>(), best);
    });
}

#[test]
fn kernels_equal_the_sum_over_every_path() {
    for (states, tracks, bins) in
        [(1, 1, 3), (2, 3, 11), (3, 17, 6), (16, 2, 3), (19, 5, 3), (50, 2, 3)]
    {
        agrees_with_every_path::<f64>(states, tracks, bins, 1e-11);
        agrees_with_every_path::<f32>(states, tracks, bins, 1e-3);
    }
}

#[test]
fn batches_hold_every_bin_once_and_samples_are_spread() {
    let values = vec![0.0; 5003];
    let chains = Chains::new(&values, 1, vec![0..1700, 1700..5003]).unwrap();
    let batches = chains.batches(1000);
    let mut rows: Vec<usize> =
        batches.iter().flat_map(|it| it.spans().to_vec()).flatten().collect();
    rows.sort_unstable();
    assert_eq!((batches.len(), rows), (5, (0..5003).collect()));
    let sample = chains.thinned(600);
    assert!(sample.bins().abs_diff(600) < 24 && sample.spans().last().unwrap().start > 4800);
}

#[test]
fn stepwise_em_ends_near_the_optimum_of_all_batches_and_not_of_one() {
    let mut random = stream(1, 0);
    let mut value = |at: usize| (at / 4 / 30 % 3) as f64 + random.random_range(-1.0..1.0);
    let values: Vec<f64> = (0..4 * 8000).map(&mut value).collect();
    let chains = Chains::new(&values, 4, std::iter::once(0..8000).collect()).unwrap();
    let data = Data { chains, floor: &[1e-8; 4], free_start: false };
    let begin = Parameters {
        start: vec![1.0 / 3.0; 3],
        transitions: vec![1.0 / 3.0; 9],
        means: [[0.3; 4], [0.8; 4], [1.5; 4]].concat(),
        variances: vec![1.0; 12],
    };
    let (top, batches) = (refine(&data, &begin, 100, 1e-4).unwrap().1, data.batches(500));
    let [on_all, on_one] = [&batches[..], &batches[..1]].map(|batches| {
        let found = em::stepwise_em(batches, 0, &begin).unwrap();
        top.log_likelihood - em_step(&data, &found, 0.0).unwrap().log_likelihood
    });
    assert!(0.0 < on_all && on_all < on_one / 5.0, "{on_all} {on_one}");
}
