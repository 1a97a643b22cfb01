"""Turns a difference along the genome into regions with q-values.

The unit of the test is a whole region, and its null is the regions that differences between
replicates give, as in bump hunting (Jaffe et al. 2012). Nothing takes bins as independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.data.tracks import MAX_GAP_BINS, Tracks
from epiarbor.runtime.arrays import Floats, Ints

CANDIDATE_Z = 2.0
"""A candidate is a run of bins that all differ by more than this many standard errors."""
OUTLYING_Z = 4.0
"""Normal noise reaches this about once in the independent bins of a genome."""
# Beyond the score that noise reaches this often in a genome, counts give way to a fitted tail.
_TAIL_REGIONS = 20


@dataclass(frozen=True)
class Contrast:
    """A difference in each bin, and what noise alone would make of it."""

    difference: Floats
    """As measured. It is NaN in a bin that cannot be tested."""
    scores: Floats
    """The difference after smoothing, in standard errors."""
    standard_error: Floats
    draws: Sequence[Floats]
    """Scores of pure noise. Without any there are no q-values."""
    shares: Sequence[float]
    """The weight of each draw. They add up to 1."""


@dataclass(frozen=True)
class Runs:
    """Stretches of rows."""

    firsts: Ints
    stops: Ints
    areas: Floats
    """By how much the scores exceed the limit, summed, and with their sign."""


def call_regions(
    tracks: Tracks, contrast: Contrast, fdr: float, min_difference: float = 0.0
) -> pl.DataFrame:
    """The regions with a q-value of at most `fdr`, in genome order.

    Without a null, they are the regions that reach `OUTLYING_Z`. The columns are `chrom`, `start`,
    `end`, `difference`, `q_value`, `direction`, `score`, `largest_difference`, `bins`, and `first`
    and `stop`, the region's rows in `tracks`.
    """
    candidates = runs_beyond(tracks, contrast.scores)
    areas = np.abs(candidates.areas)
    if contrast.draws:
        q_values = _q_values(areas, expected_by_chance(areas, *_null_areas(tracks, contrast)))
        is_kept = q_values <= fdr
    else:
        q_values = np.full(len(areas), np.nan)
        outlying = np.r_[0, np.cumsum(np.abs(contrast.scores) >= OUTLYING_Z)]
        is_kept = outlying[candidates.stops] > outlying[candidates.firsts]
    kept = Runs(candidates.firsts[is_kept], candidates.stops[is_kept], candidates.areas[is_kept])
    found = _cores(kept, contrast.difference, min_difference)
    found = found.select(
        "difference",
        pl.Series("q_value", q_values[is_kept], nan_to_null=True),
        pl.Series("direction", np.where(kept.areas > 0, "earlier", "later"), pl.String),
        pl.Series("score", areas[is_kept]),
        pl.exclude("difference"),
    )
    # Smoothing can lend a stretch its neighbour's difference, which it does not have itself.
    found = found.filter(np.sign(kept.areas) * found["difference"].to_numpy() > min_difference)
    places = tracks.bins[found["first"]].with_columns(
        pl.col("chrom").cast(pl.String), end=tracks.bins["end"].gather(found["stop"] - 1)
    )
    return places.hstack(found)


def runs_beyond(tracks: Tracks, scores: Floats) -> Runs:
    """The runs of scores that pass the limit in one direction. They bridge short gaps."""
    rows = np.flatnonzero(~np.isnan(scores))
    excess = np.sign(scores[rows]) * np.maximum(np.abs(scores[rows]) - CANDIDATE_Z, 0)
    signs = np.sign(excess)
    is_first = np.ones(len(rows), np.bool_)
    is_far = np.diff(tracks.positions[rows]) > (MAX_GAP_BINS + 1) * tracks.bin_size
    is_first[1:] = is_far | (signs[1:] != signs[:-1])
    firsts, lasts = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
    areas = np.add.reduceat(excess, firsts)
    is_run = areas != 0
    return Runs(rows[firsts[is_run]], rows[lasts[is_run]] + 1, areas[is_run])


def expected_by_chance(areas: Floats, null_areas: Floats, weights: Floats) -> Floats:
    """How many regions of at least each area noise alone would give."""
    if not len(null_areas):
        # Too few bins to show what noise can do, so no candidate is surprising.
        return np.full(len(areas), float(len(areas)))
    # An area is a height times a width, each with a tail no longer than an exponential one.
    areas, null_areas = np.sqrt(areas), np.sqrt(null_areas)
    order = np.argsort(-null_areas)
    null_areas, weights = null_areas[order], weights[order]
    totals = np.r_[0, np.cumsum(weights)]
    counted = totals[np.searchsorted(-null_areas, -areas, side="right")]
    size = min(int(np.searchsorted(totals, _TAIL_REGIONS)), len(null_areas))
    base = null_areas[size] if size < len(null_areas) else 0.0
    mass = float((null_areas[:size] - base) @ weights[:size])
    # An exponential tail whose rate is known only from so many regions is a Lomax distribution.
    fitted = totals[size] * (1 + np.maximum(areas - base, 0) / mass) ** -totals[size]
    return np.asarray(np.maximum(counted, fitted))


def _null_areas(tracks: Tracks, contrast: Contrast) -> tuple[Floats, Floats]:
    """The areas of the draws' runs, and how many regions of the tested genome each stands for."""
    areas, weights, total = [np.empty(0)], [np.empty(0)], 0.0
    is_tested = np.isfinite(contrast.scores)
    for draw, share in zip(contrast.draws, contrast.shares, strict=True):
        null = np.where(is_tested, draw, np.nan)
        if covered := np.isfinite(null).sum():
            areas.append(np.abs(runs_beyond(tracks, null).areas))
            weights.append(np.full(len(areas[-1]), share * is_tested.sum() / covered))
            total += share
    return np.concatenate(areas), np.concatenate(weights) / (total or 1)


