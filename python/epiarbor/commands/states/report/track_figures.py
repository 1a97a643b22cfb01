"""Figures of the tracks."""

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from epiarbor.commands.states.report.genome_figures import (
    PIXELS,
    at_pixels,
    show_states,
    state_symbols,
)
from epiarbor.commands.states.report.model_figures import TIMING_MAP, timing_scale
from epiarbor.report.figures.colours import INK, PALETTE
from epiarbor.report.figures.heat_maps import KEY_INCHES, heat_map
from epiarbor.report.figures.layout import (
    AXIS_INCHES,
    box_of,
    draw_bars,
    name_rows,
    named_rows,
    names_inches,
    place_axes,
)
from epiarbor.report.figures.legends import Symbol, group_symbols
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
    left, count = 0.36 * page_width() + names_inches(names), 1 + ("sd_as_given" in tracks)
    figure, (shares, *rest) = named_rows(names, count, legend=key, left=left, below=0.55)
    _, _, top, _, height = box_of(shares)
    density = place_axes(figure, 0.45, top, 0.36 * page_width() - 0.45, min(height, 2))
    curves = histograms.select("value", "density").to_numpy().reshape(len(names), -1, 2)
    is_crowded = len(names) > MOST_LINES
    density.add_collection(
        LineCollection(list(curves), colors=colours, linewidths=0.8, rasterized=is_crowded)
    )
    density.autoscale()
    density.set(xlabel=unit, ylabel="density", ylim=(0, None))
    density.locator_params(nbins=4)

    early, late = (100 * tracks[name].to_numpy() for name in ("early_fraction", "late_fraction"))
    draw_bars(shares, 0, early, EARLIER)
    draw_bars(shares, early, 100 - late, "#dddddd")
    draw_bars(shares, 100, 100 - late, LATER)
    shares.set(xlabel="% early (red)\nand late (blue)", xlim=(0, 100), xticks=[0, 50, 100])
    for spread in rest:
        deviations = tracks["sd_as_given"].to_numpy()
        draw_bars(spread, 0, deviations, colours)
        spread.set(xlabel="SD\nas given", xlim=(0, 1.05 * deviations.max() or 1))
        spread.locator_params("x", nbins=3)
    return figure


def region_view(
    rows: pl.DataFrame, tracks: pl.DataFrame, states: pl.DataFrame, unit: str
) -> Figure:
    """The profiles as a heat map and as lines, above their states."""
    names = tracks["sample"].to_list()
    low, high = rows["start"][0], rows["end"][-1]
    span = low / 1e6, high / 1e6
    profiles = rows[:, 5 : 5 + len(names)].to_numpy()
    values = at_pixels(rows, profiles, low, high)
    # The strips after the first are in one further colour.
    path, ink = rows["state"].to_numpy(), states.height + 1
    is_dynamic = states["state_name"].str.starts_with("Dyn").to_numpy()
    strips = {"state": path, "Dyn": np.where(is_dynamic[path - 1], ink, np.nan)}
    if "described" in rows[:, 5 + len(names) :]:
        strips["not described"] = np.where(rows["described"], np.nan, ink)
    colours, groups = _track_colours(tracks)
    figure, (top,) = named_rows(
        names,
        legend=[*groups, *state_symbols(states)],
        left=max(0.5, names_inches([*names, *strips])),
        above=KEY_INCHES,
        below=1.3 + 0.17 * len(strips) + AXIS_INCHES,
    )
    extent = *span, len(names) - 0.5, -0.5
    heat_map(top, values.T, TIMING_MAP, timing_scale(profiles), unit, extent=extent)
    _, left, above, width, height = box_of(top)
    middle = place_axes(figure, left, above + height + 0.1, width, 1.12)
    bottom = place_axes(figure, left, above + height + 1.3, width, 0.17 * len(strips))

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

    pixels = at_pixels(rows, np.column_stack(list(strips.values())), low, high).T
    show_states(bottom, pixels, [*states["colour"], INK], (*span, len(strips) - 0.5, -0.5))
    name_rows(bottom, list(strips))
    for axes in (top, middle):
        axes.set(xlim=span, xticks=[])
    bottom.set(xlim=span, xlabel=f"{rows['chrom'][0]} (Mb)")
    bottom.locator_params("x", nbins=int(page_width()))
    return figure
