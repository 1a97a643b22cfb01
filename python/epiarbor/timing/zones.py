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
from epiarbor.timing.smoothing import local_mean, loess
from epiarbor.timing.switches.noise import mean_profile
from epiarbor.timing.switches.sides import replicated_cell_types

KINDS = ("initiation", "transition", "termination")
LEAST_PROMINENCE = 0.125
"""In standard deviations of the profile."""
NOISE_LIMIT = 3
"""A prominence must also be this many standard deviations of the noise that smoothing leaves."""

# The kernel's labels.
_UNKNOWN, _INITIATION, _RIGHTWARD, _TERMINATION, _LEFTWARD = range(5)
_PLACE_IN_KINDS = np.array([-1, 0, 1, 2, 1])
# The span of loess grows with the domains and with the root of the noise, from six bins.
_SPAN_FACTOR, _LEAST_SPAN_BINS = 2.5, 6
# On one short chromosome, a slope along all of it would pass for a domain.
_MOST_DOMAIN_WINDOWS = 25
# Loess over n windows leaves about this much, over n, of the variance of white noise.
_LOESS_VARIANCE = 3.2
# The late plateau reaches this many standard deviations above the profile's 5% quantile.
_PLATEAU = 1 / 3


@dataclass(frozen=True)
class ZonedProfile:
    """One profile, smoothed, with the zone of each bin."""

    smooth: Floats
    labels: Bytes
    lenient_labels: Bytes
    """At half the prominence, so that a zone near the limit is not called absent."""
    span: int
    prominence: float

    @property
    def states(self) -> Ints:
        """Each bin's place in `KINDS`, from 1, or 0 if it is in no zone."""
        return np.asarray(_PLACE_IN_KINDS[self.labels] + 1)


@dataclass(frozen=True)
class Zoning:
    """The zones of a study."""

    cell_types: dict[str, ZonedProfile]
    overall: ZonedProfile
    """Of the mean of all cell types."""
    zones: pl.DataFrame

    def described(self) -> pl.DataFrame:
        """A row for each cell type: its numbers of zones, and figures of its initiation zones."""
        rows = []
        for name, profile in self.cell_types.items():
            own = self.zones.filter(pl.col("cell_type") == name)
            counts = {kind: own.filter(kind=kind).height for kind in KINDS}
            initiation = own.filter(kind="initiation").select(
                width=(pl.col("end") - pl.col("start")).median(),
                agreement=pl.mean("agreement"),
                shared=(pl.col("sharing") == "shared").sum(),
                specific=(pl.col("sharing") == "specific").sum(),
            )
            settings = {"span": profile.span, "prominence": profile.prominence}
            rows.append({"cell_type": name} | counts | initiation.row(0, named=True) | settings)
        return pl.DataFrame(rows, schema_overrides={"width": pl.Float64, "agreement": pl.Float64})


def _zoned(tracks: Tracks, profile: Floats, spread: float) -> ZonedProfile:
    """The zones of a profile on the tracks' bins. `spread` is the SD of a whole programme."""
    window_bins = _window_bins(tracks)
    noise = _white_noise(profile, window_bins)
    length = min(tracks.correlation_length or 0, _MOST_DOMAIN_WINDOWS * tracks.window)
    domain_bins = length / tracks.bin_size
    span_bins = max(round(_SPAN_FACTOR * domain_bins * np.sqrt(noise / spread)), _LEAST_SPAN_BINS)
    smooth = loess(profile, tracks.positions, tracks.bin_size, span_bins * tracks.bin_size)
    left_noise = noise * np.sqrt(_LOESS_VARIANCE * window_bins / span_bins)
    prominence = max(LEAST_PROMINENCE * spread, NOISE_LIMIT * left_noise)

    rows = np.flatnonzero(~np.isnan(smooth))
    values = smooth[rows]
    # Late plateaus have the fewest reads. Their ripples survive smoothing, and recur in replicates.
    top = np.quantile(values, 0.05) + _PLATEAU * spread
    domain = int(max(domain_bins, _LEAST_SPAN_BINS) * tracks.bin_size)
    ripples = values - local_mean(smooth, tracks.positions, tracks.bin_size, domain)[rows]
    late_prominence = max(2 * NOISE_LIMIT * ripples[values < top].std(), prominence)
    heights = _stretched_early(values, top, prominence / late_prominence)
    labels = np.zeros((2, len(smooth)), np.uint8)
    for first, stop in tracks.on_rows(rows).chains:
        for each, least in zip(labels, (prominence, prominence / 2), strict=True):
            each[rows[first:stop]] = _core.zones.label_zones(heights[first:stop], least)
    labels[0, rows] = _narrowed(labels[0, rows], values, prominence)
    return ZonedProfile(smooth, labels[0], labels[1], span_bins * tracks.bin_size, prominence)


