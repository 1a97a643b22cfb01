"""Finds the gaps that a source filled with a constant."""

from dataclasses import replace

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Floats
from epiarbor.runtime.naming import listed

# A run is long, and a step a jump, at this many times what is usual in its track.
_UNUSUAL = 5


def without_filled_gaps(tracks: Tracks) -> Tracks:
    """The tracks with each constant that stands for no data taken as missing."""
    repeats = tracks.values[1:] == tracks.values[:-1]
    values, count = tracks.values, 0
    filled: list[str] = []
    for index in np.flatnonzero(repeats.sum(axis=0) >= _UNUSUAL).tolist():
        gaps = filled_gaps(tracks.values[:, index].copy())
        if gaps.any():
            values = values if filled else values.copy()
            values[gaps, index] = np.nan
            filled.append(tracks.names[index])
            count += int(gaps.sum())
    if not filled:
        return tracks
    note = (
        f"{count:,} values in long runs of one constant were taken as gaps that the source had "
        f"filled, and so as missing: {listed(filled)}."
    )
    return replace(
        tracks, values=values, notes=(*tracks.notes, note), methods=(*tracks.methods, note)
    ).where_measured()


def filled_gaps(profile: Floats) -> Bools:
    """Which bins hold a filler: a value with a run far longer than others' rarely are.

    The track is its own yardstick, so that coarse and rounded tracks keep their ordinary runs.
    """
    is_present = ~np.isnan(profile)
    found = np.zeros(len(profile), np.bool_)
    found[is_present] = _fillers(profile[is_present])
    return found


def _fillers(values: Floats) -> Bools:
    bounds = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
    lengths, levels = np.diff(bounds), values[bounds[:-1]]
    is_gap = np.zeros(len(levels), np.bool_)
    # The likeliest filler has no say in what is usual, however many gaps it fills.
    others = lengths[levels != levels[lengths.argmax()]]
    if not len(others):
        return np.repeat(is_gap, lengths)
    usual, rare = np.quantile(others, [0.99, 0.999], method="lower")
    steps = np.abs(np.diff(levels))
    for filler in np.unique(levels[lengths > _UNUSUAL * rare]):
        runs = (levels == filler) & (lengths >= usual)
        if not _is_saturation(filler, runs, levels, steps):
            is_gap |= runs
    return np.repeat(is_gap, lengths)


def _is_saturation(value: float, runs: Bools, levels: Floats, steps: Floats) -> bool:
    """Whether these runs are an end of the scale, which the profile reaches by ordinary steps.

    A mean of single cells levels off short of the very end if a few cells dissent throughout.
    """
    margin = np.ptp(levels) / 4
    if levels.min() + margin < value < levels.max() - margin:
        return False
    return bool(np.median(steps[runs[1:] | runs[:-1]]) < _UNUSUAL * np.median(steps))
