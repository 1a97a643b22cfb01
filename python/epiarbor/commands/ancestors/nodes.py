"""The rooted tree of cell types, and the table that describes its nodes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.io.trees.newick import Node
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.tree import Tree

_NAMED_PARTS = 3
# The other columns of ancestors.parquet.
COORDINATES = ("chrom", "start", "end", "region")


@dataclass(frozen=True)
class Forks:
    """What the tree says of the split above each node of a lineage."""

    supports: list[float | None]
    are_reliable: list[bool]

    @classmethod
    def of(cls, lineage: Lineage, tree: Tree, verdicts: Tree) -> Forks:
        """`verdicts` is the tree with a support above 0 on its reliable splits alone."""
        are_reliable = [bool(verdict) for verdict in _split_supports(verdicts, lineage)]
        return cls(_split_supports(tree, lineage), are_reliable)


def parted_cell_types(tree: Tree, samples: pl.DataFrame) -> list[str]:
    """The cell types whose libraries form no clade in a tree of libraries."""
    bit = {name: 1 << place for place, name in enumerate(sorted(tree.names))}
    masks = set(tree.clade_masks(bit))
    sides: dict[str, int] = {}
    for sample, cell_type in samples["sample", "cell_type"].rows():
        sides[cell_type] = sides.get(cell_type, 0) | bit[sample]
    everything = max(masks)
    return [name for name, side in sides.items() if masks.isdisjoint((side, side ^ everything))]


def rooted_lineage(tree: Tree, outgroup: list[str], root: str | None) -> Lineage:
    """The tree rooted on the branch to an outgroup, or else at the leaf named `root`."""
    top = tree.rooted(outgroup).to_nodes()[-1]
    for node in top.walk():
        if node.children:
            node.name = ""
    if root is not None:
        top.name = root
        top.children = [child for child in top.children if child.name != root]
    return Lineage.from_nodes(top)


def _split_supports(tree: Tree, lineage: Lineage) -> list[float | None]:
    """For each node of a lineage, the tree's support for the split above it, if it has that."""
    everyone = lineage.clades[0]
    tree = tree.pruned(everyone)
    supports: dict[frozenset[str], float] = {}
    for node, mask in tree.split_masks().items():
        if not np.isnan(tree.supports[node]):
            side = frozenset(tree.names_in(mask))
            supports[side] = supports[everyone - side] = float(tree.supports[node])
    return [supports.get(clade) for clade in lineage.clades]


def groups_of(samples: pl.DataFrame, column: str) -> dict[str, str | None]:
    """The group of each sample or cell type, unless its libraries disagree."""
    group = pl.when(pl.col("group").n_unique() == 1).then(pl.col("group").first())
    return dict(samples.group_by(column).agg(group).rows())


def nodes_frame(
    lineage: Lineage, groups: Mapping[str, str | None], forks: Forks, is_given: bool
) -> pl.DataFrame:
    """A row a node, parents first. `groups` has the group of each name in the lineage."""
    names, inner = node_names(lineage, groups), set(lineage.parents)
    rows = []
    for node, (own, clade) in enumerate(zip(lineage.names, lineage.clades, strict=True)):
        if node == 0:
            kind = "root"
        elif own is not None:
            kind = "lifted" if node in inner else "leaf"
        elif forks.are_reliable[node]:
            kind = "supported"
        else:
            kind = "assumed" if is_given else "unresolved"
        shared = {groups[name] for name in ([own] if own else clade)}
        rows.append(
            {
                "node": names[node],
                "parent": names[lineage.parents[node]] if node else None,
                "kind": kind,
                "support": forks.supports[node],
                "reliable": None if forks.supports[node] is None else forks.are_reliable[node],
                "group": shared.pop() if len(shared) == 1 else None,
                "members": ", ".join(sorted(clade)),
            }
        )
    types = {"parent": pl.String, "support": pl.Float64, "reliable": pl.Boolean, "group": pl.String}
    return pl.DataFrame(rows, schema_overrides=types)


def node_names(lineage: Lineage, groups: Mapping[str, str | None]) -> list[str]:
    """Each node's cell type or label, or else a name that says what lies below it."""
    members: dict[str, set[str]] = {}
    for name in lineage.cell_types:
        if (group := groups[name]) is not None:
            members.setdefault(group, set()).add(name)
    # Some file systems ignore case.
    taken = {name.casefold() for name in (*lineage.cell_types, *COORDINATES)}
    usable = {group: own for group, own in members.items() if group.casefold() not in taken}
    names = []
    for node, own in enumerate(lineage.names):
        name = own or lineage.labels.get(node, "")
        name = name or (_clade_name(lineage.clades[node], usable) if node else "root")
        while not own and name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names.append(name)
    return names


def _clade_name(clade: Collection[str], groups: Mapping[str, set[str]]) -> str:
    """The whole groups in a clade, largest first, and then its other members."""
    whole = [group for group, own in groups.items() if len(own) > 1 and own.issubset(clade)]
    parts = {group: groups[group] for group in sorted(whole, key=lambda g: (-len(groups[g]), g))}
    parts |= {name: {name} for name in sorted(set(clade).difference(*parts.values()))}
    if len(parts) <= _NAMED_PARTS:
        return "+".join(parts)
    shown = list(parts)[: _NAMED_PARTS - 1]
    return "+".join([*shown, f"{len(clade) - sum(len(parts[each]) for each in shown)}more"])


def tree_of_nodes(nodes: pl.DataFrame) -> Tree:
    """The rooted tree that a table of nodes describes, with all nodes named."""
    linked: dict[str, Node] = {}
    for name, parent, changes, support in nodes["node", "parent", "changes", "support"].rows():
        linked[name] = Node(name, changes, np.nan if support is None else support)
        if parent is not None:
            linked[parent].children.append(linked[name])
    return Tree.from_nodes(linked[nodes["node"][0]])
