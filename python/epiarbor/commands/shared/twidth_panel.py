"""Twidth, as `states` and `zones` show it."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from epiarbor.report.figures.colours import INK, PALETTE
from epiarbor.report.figures.layout import draw_bars, named_rows
from epiarbor.report.panel import Panel


def twidth_panels(tables: Mapping[str, pl.DataFrame]) -> Iterator[Panel]:
    """A panel, if any sample has several fractions."""
    if "twidth" in tables:
        yield Panel(
            "twidth",
            "How long a bin takes to replicate",
            "Twidth is the share of S phase between the times when a quarter and three quarters of "
            "a bin's reads are made. It is small where all cells keep one programme, and 0.5 where "
            "they have none. Bars are medians, and lines join the quartiles.",
            partial(_twidths, tables["twidth"]),
            tables["twidth"],
        )


def _twidths(table: pl.DataFrame) -> Figure:
    figure, (axes,) = named_rows(table["sample"].to_list(), width=4)
    draw_bars(axes, 0, table["median"].to_numpy(), PALETTE[5])
    axes.hlines(range(table.height), table["lower_quartile"], table["upper_quartile"], INK, lw=0.8)
    axes.set(xlabel="Twidth (share of S phase)", xlim=(0, 0.8))
    return figure
