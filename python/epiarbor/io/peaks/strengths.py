"""Chooses what ranks a library's peaks. A column's name or place suggests it; its values decide."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import polars as pl

from epiarbor.io.intervals import IntervalTable
from epiarbor.io.layouts import Scale, Strength, StrengthKind
from epiarbor.io.tables.cells import Column, is_number, whole_number
from epiarbor.io.tables.reader import Table
from epiarbor.runtime.arrays import Floats, Floats32
from epiarbor.runtime.errors import InputError

KIND_COLUMN = "strength_kind"


def _logs(*statistics: str) -> tuple[str, ...]:
    """R turns the heading -log10(pvalue) into X.log10.pvalue."""
    prefixes = ("-log10", "X.log10", "neglog10", "minuslog10", "-log")
    return tuple(prefix + name for name in statistics for prefix in prefixes)


_HEADINGS: tuple[tuple[StrengthKind, Scale, tuple[str, ...]], ...] = (
    ("pvalue", "log", _logs("pvalue", "pval", "p")),
    ("pvalue", "phred", ("-10*log10(pvalue)", "X.10.log10.pvalue.")),
    ("pvalue", "log or probability", ("pvalue", "pval", "p")),
    ("pvalue", "probability", ("p-value vs Control", "p-value vs Local")),
    ("qvalue", "log", _logs("qvalue", "qval", "q", "fdr")),
    ("qvalue", "log or probability", ("qvalue", "qval", "q")),
    ("qvalue", "probability", ("fdr", "padj")),
    ("signal", "as is", ("signalValue", "signal", "fold_enrichment", "enrichment", "strength")),
    ("score", "as is", ("score", "Normalized Tag Count", "findPeaks Score", "Peak Score")),
)
_IN_WORDS = {"pvalue": "p-value", "qvalue": "q-value", "signal": "signal", "score": "score"}

# The rows on which a column is held against the coordinates.
_HEAD_ROWS, _TELLING_ROWS = 500, 4
_NEARLY_ALL = 0.9
# Scores that were scaled to a maximum of 1 do not get this small, and all p-values of peaks are.
_SURELY_A_PROBABILITY, _LARGEST_PROBABILITY = 1e-5, 0.1
# A statistic is saturated if its extreme value is that of this share of the peaks.
_SATURATED = 0.01
_SMALLEST_PROBABILITY = 5e-324


@dataclass(frozen=True)
class Stated:
    """What a sheet or an option says of a peak file."""

    format: str | None = None
    score_column: int | None = None
    """Counted from 1. With 0, nothing ranks the peaks."""
    lower_is_better: bool | None = None


@dataclass(frozen=True)
class Ranking:
    """The strength of each row: higher is stronger, and p- and q-values are held as -log10."""

    values: Floats32
    kind: StrengthKind
    description: str
    is_assumed: bool = False
    """Whether only custom says that higher is stronger."""


def read_ranked(intervals: IntervalTable, stated: Stated) -> tuple[pl.DataFrame, Ranking | None]:
    """A table's coordinates, and their ranking by the best column that really is a strength."""
    table = intervals.table
    candidates = _candidates(intervals, stated)
    if not candidates:
        return intervals.read(), None
    first = candidates[0]
    frame = intervals.read({first.kind: Column(first.column, "number")})

    def rankings() -> Iterator[Ranking]:
        others = None
        for place, strength in enumerate(candidates):
            if place == 1:
                others = _read_others(table, candidates[1:])
            cells = frame[first.kind] if others is None else others[place - 1]
            if ranking := _ranking(cells.to_numpy(), strength, frame, table, stated):
                yield ranking

    usable = rankings()
    best = next(usable, None)
    if best is not None and not _is_own_export(table) and _is_saturated(best):
        best = _with_ties_broken(best, list(usable))
    frame.drop_in_place(first.kind)
    return frame, best


def _read_others(table: Table, strengths: list[Strength]) -> list[pl.Series]:
    columns = {
        f"{each.kind} in column {each.column + 1}": Column(each.column, "number")
        for each in strengths
    }
    return table.read(columns).get_columns()


def _is_own_export(table: Table) -> bool:
    return table.find(KIND_COLUMN) is not None and table.find("strength") is not None


