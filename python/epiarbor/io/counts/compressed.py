"""Sums a cells-by-features matrix over groups of cells, a slice at a time.

The slices come alike from NumPy, SciPy and Dask arrays, and from those of HDF5 and Zarr.
"""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epiarbor import _core
from epiarbor.runtime.arrays import Floats32, Ints, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import ahead

# Each slice draws all the sums through the cache, so slices are large.
_ENTRIES_AT_ONCE = 1 << 22
_MISFIT = "its rows and columns do not fit its lists of cells and regions."


def matrix_sums(matrix: Any, features: int, groups: Ints32, count: int) -> Floats32:
    """Groups by features from a matrix with a row a cell, dense or sparse."""
    if hasattr(matrix, "compute"):
        bounds = np.cumsum([0, *matrix.chunks[0]])
        blocks = map(slice, bounds[:-1], bounds[1:])
        sums = (matrix_sums(matrix[at].compute(), features, groups[at], count) for at in blocks)
        return sum(sums, np.zeros((count, features), np.float32))
    if sparse := _sparse_parts(matrix):
        return _sparse_sums(*sparse, features, groups, count)
    return _dense_sums(matrix, features, groups, count)


def first_values(matrix: Any) -> NDArray[Any]:
    """Some thousand of a matrix's values."""
    if hasattr(matrix, "compute"):
        matrix = matrix[:16].compute()
    sparse = _sparse_parts(matrix)
    return np.asarray(sparse[0][2][:4096] if sparse else matrix[:16]).ravel()


def _sparse_parts(matrix: Any) -> tuple[list[Any], bool] | None:
    """The `indptr`, `indices` and `data` of a sparse matrix, and whether its lines are cells."""
    names = ("indptr", "indices", "data")
    if hasattr(matrix, "tocsr"):
        matrix = matrix if matrix.format == "csc" else matrix.tocsr()
        return [getattr(matrix, name) for name in names], matrix.format == "csr"
    stored = getattr(matrix, "group", matrix)
    if not hasattr(stored, "require_group"):
        return None
    # 10x Genomics states no encoding, and stores cell after cell.
    return [stored[name] for name in names], "csc" not in str(stored.attrs.get("encoding-type"))


class _Slices:
    """Reads slices. Those of HDF5 go to one buffer, as fresh memory costs more than the read."""

    def __init__(self, source: Any) -> None:
        self._source, self._buffer = source, np.empty(0, source.dtype)

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        source = self._source
        if not hasattr(source, "read_direct") or start == stop:
            return np.asarray(source[start:stop])
        if source.compression == "gzip" and not (source.fletcher32 or source.scaleoffset):
            # HDF5 itself inflates on one thread, and with a slower library.
            (length,) = source.chunks
            firsts = range(start - start % length, stop, length)
            stored = [source.id.read_direct_chunk((first,)) for first in firsts]
            if not any(skipped_filters for skipped_filters, _ in stored):
                room = self._room(len(firsts) * length)
                width = source.dtype.itemsize if source.shuffle else 1
                chunks = [chunk for _, chunk in stored]
                _core.counting.inflate_chunks(chunks, width, room.view(np.uint8))
                return room[start - firsts[0] : stop - firsts[0]]
        room = self._room(stop - start)
        source.read_direct(room, slice(start, stop))
        return room

    def _room(self, length: int) -> NDArray[Any]:
        if len(self._buffer) < length:
            self._buffer = np.empty(length + length // 4, self._buffer.dtype)
        return self._buffer[:length]


def _sparse_sums(
    parts: list[Any], are_cells: bool, features: int, groups: Ints32, count: int
) -> Floats32:
    pointers, indices, data = parts
    bounds: Ints = np.asarray(pointers[:], np.int64)
    lines, stored = len(groups) if are_cells else features, min(indices.shape[0], data.shape[0])
    if len(bounds) != lines + 1 or (np.diff(bounds, prepend=0, append=stored) < 0).any():
        raise InputError(_MISFIT)
    sums = np.zeros((count, features) if are_cells else (features, count), np.float32)
    for own, part in ahead(_slices(bounds, indices, data)):
        if are_cells:
            _core.counting.add_lines(part, groups[own], True, sums)
        else:
            _core.counting.add_lines(part, groups, False, sums[own])
    return sums if are_cells else sums.T


def _slices(
    bounds: Ints, indices: Any, data: Any
) -> Iterator[tuple[slice, tuple[Ints, Ints32, Floats32]]]:
    """Runs of lines, and their entries. Two sets of buffers let one be read while one is summed."""
    readers, first = cycle([(_Slices(indices), _Slices(data)) for _ in range(2)]), 0
    while first < len(bounds) - 1:
        fitting = int(np.searchsorted(bounds, bounds[first] + _ENTRIES_AT_ONCE, "right")) - 1
        last = max(fitting, first + 1)
        entries = int(bounds[first]), int(bounds[last])
        read_indices, read_data = next(readers)
        part = (
            bounds[first : last + 1] - bounds[first],
            np.ascontiguousarray(read_indices(*entries), np.int32),
            np.ascontiguousarray(read_data(*entries), np.float32),
        )
        yield slice(first, last), part
        first = last


def _dense_sums(matrix: Any, features: int, groups: Ints32, count: int) -> Floats32:
    """Groups by features from a dense matrix with a row a cell."""
    if matrix.shape != (len(groups), features):
        raise InputError(_MISFIT)
    sums = np.zeros((count, features), np.float32)
    step = max(1, _ENTRIES_AT_ONCE // 2 // max(features, 1))
    for first in range(0, len(groups), step):
        rows = np.asarray(matrix[first : first + step])
        for row, group in zip(rows, groups[first : first + step], strict=True):
            if group >= 0:
                sums[group] += row
    return sums
