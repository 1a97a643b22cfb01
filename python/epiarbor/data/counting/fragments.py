"""Counts the insertions of groups of cells from their fragments files."""

import os
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from epiarbor.data.counting.cells import Grouping, assign
from epiarbor.data.counts import Counts
from epiarbor.io.counts.cells import CellTable, barcode_mismatch
from epiarbor.io.counts.features import Features
from epiarbor.io.counts.fragments import InsertionCounter, Seen, first_barcode, library_name
from epiarbor.io.counts.streams import head_of
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bools
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_FILE_HEADINGS = ("file", "fragments", "path", "sample", "library", "orig.ident", "batch")
_is_cell_ranger_barcode = re.compile(r"[ACGT]+-\d+").fullmatch


def count_fragments(
    paths: Sequence[PathLike], grouping: Grouping, regions: pl.DataFrame | None
) -> Counts:
    """The insertions of each group of cells in each region, or in each tile that has any."""
    names = [os.fspath(path) for path in paths]
    if grouping.cells is None:
        raise InputError(
            f"{names[0]}: fragments do not describe their cells. Give a table of barcodes with "
            f"the column {grouping.group_by} as --cells."
        )
    if len(set(map(os.path.abspath, names))) < len(names):
        raise InputError("a fragments file is given twice.")
    table = CellTable(grouping.cells, grouping.group_by)
    cells = _placed_in_files(table, names)
    labels = grouping.labels(table).with_columns(
        cell_type=pl.when(cells["is_given"]).then("cell_type")
    )
    assignment = assign(labels, grouping)
    cells = cells.with_columns(sample=assignment.sample_of_cell).with_row_index("cell")
    counter = InsertionCounter(assignment.samples.height, regions)
    is_seen = np.zeros(cells.height, bool)
    for number, name in enumerate(names):
        progress.step(f"Counting {os.path.basename(name)}")
        own = cells.filter(pl.col("sample") >= 0, pl.col("file").fill_null(number) == number)
        seen = counter.add(name, own["barcode"].to_list(), own["sample"].to_list())
        _check_barcodes(table, own, seen, name)
        is_seen[own["cell"].filter(seen.has_fragments).to_numpy()] = True
    found, sums = counter.finish()
    if regions is not None and not sums.any():
        raise InputError(
            f"--regions: no fragment of these cells ends in a region. The regions are on "
            f"{listed(found['chrom'].unique())}, and the fragments on "
            f"{listed(counter.chromosomes_seen)}."
        )
    name = names[0] if len(names) == 1 else "the fragments"
    return assignment.only(is_seen, "have no fragment").counts(sums, Features(found), name)


def _placed_in_files(table: CellTable, paths: list[str]) -> pl.DataFrame:
    """Each cell's `barcode` as its file spells it, and that `file`, or null for any file.

    Libraries share barcodes, so a column may name each cell's file, or a prefix as in `pbmc#AAC`.
    """
    libraries = list(map(library_name, paths))
    spellings = [paths, map(os.path.basename, paths), libraries]
    numbers: dict[str, int] = {}
    for each in map(list, spellings):
        if len(set(each)) == len(paths):
            numbers |= {name: number for number, name in enumerate(each)}
    barcodes, files = table.barcodes, _files_by_column(table, numbers)
    in_file = first_barcode(head_of(paths[0])) or ""
    if all(library in numbers for library in libraries):
        prefixes = "|".join(map(re.escape, sorted(libraries, key=len, reverse=True)))
        parts = barcodes.str.extract_groups(rf"^(?<library>{prefixes})[#:_](?<barcode>.+)$").struct
        is_prefixed = parts["library"].is_not_null().any()
        # Some fragments files have the prefix too, and then their barcodes are unique already.
        if is_prefixed and not in_file.startswith(libraries[0]):
            barcodes = parts["barcode"].fill_null(barcodes)
            if files is None:
                named = parts["library"]
                files = named.replace_strict(numbers, default=None, return_dtype=pl.Int64)
    if files is not None and _is_cell_ranger_barcode(in_file):
        # Seurat's merge numbers the libraries at the end: AAACGAA-1_2.
        barcodes = barcodes.str.replace(r"(-\d+)_\d+$", "${1}")
    is_given = files.is_not_null() if files is not None else True
    cells = barcodes.to_frame("barcode").with_columns(
        file=pl.lit(files, pl.Int64), is_given=is_given
    )
    cure = " If it is a cell of another library, add a column `file` with each cell's file."
    keys = cells.select(pl.struct("barcode", "file")).to_series()
    table.check_distinct(keys, cure, among=cells["is_given"])
    return cells


def _files_by_column(table: CellTable, numbers: dict[str, int]) -> pl.Series | None:
    for heading in _FILE_HEADINGS:
        if table.table.find(heading) is not None:
            named = table.annotation(heading, "--cells")
            files = named.replace_strict(numbers, default=None, return_dtype=pl.Int64)
            if set(files.drop_nulls()) == set(numbers.values()):
                return files
    return None


def _check_barcodes(table: CellTable, cells: pl.DataFrame, seen: Seen, name: str) -> None:
    """Refuses a file in which both its barcodes and the table's are mostly unknown to the other."""
    is_missing: Bools = ~seen.has_fragments
    if 2 * is_missing.sum() > cells.height and 2 * seen.fragments_of_cells < seen.fragments:
        missing = cells["barcode"].filter(is_missing).to_list()
        raise barcode_mismatch(table.table.name, missing, cells.height, name, seen.strangers)
