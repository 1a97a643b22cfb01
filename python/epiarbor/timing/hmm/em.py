"""Expectation-maximisation: one step, steps with momentum, and rough steps on batches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from epiarbor import _core
from epiarbor.runtime.arrays import Floats, Floats32, Ints

VARIANCE_FLOOR = 1e-8
"""As a share of the track's variance."""
LEAST_PROBABILITY = 1e-12
_NO_WEIGHT = 1e-30
STEPWISE_STEPS = 32
STEPWISE_MOMENTUM = 0.8
STEPWISE_INERTIA = 0.14
"""As a share of a mean state's bins in a batch. It keeps a rare state from collapsing."""
WINDOW_BINS = 12
"""Batches and samples are made of chains this long."""


class Parameters(NamedTuple):
    """A model with independent tracks, as the kernels take it."""

    start: Floats
    transitions: Floats
    means: Floats
    variances: Floats


@dataclass(frozen=True)
class Data:
    """What a model is fitted to."""

    values: Floats | Floats32
    chains: Ints
    floor: Floats | float = VARIANCE_FLOOR
    free_start: bool = True
    """Otherwise a chain starts in each state as often as the state occurs."""

    @cached_property
    def bins(self) -> int:
        return int((self.chains[:, 1] - self.chains[:, 0]).sum())

    def rows(self) -> Ints:
        """The rows of all chains, in turn."""
        lengths = self.chains[:, 1] - self.chains[:, 0]
        shifts: Ints = np.repeat(self.chains[:, 1] - lengths.cumsum(), lengths)
        return np.arange(self.bins) + shifts

    def thinned(self, bins: int) -> Data:
        """About this many bins, as short chains spread evenly."""
        if 3 * bins > 2 * self.bins:
            return self
        windows = self._windows()
        count = -(-len(windows) * bins // self.bins)
        return replace(self, chains=windows[np.arange(count) * len(windows) // count])

    def batches(self, bins: int) -> list[Data]:
        """All bins, as short chains that are dealt out in turn to batches of this size or more."""
        if (count := self.bins // bins) < 2:
            return [self]
        windows = self._windows()
        return [replace(self, chains=windows[first::count].copy()) for first in range(count)]

    def _windows(self) -> Ints:
        starts = [np.arange(first, end, WINDOW_BINS) for first, end in self.chains.tolist()]
        ends = np.repeat(self.chains[:, 1], [len(each) for each in starts])
        firsts = np.concatenate(starts)
        return np.column_stack([firsts, np.minimum(ends, firsts + WINDOW_BINS)])


class Step(NamedTuple):
    """What one EM step finds."""

    log_likelihood: float
    """Of the parameters that it began with."""
    parameters: Parameters
    """The next ones."""
    counts: Floats
    """The expected values of each state and track."""
    moves: Floats
    """The expected steps from each state to each."""

    @property
    def sizes(self) -> Floats:
        """About how many bins each state has."""
        return np.asarray(self.counts.max(axis=1))


def as_probabilities(counts: Floats) -> Floats:
    """Each row as shares of its sum. Nothing is left impossible."""
    shares = np.maximum(counts / (counts.sum(axis=-1, keepdims=True) + 1e-300), LEAST_PROBABILITY)
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def em_step(data: Data, old: Parameters, inertia: float = 0.0) -> Step:
    """One step of Baum and Welch's algorithm. A mean without data stays where it was.

    With `inertia`, each state also counts that many made-up bins, which follow the old model.
    """
    score, starts, moves, powers = _core.hmm.moments(data.values, data.chains, old)
    counts, sums, squares = powers.reshape(3, *old.means.shape)
    moves, made_up = moves.reshape(old.transitions.shape), inertia + _NO_WEIGHT
    weights = counts + made_up
    shifts = sums / weights
    variances = (squares + made_up * old.variances) / weights - shifts * shifts
    new = Parameters(
        as_probabilities(starts if data.free_start else starts + moves.sum(axis=0)),
        as_probabilities(moves + made_up * old.transitions),
        old.means + shifts,
        np.maximum(variances, data.floor),
    )
    return Step(score, new, counts, moves)


def _beyond(old: Parameters, new: Parameters, momentum: float, data: Data) -> Parameters:
    """Goes on in the direction of the last step, by this share of it."""
    ratios = np.maximum(np.minimum(new.variances / old.variances, 2), 0.5)
    variances = np.maximum(new.variances * ratios**momentum, data.floor)
    means = new.means + momentum * (new.means - old.means)
    return Parameters(new.start, new.transitions, means, variances)


def stepwise_em(batches: Sequence[Data], begin: Parameters) -> Parameters:
    """Comes near an optimum in a few passes, with each step on another batch of the bins.

    This is stepwise EM. The mean of the last pass is free of what is peculiar to one batch.
    """
    path, ahead = [begin], begin
    for step in range(STEPWISE_STEPS):
        batch = batches[step % len(batches)]
        inertia = STEPWISE_INERTIA * batch.bins / len(begin.start)
        path.append(em_step(batch, ahead, inertia).parameters)
        ahead = _beyond(path[-2], path[-1], min(STEPWISE_MOMENTUM, step / (step + 2)), batch)
    last_pass = path[max(STEPWISE_STEPS // 2, len(path) - len(batches)) :]
    return Parameters(*(np.mean(each, axis=0) for each in zip(*last_pass, strict=True)))


class AcceleratedEM:
    """EM with Nesterov's momentum, which is dropped whenever a step loses likelihood."""

    def __init__(self, data: Data, parameters: Parameters, accelerated: bool = True) -> None:
        self.data, self._accelerated = data, accelerated
        self.best = em_step(data, parameters)
        self.scores = [self.best.log_likelihood]
        """The best log-likelihood after each step."""
        self._next, self._streak = self.best.parameters, 0

    @property
    def score(self) -> float:
        return self.best.log_likelihood

    def has_settled(self, tolerance: float, window: int = 5) -> bool:
        """Whether the last steps gained less than `tolerance` each."""
        return (
            len(self.scores) > window and self.score - self.scores[-1 - window] < tolerance * window
        )

    def advance(self, steps: int, tolerance: float) -> AcceleratedEM:
        """Takes up to this many steps, and fewer if it settles."""
        for _ in range(steps):
            if not self.has_settled(tolerance):
                self.step()
        return self

    def step(self) -> None:
        step, previous = em_step(self.data, self._next), self.best.parameters
        if step.log_likelihood >= self.score or self._next is previous:
            self.best, self._streak = step, self._streak + 1
            momentum = self._streak / (self._streak + 2)
            self._next = step.parameters
            if self._accelerated:
                self._next = _beyond(previous, step.parameters, momentum, self.data)
        else:
            self._next, self._streak = previous, self._streak // 4
        self.scores.append(self.score)
