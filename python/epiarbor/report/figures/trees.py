"""Drawings of trees."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from epiarbor.phylo.drawing import equal_angle_layout, rows_and_depths
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.colours import FAINT, INK, group_styles
from epiarbor.report.figures.style import SMALLEST_POINTS, page_width
from epiarbor.runtime.arrays import Floats

Groups = Mapping[str, str | None]

MOST_LABELS = 600
_MOST_RADIAL_LABELS = 120
_MOST_LEGEND_GROUPS = 36
_LEGEND_POINTS = 6.5
_MEASURED_LABELS = 8


def short(name: str) -> str:
    """A name that fits beside a figure."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= 48 else f"{name[:30]}…{name[-17:]}"


def label_size(leaves: int) -> float:
    """A font size in points at which this many rows of labels make a page of sensible length."""
    return float(np.interp(leaves, [30, 100, 400], [7, 6, SMALLEST_POINTS]))


def label_inches(names: tuple[str, ...], size: float) -> float:
    """About how wide the longest of these labels is."""
    longest = sorted(map(short, names), key=len)[-_MEASURED_LABELS:]
    # Others may have wider letters, and a browser may use a wider font.
    return 1.06 * size * max(map(_ems, longest)) / 72 + 0.2


@lru_cache(maxsize=1000)
def _ems(label: str) -> float:
    """A label's width, in units of its font size."""
    return text_to_path.get_text_width_height_descent(label, FontProperties(size=1), False)[0]


def fitting_size(names: tuple[str, ...], inches: float) -> float:
    """The usual size for these labels, or a smaller one at which they fit in this width."""
    size = label_size(len(names))
    return max(SMALLEST_POINTS, min(size, size * inches / label_inches(names, size)))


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


def draw_branches(
    axes: Axes, tree: Tree, rows: Floats, depths: Floats, colours: list[str], widths: list[float]
) -> None:
    """Draws each branch as an elbow."""
    nodes, parents = np.arange(tree.root), tree.parents[:-1]
    corners = np.stack([depths[parents], rows[nodes]], axis=1)
    ends, forks = (
        np.stack([depths[nodes], rows[nodes]], axis=1),
        np.stack([depths[parents], rows[parents]], axis=1),
    )
    draw_segments(axes, np.stack([forks, corners], axis=1), [FAINT] * tree.root, [0.6] * tree.root)
    draw_segments(axes, np.stack([corners, ends], axis=1), colours, widths)


def rectangular_tree(
    tree: Tree, groups: Groups, branches: pl.DataFrame | None = None, unit: str = ""
) -> Figure:
    """The tree with leaves coloured by group. `branches` says which of its splits are reliable."""
    leaves, width = len(tree.names), page_width()
    size = fitting_size(tree.names, 0.45 * width)
    is_labelled = leaves <= MOST_LABELS
    body = leaves * size * 1.7 / 72 + 0.2 if is_labelled else 9
    legend = _legend_entries(groups, branches)
    top, bottom = legend_inches(legend), 0.42
    height = top + body + bottom
    figure = Figure((width, height))
    margin = min(label_inches(tree.names, size), 0.75 * width) if is_labelled else 0.2
    axes = figure.add_axes((0.03, bottom / height, 0.97 - margin / width, body / height))
    rows, depths = rows_and_depths(tree)
    draw_branches(axes, tree, rows, depths, *_branch_styles(tree, groups, branches))
    _mark_leaves(axes, tree, groups, depths, rows, size)
    styles, gap = group_styles(groups.values()), (depths.max() or 1) * 0.012
    if is_labelled:
        for leaf, name in enumerate(tree.names):
            axes.text(
                depths[leaf] + gap * 7.2 / width,
                rows[leaf],
                short(name),
                size=size,
                va="center",
                color=styles[groups.get(name)][0],
            )
        # To the right of a fork there is room, however short the branch before it, unless its
        # leaves have no branches.
        for node in leaves + np.flatnonzero(~np.isnan(tree.supports[leaves:])):
            children = tree.children[node]
            is_crowded = any(abs(rows[child] - rows[node]) < 0.3 for child in children)
            is_flat = max(children) < leaves and tree.lengths[list(children)].max() < gap
            axes.text(
                depths[node] + (-gap if is_flat else gap) / 3,
                rows[node] - 0.35 * (is_crowded or is_flat),
                f"{int(tree.supports[node])}",
                size=max(size - 1.5, SMALLEST_POINTS),
                ha="right" if is_flat else "left",
                va="center",
                color=INK,
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0.3, "alpha": 0.85},
            )
    axes.set(xlim=(-gap, depths.max() + gap), ylim=(leaves - 0.3, -0.7), yticks=[], xlabel=unit)
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=max(2, int(width - margin)))
    axes.xaxis.set_visible(bool(tree.lengths.sum() > 0))
    add_legend(figure, legend)
    return figure


