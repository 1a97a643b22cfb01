"""Peaks, counts and signal as readings of one hidden level.

Levels are the whole numbers from 0. A library's reading of a region is a code that stands for an
interval on their scale. The lowest is open below, so an absent peak or a count of 0 says only that
the level was under what the library can see.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.matrix_values import Values
from epiarbor.runtime.arrays import Bytes, Floats, Floats32

Kind = Literal["ranks", "amounts", "signed", "calls"]

LEVELS_PER_DOUBLING = 2
_CODES_PER_LEVEL = 2
# Amounts are log2(x + 0.1) of the mean region's, so that changes among near-zeros are no changes.
_PSEUDOCOUNT = 0.1
# A peak's height falls about as the square of its rank, counted from before the first.
_LEVELS_PER_HALVED_RANK, RANK_OFFSET = 2 * LEVELS_PER_DOUBLING, 0.25
# The level 0 of peaks is for regions that are off. It lies this far below the weakest of any.
_OFF_GAP = 2
_FEWEST_LEVELS = 4
_BACKGROUND_QUANTILE, _STRONG_QUANTILE, _TOP_QUANTILE = 0.05, 0.75, 0.998
_SAMPLED_REGIONS = 20_000


@dataclass(frozen=True)
class Readings:
    """What each library saw of each region."""

    kind: Kind
    codes: Bytes
    """By library and region."""
    edges: Floats
    """By library, the bounds of its codes in levels, from minus to plus infinity."""
    n_levels: int
    first_present: int = 2
    """A region counts as present from this level up."""
    step: float = 1 / LEVELS_PER_DOUBLING
    """One level in the units of an effect: log2, or those of signed values."""
    counting_variance: Floats | float = 0.0
    """By library and level, the variance in levels that is due to counting few reads."""

    @cached_property
    def shares(self) -> Floats:
        """By library, the share of regions with each code."""
        n_codes = self.edges.shape[1] - 1
        tallies = np.array([np.bincount(row, minlength=n_codes) for row in self.codes])
        return tallies / max(self.codes.shape[1], 1)

    @property
    def are_peaks(self) -> bool:
        """Whether code 0 is the absence of a call, and level 0 a region that is off."""
        return self.kind in ("ranks", "calls")


def readings_of(matrix: PeakMatrix) -> Readings:
    """Uses the most that a matrix holds: its values, or else its ranks, or else its calls."""
    values = matrix.values
    if values is not None and values.kind == "timing":
        return _signed(values.array)
    if values is not None and values.kind != "binary":
        return _amounts(_linear(values))
    return _calls(matrix) if matrix.ranking is None else _ranks(matrix)


def _inner_edges(n_levels: int) -> Floats:
    return np.arange(1, _CODES_PER_LEVEL * n_levels) / _CODES_PER_LEVEL


def _open_ended(inner: Floats) -> Floats:
    return np.pad(inner, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))


def _enough_levels(top: float) -> int:
    return int(np.clip(np.ceil(top) + 1, _FEWEST_LEVELS, _core.history.LEVELS))


@dataclass(frozen=True)
class _RankScale:
    """Equal ranks are equal levels in all libraries, so depth only moves the lowest edge."""

    offset: float
    last: float

    @classmethod
    def of(cls, matrix: PeakMatrix) -> _RankScale:
        offset = RANK_OFFSET * max(float(np.median(matrix.counts)), 1)
        return cls(offset, matrix.counts.max() + offset)

    @property
    def n_levels(self) -> int:
        return _enough_levels(float(self.level_of(np.zeros(1))[0]))

    def level_of(self, rank: Floats) -> Floats:
        level: Floats = _OFF_GAP + _LEVELS_PER_HALVED_RANK * np.log2(
            self.last / (rank + self.offset)
        )
        return level

    def rank_at(self, level: Floats) -> Floats:
        return self.last / 2 ** ((level - _OFF_GAP) / _LEVELS_PER_HALVED_RANK) - self.offset


def _ranks(matrix: PeakMatrix) -> Readings:
    scale, depths = _RankScale.of(matrix), matrix.counts
    bounds = scale.rank_at(_inner_edges(scale.n_levels))
    # By library, how many of its peaks lie above each edge. All lie above the first.
    above = np.rint(bounds).clip(0, depths[:, None]).astype(np.int64)
    codes = np.zeros(matrix.shape, np.uint8)
    strongest_first = np.arange(above.shape[1], 0, -1, dtype=np.uint8)
    for row, ranked, counts in zip(codes, matrix.ranking or (), above, strict=True):
        row[ranked] = np.repeat(strongest_first, np.diff(counts[::-1], prepend=0))
    edges = np.where(above > 0, scale.level_of(above.astype(np.float64)), np.inf)
    return Readings("ranks", codes, _open_ended(edges), scale.n_levels)


def _calls(matrix: PeakMatrix) -> Readings:
    """A call is a rank of which only the bound is known: the library's number of peaks."""
    scale = _RankScale.of(matrix)
    edges = scale.level_of(matrix.counts.astype(np.float64))
    # Weaker levels than most libraries can call are hardly told from a region that is off.
    first_present = min(int(np.ceil(np.median(edges))), scale.n_levels - 1)
    codes = matrix.to_numpy().view(np.uint8)
    return Readings("calls", codes, _open_ended(edges[:, None]), scale.n_levels, first_present)


