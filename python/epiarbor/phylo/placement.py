"""Puts new libraries on a tree of cell types, by their distances to those. Nothing is fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.covariates import filled, indicators, without_covariates
from epiarbor.data.matrix import PeakMatrix
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.resemblance import resemblances
from epiarbor.phylo.rooting import with_libraries_as_leaves
from epiarbor.phylo.separations import (
    BLOCKS,
    Separations,
    calls_of,
    jackknife,
    levels_of,
    spread_regions,
)
from epiarbor.phylo.sides import Sides
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, Floats32, Ints

_RESAMPLES = 1000
# A cell type is clearly the nearest if it leads the next by this share of their distance.
_CLEAR_LEAD = 0.3
# Donors and batches make a library like one cell type's more than another's in all of the genome,
# which no resampling shows. Real distances stray by about this share.
_STRAY = 0.15
# Fitted levels have no noise, so close cell types overlap more than any library overlaps them.
_ENOUGH_OVERLAP = 0.5


@dataclass(frozen=True)
class Reference:
    """A tree whose leaves are the cell types of a matrix."""

    tree: Tree
    matrix: PeakMatrix
    covariates: Sequence[str] = ()
    is_fitted: bool = False
    """Whether the matrix holds fitted levels in place of libraries."""

    def place(self, queries: PeakMatrix, seed: int) -> pl.DataFrame:
        """A row for each library of a matrix with the same regions. `node` is that of `tree`."""
        separations, distances = self._distances(queries)
        linked = replace(self.tree, inner_names={}).to_nodes()
        number = {node: index for index, node in enumerate(linked)}
        nodes = np.array([number[node] for node in linked[-1].walk()])
        branches = _Branches(Sides(Lineage.from_nodes(linked[-1]), separations))
        draws = np.random.default_rng(seed).normal(
            size=(BLOCKS + len(separations.names), _RESAMPLES)
        )
        rows, likeness = [], enumerate(resemblances(self.matrix, queries))
        for row, (overlaps, least) in progress.track(likeness, "Placing", len(queries.names)):
            best, *others = nodes[branches.choices(distances[:, :, row], draws)].tolist()
            side = self.side_of(best)
            if self.is_fitted:
                least = np.minimum(least, _ENOUGH_OVERLAP)
            cell_type = separations.names[(distances[0, :, row] - branches.noise).argmin()]
            nearest = int(
                np.where(self.matrix.samples["cell_type"] == cell_type, overlaps, -1).argmax()
            )
            agreeing = [node for node in set(others) if self.side_of(node) == side]
            rows.append(
                {
                    "sample": queries.names[row],
                    "nearest": self.matrix.names[nearest],
                    "nearest_cell_type": cell_type,
                    "branch": ", ".join(side),
                    "support": 100 * int(np.isin(others, agreeing).sum()) / _RESAMPLES,
                    "regions": int(queries.counts[row]),
                    "similarity": float(overlaps.max()),
                    "least_similarity": least,
                    "resembles_nothing": not overlaps.max() >= least,
                    "node": best,
                }
            )
        return pl.DataFrame(rows)

    def side_of(self, node: int) -> list[str]:
        """The cell types on the smaller side of a node's branch."""
        below = {self.tree.names[leaf] for leaf in self.tree.leaves_under(node)}
        if len(below) == 1:
            return list(below)
        return min(sorted(below), sorted(set(self.tree.names) - below), key=lambda s: (len(s), s))

    def with_placed(self, placed: dict[str, int]) -> Tree:
        """The tree of libraries, with new leaves of no length halfway along their branches."""
        nodes = replace(self.tree, supports=np.full_like(self.tree.supports, np.nan)).to_nodes()
        for node in set(placed.values()):
            new = [Node(name, 0.0) for name in sorted(placed) if placed[name] == node]
            nodes[node].length /= 2
            sisters = nodes[self.tree.parents[node]].children
            sisters[sisters.index(nodes[node])] = Node(
                "", nodes[node].length, children=[nodes[node], *new]
            )
        libraries = dict(self.matrix.samples.group_by("cell_type").agg("sample").rows())
        return with_libraries_as_leaves(nodes, {name: libraries[name] for name in self.tree.names})

    def _distances(self, queries: PeakMatrix) -> tuple[Separations, Floats]:
        """Between the cell types, and by jackknife, cell type and query."""
        matrix, regions = self.matrix, spread_regions(self.matrix)
        are_calls = matrix.ranked_by is None or queries.ranked_by is None
        if are_calls:
            most = int(np.median((queries if matrix.ranked_by is not None else matrix).counts))
            known, new = (calls_of(each, regions, most) for each in (matrix, queries))
        else:
            known, new = (levels_of(each, regions, matrix) for each in (matrix, queries))
            known = filled(known, matrix.samples["cell_type"])
            new = np.where(np.isnan(new), known.mean(axis=0), new)
            known, new = self._adjusted(known, new, queries.samples)
        separations = Separations.between(known, matrix.samples["cell_type"], are_calls, blocks=0)
        members = indicators(matrix.samples["cell_type"])
        shares = (members / members.sum(axis=0)).T
        return separations, np.array([shares @ each for each in jackknife(known, new, are_calls)])

    def _adjusted(
        self, known: Floats32, new: Floats32, samples: pl.DataFrame
    ) -> tuple[Floats32, Floats32]:
        """Takes the covariates' effects out; from a new library, those of its known labels."""
        ours = self.matrix.samples
        adjusted = without_covariates(known, ours, self.covariates)
        shared = [column for column in self.covariates if column in samples]
        if adjusted is known or not shared:
            return adjusted, new
        labels = pl.concat(each.select(shared).cast(pl.String) for each in (ours, samples))
        coded = np.hstack([indicators(column) for column in labels])
        # The effect of a label that one library has is mostly that library's noise.
        coded = coded[:, coded[: len(known)].sum(axis=0) > 1]
        weights = coded[len(known) :] @ np.linalg.pinv(coded[: len(known)])
        return adjusted, new - weights.astype(np.float32) @ (known - adjusted)


