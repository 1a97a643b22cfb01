"""Initiation zones, termination zones and the transition regions between them.

Replication starts where a timing profile has a peak, and forks meet where it has a trough
(Raghuraman et al. 2001; Zhao et al. 2020). Noise makes both too, so the profile is smoothed as its
noise requires, and a peak or trough counts only by its prominence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Bytes, Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import map_in_order
from epiarbor.timing.replicates import cell_type_columns
from epiarbor.timing.smoothing import loess
from epiarbor.timing.switches.noise import mean_profile

KINDS = ("initiation", "transition", "termination")
LEAST_PROMINENCE = 0.125
"""In standard deviations of the profile."""
NOISE_LIMIT = 3
"""A prominence must also be this many standard deviations of the noise that smoothing leaves."""

# The kernel's labels.
_UNKNOWN, _INITIATION, _RIGHTWARD, _TERMINATION, _LEFTWARD = range(5)
STATE_OF_LABEL = np.array([0, 1, 2, 3, 2])
"""Each label's place in `KINDS`, from 1."""
# The span of loess grows with the domains and with the root of the noise, from six bins.
_SPAN_FACTOR, _LEAST_SPAN_BINS = 3, 6
# Loess over n bins leaves about this much, over n, of the variance of white noise.
_LOESS_VARIANCE = 3.2


@dataclass(frozen=True)
class ZonedProfile:
    """One profile, smoothed, with the zone of each bin."""

    smooth: Floats
    labels: Bytes
    lenient_labels: Bytes
    """At half the prominence. A zone is absent from a profile only if these lack it too."""
    span: int
    prominence: float
    noise: float


def zone_profile(tracks: Tracks, profile: Floats, spread: float) -> ZonedProfile:
    """The zones of a profile on the tracks' bins. `spread` is the SD of a whole programme."""
    noise = _white_noise(profile)
    domain_bins = (tracks.correlation_length or 0) / tracks.bin_size
    span_bins = max(round(_SPAN_FACTOR * domain_bins * np.sqrt(noise / spread)), _LEAST_SPAN_BINS)
    smooth = loess(profile, tracks.positions, tracks.bin_size, span_bins * tracks.bin_size)
    left_noise = noise * np.sqrt(_LOESS_VARIANCE / span_bins)
    prominence = max(LEAST_PROMINENCE * spread, NOISE_LIMIT * left_noise)

    rows = np.flatnonzero(~np.isnan(smooth))
    heights = _stretched_early(smooth[rows])
    labels = np.zeros((2, len(smooth)), np.uint8)
    for first, stop in tracks.on_rows(rows).chains:
        for each, least in zip(labels, (prominence, prominence / 2), strict=True):
            each[rows[first:stop]] = _core.zones.label_zones(heights[first:stop], least)
    return ZonedProfile(smooth, *labels, span_bins * tracks.bin_size, prominence, noise)


def zone_cell_types(tracks: Tracks) -> tuple[dict[str, ZonedProfile], ZonedProfile, pl.DataFrame]:
    """The zones of each cell type's mean profile, those of the mean of all, and their table."""
    members = cell_type_columns(tracks)
    means = [mean_profile(tracks.values[:, columns]) for columns in members.values()]
    # The widest, so that the ripples of a lost programme are not magnified into zones.
    spread = float(max(np.nanstd(mean) for mean in means))
    if not spread > 0:
        raise InputError("the tracks are constant, so they have no zones.")

    def zoned(profiles: Sequence[Floats]) -> list[ZonedProfile]:
        return map_in_order(lambda it: zone_profile(tracks, it, spread), profiles, "Finding zones")

    *found, overall = zoned([*means, mean_profile(np.column_stack(means))])
    by_cell_type = dict(zip(members, found, strict=True))
    tables = []
    for name, columns in members.items():
        replicates = zoned(list(tracks.values[:, columns].T)) if len(columns) > 1 else []
        tables.append(_zone_table(tracks, name, by_cell_type, replicates))
    return by_cell_type, overall, pl.concat(tables)


