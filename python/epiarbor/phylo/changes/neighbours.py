"""Noise from the distances between libraries.

Without a replicate, a library's noise and its own small changes look alike. Its nearest neighbour
bounds their sum. A neighbour that is far nearer than the other libraries is as good as a replicate.
One that is no nearer says little, and the library is then taken to be as noisy as most are.
"""

import numpy as np

from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.libraries import Libraries
from epiarbor.runtime.arrays import Bools, Floats, Floats32

USUAL_NOISE = 0.28
"""The noise of real replicates beyond counting, as a share of the spread of levels over regions."""
_USUAL_CALL_NOISE = 0.2
_LEAST_VARIANCE = 0.01
_ANGLES = 200


def squared_distances(levels: Floats32) -> Floats:
    """Between libraries, and infinite from each to itself."""
    products = (levels @ levels.T).astype(np.float64)
    distances: Floats = products.diagonal() + products.diagonal()[:, None] - 2 * products
    np.fill_diagonal(distances, np.inf)
    return distances.clip(0)


def discounted(variance: Floats, distances: Floats, spread: float) -> Floats:
    """The part of a variance between neighbours that is taken for noise."""
    others = np.sort(distances)[1:-1]
    if not len(others):
        return variance
    closeness = 1 - distances.min() / max(np.median(others), 1e-12)
    return np.minimum(variance, np.maximum(variance * closeness, (USUAL_NOISE * spread) ** 2))


def peak_variances(libraries: Libraries, design: Design, is_tip: Bools) -> tuple[Floats, Floats]:
    """Each library's variance, and that which a change next to it must stand out from.

    They are the same for ranks. Calls show no size to set against noise, so there the second is 0,
    except for a lone library that `is_tip`, a leaf under an unobserved fork. No other library can
    confirm its own calls, so all that parts it from its neighbour may be noise.
    """
    are_ranks = libraries.kind == "ranks"
    halved = _of_ranks(libraries, design) if are_ranks else _of_calls(libraries)
    np.fill_diagonal(halved, np.inf)
    variances, margins = halved.min(axis=1), np.zeros(len(halved))
    are_replicates = (design.members.T @ design.members > 0) & np.isfinite(halved)
    for row, replicates in enumerate(are_replicates):
        if replicates.any():
            variances[row] = halved[row, replicates].mean()
        elif are_ranks:
            variances[row] = discounted(variances[row], halved[row], libraries.spread)
        else:
            variances[row], margins[row] = _USUAL_CALL_NOISE**2, 2 * variances[row] * is_tip[row]
    variances = variances.clip(_LEAST_VARIANCE)
    return variances, variances if are_ranks else margins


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
