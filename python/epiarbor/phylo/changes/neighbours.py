"""Noise from the distances between libraries.

Without a replicate, a library's noise and its own small changes look alike. Its nearest neighbour
bounds their sum. A neighbour that is far nearer than the other libraries is as good as a replicate.
One that is no nearer says little, and the library is then taken to be as noisy as most are.
"""

import numpy as np

from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.libraries import Libraries
from epiarbor.phylo.distances.depth import STEP
from epiarbor.runtime.arrays import Bools, Floats, Floats32

_USUAL_NOISE = 0.28
"""The noise of real replicates beyond counting, as a share of the spread of levels over regions."""
_CALL_NOISE = 0.2
"""The same for calls. It is that of good replicates, so that plain peaks can list changes."""
_TWIN = 0.5
"""The closeness from which a neighbour may be a replicate."""
_LEAST_VARIANCE = 0.01
_ANGLES = 200


def squared_distances(levels: Floats32) -> Floats:
    """Between libraries, and infinite from each to itself."""
    products = (levels @ levels.T).astype(np.float64)
    distances: Floats = products.diagonal() + products.diagonal()[:, None] - 2 * products
    np.fill_diagonal(distances, np.inf)
    return distances.clip(0)


def _closeness(distances: Floats) -> float:
    """1 if a library's nearest neighbour is its copy, and 0 if it is no nearer than the others."""
    others = np.sort(distances)[1:-1]
    return float(1 - distances.min() / max(np.median(others), 1e-12)) if len(others) else 0.0


def discounted(variance: Floats, distances: Floats, spread: float) -> Floats:
    """The part of a variance between neighbours that is taken for noise."""
    usual = (_USUAL_NOISE * spread) ** 2
    return np.minimum(variance, np.maximum(variance * _closeness(distances), usual))


def halved_differences(libraries: Libraries, design: Design) -> Floats:
    """Half the variance of the difference of two libraries' peaks; infinite for one and itself."""
    halved = _of_calls(libraries) if libraries.kind == "calls" else _of_ranks(libraries, design)
    np.fill_diagonal(halved, np.inf)
    return halved


def peak_variances(
    halved: Floats, libraries: Libraries, design: Design, is_ancestor: Bools
) -> Floats:
    """Each library's variance: from its replicates, or else from its neighbours."""
    are_replicates = (design.members.T @ design.members > 0) & np.isfinite(halved)
    least = _least_detour(halved, is_ancestor)
    if libraries.kind == "calls":
        # Replicates also differ by missed peaks, which the reader allows for where they conflict.
        # So the noise is half of what the closest pair shows.
        least = halved[are_replicates].min() / 2 if are_replicates.any() else least
        return np.full(len(halved), max(least, _CALL_NOISE**2))
    variances = [
        own[replicates].mean()
        if replicates.any()
        else max(least, discounted(own.min(), own, libraries.spread))
        for own, replicates in zip(halved, are_replicates, strict=True)
    ]
    return np.array(variances).clip(_LEAST_VARIANCE)


def own_call_noise(halved: Floats, libraries: Libraries) -> Floats:
    """The variance that each library's private calls must stand out from.

    All that parts it from its neighbour may be noise, if that is its twin, or if it has more peaks
    than most: those reach down to weak ones, which even its replicate would not share.
    """
    assert libraries.limits is not None
    peaks = (libraries.levels > libraries.limits).sum(axis=1)
    has_twin = np.array([_closeness(own) > _TWIN for own in halved])
    return np.asarray(2 * halved.min(axis=1) * (has_twin | (peaks > STEP * np.median(peaks))))


def _least_detour(halved: Floats, is_ancestor: Bools) -> float:
    """The least variance that any sampled ancestor has to itself, by the three-point formula.

    An ancestor lies on the path between two other libraries, so its distance from that path is
    noise, or a change that its descendants undid. One ancestor alone may only be misplaced.
    """
    if is_ancestor.sum() < 2:
        return 0.0
    between = np.where(np.isfinite(halved), halved, 0)
    return min(float((own[:, None] + own - between).min()) for own in halved[is_ancestor])


def _of_ranks(libraries: Libraries, design: Design) -> Floats:
    """Half the mean squared difference of two libraries' peaks, down to the shallower's limit."""
    assert libraries.limits is not None
    levels = design.filled(libraries.levels)
    halved = np.zeros((len(levels), len(levels)))
    for row, limit in enumerate(libraries.limits):
        floors = np.maximum(libraries.limits[:row], limit)
        own, others = np.maximum(levels[row], floors), np.maximum(levels[:row], floors)
        peaks = (np.maximum(own, others) > floors).sum(axis=1)
        halved[row, :row] = ((own - others) ** 2).sum(axis=1) / peaks.clip(1) / 2
    return halved + halved.T


def _of_calls(libraries: Libraries) -> Floats:
    """One less the tetrachoric correlation of two libraries, by Sheppard's integral."""
    assert libraries.limits is not None
    called = (libraries.levels > libraries.limits).astype(np.float32)
    covariances = np.cov(called, bias=True)
    own, other = libraries.limits, libraries.limits.T
    integral, correlations = np.zeros_like(covariances), np.zeros_like(covariances)
    for angle in (np.arange(_ANGLES) + 0.5) * np.pi / 2 / _ANGLES:
        squares = (own**2 + other**2 - 2 * own * other * np.sin(angle)) / np.cos(angle) ** 2
        integral += np.exp(-squares / 2) / (4 * _ANGLES)
        correlations[integral < covariances] = np.sin(angle)
    return np.asarray(1 - correlations)
