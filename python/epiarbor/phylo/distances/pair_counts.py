"""Pair counts, which add over parts of the genome and so can be taken on several machines."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix
from epiarbor.runtime import parallel
from epiarbor.runtime.arrays import Bytes, Floats32, Ints, UInts32, Words

# A narrower part takes longer to send than to count.
_LEAST_PART_COLUMNS = 1 << 16
# Plain counting copies the columns that pairs share, so a large matrix is taken in parts.
_WHOLE_UP_TO_BYTES, _PART_BYTES = 1 << 30, 1 << 27


@dataclass(frozen=True)
class RankedMatrix:
    """What the kernels need to compare libraries. Without thresholds, they use all regions."""

    bits: Words
    columns: int
    rows: list[int]
    """The matrix rows that take part, deepest first."""
    by_name: list[int]
    """Places in `rows`, in order of name."""
    metric: str
    levels: list[Bytes] = field(default_factory=list)
    """For each region of each of `rows`, in genome order, the first threshold that includes it."""
    thresholds: list[tuple[int, int, float]] = field(default_factory=list)
    """Each depth, how many libraries reach it, and its weight."""
    mask: bool = False
    cell_types: list[int] | None = None
    """A number for the cell type of each of `rows`, if gains are compared and not `metric`."""
    finer_steps: int = 0
    """How many of the `levels` lie below the first threshold."""

    def parts(self, bounds: Sequence[int]) -> Iterator[tuple[int, RankedMatrix]]:
        """For each two neighbouring bounds, a matrix that holds those columns, and its first.

        A part may be wider than asked, because rows are cut only where their padding allows.
        """
        if len(bounds) == 2:
            yield 0, self
            return
        counted, before = 0, np.zeros(len(self.rows), np.int64)
        for start, end in pairwise(bounds):
            first, last = start - start % _row_step(), min(end + -end % _row_step(), self.columns)
            bits = self.bits[:, first // 64 :][:, : _core.bits.row_words(last - first)].copy()
            levels = []
            if self.levels:
                before += _ones(self.bits[:, counted // 64 : first // 64])[self.rows]
                counted, after = first, before + _ones(bits)[self.rows]
                levels = [own[a:b] for own, a, b in zip(self.levels, before, after, strict=True)]
            yield first, replace(self, bits=bits, columns=last - first, levels=levels)


def _row_step() -> int:
    return 64 * _core.bits.row_words(1)


def _ones(bits: Words) -> Ints:
    ones: Ints = np.bitwise_count(bits).sum(axis=1, dtype=np.int64)
    return ones


def unranked(matrix: PeakMatrix, metric: str, rows: list[int] | None = None) -> RankedMatrix:
    """The plain comparison of all regions."""
    rows = list(range(len(matrix.names))) if rows is None else rows
    by_name = sorted(range(len(rows)), key=lambda place: matrix.names[rows[place]])
    return RankedMatrix(matrix.bits, matrix.n_regions, rows, by_name, metric)


def _part_count(columns: int) -> int:
    return max(1, min(parallel.cluster_slots(), columns // _LEAST_PART_COLUMNS))


def _summed(
    count: Callable[[RankedMatrix], list[UInts32]], ranked: RankedMatrix, parts: int
) -> list[UInts32]:
    width = _row_step() * math.ceil(max(ranked.columns, 1) / parts / _row_step())
    bounds = [0, *range(width, ranked.columns, width), ranked.columns]
    pieces = (part for _, part in ranked.parts(bounds))
    counts = parallel.spread(count, pieces, "Counting pairs", len(bounds) - 1)
    # What a worker sends may be read-only.
    totals = [np.require(each, requirements="W") for each in next(counts)]
    for more in counts:
        for total, each in zip(totals, more, strict=True):
            total += each
    return totals


def count_pairs(ranked: RankedMatrix) -> list[UInts32]:
    """The pair counts of each threshold."""
    parts = _part_count(ranked.columns)
    return _summed(_totals, ranked, parts)


# Kernels do not pickle, so each goes to a worker inside a function like this one.
def _totals(part: RankedMatrix) -> list[UInts32]:
    return _core.depth.totals(part)


def count_shared(matrix: PeakMatrix) -> UInts32:
    """The regions that each two libraries share, as `_core.bits.fill_distances` takes them."""
    size = matrix.bits.nbytes
    parts = max(_part_count(matrix.n_regions), size // _PART_BYTES * (size > _WHOLE_UP_TO_BYTES))
    return _summed(_shared, RankedMatrix(matrix.bits, matrix.n_regions, [], [], ""), parts)[0]


def _shared(part: RankedMatrix) -> list[UInts32]:
    return [_core.bits.shared_ones(part.bits, part.columns)]


def block_contributions(
    ranked: RankedMatrix, totals: list[UInts32], bounds: list[int]
) -> list[Floats32]:
    """For each block of columns, how much the distances fall without it."""
    groups = parallel.batches(len(bounds) - 1, _part_count(ranked.columns))
    parts = ranked.parts([*(bounds[group.start] for group in groups), bounds[-1]])
    pieces = (
        (part, [bound - first for bound in bounds[group.start : group.stop + 1]])
        for group, (first, part) in zip(groups, parts, strict=True)
    )
    work = partial(_contributions, totals)
    found = parallel.spread(work, pieces, "Counting blocks", len(groups))
    return [block for blocks in found for block in blocks]


def _contributions(totals: list[UInts32], piece: tuple[RankedMatrix, list[int]]) -> list[Floats32]:
    return _core.depth.contributions(piece[0], totals, piece[1])
