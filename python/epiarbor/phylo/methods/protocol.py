"""What a tree method is. A new method is one file with a subclass of `Method`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from epiarbor.io.trees.newick import Node
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import Comparison, Measure, TreeInput
from epiarbor.phylo.support import Replicates
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Search:
    """How hard a method works, and from which random numbers."""

    replicates: int = 0
    ratchet: int = 0
    seed: int = 0


@dataclass(frozen=True, eq=False)
class TreeFit:
    """A tree with its supports, and what it was built from."""

    tree: Tree
    comparison: Comparison
    """The distances that the tree was built on, or that its search started from."""
    replicates: Replicates | None = None
    free_tree: Tree | None = None
    """The tree in which each library goes where it will, if `tree` keeps replicates together."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """What the method optimised, for the summary."""
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    rival: TreeFit | None = None
    """The fit of the method's rival with the same `Search`, if it was made on the way."""


class Method(ABC):
    """A way to build a tree, which says in words what it did and what its supports mean."""

    name: str
    """As in `--method`."""
    title: str
    """As in "a tree by ..."."""
    measure: Measure = "differences"
    """The distances that it is built on, or starts from."""
    quick_up_to: int = 300
    """Up to this many libraries there are 1,000 replicates by default, and above it 100."""
    models_depth: bool = False
    """Whether it allows for depth without strengths too."""
    length_unit: str | None = None
    """What branch lengths measure, unless it is the distances."""
    supports: str = (
        "Supports are from {replicates:,} bootstrap replicates that resampled contiguous blocks "
        "of the genome (seed {seed})."
    )

    @abstractmethod
    def fit(self, data: TreeInput, search: Search) -> TreeFit:
        """The tree of all samples."""

    @abstractmethod
    def depth_shares(self, data: TreeInput, fit: TreeFit, search: Search) -> dict[int, float]:
        """By split mask, the share of single depths at which this method finds the split."""

    @abstractmethod
    def words(self, compared: str, common_depth: int | None, search: Search) -> str:
        """What was done. `compared` tells of the distances, for a method that is built on them."""

    def rival(self, data: TreeInput) -> str:
        """A method with other assumptions, which must not firmly contradict a reliable split."""
        return "gains"

    def from_distances(self, distances: Distances) -> Tree:
        """The tree of distances alone."""
        raise InputError(f"--method {self.name} needs regions. For distances, use nj or bme.")

    def presence_of(self, data: TreeInput) -> Presence:
        """The input, for a method that needs the presence of each region."""
        if not isinstance(data, Presence):
            raise InputError(f"--method {self.name} needs one matrix of peaks or counts.")
        return data


def finished(tree: Tree, replicates: Replicates | None, comparison: Comparison) -> Tree:
    """The tree with its supports, and with the libraries that were too empty to take part."""
    if replicates:
        tree = replicates.annotate(tree)
    return with_nearly_empty(without_tied_supports(tree), comparison)


def without_tied_supports(tree: Tree) -> Tree:
    """A branch without length comes from a tie, which every replicate breaks by the same names."""
    is_tied = (tree.lengths <= 1e-9 * tree.lengths.sum()) & ~np.isnan(tree.supports)
    return replace(tree, supports=np.where(is_tied, 0.0, tree.supports))


def with_nearly_empty(tree: Tree, comparison: Comparison) -> Tree:
    """Hangs each nearly empty library beside its host, on a branch without length or support."""
    if not comparison.hosts:
        return tree
    nodes, used = tree.to_nodes(), comparison.distances
    leaves = dict(zip(tree.names, nodes, strict=False))
    for name, host in comparison.hosts.items():
        fork, length = leaves[host], used.select([name, host]).values[0, 1]
        leaves[host] = Node(host, fork.length)
        fork.name, fork.length, fork.support = "", 0.0, 0.0
        fork.children = [leaves[host], Node(name, max(length - leaves[host].length, 0.0))]
    return replace(Tree.from_nodes(nodes[-1], used.names), negative_branches=tree.negative_branches)
