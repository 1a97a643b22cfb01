"""Orders the stages of a process that may branch.

The tree says where the process branches. Between two branchings the stages are put in one row.
That is a far smaller choice than among all trees, and so is right more often.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epiarbor.io.trees.newick import Node
from epiarbor.phylo.lineage import Lineage, pruned
from epiarbor.phylo.separations import Estimate, Separations
from epiarbor.phylo.sides import ASIDE, BETWEEN, CLEAR, NOISE, Sides, positions
from epiarbor.phylo.stages.progenitors import without_empty_branches
from epiarbor.runtime.arrays import Floats

REVERSED = "the data favour the other order"
_FURTHEST_MOVE = 12
_ABOVE_USUAL, _MOST_ASIDE = 0.05, 0.45


class Step(NamedTuple):
    """A sampled ancestor and the next sampled cell type."""

    earlier: str
    later: str
    length: Estimate | None
    """How far it leads on; None if the way to `later` forks."""
    doubt: str | None


def as_series(tree: Lineage, separations: Separations) -> Lineage:
    """The lineage in which each cell type on the way to others is their ancestor.

    If no step is clearly more than noise, that is the tree as it was.
    """
    series = _in_rows(tree, separations)
    lengths = _lengths(series, separations)
    # Without replicates, a last step may only be the later library's greater noise.
    has_clear_step = any(
        length.low > CLEAR and (series.children[node] or separations.is_replicated)
        for node, length in lengths.items()
    )
    # Three cell types have no inner branch, but noise cannot make an obtuse angle.
    angles = positions(series, separations).values() if len(series.cell_types) == 3 else ()
    if not has_clear_step and not any(each.cosine.high < 0 for each in angles):
        return tree
    series = without_empty_branches(_without_empty_steps(series, lengths, separations), separations)
    return tree if series.ancestors == tree.ancestors else series


def steps(lineage: Lineage, tree: Lineage, separations: Separations) -> Iterator[Step]:
    """Each step from a sampled ancestor below the root, and what leaves it in doubt."""
    lengths, found = _lengths(lineage, separations), positions(lineage, separations)
    in_tree = {*tree.clades, *(tree.clades[0] - clade for clade in tree.clades)}
    for node, later in enumerate(lineage.names[1:], 1):
        stage = lineage.parents[node]
        while stage and lineage.names[stage] is None:
            stage = lineage.parents[stage]
        if not (stage and later and (earlier := lineage.names[stage])):
            continue
        length = lengths.get(node) if stage == lineage.parents[node] else None
        doubt = None
        if length and length.high < 0:
            doubt = REVERSED
        elif found[earlier].cosine.high > BETWEEN:
            doubt = f"{earlier} may be on a side branch"
        elif not in_tree.issuperset((lineage.clades[stage], lineage.clades[node])):
            doubt = "the tree has another order"
        elif length and length.low < CLEAR:
            doubt = "the step is little more than noise"
        yield Step(earlier, later, length, doubt)


def _in_rows(tree: Lineage, separations: Separations) -> Lineage:
    sides, root = Sides(tree, separations), Node(tree.names[0] or "")
    # Stages go on in one direction, so it is lengths that add up along a row, not their squares.
    roots = np.sqrt(separations.distances[0])
    aside = _least_aside(tree, separations)
    waiting = [(root, child) for child in tree.children[0]]
    while waiting:
        last, start = waiting.pop()
        stages, onward = _stretch(tree, separations, start, aside)
        after = [sides.below[onward].mean(axis=0)] if onward else []
        points = np.array([sides.above[start], *map(separations.alone, stages), *after])
        distances = points @ roots @ points.T
        order = _seriated(distances, len(stages))
        if not onward and len(order) > 1:
            # The length of a tree does not say which of the last two is first.
            before = points[[0, *order[:-2]]].mean(axis=0)
            one, other = (stages[point - 1] for point in order[-2:])
            if separations.step(before, one, other).value < 0:
                order[-2:] = order[:-3:-1]
        for point in order:
            last.children.append(last := Node(stages[point - 1]))
        last.children.append(fork := Node())
        waiting += [(fork, child) for child in reversed(onward)]
    return Lineage.from_nodes(pruned(root))


def _least_aside(tree: Lineage, separations: Separations) -> float:
    """The cosine above which a cell type is no stage.

    Noise that no replicate shows raises all cosines, and most samples of a series are stages.
    Among calls, a higher limit would let differences in the number of peaks through.
    """
    cosines = [each.cosine.value for each in positions(tree, separations).values()]
    if separations.are_calls or not cosines:
        return ASIDE
    return float(np.clip(np.median(cosines) + _ABOVE_USUAL, ASIDE, _MOST_ASIDE))


def _stretch(
    tree: Lineage, separations: Separations, node: int, aside: float
) -> tuple[list[str], list[int]]:
    """The cell types from a node to the next branching, and the nodes that follow that.

    A fork is no branching if all cell types of one side lie on the way to the other.
    """
    stages: list[str] = []
    while children := tree.children[node]:
        before = tree.clades[0] - tree.clades[node]
        for passed in sorted(children, key=lambda child: len(tree.clades[child])):
            side, after = tree.clades[passed], tree.clades[node] - tree.clades[passed]
            if all(separations.position(name, before, after).cosine.low < aside for name in side):
                break
        else:
            return stages, children
        stages += [name for name in tree.cell_types if name in side]
        node, *others = (child for child in children if child != passed)
        if others:
            return stages, [node, *others]
    return [*stages, *tree.clades[node]], []


def _seriated(distances: Floats, free: int) -> list[int]:
    """The order of the points 1 to `free` that makes the shortest tree. The others stay put."""
    size = len(distances)
    # Pauplin's formula, for the tree that hangs all points from one path.
    forks = np.arange(size).clip(1, size - 2)
    weights = 0.5 ** np.abs(np.subtract.outer(forks, forks))
    np.fill_diagonal(weights, 0)

    def cost(order: list[int]) -> float:
        return float((weights * distances[np.ix_(order, order)]).sum())

    order = list(range(size))
    while (best := min(_moves(order, free), key=cost)) != order:
        order = best
    return order[1 : free + 1]


def _moves(order: list[int], free: int) -> Iterator[list[int]]:
    """The order itself, and with one stretch reversed or one point moved."""
    yield order
    for start in range(1, free):
        for end in range(start + 2, min(start + _FURTHEST_MOVE, free + 1) + 1):
            part = order[start:end]
            for moved in (part[::-1], part[1:] + part[:1], part[-1:] + part[:-1]):
                yield order[:start] + moved + order[end:]


def _lengths(series: Lineage, separations: Separations) -> dict[int, Estimate]:
    """By node, how far the step to it leads on, or else the relative length of its branch."""
    sides = Sides(series, separations)
    lengths = sides.branches()
    for node, parent in enumerate(series.parents):
        earlier, later = series.names[parent], series.names[node]
        if parent > 0 and earlier and later:
            onward = series.children[node]
            after = sides.below[onward].mean(axis=0) if onward else None
            lengths[node] = separations.step(sides.above[parent], earlier, later, after)
    return lengths


def _without_empty_steps(
    series: Lineage, lengths: dict[int, Estimate], separations: Separations
) -> Lineage:
    """Stages that only noise parts become tips of one fork.

    If replicates show that one of them has less of a branch of its own, that one is the fork.
    """
    nodes, found = series.to_nodes(), positions(series, separations)
    for node, length in sorted(lengths.items(), reverse=True):
        parent = series.parents[node]
        is_noise = length.value < NOISE or length.low < 0
        if is_noise and parent and series.names[parent] and series.names[node]:
            upper, lower = nodes[parent], nodes[node]
            names = [each.name for each in (upper, lower) if each.name]
            names.sort(key=lambda name: found[name].cosine)
            is_apart = found[names[0]].cosine.high < found[names[-1]].cosine.low
            upper.name = names.pop(0) if is_apart and separations.is_replicated else ""
            upper.children = [*map(Node, names), *lower.children]
    return Lineage.from_nodes(nodes[0])
