//! Brings the thresholds' distances onto one scale, and averages them.

use super::ranked::Threshold;
use super::tally::Tally;
use crate::Result;
use crate::bits::Metric;
use crate::interrupt::checkpoint;
use crate::tree::Triangle;

/// Thresholds disagree by about a tenth of their signal for reasons other than sampling, so one
/// gains little from a ratio of signal to sampling variance above this.
const SUFFICIENT_SIGNAL: f64 = 100.0;

/// Distances split into one offset for each library and what is left, which alone decides a tree.
struct Parts {
    offsets: Vec<f64>,
    /// The sum of squares of what is left.
    signal: f64,
}

impl Parts {
    /// Fits `d(i,j) = offset(i) + offset(j)` to the first `size` rows by least squares.
    fn of(values: &[f64], size: usize) -> Self {
        let (mut sums, mut squares) = (vec![0.0; size], 0.0);
        for i in 0..size {
            let row = &values[Triangle::offset(i)..][..i];
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
            let (sum, square) =
                row.iter().fold((0.0, 0.0), |(a, b), value| (a + value, b + value * value));
            sums[i] = sum;
            squares += square;
        }
        let common = sums.iter().sum::<f64>() / (2 * size.saturating_sub(1)).max(1) as f64;
        let offsets: Vec<f64> =
            sums.iter().map(|sum| (sum - common) / size.saturating_sub(2).max(1) as f64).collect();
        let left =
            squares - offsets.iter().zip(&sums).map(|(offset, sum)| offset * sum).sum::<f64>();
        Self { offsets, signal: if size > 3 && left > squares * 1e-12 { left } else { 0.0 } }
    }
}

/// Each threshold's weight, lowered where sampling noise rivals its signal. They sum to 1.
pub(super) fn weights(thresholds: &[Threshold], totals: &[Tally]) -> Vec<f64> {
    let reliability = |threshold: &Threshold, tally: &Tally| {
        let distances = tally.distances(Metric::Hamming, true).ok()?;
        // The binomial variance of the logarithm of a shared fraction.
        let noise =
            distances.values().iter().map(|d| d.exp_m1()).sum::<f64>() / threshold.depth as f64;
        let signal = Parts::of(distances.values(), threshold.members).signal;
        (signal > 0.0).then(|| signal / (signal + SUFFICIENT_SIGNAL * noise))
    };
    let weighted = thresholds
        .iter()
        .zip(totals)
        .map(|(threshold, tally)| threshold.weight * reliability(threshold, tally).unwrap_or(0.0));
    let mut weights: Vec<f64> = weighted.collect();
    if let (true, Some(deepest)) = (weights.iter().all(|&weight| weight == 0.0), weights.last_mut())
    {
        *deepest = 1.0;
    }
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// The weighted mean of the thresholds, with threshold `reference` scaled by `unit`.
///
/// Each threshold is aligned to the one below by a scale and an offset for each library. A pair
/// that does not reach a threshold keeps its value from the last one that it did.
pub(super) fn average(
    thresholds: impl Iterator<Item = Result<Triangle>>,
    weights: &[f64],
    reference: usize,
    unit: f64,
) -> Result<Triangle> {
    let (mut latest, mut offsets, mut mean, mut mean_offsets) = (vec![], vec![], vec![], vec![]);
    let (mut scale, mut reference_scale) = (1.0, 1.0);
    for (index, (threshold, weight)) in thresholds.zip(weights).enumerate() {
        checkpoint()?;
        let threshold = threshold?;
        if index == 0 {
            (latest, offsets) = (threshold.values().to_vec(), vec![0.0; threshold.size()]);
            (mean, mean_offsets) = (vec![0.0; latest.len()], offsets.clone());
        } else {
            let (below, own) = (
                Parts::of(&latest, threshold.size()),
                Parts::of(threshold.values(), threshold.size()),
            );
            if below.signal > 0.0 && own.signal > 0.0 {
                scale = (below.signal / own.signal).sqrt();
            }
            for i in 0..threshold.size() {
                let offset = below.offsets[i] - scale * own.offsets[i];
                offsets[i] = offset;
                let cells =
                    latest[Triangle::offset(i)..].iter_mut().zip(threshold.row(i)).zip(&offsets);
                cells.for_each(|((cell, value), other)| *cell = scale * value + offset + other);
            }
        }
        if index == reference {
            reference_scale = scale;
        }
        for (sums, values) in [(&mut mean, &latest), (&mut mean_offsets, &offsets)] {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    // Taking the offsets out again leaves libraries of equal depth with the plain mean.
    let factor = unit / reference_scale;
    for (i, offset) in mean_offsets.iter().enumerate() {
        let cells = mean[Triangle::offset(i)..][..i].iter_mut().zip(&mean_offsets);
        cells.for_each(|(cell, other)| *cell = (*cell - offset - other) * factor);
    }
    Triangle::new(mean, mean_offsets.len())
}
