"""From a tree of libraries to one of cell types, and what `--root NAME` means on either."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.samples import samples_named
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Root:
    """The cell type from which all others descend, or the group that left them first."""

    name: str
    members: pl.DataFrame
    """Its rows of the sample table."""

    @classmethod
    def named(cls, name: str, samples: pl.DataFrame) -> "Root":
        """A sample stands for its cell type."""
        types = samples.filter(pl.col("sample").is_in(samples_named(samples, name, "--root")))
        members = samples.filter(pl.col("cell_type").is_in(types["cell_type"].implode()))
        if members.height == samples.height:
            raise InputError(f"--root: {name!r} holds every sample. Name a part of them.")
        return cls(name, members)

    @property
    def cell_type(self) -> str | None:
        """The root's cell type, unless it is a group of several."""
        types = self.members["cell_type"]
        return str(types[0]) if types.n_unique() == 1 else None

    @property
    def label(self) -> str:
        """The root's cell type, or else its group."""
        return self.cell_type or self.name

    def outgroup(self, tree: Tree, column: str) -> tuple[list[str], str | None]:
        """The side of a branch that matches the root best, and a note unless it does exactly.

        `column` says whether the leaves are each a `sample` or a `cell_type`.
        """
        wanted = set(self.members[column])
        tallies = np.zeros((len(tree.parents), 2), int)
        tallies[: len(tree.names)] = [[name in wanted, name not in wanted] for name in tree.names]
        for node, parent in enumerate(tree.parents[:-1]):
            tallies[parent] += tallies[node]
        hits, strays = np.vstack([tallies[:-1], tallies[-1] - tallies[:-1]]).T
        is_above, node = divmod(int(np.lexsort((strays, strays - hits))[0]), tree.root)
        below = {tree.names[leaf] for leaf in tree.leaves_under(node)}
        side = sorted(set(tree.names) - below if is_above else below)
        note = (
            f"No branch parts {self.name} from all else, so the tree is rooted on the branch "
            f"that comes closest, the one to {', '.join(side)}."
        )
        return side, None if set(side) == wanted else note


def cell_type_tree(tree: Tree, matrix: PeakMatrix) -> Tree:
    """The unrooted tree with each cell type where its library with most regions is."""
    samples = matrix.samples.with_columns(regions=matrix.counts).sort("sample")
    by_size = samples.sort("regions", descending=True, maintain_order=True)
    fullest = dict(by_size.unique("cell_type", keep="first")["sample", "cell_type"].rows())
    pruned = tree.unrooted().pruned(fullest)
    return replace(pruned, names=tuple(fullest[name] for name in pruned.names))


def with_libraries_as_leaves(nodes: list[Node], libraries: Mapping[str, list[str]]) -> Tree:
    """Replaces the cell types, which lead `nodes`, by their libraries."""
    for leaf, names in zip(nodes, libraries.values(), strict=False):
        leaf.name = names[0] if len(names) == 1 else ""
        leaf.children = [] if len(names) == 1 else [Node(name, 0.0) for name in names]
    root = nodes[-1]
    return Tree.from_nodes(root, sorted(node.name for node in root.walk() if not node.children))