def unrooted_tree(
    tree: Tree, groups: Groups, branches: pl.DataFrame | None = None, unit: str = ""
) -> Figure:
    """The tree by Felsenstein's equal-angle layout, with labels on a ring around it."""
    points, angles = equal_angle_layout(tree)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    radius = float(np.hypot(*points.T).max()) or 1.0
    side, legend = page_width(), _legend_entries(groups, branches)
    size = fitting_size(tree.names, 0.27 * side)
    is_labelled = len(tree.names) <= _MOST_RADIAL_LABELS
    margin = min(label_inches(tree.names, size), 0.4 * side) if is_labelled else 0.2
    top = legend_inches(legend)
    figure = Figure((side, side + top))
    axes = figure.add_axes((0, 0, 1, side / (side + top)), frame_on=False, xticks=[], yticks=[])
    colours, widths = _branch_styles(tree, groups, branches)
    segments = np.stack([points[tree.parents[:-1]], points[:-1]], axis=1)
    draw_segments(axes, segments, colours, widths)
    _mark_leaves(axes, tree, groups, points[:, 0], points[:, 1], size)
    if is_labelled:
        ring, styles = 1.05 * radius * directions[: len(tree.names)], group_styles(groups.values())
        leaders = np.stack([points[: len(ring)], ring], axis=1)
        draw_segments(axes, leaders, ["#cccccc"] * len(ring), [0.5] * len(ring), ":")
        for name, (x, y), angle in zip(tree.names, ring, np.degrees(angles), strict=False):
            axes.text(
                x,
                y,
                f" {short(name)} ",
                size=size,
                color=styles[groups.get(name)][0],
                va="center",
                ha="left" if x >= 0 else "right",
                rotation=angle if x >= 0 else angle + 180,
                rotation_mode="anchor",
            )
    limit = 1.05 * radius * side / (side - 2 * margin)
    bar = float(f"{radius / 3:.1g}")
    axes.plot([-0.95 * limit, bar - 0.95 * limit], [-0.96 * limit] * 2, color=INK)
    axes.text(-0.95 * limit, -0.94 * limit, f"{bar:,g} {unit}", size=_LEGEND_POINTS)
    axes.set(xlim=(-limit, limit), ylim=(-limit, limit))
    add_legend(figure, legend)
    return figure


def _branch_styles(
    tree: Tree, groups: Groups, branches: pl.DataFrame | None
) -> tuple[list[str], list[float]]:
    styles = group_styles(groups.values())
    reliable = [None] * tree.root if branches is None else branches["reliable"].to_list()
    colours = [styles[groups.get(name)][0] for name in tree.names]
    colours += [INK if each else FAINT for each in reliable[len(colours) :]]
    return colours, [2.4 if each else 0.7 for each in reliable]


def _mark_leaves(axes: Axes, tree: Tree, groups: Groups, x: Floats, y: Floats, size: float) -> None:
    for group, (colour, marker) in group_styles(groups.values()).items():
        leaves = [leaf for leaf, name in enumerate(tree.names) if groups.get(name) == group]
        axes.plot(x[leaves], y[leaves], marker, color=colour, markersize=size / 2, clip_on=False)


def group_legend(groups: Groups) -> list[Line2D]:
    """A legend entry for each group, unless there are too many to tell apart."""
    styles = group_styles(groups.values())
    return [
        # A leading space keeps matplotlib from hiding a label that starts with an underscore.
        Line2D(
            [], [], linestyle="", marker=marker, color=colour, ms=4, label=f" {short(group)[:30]}"
        )
        for group, (colour, marker) in styles.items()
        if group is not None and len(styles) <= _MOST_LEGEND_GROUPS + 1
    ]


def _legend_entries(groups: Groups, branches: pl.DataFrame | None) -> list[Line2D]:
    reliable = Line2D([], [], color=INK, linewidth=2.4, label=" reliable split")
    return group_legend(groups) + (
        [reliable] if branches is not None and branches["reliable"].any() else []
    )


def _legend_columns(entries: list[Line2D]) -> int:
    widest = label_inches(tuple(str(entry.get_label()) for entry in entries), _LEGEND_POINTS) + 0.2
    return max(1, int(page_width() / widest))


def legend_inches(entries: list[Line2D]) -> float:
    """The height to leave at the top of a figure for `add_legend`."""
    rows = math.ceil(len(entries) / _legend_columns(entries)) if entries else 0
    return 0.12 + 0.14 * rows


def add_legend(figure: Figure, entries: list[Line2D]) -> None:
    """Puts the entries in rows across the top of the figure."""
    if entries:
        figure.legend(
            handles=entries,
            loc="upper left",
            ncols=_legend_columns(entries),
            fontsize=_LEGEND_POINTS,
            handletextpad=0.2,
            columnspacing=1.2,
        )
