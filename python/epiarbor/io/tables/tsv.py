"""Writes the tables of a result so that a spreadsheet treats users' text as text."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from epiarbor.io.tables.text import stored_bytes

# A cell that starts like this would run as a formula, so it gets a leading apostrophe. Text that
# already looks escaped gets one too, which makes the step reversible.
_FORMULA = r"'*(?:[=+\-@\t\r][\s\S]|[=@])"


def write_tsv(
    table: pl.DataFrame, target: Path | BinaryIO, header: Sequence[str] | None = None
) -> None:
    """Writes a table under its column names, or under `header`, which may repeat a name."""
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    with target.open("wb") if isinstance(target, Path) else nullcontext(target) as file:
        for part in (pl.DataFrame([list(header or table.columns)], orient="row"), table):
            safe = part.with_columns(text.str.replace(f"^({_FORMULA})", "'${1}"))
            safe.write_csv(file, separator="\t", include_header=False)


def unescaped(cell: str) -> str:
    """The text that a cell had before `write_tsv`."""
    return re.sub(f"^'(?={_FORMULA})", "", cell)


def column_types(table: pl.DataFrame) -> str:
    """A letter for each column's type, as `read_typed` takes them."""
    letters: dict[type, str] = {bool: "b", int: "i", float: "f"}
    return "".join(letters.get(dtype.to_python(), "s") for dtype in table.dtypes)


def read_typed(path: Path, types: str) -> pl.DataFrame:
    """Reads a table that `write_tsv` wrote, given its `column_types`."""
    dtypes = {"b": pl.Boolean, "i": pl.Int64, "f": pl.Float64, "s": pl.String}
    return _read(
        path.read_bytes(), infer_schema=False, schema_overrides=[dtypes[letter] for letter in types]
    )


def read_samples(path: Path) -> pl.DataFrame:
    """Reads a table of samples that `write_tsv` wrote, in which every column is text."""
    return _read(stored_bytes(path), infer_schema=False)


def _read(content: bytes, **types: Any) -> pl.DataFrame:
    table = pl.read_csv(content, separator="\t", **types)
    table.columns = [unescaped(name) for name in table.columns]
    return table.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "${1}"))
