"""Whether a repeat of the experiment would give the same states."""

from dataclasses import dataclass, replace

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Floats, Ints, Ints32
from epiarbor.timing.hmm.agreement import agreement
from epiarbor.timing.hmm.fit import Settings, fit_chains
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.naming import state_kinds
from epiarbor.timing.replicates import library_columns, replicate_halves, short_range_changes

_DECODED_BINS = 60_000
_FITTED_BINS_PER_STATE = 1_000
_STRETCH_WINDOWS = 200
# Fitted to the replicates of human, mouse and yeast: see `_repeat_noise`.
_PERSISTENCE, _NOISE_PER_CHANGE, _MOST_OF_STATE, _LEAST_OF_LOCAL = 0.87, 2.0, 0.85, 0.3
_LOCAL_WINDOWS = 16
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


def decoded_apart(model: StateModel, replicates: Tracks, path: Ints32) -> Repeats:
    """Decodes the first and the second replicates by themselves.

    A track without a replicate is in both halves: in the second, with the noise of a repeat added.
    """
    rows = _stretches(replicates, _DECODED_BINS)
    tracks = replicates.on_rows(rows)
    first, second = replicate_halves(tracks)
    lone = [columns[0] for columns in library_columns(tracks).values() if len(columns) == 1]
    halves = [tracks.on_columns(lone + columns) for columns in (first, second)]
    if lone:
        of_states = np.sqrt(model.variances[:, model.columns_for(tracks)])[path[rows] - 1]
        noise = _repeat_noise(tracks, replicates.window, of_states, lone)
        # A real repeat has the same quantiles, so noise only changes the order of the bins.
        repeat = halves[1].values[:, : len(lone)]
        np.put_along_axis(repeat, np.argsort(repeat + noise, axis=0), np.sort(repeat, axis=0), 0)
    if model.replicates and not tracks.merged_from:
        halves = [half.merged(model.replicates) for half in halves]
    return Repeats(rows, model.decode(halves[0]), model.decode(halves[1]))


def _repeat_noise(tracks: Tracks, window: int, of_states: Floats, columns: list[int]) -> Floats:
    """A draw of how a repeat would differ from these columns.

    Real errors vary in size along the genome and persist over several windows, so that a hidden
    Markov model cannot average them away. Their size is taken from the short-range changes nearby,
    but is held below the standard deviation of the bin's state, of which it is a part.
    """
    rows, bins = np.arange(len(tracks.values)), max(1, window // tracks.bin_size)

    def local_variance(bases: int) -> Floats:
        squares = np.nan_to_num(short_range_changes(tracks, rows, bases)[:, columns]) ** 2 / 4
        width = _LOCAL_WINDOWS * bins
        sums = np.pad(squares, ((width // 2 + 1, width // 2 - 1), (0, 0)), "edge").cumsum(axis=0)
        return np.asarray((sums[width:] - sums[:-width]) / width)

    # In bins finer than a window, a part of the error is counting noise, which does not persist.
    white = local_variance(tracks.bin_size) if bins > 1 else 0.0
    local = _NOISE_PER_CHANGE * np.sqrt(np.maximum(local_variance(2 * window) - white, 0))
    sizes = _MOST_OF_STATE * of_states[:, columns]
    if len(tracks.names) > 1:
        sizes = np.clip(sizes, _LEAST_OF_LOCAL * local, local)
    draws = np.random.default_rng(0).standard_normal((2, len(rows), len(columns)))
    # An autoregressive series, as a circular convolution.
    kernel = _PERSISTENCE ** (rows / bins)
    spectrum = np.fft.rfft(kernel / np.linalg.norm(kernel))[:, None] * np.fft.rfft(draws[0], axis=0)
    lasting = np.fft.irfft(spectrum, len(rows), axis=0)
    return np.asarray(np.sqrt(2) * (sizes * lasting + np.sqrt(white) * draws[1]))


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
    length = min(_STRETCH_WINDOWS * max(1, tracks.window // tracks.bin_size), max(bins // 10, 200))
    return np.flatnonzero(rows // length % max(1, len(rows) // bins) == 0)
