"""The rooted tree with a row for every node, alone and beside maps of levels."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from epiarbor.commands.ancestors.nodes import tree_of_nodes
from epiarbor.report.figures.colours import FAINT, INK
from epiarbor.report.figures.heat_maps import KEY_INCHES, heat_map
from epiarbor.report.figures.labels import short
from epiarbor.report.figures.legends import Symbol, group_symbols
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import Mark, draw_segments, marked_tree
from epiarbor.runtime.arrays import Floats

_SYMBOLS = {
    "root": Symbol("Root", marker=">", size=7),
    "lifted": Symbol("Sampled ancestor", marker="*", size=10),
    "supported": Symbol("Supported ancestor", FAINT, "h", size=6),
    "assumed": Symbol("Assumed ancestor", FAINT, "h", size=6, is_filled=False),
    "unresolved": Symbol("Unresolved node", FAINT, "h", size=6, is_filled=False),
}


def differentiation_tree(nodes: pl.DataFrame) -> Figure:
    """The rooted tree, with each branch's numbers of gains and losses."""
    tree, labels = tree_of_nodes(nodes), {}
    for name, parent, gained, lost in nodes["node", "parent", "gained", "lost"].rows():
        counts = "" if parent is None else f"  +{gained:,} \N{MINUS SIGN}{lost:,}"
        labels[name] = short(name) + counts
    marks = _marks(nodes, tree.node_names, labels)
    return marked_tree(tree, marks, "Regions changed since the root")[0]


def tree_beside(
    nodes: pl.DataFrame, share: float, above: float, heights: Mapping[str, float] | None = None
) -> tuple[Figure, Axes, dict[str, float]]:
    """The tree, axes that take a `share` of the width beside it, and the y of each node in them.

    `above` is the inches to leave over those axes, and `heights` has those of some nodes' rows.
    """
    tree = tree_of_nodes(nodes)
    names = tree.node_names
    marks = _marks(nodes, names, {name: short(name) for name in names})
    least = {node: (heights or {}).get(name, 0) for node, name in enumerate(names)}
    inches = share * page_width()
    figure, y = marked_tree(tree, marks, "Changes", beside=inches, above=above, heights=least)
    return figure, figure.axes[-1], dict(zip(names, y.tolist(), strict=True))


def node_map(
    nodes: pl.DataFrame, values: Floats, colours: str, scale: Normalize, label: str, gap: float = 0
) -> tuple[Figure, Axes, dict[str, int]]:
    """The tree beside a heat map of nodes by anything, and each node's row in the map.

    `values` has its rows as `nodes`. `gap` is the inches between the map and its key.
    """
    figure, axes, y = tree_beside(nodes, 0.55, KEY_INCHES + gap)
    order = np.argsort([y[name] for name in nodes["node"]])
    axes.set_ylim(nodes.height - 0.5, -0.5)
    heat_map(axes, values[order], colours, scale, label, gap)
    return figure, axes, {name: row for row, name in enumerate(nodes["node"].gather(order))}


def change_map(nodes: pl.DataFrame, cells: pl.DataFrame) -> Figure:
    """The level of the changed regions at each node."""
    values = np.zeros((nodes.height, cells["column"].n_unique()))
    rows = cells["node"].replace_strict(nodes["node"], range(nodes.height))
    values[rows, cells["column"]] = cells["level"]
    limit = float(np.quantile(np.abs(values), 0.98)) or 1.0
    scale = Normalize(-limit, limit)
    figure, axes, row_of = node_map(nodes, values, "RdBu_r", scale, "Level less its mean")
    own = cells.filter(pl.col("node") == pl.col("branch"))
    runs = own.group_by("node", maintain_order=True).agg(
        first=pl.col("column").min() - 0.5, last=pl.col("column").max() + 0.5
    )
    frames: list[tuple[tuple[float, float], ...]] = []
    for node, first, last in runs.rows():
        above, below = row_of[node] - 0.5, row_of[node] + 0.5
        corners = [(first, above), (last, above), (last, below), (first, below), (first, above)]
        frames.extend(pairwise(corners))
    draw_segments(axes, np.array(frames), [INK] * len(frames), [0.7] * len(frames))
    axes.set_xlabel("Gains, then losses, by branch")
    return figure


def _marks(nodes: pl.DataFrame, names: list[str], labels: Mapping[str, str]) -> dict[int, Mark]:
    groups, marks = group_symbols(nodes.filter(kind="leaf")["group"]), {}
    for name, kind, group in nodes["node", "kind", "group"].rows():
        symbol = groups[group] if kind == "leaf" else _SYMBOLS[kind]
        marks[names.index(name)] = Mark(labels[name], symbol, kind in ("root", "lifted"))
    return marks
