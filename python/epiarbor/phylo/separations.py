"""How far apart cell types are, on a scale on which the steps of a lineage add up.

A library's noise adds one amount to all its distances, so it cancels from a contrast of four cell
types, and replicates measure it. Errors are those of a jackknife over blocks of the genome.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from epiarbor.data.covariates import filled, indicators, without_covariates
from epiarbor.data.levels import PSEUDOCOUNT, amount_at_rank, levels
from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.distances.depth import depth_free
from epiarbor.runtime.arrays import Floats, Floats32, Ints

BLOCKS = 20
_FEWEST_REGIONS, _MOST_CELLS = 40_000, 5_000_000
# The calls of real replicates disagree by about this share. Depth alone gives finer structure.
_LEAST_DISAGREEMENT = 0.1
# Replicates can differ more than cell types do, as when all cell types have the same donors.
_LEAST_SIGNAL = 0.1


class Estimate(NamedTuple):
    value: float
    error: float

    @classmethod
    def of(cls, values: Floats) -> Estimate:
        """From the value on the whole genome, followed by those without each block."""
        return cls(float(values[0]), float(np.sqrt((BLOCKS - 1) * values[1:].var())))

    @property
    def low(self) -> float:
        return self.value - 2 * self.error

    @property
    def high(self) -> float:
        return self.value + 2 * self.error


class Position(NamedTuple):
    """The angle at a cell type between the ways to an earlier one and to a later one."""

    cosine: Estimate
    before: str
    after: str


@dataclass(frozen=True)
class Separations:
    """The mean distance between the libraries of each two cell types."""

    names: list[str]
    distances: Floats32
    """On the whole genome, then without each block. The diagonal is 0 without replicates."""
    are_calls: bool

    @classmethod
    def of(cls, matrix: PeakMatrix, covariates: Sequence[str] = ()) -> Self:
        regions = spread_regions(matrix)
        are_calls = matrix.ranked_by is None
        points = calls_of(matrix, regions) if are_calls else levels_of(matrix, regions, matrix)
        if not are_calls:
            points = filled(points, matrix.samples["cell_type"])
            points = without_covariates(points, matrix.samples, covariates)
        found = cls.between(points, matrix.samples["cell_type"], are_calls)
        if are_calls:
            found.distances[found.distances > 0] += _LEAST_DISAGREEMENT**2
        return found

    @classmethod
    def between(
        cls, points: Floats32, labels: pl.Series, are_calls: bool, blocks: int = BLOCKS
    ) -> Self:
        """From the libraries' calls or levels. With `blocks` at 0, no error can be estimated."""
        members = indicators(labels)
        pairs = np.outer(members.sum(axis=0), members.sum(axis=0)) - members.T @ members
        distances = np.empty((1 + blocks, *pairs.shape), np.float32)
        for means, each in zip(distances, jackknife(points, points, are_calls), strict=False):
            np.fill_diagonal(each, 0)
            means[:] = members.T @ each @ members / np.maximum(pairs, 1)
        return cls(labels.unique().sort().to_list(), distances, are_calls)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    @property
    def is_replicated(self) -> bool:
        return bool(self.distances[0].diagonal().all())

    def alone(self, name: str) -> Floats:
        """The weights that stand for one cell type."""
        return np.asarray(np.arange(len(self.names)) == self.row_of[name], np.float64)

    def position(self, name: str, before: frozenset[str], after: frozenset[str]) -> Position:
        """The least cosine at a cell type, over all pairs of one from each side."""
        own = self.row_of[name]
        first, second = (sorted(map(self.row_of.__getitem__, side)) for side in (before, after))
        cosines = _cosines(self.distances[:1], own, first, second)[0]
        earlier, later = divmod(int(cosines.argmin()), len(second))
        earlier, later = first[earlier], second[later]
        cosine = Estimate.of(_cosines(self.distances, own, [earlier], [later]).ravel())
        return Position(cosine, self.names[earlier], self.names[later])

    def branch(self, a: Floats, b: Floats, c: Floats, d: Floats) -> Estimate:
        """The branch that parts a and b from c and d, over the distances within those pairs.

        Each of the four is a mean of cell types, given by its weights. This is the four-point
        condition, so the length is 0 for any four that differ by noise alone.
        """
        across = self._between(a + b, c + d) / 2
        within = self._between(a, b) + self._between(c, d)
        return Estimate.of(across / np.maximum(within, 1e-6) - 1)

    def step(self, before: Floats, one: str, other: str, after: Floats | None = None) -> Estimate:
        """How far the step from one cell type to another leads from `before` towards `after`.

        It is the dot product of the two ways, over the lengths of the step and of the way to the
        nearer side. Noise cancels if there is an `after`. If not, only replicates take it out.
        """
        a, b = self.row_of[one], self.row_of[other]
        further = self.distances[:, b] - self.distances[:, a]
        middle = (self.distances[:, a] + self.distances[:, b]) / 2
        product, way = further @ before / 2, middle @ before
        if after is not None:
            product, way = product - further @ after / 2, np.minimum(way, middle @ after)
        elif self.distances[0, a, a] and self.distances[0, b, b]:
            product -= (self.distances[:, b, b] - self.distances[:, a, a]) / 4
        return Estimate.of(product / np.sqrt(way * self.distances[:, a, b]).clip(1e-6))

    def _between(self, one: Floats, other: Floats) -> Floats:
        rows, columns = np.flatnonzero(one > 1e-6), np.flatnonzero(other > 1e-6)
        return np.asarray(one[rows] @ self.distances[:, rows[:, None], columns] @ other[columns])


