"""Binned tracks, and the steps that prepare them for a model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from epiarbor.data.normalization import Normalization, check_directions, normalize
from epiarbor.data.smoothness import WIDEST_WINDOW, correlation_length, window_for
from epiarbor.data.verdicts import COLUMNS, trusted_types
from epiarbor.genome.fit import Extent
from epiarbor.genome.overlaps import CHROMOSOME_STRIDE
from epiarbor.io.sheets import sample_table
from epiarbor.io.signal.binning import MAX_VALUE
from epiarbor.io.signal.counts import FRACTIONS, MADE_FROM
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.runtime.threads import limits_threads

if TYPE_CHECKING:
    import pyarrow

DEFAULT_BIN_SIZE = WIDEST_WINDOW
TRIAL_BINS = 100_000
"""The bins in which the size of a domain is measured."""
MAX_GAP_BINS = 10
"""A longer stretch without data starts a new chain."""
_RESERVED = ("chrom", "start", "end", "state", "posterior", "confidence", "described")


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Several tracks on one grid of bins. A bin is listed if any track has a value in it."""

    samples: pl.DataFrame
    """A row for each track: `sample`, `cell_type`, `group`, and whatever else the sheet has."""
    bins: pl.DataFrame
    """`chrom`, `start` and `end`, in genome order."""
    values: Floats
    """Bins by tracks, NaN where missing."""
    bin_size: int
    extents: tuple[Extent, ...] = ()
    notes: tuple[str, ...] = ()
    """What was done to the values, in words."""
    normalization: Normalization | None = None
    merged_from: Mapping[str, str] = field(default_factory=dict)
    """The track that each sample was averaged into, if any was."""
    are_pools: bool = False
    """Whether each track is the average of single cells."""
    quality: pl.DataFrame | None = None
    """A row for each track as it was given, once an analysis has checked them."""
    findings: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """The tables `checks` and, if any stretch was shifted, `copy_number`, likewise."""
    methods: tuple[str, ...] = ()
    """Those of the notes that belong in a paper's methods."""
    left_out: tuple[str, ...] = ()
    """The chromosomes that had data, but were not chosen."""
    entries: tuple[ledger.Entry, ...] = ()
    """How the files were read."""
    chromosome_lengths: Mapping[str, int] = field(default_factory=dict)
    """Those that the assembly, or the header of a bigWig or BAM file, gives."""
    twidth: Tracks | None = None
    """For the samples of three or more fractions, the share of S phase in which the middle half
    of a bin's reads are made. It keeps bins and samples of its own."""

    @classmethod
    def from_numpy(
        cls,
        values: ArrayLike,
        names: Iterable[str] | None = None,
        lengths: Sequence[int] | None = None,
        bin_size: int = DEFAULT_BIN_SIZE,
    ) -> Tracks:
        """Makes tracks from a matrix.

        Args:
            values: Bins by tracks. NaN and the masked cells of a masked array are missing.
            names: A name for each column; by default `track1`, `track2` and so on.
            lengths: The number of bins on `chr1`, `chr2` and so on; by default all are on `chr1`.
            bin_size: The bases in a bin.

        Returns:
            The tracks.

        Raises:
            InputError: If a value is infinite, or the names or lengths do not fit the matrix.

        Examples:
            >>> values = np.ma.masked_equal([[1.5, -999], [0.5, 1.0]], -999)
            >>> ea.Tracks.from_numpy(values, ["a", "b"]).to_polars()["b"].to_list()
            [None, 1.0]
        """
        matrix = np.ascontiguousarray(np.ma.asarray(values, np.float64).filled(np.nan))
        if matrix.ndim != 2 or not matrix.size or (np.abs(matrix) > MAX_VALUE).any():
            raise InputError("expected a matrix of bins by tracks, finite or NaN.")
        counts = np.array([len(matrix)] if lengths is None else lengths, np.int64)
        numbered = (f"track{number}" for number in range(1, matrix.shape[1] + 1))
        samples = sample_table(numbered if names is None else names)
        if (counts.sum(), samples.height) != matrix.shape or counts.min() < 1:
            raise InputError("the lengths must add up to the rows, and each column needs a name.")
        chromosomes = [f"chr{number}" for number in range(1, len(counts) + 1)]
        codes = np.repeat(np.arange(len(counts)), counts)
        starts = (np.arange(len(matrix)) - (counts.cumsum() - counts)[codes]) * bin_size
        chrom = pl.Series(chromosomes, dtype=pl.Enum(chromosomes)).gather(codes)
        bins = pl.DataFrame({"chrom": chrom, "start": starts, "end": starts + bin_size})
        return cls(samples, bins, matrix, bin_size)

    def __repr__(self) -> str:
        return (
            f"Tracks({len(self.names)} tracks, {self.bins.height:,} bins of {self.bin_size:,} bp)"
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.samples["sample"])

    @property
    def _has_cell_types(self) -> bool:
        return (self.samples["cell_type"] != self.samples["sample"]).any()

    @cached_property
    def cell_types(self) -> tuple[str, ...]:
        """What each track is a replicate of: its cell type or, if none is stated, its group.

        A track whose label was swapped is a replicate of none.
        """
        if self.merged_from:
            return self.names
        kinds = self.samples["cell_type" if self._has_cell_types else "group"]
        labels = kinds.fill_null(self.samples["sample"])
        return tuple(trusted_types(self.samples.with_columns(cell_type=labels)))

    @property
    def made_from(self) -> list[str | None]:
        """For each track, `fractions`, `early and late`, or None if it was given as a profile."""
        if MADE_FROM not in self.samples:
            return [None] * len(self.names)
        return self.samples[MADE_FROM].to_list()

    @property
    def is_s_phase(self) -> bool:
        """Whether every track was made from fractions, and so is a share of S phase."""
        return set(self.made_from) == {FRACTIONS}

    @property
    def unit(self) -> str:
        """What the values are, for an axis."""
        return "value" if self.normalization is None else self.normalization.unit

    @cached_property
    def correlation_length(self) -> float | None:
        """About the bases of a domain: 750 kb in mammals and 16 kb in yeast. None for noise."""
        # By name, so that the order of the tracks cannot change which are measured.
        values = self.values[:TRIAL_BINS].take(np.argsort(self.names), axis=1)
        return correlation_length(self.positions[:TRIAL_BINS], values, self.bin_size)

    @property
    def window(self) -> int:
        """The bases that resolve a domain, whatever the bin: 50 kb in mammals, 1 kb in yeast."""
        return window_for(self.correlation_length)

    def median_twidths(self) -> Floats:
        """Each track's median Twidth, or NaN if it has none."""
        if self.twidth is None:
            return np.full(len(self.names), np.nan)
        medians = dict(zip(self.twidth.names, np.nanmedian(self.twidth.values, 0), strict=True))
        return np.array([medians.get(name, np.nan) for name in self.names])

    @cached_property
    def positions(self) -> Ints:
        """Each bin's start, on one ascending axis for all chromosomes."""
        codes = self.bins["chrom"].to_physical().rle_id().to_numpy().astype(np.int64)
        return np.asarray(codes * CHROMOSOME_STRIDE + self.bins["start"].to_numpy())

    @cached_property
    def chromosomes(self) -> tuple[str, ...]:
        return tuple(self.bins["chrom"].unique(maintain_order=True).cast(pl.String))

    @cached_property
    def chains(self) -> Ints:
        """The first row of each chain, and the row after its last."""
        codes = self.bins["chrom"].to_physical().to_numpy()
        starts = self.bins["start"].to_numpy()
        gaps = np.diff(starts) > (MAX_GAP_BINS + 1) * self.bin_size
        breaks = np.flatnonzero(gaps | (codes[1:] != codes[:-1])) + 1
        return np.column_stack([np.r_[0, breaks], np.r_[breaks, len(starts)]]).astype(np.int64)

    @property
    def lengths(self) -> Ints:
        """The bins of each chain, as hmmlearn takes them."""
        return self.chains[:, 1] - self.chains[:, 0]

    def column_names(self) -> list[str]:
        """The tracks' columns in a frame: their names, with `_` after one like `start`."""
        taken, columns = {*_RESERVED, *self.names}, []
        for name in self.names:
            column = name
            while name in _RESERVED and column in taken:
                column += "_"
            columns.append(column)
        return columns

    def to_polars(self) -> pl.DataFrame:
        """`chrom`, `start`, `end`, and a column for each track, null where missing."""
        columns = [
            pl.Series(name, np.ascontiguousarray(column), nan_to_null=True)
            for name, column in zip(self.column_names(), self.values.T, strict=True)
        ]
        return self.bins.with_columns(pl.col("chrom").cast(pl.String)).hstack(columns)

    def to_arrow(self) -> pyarrow.Table:
        """The same table for Arrow."""
        return self.to_polars().to_arrow()

    def where(self, kept: Bools) -> Tracks:
        """The tracks on some of their bins."""
        if kept.all():
            return self
        return replace(
            self, bins=self.bins.filter(pl.Series(kept)), values=self.values.compress(kept, axis=0)
        )

    def where_measured(self) -> Tracks:
        """The tracks without the bins in which none has a value."""
        return self.where(np.asarray(~np.isnan(self.values).all(axis=1)))

    def on_rows(self, rows: Ints | slice) -> Tracks:
        """The tracks on these bins, which must be in genome order."""
        return replace(self, bins=self.bins[rows], values=self.values[rows])

    def on_columns(self, columns: Sequence[int]) -> Tracks:
        """Some of the tracks, on all bins."""
        extents = tuple(self.extents[index] for index in columns if self.extents)
        values = self.values.take(columns, axis=1)
        return replace(self, samples=self.samples[list(columns)], values=values, extents=extents)

    def sampled_rows(self, count: int) -> Ints:
        """Evenly spaced rows: all, or from this many to twice as many."""
        return np.arange(0, len(self.values), max(1, len(self.values) // count))

    def values_ahead(self, rows: Ints, bins: int) -> Floats:
        """The values this many bins along the chromosome from each row, or NaN in a gap."""
        wanted = self.positions[rows] + bins * self.bin_size
        found = np.searchsorted(self.positions[:-1], wanted)
        return np.where((self.positions[found] == wanted)[:, None], self.values[found], np.nan)

    def record(self, step: str, kept: Bools | bool = True) -> None:
        """Enters in the ledger how many bins of each input are left after a step."""
        files = [extent.file for extent in self.extents] or ["the tracks"] * len(self.names)
        present = ~np.isnan(self.values) & np.reshape(kept, (-1, 1))
        # One pass for all columns, as a column on its own is scattered through the memory.
        counts = present.sum(axis=0, dtype=np.uint32)
        for file in dict.fromkeys(files):
            own = [at for at, name in enumerate(files) if name == file]
            count = counts[own[0]] if len(own) == 1 else present[:, own].any(axis=1).sum()
            ledger.kept(file, f"bins {step}", count)

    @limits_threads
    def normalized(self, flip: Iterable[str] = (), threads: int | None = None) -> Tracks:
        """Gives all tracks the same quantiles, on the log2 ratio scale if any track is on it.

        Tracks that were all made from fractions are on one scale already, and stay as they are.

        Args:
            flip: The tracks that are late over early.
            threads: The most threads to use.

        Returns:
            The normalised tracks.

        Raises:
            InputError: If a track is constant, or runs against the others.
        """
        values, done, notes = normalize(
            self.names, self.values, as_names(flip), {}, self.is_s_phase
        )
        check_directions(self.names, values)
        return replace(self, values=values, notes=self.notes + notes, normalization=done)

    def merged(self, into: Mapping[str, str] | None = None) -> Tracks:
        """Averages the replicates of each cell type, or the tracks that `into` gives one name."""
        into = self.replicates() if into is None else into
        members: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            members.setdefault(into[name], []).append(index)
        # By name, so that the order of the tracks cannot change the rounding.
        members = {name: sorted(own, key=self.names.__getitem__) for name, own in members.items()}
        values = cell_type_means(self.values, members)
        labels = self.samples.drop("sample", "cell_type", "path", "column", *COLUMNS, strict=False)
        alike = pl.when(pl.all().n_unique() == 1).then(pl.all().first())
        shared = pl.concat([labels[indices].select(alike) for indices in members.values()])
        note = f"Replicates were averaged, from {len(self.names)} tracks to {listed(members)}."
        return replace(
            self,
            samples=sample_table(members, **shared.to_dict(as_series=False)),
            values=values,
            notes=(*self.notes, note),
            extents=(),
            merged_from={name: into[name] for name in self.names},
        )

    def replicates(self) -> dict[str, str]:
        """The cell type of each track. Raises if nothing says that any are replicates."""
        if not self._has_cell_types and len(set(self.cell_types)) == len(self.names):
            raise InputError(
                "--merge-replicates: nothing says which tracks are replicates. Give them one "
                "cell_type in the sheet, or in the table of --groups."
            )
        return dict(zip(self.names, self.cell_types, strict=True))


def cell_type_means(values: Floats, cell_types: Mapping[str, Sequence[int]]) -> Floats:
    """Rows by cell types: the mean of those of a cell type's columns that have a value."""
    means = np.full((len(values), len(cell_types)), np.nan)
    for mean, columns in zip(means.T, cell_types.values(), strict=True):
        if len(columns) == 1:
            mean[:] = values[:, columns[0]]
            continue
        block = values[:, columns]
        counts = (~np.isnan(block)).sum(axis=1)
        np.divide(np.nansum(block, axis=1), counts, out=mean, where=counts > 0)
    return means


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """One name, several or none, as a list."""
    return [names] if isinstance(names, str) else [str(name) for name in names or ()]
