"""The default method: neighbour joining on shared gains, with replicates kept together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from epiarbor import _core
from epiarbor.phylo.distances.gains import cell_types
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import TreeInput, blocks_of
from epiarbor.phylo.methods.by_distances import resampled_trees
from epiarbor.phylo.methods.joining import neighbor_joining
from epiarbor.phylo.methods.protocol import Method, Search, TreeFit, finished, with_nearly_empty
from epiarbor.phylo.support import agreement
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress

MOST_LIBRARIES_FOR_LIKELIHOOD = 64
"""Beyond this, even its quick search would take most of the run."""

Units = Mapping[str, int]
"""A number for each library. Libraries of one number are kept together."""


class Gains(Method):
    name = "gains"
    title = "shared gains"
    measure = "gains"

    def fit(self, data: TreeInput, search: Search) -> TreeFit:
        comparison = data.compare(self.measure)
        progress.step("Building the tree")
        core = comparison.core
        units = units_of(data, core)
        has_replicates = len(set(units.values())) < len(units)
        tree, replicates = _joined(core, units), None
        if search.replicates:
            progress.step("Bootstrapping")
            blocks = blocks_of(data)
            shares, draws = comparison.shares(blocks), blocks.draws(search.replicates, search.seed)
            replicates = resampled_trees(core, shares, draws, clades=_clades(core, units))
            if has_replicates:
                # A branch that was assumed is judged by the trees that do not assume it.
                free = resampled_trees(core, shares, draws)
                replicates = replace(replicates, assumed=_assumed(tree, units), free=free)
        return TreeFit(
            finished(tree, replicates, comparison),
            comparison,
            replicates,
            with_nearly_empty(neighbor_joining(core), comparison),
        )

    def depth_shares(self, data: TreeInput, fit: TreeFit, search: Search) -> dict[int, float]:
        units, hosts = units_of(data, fit.comparison.core), fit.comparison.hosts
        units = {**units, **{name: units[hosts[name]] for name in hosts}}
        return kept_together_shares(fit.tree, fit.comparison.at_depths(), units)

    def rival(self, data: TreeInput) -> str:
        """For peaks it is likelihood, a model of calls on a tree of cell types, where quick."""
        if not isinstance(data, Presence):
            return "nj"
        if data.whole.values is not None:
            return "correlation"
        is_quick = data.samples.height <= MOST_LIBRARIES_FOR_LIKELIHOOD
        return "quick_likelihood" if is_quick and has_splits(data) else "nj"

    def words(self, compared: str, common_depth: int | None, search: Search) -> str:
        return (
            f"{compared} The tree was built by neighbour joining (Saitou and Nei 1987). Any "
            "replicates were joined first, unless their label seemed swapped; the branches that "
            "join them were tested without that constraint."
        )


def has_splits(data: Presence) -> bool:
    """Whether there is more than one tree of the cell types, and a peak to choose by."""
    return len(set(cell_types(data.samples))) > 3 and bool(data.whole.counts.any())


def units_of(data: TreeInput, core: Distances) -> Units:
    """The cell types, with each swapped library as one of its own."""
    type_of = dict(zip(data.samples["sample"], cell_types(data.samples), strict=True))
    _, types = np.unique([type_of[name] for name in core.names], return_inverse=True)
    return dict(zip(core.names, types.tolist(), strict=True))


def kept_together_shares(tree: Tree, views: Sequence[Distances], units: Units) -> dict[int, float]:
    """By split mask, the share of these distances' trees that have the split."""
    shares = agreement(tree, (_joined(each, units) for each in views))
    free = agreement(tree, map(neighbor_joining, views))
    return shares | {mask: free[mask] for mask in _assumed(tree, units) if mask in free}


def _clades(distances: Distances, units: Units) -> list[list[int]]:
    """The libraries of each unit, as places in the sorted names."""
    members: dict[int, list[int]] = {}
    for place, name in enumerate(sorted(distances.names)):
        members.setdefault(units[name], []).append(place)
    return list(members.values())


def _joined(distances: Distances, units: Units) -> Tree:
    """The neighbour-joining tree in which each unit is a subtree."""
    order, clades = distances.name_order(), _clades(distances, units)
    parents, lengths = _core.tree.neighbor_joining(distances.values, order, clades)
    return Tree.from_arrays(distances.names, parents, lengths)


def _assumed(tree: Tree, units: Units) -> frozenset[int]:
    """The masks of the splits that part one unit from all else."""
    members: dict[int, int] = {}
    for place, name in enumerate(sorted(tree.names)):
        members[units[name]] = members.get(units[name], 0) | 1 << place
    everything = (1 << len(tree.names)) - 1
    return frozenset(mask ^ everything if mask & 1 else mask for mask in members.values())


METHOD = Gains()
