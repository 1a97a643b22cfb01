"""The one reader of long tables, which list each region or gene once for each sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from epiarbor.io.columns import MAX_SAMPLES
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.reader import Table
from epiarbor.runtime.errors import InputError

MOST_COLUMNS = 24
"""A table with more is wide."""
PLACE = ["chrom", "start", "end"]
# A lifted-over track has a few bins twice. They are averaged.
_MOST_STRAY_SHARE = 0.1
_MOST_KEY_COLUMNS, _MOST_CANDIDATES = 3, 12
_MOST_CELLS = 1_000_000_000
_LEAST_ROWS_OF_A_SWEEP = 10

_Clash = Callable[[Sequence[str]], pl.Expr]
"""Marks, among sorted rows, those that repeat or overlap an earlier row of the same keys."""


@dataclass(frozen=True)
class Widened:
    """A long table with a column for each sample, in the order in which they first appear."""

    places: pl.DataFrame
    columns: list[pl.Series]
    """Null where a sample has no row."""
    measured: list[str]
    """The heading that each column's numbers stood under."""
    keys: list[int]
    """The table's columns that together name a row's sample."""
    samples: pl.Series
    """The sample of each of the table's rows."""

    @property
    def gaps(self) -> float:
        """The share of the wide table's cells that have no number."""
        return sum(column.null_count() / len(column) for column in self.columns) / len(self.columns)


def widened(
    table: Table, places: pl.DataFrame, values: Sequence[int], others: Sequence[int]
) -> Widened | None:
    """The table by samples, if many rows share their place and some columns tell those apart.

    `places` has the coordinates or the names of each row. The sample's name is looked for in the
    `others`, and then among the `values`.
    """
    place = places.columns
    clash = _common_clash(places.sort(place))
    candidates = [*(at for at in others if at not in values), *values]
    if clash is None or len(candidates) < 2:
        return None
    labels = table.read({str(at): Column(at) for at in candidates})
    keys = _keys(places.hstack(labels).sort(place), place, clash)
    headings = table.header or [str(at + 1) for at in range(table.width)]
    numbers = {
        f"column {headings[at]}": Column(at, "number") for at in values if str(at) not in keys
    }
    if not keys or not numbers:
        return None
    samples = labels.select(pl.concat_str(pl.col(keys).fill_null("NA"), separator="_")).to_series()
    rows = places.hstack(table.read(numbers)).with_columns(sample=samples)
    rows = rows.filter(labels.select(pl.any_horizontal(pl.col(keys).is_not_null())).to_series())
    # A number that is constant within each sample, such as its depth, describes the sample.
    varies = rows.group_by("sample").agg(pl.col(*numbers).n_unique() > 1)
    measured = [name for name in numbers if varies[name].any()] or list(numbers)
    wide = rows.select(place).unique(maintain_order=True)
    wide = wide.sort(PLACE) if place == PLACE else wide
    parts = rows.partition_by("sample", as_dict=True, include_key=False)
    if wide.height * len(parts) * len(measured) > _MOST_CELLS:
        raise InputError(f"{table.name}: its samples make over {_MOST_CELLS:,} values, the limit.")
    columns, sources = [], []
    for (sample,), own in parts.items():
        means = own.unique(maintain_order=True).group_by(place).agg(pl.col(measured).mean())
        aligned = wide.join(means, place, "left", maintain_order="left", nulls_equal=True)
        for name in measured:
            sources.append(name.removeprefix("column "))
            heading = sample if len(measured) == 1 else f"{sample}_{sources[-1]}"
            columns.append(aligned[name].alias(str(heading)))
    return Widened(wide, columns, sources, list(map(int, keys)), samples)


def _keys(rows: pl.DataFrame, place: list[str], clash: _Clash) -> list[str]:
    """The fewest columns in which nearly all the rows that clash differ.

    A value or a probe's name would part the rows too, but into far more groups than a place has.
    """
    most = min(MAX_SAMPLES, 2 * _depth(rows, place))
    few = [name for name in rows.columns[len(place) :] if 1 < rows[name].n_unique() <= most]
    for count in range(1, _MOST_KEY_COLUMNS + 1):
        for keys in combinations(few[:_MOST_CANDIDATES], count):
            if rows.n_unique(keys) <= most and _part(keys, rows, clash):
                return list(keys)
    return []


def check_is_one_track(rows: pl.DataFrame, name: str) -> None:
    """Refuses rows that hold several tracks, with nothing to tell them apart."""
    # Files that were joined end to end each sweep a chromosome once.
    steps_back = (pl.col("start") <= pl.col("start").shift()).fill_null(False)
    rows = rows.unique(maintain_order=True).with_columns(sweep=steps_back.cum_sum().over("chrom"))
    rows = rows.sort(PLACE)
    if (clash := _common_clash(rows.select(PLACE))) is None:
        return
    has_long_sweeps = rows.n_unique(["chrom", "sweep"]) * _LEAST_ROWS_OF_A_SWEEP <= rows.height
    is_joined = has_long_sweeps and _part(["sweep"], rows, clash)
    # An array may have each probe several times.
    are_probes = (rows["end"] - rows["start"] <= 1).all()
    if is_joined or (clash is not _overlaps and not are_probes):
        chrom, start, end = rows.filter(clash(())).select(PLACE).row(0)
        raise InputError(
            f"{name}: lists many bins twice or more with different values, as at "
            f"{chrom}:{start}-{end}, so it holds several tracks. Add a column that names each "
            "row's track, or give a file for each."
        )


def _overlaps(keys: Sequence[str]) -> pl.Expr:
    reach = pl.col("end").cum_max().shift().over("chrom", *keys)
    # Neighbours that were counted from 1 may seem to share a base.
    return (pl.col("start") + 1 < reach).fill_null(False)


def _common_clash(places: pl.DataFrame) -> _Clash | None:
    """How many rows share their place, if they do: exactly, or else by overlap."""

    def repeats(keys: Sequence[str]) -> pl.Expr:
        return ~pl.struct(*places.columns, *keys).is_first_distinct()

    for clash in (repeats, _overlaps) if places.columns == PLACE else (repeats,):
        if places.select(clash(()).sum()).item() > _MOST_STRAY_SHARE * places.height:
            return clash
    return None


def _part(keys: Sequence[str], rows: pl.DataFrame, clash: _Clash) -> bool:
    """Whether nearly all the rows that clash differ in these keys."""
    before, after = rows.select(before=clash(()).sum(), after=clash(keys).sum()).row(0)
    return bool(after <= _MOST_STRAY_SHARE * before)


def _depth(rows: pl.DataFrame, place: list[str]) -> int:
    """The most rows that share a place. Of intervals: those that have started but not ended."""
    if place != PLACE:
        return int(rows.select(pl.len().over(place).max()).item())
    started, ended = (
        pl.col(edge).sort().search_sorted(pl.col("start"), "right") for edge in ("start", "end")
    )
    return int(rows.select((started - ended).over("chrom").max()).item())
