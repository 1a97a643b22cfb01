"""Ranks genes by the evidence of all their regions on a branch.

A region's z-score becomes a normal score, and a gene's are combined by Stouffer's method. Regions
of one gene move together, which widens the spread of that sum where they are many. So it is
standardised among genes with about as many regions.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

from epiarbor.enrichment.matched import strata_of
from epiarbor.runtime.arrays import Floats, Floats32, Ints

_SIZE_CLASSES = 20
_NORMAL_GRID = np.linspace(-4.5, 4.5, 46)
_SHARES_BELOW = np.array([NormalDist().cdf(score) for score in _NORMAL_GRID])


class GeneRanking:
    """The regions of each gene."""

    def __init__(self, located: pl.DataFrame) -> None:
        """`located` has each region's `gene_id` and `gene_name`, or null."""
        numbers = located.select(pl.col("gene_id").rank("dense").cast(pl.Int64) - 1).to_series()
        self._gene_of = numbers.fill_null(-1).to_numpy()
        self._regions = np.flatnonzero(self._gene_of >= 0)
        _, firsts, self._sizes = np.unique(
            self._gene_of[self._regions], return_index=True, return_counts=True
        )
        self._genes = located["gene_name", "gene_id"][self._regions[firsts]]
        self._classes = strata_of((pl.Series(self._sizes), _SIZE_CLASSES))

    def scores(self, z_scores: Floats32) -> Floats:
        """Each gene's score, which is about standard normal if its regions are like any others."""
        scores = self._sums(_normal_scores(np.nan_to_num(z_scores))) / np.sqrt(self._sizes)
        members = np.bincount(self._classes)
        scores -= (np.bincount(self._classes, scores) / members)[self._classes]
        spreads = np.sqrt(np.bincount(self._classes, scores**2) / members)
        standard: Floats = scores / np.where(spreads > 0, spreads, 1)[self._classes]
        return standard

    def of(self, listed: Ints, scores: Floats, effects: Floats32) -> pl.DataFrame:
        """A row for each gene of the `listed` regions, the highest of `scores` first."""
        genes, counts = np.unique(self._gene_of[listed], return_counts=True)
        sums = np.bincount(self._gene_of[listed] + 1, effects[listed])[genes + 1]
        genes, counts, sums = genes[genes >= 0], counts[genes >= 0], sums[genes >= 0]
        table = self._genes[genes].with_columns(
            regions=counts,
            gene_regions=self._sizes[genes],
            effect=(sums / counts).round(2),
            score=scores[genes].round(3),
        )
        ranked = table.sort(-pl.col("score"), -pl.col("effect").abs(), "gene_id")
        return ranked.with_columns(rank=pl.int_range(1, pl.len() + 1))

    def _sums(self, values: Floats) -> Floats:
        return np.bincount(self._gene_of + 1, values)[1:].astype(np.float64)


def _normal_scores(values: Floats32) -> Floats:
    """The normal quantiles of the values' ranks, by interpolation. Ties share their mean."""
    quantiles = np.sort(values)[(_SHARES_BELOW * len(values)).astype(int)]
    distinct, places = np.unique(quantiles, return_inverse=True)
    density = np.exp(-(_NORMAL_GRID**2) / 2)
    scores = np.bincount(places, density * _NORMAL_GRID) / np.bincount(places, density)
    return np.asarray(np.interp(values, distinct, scores))


def gene_levels(gene_names: pl.Series, levels: Floats32) -> tuple[list[str], Floats]:
    """The genes, and by gene and node the mean level of its regions, less that over all nodes."""
    names = gene_names.drop_nulls().unique().sort()
    numbers = gene_names.rank("dense").fill_null(0).to_numpy()
    sums = np.array([np.bincount(numbers, np.nan_to_num(row))[1:] for row in levels])
    means = sums / np.bincount(numbers)[1:]
    return names.to_list(), (means - means.mean(axis=0)).T
