"""The presence matrix: which library has a peak in which region."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from epiarbor import _core
from epiarbor.data.matrix_values import Values
from epiarbor.data.peaks import Peaks
from epiarbor.data.samples import rows_of
from epiarbor.genome.chromosomes import codes_in, unify
from epiarbor.io.peaks.files import POSITION_BITS, spans_frame
from epiarbor.io.sheets import sample_table
from epiarbor.io.trees import exports
from epiarbor.runtime.arrays import Bools, Ints, UInts32, Words
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

if TYPE_CHECKING:
    import pyarrow as pa

Runs = tuple[UInts32, ...]

MAX_MATRIX_BYTES = 64 << 30


@runtime_checkable
class SparseMatrix(Protocol):
    """Any of SciPy's sparse matrices and arrays."""

    def tocsr(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class Ranking(Sequence[UInts32]):
    """Each library's regions, strongest first. A library is unpacked when it is asked for."""

    runs: tuple[UInts32, ...]

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, library: SupportsIndex) -> UInts32:  # type: ignore[override]
        return _core.intervals.from_runs(self.runs[library])


def as_runs(rankings: Iterable[UInts32]) -> tuple[UInts32, ...]:
    """Rankings in the form that a matrix holds, where the windows of one peak take one word."""
    return tuple(map(_core.intervals.to_runs, rankings))


