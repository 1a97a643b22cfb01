"""The one tree type."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from epiarbor.io.trees.newick import Node, format_newick, parse_newick
from epiarbor.phylo.drawing import MOST_SKETCHED_LEAVES, as_svg, as_text, rectangular_layout
from epiarbor.runtime.arrays import Floats, Ints32
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A tree as arrays over its nodes.

    Leaves come first, in the order of `names`; every node comes before its parent, and the root
    is last. An unrooted tree hangs from a node with three or more children. Lengths and supports
    belong to the branch above a node, and are NaN where unknown.
    """

    names: tuple[str, ...]
    parents: Ints32
    lengths: Floats
    supports: Floats
    inner_names: Mapping[int, str]
    negative_branches: int = 0
    """How many branch lengths came out negative and were set to 0."""

    @classmethod
    def from_arrays(cls, names: Iterable[str], parents: Ints32, lengths: Floats) -> Tree:
        """A tree as a kernel returns it. Negative lengths become 0, and are counted."""
        supports, negative = np.full(len(parents), np.nan), int((lengths < 0).sum())
        return cls(tuple(names), parents, np.maximum(lengths, 0.0), supports, {}, negative)

    @classmethod
    def from_newick(cls, text: str, place: str = "the Newick text") -> Tree:
        """Parses Newick. Numbers that label inner nodes are read as supports."""
        return cls.from_nodes(parse_newick(text, place))

    @classmethod
    def from_nodes(cls, root: Node, order: Sequence[str] | None = None) -> Tree:
        """A tree from linked nodes, its leaves in the given order or else as they appear."""
        walk = root.walk()
        leaves = [node for node in walk if not node.children]
        names = [leaf.name for leaf in leaves]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"the tree has two leaves named {twice!r}.")
        if order is not None:
            places = {name: place for place, name in enumerate(order)}
            leaves.sort(key=lambda leaf: places.get(leaf.name, len(places)))
        nodes = leaves + [node for node in reversed(walk) if node.children]
        number = {node: index for index, node in enumerate(nodes)}
        parents = np.full(len(nodes), -1, np.int32)
        for node in nodes:
            parents[[number[child] for child in node.children]] = number[node]
        return cls(
            tuple(leaf.name for leaf in leaves),
            parents,
            np.array([node.length for node in nodes[:-1]] + [0.0]),
            np.array([node.support for node in nodes[:-1]] + [math.nan]),
            {number[node]: node.name for node in nodes if node.children and node.name},
        )

    def __repr__(self) -> str:
        return f"Tree({len(self.names)} leaves, {'rooted' if self.is_rooted else 'unrooted'})"

    def __str__(self) -> str:
        if len(self.names) > MOST_SKETCHED_LEAVES:
            return repr(self)
        return as_text(self.children, self._sketched_labels())

    def _repr_svg_(self) -> str | None:
        if len(self.names) > MOST_SKETCHED_LEAVES:
            return None
        return as_svg(rectangular_layout(self.children, self.depths()), self._sketched_labels())

    def _sketched_labels(self) -> list[str]:
        """Each node's name, or else its support."""
        supports = ("" if math.isnan(each) else f"{each:.3g}" for each in self.supports)
        return [
            "".join(letter if letter.isprintable() else " " for letter in name) or support
            for name, support in zip(self.node_names, supports, strict=True)
        ]

    @property
    def node_names(self) -> list[str]:
        """The name of each node, which is empty for a fork without one."""
        forks = range(len(self.names), len(self.parents))
        return [*self.names, *(self.inner_names.get(node, "") for node in forks)]

    @property
    def root(self) -> int:
        return len(self.parents) - 1

    @property
    def is_rooted(self) -> bool:
        return len(self.children[self.root]) <= 2

    @cached_property
    def children(self) -> list[list[int]]:
        """Each node's children, ordered by their first leaf name."""
        children: list[list[int]] = [[] for _ in self.parents]
        first = list(self.names) + [""] * (len(self.parents) - len(self.names))
        for node, parent in enumerate(self.parents.tolist()):
            if children[node]:
                children[node].sort(key=first.__getitem__)
                first[node] = first[children[node][0]]
            if parent >= 0:
                children[parent].append(node)
        return children

    def leaves_under(self, node: int) -> list[int]:
        """The leaves below a node, in the order in which they are drawn."""
        leaves, waiting = [], [node]
        while waiting:
            node = waiting.pop()
            waiting.extend(reversed(self.children[node]))
            if node < len(self.names):
                leaves.append(node)
        return leaves

    def depths(self) -> Floats:
        """Each node's distance from the root."""
        depths, parents, lengths = [0.0] * len(self.parents), self.parents.tolist(), self.lengths
        for node in reversed(range(self.root)):
            depths[node] = depths[parents[node]] + lengths[node]
        return np.array(depths)

    def path_lengths(self) -> Floats:
        """The length of the path between each two leaves, in the order of `names`."""
        order, depths = self.leaves_under(self.root), self.depths()
        place = np.argsort(order)
        spans = [(first, first + 1) for first in place.tolist()]
        paths = np.add.outer(depths[order], depths[order])
        for node in range(len(self.names), len(self.parents)):
            parts = [spans[child] for child in self.children[node]]
            end = parts[-1][1]
            spans.append((parts[0][0], end))
            for start, stop in parts[:-1]:
                paths[start:stop, stop:end] -= 2 * depths[node]
                paths[stop:end, start:stop] -= 2 * depths[node]
        np.fill_diagonal(paths, 0)
        return paths[np.ix_(place, place)]

    def clade_masks(self, bit: Mapping[str, int] | None = None) -> list[int]:
        """The leaves below each node as an integer: by default, a bit for each name in order."""
        bit = bit or {name: 1 << place for place, name in enumerate(self._sorted_names)}
        masks = [bit[name] for name in self.names] + [0] * (len(self.parents) - len(self.names))
        for node, parent in enumerate(self.parents[:-1].tolist()):
            masks[parent] |= masks[node]
        return masks

    def split_masks(self) -> dict[int, int]:
        """For each node below an inner branch, the mask of the side without the first name."""
        masks, count = self.clade_masks(), len(self.names)
        return {
            node: masks[node] ^ masks[-1] if masks[node] & 1 else masks[node]
            for node in range(count, self.root)
            if 1 < masks[node].bit_count() < count - 1
        }

    def splits(self) -> set[frozenset[str]]:
        """The splits of the inner branches, each as its side without the first name."""
        return {frozenset(self.names_in(mask)) for mask in self.split_masks().values()}

    def names_in(self, mask: int) -> list[str]:
        """The leaves of a mask, sorted."""
        packed = np.frombuffer(mask.to_bytes(len(self.names) // 8 + 1, "little"), np.uint8)
        places = np.flatnonzero(np.unpackbits(packed, bitorder="little"))
        return [self._sorted_names[place] for place in places.tolist()]

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self.names)

    def with_supports(self, supports: Mapping[int, float]) -> Tree:
        """The tree with supports, given by split mask. Other splits get 0."""
        values = np.full(len(self.parents), np.nan)
        for node, mask in self.split_masks().items():
            values[node] = supports.get(mask, 0.0)
        return replace(self, supports=values)

    def branch_to(self, names: Iterable[str]) -> int | None:
        """The node whose branch parts exactly these leaves from the others, if there is one."""
        wanted, masks = set(names), self.clade_masks()
        self._check_leaves(wanted)
        mask = sum(masks[leaf] for leaf, name in enumerate(self.names) if name in wanted)
        sides = (side for side in (mask, mask ^ masks[-1]) if side in masks[:-1])
        return next((masks.index(side) for side in sides), None)

    def rooted(self, outgroup: str | Iterable[str]) -> Tree:
        """The tree rooted halfway along the branch to a leaf or a clade."""
        names = [outgroup] if isinstance(outgroup, str) else list(outgroup)
        tree = self.unrooted()
        below = tree.branch_to(names)
        if below is None:
            raise InputError(f"no branch parts {', '.join(names)} from the other leaves.")
        nodes = tree.to_nodes()
        middle = Node("", tree.lengths[below] / 2, tree.supports[below], [nodes[below]])
        nodes[below].length = middle.length
        siblings = nodes[tree.parents[below]].children
        siblings[siblings.index(nodes[below])] = middle
        path = [middle, *(nodes[node] for node in tree._ancestors(below))]
        return self.rebuilt(_turned_over(path))

    def hung_from(self, node: int) -> Tree:
        """The same unrooted tree, with an inner node at the top."""
        nodes = self.to_nodes()
        return self.rebuilt(_turned_over([nodes[each] for each in (node, *self._ancestors(node))]))

    def unrooted(self) -> Tree:
        """The tree with the two branches at its root joined into one."""
        inner = [child for child in self.children[self.root] if self.children[child]]
        return self.hung_from(inner[0]) if self.is_rooted and inner else self

    def pruned(self, keep: Iterable[str]) -> Tree:
        """The tree of some of the leaves. Path lengths among them stay as they are."""
        kept, nodes = set(keep), self.to_nodes()
        self._check_leaves(kept)
        alive = {nodes[leaf] for leaf, name in enumerate(self.names) if name in kept}
        for node in nodes[len(self.names) :]:
            node.children = [child for child in node.children if child in alive]
            if node.children:
                alive.add(node)
        tree = self.rebuilt(nodes[-1])
        return tree if self.is_rooted else tree.unrooted()

    def to_nodes(self) -> list[Node]:
        """The tree as linked nodes that may be edited, by node number."""
        nodes: list[Node] = []
        for node, children in enumerate(self.children):
            name = self.inner_names.get(node, "") if children else self.names[node]
            length, support = float(self.lengths[node]), float(self.supports[node])
            nodes.append(Node(name, length, support, [nodes[child] for child in children]))
        return nodes

    def to_newick(self) -> str:
        """Newick text. An inner node's label is its name, or else its support."""
        return format_newick(self.to_nodes()[-1])

    def to_ete(self) -> Any:
        """The tree as an ete3 tree, or an ete4 one from Python 3.13. Needs `epiarbor[ete]`."""
        if sys.version_info >= (3, 13):
            from ete4 import Tree as EteTree
        else:
            from ete3 import Tree as EteTree
        copies: dict[Node, Any] = {}
        for node in self.to_nodes():
            copy = copies[node] = EteTree()
            copy.name, copy.dist = node.name, node.length
            if not math.isnan(node.support):
                copy.support = node.support
            for child in node.children:
                copy.add_child(copies[child])
        return copy

    def _check_leaves(self, names: set[str]) -> None:
        if missing := names.difference(self.names):
            raise InputError(f"the tree has no leaf {min(missing)!r}.")

    def _ancestors(self, node: int) -> Iterable[int]:
        while (node := int(self.parents[node])) >= 0:
            yield node

    def rebuilt(self, root: Node) -> Tree:
        """The tree of edited nodes from `to_nodes`. Leaves keep their order; new ones come last."""
        tree = Tree.from_nodes(_without_knuckles(root), self.names)
        return replace(tree, negative_branches=self.negative_branches)


def _turned_over(path: list[Node]) -> Node:
    """Makes the first node of a path to the root the new root. Supports stay with their splits."""
    for child, parent in reversed(list(pairwise(path))):
        parent.children.remove(child)
        parent.length, parent.support = child.length, child.support
        child.children.append(parent)
    return path[0]


def _without_knuckles(root: Node) -> Node:
    """Joins the two branches at each node that has one child."""
    for node in reversed(root.walk()):
        for place, child in enumerate(node.children):
            if len(child.children) == 1:
                (lower,) = child.children
                lower.length += child.length
                if lower.children:
                    lower.support = float(np.fmax(lower.support, child.support))
                node.children[place] = lower
    return root.children[0] if len(root.children) == 1 else root
