"""What a number is and what is missing, and how a column of cells becomes values."""

import math
import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

from epiarbor import _core

Kind = Literal["text", "label", "integer", "number"]

MISSING = ("", ".", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none")
"""How a cell says that it has no value, in lower case."""

PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
"""A number as programs write it, and as `float` reads it."""
GROUPED_DIGITS = r"[0-9]{1,3}(?:[,. \xa0\u202f][0-9]{3})+"
UNSIGNED_NUMBER = rf"(?:(?:{GROUPED_DIGITS}|[0-9]+)(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
NUMBER = rf"[-+\u2212]?{UNSIGNED_NUMBER}"
"""A number as people also save it: with a decimal comma, or with marks between thousands."""

_SPACED_THOUSANDS = r"^[-+]?\d{1,3}(\s\d{3})+([.,]\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_is_number = re.compile(NUMBER).fullmatch
_is_grouped = re.compile(r"[0-9]+|[0-9]{1,3}([, \xa0\u202f][0-9]{3})+").fullmatch
_LONGEST_INTEGER = 24
_is_plain_number = re.compile(PLAIN_NUMBER).fullmatch


def is_number(cell: str) -> bool:
    """Whether a table's cell is a number, in any spelling that `convert` knows."""
    return _is_number(cell) is not None


def is_plain_number(word: str) -> bool:
    """Whether a word is a number in a format that no spreadsheet writes, such as Newick."""
    return _is_plain_number(word) is not None


def whole_number(cell: str) -> int | None:
    """The whole number in a cell, if it plainly holds one."""
    if len(cell) > _LONGEST_INTEGER:
        return None
    if _is_grouped(cell):
        return int(re.sub(r"\D", "", cell))
    if is_plain_number(cell) and float(cell).is_integer():
        return int(float(cell))
    return None


def is_missing(cell: str) -> bool:
    """Whether a cell says that it has no value."""
    return cell.strip().lower() in MISSING


def are_missing(cells: pl.Series) -> pl.Series:
    """`is_missing` of each cell. A null is missing too."""
    return cells.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


@dataclass(frozen=True)
class Column:
    """A column to read. A `label` is text with few distinct values, returned as an Enum."""

    index: int
    kind: Kind = "text"
    required: bool = False


class BadCellError(Exception):
    """A cell is not of its column's kind. The table adds the file and the line."""

    def __init__(self, row: int, cause: str) -> None:
        self.row, self.cause = row, cause


def convert(cells: pl.Series, column: Column, decimal_comma: bool = False) -> pl.Series:
    """The column's values. Empty cells, and NA among numbers, become null."""
    if column.kind == "label":
        values = _labels(cells.cast(pl.String))
    elif column.kind == "text":
        values = cells.cast(pl.String).str.strip_chars().replace("", None)
    elif column.kind == "integer":
        values = _integers(cells)
    else:
        values = _numbers(cells, decimal_comma)
    if column.required and values.null_count():
        raise BadCellError(values.is_null().arg_true()[0], f"{cells.name} is missing.")
    return values


def _labels(cells: pl.Series) -> pl.Series:
    # Coding 64-bit hashes is several times as quick as a cast from text.
    codes, firsts = _core.text.factorize(cells.hash().to_numpy())
    distinct = cells.gather(firsts).to_list()
    # Files joined by `cat` keep their byte-order marks.
    trimmed = [(name or "").replace("\ufeff", "").strip() or None for name in distinct]
    names = pl.Enum(sorted(set(filter(None, trimmed))))
    return pl.Series(cells.name, trimmed, pl.String).cast(names).gather(pl.Series(codes))


def _integers(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Int64:
        # In one piece, so that each later step reads it in place.
        return cells.rechunk()
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String).str.strip_chars()
        _refuse(cells.str.contains(r"^\d{1,3}\.000$"), cells, "may or may not be in thousands")
        grouped = cells.str.contains(_THOUSANDS)
        cells = cells.str.replace_all(",", "").zip_with(grouped, cells)
    # R writes round coordinates as 1.66e+08.
    values = _numbers(cells, decimal_comma=True)
    _refuse(values.abs() > 2.0**53, cells, "is too large")
    _refuse(values != values.floor(), cells, "is not a whole number")
    return values.cast(pl.Int64)


def _numbers(cells: pl.Series, decimal_comma: bool) -> pl.Series:
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64)
        # A sum is far quicker than the replacement, which adds up over thousands of columns.
        return values.fill_nan(None) if math.isnan(values.sum()) else values
    cells = cells.cast(pl.String).str.strip_chars()
    spelled = cells.str.replace("\N{MINUS SIGN}", "-", literal=True)
    spaced = spelled.str.contains(_SPACED_THOUSANDS)
    if spaced.any():
        spelled = spelled.str.replace_all(r"\s", "").zip_with(spaced, spelled)
        decimal_comma = True
    commas = spelled.str.contains(",", literal=True)
    if commas.any():
        grouped = spelled.str.contains(_THOUSANDS)
        if decimal_comma or (commas & ~grouped).any():
            spelled = spelled.str.replace(",", ".", literal=True)
        elif spelled.str.contains(r"\d\.\d|,.*,").any():
            spelled = spelled.str.replace_all(",", "", literal=True)
        else:
            _refuse(commas, cells, "has a comma that may mark decimals or thousands; use a point")
    values = spelled.cast(pl.Float64, strict=False)
    _refuse(values.is_null() & ~are_missing(cells), cells, "is not a number")
    return values.fill_nan(None)


def _refuse(wrong: pl.Series, cells: pl.Series, cause: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise BadCellError(row, f"{cells.name} ({str(cells[row])[:40]!r}) {cause}.")
