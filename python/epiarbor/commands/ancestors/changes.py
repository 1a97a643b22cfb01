"""Which changes to report, and in which order."""

import polars as pl

SCORE = (1000 * pl.col("probability")).round()
"""A change's probability as a BED score."""
LIST = ("node", "is_gain")
# The model gives all regions one rate. Were their rates exponential, a region that has changed
# would have twice the mean, and so twice the odds of hiding a second change.
_ODDS_MARGIN = 2


def with_margin(changes: pl.DataFrame) -> pl.DataFrame:
    """The changes that stay more likely than not once the odds against them are raised."""
    fitted = pl.col("probability").cast(pl.Float64)
    probability = fitted / (fitted + _ODDS_MARGIN * (1 - fitted))
    return changes.with_columns(
        probability.round(6),
        pl.col("effect").cast(pl.Float64).round(2),
        is_gain=pl.col("effect") > 0,
    ).filter(pl.col("probability") > 0.5)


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
