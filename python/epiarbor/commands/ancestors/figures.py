"""Trees in which every node has a row of its own, so that ancestors can be named and compared."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from epiarbor.commands.ancestors.lifting import THRESHOLD
from epiarbor.commands.ancestors.nodes import tree_of_nodes
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.annotation_axes import heat_map
from epiarbor.report.figures.colours import FAINT, INK, PALETTE, group_styles
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import draw_branches, draw_segments, short
from epiarbor.runtime.arrays import Floats

_ROW_INCHES, _TALLEST_INCHES, _NARROW_INCHES, _LEGEND_INCHES = 0.15, 150, 5, 1.5
_MOST_MEANINGS, _MOST_INTERVALS = 40, 60
_VERDICT_COLOURS = {
    "ancestor": PALETTE[1],
    "not an ancestor": PALETTE[0],
    "undetermined": FAINT,
    "root": INK,
}


@dataclass(frozen=True)
class Mark:
    """How a node is drawn. Nodes of one `meaning` share an entry of the legend."""

    label: str
    meaning: str
    color: str = INK
    marker: str = "o"
    filled: bool = True
    size: float = 4.5
    bold: bool = False

    @property
    def symbol(self) -> Line2D:
        face = self.color if self.filled else "white"
        style = {"marker": self.marker, "markersize": self.size, "markerfacecolor": face}
        return Line2D([], [], linestyle="", color=self.color, **style)  # type: ignore[arg-type]


def rows_of_nodes(tree: Tree) -> Floats:
    """Each node's row, which lies between those of its children."""
    rows, waiting, taken = np.zeros(len(tree.parents)), [(tree.root, False)], 0
    while waiting:
        node, is_due = waiting.pop()
        if is_due:
            rows[node], taken = taken, taken + 1
        else:
            order = [(child, False) for child in tree.children[node]]
            order.insert(len(order) // 2, (node, True))
            waiting.extend(reversed(order))
    return rows


def marked_tree(
    tree: Tree, rows: Floats, marks: Mapping[int, Mark], unit: str, beside: float = 0
) -> tuple[Figure, Axes]:
    """A tree with its marks and their legend.

    With room of `beside` inches to its right, the labels stand in a column before that.
    """
    by_meaning = sorted(marks.values(), key=lambda mark: mark.meaning)
    meanings = {mark.meaning: mark for mark in by_meaning}
    legend = dict(list(meanings.items())[:_MOST_MEANINGS])
    page, count, depths = page_width(), int(rows.max()) + 1, tree.depths()
    columns = max(1, int((page - beside) / _LEGEND_INCHES))
    top = max(0.15 + 0.15 * math.ceil(len(legend) / columns), 0.6 if beside else 0)
    body = min(count * _ROW_INCHES, _TALLEST_INCHES)
    points = (7 if page > _NARROW_INCHES else 5.5) * body / count / _ROW_INCHES
    margin = (0.62 * points * max(len(mark.label) for mark in marks.values()) + 10) / 72
    width = max(page - 0.2 - beside - margin, 0.5)
    page, height = 0.2 + width + margin + beside, top + body + 0.5
    figure = Figure((page, height))
    axes = figure.add_axes((0.12 / page, 0.5 / height, width / page, body / height))

    right = float(depths.max()) or 1.0
    draw_branches(axes, tree, rows, depths, [FAINT] * tree.root, [0.8] * tree.root)
    ends = np.full(len(depths), right) if beside else depths
    if beside:
        leaders = np.stack([np.stack([x, rows], axis=1) for x in (depths, ends)], axis=1)
        draw_segments(axes, leaders, ["#cccccc"] * len(rows), [0.5] * len(rows), ":")
    after = offset_copy(axes.transData, figure, x=6, units="points")
    for node, mark in marks.items():
        axes.text(
            ends[node],
            rows[node],
            mark.label,
            transform=after,
            va="center",
            size=points,
            color=INK if mark.color != FAINT else "#666666",
            weight="bold" if mark.bold else "normal",
        )
    for meaning, mark in meanings.items():
        nodes = [node for node in marks if marks[node].meaning == meaning]
        line = mark.symbol
        line.set(data=(depths[nodes], rows[nodes]), zorder=3, clip_on=False)
        axes.add_line(line)
    axes.set(xlim=(-right / 200, right), ylim=(count - 0.3, -0.7), yticks=[], xlabel=unit)
    axes.locator_params("x", nbins=max(int(width), 1))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.spines["left"].set_visible(False)
    symbols = [mark.symbol for mark in legend.values()]
    figure.legend(symbols, [f" {each}" for each in legend], loc="upper left", ncols=columns)
    return figure, axes


def differentiation_tree(nodes: pl.DataFrame) -> Figure:
    """The rooted tree, with lifted cell types and unobserved ancestors at its inner nodes."""
    tree, marks = _marked(nodes, with_counts=True)
    return marked_tree(tree, rows_of_nodes(tree), marks, "Regions changed since the root")[0]


def change_map(nodes: pl.DataFrame, cells: pl.DataFrame) -> Figure:
    """The level or presence of the changed regions at each node, beside the tree."""
    tree, marks = _marked(nodes, with_counts=False)
    rows, inches = rows_of_nodes(tree), 0.5 * page_width()
    figure, left = marked_tree(tree, rows, marks, "Changes", inches)
    box, share = left.get_position(), inches / figure.get_figwidth()
    axes = figure.add_axes((0.99 - share, box.y0, share, box.height))
    row_of = dict(zip(_node_names(tree), rows.astype(int).tolist(), strict=True))
    shown = "level" if "level" in cells else "presence"
    values = np.zeros((nodes.height, cells["column"].n_unique()))
    values[cells["node"].replace_strict(row_of), cells["column"]] = cells[shown]
    if shown == "level":
        limit = float(np.quantile(np.abs(values), 0.98)) or 1.0
        label = "Level less its mean, in units of an effect"
        heat_map(axes, values, "RdBu_r", Normalize(-limit, limit), label)
    else:
        heat_map(axes, values, "Greys", Normalize(0, 1.25), "Mean presence").ax.set_xlim(0, 1)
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
    axes.set(xticks=[], yticks=[], ylim=left.get_ylim(), xlabel="Gains, then losses, by branch")
    axes.spines[:].set_visible(False)
    return figure


def lifting_intervals(lifting: pl.DataFrame) -> Figure:
    """Each cell type's cosine and its interval, beside the threshold. Only the lowest are drawn."""
    table = lifting.drop_nulls("cosine").sort("cosine", "cell_type").head(_MOST_INTERVALS)
    labels = [short(name) for name in table["cell_type"]]
    page, body = page_width(), _ROW_INCHES * table.height
    margin, height = 0.06 * max(map(len, labels)) + 0.2, body + 0.9
    width = np.clip(page - margin - 0.15, 1, 4)
    page = margin + width + 0.15
    figure = Figure((page, height))
    axes = figure.add_axes((margin / page, 0.45 / height, width / page, body / height))
    axes.axvline(THRESHOLD, color=FAINT, linewidth=0.8, linestyle="--")
    for (verdict,), part in table.with_row_index("row").group_by("verdict", maintain_order=True):
        colour = _VERDICT_COLOURS[str(verdict)]
        axes.hlines(part["row"], part["cosine_low"], part["cosine_high"], colour, linewidth=1)
        axes.plot(part["cosine"], part["row"], "o", color=colour, markersize=3.5, label=verdict)
    axes.set_yticks(range(table.height), labels)
    axes.set(ylim=(table.height - 0.5, -0.5), xlabel="Cosine of the ways to the neighbours")
    figure.legend(loc="upper right", ncols=2 if page < _NARROW_INCHES else 4)
    return figure


def _node_names(tree: Tree) -> list[str]:
    inner = range(len(tree.names), len(tree.parents))
    return [*tree.names, *(tree.inner_names[node] for node in inner)]


def _marked(nodes: pl.DataFrame, with_counts: bool) -> tuple[Tree, dict[int, Mark]]:
    tree, styles = tree_of_nodes(nodes), group_styles(nodes["group"])
    rows, marks = {row["node"]: row for row in nodes.iter_rows(named=True)}, {}
    for node, name in enumerate(_node_names(tree)):
        kind, group = rows[name]["kind"], rows[name]["group"]
        label = short(name)
        if with_counts and kind != "root":
            label += f"  +{rows[name]['gained']:,} \N{MINUS SIGN}{rows[name]['lost']:,}"
        marks[node] = {
            "root": Mark(label, "Root", marker=">", size=7, bold=True),
            "lifted": Mark(label, "Sampled ancestor", marker="*", size=10, bold=True),
            "supported": Mark(label, "Supported ancestor", FAINT, "h", size=6),
            "assumed": Mark(label, "Assumed ancestor", FAINT, "h", filled=False, size=6),
            "unresolved": Mark(label, "Unresolved node", FAINT, "h", filled=False, size=6),
            "leaf": Mark(label, short(group or "Cell type"), *styles[group]),
        }[kind]
    return tree, marks
