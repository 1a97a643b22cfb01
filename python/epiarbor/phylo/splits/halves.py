"""Whether the two random halves of the cells both show what a split rests on.

The bootstrap resamples regions, and so cannot see the noise of sampling cells. The halves hold
different cells, so that noise is independent between them, however many reads each group has.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from epiarbor.data.verdicts import HALF
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Bools, Floats32

_REGIONS_AT_ONCE = 1 << 15


def halves_correlations(reads: Floats32, samples: pl.DataFrame, tree: Tree) -> dict[int, float]:
    """By split mask, the correlation between the halves of the difference across the branch.

    Each side is set against each subtree next to the branch on the other side, and the least
    correlation counts. A split that parts the halves of a cell type gets 0.
    """
    totals = np.array([np.nansum(row, dtype=np.float64) for row in reads])
    products = np.zeros((len(reads), len(reads)))
    for first in range(0, reads.shape[1], _REGIONS_AT_ONCE):
        part = np.nan_to_num(reads[:, first : first + _REGIONS_AT_ONCE])
        # Counts vary as much as their mean, so this gives all regions the same noise.
        scaled = part / np.sqrt(np.maximum(part.sum(axis=0, dtype=np.float64), 1e-9))
        products += scaled @ scaled.T
    is_first = (samples[HALF] == "1").to_numpy()
    names, types = samples["sample"].to_numpy(), samples["cell_type"].to_numpy()

    def members(mask: int) -> Bools:
        return np.isin(names, list(tree.names_in(mask)))

    def correlation(one: Bools, other: Bools) -> float:
        if not set(types[one]).isdisjoint(types[other]):
            return 0.0
        differences = []
        for half in (is_first, ~is_first):
            if not totals[one & half].any() or not totals[other & half].any():
                return 0.0
            differences.append(
                (one & half) / totals[one & half].sum()
                - (other & half) / totals[other & half].sum()
            )
        covariance = np.array(differences) @ products @ np.array(differences).T
        return float(covariance[0, 1] / (np.sqrt(covariance[0, 0] * covariance[1, 1]) or 1))

    def whole_types(subtree: Bools) -> Bools:
        """A subtree may be one half, whose fellow is the next subtree."""
        return np.isin(types, types[subtree])

    found = {}
    for mask, below, above in _around_branches(tree):
        pairs = [(sum(below), each) for each in above] + [(sum(above), each) for each in below]
        scores = (correlation(members(side), whole_types(members(near))) for side, near in pairs)
        found[mask] = round(min(scores), 3)
    return found


def _around_branches(tree: Tree) -> Iterator[tuple[int, list[int], list[int]]]:
    """For each inner branch, its split and the masks of the subtrees below and above it."""
    tree = tree.unrooted()
    clades = tree.clade_masks()
    for node, mask in tree.split_masks().items():
        parent = int(tree.parents[node])
        above = [clades[other] for other in tree.children[parent] if other != node]
        if parent != tree.root:
            above.append(clades[tree.root] ^ clades[parent])
        yield mask, [clades[child] for child in tree.children[node]], above
