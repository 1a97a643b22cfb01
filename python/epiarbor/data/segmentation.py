"""A division of the genome into numbered states, from a states folder, a frame or any BED."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import unify
from epiarbor.genome.overlaps import CHROMOSOME_STRIDE, Spans, chromosome_names, on_axis
from epiarbor.io.folder import Summary, reading
from epiarbor.io.intervals import IntervalTable, open_intervals
from epiarbor.io.regions.labels import block_labels, gff_labels, is_expanded
from epiarbor.io.regions.state_names import are_phases, number_states
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.parquet import read_parquet
from epiarbor.io.tables.reader import Table, TableLike, is_path
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Ints, UInts32
from epiarbor.runtime.errors import InputError

MAX_STATES = 500
DEFAULT_BIN_SIZE = 50_000
_STATES_BED_FIELDS = 9
_NO_STATE = (".", "NA", "NaN", "nan")


@dataclass(frozen=True, repr=False, eq=False)
class Segmentation:
    """Stretches of the genome, each in one state."""

    runs: pl.DataFrame
    """`chrom`, `start`, `end` and `state`: sorted, disjoint, and merged where they touch."""
    states: pl.DataFrame
    """`state`, `state_name`, `state_bp` and `state_bins`, for each state that has a run."""
    bin_size: int
    ordered: bool
    """Whether the numbers are known to run from early to late, so that their mean has a meaning."""
    name: str
    entries: tuple[ledger.Entry, ...] = ()
    """How it was read, for the account of an analysis that is given it."""

    def __repr__(self) -> str:
        return f"Segmentation({self.states.height} states, {self.runs.height:,} runs)"

    @cached_property
    def chromosomes(self) -> tuple[str, ...]:
        return tuple(self.runs["chrom"].unique(maintain_order=True).cast(pl.String))

    @cached_property
    def spans(self) -> Spans:
        """The runs on the axis of `chromosomes`."""
        return on_axis(self.runs, self.chromosomes)

    @cached_property
    def state_rows(self) -> UInts32:
        """Each run's row in `states`."""
        return np.searchsorted(self.states["state"], self.runs["state"]).astype(np.uint32)

    def check_ordered(self) -> None:
        """Raises unless a mean of state numbers has a meaning."""
        if not self.ordered:
            raise InputError(
                f"{self.name}: the states' names do not say which is earliest. List them from "
                f"early to late, as in --order {','.join(self.states['state_name'][:6])}."
            )

    def overlaps(self, intervals: pl.DataFrame) -> pl.DataFrame:
        """`row`, `state` and `bases`, for each interval and each run that it shares bases with."""
        rows, runs, bases = _core.overlaps.pairs(on_axis(intervals, self.chromosomes), self.spans)
        return pl.DataFrame({"row": rows, "state": self.runs["state"].gather(runs), "bases": bases})


@runtime_checkable
class FittedStates(Protocol):
    """What a segmentation needs of a `StatesResult`."""

    @property
    def summary(self) -> Summary: ...

    @property
    def bins(self) -> pl.DataFrame: ...


SegmentationLike = Segmentation | FittedStates | TableLike


def read_segmentation(
    source: SegmentationLike, bin_size: int | None = None, order: Sequence[str] | None = None
) -> Segmentation:
    """Reads a division of the genome into states.

    Args:
        source: A states or switches folder or result; a BED or frame whose name column holds
            the state; ChromHMM's expanded BED; or a GFF with the state as its type or `Name`.
        bin_size: By default the largest that all rows are made of.
        order: The states' names from early to late, where the names do not tell.

    Returns:
        The segmentation: `runs` (`chrom`, `start`, `end`, `state`) and `states` (`state`,
        `state_name`, `state_bp`, `state_bins`).

    Raises:
        InputError: If a base has two states, or there are more than 500.

    Example:
        >>> rows = {"chrom": "1", "start": [0, 50], "end": [50, 80], "name": ["late", "early"]}
        >>> ea.read_segmentation(pl.DataFrame(rows)).runs["state"].to_list()
        [2, 1]
    """
    if bin_size is not None and not 0 < bin_size < CHROMOSOME_STRIDE:
        raise InputError(f"--bin must be a positive number of bases, not {bin_size}.")
    if isinstance(source, Segmentation):
        if bin_size is not None or order is not None:
            raise InputError("give bin_size and order when the segmentation is first read.")
        ledger.add(source.entries)
        return source
    with ledger.recording() as entries:
        segmentation = _read(*_rows_in(source), bin_size, order)
    return replace(segmentation, entries=tuple(entries))


def _rows_in(source: FittedStates | TableLike) -> tuple[TableLike, str]:
    """The table of a segmentation's rows, and its name if it is a frame."""
    if isinstance(source, FittedStates):
        return _with_names(source.bins, source.summary["states"]), "the segmentation"
    if not is_path(source) or not Path(source).is_dir():
        return source, "the segmentation"
    with reading(source, "states", "decode", "switches", "zones") as folder:
        bins = read_parquet(folder.path / "bins.parquet", ["chrom", "start", "end", "state"])
        return _with_names(bins, folder.summary["states"]), str(source)


def _with_names(bins: pl.DataFrame, states: list[dict[str, object]]) -> pl.DataFrame:
    names = {state["number"]: state["name"] for state in states}
    state_name = pl.col("state").replace_strict(names, return_dtype=pl.String)
    return bins.select("chrom", "start", "end", "state", state_name=state_name)


