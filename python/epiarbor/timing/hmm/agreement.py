"""How far two segmentations agree."""

import numpy as np

from epiarbor.runtime.arrays import Floats, Ints, Ints32


def confusion(first: Ints | Ints32, second: Ints | Ints32, shape: tuple[int, int]) -> Ints:
    """The bins in each pair of states, which count from 1."""
    cells = (first.astype(np.int64) - 1) * shape[1] + second - 1
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def adjusted_rand_index(counts: Floats | Ints) -> float:
    """Hubert and Arabie's index of a confusion matrix: 1 for equal partitions, 0 by chance."""
    cells = np.asarray(counts, np.float64)
    both, first, second, total = (
        float(np.sum(each * (each - 1) / 2))
        for each in (cells, cells.sum(axis=1), cells.sum(axis=0), cells.sum())
    )
    expected = first * second / total if total else 0.0
    room = (first + second) / 2 - expected
    return (both - expected) / room if room else 1.0


def agreement(first: Ints | Ints32, second: Ints | Ints32) -> float:
    """The adjusted Rand index of two paths, whose states count from 1."""
    return adjusted_rand_index(confusion(first, second, (int(first.max()), int(second.max()))))
