"""The one table reader: a text file or a data frame in, typed columns out."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from epiarbor import _core
from epiarbor.io.tables.cells import BadCellError, Column, convert
from epiarbor.io.tables.layout import (
    SPACES,
    Fields,
    Layout,
    Shape,
    field_pattern,
    plain_name,
    settle_layout,
)
from epiarbor.io.tables.text import NOT_DATA, PathLike, Source, Text, read_text
from epiarbor.runtime import forking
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

# As R and `bedtools map` write them.
_USUAL_GAPS = ("NA", ".")
_Types = Mapping[int, type[pl.DataType]]
_PARSED_AS: dict[str, type[pl.DataType]] = {"integer": pl.Int64, "number": pl.Float64}


class Table(ABC):
    """A table whose layout is known and whose columns are read on demand."""

    name: str
    source: Source | None = None
    header: tuple[str, ...] | None
    width: int
    sample: tuple[Fields, ...]
    """The first rows, as text."""
    _decimal_comma = False

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the header has, in any spelling."""
        places = self._places
        return next((places[name] for name in map(plain_name, names) if name in places), None)

    @cached_property
    def _places(self) -> dict[str, int]:
        """The first column of each plain name."""
        numbered = list(enumerate(self.header or ()))
        return {plain_name(name): place for place, name in reversed(numbered)}

    def read(self, columns: Mapping[str, Column]) -> pl.DataFrame:
        """The chosen columns, under the given names."""
        cells = self._cells(columns)
        try:
            # A list, because polars stacks a generator's items in thousands, as if they were rows.
            converted = [
                convert(cells[column.index].alias(name), column, self._decimal_comma)
                for name, column in columns.items()
            ]
        except BadCellError as bad:
            raise self.error(bad.row, bad.cause) from None
        return pl.DataFrame(converted)

    def error(self, row: int, cause: str) -> InputError:
        """An error about a row of what `read` returned."""
        return InputError(f"{self.name}, {self.place(row)}: {cause}")

    @abstractmethod
    def place(self, row: int) -> str:
        """Where the user finds a row: `line 12`."""

    @abstractmethod
    def _cells(self, columns: Mapping[str, Column]) -> Mapping[int, pl.Series]: ...


class FrameTable(Table):
    """A data frame given in place of a file."""

    def __init__(self, frame: pl.DataFrame, name: str) -> None:
        self._frame, self.name = frame, name
        self.header, self.width = tuple(frame.columns), frame.width
        self.sample = tuple(
            ["" if cell is None else str(cell) for cell in row] for row in frame.head(50).rows()
        )

    def place(self, row: int) -> str:
        return f"row {row}"

    def _cells(self, columns: Mapping[str, Column]) -> Mapping[int, pl.Series]:
        return dict(enumerate(self._frame.get_columns()))


class Unlabelled(Table):
    """A table without the row numbers and headings that R or pandas made up when saving it."""

    def __init__(self, table: Table, skipped: int, keeps_header: bool) -> None:
        self._table, self._skipped = table, skipped
        self.name, self.source = table.name, table.source
        self.header = table.header[skipped:] if table.header and keeps_header else None
        self.width = table.width - skipped
        self.sample = tuple(row[skipped:] for row in table.sample)
        self._decimal_comma = table._decimal_comma

    def place(self, row: int) -> str:
        return self._table.place(row)

    def _cells(self, columns: Mapping[str, Column]) -> Mapping[int, pl.Series]:
        moved = {name: replace(it, index=it.index + self._skipped) for name, it in columns.items()}
        return {index - self._skipped: cells for index, cells in self._table._cells(moved).items()}


