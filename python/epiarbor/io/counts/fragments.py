"""Fragments files: a line for each sequenced fragment, with the barcode of its cell."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import chromosome_key, sort_key
from epiarbor.io.counts.cells import MAX_SUM_BYTES, check_size
from epiarbor.io.counts.streams import pieces_of
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32
from epiarbor.runtime.errors import InputError

TILE = 500
_fragment = re.compile(rb"(?m)^[^\t#]+\t\d+\t\d+\t([^\t\n]*[^\d.\s][^\t\n]*)(\t\d+(\t[-+.])?)?\r?$")


def first_barcode(head: bytes) -> str | None:
    """The barcode of the first line, if a file starts as fragments do."""
    found = _fragment.search(head)
    return found[1].decode(errors="replace") if found else None


def library_name(path: PathLike) -> str:
    """What a file is called apart from `fragments.tsv.gz`, or else its folder above `outs`."""
    file = Path(os.path.abspath(path))
    stem = re.sub(
        r"(?i)[._-]?(atac_)?(fragments?)?(\.(tsv|bed|txt))?(\.(b?gz|zst))?$", "", file.name
    )
    return stem or next((folder.name for folder in file.parents if folder.name != "outs"), "")


@dataclass(frozen=True)
class Seen:
    """What one file showed of the cells that were looked for."""

    has_fragments: Bools
    fragments: int
    fragments_of_cells: int
    strangers: list[str]
    """A few barcodes that were not looked for."""


class InsertionCounter:
    """Counts each fragment's first and last base for its sample: in regions, or else in tiles."""

    def __init__(self, samples: int, regions: pl.DataFrame | None) -> None:
        self._samples, self._regions = samples, regions
        self._numbers: dict[str, int] = {}
        self._spellings: list[str] = []
        self.chromosomes_seen: set[str] = set()
        if regions is None:
            self._insertions = _core.counting.Insertions.in_tiles(TILE, samples, MAX_SUM_BYTES)
            return
        check_size(samples, regions.height)
        names = regions["chrom"].unique(maintain_order=True)
        numbers = regions["chrom"].replace_strict(names, list(map(self._number_of, names)))
        columns = (numbers, regions["start"], regions["end"])
        chromosomes, starts, ends = (column.cast(pl.UInt64).to_numpy() for column in columns)
        self._insertions = _core.counting.Insertions.in_regions(chromosomes, starts, ends, samples)

    def add(self, path: PathLike, barcodes: Sequence[str], samples: Sequence[int]) -> Seen:
        """Counts one file's fragments with these barcodes, each for its sample."""
        name = os.fspath(path)
        file = _core.counting.Fragments(list(barcodes), list(samples), self._seen_number)
        for lines in pieces_of(path):
            try:
                file.feed(lines, self._insertions)
            except InputError as error:
                raise InputError(f"{name}, {error.args[0]}") from None
        if not file.fragments:
            raise InputError(f"{name}: the file has no fragments.")
        ledger.read_as(name, "fragments", file.fragments)
        ledger.kept(name, "of cells in a group", file.fragments_of_cells)
        has_fragments = np.array(file.is_seen, bool)
        return Seen(has_fragments, file.fragments, file.fragments_of_cells, file.strangers)

    def finish(self) -> tuple[pl.DataFrame, Floats32]:
        """The regions, or the tiles that have an insertion, and samples by those."""
        if self._regions is not None:
            return self._regions, self._insertions.of_regions().reshape(self._samples, -1)
        names = self._spellings
        order = sorted(range(len(names)), key=lambda number: sort_key(names[number]))
        numbers, starts, sums = self._insertions.of_tiles(order)
        chrom = pl.Series(names, dtype=pl.String).gather(numbers)
        tiles = pl.DataFrame({"chrom": chrom, "start": starts.view(np.int64)})
        return tiles.with_columns(end=pl.col("start") + TILE), sums.reshape(self._samples, -1)

    def _seen_number(self, name: str) -> int:
        self.chromosomes_seen.add(name)
        return self._number_of(name)

    def _number_of(self, name: str) -> int:
        """One number for all spellings of a chromosome."""
        number = self._numbers.setdefault(chromosome_key(name), len(self._numbers))
        if number == len(self._spellings):
            self._spellings.append(name)
        return number
