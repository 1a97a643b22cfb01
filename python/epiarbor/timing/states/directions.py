"""Holds new tracks against the states of the fit, which no reversed track can pass."""

from collections.abc import Collection

import numpy as np
import polars as pl

from epiarbor.data.normalization import correlations
from epiarbor.data.tracks import Tracks
from epiarbor.genome.overlaps import on_axis
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.hmm.model import StateModel

_LEAST_BINS = 20
_REVERSED_CORRELATION = -0.5


def refuse_reversed(
    model: StateModel,
    fitted_bins: pl.DataFrame,
    tracks: Tracks,
    flip: Collection[str],
    keep: Collection[str],
) -> None:
    """`fitted_bins` has the `chrom`, `start` and `state` of bins in the fit."""
    places = fitted_bins.with_columns(end=pl.col("start") + 1)
    fitted = on_axis(places, tracks.chromosomes)[0]
    given = on_axis(tracks.bins, tracks.chromosomes)[0]
    _, fitted_rows, rows = np.intersect1d(fitted, given, return_indices=True)
    states = fitted_bins["state"].to_numpy()[fitted_rows]
    flipped = set(flip)
    if model.normalization is not None and tracks.normalization is None:
        flipped ^= set(model.normalization.flipped)
    reversed_tracks = []
    for index, column in enumerate(model.columns_for(tracks)):
        name, values = tracks.names[index], tracks.values[rows, index]
        if name in keep or (~np.isnan(values)).sum() < _LEAST_BINS:
            continue
        pair = np.c_[-values if name in flipped else values, model.means[states - 1, column]]
        if correlations(pair)[0, 1] < _REVERSED_CORRELATION:
            reversed_tracks.append(name)
    if not reversed_tracks:
        return
    cure = "Give each track as it was given for the fit"
    if model.normalization is not None:
        flips = sorted(set(flip).symmetric_difference(reversed_tracks))
        cure += f", or use {' '.join(f'--flip {name}' for name in flips) or 'no --flip'}"
    raise InputError(
        f"{listed(reversed_tracks)}: early where the model's track is late, so the states would be "
        f"inverted. {cure}. To take a track as it is, use --keep SAMPLE."
    )
