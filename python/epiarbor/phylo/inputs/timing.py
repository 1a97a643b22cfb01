"""Replication-timing profiles as the input of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.blocks import Blocks, Layout
from epiarbor.phylo.inputs.protocol import Comparison, Measure
from epiarbor.runtime.arrays import Floats, Floats32

_WORDS = "Profiles were compared by the negative logarithm of their Pearson correlation."
UNIT = "-log correlation of timing"
_LEAST_CORRELATION = 0.01
_GRID = 2**14


def correlation_distances(correlations: Floats) -> Floats:
    """The one distance between profiles, for the trees of both `tree` and `states`."""
    return np.log(1 / np.maximum(correlations, _LEAST_CORRELATION))


@dataclass(frozen=True, eq=False)
class Timing:
    """Profiles on one scale, which a matrix carries as its values.

    Correlations multiply along a tree, and a profile's noise lowers all of its own by one factor.
    So their logarithms add up, and noise only lengthens the noisy profile's branch.
    """

    matrix: PeakMatrix

    @property
    def samples(self) -> pl.DataFrame:
        return self.matrix.samples

    @property
    def layouts(self) -> Sequence[Layout]:
        return [Layout(self.matrix.n_regions, self.matrix.chromosomes, self.matrix.spans)]

    @property
    def measures(self) -> Sequence[Measure]:
        return ["differences"]

    def compare(self, measure: Measure) -> Comparison:
        return self._comparison

    @cached_property
    def _comparison(self) -> Comparison:
        names = self.matrix.names
        distances = correlation_distances(self._correlations.values)
        # The test against noise squares what it is given.
        roots = Distances(names, np.sqrt(distances))
        return Comparison(
            Distances(names, distances), self._shares, _WORDS, UNIT, for_noise=lambda: [roots]
        )

    @cached_property
    def _standardised(self) -> Floats:
        assert self.matrix.values is not None
        profiles = self.matrix.values.array.astype(np.float64)
        profiles -= profiles.mean(axis=1, keepdims=True)
        spreads = profiles.std(axis=1, keepdims=True)
        # On this grid the products add exactly, in whatever order a matrix product takes them.
        return np.asarray(np.rint(profiles * (_GRID / np.where(spreads > 0, spreads, 1))) / _GRID)

    @cached_property
    def _correlations(self) -> Distances:
        whole = self._decorrelation(0, self.matrix.n_regions)
        return Distances(whole.names, np.maximum(1 - whole.values, _LEAST_CORRELATION))

    def _shares(self, blocks: Blocks) -> list[Floats32]:
        bounds = blocks.bounds(self.layouts[0])
        slopes = 1 / self._correlations.lower_triangle()
        parts = map(self._decorrelation, bounds, bounds[1:])
        return [(slopes * part.lower_triangle()).astype(np.float32) for part in parts]

    def _decorrelation(self, first: int, stop: int) -> Distances:
        """What these bins add to one minus the correlation: half their squared differences."""
        profiles = self._standardised[:, first:stop]
        products = profiles @ profiles.T
        squares = np.diag(products)
        sums = np.maximum(squares[:, None] + squares - 2 * products, 0)
        return Distances(self.matrix.names, sums / (2 * self.matrix.n_regions))
