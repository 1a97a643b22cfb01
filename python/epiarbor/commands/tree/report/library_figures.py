"""Figures about libraries: their distances, coordinates and peak counts."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from epiarbor.phylo.distances.plain import Distances
from epiarbor.report.figures.annotation_axes import named_rows
from epiarbor.report.figures.colours import FAINT, group_styles
from epiarbor.report.figures.labels import fitting_size, label_inches, short
from epiarbor.report.figures.legends import add_legend, group_symbols, legend_inches
from epiarbor.report.figures.matrices import place_axes
from epiarbor.report.figures.style import SMALLEST_POINTS, page_width
from epiarbor.report.figures.trees import Groups, draw_segments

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
    figure = Figure((margin + side + _KEY_INCHES, margin + side + 0.15))
    axes = place_axes(figure, margin, 0.15, side, side)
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
    bar = place_axes(figure, margin + side + 0.15, 0.15, 0.15, min(side, 3))
    figure.colorbar(image, bar).set_label(unit, labelpad=4)
    axes.set(xticks=[], yticks=[], frame_on=False)
    styles = group_styles(groups.values())
    colours = [styles[groups.get(name)][0] for name in distances.names]
    edge = -0.5 - count * 0.012
    for colour in sorted(set(colours)):
        rows = np.flatnonzero(np.array(colours) == colour)
        axes.plot(np.full(len(rows), edge), rows, "s", color=colour, ms=3, mew=0, clip_on=False)
    axes.set(xlim=(-0.5, count - 0.5), ylim=(count - 0.5, -0.5))
    for place, name in enumerate(map(short, distances.names if is_named else ())):
        look: dict[str, Any] = {"size": size, "color": colours[place]}
        axes.text(edge - count * 0.012, place, name, ha="right", va="center", **look)
        axes.text(place, count - 1 - edge, name, ha="center", va="top", rotation=90, **look)
    return figure


def coordinates_plot(coordinates: pl.DataFrame, groups: Groups, named: list[str]) -> Figure:
    """The libraries on their first two principal coordinates."""
    symbols = group_symbols(groups.values())
    width, top = page_width(), legend_inches(symbols.values()) + 0.1
    body = max(2.5, 0.55 * width)
    figure = Figure((width, top + body + _BOTTOM_INCHES))
    axes = place_axes(figure, _LEFT_INCHES, top, width - _LEFT_INCHES - 0.2, body)
    for group, symbol in symbols.items():
        own = coordinates.filter([groups.get(name) == group for name in coordinates["sample"]])
        axes.add_line(symbol.at(own["pc1"], own["pc2"], 1.2 if coordinates.height < 200 else 0.6))
    axes.autoscale()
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
    add_legend(figure, symbols.values())
    return figure


def counts_plot(libraries: pl.DataFrame, column: str, groups: Groups) -> Figure:
    """A bar for each library, in the table's order."""
    names, styles = libraries["sample"].to_list(), group_styles(groups.values())
    figure, (axes,) = named_rows(names, 0.1, _BOTTOM_INCHES)
    bars = np.array([[(0, row), (size, row)] for row, size in enumerate(libraries[column])], float)
    points = 0.7 * 72 * figure.get_figheight() * axes.get_position().height / len(names)
    colours = [styles[groups.get(name)][0] for name in names]
    draw_segments(axes, bars, colours, [points] * len(names))
    axes.set(xlim=(0, 1.05 * bars[:, 1, 0].max() or 1), xlabel=f"Number of {column}")
    axes.locator_params("x", nbins=max(2, int(page_width()) - 2))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    return figure