@dataclass(frozen=True, eq=False, repr=False)
class PeakMatrix:
    """Libraries by regions, one bit a cell."""

    samples: pl.DataFrame
    """A row a library: `sample`, `cell_type`, `group` and the sheet's other columns."""
    bits: Words
    """A row a library. Region `c` is bit `c % 64` of word `c // 64`, and zeros pad the row."""
    n_regions: int
    chromosomes: tuple[str, ...] = ()
    spans: Words | None = None
    """Each region's start and end, packed with its chromosome, in genome order."""
    ranked_by: Peaks | Runs | Callable[[], Runs] | None = None
    """The ranking `as_runs`, or the peaks or the call that give it when it is first needed."""
    values: Values | None = None
    """The counts or signal that were ranked, if it came from `Counts`; NaN where missing."""
    ids: pl.Series | None = None
    """The regions' names, if they have names and no coordinates."""
    copy_number: pl.DataFrame | None = None
    """Long stretches that are shifted in a library: `sample`, `chrom`, `start`, `end`, `offset`."""

    @classmethod
    def from_numpy(
        cls, present: ArrayLike | SparseMatrix, names: Iterable[str] | None = None
    ) -> PeakMatrix:
        """A matrix without coordinates or strengths. For counts, use `read_counts`.

        Args:
            present: Libraries by regions, as 0 and 1: an array, or a SciPy sparse matrix.
            names: The libraries' names; by default their numbers from 0.

        Raises:
            InputError: There are other values, or the names do not fit the rows.

        Example:
            >>> ea.PeakMatrix.from_numpy([[1, 0, 1], [0, 0, 1]], ["a", "b"]).counts.tolist()
            [2, 1]
        """
        cells = present.tocsr() if isinstance(present, SparseMatrix) else np.asarray(present)
        if cells.ndim != 2:
            raise InputError("the matrix must have two dimensions, libraries by regions.")
        rows, columns = cells.shape
        samples = sample_table(map(str, range(rows)) if names is None else names)
        if samples.height != rows:
            raise InputError(
                f"the matrix has {rows:,} rows but {samples.height:,} names. Are libraries in rows?"
            )
        bits = empty_bits(rows, columns)
        for index in range(rows):
            row = cells[index] if isinstance(cells, np.ndarray) else cells[[index]].toarray()[0]
            if row.dtype != bool and not ((row == 0) | (row == 1)).all():
                raise InputError(f"row {index} of the matrix has values other than 0 and 1.")
            bits[index] = pack_row(row.astype(bool, copy=False))
        return cls(samples, bits, columns)

    def __repr__(self) -> str:
        return f"PeakMatrix({len(self.bits)} libraries x {self.n_regions:,} regions)"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.samples["sample"])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.bits), self.n_regions

    @cached_property
    def counts(self) -> Ints:
        """The number of regions of each library."""
        return np.array([np.bitwise_count(row).sum() for row in self.bits], np.int64)

    @property
    def regions(self) -> pl.DataFrame | None:
        """The columns `chrom`, `start` and `end`, if the regions have coordinates."""
        return None if self.spans is None else spans_frame(self.chromosomes, self.spans)

    @property
    def widths(self) -> Ints | None:
        """Each region's number of bases, if the regions have coordinates."""
        if self.spans is None:
            return None
        return (self.spans[:, 1] - self.spans[:, 0]).astype(np.int64)

    @property
    def ranking(self) -> Ranking | None:
        """Each library's regions, strongest first; None unless all libraries have strengths."""
        runs = self.ranked().ranked_by
        return Ranking(runs) if isinstance(runs, tuple) else None

    @limits_threads
    def ranked(self, threads: int | None = None) -> PeakMatrix:
        """Works the ranking out now, and lets go of the peaks."""
        peaks = self.ranked_by
        if isinstance(peaks, Peaks) and self.spans is not None:
            ranking = _core.intervals.rankings(peaks.packed(self.chromosomes), self.spans)
            object.__setattr__(self, "ranked_by", tuple(ranking))
        elif callable(peaks):
            object.__setattr__(self, "ranked_by", peaks())
        return self

    def row(self, library: int, depth: int | None = None) -> Bools:
        """Whether one library has each region: among its `depth` strongest, if it ranks them."""
        if depth is None or (ranking := self.ranking) is None:
            return unpack_row(self.bits[library], self.n_regions)
        present = np.zeros(self.n_regions, bool)
        present[ranking[library][:depth]] = True
        return present

    def evenly_spread(self, most: int) -> Ints:
        """The numbers of at most so many regions, from all over the genome."""
        return np.linspace(0, self.n_regions - 1, min(most, self.n_regions), dtype=np.int64)

    def offsets_of(self, library: int) -> Iterator[tuple[slice, float]]:
        """The regions in each of one library's stretches of `copy_number`, and its log2 offset."""
        if self.copy_number is None or self.spans is None:
            return
        own = self.copy_number.filter(sample=self.names[library])
        for chrom, start, end, offset in own.select("chrom", "start", "end", "offset").rows():
            origin = self.chromosomes.index(chrom) << POSITION_BITS
            bounds = np.array([origin + start, origin + end], np.uint64)
            yield slice(*np.searchsorted(self.spans[:, 0], bounds)), offset

    def to_numpy(self) -> Bools:
        """Libraries by regions, a byte a cell."""
        return unpack_row(self.bits, self.n_regions)

    def to_polars(self) -> pl.DataFrame:
        """A row a region: its coordinates, then a Boolean column a library."""
        columns = [] if (regions := self.regions) is None else regions.get_columns()
        clashes = [column.name for column in columns if column.name in self.names]
        if clashes:
            raise InputError(f"a sample is named {clashes[0]!r}, like a coordinate. Rename it.")
        import pyarrow as pa

        # Arrow packs Booleans as we do, so the columns share the matrix's memory.
        buffers = ([None, pa.py_buffer(row)] for row in self.bits)
        arrays = [pa.Array.from_buffers(pa.bool_(), self.n_regions, each) for each in buffers]
        # As a stream, because for a table polars imports much of pyarrow.
        presence = pl.DataFrame(pa.table(arrays, self.names).to_reader())
        return pl.DataFrame(columns + presence.get_columns())

    def to_arrow(self) -> pa.Table:
        """The table of `to_polars`, as a pyarrow table."""
        return self.to_polars().to_arrow()

    def to_fasta(self) -> str:
        """The rows as FASTA records of 0 and 1."""
        return "".join(self.exported("fasta"))

    def to_nexus(self) -> str:
        """A NEXUS data block, for PAUP*, MrBayes or IQ-TREE."""
        return "".join(self.exported("nexus"))

    def to_tnt(self) -> str:
        """An `xread` command for TNT."""
        return "".join(self.exported("tnt"))

    def exported(self, format: str) -> Iterator[str]:
        """The text of `fasta`, `nexus` or `tnt` in pieces, so that it need not fit the memory."""
        rows = map(self.row, range(len(self.bits)))
        digits = ((row.view(np.uint8) + ord("0")).tobytes().decode() for row in rows)
        return exports.WRITERS[format](self.names, digits, self.n_regions)

    def select(self, names: Iterable[str]) -> PeakMatrix:
        """The named libraries, in that order, with all regions."""
        names = list(names)
        if tuple(names) == self.names:
            return self
        rows = rows_of(self.names, names)
        ranked_by = self.ranked_by
        if isinstance(ranked_by, Peaks):
            ranked_by = ranked_by.select(names)
        elif (ranking := self.ranking) is not None:
            ranked_by = tuple(ranking.runs[row] for row in rows)
        return replace(
            self,
            samples=self.samples[rows],
            bits=self.bits[rows],
            ranked_by=ranked_by,
            values=None if self.values is None else self.values.select(rows),
        )

    @limits_threads
    def where(self, keep: Bools, threads: int | None = None) -> PeakMatrix:
        """Only the regions for which `keep` is true."""
        if keep.all():
            return self
        columns = int(keep.sum())
        ranked_by = (self.ranked() if callable(self.ranked_by) else self).ranked_by
        bits = empty_bits(len(self.bits), columns)
        _core.bits.select_columns(self.bits, self.n_regions, pack_row(keep), bits)
        if isinstance(ranked_by, tuple):
            renumbered = np.cumsum(keep, dtype=np.uint32) - np.uint32(1)
            ranked_by = as_runs(renumbered[each[keep[each]]] for each in Ranking(ranked_by))
        return replace(
            self,
            bits=bits,
            n_regions=columns,
            spans=None if self.spans is None else self.spans.compress(keep, axis=0),
            ranked_by=ranked_by,
            values=None if self.values is None else self.values.where(keep),
            ids=None if self.ids is None else self.ids.filter(keep),
        )

    @limits_threads
    def masked(self, threads: int | None = None) -> PeakMatrix:
        """Without the regions in which at most one library differs from the rest."""
        present, absent = (
            _core.bits.seen_twice(self.bits, self.n_regions, value) for value in (True, False)
        )
        return self.where(unpack_row(present & absent, self.n_regions))


