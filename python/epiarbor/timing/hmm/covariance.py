"""Models whose tracks are not independent. hmmlearn fits them, and our kernels decode them."""

import threading
from typing import Any

import numpy as np

from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.timing.hmm.em import Parameters

COVARIANCES = ("diag", "full", "tied")
# One made-up bin with this share of each track's variance keeps every matrix invertible.
_PRIOR_SHARE = 1e-3
_blas_turn = threading.Lock()


def as_hmmlearn(
    start: Floats, transitions: Floats, means: Floats, spread: Floats, kind: str, **settings: Any
) -> Any:
    """A `GaussianHMM` with these parameters. `spread` has variances or a matrix for each state."""
    from hmmlearn.hmm import GaussianHMM

    hmm = GaussianHMM(len(start), kind, init_params="", **settings)
    hmm.n_features = means.shape[1]
    hmm.startprob_, hmm.transmat_, hmm.means_ = start.copy(), transitions.copy(), means.copy()
    hmm.covars_ = (spread[0] if kind == "tied" else spread).copy()
    return hmm


def refit(
    values: Floats, lengths: Ints, begin: Parameters, kind: str, max_iter: int, tolerance: float
) -> tuple[Any, float, int, str]:
    """Goes on from a diagonal fit. Returns the model, its score, its steps and why it stopped."""
    tracks = values.shape[1]
    variances = begin.variances if kind == "full" else begin.variances.mean(axis=0, keepdims=True)
    hmm = as_hmmlearn(
        *begin[:3],
        variances[:, :, None] * np.eye(tracks),
        kind,
        n_iter=1,
        implementation="scaling",
        startprob_prior=1 + 1e-9,
        transmat_prior=1 + 1e-9,
        means_prior=values.mean(axis=0),
        means_weight=1e-6,
        covars_prior=np.diag(_PRIOR_SHARE * np.maximum(values.var(axis=0), variances.min(axis=0))),
        covars_weight=tracks + 1,
    )
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    offsets, scores = [], [-np.inf]

    def likelihoods(chain: Floats) -> Floats:
        """Relative to each bin's best state, so that the fast recursion cannot underflow."""
        found = costs(chain, hmm.means_, hmm.covars_)
        least = found.min(axis=1, keepdims=True)
        offsets.append(least.sum())
        return np.asarray(np.exp(least - found))

    hmm._compute_likelihood = likelihoods
    # The matrices are small, so BLAS threads only wait for each other. Their limit is global.
    with _blas_turn, threadpool_limits(1):
        # A step at a time: hmmlearn logs a warning whenever its priors cost it some likelihood.
        for _ in progress.track(range(max_iter), "Fitting covariances", max_iter):
            offsets.clear()
            scores.append(hmm.fit(values, lengths).monitor_.history[-1] - sum(offsets))
            if converged := bool(tolerance and scores[-1] - scores[-2] < tolerance):
                break
        offsets.clear()
        score = float(hmm.score(values, lengths) - sum(offsets))
    return hmm, score, len(scores) - 1, "converged" if converged else "max_iter"


def are_sound(matrices: Floats, states: int, tracks: int) -> bool:
    """Whether each state has a positive definite matrix."""
    fits = matrices.shape == (states, tracks, tracks) and np.isfinite(matrices).all()
    return bool(fits and np.linalg.eigvalsh(matrices).min() > 0)


def costs(values: Floats, means: Floats, matrices: Floats) -> Floats:
    """The negative log density of each bin's present values under each state."""
    present = ~np.isnan(values)
    packed = np.packbits(present, axis=1)
    patterns = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    order = np.argsort(patterns, kind="stable")
    found = np.zeros((len(values), len(means)))
    for rows in np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1):
        columns = np.flatnonzero(present[rows[0]])
        roots = np.linalg.cholesky(matrices[:, columns][:, :, columns])
        constants = np.log(roots.diagonal(axis1=1, axis2=2) * np.sqrt(2 * np.pi)).sum(axis=1)
        block = values[np.ix_(rows, columns)]
        squares = np.empty((len(means), len(rows)))
        for square, mean, whitening in zip(
            squares, means[:, columns], np.linalg.inv(roots), strict=True
        ):
            whitened = (block - mean) @ whitening.T
            np.einsum("bt,bt->b", whitened, whitened, out=square)
        found[rows] = 0.5 * squares.T + constants
    return found
