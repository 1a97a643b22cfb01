"""What lies on each side of a lineage's branches and cell types.

Seen from a stage, an earlier and a later cell type lie in unrelated or opposite directions, so the
cosine between the two is near 0 or below. A side branch is part of both ways, and raises it. But a
mixture or a twin lies between others too, so the user must say who may be an ancestor.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.separations import Estimate, Position, Separations
from epiarbor.runtime.arrays import Floats

BETWEEN, ASIDE = 0.2, 0.3
"""Below the first cosine a cell type lies between others. Above the second it is no stage."""
NOISE, CLEAR = 0.02, 0.1
"""A step or a branch below the first size is noise, and above the second it is clearly not."""


class Sides:
    """The cell types above and below each branch, as weights that each fork shares out equally."""

    def __init__(self, lineage: Lineage, separations: Separations) -> None:
        self.lineage, self.separations = lineage, separations
        self.above, self.below = np.zeros((2, len(lineage.names), len(separations.names)))
        for node in reversed(range(len(lineage.names))):
            self.below[node] = np.mean(self._parts(node), axis=0)
        for node in range(1, len(lineage.names)):
            self.above[node] = np.mean(self._other_parts(node), axis=0)

    def branches(self) -> dict[int, Estimate]:
        """By node, the relative length of the branch above it, if two parts meet at each end."""
        return {node: self.separations.branch(*parts) for node, parts in self._quartets()}

    def misfit(self) -> float:
        """How far the distances around a typical inner branch are from adding up along the tree."""
        distances = self.separations.distances[0]
        errors = [abs((a - b) @ distances @ (c - d)) / 2 for _, (a, b, c, d) in self._quartets()]
        return float(np.median(errors)) if errors else 0.0

    def own_lengths(self, distances: Floats) -> Floats:
        """By node, the length of a newcomer's own branch if it left the one above that node.

        `distances` has a row for each cell type, and a column for each newcomer.
        """
        lengths = ((self.above + self.below) @ distances - self._across[:, None]) / 2
        lengths[0] = np.inf
        return np.asarray(lengths)

    @cached_property
    def _across(self) -> Floats:
        return np.asarray((self.above @ self.separations.distances[0] * self.below).sum(axis=1))

    def _quartets(self) -> Iterator[tuple[int, tuple[Floats, Floats, Floats, Floats]]]:
        for node in range(1, len(self.lineage.names)):
            (a, *b), (c, *d) = self._other_parts(node), self._parts(node)
            if b and d:
                yield node, (a, np.mean(b, axis=0), c, np.mean(d, axis=0))

    def _parts(self, node: int, without: int | None = None) -> list[Floats]:
        """A node's own cell type, and what lies below each child."""
        name = self.lineage.names[node]
        own = [self.separations.alone(name)] if name else []
        return own + [self.below[each] for each in self.lineage.children[node] if each != without]

    def _other_parts(self, node: int) -> list[Floats]:
        parent = self.lineage.parents[node]
        return self._parts(parent, node) + ([self.above[parent]] if parent else [])


def positions(lineage: Lineage, separations: Separations) -> dict[str, Position]:
    """Where each cell type lies between what follows it, or else its sisters, and all others."""
    clades, found = lineage.clades, {}
    for node, name in enumerate(lineage.names[1:], 1):
        if name is None:
            continue
        fork = node if lineage.children[node] else lineage.parents[node]
        after = clades[fork] - {name, lineage.names[fork]}
        before = clades[0] - after - {name}
        if not after:
            # The last stage of a series: could it be the one before the last?
            after = clades[fork] - {name}
            before -= after
        if before and after:
            found[name] = separations.position(name, before, after)
    return found