def _candidates(intervals: IntervalTable, stated: Stated) -> list[Strength]:
    """The columns that may rank the table's peaks, best first."""
    table, layout = intervals.table, intervals.format
    if _is_own_export(table):
        kinds, place = table.find(KIND_COLUMN) or 0, table.find("strength") or 0
        named = [row[kinds] for row in table.sample[:1] if kinds < len(row)]
        return [Strength(kind, place) for kind in get_args(StrengthKind) if kind in named]
    found = [
        Strength(kind, column, scale)
        for kind, scale, names in _HEADINGS
        if (column := table.find(*names)) is not None
    ]
    # Under a header, only the fixed ENCODE layouts say what an unknown column holds.
    if not found and (table.header is None or len(layout.strengths) >= 4):
        found = [each for each in layout.strengths if each.column < table.width]
        if layout.name == "bed5" and stated.format is None and not _has_names(table):
            found = []
    if stated.score_column is None:
        return found
    if stated.score_column > table.width:
        raise InputError(
            f"{table.name}: has {table.width} columns, but the sheet ranks it by column "
            f"{stated.score_column}."
        )
    column = stated.score_column - 1
    known = [each for each in found if each.column == column]
    return known or ([Strength("score", column)] if stated.score_column else [])


def _has_names(table: Table) -> bool:
    """Whether the fourth column names or places the peaks, so that the fifth is BED's score.

    After a measurement, the fifth could be anything, such as the reads of the control.
    """
    rows = [row for row in table.sample if len(row) >= 5]
    names = [row[3] for row in rows]
    if not all(map(is_number, names)) or len(set(names)) == 1:
        return True
    if all(len(row) > 5 and row[5] in ("+", "-", ".", "*") for row in rows):
        return True
    starts, ends, numbers = (
        np.array([whole_number(row[column]) for row in rows], float) for column in (1, 2, 3)
    )
    return _is_bookkeeping(numbers, starts, ends) or bool((np.diff(numbers) == 1).all())


def _ranking(
    values: Floats, strength: Strength, frame: pl.DataFrame, table: Table, stated: Stated
) -> Ranking | None:
    """The column as a strength, or None if its values are none."""
    if not len(values):
        return None
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    heading = table.header[strength.column] if table.header else ""
    place = f"column {heading!r}" if heading else f"column {strength.column + 1}"
    kind, scale = strength.kind, strength.scale
    is_guess = table.source is not None and stated.score_column is None
    is_guess = is_guess and not _is_own_export(table)

    if scale in ("log", "phred") and highest <= 0 and lowest not in (highest, -1):
        values, lowest, highest = -values, -highest, -lowest  # log10(p) without the minus.
    # Callers write -1 or 0 for a statistic that they do not compute.
    if not highest > 0 and not (scale == "probability" and highest == 0):
        return None
    if lowest == highest and kind != "pvalue":
        return None
    if is_guess and scale in ("as is", "log or probability") and _keeps_books(values, frame):
        return None

    if scale == "probability" and heading.endswith(("%", "%)", "...")):
        values, highest = values / 100, highest / 100
    if scale == "probability" and highest > 1:
        return None
    if scale == "log or probability":
        is_raw = highest <= 1 and not _rises_with_signal(values, table, strength)
        scale = "probability" if is_raw else "log"
    if scale == "as is" and stated.lower_is_better is not False:
        is_fraction = lowest >= 0 and highest <= 1
        if stated.lower_is_better and not is_fraction:
            return Ranking(_as_strengths(-values), kind, f"{place}, lowest first")
        is_vetted = is_guess and stated.format is None
        if is_fraction and (
            stated.lower_is_better or (is_vetted and _are_probabilities(values, table, place))
        ):
            kind, scale = "pvalue", "probability"

    if scale == "probability":
        given = np.where(values < 0, np.nan, values)
        values = 0 - np.log10(np.maximum(given, _SMALLEST_PROBABILITY))
    elif scale == "phred":
        values = values / 10
    form = {"probability": "raw ", "log": "-log10 ", "phred": "-10 log10 "}.get(scale, "")
    # A format's own signal is enrichment. A score, or bedGraph's bare value, could be anything.
    is_bare = kind == "score" or (not heading and table.width == 4)
    is_assumed = is_guess and scale == "as is" and is_bare and stated == Stated()
    return Ranking(_as_strengths(values), kind, f"{form}{_IN_WORDS[kind]} in {place}", is_assumed)


def _as_strengths(values: Floats) -> Floats32:
    with np.errstate(over="ignore"):
        strengths = values.astype(np.float32)
    return np.fmax(strengths, -np.inf, out=strengths)


def _are_whole(values: Floats) -> bool:
    return bool(((values == np.floor(values)) & (abs(values) < 2**53)).all())


