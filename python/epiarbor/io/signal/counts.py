"""Tracks of read counts: those of a BAM file, which bins have enough, and ratios of pairs."""

import numpy as np
import polars as pl

from epiarbor.genome.fit import Extent
from epiarbor.genome.overlaps import chromosome_codes
from epiarbor.io.counts.counter import Counter
from epiarbor.io.counts.reads import BamFile
from epiarbor.io.signal.binning import BinnedTrack, Grid, shared_grid
from epiarbor.runtime.arrays import Bools, Floats
from epiarbor.runtime.errors import InputError

MADE_FROM = "made_from"
"""The column of the samples that says which tracks were made of counts, on a known scale."""
FRACTIONS, PAIR = "fractions", "early and late"
DEPTH_QUANTILE = 0.999
"""No bin counts for more than this one. A few, as on the mitochondrion, can hold most reads."""
# Half of what a single X chromosome gives. Below it, errors are three times the usual and more.
_LEAST_COVERAGE = 0.25


def is_covered(coverage: Floats) -> Bools:
    """Every bin is copied once in S phase, so all fractions together should cover all alike.

    The usual coverage is the median over reads, which no number of nearly empty bins can lower.
    """
    if not len(counted := coverage[coverage > 0]):
        return coverage > 0
    ordered = np.sort(np.minimum(counted, np.quantile(counted, DEPTH_QUANTILE, method="lower")))
    reads = ordered.cumsum()
    return np.asarray(coverage > _LEAST_COVERAGE * ordered[np.searchsorted(reads, reads[-1] / 2)])


def bin_reads(file: BamFile, size: int, tracks: int) -> BinnedTrack:
    """The reads of a BAM file in each bin, on the chromosomes that have any."""
    Grid(file.lengths, size).check_size(tracks, file.name)
    counter = Counter(1, size)
    file.count(counter, 0)
    tiles, sums = counter.finish()
    lasts = tiles.group_by("chrom", maintain_order=True).agg(pl.max("start")).rows()
    lengths = {name: max(file.lengths[name], last + 1) for name, last in lasts}
    grid = Grid(lengths, size)
    firsts = grid.first_bins()
    counts = np.zeros(firsts[-1])
    bins = firsts[chromosome_codes(tiles, list(lengths))] + tiles["start"].to_numpy() // size
    counts[bins] = sums[0]
    return BinnedTrack(grid, counts, Extent(file.name, lengths, 1), has_lengths=True)


def log_ratio(early: BinnedTrack, late: BinnedTrack) -> BinnedTrack:
    """log2(early / late), each as a share of its total. Bins with too few reads are missing."""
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
    values = np.where(is_covered(np.nansum(shares, axis=0)), np.log2(shares[0] / shares[1]), np.nan)
    files = f"{early.extent.file} with {late.extent.file}"
    if np.isnan(values).all():
        raise InputError(f"{files}: no bin has counts in both. Are they on one assembly?")
    ends = shared_grid([Grid(each.extent.ends, grid.size) for each in (early, late)]).lengths
    extent = Extent(files, ends, max(early.extent.resolution, late.extent.resolution))
    infinite, codes = early.infinite + late.infinite, early.codes + late.codes
    return BinnedTrack(grid, values, extent, infinite, codes, early.has_lengths)
