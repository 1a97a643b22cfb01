"""A lineage that is known beforehand, and the splits that it implies."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from epiarbor.io.tables.cells import is_plain_number
from epiarbor.io.tables.text import PathLike
from epiarbor.io.trees.names import match_names
from epiarbor.io.trees.newick import Node, format_newick, format_number, parse_newick
from epiarbor.io.trees.tree_files import read_tree_file
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


@dataclass(frozen=True)
class KnownSplit:
    """A branch of a lineage: the cell types that descend through it, and its other cell types.

    The methods take a split of some tree as the cell types on each side. A cell type whose
    replicates are parted stands on both. Those that the lineage leaves out may be anywhere.
    """

    inside: frozenset[str]
    outside: frozenset[str]

    def __str__(self) -> str:
        return ", ".join(sorted(self.inside))

    def agrees(self, side: Iterable[str], other_side: Iterable[str]) -> bool:
        """Whether that split parts the lineage's cell types exactly as this one does."""
        named = self.inside | self.outside
        sides = {named.intersection(side), named.intersection(other_side)}
        return sides == {self.inside, self.outside}

    def contradicts(self, side: Iterable[str], other_side: Iterable[str]) -> bool:
        """Whether no tree can have both that split and this one."""
        sides = (frozenset(side), frozenset(other_side))
        return all(own & other for own in (self.inside, self.outside) for other in sides)


@dataclass(frozen=True, repr=False)
class Lineage:
    """A rooted tree of cell types, in which an inner node may be a cell type too.

    A named inner node is a sampled ancestor of those below it. A fork with more than two
    children leaves their order open. Nodes are listed parents first, so the root is node 0.
    """

    names: tuple[str | None, ...]
    """Each node's cell type, or None for an ancestor that was not sampled."""
    parents: tuple[int, ...]
    """Each node's parent; -1 for the root."""
    place: str = "the lineage"
    entries: tuple[ledger.Entry, ...] = ()
    """How its file was read, for the account of an analysis that is given it."""
    unmatched: tuple[str, ...] = ()
    """The names that `matched` found no samples for."""
    labels: Mapping[int, str] = field(default_factory=dict, hash=False)
    """By node, the name that the user gave to a fork that `matched` found no samples for."""
    numbers: Mapping[int, float] = field(default_factory=dict, compare=False)
    """By node, a number in place of a name: a support, unless a cell type is so called."""

    @classmethod
    def from_newick(cls, text: str, place: str = "the lineage") -> Lineage:
        """Parses Newick. Branch lengths and supports are ignored."""
        return cls.from_nodes(parse_newick(text, place), place)

    @classmethod
    def from_nodes(cls, root: Node, place: str = "the lineage") -> Lineage:
        """The lineage of linked nodes."""
        nodes = root.walk()
        number = {node: index for index, node in enumerate(nodes)}
        parents = [-1] * len(nodes)
        for node in nodes:
            for child in node.children:
                parents[number[child]] = number[node]
        names = tuple(map(cell_type_of, nodes))
        twice = [name for name, count in Counter(names).items() if name and count > 1]
        if twice:
            raise InputError(f"{place}: names {listed(twice)} more than once.")
        numbers = {
            number[node]: node.support
            for node in nodes
            if not node.name and not math.isnan(node.support)
        }
        return cls(names, tuple(parents), place, numbers=numbers)

    def __repr__(self) -> str:
        return f"Lineage({len(self.cell_types)} cell types, {len(self.splits)} known splits)"

    @property
    def cell_types(self) -> tuple[str, ...]:
        """The names of all nodes that have one, ancestors before their descendants."""
        return tuple(name for name in self.names if name is not None)

    @property
    def ancestors(self) -> tuple[str, ...]:
        """The cell types that have descendants."""
        inner = set(self.parents)
        return tuple(name for node, name in enumerate(self.names) if name and node in inner)

    @cached_property
    def children(self) -> list[list[int]]:
        """Each node's children."""
        children: list[list[int]] = [[] for _ in self.parents]
        for node, parent in enumerate(self.parents[1:], 1):
            children[parent].append(node)
        return children

    @cached_property
    def clades(self) -> tuple[frozenset[str], ...]:
        """For each node, its own cell type and those of all its descendants."""
        below = [{name} if name else set() for name in self.names]
        for node in reversed(range(1, len(below))):
            below[self.parents[node]] |= below[node]
        return tuple(map(frozenset, below))

    @cached_property
    def splits(self) -> tuple[KnownSplit, ...]:
        """The distinct splits of the branches that have two or more cell types on each side.

        A sampled ancestor goes with its descendants against all else. That its descendants
        form a clade without it is known only if they descend from it through one branch.
        """
        found: dict[frozenset[frozenset[str]], KnownSplit] = {}
        for inside in self.clades[1:]:
            outside = self.clades[0] - inside
            if len(inside) > 1 and len(outside) > 1:
                found.setdefault(frozenset((inside, outside)), KnownSplit(inside, outside))
        return tuple(found.values())

    def verdict(
        self, side: Iterable[str], other_side: Iterable[str]
    ) -> Literal["known", "wrong", "open"]:
        """Whether a split, given by the cell types on each side, is known, wrong or left open."""
        sides = (frozenset(side), frozenset(other_side))
        if any(split.contradicts(*sides) for split in self.splits):
            return "wrong"
        return "known" if any(split.agrees(*sides) for split in self.splits) else "open"

    def matched(self, cell_types: Iterable[str]) -> Lineage:
        """The lineage of the cell types that were sampled, spelled as the samples spell them.

        Leaves without samples are dropped, and the names of forks without samples become
        `labels`. A number on a fork is a cell type, if one is so called and has no other place.

        Raises:
            InputError: If fewer than two of its names have samples.
        """
        sampled = list(dict.fromkeys(cell_types))
        nodes = self.to_nodes()
        for fork, name in self._numbered(sampled).items():
            nodes[fork].name = name
        written = [node.name for node in nodes if node.name]
        spelling = match_names(written, sampled)
        if len(spelling) < 2:
            raise InputError(
                f"{self.place}: {len(spelling)} of its names ({listed(written)}) are "
                f"among the samples' cell types ({listed(sampled)}). Name them alike."
            )
        unsampled = {nodes[fork]: label for fork, label in self.labels.items()}
        unsampled |= {node: node.name for node in nodes if node.name and node.name not in spelling}
        for node in nodes:
            node.name = spelling.get(node.name, "")
        root = pruned(nodes[0])
        return replace(
            Lineage.from_nodes(root, self.place),
            entries=self.entries,
            unmatched=tuple(name for name in written if name not in spelling),
            labels={i: unsampled[node] for i, node in enumerate(root.walk()) if node in unsampled},
        )

    def _numbered(self, sampled: list[str]) -> dict[int, str]:
        """By node, the cell type that its number names, as cluster numbers do."""
        placed = {name for node, name in enumerate(self.names) if node not in self.numbers}
        free = {
            float(name): name for name in sampled if is_plain_number(name) and name not in placed
        }
        uses = Counter(self.numbers.values())
        return {
            node: free[number]
            for node, number in self.numbers.items()
            if number in free and uses[number] == 1
        }

    def to_nodes(self) -> list[Node]:
        """The lineage as linked nodes that may be edited, by node number."""
        nodes = [Node(name or "") for name in self.names]
        for node, parent in zip(nodes[1:], self.parents[1:], strict=True):
            nodes[parent].children.append(node)
        return nodes

    def to_newick(self) -> str:
        """Newick text, with sampled ancestors and labelled forks as named inner nodes."""
        nodes = self.to_nodes()
        for node, label in self.labels.items():
            nodes[node].name = label
        return format_newick(nodes[0])

    def to_tree(self) -> Tree:
        """The tree with exactly the known splits: each sampled ancestor is a leaf of its node."""
        nodes = self.to_nodes()
        for node in nodes:
            if node.name and node.children:
                node.children.append(Node(node.name, 0.0))
                node.name = ""
        return Tree.from_nodes(nodes[0])


