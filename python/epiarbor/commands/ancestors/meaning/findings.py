"""The best findings of each list, as the figures and the explorable tree show them."""

import polars as pl

from epiarbor.enrichment.nulls import SIGNIFICANT

LIST = ("node", "direction")


def first_of_each_list(table: pl.DataFrame, count: int) -> pl.DataFrame:
    """The first rows of each branch's gains, and of its losses."""
    return table.filter(pl.int_range(pl.len()).over(LIST) < count)


def motif_groups(motifs: pl.DataFrame) -> pl.DataFrame:
    """A row for each group of enriched motifs, best first, with its leading `motif`'s figures."""
    enriched = motifs.drop_nulls("group").with_row_index("row")
    leading = enriched.with_columns(pl.col("row").min().over(*LIST, "group"))
    return (
        leading.filter(pl.col("motif") == pl.col("group"))
        .sort("row")
        .select(*LIST, "motif", "group_label", "regions", "list_regions", "fold", "q_value")
        .rename({"group_label": "factors"})
    )


def distinct_terms(terms: pl.DataFrame) -> pl.DataFrame:
    """The significant gene sets that no better one covers."""
    return terms.filter(pl.col("folded_into").is_null(), pl.col("q_value") < SIGNIFICANT)


def active_groups(activity: pl.DataFrame) -> pl.DataFrame:
    """The rows of the motifs that lead a group, the most variable group first."""
    rows = activity.with_row_index("row").with_columns(pl.col("row").min().over("node", "group"))
    return rows.filter(pl.col("motif") == pl.col("group")).sort("row").drop("row")
