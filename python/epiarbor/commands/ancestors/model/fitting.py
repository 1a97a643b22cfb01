"""Fits moves and noise by EM, and gives each node's levels and each branch's changes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.commands.ancestors.model.moves import Moves
from epiarbor.commands.ancestors.model.noise import Scatter
from epiarbor.commands.ancestors.model.readings import Readings
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bytes, Floats, Floats32, UInts32

LEAST_CHANGE = {"ranks": 3.0, "amounts": 2.0, "signed": 2.0, "calls": 3.0}
"""In levels, the least effect that is listed. Ranks also move when other regions change."""
_ITERATIONS = 25
_FITTED_REGIONS = 8192
_MOST_UNSEEN = 0.99
"""The largest share of all regions that the fit may take to be called in no library."""
_LEVELS = _core.history.LEVELS


@dataclass(frozen=True)
class Posteriors:
    """The regions along a tree."""

    presence: Bytes
    """By node and region, the chance of presence in percent."""
    levels: Bytes
    """By node and region, the expected level in sixteenths."""
    changes: pl.DataFrame
    """`node`, `region`, `probability` and signed `effect` of changes more likely than not."""


@dataclass(frozen=True)
class LevelModel:
    """A Markov chain of each region's level down a tree, which libraries read with noise."""

    readings: Readings
    parents: UInts32
    """Each node's parent, which comes before it. The root is node 0, and its own parent."""
    homes: UInts32
    """Each library's node."""
    moves: Moves
    noise: Scatter

    @classmethod
    def fitted(cls, readings: Readings, parents: Sequence[int], homes: Sequence[int]) -> Self:
        """Fits on evenly spaced regions, which are ample for a few rates a branch."""
        is_lone = np.bincount(homes)[list(homes)] == 1
        model = cls(
            readings,
            np.maximum(parents, 0).astype(np.uint32),
            np.array(homes, np.uint32),
            Moves.initial(readings, len(parents)),
            Scatter.initial(readings, is_lone),
        )
        codes = model._fitted_codes()
        for _ in progress.track(range(_ITERATIONS), "Fitting changes and noise", _ITERATIONS):
            emissions = model.noise.chances()
            _, moved, seen = model.expectations(codes, emissions)
            if readings.kind == "calls":
                unseen_moved, unseen = model._unseen_regions(codes, emissions)
                moved, seen = moved + unseen_moved, seen + unseen
            moves, noise = model.moves.refitted(moved), model.noise.refitted(seen, emissions)
            model = replace(model, moves=moves, noise=noise)
        return model

    def expectations(self, codes: Bytes, emissions: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood, and the expected regions in each cell of the moves and emissions."""
        chain = self._chain(self.moves.chances, emissions, codes)
        log_likelihood, moved, seen = _core.history.expectations(chain)
        used = self.readings.n_levels
        return (
            log_likelihood,
            moved.reshape(-1, _LEVELS, _LEVELS)[:, :used, :used].astype(np.float64),
            seen.reshape(len(codes), -1, _LEVELS)[:, :, :used].astype(np.float64),
        )

    def seen(self) -> Floats:
        """By library, code and level, the expected number of the regions that were fitted."""
        return self.expectations(self._fitted_codes(), self.noise.chances())[2]

    def posteriors(self) -> Posteriors:
        readings = self.readings
        chain = self._chain(self.moves.parsimonious(), self.noise.chances(), readings.codes)
        presence, levels, places, sizes = _core.history.posteriors(
            chain, readings.first_present, LEAST_CHANGE[readings.kind]
        )
        columns = {
            "node": places[::2],
            "region": places[1::2],
            "probability": sizes[::2],
            "effect": sizes[1::2] * np.float32(readings.step),
        }
        shape = (len(self.parents), -1)
        return Posteriors(presence.reshape(shape), levels.reshape(shape), pl.DataFrame(columns))

    def _unseen_regions(self, codes: Bytes, emissions: Floats) -> tuple[Floats, Floats]:
        """The `expectations` of the regions that no library calls, and so no matrix holds.

        Without them, false calls seem so common that replicates would often share one by chance.
        Only strengths could then tell such a pair from a real peak.
        """
        log_chance, moved, seen = self.expectations(np.zeros((len(codes), 1), np.uint8), emissions)
        chance = min(np.exp(log_chance), _MOST_UNSEEN)
        is_called = codes.any(axis=0)
        unseen = max(is_called.sum() * chance / (1 - chance) - (~is_called).sum(), 0)
        return unseen * moved, unseen * seen

    def _fitted_codes(self) -> Bytes:
        regions = self.readings.codes.shape[1]
        chosen = np.linspace(0, regions - 1, min(regions, _FITTED_REGIONS)).astype(np.intp)
        return self.readings.codes.take(chosen, axis=1)

    def _chain(
        self, moves: Floats, emissions: Floats, codes: Bytes
    ) -> tuple[UInts32, Floats32, UInts32, Floats32, Bytes]:
        """The kernel's arrays. It has a fixed number of levels, and the spare ones no chance."""
        spare = (0, _LEVELS - self.readings.n_levels)
        moves = np.pad(moves, ((0, 0), spare, spare)).clip(1e-9)
        emissions = np.pad(emissions, ((0, 0), (0, 0), spare)).clip(1e-9)
        flat_moves = moves.astype(np.float32).ravel()
        flat_emissions = emissions.astype(np.float32).ravel()
        return self.parents, flat_moves, self.homes, flat_emissions, codes
