"""How a library's code follows from the level of its cell type."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from epiarbor.commands.ancestors.model.readings import Readings
from epiarbor.runtime.arrays import Bools, Floats

# Standard deviations in levels. Only replicates can show that a library is noisier than the
# replicates of real studies; in a lone library, what is beyond that counts as change.
_LEAST_SPREAD, _MOST_SPREAD = 0.2, 2.4
_MOST_LONE_SPREAD = {"ranks": 1.2, "calls": 1.2, "amounts": 0.8, "signed": 0.8}
# The chance that a reading has nothing to do with the level, and that any peak is missed.
_OUTLIERS, _LONE_OUTLIERS, _DROPOUTS = 1e-3, 1e-5, 4e-3
# False calls are spread evenly over a library's weak calls, or their weakest half, and so on.
_WEAKEST_PARTS = np.array([1, 1 / 2, 1 / 4, 1 / 8])
_SMOOTHED_LEVELS = 1.5
_PRIOR_INFORMATION = 20
_LONGEST_STEP = 0.3


def normalized(weights: Floats) -> Floats:
    """Scaled to a sum of 1 along the last axis."""
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def hastened(old: Floats, counts: Floats) -> Floats:
    """A step of EM for a mixture's weights, lengthened because plain steps creep."""
    return normalized(old * (normalized(counts) / old) ** 1.7)


@dataclass(frozen=True)
class Scatter:
    """A reading is the level plus normal noise, whose spread varies smoothly with the level.

    For peaks, a region that is off gives no call, or else a false one among the library's weak.
    """

    readings: Readings
    spreads: Floats
    """By library and level, the standard deviation."""
    most_spreads: Floats
    outliers: Floats
    """By library and code, a chance that is added at every level."""
    off_patterns: Floats
    """By library, pattern and code, what a region that is off may give. The last is no call."""
    off_weights: Floats

    @classmethod
    def initial(cls, readings: Readings, is_lone: Bools) -> Self:
        """`is_lone` says which libraries have no replicate."""
        lone = np.sqrt(_MOST_LONE_SPREAD[readings.kind] ** 2 + readings.counting_variance)
        most = np.where(is_lone[:, None], np.minimum(lone, _MOST_SPREAD), _MOST_SPREAD)
        spreads = np.full((len(is_lone), readings.n_levels), 0.7)
        outliers = readings.shares * np.where(is_lone, _LONE_OUTLIERS, _OUTLIERS)[:, None]
        if readings.are_peaks:
            outliers[:, 0] = _DROPOUTS
        weights = normalized(np.tile([1.0] * len(_WEAKEST_PARTS) + [96.0], (len(is_lone), 1)))
        return cls(readings, spreads, most, outliers, _off_patterns(readings.shares), weights)

    def chances(self) -> Floats:
        """By library, code and level."""
        chances: Floats = np.diff(_normal_cdf(self._scores()), axis=1)
        if self.readings.are_peaks:
            chances[:, :, 0] = np.einsum("lp,lpc->lc", self.off_weights, self.off_patterns)
        return chances + self.outliers[:, :, None] + 1e-9

    def refitted(self, seen: Floats, chances: Floats) -> Self:
        """One step of Fisher scoring, from the expected regions by library, code and level."""
        scores = self._scores()
        slopes = -np.diff(scores * np.exp(-(scores**2) / 2), axis=1) / np.sqrt(2 * np.pi) / chances
        if self.readings.are_peaks:
            slopes[:, :, 0] = 0
        levels = np.arange(self.readings.n_levels)
        nearby = normalized(np.exp(-(((levels[:, None] - levels) / _SMOOTHED_LEVELS) ** 2) / 2))
        gradient = np.einsum("lck,jk->lj", seen * slopes, nearby)
        information = np.einsum("lck,jk->lj", seen * slopes**2, nearby) + _PRIOR_INFORMATION
        steps = (gradient / information).clip(-_LONGEST_STEP, _LONGEST_STEP)
        spreads = (self.spreads * np.exp(steps)).clip(_LEAST_SPREAD, self.most_spreads)

        by_pattern = np.einsum("lc,lpc->lp", (seen / chances)[:, :, 0], self.off_patterns)
        weights = hastened(self.off_weights, by_pattern * self.off_weights + 0.1)
        return replace(self, spreads=spreads, off_weights=weights)

    def typical_spreads(self, regions: Floats) -> Floats:
        """Each library's spread where regions are present, from their number at each level."""
        present = slice(self.readings.first_present if self.readings.kind != "signed" else 0, None)
        typical: Floats = np.average(self.spreads[:, present], 1, regions[:, present] + 1e-9)
        return typical

    def _scores(self) -> Floats:
        """By library, edge and level, how many standard deviations the edge is above it."""
        distances = self.readings.edges[:, :, None] - np.arange(self.readings.n_levels)
        return (distances / self.spreads[:, None, :]).clip(-30, 30)


def _normal_cdf(scores: Floats) -> Floats:
    # Loading SciPy's would take longer than the whole fit.
    tails = map(math.erfc, (-scores / math.sqrt(2)).ravel().tolist())
    doubled: Floats = np.fromiter(tails, float, scores.size).reshape(scores.shape)
    return doubled / 2


def _off_patterns(shares: Floats) -> Floats:
    """Calls are weak past the middle of the library, or of the typical one if it is deeper."""
    called = shares[:, 1:].sum(axis=1, keepdims=True).clip(1e-9)
    weak = called - np.minimum(called, np.median(called)) / 2
    up_to = np.cumsum(shares, axis=1) - shares[:, :1]
    reached = (up_to[:, None, :] / weak[:, None, :] / _WEAKEST_PARTS[:, None]).clip(0, 1)
    no_call = np.zeros_like(shares)[:, None, :]
    no_call[:, :, 0] = 1
    return np.concatenate([np.diff(reached, axis=2, prepend=0), no_call], axis=1)
