"""Weighs the difference between two sides against the noise of replicates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.covariates import design, without_covariates
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.switches.calling import Contrast, call_regions
from epiarbor.timing.switches.noise import (
    ProfileNoise,
    Smoother,
    borrowed,
    excess_noise,
    mean_profile,
    measured_count,
)
from epiarbor.timing.switches.sides import Side, replicated_cell_types

# Not the user's rate, so that a region's q-value does not depend on the cut-off.
_SET_ASIDE_FDR = 0.05
_SHARES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Comparison:
    """Two sides' mean profiles, and how far they differ."""

    sides: tuple[Side, Side]
    profiles: list[Floats]
    noises: list[ProfileNoise]
    contrast: Contrast
    span: int | None
    """Of the smoothing, in bases."""
    borrowed_from: list[str]
    """The cell types whose noise was borrowed, if a side has no replicates."""
    excesses: list[float]
    """The factor on each side's borrowed variance, where its track is rougher than theirs."""


def adjusted(tracks: Tracks, sides: Sequence[Side], covariates: Sequence[str]) -> Tracks | None:
    """The tracks less their covariates' effects, or None if the design cannot show any.

    Fitting the effects shrinks the differences between replicates, so these are scaled back by the
    degrees of freedom that were spent. For pairs, the test then rests on the pairs' differences.
    """
    labels = np.array(tracks.cell_types, object)
    for side in sides:
        if not side.has_cell_types:
            labels[side.columns] = f"side {side.name}"
    samples = tracks.samples.with_columns(cell_type=pl.Series(labels.tolist()))
    spent, free = design(samples, covariates).shape[1], len(labels) - len(set(labels))
    if not 0 < spent < free:
        return None
    levels = without_covariates(tracks.values.T.astype(np.float32), samples, covariates)
    values = np.ascontiguousarray(levels.T, np.float64)
    for label in set(labels):
        own = values[:, labels == label]
        mean = mean_profile(own)[:, None]
        values[:, labels == label] = mean + (own - mean) * np.sqrt(free / (free - spent))
    return replace(tracks, values=values)


def compare_sides(tracks: Tracks, sides: tuple[Side, Side]) -> Comparison:
    """Raises if the sides share no bins, or if replicates are copies."""
    first = _compare(tracks, sides, None)
    if not _have_equal_quantiles(tracks, sides):
        return first
    # Switches change the quantiles, so normalisation leaves the tracks apart where nothing changed.
    is_unchanged = np.isfinite(first.contrast.scores)
    found = call_regions(tracks, first.contrast, _SET_ASIDE_FDR)
    for start, stop in found["first", "stop"].rows():
        is_unchanged[start:stop] = False
    if found.is_empty() or is_unchanged.sum() < len(_SHARES):
        return first
    second = _compare(_matched_on(is_unchanged, tracks, sides), sides, first)
    contrast = replace(second.contrast, difference=first.contrast.difference)
    return replace(second, profiles=first.profiles, contrast=contrast)


def _have_equal_quantiles(tracks: Tracks, sides: tuple[Side, Side]) -> bool:
    """Not so for shares of S phase or a flattened programme, whose spread is a finding."""
    done = tracks.normalization
    if done is None or done.is_s_phase:
        return False
    return not any(tracks.names[column] in done.sizes for side in sides for column in side.columns)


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
    members = [side.profiles(tracks) for side in sides]
    profiles = [mean_profile(each) for each in members]
    if np.isnan(profiles[1] - profiles[0]).all():
        raise InputError(f"{sides[0].name} and {sides[1].name} have no bin in common.")
    replicated = [side for side in sides if len(side.members) > 1]
    others = [] if len(replicated) == 2 else replicated_cell_types(tracks, sides) or replicated
    replicates = {side.name: side.profiles(tracks) for side in others}
    span = earlier.span if earlier else None
    smoother = Smoother(tracks, _have_equal_quantiles(tracks, sides), span)
    if earlier is None:
        own = [each for each in members if each.shape[1] > 1]
        smoother = smoother.tuned(own or [*replicates.values()] or [np.column_stack(profiles)])
    known = {name: noise for name, each in replicates.items() if (noise := smoother.noise(each))}
    noises, excesses = [], [1.0, 1.0]
    for place, (side, columns) in enumerate(zip(sides, members, strict=True)):
        if len(side.members) > 1:
            noises.append(_own_noise(smoother, side, columns))
        elif known:
            sources = [replicates[name] for name in known]
            excesses[place] = excess_noise(columns, sources, tracks.positions)
            noises.append(borrowed(list(known.values()), excesses[place]))
        else:
            noises.append(smoother.typical_difference(*profiles))
    contrast = _weigh(smoother, members, noises)
    return Comparison(sides, profiles, noises, contrast, smoother.span, list(known), excesses)


def _weigh(
    smoother: Smoother, members: Sequence[Floats], noises: Sequence[ProfileNoise]
) -> Contrast:
    """How much earlier the second side is, given each side's members and their noise."""
    first, second = (mean_profile(each) for each in members)
    difference, timing = smoother.contrast(first, second)
    variances = [
        noise.variance.at(timing) / measured_count(each)
        for noise, each in zip(noises, members, strict=True)
    ]
    standard_error = np.sqrt(variances[0] + variances[1])
    draws, shares = [], []
    for noise, variance in zip(noises, variances, strict=True):
        share = float(np.nanmean(variance / standard_error**2))
        draws += noise.draws
        shares += [share / len(noise.draws) for _ in noise.draws]
    return Contrast(second - first, difference / standard_error, standard_error, draws, shares)


def _own_noise(smoother: Smoother, side: Side, members: Floats) -> ProfileNoise:
    noise = smoother.noise(members)
    if noise is None:
        names = listed(smoother.tracks.names[column] for column in side.columns)
        raise InputError(
            f"{names} are copies of one track, or share no bins, so they do not show the noise "
            f"of {side.name}. Keep one, and leave out the rest with --drop."
        )
    return noise
