"""Reads pairs of intervals (BEDPE, and loop callers' tables) as their two ends."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from epiarbor.genome.overlaps import as_enum
from epiarbor.io.intervals import IntervalTable, open_intervals
from epiarbor.io.layouts import format_named
from epiarbor.io.tables.cells import Column, Kind, is_number
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import FrameTable, Table, TableLike, find_table, is_path
from epiarbor.io.tables.text import Text, read_text

_PLACE = ("chrom", "start", "end")
# How a heading of the first end becomes one of the second.
_SECOND_HEADINGS = {
    "^x": "y",
    "1": "2",
    "left": "right",
    "bait": "oe",
    "a$": "b",
    "^a": "b",
}.items()
_is_chromosome = re.compile(r"chr(\d+[ABLR]?|[XYZWM]|[IVX]+)").fullmatch
# FitHiChIP's `chr1 s1 e1 chr2 s2 e2` would pass for a broken row on chromosome 1.
_is_numbered_header = re.compile(r"chr1 [a-z]+1 [a-z]+[12] chr2 [a-z]+[12] [a-z]+2").fullmatch
_NUMBERED_HEADER = Shape(
    "a header of pairs",
    lambda names: _is_numbered_header(" ".join(names[:6])) is not None,
)


def open_regions(source: TableLike, frame_name: str) -> IntervalTable:
    """As `open_intervals`, for a table that may hold pairs."""
    source = read_text(source) if is_path(source) else source
    if isinstance(source, Text) and b"chr2" in source.data[:4096].lower():
        head = Text(source.source, source.data[: source.data.find(b"\n", 4096) + 1] or source.data)
        if find_table(head, _NUMBERED_HEADER) and (table := find_table(source, _NUMBERED_HEADER)):
            return IntervalTable(table, format_named("bed"), 0, 1, 2)
    return open_intervals(source, frame_name=frame_name)


def second_end(intervals: IntervalTable) -> tuple[int, int, int] | None:
    """The columns of the second interval, if the values bear out that the rows are pairs.

    It follows the first directly, or else stands under headings like the first's.
    """
    if intervals.end is None:
        return None
    table, first = intervals.table, (intervals.chrom, intervals.start, intervals.end)
    following = max(first) + 1
    guesses = [(following, following + 1, following + 2)]
    if table.header is not None:
        chrom, start, end = (_sibling(table, place) for place in first)
        if start is not None and end is not None:
            guesses.insert(0, (intervals.chrom if chrom is None else chrom, start, end))
    chromosomes = {row[intervals.chrom] for row in table.sample if intervals.chrom < len(row)}
    is_named = len(guesses) > 1
    for guess in guesses:
        cells = [[row[place] for place in guess] for row in table.sample if max(guess) < len(row)]
        fitting = sum(_is_interval(each, chromosomes, is_named) for each in cells)
        if 2 * fitting > len(table.sample):
            return guess
        is_named = False
    return None


def _sibling(table: Table, place: int) -> int | None:
    """The column headed as this one is, but for the second end: `start1` and `start2`."""
    headings = [plain_name(name) for name in table.header or ()]
    names = (re.sub(old, new, headings[place], count=1) for old, new in _SECOND_HEADINGS)
    others = [name for name in names if name != headings[place] and name in headings]
    return headings.index(others[0]) if others else None


def _is_interval(cells: Fields, chromosomes: set[str], is_named: bool) -> bool:
    """A BED's name and two numbers can look like a second interval, but name no chromosome."""
    chrom, start, end = cells
    if (chrom, start, end) == (".", "-1", "-1"):
        return True
    if is_named:
        return is_number(start) and is_number(end)
    is_span = _is_whole(start) and _is_whole(end) and float(start) <= float(end)
    return is_span and (chrom in chromosomes or bool(_is_chromosome(chrom)))


def _is_whole(cell: str) -> bool:
    """R writes round coordinates as 1.5e+07."""
    return re.fullmatch(r"[0-9]+(\.0)?|[0-9](\.[0-9]+)?e\+[0-9]{1,2}", cell) is not None


def read_ends(intervals: IntervalTable, others: Mapping[str, Column]) -> pl.DataFrame:
    """As `intervals.read`, but a pair gives a row for each end that is known."""
    if (second := second_end(intervals)) is None:
        return intervals.read(others)
    assert intervals.end is not None
    ends = (intervals.chrom, intervals.start, intervals.end), second
    rows = pl.concat(_known_end(intervals, places, others) for places in ends)
    return rows.with_columns(as_enum(rows["chrom"]))


def _known_end(
    intervals: IntervalTable, places: tuple[int, int, int], others: Mapping[str, Column]
) -> pl.DataFrame:
    """BEDPE writes an end that is not known as `. -1 -1`."""
    table = intervals.table
    kinds: tuple[Kind, ...] = ("text", "integer", "integer")
    columns = zip(_PLACE, places, kinds, strict=True)
    rows = table.read(
        {name: Column(place, kind, True) for name, place, kind in columns} | dict(others)
    )
    is_known = (rows["chrom"] != ".") & ((rows["start"] != -1) | (rows["end"] != -1))
    spans = _Rows(rows.select(_PLACE).filter(is_known), table, is_known.arg_true())
    checked = replace(intervals, table=spans, chrom=0, start=1, end=2).read()
    return rows.filter(is_known).with_columns(checked.cast({"chrom": pl.String}))


class _Rows(FrameTable):
    """Some rows of a table, whose errors name their places in it."""

    def __init__(self, frame: pl.DataFrame, whole: Table, rows: pl.Series) -> None:
        super().__init__(frame, whole.name)
        self._whole, self._rows = whole, rows

    def place(self, row: int) -> str:
        return self._whole.place(self._rows[row])
