"""Opens every kind of input that holds counts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import get_args

import polars as pl

from epiarbor.data.counting.cells import Grouping
from epiarbor.data.counting.kinds import interpreted
from epiarbor.data.counting.libraries import count_reads, sum_cells
from epiarbor.data.counting.tables import counts_in
from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import ValueKind
from epiarbor.data.peak_reading import peaks_of
from epiarbor.data.peak_regions import overlap_matrix
from epiarbor.io.counts.annotated import AnnData
from epiarbor.io.counts.containers import open_matrices
from epiarbor.io.counts.counter import TILE
from epiarbor.io.counts.fragments import FragmentsFile
from epiarbor.io.counts.reads import MIN_MAPQ, BamFile
from epiarbor.io.counts.tables import EXPECTED, CellsInTable
from epiarbor.io.intervals import open_intervals
from epiarbor.io.recognise import Input, Stated, recognise
from epiarbor.io.sheets import SamplesLike, Sheet, without
from epiarbor.io.signal.region_means import track_means
from epiarbor.io.tables.reader import TableLike, is_path
from epiarbor.runtime import ledger, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

CountsLike = SamplesLike | AnnData
"""A table, matrices of cells, BAM or fragments files, or a sheet of those or of tracks."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The keywords of `read_counts`."""

    groups: TableLike | None = None
    cells: TableLike | None = None
    group_by: str | Sequence[str] | None = None
    replicate_by: str | None = None
    min_cells: int | None = None
    layer: str | None = None
    regions: TableLike | None = None
    min_mapq: int | None = None
    values: ValueKind | None = None
    mark: str | None = None
    drop: Sequence[str] = ()
    seed: int = 0
    default_regions: pl.DataFrame | None = None
    """For reads and bigWig files without `regions`: those of the tree to place them on."""
    is_for_tree: bool = True
    by_name: bool = False
    """Whether to read a table's samples in name order, which spares sorting a copy of it."""

    @property
    def asks_for_counts(self) -> bool:
        """Whether any keyword is given that only counts take."""
        return any(name != "mark" for name in self._given())

    def stated(self, is_table: bool = False) -> Stated:
        """What these keywords say of the input."""
        return Stated(
            has_cells=self.group_by is not None,
            is_signal=self.regions is not None,
            is_table=is_table or self.asks_for_counts,
            regions=self.default_regions,
        )

    def allow(self, given: str, *allowed: str) -> None:
        """Refuses the keywords that cannot apply to a kind of input."""
        unused = [name for name in self._given() if name not in (*allowed, "values")]
        if unused:
            raise InputError(f"--{unused[0].replace('_', '-')} cannot apply to {given}.")

    def grouping(self, given: str, *allowed: str) -> Grouping:
        """How to sum the cells of an input, which takes the `allowed` keywords too."""
        self.allow(given, "cells", "group_by", "replicate_by", "min_cells", *allowed)
        if not self.group_by:
            raise InputError(
                f"the cells of {given} must be summed into cell types. Name the column of cell "
                "types with --group-by, and give --cells if that is in a table of its own."
            )
        columns = [self.group_by] if isinstance(self.group_by, str) else self.group_by
        grouping = Grouping(columns, self.cells, self.replicate_by, seed=self.seed)
        return grouping if self.min_cells is None else replace(grouping, min_cells=self.min_cells)

    def _given(self) -> list[str]:
        named = (name for name, value in vars(self).items() if value is not None)
        always = ("drop", "seed", "default_regions", "is_for_tree", "by_name")
        return [name for name in named if name not in always]


