"""Distances from what two libraries have both gained.

Cell types that mature along different paths all close their progenitor's peaks, so a distance
that counts differences joins them. A peak is seldom opened twice, though. If it is opened once and
then kept or lost independently, the share that two cell types have in common is a product over the
branches between them, and its logarithm adds along the tree. That fails for the regions that no
cell type loses, so those are taken away first.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.data.verdicts import trusted_types
from epiarbor.phylo.distances import depth as depths
from epiarbor.phylo.distances.pair_counts import RankedMatrix, unranked
from epiarbor.phylo.distances.plain import Distances
from epiarbor.runtime.arrays import Floats, UInts32

DISTANCE = "Distances were -log(c + 0.02), for the cosine c of two libraries' gains."
UNIT = "-log of the share of gains in common"
# Heights go on rising for this many steps below the first depth, to about a thirtieth of the upper
# quartile of the counts. Stronger regions are the same promoters in a noisy order.
_FINER_STEPS = 5
_FEW_COMMON = 100
"""With fewer common regions than this, their ranks are mostly chance, and shift a library less."""


def cell_types(samples: pl.DataFrame) -> list[str]:
    """Each library's cell type. Fewer than three make no tree, so each library is then its own."""
    types = trusted_types(samples)
    return types if len(set(types)) > 2 else samples["sample"].to_list()


def unranked_gains(matrix: PeakMatrix) -> RankedMatrix:
    """The comparison of libraries without strengths."""
    return _for_gains(matrix, unranked(matrix, "hamming"))


def plain_distances(matrix: PeakMatrix, ranked: RankedMatrix, totals: list[UInts32]) -> Distances:
    """The distances that follow from the sums of `unranked_gains`."""
    flat, _, _ = _core.depth.distances(ranked, totals)
    return Distances(matrix.names, flat.reshape(len(matrix.names), -1).clip(min=0))


def at_thresholds(matrix: PeakMatrix) -> RankedMatrix:
    """The comparison at depths at which the regions that all libraries have are equally strong."""
    rows = depths.deep_enough(matrix)
    scales = rank_scales(matrix, rows)
    counts = np.maximum(matrix.counts[rows] / scales, 1).astype(np.int64)
    order = np.argsort(-counts, kind="stable")
    thresholds = _normalized(depths.thresholds_for(counts[order]))
    finer = [thresholds[0][0] / depths.STEP**step for step in range(_FINER_STEPS, 0, -1)]
    steps = np.array([*finer, *(depth for depth, _, _ in thresholds)])
    own_steps = np.outer(scales[order], steps).astype(np.int64).tolist()
    ranked = depths.with_levels(matrix, "hamming", [rows[place] for place in order], own_steps)
    return _for_gains(matrix, replace(ranked, thresholds=thresholds, finer_steps=_FINER_STEPS))


def rank_scales(matrix: PeakMatrix, rows: list[int]) -> Floats:
    """How many of each library's regions are as strong as one of the median library's.

    A cell type with many strong regions of its own ranks the common ones lower. Two cell types with
    few would then seem to have gained those together. So, as in MAnorm (Shao et al. 2012), the
    common regions are taken to be equally strong everywhere.
    """
    is_common = unpack_row(
        reduce(np.bitwise_and, (matrix.bits[row] for row in rows)), matrix.n_regions
    )
    ranking = depths.ranking_of(matrix)
    sums = np.array([np.log1p(np.flatnonzero(is_common[ranking[row]])).sum() for row in rows])
    shifts = (sums - np.median(sums)) / (is_common.sum() + _FEW_COMMON)
    # A larger shift says that the library is mostly noise, or has little in common with the rest.
    scales: Floats = np.exp(shifts).clip(1 / depths.STEP, depths.STEP)
    return scales


def _normalized(thresholds: list[tuple[int, int, float]]) -> list[tuple[int, int, float]]:
    """The thresholds with weights that add up to 1. If none has weight, the deepest gets it all."""
    total = sum(weight for _, _, weight in thresholds)
    if not total:
        return [*thresholds[:-1], (*thresholds[-1][:2], 1.0)]
    return [(depth, members, weight / total) for depth, members, weight in thresholds]


def _for_gains(matrix: PeakMatrix, ranked: RankedMatrix) -> RankedMatrix:
    _, numbers = np.unique(cell_types(matrix.samples[ranked.rows]), return_inverse=True)
    return replace(ranked, cell_types=numbers.tolist())


def words(at_depths: Sequence[int] | None) -> str:
    """How libraries were compared, at these depths or without strengths."""
    if at_depths is None:
        return (
            "A library's gains were its regions, each weighted by the share of the cell types "
            f"that lacked it. {DISTANCE}"
        )
    return (
        "Each library's ranks were scaled, by at most 1.3, so that the regions common to all "
        "libraries had the same geometric mean rank. Regions were scored by the logarithm of that "
        "rank, and a library's gains were its scores more than a factor 1.3 above those that all "
        "cell types reached (an eighth of them excepted). "
        f"{DISTANCE} {depths.words('distances', at_depths)}"
    )
