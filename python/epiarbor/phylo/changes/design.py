"""Which libraries are replicates, and what their covariates add."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from epiarbor.data.covariates import adjustment, filled, indicators
from epiarbor.runtime.arrays import Bools, Floats32


@dataclass(frozen=True)
class Design:
    """The linear model of levels: a mean for each cell type, and the covariates' effects."""

    cell_types: pl.Series
    members: Floats32
    """Cell types by libraries, as 0 and 1."""
    adjustment: Floats32
    """The matrix that takes the covariates' effects out of levels."""

    @classmethod
    def of(cls, samples: pl.DataFrame, covariates: Sequence[str]) -> Design:
        members = indicators(samples["cell_type"]).T.astype(np.float32)
        return cls(
            samples["cell_type"], members, adjustment(samples, covariates).astype(np.float32)
        )

    @cached_property
    def residual_shares(self) -> Floats32:
        """By library, how much of each library's variance is in its squared residual."""
        return np.asarray((self.adjustment - self.means(self.adjustment)) ** 2)

    @cached_property
    def freedom(self) -> Floats32:
        """The share of each library's noise that is left in its residual."""
        return np.asarray(self.residual_shares.sum(axis=1))

    @property
    def is_replicated(self) -> Bools:
        return self.freedom > 1e-4

    @cached_property
    def inflation(self) -> Floats32:
        """As a column, how much estimating the covariates adds to each cell type's variance."""
        squares = ((self.members @ self.adjustment) ** 2).sum(axis=1)
        return np.asarray(squares / self.members.sum(axis=1))[:, None].clip(1)

    def filled(self, levels: Floats32) -> Floats32:
        return filled(levels, self.cell_types)

    def adjusted(self, levels: Floats32) -> Floats32:
        """Levels less the covariates' effects. NaN stays NaN."""
        if np.array_equal(self.adjustment, np.eye(len(levels))):
            return levels
        whole = self.filled(levels)
        return np.asarray(levels - whole + self.adjustment @ whole)

    def means(self, levels: Floats32) -> Floats32:
        """By library, the mean levels of its cell type."""
        means = self.members / self.members.sum(axis=1, keepdims=True) @ self.filled(levels)
        return np.asarray(means[self.members.argmax(axis=0)])
