"""Whether a split is more than libraries that differ in noise would give.

Two copies of one library differ in proportion to the square root of their summed noise variances.
A root is concave, so the noisy copies lie closer together than a star allows, and form a clade in
every resample. The squares of the distances do add up, though. A split that noise made is gone in
them, while one that the cell types made remains.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Floats32

_MARGIN_OF_DEPTH = 0.5
"""The margin that depth can give a wrong split, for each unit of its sides' log-ratio in size."""


def noise_margins(distances: Distances, hosts: Mapping[str, str], tree: Tree) -> dict[int, float]:
    """By split mask, how much larger the squared distances are across the split than within it.

    The margin is (across - within) / (across + within), over the four subtrees around the branch.
    Of the two pairings across, the larger counts: parallel losses may shorten the other.
    """
    tree = tree.unrooted()
    splits, leaves = tree.split_masks(), len(tree.names)
    row_of = {name: row for row, name in enumerate(distances.names)}
    rows = [row_of[hosts.get(name, name)] for name in tree.names]
    squares = distances.values.astype(np.float32)[np.ix_(rows, rows)] ** 2

    def between(one: Floats32, other: Floats32) -> float:
        return float((one[:leaves] * other[leaves:]).sum(dtype=np.float64))

    # A subtree is its leaves' weights, followed by its mean squared distance to each leaf.
    margins = {}
    for node, (a, b, c, d) in _quartets(tree, np.hstack([np.eye(leaves, dtype="f4"), squares])):
        within = between(a, b) + between(c, d)
        across = max(between(a, c) + between(b, d), between(a, d) + between(b, c))
        margins[splits[node]] = round((across - within) / (across + within or 1), 3)
    return margins


def beyond_depth(
    margins: Mapping[int, float],
    tree: Tree,
    sizes: Sequence[Mapping[str, float]],
    is_modelled: bool,
) -> dict[int, float]:
    """The margins, less what it can give that one side's leaves have more regions.

    `sizes` has each leaf's number of regions, for each matrix without strengths. Where depth
    `is_modelled`, only a split that sorts the leaves by size is still in doubt.
    """
    logs = np.log1p([[each[name] for each in sizes] for name in tree.names])
    row_of, net = {name: row for row, name in enumerate(tree.names)}, {}
    for mask, margin in margins.items():
        inside = np.zeros(len(logs), bool)
        inside[[row_of[name] for name in tree.names_in(mask)]] = True
        one, other = logs[inside], logs[~inside]
        gaps = np.abs(one.mean(axis=0) - other.mean(axis=0))
        if is_modelled:
            gaps *= (one.min(axis=0) > other.max(axis=0)) | (one.max(axis=0) < other.min(axis=0))
        net[mask] = round(margin - _MARGIN_OF_DEPTH * float(gaps.max()), 3)
    return net


def _quartets(tree: Tree, leaves: Floats32) -> Iterator[tuple[int, list[Floats32]]]:
    """For each inner branch, the balanced means of the two subtrees below it and the two above."""
    below = list(leaves)
    for children in tree.children[len(leaves) :]:
        below.append(_mean([below[child] for child in children]))
    above: dict[int, list[Floats32]] = {tree.root: []}
    for node in reversed(range(len(leaves), tree.root)):
        parent = int(tree.parents[node])
        outer = [below[other] for other in tree.children[parent] if other != node] + above[parent]
        inner = [below[child] for child in tree.children[node]]
        above[node] = [_mean(outer)]
        yield node, [inner[0], _mean(inner[1:]), outer[0], _mean(outer[1:])]


def _mean(rows: Sequence[Floats32]) -> Floats32:
    total: Floats32 = sum(rows[1:], rows[0])
    return total / np.float32(len(rows))
