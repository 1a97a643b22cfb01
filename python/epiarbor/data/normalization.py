"""Quantile normalisation onto the log2 ratio scale, and the correlations of tracks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from epiarbor.runtime.arrays import Bools, Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.runtime.parallel import batches, map_in_order
from epiarbor.runtime.threads import thread_count

EARLY = 0.3
"""Early is above this and late below its negative, on the log2 ratio scale."""
OPPOSED_CORRELATION = -0.1
_STORED_QUANTILES = 1 << 16
_STORED_PER_TRACK = 501
_SAMPLED_BINS = 20_000
_BINS_AT_ONCE = 1024
# New data with a smaller share of a track's bins need not have the genome's distribution.
_WHOLE_GENOME_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Normalization:
    """What was done to the tracks, so that it can be done to new data."""

    target: Floats
    """The quantiles that every track was given."""
    quantiles: Mapping[str, Floats]
    """Those that each track had."""
    counts: Mapping[str, int]
    flipped: tuple[str, ...]
    relative: bool
    """Whether no track was a log ratio, so that early and late go by standard deviations."""
    sizes: Mapping[str, float] = field(default_factory=dict)
    """The share of the target's spread that each flattened track keeps."""
    is_s_phase: bool = False
    """Whether all tracks were shares of S phase, and so stayed as they were."""

    @property
    def unit(self) -> str:
        if self.is_s_phase:
            return "1 - S50"
        return "relative timing (SD)" if self.relative else "log2(early / late)"

    def target_of(self, name: str) -> Floats:
        """The quantiles that this track is given."""
        if name not in self.sizes:
            return self.target
        return np.asarray(
            self.target.mean() + self.sizes[name] * (self.target - self.target.mean())
        )

    def apply(
        self, names: Sequence[str], values: Floats, is_s_phase: bool = False
    ) -> tuple[Floats, tuple[str, ...]]:
        """Normalises new data of the same tracks, and says how."""
        if self.is_s_phase and is_s_phase:
            return np.where(np.isin(names, self.flipped), 1 - values, values), ()
        counts = dict(zip(names, (~np.isnan(values)).sum(axis=0), strict=True))
        parts = [name for name in names if counts[name] < _WHOLE_GENOME_SHARE * self.counts[name]]

        def mapped(name: str, column: Floats) -> None:
            if name not in parts:
                _present(name, column)
                _by_rank(column, self.target_of(name))
                return
            known, present = self.quantiles[name], column[~np.isnan(column)]
            margin = 0.1 * (known[-1] - known[0])
            outside = (present < known[0] - margin) | (present > known[-1] + margin)
            is_squeezed = len(present) > 100 and present.std() < 0.1 * known.std()
            if outside.sum() > 0.1 * len(present) or is_squeezed:
                raise InputError(
                    f"track {name!r} covers too little of the genome to be normalised by its "
                    "own ranks, and is not on the scale that the model saw. Give it whole."
                )
            column[:] = _quantile(self.target_of(name), np.interp(column, *_levels(known)))

        normalized = _rewritten(names, _as_rows(names, values, self.flipped), mapped)
        note = "The tracks were mapped onto the model's quantiles."
        if parts:
            note += (
                " Where a track covers only a part of the genome, a value was mapped as the same "
                f"value was in the fit: {listed(parts)}."
            )
        return normalized, (note,)

    def to_json(self) -> dict[str, Any]:
        tracks = {
            name: {"bins": self.counts[name], "quantiles": self.quantiles[name].tolist()}
            for name in sorted(self.counts)
        }
        flags = {"relative": self.relative, "flipped": sorted(self.flipped)}
        flags |= {"sizes": dict(self.sizes), "is_s_phase": self.is_s_phase}
        return flags | {"tracks": tracks, "target": self.target.tolist()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Normalization:
        tracks = stored["tracks"]
        quantiles = {name: np.array(tracks[name]["quantiles"], np.float64) for name in tracks}
        target = np.array(stored["target"], np.float64)
        for each in (target, *quantiles.values()):
            if each.ndim != 1 or len(each) < 2 or not np.isfinite(each).all():
                raise ValueError("the quantiles are not a list of numbers")
        counts = {name: int(tracks[name]["bins"]) for name in tracks}
        flipped, relative = tuple(stored["flipped"]), bool(stored["relative"])
        sizes = {name: float(size) for name, size in stored.get("sizes", {}).items()}
        is_s_phase = bool(stored.get("is_s_phase"))
        return cls(target, quantiles, counts, flipped, relative, sizes, is_s_phase)


def is_log_ratio(values: Floats) -> Bools:
    """Whether each column lies on both sides of zero, and spreads as log2 ratios of timing do."""
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    places = np.rint(np.outer([0.01, 0.05, 0.95, 0.99], last)).astype(np.int64)
    lowest, low, high, highest = np.take_along_axis(np.sort(values, axis=0), places, axis=0)
    return np.asarray((lowest < 0) & (highest > 0) & (high - low >= 0.5) & (high - low <= 16))


def normalize(
    names: Sequence[str],
    values: Floats,
    flip: Sequence[str],
    sizes: Mapping[str, float],
    is_s_phase: bool,
) -> tuple[Floats, Normalization, tuple[str, ...]]:
    """limma's `normalizeQuantiles`, with the target taken from the log-ratio tracks alone.

    A track in `sizes` has no part in the target, and gets only that share of its spread.
    Shares of S phase stay as they are; their target serves only to map other data onto them.
    """
    for name in flip:
        if name not in names:
            raise InputError(f"--flip: there is no track {name!r}. The first is {names[0]!r}.")
    if is_s_phase:
        values = np.where(np.isin(names, flip), 1 - values, values)
    rows, grid = _as_rows(names, values, () if is_s_phase else flip), np.linspace(0, 1, len(values))
    ratio_sum, standard_sum = np.zeros((2, len(values)))
    others, quantiles, counts = [], {}, {}
    # By name, so that the order of the tracks cannot change the rounding.
    for name, row in sorted(zip(names, rows, strict=True)):
        ordered = np.sort(_present(name, row))
        quantiles[name] = _quantile(ordered, np.linspace(0, 1, _STORED_PER_TRACK))
        counts[name] = len(ordered)
        if name in sizes:
            continue
        spread = ordered if len(ordered) == len(grid) else _quantile(ordered, grid)
        if is_s_phase or is_log_ratio(quantiles[name][:, None])[0]:
            ratio_sum += spread
        else:
            standard_sum += (spread - spread.mean()) / spread.std()
            others.append(name)
    ratios = len(names) - len(sizes) - len(others)
    target = ratio_sum / ratios if ratios else standard_sum / len(others)
    relative = is_s_phase or not ratios
    done = Normalization(target, quantiles, counts, tuple(flip), relative, sizes, is_s_phase)
    if not is_s_phase:
        values = _rewritten(names, rows, lambda name, row: _by_rank(row, done.target_of(name)))
    if len(target) > _STORED_QUANTILES:
        done = replace(done, target=_quantile(target, np.linspace(0, 1, _STORED_QUANTILES)))
    return values, done, tuple(_described(done, others))


def _described(done: Normalization, others: Sequence[str]) -> Iterator[str]:
    if done.flipped:
        yield f"Flipped, as late over early: {listed(done.flipped)}."
    if done.is_s_phase:
        yield "All tracks are shares of S phase, and so were left on that scale."
        return
    if done.relative:
        yield (
            "No track is on a log2 ratio scale, so all were centred, scaled and quantile-"
            "normalised. Early and late are relative: the unit is a standard deviation."
        )
    elif others:
        yield (
            f"Not on a log2 ratio scale, and mapped onto the quantiles of the tracks that are: "
            f"{listed(others)}."
        )
    most = max(done.counts.values())
    if sparse := [name for name, count in done.counts.items() if 2 * count < most]:
        yield (
            f"Under half of the bins have a value in {listed(sparse)}. Quantile normalisation "
            "assumes that those bins are typical of the genome."
        )


def _as_rows(names: Sequence[str], values: Floats, flip: Sequence[str]) -> Floats:
    """A copy with each track in one piece, and reversed if it is in `flip`."""
    rows = np.empty(values.shape[::-1])
    _copy_by_bins(values, rows.T)
    rows[np.isin(names, flip)] *= -1
    return rows


def _copy_by_bins(source: Floats, target: Floats) -> None:
    """Copies bins by tracks to another memory order, on threads, in blocks that fit the cache."""

    def copy(part: slice) -> None:
        for first in range(part.start, part.stop, _BINS_AT_ONCE):
            block = slice(first, min(first + _BINS_AT_ONCE, part.stop))
            target[block] = source[block]

    map_in_order(copy, batches(len(source), thread_count()), "Normalising")


def _rewritten(names: Sequence[str], rows: Floats, work: Callable[[str, Floats], None]) -> Floats:
    """Bins by tracks, after `work` has changed each track in place."""
    map_in_order(lambda at: work(names[at], rows[at]), range(len(names)), "Normalising")
    values = np.empty(rows.shape[::-1])
    _copy_by_bins(rows.T, values)
    return values


def _present(name: str, column: Floats) -> Floats:
    present = column[~np.isnan(column)]
    if not len(present) or present.min() == present.max():
        raise InputError(
            f"track {name!r} is constant, so it says nothing about timing. "
            f"Leave it out with --drop {name}."
        )
    return present


def _quantile(ordered: Floats, shares: Floats) -> Floats:
    return np.asarray(np.interp(shares, np.linspace(0, 1, len(ordered)), ordered))


def _levels(ordered: Floats) -> tuple[Floats, Floats]:
    """The distinct values, and the mean rank of each as a share from 0 to 1."""
    firsts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    lasts = np.r_[firsts[1:], len(ordered)] - 1
    return ordered[firsts], (firsts + lasts) / (2 * (len(ordered) - 1))


def _by_rank(column: Floats, target: Floats) -> None:
    """Gives the column the target's quantiles, in place. Ties share their mean rank."""
    present = np.flatnonzero(~np.isnan(column))
    # Each value carries its place in its last bits: sorting is far quicker than argsort.
    last_bits = (1 << len(column).bit_length()) - 1
    keys = column[present].view(np.int64) & ~last_bits | present
    order = np.sort(keys.view(np.float64)).view(np.int64) & last_bits
    ordered = column[order]
    if (ordered[1:] < ordered[:-1]).any():
        # Some differ only in those bits.
        again = np.argsort(ordered, kind="stable")
        order, ordered = order[again], ordered[again]
    firsts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    ties = np.diff(firsts, append=len(order))
    column[order] = np.repeat(_quantile(target, (firsts + (ties - 1) / 2) / (len(order) - 1)), ties)


def sampled(values: Floats, bins: int) -> Floats:
    """Evenly spaced rows: all, or up to twice this many."""
    return values[:: max(1, len(values) // bins)]


def correlations(values: Floats) -> Floats:
    """Pearson's correlation of each two tracks where both have values, or 0 if that is nowhere."""
    present = (~np.isnan(values)).astype(np.float64)
    filled = np.nan_to_num(values)
    filled -= present * filled.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    shared = np.maximum(present.T @ present, 1)
    means = filled.T @ present / shared
    variances = np.maximum((filled**2).T @ present / shared - means**2, 0)
    scales = np.sqrt(variances * variances.T)
    covariances = filled.T @ filled / shared - means * means.T
    found = np.divide(covariances, scales, out=np.zeros_like(scales), where=scales > 0)
    # Rounded, because the last bits of a matrix product can depend on the thread count.
    return np.asarray(found.clip(-1, 1).round(8))


def ranked(values: Floats) -> Floats:
    """Each value's rank in its column, as a share from 0 to 1. NaN stays."""
    columns, uniform = values.T.copy(), np.array([0.0, 1.0])
    for column in columns:
        if (~np.isnan(column)).sum() > 1:
            _by_rank(column, uniform)
    return columns.T


def opposed_tracks(names: Sequence[str], likeness: Floats) -> Bools:
    """Which tracks run against most others, as late over early does, given their correlations."""
    if likeness.min() >= OPPOSED_CORRELATION:
        return np.zeros(len(names), np.bool_)
    loadings = np.linalg.eigh(likeness)[1][:, -1]
    # A track that is unlike all others has no vote.
    votes = np.sign(loadings) * (np.abs(loadings) > np.abs(loadings).max() / 2)
    by_name = votes[np.argsort(names)]
    most = votes == (np.sign(votes.sum()) or by_name[by_name != 0][0])
    return np.asarray(~most & (np.median(likeness[:, most], axis=1) < OPPOSED_CORRELATION))


def check_directions(names: Sequence[str], values: Floats) -> None:
    """Refuses tracks that run against the others."""
    is_opposed = opposed_tracks(names, correlations(sampled(values, _SAMPLED_BINS)))
    if wrong := sorted(names[index] for index in np.flatnonzero(is_opposed).tolist()):
        flips = " ".join(f"--flip {name}" for name in wrong)
        raise InputError(
            f"{listed(wrong)} {'runs' if len(wrong) == 1 else 'run'} against the other tracks. "
            f"If these are timing profiles, reverse what is late over early, with {flips}."
        )
