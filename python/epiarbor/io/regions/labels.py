"""Reads intervals with their labels, wherever the format keeps them."""

import polars as pl

from epiarbor.genome.overlaps import as_enum
from epiarbor.io.intervals import IntervalTable
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.list_cells import one_row_each

_BLOCK_SIZES, _BLOCK_STARTS = 10, 11
_NUMBERS = r"^[0-9]{1,12}(,[0-9]{1,12})*$"


def gff_labels(intervals: IntervalTable) -> pl.DataFrame:
    """A GFF's rows, labelled by their types or, if all have one type, by their `Name`."""
    columns = {"label": Column(2, "label")}
    if intervals.table.width > 8:
        columns["attributes"] = Column(8)
    rows = intervals.read(columns)
    if "attributes" not in rows or rows["label"].n_unique() > 1:
        return rows.drop("attributes", strict=False)
    names = rows["attributes"].str.extract(r'(?i)(?:^|;) *(?:Name|state)[ =]"?([^";]+)')
    repeat = not names.has_nulls() and names.n_unique() < len(names)
    return rows.drop("attributes").with_columns(label=as_enum(names) if repeat else "label")


def is_expanded(intervals: IntervalTable) -> bool:
    """Whether each row spans its whole chromosome, and only its blocks have the label.

    ChromHMM writes its expanded browser files so.
    """
    table = intervals.table
    rows = [row for row in table.sample if len(row) > _BLOCK_STARTS]
    if table.width != 12 or not rows or intervals.start != 1:
        return False
    has_one_span = len({(row[0], row[2]) for row in rows}) == len({row[0] for row in rows})
    are_blocks = all(row[1] == "0" and row[_BLOCK_STARTS].startswith("0") for row in rows)
    return has_one_span and are_blocks and any("," in row[_BLOCK_STARTS].strip(",") for row in rows)


def block_labels(intervals: IntervalTable) -> pl.DataFrame:
    """The blocks of a BED12's rows, with each one's `row` and `label`."""
    lists = {
        "size": Column(_BLOCK_SIZES, required=True),
        "offset": Column(_BLOCK_STARTS, required=True),
    }
    rows = intervals.read({"label": Column(3, "label")} | lists).with_row_index("row")
    cells = pl.col(*lists).str.strip_chars_end(",")
    counts = [pl.col(name).str.count_matches(",") for name in lists]
    rows = rows.with_columns(cells)
    fits = pl.all_horizontal(pl.col(*lists).str.contains(_NUMBERS)) & (counts[0] == counts[1])
    if not (broken := rows.filter(~fits)).is_empty():
        cause = "the blocks' sizes and starts must be two lists of as many whole numbers."
        raise intervals.table.error(broken["row"][0], cause)
    blocks = one_row_each(rows.with_columns(cells.str.split(",")), *lists)
    start = pl.col("start") + pl.col("offset").cast(pl.Int64)
    end = (start + pl.col("size").cast(pl.Int64)).clip(upper_bound=pl.col("end"))
    return blocks.select("row", "chrom", start, end.alias("end"), "label").filter(
        pl.col("start") < pl.col("end")
    )
