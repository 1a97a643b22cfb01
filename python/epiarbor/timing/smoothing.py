"""Loess along the genome, with the span in bases, as Repli-seq protocols use it."""

from dataclasses import replace

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import map_in_order

# A span of four bins weighs only three, through which a parabola passes exactly.
_UNSMOOTHED_BINS = 4
_MOST_BINS = 2000
# Keeps the fit defined where a bin has under two neighbours, and then leaves its value as it is.
_RIDGE = 1e-10


def smoothed(tracks: Tracks, span: int | None) -> Tracks:
    """The tracks after loess with this span in bases, or as they are without one."""
    if span is None:
        return tracks
    if not _UNSMOOTHED_BINS < span / tracks.bin_size <= _MOST_BINS:
        raise InputError(
            f"--smooth {span}: the span is in bases, and must cover more than {_UNSMOOTHED_BINS} "
            f"bins of {tracks.bin_size:,} bp and at most {_MOST_BINS:,}. Six bins are usual: "
            f"--smooth {6 * tracks.bin_size}."
        )
    profiles = map_in_order(
        lambda profile: loess(profile, tracks.positions, tracks.bin_size, span),
        list(tracks.values.T),
        "Smoothing",
    )
    note = f"The tracks were smoothed by loess, with a span of {span:,} bp."
    return replace(tracks, values=np.column_stack(profiles), notes=(*tracks.notes, note))


def loess(profile: Floats, positions: Ints, bin_size: int, span: int) -> Floats:
    """At each bin, the parabola that fits the bins within half a span, with tricube weights.

    This is Cleveland's (1979) local regression. A missing bin has no weight, and stays missing.
    """
    is_present = ~np.isnan(profile)
    x0, x1, x2, x3, x4 = _moments(is_present.astype(np.float64), positions, bin_size, span, 5)
    y0, y1, y2 = _moments(np.nan_to_num(profile), positions, bin_size, span, 3)
    # Cramer's rule for the intercept of the normal equations.
    first = (x2 + _RIDGE) * (x4 + _RIDGE) - x3 * x3
    second = x2 * x3 - x1 * (x4 + _RIDGE)
    third = x1 * x3 - x2 * (x2 + _RIDGE)
    determinant = np.where(is_present, x0 * first + x1 * second + x2 * third, np.nan)
    return np.asarray((y0 * first + y1 * second + y2 * third) / determinant)


def local_mean(profile: Floats, positions: Ints, bin_size: int, span: int) -> Floats:
    """As `loess`, with a constant for the parabola. It blurs more, but never overshoots a step."""
    is_present = ~np.isnan(profile)
    (weights,) = _moments(is_present.astype(np.float64), positions, bin_size, span, 1)
    (sums,) = _moments(np.nan_to_num(profile), positions, bin_size, span, 1)
    return np.asarray(sums / np.where(is_present, weights, np.nan))


def _moments(values: Floats, positions: Ints, bin_size: int, span: int, count: int) -> list[Floats]:
    """Around each bin, the weighted sums of the values times each power of their offsets."""
    half = span / (2 * bin_size)
    reach = int(np.ceil(half)) - 1
    offsets = np.arange(-reach, reach + 1) / half
    tricube = (1 - np.abs(offsets) ** 3) ** 3
    # An even grid, on which gaps and chromosome ends are just too wide to see across.
    steps = np.minimum(np.diff(positions, prepend=positions[0]) // bin_size, reach + 1)
    places = np.cumsum(steps)
    padded = np.zeros(places[-1] + 1 + 2 * reach)
    padded[places + reach] = values
    return [np.correlate(padded, tricube * offsets**power)[places] for power in range(count)]
