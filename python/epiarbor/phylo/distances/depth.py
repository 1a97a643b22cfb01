"""Distances that compare libraries at equal depth, so that peak counts do not shape the tree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix, Ranking, as_runs, check_matrix, empty_bits, pack_row
from epiarbor.data.peaks import SMALLEST_SHARE_OF_MEDIAN
from epiarbor.phylo.distances.pair_counts import RankedMatrix, count_pairs, unranked
from epiarbor.phylo.distances.plain import Distances, check_defined
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, Ints, UInts32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

STEP = 1.3
# As shares of the upper quartile of the counts: the very strongest regions are mostly the same
# promoters in a noisy order, so weight starts at the first depth and is full from the second.
_WEIGHT_STARTS, _WEIGHT_FULL = 1 / 8, 1 / 4


@dataclass(frozen=True, eq=False, repr=False)
class MatchedDistances(Distances):
    """Depth-matched distances, and what they were made from."""

    depths: pl.DataFrame
    """A row a depth: `depth`, the `libraries` that reach it, and its `weight`."""
    at_depth: tuple[Distances, ...]
    """The distances at each depth alone."""
    hosts: dict[str, str]
    """For each nearly empty library, the library that it was put beside."""


def at_thresholds(matrix: PeakMatrix, metric: str, mask: bool) -> RankedMatrix:
    """The comparison at depths a factor `STEP` apart, through the depth that all libraries have."""
    ranking_of(matrix)
    rows = deep_enough(matrix)
    thresholds = thresholds_for(matrix.counts[rows])
    depths = [depth for depth, _, _ in thresholds]
    return replace(
        with_levels(matrix, metric, rows, [depths] * len(rows)), thresholds=thresholds, mask=mask
    )


def thresholds_for(counts: Ints) -> list[tuple[int, int, float]]:
    """Each depth, how many libraries reach it, and its weight. `counts` fall."""
    typical, common = float(np.quantile(counts, 0.75)), int(counts[-1])
    # With fewer libraries than this, a depth's scale and offsets are mostly noise.
    fewest = min(len(counts), max(4, min(6, len(counts) - 1), len(counts) // 4))
    lowest = min(0, math.ceil(math.log(typical * _WEIGHT_STARTS / common, STEP)))
    highest = math.floor(math.log(counts[fewest - 1] / common, STEP))
    depths = sorted({max(1, int(common * STEP**step)) for step in range(lowest, highest + 1)})
    weights = np.interp(
        np.log(np.divide(depths, typical)), np.log([_WEIGHT_STARTS, _WEIGHT_FULL]), [0, 1]
    )
    return [
        (depth, int((counts >= depth).sum()), float(weight))
        for depth, weight in zip(depths, weights, strict=True)
    ]


def with_levels(
    matrix: PeakMatrix, metric: str, rows: list[int], depths: list[list[int]]
) -> RankedMatrix:
    """A matrix that lacks only its thresholds. Each of `rows` changes level at its own `depths`."""
    runs = [ranking_of(matrix).runs[row] for row in rows]
    levels = _core.depth.levels(matrix.bits, matrix.n_regions, rows, runs, depths)
    return replace(unranked(matrix, metric, rows), levels=levels)


def words(distances: str, depths: Sequence[int]) -> str:
    """How depth was matched, as a sentence of a Methods paragraph."""
    return (
        f"To remove the effect of sequencing depth, {distances} were taken on each library's N "
        f"strongest regions, for {len(depths)} values of N from {depths[0]:,} to {depths[-1]:,} "
        f"(a factor {STEP} apart), aligned by one scale and one offset per library, and averaged."
    )


def deep_enough(matrix: PeakMatrix) -> list[int]:
    """The libraries that are not nearly empty, deepest first."""
    counts = matrix.counts.tolist()
    rows = sorted(range(len(counts)), key=lambda row: (-counts[row], matrix.names[row]))
    if not counts[rows[-1]]:
        name = matrix.names[rows[-1]]
        raise InputError(f"{name} has none of the regions. Leave it out with --drop {name}.")
    least = SMALLEST_SHARE_OF_MEDIAN * np.median(counts) if len(rows) > 2 else 0
    if len(rows) > 2 and counts[rows[2]] < least:
        raise InputError(
            f"{matrix.names[rows[2]]} has under 5% of the median number of regions, which leaves "
            "only two libraries to compare at equal depth. Add a library, or use --depth raw."
        )
    return [row for row in rows if counts[row] >= least]


@limits_threads
def depth_matched_distances(
    matrix: PeakMatrix, metric: str = "hamming", mask: bool = False, threads: int | None = None
) -> MatchedDistances:
    """Distances averaged over several depths, at each of which all libraries are equally deep.

    Args:
        matrix: Libraries that rank their regions by strength.
        metric: `hamming`, `jaccard` or `logdet`.
        mask: Whether each depth drops the regions in which at most one library differs from the
            rest.
        threads: The most threads to use; all by default.

    Returns:
        The distances. Their table `depths` has a row a depth: `depth`, the `libraries` that reach
        it, and its `weight`.

    Raises:
        InputError: If a library has no strengths, or no regions.

    Example:
        >>> peaks = ea.read_peaks("data/lineages/reprogramming/samples.tsv", mark="Oct4")
        >>> ea.depth_matched_distances(ea.overlap_matrix(peaks)).depths.columns
        ['depth', 'libraries', 'weight']
    """
    check_matrix(matrix)
    progress.step("Matching depths")
    ranked = at_thresholds(matrix, metric, mask)
    return distances_on(matrix, ranked, count_pairs(ranked))


def distances_on(
    matrix: PeakMatrix, ranked: RankedMatrix, totals: list[UInts32]
) -> MatchedDistances:
    """The distances that follow from the pair counts of `at_thresholds`."""
    flat, thresholds, weights = _core.depth.distances(ranked, totals)
    names = tuple(matrix.names[row] for row in ranked.rows)
    at_depth = tuple(
        Distances(names[:members], values.reshape(members, members).clip(min=0))
        for values, (_, members, _) in zip(thresholds, ranked.thresholds, strict=True)
    )
    for each in at_depth:
        check_defined(each.values, each.names)
    mean = flat.reshape(len(names), -1)
    # Offsets change no tree, so they can lift what the alignment left below zero.
    lift = -mean.min(axis=1) / 2
    values = np.zeros((len(matrix.names), len(matrix.names)))
    values[np.ix_(ranked.rows, ranked.rows)] = (mean + (lift[:, None] + lift)).clip(min=0)
    # A nearly empty library copies its host's distances, so it makes no other library move.
    hosts, branch = _hosts(matrix, ranked.rows), mean.max() / 2
    np.fill_diagonal(values, 0)
    for library, host in hosts.items():
        values[library] = values[:, library] = values[host] + branch
        values[library, library] = 0
    depths = pl.DataFrame(
        [threshold[:2] for threshold in ranked.thresholds], ["depth", "libraries"], orient="row"
    )
    return MatchedDistances(
        matrix.names,
        values,
        depths.with_columns(weight=pl.Series(weights)),
        at_depth,
        {matrix.names[library]: matrix.names[host] for library, host in hosts.items()},
    )


def depth_free(shared: Floats, first: Floats, second: Floats) -> Floats:
    """The distance of libraries without strengths, from their numbers of regions and those shared.

    It is the logarithmic mean of the numbers that only the one and only the other has, over the
    geometric mean of their sizes. If two libraries cut the same strengths at different heights,
    with logistic noise, that is proportional to the spread of the noise whatever the heights.
    """
    one, other = first - shared + 0.5, second - shared + 0.5
    means = np.divide(one - other, np.log(one / other), out=one.copy(), where=one != other)
    return np.asarray(means / np.sqrt(first * second).clip(1))


def common_depth(matrix: PeakMatrix) -> int:
    """The regions of the shallowest library that is not nearly empty."""
    return int(matrix.counts[deep_enough(matrix)[-1]])


def at_common_depth(matrix: PeakMatrix) -> PeakMatrix:
    """The libraries that are not nearly empty, each cut to the depth of the shallowest."""
    return at_depth(matrix, common_depth(matrix))


def at_depth(matrix: PeakMatrix, depth: int) -> PeakMatrix:
    """The libraries that have `depth` regions and are not nearly empty, each cut to that many."""
    rows = sorted(row for row in deep_enough(matrix) if matrix.counts[row] >= depth)
    strongest = as_runs(ranking_of(matrix)[row][:depth] for row in rows)
    bits = empty_bits(len(rows), matrix.n_regions)
    for packed, row in zip(bits, rows, strict=True):
        packed[:] = pack_row(matrix.row(row, depth))
    values = None if matrix.values is None else matrix.values.select(rows)
    return replace(
        matrix, samples=matrix.samples[rows], bits=bits, ranked_by=strongest, values=values
    )


def ranking_of(matrix: PeakMatrix) -> Ranking:
    """Each library's regions, strongest first."""
    if matrix.ranking is None:
        raise InputError(
            "depth matching needs a p-value, q-value, signal or score in every library. "
            "Use plain distances (--depth raw)."
        )
    return matrix.ranking


def _hosts(matrix: PeakMatrix, rows: list[int]) -> dict[int, int]:
    """For each library outside `rows`, the one inside that ranks its regions highest."""
    nearly_empty = sorted(
        set(range(len(matrix.names))).difference(rows), key=matrix.names.__getitem__
    )
    depth = int(matrix.counts[rows[-1]])
    worth = np.log((depth + 1) / np.arange(1, depth + 1))
    rows, ranking = sorted(rows, key=matrix.names.__getitem__), ranking_of(matrix)
    hosts = {}
    for library in nearly_empty:
        present = matrix.row(library)
        hosts[library] = rows[
            np.argmax([worth[present[ranking[row][:depth]]].sum() for row in rows])
        ]
    return hosts
