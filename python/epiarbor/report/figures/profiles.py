"""Figures of timing profiles, and of regions in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from epiarbor.data.tracks import MAX_GAP_BINS, Tracks
from epiarbor.report.figures.colours import FAINT, INK
from epiarbor.report.figures.labels import label_inches, short
from epiarbor.report.figures.legends import Symbol, add_legend
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import draw_segments
from epiarbor.report.tracks import EARLIER, LATER, SWITCH_COLOURS
from epiarbor.runtime.arrays import Floats

_MOST_CHROMOSOMES = 45
_MOST_POINTS = 20_000
_SHOWN_EACH_WAY = 3
_FLANK_BINS = 30
_SHADE = 0.18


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
    width = page_width()
    columns = min(len(windows), _SHOWN_EACH_WAY if width > 5 else 1)
    rows = -(-len(windows) // columns)
    height = 0.4 + 1.5 * rows
    figure = Figure((width, height))
    margins = {"left": 0.5 / width, "right": 1 - 0.1 / width, "wspace": 0.08, "hspace": 0.4}
    grid = figure.add_gridspec(rows, columns, top=1 - 0.4 / height, bottom=0.4 / height, **margins)
    shown = np.concatenate([tracks.values[window] for window in windows])
    low, high = np.nanmin(shown), np.nanmax(shown)
    for place, window in enumerate(windows):
        axes = figure.add_subplot(grid[divmod(place, columns)])
        draw_window(axes, tracks.on_rows(window), lines, regions, "direction", SWITCH_COLOURS)
        axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low) + 1e-9)
        axes.locator_params(nbins=4)
        if place % columns:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel(unit)
    symbols = [Symbol(each.label, each.colour, None, 1.5) for each in lines]
    add_legend(figure, [*symbols, *(Symbol(*each, "s") for each in SWITCH_COLOURS.items())])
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
    return PathCollection(paths, facecolors=list(colours.values()), linewidths=0)


def genome_map(bins: pl.DataFrame, regions: pl.DataFrame, unit: str) -> Figure:
    """Each chromosome as a line, with a bar for each region."""
    sizes = bins.group_by("chrom", maintain_order=True).len()
    is_shown = pl.col("len").rank("ordinal", descending=True) <= _MOST_CHROMOSOMES
    names = sizes.filter(is_shown)["chrom"].to_list()
    row = pl.col("chrom").replace_strict(names, range(len(names)), default=None).alias("row")
    labels = tuple(map(short, names))
    width, height, left = page_width(), 0.85 + 0.22 * len(names), label_inches(labels, 7) + 0.1
    figure = Figure((width, height))
    box = (left / width, 0.45 / height, 1 - (left + 0.15) / width, 1 - 0.75 / height)
    axes = figure.add_axes(box)

    bins = bins.with_columns(row).drop_nulls("row")
    step = pl.col("start") - pl.col("end").shift().over("row")
    is_first = (step > MAX_GAP_BINS * (pl.col("end") - pl.col("start")).max()).fill_null(True)
    tested = bins.group_by("row", chain=is_first.cum_sum(), maintain_order=True).agg(
        pl.min("start"), pl.max("end")
    )
    stretches = tested["row", "start", "end"].rows()
    lines = np.array([((start / 1e6, at), (end / 1e6, at)) for at, start, end in stretches])
    draw_segments(axes, lines, [FAINT] * len(lines), [0.4] * len(lines))
    regions = regions.with_columns(row).drop_nulls("row")
    rows, differences = regions["row"].to_numpy(), regions["difference"].to_numpy()
    largest = np.abs(differences).max(initial=0)
    bars = _bars(
        regions, rows, rows - 0.55 * differences / (largest or 1), "direction", SWITCH_COLOURS
    )
    axes.add_collection(bars, autolim=False)
    axes.set_yticks(range(len(names)), labels)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set(xlim=(0, tested["end"].to_numpy().max() / 1e6), ylim=(len(names) - 0.3, -0.7))
    axes.set_xlabel("position (Mb)")
    if largest:
        axes.set_title(f"tallest bar: {largest:.2g} in {unit}", size=7, loc="right")
    return figure


def side_by_side(bins: pl.DataFrame, names: tuple[str, str], unit: str) -> Figure:
    """Each bin's timing on one side against the other."""
    size = min(page_width(), 3.5)
    figure = Figure((size, size))
    axes = figure.add_axes((0.55 / size, 0.5 / size, 1 - 0.7 / size, 1 - 0.7 / size))
    shown = bins.gather_every(-(-bins.height // _MOST_POINTS))
    for state, colour, label in (
        (2, FAINT, "unchanged"),
        (1, EARLIER, "earlier"),
        (3, LATER, "later"),
    ):
        points = shown.filter(pl.col("state") == state)["timing_a", "timing_b"].to_numpy().T
        (dots,) = axes.plot(*points, "o", color=colour, label=label)
        dots.set(markersize=1.5, markeredgewidth=0, alpha=0.4, rasterized=True)
    middle = float(np.median(shown["timing_a"]))
    axes.axline((middle, middle), slope=1, color=INK, linewidth=0.5)
    axes.set(xlabel=f"{short(names[0])}, {unit}", ylabel=f"{short(names[1])}, {unit}")
    figure.legend(loc="upper center", ncols=3, markerscale=4, borderpad=0, handletextpad=0)
    return figure
