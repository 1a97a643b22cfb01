"""Reads one library's peaks into their compact form."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import codes_in, unify
from epiarbor.io.intervals import open_intervals
from epiarbor.io.layouts import StrengthKind
from epiarbor.io.peaks.strengths import Stated, read_ranked
from epiarbor.io.tables.cells import labels_of
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32, Ints, UInts32, Words
from epiarbor.runtime.errors import InputError

POSITION_BITS = _core.intervals.POSITION_BITS
POSITION_MASK = (1 << POSITION_BITS) - 1
MAX_PEAK_LENGTH = (1 << 32) - 1
SUMMIT_WIDTH = 500
"""The usual width of fixed-width peaks (Corces et al. 2018, Science 362:eaav1898)."""
_LONGEST_SUMMIT = 2
_TILES = 1000


@dataclass(frozen=True, eq=False)
class Library:
    """One library's peaks in genome order, 16 bytes each."""

    chromosomes: tuple[str, ...]
    packed: Words
    """A row a peak: its chromosome and start, then its length and strength."""
    strength_kind: StrengthKind | None
    """What the strengths are; p- and q-values are held as -log10."""
    source: str | None = None
    empty_peaks: int = 0
    """Rows that were left out because they cover no base."""
    assumed_strength: str | None = None
    """The column that ranks the peaks, if only custom says that higher is stronger in it."""

    def __len__(self) -> int:
        return len(self.packed)

    @property
    def strengths(self) -> Floats32:
        return self.packed.view(np.float32)[:, 3]

    @property
    def lengths(self) -> UInts32:
        return self.packed.view(np.uint32)[:, 2]

    @property
    def holds_summits(self) -> bool:
        """Whether the rows are single positions, which two libraries would hardly ever share."""
        some = self.lengths[:: len(self) // 100 + 1]
        return bool(len(some) and (some <= _LONGEST_SUMMIT).mean() >= 0.9)

    def widened(self, width: int) -> Library:
        """With a peak of this width around each summit. A library of peaks stays as it is."""
        if width <= 1 or not self.holds_summits:
            return self
        starts = self.packed[:, 0]
        before = np.minimum(starts & np.uint64(POSITION_MASK), np.uint64(width // 2))
        wide = replace(self, packed=self.packed.copy())
        wide.packed[:, 0] -= before
        wide.lengths[:] = before + np.maximum(self.lengths, width - width // 2)
        return wide

    @property
    def can_rank(self) -> bool:
        """Whether the strengths tell any peaks apart."""
        strengths = self.strengths
        differ = (strengths[:100] != strengths[0]).any() or (strengths != strengths[0]).any()
        return self.strength_kind is not None and (bool(differ) or len(self) == 1)

    def describe(self, sample: str) -> str:
        """The sample and its file, for messages."""
        return f"{sample} ({self.source})" if self.source else sample

    def chromosome_counts(self) -> Ints:
        """The number of peaks on each chromosome."""
        edges = np.arange(len(self.chromosomes) + 1, dtype=np.uint64) << np.uint64(POSITION_BITS)
        return np.diff(np.searchsorted(self.packed[:, 0], edges))

    def where(self, keep: Bools) -> Library:
        """The library with only some of its peaks."""
        return self if keep.all() else replace(self, packed=self.packed.compress(keep, axis=0))

    def to_polars(self) -> pl.DataFrame:
        """The columns `chrom`, `start`, `end` and `strength`."""
        starts = self.packed[:, 0]
        spans = np.stack([starts, starts + self.lengths], axis=1)
        strengths = self.strengths if self.strength_kind else np.full(len(self), np.nan, np.float32)
        return spans_frame(self.chromosomes, spans).with_columns(
            strength=pl.Series(strengths, nan_to_null=True)
        )


def spans_frame(chromosomes: tuple[str, ...], spans: Words) -> pl.DataFrame:
    """Rows of packed starts and ends as the columns `chrom`, `start` and `end`."""
    codes = (spans[:, 0] >> POSITION_BITS).astype(np.uint32)
    starts, ends = ((spans[:, side] & POSITION_MASK).view(np.int64) for side in (0, 1))
    names = pl.Series(chromosomes, dtype=pl.String).gather(codes)
    return pl.DataFrame({"chrom": names, "start": starts, "end": ends})


def read_library(source: TableLike, sample: str, stated: Stated) -> Library:
    """Reads a peak file or frame."""
    intervals = open_intervals(source, stated.format, f"the frame of {sample}")
    table = intervals.table
    frame, ranking = read_ranked(intervals, stated)
    starts, ends = frame["start"].to_numpy(), frame["end"].to_numpy()
    if (too_long := ends - starts > MAX_PEAK_LENGTH).any():
        cause = f"the peak is longer than the limit of {MAX_PEAK_LENGTH:,} bases."
        raise table.error(int(too_long.argmax()), cause)
    if stated.format is None and table.source is not None and _tiles_the_genome(frame):
        raise InputError(
            f"{table.name}: covers the genome without gaps, as a signal track does and peaks do "
            f"not. Call peaks first, use `epiarbor states`, or insist with --format "
            f"{intervals.format.name}."
        )
    # Libraries share one copy of each name, which counts where scaffolds are thousands.
    spellings = list(map(sys.intern, labels_of(frame["chrom"])))
    chromosomes = unify([spellings])
    packed = _core.intervals.pack(
        frame["chrom"].to_physical().cast(pl.UInt32).to_numpy(),
        np.array(codes_in(chromosomes, spellings), np.uint32),
        starts,
        ends,
        ranking.values if ranking else None,
    ).reshape(-1, 2)
    if not len(packed):
        cause = "every peak has a length of zero" if frame.height else "has no peaks"
        raise InputError(f"{table.name}: {cause}. Leave the sample out with --drop {sample}.")
    name, ranked_by = table.source or sample, ranking.description if ranking else None
    ledger.read_as(name, intervals.format.name, frame.height, ranked_by)
    if len(packed) < frame.height:
        ledger.kept(name, "of a length above zero", len(packed))
    kind = ranking.kind if ranking else None
    assumed = ranked_by if ranking and ranking.is_assumed else None
    return Library(chromosomes, packed, kind, table.source, frame.height - len(packed), assumed)


def _tiles_the_genome(frame: pl.DataFrame) -> bool:
    starts, ends = frame["start"].to_numpy(), frame["end"].to_numpy()
    if frame.height <= _TILES or (starts[1 : _TILES + 1] == ends[:_TILES]).mean() < 0.9:
        return False
    spans = frame.group_by("chrom").agg(pl.col("end").max() - pl.col("start").min())
    return bool((ends - starts).sum() > 0.8 * spans["end"].to_numpy().sum())
