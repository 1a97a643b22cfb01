"""Opens every kind of input that holds counts."""

from __future__ import annotations

import os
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
from epiarbor.io.counts.market import MarketFolder, is_market
from epiarbor.io.counts.tables import EXPECTED, CellsInTable
from epiarbor.io.intervals import open_intervals
from epiarbor.io.recognise import Input, Stated, recognise
from epiarbor.io.sheets import SamplesLike, without
from epiarbor.io.tables.reader import (
    TableLike,
)
from epiarbor.runtime import ledger, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

CountsLike = SamplesLike | AnnData
"""A table, a matrix of cells, fragments files, or a sheet of tracks."""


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
    if given.kind == "alignments":
        raise alignments_error(os.fspath(given.paths[0]))
    if given.kind == "cells":
        counts = _without(_of_cells(given, reading), reading)
    elif given.kind == "fragments":
        grouping = reading.grouping("fragments files", "regions")
        counts = _without(count_fragments(given.paths, grouping, _regions(reading)), reading)
    elif given.table is not None:
        progress.step("Reading the counts")
        reading.allow("a table of samples, whose cell types come from --groups", "groups", "mark")
        return counts_in(given.table, reading.groups, reading.mark, reading.drop, reading.values)
    elif given.kind == "signal":
        return _of_signal(given, reading)
    else:
        if reading.asks_for_counts:
            reading.allow("this input, which is no table of counts or matrix of cells", "mark")
        return None
    if reading.values is None:
        return counts
    return replace(counts, values=Values(counts.values.array, reading.values))


def _of_cells(given: Input, reading: Reading) -> Counts:
    progress.step("Summing the cells")
    if given.in_memory is not None:
        grouping = reading.grouping("an AnnData", "layer")
        return sum_cells(CellsInMemory(given.in_memory, reading.layer), grouping)
    if given.table is not None:
        return sum_cells(CellsInTable(given.table), reading.grouping("a table"))
    name = os.fspath(given.paths[0])
    if len(given.paths) > 1:
        raise InputError(f"{name}: give one matrix of cells at a time. Join them in anndata.")
    if is_market(Path(name)):
        grouping = reading.grouping(name)
        return sum_cells(MarketFolder(name), grouping)
    grouping = reading.grouping(name, "layer")
    return sum_cells(hdf5.open_hdf5(name, reading.layer), grouping)


def alignments_error(name: str) -> InputError:
    """The error for a BAM or CRAM file, which says how to get counts from it."""
    return InputError(
        f"{name}: holds alignments, which epiarbor does not read. Count them in your peaks with "
        "`featureCounts -F SAF -a peaks.saf -o counts.tsv *.bam` (add `-p --countReadPairs` for "
        "paired reads), and give counts.tsv."
    )


def _of_signal(given: Input, reading: Reading) -> Counts:
    from epiarbor.data.counting.signal import signal_means

    reading.allow("tracks of signal", "regions", "mark")
    regions = _regions(reading)
    if regions is None:
        name = os.fspath(given.paths[0])
        raise InputError(f"{name}: is signal, not peaks. Say where to take it with --regions.")
    return signal_means(given.sheet.chosen(reading.mark, reading.drop), regions, reading.values)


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
