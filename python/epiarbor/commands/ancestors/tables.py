"""The tables that describe an ancestry's nodes and changes."""

import numpy as np
import polars as pl

from epiarbor.commands.ancestors.ancestry import Ancestry
from epiarbor.commands.ancestors.changes import LIST

_MAP_COLUMNS = 300
# A run's mean is settled long before this many of its regions.
_AVERAGED_REGIONS = 500


def changes_table(ancestry: Ancestry, regions: pl.DataFrame) -> pl.DataFrame:
    """A row a change, with its row of `regions`."""
    changes = ancestry.changes
    return changes.select(
        ancestry.nodes["node"].gather(changes["node"]),
        pl.when("is_gain").then(pl.lit("gained")).otherwise(pl.lit("lost")).alias("direction"),
        "rank",
        *regions[changes["region"]].get_columns(),
        "effect",
        "probability",
        "fdr",
    )


def nodes_table(ancestry: Ancestry, changes: pl.DataFrame) -> pl.DataFrame:
    """The nodes with the numbers of their reported changes."""
    is_gain = pl.col("direction") == "gained"
    counts = changes.group_by("node").agg(
        gained=is_gain.sum(),
        lost=(~is_gain).sum(),
        gained_fdr=pl.col("fdr").filter(is_gain).last(),
        lost_fdr=pl.col("fdr").filter(~is_gain).last(),
    )
    return ancestry.nodes.join(counts, "node", how="left", maintain_order="left").select(
        "node",
        "parent",
        "kind",
        pl.col("support", "changes").round(3),
        "group",
        pl.col("gained", "lost").fill_null(0).cast(pl.Int64),
        "gained_fdr",
        "lost_fdr",
        "members",
        *(column for column in ("reliable", "batch") if column in ancestry.nodes),
    )


def change_map_table(ancestry: Ancestry) -> pl.DataFrame:
    """Runs of each branch's changes, with their mean presence and centred level at each node."""
    lists = ancestry.changes.group_by(LIST, maintain_order=True).agg("region")
    is_long = pl.col("region").list.len().rank("ordinal", descending=True) <= _MAP_COLUMNS
    names = ancestry.nodes["node"]
    rows: list[tuple[int, str, str, int]] = []
    presence, levels = [], []
    for node, is_gain, listed in zip(*lists.filter(is_long).get_columns(), strict=True):
        share = round(_MAP_COLUMNS * len(listed) / ancestry.changes.height)
        for run in np.array_split(listed.to_numpy(), np.clip(share, 1, len(listed))):
            rows.append((len(rows), names[node], "gained" if is_gain else "lost", len(run)))
            averaged = np.sort(run[:: 1 + len(run) // _AVERAGED_REGIONS])
            presence.append(ancestry.presence.take(averaged, axis=1).mean(axis=1) / 100)
            level = ancestry.history.levels.take(averaged, axis=1).mean(axis=1, dtype=np.float64)
            levels.append(level - level.mean())
    schema = {"column": pl.Int64, "branch": pl.String, "direction": pl.String, "regions": pl.Int64}
    columns = pl.DataFrame(rows, schema, orient="row")
    cells = columns.join(names.to_frame(), how="cross", maintain_order="left_right")
    return cells.with_columns(presence=np.ravel(presence).round(3), level=np.ravel(levels).round(3))
