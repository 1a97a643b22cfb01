"""Tables that hold the peaks of many libraries: nf-core's, `matrix.parquet`, and frames."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.io.intervals import IntervalTable, open_intervals
from epiarbor.io.peaks.matrix_files import COORDINATES, MATRIX, RANKS, parse_ranking
from epiarbor.io.peaks.strengths import KIND_COLUMN, Stated, read_ranked
from epiarbor.io.sheets import SHEET, Sheet, check_distinct, sample_table, samples_of_rows
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.parquet import read_parquet
from epiarbor.io.tables.reader import is_path
from epiarbor.io.tables.text import Text
from epiarbor.io.tables.tsv import read_samples
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_NF_CORE_SUFFIX = ".bool"
_OF_A_SAMPLE = ("cell_type", "group")


def expand_consensus(sheet: Sheet) -> Sheet:
    """If the only input holds many libraries, a sheet with a frame of peaks for each."""
    if len(sheet.inputs) != 1 or sheet.source is not None:
        return sheet
    (only,) = sheet.inputs
    if is_path(only) and os.fspath(only).lower().endswith(".parquet"):
        return _from_parquet(Path(only))
    if isinstance(only, pl.DataFrame) and pl.Boolean in only.dtypes:
        presence = only.select(pl.col(pl.Boolean))
        return Sheet(sample_table(presence.columns), _frames(only, presence))
    if isinstance(only, pl.DataFrame) and "sample" in only and only.height:
        if only["sample"].has_nulls():
            row = only["sample"].is_null().arg_max()
            raise InputError(f"the frame, row {row}: sample is missing.")
        return _from_long(only)
    if isinstance(only, Text):
        try:
            intervals = open_intervals(only)
        except InputError as error:
            raise InputError(f"{error} If it is a sheet, it needs {SHEET.expected}.") from None
        if any(name.endswith(_NF_CORE_SUFFIX) for name in intervals.table.header or ()):
            return _from_nf_core(intervals)
        if intervals.table.find("sample") is not None:
            return _from_long_file(intervals) or sheet
    return sheet


def _frames(table: pl.DataFrame, presence: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
    coordinates = table.drop(presence.columns)
    return tuple(coordinates.filter(column) for column in presence)


def _from_long(table: pl.DataFrame) -> Sheet:
    """A row a peak, as `Peaks.to_polars` gives."""
    labels = table.select(name for name in ("sample", *_OF_A_SAMPLE) if name in table)
    return Sheet(samples_of_rows(labels), tuple(table.partition_by("sample")))


def _from_long_file(intervals: IntervalTable) -> Sheet | None:
    table = intervals.table
    columns = {"sample": Column(table.find("sample") or 0, required=True)}
    for name in _OF_A_SAMPLE:
        if (place := table.find(name)) is not None:
            columns[name] = Column(place)
    kinds, strengths = table.find(KIND_COLUMN), table.find("strength")
    if kinds is not None and strengths is not None:
        columns |= {KIND_COLUMN: Column(kinds), "strength": Column(strengths, "number")}
        peaks, ranked_by = intervals.read(columns), None
    else:
        peaks, ranking = read_ranked(intervals, Stated())
        peaks = peaks.hstack(table.read(columns))
        ranked_by = ranking.description if ranking else None
        if ranking:
            peaks = peaks.with_columns(
                pl.lit(ranking.kind).alias(KIND_COLUMN), strength=ranking.values
            )
    if peaks["sample"].n_unique() < 2:
        return None
    ledger.read_as(table.name, "peaks of several samples", peaks.height, ranked_by)
    return replace(_from_long(peaks), source=table.source)


def _from_parquet(path: Path) -> Sheet:
    source, table = str(path), read_parquet(path)
    presence = table.select(pl.col(pl.Boolean))
    if not presence.width or not set(COORDINATES) <= set(table.columns):
        raise InputError(
            f"{path}: needs the columns chrom, start, end and a Boolean one a library."
        )
    ledger.read_as(source, "presence matrix", table.height)
    # A result's matrix brings along the ranks and the groups that are stored beside it.
    ranks, listed = path.parent / RANKS, path.parent / "tables" / "samples.tsv"
    samples = read_samples(listed) if path.name == MATRIX and listed.is_file() else None
    if samples is None or samples["sample"].to_list() != presence.columns:
        samples = sample_table(presence.columns)
    if path.name != MATRIX or not ranks.is_file():
        return Sheet(samples, _frames(table, presence), source)
    ranking = parse_ranking(read_parquet(ranks), str(ranks), presence)
    coordinates = table.select(COORDINATES)
    ranked = (coordinates[rows].with_columns(score=np.arange(len(rows), 0, -1)) for rows in ranking)
    return Sheet(samples, tuple(ranked), source)


def _from_nf_core(intervals: IntervalTable) -> Sheet:
    table = intervals.table
    places = {name: place for place, name in enumerate(table.header or ())}
    check_distinct(name for name in table.header or () if name.endswith(_NF_CORE_SUFFIX))
    calls = table.read_truths(
        {name: places[name] for name in places if name.endswith(_NF_CORE_SUFFIX)}
    )
    stems = [name.removesuffix(_NF_CORE_SUFFIX) for name in calls.columns]
    pvalues = [f"{stem}.pval" for stem in stems]
    cells = intervals.read({name: Column(places[name]) for name in pvalues if name in places})
    ledger.read_as(table.name, "nf-core consensus table", cells.height)
    frames = []
    for name, is_called in zip(pvalues, calls, strict=True):
        columns = [pl.col(*COORDINATES)]
        if name in cells:
            # Several peaks of one library in a region are listed with semicolons.
            listed = pl.col(name).str.split(";").cast(pl.List(pl.Float64), strict=False)
            columns.append(listed.list.max().alias("-log10(pvalue)"))
        frames.append(cells.filter(is_called).select(columns))
    return Sheet(sample_table(stems), tuple(frames), table.source)