LineageLike = Lineage | PathLike


def read_lineage(lineage: LineageLike) -> Lineage:
    """Reads a known lineage from Newick.

    A named inner node is a sampled cell type that is the ancestor of those below it. Forks may
    have more than two children, and cell types may be left out.

    Args:
        lineage: A Newick file, or Newick text that starts with `(` and ends with `;`.

    Returns:
        The lineage. Its `splits` are what a tree of the same cell types should have.

    Raises:
        InputError: If the text is not one Newick tree, or names a cell type twice.

    Example:
        >>> lineage = ea.read_lineage("((MEP)CMP,(CLP)LMPP)HSC;")
        >>> print(*lineage.splits, sep=" | ")
        CMP, MEP | CLP, LMPP
    """
    if isinstance(lineage, Lineage):
        ledger.add(lineage.entries)
        return lineage
    if isinstance(lineage, str) and lineage.startswith("(") and lineage.rstrip().endswith(";"):
        return Lineage.from_newick(lineage)
    with ledger.recording() as entries:
        root = read_tree_file(lineage)
    return replace(Lineage.from_nodes(root, os.fspath(lineage)), entries=tuple(entries))


def cell_type_of(node: Node) -> str | None:
    """A node's name. On a node that does not fork, a number is no support but a stage."""
    if len(node.children) == 1 and not node.name and not math.isnan(node.support):
        return format_number(node.support)
    return node.name or None


def pruned(root: Node) -> Node:
    """Drops the unnamed nodes that lead to no cell type or do not fork, and returns the root."""
    for node in reversed(root.walk()):
        kept = [child for child in node.children if child.name or child.children]
        node.children = list(map(_past_unnamed_link, kept))
    return _past_unnamed_link(root)


def _past_unnamed_link(node: Node) -> Node:
    return node.children[0] if len(node.children) == 1 and not node.name else node
