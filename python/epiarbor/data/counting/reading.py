"""Recognises and opens every kind of input that holds counts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import polars as pl

from epiarbor.data.counting.cells import Grouping, sum_cells
from epiarbor.data.counting.fragments import count_fragments
from epiarbor.data.counting.tables import counts_in
from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import ValueKind, Values
from epiarbor.io.counts import hdf5
from epiarbor.io.counts.annotated import AnnData, CellsInMemory
from epiarbor.io.counts.cells import CellMatrix
from epiarbor.io.counts.fragments import first_barcode
from epiarbor.io.counts.market import MarketFolder, is_market
from epiarbor.io.counts.streams import head_of
from epiarbor.io.counts.tables import EXPECTED, CellsInTable, find_count_table, is_count_table
from epiarbor.io.intervals import open_intervals
from epiarbor.io.sheets import SHEET, SamplesLike, lone_text, read_sheet, without
from epiarbor.io.tables.parquet import read_parquet
from epiarbor.io.tables.reader import (
    FrameTable,
    Table,
    TableLike,
    find_table,
    is_frame,
    is_path,
    to_frame,
)
from epiarbor.io.tables.text import PathLike, Text
from epiarbor.runtime import forking, ledger, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located
from epiarbor.runtime.threads import limits_threads

CountsLike = SamplesLike | AnnData
"""A table, a matrix of cells, fragments files, or a sheet of tracks."""

_has_bases = re.compile(r"[ACGT]{12}").search
_is_wide = re.compile(rb"(?m)^[^#\n\t,; ]*([\t,; ][^\n\t,; ]*){9}").search


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The keywords of `read_counts`."""

    groups: TableLike | None = None
    cells: TableLike | None = None
    group_by: str | None = None
    replicate_by: str | None = None
    min_cells: int | None = None
    layer: str | None = None
    regions: TableLike | None = None
    values: ValueKind | None = None
    mark: str | None = None
    drop: Sequence[str] = ()
    seed: int = 0
    default_regions: pl.DataFrame | None = None
    """For fragments and bigWig files without `regions`: those of the tree to place them on."""

    @property
    def asks_for_counts(self) -> bool:
        """Whether any keyword is given that only counts take."""
        return any(name != "mark" for name in self._given())

    def allow(self, given: str, *allowed: str) -> None:
        """Refuses the keywords that cannot apply to a kind of input."""
        unused = [name for name in self._given() if name not in (*allowed, "values")]
        if unused:
            raise InputError(f"--{unused[0].replace('_', '-')} cannot apply to {given}.")

    def grouping(self, given: str, *allowed: str) -> Grouping:
        """How to sum the cells of an input, which takes the `allowed` keywords too."""
        self.allow(given, "cells", "group_by", "replicate_by", "min_cells", *allowed)
        if self.group_by is None:
            raise InputError(
                f"the cells of {given} must be summed into cell types. Name the column of cell "
                "types with --group-by, and give --cells if that is in a table of its own."
            )
        grouping = Grouping(self.group_by, self.cells, self.replicate_by, seed=self.seed)
        return grouping if self.min_cells is None else replace(grouping, min_cells=self.min_cells)

    def _given(self) -> list[str]:
        named = (name for name, value in vars(self).items() if value is not None)
        return [name for name in named if name not in ("drop", "seed", "default_regions")]


