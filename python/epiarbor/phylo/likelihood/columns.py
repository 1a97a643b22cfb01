"""The classes of a matrix's regions, and the columns that it cannot hold."""

import numpy as np

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.runtime.arrays import UInts32, Words

_CLASSES = 10
_SMALLEST_CLASS = 300


def strength_classes(matrix: PeakMatrix) -> tuple[UInts32, list[float]]:
    """Each region's class by its mean log-rank, strongest first, and the rank that ends each."""
    counts, n_regions = matrix.counts, matrix.n_regions
    if (ranking := matrix.ranking) is None:
        return np.zeros(n_regions, np.uint32), [np.inf]
    logs, sums, seen = np.log(np.arange(1, counts.max() + 1)), *np.zeros((2, n_regions))
    for regions in ranking:
        sums[regions] += logs[: len(regions)]
        seen[regions] += 1
    typical = sums / np.maximum(seen, 1)
    steps = np.linspace(np.log(np.median(counts) / 6 + 1), np.log(counts.max() + 1), _CLASSES)[:-1]
    stronger = np.bincount(np.searchsorted(steps, typical), minlength=_CLASSES).cumsum()
    bounds, taken = [], 0
    for step, count in zip(steps, stronger, strict=False):
        if min(count - taken, n_regions - count) >= _SMALLEST_CLASS:
            bounds.append(step)
            taken = count
    return np.searchsorted(bounds, typical).astype(np.uint32), np.exp([*bounds, np.inf]).tolist()


def unobserved_columns(matrix: PeakMatrix, classes: int) -> tuple[Words, UInts32]:
    """For each class, the column without a peak or, after masking, all that masking removes."""
    columns = np.zeros((len(matrix.names), 1), bool)
    twice = (_core.bits.seen_twice(matrix.bits, matrix.n_regions, value) for value in (True, False))
    if all(unpack_row(each, matrix.n_regions).all() for each in twice):
        rare = np.hstack([columns, np.eye(len(columns), dtype=bool)])
        columns = np.hstack([rare, ~rare])
    groups = np.repeat(np.arange(classes, dtype=np.uint32), columns.shape[1])
    return PeakMatrix.from_numpy(np.tile(columns, classes)).bits, groups
