"""Whether a new library resembles any of a tree's, at equal depth."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from epiarbor.data.matrix import PeakMatrix, pack_row
from epiarbor.phylo.distances.plain import distances
from epiarbor.runtime.arrays import Floats

_FEWEST_REGIONS = 100
# How far below the loneliest tenth of the tree's own libraries a newcomer may fall, in odds.
_LEEWAY = 0.6


def resemblances(reference: PeakMatrix, queries: PeakMatrix) -> Iterator[tuple[Floats, float]]:
    """Each query's Dice overlap with each library on their strongest regions, and the least
    overlap that is like those between the reference's own cell types."""
    can_cut = reference.ranking is not None and queries.ranking is not None
    deepest = int(np.quantile(reference.counts, 0.25))

    # Most queries are deep enough to share one cut.
    @lru_cache(maxsize=2)
    def cut_to(depth: int | None) -> tuple[PeakMatrix, float]:
        bits = np.array(
            [pack_row(reference.row(row, depth)) for row in range(len(reference.names))]
        )
        cut = replace(reference, bits=bits, ranked_by=None)
        return cut, _least_usual(cut)

    for row, count in enumerate(np.minimum(queries.counts, deepest).tolist()):
        depth = count if can_cut else None
        (cut, least), query = cut_to(depth), pack_row(queries.row(row, depth))
        shared = np.bitwise_count(cut.bits & query).sum(axis=1)
        overlaps = 2 * shared / np.maximum(cut.counts + np.bitwise_count(query).sum(), 1)
        yield overlaps, least if count >= _FEWEST_REGIONS else np.nan


def _least_usual(cut: PeakMatrix) -> float:
    sizes = np.maximum(np.add.outer(cut.counts, cut.counts), 1)
    mutual = 1 - distances(cut).values / sizes
    kinds = cut.samples["cell_type"]
    labels = (kinds if kinds.n_unique() > 1 else cut.samples["sample"]).to_numpy()
    usual = np.quantile(np.where(labels[:, None] == labels, 0, mutual).max(axis=1), 0.1)
    return float(_LEEWAY * usual / (_LEEWAY * usual + 1 - usual))
