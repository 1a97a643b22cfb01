"""Figures about libraries: their distances, coordinates and peak counts."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from epiarbor.phylo.distances.plain import Distances
from epiarbor.report.figures.colours import FAINT, group_styles
from epiarbor.report.figures.style import SMALLEST_POINTS, page_width
from epiarbor.report.figures.trees import (
    Groups,
    add_legend,
    draw_segments,
    fitting_size,
    group_legend,
    label_inches,
    legend_inches,
    short,
)

_MOST_NAMES = 100
_KEY_INCHES = 0.9
_LEFT_INCHES = 0.7
_BOTTOM_INCHES = 0.42
# A larger heat map shows the means of blocks, as a page has no pixels for more.
_MOST_CELLS = 1000


def distance_heat_map(distances: Distances, groups: Groups, unit: str) -> Figure:
    """The distances as a heat map, in their given order."""
    count = len(distances.names)
    size = fitting_size(distances.names, 0.3 * page_width())
    margin = label_inches(distances.names, size)
    room = page_width() - margin - _KEY_INCHES
    size = min(size, 72 * room / count)
    is_named = size >= SMALLEST_POINTS
    if not is_named:
        margin, room = 0.3, page_width() - 0.3 - _KEY_INCHES
    side = min(room, 2 + 0.14 * count)
    width, height = margin + side + _KEY_INCHES, margin + side + 0.15
    figure = Figure((width, height))
    axes = figure.add_axes((margin / width, margin / height, side / width, side / height))
    # The diagonal is left blank, so that its zeros do not use up the colour scale.
    values = distances.values.astype(np.float32)
    np.fill_diagonal(values, np.nan)
    if count > _MOST_CELLS:
        edges = np.linspace(0, count, _MOST_CELLS + 1).astype(int)
        np.fill_diagonal(values, np.nanmin(values, axis=1))
        for axis in (0, 1):
            values = np.add.reduceat(values, edges[:-1], axis)
        values /= np.outer(np.diff(edges), np.diff(edges))
    span = (-0.5, count - 0.5, count - 0.5, -0.5)
    image = axes.imshow(values, cmap="viridis_r", interpolation="none", extent=span)
    bar = figure.add_axes(
        ((margin + side + 0.15) / width, margin / height, 0.15 / width, min(side, 3) / height)
    )
    figure.colorbar(image, bar).set_label(unit, labelpad=4)
    axes.set(xticks=[], yticks=[], frame_on=False)
    styles = group_styles(groups.values())
    colours = [styles[groups.get(name)][0] for name in distances.names]
    edge = -0.5 - count * 0.012
    for colour in sorted(set(colours)):
        rows = np.flatnonzero(np.array(colours) == colour)
        axes.plot(np.full(len(rows), edge), rows, "s", color=colour, ms=3, mew=0, clip_on=False)
    axes.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5))
    for place, name in enumerate(distances.names if is_named else ()):
        axes.text(
            edge - count * 0.012,
            place,
            short(name),
            size=size,
            color=colours[place],
            ha="right",
            va="center",
        )
        axes.text(
            place,
            count - 1 - edge,
            short(name),
            size=size,
            color=colours[place],
            ha="center",
            va="top",
            rotation=90,
        )
    return figure


def coordinates_plot(coordinates: pl.DataFrame, groups: Groups, named: list[str]) -> Figure:
    """The libraries on their first two principal coordinates."""
    legend = group_legend(groups)
    width, top = page_width(), legend_inches(legend) + 0.1
    body = max(2.5, 0.55 * width)
    height = top + body + _BOTTOM_INCHES
    figure = Figure((width, height))
    left = _LEFT_INCHES / width
    axes = figure.add_axes((left, _BOTTOM_INCHES / height, 1 - left - 0.2 / width, body / height))
    for group, (colour, marker) in group_styles(groups.values()).items():
        own = coordinates.filter(
            pl.Series([groups.get(name) == group for name in coordinates["sample"]])
        )
        axes.plot(
            own["pc1"],
            own["pc2"],
            marker,
            color=colour,
            alpha=0.85,
            markersize=5 if coordinates.height < 200 else 2.5,
        )
    outliers = coordinates.filter(pl.col("sample").is_in(named[:10])).sort("pc2")
    for rank, (name, x, y) in enumerate(outliers.select("sample", "pc1", "pc2").rows()):
        # Inwards, where there is room, and fanned out, since outliers may lie close together.
        side = -1 if x > 0 else 1
        axes.annotate(
            short(name),
            (x, y),
            (24 * side, 9 * (rank - (outliers.height - 1) / 2)),
            textcoords="offset points",
            size=6,
            ha="left" if side > 0 else "right",
            va="center",
            arrowprops={"arrowstyle": "-", "color": FAINT, "shrinkB": 4},
        )
    axes.set_xlabel(f"Principal coordinate 1 ({coordinates['pc1_share'][0]:.0%} of variance)")
    axes.set_ylabel(f"Principal coordinate 2 ({coordinates['pc2_share'][0]:.0%} of variance)")
    axes.set_aspect("equal", adjustable="datalim")
    # Longer numbers would not fit in the margin.
    axes.ticklabel_format(scilimits=(-2, 4))
    add_legend(figure, legend)
    return figure


def counts_plot(libraries: pl.DataFrame, column: str, groups: Groups) -> Figure:
    """A bar for each library, in the table's order."""
    count, names = libraries.height, tuple(libraries["sample"])
    width = page_width()
    size = fitting_size(names, 0.45 * width)
    margin = label_inches(names, size) if count <= _MOST_NAMES else 0.3
    body = count * size * 1.4 / 72 + 0.2 if count <= _MOST_NAMES else 7
    figure = Figure((width, body + 0.65))
    axes = figure.add_axes(
        (margin / width, 0.55 / (body + 0.65), 0.96 - margin / width, body / (body + 0.65))
    )
    styles = group_styles(groups.values())
    colours = [styles[groups.get(name)][0] for name in names]
    bars = np.array(
        [[(0, row), (value, row)] for row, value in enumerate(libraries[column])], float
    )
    draw_segments(axes, bars, colours, [0.75 * 72 * body / (count + 0.4)] * count)
    axes.set(
        xlim=(0, 1.05 * bars[:, 1, 0].max() or 1),
        ylim=(count - 0.3, -0.7),
        yticks=[],
        xlabel=f"Number of {column}",
    )
    axes.locator_params("x", nbins=max(2, int(width - margin)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    for place, name in enumerate(names if count <= _MOST_NAMES else ()):
        axes.text(
            -0.008,
            place,
            short(name),
            size=size,
            ha="right",
            va="center",
            transform=axes.get_yaxis_transform(),
        )
    return figure