class _Branches:
    """Chooses a new library's branch from its distances to the cell types."""

    def __init__(self, sides: Sides) -> None:
        self.sides, self.between = sides, sides.separations.distances[0]
        self.tips = np.array([sides.lineage.names.index(name) for name in sides.separations.names])
        self.allowance = sides.misfit() / 2
        # Clean libraries are near to all others. Without replicates, a cell type's noise is taken
        # as a share of the gap to its nearest relative.
        gaps = np.where(np.eye(len(self.tips), dtype=bool), np.inf, self.between).min(axis=1)
        within = self.between.diagonal()
        share = np.median((within / gaps.clip(1e-9))[within > 0]) if within.any() else 1
        self.noise = np.where(within > 0, within, share * gaps) / 2

    def choices(self, distances: Floats, draws: Floats) -> Ints:
        """The best branch, and then that of each resample, from distances by jackknife."""
        whole, left_out = distances[0], distances[1:]
        errors = (left_out - left_out.mean(axis=0)).T @ draws[:BLOCKS]
        errors += _STRAY * whole.min() * draws[BLOCKS:]
        return self._best(np.column_stack([whole, whole[:, None] + errors]))

    def _best(self, distances: Floats) -> Ints:
        """The branch from which the own one is shortest, unless a cell type is clearly nearest.

        The four-point condition alone puts the replicate of an intermediate stage next to it,
        so the nearest cell type's branch also wins where it is within the tree's own misfit.
        """
        nearness, columns = distances - self.noise[:, None], np.arange(distances.shape[1])
        first, second = np.argpartition(nearness, 1, axis=0)[:2]
        lead = nearness[second, columns] - nearness[first, columns]
        best, is_open = self.tips[first], lead < _CLEAR_LEAD * self.between[first, second]
        lengths = self.sides.own_lengths(distances[:, is_open])
        lengths[best[is_open], columns[: is_open.sum()]] -= self.allowance
        best[is_open] = lengths.argmin(axis=0)
        return np.asarray(best)
