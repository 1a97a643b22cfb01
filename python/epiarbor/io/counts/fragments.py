"""Fragments files: a line for each sequenced fragment, most often with the barcode of its cell."""

import os
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.io.counts.counter import Counter
from epiarbor.io.layouts import is_interval_row
from epiarbor.io.tables.cells import Column, is_number, labels_of, whole_number
from epiarbor.io.tables.layout import Fields, Shape
from epiarbor.io.tables.reader import Table
from epiarbor.io.tables.streams import first_table, stream_table
from epiarbor.io.tables.text import PathLike, named_errors
from epiarbor.runtime import ledger, progress
from epiarbor.runtime.parallel import ahead

_SHAPE = Shape(
    "a chromosome, a start, an end and a barcode", is_row=lambda row: is_interval_row(row[:3])
)
_WIDEST, _ROWS_TO_JUDGE, _FEWEST_CELLS = 8, 4000, 20
_has_bases = re.compile(r"[ACGT]{12}").search
_STANDARD_NAME = re.compile(
    r"(?i)[._-]?((atac_)?(fragments?|possorted_bam)|filtered_(peak|feature)_bc_matrix|^outs)?"
    r"(\.(tsv|bed|txt|bam|h5|h5ad|h5mu|zarr))?(\.(b?gz|zst))?$"
)


def holds_fragments(path: PathLike, has_cells: bool, is_to_be_counted: bool) -> bool:
    """Whether a file is one of fragments, by what the options say, its barcodes or its name.

    If regions were given, it is enough that its rows overlap, as peaks and signal do not.
    """
    table = first_table(path, _SHAPE)
    if table is None or table.width > _WIDEST:
        return False
    if has_cells:
        return True
    if not _is_fragment(table.sample[0][: table.width]):
        return False
    name = os.path.basename(path).lower()
    if _has_bases(table.first_cells(3)[0]) or ("frag" in name and "peak" not in name):
        return True
    rows = [row for row in table.spread(_ROWS_TO_JUDGE) if len(row) >= table.width]
    spans = [(whole_number(row[1]) or 0, whole_number(row[2]) or 0) for row in rows]
    if not any(a[0] <= b[0] < a[1] for a, b in pairwise(spans)):
        return False
    # A long table has names that recur too, but under a header or at places that recur.
    is_long_table = table.header is not None or 2 * len(set(spans)) <= len(spans)
    return is_to_be_counted or (table.width > 4 and not is_long_table and _are_of_cells(rows))


def _is_fragment(row: Fields) -> bool:
    """Coordinates, and perhaps a barcode, its reads and a strand. A lone number is a bedGraph's."""
    if len(row) == 4:
        return not is_number(row[3])
    return len(row) == 3 or (row[4].isdecimal() and list(row[5:]) in ([], ["+"], ["-"], ["."]))


def _are_of_cells(rows: list[Fields]) -> bool:
    """Whether rows have many names that recur, as barcodes do, and often a single read."""
    names, single_reads = {row[3] for row in rows}, sum(row[4] == "1" for row in rows)
    return _FEWEST_CELLS <= len(names) < len(rows) and single_reads > 0.05 * len(rows)


def library_name(path: PathLike) -> str:
    """What a file is called apart from `fragments.tsv.gz` and the like, or else its folder."""
    file = Path(os.path.abspath(path))
    stems = (_STANDARD_NAME.sub("", each.name) for each in (file, *file.parents))
    return next(filter(None, stems), file.name)


class FragmentsFile:
    """A file whose fragments count twice: at their first and at their last base."""

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        self.chromosomes: set[str] = set()

    def first_barcodes(self) -> pl.Series:
        table = first_table(self.name, _SHAPE, 1 << 20)
        if table is None or table.width < 4:
            return pl.Series(dtype=pl.String)
        return table.read({"barcode": Column(3)}).to_series().drop_nulls()

    def count(self, counter: Counter, whose: int | pl.DataFrame) -> tuple[pl.Series, float]:
        """As `BamFile.count`."""
        progress.step(f"Counting {os.path.basename(self.name)}")
        columns = {"chrom": Column(0, "label", required=True)}
        columns |= {"start": Column(1, "integer", True), "end": Column(2, "integer", True)}
        if isinstance(whose, int):
            barcodes, samples = pl.Series(dtype=pl.String), np.array([whose], np.int32)
        else:
            # The last place is for all other barcodes.
            barcodes, samples = whose["barcode"], np.append(whose["sample"], np.int32(-1))
            columns["cell"] = Column(3, "key", keys=_core.text.Keys(barcodes.to_list()))
        reads, inside = np.zeros(len(samples), np.int64), 0
        for rows in ahead(_checked(table, columns) for table in stream_table(self.name, _SHAPE)):
            self.chromosomes.update(labels_of(rows["chrom"]))
            cells = np.zeros(rows.height, np.uint32)
            if "cell" in rows:
                cells = rows["cell"].fill_null(len(barcodes)).to_numpy()
            reads += np.bincount(cells, minlength=len(reads))
            with named_errors(self.name):
                inside += counter.kernel.add_fragments(counter.numbered(rows), samples.take(cells))
        ledger.read_as(self.name, "fragments", reads.sum())
        of_samples = reads[samples >= 0].sum()
        if not isinstance(whose, int):
            ledger.kept(self.name, "of cells in a group", of_samples)
        ledger.kept(self.name, "in regions", inside)
        return barcodes.filter(reads[:-1] > 0), of_samples / reads.sum()


def _checked(table: Table, columns: dict[str, Column]) -> pl.DataFrame:
    if table.width < len(columns):
        raise table.error(0, "has no barcode. Without --cells, the file is one sample.")
    rows = table.read(columns)
    starts, ends = rows["start"].to_numpy(), rows["end"].to_numpy()
    if len(wrong := np.flatnonzero((ends <= starts) | (starts < 0))):
        start, end = starts[wrong[0]], ends[wrong[0]]
        cause = "is negative" if start < 0 else f"is not before end ({end})"
        raise table.error(wrong[0], f"start ({start}) {cause}.")
    return rows
