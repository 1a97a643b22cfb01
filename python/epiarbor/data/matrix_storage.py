"""Stores a presence matrix in a result folder, and opens it again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix, Runs, as_runs, empty_bits, pack_row, spans_of
from epiarbor.data.matrix_values import Values
from epiarbor.io.folder import SUMMARY, Folder
from epiarbor.io.peaks.matrix_files import (
    COORDINATES,
    MATRIX,
    RANKS,
    parse_ranking,
    write_ranks,
)
from epiarbor.io.tables.text import stored_bytes
from epiarbor.runtime import ledger

VALUES, REGION_IDS = "values.parquet", "region_ids.parquet"


def matrix_files(matrix: PeakMatrix) -> Iterator[tuple[str, pl.DataFrame | Callable[[Path], None]]]:
    """`matrix.parquet`, and the ranks, values and region ids that the matrix has."""
    yield MATRIX, matrix.to_polars()
    if matrix.ranking is not None:
        yield RANKS, partial(write_ranks, matrix.names, matrix.ranking)
    if (values := matrix.values) is not None:
        table = pl.DataFrame({"sample": matrix.names, "values": values.array})
        yield VALUES, table.with_columns(kind=pl.lit(values.kind))
    if matrix.ids is not None:
        yield REGION_IDS, matrix.ids.to_frame("id")


def read_matrix(folder: Folder, samples: pl.DataFrame) -> PeakMatrix:
    """The matrix that `matrix_files` stored, for the given table of samples."""
    table = folder.parquet(MATRIX)
    presence = pl.DataFrame([table[name] for name in samples["sample"]])
    bits = empty_bits(presence.width, presence.height)
    for words, column in zip(bits, presence, strict=True):
        words[:] = pack_row(column.to_numpy())
    ranked_by: Runs | Callable[[], Runs] | None = None
    if RANKS in folder:
        with ledger.paused():
            stored = stored_bytes(folder.path / RANKS)
        # Whoever has the values seldom needs their ranks, which take longer to unpack.
        ranked_by = partial(_runs, stored, str(folder.path / RANKS), presence)
    matrix = PeakMatrix(
        samples,
        bits,
        table.height,
        ranked_by=ranked_by,
        values=_read_values(folder) if VALUES in folder else None,
        ids=folder.parquet(REGION_IDS)["id"] if REGION_IDS in folder else None,
        copy_number=folder.tables.get("copy_number"),
    )
    if table.width == presence.width:
        return matrix
    chromosomes, spans = spans_of(pl.DataFrame([table[name] for name in COORDINATES]))
    return replace(matrix, chromosomes=chromosomes, spans=spans)


def is_saved_from_counts(path: Path) -> bool:
    """Whether this is the `matrix.parquet` of a result whose regions had values or ids."""
    beside = [(path.parent / name).is_file() for name in (VALUES, REGION_IDS)]
    return path.name == MATRIX and any(beside) and (path.parent / SUMMARY).is_file()


def _runs(stored: bytes, name: str, presence: pl.DataFrame) -> Runs:
    return as_runs(parse_ranking(pl.read_parquet(stored), name, presence))


def _read_values(folder: Folder) -> Values:
    table = folder.parquet(VALUES)
    return Values(np.asarray(table["values"].to_numpy(), np.float32), table["kind"][0])