def _read(
    source: TableLike, name: str, bin_size: int | None, order: Sequence[str] | None
) -> Segmentation:
    intervals = open_intervals(source, frame_name=name)
    table = intervals.table
    rows, where = _labelled_rows(intervals, order)
    ledger.read_as(table.name, f"segmentation, with the state in {where}", rows.height)
    rows = rows.drop_nulls().with_columns(pl.col("state_name").cast(pl.String))
    rows = rows.filter(pl.col("start") < pl.col("end"), ~pl.col("state_name").is_in(_NO_STATE))
    ledger.kept(table.name, "with a state", rows.height)
    names = rows["state_name"].unique().sort().to_list()
    if not 0 < len(names) <= MAX_STATES:
        raise InputError(
            f"{table.name}: has {len(names):,} states, but a segmentation has 1 to {MAX_STATES}. "
            f"Does {where} hold the state?"
        )
    if order is None and "state" not in rows and are_phases(names):
        rows = _numbered_by_score(rows, intervals)
    ordered = True
    if "state" not in rows:
        numbers, ordered = number_states(names, order, table.name)
        rows = rows.with_columns(state=pl.col("state_name").replace_strict(numbers))
    elif not rows["state"].n_unique() == len(names) == rows.n_unique(["state", "state_name"]):
        raise InputError(f"{table.name}: each state must have one number and one name.")
    elif not rows["state"].is_between(1, 10 * MAX_STATES).all():
        raise InputError(f"{table.name}: states must be numbered from 1.")
    bin_size = bin_size or _grid(rows)
    runs = _merged(rows, table)
    lengths = pl.col("end") - pl.col("start")
    sizes = runs.group_by("state").agg(
        state_bp=lengths.sum(), state_bins=((lengths + bin_size - 1) // bin_size).sum()
    )
    states = rows.select("state", "state_name").unique().join(sizes, "state").sort("state")
    return Segmentation(runs, states, bin_size, ordered, table.name)


def _labelled_rows(
    intervals: IntervalTable, order: Sequence[str] | None
) -> tuple[pl.DataFrame, str]:
    """`row`, the coordinates, `state_name` and perhaps `state`; and where the names stand."""
    table = intervals.table
    if is_expanded(intervals):
        # ChromHMM pins each row to its chromosome's ends by blocks of one base.
        blocks = block_labels(intervals).filter(pl.col("end") - pl.col("start") > 1)
        return blocks.rename({"label": "state_name"}), "column 4"
    if intervals.format.name == "gff" and table.header is None:
        rows = gff_labels(intervals).rename({"label": "state_name"})
        return rows.with_row_index("row"), "the type or Name"
    number, label = table.find("state"), table.find("state_name", "state", "name", "label")
    if label is None:
        label = max(intervals.chrom, intervals.end or intervals.start) + 1
    if label >= table.width:
        raise InputError(f"{table.name}: a segmentation needs the state in its fourth column.")
    columns = {"state_name": Column(label, "label")}
    if number is not None and number != label and order is None:
        columns["state"] = Column(number, "integer")
    return intervals.read(columns).with_row_index("row"), f"column {label + 1}"


def _numbered_by_score(rows: pl.DataFrame, intervals: IntervalTable) -> pl.DataFrame:
    """`states.bed` has each state's number as its score, since Dyn and Mid states interleave."""
    table = intervals.table
    if table.header is not None or table.width != _STATES_BED_FIELDS:
        return rows
    scores = table.read({"state": Column(4)})["state"].cast(pl.Int64, strict=False)
    numbered = rows.with_columns(scores.gather(rows["row"]))
    pairs = numbered.select("state", "state_name").unique()
    is_one_to_one = all(column.is_unique().all() for column in pairs)
    are_numbers = pairs["state"].is_between(1, MAX_STATES).fill_null(False).all()
    return numbered if is_one_to_one and are_numbers else rows


def _grid(rows: pl.DataFrame) -> int:
    """The bin size that the rows were made with. A chromosome's last bin may be cut short."""
    inner = rows.filter(pl.col("end") < pl.col("end").max().over("chrom"))
    lengths = inner["end"] - inner["start"]
    size = int(np.gcd.reduce(lengths.to_numpy()))
    return size if size > 1 else DEFAULT_BIN_SIZE


def _merged(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    chromosomes = unify([chromosome_names(rows)])
    starts, ends = on_axis(rows, chromosomes)
    by_start = np.argsort(starts, kind="stable")
    starts, reach = starts[by_start], np.maximum.accumulate(ends[by_start])
    states: Ints = rows["state"].to_numpy()[by_start]
    changes = states[1:] != states[:-1]
    if (clashes := changes & (starts[1:] < reach[:-1])).any():
        clash = clashes.argmax()
        row, other = (
            rows["row"][int(by_start[at])] for at in (clash + 1, reach.searchsorted(reach[clash]))
        )
        raise table.error(
            row, f"overlaps {table.place(other)}, which has another state. A base has one state."
        )
    firsts = np.flatnonzero(np.r_[True, changes | (starts[1:] > reach[:-1])])
    codes, run_starts = np.divmod(starts[firsts], CHROMOSOME_STRIDE)
    return pl.DataFrame(
        {
            "chrom": pl.Series(chromosomes, dtype=pl.Enum(chromosomes)).gather(codes - 1),
            "start": run_starts,
            "end": reach[np.r_[firsts[1:], len(starts)] - 1] % CHROMOSOME_STRIDE,
            "state": states[firsts],
        }
    )
