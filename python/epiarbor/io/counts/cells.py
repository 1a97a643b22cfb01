"""What all matrices of single cells share, and the tables that describe their cells."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from epiarbor.io.counts.compressed import matrix_sums
from epiarbor.io.counts.features import Features
from epiarbor.io.sheets import column_named
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, is_path, open_table
from epiarbor.io.tables.text import named_errors, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32, Ints32
from epiarbor.runtime.errors import InputError


class CellMatrix:
    """Cells by features, which is summed over groups of cells without being held."""

    name: str
    reading: str
    """How the input was understood, in words."""
    barcodes: pl.Series
    features: Features
    is_peak: Bools
    """Which of the stored features are those of `features`."""
    obs: pl.DataFrame | None = None
    """What the input itself says of each cell."""
    notes: tuple[str, ...] = ()
    _matrix: Any

    def all_sums(self, groups: Ints32, count: int) -> Floats32:
        """Groups by all features, where `groups` has each cell's group from 0, or -1 for none."""
        with guarded(self.name):
            return matrix_sums(self._matrix, len(self.is_peak), groups, count)


@contextmanager
def guarded(name: str) -> Iterator[None]:
    """Blames a container for whatever goes wrong in it: h5py and zarr raise errors of all types."""
    try:
        with named_errors(name):
            yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file.") from None
    except Exception as cause:
        cause_in_words = f"{type(cause).__name__}: {cause}"
        raise InputError(
            f"{name}: cannot be read, or is cut short or damaged ({cause_in_words})."
        ) from None


def read_cells(source: TableLike, group_by: str) -> tuple[Table, pl.DataFrame]:
    """A table with a row a cell, and all its columns as text."""

    def is_header(names: Fields) -> bool:
        # R's write.table gives the barcodes, its row names, no heading.
        has_barcodes = len(names) > 1 and not {"barcode", "barcodes", "cell"}.isdisjoint(names)
        return has_barcodes or plain_name(group_by) in names

    shape = Shape(f"a header with the columns barcode and {group_by}", is_header)
    source = read_text(source) if is_path(source) else source
    table = open_table(source, shape, "the frame of cells")
    # A lone heading does not show the separator.
    if table.width == 1 and table.sample and (found := re.search("[,; ]", table.sample[0][0])):
        table = open_table(source, replace(shape, separators=(found[0],)), table.name)
    places = {heading: place for place, heading in reversed(list(enumerate(table.header or ())))}
    cells = table.read({heading: Column(places[heading]) for heading in table.header or ()})
    if cells.is_empty():
        raise InputError(f"{table.name}: lists no cells.")
    ledger.read_as(table.name, "table of cells", cells.height)
    return table, cells


def beside(cells: pl.DataFrame, more: pl.DataFrame | None) -> pl.DataFrame:
    """With those columns of `more` that it lacks in any spelling."""
    columns = [] if more is None else more.get_columns()
    return cells.hstack([each for each in columns if column_named(cells, each.name) is None])
