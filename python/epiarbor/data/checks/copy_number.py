"""Long stretches of the genome that are shifted one way in a cell type, as by copy number."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from epiarbor.data.covariates import filled, indicators
from epiarbor.data.levels import steadiness
from epiarbor.runtime.arrays import Floats, Floats32, Ints

SCHEMA = pl.Schema(
    {
        "sample": pl.String,
        "chrom": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "offset": pl.Float64,
    }
)
_WINDOWS, _FEWEST_WINDOWS, _FEWEST_REGIONS = 2000, 50, 25
_LEAST_OFFSET = 0.35
"""In log2. A third copy gives 0.58."""
_LEAST_BASES = 20_000_000
"""A locus of one cell type can be long, so a shorter stretch must be shifted by as much more."""
_MOSTLY = 0.85
"""And this share of its regions must be shifted, where a locus leaves its shared regions alone."""
_SHORTEST = 3_000_000
_LEAST_SCORE = 6.0
_FEWEST_IN_STRETCH, _PIECES = 3, 3
_REMEASUREMENTS = 3
_CONCENTRATION_STEPS, _TYPICAL_SHARE = 8, 0.7


def long_offsets(
    values: Floats32, samples: pl.DataFrame, regions: pl.DataFrame, are_amounts: bool = False
) -> pl.DataFrame:
    """The shifted stretches, with a row for each library of their cell type.

    Args:
        values: Libraries by regions in genome order: log2 levels, or else linear amounts.
        samples: The libraries' `sample` and `cell_type`.
        regions: The columns `chrom`, `start` and `end`.
        are_amounts: Whether the values are linear. Their sums stay unbiased where reads are few.
    """
    # A cell type that is missing in a stretch would upset what it predicts of the others.
    is_complete = ~np.isnan(values.sum(axis=0))
    if 0.5 < is_complete.mean() < 1:
        values, regions = values[:, is_complete], regions.filter(is_complete)
    codes, cell_types = regions["chrom"].rle_id().to_numpy(), samples["cell_type"]
    types, members = cell_types.unique().sort(), indicators(cell_types)
    averaging = (members / members.sum(axis=0)).T
    shares = _shared(values, averaging) if are_amounts else np.ones(len(codes), np.float32)
    firsts = _window_starts(codes, shares)
    if len(firsts) < _FEWEST_WINDOWS or len(types) < 2:
        return pl.DataFrame(schema=SCHEMA)
    starts = regions["start"].to_numpy()[firsts]
    ends = np.maximum.reduceat(regions["end"].to_numpy(), firsts)
    weights, says = _weights(values) if are_amounts else (shares, shares)
    means = filled(_window_means(values, weights, firsts, are_amounts), cell_types)
    profiles, precision = _robust_fit(averaging @ means)
    bounds, rows = np.r_[firsts, len(codes)], []
    for row, first, stop, offset in _stretches(profiles, precision, codes[firsts], starts, ends):
        contrast = precision[row] / precision[row, row] @ averaging
        baseline = np.median(contrast @ means)
        # The weights favour regions that the shift made alike, so they are taken again without it.
        inside, windows = (
            values[:, bounds[first] : bounds[stop]],
            firsts[first:stop] - firsts[first],
        )
        for _ in range(_REMEASUREMENTS if are_amounts else 0):
            even = (inside / 2 ** (offset * members[:, [row]])).astype(np.float32)
            again = _window_means(inside, _weights(even)[0], windows, are_amounts)
            offset = float(np.median(contrast @ filled(again, cell_types)) - baseline)
        around = np.arange(bounds[max(first - 1, 0)], bounds[min(stop + 1, len(firsts))])
        around = around[codes[around] == codes[firsts[first]]]
        near = values[:, around]
        # 1 in a region that is shifted by the offset, and 0 in one that is not.
        shifts = (contrast @ (np.log2(near + 0.05) if are_amounts else near) - baseline) / offset
        votes = ~np.isnan(shifts) * says[around]
        part = _best_run(votes * (np.nan_to_num(shifts) - 0.5), len(around) // 2)
        is_short = ends[stop - 1] - starts[first] < _LEAST_BASES
        if is_short and votes[part] @ (shifts[part] > 0.5) < _MOSTLY * votes[part].sum():
            continue
        # What reaches a chromosome's last window is taken to reach its end.
        low = around[0] if around[0] == bounds[first] else around[part][0]
        high = around[-1] if around[-1] < bounds[stop] else around[part][-1]
        place = regions["chrom"][int(low)], regions["start"][int(low)], regions["end"][int(high)]
        libraries = samples.filter(cell_type=types[row])["sample"]
        rows += [(sample, *place, round(offset, 3)) for sample in libraries]
    return pl.DataFrame(rows, SCHEMA, orient="row").sort("sample", "chrom", "start")


def _best_run(scores: Floats, middle: int) -> slice:
    """The run through the middle that has the highest sum."""
    sums = np.r_[0, np.cumsum(scores)]
    return slice(int(sums[: middle + 1].argmin()), middle + 1 + int(sums[middle + 1 :].argmax()))


def _shared(amounts: Floats32, averaging: Floats) -> Floats32:
    """From 0 to 1, how plainly each region is open in nine cell types of ten."""
    of_types = averaging.astype(np.float32) @ np.nan_to_num(amounts)
    least = np.sort(of_types, axis=0)[len(of_types) // 10]
    return np.asarray((least / (least + 1)) ** 2)


def _weights(amounts: Floats32) -> tuple[Floats32, Floats32]:
    """Each region's weight in a sum of amounts, and what it then adds to the sum.

    A cell type has its own regions in long runs, so the strong and steady ones must decide.
    """
    usual, steady = steadiness(amounts)
    return usual * steady**2, (usual * steady) ** 2


def _window_starts(codes: Ints, shares: Floats32) -> Ints:
    """The first region of each window. Windows are of one chromosome, and of about equal shares."""
    before = np.r_[0, np.cumsum(shares + 1e-6, dtype=float)]
    size = before[-1] * max(_FEWEST_REGIONS / len(codes), 1 / _WINDOWS)
    bounds = before[[0, *np.flatnonzero(np.diff(codes)) + 1, len(codes)]]
    marks = [
        np.linspace(low, high, max(int((high - low) / size), 1), endpoint=False)
        for low, high in pairwise(bounds)
    ]
    return np.unique(np.searchsorted(before, np.concatenate(marks), "right") - 1)


def _window_means(values: Floats32, weights: Floats32, firsts: Ints, are_amounts: bool) -> Floats32:
    means = np.empty((len(values), len(firsts)), np.float32)
    with np.errstate(invalid="ignore"):
        for mean, row in zip(means, values, strict=True):
            sums = np.add.reduceat(np.nan_to_num(row) * weights, firsts)
            mean[:] = sums / np.add.reduceat(~np.isnan(row) * weights, firsts)
    return np.log2(means + 0.02) if are_amounts else means


def _stretches(
    profiles: Floats, precision: Floats, codes: Ints, starts: Ints, ends: Ints
) -> Iterator[tuple[int, int, int, float]]:
    """Takes out the plainest stretch, until none is left: its row, its windows and its offset."""
    # Row i of this, times the profiles, is what the other cell types do not predict of type i.
    unexplained = precision / precision.diagonal()[:, None]
    noise = _noise_by_length(unexplained @ profiles)
    bounds = [0, *np.flatnonzero(np.diff(codes)) + 1, len(codes)]
    for low, high in pairwise(bounds):
        first, last = np.triu_indices(high - low, _FEWEST_IN_STRETCH - 1)
        bases = ends[low + last] - starts[low + first]
        first, stop, bases = (each[bases >= _SHORTEST] for each in (first, last + 1, bases))
        least = _LEAST_OFFSET * np.maximum(_LEAST_BASES / bases, 1)
        least = np.maximum(least, _LEAST_SCORE * noise[:, stop - first - 1])
        own = profiles[:, low:high].copy()
        is_free = np.ones((len(own), len(first)), bool)
        while True:
            residuals = unexplained @ own
            sums = np.pad(residuals.cumsum(axis=1), ((0, 0), (1, 0)))
            means = (sums[:, stop] - sums[:, first]) / (stop - first)
            scores = means**2 * np.outer(precision.diagonal(), stop - first)
            scores *= (np.abs(means) > least) & is_free
            if not scores.any():
                break
            row, best = np.unravel_index(scores.argmax(), scores.shape)
            part, offset = slice(first[best], stop[best]), float(means[row, best])
            is_free[row] &= (stop <= part.start) | (first >= part.stop)
            # Copy number moves all of a stretch. A locus of one cell type moves a part of it far.
            pieces = np.array_split(residuals[row, part] / offset, _PIECES)
            if min(map(np.median, pieces)) > 0.5:
                # Only its plainest piece may have passed, so it is followed as far as it goes.
                votes = (residuals[row] / offset - 0.5).clip(-0.5, 0.5)
                part = _best_run(votes, int(part.start + part.stop) // 2)
                offset = float(np.median(residuals[row, part]))
                is_free[row] &= (stop <= part.start) | (first >= part.stop)
                own[row, part] -= offset
                yield int(row), int(low + part.start), int(low + part.stop), offset


def _robust_fit(profiles: Floats) -> tuple[Floats, Floats]:
    """The centred profiles, and their inverse covariance over the windows that fit it best.

    These are the concentration steps of the minimum covariance determinant estimator.
    """
    is_typical = np.ones(profiles.shape[1], bool)
    for _ in range(_CONCENTRATION_STEPS):
        centred = profiles - profiles[:, is_typical].mean(axis=1, keepdims=True)
        covariance = np.cov(centred[:, is_typical])
        ridge = (
            len(profiles)
            / is_typical.sum()
            * np.linalg.eigvalsh(covariance)[len(profiles) // 2 - 1]
            + 1e-4
        )
        precision = np.linalg.inv(covariance + ridge * np.eye(len(profiles)))
        distances = (centred * (precision @ centred)).sum(axis=0)
        is_typical = distances <= np.quantile(distances, _TYPICAL_SHARE)
    return centred, precision


def _noise_by_length(residuals: Floats) -> Floats:
    """For each row, the robust spread of the mean of 1, 2, ... neighbouring windows."""
    sums = np.pad(residuals.cumsum(axis=1), ((0, 0), (1, 0)))
    lengths = np.array([1, 2, 4, 8, 16])
    spreads = [
        1.4826 * np.median(np.abs(sums[:, length:] - sums[:, :-length]), axis=1) / length
        for length in lengths
    ]
    # Beyond the longest, noise is taken to fall more slowly than that of independent windows.
    every = np.arange(1, residuals.shape[1] + 1)
    beyond = np.maximum(every / lengths[-1], 1) ** -0.25
    return np.array([np.interp(every, lengths, own) * beyond for own in np.transpose(spreads)])
