"""The default without strengths: the tree of gains, refined by likelihood.

Libraries without strengths cannot be cut to one depth, and the deep ones seem to have gained their
weak peaks together. The likelihood model has each library's missed peaks in it, and undoes that.
Its best tree of all can be far from a real lineage, though, so the search stops at the optimum
that is nearest to the tree of gains.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from epiarbor.phylo.inputs.protocol import TreeInput
from epiarbor.phylo.methods import gains
from epiarbor.phylo.methods.likelihood import Likelihood
from epiarbor.phylo.methods.parsimony import fitch_history
from epiarbor.phylo.methods.protocol import Search, TreeFit, finished
from epiarbor.phylo.methods.quick_likelihood import nearest_optimum
from epiarbor.phylo.support import Replicates
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError

_MOST_CALLS = 5_000_000
"""Regions times libraries, which bounds the time of each step of the search."""


class Refined(Likelihood):
    name = "refined"
    title = "shared gains, refined by likelihood"
    measure = "gains"
    length_unit = "changes"
    supports = (
        f"{Likelihood.supports} The branches that join replicates have their support from the "
        "block bootstrap of the gains."
    )

    def fit(self, data: TreeInput, search: Search) -> TreeFit:
        presence = self.presence_of(data)
        if not presence.whole.counts.any():
            raise InputError("--method refined needs at least one peak.")
        start = gains.METHOD.fit(presence, search)
        progress.step("Refining by likelihood")
        found = nearest_optimum(presence, start.tree, _MOST_CALLS // data.samples.height, search)
        # The model's own lengths count repeated changes, and on a long branch nothing bounds those.
        _, changes = fitch_history(found.tree, presence.whole)
        tree = replace(found.tree, lengths=changes.astype(np.float64))
        tree, replicates = finished(tree, None, start.comparison), None
        if start.replicates:
            tree = _with_missing_supports(tree, start.tree)
            preferred = Replicates.from_trees(found.replicates)
            replicates = replace(start.replicates, parents=preferred.parents)
        return replace(start, tree=tree, replicates=replicates, rival=start)

    def words(self, compared: str, common_depth: int | None, search: Search) -> str:
        return (
            f"{gains.METHOD.words(compared, common_depth, search)} The tree of the cell types was "
            "then changed by nearest-neighbour interchanges for as long as they raised its "
            "likelihood under gain and loss with rate variation and library noise, on evenly "
            f"spread regions (at most {_MOST_CALLS:,} divided by the number of libraries). A "
            "branch's length is its number of changes by Fitch parsimony."
        )


def _with_missing_supports(tree: Tree, source: Tree) -> Tree:
    """The model assumes the branches that join replicates, so `source` gives their supports."""
    theirs = {mask: source.supports[node] for node, mask in source.split_masks().items()}
    own = {mask: tree.supports[node] for node, mask in tree.split_masks().items()}
    return tree.with_supports(theirs | {mask: own[mask] for mask in own if not np.isnan(own[mask])})


METHOD = Refined()
