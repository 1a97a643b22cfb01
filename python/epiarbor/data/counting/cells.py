"""Sums single cells into samples: one for each donor of a cell type, or two random halves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data import verdicts
from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import Values, is_whole
from epiarbor.data.verdicts import HALF
from epiarbor.io.counts.cells import beside
from epiarbor.io.counts.features import Features
from epiarbor.io.sheets import column_named, samples_of_rows, tidied_labels
from epiarbor.io.tables.layout import plain_name
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime.arrays import Bools, Floats32, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

MAX_GROUPS = 5_000
_EXACT_UP_TO = 1 << 24
_OWN_HEADINGS = set(
    map(plain_name, ("sample", "cell_type", "replicate", "cells", HALF, *verdicts.COLUMNS))
)


@dataclass(frozen=True)
class Grouping:
    """How cells are summed into samples."""

    group_by: Sequence[str]
    cells: TableLike | None = None
    replicate_by: str | None = None
    min_cells: int = 10
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Assignment:
    """Which sample each cell adds to."""

    samples: pl.DataFrame
    sample_of_cell: Ints32
    """A row of `samples`, or -1."""
    least: int
    """The fewest cells that a group may have."""
    notes: list[str]

    def only(self, is_present: Bools) -> Assignment:
        """Without the cells that turned out to have no reads."""
        absent = int(((self.sample_of_cell >= 0) & ~is_present).sum())
        if not absent:
            return self
        notes = [*self.notes, f"{absent:,} of the listed cells have no fragment."]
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
                "logarithms: if a layer or .raw has them, name it with --layer."
            )
        return Counts(samples, values, features.regions, features.ids, name, notes=tuple(notes))


def assign(barcodes: pl.Series, obs: pl.DataFrame, grouping: Grouping, name: str) -> Assignment:
    """Gives each labelled cell of a group that is large enough its sample.

    `obs` has a row for each barcode, and errors call it `name`.
    """
    kinds = [_labels(obs, heading, "--group-by", name) for heading in grouping.group_by]
    donors = grouping.replicate_by and _labels(obs, grouping.replicate_by, "--replicate-by", name)
    cells = barcodes.to_frame("barcode").with_columns(
        cell_type=pl.concat_str(list(map(pl.lit, kinds)), separator="_"),
        replicate=pl.lit(donors if isinstance(donors, pl.Series) else ""),
    )
    keys = ["cell_type", "replicate"]
    cells = cells.with_row_index("cell").drop_nulls(keys)
    notes = []
    if cells.height < len(barcodes):
        notes.append(f"{len(barcodes) - cells.height:,} cells have no group and were left out.")
    sizes = cells.group_by(keys).len("cells").sort(keys)
    least = max(grouping.min_cells, 1 if grouping.replicate_by else 2)
    small = sizes.filter(pl.col("cells") < least)
    option = " ".join(f"--group-by {heading}" for heading in grouping.group_by)
    if small.height == sizes.height:
        raise InputError(
            f"{option}: no group has {least} cells. Is it a column of cell types? --min-cells "
            "lowers the limit."
        )
    if sizes.height - small.height > MAX_GROUPS:
        raise InputError(f"{option}: gives over {MAX_GROUPS:,} groups.")
    if small.height:
        names = (f"{f'{kind} {donor}'.strip()} ({size})" for kind, donor, size in small.rows())
        notes.append(f"Left out, with fewer than {least} cells: {listed(names)}.")
    cells = cells.join(small, on=keys, how="anti").sort("barcode", "cell")
    if grouping.replicate_by is None:
        # Shuffled from the order of the barcodes, so that the order of the file changes nothing.
        cells = cells[np.random.default_rng(grouping.seed).permutation(cells.height)]
        half = pl.int_range(pl.len()).over("cell_type") % 2 + 1
        cells = cells.with_columns(replicate=half.cast(pl.String))
    cells = cells.sort(keys)
    sample_of_cell = np.full(len(barcodes), -1, np.int32)
    sample_of_cell[cells["cell"].to_numpy()] = cells.select(pl.struct(keys).rle_id()).to_series()
    # A lone column of cell types would only repeat `cell_type`.
    obs = obs.drop(kinds[0].name) if len(kinds) == 1 and kinds[0].name != "group" else obs
    return Assignment(_samples(cells, obs, grouping), sample_of_cell, least, notes)


def _labels(obs: pl.DataFrame, heading: str, option: str, name: str) -> pl.Series:
    """A column of labels, spelled as a sheet's would be."""
    column = column_named(obs, heading)
    if column is None:
        known = listed(filter(None, obs.columns)) or "none"
        raise InputError(
            f"{option}: {name} has no column {heading!r}. It has {known}. A table of "
            "barcodes with that column can be given as --cells."
        )
    # In a column with gaps, pandas makes 3.0 of 3, and may make text of the gaps.
    labels = tidied_labels(
        column.cast(pl.String).str.strip_chars().replace(["", "nan", "<NA>"], None)
    )
    return labels.str.strip_suffix(".0") if labels.str.contains(r"^\d+\.0$").all() else labels


def _samples(cells: pl.DataFrame, obs: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
    """The samples of the cells, with each column of `obs` that is constant within every sample."""
    column, joint = ("replicate", "_") if grouping.replicate_by else (HALF, "_half")
    name = pl.concat_str("cell_type", "replicate", separator=joint)
    own = cells.select(name.alias("sample"), "cell_type", pl.col("replicate").alias(column))
    if own["sample"].n_unique() < own.n_unique():
        raise InputError("--replicate-by: two samples would have one name. Rename a cell type.")
    obs = obs.rename(lambda name: f"cells_{name}" if plain_name(name) in _OWN_HEADINGS else name)
    known = [each.gather(cells["cell"]) for each in obs if each.name and each.count()]
    return samples_of_rows(beside(own, pl.DataFrame(known)))