def check_matrix(given: object) -> None:
    if not isinstance(given, PeakMatrix):
        raise InputError(
            f"expected a PeakMatrix, not {type(given).__name__}. Make one with overlap_matrix or "
            "PeakMatrix.from_numpy."
        )


def spans_of(regions: pl.DataFrame) -> tuple[tuple[str, ...], Words]:
    """The chromosomes of a frame of regions, in order, and its rows as packed starts and ends."""
    chrom = regions["chrom"].cast(pl.String)
    spellings = chrom.unique().sort()
    chromosomes = unify([spellings])
    codes = chrom.replace_strict(spellings, codes_in(chromosomes, spellings), return_dtype=pl.Int64)
    offsets = codes.to_numpy() << POSITION_BITS
    spans = np.stack([offsets + regions[side].to_numpy() for side in ("start", "end")], axis=1)
    return chromosomes, spans.view(np.uint64)


def empty_bits(rows: int, columns: int) -> Words:
    """A packed matrix of zeros."""
    words = _core.bits.row_words(columns)
    if rows * words * 8 > MAX_MATRIX_BYTES:
        raise InputError(
            f"{rows:,} libraries by {columns:,} regions would take {rows * words >> 27} GiB, past "
            f"the limit of {MAX_MATRIX_BYTES >> 30}. Use larger windows or fewer libraries."
        )
    return np.zeros((rows, words), np.uint64)


def pack_row(present: Bools) -> Words:
    """One row of a packed matrix."""
    packed = np.packbits(present, bitorder="little")
    return np.pad(packed, (0, _core.bits.row_words(len(present)) * 8 - len(packed))).view(np.uint64)


def unpack_row(words: Words, columns: int) -> Bools:
    return np.unpackbits(words.view(np.uint8), -1, columns, bitorder="little").view(bool)
