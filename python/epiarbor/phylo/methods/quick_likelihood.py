"""The default's rival for peak calls: the tree of all differences, mended by likelihood.

Gains and differences are both distances, and can be wrong together. The likelihood model has each
library's missed and false peaks in it. It does not start from the tree of gains, whose errors
would be a local optimum to stay in.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import TreeInput
from epiarbor.phylo.likelihood.cell_types import observed_part
from epiarbor.phylo.likelihood.search import LikelihoodTree, searched
from epiarbor.phylo.methods.gains import units_of
from epiarbor.phylo.methods.joining import neighbor_joining
from epiarbor.phylo.methods.likelihood import Likelihood
from epiarbor.phylo.methods.protocol import Search, TreeFit, finished
from epiarbor.phylo.tree import Tree

_REGIONS = 20_000


class QuickLikelihood(Likelihood):
    name = "quick_likelihood"
    title = f"likelihood (a local search on up to {_REGIONS:,} evenly spread regions)"

    def fit(self, data: TreeInput, search: Search) -> TreeFit:
        comparison = data.compare("gains")
        start = neighbor_joining(data.compare("differences").core)
        tree = nearest_optimum(self.presence_of(data), start, _REGIONS, search).tree
        return TreeFit(finished(tree, None, comparison), comparison)

    def depth_shares(self, data: TreeInput, fit: TreeFit, search: Search) -> dict[int, float]:
        """None, for the model explains depth itself and each depth would cost another search."""
        return {}


def nearest_optimum(data: Presence, start: Tree, regions: int, search: Search) -> LikelihoodTree:
    """The optimum of the likelihood that is nearest to `start`, on at most so many regions."""
    # As in the tree of gains, mislabelled libraries go alone and nearly empty ones stay out.
    units = units_of(data, data.compare("gains").core)
    matrix = _evenly_spread(observed_part(data.whole.select(list(units))), regions)
    labels = pl.Series([f"{units[name]:03}" for name in matrix.names])
    matrix = replace(matrix, samples=matrix.samples.with_columns(cell_type=labels))
    return searched(matrix, [start], search.replicates, search.seed)


def _evenly_spread(matrix: PeakMatrix, regions: int) -> PeakMatrix:
    keep = np.zeros(matrix.n_regions, bool)
    keep[np.linspace(0, matrix.n_regions - 1, min(regions, matrix.n_regions)).astype(int)] = True
    return matrix.where(keep)


METHOD = QuickLikelihood()
