"""The known cell types of a states result, and how a new profile stands among them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle

import numpy as np
import polars as pl

from epiarbor.data.normalization import correlations
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Floats, Ints, Ints32
from epiarbor.timing.replicates import cell_type_columns
from epiarbor.timing.switches.calling import Contrast, call_regions
from epiarbor.timing.switches.noise import (
    ProfileNoise,
    Smoother,
    borrowed,
    excess_noise,
    mean_profile,
)
from epiarbor.timing.switches.sides import replicated_cell_types

RESAMPLES = 1000
_MOST_NULLS = 8
BLOCK_WINDOWS = 200
"""10 Mb in mammals: far wider than a timing domain, so that blocks are nearly independent."""


@dataclass(frozen=True)
class Reference:
    """The cell types' mean profiles, and their noise."""

    tracks: Tracks
    names: list[str]
    profiles: Floats
    """Bins by cell types."""
    replicate_counts: Ints
    blocks: Ints
    """Each bin's block of the genome."""
    weights: Floats
    """How often each resample draws each block."""
    smoother: Smoother
    replicates: list[tuple[Floats, ProfileNoise]]
    has_replicates: bool
    """Otherwise each cell type's nearest other stands in for a replicate."""

    @classmethod
    def of(cls, tracks: Tracks, seed: int) -> Reference:
        members = [tracks.values[:, columns] for columns in cell_type_columns(tracks).values()]
        profiles = np.column_stack([mean_profile(each) for each in members])
        smoother, replicates = _noises(
            tracks, [each.profiles(tracks) for each in replicated_cell_types(tracks)]
        )
        has_replicates = bool(replicates)
        if not has_replicates:
            likeness = correlations(profiles) - 2 * np.eye(len(members))
            pairs = {tuple(sorted(pair)) for pair in enumerate(likeness.argmax(axis=1).tolist())}
            smoother, replicates = _noises(tracks, [profiles[:, pair] for pair in sorted(pairs)])
        blocks = np.unique(
            tracks.positions // (BLOCK_WINDOWS * tracks.window), return_inverse=True
        )[1]
        count = blocks[-1] + 1
        draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        names = list(cell_type_columns(tracks))
        weights = draws.astype(np.float64)
        counts = np.array([each.shape[1] for each in members])
        return cls(
            tracks, names, profiles, counts, blocks, weights, smoother, replicates, has_replicates
        )

    def likeness(self, profile: Floats) -> pl.DataFrame:
        """A row for each cell type, the nearest first, all measured on the same bins."""
        is_compared, rows = self._comparable(profile)
        squares = np.where(rows[:, None], (profile[:, None] - self.profiles) ** 2, np.nan)
        means, resampled = self._means(squares[:, is_compared])
        wins = resampled[~np.isnan(resampled).any(axis=1)].argmin(axis=1)
        values = np.c_[profile, self.profiles[:, is_compared]][rows]
        table = {
            "cell_type": np.array(self.names)[is_compared].tolist(),
            "distance": np.sqrt(means),
            "correlation": correlations(values)[0, 1:],
            "support": 100 * np.bincount(wins, minlength=len(means)) / len(wins),
        }
        return pl.DataFrame(table).sort("distance", maintain_order=True)

    def shifts(self, profile: Floats, states: Ints32, nearest: str) -> pl.DataFrame:
        """A row for each state: the profile's mean there, against the known cell types'."""
        is_compared, rows = self._comparable(profile)
        known = self.profiles[:, is_compared]
        shift = profile - known.mean(axis=1)
        from_nearest = profile - self.profiles[:, self.names.index(nearest)]
        found = []
        for state in np.unique(states[rows]).tolist():
            inside = rows & (states == state)
            (mean,), resampled = self._means(np.where(inside, shift, np.nan)[:, None])
            low, high = np.nanquantile(resampled, [0.025, 0.975])
            of_known = known[inside].mean(axis=0)
            found.append(
                {
                    "state": state,
                    "bins": int(inside.sum()),
                    "timing": profile[inside].mean(),
                    "shift": mean,
                    "ci_low": low,
                    "ci_high": high,
                    "shift_from_nearest": from_nearest[inside].mean(),
                    "known_latest": of_known.min(),
                    "known_earliest": of_known.max(),
                }
            )
        return pl.DataFrame(found)

    def outside(self, profile: Floats, fdr: float) -> pl.DataFrame:
        """The regions in which the profile is earlier, or later, than every known cell type."""
        is_compared, rows = self._comparable(profile)
        profile = np.where(rows, profile, np.nan)
        known = np.where(rows[:, None], self.profiles[:, is_compared], np.nan)
        # Smoothing comes first, or noise that is cut off on one side would add up to a difference.
        smooth = self.smoother.smooth(profile)
        smooth_known = np.column_stack([self.smoother.smooth(each) for each in known.T])
        low, high = smooth_known.min(axis=1), smooth_known.max(axis=1)
        replicates, noises = zip(*self.replicates, strict=True)
        noise = borrowed(noises, 1)
        excess = excess_noise(profile[:, None], replicates, self.tracks.positions)
        edge = np.clip(smooth, low, high)
        at_edge = np.abs(smooth_known - edge[:, None]).argmin(axis=1)
        variance = noise.variance.at((smooth + edge) / 2)
        error = np.sqrt(variance * (excess + 1 / self.replicate_counts[is_compared][at_edge]))

        def scores(values: Floats) -> Floats:
            return np.asarray((values - np.clip(values, low, high)) / error)

        # The null is a further replicate of a known cell type, of each in turn.
        turns = range(max(len(noise.draws), min(known.shape[1], _MOST_NULLS)))
        kinds, draws = cycle(smooth_known.T), cycle(noise.draws)
        nulls = [scores(next(kinds) + error * next(draws)) for _ in turns]
        measured = profile - np.clip(profile, known.min(axis=1), known.max(axis=1))
        contrast = Contrast(measured, scores(smooth), error, nulls, [1 / len(nulls)] * len(nulls))
        return call_regions(self.tracks, contrast, fdr)

    def compared_bins(self, profile: Floats) -> Bools:
        """The bins in which the profile and the cell types all have values."""
        return self._comparable(profile)[1]

    def _comparable(self, profile: Floats) -> tuple[Bools, Bools]:
        """The cell types that cover most of the profile, and the bins that they all share."""
        has_value = ~np.isnan(self.profiles + profile[:, None])
        counts = has_value.sum(axis=0)
        is_compared = 2 * counts >= counts.max()
        return is_compared, np.asarray(has_value[:, is_compared].all(axis=1))

    def _means(self, values: Floats) -> tuple[Floats, Floats]:
        """Each column's mean over its values, and the same in each resample of blocks."""
        firsts = np.flatnonzero(np.diff(self.blocks, prepend=-1))
        sums = np.add.reduceat(np.nan_to_num(values), firsts)
        counts = np.add.reduceat(np.isfinite(values), firsts, dtype=np.float64)
        drawn = self.weights @ counts
        resampled = self.weights @ sums / np.where(drawn > 0, drawn, np.nan)
        return sums.sum(axis=0) / counts.sum(axis=0), resampled


def _noises(
    tracks: Tracks, replicate_sets: list[Floats]
) -> tuple[Smoother, list[tuple[Floats, ProfileNoise]]]:
    smoother = Smoother(tracks, recentres=False).tuned(replicate_sets)
    return smoother, [(each, noise) for each in replicate_sets if (noise := smoother.noise(each))]
