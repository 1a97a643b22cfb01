"""Counts BAM and fragments files, and sums matrices of cells: any number of them at once."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.data.counting.cells import Grouping, assign
from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import Values
from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.io.counts.barcodes import Library, barcode_column, barcode_mismatch, find_cells
from epiarbor.io.counts.cells import CellMatrix, beside, read_cells
from epiarbor.io.counts.counter import TILE, Counter, check_size
from epiarbor.io.counts.features import Features
from epiarbor.io.counts.fragments import FragmentsFile, library_name
from epiarbor.io.counts.reads import BamFile
from epiarbor.io.sheets import Sheet, without_own_cell_types
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


def count_reads(
    files: Sequence[BamFile | FragmentsFile],
    sheet: Sheet,
    grouping: Grouping | None,
    regions: pl.DataFrame | None,
    at_centres: bool,
) -> Counts:
    """The reads of each file or group of cells, in regions or in the tiles that have any."""
    _check_assemblies([file for file in files if isinstance(file, BamFile)], regions)
    targets = TILE if regions is None else regions
    if grouping is None:
        counter = Counter(len(files), targets, at_centres)
        for sample, file in enumerate(files):
            file.count(counter, sample)
        found, sums = _finished(counter, files)
        if empty := sheet.samples["sample"].filter(sums.max(axis=1) == 0).to_list():
            raise InputError(f"{empty[0]} has no read in any region. Use --drop {empty[0]}.")
        return Counts(sheet.samples, Values(sums, "counts"), found, name=sheet.name)

    if grouping.cells is None:
        raise InputError(
            f"{sheet.name}: does not describe its cells. Give a table of barcodes with the column "
            f"{grouping.group_by[0]} as --cells."
        )
    libraries = _libraries(sheet, [(file.name, file.first_barcodes()) for file in files])
    name, barcodes, obs, places = _described(grouping.cells, grouping, libraries)
    # The cells of libraries that were not given are no part of the study.
    given = places.unique("cell").sort("cell")
    obs = obs[given["cell"]]
    if given.height == places.height:
        obs = beside(obs, _of_sheet(sheet, given["library"]))
    assignment = assign(barcodes.gather(given["cell"]), obs, grouping, name)
    places = places.with_columns(pl.col("cell").rank("dense") - 1)
    places = places.with_columns(sample=assignment.sample_of_cell[places["cell"].to_numpy()])
    counter = Counter(assignment.samples.height, targets, at_centres)
    is_seen = np.zeros(given.height, bool)
    for number, file in enumerate(files):
        own = places.filter(pl.col("sample") >= 0, library=number)
        seen, share = file.count(counter, own)
        has_reads = own["barcode"].is_in(seen.implode())
        if 2 * has_reads.sum() < own.height and share < 0.5:
            missing = own["barcode"].filter(~has_reads)
            raise barcode_mismatch(name, missing, own.height, libraries[number])
        is_seen[own["cell"].filter(has_reads).to_numpy()] = True
    found, sums = _finished(counter, files)
    return assignment.only(is_seen).counts(sums, Features(found), sheet.name)


def _check_assemblies(files: Sequence[BamFile], regions: pl.DataFrame | None) -> None:
    """Refuses headers that disagree on most chromosomes' lengths, or with the regions."""
    known: dict[str, tuple[str, int]] = {}
    for file in files:
        lengths = {chromosome_key(name): length for name, length in file.lengths.items()}
        shared = [key for key in lengths if key in known]
        # Versions of one assembly differ in the mitochondrion, and agree in their many scaffolds.
        longest = sorted(shared, key=lengths.__getitem__, reverse=True)[:5]
        others = [key for key in longest if known[key][1] != lengths[key]]
        if 2 * len(others) > len(longest):
            other, length = known[others[0]]
            raise InputError(
                f"{file.name}: is aligned to another assembly than {other}. Chromosome "
                f"{others[0]} has {lengths[others[0]]:,} bases, against {length:,}."
            )
        known = {key: (file.name, length) for key, length in lengths.items()} | known
    extents = [Extent(file.name, file.lengths) for file in files]
    check_one_genome(extents + ([] if regions is None else [Extent.of(regions, "the regions")]))


def _finished(
    counter: Counter, files: Sequence[BamFile | FragmentsFile]
) -> tuple[pl.DataFrame, Floats32]:
    found, sums = counter.finish()
    if not sums.any():
        ours, theirs = listed(found["chrom"].unique()), listed(sorted(files[0].chromosomes))
        raise InputError(
            f"--regions: no read lies in a region. The regions are on {ours}, and the reads "
            f"on {theirs}."
        )
    return found, sums