@limits_threads
def read_counts(
    source: CountsLike,
    *,
    groups: TableLike | None = None,
    cells: TableLike | None = None,
    group_by: str | None = None,
    replicate_by: str | None = None,
    min_cells: int | None = None,
    layer: str | None = None,
    regions: TableLike | None = None,
    values: ValueKind | None = None,
    mark: str | None = None,
    drop: Iterable[str] = (),
    seed: int = 0,
    threads: int | None = None,
) -> Counts:
    """Reads samples by regions from a table, single cells, fragments, or tracks of signal.

    Cells are summed into two random halves for each cell type, or into a sample for each value
    of `replicate_by`. A fragment counts at its first and at its last base. A track gives its mean
    over a region, where a base without a value is 0.

    Args:
        source: A table with a row a region, as a file or frame; an `AnnData`, `.h5ad` file, 10x
            `.h5` file or Matrix Market folder; fragments files; or a sheet or list of bigWig or
            bedGraph files.
        groups: For a table, its samples' cell types: the columns `sample` and `cell_type`.
        cells: A table with a row a cell, and its barcode in the column `barcode` or the first.
        group_by: The column of cell types, in `cells` or else in the AnnData's `obs`.
        replicate_by: The column of donors or samples, which become biological replicates.
        min_cells: Groups of fewer cells are left out and listed in `notes`. The default is 10.
        layer: The AnnData's layer of raw counts, or `X`. The default is the layer `counts` if
            there is one, and else `X`.
        regions: The regions in which to count fragments or average signal. Without them,
            fragments are counted in tiles of 500 bases.
        values: What the numbers are, where they would be mistaken: see `Counts.kind`.
        mark: The mark to use, if a sheet has several.
        drop: Samples to leave out.
        seed: Seeds the split into halves.
        threads: Threads to use; by default all permitted cores.

    Returns:
        The counts, with regions in the order of the input.

    Raises:
        InputError: An input cannot be read, barcodes or sample names do not match, or a keyword
            cannot apply to this kind of input.

    Example:
        >>> folder = "data/lineages/single_cell_blood"
        >>> counts = ea.read_counts(folder, cells=f"{folder}/cells.tsv", group_by="cell_type")
        >>> counts.by_cell_type()
        Counts(7 samples x 35,983 regions, counts)
    """
    reading = Reading(
        groups=groups,
        cells=cells,
        group_by=group_by,
        replicate_by=replicate_by,
        min_cells=min_cells,
        layer=layer,
        regions=regions,
        values=values,
        mark=mark,
        drop=[drop] if isinstance(drop, str) else list(drop),
        seed=seed,
    )
    found = counts_or_input(source, reading, insist=True)
    if not isinstance(found, Counts):
        name = found.source.name if isinstance(found, Text) else "the input"
        raise InputError(f"{name}: expected {EXPECTED}. Tracks of signal need --regions.")
    return found


def counts_or_input(
    source: CountsLike, reading: Reading, insist: bool = False
) -> Counts | SamplesLike:
    """The counts of an input that holds some, and else the input, for another reader.

    A lone text file comes back as its text, because a pipe can be read only once. Without
    `insist`, a table that may be one library's peaks is left for the reader of peaks.
    """
    forking.before_polars()
    if reading.values not in (None, *get_args(ValueKind)):
        raise InputError(f"--values must be one of {', '.join(get_args(ValueKind))}.")
    with ledger.recording() as entries:
        found = _found(source, reading, insist or reading.asks_for_counts)
    if not isinstance(found, Counts):
        if reading.asks_for_counts:
            reading.allow("this input, which is no table of counts or matrix of cells", "mark")
        return found
    stated = Values(found.values.array, reading.values or found.kind)
    stated.check(found.name)
    return replace(found, values=stated, entries=tuple(entries))


def _found(source: CountsLike, reading: Reading, insist: bool) -> Counts | SamplesLike:
    if isinstance(source, AnnData):
        grouping = reading.grouping("an AnnData", "layer")
        return _without(sum_cells(CellsInMemory(source, reading.layer), grouping), reading)
    paths = _paths(source)
    if paths and (counts := _of_cell_files(paths, reading)):
        return _without(counts, reading)
    if reading.regions is not None:
        return _of_signal(source, reading.regions, reading)
    if paths and (text := lone_text(paths)):
        source = text
    table = _table(source, paths)
    if table is None or not (insist or is_count_table(table)):
        return source
    progress.step("Reading the counts")
    if reading.group_by is not None and reading.cells is not None:
        return _without(sum_cells(CellsInTable(table), reading.grouping("a table")), reading)
    reading.allow("a table of samples, whose cell types come from --groups", "groups")
    return counts_in(table, reading.groups, list(reading.drop), reading.values)


def _paths(source: object) -> list[PathLike]:
    given = list(source) if isinstance(source, list | tuple) else [source]
    paths = [path for path in given if is_path(path)]
    return paths if len(paths) == len(given) else []


