"""Heat maps of a gene's regions, of motifs' activity, and of where the changes fall."""

from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np
import polars as pl
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from epiarbor.commands.ancestors.figures import node_map
from epiarbor.enrichment.motifs.factors import PROMOTER_BP
from epiarbor.report.figures.colours import INK
from epiarbor.report.figures.heat_maps import fold_map, mark_significant, named_maps
from epiarbor.report.figures.labels import label_inches
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError

_MOST_LABELS = 25
_FEWEST_OVERLAPS = 5
_POINTS = 6
_GROUPS_PER_INCH = 4.2


def gene_map(tables: Mapping[str, pl.DataFrame], levels: Floats32 | None, gene: str) -> Figure:
    """The level of each region of a gene at each node, with its changes marked."""
    if levels is None or "gene_name" not in tables.get("strata", ()):
        raise InputError("this result knows no genes. Run `ancestors` again, with --genes.")
    located = tables["strata"].with_row_index("row")
    regions = located.filter(pl.col("gene_name").str.to_uppercase() == gene.upper())
    if regions.is_empty():
        alike = get_close_matches(gene, located["gene_name"].drop_nulls().unique().sort())
        hint = f" Did you mean {' or '.join(alike)}?" if alike else ""
        raise InputError(
            f"no region has {gene!r} as its nearest protein-coding gene.{hint} For a gene on X or "
            "Y, build the tree with --chromosomes all."
        )
    regions = regions.sort("chrom", "start").with_row_index("column")
    name, values = regions["gene_name"][0], levels[:, regions["row"].to_numpy()].astype(float)
    label = f"Level of the regions of {name}"
    figure, axes, row_of = node_map(tables["nodes"], values, "YlGnBu", Normalize(), label, 0.1)
    changes = tables["changes"].join(regions, ["chrom", "start", "end"])
    for direction, marker in (("gained", "^"), ("lost", "v")):
        own = changes.filter(direction=direction)
        rows = [row_of[node] for node in own["node"]]
        axes.plot(own["column"], rows, marker, color="white", mec=INK, mew=0.5, ms=4)
    for column in regions.filter(pl.col("distance_bp") <= PROMOTER_BP)["column"][:1]:
        axes.text(column, -0.6, "promoter", size=_POINTS, ha="center", va="bottom")
    ticks = regions.gather_every(1 + int(regions.height / page_width() / 0.9))
    axes.set_xticks(
        ticks["column"], [f"{start / 1e6:.3f}" for start in ticks["start"]], size=_POINTS
    )
    axes.set_xlabel(f"Regions on {regions['chrom'][0]} (Mb).  \u25b3 gained  \u25bd lost")
    return figure


def activity_map(nodes: pl.DataFrame, groups: pl.DataFrame) -> Figure:
    """The activity of the first `groups` at each node. Those that peak together are adjacent."""
    count = int(_GROUPS_PER_INCH * page_width())
    shown = groups.filter(pl.int_range(pl.len()).over("node") < count)
    values = np.nan_to_num(shown["activity"].to_numpy().reshape(nodes.height, -1))
    order = np.argsort(values.argmax(axis=0), kind="stable")
    labels = shown["group_label"].gather(order).str.split(", ").list.head(2).list.join(", ")
    limit = float(np.quantile(np.abs(values), 0.97)) or 1.0
    gap = label_inches(labels, _POINTS) - 0.15
    scale = Normalize(-limit, limit)
    figure, axes, _ = node_map(nodes, values[:, order], "RdBu_r", scale, "Activity (z-score)", gap)
    for column, label in enumerate(labels):
        axes.text(column, -0.7, label, size=_POINTS, rotation=90, ha="center", va="bottom")
    return figure


def state_map(table: pl.DataFrame) -> Figure:
    """The fold enrichment of each branch's gains and losses in each state."""
    return _fold_maps(table, table["state_name"].unique(maintain_order=True))


def overlap_map(table: pl.DataFrame) -> Figure:
    """The same for the labels of annotations, of which the most significant are shown."""
    is_shared = pl.col("annotation").n_unique().over("label") > 1
    in_full = pl.format("{}: {}", "annotation", "label")
    table = table.with_columns(label=pl.when(is_shared).then(in_full).otherwise("label"))
    labels = table.group_by("label", maintain_order=True).agg(pl.col("p_value").min())
    shown = labels.filter(pl.col("p_value").rank("ordinal") <= _MOST_LABELS)["label"]
    has_enough = pl.max_horizontal("regions", "expected") >= _FEWEST_OVERLAPS
    return _fold_maps(table.with_columns(fold=pl.when(has_enough).then("fold")), shown)


def _fold_maps(table: pl.DataFrame, columns: pl.Series) -> Figure:
    """Branches by `columns`, which are values of the table's column of that name."""
    nodes = table["node"].unique(maintain_order=True)
    figure, panels = named_maps(nodes.to_list(), columns.to_list(), 2)
    cells = nodes.to_frame().join(columns.to_frame(), how="cross", maintain_order="left_right")
    for axes, direction in zip(panels, ("gained", "lost"), strict=True):
        own = cells.join(
            table.filter(direction=direction), cells.columns, "left", maintain_order="left"
        )
        folds, q_values = own["fold", "q_value"].to_numpy().T.reshape(2, len(nodes), -1)
        fold_map(axes, folds, f"Regions {direction}, fold")
        mark_significant(axes, q_values)
    return figure
