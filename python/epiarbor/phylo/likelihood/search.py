"""Hands a matrix and its starting trees to the core's search, and reads its answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.inputs.blocks import draw_blocks
from epiarbor.phylo.likelihood.cell_types import libraries_by_leaf, starting_tree
from epiarbor.phylo.likelihood.columns import strength_classes, unobserved_columns
from epiarbor.phylo.rooting import with_libraries_as_leaves
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Floats, Ints32
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodTree:
    """The outcome of a likelihood search."""

    tree: Tree
    """A leaf a library. Lengths are expected changes a region; replicates share one node."""
    log_likelihood: float
    noise: pl.DataFrame
    """Each library's `miss_rate` and `false_call_rate`; empty without the noise terms."""
    replicates: list[Tree]
    """The topology that each bootstrap replicate prefers."""

    def __repr__(self) -> str:
        return f"LikelihoodTree({self.tree!r}, log-likelihood {self.log_likelihood:,.1f})"


def searched(
    matrix: PeakMatrix,
    starts: Sequence[Tree],
    bootstrap: int = 0,
    seed: int = 0,
    *,
    perturbations: int | None = None,
    noise: bool = True,
    conditioned: bool = True,
) -> LikelihoodTree:
    """The best tree from some starts or, without `perturbations`, the optimum nearest the first.

    The matrix is in name order and, if `conditioned`, has no region without a peak.
    """
    if not matrix.counts.any():
        raise InputError("the matrix has no peak, so no model can be fitted.")
    libraries = libraries_by_leaf(matrix) if noise else {name: [name] for name in matrix.names}
    leaf_of = {name: leaf for leaf, names in enumerate(libraries.values()) for name in names}
    leaves, fullest = (
        [leaf_of[name] for name in matrix.names],
        [own[0] for own in libraries.values()],
    )
    trees = (starting_tree(start.pruned(fullest), fullest, matrix) for start in starts)
    distinct = {frozenset(tree.split_masks().values()): tree for tree in trees}
    classes, last_ranks = strength_classes(matrix if noise else replace(matrix, ranked_by=None))
    bounds, draws = draw_blocks(len(leaves), matrix.n_regions, max(bootstrap, 1), seed)
    blocks = np.repeat(np.arange(len(bounds) - 1, dtype=np.uint32), np.diff(bounds))
    # A gain in log-likelihood that is too small to change any answer.
    tolerance = 0.02 + 6e-8 * matrix.n_regions * len(leaves) if noise else 0.002
    (parents, lengths), log_likelihood, supports, preferred, errors = _core.likelihood.search(
        (matrix.bits, classes),
        unobserved_columns(matrix, len(last_ranks)) if conditioned else None,
        (leaves, last_ranks) if noise else None,
        [(tree.parents, tree.lengths) for tree in distinct.values()],
        tolerance,
        perturbations,
        (blocks, draws[:bootstrap]),
        seed % 2**64,
    )

    def of_libraries(parents: Ints32, lengths: Floats, supports: Floats) -> Tree:
        tree = replace(Tree.from_arrays(libraries, parents, lengths), supports=supports)
        return with_libraries_as_leaves(tree.to_nodes(), libraries)

    topologies, which = np.unique(preferred.reshape(-1, len(parents)), axis=0, return_inverse=True)
    unknown = np.full(len(parents), np.nan)
    replicates = [of_libraries(each, unknown, unknown) for each in topologies]
    return LikelihoodTree(
        of_libraries(parents, lengths, supports),
        log_likelihood,
        _noise_table(matrix, leaves, errors, len(last_ranks) > 1) if noise else pl.DataFrame(),
        [replicates[each] for each in which.ravel()],
    )


def _noise_table(
    matrix: PeakMatrix, leaves: list[int], errors: Floats, has_classes: bool
) -> pl.DataFrame:
    """Each library's misses, as a share of its cell type's regions, and its false calls."""
    false, missed, present = errors.reshape(-1, 3).T
    has_twin = np.bincount(leaves)[leaves] > 1
    otherwise = "strengths" if has_classes else "assumption"
    return matrix.samples.select("sample", "cell_type").with_columns(
        regions=matrix.counts,
        miss_rate=missed / np.maximum(present, 1),
        false_call_rate=false / np.maximum(matrix.counts, 1),
        identified_by=pl.Series(["replicates" if twin else otherwise for twin in has_twin]),
    )