def _of_cell_files(paths: list[PathLike], reading: Reading) -> Counts | None:
    """The counts of files that hold single cells, which their first bytes tell."""
    name, head = os.fspath(paths[0]), head_of(paths[0])
    if reading.group_by is not None and not os.path.exists(located(name)):
        raise InputError(f"{name}: there is no such file.")
    if head.startswith((b"BAM\1", b"CRAM")):
        raise alignments_error(name)
    if head.startswith(hdf5.MAGIC) or is_market(Path(name)):
        if len(paths) > 1:
            raise InputError(f"{name}: give one matrix of cells at a time. Join them in anndata.")
        progress.step("Summing the cells")
        matrix: CellMatrix
        if head.startswith(hdf5.MAGIC):
            grouping = reading.grouping(name, "layer")
            matrix = hdf5.open_hdf5(name, reading.layer)
        else:
            grouping = reading.grouping(name)
            matrix = MarketFolder(name)
        return sum_cells(matrix, grouping)
    barcode = first_barcode(head)
    if reading.group_by is None:
        is_fragments = barcode is not None and _has_bases(barcode) and "frag" in name.lower()
    else:
        # A table of cells by regions has far more fields on a line.
        is_fragments = len(paths) > 1 or not _is_wide(head)
    if not is_fragments:
        return None
    grouping = reading.grouping("fragments files", "regions")
    regions = reading.default_regions if reading.regions is None else _read_regions(reading.regions)
    return count_fragments(paths, grouping, regions)


def alignments_error(name: str) -> InputError:
    """The error for a BAM or CRAM file, which says how to get counts from it."""
    return InputError(
        f"{name}: holds alignments, which epiarbor does not read. Count them in your peaks with "
        "`featureCounts -F SAF -a peaks.saf -o counts.tsv *.bam` (add `-p --countReadPairs` for "
        "paired reads), and give counts.tsv."
    )


def _of_signal(source: SamplesLike, regions: TableLike, reading: Reading) -> Counts:
    from epiarbor.data.counting.signal import signal_means

    reading.allow("tracks of signal", "regions", "mark")
    sheet = read_sheet(source, reading.mark, reading.drop)
    check_no_alignments(sheet.inputs)
    name = sheet.source.name if sheet.source else "the tracks"
    return signal_means(sheet, _read_regions(regions), name)


def check_no_alignments(inputs: Iterable[object]) -> None:
    """Refuses a BAM or CRAM file among the files of a sheet."""
    for path in inputs:
        if is_path(path) and os.fspath(path).lower().endswith((".bam", ".cram")):
            raise alignments_error(os.fspath(path))


def _read_regions(source: TableLike) -> pl.DataFrame:
    intervals = open_intervals(source, frame_name="the frame of regions")
    regions = intervals.read().with_columns(pl.col("chrom").cast(pl.String))
    name = intervals.table.name
    ledger.read_as(name, intervals.format.name, regions.height)
    regions = regions.filter(pl.col("end") > pl.col("start"))
    ledger.kept(name, "with a length", regions.height)
    if regions.is_empty():
        raise InputError(f"{name}: has no regions.")
    return regions


def _table(source: SamplesLike, paths: list[PathLike]) -> Table | None:
    """The input as a table of numbers, unless it is several files or a sheet."""
    if isinstance(source, Text):
        return None if find_table(source, SHEET) else find_count_table(source)
    if len(paths) == 1 and os.fspath(paths[0]).lower().endswith(".parquet"):
        stored, frame = read_parquet(paths[0])
        return FrameTable(frame, stored.name)
    return FrameTable(to_frame(source), "the frame") if is_frame(source) else None


def _without(counts: Counts, reading: Reading) -> Counts:
    """Without the samples, or whole cell types, that are to be dropped."""
    types = counts.samples["cell_type"]
    of_types = counts.samples.filter(types.is_in(list(reading.drop)))["sample"].to_list()
    samples = [name for name in reading.drop if name not in types]
    return counts.select(without(counts.names, samples + of_types)) if reading.drop else counts
