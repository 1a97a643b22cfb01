"""From libraries to what the model reads of the sampled nodes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.libraries import Libraries
from epiarbor.phylo.changes.noise import Noise
from epiarbor.runtime.arrays import Floats, Floats32, UInts32

_REPEAT_SIZE = 2
"""A change of counts or signal must hold in a repeat with this many times the libraries."""


@dataclass(frozen=True)
class Readings:
    """Arrays with a row for each reading of a node, and a column for each region."""

    values: Floats32
    """The level that was read, or its limit. NaN is missing."""
    variances: Floats32
    sides: NDArray[np.int8]
    """-1 or 1 where the level is only known to be below or above the value, and else 0."""
    noise: Floats32
    """The variance that a change must stand out from: that of a repeat of the reading."""


@dataclass(frozen=True)
class ValueReader:
    """Reads counts, signal or timing: a row for each cell type."""

    homes: UInts32
    variances: Floats
    """Each library's typical noise."""
    noise: Noise

    @classmethod
    def fitted(cls, libraries: Libraries, design: Design, homes: UInts32) -> ValueReader:
        noise = Noise.fitted(libraries, design)
        variances = np.median(noise.variances(noise.corrected(libraries.levels)), axis=1)
        return cls(homes[design.members.argmax(axis=1)], variances.astype(np.float64), noise)

    def read(self, libraries: Libraries) -> Readings:
        """Each cell type's weighted mean level."""
        levels, design = self.noise.corrected(libraries.levels), self.noise.design
        variances, is_known = self.noise.variances(levels), ~np.isnan(levels)
        is_read = design.members @ is_known > 0
        # A cell type without any level gets the variance that it would have had.
        is_used = is_known | ~is_read[design.members.argmax(axis=0)]
        weights = is_used * self.noise.responses**2 / variances
        totals = design.members @ weights
        means = design.members @ np.where(is_known, levels * weights, 0) / totals
        means[~is_read] = np.nan
        noise = design.inflation * (design.members @ (weights**2 * variances)) / totals**2
        return Readings(means, noise, np.zeros(means.shape, np.int8), noise / _REPEAT_SIZE)


@dataclass(frozen=True)
class PeakReader:
    """Reads ranks or calls: a row for each library, because each has a limit of its own."""

    homes: UInts32
    variances: Floats
    margins: Floats
    """For calls, the variance that a change next to each library must stand out from."""
    design: Design

    def read(self, libraries: Libraries) -> Readings:
        assert libraries.limits is not None
        levels, sides = libraries.levels, libraries.sides()
        values = self.design.adjusted(levels) + np.where(sides == 0, 0, libraries.limits - levels)
        variances = np.repeat(self.variances.astype(np.float32)[:, None], levels.shape[1], axis=1)
        deepest = float(libraries.limits.min()) if libraries.kind == "ranks" else np.inf
        for members in self.design.members[self.design.members.sum(axis=1) > 1] > 0:
            variances[members] += _conflicts(values[members], sides[members], deepest) ** 2
        if libraries.kind == "ranks":
            return Readings(values, variances, sides, variances)
        margins = np.broadcast_to(self.margins.astype(np.float32)[:, None], values.shape)
        return Readings(values, variances, sides, margins)


def _conflicts(values: Floats32, sides: NDArray[np.int8], deepest: float) -> Floats32:
    """How far a peak of one replicate stands above what another, which lacks it, can see.

    False calls and missed peaks are more common than normal noise allows. A call without a
    strength is taken to be one standard deviation above its limit. A peak that no replicate
    confirms is measured from the `deepest` limit, however little the others can see.
    """
    highest = np.fmax.reduce(np.where(sides >= 0, values + sides, -np.inf), axis=0)
    lowest = np.fmin.reduce(np.where(sides < 0, values, np.inf), axis=0)
    lowest = np.where((sides >= 0).sum(axis=0) == 1, np.minimum(lowest, deepest), lowest)
    return np.asarray(np.fmax(highest - lowest, 0))
