"""Levels: how strong each region is in each library, on one scale for every kind of input.

A level is log2(a + 0.25), where the amount a is 1 in a library's average region. The pseudocount
keeps differences among near-zeros from counting as changes.
"""

import numpy as np

from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.verdicts import SIZE_FACTOR
from epiarbor.runtime.arrays import Bytes, Floats, Floats32, Ints

PSEUDOCOUNT = 0.25
CLOSED = float(np.log2(PSEUDOCOUNT))
"""The level of a region without reads or without a peak."""
_RANK_OFFSET = 0.25


def levels(matrix: PeakMatrix, regions: Ints | slice = slice(None)) -> Floats32:
    """The log2 levels of libraries by regions, from values, else from ranks, else from calls.

    Copy number is taken out, and a missing value is NaN. Timing is returned as it is.
    """
    if matrix.values is not None and matrix.values.kind == "timing":
        return matrix.values.array[:, regions].copy()
    found = amounts(matrix, regions)
    found += PSEUDOCOUNT
    return np.log2(found, out=found)


def amounts(matrix: PeakMatrix, regions: Ints | slice = slice(None)) -> Floats32:
    """The linear amounts behind `levels`."""
    columns = np.arange(matrix.n_regions)[regions]
    found = np.empty((len(matrix.names), len(columns)), np.float32)
    if matrix.values is not None:
        for library, size in enumerate(sizes(matrix)):
            found[library] = _linear(matrix, library)[regions] / size
            found[library] /= np.exp2(copy_number(matrix, library)[regions])
        return found
    ranking = matrix.ranking
    for library, count in enumerate(matrix.counts):
        if ranking is None:
            found[library] = matrix.row(library)[regions] * amount_at_rank(matrix, count / 2)
        else:
            everywhere = np.zeros(matrix.n_regions, np.float32)
            everywhere[ranking[library]] = amount_at_rank(matrix, np.arange(count))
            found[library] = everywhere[regions]
    return found


def sizes(matrix: PeakMatrix) -> Floats:
    """The value that each library has at an amount of 1. For counts, one read is 1 / size."""
    if SIZE_FACTOR in matrix.samples:
        return matrix.samples[SIZE_FACTOR].cast(float).to_numpy()
    means = np.array([np.nanmean(_linear(matrix, row)) for row in range(len(matrix.names))], float)
    return np.where(means > 0, means, 1.0)


def copy_number(matrix: PeakMatrix, library: int) -> Floats32:
    """One library's long-range log2 offset in each region; 0 nearly everywhere."""
    offsets = np.zeros(matrix.n_regions, np.float32)
    for regions, offset in matrix.offsets_of(library):
        offsets[regions] = offset
    return offsets


def amount_at_rank(matrix: PeakMatrix, rank: Ints | Floats | float) -> Floats:
    """The amount of a peak with this rank, from 0. At its count, it is a library's detection limit.

    A peak's height falls about as the square of its rank, counted from before the first.
    """
    typical = max(float(np.median(matrix.counts)), 1)
    return np.asarray((rank / typical + _RANK_OFFSET) ** -2.0)


def _linear(matrix: PeakMatrix, library: int) -> Floats32:
    assert matrix.values is not None
    row: Floats32 = matrix.values.array[library]
    return np.exp2(row - np.nanmax(row)) if matrix.values.kind == "logarithmic" else row


STEPS_PER_DOUBLING = 8
# The very strongest regions are the same promoters in a noisy order, so levels stop rising there.
_DOUBLINGS = 5


def rank_levels(matrix: PeakMatrix, regions: Ints) -> Bytes:
    """Libraries by the given regions: 0 where absent, and else falling with the log of the rank.

    Equal ranks have equal levels in all libraries. Without strengths, a present region has 1.
    """
    levels = np.zeros((len(matrix.names), len(regions)), np.uint8)
    ranking = matrix.ranking
    if ranking is None:
        for library, row in enumerate(levels):
            row[:] = matrix.row(library)[regions]
        return levels
    ranks = np.arange(1, matrix.counts.max() + 1)
    typical = max(np.quantile(matrix.counts, 0.75), 1)
    doublings = np.log2(typical / ranks).clip(0, _DOUBLINGS)
    level_of_rank = 1 + np.rint(STEPS_PER_DOUBLING * doublings).astype(np.uint8)
    everywhere = np.zeros(matrix.n_regions, np.uint8)
    for row, ranked in zip(levels, ranking, strict=True):
        everywhere[ranked] = level_of_rank[: len(ranked)]
        row[:] = everywhere[regions]
        everywhere.fill(0)
    return levels
