"""Timing tracks in the form that trees and their ancestors take."""

import numpy as np
import polars as pl

from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import Values
from epiarbor.data.tracks import MAX_GAP_BINS, Tracks
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError

_NAME = "the states' tracks"


def timing_counts(tracks: Tracks) -> Counts:
    """The tracks on the bins in which all have a value, once short gaps are bridged."""
    ledger.read_as(_NAME, "normalised timing", len(tracks.values))
    values = np.array([_bridged(tracks, profile) for profile in tracks.values.T], np.float32)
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
        tracks.samples.select("sample", cell_type=pl.Series(tracks.cell_types), group="group"),
        Values(values.compress(is_complete, axis=1), "timing"),
        tracks.bins.filter(is_complete).cast({"chrom": pl.String}),
        name=_NAME,
        notes=tuple(notes),
    )


def _bridged(tracks: Tracks, profile: Floats) -> Floats:
    """Otherwise the scattered gaps of many tracks would leave few bins that all share."""
    is_known = ~np.isnan(profile)
    if is_known.all() or not is_known.any():
        return profile
    places = tracks.positions[is_known]
    widths = np.r_[np.inf, np.diff(places), np.inf][np.searchsorted(places, tracks.positions)]
    is_short = widths <= (MAX_GAP_BINS + 1) * tracks.bin_size
    between = np.interp(tracks.positions, places, profile[is_known])
    return np.where(is_short, between, profile)
