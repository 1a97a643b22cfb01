"""How a region's level moves along a branch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from epiarbor.commands.ancestors.model.noise import hastened, normalized
from epiarbor.commands.ancestors.model.readings import LEVELS_PER_DOUBLING, Readings
from epiarbor.runtime.arrays import Floats, Ints

_FIRST_WEIGHTS = (0.8, 0.06, 0.07, 0.07)
MOST_CHANGED = 0.025
"""The chance of a twofold move that no branch exceeds when changes are assigned to branches."""


@dataclass(frozen=True)
class Moves:
    """On each branch a level stays, steps by one or jumps, each at its own rate.

    A peak may also switch off, or on at any level. That is the only way to leave level 0.
    """

    are_peaks: bool
    weights: Floats
    """By node, whether the parent is on, and kind of move."""
    overall: Floats
    """The distribution of levels over all nodes."""
    root: Floats

    @classmethod
    def initial(cls, readings: Readings, nodes: int) -> Self:
        shares = _level_shares(readings)
        weights = normalized(np.array(_FIRST_WEIGHTS[: 4 if readings.are_peaks else 3]))
        return cls(readings.are_peaks, np.tile(weights, (nodes, 2, 1)), shares, shares)

    @cached_property
    def chances(self) -> Floats:
        """By node, its parent's level and its own. Each row of the root's is its distribution."""
        chances: Floats = np.einsum("nik,kij->nij", self.weights[:, self._is_on], self._kinds)
        chances[0] = self.root
        return chances

    def refitted(self, moved: Floats) -> Self:
        """A step of EM, from the expected regions by node, its parent's level and its own."""
        by_level = np.einsum("nij,kij->nik", moved / (self.chances + 1e-12), self._kinds)
        by_state = np.stack([by_level[:, self._is_on == on].sum(axis=1) for on in (0, 1)], axis=1)
        return replace(
            self,
            weights=hastened(self.weights, by_state * self.weights + 0.01),
            overall=normalized(moved.sum(axis=(0, 1)) + 1),
            root=normalized(moved[0, 0] + 0.5),
        )

    def parsimonious(self) -> Floats:
        """`chances` under which one change is preferred to two that explain the same readings.

        Fitted rates alone do not see to that. A leaf that resembles its ancestor gets a rate near
        0, and its private regions then pass for gained by the ancestor and lost by its sister. So
        each branch's rates go halfway to the tree's mean, and large moves are kept rare.
        """
        chances = (self.chances + self.chances[1:].mean(axis=0)) / 2
        is_large = self._sizes >= LEVELS_PER_DOUBLING
        changed = (chances * is_large).sum(axis=2, keepdims=True)
        shrinkage = MOST_CHANGED / np.maximum(changed, MOST_CHANGED)
        chances = normalized(chances * np.where(is_large, shrinkage, 1))
        chances[0] = self.root
        return chances

    @cached_property
    def _sizes(self) -> Floats:
        levels = np.arange(len(self.overall), dtype=np.float64)
        return np.abs(levels[:, None] - levels)

    @cached_property
    def _is_on(self) -> Ints:
        is_on = np.ones(len(self.overall), np.int64)
        is_on[0] = not self.are_peaks
        return is_on

    @cached_property
    def _kinds(self) -> Floats:
        """By kind of move, the chance of each level given the parent's."""
        sizes = self._sizes
        stay, step = 1.0 * (sizes == 0), 1.0 * (sizes == 1)
        jump = (sizes > 0) * np.exp(-sizes / LEVELS_PER_DOUBLING)
        if not self.are_peaks:
            return normalized(np.array([stay, step, jump]))
        switch = np.tile(stay[0], (len(sizes), 1))
        switch[0] = self.overall * self._is_on
        step[0] = jump[0] = stay[0]
        return normalized(np.array([stay, step, jump, switch]))


def _level_shares(readings: Readings) -> Floats:
    """A first distribution of levels, with each code spread evenly over those in its interval."""
    levels = np.arange(readings.n_levels)
    edges = readings.edges.clip(-0.5, readings.n_levels - 0.5)[:, :, None]
    overlaps = np.minimum(edges[:, 1:], levels + 0.5) - np.maximum(edges[:, :-1], levels - 0.5)
    overlaps = overlaps.clip(1e-9)
    if readings.are_peaks:
        overlaps[:, 0, 0] += overlaps[:, 0].sum(axis=1)
    return normalized(np.einsum("lck,lc->k", normalized(overlaps), readings.shares) + 1e-3)
