"""What a number is and what is missing, and how a column of cells becomes values."""

import re
import string
from dataclasses import dataclass
from typing import Literal, cast

import polars as pl

from epiarbor import _core

Kind = Literal["text", "label", "key", "integer", "number"]

MISSING = ("", ".", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none")
"""How a cell says that it has no value, in lower case."""
TRUTHS = {"true": "1", "false": "0"}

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
    """A column to read.

    A `label` is text with few distinct values, and becomes an Enum. In a text file, a `key`
    such as a barcode becomes its place among `keys`, or null.
    """

    index: int
    kind: Kind = "text"
    required: bool = False
    keys: "_core.text.Keys | None" = None


class BadCellError(Exception):
    """A cell is not of its column's kind. The table adds the file and the line."""

    def __init__(self, row: int, cause: str) -> None:
        self.row, self.cause = row, cause


def convert(cells: pl.Series, column: Column, decimal_comma: bool = False) -> pl.Series:
    """The values of a frame's column, or of numbers as people and spreadsheets spell them.

    Empty cells, and NA among numbers, become null.
    """
    if column.kind == "integer":
        values = _integers(cells)
    elif column.kind == "number":
        values = _numbers(cells, decimal_comma)
    elif column.kind == "label":
        values = _labels(cells.cast(pl.String))
    else:
        values = cells.cast(pl.String).str.strip_chars().replace("", None)
    return checked(values, column)


def checked(values: pl.Series, column: Column) -> pl.Series:
    """The values, unless one that is required is missing."""
    if column.required and values.null_count():
        raise BadCellError(values.is_null().arg_true()[0], f"{values.name} is missing.")
    return values


def labels_of(values: pl.Series) -> list[str]:
    """The names that a `label` column's codes stand for."""
    return cast(pl.Enum, values.dtype).categories.to_list()


def _labels(cells: pl.Series) -> pl.Series:
    # Only the distinct cells are trimmed. Tables joined by `cat` keep their byte-order marks.
    spellings = cells.unique().drop_nulls()
    names = spellings.str.strip_chars(f"{string.whitespace}\xa0\ufeff").replace("", None)
    labels = names.cast(pl.Enum(names.unique().drop_nulls().sort()))
    return labels.gather(cells.cast(pl.Enum(spellings)).to_physical())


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
        return cells.cast(pl.Float64).fill_nan(None)
    cells = cells.cast(pl.String).str.strip_chars()
    spelled = cells.str.replace("\N{MINUS SIGN}", "-", literal=True)
    spaced = spelled.str.contains(_SPACED_THOUSANDS)
    if spaced.any():
        spelled = spelled.str.replace_all(r"\s", "").zip_with(spaced, spelled)
        decimal_comma = True
    commas = spelled.str.contains(",", literal=True)
    if commas.any():
        grouped = spelled.str.contains(_THOUSANDS)
        # Among numbers that all have three decimals, few would be whole.
        are_whole = spelled.str.contains(r"^[1-9]\d{0,2}$").sum() > max(2, commas.sum() / 10)
        if decimal_comma or (commas & ~grouped).any():
            spelled = spelled.str.replace(r"(?:\.(\d{3}))?,", "${1}.")
        elif are_whole or spelled.str.contains(r"\d\.\d|,.*,").any():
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
