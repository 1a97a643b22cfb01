"""Puts the tracks of one signal file on a grid of bins."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import Places, codes_in, unify
from epiarbor.genome.fit import Extent
from epiarbor.io.signal.bigwig import BigWig
from epiarbor.io.signal.files import SignalFile, in_order, is_in_order
from epiarbor.io.signal.missing import likely_codes, may_hold_code, without_codes
from epiarbor.io.tables.text import Source
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.runtime.errors import InputError

MAX_BINS = 50_000_000
MAX_CELLS = 1_000_000_000
MAX_VALUE = 1e30


@dataclass(frozen=True)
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
    for grid in {id(grid): grid for grid in grids}.values():
        for code, length in zip(places.of(grid.lengths), grid.lengths.values(), strict=True):
            lengths[code] = max(lengths[code], length)
    return Grid(dict(zip(names, lengths, strict=True)), grids[0].size)


@dataclass(frozen=True)
class BinnedTrack:
    """One track on the grid of its file."""

    grid: Grid
    values: Floats
    extent: Extent
    sources: tuple[Source, ...]
    infinite: int = 0
    """How many infinite values were taken as missing."""
    codes: tuple[float, ...] = ()
    """The values that were found to stand for missing data."""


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
        if np.isnan(track.values).all():
            raise InputError(f"{file.name}{which}: holds no values.")
        if max(np.nanmax(track.values), -np.nanmin(track.values)) > MAX_VALUE:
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
    with ThreadPoolExecutor(1) as aside:
        source = aside.submit(copy_context().run, file.checksum)
        binned = file.binned(size, [] if missing is None else [missing])
    codes: tuple[float, ...] = ()
    if missing is None and may_hold_code(binned.lowest, binned.highest):
        codes = likely_codes(file.values())
        binned = file.binned(size, codes) if codes else binned
    ledger.read_as(file.name, "bigWig", binned.records)
    ledger.kept(file.name, "with a value", binned.used)
    bases = np.where(binned.bases > 0, binned.bases, np.nan)
    values = np.where(np.isnan(bases), np.nan, binned.totals) if totals else binned.totals / bases
    ends = {name: end for name, end in zip(file.lengths, binned.reaches, strict=True) if end}
    extent = Extent(file.name, ends, int(np.median(binned.first_widths or [1])))
    return BinnedTrack(grid, values, extent, (source.result(),), binned.infinite, codes)


def _bin_rows(
    file: SignalFile, columns: Sequence[int], size: int, tracks: int, totals: bool
) -> Iterator[BinnedTrack]:
    places, values = file.read(columns)
    if places.is_empty():
        raise InputError(f"{file.name}: holds no values.")
    # One file may spell a chromosome in two ways.
    spellings = places["chrom"].dtype.categories.to_list()  # type: ignore[attr-defined]
    names = unify([spellings])
    codes = pl.Series(codes_in(names, spellings), dtype=pl.UInt32)
    places = places.with_columns(chrom=codes.gather(places["chrom"].to_physical()))
    lengths = _ends(places, names)
    grid = Grid({name: lengths.get(name, 0) for name in names}, size)
    grid.check_size(tracks, file.name)
    resolution = int(np.median((places["end"] - places["start"]).to_numpy()[:10_000]))
    source, ordered, first_bins = file.checksum(), is_in_order(places), grid.first_bins()
    for index, column in zip(columns, values, strict=True):
        missing_codes = likely_codes(column) if file.missing is None else ()
        column = without_codes(column, missing_codes)
        rows = places.with_columns(value=column) if ordered else in_order(places, column)
        chrom, start, end, value = (np.ascontiguousarray(each.to_numpy()) for each in rows)
        means, bases = _core.hmm.bin_intervals(first_bins, size, chrom, start, end, value)
        usable = pl.Series(np.isfinite(value) & (end > start))
        which = f" in {file.headings[index]}" if len(file.signals) > 1 else ""
        if not which or not usable.all():
            ledger.kept(file.name, f"with a value{which}", int(usable.sum()))
        ends = lengths if usable.all() else _ends(rows.drop("value").filter(usable), names)
        yield BinnedTrack(
            grid,
            means * bases if totals else means,
            Extent(file.name, ends, resolution),
            (source,) if source else (),
            int(np.isinf(value).sum()),
            missing_codes,
        )


def _ends(places: pl.DataFrame, names: Sequence[str]) -> dict[str, int]:
    ends = places.group_by("chrom").agg(pl.col("end").max()).sort("chrom")
    return {names[code]: end for code, end in ends.rows()}


def log_ratio(early: BinnedTrack, late: BinnedTrack) -> BinnedTrack:
    """log2(early / late), each as a share of its total. A bin empty in either is missing."""
    grid = shared_grid([early.grid, late.grid])
    shares = np.full((2, grid.first_bins()[-1]), np.nan)
    for share, track in zip(shares, (early, late), strict=True):
        if np.nanmin(track.values) < 0 or not np.nanmax(track.values) > 0:
            raise InputError(
                f"{track.extent.file}: is one of an early and late pair, so it must hold counts, "
                "but its values are negative or all zero. Give a ratio as a track of its own."
            )
        counted = np.where(track.values > 0, track.values, np.nan)
        # Sorted, so that the order of chromosomes cannot change the rounding.
        share[track.grid.places_in(grid)] = counted / np.nansum(np.sort(counted))
    values = np.log2(shares[0] / shares[1])
    files = f"{early.extent.file} with {late.extent.file}"
    if np.isnan(values).all():
        raise InputError(f"{files}: no bin has counts in both. Are they on one assembly?")
    ends = shared_grid([Grid(each.extent.ends, grid.size) for each in (early, late)]).lengths
    extent = Extent(files, ends, max(early.extent.resolution, late.extent.resolution))
    sources, codes = early.sources + late.sources, early.codes + late.codes
    return BinnedTrack(grid, values, extent, sources, early.infinite + late.infinite, codes)
