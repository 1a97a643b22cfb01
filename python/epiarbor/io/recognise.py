"""Tells what an input holds. Every command that takes samples asks here, and asks once."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from epiarbor.io.counts import hdf5
from epiarbor.io.counts.annotated import AnnData
from epiarbor.io.counts.fragments import first_barcode
from epiarbor.io.counts.market import is_market
from epiarbor.io.counts.streams import head_of
from epiarbor.io.counts.tables import find_count_table, is_count_table
from epiarbor.io.sheets import SamplesLike, Sheet, resolve_sheet, sample_table, sheet_of_files
from epiarbor.io.tables.bbi import BIGWIG_MAGIC
from epiarbor.io.tables.parquet import read_parquet
from epiarbor.io.tables.reader import FrameTable, Table, is_path
from epiarbor.io.tables.text import PathLike, Text
from epiarbor.io.trees.distance_files import is_distance_matrix
from epiarbor.runtime import forking
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

Kind = Literal["alignments", "cells", "fragments", "signal", "table", "distances", "intervals"]
"""`table` is regions by samples. `intervals` are peaks to a tree, and tracks to timing."""

_has_bases = re.compile(r"[ACGT]{12}").search
_is_wide = re.compile(rb"(?m)^[^#\n\t,; ]*([\t,; ][^\n\t,; ]*){9}").search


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
    table: Table | None = None
    """The lone table of regions by samples, or by cells."""
    in_memory: AnnData | None = None

    @property
    def name(self) -> str:
        return self.sheet.name

    @property
    def paths(self) -> list[PathLike]:
        """The files that have not been read."""
        return [path for path in self.sheet.inputs if is_path(path)]


def recognise(source: SamplesLike | AnnData, stated: Stated | None = None) -> Input:
    """Resolves an input to its files or frames, and tells their kind by their content."""
    forking.before_polars()
    stated = stated or Stated()
    if isinstance(source, AnnData):
        return Input("cells", Sheet(sample_table([]), ()), in_memory=source)
    if isinstance(source, Iterator):
        source = list(source)
    given = list(source) if isinstance(source, list | tuple) else [source]
    paths = [path for path in given if is_path(path)]
    if paths and len(paths) == len(given):
        kind = kind_of_file(paths[0]) or _unmarked_fragments(paths, stated)
        if kind is not None:
            return Input(kind, sheet_of_files(paths))
    sheet = resolve_sheet(source)
    if sheet.inputs and is_path(sheet.inputs[0]) and (kind := kind_of_file(sheet.inputs[0])):
        return Input(kind, sheet)
    if stated.is_signal:
        return Input("signal", sheet)
    if len(sheet.inputs) != 1 or sheet.source is not None:
        return Input("intervals", sheet)
    (only,) = sheet.inputs
    table = _table_in(only)
    if table is not None and (stated.is_table or is_count_table(table)):
        return Input("cells" if stated.has_cells else "table", sheet, table)
    is_distances = isinstance(only, Text) and is_distance_matrix(only)
    return Input("distances" if is_distances else "intervals", sheet)


def kind_of_file(path: PathLike) -> Kind | None:
    """What a file's first bytes show it to hold. None for a table of any kind, and for a pipe."""
    name, head = os.fspath(path), head_of(path)
    if head.startswith((b"BAM\1", b"CRAM")):
        return "alignments"
    if head.startswith(BIGWIG_MAGIC):
        return "signal"
    if head.startswith(hdf5.MAGIC) or is_market(Path(name)):
        return "cells"
    is_fragments = _has_bases(first_barcode(head) or "") and "frag" in name.lower()
    return "fragments" if is_fragments else None


def _unmarked_fragments(paths: list[PathLike], stated: Stated) -> Kind | None:
    """Text that holds single cells is fragments, unless it has the many columns of a table."""
    if not stated.has_cells:
        return None
    name = os.fspath(paths[0])
    if not os.path.exists(located(name)):
        raise InputError(f"{name}: there is no such file.")
    return "fragments" if len(paths) > 1 or not _is_wide(head_of(name)) else None


def _table_in(given: object) -> Table | None:
    if isinstance(given, Text):
        return find_count_table(given)
    if is_path(given) and os.fspath(given).lower().endswith(".parquet"):
        source, frame = read_parquet(given)
        return FrameTable(frame, source.name)
    return FrameTable(given, "the frame") if isinstance(given, pl.DataFrame) else None
