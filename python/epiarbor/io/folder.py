"""The one reader of result folders."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from epiarbor.io.tables.parquet import read_parquet
from epiarbor.io.tables.text import PathLike, file_checksum, read_text
from epiarbor.io.tables.tsv import read_typed
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

FORMAT_VERSION = 2
SUMMARY = "summary.json"
_DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, AttributeError),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)

Summary = dict[str, Any]


@dataclass(frozen=True)
class Folder:
    """A result folder whose checksums hold. Files are named by their paths within it."""

    path: Path
    summary: Summary
    read_tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Those that have been asked for, which a migration may replace."""

    def __contains__(self, name: str) -> bool:
        return name in self.summary["files"]

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """All of `tables/`, with the column types that they were written with."""
        return {name: self.table(name) for name in self.summary["column_types"]}

    def table(self, name: str) -> pl.DataFrame:
        """One table of `tables/`, by its name without `.tsv`."""
        if name not in self.read_tables:
            path = self.path / "tables" / f"{Path(name).name}.tsv"
            self.read_tables[name] = read_typed(path, self.summary["column_types"][name])
        return self.read_tables[name]

    def parquet(self, name: str, columns: list[str] | None = None) -> pl.DataFrame:
        with ledger.paused():
            return read_parquet(self.path / name, columns)

    def bed(self, name: str) -> pl.DataFrame:
        """A file of three columns: `chrom`, `start` and `end`."""
        return pl.read_csv(
            (self.path / name).read_bytes(),
            separator="\t",
            has_header=False,
            schema={"chrom": pl.String, "start": pl.Int64, "end": pl.Int64},
            quote_char=None,
            raise_if_empty=False,
        )

    def text(self, name: str) -> str:
        """A tree or a model. These have no checksum, so each counts as an input of its own."""
        return read_text(self.path / name).data.decode()


def read_summary(folder: PathLike, *kinds: str) -> Summary:
    """The summary of a result folder, which must be of one of `kinds` if any are given."""
    try:
        summary: Summary = json.loads((Path(folder) / SUMMARY).read_bytes())
        is_ours = summary["program"] == "epiarbor" and isinstance(summary["files"], dict)
        kind = summary["kind"]
        is_newer = summary["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        is_ours = False
    if not is_ours:
        raise InputError(f"{folder}: is not an epiarbor result; it has no valid {SUMMARY}.")
    if is_newer:
        raise InputError(f"{folder}: was written by a newer epiarbor. Upgrade to open it.")
    if kinds and kind not in kinds:
        raise InputError(f"{folder}: holds a result of `{kind}`, not of `{'` or `'.join(kinds)}`.")
    return summary


@contextmanager
def reading(folder: PathLike, *kinds: str) -> Iterator[Folder]:
    """Opens a result folder, and reports whatever goes wrong in the block as damage."""
    path = Path(folder)
    summary = read_summary(folder, *kinds)
    try:
        for name, checksum in summary["files"].items():
            if checksum is not None and checksum != table_checksum(path, name):
                raise ValueError(f"{name} has changed since it was written")
        # The summary stands for all the files whose checksums it holds.
        ledger.opened(str(path / SUMMARY), file_checksum(path / SUMMARY))
        ledger.read_as(str(path / SUMMARY), f"result of `epiarbor {summary['kind']}`", None)
        yield Folder(path, summary)
    except _DAMAGE as cause:
        raise InputError(f"{folder}: the result is damaged ({cause}).") from None


def table_checksum(folder: Path, name: str) -> str | None:
    """The checksum of a table, which could be cut short and still be read. None for other files."""
    if not name.endswith((".tsv", ".bed", ".parquet")) or name.endswith("_mqc.tsv"):
        return None
    if not (folder / name).is_file():
        raise FileNotFoundError(f"{name} is missing")
    return file_checksum(folder / name)
