"""A presence matrix as the input of a tree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix, check_matrix
from epiarbor.phylo.distances import depth as depths
from epiarbor.phylo.distances import gains
from epiarbor.phylo.distances.pair_counts import (
    RankedMatrix,
    block_contributions,
    count_pairs,
    unranked,
)
from epiarbor.phylo.distances.plain import Distances, distances
from epiarbor.phylo.inputs.batches import without_batches
from epiarbor.phylo.inputs.blocks import Blocks, Layout
from epiarbor.phylo.inputs.levels import correlations_of_levels, gains_of_levels
from epiarbor.phylo.inputs.protocol import Comparison, Measure
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats32, UInts32
from epiarbor.runtime.errors import InputError

MOST_LIBRARIES_FOR_GAINS = 300
"""Gains cost more than counting bits, and both grow with the square of the libraries."""
_FEW_DEPTHS = 4
_DISTANCES = {"hamming": "Hamming", "jaccard": "Jaccard", "logdet": "log-det"}


@dataclass(frozen=True, eq=False)
class Presence:
    """Libraries that have or lack each region, and may rank those that they have."""

    whole: PeakMatrix
    depth: str = "match"
    distance: str = "hamming"
    mask: bool = False
    noun: str = "regions"
    """What the columns are called."""
    covariates: Sequence[str] = ()
    """The columns of the samples whose effects are taken out of the distances."""

    def __post_init__(self) -> None:
        check_matrix(self.whole)

    @property
    def samples(self) -> pl.DataFrame:
        return self.whole.samples

    @cached_property
    def matrix(self) -> PeakMatrix:
        """The matrix, masked if that was asked for."""
        shown = self.whole.masked() if self.mask else self.whole
        if not shown.n_regions:
            cure = " --mask needs at least four libraries that differ." if self.mask else ""
            raise InputError(f"no region is left to compare the libraries on.{cure}")
        return shown

    @property
    def is_matched(self) -> bool:
        """Without strengths to rank regions by, libraries are compared as they are."""
        return self.depth == "match" and self.has_strengths

    @property
    def has_strengths(self) -> bool:
        return self.whole.ranked_by is not None

    @property
    def layouts(self) -> Sequence[Layout]:
        # At matched depths, each depth is masked by itself.
        return [_layout(self.whole if self.is_matched else self.matrix)]

    @property
    def measures(self) -> Sequence[Measure]:
        if self.samples.height > MOST_LIBRARIES_FOR_GAINS:
            return ["differences"]
        if self.whole.values is None:
            return ["gains", "differences"]
        return ["gains", "differences", "correlations"]

    def compare(self, measure: Measure) -> Comparison:
        if measure not in self._adjusted:
            if measure == "correlations":
                plain = correlations_of_levels(self.whole, self.covariates)
            else:
                plain = self._gains if measure == "gains" else self._differences
            is_done = measure != "differences" and self.whole.values is not None
            self._adjusted[measure] = without_batches(plain, self.samples, self.covariates, is_done)
        return self._adjusted[measure]

    @cached_property
    def _adjusted(self) -> dict[Measure, Comparison]:
        return {}

    @cached_property
    def matched(self) -> depths.MatchedDistances | None:
        """The differences at single depths. They put even a tree of plain distances to the test."""
        if self.is_matched:
            found = self._differences.distances
            assert isinstance(found, depths.MatchedDistances)
            return found
        try:
            return depths.depth_matched_distances(self.whole, mask=self.mask)
        except InputError:
            # The libraries have no strengths, or too few of them are deep enough.
            return None

    def at_depth(self, depth: int) -> PeakMatrix:
        """The libraries that have `depth` regions, cut to that many, and masked among them."""
        cut = depths.at_depth(self.whole, depth)
        return cut.masked() if self.mask else cut

    def at_few_depths(self) -> Iterator[PeakMatrix]:
        """The matrix `at_depth` for a few depths over the range of those that have weight."""
        if self.matched is None:
            return
        usable = self.matched.depths.filter(pl.col("weight") > 0, pl.col("libraries") > 3)["depth"]
        places = np.linspace(0, len(usable) - 1, min(_FEW_DEPTHS, len(usable)))
        for depth in usable.gather(places.round().astype(int)):
            cut = self.at_depth(depth)
            if cut.n_regions:
                yield cut

    @cached_property
    def _differences(self) -> Comparison:
        shown = self.matrix
        unit = difference_unit(self.distance, self.noun, self.is_matched)
        if not self.is_matched:
            return Comparison(
                distances(shown, self.distance),
                partial(_shares, unranked(shown, self.distance), None, _layout(shown)),
                difference_words(self.distance, None),
                unit,
                self._at_depths,
                for_noise=self._for_noise,
            )
        progress.step("Matching depths")
        ranked = depths.at_thresholds(self.whole, self.distance, self.mask)
        words = difference_words(self.distance, [depth for depth, _, _ in ranked.thresholds])
        found = self._compared(ranked, words, unit)
        if self.distance == "hamming" and not self.mask:
            return found
        return replace(found, for_noise=self._for_noise)

    def _for_noise(self) -> list[Distances]:
        """Hamming distances at equal depth, or else the two nearest things to them."""
        if self.matched is not None:
            is_at_hand = not self.mask and not self.is_matched
            return [self.matched if is_at_hand else depths.depth_matched_distances(self.whole)]
        # As a share of the smaller library, the regions in common correct for depth too much, and
        # as a share of both too little. One more region keeps the logarithm finite.
        counts = self.whole.counts + 1.0
        shared = (counts + counts[:, None] - distances(self.whole).values) / 2
        sizes = (np.minimum(counts, counts[:, None]), np.sqrt(counts * counts[:, None]))
        return [Distances(self.whole.names, np.log(size / shared)) for size in sizes]

    def _at_depths(self) -> list[Distances]:
        """Calls cannot be cut to other depths, but one distance is nearly free of depth."""
        if self.has_strengths:
            return _weighted(self.matched)
        counts = self.whole.counts.astype(np.float64)
        shared = (counts + counts[:, None] - distances(self.whole).values) / 2
        values = np.tril(depths.depth_free(shared, counts[:, None], counts) ** 2, -1)
        return [Distances(self.whole.names, values + values.T)] if len(counts) > 3 else []

    @cached_property
    def _gains(self) -> Comparison:
        if self.whole.values is not None:
            progress.step("Comparing gains")
            return gains_of_levels(self.whole, self.covariates)
        if not self.has_strengths or self.matched is None:
            ranked = gains.unranked_gains(self.whole)
            totals = count_pairs(ranked)
            found = gains.plain_distances(self.whole, ranked, totals)
            shares = partial(_shares, ranked, totals, _layout(self.whole))
            return Comparison(found, shares, gains.words(None), gains.UNIT)
        progress.step("Comparing gains")
        ranked = gains.at_thresholds(self.whole)
        words = gains.words([depth for depth, _, _ in ranked.thresholds])
        return self._compared(ranked, words, gains.UNIT)

    def _compared(self, ranked: RankedMatrix, words: str, unit: str) -> Comparison:
        totals = count_pairs(ranked)
        found = depths.distances_on(self.whole, ranked, totals)
        shares = partial(_shares, ranked, totals, _layout(self.whole))
        return Comparison(found, shares, words, unit, partial(_weighted, found), found.hosts)


def _layout(matrix: PeakMatrix) -> Layout:
    return Layout(matrix.n_regions, matrix.chromosomes, matrix.spans)


def _shares(
    ranked: RankedMatrix, totals: list[UInts32] | None, layout: Layout, blocks: Blocks
) -> list[Floats32]:
    return block_contributions(ranked, totals or count_pairs(ranked), blocks.bounds(layout))


def _weighted(matched: depths.MatchedDistances | None) -> list[Distances]:
    """The distances at each depth that has weight, and enough libraries for a split."""
    if matched is None:
        return []
    pairs = zip(matched.at_depth, matched.depths["weight"], strict=True)
    return [found for found, weight in pairs if weight > 0 and len(found.names) > 3]


def difference_unit(distance: str, noun: str, is_matched: bool) -> str:
    """What a distance between libraries measures."""
    unit = f"{noun} that differ" if distance == "hamming" else f"{_DISTANCES[distance]} distance"
    return f"{unit}, depth-matched" if is_matched else unit


def difference_words(distance: str, at_depths: Sequence[int] | None) -> str:
    """How libraries were compared, at these depths or as they are."""
    name = _DISTANCES[distance]
    if at_depths is None:
        return f"Libraries were compared by {name} distance."
    if distance == "hamming":
        name = f"log-corrected {name}"
    return depths.words(f"{name} distances", at_depths)
