"""The figures of an annotation. Each draws one table, with the states along its x axis."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.report.figures.colours import PALETTE
from epiarbor.report.figures.heat_maps import (
    clustered_map,
    fold_map,
    heat_map,
    mark_significant,
    named_maps,
)
from epiarbor.report.figures.labels import short
from epiarbor.report.figures.layout import (
    draw_columns,
    grid,
    name_columns,
    named_rows,
    names_inches,
)
from epiarbor.report.figures.legends import Symbol
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats

MOST_SIGNALS = 12
_MOST_TERMS = 50
CLASS_NAMES = {
    "protein_coding": "Protein-coding",
    "lncRNA": "lncRNA",
    "ncRNA": "Small ncRNA",
    "pseudogene": "Pseudogenes",
}
_EXPECTED = Symbol("expected", PALETTE[1], "|", 6)
_CLEAR = Symbol(f"q < {SIGNIFICANT}", PALETTE[0], size=5)
_UNCLEAR = Symbol(f"q ≥ {SIGNIFICANT}", PALETTE[0], size=5, is_filled=False)


def _values(column: pl.Series, rows: int | None = None) -> Floats:
    """The column, or a matrix of so many `rows` that each have a value for every state."""
    values = column.cast(pl.Float64).to_numpy()
    return values if rows is None else values.reshape(rows, -1)


def _state_names(table: pl.DataFrame) -> list[str]:
    return table.select("state", "state_name").unique().sort("state")["state_name"].to_list()


def _state_panels(table: pl.DataFrame, count: int, columns: int = 2) -> tuple[Figure, list[Axes]]:
    names = _state_names(table)
    below, columns = names_inches(names) + 0.3, columns if page_width() > 5 else 1
    figure, panels = grid(1.45, count, columns, left=0.6, above=0.2, below=below, width=3.5)
    for axes in panels:
        name_columns(axes, names, "State")
        axes.locator_params("y", nbins=5)
    return figure, panels


def _bars(axes: Axes, table: pl.DataFrame, column: str, label: str) -> None:
    heights = _values(table[column]) * (100 if column.startswith("fraction") else 1)
    draw_columns(axes, heights, PALETTE[0])
    axes.set_ylabel(label)


def _points(axes: Axes, table: pl.DataFrame, column: str, label: str) -> None:
    axes.plot(_values(table[column]), "o-", color=PALETTE[0], markersize=4)
    axes.set_ylabel(label)


def overlaps(table: pl.DataFrame) -> Figure:
    labels = table["label"].unique(maintain_order=True).to_list()
    if len(labels) == 1:
        figure, (bases, bins, features) = _state_panels(table, 3, 3)
        _bars(bases, table, "fraction_of_state", "Bases covered (%)")
        _bars(bins, table, "fraction_of_bins", "Bins touched (%)")
        _bars(features, table, "features", "Features")
        features.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        features.yaxis.set_major_formatter(EngFormatter(sep=""))
        return figure
    figure, (left, right) = named_maps(labels, _state_names(table), 2, "State")
    fold_map(left, _values(table["fold"], len(labels)), "Fold enrichment")
    if "q_value" in table:
        mark_significant(left, _values(table["q_value"], len(labels)))
    percents = 100 * _values(table["fraction_of_state"], len(labels))
    heat_map(right, percents, "Blues", PowerNorm(0.5, 0), "Bases covered (%)")
    return figure


def gene_density(table: pl.DataFrame) -> Figure:
    figure, (bins, density) = _state_panels(table, 2)
    _bars(bins, table, "fraction_of_bins", "Bins with a gene (%)")
    _bars(density, table, "genes_per_mb", "Genes per Mb")
    return figure


def gene_types(table: pl.DataFrame) -> Figure:
    """A panel for each class that has a gene."""
    present = set(table.filter(pl.col("genes") > 0)["gene_class"])
    classes = [name for name in CLASS_NAMES if name in present]
    figure, panels = _state_panels(table, len(classes))
    for axes, name in zip(panels, classes, strict=True):
        _bars(axes, table.filter(gene_class=name), "fraction_of_genes", "Share of genes (%)")
        axes.set_title(CLASS_NAMES[name])
    return figure


def expression(table: pl.DataFrame) -> Figure:
    samples = table["sample"].unique(maintain_order=True).to_list()
    values = _values(table["log10_mean"], len(samples))
    # A few abundant transcripts would use up the colours.
    known = values[~np.isnan(values)]
    scale = Normalize(*np.percentile(known, [1, 99])) if known.size else Normalize(0, 1)
    names = samples, _state_names(table)
    return clustered_map(values, names, "viridis", scale, "log10 of mean RPKM or TPM")


def base_composition(table: pl.DataFrame) -> Figure:
    figure, (axes,) = _state_panels(table, 1)
    _points(axes, table, "at_percent", "A and T (%)")
    return figure


def signals(table: pl.DataFrame) -> Figure:
    parts = table.partition_by("signal")[:MOST_SIGNALS]
    figure, panels = _state_panels(table, len(parts))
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
    figure, (axes,) = named_maps(names, _state_names(shown), label="State")
    strengths = -np.log10(_values(shown["p_value"], len(names)))
    # A fixed scale leaves pale what chance gives, which is about 4.
    heat_map(axes, strengths, "Reds", Normalize(0, 10), "\N{MINUS SIGN}log10 p of enrichment")
    mark_significant(axes, _values(shown["q_value"], len(names)))
    return figure


def scores(table: pl.DataFrame, names: pl.Series, states: pl.Series) -> Figure:
    """Each row's score and interval beside what its null expects, earliest first."""
    table = table.with_columns(shown=names).sort("score", "shown")
    figure, (axes,) = named_rows(
        table["shown"].to_list(), legend=[_EXPECTED, _CLEAR, _UNCLEAR], below=0.55
    )
    rows = np.arange(table.height)
    axes.hlines(rows, table["ci_low"], table["ci_high"], color=PALETTE[0], linewidth=1)
    axes.add_line(_EXPECTED.at(_values(table["expected"]), rows))
    values, is_clear = _values(table["score"]), _values(table["q_value"]) < SIGNIFICANT
    axes.add_line(_CLEAR.at(values[is_clear], rows[is_clear]))
    axes.add_line(_UNCLEAR.at(values[~is_clear], rows[~is_clear]))
    axes.set_xlim(states[0] - 0.3, states[-1] + 0.3)
    axes.xaxis.set_major_locator(
        MaxNLocator(int(2.1 * page_width()), steps=[1, 2, 5, 10], integer=True)
    )
    axes.set_xlabel("RT score (low is early),\nwith its 95% interval")
    return figure


def set_states(table: pl.DataFrame) -> Figure:
    parts = table.partition_by("set")
    figure, panels = _state_panels(table, len(parts))
    for axes, part in zip(panels, parts, strict=True):
        _bars(axes, part, "fraction", "Members (%)")
        genome = 100 * _values(part["fraction_of_genome"])
        axes.plot(genome, "_", color=PALETTE[1], ms=min(10, 180 / part.height), mew=2)
        axes.set_title(short(part["set"][0]))
    return figure
