"""Sums single cells into samples: one for each donor of a cell type, or two random halves."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.counts import HALF, Counts
from epiarbor.data.matrix_values import Values, is_whole
from epiarbor.io.counts.cells import CellMatrix, CellTable, barcode_mismatch
from epiarbor.io.counts.features import Features
from epiarbor.io.sheets import sample_table
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

MAX_GROUPS = 5_000
_EXACT_UP_TO = 1 << 24


@dataclass(frozen=True)
class Grouping:
    """How cells are summed into samples."""

    group_by: str
    cells: TableLike | None = None
    replicate_by: str | None = None
    min_cells: int = 10
    seed: int = 0

    def labels(self, described: CellMatrix | CellTable) -> pl.DataFrame:
        """Each cell's `barcode`, `cell_type` and `replicate`."""
        columns = {
            "barcode": described.barcodes,
            "cell_type": _as_labels(described.annotation(self.group_by, "--group-by")),
            "replicate": pl.repeat("", len(described.barcodes), eager=True),
        }
        if self.replicate_by is not None:
            donors = described.annotation(self.replicate_by, "--replicate-by")
            columns["replicate"] = _as_labels(donors)
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _as_labels(values: pl.Series) -> pl.Series:
    """Undoes what pandas does to a column with gaps: 3 becomes 3.0, and a gap as text `nan`."""
    labels = values.replace(["nan", "NA", "<NA>"], None)
    if labels.str.contains(r"^\d+\.0$").all():
        return labels.str.strip_suffix(".0")
    return labels


@dataclass(frozen=True, eq=False)
class Assignment:
    """Which sample each cell adds to."""

    samples: pl.DataFrame
    sample_of_cell: Ints32
    """A row of `samples`, or -1."""
    least: int
    """The fewest cells that a group may have."""
    notes: list[str]

    def only(self, is_present: Bools, lack: str) -> Assignment:
        """Without the cells that the data turned out not to have."""
        absent = int(((self.sample_of_cell >= 0) & ~is_present).sum())
        if not absent:
            return self
        notes = [*self.notes, f"{absent:,} of the listed cells {lack}."]
        return replace(
            self, sample_of_cell=np.where(is_present, self.sample_of_cell, -1), notes=notes
        )

    def counts(self, sums: Floats32, features: Features, name: str) -> Counts:
        """The samples with their sums, but for those that have too few cells or no reads."""
        if not sums.size or not sums.min() >= 0 or not np.isfinite(sums.max()):
            raise InputError(
                f"{name}: has negative or missing values, or none, so these are not counts. Choose "
                "the layer of raw counts with --layer."
            )
        cells = np.bincount(self.sample_of_cell + 1, minlength=len(sums) + 1)[1:]
        samples = self.samples.with_columns(cells=pl.Series(cells).cast(pl.String))
        # Halves stay or go together.
        unit = "cell_type" if HALF in samples else "sample"
        sizes = pl.DataFrame({"unit": samples[unit], "cells": cells, "reads": sums.any(axis=1)})
        is_enough = (pl.col("cells").sum() >= self.least) & pl.col("reads").all()
        keep = sizes.select(is_enough.over("unit")).to_series()
        if not keep.any():
            raise InputError(f"{name}: no group has {self.least} cells with reads.")
        notes = list(self.notes)
        if not keep.all():
            small = listed(samples.filter(~keep)[unit].unique())
            notes.append(
                f"Left out, with no reads or fewer than {self.least} cells found: {small}."
            )
            samples, sums = samples.filter(keep), sums[keep.to_numpy()]
        if sums.max() >= _EXACT_UP_TO:
            notes.append(f"Sums of {_EXACT_UP_TO:,} reads or more in one region are not exact.")
        values = Values(sums, "counts" if all(map(is_whole, sums)) else "normalised")
        if values.kind != "counts":
            notes.append(
                "The cells' values are not whole numbers. Raw counts are better than TF-IDF or "
                "logarithms: if a layer has them, name it with --layer."
            )
        return Counts(samples, values, features.regions, features.ids, name, notes=tuple(notes))