def _white_noise(profile: Floats) -> float:
    """The SD of what is independent between bins, from the MAD of the fourth differences."""
    differences = np.diff(profile[~np.isnan(profile)], 4)
    return float(1.4826 * np.median(np.abs(differences)) / np.sqrt(70)) if len(differences) else 0


def _stretched_early(values: Floats) -> Floats:
    """The values on a scale whose steps grow from 0.5 at the latest to 1.5 at the earliest.

    Late plateaus have the fewest reads and ripple most, and the earliest origins crowd together.
    """
    ordered = np.sort(values)
    steps = np.diff(ordered, prepend=ordered[0]) * np.linspace(0.5, 1.5, len(ordered))
    return np.asarray(np.interp(values, ordered, np.cumsum(steps)))


def _zone_table(
    tracks: Tracks,
    name: str,
    cell_types: Mapping[str, ZonedProfile],
    replicates: Sequence[ZonedProfile],
) -> pl.DataFrame:
    own = cell_types[name]
    is_measured = pl.Series(~np.isnan(own.smooth))
    bins = tracks.bins.with_columns(timing=own.smooth, label=own.labels).with_row_index("row")
    label, timing = pl.col("label").first(), pl.col("timing")
    extreme = pl.when(label == _INITIATION).then(timing.arg_max()).otherwise(timing.arg_min())
    zones = (
        bins.filter(is_measured)
        .group_by(zone=pl.col("label").rle_id(), maintain_order=True)
        .agg(
            pl.first("chrom").cast(pl.String),
            pl.first("start"),
            pl.last("end"),
            label,
            timing.mean(),
            summit=((pl.col("start") + pl.col("end")) // 2).get(extreme),
            first=pl.first("row"),
            stop=pl.last("row") + 1,
        )
        .filter(pl.col("label") != _UNKNOWN)
    )
    firsts, stops, labels = (zones[column].to_numpy() for column in ("first", "stop", "label"))

    def tally(profiles: Sequence[ZonedProfile]) -> tuple[Ints, Ints]:
        """For each zone, the profiles that have it, and those that could show it."""
        having, showing = np.zeros((2, len(labels)), np.int64)
        for profile in profiles:
            showing += _any_within(profile.lenient_labels != _UNKNOWN, firsts, stops)
            for each in (_INITIATION, _RIGHTWARD, _TERMINATION, _LEFTWARD):
                has_it = _any_within(profile.lenient_labels == each, firsts, stops)
                having += has_it & (labels == each)
        return having, showing

    agreeing, shown_by = tally(replicates)
    others, compared = tally([each for other, each in cell_types.items() if other != name])
    sharing = np.select([others == compared, others == 0], ["shared", "specific"], "partly shared")
    is_slope = pl.col("label").is_in([_RIGHTWARD, _LEFTWARD])
    return zones.select(
        pl.lit(name).alias("cell_type"),
        *("chrom", "start", "end"),
        kind=pl.Series(KINDS).gather(STATE_OF_LABEL[labels] - 1),
        timing="timing",
        summit=pl.when(~is_slope).then("summit"),
        forks=pl.col("label").replace_strict(
            {_RIGHTWARD: "rightward", _LEFTWARD: "leftward"}, default=None, return_dtype=pl.String
        ),
        agreement=pl.when(pl.Series(shown_by) > 0).then(pl.Series(agreeing) / pl.Series(shown_by)),
        cell_types=pl.Series(others + 1),
        sharing=pl.when(pl.Series(compared) > 0).then(pl.Series(sharing, dtype=pl.String)),
    )


def _any_within(is_marked: Bools, firsts: Ints, stops: Ints) -> Bools:
    marks = np.r_[0, np.cumsum(is_marked)]
    return np.asarray(marks[stops] > marks[firsts])
