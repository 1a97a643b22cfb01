"""From libraries to what the model reads of the sampled nodes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor.data.covariates import filled
from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.libraries import Libraries
from epiarbor.phylo.changes.noise import Noise
from epiarbor.phylo.changes.sharing import Sharing
from epiarbor.runtime.arrays import Floats, Floats32, UInts32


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
    sharing: Sharing

    @classmethod
    def fitted(cls, libraries: Libraries, design: Design, homes: UInts32) -> ValueReader:
        noise = Noise.fitted(libraries, design)
        variances = np.median(noise.variances(noise.corrected(libraries.levels))[0], axis=1)
        means, errors, _ = _cell_types(noise, libraries)
        sharing = Sharing.fitted(_filled(means), errors)
        return cls(homes[design.members.argmax(axis=1)], variances, noise, sharing)

    def read(self, libraries: Libraries) -> Readings:
        means, noise, added = _cell_types(self.noise, libraries)
        values, variances = self.sharing.denoised(_filled(means), noise)
        values[np.isnan(means)] = np.nan
        return Readings(values, variances, np.zeros(values.shape, np.int8), noise + added)


@dataclass(frozen=True)
class PeakReader:
    """Reads ranks or calls: a row for each library, because each has a limit of its own."""

    homes: UInts32
    variances: Floats
    margins: Floats
    design: Design

    def read(self, libraries: Libraries) -> Readings:
        assert libraries.limits is not None
        levels, sides = libraries.levels, libraries.sides()
        values = self.design.adjusted(levels) + np.where(sides == 0, 0, libraries.limits - levels)
        variances, noise = (
            np.repeat(each.astype(np.float32)[:, None], levels.shape[1], axis=1)
            for each in (self.variances, self.margins)
        )
        for members in self.design.members[self.design.members.sum(axis=1) > 1] > 0:
            variances[members] += _conflicts(values[members], sides[members]) ** 2
        return Readings(values, variances, sides, variances if libraries.kind == "ranks" else noise)

def _conflicts(values: Floats32, sides: NDArray[np.int8]) -> Floats32:
    """How far a peak of one replicate stands above what another, which lacks it, can see.

    False calls and missed peaks are more common than normal noise allows. A call without a
    strength is taken to be one standard deviation above its limit.
    """
    highest = np.fmax.reduce(np.where(sides >= 0, values + sides, -np.inf), axis=0)
    lowest = np.fmin.reduce(np.where(sides < 0, values, np.inf), axis=0)
    return np.asarray(np.fmax(highest - lowest, 0))


def _cell_types(noise: Noise, libraries: Libraries) -> tuple[Floats32, ...]:
    """Each cell type's weighted mean level and its variance. Without a level, the mean is NaN.

    Last comes what a repeat adds to that variance. The noise of replicates beyond counting is shared
    by regions, so it passes for signal in part and counts twice. What a neighbour shows is an upper
    bound, and counts half.
    """
    levels, members = noise.corrected(libraries.levels), noise.design.members
    variances, trend = noise.variances(levels)
    weights = 1 / variances
    is_known = ~np.isnan(levels)
    known = members @ (weights * is_known)
    totals = np.where(known > 0, known, members @ weights)
    sums = members @ np.where(is_known, levels * weights, 0)
    added = members * np.where(noise.design.is_replicated, 1, -0.5).astype(np.float32) @ (trend * weights**2) / totals**2
    return np.where(known > 0, sums / totals, np.nan), noise.design.inflation / totals, added


def _filled(means: Floats32) -> Floats32:
    return filled(means, pl.Series(range(len(means))))
