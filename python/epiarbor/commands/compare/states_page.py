"""The report of a comparison of two segmentations."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from epiarbor.io.folder import Summary
from epiarbor.report.figures.colours import INK
from epiarbor.report.figures.heat_maps import heat_map, named_maps
from epiarbor.report.figures.labels import short
from epiarbor.report.panel import Page, Panel

_MOST_NUMBERED_STATES, _LEAST_NUMBERED_PERCENT = 28, 5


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
                "Where the bases of each state of the first segmentation, a row, lie in the "
                "second.",
                partial(_confusion, tables["confusion"], options["second"]),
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


def _confusion(cells: pl.DataFrame, second_name: str) -> Figure:
    first, second = (
        cells.unique(f"{side}_state", maintain_order=True)[f"{side}_name"].to_list()
        for side in ("first", "second")
    )
    percents = 100 * cells["fraction_of_first"].to_numpy().reshape(len(first), len(second))
    figure, (axes,) = named_maps(first, second, label=f"second: {short(second_name)}")
    heat_map(axes, percents, "Purples", Normalize(0, 100), "% of the row's bases")
    if max(percents.shape) <= _MOST_NUMBERED_STATES:
        for row, column in np.argwhere(percents >= _LEAST_NUMBERED_PERCENT):
            percent = percents[row, column]
            style = {"ha": "center", "va": "center", "color": "white" if percent > 55 else INK}
            axes.text(column, row, f"{percent:.0f}", style, size=5.5)
    return figure
