"""Lets cell types that change together correct each other's noise.

Branches are not independent: stimulation opens much the same regions in every T cell. So the cell
types' levels vary a lot in a few directions and hardly at all in the others, and what a region
shows in those others is mostly noise. This is multivariate adaptive shrinkage (Urbut et al. 2019)
with one covariance, which each region has at a scale of its own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from epiarbor.runtime.arrays import Floats32

_MOST_CORRECTION = 2.0
"""In standard errors. A region that does what no other does keeps it (Efron and Morris 1971)."""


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
    def fitted(cls, levels: Floats32, variances: Floats32) -> Sharing:
        """Takes arrays by cell type and region, without gaps."""
        spreads = np.sqrt(variances.mean(axis=1, keepdims=True))
        scaled = (levels / spreads).astype(np.float64)
        totals, directions = np.linalg.eigh(scaled @ scaled.T / levels.shape[1])
        signal = (totals[:-1, None] - 1).clip(0)
        return cls(spreads, directions[:, :-1].astype(np.float32), signal.astype(np.float32))

    def denoised(self, levels: Floats32, variances: Floats32) -> tuple[Floats32, Floats32]:
        """The levels' posterior means, and the variance of the noise that is left in those."""
        noise = (variances / self.spreads**2).mean(axis=0)
        components = self.directions.T @ (levels / self.spreads)
        signal = self.signal * self._scales(components, noise)
        kept = signal / (signal + noise)
        errors = self.directions @ (components * (1 - kept)) * self.spreads
        most = _MOST_CORRECTION * np.sqrt(variances)
        loadings = self.directions**2
        left = loadings / loadings.sum(axis=1, keepdims=True).clip(1e-9) @ kept**2
        # A level whose correction is cut short has all its noise still.
        left = np.maximum(left, np.abs(errors) > most).clip(0.01)
        return levels - errors.clip(-most, most), variances * left

    def _scales(self, components: Floats32, noise: Floats32) -> Floats32:
        """Each region's signal over the typical one, which counts as one more component."""
        weights = self.signal / (self.signal + noise) ** 2
        seen = (weights * (components**2 - noise)).sum(axis=0).clip(0)
        return np.asarray((1 + seen) / (1 + (weights * self.signal).sum(axis=0)))
