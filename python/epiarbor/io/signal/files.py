"""Reads one signal file of any format: bedGraph, wig, bigWig, or a table of intervals or probes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from epiarbor.io import long_tables
from epiarbor.io.columns import Columns, data_columns
from epiarbor.io.intervals import IntervalTable, open_intervals
from epiarbor.io.signal.bigwig import BigWig
from epiarbor.io.signal.missing import without_codes
from epiarbor.io.signal.wig import is_wig, open_wig
from epiarbor.io.tables.bbi import BIGWIG_MAGIC
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import plain_name
from epiarbor.io.tables.reader import TableLike, is_path
from epiarbor.io.tables.streams import head_of
from epiarbor.io.tables.text import Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_looks_like_coordinate = re.compile(
    r"(?i)\d+([,\s'_\N{RIGHT SINGLE QUOTATION MARK}]\d{3})*([.,]0+)?|\d{1,3}(\.\d{3}){2,}"
    r"|[\d.,]+e\+?\d+"
).fullmatch


class SignalFile:
    """An open file or frame that holds one track or, as a table, several."""

    def __init__(
        self, given: TableLike, frame_name: str = "the frame", missing: float | None = None
    ) -> None:
        self.content = _opened(given, frame_name)
        self.missing = missing
        """A value that stands for no data."""
        self.headings: list[str] = ["value"]
        """The names of all columns; in a table without a header, their numbers from 1."""
        self.has_header = False
        self.signals = [0]
        """The columns that hold signal, unless the user chooses others."""
        self.skipped: list[str] = []
        """The other columns: text, row numbers, and those whose names say what they are."""
        self._columns: Columns | None = None
        self._long: long_tables.Widened | None = None
        if isinstance(self.content, IntervalTable):
            self.name = self.content.table.name
            self._survey(self.content)
        else:
            self.name = self.content.name

    @property
    def is_long(self) -> bool:
        """Whether the tracks stand one below another. Each then counts as a column."""
        return self._long is not None

    def _survey(self, content: IntervalTable) -> None:
        table = content.table
        self.has_header = table.header is not None
        self.headings = list(table.header or map(str, range(1, table.width + 1)))
        taken = (content.chrom, content.start, content.end)
        others = [index for index in range(table.width) if index not in taken]
        if not others:
            raise InputError(f"{self.name}: has coordinates, but no column of values.")
        self.signals = others
        if len(others) == 1:
            return
        span = (content.start, content.start if content.end is None else content.end)
        self._columns = columns = data_columns(table, taken, span)
        # If no column is numeric, the last is read, so that its text is reported.
        self.signals = columns.data or columns.numeric[-1:] or others[-1:]
        if table.header is None and content.format.name in ("bed5", "gff"):
            has_names = content.format.name == "gff" or 3 not in columns.numeric
            self.signals = columns.numeric[:1] if has_names and columns.numeric else self.signals
        if table.width <= long_tables.MOST_COLUMNS:
            places = _with_bases(content.read())
            if not is_in_order(places):
                self._long = long_tables.widened(table, places, self.signals, others)
        keys = self._long.keys if self._long else []
        self.skipped = [self.headings[at] for at in others if at not in (*self.signals, *keys)]
        if self._long is not None:
            by = " and ".join(self.headings[index] for index in keys)
            reading = f"long table, a track for each value of column {by}"
            ledger.read_as(self.name, reading, len(self._long.samples))
            self.headings = [column.name for column in self._long.columns]
            self.signals, self.has_header = list(range(len(self.headings))), True

    def all_signals(self, drop: Collection[str]) -> list[int]:
        """The `signals`, unless the values leave one in doubt that is not dropped."""
        if self._columns is not None and self._long is None and self.has_header:
            names = [self.headings[at] for at in self._columns.data]
            self._columns.refuse_doubts(self.name, names, drop, on_one_scale=False)
        return self.signals

    def _numbers(self, columns: Sequence[int]) -> dict[str, Column]:
        """Errors name a column by its key, which must differ from the coordinates'."""
        keys = [f"column {self.headings[index]}" for index in columns]
        keys = [key if keys.count(key) == 1 else f"{key} ({i})" for i, key in enumerate(keys)]
        return {key: Column(index, "number") for key, index in zip(keys, columns, strict=True)}

    def find(self, column: str) -> int | None:
        """The column of this name, in any spelling."""
        for spell in (str, plain_name):
            found = [i for i, name in enumerate(self.headings) if spell(name) == spell(column)]
            if len(found) > 1:
                raise InputError(f"{self.name}: the header has two columns named {column!r}.")
            if found:
                return found[0]
        return None

    def find_all(self, column: str) -> list[int]:
        """The column of this name, or all the tracks that a long table has in such a column."""
        if (index := self.find(column)) is not None:
            return [index]
        wanted = plain_name(column)
        measured = self._long.measured if self._long else []
        return [at for at, name in enumerate(measured) if plain_name(name) == wanted]

    def choose(self, column: str | None, cure: str) -> int:
        """The column of this name or number, or else the only one that holds signal."""
        if column is None and len(self.signals) == 1:
            return self.signals[0]
        if column is not None:
            if (index := self.find(column)) is not None:
                return index
            if column.isdecimal() and 1 <= int(column) <= len(self.headings):
                return int(column) - 1
        names = ", ".join(self.headings[index] for index in self.signals[:12])
        cause = "several numeric columns" if column is None else f"no column {column!r}, only these"
        raise InputError(f"{self.name}: has {cause}: {names}. {cure}")

    def read(self, columns: Sequence[int]) -> tuple[pl.DataFrame, list[pl.Series]]:
        """The rows' `chrom`, `start` and `end`, and the columns' values. A probe spans a base."""
        if self._long is not None:
            rows, values = self._long.places, [self._long.columns[index] for index in columns]
        else:
            rows, format_name = self._rows(columns)
            ledger.read_as(self.name, format_name, rows.height)
            if not is_in_order(rows):
                long_tables.check_is_one_track(rows, self.name)
            values = rows.get_columns()[3:]
            values = values if len(values) == len(columns) else values * len(columns)
        if self.missing is not None:
            values = [without_codes(each, [self.missing]) for each in values]
        return rows.select("chrom", "start", "end"), values

    def _rows(self, columns: Sequence[int]) -> tuple[pl.DataFrame, str]:
        """The coordinates and then the values, and what the format is called."""
        content = self.content
        if isinstance(content, BigWig):
            return content.intervals(), "bigWig"
        if content.format.name == "wig":
            name = "wig"
        elif content.end is None:
            name = "table of probes"
        else:
            name = "bedGraph" if content.table.width == 4 else "table of intervals"
        return _with_bases(content.read(self._numbers(columns))), name

    def track(self, column: str | None = None) -> pl.DataFrame:
        """One track's `chrom`, `start`, `end` and `value`: sorted, without gaps or repeats."""
        places, (values,) = self.read([self.choose(column, "Keep only the one that you need.")])
        is_sorted = is_in_order(places)
        rows = places.with_columns(value=values) if is_sorted else in_order(places, values)
        rows = rows.filter(pl.col("value").is_finite(), pl.col("end") > pl.col("start"))
        if rows.is_empty():
            raise InputError(f"{self.name}: holds no values.")
        ledger.kept(self.name, "with a value", rows.height)
        return rows


