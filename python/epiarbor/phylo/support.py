"""How often other trees have a split: bootstrap supports, and their consensus."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import xor

import numpy as np

from epiarbor.io.trees.newick import Node
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Ints32, Words

RELIABLE_SUPPORT = 95
FEWEST_REPLICATES = 20
"""With fewer, a support cannot tell 95 from 100."""


@dataclass(frozen=True, eq=False)
class Replicates:
    """Many unrooted trees of the same leaves."""

    names: tuple[str, ...]
    """The leaves, sorted."""
    parents: Ints32
    """A row a tree, as in `Tree`; -1 pads the trees that have fewer nodes."""
    assumed: frozenset[int] = frozenset()
    """The masks of the splits that every tree was made to have."""
    free: Replicates | None = None
    """The same resamples without that constraint, which give those splits their supports."""

    @classmethod
    def from_trees(cls, trees: Sequence[Tree]) -> Replicates:
        parents = np.full((len(trees), max(len(tree.parents) for tree in trees)), -1, np.int32)
        for row, tree in zip(parents, map(Tree.unrooted, trees), strict=True):
            row[: len(tree.parents)] = tree.parents
            row[: len(tree.names)] = tree.parents[
                sorted(range(len(tree.names)), key=tree.names.__getitem__)
            ]
        return cls(tuple(sorted(trees[0].names)), parents)

    @cached_property
    def _keys(self) -> Words:
        """A random 64-bit key for the split above each node, the same in every tree that has it."""
        return self._split_keys(self._leaf_keys())

    def _leaf_keys(self) -> Words:
        return np.random.default_rng(0).integers(0, 2**64, len(self.names), np.uint64)

    def _split_keys(self, leaves: Words) -> Words:
        trees, nodes = self.parents.shape
        keys = np.zeros((nodes + 1, trees), np.uint64)
        keys[: len(leaves)] = leaves[:, None]
        columns = np.arange(trees)
        for node, parents in enumerate(self.parents.T):
            keys[parents, columns] ^= keys[node]
        either_side: Words = np.minimum(keys, keys ^ np.bitwise_xor.reduce(leaves))
        return either_side[:nodes].T

    def annotate(self, tree: Tree) -> Tree:
        """`tree` with the percentage of these trees that have each of its splits."""
        tree = tree.unrooted()
        found, wanted = np.sort(self._keys, axis=None), Replicates.from_trees([tree])._keys[0]
        counts = np.searchsorted(found, wanted, "right") - np.searchsorted(found, wanted)
        percent = 100 * counts / len(self.parents)
        if self.free:
            is_assumed = [node for node, mask in tree.split_masks().items() if mask in self.assumed]
            percent[is_assumed] = self.free.annotate(tree).supports[is_assumed]
        return tree.with_supports(
            {mask: percent[node] for node, mask in tree.split_masks().items()}
        )

    def supports_of(self, sides: Iterable[Sequence[str]], among: Sequence[str]) -> list[float]:
        """For each side, the percentage of these trees that part it from the rest of `among`."""
        leaves = self._leaf_keys() * np.isin(self.names, among)
        keys = np.sort(self._split_keys(leaves), axis=1)
        # Several branches of a tree may part these leaves alike, and count once.
        found = np.sort(keys[np.diff(keys, axis=1, prepend=~keys[:, :1]) != 0])
        key_of = dict(zip(self.names, leaves.tolist(), strict=True))
        own = np.array([reduce(xor, map(key_of.__getitem__, side), 0) for side in sides], np.uint64)
        wanted = np.minimum(own, own ^ np.bitwise_xor.reduce(leaves))
        counts = np.searchsorted(found, wanted, "right") - np.searchsorted(found, wanted)
        return [100 * count / len(keys) for count in counts.tolist()]

    def consensus(self) -> Tree:
        """The tree of the splits that more than half of these trees have, without lengths."""
        inner = self._keys[:, len(self.names) :]
        keys, first, counts = np.unique(inner, return_index=True, return_counts=True)
        kept = (2 * counts > len(inner)) & (keys != 0)
        splits: dict[int, dict[int, int]] = {}
        supports = {}
        for place, count in zip(first[kept].tolist(), counts[kept].tolist(), strict=True):
            row, column = divmod(place, inner.shape[1])
            if row not in splits:
                parents = self.parents[row, : np.argmax(self.parents[row] < 0) + 1]
                splits[row] = Tree.from_arrays(
                    self.names, parents, np.zeros(len(parents))
                ).split_masks()
            supports[splits[row][len(self.names) + column]] = 100 * count / len(inner)
        if self.free:
            free = self.free.consensus()
            held = {mask: free.supports[node] for node, mask in free.split_masks().items()}
            supports = {mask: supports[mask] for mask in supports.keys() - self.assumed}
            supports |= {mask: held[mask] for mask in self.assumed & held.keys()}
        clades = {1 << leaf: Node(name) for leaf, name in enumerate(self.names)}
        for mask in sorted(supports, key=lambda mask: (mask.bit_count(), mask)):
            children = [clades.pop(inside) for inside in list(clades) if inside & mask]
            clades[mask] = Node(support=supports[mask], children=children)
        return Tree.from_nodes(Node(children=list(clades.values())), self.names)


def agreement(tree: Tree, others: Iterable[Tree]) -> dict[int, float]:
    """For each split mask of `tree`, the share of the other trees that have that split.

    Another tree is compared on the leaves that it has, and has no say on a split unless it has
    at least two leaves of each side.
    """
    bit = {name: 1 << place for place, name in enumerate(sorted(tree.names))}
    votes: dict[int, list[bool]] = {mask: [] for mask in tree.split_masks().values()}
    for other in others:
        clades = other.clade_masks({name: bit.get(name, 0) for name in other.names})
        members, sides = clades[-1], set(clades)
        for mask, said in votes.items():
            inside, outside = mask & members, ~mask & members
            if min(inside.bit_count(), outside.bit_count()) > 1:
                said.append(inside in sides or outside in sides)
    return {mask: sum(said) / len(said) for mask, said in votes.items() if said}
