"""Tells a table's tracks from its other columns. A name may suggest; the values must confirm."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from epiarbor.io.intervals import IntervalTable
from epiarbor.io.tables.cells import is_missing, is_number, is_plain_number
from epiarbor.io.tables.first_rows import first_cells
from epiarbor.io.tables.layout import plain_name

_SERIAL_NAMES = {"", "unnamed0", "index", "indexlevel0", "id", "probeid", "name", "bin", "binid"}
_WIDTH_NAMES = {"width", "length", "binsize", "size"}
_PLACE_NAMES = {"mid", "midpoint", "position", "pos", "center", "centre"}
_PERCENT_NAMES = {"gccontent", "gcpercent", "mappability", "genecoverage"}
# Fewer rows than this may fit a pattern by chance.
_ENOUGH_ROWS = 10

_looks_like_coordinate = re.compile(
    r"(?i)\d+([,\s'_\N{RIGHT SINGLE QUOTATION MARK}]\d{3})*([.,]0+)?|\d{1,3}(\.\d{3}){2,}"
    r"|[\d.,]+e\+?\d+"
).fullmatch


def with_probes_recognised(intervals: IntervalTable) -> IntervalTable:
    """Without a header, a probe's value stands where an interval's end would."""
    if intervals.table.header is not None or intervals.end is None:
        return intervals
    ends = first_cells(intervals.table, intervals.end)
    values = sum(not _looks_like_coordinate(cell) for cell in ends)
    return replace(intervals, end=None) if 2 * values > len(ends) else intervals


def other_columns(intervals: IntervalTable) -> list[int]:
    """All columns but the coordinates."""
    return sorted(
        {*range(intervals.table.width)} - {intervals.chrom, intervals.start, intervals.end}
    )


def signal_columns(intervals: IntervalTable) -> list[int]:
    """The columns that hold tracks. If none is numeric, the last, whose text is then reported."""
    others = other_columns(intervals)
    numeric = [index for index in others if _is_numeric(first_cells(intervals.table, index))]
    wanted = [index for index in numeric if not _describes_rows(intervals, index)]
    if intervals.table.header is None and intervals.format.name in ("bed5", "gff"):
        has_names = intervals.format.name == "gff" or 3 not in numeric
        wanted = numeric[:1] if has_names else wanted
    return wanted or numeric[-1:] or others[-1:]


def may_name_tracks(intervals: IntervalTable, index: int) -> bool:
    """Whether a column's first cells hold text, or numbers that are whole or repeat."""
    cells = [cell for cell in first_cells(intervals.table, index) if not is_missing(cell)]
    if not all(map(_is_value, cells)) or all(map(str.isdecimal, cells)):
        return bool(cells)
    return 2 * len(set(cells)) <= len(cells)


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.lower().lstrip("+-") == "inf"


def _is_numeric(cells: Sequence[str]) -> bool:
    return any(map(_is_value, cells)) or all(map(is_missing, cells))


def _numbers(intervals: IntervalTable, index: int) -> list[float]:
    """A column's first cells as numbers, with NaN for any that is none."""
    ungrouped = (
        re.sub(r"\s|,(?=\d{3}\b)", "", cell) for cell in first_cells(intervals.table, index)
    )
    cells = (cell.replace(",", ".") for cell in ungrouped)
    return [float(cell) if is_plain_number(cell) else math.nan for cell in cells]


def _describes_rows(intervals: IntervalTable, index: int) -> bool:
    """Whether a numeric column numbers the rows, repeats their place, or is a known covariate."""
    header = intervals.table.header
    heading = header[index] if header else None
    name = None if heading is None else plain_name(heading)
    values = _numbers(intervals, index)
    starts = _numbers(intervals, intervals.start)
    ends = starts if intervals.end is None else _numbers(intervals, intervals.end)
    rows = list(zip(starts, ends, values, strict=True))
    is_telling = len(values) >= _ENOUGH_ROWS
    if all(value.is_integer() for value in values):
        steps = {after - before for before, after in pairwise(values)}
        is_distinct = len(set(values)) == len(values)
        if name in _SERIAL_NAMES and (is_distinct or min(steps) >= 0):
            return True
        if (index < intervals.chrom and is_distinct) or (is_telling and steps == {1}):
            return True
    if all(abs(end - start - value) <= 1 for start, end, value in rows):
        return name in _WIDTH_NAMES or (is_telling and min(values) > _ENOUGH_ROWS)
    if all(start <= value <= end + 1 for start, end, value in rows):
        return name in _PLACE_NAMES or is_telling
    known = [value for value in values if not math.isnan(value)]
    # In capitals, GC is also a cell type.
    if name in _PERCENT_NAMES or heading == "gc":
        return all(-1 <= value <= 100 for value in known)
    if name in ("strand", "genecount", "binsize"):
        return all(value.is_integer() for value in known)
    return False
