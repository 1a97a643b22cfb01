"""From a tree of libraries to the tree of their cell types, and its first fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.likelihood.fitting import ModelFit, fit
from epiarbor.phylo.likelihood.models import NoisyModel
from epiarbor.phylo.likelihood.patterns import Patterns
from epiarbor.phylo.methods.parsimony import fitch_history
from epiarbor.phylo.tree import Tree

_ROUGH = 30


@dataclass(frozen=True)
class CellTypes:
    """A matrix in name order, ready for the noisy model."""

    matrix: PeakMatrix
    patterns: Patterns
    libraries: dict[str, list[str]]
    """Each cell type's libraries, the one with most regions first."""

    @classmethod
    def of(cls, matrix: PeakMatrix) -> CellTypes:
        """With fewer than three cell types there is no tree of them, so each library is one."""
        matrix = observed_part(matrix)
        labels = matrix.samples["cell_type"]
        types = matrix.names if labels.n_unique() < 3 else labels.to_list()
        libraries: dict[str, list[str]] = {name: [] for name in sorted(set(types))}
        for row in np.argsort(-matrix.counts, kind="stable").tolist():
            libraries[types[row]].append(matrix.names[row])
        return cls(matrix, Patterns.of(matrix), libraries)

    @property
    def leaves(self) -> list[int]:
        """The cell type of each library."""
        leaf = {name: at for at, names in enumerate(self.libraries.values()) for name in names}
        return [leaf[name] for name in self.matrix.names]

    @property
    def tolerance(self) -> float:
        """A gain in log-likelihood that is too small to change any answer."""
        return 0.02 + 6e-8 * self.matrix.n_regions * len(self.matrix.names)

    def tree_from(self, tree: Tree) -> Tree:
        """The cell types where their fullest libraries are in `tree`, with first lengths."""
        fullest = [names[0] for names in self.libraries.values()]
        pruned = tree.pruned(fullest)
        types = starting_tree(pruned, fullest, self.matrix)
        known = {mask: pruned.supports[node] for node, mask in pruned.split_masks().items()}
        types = types.with_supports(known)
        return replace(types, names=tuple(self.libraries))

    def fit(self, tree: Tree) -> ModelFit[NoisyModel]:
        """The noisy model on a tree of the cell types, closely enough to compare branches.

        Three quarters of a full fit's steps only trade leaves' lengths against their noise.
        """
        model = NoisyModel.initial(tree, self.leaves, self.patterns)
        return fit(model, self.patterns, _ROUGH * self.tolerance)

    def noise_table(self, found: ModelFit[NoisyModel]) -> pl.DataFrame:
        """Each library's misses, as a share of its cell type's regions, and its false calls."""
        counts, libraries = found.evidence.observed, slice(len(self.leaves))
        false, missed = counts.changes[:, :, libraries].sum(axis=(0, 1)).T
        present = counts.chances_to_change[:, :, libraries, 1].sum(axis=(0, 1))
        has_twin = np.bincount(self.leaves)[self.leaves] > 1
        otherwise = "strengths" if len(self.patterns.last_ranks) > 1 else "assumption"
        return self.matrix.samples.select("sample", "cell_type").with_columns(
            regions=self.matrix.counts,
            miss_rate=missed / np.maximum(present, 1),
            false_call_rate=false / np.maximum(self.matrix.counts, 1),
            identified_by=pl.Series(["replicates" if twin else otherwise for twin in has_twin]),
        )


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
