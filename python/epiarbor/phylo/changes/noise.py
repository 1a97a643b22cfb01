"""How far a library's counts or signal lie from the levels of its cell type."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.libraries import Libraries
from epiarbor.phylo.changes.neighbours import discounted, squared_distances
from epiarbor.runtime.arrays import Floats, Floats32

_KNOTS = 128
"""The levels at which variances are tabulated."""
_BANDWIDTH = 0.04
"""How much of the range of levels a trend is smoothed over."""
_END_SHARE = 0.1
"""The share of regions, at each end of the scale, in which neighbours are compared."""
_MEDIAN_CHI_SQUARE = 0.4549


@dataclass(frozen=True)
class Noise:
    """A variance is that of counting reads plus a trend with the level, times a region's factor."""

    design: Design
    knots: Floats
    bias: Floats32
    """By library and knot, how far the logarithm of few reads falls short of the level."""
    counting: Floats32
    """By library and knot, the variance that is due to counting."""
    trend: Floats32
    """By library and knot, the variance beyond that."""
    moderation: float = 0.0
    """How much a region's own residuals count beside the trend, as in limma (Smyth 2004)."""

    @classmethod
    def fitted(cls, libraries: Libraries, design: Design) -> Noise:
        low, high = np.nanquantile(libraries.levels, [0, 0.999])
        knots = np.linspace(low, max(high, low + 1e-3), _KNOTS)
        bias = counting = np.zeros((len(libraries.levels), _KNOTS), np.float32)
        if libraries.reads is not None:
            moments = [
                _poisson_moments(knots, reads, libraries.pseudocount) for reads in libraries.reads
            ]
            bias, counting = np.array(moments, np.float32).transpose(1, 0, 2)
        noise = cls(design, knots, bias, counting, np.zeros_like(counting))
        levels = noise.corrected(libraries.levels)
        # Copies of a library show no noise at all, but a variance must be positive.
        trend = noise._trend(libraries, levels).clip(1e-4 * libraries.spread**2)
        noise = replace(noise, trend=trend.astype(np.float32))
        return replace(noise, moderation=noise._moderation(levels))

    @property
    def responses(self) -> Floats32:
        """As a column, how much of a rise in level each library shows: without reads, none."""
        span = np.float32(self.knots[-1] - self.knots[0])
        return np.asarray(1 + (self.bias[:, -1:] - self.bias[:, :1]) / span).clip(1e-3)

    def corrected(self, levels: Floats32) -> Floats32:
        """Levels without the bias of shallow counts and the covariates' effects."""
        if self.bias.any():
            amounts = self.design.filled(np.exp2(levels)).mean(axis=0)
            levels = levels - self._at(self.bias, np.log2(amounts.clip(1e-9)))
        return self.design.adjusted(levels)

    def variances(self, levels: Floats32) -> Floats32:
        """By library and region, given the `corrected` levels."""
        means = self.design.means(levels)
        variances = self._expected(means)
        if self.moderation:
            variances *= 1 + self.moderation * (self._ratios(levels - means, variances) - 1)
        return variances

    def _expected(self, means: Floats32) -> Floats32:
        typical = means.mean(axis=0)
        # No reads at all would seem exact, though the others show that there could have been some.
        counting = (self._at(self.counting, means) + self._at(self.counting, typical)) / 2
        return np.asarray(counting + self._at(self.trend, typical))

    def _ratios(self, residuals: Floats32, variances: Floats32) -> Floats32:
        """Each region's squared residuals, as a multiple of what is expected."""
        ratios = residuals**2 / (self.design.residual_shares @ variances).clip(1e-12)
        ratios[np.isnan(ratios)] = 1
        return np.asarray(self.design.freedom @ ratios / self.design.freedom.sum())

    def _at(self, table: Floats32, levels: Floats32) -> Floats32:
        """Each library's row of a table, at its own row of levels or at one row for all."""
        first, step = float(self.knots[0]), float(self.knots[1] - self.knots[0])
        nearest = ((levels - first) / step + 0.5).clip(0, _KNOTS - 1).astype(np.uint8)
        if levels.ndim == 1:
            return table.take(nearest, axis=1)
        return np.array([row.take(own) for row, own in zip(table, nearest, strict=True)])

    def _trend(self, libraries: Libraries, levels: Floats32) -> Floats:
        means, is_replicated = self.design.means(levels), self.design.is_replicated
        typical, counting = means.mean(axis=0), self._expected(means)
        trend = np.zeros(self.trend.shape)
        if is_replicated.any():
            squares = (levels - means) ** 2 - self.design.residual_shares @ counting
            excess = squares[is_replicated] / self.design.freedom[is_replicated, None]
            trend[is_replicated] = self._of_replicates(typical, np.nan_to_num(excess))
        whole = self.design.filled(libraries.levels)
        distances = squared_distances(whole)
        for row in np.flatnonzero(~is_replicated):
            pair = [row, distances[row].argmin()]
            halved = np.diff(whole[pair], axis=0)[0] ** 2 / 2
            own = self._of_neighbours(typical, halved, counting[pair].mean(axis=0))
            trend[row] = discounted(own, distances[row], libraries.spread)
        return trend

    def _of_replicates(self, typical: Floats32, excess: Floats32) -> Floats:
        """The mean near each knot, as in limma-trend (Law et al. 2014).

        It is pooled, because a library's flaws are shared by its regions, so that one pair of
        replicates says little about them. A library that seems noisier is believed halfway.
        """
        places = np.interp(typical, self.knots, np.arange(_KNOTS)).round().astype(np.int64)
        near = np.exp(-np.abs(np.arange(_KNOTS)[:, None] - np.arange(_KNOTS)) / _BANDWIDTH / _KNOTS)
        sums, counts = (np.bincount(places, each, _KNOTS) for each in (excess.mean(axis=0), None))
        pooled = (near @ sums / (near @ counts)).clip(0)
        factors = excess.mean(axis=1, keepdims=True) / max(pooled[places].mean(), 1e-12)
        return np.asarray(pooled * np.sqrt(factors.clip(1)))

    def _of_neighbours(self, typical: Floats32, squares: Floats32, counting: Floats32) -> Floats:
        """The variance in the weakest and the strongest regions, where cell types differ least."""
        low, middle, high = np.quantile(typical, [_END_SHARE, 0.5, 1 - _END_SHARE])
        weak, strong = (
            max(np.median(squares[end]) / _MEDIAN_CHI_SQUARE - counting[end].mean(), 0)
            for end in (typical <= low, typical >= high)
        )
        return np.asarray(np.interp(self.knots, [low, middle], [max(weak, strong), strong]))

    def _moderation(self, levels: Floats32) -> float:
        """The regions' factors have an inverse gamma prior, which is fitted by its moments."""
        if not self.design.is_replicated.any():
            return 0.0
        means, freedom = self.design.means(levels), float(self.design.freedom.sum())
        ratios = self._ratios(levels - means, self._expected(means))
        if not ratios.var():
            return 0.0
        return max(freedom - 2 * float(ratios.mean() ** 2 / ratios.var()), 0) / (freedom + 2)


def _poisson_moments(levels: Floats, reads: float, pseudocount: float) -> tuple[Floats, Floats]:
    """The bias and variance of the level that Poisson counts give, at each true level."""
    means = ((np.exp2(levels) - pseudocount) * reads).clip(1e-9)[:, None]
    # Past this mean the first-order formulas are good to a percent, and the sums grow long.
    is_few, counts = means[:, 0] < 100, np.arange(200)
    chances = np.exp(counts * np.log(means) - means - np.log(counts.clip(1)).cumsum())
    errors = np.log2(counts / reads + pseudocount) - levels.clip(np.log2(pseudocount))[:, None]
    bias = np.where(is_few, (chances * errors).sum(axis=1), 0)
    of_many = means[:, 0] / (reads * np.exp2(levels) * np.log(2)) ** 2
    return bias, np.where(is_few, (chances * errors**2).sum(axis=1) - bias**2, of_many)