def _linear(values: Values) -> Floats32:
    if values.kind == "logarithmic":
        amounts: Floats32 = np.exp2(values.array - values.array.max())
        return amounts
    return values.array


def _sampled(array: Floats32) -> Floats:
    return array[:, :: max(1, array.shape[1] // _SAMPLED_REGIONS)].astype(np.float64)


def _amounts(amounts: Floats32) -> Readings:
    """Each library loses its background, and is scaled to the others on the strong regions."""
    sample = _sampled(amounts)
    backgrounds = np.quantile(sample, _BACKGROUND_QUANTILE, axis=1, keepdims=True)
    signal = (sample - backgrounds).clip(0)
    sizes = _sizes(signal)

    def level_of(relative: Floats) -> Floats:
        doublings: Floats = np.log2(1 + relative.clip(-_PSEUDOCOUNT / 2) / _PSEUDOCOUNT)
        return LEVELS_PER_DOUBLING * doublings

    def relative_at(level: Floats) -> Floats:
        return _PSEUDOCOUNT * (2 ** (level / LEVELS_PER_DOUBLING) - 1)

    n_levels = _enough_levels(float(np.quantile(level_of(signal / sizes), _TOP_QUANTILE)))
    bounds = backgrounds + sizes * relative_at(_inner_edges(n_levels))
    # Edges move halfway between two whole numbers of reads, whatever one read was scaled to.
    lowest, read = sample.min(axis=1, keepdims=True), _one_read(sample)
    bounds = lowest + read * (np.ceil((bounds - lowest) / read) - 0.5)
    codes = _binned(amounts, bounds)

    relative = relative_at(np.arange(n_levels, dtype=np.float64))
    reads = (backgrounds + sizes * relative) / read
    slopes = LEVELS_PER_DOUBLING / np.log(2) * read / sizes / (relative + _PSEUDOCOUNT)
    edges = _open_ended(level_of((bounds - backgrounds) / sizes))
    return Readings("amounts", codes, edges, n_levels, 4, counting_variance=slopes**2 * (reads + 1))


def _sizes(signal: Floats) -> Floats:
    """Each library's amount in a region of mean strength, as a column.

    Libraries are compared where most are strong, so that one with many regions of its own does
    not seem to have lost the shared ones.
    """
    means = signal.mean(axis=1, keepdims=True)
    means[means == 0] = 1
    typical = np.log(signal / means + _PSEUDOCOUNT).mean(axis=0)
    is_strong = typical >= np.quantile(typical, _STRONG_QUANTILE)
    factors = (signal / means + _PSEUDOCOUNT)[:, is_strong].mean(axis=1, keepdims=True)
    sizes: Floats = means * factors / np.median(factors)
    return sizes


def _one_read(sample: Floats) -> Floats:
    """The gap between each library's two lowest values, as a column. For raw counts it is 1."""
    above = sample - sample.min(axis=1, keepdims=True)
    gaps = np.where(above > 0, above, np.inf).min(axis=1, keepdims=True)
    # The lowest values of a deep library are too rare to be neighbours.
    return np.where(np.isinf(gaps) | (sample == np.rint(sample)).all(), 1.0, gaps)


def _signed(values: Floats32) -> Readings:
    """The levels span the values evenly. Libraries are taken to be on one scale already."""
    low, high = np.quantile(_sampled(values), [1 - _TOP_QUANTILE, _TOP_QUANTILE])
    n_levels = _core.history.LEVELS
    step = float(high - low) / (n_levels - 1) or 1.0
    edges = np.tile(_inner_edges(n_levels), (len(values), 1))
    first_present = int(np.clip(np.ceil(-low / step), 0, n_levels))
    codes = _binned(values, low + step * edges)
    return Readings("signed", codes, _open_ended(edges), n_levels, first_present, step)


def _binned(values: Floats32, bounds: Floats) -> Bytes:
    """By library and region, how many of the library's bounds the value reaches."""
    codes = np.zeros(values.shape, np.uint8)
    for row, numbers, limits in zip(codes, values, bounds.astype(np.float32), strict=True):
        # A few dozen passes of comparisons are quicker than a search for each value.
        for limit in limits:
            row += (numbers >= limit).view(np.uint8)
    return codes
