"""Split-and-merge moves, which carry a fit from one local optimum to the next.

After Ueda, Nakano, Ghahramani and Hinton (2000), with each move's gain estimated beforehand.
Products use `einsum`, not BLAS, whose last bits can depend on the thread count.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from epiarbor import _core
from epiarbor.runtime.arrays import Bools, Floats, Floats32, Ints
from epiarbor.timing.hmm.em import Data, Parameters, Step, as_probabilities

LEAST_STATE_BINS = 3
_LEAST_BINS_TO_SPLIT = 8
_MOST_BINS_TO_SPLIT = 500
_POWER_STEPS = 6
_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)
# EM cannot revive a transition that has died, so a move gives each a little.
_REVIVAL = 1e-3
# The places by which a split or a merge falls back each time it is tried.
_SPLIT_WAIT, _MERGE_WAIT = 8, 3


@dataclass(frozen=True)
class Split:
    """One way to divide a state in two."""

    state: int
    gain: float
    """In log-likelihood, as estimated."""
    share: float
    """Of the second part."""
    means: Floats
    variances: Floats


@dataclass(frozen=True)
class Merge:
    """Two states as one. A state that is merged with itself is dropped."""

    kept: int
    freed: int
    loss: float


def find_splits(data: Data, step: Step) -> list[Split]:
    """For each state, cuts across its two longest axes and between its core and its fringe."""
    model, splits = step.parameters, []
    path = _core.hmm.viterbi(data.values, data.chains, model)
    rows = data.rows()
    for state in range(len(model.start)):
        # Pairs of neighbours show whether a cut would hold along the genome.
        firsts = np.flatnonzero((path[:-1] == state) & (path[1:] == state))
        firsts = firsts[:: 1 + 2 * len(firsts) // _MOST_BINS_TO_SPLIT]
        if 2 * len(firsts) < _LEAST_BINS_TO_SPLIT:
            continue
        values = data.values[rows[np.r_[firsts, firsts + 1]]]
        deviations = np.sqrt(model.variances[state])
        residuals = ((values - model.means[state]) / deviations).astype(np.float32)
        for gain, share, means, variances in _cuts(residuals, data.floor / deviations**2):
            means = model.means[state] + means * deviations
            splits.append(
                Split(state, gain * step.sizes[state], share, means, variances * deviations**2)
            )
    return sorted(splits, key=lambda split: -split.gain)


def _cuts(residuals: Floats32, floor: Floats) -> Iterator[tuple[float, float, Floats, Floats]]:
    """The best cut along each direction: its gain for each bin, and the two parts."""
    present, count = ~np.isnan(residuals), len(residuals)
    filled = np.where(present, residuals, 0)
    powers = np.hstack([present, filled, filled * filled])
    places = (np.array(_CUTS) * count).astype(np.int64).clip(2, count - 2)
    ranks = np.argsort(np.argsort(list(_directions(filled)), kind="stable"))
    sides = ranks[:, None] >= places[:, None]
    whole = powers.sum(axis=0, dtype=np.float64)
    upper = np.einsum("dcb,bt->dct", sides.astype(np.float32), powers)
    fits, means, variances = _fitted(np.stack([whole - upper, upper], axis=2), floor)
    gains = (fits.sum(axis=2) - _fitted(whole, floor)[0]) / count - _switching_cost(sides)
    for best in enumerate(gains.argmax(axis=1).tolist()):
        yield float(gains[best]), 1 - places[best[1]] / count, means[best], variances[best]


def _fitted(powers: Floats, floor: Floats) -> tuple[Floats, Floats, Floats]:
    """The log-likelihood, means and variances of these sums, drawn a little to 0 and 1."""
    counts, sums, squares = np.split(powers, 3, axis=-1)
    means = sums / (counts + 0.1)
    variances = np.maximum((squares + 0.1) / (counts + 0.1) - means * means, floor)
    return -0.5 * (counts * np.log(variances)).sum(axis=-1), means, variances


def _directions(residuals: Floats32) -> Iterator[Floats32]:
    """Each bin's distance from the mean, and its place along the first two principal axes."""
    yield np.einsum("bt,bt->b", residuals, residuals)
    rest = residuals - residuals.mean(axis=0)
    for _ in range(min(2, residuals.shape[1])):
        axis = _unit(rest[np.einsum("bt,bt->b", rest, rest).argmax()])
        for _ in range(_POWER_STEPS):
            axis = _unit(np.einsum("b,bt->t", np.einsum("bt,t->b", rest, axis), rest))
        scores = np.einsum("bt,t->b", rest, axis)
        yield scores
        rest = rest - scores[:, None] * axis


def _unit(vector: Floats32) -> Floats32:
    return vector / np.float32(math.hypot(*vector.tolist()) + 1e-30)


def _switching_cost(sides: Bools) -> Floats:
    """The entropy of a bin's side, given that of its neighbour, which stands half the bins on."""
    first, second = np.split(sides, 2, axis=-1)
    one, other, both = np.mean([first, second, first & second], axis=-1)
    pairs = np.array([both, one - both, other - both, 1 - one - other + both])
    return np.asarray(_x_log_x(one) + _x_log_x(1 - one) - _x_log_x(pairs).sum(axis=0))


