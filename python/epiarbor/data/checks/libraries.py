"""Each library against the others: whether it has signal, and whether it fits its label."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from epiarbor.data.covariates import filled, without_covariates
from epiarbor.data.levels import CLOSED, PSEUDOCOUNT
from epiarbor.runtime.arrays import Bools, Floats, Floats32, Ints

_REFERENCES = 64
_STRONG, _WEAK = 0.9, 0.5
_LEAST_ENRICHMENT, _SHARE_OF_USUAL = 1.0, 1 / 3
_TIMES_AS_FAR = 2
_LEAST_GAP = 0.02
"""Of -log correlation. Libraries that differ by less are too alike to tell labels by."""
_PREFERENCE = 0.2


def enrichments(levels: Floats32, are_peaks: bool = False) -> Floats:
    """Each library's log2 enrichment in the strong regions of the other library that suits it best.

    It compares the library's mean amount in the other's strongest tenth and in its weaker half.
    Means of amounts do not depend on a library's reads, so a shallow one loses nothing. Peaks
    are compared with the rest of the genome, which has none and is not among the regions.
    """
    levels = filled(levels)
    amounts = np.exp2(levels, dtype=np.float32)
    rows = np.linspace(0, len(levels) - 1, min(len(levels), _REFERENCES)).astype(int)
    weak, strong = np.quantile(levels[rows], [_WEAK, _STRONG], axis=1, keepdims=True)
    is_weak = levels[rows] <= weak
    # Calls have one level, which may be that of both quantiles.
    is_weak &= levels[rows] < levels[rows].max(axis=1, keepdims=True)
    is_strong = (levels[rows] >= strong) & ~is_weak
    high, low = (
        amounts @ each.T.astype(np.float32) / np.maximum(each.sum(axis=1), 1)
        for each in (is_strong, is_weak)
    )
    ratios = high / (PSEUDOCOUNT if are_peaks else np.maximum(low, 1e-9))
    ratios[rows, np.arange(len(rows))] = 0
    return np.asarray(np.log2(ratios.max(axis=1).clip(1)), np.float64)


def are_too_low(found: Floats) -> Bools:
    """Which `enrichments` are under twofold, and a third of what is usual in the study."""
    usual = np.quantile(found, 0.75)
    if usual < _LEAST_ENRICHMENT:
        return np.zeros(len(found), bool)
    return np.asarray(found < min(_LEAST_ENRICHMENT, _SHARE_OF_USUAL * usual))


def log_distances(levels: Floats32) -> Floats:
    """-log correlation, in which a library's noise adds the same to all of its distances."""
    centred = levels - levels.mean(axis=1, keepdims=True, dtype=np.float64)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return np.asarray(-np.log((centred @ centred.T).clip(0.01, 1)).round(9))


def swapped(
    levels: Floats32, samples: pl.DataFrame, covariates: Sequence[str] = (), are_peaks: bool = False
) -> dict[str, str]:
    """The libraries that belong with another cell type than their replicates, and that cell type.

    Where duplicates were exchanged, nothing tells which two of the four it was, and all are named.
    """
    names, labels = samples["sample"].to_list(), samples["cell_type"].to_list()
    if len(set(labels)) in (1, len(labels)):
        return {}
    whole = filled(levels)
    # A wrong label distorts the covariates' fitted effects, and a covariate can imitate a swap.
    views = [log_distances(whole)]
    if covariates:
        views.append(log_distances(without_covariates(whole, samples, covariates)))
    if are_peaks:
        # Unequal depth alone can put replicates far apart, but not as a share of the smaller.
        present = (whole > CLOSED).astype(np.float64)
        shared = present @ present.T + 1
        views.append(np.log(np.minimum.outer(shared.diagonal(), shared.diagonal()) / shared))
    types = np.unique(labels, return_inverse=True)[1]
    label_of = dict(zip(types.tolist(), labels, strict=True))
    found: dict[str, str] = {}
    while True:
        first, *others = (_strays(view, types) for view in views)
        strays = {
            row: first[row]
            for row in first
            if names[row] not in found and all(row in other for other in others)
        }
        # The plainer one of two is settled first, which may clear the other.
        settled = {
            row: nearest
            for row, (nearest, gap) in strays.items()
            if nearest not in strays or gap > _TIMES_AS_FAR * strays[nearest][1]
        }
        for row in settled or strays:
            found[names[row]] = label_of[types[strays[row][0]]]
        if not settled:
            return found
        types[list(settled)] = types[list(settled.values())]


def _strays(distances: Floats, types: Ints) -> dict[int, tuple[int, float]]:
    """For each library that is far nearer to another cell type's: that one, and by how much."""
    strays = {}
    for row, own in enumerate(distances):
        is_replicate = types == types[row]
        if is_replicate.all():
            continue
        nearest = int(np.where(is_replicate, np.inf, own).argmin())
        is_replicate[row] = False
        if not is_replicate.any():
            continue
        gap = own[is_replicate].min() - own[nearest]
        if gap < max((_TIMES_AS_FAR - 1) * own[nearest], _LEAST_GAP):
            continue
        # A noisy replicate is far from all, but it still prefers its fellow more than others do.
        leads = distances[nearest] - own
        is_other = ~is_replicate
        is_other[[row, nearest]] = False
        usual = np.median(leads[is_other]) if is_other.any() else 0
        if leads[is_replicate].mean() - usual < _PREFERENCE * own[nearest]:
            strays[row] = nearest, gap
    return strays
