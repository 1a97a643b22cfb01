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
_LEAST_BRANCH = 0.25
"""Against the distances around it, so that neither noise nor unequal depth can give it."""
_LEAST_GAP = 0.01
"""Of -log correlation. Libraries that differ by less are too alike to tell labels by."""


def enrichments(levels: Floats32, are_peaks: bool = False) -> Floats:
    """Each library's log2 enrichment in the strong regions of the other library that suits it best.

    It compares the library's mean amount in the other's strongest tenth and in its weaker half.
    Means of amounts do not depend on a library's reads, so a shallow one loses nothing. Peaks
    are compared with the rest of the genome, which has none and is not among the regions.
    """
    levels = filled(levels)
    amounts = np.exp2(levels, dtype=np.float32)
    if are_peaks:
        # A shallow library has few peaks, but they still fall where the others' do.
        totals = (amounts - PSEUDOCOUNT).sum(axis=1, keepdims=True).clip(1)
        amounts = PSEUDOCOUNT + (amounts - PSEUDOCOUNT) * np.maximum(np.median(totals) / totals, 1)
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
    ratios[:, ~is_weak.any(axis=1)] = 0
    ratios[rows, np.arange(len(rows))] = 0
    return np.asarray(np.log2(ratios.max(axis=1).clip(1)), np.float64)


def spreads(amounts: Floats32, one_read: Floats) -> Floats:
    """Each library's coefficient of variation beyond counting noise, without its few highest."""
    amounts = filled(amounts)
    amounts = np.minimum(amounts, np.quantile(amounts, 0.995, axis=1, keepdims=True))
    means = amounts.mean(axis=1, dtype=np.float64).clip(1e-9)
    return np.asarray(np.sqrt((amounts.var(axis=1) - one_read * means).clip(0)) / means)


def are_without_signal(enriched: Floats, spread: Floats | None) -> Bools:
    """Which libraries are under twofold enriched, and a third as much as is usual in the study.

    A cell type that is unlike all others may be so too, but its own spread is as wide as theirs.
    """
    usual = np.quantile(enriched, 0.75)
    limit = min(_LEAST_ENRICHMENT, _SHARE_OF_USUAL * usual) if usual >= _LEAST_ENRICHMENT else 0
    is_flat = True if spread is None else spread < np.quantile(spread, 0.75) * _SHARE_OF_USUAL
    return np.asarray((enriched < limit) & is_flat)


def log_distances(levels: Floats32) -> Floats:
    """-log correlation, in which a library's noise adds the same to all of its distances."""
    centred = levels - levels.mean(axis=1, keepdims=True, dtype=np.float64)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    # The logarithm of a correlation near 0 would be mostly noise.
    return np.asarray(-np.log((centred @ centred.T).clip(0.05, 1)).round(9))


def swapped(
    levels: Floats32, samples: pl.DataFrame, covariates: Sequence[str] = (), are_peaks: bool = False
) -> dict[str, str]:
    """The libraries that belong with another cell type than their replicates, and that cell type.

    Where duplicates were exchanged, nothing tells which two of the four it was, and all are named.
    """
    names, labels = samples["sample"].to_list(), samples["cell_type"].to_list()
    if len(set(labels)) in (1, len(labels)):
        return {}
    whole = without_covariates(filled(levels), samples, covariates)
    views = [log_distances(whole)]
    if are_peaks:
        # Unequal depth alone can put replicates far apart, but not as a share of the smaller.
        present = (levels > CLOSED).astype(np.float64)
        shared = present @ present.T + 1
        views.append(np.log(np.minimum.outer(shared.diagonal(), shared.diagonal()) / shared))
    types = np.unique(labels, return_inverse=True)[1]
    label_of: dict[int, str] = dict(zip(types.tolist(), labels, strict=True))
    found: dict[int, str] = {}
    while True:
        first, *others = (_strays(view, types) for view in views)
        strays = {row: first[row] for row in first if all(row in other for other in others)}
        sizes = np.bincount(types)[types]
        # Of two strays that lie together, the one that has left more replicates behind is wrong.
        rows = [
            row
            for row, (nearest, _) in strays.items()
            if row not in found and (nearest not in strays or sizes[row] >= sizes[nearest])
        ]
        if not rows:
            return {names[row]: found[row] for row in sorted(found)}
        row = max(rows, key=lambda row: strays[row][1])
        nearest = strays[row][0]
        own, other = (np.flatnonzero(types == types[each]).tolist() for each in (row, nearest))
        others_stray = any(each in first and first[each][0] in own for each in other)
        if len(own) == len(other) == 2 and others_stray:
            found |= dict.fromkeys(own, label_of[types[nearest]])
            found |= dict.fromkeys(other, label_of[types[row]])
        else:
            found[row] = label_of[types[nearest]]
        types[row] = types[nearest]


def _strays(distances: Floats, types: Ints) -> dict[int, tuple[int, float]]:
    """For each library that shares with another what its replicates lack: that one, and how much.

    The measure is the inner branch of the quartet (library, other | replicate, a fourth), at its
    upper quartile over the fourths. A noisy replicate is far from all, which cancels in a quartet.
    """
    strays = {}
    for row, own in enumerate(distances):
        is_replicate = types == types[row]
        if is_replicate.all():
            continue
        nearest = int(np.where(is_replicate, np.inf, own).argmin())
        is_fourth = ~is_replicate
        is_replicate[row] = is_fourth[nearest] = False
        if not is_replicate.any() or not is_fourth.any():
            continue
        gaps = own[is_replicate] - own[nearest]
        nearer = np.minimum(own, distances[nearest])[is_fourth]
        beyond = nearer - distances[np.ix_(is_replicate, is_fourth)]
        branch = float(((gaps + np.quantile(beyond, 0.75, axis=1)) / 2).min())
        if (count := is_replicate.sum()) > 1:
            # A cell type in the middle of the tree has nothing of its own, but the replicates may.
            among = distances[np.ix_(is_replicate, is_replicate)].sum() / (count * (count - 1))
            branch = max(branch, (gaps.min() + distances[nearest, is_replicate].min() - among) / 2)
        if gaps.min() >= _LEAST_GAP and branch >= _LEAST_BRANCH * own[nearest] + 0.1 * gaps.min():
            strays[row] = nearest, branch
    return strays
