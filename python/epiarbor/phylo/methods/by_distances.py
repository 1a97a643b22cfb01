"""What the methods that build a tree from distances have in common."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from epiarbor import _core
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.protocol import TreeInput, blocks_of
from epiarbor.phylo.methods.protocol import Method, Search, TreeFit, finished
from epiarbor.phylo.support import Replicates, agreement
from epiarbor.runtime import parallel, progress
from epiarbor.runtime.arrays import Floats, Floats32, Ints32, UInts32


class DistanceMethod(Method):
    """A method that needs only `from_distances`, and the same search in the bootstrap's kernel."""

    citation: str
    is_minimum_evolution = False

    def fit(self, data: TreeInput, search: Search) -> TreeFit:
        comparison = data.compare(self.measure)
        progress.step("Building the tree")
        tree, replicates = self.from_distances(comparison.core), None
        if search.replicates:
            progress.step("Bootstrapping")
            blocks = blocks_of(data)
            draws = blocks.draws(search.replicates, search.seed)
            replicates = resampled_trees(
                comparison.core, comparison.shares(blocks), draws, self.is_minimum_evolution
            )
        return TreeFit(finished(tree, replicates, comparison), comparison, replicates)

    def depth_shares(self, data: TreeInput, fit: TreeFit, search: Search) -> dict[int, float]:
        with progress.silenced():
            return agreement(fit.tree, map(self.from_distances, fit.comparison.at_depths()))

    def words(self, compared: str, common_depth: int | None, search: Search) -> str:
        return f"{compared} The tree was built by {self.citation}."


def resampled_trees(
    distances: Distances,
    shares: list[Floats32],
    draws: UInts32,
    is_minimum_evolution: bool = False,
    clades: Sequence[list[int]] = (),
) -> Replicates:
    """A tree for each row of `draws`, by neighbour joining or minimum evolution.

    Joining keeps each of `clades` together. They hold places in the sorted names.
    """
    batches = [draws[each] for each in parallel.batches(len(draws), parallel.cluster_slots())]
    leaves = len(distances.names)
    build = partial(
        _build, distances.lower_triangle(), leaves, shares, is_minimum_evolution, list(clades)
    )
    parents = np.concatenate(list(parallel.spread(build, batches, "Bootstrapping", len(batches))))
    return Replicates(tuple(sorted(distances.names)), parents.reshape(len(draws), -1))


def _build(
    triangle: Floats,
    leaves: int,
    shares: list[Floats32],
    is_minimum_evolution: bool,
    clades: list[list[int]],
    draws: UInts32,
) -> Ints32:
    """The kernel itself does not pickle."""
    return _core.depth.replicates(triangle, leaves, shares, draws, is_minimum_evolution, clades)
