"""Brings new tracks onto the bins and the scale of a states result."""

from dataclasses import replace
from typing import cast

import numpy as np

from epiarbor.commands.place.options import PlaceOptions
from epiarbor.commands.shared.saved_states import SavedStates
from epiarbor.data.normalization import OPPOSED_CORRELATION, correlations, ranked
from epiarbor.data.track_reading import read_tracks
from epiarbor.data.tracks import Tracks
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.genome.overlaps import on_axis
from epiarbor.io.signal.tracks import TrackInputs
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.bin_selection import select_bins
from epiarbor.timing.cells import binary_tracks
from epiarbor.timing.gaps import without_filled_gaps
from epiarbor.timing.smoothing import smoothed
from epiarbor.timing.switches.noise import mean_profile

_LEAST_BINS = 30


def read_new_tracks(states: SavedStates, options: PlaceOptions) -> Tracks:
    """The new tracks, row for row with those of the states."""
    known, fit = states.replicates, states.summary["options"]
    given = cast("Tracks | TrackInputs", options.peaks)
    tracks = read_tracks(
        given,
        known.bin_size,
        columns=options.columns,
        groups=options.groups,
        missing=options.missing,
    )
    if tracks.bin_size != known.bin_size:
        raise InputError(f"read the new tracks with the states' bin_size={known.bin_size}.")
    if unknown := set(options.flip) - set(tracks.names):
        raise InputError(f"--flip: there is no new track {listed(unknown)}.")
    ledger.add(tracks.entries)
    _refuse(tracks, binary_tracks(tracks), "is constant or holds binary calls, not a profile.")
    tracks = select_bins(without_filled_gaps(tracks), "all", fit.get("genome"))
    check_one_genome(
        [
            Extent.of(known.bins, "the states' tracks", known.bin_size),
            Extent.of(tracks.bins, listed(tracks.names), known.bin_size),
        ]
    )
    tracks = smoothed(_on_bins_of(known, tracks), options.smooth or fit.get("smooth"))
    tracks.record("in a state")
    counts = np.isfinite(tracks.values).sum(axis=0)
    _refuse(tracks, counts < _LEAST_BINS, f"shares under {_LEAST_BINS} bins with the states.")

    values = tracks.values * np.where(np.isin(tracks.names, options.flip), -1, 1)
    agreement = correlations(np.c_[mean_profile(known.values), values])[0, 1:]
    _refuse(
        tracks,
        agreement < OPPOSED_CORRELATION,
        "runs against the known cell types. Reverse what is late over early, with --flip SAMPLE. "
        "S-phase fractions need a sheet with a column `fraction`.",
    )
    if known.normalization and not (known.normalization.is_s_phase and tracks.is_s_phase):
        values = np.column_stack([_matched(shares, known.values) for shares in ranked(values).T])
    return replace(tracks, values=values, normalization=known.normalization)


def _refuse(tracks: Tracks, is_wrong: Bools, cause: str) -> None:
    if is_wrong.any():
        raise InputError(f"{listed(np.array(tracks.names)[is_wrong].tolist())}: {cause}")


def _on_bins_of(known: Tracks, tracks: Tracks) -> Tracks:
    ours, theirs = (on_axis(each.bins, known.chromosomes)[0] for each in (known, tracks))
    _, known_rows, rows = np.intersect1d(ours, theirs, return_indices=True)
    values = np.full((len(ours), len(tracks.names)), np.nan)
    values[known_rows] = tracks.values[rows]
    return replace(tracks, bins=known.bins, values=values)


def _matched(shares: Floats, known: Floats) -> Floats:
    """Ranks as the quantiles that the known tracks have in the same bins.

    So a track of one gene-dense chromosome stays early, which the genome's quantiles would undo.
    """
    pooled = known[~np.isnan(shares)]
    target = np.sort(pooled[~np.isnan(pooled)])
    return np.asarray(np.interp(shares, np.linspace(0, 1, len(target)), target))
