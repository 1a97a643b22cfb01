"""The report of a comparison of two segmentations."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from epiarbor.io.folder import Summary
from epiarbor.report.figures.colours import INK
from epiarbor.report.figures.matrices import named_matrix
from epiarbor.report.panel import Page, Panel

_MOST_NUMBERED_STATES, _LEAST_NUMBERED_PERCENT = 28, 5
_NAME_LETTERS = 32


def comparison_page(summary: Summary, tables: Mapping[str, pl.DataFrame]) -> Page:
    shared, options = summary["shared_bp"], summary["options"]
    return Page(
        "Two segmentations compared",
        {
            "First": options["first"],
            "Second": options["second"],
            "Adjusted Rand index": f"{summary['adjusted_rand_index']:.3f}",
            "Shared bases": f"{shared / 1e6:,.1f} Mb",
            "In states of the same name": f"{summary['same_name_fraction']:.1%}",
        },
        summary["notes"],
        [
            Panel(
                "confusion",
                "Confusion matrix",
                "Where the bases of each state of the first segmentation lie in the second.",
                partial(_confusion, tables["confusion"], options["first"], options["second"]),
            ),
            Panel(
                "matches",
                "Best matches",
                "For each state of the first, the state of the second that has most of it. The "
                "fractions are of each state's shared bases.",
                table=tables["matches"],
            ),
        ],
        "The segmentations were compared on the bases that both cover, by the adjusted Rand index "
        "(Hubert and Arabie 1985), which is 1 for equal partitions and 0 for unrelated ones.",
    )


def _confusion(cells: pl.DataFrame, first_name: str, second_name: str) -> Figure:
    first, second = (
        cells.unique(f"{side}_state", maintain_order=True)[f"{side}_name"].to_list()
        for side in ("first", "second")
    )
    percents = 100 * cells["fraction_of_first"].to_numpy().reshape(len(first), len(second))
    labels = f"first: {_tail(first_name)}", f"second: {_tail(second_name)}", "% of the row's bases"
    figure = named_matrix(percents, (first, second), "Purples", (0, 100), labels, least_inches=2.2)
    axes = figure.axes[0]
    if max(percents.shape) <= _MOST_NUMBERED_STATES:
        for row, column in np.argwhere(percents >= _LEAST_NUMBERED_PERCENT):
            percent = percents[row, column]
            style = {"ha": "center", "va": "center", "color": "white" if percent > 55 else INK}
            axes.text(column, row, f"{percent:.0f}", style, size=5.5)
    return figure


def _tail(path: str) -> str:
    """Paths differ most at their ends."""
    return path if len(path) <= _NAME_LETTERS else "…" + path[1 - _NAME_LETTERS :]
