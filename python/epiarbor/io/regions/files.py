"""Reads an annotation of regions, and its labels where the name column holds categories."""

import re
from dataclasses import dataclass, replace

import polars as pl

from epiarbor.io.intervals import IntervalTable
from epiarbor.io.regions import bedpe
from epiarbor.io.regions.labels import block_labels, gff_labels, is_expanded
from epiarbor.io.regions.state_names import natural_key
from epiarbor.io.tables.cells import Column, is_missing, is_number
from epiarbor.io.tables.layout import plain_name
from epiarbor.io.tables.reader import Table, TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

MAX_LABELS = 1000
_FEW_ROWS = 20
_LABEL_HEADINGS = ("label", "state", "state_name", "name", "category", "class", "type")
_MEASURES = {"strand", "width", "length", "score", "color"}
_STRANDS = {".", "+", "-", "*"}
_MOST_NUMBERED_STATES = 100
_is_serial = re.compile(
    r"(?i)(.*(peak|region|site|domain)\D*|\D{3,})\d+[a-z]?|\w+:\d+\D\d+"
).fullmatch


@dataclass(frozen=True, repr=False, eq=False)
class Regions:
    """An annotation of regions.

    Example:
        >>> ea.read_regions("data/annotation_hg19/laminB1lads.hg19.bed.gz").table.height
        1302
    """

    table: pl.DataFrame
    """`chrom`, `start`, `end` and, if there are categories, `label`, an Enum in natural order."""
    name: str
    entries: tuple[ledger.Entry, ...] = ()
    """How the file was read, for the account of an analysis that is given these regions."""

    def __repr__(self) -> str:
        return f"Regions({self.table.height:,} from {self.name}, {len(self.labels)} labels)"

    @property
    def labels(self) -> list[str]:
        kind = self.table.schema.get("label")
        return kind.categories.to_list() if isinstance(kind, pl.Enum) else []


RegionsLike = Regions | TableLike


def read_regions(source: RegionsLike, labels: bool | None = None) -> Regions:
    """Reads an annotation of regions. A repeated row counts once, and a loop as its two ends.

    Args:
        source: A BED, bigBed, BEDPE, GFF or peak file, a table of loops, or a frame.
        labels: Whether the name column holds categories. By default its values tell.

    Returns:
        The regions. Their `table` has `chrom`, `start`, `end` and, with categories, `label`.

    Raises:
        InputError: If a row is broken, no region has a base, or `labels` finds over 1,000.

    Example:
        >>> rows = {"chrom": ["1", "1"], "start": [0, 9], "end": [5, 20], "state": ["A", "B"]}
        >>> ea.read_regions(pl.DataFrame(rows)).labels
        ['A', 'B']
    """
    if isinstance(source, Regions):
        ledger.add(source.entries)
        return source
    with ledger.recording() as entries:
        regions = _read(bedpe.open_regions(source, "the regions"), labels)
    return replace(regions, entries=tuple(entries))


def _read(intervals: IntervalTable, labels: bool | None) -> Regions:
    table = intervals.table
    rows, format_name = _rows(intervals, labels)
    ledger.read_as(table.name, format_name, rows.height)
    if (empty := rows["start"] == rows["end"]).any():
        rows = rows.filter(~empty)
    if rows.is_empty():
        raise InputError(f"{table.name}: holds no region of at least one base.")
    names = _names(rows["label"]) if "label" in rows and labels is not False else []
    if labels and not 0 < len(names) <= MAX_LABELS:
        raise InputError(f"{table.name}: has {len(names):,} labels; give 1 to {MAX_LABELS:,}.")
    if labels or _are_categories(rows, names, _has_name_field(intervals)):
        # A region named NA has no category. One without a name is of a category of its own.
        known = [name for name in names if name == "." or not is_missing(name)] or names
        if len(known) < len(names):
            rows = rows.filter(pl.col("label").cast(pl.String).fill_null(".").is_in(known))
            ledger.kept(table.name, "with a label that is not NA", rows.height)
        ordered = pl.Enum(sorted(set(known), key=natural_key))
        rows = rows.with_columns(_recoded(rows["label"], ordered))
    else:
        rows = rows.drop("label", strict=False)
    rows = _without_repeats(rows.rechunk())
    ledger.kept(table.name, "distinct, and of at least one base", rows.height)
    return Regions(rows, table.name)


