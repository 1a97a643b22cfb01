"""`matrix.parquet` and `ranks.parquet`, the stored form of a presence matrix."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.runtime.arrays import UInts32
from epiarbor.runtime.errors import InputError

MATRIX, RANKS = "matrix.parquet", "ranks.parquet"
COORDINATES = ("chrom", "start", "end")


def write_ranks(names: Sequence[str], ranking: Iterable[UInts32], path: Path) -> None:
    """A row a library: its `sample`, and its `regions` as rows of the matrix, strongest first."""
    import pyarrow.parquet as parquet

    # Library by library, which polars cannot do, so that the whole is never unpacked.
    tables = (
        pl.DataFrame([pl.Series("sample", [name]), pl.Series("regions", rows).implode()]).to_arrow()
        for name, rows in zip(names, ranking, strict=True)
    )
    first = next(tables)
    settings = {
        "compression": "zstd",
        "use_dictionary": False,
        "write_statistics": False,
        # The windows of a peak follow each other.
        "column_encoding": {"regions.list.element": "DELTA_BINARY_PACKED"},
    }
    with path.open("wb") as file, parquet.ParquetWriter(file, first.schema, **settings) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def parse_ranking(table: pl.DataFrame, name: str, presence: pl.DataFrame) -> tuple[UInts32, ...]:
    """The rows of a `ranks.parquet`, which must hold just the regions that each column has."""
    stored = dict(zip(table["sample"], table["regions"], strict=True))
    ranking = []
    for column in presence:
        regions = np.array(stored.get(column.name, []), np.uint32)
        if not np.array_equal(np.sort(regions), column.arg_true()):
            raise InputError(f"{name}: does not fit the matrix beside it, at {column.name}.")
        ranking.append(regions)
    return tuple(ranking)
