"""The default method: neighbour joining on shared gains, with replicates kept together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from epiarbor.phylo.distances.gains import cell_types
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import TreeInput, blocks_of
from epiarbor.phylo.methods.by_distances import resampled_trees
from epiarbor.phylo.methods.joining import neighbor_joining
from epiarbor.phylo.methods.protocol import Method, Search, TreeFit, finished, with_guests
from epiarbor.phylo.support import agreement
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, Ints

_MISLABELLED = 2
"""A library this many times as far from its replicates as from another cell type goes alone."""
_APART = 1000.0
"""Far more than any logarithm of a share, so that a cell type's libraries are joined first."""
_ROUNDING = 1e-10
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
            replicates = resampled_trees(_held_apart(core, units), shares, draws)
            if has_replicates:
                # A branch that was assumed is judged by the trees that do not assume it.
                free = resampled_trees(core, shares, draws)
                replicates = replace(replicates, assumed=_assumed(tree, units), free=free)
        return TreeFit(
            finished(tree, replicates, comparison),
            comparison,
            replicates,
            with_guests(neighbor_joining(core), comparison),
        )

    def depth_shares(self, data: TreeInput, fit: TreeFit, search: Search) -> dict[int, float]:
        units, at_depths = units_of(data, fit.comparison.core), fit.comparison.at_depths()
        shares = agreement(fit.tree, (_joined(each, units) for each in at_depths))
        free = agreement(fit.tree, map(neighbor_joining, at_depths))
        hosts = fit.comparison.hosts
        assumed = _assumed(fit.tree, {**units, **{name: units[hosts[name]] for name in hosts}})
        return shares | {mask: free[mask] for mask in assumed if mask in free}

    def rival(self, data: TreeInput) -> str:
        """Likelihood where it can be had. It is a model of peak calls, on a tree of cell types."""
        if not isinstance(data, Presence) or data.samples.height > MOST_LIBRARIES_FOR_LIKELIHOOD:
            return "nj"
        are_calls = data.whole.values is None or data.whole.values.kind == "binary"
        return "quick_likelihood" if are_calls and has_splits(data) else "nj"

    def words(self, compared: str, common_depth: int | None, search: Search) -> str:
        return (
            f"{compared} The tree was built by neighbour joining (Saitou and Nei 1987). Any "
            "replicates were joined first, unless one lay twice as far from the others as from "
            "another cell type; the branches that join them were tested without that constraint."
        )


def has_splits(data: Presence) -> bool:
    """Whether there is more than one tree of the cell types, and a peak to choose by."""
    return len(set(cell_types(data.samples))) > 3 and bool(data.whole.counts.any())


def units_of(data: TreeInput, core: Distances) -> Units:
    """The cell types, with each library that is plainly mislabelled as one of its own."""
    type_of = dict(zip(data.samples["sample"], cell_types(data.samples), strict=True))
    _, types = np.unique([type_of[name] for name in core.names], return_inverse=True)
    views = [core]
    if isinstance(data, Presence) and data.whole.ranked_by is None:
        # Unequal depth alone can put replicates far apart, but not by every correction for it.
        views += data.compare("differences").for_noise()
    units = types.copy()
    for library in range(len(types)):
        if all(_is_mislabelled(library, view.values[library], types) for view in views):
            units[library] = len(types) + library
    return dict(zip(core.names, units.tolist(), strict=True))


def _is_mislabelled(library: int, distances: Floats, types: Ints) -> bool:
    is_replicate = types == types[library]
    nearest_other = distances[~is_replicate].min(initial=np.inf)
    is_replicate[library] = False
    if not is_replicate.any():
        return False
    return bool(np.median(distances[is_replicate]) > _MISLABELLED * nearest_other)


def _held_apart(distances: Distances, units: Units) -> Distances:
    """The distances with a long stem added below each unit, which leaves the rest of a tree."""
    numbers = np.array([units[name] for name in distances.names])
    if len(set(numbers)) in (1, len(numbers)):
        return distances
    return Distances(distances.names, distances.values + _APART * (numbers != numbers[:, None]))


def _joined(distances: Distances, units: Units) -> Tree:
    """The neighbour-joining tree in which each unit is a subtree."""
    tree = neighbor_joining(_held_apart(distances, units))
    # A stem is half of the added distance. Between only two units, both lie on one branch.
    stems = np.rint(tree.lengths / (_APART / 2)) * (_APART / 2)
    lengths = tree.lengths - stems
    negative = tree.negative_branches + int((lengths < -_ROUNDING).sum())
    lengths[lengths < _ROUNDING] = 0
    return replace(tree, lengths=lengths, negative_branches=negative)


def _assumed(tree: Tree, units: Units) -> frozenset[int]:
    """The masks of the splits that part one unit from all else."""
    members: dict[int, int] = {}
    for place, name in enumerate(sorted(tree.names)):
        members[units[name]] = members.get(units[name], 0) | 1 << place
    everything = (1 << len(tree.names)) - 1
    return frozenset(mask ^ everything if mask & 1 else mask for mask in members.values())


METHOD = Gains()