class TextTable(Table):
    """Delimited text. A regular file is parsed in one polars call, any other line by line."""

    def __init__(self, text: Text, layout: Layout, shape: Shape) -> None:
        self._text, self._layout, self._shape = text, layout, shape
        self.name, self.source = text.source.name, text.source
        self.header, self.width, self.sample = layout.header, layout.width, layout.sample
        self._decimal_comma = layout.separator == ";"

    def place(self, row: int) -> str:
        return f"line {self._lines['line'][int(row)]}"

    def _cells(self, columns: Mapping[str, Column]) -> Mapping[int, pl.Series]:
        kinds = {column.index: column.kind for column in columns.values()}
        types = {index: _PARSED_AS.get(kind, pl.String) for index, kind in kinds.items()}
        # Each way is slower than the one before, and takes more kinds of file.
        if cells := self._untouched_cells(types) or self._tidied_cells(types):
            return cells
        return {index: _unquoted(self._fields.list.get(index, null_on_oob=True)) for index in kinds}

    def _untouched_cells(self, types: _Types) -> dict[int, pl.Series] | None:
        """The cells, if every line from the first row on holds data."""
        body = self._text.data[self._layout.offset :]
        body = body.rstrip(b"\n") if body.endswith(b"\n\n") else body
        # A column of numbers trips over any other line. Without one, the first field must tell.
        if set(types.values()) != {pl.String}:
            return self._regular_cells(body, types)
        cells = self._regular_cells(body, {**types, 0: pl.String})
        if cells is None:
            return None
        firsts = cells[0].fill_null("").str.strip_chars(" #'\ufeff")
        headings = [heading for heading in self.header or () if heading]
        is_doubtful = cells[0].str.contains(rf"{NOT_DATA}|^\x{{feff}}|^browser$")
        is_doubtful |= firsts.is_in(["", *headings[:1]])
        return None if is_doubtful.any() else cells

    def _tidied_cells(self, types: _Types) -> dict[int, pl.Series] | None:
        """The cells of the lines that hold data: as the given types, or else as text."""
        rows = self._lines["text"].str.join("\n").item().encode()
        as_text = dict.fromkeys(types, pl.String)
        cells = self._regular_cells(rows, types)
        return cells if cells or types == as_text else self._regular_cells(rows, as_text)

    def _regular_cells(self, body: bytes, types: _Types) -> dict[int, pl.Series] | None:
        """The cells, provided that every line is a row with as many fields as the first."""
        separator, width = self._layout.separator, len(self.sample[0]) if self.sample else 0
        separators, ends, hashes, quotes = _core.text.count_bytes(body, f'{separator}\n#"'.encode())
        if width < max(2, self.width) or (hashes and (b"\n#" in body or b'\n"#' in body)):
            return None
        if separator == SPACES and (b"  " in body or b"\t" in body):
            return None
        if quotes and separator != SPACES and f'{separator} "'.encode() in body:
            return None
        # Quotes matter only where a field starts with one, and GTF is full of the others.
        quoted = quotes and (
            body.startswith(b'"') or b'\n"' in body or f'{separator}"'.encode() in body
        )
        if quoted and quotes % 2:
            return None  # polars panics at a quote that opens the last field and never closes.
        wanted = sorted({*types, *range(self.width, width)})
        numbers = [index for index in types if types[index] == pl.Float64]
        for gap in self._gaps_to_try(numbers):
            null_values = {str(index): gap for index in numbers} if gap else None
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(
                    body,
                    has_header=False,
                    raise_if_empty=False,  # The check would copy the text.
                    separator=separator,
                    quote_char='"' if quoted else None,
                    schema={str(index): types.get(index, pl.String) for index in range(width)},
                    columns=wanted,
                    null_values=null_values,
                )
                break
        else:
            return None
        cells = dict(zip(wanted, frame.get_columns(), strict=True))
        has_blank_rows = all(column.null_count() for column in cells.values())
        has_extra_cells = any(cells[index].count() for index in range(self.width, width))
        lines = ends + (not body.endswith(b"\n"))
        is_regular = (lines, separators) == (frame.height, frame.height * (width - 1))
        return cells if is_regular and not has_blank_rows and not has_extra_cells else None

    def _gaps_to_try(self, numbers: list[int]) -> list[str | None]:
        """How these columns may spell a missing number, likeliest first. polars takes one way."""
        if not numbers:
            return [None]
        seen = {row[index] for row in self.sample for index in numbers if index < len(row)}
        # Looking for one costs a tenth of the parse, so it waits until the head or an error asks.
        return [gap for gap in _USUAL_GAPS if gap in seen] or [None, *_USUAL_GAPS]

    @cached_property
    def _lines(self) -> pl.DataFrame:
        lines = self._text.lines(self._layout.offset, self._layout.numbered_row)
        header = self._layout.header_line
        # Files joined by `cat` repeat their header.
        return lines if header is None else lines.filter(pl.col("text") != header)

    @cached_property
    def _fields(self) -> pl.Series:
        separator = self._layout.separator
        lines = self._lines["text"]
        if separator != SPACES and not self._shape.short_rows and self.width > 1:
            spaced = lines.str.strip_chars().str.replace_all(r"\s+", separator)
            lines = lines.zip_with(lines.str.contains(separator, literal=True), spaced)
        fields = (lines + separator).str.extract_all(field_pattern(separator))
        fields = fields.list.eval(pl.element().str.strip_suffix(separator).str.strip_chars())
        counts = fields.list.len()
        wrong = fields.list.slice(self.width).list.join("") != ""
        if not self._shape.short_rows:
            wrong |= counts < self.width
        if wrong.any():
            row = wrong.arg_true()[0]
            is_cut = row == len(lines) - 1 and counts[row] < self.width
            hint = " Was the file cut short?" if is_cut else ""
            raise self.error(
                row, f"has {counts[row]} fields, but the table has {self.width}.{hint}"
            )
        return fields


def _unquoted(cells: pl.Series) -> pl.Series:
    inner = cells.str.extract(r'^"((?:[^"]|"")*)"$').str.replace_all('""', '"', literal=True)
    return inner.fill_null(cells)


def is_path(value: object) -> "TypeIs[PathLike]":
    return isinstance(value, str | os.PathLike)


def is_frame(value: object) -> "TypeIs[Frame]":
    """Whether a value is a table in memory. A single column is not."""
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return True
    if hasattr(value, "columns"):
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
    text = source if isinstance(source, Text) else read_text(source)
    if table := find_table(text, shape):
        return table
    for line, content in text.lines().head(1).rows():
        raise text.error(line, f"expected {shape.expected}, but found {content[:80]!r}.")
    raise InputError(f"{text.source.name}: the file has no rows of data.")