def sum_cells(matrices: Sequence[CellMatrix], sheet: Sheet, grouping: Grouping) -> Counts:
    """The counts of the groups of cells of matrices that have the same features."""
    first, sizes = matrices[0], [len(matrix.barcodes) for matrix in matrices]
    for matrix in matrices:
        if not matrix.features.equals(first.features):
            raise InputError(
                f"{matrix.name}: has other regions than {first.name}, so their counts cannot be "
                "compared. Give the fragments files, and one set of peaks as --regions."
            )
    name = first.name
    described = [beside(matrix.barcodes.to_frame(""), matrix.obs) for matrix in matrices]
    if grouping.cells is not None:
        libraries = _libraries(sheet, [(matrix.name, matrix.barcodes) for matrix in matrices])
        name, _, table, places = _described(grouping.cells, grouping, libraries)
        for number, library in enumerate(libraries):
            rows = _rows_of_cells(library, places.filter(library=number), name)
            described[number] = beside(table.select(pl.all().gather(rows)), described[number])
    obs = pl.concat(described, how="diagonal_relaxed")
    obs = beside(obs, _of_sheet(sheet, pl.Series(np.repeat(range(len(sizes)), sizes))))
    assignment = assign(pl.concat(matrix.barcodes for matrix in matrices), obs, grouping, name)
    count, notes = assignment.samples.height, list(assignment.notes)
    check_size(count, len(first.is_peak))
    sums = np.zeros(0, np.float32)
    groups = np.split(assignment.sample_of_cell, np.cumsum(sizes))
    for matrix, own in zip(matrices, groups, strict=False):
        ledger.read_as(matrix.name, f"cells in {matrix.reading}", len(own))
        notes += [note for note in matrix.notes if note not in notes]
        ledger.kept(matrix.name, "cells in a group", int((own >= 0).sum()))
        part = matrix.all_sums(own, count)
        part = part if matrix.is_peak.all() else part[:, matrix.is_peak]
        sums = np.ascontiguousarray(part) if matrix is first else np.add(sums, part, out=sums)
    if not first.is_peak.all():
        notes.append(f"Of {len(first.is_peak):,} features, the {len(sums[0]):,} peaks were used.")
    name = first.name if len(matrices) == 1 else sheet.name
    return replace(assignment, notes=notes).counts(sums, first.features, name)


def _rows_of_cells(library: Library, places: pl.DataFrame, table: str) -> pl.Series:
    """For each cell of a matrix, its row in the table, if it has one."""
    barcodes = library.barcodes
    if twice := barcodes.filter(barcodes.is_duplicated()).head(1).to_list():
        raise InputError(f"{library.name}: has the barcode {twice[0]!r} twice. Make them unique.")
    rows = barcodes.replace_strict(places["barcode"], places["cell"], default=None)
    unmatched = places["barcode"].filter(~places["barcode"].is_in(barcodes.implode()))
    # Either side may be a part of the other. If both have much left over, they are other cells.
    if min(len(unmatched), rows.null_count()) > rows.count():
        raise barcode_mismatch(table, unmatched, places.height, library)
    return rows


def _libraries(sheet: Sheet, files: list[tuple[str, pl.Series]]) -> list[Library]:
    samples = sheet.samples["sample"] if len(files) == len(sheet.inputs) else [""] * len(files)
    return [
        Library(name, (library_name(name), name, os.path.basename(name), sample or name), barcodes)
        for (name, barcodes), sample in zip(files, samples, strict=True)
    ]


def _of_sheet(sheet: Sheet, libraries: pl.Series) -> pl.DataFrame | None:
    """What a sheet says of each cell's library."""
    is_lone_file = len(sheet.inputs) == 1 and sheet.source is None
    # An .h5ads file holds several libraries.
    if is_lone_file or libraries.n_unique() != len(sheet.inputs):
        return None
    samples = without_own_cell_types(sheet.samples).drop("path", strict=False)
    return samples.select(column for column in samples if column.count())[libraries]


def _described(
    source: TableLike, grouping: Grouping, libraries: list[Library]
) -> tuple[str, pl.Series, pl.DataFrame, pl.DataFrame]:
    """A table of cells: its name, its barcodes, its columns, and its cells in the libraries."""
    table, cells = read_cells(source, grouping.group_by[0])
    barcodes = barcode_column(cells, libraries)
    if barcodes.has_nulls():
        raise table.error(barcodes.is_null().arg_true()[0], "the barcode is missing.")
    places = find_cells(barcodes, cells, libraries)
    again = places.filter(~pl.struct("library", "barcode").is_first_distinct())["cell"]
    if len(again):
        raise table.error(
            again[0],
            f"lists the barcode {barcodes[again[0]]!r} again. If it is a cell of another library, "
            "add a column `file` with each cell's file.",
        )
    for number in set(range(len(libraries))).difference(places["library"].unique()):
        raise barcode_mismatch(table.name, barcodes, len(barcodes), libraries[number])
    return table.name, barcodes, cells, places
