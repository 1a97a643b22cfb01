"""Figures of the states along the genome."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from epiarbor.report.figures.colours import FAINT, INK, PALETTE
from epiarbor.report.figures.layout import (
    draw_columns,
    grid,
    name_columns,
    named_rows,
    names_inches,
)
from epiarbor.report.figures.legends import Symbol
from epiarbor.report.figures.profiles import MOST_CHROMOSOMES
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.timing.states.domains import DENSE, POOR

PIXELS = 2000
_OTHER = "other"
_CLASS_COLOURS = {DENSE: PALETTE[1], _OTHER: FAINT, POOR: PALETTE[0]}


def _grouped(
    shares: pl.DataFrame, classes: Mapping[str, str]
) -> tuple[list[str], dict[str, float]]:
    """The chromosomes that there is room for, by class, and the middle of each class.

    An empty name stands between two classes.
    """
    sizes = shares.group_by("chrom", maintain_order=True).agg(pl.sum("coverage_bp"))
    rank = pl.col("coverage_bp").rank("ordinal", descending=True)
    largest = sizes.filter(rank <= MOST_CHROMOSOMES)["chrom"]
    names: list[str] = []
    middles = {}
    for kind in _CLASS_COLOURS:
        if members := [name for name in largest if classes.get(name, _OTHER) == kind]:
            middles[kind] = len(names) + (len(members) - 1) / 2
            names += [*members, ""]
    return names[:-1], middles if classes else {}


def state_symbols(states: pl.DataFrame) -> list[Symbol]:
    return [Symbol(name, colour, "s", 5) for name, colour in states["state_name", "colour"].rows()]


def at_pixels(rows: pl.DataFrame, values: Floats | Ints, low: float, high: float) -> Floats:
    """The value of the row under each of evenly spaced points, or NaN between rows."""
    points = low + (np.arange(PIXELS) + 0.5) * (high - low) / PIXELS
    under = np.searchsorted(rows["start"].to_numpy(), points, side="right") - 1
    found = values[under].astype(np.float64)
    found[(under < 0) | (points >= rows["end"].to_numpy()[under])] = np.nan
    return found


def show_states(
    axes: Axes, rows: Floats, colours: list[str], extent: tuple[float, float, float, float]
) -> None:
    """Draws rows of state numbers in the states' colours, with a white line between two rows."""
    palette, scale = ListedColormap(colours), Normalize(0.5, len(colours) + 0.5)
    axes.imshow(rows, palette, scale, aspect="auto", interpolation="none", extent=extent)
    axes.hlines(np.arange(len(rows) + 1) - 0.5, *extent[:2], color="white", linewidth=2.5)
    axes.spines[:].set_visible(False)


def karyogram(
    runs: pl.DataFrame, shares: pl.DataFrame, states: pl.DataFrame, classes: Mapping[str, str]
) -> Figure:
    """The states along each chromosome."""
    names, middles = _grouped(shares, classes)
    parts = {name: rows for (name,), rows in runs.partition_by("chrom", as_dict=True).items()}
    longest = max(parts[name]["end"][-1] for name in names if name)
    pixels = np.full((len(names), PIXELS), np.nan)
    for band, name in zip(pixels, names, strict=True):
        if name:
            band[:] = at_pixels(parts[name], parts[name]["state"].to_numpy(), 0, longest)
    left = names_inches(names) + (0.15 if middles else 0)
    figure, (axes,) = named_rows(names, legend=state_symbols(states), left=left)
    extent = 0, longest / 1e6, len(names) - 0.5, -0.5
    show_states(axes, pixels, states["colour"].to_list(), extent)
    beside = offset_copy(axes.get_yaxis_transform(), figure, x=0.1 - left)
    for kind, middle in middles.items():
        axes.text(0, middle, kind, transform=beside, rotation=90, ha="center", va="center")
    axes.set_xlabel("position (Mb)")
    return figure


def chromosome_shares(
    shares: pl.DataFrame, states: pl.DataFrame, classes: Mapping[str, str]
) -> Figure:
    """The share of each chromosome in each state."""
    names, middles = _grouped(shares, classes)
    percents = np.zeros((states.height, len(names)))
    for chrom, state, fraction in shares["chrom", "state", "fraction"].rows():
        if chrom in names:
            percents[state - 1, names.index(chrom)] = 100 * fraction
    figure, (axes,) = grid(1.6, legend=state_symbols(states), above=0.15, below=names_inches(names))
    for tops, colour in zip(percents.cumsum(axis=0)[::-1], states["colour"][::-1], strict=True):
        draw_columns(axes, tops, colour)
    name_columns(axes, names)
    for kind, middle in middles.items():
        axes.text(middle, 103, kind, ha="center")
    axes.set(ylabel="% of analysed bases", ylim=(0, 100), yticks=[0, 50, 100])
    return figure


def domain_means(means: pl.DataFrame) -> Figure:
    """Each chromosome's mean domain size and spacing, by its class."""
    means = means.with_columns(pl.col("chromosome_class").fill_null(_OTHER))
    shown = [name for name in _CLASS_COLOURS if name in means["chromosome_class"]]
    key = [Symbol(name, _CLASS_COLOURS[name]) for name in shown if shown != [_OTHER]]
    figure, panels = grid(1.35, 2, legend=key, below=0.25)
    for axes, measure in zip(panels, ("size", "spacing"), strict=True):
        points, colours, medians = [np.zeros((0, 2))], [], []
        for side, kind in enumerate(("Early", "Late")):
            for number, name in enumerate(shown):
                chosen = means.filter(chromosome_class=name, kind=kind)
                values = chosen[f"mean_{measure}_bp"].drop_nulls().to_numpy() / 1e6
                place = side * (len(shown) + 1) + number
                offsets = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
                points.append(np.column_stack([place + offsets, values]))
                colours += [_CLASS_COLOURS[name]] * len(values)
                medians += [(np.median(values), place - 0.35, place + 0.35)] if len(values) else []
        across, heights = np.concatenate(points).T
        axes.scatter(across, heights, s=8, c=colours or None, linewidths=0)
        axes.hlines(*np.reshape(medians, (-1, 3)).T, color=INK, linewidth=1)
        middle = (len(shown) - 1) / 2
        axes.set_xticks([middle, middle + len(shown) + 1], ["Early", "Late"])
        axes.set(ylabel=f"mean {measure} (Mb)", xlim=(-0.7, 2 * len(shown) + 0.7))
        axes.set_ylim(0, 1.05 * heights.max(initial=1e-3))
        axes.locator_params("y", nbins=4)
    return figure


def periods(table: pl.DataFrame) -> Figure:
    """Each chromosome's dominant period."""
    table = table.head(MOST_CHROMOSOMES)
    names = table["chrom"].to_list()
    key = [Symbol("repeats regularly"), Symbol("does not", "#cccccc")]
    figure, (axes,) = grid(1.3, legend=key, below=names_inches(names))
    places, lengths = np.arange(len(names)), table["period_bp"].to_numpy() / 1e6
    colours = np.where(table["is_regular"], INK, "#cccccc").tolist()
    axes.vlines(places, 0, lengths, color=colours, linewidth=0.8)
    axes.scatter(places, lengths, s=20, c=colours, zorder=3)
    name_columns(axes, names)
    axes.set(ylabel="dominant period (Mb)", ylim=(0, 1.1 * lengths.max()))
    axes.locator_params("y", nbins=4)
    return figure
