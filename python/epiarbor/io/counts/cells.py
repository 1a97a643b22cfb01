"""What all matrices of single cells share, and the tables that describe their cells."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import polars as pl

from epiarbor.io.counts.features import Features
from epiarbor.io.sheets import tidied_labels
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, open_table
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

MAX_SUM_BYTES = 16 << 30
_BARCODE_HEADINGS = (
    *("barcode", "barcodes", "cellbarcode", "cb", "cell", "cellid", "cellname", "cellnames"),
    *("obsnames", "index", ""),
)


class CellMatrix(ABC):
    """Cells by features, which is summed over groups of cells without being held."""

    name: str
    reading: str
    """How the input was understood, in words."""
    barcodes: pl.Series
    features: Features
    is_peak: Bools
    """Which of the stored features are those of `features`."""

    def annotation(self, column: str, option: str) -> pl.Series:
        """What the input itself says of each cell in a column, as text."""
        raise InputError(
            f"{self.name}: does not describe its cells. Give a table of barcodes with the "
            f"column {column} as --cells."
        )

    def sums(self, groups: Ints32, count: int) -> Floats32:
        """Groups by features, where `groups` has each cell's group from 0, or -1 for none."""
        try:
            sums = self.all_sums(groups, count)
        except InputError as error:
            cause = error.args[0]
            raise error if cause.endswith(".") else InputError(f"{self.name}: {cause}.") from None
        peaks = sums if self.is_peak.all() else sums[:, self.is_peak]
        return np.ascontiguousarray(peaks, np.float32)

    @abstractmethod
    def all_sums(self, groups: Ints32, count: int) -> Floats32:
        """As `sums`, with the features that are no peaks."""


def check_size(groups: int, regions: int) -> None:
    """Refuses sums that would not fit a workstation's memory."""
    if groups * regions * 4 > MAX_SUM_BYTES:
        raise InputError(
            f"{groups:,} groups by {regions:,} regions would take {groups * regions >> 28} GiB, "
            f"past the limit of {MAX_SUM_BYTES >> 30}. Use fewer groups or regions."
        )


def no_column(name: str, column: str, option: str, present: Sequence[str]) -> InputError:
    """The error for a column of cell annotations that is not there."""
    known = f"It has {listed(filter(None, present))}." if any(present) else "It has none."
    return InputError(f"{option}: {name} has no column {column!r}. {known}")


def chosen_layer(asked: str | None, present: Sequence[str]) -> str | None:
    """The layer to sum, or None for `X`.

    scanpy, muon and scvi-tools have users keep the raw counts in the layer `counts`, and then
    normalise `X` in place.
    """
    if asked is None:
        return "counts" if "counts" in present else None
    return None if asked == "X" and asked not in present else asked


def no_layer(name: str, layer: str | None, present: Sequence[str]) -> InputError:
    """The error for a matrix that is not there."""
    known = f"Its layers are {listed(present)}." if present else "It has no layers."
    if layer is None:
        return InputError(f"{name}: has no matrix X. Choose a layer with --layer. {known}")
    return InputError(f"--layer: {name} has no layer {layer!r}. {known}")


class CellTable:
    """A table with a row a cell: its barcode, and what is known of it."""

    def __init__(self, source: TableLike, group_by: str) -> None:
        def is_header(names: Fields) -> bool:
            known = {plain_name(group_by), *_BARCODE_HEADINGS} - {""}
            return len(names) > 1 and not known.isdisjoint(names)

        def is_lone_heading(names: Fields) -> bool:
            # R's write.table gives the barcodes, its row names, no heading.
            return is_header(names) or list(names) == [plain_name(group_by)]

        shape = Shape(f"a header with the columns barcode and {group_by}", is_lone_heading)
        self.table: Table = open_table(source, shape, "the frame of cells")
        place = self.table.find(*_BARCODE_HEADINGS) or 0
        self.barcodes = self.table.read({"barcode": Column(place, required=True)}).to_series()
        ledger.read_as(self.table.name, "table of cells", len(self.barcodes))

    def annotation(self, column: str, option: str) -> pl.Series:
        """One column, as text."""
        header = self.table.header or ()
        place = header.index(column) if column in header else self.table.find(column)
        if place is None:
            raise no_column(self.table.name, column, option, header)
        return tidied_labels(self.table.read({column: Column(place)}).to_series())

    def check_distinct(
        self, keys: pl.Series, cure: str = "", among: pl.Series | bool = True
    ) -> None:
        """Refuses a cell that is listed twice."""
        repeated = (keys.is_first_distinct().not_() & among).arg_true()
        if len(repeated):
            row = repeated[0]
            raise self.table.error(row, f"lists the barcode {self.barcodes[row]!r} again.{cure}")


def barcode_mismatch(
    table: str, unmatched: Sequence[str], total: int, data: str, others: Sequence[str]
) -> InputError:
    """The error for barcodes that two inputs spell differently."""
    return InputError(
        f"{len(unmatched):,} of the {total:,} barcodes in {table} are not in {data}. The first has "
        f"{', '.join(unmatched[:3])}; the second has {', '.join(others[:3]) or 'no others'}. "
        "Make them agree: look for a prefix with the sample's name, or a suffix such as -1."
    )
