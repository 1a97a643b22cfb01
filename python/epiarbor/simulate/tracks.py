"""Simulated timing profiles whose true states are known."""

from bisect import bisect
from dataclasses import dataclass, replace

import numpy as np

from epiarbor.data.tracks import DEFAULT_BIN_SIZE, Tracks
from epiarbor.genome.assemblies import GENOMES
from epiarbor.io.sheets import sample_table
from epiarbor.runtime.arrays import Floats, Ints

_LINEAGES = ("pluripotent", "blood", "endoderm", "mesoderm", "ectoderm")


@dataclass(frozen=True)
class SimulatedTracks:
    """Tracks, and the hidden Markov model that made them."""

    tracks: Tracks
    states: Ints
    """Each bin's true state, from 1 for the earliest."""
    start: Floats
    transitions: Floats
    means: Floats
    variances: Floats


def simulate_tracks(
    n_bins: int = 54_000,
    n_tracks: int = 42,
    n_states: int = 15,
    *,
    missing: float = 0.0,
    noise: float = 0.35,
    bin_size: int = DEFAULT_BIN_SIZE,
    n_chromosomes: int = 22,
    seed: int = 0,
) -> SimulatedTracks:
    """Log2 ratios on chromosomes in the proportions of the human autosomes.

    The earliest and latest states are alike in all tracks; the middle ones differ by lineage.
    """
    random = np.random.default_rng(seed)
    lineages = np.arange(n_tracks) * min(len(_LINEAGES), (n_tracks + 1) // 2) // n_tracks
    levels = np.linspace(1.6, -1.6, n_states)[:, None]
    shifts = random.normal(0, 0.6, (n_states, len(_LINEAGES)))[:, lineages]
    shifts = (1 - (levels / 1.7) ** 2) * (shifts + random.normal(0, 0.15, shifts.shape))
    means = levels + shifts - shifts.mean(axis=1, keepdims=True)
    deviations = noise * random.uniform(0.8, 1.2, means.shape)
    # Timing drifts, so a state mostly gives way to one of similar timing.
    moves = np.exp(-np.abs(levels - levels.T) / 0.5) * (1 - np.eye(n_states))
    transitions = 0.88 * np.eye(n_states) + 0.12 * moves / moves.sum(axis=1, keepdims=True)
    start = np.full(n_states, 1 / n_states)
    sizes = np.resize(list(GENOMES["hg19"].lengths.values())[:22], n_chromosomes).cumsum()
    lengths = np.diff(np.rint(sizes / sizes[-1] * n_bins).astype(np.int64), prepend=0)
    states = np.concatenate([_walk(random, start, transitions, length) for length in lengths])
    values = random.standard_normal((n_bins, n_tracks))
    for track, column in enumerate(values.T):
        column *= deviations[states, track]
        column += means[states, track]
        column[random.random(n_bins) < missing] = np.nan
    groups = [_LINEAGES[lineage] for lineage in lineages]
    names = [f"{group}_{groups[:index].count(group) + 1}" for index, group in enumerate(groups)]
    tracks = Tracks.from_numpy(values, names, lengths.tolist(), bin_size)
    kept = np.asarray(~np.isnan(values).all(axis=1))
    tracks = replace(tracks, samples=sample_table(names, group=groups)).where(kept)
    return SimulatedTracks(tracks, states[kept] + 1, start, transitions, means, deviations**2)


def _walk(random: np.random.Generator, start: Floats, transitions: Floats, length: int) -> Ints:
    rows = np.vstack([transitions, start]).cumsum(axis=1)[:, :-1].tolist()
    state, states = len(start), []
    for draw in random.random(length).tolist():
        state = bisect(rows[state], draw)
        states.append(state)
    return np.array(states, np.int64)