@limits_threads
def read_counts(
    source: CountsLike,
    *,
    groups: TableLike | None = None,
    cells: TableLike | None = None,
    group_by: str | Sequence[str] | None = None,
    replicate_by: str | None = None,
    min_cells: int | None = None,
    layer: str | None = None,
    regions: TableLike | None = None,
    min_mapq: int | None = None,
    values: ValueKind | None = None,
    mark: str | None = None,
    drop: Iterable[str] = (),
    seed: int = 0,
    threads: int | None = None,
) -> Counts:
    """Reads samples by regions from a table, BAM or fragments files, single cells, or signal.

    A read or a pair counts once in each region that it overlaps, and a fragment at its first and
    at its last base. Cells are summed into two random halves for each cell type, or into a sample
    for each value of `replicate_by`. A track gives its mean over a region, where a base without a
    value is 0.

    Args:
        source: A table with a row a region, as a file or frame; or one, a list or a sheet of:
            BAM files; fragments files; AnnData or MuData objects or files, 10x `.h5` files, Matrix
            Market or Cell Ranger folders; bigWig or bedGraph files.
        groups: For a table, its samples' cell types: the columns `sample` and `cell_type`.
        cells: A table with a row a cell, one of whose columns has the barcodes.
        group_by: The column of cell types, in `cells` or in `obs`. Several are joined by `_`.
        replicate_by: The column of donors or samples, which become biological replicates.
        min_cells: Groups of fewer cells are left out and listed in `notes`. The default is 10.
        layer: The AnnData's layer of raw counts, `X` or `raw`. The default is the layer `counts`,
            else `X`, or `raw` if only that holds whole numbers.
        regions: The regions in which to count reads or average signal. Without them, reads are
            counted in the union of a sheet's `peaks`, or else in tiles of 500 bases.
        min_mapq: Reads of a BAM file with a lower mapping quality are left out. The default is 10.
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
        min_mapq=min_mapq,
        values=values,
        mark=mark,
        drop=[drop] if isinstance(drop, str) else list(drop),
        seed=seed,
        is_for_tree=False,
    )
    with ledger.recording() as entries:
        given = recognise(source, reading.stated(is_table=True))
        counts = counts_of(given, reading)
    if counts is None:
        raise InputError(f"{given.name}: expected {EXPECTED}. Tracks of signal need --regions.")
    return replace(counts, entries=tuple(entries))


def counts_of(given: Input, reading: Reading) -> Counts | None:
    """The counts of an input, unless it holds peaks or distances."""
    if reading.values not in (None, *get_args(ValueKind)):
        raise InputError(f"--values must be one of {', '.join(get_args(ValueKind))}.")
    if given.kind == "cells":
        counts = _without(_of_cells(given, reading), reading)
    elif given.kind in ("alignments", "fragments"):
        counts = _of_reads(given, reading)
    elif given.table is not None:
        progress.step("Reading the counts")
        reading.allow("a table of samples, whose cell types come from --groups", "groups", "mark")
        chosen = (reading.groups, reading.mark, reading.drop)
        return counts_in(given.table, *chosen, reading.values, reading.by_name)
    elif given.kind == "signal":
        return _of_signal(given, reading)
    else:
        if reading.asks_for_counts:
            reading.allow("this input, which is no table of counts or matrix of cells", "mark")
        return None
    if reading.values is None:
        return counts
    values, notes = interpreted(counts.values.array, counts.regions, counts.name, reading.values)
    return replace(counts, values=values, notes=(*counts.notes, *notes))


def _of_cells(given: Input, reading: Reading) -> Counts:
    progress.step("Summing the cells")
    if given.table is not None:
        return sum_cells([CellsInTable(given.table)], given.sheet, reading.grouping("a table"))
    sheet = given.sheet.chosen(reading.mark, ())
    sheet.check_files()
    names = [
        os.fspath(each) if is_path(each) else f"the AnnData {sample}"
        for sample, each in zip(sheet.samples["sample"], sheet.inputs, strict=True)
    ]
    names = names if given.paths or len(names) > 1 else ["the AnnData"]
    grouping = reading.grouping(names[0], "layer", "mark")
    with ExitStack() as files:
        opened = (
            open_matrices(*each, reading.layer, files)
            for each in zip(sheet.inputs, names, strict=True)
        )
        return sum_cells([matrix for each in opened for matrix in each], sheet, grouping)


def _of_reads(given: Input, reading: Reading) -> Counts:
    are_bam = given.kind == "alignments"
    kind, allowed = "BAM files" if are_bam else "fragments files", ["regions", "mark"]
    allowed += ["min_mapq"] if are_bam else []
    grouping = None
    if reading.group_by is None and reading.cells is None:
        reading.allow(kind, *allowed)
    else:
        grouping = reading.grouping(kind, *allowed)
    min_mapq = MIN_MAPQ if reading.min_mapq is None else reading.min_mapq
    if min_mapq not in range(256):
        raise InputError(f"--min-mapq must be a whole number from 0 to 255, not {min_mapq!r}.")
    sheet = given.sheet.chosen(reading.mark, () if grouping else reading.drop)
    sheet.check_files()
    if reading.is_for_tree and any(sheet.column("late") + sheet.column("fraction")):
        raise InputError(f"{sheet.name}: lists fractions of S phase. Give it to `epiarbor states`.")
    paths = replace(given, sheet=sheet).paths
    files = [BamFile(path, int(min_mapq)) if are_bam else FragmentsFile(path) for path in paths]
    regions, notes, are_tiles = _regions(reading), [], False
    if regions is None and (regions := _union_of_peaks(sheet)) is not None:
        notes.append(f"Reads were counted in the union of the peaks, {regions.height:,} regions.")
    elif regions is not None and reading.regions is None:
        # To be placed on a tree of tiles, reads must be counted as the tree's own were.
        starts = regions["start"]
        are_tiles = ((starts % TILE == 0) & (regions["end"] == starts + TILE)).all()
    if not grouping and any(len(file.first_barcodes()) for file in files[:1]):
        if len(files) == 1 and reading.is_for_tree and reading.default_regions is None:
            reading.grouping(files[0].name, *allowed)
        notes.append("Each file is one sample. To sum cells by type, give --cells and --group-by.")
    counts = count_reads(files, sheet, grouping, regions, are_tiles)
    counts = replace(counts, notes=(*counts.notes, *notes))
    return _without(counts, reading) if grouping else counts


def _union_of_peaks(sheet: Sheet) -> pl.DataFrame | None:
    """The peaks that a sheet lists beside its reads, with those that share a base merged."""
    rows = {file: row for row, file in enumerate(sheet.paths("peaks")) if file is not None}
    if not rows:
        return None
    listed = replace(sheet, samples=sheet.samples[list(rows.values())], inputs=tuple(rows))
    regions = overlap_matrix(peaks_of(listed, None, ())).regions
    return None if regions is None else regions.cast({"chrom": pl.String})


def _of_signal(given: Input, reading: Reading) -> Counts:
    reading.allow("tracks of signal", "regions", "mark")
    regions = _regions(reading)
    if regions is None:
        name = os.fspath(given.paths[0])
        raise InputError(f"{name}: is signal, not peaks. Say where to take it with --regions.")
    sheet = given.sheet.chosen(reading.mark, reading.drop)
    name, means = sheet.source or "the tracks", track_means(sheet, regions)
    values, notes = interpreted(means, regions, name, reading.values, are_means=True)
    return Counts(sheet.samples, values, regions, name=name, notes=tuple(notes))


def _regions(reading: Reading) -> pl.DataFrame | None:
    if reading.regions is None:
        return reading.default_regions
    intervals = open_intervals(reading.regions, frame_name="the frame of regions")
    regions = intervals.read().with_columns(pl.col("chrom").cast(pl.String))
    name = intervals.table.name
    ledger.read_as(name, intervals.format.name, regions.height)
    regions = regions.filter(pl.col("end") > pl.col("start"))
    ledger.kept(name, "with a length", regions.height)
    if regions.is_empty():
        raise InputError(f"{name}: has no regions.")
    return regions


def _without(counts: Counts, reading: Reading) -> Counts:
    """Without the samples, or whole cell types, that are to be dropped."""
    types = counts.samples["cell_type"]
    of_types = counts.samples.filter(types.is_in(list(reading.drop)))["sample"].to_list()
    samples = [name for name in reading.drop if name not in types]
    return counts.select(without(counts.names, samples + of_types)) if reading.drop else counts
