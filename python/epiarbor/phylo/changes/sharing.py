"""Lets cell types that change together correct each other's noise.

Branches are not independent: stimulation opens much the same regions in every T cell. So the cell
types' levels vary a lot in a few directions and hardly at all in the others, and what a region
shows in those others is mostly noise. This is multivariate adaptive shrinkage (Urbut et al. 2019)
with one covariance, which each region has at a scale of its own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.covariates import filled
from epiarbor.phylo.changes.readings import Readings
from epiarbor.runtime.arrays import Floats32

_MOST_CORRECTION = 2.0
"""In standard errors. A region that does what no other does keeps it (Efron and Morris 1971)."""
# Levels that were shrunk once must not be shrunk again: the tree only adds their ancestors.
_LEFT_OF_NOISE = 0.05


@dataclass(frozen=True)
class Sharing:
    """The principal components of the cell types' levels, in units of their typical noise."""

    spreads: Floats32
    """Each cell type's typical standard error, as a column."""
    directions: Floats32
    """Cell types by components. The first, a region's overall level, is left as it is."""
    signal: Floats32
    """Each component's variance beyond noise, as a column."""

    @classmethod
    def fitted(cls, readings: Readings) -> Sharing:
        levels, variances = _filled(readings), readings.variances
        spreads = np.sqrt(variances.mean(axis=1, keepdims=True))
        scaled = (levels / spreads).astype(np.float64)
        totals, directions = np.linalg.eigh(scaled @ scaled.T / levels.shape[1])
        signal = (totals[:-1, None] - 1).clip(0)
        return cls(spreads, directions[:, :-1].astype(np.float32), signal.astype(np.float32))

    def denoised(self, readings: Readings) -> Readings:
        """With the posterior means as the values."""
        levels, variances = _filled(readings), readings.variances
        noise = (variances / self.spreads**2).mean(axis=0)
        components = self.directions.T @ (levels / self.spreads)
        signal = self.signal * self._scales(components, noise)
        errors = self.directions @ (components * noise / (signal + noise)) * self.spreads
        most = _MOST_CORRECTION * np.sqrt(variances)
        values = readings.values - errors.clip(-most, most)
        return replace(readings, values=values, variances=_LEFT_OF_NOISE * variances)

    def _scales(self, components: Floats32, noise: Floats32) -> Floats32:
        """Each region's signal over the typical one, which counts as one more component."""
        weights = self.signal / (self.signal + noise) ** 2
        seen = (weights * (components**2 - noise)).sum(axis=0).clip(0)
        return np.asarray((1 + seen) / (1 + (weights * self.signal).sum(axis=0)))


def _filled(readings: Readings) -> Floats32:
    return filled(readings.values, pl.Series(range(len(readings.values))))
