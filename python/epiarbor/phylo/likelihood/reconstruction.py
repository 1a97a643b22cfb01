"""What each node held and each branch changed, by Fitch's rule."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.phylo.methods.parsimony import fitch_history
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.errors import InputError

Percents = NDArray[np.uint8]
MAX_CELLS = 8_000_000_000


@dataclass(frozen=True)
class History:
    """The regions along a tree."""

    presence: Percents
    """By node and region, the chance of presence in percent."""
    changes: pl.DataFrame
    """`node`, `region`, `is_gain` and `probability`, for changes that are more likely than not."""


def check_size(nodes: int, regions: int) -> None:
    """Refuses a reconstruction that would not fit in memory."""
    if nodes * regions > MAX_CELLS:
        raise InputError(
            f"{nodes:,} nodes by {regions:,} regions are past the limit of {MAX_CELLS:,} cells. "
            "Build the tree with fewer libraries, larger windows or --min-pvalue."
        )


def parsimony_history(tree: Tree, matrix: PeakMatrix) -> History:
    """One history with the fewest changes. They have no probabilities."""
    states = unpack_row(fitch_history(tree, matrix)[0], matrix.n_regions)
    branches = []
    for node, parent in enumerate(tree.parents[:-1].tolist()):
        regions = np.flatnonzero(states[node] != states[parent]).astype(np.uint32)
        branch = pl.DataFrame({"region": regions, "is_gain": states[node, regions]})
        branches.append(branch.with_columns(node=node, probability=pl.lit(None, pl.Float32)))
    return History(states.view(np.uint8) * np.uint8(100), pl.concat(branches))
