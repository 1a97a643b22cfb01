"""Reads one signal file of any format: bedGraph, wig, bigWig, or a table of intervals or probes."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from epiarbor.io.intervals import IntervalTable, open_intervals
from epiarbor.io.signal import long_tables
from epiarbor.io.signal.bigwig import BigWig, is_bigwig
from epiarbor.io.signal.columns import (
    may_name_tracks,
    other_columns,
    signal_columns,
    with_probes_recognised,
)
from epiarbor.io.signal.missing import without_codes
from epiarbor.io.signal.wig import is_wig, read_wig
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import plain_name
from epiarbor.io.tables.reader import TableLike, is_path
from epiarbor.io.tables.text import Source, Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Signal:
    """One track as its file gives it."""

    intervals: pl.DataFrame
    """`chrom` (an Enum), `start`, `end` and `value`: sorted, without missing values or repeats."""
    source: Source | None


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
        self._value_of: list[str] = []
        self._wide: pl.DataFrame | None = None
        if isinstance(self.content, IntervalTable):
            self.name = self.content.table.name
            self._survey(self.content)
        elif isinstance(self.content, BigWig):
            self.name = self.content.name
        else:
            self.name = self.content.source.name

    @property
    def is_long(self) -> bool:
        """Whether the tracks stand one below another. Each then counts as a column."""
        return self._wide is not None

    def _survey(self, content: IntervalTable) -> None:
        table = content.table
        self.has_header = table.header is not None
        self.headings = list(table.header or map(str, range(1, table.width + 1)))
        others = other_columns(content)
        if not others:
            raise InputError(f"{self.name}: has coordinates, but no column of values.")
        self.signals = signal_columns(content)
        keys = self._track_keys(content) if len(others) > 1 else []
        unused = [index for index in others if index not in (*self.signals, *keys)]
        self.skipped = [self.headings[index] for index in unused]
        if keys:
            self._widen(content, keys)

    def _track_keys(self, content: IntervalTable) -> list[int]:
        """The columns that name each row's track, if the table is a long one."""
        candidates = [index for index in other_columns(content) if may_name_tracks(content, index)]
        if not candidates or is_in_order(_with_bases(content.read())):
            return []
        # Text is likelier to name a track than a number is.
        candidates.sort(key=lambda index: index in self.signals)
        labels = {str(index): Column(index) for index in candidates}
        rows = _with_bases(content.read(labels))
        keys = list(map(int, long_tables.track_keys(rows, list(labels))))
        return [] if set(self.signals) <= set(keys) else keys

    def _widen(self, content: IntervalTable, keys: list[int]) -> None:
        values = self._numbers([index for index in self.signals if index not in keys])
        labels = {str(index): Column(index) for index in keys}
        rows = _with_bases(content.read(values | labels))
        by = " and ".join(self.headings[index] for index in keys)
        ledger.read_as(self.name, f"long table, a track for each value of column {by}", rows.height)
        self._wide, measured = long_tables.widened(rows, list(labels), list(values), self.name)
        self._value_of = [name.removeprefix("column ") for name in measured]
        self.headings = [name.removeprefix("column ") for name in self._wide.columns[3:]]
        self.signals, self.has_header = list(range(len(self.headings))), True

    def _numbers(self, columns: Sequence[int]) -> dict[str, Column]:
        """Errors name a column by its key, which must differ from the coordinates'."""
        keys = [f"column {self.headings[index]}" for index in columns]
        keys = [key if keys.count(key) == 1 else f"{key} ({i})" for i, key in enumerate(keys)]
        return {key: Column(index, "number") for key, index in zip(keys, columns, strict=True)}

    def checksum(self) -> Source | None:
        if isinstance(self.content, BigWig):
            return self.content.checksum()
        return self.content.source if isinstance(self.content, Text) else self.content.table.source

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
        return [at for at, name in enumerate(self._value_of) if plain_name(name) == wanted]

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
        if self._wide is not None:
            rows = self._wide
            values = [rows.to_series(3 + index) for index in columns]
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
        if isinstance(content, Text):
            return _with_bases(read_wig(content)), "wig"
        if content.end is None:
            name = "table of probes"
        else:
            name = "bedGraph" if content.table.width == 4 else "table of intervals"
        return _with_bases(content.read(self._numbers(columns))), name

    def track(self, column: str | None) -> pl.DataFrame:
        """One track as `Signal.intervals` has it."""
        places, (values,) = self.read([self.choose(column, "Keep only the one that you need.")])
        is_sorted = is_in_order(places)
        rows = places.with_columns(value=values) if is_sorted else in_order(places, values)
        rows = rows.filter(pl.col("value").is_finite(), pl.col("end") > pl.col("start"))
        if rows.is_empty():
            raise InputError(f"{self.name}: holds no values.")
        ledger.kept(self.name, "with a value", rows.height)
        return rows


def _opened(given: TableLike, frame_name: str) -> BigWig | Text | IntervalTable:
    if is_path(given):
        if is_bigwig(given):
            return BigWig(given)
        given = read_text(given)
    if isinstance(given, Text) and is_wig(given):
        return given
    return with_probes_recognised(open_intervals(given, frame_name=frame_name))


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


def read_signal(
    given: TableLike, column: str | None = None, missing: float | None = None
) -> Signal:
    """Reads one track. `column` chooses among a table's, and `missing` is a code for no data."""
    file = SignalFile(given, missing=missing)
    return Signal(file.track(column), file.checksum())
