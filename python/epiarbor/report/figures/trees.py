"""Drawings of trees. All of them are a layout of `phylo.drawing`, drawn by `draw_tree`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from epiarbor.phylo.drawing import Layout, equal_angle_layout, rectangular_layout
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.colours import FAINT, INK
from epiarbor.report.figures.labels import fitting_size, label_inches, short
from epiarbor.report.figures.layout import AXIS_INCHES, POINTS, grid, place_axes
from epiarbor.report.figures.legends import Symbol, add_legend, group_symbols, legend_inches
from epiarbor.report.figures.style import SMALLEST_POINTS, page_width
from epiarbor.runtime.arrays import Floats

Groups = Mapping[str, str | None]

MOST_LABELS = 600
THIN = Symbol(None, FAINT, None, 0.7)
RELIABLE = Symbol("reliable split", INK, None, 2.4)
_MOST_RADIAL_LABELS = 120
_ROW_EMS = 1.7
_TWO_TICKS_INCHES = 0.8
_LEFT_INCHES, _UNLABELLED_INCHES = 0.2, 9


@dataclass(frozen=True)
class Mark:
    """How a node is drawn."""

    label: str
    symbol: Symbol | None = None
    is_bold: bool = False


def draw_segments(
    axes: Axes,
    segments: Floats,
    colours: Sequence[str],
    widths: Sequence[float],
    style: Literal["-", ":"] = "-",
) -> None:
    """Draws pairs of points. Those that look alike are one path, which saves many times as fast."""
    alike: dict[tuple[float, str], list[int]] = {}
    for place, look in enumerate(zip(widths, colours, strict=True)):
        alike.setdefault(look, []).append(place)
    for (width, colour), places in sorted(alike.items()):
        apart = np.pad(segments[places], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        x, y = apart.reshape(-1, 2).T
        axes.add_line(
            Line2D(x, y, linewidth=width, linestyle=style, color=colour, solid_capstyle="butt")
        )


def draw_tree(
    axes: Axes,
    layout: Layout,
    lines: Sequence[Symbol],
    marks: Mapping[int, Mark],
    size: float | None,
    anchors: Floats | None = None,
) -> None:
    """Draws each branch with its line, and the marked nodes. `size` is that of labels, if any.

    A label stands at its node, or at the end of a dotted line to the node's row of `anchors`.
    """
    branches, count = layout.branches, len(lines)
    draw_segments(axes, branches[:, :2], [FAINT] * count, [0.6] * count)
    draw_segments(axes, branches[:, 1:], [it.colour for it in lines], [it.size for it in lines])
    nodes_of: dict[Symbol, list[int]] = {}
    for node, mark in marks.items():
        if mark.symbol is not None:
            nodes_of.setdefault(mark.symbol, []).append(node)
    for symbol, nodes in nodes_of.items():
        x, y = layout.points[nodes].T
        axes.add_line(symbol.at(x, y, (size or SMALLEST_POINTS) / 7))
    if size is None:
        return
    if anchors is not None:
        leaders = np.stack([layout.points, anchors], axis=1)[list(marks)]
        draw_segments(axes, leaders, ["#cccccc"] * len(marks), [0.5] * len(marks), ":")
    ends = layout.points if anchors is None else anchors
    # In a mirrored drawing, the branches point left.
    usual = np.full(len(ends), np.pi * axes.xaxis_inverted())
    angles = usual if layout.angles is None else layout.angles
    for node, mark in marks.items():
        _draw_label(axes, mark, ends[node], angles[node], size)


def _draw_label(axes: Axes, mark: Mark, point: Floats, angle: float, size: float) -> None:
    gap = 0.8 * size / 72 * np.array([np.cos(angle), np.sin(angle)])
    colour = mark.symbol.colour if mark.symbol else INK
    is_forward = np.cos(angle) >= 0
    axes.text(
        point[0],
        point[1],
        mark.label,
        transform=axes.transData + ScaledTranslation(gap[0], gap[1], axes.figure.dpi_scale_trans),
        size=size,
        color="#666666" if colour == FAINT else colour,
        weight="bold" if mark.is_bold else "normal",
        va="center",
        ha="left" if is_forward else "right",
        rotation=np.degrees(angle) + (0 if is_forward else 180),
        rotation_mode="anchor",
    )


def marked_tree(
    tree: Tree,
    marks: Mapping[int, Mark],
    unit: str,
    reliable: Sequence[bool] = (),
    *,
    has_supports: bool = False,
    beside: float = 0,
    above: float = 0,
    heights: Mapping[int, float] | None = None,
) -> tuple[Figure, Floats]:
    """A rectangular tree with its legend, and the y of each node. A marked node has its own row.

    With `beside`, the figure's last axes are that many inches wide, share the tree's rows, and have
    `above` inches free over them. `heights` has the least inches of some nodes' rows.
    """
    labels, page = [mark.label for mark in marks.values()], page_width()
    size = fitting_size(labels, 0.55 * (page - beside))
    is_labelled = len(marks) <= MOST_LABELS
    row = _ROW_EMS * size / 72 if is_labelled else _UNLABELLED_INCHES / len(marks)
    inches = {node: max(row, (heights or {}).get(node, 0)) for node in marks}
    layout = rectangular_layout(tree.children, tree.depths(), inches)
    lines = _branch_lines(tree, marks, reliable)
    legend = _legend(marks, lines)
    top, body = legend_inches(legend) + above, sum(inches.values())
    margin = label_inches(labels, size) if is_labelled else 0.2
    width = max(page - _LEFT_INCHES - margin - beside, 0.4)
    figure = Figure((_LEFT_INCHES + width + margin + beside, top + body + AXIS_INCHES))
    axes = place_axes(figure, _LEFT_INCHES, top, width, body + 0.04)
    (x, y), right = layout.points.T, layout.points[:, 0].max() or 1
    axes.set(xlim=(-right / 100, right), ylim=(body + 0.04, 0), yticks=[], xlabel=unit)
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=max(int(width), 1))
    if width < _TWO_TICKS_INCHES:
        axes.set_xticks([float(f"{0.6 * right:.1g}")])
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.xaxis.set_visible(bool(tree.lengths.sum() > 0))
    anchors = np.column_stack([np.full_like(x, right), y]) if beside else None
    draw_tree(axes, layout, lines, marks, size if is_labelled else None, anchors)
    if has_supports and is_labelled:
        _draw_supports(axes, tree, layout, row, size)
    add_legend(figure, legend)
    if beside:
        side = place_axes(figure, figure.get_figwidth() - beside, top, beside - 0.08, body)
        side.set(xticks=[], yticks=[], ylim=(body, 0), frame_on=False)
    return figure, y


def _draw_supports(axes: Axes, tree: Tree, layout: Layout, row: float, size: float) -> None:
    """To the right of a fork there is room, unless its leaves have no branches."""
    (x, y), leaves = layout.points.T, len(tree.names)
    gap = 0.012 * x.max()
    for node in leaves + np.flatnonzero(~np.isnan(tree.supports[leaves:])):
        children = tree.children[node]
        is_crowded = np.abs(y[children] - y[node]).min() < 0.3 * row
        is_flat = max(children) < leaves and tree.lengths[children].max() < gap
        axes.text(
            x[node] + (-gap if is_flat else gap) / 3,
            y[node] - 0.35 * row * (is_crowded or is_flat),
            f"{int(tree.supports[node])}",
            size=max(size - 1.5, SMALLEST_POINTS),
            ha="right" if is_flat else "left",
            va="center",
            color=INK,
            bbox={"facecolor": "white", "linewidth": 0, "pad": 0.3, "alpha": 0.85},
        )


def rectangular_tree(
    tree: Tree, groups: Groups, reliable: Sequence[bool] = (), unit: str = ""
) -> Figure:
    """The tree with its supports, and leaves coloured by group. `reliable` is for each branch."""
    return marked_tree(tree, leaf_marks(tree, groups), unit, reliable, has_supports=True)[0]


def unrooted_tree(
    tree: Tree, groups: Groups, reliable: Sequence[bool] = (), unit: str = ""
) -> Figure:
    """The tree by the equal-angle layout, with labels on a ring around it."""
    layout, marks = equal_angle_layout(tree.children, tree.lengths), leaf_marks(tree, groups)
    assert layout.angles is not None
    radius = 1.03 * (float(np.hypot(*layout.points.T).max()) or 1.0)
    ring = radius * np.column_stack([np.cos(layout.angles), np.sin(layout.angles)])
    side, lines = page_width(), _branch_lines(tree, marks, reliable)
    size = fitting_size(tree.names, 0.27 * side)
    is_labelled = len(marks) <= _MOST_RADIAL_LABELS
    margin = min(label_inches(tree.names, size), 0.4 * side) if is_labelled else 0.2
    figure, (axes,) = grid(side, legend=_legend(marks, lines), left=0, right=0, above=0, below=0)
    limit = radius * side / (side - 2 * margin)
    axes.set(xlim=(-limit, limit), ylim=(-limit, limit), frame_on=False, xticks=[], yticks=[])
    draw_tree(axes, layout, lines, marks, size if is_labelled else None, ring)
    bar = float(f"{radius / 3:.1g}")
    axes.plot([-0.95 * limit, bar - 0.95 * limit], [-0.96 * limit] * 2, color=INK)
    axes.text(-0.95 * limit, -0.94 * limit, f"{bar:,g} {unit}", size=POINTS)
    return figure


def leaf_marks(tree: Tree, groups: Groups) -> dict[int, Mark]:
    """Each leaf's name, with the symbol of its group."""
    symbols = group_symbols(groups.values())
    return {
        leaf: Mark(short(name), symbols[groups.get(name)]) for leaf, name in enumerate(tree.names)
    }


def _legend(marks: Mapping[int, Mark], lines: list[Symbol]) -> list[Symbol]:
    """The groups first, which have colours."""
    symbols = (mark.symbol for mark in marks.values() if mark.symbol)
    return sorted(symbols, key=lambda it: (it.colour in (INK, FAINT), it.meaning or "")) + lines


def _branch_lines(tree: Tree, marks: Mapping[int, Mark], reliable: Sequence[bool]) -> list[Symbol]:
    """A leaf's branch has the colour of its symbol, and a reliable split is thick.

    Among supported branches, one without support that leads to leaves alone is drawn like theirs.
    """
    lines = [THIN] * tree.root
    for leaf in range(len(tree.names)):
        if symbol := marks[leaf].symbol:
            lines[leaf] = Symbol(None, symbol.colour, None, THIN.size)
    if not np.isnan(tree.supports).all():
        for node in range(len(tree.names), tree.root):
            below = {lines[child] for child in tree.children[node]}
            if np.isnan(tree.supports[node]) and len(below) == 1:
                lines[node] = below.pop()
    for node in np.flatnonzero(reliable).tolist():
        lines[node] = RELIABLE
    return lines
