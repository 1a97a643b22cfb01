"""Figures of timing profiles, and of regions in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from epiarbor.data.tracks import Tracks
from epiarbor.report.figures.colours import FAINT, INK
from epiarbor.report.figures.labels import short
from epiarbor.report.figures.layout import grid, named_rows
from epiarbor.report.figures.legends import Symbol
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import draw_segments
from epiarbor.report.tracks import EARLIER, LATER, SWITCH_COLOURS
from epiarbor.runtime.arrays import Floats

MOST_CHROMOSOMES = 45
_MOST_POINTS = 20_000
# More regions are saved as an image, or the page would take megabytes.
_MOST_SHAPES = 10_000
_SHOWN_EACH_WAY = 3
_FLANK_BINS = 30
_SHADE = 0.18
_STATES = {2: Symbol("unchanged", FAINT), 1: Symbol("earlier", EARLIER), 3: Symbol("later", LATER)}


@dataclass(frozen=True)
class Lines:
    """Tracks that are drawn alike."""

    label: str
    colour: str
    columns: list[int]


def largest_first(regions: pl.DataFrame) -> pl.DataFrame:
    """The regions by the size of their difference."""
    return regions.sort(pl.col("difference").abs(), descending=True, maintain_order=True)


def surroundings(tracks: Tracks, regions: pl.DataFrame) -> list[slice]:
    """The rows around the first few regions of each direction."""
    shown = regions.group_by("direction").head(_SHOWN_EACH_WAY)
    windows = []
    ordered = shown.sort("direction", maintain_order=True)
    for chrom, start, end in ordered["chrom", "start", "end"].rows():
        flank = max(end - start, _FLANK_BINS * tracks.bin_size)
        is_near = tracks.bins["start"].is_between(start - flank, end + flank, closed="left")
        rows = (is_near & (tracks.bins["chrom"] == chrom)).arg_true()
        windows.append(slice(rows[0], rows[-1] + 1))
    return windows


def profiles(
    tracks: Tracks,
    lines: Sequence[Lines],
    regions: pl.DataFrame,
    windows: Sequence[slice],
    unit: str,
) -> Figure:
    """A panel for each window of rows: the tracks as lines, over the regions as shades."""
    columns = _SHOWN_EACH_WAY if page_width() > 5 else 1
    legend = [Symbol(each.label, each.colour, None, 1.5) for each in lines]
    legend += [Symbol(*each, "s") for each in SWITCH_COLOURS.items()]
    figure, panels = grid(1.1, len(windows), columns, legend=legend, gap=0.2)
    shown = np.concatenate([tracks.values[window] for window in windows])
    low, high = np.nanmin(shown), np.nanmax(shown)
    for place, (axes, window) in enumerate(zip(panels, windows, strict=True)):
        draw_window(axes, tracks.on_rows(window), lines, regions, "direction", SWITCH_COLOURS)
        axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low) + 1e-9)
        axes.locator_params(nbins=4)
        if place % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel(unit)
    return figure


def draw_window(
    axes: Axes,
    part: Tracks,
    lines: Sequence[Lines],
    regions: pl.DataFrame,
    by: str,
    colours: Mapping[str, str],
) -> None:
    """A stretch of one chromosome. Regions are shaded by their column `by`."""
    chrom, low, high = part.bins["chrom"][0], part.bins["start"][0], part.bins["end"][-1]
    inside = regions.filter(pl.col("chrom") == chrom, pl.col("end") > low, pl.col("start") < high)
    shades = _bars(inside, np.zeros(inside.height), np.ones(inside.height), by, colours)
    shades.set(alpha=_SHADE, transform=axes.get_xaxis_transform())
    axes.add_collection(shades, autolim=False)
    # A line breaks where bins are missing.
    breaks = part.chains[1:, 0]
    places = np.insert((part.bins["start"] + part.bins["end"]).to_numpy() / 2e6, breaks, np.nan)
    values = np.insert(part.values, breaks, np.nan, axis=0)
    for each in lines:
        axes.plot(places, values[:, each.columns], color=each.colour, linewidth=0.7)
    axes.set(xlim=(low / 1e6, high / 1e6), xlabel=f"{short(chrom)} (Mb)")


def _bars(
    regions: pl.DataFrame, bottoms: Floats, tops: Floats, by: str, colours: Mapping[str, str]
) -> PathCollection:
    left, right = regions["start"].to_numpy() / 1e6, regions["end"].to_numpy() / 1e6
    corners = np.array([(left, bottoms), (left, tops), (right, tops), (right, bottoms)])
    boxes, kinds = corners.transpose(2, 0, 1), regions[by].to_numpy()
    # A path for each colour saves many times as fast as one for each region.
    paths = [Path.make_compound_path_from_polys(boxes[kinds == kind]) for kind in colours]
    bars = PathCollection(paths, facecolors=list(colours.values()), linewidths=0)
    bars.set_rasterized(regions.height > _MOST_SHAPES)
    return bars


def genome_map(tracks: Tracks, regions: pl.DataFrame, unit: str) -> Figure:
    """Each chromosome as a line where it has bins, with a bar for each region."""
    sizes = tracks.bins.group_by("chrom", maintain_order=True).len()
    is_shown = pl.col("len").rank("ordinal", descending=True) <= MOST_CHROMOSOMES
    names = sizes.filter(is_shown)["chrom"].to_list()
    row = pl.col("chrom").cast(pl.String).replace_strict(names, range(len(names)), default=None)
    figure, (axes,) = named_rows(names, height=0.1 + 0.22 * len(names), above=0.15)
    firsts, stops = tracks.chains.T
    chains = tracks.bins[firsts].select(row, "start", end=tracks.bins["end"].gather(stops - 1))
    stretches = chains.drop_nulls().rows()
    lines = np.array([((start / 1e6, at), (end / 1e6, at)) for at, start, end in stretches])
    draw_segments(axes, lines, [FAINT] * len(lines), [0.4] * len(lines))
    regions = regions.with_columns(row=row).drop_nulls("row")
    rows, differences = regions["row"].to_numpy(), regions["difference"].to_numpy()
    largest = np.abs(differences).max(initial=0)
    bars = _bars(
        regions, rows, rows - 0.55 * differences / (largest or 1), "direction", SWITCH_COLOURS
    )
    axes.add_collection(bars, autolim=False)
    axes.spines["left"].set_visible(False)
    axes.set(xlim=(0, lines[..., 0].max()), ylim=(len(names) - 0.3, -0.7))
    axes.set_xlabel("position (Mb)")
    if largest:
        axes.set_title(f"tallest bar: {largest:.2g} in {unit}", size=7, loc="right")
    return figure


def side_by_side(bins: pl.DataFrame, names: tuple[str, str], unit: str) -> Figure:
    """Each bin's timing on one side against the other."""
    side = min(page_width(), 3.5) - 0.7
    figure, (axes,) = grid(side, legend=list(_STATES.values()), width=side)
    shown = bins.gather_every(-(-bins.height // _MOST_POINTS))
    for state, symbol in _STATES.items():
        points = shown.filter(state=state)["timing_a", "timing_b"].to_numpy().T
        axes.plot(*points, "o", color=symbol.colour, ms=1.5, mew=0, alpha=0.4, rasterized=True)
    middle = float(np.median(shown["timing_a"]))
    axes.axline((middle, middle), slope=1, color=INK, linewidth=0.5)
    axes.set(xlabel=f"{short(names[0])}, {unit}", ylabel=f"{short(names[1])}, {unit}")
    return figure
