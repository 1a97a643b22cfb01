"""Tells what an input holds. Every command that takes samples asks here, and asks once."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from epiarbor.io.counts.annotated import AnnData
from epiarbor.io.counts.containers import HDF5_MAGIC, in_cell_ranger_folder, is_zarr
from epiarbor.io.counts.fragments import holds_fragments, library_name
from epiarbor.io.counts.market import is_market
from epiarbor.io.counts.reads import is_bam
from epiarbor.io.counts.tables import CountTable, find_count_table
from epiarbor.io.sheets import (
    SamplesLike,
    Sheet,
    relabelled,
    resolve_sheet,
    sample_table,
    sheet_of_files,
)
from epiarbor.io.tables.bbi import BIGWIG_MAGIC
from epiarbor.io.tables.parquet import read_parquet
from epiarbor.io.tables.reader import FrameTable, Table, is_path
from epiarbor.io.tables.streams import head_of
from epiarbor.io.tables.text import PathLike, Text
from epiarbor.io.trees.distance_files import is_distance_matrix
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

Kind = Literal["alignments", "cells", "fragments", "signal", "table", "distances", "intervals"]
"""`table` is regions by samples. `intervals` are peaks to a tree, and tracks to timing."""

_has_fields = re.compile(rb"(?m)^[^#\n]+[\t,; ]").search


@dataclass(frozen=True)
class Stated:
    """What the options say of an input. That settles what its content cannot."""

    has_cells: bool = False
    is_signal: bool = False
    is_table: bool = False
    regions: pl.DataFrame | None = None
    """Those of the tree that the input is for. A table of just these holds counts, not peaks."""


@dataclass(frozen=True)
class Input:
    """What an input holds, and where."""

    kind: Kind
    sheet: Sheet
    """A row for each file or frame. A lone text file is there as its text, as it may be a pipe."""
    table: CountTable | None = None
    """The lone table of regions by samples, or by cells."""

    @property
    def name(self) -> str:
        return self.sheet.name

    @property
    def paths(self) -> list[PathLike]:
        """The files that have not been read."""
        return [path for path in self.sheet.inputs if is_path(path)]


def recognise(source: SamplesLike | AnnData, stated: Stated | None = None) -> Input:
    """Resolves an input to its files or frames, and tells their kind by their content."""
    stated = stated or Stated()
    if isinstance(source, Iterator):
        source = list(source)
    given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    objects = source if isinstance(source, Mapping) else dict(enumerate(given, 1))
    if isinstance(source, AnnData) or any(isinstance(each, AnnData) for each in objects.values()):
        return Input("cells", Sheet(sample_table(map(str, objects)), tuple(objects.values())))
    if given and all(map(is_path, given)) and (kind := kind_of_file(given[0], stated)):
        return _of_files(kind, _named_as_libraries(sheet_of_files(given), kind))
    sheet = resolve_sheet(source)
    if sheet.inputs and is_path(sheet.inputs[0]):
        is_stated = sheet.column("format")[0] == "fragments"
        if kind := "fragments" if is_stated else kind_of_file(sheet.inputs[0], stated):
            return _of_files(kind, sheet)
    if reads := _reads_beside_peaks(sheet, stated):
        return Input("alignments", reads)
    if stated.is_signal:
        return Input("signal", sheet)
    if len(sheet.inputs) != 1 or sheet.source is not None:
        return Input("intervals", sheet)
    (only,) = sheet.inputs
    found = _table_in(only)
    table = found and CountTable(found)
    if table and (stated.is_table or table.holds_counts(stated.regions)):
        return Input("cells" if stated.has_cells else "table", sheet, table)
    is_distances = isinstance(only, Text) and is_distance_matrix(only)
    return Input("distances" if is_distances else "intervals", sheet)


def kind_of_file(path: PathLike, stated: Stated | None = None) -> Kind | None:
    """What a file's first bytes show it to hold. None for a table of any kind, and for a pipe."""
    name, head, stated = os.fspath(path), head_of(path), stated or Stated()
    # A BAM file that is damaged near its start has no head.
    if is_bam(path) or (not head and name.lower().endswith(".bam")):
        return "alignments"
    if head.startswith(BIGWIG_MAGIC):
        return "signal"
    # mudata writes 512 bytes of its own first.
    if head.startswith(HDF5_MAGIC) or head.startswith(HDF5_MAGIC, 512):
        with located(name).open("rb") as file:
            if not head.startswith(file.read(4)):
                raise InputError(f"{name}: is a compressed HDF5 file. Unpack it, as with gunzip.")
        return "cells"
    if head.startswith((b"X\n\0\0\0", b"RDX")):
        raise InputError(
            f"{name}: is an object of R. Write its counts with DropletUtils::write10xCounts, and "
            "give that folder, with its metadata from write.csv as --cells."
        )
    if is_market(Path(name)) or is_zarr(Path(name)):
        return "cells"
    if in_cell_ranger_folder(Path(name), stated.is_signal):
        return "fragments" if stated.is_signal else "cells"
    if stated.has_cells and not os.path.exists(located(name)):
        raise InputError(f"{name}: there is no such file.")
    if stated.has_cells and os.path.isdir(located(name)):
        raise InputError(f"{name}: is a folder, but holds no matrix of cells.")
    # With cells, what is neither a table nor a sheet is left to the reader of fragments to refuse.
    is_no_table = stated.has_cells and not _has_fields(head)
    is_fragments = is_no_table or holds_fragments(path, stated.has_cells, stated.is_signal)
    return "fragments" if is_fragments else None


def _named_as_libraries(sheet: Sheet, kind: Kind) -> Sheet:
    """Without the endings that programs give all files of a kind, if the names still differ."""
    names = list(map(library_name, sheet.samples["path"]))
    if kind == "signal" or len(set(names)) < len(names):
        return sheet
    return replace(sheet, samples=relabelled(sheet.samples, names))


def _of_files(kind: Kind, sheet: Sheet) -> Input:
    """With the file that is meant in place of each folder of Cell Ranger."""
    inputs = (
        (in_cell_ranger_folder(Path(given), kind == "fragments") if is_path(given) else None)
        or given
        for given in sheet.inputs
    )
    return Input(kind, replace(sheet, inputs=tuple(inputs)))


def _reads_beside_peaks(sheet: Sheet, stated: Stated) -> Sheet | None:
    """A DiffBind sheet as one of BAM files with `peaks`, if those are there or are needed."""
    heading = "bam" if any(sheet.column("bam")) else "bamreads"
    files = tuple(filter(None, sheet.paths(heading)))
    is_complete = files and len(files) == len(sheet.inputs)
    if not (is_complete and (stated.is_table or all(map(os.path.exists, files)))):
        return None
    samples = sheet.samples.with_columns(peaks="path", path=pl.Series(sheet.column(heading)))
    return replace(sheet, samples=samples, inputs=files)


def _table_in(given: object) -> Table | None:
    if isinstance(given, Text):
        return find_count_table(given)
    if is_path(given) and os.fspath(given).lower().endswith(".parquet"):
        return FrameTable(read_parquet(given), os.fspath(given))
    return FrameTable(given, "the frame") if isinstance(given, pl.DataFrame) else None
