"""Whether a repeat of the experiment would give the same states."""

from dataclasses import dataclass, replace

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Floats, Ints, Ints32
from epiarbor.timing.hmm.agreement import agreement
from epiarbor.timing.hmm.fit import Settings, fit_chains
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.naming import state_kinds
from epiarbor.timing.replicates import cell_type_columns, replicate_halves, replicate_noise

_DECODED_BINS = 60_000
_FITTED_BINS_PER_STATE = 1_000
_STRETCH_BINS = 200
_MOST_LEVELS, _BINS_PER_LEVEL = 10, 200


@dataclass(frozen=True)
class Repeats:
    """The states that one model gives to two halves of a study, on some of its bins."""

    rows: Ints
    first: Ints32
    second: Ints32

    def agreement(self, model: StateModel) -> dict[str, float]:
        """The adjusted Rand index, and the shares of bins with the same state and kind."""
        kinds = np.array(state_kinds(model.state_names))
        return {
            "decoded_apart": agreement(self.first, self.second),
            "same_state": float((self.first == self.second).mean()),
            "same_kind": float((kinds[self.first - 1] == kinds[self.second - 1]).mean()),
        }


def decoded_apart(model: StateModel, replicates: Tracks) -> Repeats:
    """Decodes the first and the second replicates by themselves.

    A track without a replicate is in both halves: in the second, with the noise of a repeat added.
    """
    rows = _stretches(replicates, _DECODED_BINS)
    tracks = replicates.on_rows(rows)
    first, second = replicate_halves(tracks)
    lone = [columns[0] for columns in cell_type_columns(tracks).values() if len(columns) == 1]
    halves = [tracks.on_columns(lone + columns) for columns in (first, second)]
    if lone:
        noise = model.noise or replicate_noise(model.on_timing_scale(tracks))
        deviations = np.sqrt(2) * noise.sd / model.scale_of(halves[1])[1][: len(lone)]
        draws = np.random.default_rng(0).standard_normal((len(rows), len(lone)))
        halves[1].values[:, : len(lone)] += deviations * draws
    if model.replicates and not tracks.merged_from:
        halves = [half.merged(model.replicates) for half in halves]
    return Repeats(rows, model.decode(halves[0]), model.decode(halves[1]))


def confidence(path: Ints32, posterior: Floats, repeats: Repeats) -> Floats:
    """The chance that replicates agree on each bin's state.

    It is the share of bins that they agree on, among those of the same state and a like posterior.
    """
    agrees = repeats.first == repeats.second
    known_states, known_posterior = path[repeats.rows], posterior[repeats.rows]
    found = np.empty(len(path))
    for state in np.unique(path):
        own, peers = path == state, known_states == state
        if peers.sum() < _BINS_PER_LEVEL:
            peers = np.ones_like(peers)
        found[own] = _calibrated(posterior[own], known_posterior[peers], agrees[peers])
    return found


def _calibrated(posterior: Floats, known: Floats, agrees: Bools) -> Floats:
    """Interpolates between the rates of agreement in equal groups of the known posteriors."""
    order = np.argsort(known, kind="stable")
    groups = np.array_split(order, np.clip(len(known) // _BINS_PER_LEVEL, 1, _MOST_LEVELS))
    # By rank, because most posteriors are very nearly 1.
    ranks = np.searchsorted(known[order], posterior, side="right") / len(known)
    centres = (np.arange(len(groups)) + 0.5) / len(groups)
    return np.asarray(np.interp(ranks, centres, [agrees[group].mean() for group in groups]))


def fitted_apart(replicates: Tracks, settings: Settings) -> float | None:
    """The adjusted Rand index of models fitted to the first and to the second replicates."""
    columns = replicate_halves(replicates)
    if not columns[0]:
        return None
    sample = replicates.on_rows(_stretches(replicates, _FITTED_BINS_PER_STATE * settings.n_states))
    settings = replace(settings, covariance="diag")
    paths = []
    for half in map(sample.on_columns, columns):
        if not (np.fmax.reduce(half.values) > np.fmin.reduce(half.values)).any():
            return None
        paths.append(fit_chains(half, half.chains, settings).decode(half))
    return agreement(*paths)


def _stretches(tracks: Tracks, bins: int) -> Ints:
    """The rows of evenly spaced stretches: all, or from this many to twice as many."""
    rows = np.arange(len(tracks.values))
    return np.flatnonzero(rows // _STRETCH_BINS % max(1, len(rows) // bins) == 0)
