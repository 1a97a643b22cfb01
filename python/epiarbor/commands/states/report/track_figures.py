"""Figures of the tracks."""

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from epiarbor.commands.states.report.genome_figures import (
    PIXELS,
    at_pixels,
    show_states,
    state_symbols,
    with_legend,
)
from epiarbor.report.figures.colours import INK, PALETTE
from epiarbor.report.figures.legends import Symbol, group_symbols
from epiarbor.report.figures.matrices import (
    AXIS_INCHES,
    MOST_LABELS,
    TIMING_MAP,
    colour_scale,
    columns_of_axes,
    draw_bars,
    name_rows,
    names_inches,
    new_figure,
    place_axes,
    rows_height,
    show_matrix,
    timing_range,
)
from epiarbor.report.figures.style import page_width
from epiarbor.report.tracks import EARLIER, LATER

MOST_LINES = 60
_MOST_GROUPS = 12


def _track_colours(tracks: pl.DataFrame) -> tuple[list[str], list[Symbol]]:
    """A colour for each track, by its group or else its cell type, and a short legend."""
    groups = tracks["group"].fill_null(tracks["cell_type"]).to_list()
    if len(set(groups)) > _MOST_GROUPS:
        return [PALETTE[0]] * len(groups), []
    colours = [group_symbols(groups)[group].colour for group in groups]
    return colours, [Symbol(*each, None, 1.5) for each in zip(groups, colours, strict=True)]


def distributions(histograms: pl.DataFrame, tracks: pl.DataFrame, unit: str) -> Figure:
    """Each track's density, its early and late shares, and its spread as it was given."""
    names = tracks["sample"].to_list()
    colours, key = _track_colours(tracks)
    body = max(1.2, rows_height(len(names)))
    figure, top = with_legend(key, body + AXIS_INCHES + 0.1)
    density = place_axes(figure, 0.45, top, 0.36 * page_width() - 0.45, min(body, 2))
    curves = histograms.select("value", "density").to_numpy().reshape(len(names), -1, 2)
    is_crowded = len(names) > MOST_LABELS
    density.add_collection(
        LineCollection(list(curves), colors=colours, linewidths=0.8, rasterized=is_crowded)
    )
    density.autoscale()
    density.set(xlabel=unit, ylabel="density", ylim=(0, None))
    density.locator_params(nbins=4)

    left = 0.36 * page_width() + names_inches(names)
    has_spreads = "sd_as_given" in tracks
    shares, *rest = columns_of_axes(figure, 1 + has_spreads, left, top, body, 0.2)
    early, late = (100 * tracks[name].to_numpy() for name in ("early_fraction", "late_fraction"))
    draw_bars(shares, 0, early, EARLIER)
    draw_bars(shares, early, 100 - late, "#dddddd")
    draw_bars(shares, 100, 100 - late, LATER)
    shares.set(xlabel="% early (red)\nand late (blue)", xlim=(0, 100), xticks=[0, 50, 100])
    name_rows(shares, names)
    for spread in rest:
        deviations = tracks["sd_as_given"].to_numpy()
        draw_bars(spread, 0, deviations, colours)
        spread.set(xlabel="SD\nas given", xlim=(0, 1.05 * max(deviations.max(), 1e-9)))
        spread.set(yticks=[], ylim=shares.get_ylim())
        spread.locator_params("x", nbins=3)
    return figure


def twidths(table: pl.DataFrame) -> Figure:
    """Each sample's median Twidth, and its quartiles over the bins."""
    names, body = table["sample"].to_list(), max(0.5, 1.5 * rows_height(table.height))
    figure = new_figure(0.05 + body + AXIS_INCHES, 4.5)
    (axes,) = columns_of_axes(figure, 1, names_inches(names), 0.05, body, 0)
    draw_bars(axes, 0, table["median"].to_numpy(), PALETTE[0])
    axes.hlines(range(len(names)), table["lower_quartile"], table["upper_quartile"], INK, lw=0.8)
    axes.set(xlabel="Twidth (share of S phase)", xlim=(0, 0.8))
    name_rows(axes, names)
    return figure


def region_view(
    rows: pl.DataFrame, tracks: pl.DataFrame, states: pl.DataFrame, unit: str
) -> Figure:
    """The states, above the profiles as lines and as a heat map."""
    names = tracks["sample"].to_list()
    low, high = rows["start"][0], rows["end"][-1]
    span = low / 1e6, high / 1e6
    profiles = rows[:, 5 : 5 + len(names)].to_numpy()
    values = at_pixels(rows, profiles, low, high)
    is_dynamic = states["state_name"].str.starts_with("Dyn").to_numpy()
    marks = {"Dyn": is_dynamic[rows["state"].to_numpy() - 1]}
    if "described" in rows[:, 5 + len(names) :]:
        marks["not described"] = ~rows["described"].to_numpy()
    strips = ["state", *marks]
    colours, groups = _track_colours(tracks)
    body = max(0.6, rows_height(len(names)))
    tops = np.cumsum([0, 0.17 * len(strips) + 0.05, 1.2, body + AXIS_INCHES])
    figure, below = with_legend([*groups, *state_symbols(states)], tops[3])
    tops += below
    left = max(0.5, names_inches(names + strips))
    width = page_width() - left - 0.72
    top = place_axes(figure, left, tops[0], width, 0.17 * len(strips))
    middle = place_axes(figure, left, tops[1], width, 1.12)
    bottom = place_axes(figure, left, tops[2], width, body)

    path = at_pixels(rows, rows["state"].to_numpy(), low, high)
    show_states(top, path[None], states, (*span, 0.45, -0.5))
    for row, is_marked in enumerate(marks.values(), 1):
        ticks = at_pixels(rows, np.where(is_marked, 1, np.nan), low, high)
        show_matrix(
            top, ticks[None], ListedColormap([INK]), (0, 1), (*span, row + 0.25, row - 0.25)
        )
    name_rows(top, strips)

    # One point for each bin that is drawn, and a break wherever bins are missing.
    drawn = np.r_[True, np.diff(at_pixels(rows, rows["start"].to_numpy(), low, high)) != 0]
    places = np.linspace(*span, PIXELS)[drawn]
    stride = -(-len(names) // MOST_LINES)
    lines = [np.column_stack([places, profile]) for profile in values[drawn].T[::stride]]
    middle.add_collection(
        LineCollection(lines, colors=colours[::stride], linewidths=0.5, rasterized=len(lines) > 12)
    )
    middle.autoscale()
    middle.set_ylabel(unit)
    middle.locator_params("y", nbins=4)
    middle.spines["bottom"].set_visible(False)

    limits = timing_range(profiles)
    show_matrix(bottom, values.T, TIMING_MAP, limits, (*span, len(names) - 0.5, -0.5))
    name_rows(bottom, names)
    colour_scale(figure, tops[2] + min(body - 1.05, 0), TIMING_MAP, limits, unit)
    for axes in (top, middle):
        axes.set(xlim=span, xticks=[])
    bottom.set(xlim=span, xlabel=f"{rows['chrom'][0]} (Mb)")
    bottom.locator_params("x", nbins=int(page_width()))
    return figure
