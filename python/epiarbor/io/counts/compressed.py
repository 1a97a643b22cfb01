"""Sums a cells-by-features matrix over groups of cells, a slice at a time.

The slices come alike from arrays in memory and from the data sets of an HDF5 file.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from epiarbor import _core
from epiarbor.io.counts.cells import check_size
from epiarbor.runtime.arrays import Floats32, Ints, Ints32
from epiarbor.runtime.errors import InputError

# Each slice draws all the sums through the cache, so slices are large.
_ENTRIES_AT_ONCE = 1 << 23


class Sliced(Protocol):
    """An array, or a data set that reads the part that is asked for."""

    def __getitem__(self, part: slice, /) -> NDArray[Any]: ...
    def __len__(self) -> int: ...


class _Reader:
    """Reads slices. Those of a file go to one buffer, as fresh memory costs more than the read."""

    def __init__(self, source: Any) -> None:
        self._source, self._buffer = source, np.empty(_ENTRIES_AT_ONCE, source.dtype)

    def __call__(self, part: slice) -> NDArray[Any]:
        length = part.stop - part.start
        if not hasattr(self._source, "read_direct") or not 0 < length <= len(self._buffer):
            return np.asarray(self._source[part])
        self._source.read_direct(self._buffer[:length], part)
        return self._buffer[:length]


def compressed_sums(
    parts: tuple[Sliced, Sliced, Sliced],
    are_cells: bool,
    features: int,
    groups: Ints32,
    count: int,
) -> Floats32:
    """Groups by features from the `indptr`, `indices` and `data` of lines of cells or features."""
    check_size(count, features)
    pointers, indices, data = parts
    bounds: Ints = np.asarray(pointers[:], np.int64)
    lines = len(groups) if are_cells else features
    if (
        len(bounds) != lines + 1
        or (np.diff(bounds) < 0).any()
        or bounds[-1] > min(len(indices), len(data))
    ):
        raise InputError("its rows and columns do not fit its lists of cells and regions")
    sums = np.zeros((count, features) if are_cells else (features, count), np.float32)
    read_indices, read_data = _Reader(indices), _Reader(data)
    first = 0
    while first < lines:
        fitting = int(np.searchsorted(bounds, bounds[first] + _ENTRIES_AT_ONCE, "right")) - 1
        last = max(fitting, first + 1)
        entries = slice(int(bounds[first]), int(bounds[last]))
        part = (
            bounds[first : last + 1] - bounds[first],
            np.ascontiguousarray(read_indices(entries), np.int32),
            np.ascontiguousarray(read_data(entries), np.float32),
        )
        if are_cells:
            _core.counting.add_lines(part, groups[first:last], True, sums)
        else:
            _core.counting.add_lines(part, groups, False, sums[first:last])
        first = last
    return sums if are_cells else sums.T


def dense_sums(matrix: Sliced, features: int, groups: Ints32, count: int) -> Floats32:
    """Groups by features from a dense matrix with a row a cell."""
    check_size(count, features)
    sums = np.zeros((count, features), np.float32)
    step = max(1, _ENTRIES_AT_ONCE // 2 // max(features, 1))
    for first in range(0, len(groups), step):
        rows = np.asarray(matrix[first : first + step])
        for row, group in zip(rows, groups[first : first + step], strict=True):
            if group >= 0:
                sums[group] += row
    return sums
