"""The one table reader: a text file or a data frame in, typed columns out."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from copy import copy
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.io.tables.cells import (
    MISSING,
    TRUTHS,
    BadCellError,
    Column,
    checked,
    convert,
    is_missing,
)
from epiarbor.io.tables.layout import (
    SAMPLE_ROWS,
    Fields,
    Layout,
    Shape,
    plain_name,
    settle_layout,
    split_fields,
)
from epiarbor.io.tables.text import PathLike, Text, named_errors, read_text
from epiarbor.runtime import forking
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from typing_extensions import TypeIs


class ArrowFrame(Protocol):
    """A table that hands out its columns as Arrow: pandas' frames, pyarrow's tables and others."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Frame = pl.DataFrame | pl.LazyFrame | ArrowFrame
"""A polars or pandas data frame, or an Arrow table."""
TableLike = PathLike | Text | Frame
"""A file's name, its text, or a frame."""


class Table(ABC):
    """A table whose layout is known and whose columns are read on demand."""

    name: str
    source: str | None = None
    """Its file, unless it is a frame."""
    header: tuple[str, ...] | None
    width: int
    sample: tuple[Fields, ...]
    """The first rows, as text."""
    _skipped = 0

    def unlabelled(self, skipped: int, keeps_header: bool) -> Self:
        """Without the row numbers and headings that R or pandas made up when saving it."""
        table = copy(self)
        vars(table).pop("_places", None)
        table.header = self.header[skipped:] if self.header and keeps_header else None
        table.width, table._skipped = self.width - skipped, self._skipped + skipped
        table.sample = tuple(row[skipped:] for row in self.sample)
        return table

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the header has, in any spelling."""
        places = self._places
        return next((places[name] for name in map(plain_name, names) if name in places), None)

    @cached_property
    def _places(self) -> dict[str, int]:
        """The first column of each plain name."""
        numbered = list(enumerate(self.header or ()))
        return {plain_name(name): place for place, name in reversed(numbered)}

    def first_cells(self, place: int) -> list[str]:
        """A column's cells in `sample`, empty where a row is too short."""
        return [row[place] if place < len(row) else "" for row in self.sample]

    def filled_cells(self, place: int) -> list[str]:
        """The `first_cells` that are not missing."""
        return [cell for cell in self.first_cells(place) if not is_missing(cell)]

    def read(self, columns: Mapping[str, Column]) -> pl.DataFrame:
        """The chosen columns, under the given names."""
        try:
            # A list, because polars stacks a generator's items in thousands, as if they were rows.
            return pl.DataFrame(list(self._values(columns)))
        except BadCellError as bad:
            raise self.error(bad.row, bad.cause) from None

    def read_matrix(self, columns: Mapping[str, int]) -> Floats32:
        """Columns of numbers as the rows of an array, with NaN where a cell is missing.

        The names are for errors.
        """
        values = self.read({name: Column(index, "number") for name, index in columns.items()})
        return values.cast(pl.Float32).to_numpy(order="fortran", writable=True).T

    def read_truths(self, columns: Mapping[str, int]) -> pl.DataFrame:
        """Columns of TRUE and FALSE, or of 1 and 0, as Booleans."""
        cells = self.read({name: Column(index) for name, index in columns.items()})
        cells = cells.select(pl.all().str.to_lowercase().replace(TRUTHS))
        for column in cells:
            if (wrong := ~column.is_in(["0", "1"]).fill_null(False)).any():
                raise self.error(wrong.arg_true()[0], f"{column.name} must be TRUE or FALSE.")
        return cells.select(pl.all() == "1")

    def error(self, row: int, cause: str) -> InputError:
        """An error about a row of what `read` returned."""
        return InputError(f"{self.name}, {self.place(row)}: {cause}")

    @abstractmethod
    def place(self, row: int) -> str:
        """Where the user finds a row: `line 12`."""

    @abstractmethod
    def spread(self, count: int) -> tuple[Fields, ...]:
        """Up to `count` rows as text, evenly spaced through the table. All, if it has no more."""

    @abstractmethod
    def _values(self, columns: Mapping[str, Column]) -> Iterator[pl.Series]: ...


