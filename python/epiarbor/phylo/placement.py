"""Puts new libraries on a tree without rebuilding it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.likelihood.cell_types import CellTypes
from epiarbor.phylo.likelihood.patterns import LANES
from epiarbor.phylo.likelihood.reconstruction import Percents, check_size, pattern_history
from epiarbor.phylo.methods.likelihood import with_libraries_as_leaves
from epiarbor.phylo.resemblance import resemblances
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bools, Floats, Ints, UInts32

_LEVELS = 101
_PRESENCE = np.clip(np.arange(_LEVELS) / 100, 0.001, 0.999)
_SCREENING_STEPS, _EM_STEPS = 8, 60
_RIVALS = 12
_RESAMPLES = 1000


@dataclass(frozen=True)
class Reference:
    """A fitted tree, as the chance of each pattern's presence at each point of it.

    The points are the cell types, then the middle of each node's branch.
    """

    types: CellTypes
    tree: Tree
    presence: Percents
    seen: Floats
    """By point, class and percent of presence, the number of regions."""

    @classmethod
    def of(cls, tree: Tree, matrix: PeakMatrix) -> Reference:
        progress.step("Fitting gains, losses and noise")
        types = CellTypes.of(matrix)
        check_size(4 * len(types.libraries), matrix.n_regions)
        found = types.fit(types.tree_from(tree))
        halved, points = _with_middles(found.model.tree)
        model = replace(found.model, tree=halved)
        presence = pattern_history(model, types.patterns).presence[points]
        _mix_in_calls(presence, types)
        seen = _tally(types, presence, types.patterns.observed.weights)
        lengths = _saved_lengths(found.model.tree, tree, types)
        return cls(types, replace(found.model.tree, lengths=lengths), presence, seen)

    def place(self, queries: PeakMatrix, seed: int) -> pl.DataFrame:
        """A row for each library of a matrix that has the reference's regions."""
        matrix, rows = self.types.matrix, []
        blocks, draws = self.types.patterns.resampled(_RESAMPLES, seed)
        likeness = enumerate(resemblances(matrix, queries))
        for row, (overlaps, least) in progress.track(likeness, "Placing", len(queries.names)):
            branches, by_block = self._rivals(queries.row(row), blocks)
            winners = branches[np.einsum("rb,pb->rp", draws, by_block).argmax(axis=1)]
            nearest = int(overlaps.argmax())
            rows.append(
                {
                    "sample": queries.names[row],
                    "nearest": matrix.names[nearest],
                    "nearest_cell_type": matrix.samples["cell_type"][nearest],
                    "branch": ", ".join(self.side_of(branches[0])),
                    "support": 100 * float((winners == branches[0]).mean()),
                    "regions": int(queries.counts[row]),
                    "similarity": float(overlaps[nearest]),
                    "least_similarity": least,
                    "resembles_nothing": not overlaps[nearest] >= least,
                    "node": int(branches[0]),
                }
            )
        return pl.DataFrame(rows)

    def _rivals(self, has: Bools, blocks: UInts32) -> tuple[Ints, Floats]:
        """The branches of the best points, best first, and their log-likelihoods by block."""
        patterns, tips = self.types.patterns, len(self.tree.names)
        slots = patterns.observed.slots
        weights = np.bincount(slots[has], minlength=self.presence.shape[1]).astype(float)
        called = _tally(self.types, self.presence, weights)
        roughly = _fit_noise(self.seen, called, _SCREENING_STEPS)[0]
        points = np.argsort(-roughly, kind="stable")[: 3 * _RIVALS]
        scores, chances = _fit_noise(self.seen[points], called[points], _EM_STEPS)
        best = np.argsort(-scores, kind="stable")[:_RIVALS]
        first = (2 * patterns.classes.astype(np.intp) + has) * _LEVELS
        logs = np.log(np.stack([1 - chances[best], chances[best]], axis=2))
        by_block = [
            np.bincount(blocks, each.take(first + self.presence[point].take(slots)))
            for point, each in zip(points[best], logs, strict=True)
        ]
        return np.where(points < tips, points, points - tips)[best], np.array(by_block, float)

    def side_of(self, node: int) -> list[str]:
        """The cell types on the smaller side of a node's branch."""
        below = {self.tree.names[leaf] for leaf in self.tree.leaves_under(node)}
        return min(sorted(below), sorted(set(self.tree.names) - below), key=lambda s: (len(s), s))

    def with_placed(self, placed: dict[str, int]) -> Tree:
        """The tree of libraries, with new leaves of no length halfway along their branches."""
        nodes = self.tree.to_nodes()
        for node in set(placed.values()):
            new = [Node(name, 0.0) for name in sorted(placed) if placed[name] == node]
            _split_branch(self.tree, nodes, node).children += new
        return with_libraries_as_leaves(nodes, self.types.libraries)