def sum_cells(matrix: CellMatrix, grouping: Grouping) -> Counts:
    """The counts of a matrix's groups of cells."""
    ledger.read_as(matrix.name, f"cells in {matrix.reading}", len(matrix.barcodes))
    if not matrix.is_peak.all():
        ledger.kept(matrix.name, "features that are peaks", int(matrix.is_peak.sum()))
    if grouping.cells is None:
        labels = grouping.labels(matrix)
    else:
        table = CellTable(grouping.cells, grouping.group_by)
        labels = _joined(matrix, table, grouping)
    assignment = assign(labels, grouping)
    ledger.kept(matrix.name, "cells in a group", int((assignment.sample_of_cell >= 0).sum()))
    sums = matrix.sums(assignment.sample_of_cell, assignment.samples.height)
    return assignment.counts(sums, matrix.features, matrix.name)


def _joined(matrix: CellMatrix, table: CellTable, grouping: Grouping) -> pl.DataFrame:
    """The table's labels, in the order of the matrix's cells."""
    table.check_distinct(table.barcodes)
    labels, barcodes = grouping.labels(table), matrix.barcodes.to_frame("barcode")
    if matrix.barcodes.is_duplicated().any():
        twice = matrix.barcodes.filter(matrix.barcodes.is_duplicated())[0]
        raise InputError(f"{matrix.name}: has the barcode {twice!r} twice. Make them unique.")
    unmatched = labels.join(barcodes, on="barcode", how="anti", maintain_order="left")["barcode"]
    others = barcodes.join(labels, on="barcode", how="anti", maintain_order="left")["barcode"]
    # Either side may be a part of the other. If both have much left over, the spellings differ.
    if min(len(unmatched), len(others)) > labels.height - len(unmatched):
        raise barcode_mismatch(
            table.table.name, unmatched.to_list(), labels.height, matrix.name, others.to_list()
        )
    return barcodes.join(labels, on="barcode", how="left", maintain_order="left")


def assign(labels: pl.DataFrame, grouping: Grouping) -> Assignment:
    """Gives each labelled cell of a group that is large enough its sample."""
    keys = ["cell_type", "replicate"]
    cells = labels.with_row_index("cell").drop_nulls(keys).filter(pl.col("cell_type") != "")
    notes = []
    if cells.height < labels.height:
        notes.append(f"{labels.height - cells.height:,} cells have no group and were left out.")
    sizes = cells.group_by(keys).len("cells").sort(keys)
    least = max(grouping.min_cells, 1 if grouping.replicate_by else 2)
    small = sizes.filter(pl.col("cells") < least)
    if small.height == sizes.height:
        raise InputError(
            f"--group-by {grouping.group_by}: no group has {least} cells. Is it a column of cell "
            "types? --min-cells lowers the limit."
        )
    if sizes.height - small.height > MAX_GROUPS:
        raise InputError(f"--group-by {grouping.group_by}: gives over {MAX_GROUPS:,} groups.")
    if small.height:
        names = (f"{f'{kind} {donor}'.strip()} ({size})" for kind, donor, size in small.rows())
        notes.append(f"Left out, with fewer than {least} cells: {listed(names)}.")
    cells = cells.join(small, on=keys, how="anti").sort("barcode", "cell")
    if grouping.replicate_by is None:
        # Shuffled from the order of the barcodes, so that the order of the file changes nothing.
        cells = cells[np.random.default_rng(grouping.seed).permutation(cells.height)]
        half = pl.int_range(pl.len()).over("cell_type") % 2 + 1
        cells = cells.with_columns(replicate=half.cast(pl.String))
    groups = cells.group_by(keys).agg("cell").sort(keys)
    sample_of_cell = np.full(labels.height, -1, np.int32)
    for sample, members in enumerate(groups["cell"]):
        sample_of_cell[members.to_numpy()] = sample
    return Assignment(_samples(groups, grouping), sample_of_cell, least, notes)


def _samples(groups: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
    column, joint = ("replicate", "_") if grouping.replicate_by else (HALF, "_half")
    columns = {
        "cell_type": groups["cell_type"].to_list(),
        column: groups["replicate"].to_list(),
    }
    return sample_table(groups["cell_type"] + joint + groups["replicate"], **columns)
