"""The figures of an annotation. Each draws one table, with the states along its x axis."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from epiarbor.report.figures.annotation_axes import heat_map, named_rows, state_maps, state_panels
from epiarbor.report.figures.clustering import dendrogram
from epiarbor.report.figures.colours import FAINT, INK, PALETTE
from epiarbor.report.figures.labels import short
from epiarbor.runtime.arrays import Floats

SIGNIFICANT = 0.05
MOST_SIGNALS = 12
MOST_CLUSTERED = 900
_MOST_TERMS = 50
_LARGEST_LOG2_FOLD = 3
_DENDROGRAM_INCHES = 1.0
CLASS_NAMES = {
    "protein_coding": "Protein-coding",
    "lncRNA": "lncRNA",
    "ncRNA": "Small ncRNA",
    "pseudogene": "Pseudogenes",
}


def _values(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy()


def _bars(axes: Axes, table: pl.DataFrame, column: str, label: str) -> None:
    heights = _values(table[column]) * (100 if column.startswith("fraction") else 1)
    # One outline for all bars, which saves many times as fast as a rectangle for each.
    edges = np.add.outer(np.arange(table.height), [-0.4, 0.4]).ravel()
    steps = np.column_stack([np.nan_to_num(heights), np.zeros(table.height)]).ravel()[:-1]
    axes.stairs(steps, edges, fill=True, color=PALETTE[0], linewidth=0)
    axes.set_ylabel(label)


def _points(axes: Axes, table: pl.DataFrame, column: str, label: str) -> None:
    axes.plot(_values(table[column]), "o-", color=PALETTE[0], markersize=4)
    axes.set_ylabel(label)


def _mark_significant(axes: Axes, table: pl.DataFrame, rows: int) -> None:
    """The table has a row for each row of the heat map and, within it, each state."""
    if "q_value" in table:
        q_values = _values(table["q_value"]).reshape(rows, -1)
        y, x = np.nonzero(q_values < SIGNIFICANT)
        size = min(4, 120 / q_values.shape[1])
        axes.plot(x, y, "o", color=INK, ms=size, markeredgecolor="white", mew=size / 6)


def overlaps(table: pl.DataFrame) -> Figure:
    labels = table["label"].unique(maintain_order=True).to_list()
    if len(labels) == 1:
        figure, (bases, bins, features) = state_panels(table, 3, 3)
        _bars(bases, table, "fraction_of_state", "Bases covered (%)")
        _bars(bins, table, "fraction_of_bins", "Bins touched (%)")
        _bars(features, table, "features", "Features")
        features.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        features.yaxis.set_major_formatter(EngFormatter(sep=""))
        return figure
    figure, (left, right) = state_maps(table, labels, 2)
    folds, shares = (
        _values(table[name]).reshape(len(labels), -1) for name in ("fold", "fraction_of_state")
    )
    most = _LARGEST_LOG2_FOLD
    logs = np.log2(np.maximum(folds, 2.0**-most))
    key = heat_map(left, logs, "RdBu_r", Normalize(-most, most), "Fold enrichment")
    key.set_ticks(
        [-3, -1, 0, 1, 3],
        labels=["\N{LESS-THAN OR EQUAL TO}1/8", "1/2", "1", "2", "\N{GREATER-THAN OR EQUAL TO}8"],
    )
    _mark_significant(left, table, len(labels))
    key = heat_map(right, 100 * shares, "Blues", PowerNorm(0.5, 0), "Bases covered (%)")
    key.locator = MaxNLocator(4)
    return figure


def gene_density(table: pl.DataFrame) -> Figure:
    figure, (bins, density) = state_panels(table, 2, 2)
    _bars(bins, table, "fraction_of_bins", "Bins with a gene (%)")
    _bars(density, table, "genes_per_mb", "Genes per Mb")
    return figure


def gene_types(table: pl.DataFrame) -> Figure:
    """A panel for each class that has a gene."""
    present = set(table.filter(pl.col("genes") > 0)["gene_class"])
    classes = [name for name in CLASS_NAMES if name in present]
    figure, panels = state_panels(table, len(classes), 2)
    for axes, name in zip(panels, classes, strict=True):
        _bars(axes, table.filter(gene_class=name), "fraction_of_genes", "Share of genes (%)")
        axes.set_title(CLASS_NAMES[name])
    return figure


def expression(table: pl.DataFrame) -> Figure:
    samples = table["sample"].unique(maintain_order=True).to_list()
    values = _values(table["log10_mean"]).reshape(len(samples), -1)
    order, branches = _clustered(values)
    room = _DENDROGRAM_INCHES if branches.size else 0
    figure, (axes,) = state_maps(table, [samples[row] for row in order], left=room)
    if room:
        box = axes.get_position()
        side = figure.add_axes((0.005, box.y0, room / figure.get_figwidth(), box.height))
        side.plot(*branches, color=FAINT, linewidth=0.8)
        side.set(ylim=axes.get_ylim(), xticks=[], yticks=[], frame_on=False)
    # A few abundant transcripts would use up the colours.
    known = values[~np.isnan(values)]
    scale = Normalize(*np.percentile(known, [1, 99])) if known.size else Normalize(0, 1)
    key = heat_map(axes, values[order], "viridis", scale, "log10 of mean RPKM or TPM")
    key.locator = MaxNLocator(5)
    return figure


def _clustered(values: Floats) -> tuple[list[int], Floats]:
    """The rows in the order of their dendrogram, and its x and y, which may be empty."""
    if not 2 < len(values) <= MOST_CLUSTERED:
        return list(range(len(values))), np.empty((2, 0))
    # A state without expression counts as the lowest.
    filled = np.nan_to_num(values, nan=np.nanmin(values, initial=0))
    order, elbows = dendrogram(filled)
    apart = np.pad(elbows, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    places, heights = apart.reshape(-1, 2).T
    return order, np.array([-heights, places])


def base_composition(table: pl.DataFrame) -> Figure:
    figure, (axes,) = state_panels(table, 1, 1)
    _points(axes, table, "at_percent", "A and T (%)")
    return figure


def signals(table: pl.DataFrame) -> Figure:
    parts = table.partition_by("signal")[:MOST_SIGNALS]
    figure, panels = state_panels(table, len(parts), 2)
    for axes, part in zip(panels, parts, strict=True):
        _points(axes, part, "mean", "Mean signal")
        axes.set_title(short(part["signal"][0]))
    return figure


def unfolded(terms: pl.DataFrame) -> pl.DataFrame:
    """The terms that were folded into no other."""
    return terms.filter(pl.col("folded_into").is_null())


def gene_sets(table: pl.DataFrame) -> Figure:
    """The best significant terms of each state, in all states. Without any, the best of all.

    Among thousands of terms, every state has some that look enriched by chance.
    """
    best = unfolded(table).filter(pl.col("genes") > 0)
    if (best["q_value"] < SIGNIFICANT).any():
        best = best.filter(pl.col("q_value") < SIGNIFICANT)
    each = max(1, _MOST_TERMS // max(1, best["state"].n_unique()))
    best = best.filter(pl.int_range(pl.len()).over("state") < each)
    best = best.filter(pl.col("p_value").rank("ordinal") <= _MOST_TERMS)
    terms = best.select("term").unique(maintain_order=True).with_row_index("row")
    shown = table.join(terms, "term").sort("row", "state")
    names = shown.unique("row", maintain_order=True)["name"].to_list()
    figure, (axes,) = state_maps(shown, names)
    strengths = -np.log10(_values(shown["p_value"])).reshape(len(names), -1)
    # A fixed scale leaves pale what chance gives, which is about 4.
    scale = Normalize(0, 10)
    heat_map(axes, strengths, "Reds", scale, "\N{MINUS SIGN}log10 p of enrichment")
    _mark_significant(axes, shown, len(names))
    return figure


def scores(table: pl.DataFrame, names: pl.Series, states: pl.Series) -> Figure:
    """Each row's score and interval beside what its null expects, earliest first."""
    table = table.with_columns(shown=names).sort("score", "shown")
    figure, (axes,) = named_rows(table["shown"].to_list(), 0.35, 0.5)
    rows = np.arange(table.height)
    axes.hlines(rows, table["ci_low"], table["ci_high"], color=PALETTE[0], linewidth=1)
    axes.plot(_values(table["expected"]), rows, "|", color=PALETTE[1], mew=2, label="expected")
    values, clear = _values(table["score"]), _values(table["q_value"]) < SIGNIFICANT
    for chosen, face, label in (
        (clear, PALETTE[0], "q < 0.05"),
        (~clear, "white", "q \N{GREATER-THAN OR EQUAL TO} 0.05"),
    ):
        axes.plot(values[chosen], rows[chosen], "o", color=PALETTE[0], mfc=face, label=label)
    axes.set_xlim(states[0] - 0.3, states[-1] + 0.3)
    axes.xaxis.set_major_locator(MaxNLocator(15, steps=[1, 2, 5, 10], integer=True))
    axes.set_xlabel("RT score: mean state number (low is early), with its 95% interval")
    figure.legend(loc="upper right", ncols=3, borderaxespad=0.2)
    return figure


def set_states(table: pl.DataFrame) -> Figure:
    parts = table.partition_by("set")
    figure, panels = state_panels(table, len(parts), 2)
    for axes, part in zip(panels, parts, strict=True):
        _bars(axes, part, "fraction", "Members (%)")
        genome = 100 * _values(part["fraction_of_genome"])
        axes.plot(genome, "_", color=PALETTE[1], ms=min(10, 180 / part.height), mew=2)
        axes.set_title(short(part["set"][0]))
    return figure
