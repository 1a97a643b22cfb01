"""The leaves of a likelihood tree, and the tree from which its search starts."""

from __future__ import annotations

import numpy as np

from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.methods.parsimony import fitch_history
from epiarbor.phylo.tree import Tree


def libraries_by_leaf(matrix: PeakMatrix) -> dict[str, list[str]]:
    """Each cell type's libraries, the one with most regions first.

    With fewer than three cell types there is no tree of them, so each library is one.
    """
    labels = matrix.samples["cell_type"]
    types = matrix.names if labels.n_unique() < 3 else labels.to_list()
    libraries: dict[str, list[str]] = {name: [] for name in sorted(set(types))}
    for row in np.argsort(-matrix.counts, kind="stable").tolist():
        libraries[types[row]].append(matrix.names[row])
    return libraries


def observed_part(matrix: PeakMatrix) -> PeakMatrix:
    """The matrix in name order, without the regions that no library has."""
    anywhere = unpack_row(np.bitwise_or.reduce(matrix.bits), matrix.n_regions)
    return matrix.select(sorted(matrix.names)).where(anywhere)


def starting_tree(tree: Tree, order: list[str], matrix: PeakMatrix) -> Tree:
    """The tree made unrooted and binary, with lengths from its parsimony changes."""
    # The fit's path, and so its end, must not depend on where the given tree happens to hang.
    tree = tree.unrooted()
    root = tree.hung_from(int(tree.parents[tree.names.index(order[0])])).to_nodes()[-1]
    for node in root.walk():
        while len(node.children) > (3 if node is root else 2):
            node.children = [*node.children[2:], Node(children=node.children[:2])]
    binary = Tree.from_nodes(root, order)
    lengths = 2 * (fitch_history(binary, matrix)[1] + 1) / (matrix.n_regions + 1)
    lengths[-1] = 0
    return Tree.from_arrays(order, binary.parents, lengths)
