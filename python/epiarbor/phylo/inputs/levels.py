"""Shared gains of counts and signal, from their levels. `distances/gains.py` gives the reasons.

Let l(i, r) be the level of region r in library i. Its baseline b(r) is the 12.5% quantile of the
cell types' mean levels plus log2(1.3), and no lower than the median level. The gain is
max(0, l - b).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from epiarbor.data.covariates import adjustment, design, filled, indicators, without_covariates
from epiarbor.data.levels import levels
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.matrix_values import Values
from epiarbor.phylo.distances import gains
from epiarbor.phylo.distances.depth import STEP
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.blocks import Blocks, Layout
from epiarbor.phylo.inputs.protocol import Comparison
from epiarbor.phylo.inputs.timing import Timing
from epiarbor.runtime.arrays import Floats, Floats32, Ints
from epiarbor.runtime.parallel import map_in_order

_TYPES_PER_EXCEPTION = 8
_CHANCE_OVERLAP = 0.02
# A gain is a whole number of sixteenths under 128, so the products of 1,024 regions add exactly in
# single precision, in whatever order a matrix product takes them.
_PARTS, _MOST_PARTS, _REGIONS_AT_ONCE = 16, 127, 1024
_SAMPLED_REGIONS, _CELLS_IN_TESTS = 20_000, 2_000_000
_STRONGEST_SHARES = 0.5 / STEP ** np.array([0, -2, -1, 1, 2])
"""The share of the levels above each threshold. The tree is built on the first."""


class _Gains:
    """Sums the products of two libraries' gains over parts of the genome."""

    def __init__(self, matrix: PeakMatrix, covariates: Sequence[str]) -> None:
        self.matrix = matrix
        self.types = pl.Series(gains.cell_types(matrix.samples))
        members = indicators(self.types)
        self.members = [np.flatnonzero(column) for column in members.T]
        samples = matrix.samples.with_columns(cell_type=self.types)
        self.adjustment = None
        if design(samples, covariates).size:
            self.adjustment = adjustment(samples, covariates).astype(np.float32)
        some = self._levels(matrix.evenly_spread(_SAMPLED_REGIONS))
        self.thresholds = np.quantile(some, 1 - _STRONGEST_SHARES).astype(np.float32)
        self._by_block: dict[tuple[int, ...], Floats] = {}

    def _levels(self, regions: Ints | slice) -> Floats32:
        found = filled(levels(self.matrix, regions), self.types)
        return found if self.adjustment is None else self.adjustment @ found

    def products(self, regions: Ints | slice, thresholds: Floats32) -> Floats:
        """For each threshold, libraries by libraries."""
        found = self._levels(regions)
        of_types = np.stack([found[rows].mean(axis=0) for rows in self.members], axis=1)
        of_types.sort(axis=1)
        baseline = of_types[:, len(self.members) // _TYPES_PER_EXCEPTION] + np.float32(
            np.log2(STEP)
        )
        sums = np.zeros((len(thresholds), len(found), len(found)))
        for total, threshold in zip(sums, thresholds, strict=True):
            gained = np.rint(_PARTS * (found - np.maximum(baseline, threshold))).clip(
                0, _MOST_PARTS
            )
            for first in range(0, gained.shape[1], _REGIONS_AT_ONCE):
                part = gained[:, first : first + _REGIONS_AT_ONCE]
                total += part @ part.T
        return sums

    def by_block(self, blocks: Blocks) -> Floats:
        """For each block, libraries by libraries."""
        bounds = tuple(blocks.bounds(_layout(self.matrix)))
        if bounds not in self._by_block:
            parts = [slice(*pair) for pair in pairwise(bounds)]
            work = partial(self.products, thresholds=self.thresholds[:1])
            self._by_block[bounds] = np.concatenate(map_in_order(work, parts, "Comparing gains"))
        return self._by_block[bounds]

    def shares(self, blocks: Blocks) -> list[Floats32]:
        products = self.by_block(blocks)
        total, order = products.sum(axis=0), np.argsort(np.array(self.matrix.names, object))
        below = tuple(order[each] for each in np.tril_indices(len(order), -1))
        whole = _distances(total)[below]
        return [(whole - _distances(total - own)[below]).astype(np.float32) for own in products]

    def at_thresholds(self) -> list[Distances]:
        names = self.matrix.names
        regions = self.matrix.evenly_spread(_regions_at_most(self.matrix))
        products = self.products(regions, self.thresholds)
        return [Distances(names, _distances(each)) for each in products]


def gains_of_levels(matrix: PeakMatrix, covariates: Sequence[str]) -> Comparison:
    """The comparison of a matrix that has values, less the covariates that cross its cell types."""
    summed = _Gains(matrix, covariates)
    products = summed.by_block(Blocks.over([_layout(matrix)], len(matrix.names)))
    words = (
        "Values were scaled by size factors to a mean of 1, and taken as log2(x + 0.25). A "
        "library's gains were its levels above the median, and more than a factor 1.3 above those "
        "that all cell types reached (an eighth of them excepted). "
    )
    if summed.adjustment is not None:
        words += f"The effects of {' and '.join(covariates)} were first removed by least squares. "
    distances = Distances(matrix.names, _distances(products.sum(axis=0)))
    return Comparison(
        distances, summed.shares, words + gains.DISTANCE, gains.UNIT, summed.at_thresholds
    )


def correlations_of_levels(matrix: PeakMatrix, covariates: Sequence[str]) -> Comparison:
    """The comparison by -log correlation, on evenly spread regions if there are many."""
    keep = np.zeros(matrix.n_regions, bool)
    keep[matrix.evenly_spread(_regions_at_most(matrix))] = True
    found = filled(levels(matrix, np.flatnonzero(keep)), matrix.samples["cell_type"])
    profiles = Values(without_covariates(found, matrix.samples, covariates), "timing")
    some = replace(matrix, ranked_by=None, values=None).where(keep)
    return Timing(replace(some, values=profiles)).compare("differences")


def _regions_at_most(matrix: PeakMatrix) -> int:
    """How many regions a test of the tree looks at."""
    return max(_SAMPLED_REGIONS, _CELLS_IN_TESTS // len(matrix.names))


def _layout(matrix: PeakMatrix) -> Layout:
    return Layout(matrix.n_regions, matrix.chromosomes, matrix.spans)


def _distances(products: Floats) -> Floats:
    squares = products.diagonal()
    cosines = products / np.sqrt(np.outer(squares, squares)).clip(1)
    distances: Floats = np.log((1 + _CHANCE_OVERLAP) / (cosines.clip(0, 1) + _CHANCE_OVERLAP))
    np.fill_diagonal(distances, 0)
    return distances
