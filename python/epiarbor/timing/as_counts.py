"""Timing tracks in the form that trees and their ancestors take."""

import numpy as np
import polars as pl

from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import Values
from epiarbor.data.normalization import correlations
from epiarbor.data.tracks import MAX_GAP_BINS, Tracks
from epiarbor.phylo.inputs.timing import correlation_distances
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.runtime.errors import InputError

_SAMPLED_BINS = 60_000
_NAME = "the states' tracks"


def timing_counts(tracks: Tracks) -> Counts:
    """The tracks on the bins in which all have a value, once short gaps are bridged."""
    ledger.read_as(_NAME, "normalised timing", len(tracks.values))
    values = _bridged(tracks, np.arange(len(tracks.values))).T.astype(np.float32, order="C")
    is_missing = np.isnan(values)
    is_complete = np.asarray(~is_missing.any(axis=0))
    ledger.kept(_NAME, "bins with a value in all tracks", int(is_complete.sum()))
    notes = []
    if bridged := int((np.isnan(tracks.values).T & is_complete).sum()):
        notes.append(f"{bridged:,} values in short gaps were interpolated from their neighbours.")
    if is_complete.mean() < 0.5:
        sparsest = tracks.names[is_missing.sum(axis=1).argmax()]
        notes.append(
            f"Only {is_complete.sum():,} of {len(is_complete):,} bins have a value in all tracks. "
            f"{sparsest} lacks the most; leave it out with --drop {sparsest}."
        )
    if not is_complete.any():
        raise InputError(notes[-1])
    return Counts(
        tracks.samples.with_columns(cell_type=pl.Series(tracks.cell_types)),
        Values(values.compress(is_complete, axis=1), "timing"),
        tracks.bins.filter(is_complete).cast({"chrom": pl.String}),
        name=_NAME,
        notes=tuple(notes),
    )


def profile_distances(tracks: Tracks) -> Floats:
    """The distances that `tree` finds between the tracks; on a sample of the bins, if many."""
    values = _bridged(tracks, tracks.sampled_rows(_SAMPLED_BINS))
    is_complete = ~np.isnan(values).any(axis=1)
    # Where `tree` would refuse, each two tracks are compared on the bins that they share.
    likeness = correlations(values[is_complete] if is_complete.sum() > 2 else values)
    np.fill_diagonal(likeness, 1)
    return correlation_distances((likeness + likeness.T) / 2)


def _bridged(tracks: Tracks, rows: Ints) -> Floats:
    """Otherwise the scattered gaps of many tracks would leave few bins that all share."""
    values = tracks.values[rows]
    is_known = ~np.isnan(tracks.values)
    for column in np.flatnonzero(np.isnan(values).any(axis=0) & is_known.any(axis=0)):
        known, gaps = np.flatnonzero(is_known[:, column]), np.isnan(values[:, column])
        after = np.searchsorted(known, rows[gaps])
        low, high = known[np.maximum(after - 1, 0)], known[np.minimum(after, len(known) - 1)]
        widths = tracks.positions[high] - tracks.positions[low]
        is_short = (widths > 0) & (widths <= (MAX_GAP_BINS + 1) * tracks.bin_size)
        shares = (tracks.positions[rows[gaps]] - tracks.positions[low]) / np.maximum(widths, 1)
        first, last = tracks.values[low, column], tracks.values[high, column]
        values[gaps, column] = np.where(is_short, first + shares * (last - first), np.nan)
    return values