def _opened(given: TableLike, frame_name: str) -> BigWig | IntervalTable:
    if is_path(given):
        if head_of(given).startswith(BIGWIG_MAGIC):
            return BigWig(given)
        given = read_text(given)
    if isinstance(given, Text) and is_wig(given):
        return open_wig(given)
    intervals = open_intervals(given, frame_name=frame_name)
    if intervals.table.header is not None or intervals.end is None:
        return intervals
    # Without a header, a probe's value stands where an interval's end would.
    ends = intervals.table.first_cells(intervals.end)
    values = sum(not _looks_like_coordinate(cell) for cell in ends)
    return replace(intervals, end=None) if 2 * values > len(ends) else intervals


def _with_bases(rows: pl.DataFrame) -> pl.DataFrame:
    """Where no row has a width, each stands for one base."""
    is_widthless = (rows["start"] == rows["end"]).all()
    return rows.with_columns(pl.col("end") + 1) if is_widthless else rows


def is_in_order(places: pl.DataFrame) -> bool:
    """Whether each chromosome's rows stand together, and their starts rise."""
    codes, starts = places["chrom"].to_physical().to_numpy(), places["start"].to_numpy()
    changes = codes[1:] != codes[:-1]
    firsts = [*codes[:1].tolist(), *codes[1:][changes].tolist()]
    return len(set(firsts)) == len(firsts) and bool((changes | (starts[1:] > starts[:-1])).all())


def in_order(places: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """The rows sorted, with a `value` column, and each repeated row once."""
    rows = places.with_columns(value=values)
    return rows.unique().sort(rows.columns)