def _x_log_x(values: Floats) -> Floats:
    return np.asarray(values * np.log(np.maximum(values, 1e-300)))


def find_merges(step: Step) -> list[Merge]:
    """Each state with its two cheapest partners, cheapest first."""
    model, moves, states = step.parameters, step.moves, np.arange(len(step.moves))
    own = (step.counts * np.log(model.variances)).sum(axis=1)
    leaving, arriving, merges = moves.sum(axis=1), moves.T, {}
    for state in states.tolist():
        counts, _, variances = _pooled(step, state, states)
        losses = 0.5 * ((counts * np.log(variances)).sum(axis=1) - own - own[state])
        # The path gets cheaper by the choices that it no longer has to make.
        outside = (states != state) & (states != states[:, None])
        for counted in (moves, arriving):
            losses -= (_pooling_gain(counted[state], counted) * outside).sum(axis=1)
        inside = np.array(
            [np.full(len(states), moves[state, state]), moves[state], arriving[state]]
        )
        inside = np.vstack([inside, moves.diagonal()])
        losses -= _x_log_x(inside.sum(axis=0)) - _x_log_x(inside).sum(axis=0)
        losses += _pooling_gain(leaving[state], leaving)
        for other in [other for other in np.argsort(losses).tolist() if other != state][:2]:
            merges[min(state, other), max(state, other)] = float(losses[other])
    return sorted((Merge(*pair, loss) for pair, loss in merges.items()), key=lambda m: m.loss)


def _pooling_gain(first: Floats, second: Floats) -> Floats:
    return _x_log_x(first + second) - _x_log_x(first) - _x_log_x(second)


def _pooled(step: Step, first: int, second: int | Ints) -> tuple[Floats, Floats, Floats]:
    """The counts, means and variances of two states together."""
    means, variances = step.parameters.means, step.parameters.variances
    counts = step.counts[first] + step.counts[second]
    share = (step.counts[second] + 1e-9) / (counts + 2e-9)
    apart = means[second] - means[first]
    within = (1 - share) * variances[first] + share * variances[second]
    return counts, means[first] + share * apart, within + share * (1 - share) * apart * apart


def reseeded(data: Data, step: Step) -> Parameters | None:
    """The model with its emptiest state put to the best split, if any state can be split."""
    emptiest = int(step.sizes.argmin())
    splits = [split for split in find_splits(data, step) if split.state != emptiest]
    return moved(step, splits[:1], Merge(emptiest, emptiest, 0.0)) if splits else None


def moved(step: Step, splits: list[Split], merge: Merge | None = None) -> Parameters:
    """The model after splits of different states and a merge, of two states that are not split."""
    means, variances = step.parameters.means.copy(), step.parameters.variances.copy()
    moves = step.moves.copy()
    for split in splits:
        state, shares = split.state, np.array([1 - split.share, split.share])
        parts, staying = [state, len(moves)], moves[state, state]
        means, variances = (np.vstack([each, each[state]]) for each in (means, variances))
        means[parts], variances[parts] = split.means, split.variances
        moves = np.pad(moves, (0, 1))
        moves[parts] = shares[:, None] * moves[state]
        moves[:, parts] = moves[:, [state]] * shares
        moves[np.ix_(parts, parts)] = staying * shares[:, None] * (0.8 * np.eye(2) + 0.2 * shares)
    if merge is not None:
        _, means[merge.kept], variances[merge.kept] = _pooled(step, merge.kept, merge.freed)
        moves[merge.kept] += moves[merge.freed]
        moves[:, merge.kept] += moves[:, merge.freed]
        kept = np.arange(len(moves)) != merge.freed
        means, variances, moves = means[kept], variances[kept], moves[np.ix_(kept, kept)]
    moves = moves + _REVIVAL * (moves.sum(axis=1, keepdims=True) + 1) / len(moves)
    start = as_probabilities(moves.sum(axis=0))
    return Parameters(start, np.ascontiguousarray(as_probabilities(moves)), means, variances)


def moves_from(step: Step, data: Data) -> Iterator[Parameters]:
    """The models one move away: the most promising first, but each split and merge in its turn."""
    splits, merges = find_splits(data, step), find_merges(step)
    if step.sizes.min() < LEAST_STATE_BINS:
        emptiest = int(step.sizes.argmin())
        merges.sort(key=lambda merge: emptiest not in (merge.kept, merge.freed))
    ranks = np.add.outer(np.arange(len(splits)), 2.0 * np.arange(len(merges)))
    states = np.array([split.state for split in splits], np.int64)
    for column, merge in zip(ranks.T, merges, strict=True):
        column[(states == merge.kept) | (states == merge.freed)] = np.inf
    while ranks.size and np.isfinite(ranks.min()):
        split, merge_index = divmod(int(ranks.argmin()), len(merges))
        ranks[split, merge_index] = np.inf
        ranks[split] += _SPLIT_WAIT
        ranks[:, merge_index] += _MERGE_WAIT
        yield moved(step, [splits[split]], merges[merge_index])
