"""Weighs the difference between two sides against the noise of replicates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.switches.calling import Evidence, call_regions
from epiarbor.timing.switches.noise import (
    Gauge,
    ProfileNoise,
    borrowed,
    depth,
    excess_noise,
    mean_profile,
)
from epiarbor.timing.switches.sides import Side, lending_columns

# Not the user's rate, so that a region's q-value does not depend on the cut-off.
_SET_ASIDE_FDR = 0.05
_SHARES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Comparison:
    """Two sides' mean profiles, and the evidence that they differ."""

    sides: tuple[Side, Side]
    profiles: list[Floats]
    noises: list[ProfileNoise]
    evidence: Evidence
    span: int | None
    """Of the smoothing, in bases."""
    lenders: list[str]
    """The cell types whose noise was borrowed, if a side has no replicates."""
    excesses: list[float]
    """The factor on each side's borrowed variance, where its track is rougher than the lenders'."""


def compare_sides(tracks: Tracks, sides: tuple[Side, Side]) -> Comparison:
    """Raises if the sides share no bins, or if nothing tells their noise."""
    first = _compare(tracks, sides, None)
    if tracks.normalization is None:
        return first
    # Switches change the quantiles, so normalisation leaves the tracks apart where nothing changed.
    is_unchanged = np.isfinite(first.evidence.scores)
    found = call_regions(tracks, first.evidence, _SET_ASIDE_FDR)
    for start, stop in found["first", "stop"].rows():
        is_unchanged[start:stop] = False
    if found.is_empty() or is_unchanged.sum() < len(_SHARES):
        return first
    second = _compare(_matched_on(is_unchanged, tracks, sides), sides, first)
    evidence = replace(second.evidence, difference=first.evidence.difference)
    return replace(second, profiles=first.profiles, evidence=evidence)


def _matched_on(rows: Bools, tracks: Tracks, sides: tuple[Side, Side]) -> Tracks:
    """The sides' tracks, moved so that their quantiles agree on these bins."""
    values, quantiles = tracks.values.copy(), {}
    for column in sides[0].columns + sides[1].columns:
        ordered = np.sort(values[rows & np.isfinite(values[:, column]), column])
        if len(ordered):
            quantiles[column] = np.interp(_SHARES, np.linspace(0, 1, len(ordered)), ordered)
    target = np.mean(list(quantiles.values()), axis=0)
    for column, own in quantiles.items():
        values[:, column] += np.interp(values[:, column], own, target - own)
    return replace(tracks, values=values)


def _compare(tracks: Tracks, sides: tuple[Side, Side], earlier: Comparison | None) -> Comparison:
    members = [_member_profiles(tracks, side) for side in sides]
    profiles = [mean_profile(each) for each in members]
    if np.isnan(profiles[1] - profiles[0]).all():
        raise InputError(f"{sides[0].name} and {sides[1].name} have no bin in common.")
    replicated = [each for each in members if each.shape[1] > 1]
    lending = {} if len(replicated) == 2 else _lending_profiles(tracks, sides, members)
    gauge = Gauge(tracks, tracks.normalization is not None, earlier.span if earlier else None)
    if earlier is None:
        gauge = gauge.tuned(replicated or list(lending.values()))
    lent = {name: noise for name, each in lending.items() if (noise := gauge.noise(each))}
    noises, excesses = [], []
    for side, own in zip(sides, members, strict=True):
        if own.shape[1] > 1:
            excesses.append(1.0)
            noises.append(_own_noise(gauge, side, own))
        elif lent:
            excesses.append(excess_noise(own, [lending[name] for name in lent], tracks.positions))
            noises.append(borrowed(list(lent.values()), excesses[-1]))
        else:
            raise InputError(
                f"{side.name} has no replicates, and no other cell type has any to lend, so "
                "nothing tells a switch from noise. Add two replicates of any cell type from the "
                "same protocol. If there are some, give them one cell_type in the sheet or in "
                "--groups."
            )
    evidence = _weigh(gauge, members, noises)
    return Comparison(sides, profiles, noises, evidence, gauge.span, list(lent), excesses)


def _weigh(gauge: Gauge, members: Sequence[Floats], noises: Sequence[ProfileNoise]) -> Evidence:
    """The evidence that the second side is earlier, given each side's members and their noise."""
    first, second = (mean_profile(each) for each in members)
    difference, timing = gauge.contrast(first, second)
    variances = [
        noise.variance.at(timing) / depth(each) for noise, each in zip(noises, members, strict=True)
    ]
    standard_error = np.sqrt(variances[0] + variances[1])
    draws, shares = [], []
    for noise, variance in zip(noises, variances, strict=True):
        share = float(np.nanmean(variance / standard_error**2))
        draws += noise.draws
        shares += [share / len(noise.draws)] * len(noise.draws)
    return Evidence(second - first, difference / standard_error, standard_error, draws, shares)


def _member_profiles(tracks: Tracks, side: Side) -> Floats:
    return np.column_stack([mean_profile(tracks.values[:, member]) for member in side.members])


def _lending_profiles(
    tracks: Tracks, sides: tuple[Side, Side], members: list[Floats]
) -> dict[str, Floats]:
    """Every cell type's replicates or, if there are none, the other side's members."""
    lenders = lending_columns(tracks, sides)
    if lenders:
        return {name: tracks.values[:, columns] for name, columns in lenders.items()}
    return {side.name: each for side, each in zip(sides, members, strict=True) if each.shape[1] > 1}


def _own_noise(gauge: Gauge, side: Side, members: Floats) -> ProfileNoise:
    noise = gauge.noise(members)
    if noise is None:
        names = listed(gauge.tracks.names[column] for column in side.columns)
        raise InputError(
            f"{names} are copies of one track, or share no bins, so they do not show the noise "
            f"of {side.name}. Keep one, and leave out the rest with --drop."
        )
    return noise