class FrameTable(Table):
    """A data frame given in place of a file."""

    def __init__(self, frame: pl.DataFrame, name: str) -> None:
        self._frame, self.name = frame, name
        self.header, self.width = tuple(frame.columns), frame.width
        self.sample = _as_text(frame.head(SAMPLE_ROWS))

    def place(self, row: int) -> str:
        return f"row {row}"

    def spread(self, count: int) -> tuple[Fields, ...]:
        step = -(-self._frame.height // count) or 1
        return _as_text(self._frame[::step, self._skipped :])

    def _values(self, columns: Mapping[str, Column]) -> Iterator[pl.Series]:
        for name, column in columns.items():
            yield convert(self._frame.to_series(self._skipped + column.index).alias(name), column)


def _as_text(rows: pl.DataFrame) -> tuple[Fields, ...]:
    return tuple(["" if cell is None else str(cell) for cell in row] for row in rows.rows())


class TextTable(Table):
    """Delimited text, whose rows the Rust reader parses."""

    def __init__(self, text: Text, layout: Layout, shape: Shape) -> None:
        self.layout = layout
        self.name = self.source = text.name
        self.header, self.width, self.sample = layout.header, layout.width, layout.sample
        self._rows = _core.text.Rows(
            text.data,
            offset=layout.offset,
            first_line=text.line_at(layout.offset),
            separator=layout.separator,
            width=layout.width,
            short_rows=shape.short_rows,
            header=layout.header_line,
            numbered_rows=layout.numbered_rows,
            missing=MISSING,
        )

    def place(self, row: int) -> str:
        return f"line {self._rows.line_of(int(row))}"

    def spread(self, count: int) -> tuple[Fields, ...]:
        lines = self._rows.spread(count)
        return tuple(split_fields(line, self.layout.separator)[self._skipped :] for line in lines)

    def read_matrix(self, columns: Mapping[str, int]) -> Floats32:
        indices = [self._skipped + index for index in columns.values()]
        with named_errors(self.name, ","):
            values, rows, are_odd = self._rows.matrix(indices)
        matrix = values.reshape(len(columns), rows)
        odd = dict(compress(columns.items(), are_odd))
        if odd:
            matrix[np.array(are_odd)] = super().read_matrix(odd)
        return matrix

    def _values(self, columns: Mapping[str, Column]) -> Iterator[pl.Series]:
        values = self._parsed(columns)
        # Numbers with a decimal comma, or with marks between thousands, are first read as text.
        odd = {name: Column(it.index) for name, it in columns.items() if name not in values}
        cells = self._parsed(odd) if odd else {}
        for name, column in columns.items():
            if name in odd:
                yield convert(cells[name], column, decimal_comma=self.layout.separator == ";")
            else:
                yield checked(values[name], column)

    def _parsed(self, columns: Mapping[str, Column]) -> dict[str, pl.Series]:
        """The columns whose every cell is written as a program would write it."""
        wanted = [(self._skipped + it.index, it.kind, it.keys) for it in columns.values()]
        with named_errors(self.name, ","):
            arrays = self._rows.columns(wanted)
        values = {}
        for name, (array, labels) in zip(columns, arrays, strict=True):
            if array is not None and columns[name].kind == "label":
                values[name] = pl.Series(name, labels, pl.Enum(labels)).gather(pl.Series(array))
            elif array is not None:
                values[name] = pl.Series(array).alias(name)
        return values


def is_path(value: object) -> "TypeIs[PathLike]":
    return isinstance(value, str | os.PathLike)


def is_frame(value: object) -> "TypeIs[Frame]":
    """Whether a value is a table in memory. A single column is not."""
    if isinstance(value, pl.LazyFrame) or hasattr(value, "columns"):
        return True
    is_column = hasattr(value, "dtype") or hasattr(value, "chunks")
    return hasattr(value, "__arrow_c_stream__") and not is_column


def to_frame(frame: Frame, name: str = "the frame") -> pl.DataFrame:
    """A polars frame from a polars, pandas or Arrow one, sharing memory where it can."""
    forking.before_polars()
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    try:
        if hasattr(frame, "reset_index") and hasattr(frame, "columns"):
            frame = _plain_pandas(frame)
        return frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as cause:
        raise InputError(f"{name}: expected a file name or a data frame ({cause}).") from None


def _plain_pandas(frame: Any) -> Any:
    """With paths as text, and an index that holds labels as first columns, like R's row names."""
    names = ["" if name is None else name for name in frame.index.names]
    holds_labels = any(names) or frame.index.dtype.kind not in "iu"
    if holds_labels and len(set(names).difference(frame.columns)) == len(names):
        frame = frame.reset_index(names=names)
    first = frame.select_dtypes(exclude="number").head(1)
    paths = [
        name for name, cells in first.items() if any(isinstance(c, os.PathLike) for c in cells)
    ]
    return frame.astype(dict.fromkeys(paths, str)) if paths else frame


def find_table(text: Text, shape: Shape) -> TextTable | None:
    """The table in `text`, or None if it holds none of this shape."""
    layout = settle_layout(text, shape)
    return None if layout is None else TextTable(text, layout, shape)


def open_table(source: TableLike, shape: Shape, frame_name: str = "the frame") -> Table:
    """Opens a file or a frame as a table of the given shape."""
    if not is_path(source) and not isinstance(source, Text):
        return FrameTable(to_frame(source, frame_name), frame_name)
    return text_table(source if isinstance(source, Text) else read_text(source), shape)


def text_table(text: Text, shape: Shape) -> TextTable:
    """The table in `text`, which must hold one of this shape."""
    if table := find_table(text, shape):
        return table
    for line, content in text.lines().head(1).rows():
        raise text.error(line, f"expected {shape.expected}, but found {content[:80]!r}.")
    raise InputError(f"{text.name}: the file has no rows of data.")
