"""Which sampled cell types are ancestors: those that lie between their relatives.

Seen from an intermediate stage x, an earlier cell type a and a later one b lie in unrelated or
opposite directions, so the cosine of (a - x, b - x) is near 0 or below. A cell type on a side
branch shares that branch with both ways, which takes the cosine towards a half and beyond.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from epiarbor.commands.ancestors.model.readings import RANK_OFFSET
from epiarbor.data.levels import STEPS_PER_DOUBLING, rank_levels
from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.lineage import Lineage
from epiarbor.runtime.arrays import Floats

THRESHOLD = 0.2
"""An ancestor's cosine is surely below this, and another cell type's surely above."""
# Real replicates mostly correlate above 0.85. The rest of a lone library's variance may be noise.
_LONE_NOISE = 0.15
# Replicates also differ in ways that cell types share, such as by donor. The rest is surely noise.
_SURE_NOISE = 0.7
_LEAST_SIGNAL = 0.1
_REGIONS, _BLOCKS = 40_000, 20
# Each level's rank, as a share of the depth. The order of the strongest regions is mostly noise,
# so as in the model, heights follow the log of the rank from before the first.
_RANKS = 2 ** (-np.arange(256, dtype=np.float32) / STEPS_PER_DOUBLING)
_HEIGHTS = -np.log2(_RANKS + RANK_OFFSET)

Verdict = Literal["ancestor", "not an ancestor", "undetermined", "root"]


@dataclass(frozen=True)
class Evidence:
    """How well a cell type lies between the two others that it lies between best."""

    verdict: Verdict
    reason: str
    cosine: float | None = None
    cosine_low: float | None = None
    cosine_high: float | None = None
    neighbor_1: str | None = None
    neighbor_2: str | None = None


@dataclass(frozen=True)
class Geometry:
    """The cell types as points: their rank-scaled levels, centred and of length 1."""

    names: list[str]
    products: Floats
    """By genome block, the dot product of each two cell types."""
    noise: Floats
    """By block and cell type, the squared length of its noise. NaN where it is not measured."""
    are_ranked: bool
    """Without ranks, libraries differ mostly in depth, which passes for noise and for a series."""

    @classmethod
    def of(cls, matrix: PeakMatrix) -> Self:
        regions = np.linspace(0, matrix.n_regions - 1, min(matrix.n_regions, _REGIONS))
        levels = rank_levels(matrix, regions.astype(np.int64))
        cell_types = matrix.samples["cell_type"].to_numpy()
        names = sorted(set(cell_types))
        block_of = np.arange(len(regions)) * _BLOCKS // len(regions)
        are_ranked = matrix.ranking is not None
        points = np.zeros((len(names), len(regions)), np.float32)
        noise = np.full((_BLOCKS, len(names)), np.nan)
        for row, name in enumerate(names):
            libraries = _HEIGHTS[levels[cell_types == name]]
            libraries -= libraries.mean(axis=1, keepdims=True)
            libraries /= np.sqrt(np.square(libraries.mean(axis=0)).sum()) or 1
            points[row] = libraries.mean(axis=0)
            if len(libraries) > 1 and are_ranked:
                variances = libraries.var(axis=0, ddof=1) / len(libraries)
                noise[:, row] = np.bincount(block_of, variances, _BLOCKS)
        blocks = (points[:, block_of == block].astype(np.float64) for block in range(_BLOCKS))
        return cls(names, np.array([block @ block.T for block in blocks]), noise, are_ranked)

    @cached_property
    def _whole(self) -> Floats:
        whole: Floats = self.products.sum(axis=0)
        return whole

    def evidence(self, name: str, before: Collection[str], after: Collection[str]) -> Evidence:
        """The least cosine at a cell type over all pairs of one from each side."""
        if not before or not after:
            return Evidence("undetermined", "no other cell type lies beyond it")
        own = self.names.index(name)
        first = [row for row, other in enumerate(self.names) if other in before]
        second = [row for row, other in enumerate(self.names) if other in after]
        is_measured = not np.isnan(self.noise[0, own])
        # A lone relative is taken to be as noisy as one library of a pair.
        by_block = np.nan_to_num(
            np.where(np.isnan(self.noise), 2 * self.noise[:, [own]], self.noise)
        )
        noise = by_block.sum(axis=0)
        cosines = _cosines(self._whole, noise, own, first, second)
        best = np.unravel_index(cosines.argmin(), cosines.shape)
        trio = [own, first[best[0]], second[best[1]]]
        products, by_block = self.products[:, np.c_[trio], trio], by_block[:, trio]
        whole, noise = products.sum(axis=0), noise[trio]

        # The interval takes in the doubt about the noise, and two jackknife standard errors.
        # Upwards that doubt is bounded, or no cosine would do among noisy replicates.
        unknown = np.array([0 if is_measured else _LONE_NOISE, 0, 0])
        least, most = _SURE_NOISE * noise, noise + unknown
        if not self.are_ranked:
            least = -unknown
        ends = [_cosines(whole, each, 0, [1], [2]).item() for each in (least, noise, most)]
        left_out = [
            _cosines(whole - block, noise - part, 0, [1], [2])
            for block, part in zip(products, by_block, strict=True)
        ]
        margin = 2 * np.sqrt((_BLOCKS - 1) * np.var(left_out))
        cosine = ends[1]
        low = max(cosine - np.hypot(cosine - min(ends), margin), -1)
        doubt = min(max(ends) - cosine, THRESHOLD / 2 if self.are_ranked else 1)
        high = min(cosine + np.hypot(doubt, margin), 1)
        verdict, reason = self._verdict(low, high, is_measured)
        cosine, low, high = np.round([cosine, low, high], 3).tolist()
        earlier, later = self.names[trio[1]], self.names[trio[2]]
        return Evidence(verdict, reason, cosine, low, high, earlier, later)

    def _verdict(self, low: float, high: float, is_measured: bool) -> tuple[Verdict, str]:
        if high < THRESHOLD:
            return "ancestor", "it lies between its neighbours"
        if low > THRESHOLD:
            return "not an ancestor", "it lies on a branch of its own"
        if not self.are_ranked:
            return "undetermined", "without strengths, depth may decide where it lies"
        if not is_measured:
            return "undetermined", "without a replicate, its own branch may be noise"
        return "undetermined", "it is too near the threshold"


def _cosines(
    products: Floats, noise: Floats, own: int, first: list[int], second: list[int]
) -> Floats:
    """The cosine at `own` for each pair, from dot products less the noise that is in them.

    A relative that is the same point gives no angle, but the cosine of equally distant points.
    """
    squares = products.diagonal() - 2 * products[own] + products[own, own]
    clean = np.maximum(squares - noise - noise[own], _LEAST_SIGNAL * squares).clip(0)
    lengths = np.sqrt(np.outer(clean[first], clean[second]))
    shared = products[np.ix_(first, second)] + products[own, own] - noise[own]
    shared -= np.add.outer(products[own, first], products[own, second])
    cosines: Floats = np.divide(
        shared, lengths, out=np.full_like(shared, 0.5), where=lengths > 1e-6
    )
    return cosines.clip(-1, 1)


def lifting_evidence(matrix: PeakMatrix, lineage: Lineage) -> dict[str, Evidence]:
    """The evidence for each cell type, between the two sides that the lineage gives it.

    A leaf's sides are its sisters and all else. The root's are the lineages of its first fork.
    """
    geometry, clades = Geometry.of(matrix), lineage.clades
    children: list[list[int]] = [[] for _ in clades]
    for node, parent in enumerate(lineage.parents[1:], 1):
        children[parent].append(node)
    found = {}
    for node, name in enumerate(lineage.names):
        if name is None:
            continue
        fork = node if children[node] else lineage.parents[node]
        if node == 0:
            fork = children[0][0] if len(children[0]) == 1 else 0
            after = clades[children[fork][0]] if children[fork] else frozenset()
        else:
            after = clades[fork] - {name, lineage.names[fork]}
        found[name] = geometry.evidence(name, clades[0] - after - {name}, after)
    return found


def lifted(lineage: Lineage, evidence: dict[str, Evidence]) -> tuple[Lineage, dict[str, Evidence]]:
    """Moves each ancestor to the fork that it hangs from, and no further.

    So no order contradicts the tree. Of several at one fork, the lowest cosine takes it.
    """
    nodes, evidence = lineage.to_nodes(), dict(evidence)
    ancestors = [name for name, each in evidence.items() if each.verdict == "ancestor"]
    root = lineage.names[0]
    for name in sorted(ancestors, key=lambda name: (evidence[name].cosine, name)):
        node = lineage.names.index(name)
        fork = nodes[node].children[0] if name == root else nodes[lineage.parents[node]]
        if fork.name:
            reason = f"{fork.name} lies between them better"
            evidence[name] = replace(evidence[name], verdict="undetermined", reason=reason)
        elif name == root:
            fork.name, nodes[0] = name, fork
        else:
            fork.name = name
            fork.children.remove(nodes[node])
    return Lineage.from_nodes(nodes[0]), evidence


def lifting_table(matrix: PeakMatrix, evidence: dict[str, Evidence]) -> pl.DataFrame:
    """A row a cell type."""
    sizes = (
        matrix.samples.with_columns(regions=matrix.counts)
        .group_by("cell_type")
        .agg(libraries=pl.len().cast(pl.Int64), regions=pl.col("regions").max())
    )
    schema: dict[str, type[pl.DataType]]
    schema = dict.fromkeys(("cell_type", "verdict", "reason"), pl.String)
    schema |= dict.fromkeys(("cosine", "cosine_low", "cosine_high"), pl.Float64)
    schema |= dict.fromkeys(("neighbor_1", "neighbor_2"), pl.String)
    rows = [(name, *astuple(each)) for name, each in evidence.items()]
    return pl.DataFrame(rows, schema, orient="row").join(sizes, "cell_type").sort("cell_type")
