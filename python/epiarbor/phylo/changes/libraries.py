"""A study's independent libraries, with their levels as the model of changes takes them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor.data import levels as scale
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.verdicts import library_of
from epiarbor.runtime.arrays import Floats, Floats32, Ints, UInts32

Kind = Literal["amounts", "signed", "ranks", "calls"]

# Priors and noise are fitted on this many evenly spaced regions.
_FITTED_REGIONS = 8192
# The amount from which a region counts as present. It only sets the chances of presence.
_PRESENT_AMOUNT = 0.3
# As a share of the reads of its deepest replicate.
_NEARLY_EMPTY = 0.01
_LEAST_PRIOR = 0.02
_CENTRES, _SPREADS = {"ranks": -1.0, "calls": 0.0}, {"ranks": 1.7, "calls": 1.0}


@dataclass(frozen=True)
class Libraries:
    """Lanes and random halves are summed, so that only biological replicates share a cell type."""

    kind: Kind
    samples: pl.DataFrame
    levels: Floats32
    """By library and region. NaN is missing, and a region without a peak is at the limit."""
    present_from: float
    """The level from which a region counts as present."""
    reads: Floats | None = None
    """For amounts, each library's reads at an amount of 1."""
    limits: Floats32 | None = None
    """For peaks, the level that each library's calls reach down to, as a column."""
    pseudocount: float = scale.PSEUDOCOUNT
    """For amounts, that of the study's scale, or one read of a shallow library if that is more."""

    @property
    def centre(self) -> float:
        """The mean level, as far as peaks imply one."""
        return _CENTRES[self.kind] if self.kind in _CENTRES else float(np.nanmean(self.levels))

    @cached_property
    def spread(self) -> float:
        """The standard deviation of levels over regions, those without a peak included."""
        return _SPREADS.get(self.kind) or float(np.nanstd(self.levels)) or 1.0

    def of(self, regions: Ints | slice) -> Libraries:
        return replace(self, levels=np.ascontiguousarray(self.levels[:, regions]))

    def on_study_scale(self, levels: Floats32) -> Floats32:
        if self.pseudocount == scale.PSEUDOCOUNT:
            return levels
        amounts = (np.exp2(levels) - self.pseudocount).clip(0)
        return np.asarray(np.log2(amounts + scale.PSEUDOCOUNT))

    def to_fold_changes(
        self, levels: Floats32, effects: Floats32, errors: Floats32, parents: UInts32
    ) -> None:
        """Takes the pseudocount's damping out of the effects of amounts and their errors, in place.

        One read of a typical library takes its place, as edgeR's prior count does.
        """
        if self.reads is None:
            return
        prior = float(np.clip(1 / np.median(self.reads), _LEAST_PRIOR, self.pseudocount))
        middle = (levels + levels[parents]) / 2
        damped = np.exp2([middle - effects / 2, middle + effects / 2]).clip(self.pseudocount)
        amounts = damped - np.float32(self.pseudocount - prior)
        folds = np.log2(amounts[1] / amounts[0])
        # Below the pseudocount no amount is left, but the effect keeps its direction.
        np.copyto(effects, folds, where=np.abs(folds) > np.abs(effects))
        errors *= (damped / amounts).mean(axis=0)

    def sides(self) -> NDArray[np.int8]:
        """-1 or 1 where a level is only known to be below or above the limit, and else 0."""
        if self.limits is None:
            return np.zeros(self.levels.shape, np.int8)
        called = np.int8(self.kind == "calls")
        return np.where(self.levels > self.limits, called, np.int8(-1))


def fitted_regions(regions: int) -> Ints:
    return np.linspace(0, regions - 1, min(regions, _FITTED_REGIONS)).astype(np.int64)


def libraries_of(matrix: PeakMatrix) -> Libraries:
    """Uses the most that a matrix holds: its values, or else its ranks, or else its calls."""
    names = _libraries(matrix)
    firsts = names.is_first_distinct().arg_true().to_numpy()
    samples, values = matrix.samples[firsts], matrix.values
    lanes = [np.flatnonzero(names == name) for name in names.gather(firsts)]
    if values is None:
        # Calls cannot be summed, so the deepest lane stands for its library.
        deepest = [matrix.names[rows[matrix.counts[rows].argmax()]] for rows in lanes]
        return _peaks(matrix.select(deepest))
    if values.kind == "timing":
        return Libraries("signed", samples, _pooled(values.array, np.ones(len(names)), lanes), 0)

    reads = scale.sizes(matrix) / _one_read(matrix)
    amounts = _pooled(scale.amounts(matrix), reads, lanes)
    reads = np.array([reads[rows].sum() for rows in lanes])
    # Beside a smaller pseudocount, the first read would be a larger change than ten more.
    pseudocount = max(scale.PSEUDOCOUNT, 1 / float(np.quantile(reads, 0.25)))
    levels = np.log2(np.add(amounts, pseudocount, out=amounts), out=amounts)
    present = np.log2(_PRESENT_AMOUNT + pseudocount)
    return Libraries("amounts", samples, levels, present, reads, pseudocount=pseudocount)


def _libraries(matrix: PeakMatrix) -> pl.Series:
    """Each sample's library. One that is nearly empty shows no noise, and joins its replicate."""
    names = pl.Series("library", library_of(matrix.samples))
    if matrix.values is None or matrix.values.kind != "counts":
        return names
    table = matrix.samples.select("cell_type", names, size=scale.sizes(matrix))
    size = pl.col("size")
    deepest = pl.col("library").get(size.arg_max()).over("cell_type")
    is_nearly_empty = size < _NEARLY_EMPTY * size.max().over("cell_type")
    return table.select(pl.when(is_nearly_empty).then(deepest).otherwise("library")).to_series()


def _pooled(values: Floats32, weights: Floats, lanes: list[Ints]) -> Floats32:
    if len(lanes) == len(values):
        return values
    means = [np.average(values[rows], 0, weights[rows]) for rows in lanes]
    return np.array(means, np.float32)


def _one_read(matrix: PeakMatrix) -> Floats:
    """What one read adds to each library's value. In scaled counts, it is the least step."""
    assert matrix.values is not None
    if matrix.values.kind == "counts":
        return np.ones(len(matrix.names))
    amounts = np.sort(scale.amounts(matrix, fitted_regions(matrix.n_regions)), axis=1)
    above = amounts - amounts[:, :1]
    steps = np.where(above > 0, above, np.inf).min(axis=1)
    return np.asarray(np.minimum(steps, 1) * scale.sizes(matrix))


def _peaks(matrix: PeakMatrix) -> Libraries:
    levels = scale.levels(matrix)
    if matrix.ranked_by is not None:
        weakest = np.log2(scale.amount_at_rank(matrix, matrix.counts) + scale.PSEUDOCOUNT)
        limits = weakest[:, None].astype(np.float32)
        np.maximum(levels, limits, out=levels)
        return Libraries("ranks", matrix.samples, levels, float(limits.min()), limits=limits)
    # Calls have no unit. Levels are standard normal, and a library calls its share of the highest.
    known = (~np.isnan(levels)).sum(axis=1)
    shares = (matrix.counts + 0.5) / (known + 1)
    limits = np.array([[-NormalDist().inv_cdf(share)] for share in shares], np.float32)
    levels = limits + np.sign(levels - np.float32(scale.CLOSED))
    return Libraries("calls", matrix.samples, levels, float(np.median(limits)), limits=limits)
