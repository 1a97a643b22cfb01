"""Several marks of the same cell types as the input of one tree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.blocks import Blocks, Layout
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import Comparison, Measure
from epiarbor.runtime.arrays import Floats, Floats32
from epiarbor.runtime.errors import InputError

_MOST_DEPTHS = 8


@dataclass(frozen=True, eq=False)
class Marks:
    """A leaf is a cell type, and a distance is the weighted mean of those of the marks.

    Each mark's distances are first averaged over replicates, and scaled to a mean of 1. A bootstrap
    draws the same stretches of the genome for all marks.
    """

    samples: pl.DataFrame
    """A row a cell type, in name order. Every mark has libraries of each, and of no other."""
    parts: Mapping[str, Presence]
    weights: Mapping[str, float]
    """They add up to 1."""

    @property
    def matrix(self) -> None:
        return None

    @property
    def layouts(self) -> Sequence[Layout]:
        return [layout for part in self.parts.values() for layout in part.layouts]

    @property
    def measures(self) -> Sequence[Measure]:
        first, *others = (part.measures for part in self.parts.values())
        return [measure for measure in first if all(measure in each for each in others)]

    def only(self, mark: str) -> Marks:
        """One mark, on the same leaves."""
        return Marks(self.samples, {mark: self.parts[mark]}, {mark: 1.0})

    def compare(self, measure: Measure) -> Comparison:
        compared = {mark: part.compare(measure) for mark, part in self.parts.items()}
        cores = {mark: each.core for mark, each in compared.items()}
        types = self.samples["sample"].to_list()
        shares = ", ".join(f"{mark} {weight:.0%}" for mark, weight in self.weights.items())
        first = next(iter(compared))
        words = (
            f"Each mark was compared by itself; for {first} as follows. {compared[first].words} "
            "Each mark's distances were averaged over replicates and scaled to a mean of 1, and "
            f"then averaged over the marks ({shares})."
        )
        return Comparison(
            self._joined(cores, types),
            partial(self._shares, compared),
            words,
            "mean distances between cell types",
            partial(self._at_depths, compared),
            for_noise=partial(self._for_noise, compared),
        )

    def _for_noise(self, compared: Mapping[str, Comparison]) -> list[Distances]:
        """Noise adds to the squares of distances, so it is these that are averaged."""
        views = {mark: each.for_noise() or [each.core] for mark, each in compared.items()}
        found = []
        for view in range(max(map(len, views.values()))):
            own = {mark: each[view % len(each)] for mark, each in views.items()}
            squares = {mark: Distances(each.names, each.values**2) for mark, each in own.items()}
            joined = self._joined(squares, self.samples["sample"].to_list())
            found.append(Distances(joined.names, np.sqrt(joined.values)))
        return found

    def _averaging(self, mark: str, libraries: Sequence[str], types: Sequence[str]) -> Floats:
        """Cell types by libraries: each row takes the mean of its cell type's libraries."""
        type_of = self._type_of(mark)
        belongs = np.equal.outer(np.array(types), np.array([type_of[name] for name in libraries]))
        shares: Floats = belongs / belongs.sum(axis=1, keepdims=True)
        return shares

    def _type_of(self, mark: str) -> dict[str, str]:
        return dict(self.parts[mark].samples.select("sample", "cell_type").rows())

    def _scaled(self, mark: str, given: Distances, types: Sequence[str]) -> tuple[Floats, float]:
        """The distances between cell types, and the factor that gives them the mark's weight."""
        averaging = self._averaging(mark, given.names, types)
        between = averaging @ given.values @ averaging.T
        between = (between + between.T) / 2
        np.fill_diagonal(between, 0)
        mean = between.sum() / (len(types) * (len(types) - 1))
        if not mean > 0:
            raise InputError(f"--mark {mark}: its cell types do not differ. Leave it out.")
        return between, self.weights[mark] / mean

    def _joined(self, by_mark: Mapping[str, Distances], types: Sequence[str]) -> Distances:
        total = np.zeros((len(types), len(types)))
        for mark, given in by_mark.items():
            between, factor = self._scaled(mark, given, types)
            total += factor * between
        return Distances(tuple(types), total)

    def _shares(self, compared: Mapping[str, Comparison], blocks: Blocks) -> list[Floats32]:
        types = self.samples["sample"].to_list()
        below = np.tril_indices(len(types), -1)
        totals = np.zeros((blocks.count, len(below[0])))
        for mark, comparison in compared.items():
            libraries = sorted(comparison.core.names)
            averaging = self._averaging(mark, libraries, types)
            _, factor = self._scaled(mark, comparison.core, types)
            square, own = np.zeros((len(libraries),) * 2), np.tril_indices(len(libraries), -1)
            for total, share in zip(totals, comparison.shares(blocks), strict=True):
                square[own] = share
                half = averaging @ square @ averaging.T
                total += factor * (half + half.T)[below]
        return list(totals.astype(np.float32))

    def _at_depths(self, compared: Mapping[str, Comparison]) -> list[Distances]:
        """The marks go from their shallowest depth to their deepest in step."""
        by_mark = {mark: each.at_depths() for mark, each in compared.items()}
        steps = min(_MOST_DEPTHS, max(map(len, by_mark.values())))
        found = []
        for share in np.linspace(0, 1, steps):
            # A mark without strengths has only the one depth that it came with.
            thresholds = {
                mark: ranked[round(share * (len(ranked) - 1))] if ranked else compared[mark].core
                for mark, ranked in by_mark.items()
            }
            present = (
                set(map(self._type_of(mark).__getitem__, thresholds[mark].names))
                for mark in thresholds
            )
            types = sorted(set.intersection(*present))
            if len(types) > 3:
                found.append(self._joined(thresholds, types))
        return found