def spread_regions(matrix: PeakMatrix) -> Ints:
    """Evenly spread regions: all, unless that would take long."""
    most = max(_FEWEST_REGIONS, _MOST_CELLS // len(matrix.names))
    return np.linspace(0, matrix.n_regions - 1, min(matrix.n_regions, most)).astype(np.int64)


def calls_of(matrix: PeakMatrix, regions: Ints, most: int | None = None) -> Floats32:
    """Libraries by regions as 0 and 1, each cut to its `most` strongest if it ranks them."""
    return np.array(
        [matrix.row(row, most)[regions] for row in range(len(matrix.names))], np.float32
    )


def levels_of(matrix: PeakMatrix, regions: Ints, study: PeakMatrix) -> Floats32:
    """Centred levels of libraries, fit to be compared with those of a study."""
    if study.values is not None:
        found = levels(matrix, regions)
    else:
        # Two short peak lists would look alike for the peaks that both lack, so all are cut.
        most = int(np.sort(study.counts)[1])
        by_rank = np.log2(amount_at_rank(study, np.arange(most + 1)) + PSEUDOCOUNT)
        found = np.empty((len(matrix.names), len(regions)), np.float32)
        for row, ranked in zip(found, matrix.ranking or (), strict=True):
            everywhere = np.full(matrix.n_regions, by_rank[-1], np.float32)
            everywhere[ranked[:most]] = by_rank[: len(ranked[:most])]
            row[:] = everywhere[regions]
    found -= np.nanmean(found, axis=1, keepdims=True)
    return found


def jackknife(rows: Floats32, columns: Floats32, are_calls: bool) -> Iterator[Floats]:
    """The distances between two sets of libraries on all regions, and then without each block."""

    def moments(one: Floats32, other: Floats32) -> tuple[Floats, ...]:
        first, second = (np.einsum("ij,ij->i", each, each) for each in (one, other))
        return tuple(each.astype(np.float64) for each in (one @ other.T, first[:, None], second))

    measure, whole = _call_distances if are_calls else _level_distances, moments(rows, columns)
    yield measure(*whole)
    for block in zip(
        *(np.array_split(each, BLOCKS, axis=1) for each in (rows, columns)), strict=True
    ):
        yield measure(*(total - part for total, part in zip(whole, moments(*block), strict=True)))


def _level_distances(products: Floats, first: Floats, second: Floats) -> Floats:
    """-log r, since correlations multiply along a Markov chain, and noise scales them down."""
    correlations = products / np.sqrt((first * second).clip(1e-18))
    return np.asarray(-np.log(correlations.clip(0.01, 1)))


def _call_distances(shared: Floats, first: Floats, second: Floats) -> Floats:
    return np.asarray(depth_free(shared, first, second) ** 2)


def _cosines(distances: Floats32, own: int, first: list[int], second: list[int]) -> Floats:
    """The law of cosines, on distances less the noise that replicates show."""

    def signal(rows: list[int], columns: list[int]) -> Floats:
        noise = distances.diagonal(axis1=1, axis2=2) / 2
        raw = distances[:, np.c_[rows], columns].astype(np.float64)
        less = raw - noise[:, rows, None] - noise[:, None, columns]
        return np.asarray(np.maximum(less, _LEAST_SIGNAL * raw))

    back, on = signal(first, [own]), signal([own], second)
    lengths = 2 * np.sqrt(back * on)
    # A cell type that is the same point gives no angle, but that of three equally distant points.
    cosines = np.full_like(lengths, 0.5)
    np.divide(back + on - signal(first, second), lengths, out=cosines, where=lengths > 1e-6)
    return np.asarray(cosines.clip(-1, 1))