def _keeps_books(values: Floats, frame: pl.DataFrame) -> bool:
    """Whether the first rows show a column to hold serial numbers or positions."""
    values = values[:_HEAD_ROWS]
    if not _are_whole(values):
        return False
    head = frame.head(_HEAD_ROWS)
    starts, ends = head["start"].to_numpy(), head["end"].to_numpy()
    codes = head["chrom"].to_physical().to_numpy()
    order = np.lexsort((starts, codes))
    # Serial numbers grow along each chromosome, also after peaks were filtered or sorted.
    steps = np.diff(values[order])[np.diff(codes[order]) == 0]
    if len(steps) >= 5 * _TELLING_ROWS and (steps > 0).mean() >= _NEARLY_ALL:
        return True
    return _is_bookkeeping(values, starts, ends)


def _is_bookkeeping(values: Floats, starts: Floats, ends: Floats) -> bool:
    """Whether a column numbers the rows, or repeats what the coordinates say."""
    if len(values) < _TELLING_ROWS or not _are_whole(values):
        return False
    lengths = ends - starts
    is_serial = np.diff(values) == 1
    is_summit = (starts <= values) & (values <= ends)
    is_length = abs(values - lengths) <= 1
    if max(is_serial.mean(), is_summit.mean(), is_length.mean()) >= _NEARLY_ALL:
        return True
    if len(values) < 5 * _TELLING_ROWS:
        return False
    # A summit's distance from the start grows with the length, of which it is about half.
    if not ((values >= 0) & (values <= lengths)).all() or not values.std() * lengths.std():
        return False
    is_central = abs(values.sum() / lengths.sum() - 0.5) < 0.1
    return bool(is_central and np.corrcoef(values, lengths)[0, 1] > 4 / np.sqrt(len(values)))


def _are_probabilities(values: Floats, table: Table, place: str) -> bool:
    """Whether scores between 0 and 1 are p-values. Refuses those that could be either."""
    positive = values[values > 0]
    if np.median(positive) > _LARGEST_PROBABILITY:
        return False
    if positive.min() <= _SURELY_A_PROBABILITY:
        return True
    if positive.max() > _LARGEST_PROBABILITY:
        return False
    raise InputError(
        f"{table.name}: {place} lies between {positive.min():.2g} and {positive.max():.2g}, so it "
        "may hold p-values or a signal. Say which in a sheet, with a column lower_is_better of "
        "TRUE or FALSE, or take it as a signal with --format bed5 or --format bedgraph."
    )


def _rises_with_signal(values: Floats, table: Table, strength: Strength) -> bool:
    """In a weak library, -log10 q stays below 1. Unlike a raw q, it rises with the signal."""
    if strength.kind != "qvalue" or (table.header is None and strength.column < 8):
        return False
    signal = table.find("signalValue", "signal") if table.header else strength.column - 2
    if signal is None or len(values) < 5 * _TELLING_ROWS:
        return False
    signals = table.read({"signal": Column(signal, "number")}).to_series()
    pairs = pl.DataFrame({"q": values, "signal": signals})
    return bool(0.5 < pairs.select(pl.corr("q", "signal", method="spearman")).item() <= 1)


def _is_saturated(ranking: Ranking) -> bool:
    """Whether many peaks tie at a cap. Callers also round the weakest q-values up to 1."""
    values = ranking.values
    extremes = [values.max(), values.min()] if ranking.kind == "qvalue" else [values.max()]
    ties = max(np.count_nonzero(values == extreme) for extreme in extremes)
    return bool(ties > max(1, _SATURATED * len(values)))


def _with_ties_broken(best: Ranking, others: list[Ranking]) -> Ranking:
    """Lowers tied values by the smallest steps of a float32, in the order of the other columns."""
    if not others:
        return best
    columns = np.array([each.values for each in (best, *others)])
    order = np.lexsort(columns[::-1])
    order = order[best.values[order] > -np.inf]
    ordered = columns[:, order]
    steps = np.cumsum(np.r_[False, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)])
    # Floats of one sign have the order of their bits.
    bits = np.abs(ordered[0]).view(np.int32) * np.sign(ordered[0]).astype(np.int64)
    bits = np.minimum.accumulate((bits - steps)[::-1])[::-1] + steps
    values = best.values.copy()
    values[order] = np.copysign(np.abs(bits).astype(np.int32).view(np.float32), bits)
    if np.array_equal(values, best.values):
        return best
    return replace(
        best, values=values, description=f"{best.description}, then {others[0].description}"
    )