def _rows(intervals: IntervalTable, labels: bool | None) -> tuple[pl.DataFrame, str]:
    """The coordinates and perhaps a `label`, and what the format is called."""
    if is_expanded(intervals):
        return block_labels(intervals).drop("row"), "blocks of a BED12"
    if intervals.format.name == "gff" and intervals.table.header is None:
        return gff_labels(intervals), "GFF"
    place = None if labels is False else _name_column(intervals)
    rows = bedpe.read_ends(intervals, {} if place is None else {"label": Column(place, "label")})
    return rows, "ends of pairs" if bedpe.second_end(intervals) else intervals.format.name


def _names(labels: pl.Series) -> list[str]:
    assert isinstance(labels.dtype, pl.Enum)
    return [*labels.dtype.categories, *(["."] if labels.has_nulls() else [])]


def _recoded(labels: pl.Series, ordered: pl.Enum) -> pl.Series:
    """The labels in another order, without going through their text. An empty one is `.`."""
    assert isinstance(labels.dtype, pl.Enum)
    known = pl.Series("label", [*labels.dtype.categories, "."]).cast(ordered, strict=False)
    return known.gather(labels.to_physical().cast(pl.UInt32).fill_null(len(known) - 1))


def _name_column(intervals: IntervalTable) -> int | None:
    table = intervals.table
    named = [place for place in map(table.find, _LABEL_HEADINGS) if place is not None]
    if named:
        # A column of serial names gives way to one whose values repeat.
        return next((place for place in named if _repeats(table, place)), named[0])
    second = bedpe.second_end(intervals) or ()
    place = max(intervals.chrom, intervals.end or intervals.start, *second) + 1
    if _holds_only(table, place, _STRANDS) and not _holds_only(table, place, {"."}):
        place += 1
    if place >= table.width:
        return None
    is_measure = table.header is not None and plain_name(table.header[place]) in _MEASURES
    return None if is_measure and all(map(is_number, table.first_cells(place))) else place


def _repeats(table: Table, place: int) -> bool:
    cells = table.first_cells(place)
    return len(set(cells)) < len(cells)


def _holds_only(table: Table, place: int, allowed: set[str]) -> bool:
    return allowed.issuperset(table.first_cells(place))


def _has_name_field(intervals: IntervalTable) -> bool:
    """Whether a heading says that numbers are states, or BED's later fields that they are names."""
    table = intervals.table
    if table.header is not None:
        return table.find(*_LABEL_HEADINGS) is not None
    return table.width >= 6 and _holds_only(table, 5, _STRANDS)


def _are_categories(rows: pl.DataFrame, names: list[str], are_names: bool) -> bool:
    if not names or len(names) > MAX_LABELS or set(names) <= _STRANDS:
        return False
    if all(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name) for name in names):
        # States are numbered from 0 or 1, and some may be absent. Other numbers are scores.
        if not all(re.fullmatch(r"[0-9]{1,3}", name) for name in names):
            return False
        most = _MOST_NUMBERED_STATES if are_names else 0
        is_dense = max(map(int, names)) <= max(1.5 * len(names), most)
        return is_dense and 1 < len(names) <= rows.n_unique() // 2
    distinct = rows.n_unique() if rows.height < 100 * MAX_LABELS else rows.height
    few = distinct <= _FEW_ROWS and not all(map(_is_serial, names))
    return few or 2 * len(names) <= distinct


def _without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    # Sorted files, which most large ones are, show cheaply that they have none.
    follows = pl.col("chrom") == pl.col("chrom").shift()
    steps_back = (follows & (pl.col("start") <= pl.col("start").shift())).any()
    together = follows.not_().sum() + 1 == pl.col("chrom").n_unique()
    return rows if rows.select(together & ~steps_back).item() else rows.unique(maintain_order=True)
