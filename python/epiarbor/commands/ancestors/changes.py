"""Which changes to report, and in which order."""

import polars as pl

SCORE = (1000 * pl.col("probability")).round()
"""A change's probability as a BED score."""
LIST = ("node", "is_gain")


def ranked(changes: pl.DataFrame, fdr: float) -> pl.DataFrame:
    """Each branch's gains and losses, surest first, as far as the list's estimated FDR holds.

    That is the mean chance of being wrong down to each row. Among changes that are about as sure,
    the larger come first. Changes without probabilities are all kept.
    """
    doubts = (1 - pl.col("probability")).cum_sum()
    return (
        changes.sort("node", ~pl.col("is_gain"), -SCORE, -pl.col("effect").abs(), "region")
        .with_columns(rank=pl.int_range(1, pl.len() + 1).over(LIST))
        .with_columns(fdr=(doubts / pl.col("rank")).cum_max().over(LIST).round(6))
        .filter((pl.col("fdr") <= fdr).fill_null(True))
    )
