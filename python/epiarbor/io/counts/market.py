"""Folders in the Matrix Market layout of 10x Genomics: a matrix, its barcodes and its peaks."""

import os
import re
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.io.counts.cells import CellMatrix
from epiarbor.io.counts.features import Features, described_features
from epiarbor.io.intervals import open_intervals
from epiarbor.io.layouts import is_interval_row
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import SPACES, Shape, plain_name
from epiarbor.io.tables.streams import head_of, stream_table
from epiarbor.io.tables.text import PathLike, Text, named_errors, read_text
from epiarbor.runtime.arrays import Bools, Floats32, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import ahead, located

_HEAD = re.compile(
    rb"(?i)%%MatrixMarket\s+matrix\s+coordinate\s+(?P<field>\S+)\s+general\s*\n(%.*\n\s*)*"
    rb"\s*(?P<rows>\d+)\s+(?P<columns>\d+)\s+(?P<entries>\d+).*\n?"
)
_COMPRESSED = r"(\.(gz|bz2|xz|zst))?"
_BARCODE_LISTS = ("barcodes", "cells")
# DropletUtils writes any features to genes.tsv.
_FEATURE_LISTS = ("peaks", "features", "regions", "genes")
# What people head such a list with, and R and pandas an unnamed vector.
_is_list_heading = re.compile(
    r"|x|v1|0|index|(cell)?barcodes?|cb|(cell|peak|region|feature|gene|obs|var)?s?(id|name)?s?"
).fullmatch
_has_spaced_fields = re.compile(r'"?\d+"? \S+|\S+ \d+ \d+( .*)?').fullmatch
_is_matrix_name = re.compile(rf"(?i).*\.mtx{_COMPRESSED}").fullmatch


class MarketFolder(CellMatrix):
    """A folder with one `.mtx` file, or that file itself, with its lists beside it."""

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        self._matrix = _matrix_file(Path(path))
        barcodes = read_text(_beside(self._matrix, _BARCODE_LISTS, "barcodes.tsv"))
        regions = read_text(_beside(self._matrix, _FEATURE_LISTS, "peaks.bed"))
        self.barcodes = _list_rows(barcodes).list.first()
        self.features, self.is_peak = _features(regions)
        self.reading = "a Matrix Market folder"

    def all_sums(self, groups: Ints32, count: int) -> Floats32:
        cells, features = len(self.barcodes), len(self.is_peak)
        head = _HEAD.match(head_of(self._matrix))
        if head is None:
            raise InputError(
                f"{self._matrix}, line 1: expected %%MatrixMarket matrix coordinate integer "
                "general, and then the numbers of rows, columns and entries. Is the file cut short?"
            )
        rows, columns, stated = map(int, head.group("rows", "columns", "entries"))
        if (rows, columns) not in ((features, cells), (cells, features)):
            raise InputError(
                f"{self._matrix}: is {rows:,} by {columns:,}, but the lists beside it have "
                f"{features:,} regions and {cells:,} barcodes."
            )
        sides = ["feature", "cell"] if rows == features else ["cell", "feature"]
        fields = {side: Column(place, "integer", True) for place, side in enumerate(sides)}
        if head["field"].lower() != b"pattern":
            fields["value"] = Column(2, "number", True)
        shape = Shape(
            f"{len(fields)} numbers",
            is_row=lambda row: len(row) == len(fields),
            resembles_row=bool,
            separators=("\t", SPACES),
        )
        sums, found = np.zeros((count, features), np.float32), 0
        tables = stream_table(self._matrix, shape, skip=head.end())
        for entries in ahead(table.read(fields) for table in tables):
            values = entries["value"].to_numpy() if "value" in fields else np.ones(entries.height)
            places = entries["cell"].to_numpy(), entries["feature"].to_numpy()
            with named_errors(str(self._matrix)):
                _core.counting.add_entries((*places, values), groups, sums)
            found += entries.height
        if found != stated:
            raise InputError(
                f"{self._matrix}: has {found:,} entries, but its head says {stated:,}. Was the "
                "file cut short?"
            )
        return sums


def is_market(path: Path) -> bool:
    """Whether this is an `.mtx` file, or a folder that holds one."""
    if os.path.isdir(located(str(path))):
        return bool(_matrices_in(path))
    return _is_matrix_name(path.name) is not None


def _matrices_in(folder: Path) -> list[Path]:
    """The `.mtx` files of a folder."""
    names = sorted(os.listdir(located(str(folder))))
    return [folder / name for name in names if _is_matrix_name(name) and not name.startswith(".")]


def _matrix_file(path: Path) -> Path:
    if _is_matrix_name(path.name):
        if not located(str(path)).is_file():
            raise InputError(f"{path}: there is no such file.")
        return path
    found = _matrices_in(path)
    if len(found) != 1:
        raise InputError(f"{path}: holds {len(found)} .mtx files. Name the one to read.")
    return found[0]


def _beside(matrix: Path, kinds: tuple[str, ...], usual: str) -> Path:
    """The list that goes with a matrix. GEO puts one prefix before the names of all three."""
    prefix = re.sub(rf"(?i)(matrix|counts?)?\.mtx{_COMPRESSED}$", "", matrix.name)
    names = sorted(os.listdir(located(str(matrix.parent))))
    for start in (re.escape(prefix) + "[._]?", ""):
        for kind in kinds:
            pattern = re.compile(rf"(?i){start}{kind}\.(tsv|txt|bed|csv){_COMPRESSED}")
            if found := list(filter(pattern.fullmatch, names)):
                return matrix.parent / found[0]
    raise InputError(f"{matrix}: needs a file such as {prefix}{usual} beside it.")


def _list_rows(text: Text) -> pl.Series:
    """The fields of each row of a list, without the heading and row numbers of R or pandas."""
    lines = text.lines()["text"]
    if lines.is_empty():
        raise InputError(f"{text.name}: lists nothing.")
    # A name may hold commas or spaces, so the file's name or its last row must call for those.
    if ".csv" in Path(text.name).suffixes:
        separator = ","
    else:
        separator = " " if _has_spaced_fields(lines[-1]) else "\t"
    rows = lines.str.strip_chars(" ").str.replace_all('"', "", literal=True).str.split(separator)
    counts_from_zero = rows.head(2).list.first().to_list() == ["0", "1"]
    if len(rows) > 1 and _is_list_heading(plain_name(rows[0][0])) and not counts_from_zero:
        rows = rows[1:]
    numbers = rows.list.first().cast(pl.Int64, strict=False)
    is_numbered = numbers.null_count() == 0 and (numbers.diff().drop_nulls() == 1).all()
    if is_numbered and len(rows[-1]) > 1 and not is_interval_row(rows[-1].to_list()[:3]):
        return rows.list.slice(1)
    return rows


def _features(text: Text) -> tuple[Features, Bools]:
    """The peaks of a list of features, and which of its rows they are."""
    fields = _list_rows(text)
    if is_interval_row(fields[-1].to_list()[:3]):
        regions = open_intervals(text).read().with_columns(pl.col("chrom").cast(pl.String))
        return Features(regions), np.ones(regions.height, bool)
    var = {"id": fields.list.first(), "feature_type": fields.list.get(2, null_on_oob=True)}
    return described_features(pl.DataFrame(var))
