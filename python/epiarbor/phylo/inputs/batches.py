"""Takes a batch effect out of distances.

An effect that is independent of the cell types adds one constant to the distance of any two
libraries from different batches. Where batches cut across the tree, that constant is the one
without which the distances fit a tree best. Where a batch is a clade, it cannot be told from the
clade's branch, and `splits/batches.py` flags the split.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.covariates import design, indicators
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.protocol import Comparison
from epiarbor.phylo.quality import members_of, pure_subtrees
from epiarbor.phylo.tree import Tree

_TRIED = np.linspace(0, 2, 21)
"""As shares of the least distance between two batches."""
_LEAST_LIBRARIES, _MOST_LIBRARIES = 6, 300
_MISFIT_LEFT = 0.75
"""Without replicates in several batches, an effect must account for the rest of the misfit."""

D = TypeVar("D", bound=Distances)


def without_batches(
    comparison: Comparison, samples: pl.DataFrame, covariates: Sequence[str], is_adjusted: bool
) -> Comparison:
    """The comparison less each covariate's constant.

    If it `is_adjusted` for the covariates that vary within cell types, those are passed over.
    """
    if not _LEAST_LIBRARIES <= len(comparison.core.names) <= _MOST_LIBRARIES:
        return comparison
    for column in covariates:
        is_replicated = bool(design(samples, [column]).size)
        if is_adjusted if is_replicated else _are_clades(comparison.core, samples, column):
            continue
        without = partial(_without, samples=samples, column=column)
        misfits = np.array([_misfit(without(comparison.core, share)) for share in _TRIED])
        if misfits.min() >= misfits[0] * (1 if is_replicated else _MISFIT_LEFT):
            continue
        # The fit can go on improving slowly, so the least share that nearly reaches it is taken.
        is_enough = misfits <= misfits.min() + 0.1 * (misfits[0] - misfits.min())
        less = partial(without, share=_TRIED[is_enough.argmax()])
        comparison = replace(
            comparison,
            distances=less(comparison.distances),
            at_depths=partial(list, tuple(map(less, comparison.at_depths()))),
            words=f"{comparison.words} The distance that a difference in {column} adds was "
            "estimated as the one that left the best fit to a tree, and subtracted.",
        )
    return comparison


def _without(distances: D, share: float, samples: pl.DataFrame, column: str) -> D:
    label_of = dict(samples.select("sample", pl.col(column).cast(pl.String).alias("label")).rows())
    members = indicators(pl.Series([label_of[name] for name in distances.names], dtype=pl.String))
    is_known = members.any(axis=1)
    differs = (members @ members.T == 0) & np.outer(is_known, is_known)
    if not differs.any():
        return distances
    least = distances.values[differs].min()
    # A constant on all distances changes no tree, and keeps them positive.
    lift = max(share - 0.9, 0) * (1 - np.eye(len(differs)))
    return replace(distances, values=distances.values + least * (lift - share * differs))


def _are_clades(distances: Distances, samples: pl.DataFrame, column: str) -> bool:
    """Whether each batch is a subtree, once the replicates of each cell type are joined."""
    samples = samples.filter(pl.col("sample").is_in(distances.names)).sort("sample")
    clades = [np.flatnonzero(each).tolist() for each in indicators(samples["cell_type"]).T]
    batches = members_of(samples, column)
    largest = pure_subtrees(_tree(distances, clades), batches)
    return all(largest[name][0] == len(members) for name, members in batches.items())


def _tree(distances: Distances, clades: Sequence[list[int]] = ()) -> Tree:
    arrays = _core.tree.neighbor_joining(distances.values, distances.name_order(), list(clades))
    return Tree.from_arrays(distances.names, *arrays)


def _misfit(distances: Distances) -> float:
    """The squared differences between the distances and the paths of their tree."""
    return round(float(((_tree(distances).path_lengths() - distances.values) ** 2).sum()), 12)
