"""Maps of where each branch's gains and losses fall."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.report.figures.annotation_axes import heat_map, state_maps
from epiarbor.report.figures.colours import INK

_MOST_LABELS = 25
_FEWEST_OVERLAPS = 5


def state_map(table: pl.DataFrame) -> Figure:
    """The fold enrichment of each branch's gains and losses in each state."""
    return _fold_maps(table)[0]


def overlap_map(table: pl.DataFrame) -> Figure:
    """The same for the labels of annotations, of which the most significant are shown."""
    is_shared = pl.col("annotation").n_unique().over("label") > 1
    in_full = pl.format("{}: {}", "annotation", "label")
    table = table.with_columns(state_name=pl.when(is_shared).then(in_full).otherwise("label"))
    labels = table.group_by("state_name", maintain_order=True).agg(pl.col("p_value").min())
    shown = labels.filter(pl.col("p_value").rank("ordinal") <= _MOST_LABELS)
    columns = shown.select("state_name").with_row_index("state")
    table = table.join(columns, "state_name", maintain_order="left")
    has_enough = pl.max_horizontal("regions", "expected") >= _FEWEST_OVERLAPS
    figure, panels = _fold_maps(table.with_columns(fold=pl.when(has_enough).then("fold")))
    for axes in panels:
        axes.set_xlabel("")
    return figure


def _fold_maps(table: pl.DataFrame) -> tuple[Figure, Sequence[Axes]]:
    nodes = table["node"].unique(maintain_order=True).to_list()
    figure, panels = state_maps(table, nodes, columns=2)
    table = table.with_columns(
        row=pl.col("node").cast(pl.Enum(nodes)).to_physical(),
        column=pl.col("state").rank("dense") - 1,
    )
    for axes, direction in zip(panels, ("gained", "lost"), strict=True):
        part = table.filter(direction=direction)
        folds = np.full((len(nodes), table["state"].n_unique()), np.nan)
        folds[part["row"], part["column"]] = np.log2(part["fold"].clip(1 / 64).to_numpy())
        heat_map(axes, folds, "RdBu_r", Normalize(-2, 2), f"Regions {direction}, log2 fold")
        sure = part.filter(pl.col("q_value") < SIGNIFICANT)
        axes.plot(sure["column"], sure["row"], "o", ms=3, color=INK, mec="white", mew=0.5)
    return figure, panels
