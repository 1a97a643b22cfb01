"""Levels: how strong each region is in each library, on one scale for every kind of input.

A level is log2(a + 0.25), where the amount a is 1 in a library's average region. The pseudocount
keeps differences among near-zeros from counting as changes.
"""

from weakref import WeakKeyDictionary

import numpy as np

from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.matrix_values import Values
from epiarbor.data.verdicts import SIZE_FACTOR
from epiarbor.runtime.arrays import Floats, Floats32, Ints

PSEUDOCOUNT = 0.25
CLOSED = float(np.log2(PSEUDOCOUNT))
"""The level of a region without reads or without a peak."""
_RANK_OFFSET = 0.25
_SPARSE_SHARE = 1 / 3
"""A library is sparse if it has reads in fewer of the regions."""
_SAMPLED_REGIONS, _SAMPLED_CELLS, _MATCHING_ROUNDS = 20_000, 1_000_000, 5
_SIZES: WeakKeyDictionary[Values, Floats] = WeakKeyDictionary()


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
    if matrix.values is not None:
        found = _linear(matrix.values, regions) / sizes(matrix).astype(np.float32)[:, None]
        if matrix.copy_number is not None:
            columns = np.arange(matrix.n_regions)[regions]
            for library, row in enumerate(found):
                for stretch, offset in matrix.offsets_of(library):
                    row[(columns >= stretch.start) & (columns < stretch.stop)] /= 2**offset
        return found
    found = np.empty((len(matrix.names), len(np.arange(matrix.n_regions)[regions])), np.float32)
    ranking, at_rank = matrix.ranking, amount_at_rank(matrix, np.arange(matrix.counts.max() + 1))
    for library, count in enumerate(matrix.counts):
        if ranking is None:
            found[library] = matrix.row(library)[regions] * at_rank[count // 2]
        else:
            everywhere = np.zeros(matrix.n_regions, np.float32)
            everywhere[ranking[library]] = at_rank[:count]
            found[library] = everywhere[regions]
    return found


def sizes(matrix: PeakMatrix) -> Floats:
    """The value that each library has at an amount of 1. For counts, one read is 1 / size.

    Libraries are matched in the regions that vary least, so that one with many regions of its own
    does not seem to have lost the shared ones. Spike-ins take the place of that, if asked for.
    """
    if SIZE_FACTOR in matrix.samples:
        return matrix.samples[SIZE_FACTOR].cast(float).to_numpy()
    assert matrix.values is not None
    if matrix.values not in _SIZES:
        step = max(
            1, matrix.n_regions // max(_SAMPLED_REGIONS, _SAMPLED_CELLS // len(matrix.names))
        )
        _SIZES[matrix.values] = _matched_sizes(_linear(matrix.values, slice(None, None, step)))
    return _SIZES[matrix.values]


def _matched_sizes(values: Floats32) -> Floats:
    is_known, known = ~np.isnan(values), np.nan_to_num(values)
    means = known.sum(axis=1, dtype=np.float64) / np.maximum(is_known.sum(axis=1), 1)
    found = np.where(means > 0, means, 1.0)
    for _ in range(_MATCHING_ROUNDS):
        scaled = values / found.astype(np.float32)[:, None]
        usual, weights = steadiness(scaled)
        own = np.einsum("ij,j->i", known, weights, dtype=np.float64) / found
        expected = np.einsum("ij,j->i", is_known, usual * weights, dtype=np.float64)
        found *= np.where(own > 0, own / np.maximum(expected, 1e-30), 1)
    return found


def steadiness(amounts: Floats32) -> tuple[Floats32, Floats32]:
    """Each region's mean amount, and its least-squares weight in a factor that many share."""
    # One read of a sparse library is a large amount, so only the regions where it has none would
    # seem steady. If all are sparse, all regions count alike.
    dense = [row for row in amounts if np.sum(row > 0) >= _SPARSE_SHARE * np.sum(row >= 0)]
    sums, squares, counts = np.zeros((3, amounts.shape[1]), np.float32)
    for row in dense or [np.ones_like(sums)]:
        is_known = ~np.isnan(row)
        known = np.where(is_known, row, np.float32(0))
        sums += known
        squares += known**2
        counts += is_known
    means = sums / np.maximum(counts, 1)
    variances = squares / np.maximum(counts, 1) - means**2
    # The second term keeps a variance that is low by chance from deciding all.
    weights = means / (variances + 0.1 * (means + 1) ** 2)
    return np.asarray(means, np.float32), np.asarray(weights, np.float32)


def amount_at_rank(matrix: PeakMatrix, rank: Ints | Floats | float) -> Floats:
    """The amount of a peak with this rank, from 0. At its count, it is a library's detection limit.

    A peak's height falls about as the square of its rank, counted from before the first.
    """
    typical = max(float(np.median(matrix.counts)), 1)
    return np.asarray((rank / typical + _RANK_OFFSET) ** -2.0)


def _linear(values: Values, regions: Ints | slice) -> Floats32:
    part: Floats32 = values.array[:, regions]
    if values.kind != "logarithmic":
        return part
    # Any fixed level will do to keep the powers in range.
    some = values.array[:, :: max(1, values.array.shape[1] // 1000)]
    return np.asarray(np.exp2(part - np.nan_to_num(np.fmax.reduce(some, axis=1, keepdims=True))))
