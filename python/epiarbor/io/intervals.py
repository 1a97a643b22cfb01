"""Reads any table of genomic intervals or positions as 0-based, half-open coordinates."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from epiarbor.genome.overlaps import CHROMOSOME_STRIDE
from epiarbor.io import layouts as formats
from epiarbor.io.tables.cells import Column, whole_number
from epiarbor.io.tables.layout import Fields, Shape, is_placeholder_header, plain_name
from epiarbor.io.tables.reader import Table, TableLike, open_table
from epiarbor.runtime.errors import InputError

MAX_COORDINATE = CHROMOSOME_STRIDE - 1
is_total = re.compile(r"(?i)(grand |sub)?(totals?|sum):?").fullmatch
_is_chromosome = re.compile(r"[A-Za-z].*|[1-9]\d?[A-Za-z]?").fullmatch
# No table of intervals has one row on each of so many numbered chromosomes.
_MOST_CHROMOSOMES_IN_A_ROW = 45


def _names_coordinates(names: Fields) -> bool:
    places = {*formats.START_NAMES, *formats.POSITION_NAMES}
    return not set(names).isdisjoint(formats.CHROM_NAMES) and not places.isdisjoint(names)


def _is_row(fields: Fields) -> bool:
    return formats.is_interval_row(fields) or _is_numbered_row(fields)


def _is_numbered_row(fields: Fields) -> bool:
    """Whether a row's number stands before a chromosome, a start and an end."""
    if len(fields) < 4 or not fields[0].isdecimal() or not _is_chromosome(fields[1]):
        return False
    start, end = whole_number(fields[2]), whole_number(fields[3])
    return (
        start is not None and end is not None and start <= end and not is_placeholder_header(fields)
    )


def _starts_with_chromosome(fields: Fields) -> bool:
    chromosome = r"(?i)(chr)?(\d+|[xyzwm]|mt|[ivx]+)"
    return len(fields) > 1 and re.fullmatch(chromosome, fields[0]) is not None


INTERVALS = Shape(
    expected="a chromosome, a start and an end",
    is_header=lambda names: _names_coordinates(names) or is_placeholder_header(names),
    is_row=_is_row,
    resembles_row=_starts_with_chromosome,
)


@dataclass(frozen=True)
class IntervalTable:
    """A table, its format, and where its coordinates are."""

    table: Table
    format: formats.Format
    chrom: int
    start: int
    end: int | None
    """None where each row is one position, counted from 1."""

    def read(self, others: Mapping[str, Column] | None = None) -> pl.DataFrame:
        """The columns `chrom` (an Enum), `start` and `end`, and any others asked for."""
        columns = {
            "chrom": Column(self.chrom, "label", required=True),
            "start": Column(self.start, "integer", required=True),
        }
        if self.end is not None:
            columns["end"] = Column(self.end, "integer", required=True)
        frame = self.table.read(columns | dict(others or {}))
        if self.end is None:
            frame = frame.insert_column(2, frame["start"].alias("end"))
        return self.checked(frame)

    def checked(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The table's rows, 0-based and half-open, unless their coordinates cannot be."""
        self._check(frame["start"], frame["end"])
        for last in filter(is_total, frame["chrom"].tail(1).to_list()):
            cause = f"{last!r} is a spreadsheet's sum and no chromosome. Remove the row."
            raise self.table.error(frame.height - 1, cause)
        to_start, to_end = (-1, 0) if self.end is None else self.format.to_half_open
        if to_start or to_end:
            start = (pl.col("start") + to_start).clip(lower_bound=0)
            frame = frame.with_columns(start, pl.col("end") + to_end)
        return frame

    def _check(self, starts: pl.Series, ends: pl.Series) -> None:
        start, end = starts.to_numpy(), ends.to_numpy()
        order = "Are the columns in the order chrom, start, end?"
        for wrong, cause in (
            (start < 0, "start ({0}) is negative."),
            (end < start, "end ({1}) is before start ({0}). " + order),
            (end >= MAX_COORDINATE, f"end ({{1}}) is past the limit of {MAX_COORDINATE:,}."),
        ):
            if wrong.any():
                row = int(wrong.argmax())
                raise self.table.error(row, cause.format(start[row], end[row]))


def open_intervals(
    source: TableLike, format: str | None = None, frame_name: str = "the frame"
) -> IntervalTable:
    """Opens a file or frame, and recognises its format unless `format` states it."""
    table = open_table(source, INTERVALS, frame_name)
    if table.source is not None and not _names_coordinates(
        list(map(plain_name, table.header or ()))
    ):
        table = _without_made_up_labels(table, is_stated=format is not None)
    layout = formats.recognise(table, format)
    if places := formats.named_places(table):
        return IntervalTable(table, layout, *places)
    chrom, position = table.find(*formats.CHROM_NAMES), table.find(*formats.POSITION_NAMES)
    if chrom is not None and position is not None:
        return IntervalTable(table, layout, chrom, position, None)
    if max(layout.places) < table.width and (
        format is not None or any(map(formats.is_interval_row, table.sample))
    ):
        return IntervalTable(table, layout, *layout.places)
    found = f"its columns are {', '.join(table.header)}" if table.header else "it has too few"
    raise InputError(f"{table.name}: needs the columns chrom, start and end, but {found}.")


def _without_made_up_labels(table: Table, is_stated: bool) -> Table:
    """Takes off row numbers, which would pass for chromosomes, and headings such as V1, V2."""
    has_placeholders = table.header is not None and is_placeholder_header(table.header)
    firsts = [row[0] for row in table.sample]
    is_numbered = all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts)
    is_unheaded = table.header is not None and not table.header[0]
    if is_numbered and all(map(_is_numbered_row, table.sample)):
        # Three numbers after a chromosome's could be a start, an end and a value.
        is_plain = len(firsts) >= 3 or not any(map(formats.is_interval_row, table.sample))
        is_homer = all(row[4:5] in (["+"], ["-"]) for row in table.sample)
        if is_unheaded or (is_plain and not is_homer and not is_stated):
            return table.unlabelled(1, keeps_header=not has_placeholders)
        if is_homer:
            return table
    is_telling = len(firsts) > (1 if is_unheaded else _MOST_CHROMOSOMES_IN_A_ROW)
    if is_numbered and is_telling and not is_stated:
        numbers = [whole_number(first) or 0 for first in firsts]
        if all(after == before + 1 for before, after in pairwise(numbers)):
            raise InputError(
                f"{table.name}: the first column numbers the rows, and no chromosome follows it. "
                "If the numbers are chromosomes, head the columns chrom, start and end."
            )
    return table.unlabelled(0, keeps_header=False) if has_placeholders else table
