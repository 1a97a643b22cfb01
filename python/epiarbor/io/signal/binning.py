"""Puts the tracks of one signal file on a grid of bins."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import Places, codes_in, unify
from epiarbor.genome.fit import Extent
from epiarbor.genome.overlaps import with_one_spelling
from epiarbor.io.signal.bigwig import BigWig
from epiarbor.io.signal.files import SignalFile, in_order, is_in_order
from epiarbor.io.signal.missing import likely_codes, may_hold_code, without_codes
from epiarbor.io.tables.cells import labels_of
from epiarbor.io.tables.text import recorded_meanwhile
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats, Ints, UInts32
from epiarbor.runtime.errors import InputError

MAX_BINS = 50_000_000
MAX_CELLS = 1_000_000_000
MAX_VALUE = 1e30


# Grids are told by identity, as mappings would be equal with their chromosomes in any order.
@dataclass(frozen=True, eq=False)
class Grid:
    """Bins of one size from the start of each chromosome, numbered through the genome."""

    lengths: Mapping[str, int]
    size: int

    def first_bins(self) -> Ints:
        """Each chromosome's first bin, and then the number of bins."""
        counts = [-(-length // self.size) for length in self.lengths.values()]
        return np.cumsum([0, *counts], dtype=np.int64)

    def places_in(self, other: "Grid") -> Ints:
        """The number that each bin has on a grid that contains this one."""
        first, codes = self.first_bins(), codes_in(list(other.lengths), self.lengths)
        shifts = other.first_bins()[codes] - first[:-1]
        return np.arange(first[-1]) + np.repeat(shifts, np.diff(first))

    def check_size(self, tracks: int, place: str) -> None:
        """Refuses a grid that would not fit in memory, before anything is put on it."""
        bins = int(self.first_bins()[-1])
        if bins > MAX_BINS or bins * tracks > MAX_CELLS:
            raise InputError(
                f"{place}: bins of {self.size:,} bp make {bins:,} bins by {tracks:,} tracks, "
                f"about {bins * tracks * 24 / 2**30:,.0f} GiB. The limits are {MAX_BINS:,} bins "
                f"and {MAX_CELLS:,} values. Use a larger --bin."
            )


def shared_grid(grids: Sequence[Grid]) -> Grid:
    """The grid that contains all these, in the commonest spelling."""
    names = unify(grid.lengths for grid in grids)
    lengths, places = [0] * len(names), Places(names)
    # The columns of one table share their grid.
    for grid in dict.fromkeys(grids):
        for code, length in zip(places.of(grid.lengths), grid.lengths.values(), strict=True):
            lengths[code] = max(lengths[code], length)
    return Grid(dict(zip(names, lengths, strict=True)), grids[0].size)


@dataclass(frozen=True)
class BinnedTrack:
    """One track on the grid of its file."""

    grid: Grid
    values: Floats
    extent: Extent
    infinite: int = 0
    """How many infinite values were taken as missing."""
    codes: tuple[float, ...] = ()
    """The values that were found to stand for missing data."""
    has_lengths: bool = False
    """Whether its grid ends where the chromosomes do, and not with the data."""


def bin_file(
    file: SignalFile, columns: Sequence[int], size: int, tracks: int, totals: bool = False
) -> list[BinnedTrack]:
    """The columns as means by bin or, for counts, as `totals` of value times bases."""
    if isinstance(file.content, BigWig):
        binned = [_bin_bigwig(file.content, file.missing, size, tracks, totals)] * len(columns)
    else:
        binned = list(_bin_rows(file, columns, size, tracks, totals))
    for column, track in zip(columns, binned, strict=True):
        which = f", column {file.headings[column]}" if len(file.signals) > 1 else ""
        largest = max(abs(end.reduce(track.values, initial=np.nan)) for end in (np.fmin, np.fmax))
        if np.isnan(largest):
            raise InputError(f"{file.name}{which}: holds no values.")
        if largest > MAX_VALUE:
            raise InputError(
                f"{file.name}{which}: has values past the limit of {MAX_VALUE:g}. "
                "If one stands for missing data, name it with --missing."
            )
    return binned


def _bin_bigwig(
    file: BigWig, missing: float | None, size: int, tracks: int, totals: bool
) -> BinnedTrack:
    grid = Grid(file.lengths, size)
    grid.check_size(tracks, file.name)
    with recorded_meanwhile(file.name):
        binned = file.binned(size, [] if missing is None else [missing])
    codes: tuple[float, ...] = ()
    if missing is None and may_hold_code(binned.lowest, binned.highest):
        codes = likely_codes(file.values())
        binned = file.binned(size, codes) if codes else binned
    ledger.read_as(file.name, "bigWig", binned.records)
    ledger.kept(file.name, "with a value", binned.used)
    bases = np.where(binned.bases > 0, binned.bases, np.nan)
    values = np.where(np.isnan(bases), np.nan, binned.totals) if totals else binned.totals / bases
    resolution = int(np.median(binned.first_widths or [1]))
    extent = _extent(file.name, file.lengths, binned.reaches, resolution)
    return BinnedTrack(grid, values, extent, binned.infinite, codes, has_lengths=True)


def _bin_rows(
    file: SignalFile, columns: Sequence[int], size: int, tracks: int, totals: bool
) -> Iterator[BinnedTrack]:
    places, values = file.read(columns)
    if places.is_empty():
        raise InputError(f"{file.name}: holds no values.")
    spellings = labels_of(places["chrom"])
    if len(unify([spellings])) < len(spellings):
        places = with_one_spelling(places)
    names = labels_of(places["chrom"])
    coordinates, is_sorted = _arrays(places), is_in_order(places)
    reaches = _core.intervals.reaches(coordinates, len(names))
    grid = Grid(dict(zip(names, reaches, strict=True)), size)
    grid.check_size(tracks, file.name)
    resolution = int(np.median(coordinates[2][:10_000] - coordinates[1][:10_000]))

    def bin_means(column: pl.Series) -> "_core.intervals.Binned":
        rows = coordinates
        if not is_sorted:
            ordered = in_order(places, column)
            rows, column = _arrays(ordered), ordered["value"]
        return _core.intervals.bin_means(grid.first_bins(), size, rows, column.to_numpy())

    for index, column in zip(columns, values, strict=True):
        binned, codes = bin_means(column), tuple[float, ...]()
        if file.missing is None and may_hold_code(*binned.range):
            codes = likely_codes(column)
            binned = bin_means(without_codes(column, codes)) if codes else binned
        which = f" in {file.headings[index]}" if len(file.signals) > 1 else ""
        if not which or binned.used < places.height:
            ledger.kept(file.name, f"with a value{which}", binned.used)
        numbers = binned.means * binned.bases if totals else binned.means
        extent = _extent(file.name, names, binned.reaches, resolution)
        yield BinnedTrack(grid, numbers, extent, binned.infinite, codes)


def _arrays(rows: pl.DataFrame) -> tuple[UInts32, Ints, Ints]:
    codes = rows["chrom"].to_physical().cast(pl.UInt32)
    return codes.to_numpy(), rows["start"].to_numpy(), rows["end"].to_numpy()


def _extent(file: str, names: Iterable[str], reaches: Sequence[int], resolution: int) -> Extent:
    ends = {name: end for name, end in zip(names, reaches, strict=True) if end}
    return Extent(file, ends, resolution)


def on_grid(tracks: Sequence[BinnedTrack], grid: Grid) -> tuple[pl.DataFrame, Floats]:
    """The bins of a shared grid in which some track has a value, and those bins by the tracks."""
    names, first = list(grid.lengths), grid.first_bins()
    places, placed = Places(names), []
    for own, neighbours in groupby(tracks, lambda track: track.grid):
        stretches = np.zeros((len(names), 2), np.int64)
        stretches[places.of(own.lengths)] = list(pairwise(own.first_bins()))
        placed += [(track.values, stretches) for track in neighbours]
    kept, values = _core.intervals.side_by_side(first, placed)
    codes = np.repeat(np.arange(len(names)), np.diff(np.searchsorted(kept, first)))
    starts = (kept - first[codes]) * grid.size
    ends = np.minimum(starts + grid.size, np.array(list(grid.lengths.values()))[codes])
    chrom = pl.Series(names, dtype=pl.Enum(names)).gather(codes)
    bins = pl.DataFrame({"chrom": chrom, "start": starts, "end": ends})
    return bins, values.reshape(len(kept), len(tracks))