def _mix_in_calls(presence: Percents, types: CellTypes) -> None:
    """Moves each cell type's presence halfway to the calls of its own libraries.

    The model takes much of what is peculiar to a cell type for noise. Close relatives then look
    the same, and a replicate goes to whichever of them has the least noise.
    """
    slots, matrix = types.patterns.observed.slots, types.matrix
    row_of = {name: row for row, name in enumerate(matrix.names)}
    for own, libraries in zip(presence, types.libraries.values(), strict=False):
        called = np.mean([matrix.row(row_of[name]) for name in libraries], axis=0)
        own[slots] = np.round((own[slots] + 100 * called) / 2)


def _saved_lengths(fitted: Tree, saved: Tree, types: CellTypes) -> Floats:
    """The saved tree's length of each branch, so that the result looks like the tree it is on.

    The model's own lengths are poorly determined where a cell type has no replicate.
    """
    type_of = {names[0]: cell_type for cell_type, names in types.libraries.items()}
    pruned = saved.unrooted().pruned(type_of)
    pruned = replace(pruned, names=tuple(type_of[name] for name in pruned.names))
    everything = (1 << len(pruned.names)) - 1
    length_of: dict[int, float] = {}
    for mask, length in zip(pruned.clade_masks(), pruned.lengths.tolist(), strict=True):
        length_of[mask] = length_of[mask ^ everything] = length
    return np.nan_to_num([length_of.get(mask, 0.0) for mask in fitted.clade_masks()])


def _split_branch(tree: Tree, nodes: list[Node], node: int) -> Node:
    """Puts a new node halfway along a node's branch."""
    nodes[node].length /= 2
    middle, siblings = (
        Node("", nodes[node].length, children=[nodes[node]]),
        nodes[tree.parents[node]].children,
    )
    siblings[siblings.index(nodes[node])] = middle
    return middle


def _with_middles(tree: Tree) -> tuple[Tree, list[int]]:
    """The tree with a node in the middle of each branch, and the numbers of the points."""
    nodes = tree.to_nodes()
    for node in range(tree.root):
        _split_branch(tree, nodes, node).name = str(node)
    halved = Tree.from_nodes(nodes[-1], tree.names)
    middles = sorted(halved.inner_names, key=lambda node: int(halved.inner_names[node]))
    return halved, [*range(len(tree.names)), *middles]


def _tally(types: CellTypes, presence: Percents, weights: Floats) -> Floats:
    """By point, class and percent of presence, the summed weights of the patterns."""
    used, classes = np.flatnonzero(weights), len(types.patterns.last_ranks)
    first, weights = types.patterns.observed.groups[used // LANES] * np.intp(_LEVELS), weights[used]
    sums = [np.bincount(first + row.take(used), weights, classes * _LEVELS) for row in presence]
    return np.reshape(sums, (len(presence), classes, _LEVELS))


def _fit_noise(seen: Floats, called: Floats, steps: int) -> tuple[Floats, Floats]:
    """Fits by EM, at each point and in each class, how often a new library calls a present and
    an absent region. That takes in both its depth and its own changes.

    Returns each point's log-likelihood, and the chance of a call at each percent of presence.
    """
    shape = (*seen.shape[:2], 1)
    hit, false, uncalled = np.full(shape, 0.7), np.full(shape, 0.05), seen - called
    for _ in range(steps):
        chances = _PRESENCE * hit + (1 - _PRESENCE) * false
        hits = (called * _PRESENCE / chances).sum(2, keepdims=True) * hit
        misses = (uncalled * _PRESENCE / (1 - chances)).sum(2, keepdims=True) * (1 - hit)
        absent = seen.sum(2, keepdims=True) - hits - misses
        hit = (hits + 0.1) / (hits + misses + 0.2)
        false = (called.sum(2, keepdims=True) - hits + 0.1) / (absent + 0.2)
    chances = _PRESENCE * hit + (1 - _PRESENCE) * false
    return (called * np.log(chances) + uncalled * np.log1p(-chances)).sum(axis=(1, 2)), chances
