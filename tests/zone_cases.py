"""Known initiation zones and origins, and how well found zones match them."""

import polars as pl

ZHAO, YEAST = "timing/zhao2020_16fraction_hg38", "timing/yeast_knockouts"
# Origins are mapped to a few hundred bases, and a profile places them to a few bins.
ORIGIN_SLACK = 2000


def read_known(path, separator, slack=0):
    """Some of these files have a header."""
    rows = pl.read_csv(path, has_header=False, separator=separator, infer_schema=False)[:, :3]
    rows.columns = ["chrom", "start", "end"]
    rows = rows.filter(pl.col("start") != "start").cast({"start": pl.Int64, "end": pl.Int64})
    return rows.with_columns(pl.col("start") - slack, pl.col("end") + slack)


def overlapping_share(regions, others):
    pairs = regions.with_row_index().join(others["chrom", "start", "end"], "chrom")
    meet = (pl.col("start") < pl.col("end_right")) & (pl.col("end") > pl.col("start_right"))
    return pairs.filter(meet)["index"].n_unique() / regions.height


def precision_and_recall(found, known):
    """On the chromosomes that were analysed."""
    known = known.filter(pl.col("chrom").is_in(found["chrom"].unique().to_list()))
    return overlapping_share(found, known), overlapping_share(known, found)
