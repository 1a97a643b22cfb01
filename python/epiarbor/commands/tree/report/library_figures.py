"""Figures about libraries: their distances, coordinates and sizes."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from epiarbor.phylo.distances.plain import Distances
from epiarbor.report.figures.colours import FAINT, group_styles
from epiarbor.report.figures.heat_maps import heat_map, named_maps
from epiarbor.report.figures.labels import short
from epiarbor.report.figures.layout import draw_bars, grid, named_rows
from epiarbor.report.figures.legends import Symbol, group_symbols
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import Groups

# A larger heat map shows the means of blocks, as a page has no pixels for more.
_MOST_CELLS = 1000
MOST_NAMED = 30


def _members(names: Sequence[str], groups: Groups) -> dict[Symbol, list[int]]:
    """The places of each group's libraries among these names, by its symbol."""
    return {
        symbol: [place for place, name in enumerate(names) if groups.get(name) == group]
        for group, symbol in group_symbols(groups.values()).items()
    }


def distance_heat_map(distances: Distances, groups: Groups, unit: str) -> Figure:
    """The distances as a heat map, in their given order, with each row's group beside it."""
    names, count = distances.names, len(distances.names)
    figure, (axes,) = named_maps(names, names, right=0.25)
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
    heat_map(axes, values, "viridis_r", Normalize(), unit, extent=span)
    for symbol, rows in _members(names, groups).items():
        axes.add_line(symbol.at(np.full(len(rows), 1.025 * count - 0.5), rows, 0.8))
    return figure


def coordinates_plot(coordinates: pl.DataFrame, groups: Groups, named: list[str]) -> Figure:
    """The libraries on their first two principal coordinates."""
    members = _members(coordinates["sample"].to_list(), groups)
    figure, (axes,) = grid(max(2.5, 0.55 * page_width()), legend=list(members), left=0.7)
    for symbol, rows in members.items():
        own = coordinates[rows]
        axes.add_line(symbol.at(own["pc1"], own["pc2"], 1.2 if coordinates.height < 200 else 0.6))
    axes.autoscale()
    shown = coordinates.filter(pl.col("sample").is_in(named[:MOST_NAMED])).sort("pc2")
    # Names point inwards, where there is room, and move up out of each other's way.
    width, span = np.ptp(coordinates["pc1", "pc2"].to_numpy(), axis=0)
    line, placed = 0.035 * max(span, 0.55 * width), list[tuple[float, float]]()
    for name, x, y in shown["sample", "pc1", "pc2"].rows():
        side = -1 if x > 0 else 1
        height = max([y, *(at + line for near, at in placed if abs(near - x) < width / 6)])
        placed.append((x, height))
        axes.annotate(
            short(name),
            (x, y),
            (x + side * width / 50, height),
            size=6,
            ha="left" if side > 0 else "right",
            va="center",
            arrowprops={"arrowstyle": "-", "color": FAINT, "linewidth": 0.5, "shrinkA": 0},
        )
    axes.set_xlabel(f"Principal coordinate 1 ({coordinates['pc1_share'][0]:.0%} of variance)")
    axes.set_ylabel(f"Principal coordinate 2 ({coordinates['pc2_share'][0]:.0%} of variance)")
    axes.set_aspect("equal", adjustable="datalim")
    # Longer numbers would not fit in the margin.
    axes.ticklabel_format(scilimits=(-2, 4))
    return figure


def counts_plot(libraries: pl.DataFrame, column: str, groups: Groups) -> Figure:
    """A bar for each library, in the table's order."""
    names, styles = libraries["sample"].to_list(), group_styles(groups.values())
    figure, (axes,) = named_rows(names, right=0.3)
    sizes = libraries[column].to_numpy()
    draw_bars(axes, 0, sizes, [styles[groups.get(name)][0] for name in names])
    axes.set(xlim=(0, 1.05 * sizes.max() or 1), xlabel=f"Number of {column.replace('_', ' ')}")
    axes.locator_params("x", nbins=max(2, int(page_width()) - 2))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    return figure
