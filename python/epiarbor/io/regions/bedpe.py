"""Reads pairs of intervals (BEDPE, and loop callers' tables) as their two ends."""

import re
from collections.abc import Mapping

import polars as pl

from epiarbor.genome.overlaps import as_enum
from epiarbor.io.intervals import IntervalTable, open_intervals
from epiarbor.io.layouts import format_named
from epiarbor.io.tables.cells import Column, Kind, is_number, whole_number
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, find_table, is_path, text_table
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
    if isinstance(source, Text) and find_table(source.head, _NUMBERED_HEADER):
        return IntervalTable(text_table(source, _NUMBERED_HEADER), format_named("bed"), 0, 1, 2)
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
    first, last = whole_number(start), whole_number(end)
    is_span = first is not None and last is not None and 0 <= first <= last
    return is_span and (chrom in chromosomes or bool(_is_chromosome(chrom)))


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
    kinds: tuple[Kind, ...] = ("text", "integer", "integer")
    columns = zip(_PLACE, places, kinds, strict=True)
    rows = intervals.table.read(
        {name: Column(place, kind, True) for name, place, kind in columns} | dict(others)
    )
    is_known = (rows["chrom"] != ".") & ((rows["start"] != -1) | (rows["end"] != -1))
    return intervals.checked(rows.with_columns(pl.col("start", "end") * is_known)).filter(is_known)