def find_all_zones(tracks: Tracks) -> Zoning:
    """The zones of each cell type's mean profile, held against its replicates and the others."""
    members = cell_type_columns(tracks)
    means = [mean_profile(tracks.values[:, columns]) for columns in members.values()]
    # The widest, so that the ripples of a lost programme are not magnified into zones.
    spread = float(max(np.nanstd(mean) for mean in means))
    if not spread > 0:
        raise InputError("the tracks are constant, so they have no zones.")

    def zoned(profiles: Sequence[Floats]) -> list[ZonedProfile]:
        return map_in_order(lambda it: _zoned(tracks, it, spread), profiles, "Finding zones")

    *found, overall = zoned([*means, mean_profile(np.column_stack(means))])
    by_cell_type = dict(zip(members, found, strict=True))
    tables = []
    replicated = {each.name: each for each in replicated_cell_types(tracks)}
    for name in members:
        replicates = zoned(list(replicated[name].profiles(tracks).T)) if name in replicated else []
        tables.append(_zone_table(tracks, name, by_cell_type, replicates))
    return Zoning(by_cell_type, overall, pl.concat(tables))


def _window_bins(tracks: Tracks) -> int:
    return max(1, tracks.window // tracks.bin_size)


def _white_noise(profile: Floats, bins: int) -> float:
    """The SD of what is independent between means of so many bins, by their fourth differences.

    Bins that are finer than the data repeat its values, and so would show no noise.
    """
    known = profile[~np.isnan(profile)]
    differences = np.diff(known[len(known) % bins :].reshape(-1, bins).mean(axis=1), 4)
    return float(1.4826 * np.median(np.abs(differences)) / np.sqrt(70)) if len(differences) else 0


def _stretched_early(values: Floats, plateau_top: float, plateau_factor: float) -> Floats:
    """The values on a scale whose steps grow from 0.5 at the latest to 1.5 at the earliest.

    The earliest origins crowd together. Below `plateau_top`, a step is at most `plateau_factor`.
    """
    ordered, factors = np.sort(values), np.linspace(0.5, 1.5, len(values))
    factors = np.where(ordered < plateau_top, factors.clip(max=plateau_factor), factors)
    steps = np.diff(ordered, prepend=ordered[0]) * factors
    return np.asarray(np.interp(values, ordered, np.cumsum(steps)))


def _narrowed(labels: Bytes, values: Floats, reach: float) -> Bytes:
    """Ends each initiation zone where the profile first falls `reach` below its summit.

    On the stretched scale, a late zone would take in the whole swell that it stands on.
    """
    labels = labels.copy()
    edges = np.flatnonzero(np.diff(labels == _INITIATION, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2).tolist():
        summit = first + values[first:stop].argmax()
        lows = first + np.flatnonzero(values[first:stop] < values[summit] - reach)
        labels[first : lows[lows < summit].max(initial=first - 1) + 1] = _LEFTWARD
        labels[lows[lows > summit].min(initial=stop) : stop] = _RIGHTWARD
    return labels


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
    is_slope = label.is_in([_RIGHTWARD, _LEFTWARD])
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
            summit=pl.when(~is_slope).then(((pl.col("start") + pl.col("end")) // 2).get(extreme)),
            middle=pl.col("row").get(pl.when(is_slope).then(pl.len() // 2).otherwise(extreme)),
            first=pl.first("row"),
            stop=pl.last("row") + 1,
        )
        .filter(pl.col("label") != _UNKNOWN)
    )
    firsts, stops, middles, labels = zones["first", "stop", "middle", "label"].to_numpy().T

    reach = _window_bins(tracks)

    def tally(profiles: Sequence[ZonedProfile]) -> tuple[Ints, Ints, Ints]:
        """For each zone, the profiles that have it, that touch it, and that could show it."""
        having, touching, showing = np.zeros((3, len(labels)), np.int64)
        for profile in profiles:
            showing += _any_within(profile.lenient_labels != _UNKNOWN, firsts, stops)
            for each in (_INITIATION, _RIGHTWARD, _TERMINATION, _LEFTWARD):
                is_alike = (profile.labels == each) | (profile.lenient_labels == each)
                having += _any_within(is_alike, middles - reach, middles + reach + 1) & (
                    labels == each
                )
                touching += _any_within(is_alike, firsts - reach, stops + reach) & (labels == each)
        return having, touching, np.maximum(showing, having)

    agreeing, _, shown_by = tally(replicates)
    others, near, compared = tally([each for other, each in cell_types.items() if other != name])
    is_specific = (near == 0) & (agreeing == shown_by)
    sharing = np.select([others == compared, is_specific], ["shared", "specific"], "partly shared")
    return zones.select(
        pl.lit(name).alias("cell_type"),
        *("chrom", "start", "end"),
        kind=pl.Series(KINDS).gather(_PLACE_IN_KINDS[labels]),
        timing="timing",
        summit="summit",
        forks=pl.col("label").replace_strict(
            {_RIGHTWARD: "rightward", _LEFTWARD: "leftward"}, default=None, return_dtype=pl.String
        ),
        agreement=pl.when(pl.Series(shown_by) > 0).then(pl.Series(agreeing) / pl.Series(shown_by)),
        cell_types=pl.Series(others + 1),
        sharing=pl.when(pl.Series(compared) > 0).then(pl.Series(sharing, dtype=pl.String)),
    )


def _any_within(is_marked: Bools, firsts: Ints, stops: Ints) -> Bools:
    marks = np.r_[0, np.cumsum(is_marked)]
    return np.asarray(marks.take(stops, mode="clip") > marks.take(firsts, mode="clip"))