def _q_values(areas: Floats, expected: Floats) -> Floats:
    """The least ratio of expected to found regions, among the cut-offs that keep each region."""
    ascending = np.argsort(areas)
    rates = expected[ascending] / np.arange(len(areas), 0, -1)
    q_values = np.empty(len(areas))
    q_values[ascending] = np.minimum.accumulate(np.minimum(rates, 1))
    return q_values


def _cores(runs: Runs, differences: Floats, least: float) -> pl.DataFrame:
    """The runs without the ends that differ by less than half of their mean, or than `least`.

    Smoothing and correlated noise both carry a run past the place where the switch ends.
    """
    # The runs' measured bins are laid end to end, each run's starting at its `firsts`.
    measured = np.flatnonzero(~np.isnan(differences))
    starts, stops = np.searchsorted(measured, [runs.firsts, runs.stops])
    lengths, signs = stops - starts, np.sign(runs.areas)
    firsts, run_of = np.cumsum(lengths) - lengths, np.repeat(np.arange(len(lengths)), lengths)
    places = np.arange(len(run_of))
    rows = measured[places + (starts - firsts)[run_of]]
    sizes = signs[run_of] * differences[rows]

    def highest(values: Floats) -> Ints:
        is_highest = values == np.maximum.reduceat(values, firsts)[run_of]
        return np.asarray(np.maximum.reduceat(places * is_highest, firsts))

    means = np.add.reduceat(sizes, firsts) / lengths
    gains = sizes - np.maximum(means / 2, least)[run_of]
    sums, peaks = np.cumsum(gains), highest(sizes)
    lefts = highest(np.where(places <= peaks[run_of], gains - sums, -np.inf))
    rights = highest(np.where(places >= peaks[run_of], sums, -np.inf))
    is_inside = (lefts[run_of] <= places) & (places <= rights[run_of])
    counts = rights - lefts + 1
    return pl.DataFrame(
        {
            "difference": signs * np.add.reduceat(sizes * is_inside, firsts) / counts,
            "largest_difference": signs * sizes[peaks],
            "bins": counts,
            "first": rows[lefts],
            "stop": rows[rights] + 1,
        }
    )
