"""The Parquet files of result folders."""

from pathlib import Path

import polars as pl

from epiarbor.io.tables.text import PathLike, stored_bytes
from epiarbor.runtime.errors import InputError


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    """Writes a table so that its bytes depend on its content alone."""
    with path.open("wb") as file:
        table.rechunk().write_parquet(
            file, compression="zstd", compression_level=1, row_group_size=1 << 20
        )


def read_parquet(path: PathLike, columns: list[str] | None = None) -> pl.DataFrame:
    stored = stored_bytes(path)
    try:
        return pl.read_parquet(stored, columns=columns)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as cause:
        raise InputError(f"{path}: is not a Parquet file, or is damaged ({cause}).") from None
