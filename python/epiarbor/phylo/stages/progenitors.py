"""Places the cell types that the user knows to be ancestors."""

from __future__ import annotations

from collections.abc import Collection

from epiarbor.io.trees.newick import Node
from epiarbor.phylo.lineage import Lineage, pruned
from epiarbor.phylo.separations import Separations
from epiarbor.phylo.sides import BETWEEN, NOISE, Sides


def with_progenitors(lineage: Lineage, separations: Separations, names: Collection[str]) -> Lineage:
    """Each progenitor takes the fork that it hangs from, if others than progenitors lie beyond.

    Progenitors can be so alike that they form a clade. Each of those goes to the branch from which
    it lies least aside.
    """
    nodes, unplaced = lineage.to_nodes(), []
    for node, name in enumerate(lineage.names[1:], 1):
        if name is None or name not in names:
            continue
        fork = lineage.parents[node]
        nodes[fork].children.remove(nodes[node])
        if fork and not nodes[fork].name and not lineage.clades[fork].issubset(names):
            nodes[fork].name = name
        else:
            unplaced.append(name)
    lineage = Lineage.from_nodes(pruned(nodes[0]))
    for name in sorted(unplaced):
        lineage = _inserted(lineage, separations, name)
    return without_empty_branches(lineage, separations)


def without_empty_branches(lineage: Lineage, separations: Separations) -> Lineage:
    """Merges a sampled ancestor with an unobserved fork that only noise parts it from.

    A tree of tips hangs the ancestor of two lineages from any of the three branches of its fork.
    """
    nodes, homes = lineage.to_nodes(), list(range(len(lineage.names)))
    for node, branch in Sides(lineage, separations).branches().items():
        home = homes[lineage.parents[node]]
        upper, lower = nodes[home], nodes[node]
        if home and bool(upper.name) != bool(lower.name) and branch.low < NOISE:
            place = upper.children.index(lower)
            upper.name, homes[node] = upper.name or lower.name, home
            upper.children[place : place + 1] = lower.children
    return _root_at_its_fork(Lineage.from_nodes(nodes[0]), separations)


def _root_at_its_fork(lineage: Lineage, separations: Separations) -> Lineage:
    """A sampled root takes the unobserved fork below it, if it lies between that fork's sides."""
    root, (fork, *others) = lineage.names[0], lineage.children[0]
    if root is None or others or lineage.names[fork]:
        return lineage
    side = lineage.clades[lineage.children[fork][0]]
    if separations.position(root, side, lineage.clades[fork] - side).cosine.value > BETWEEN:
        return lineage
    nodes = lineage.to_nodes()
    nodes[0].children = nodes[fork].children
    return Lineage.from_nodes(nodes[0])


def _inserted(lineage: Lineage, separations: Separations, name: str) -> Lineage:
    """The lineage with a new ancestor on the branch from which its own would be shortest."""
    distances = separations.distances[0][:, [separations.row_of[name]]].astype(float)
    best = int(Sides(lineage, separations).own_lengths(distances).argmin())
    nodes = lineage.to_nodes()
    sisters = nodes[lineage.parents[best]].children
    sisters[sisters.index(nodes[best])] = Node(name, children=[nodes[best]])
    return Lineage.from_nodes(nodes[0])
