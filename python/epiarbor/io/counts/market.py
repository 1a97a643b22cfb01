"""Folders in the Matrix Market layout of 10x Genomics: a matrix, its barcodes and its peaks."""

import os
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.io.counts.cells import CellMatrix, check_size
from epiarbor.io.counts.features import Features, described_features
from epiarbor.io.counts.streams import pieces_of
from epiarbor.io.intervals import open_intervals
from epiarbor.io.layouts import is_interval_row
from epiarbor.io.tables.layout import plain_name
from epiarbor.io.tables.text import PathLike, Text, read_text
from epiarbor.runtime.arrays import Bools, Floats32, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

_HEAD = re.compile(
    rb"(?i)%%MatrixMarket matrix coordinate (?P<field>\w+) general\s*\n(%.*\n\s*)*"
    rb"\s*(?P<rows>\d+)\s+(?P<columns>\d+)\s+(?P<entries>\d+)"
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
        check_size(count, features)
        pieces = pieces_of(self._matrix)
        head = _Head.of(self._matrix, next(pieces, b""))
        if head.shape not in ((features, cells), (cells, features)):
            raise InputError(
                f"{self._matrix}: is {head.shape[0]:,} by {head.shape[1]:,}, but the lists beside "
                f"it have {features:,} regions and {cells:,} barcodes."
            )
        sides = ["feature", "cell"] if head.shape[0] == features else ["cell", "feature"]
        # The last row takes the cells of no group, whose number is -1.
        sums = np.zeros((count + 1) * features)
        offsets = groups.astype(np.int64) % (count + 1) * features
        found = 0
        for piece in filter(None, map(bytes.strip, chain([head.rest], pieces))):
            entries = _entries(self._matrix, piece, sides, head.has_values)
            feature, cell = entries["feature"].to_numpy(), entries["cell"].to_numpy()
            if not ((feature >= 1) & (feature <= features) & (cell >= 1) & (cell <= cells)).all():
                raise InputError(f"{self._matrix}: has an entry outside the matrix.")
            values = entries["value"].to_numpy() if head.has_values else 1.0
            np.add.at(sums, offsets[cell - 1] + (feature - 1), values)
            found += entries.height
        if found != head.entries:
            raise InputError(
                f"{self._matrix}: has {found:,} entries, but its head says {head.entries:,}. "
                "Was the file cut short?"
            )
        return sums.reshape(-1, features)[:count].astype(np.float32)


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
        raise InputError(f"{text.source.name}: lists nothing.")
    # A name may hold commas or spaces, so the file's name or its last row must call for those.
    if ".csv" in Path(text.source.name).suffixes:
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
    return described_features(fields.list.first(), fields.list.get(2, null_on_oob=True))


@dataclass(frozen=True)
class _Head:
    """What the first lines of an `.mtx` file say, and the text after them."""

    shape: tuple[int, int]
    entries: int
    has_values: bool
    rest: bytes

    @classmethod
    def of(cls, path: Path, text: bytes) -> "_Head":
        found = _HEAD.match(text)
        if found is None:
            raise InputError(
                f"{path}, line 1: expected %%MatrixMarket matrix coordinate integer general, and "
                "then the numbers of rows, columns and entries."
            )
        shape = int(found["rows"]), int(found["columns"])
        has_values = found["field"].lower() != b"pattern"
        return cls(shape, int(found["entries"]), has_values, text[found.end() :])


def _entries(path: Path, lines: bytes, sides: list[str], has_values: bool) -> pl.DataFrame:
    schema = pl.Schema(dict.fromkeys(sides, pl.Int64))
    if has_values:
        schema["value"] = pl.Float64
    separator = "\t" if b"\t" in lines[:100] else " "
    try:
        entries = pl.read_csv(lines, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError as cause:
        raise InputError(f"{path}: is damaged ({str(cause).splitlines()[0]}).") from None
    if any(column.null_count() for column in entries):
        raise InputError(f"{path}: has an entry with too few numbers. Was the file cut short?")
    return entries
