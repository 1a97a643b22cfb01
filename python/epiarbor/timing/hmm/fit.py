"""Fits a model to tracks: a search in single precision, then a final fit in double.

Both run in the Rust core. This file prepares their data, and spreads the restarts.
"""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from epiarbor import _core
from epiarbor.data.normalization import EARLY, is_log_ratio, sampled
from epiarbor.data.tracks import MAX_GAP_BINS, Tracks
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, Floats32, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import spread
from epiarbor.runtime.threads import limits_threads
from epiarbor.timing.hmm.agreement import agreement
from epiarbor.timing.hmm.model import COVARIANCES, FitReport, StateModel, absolute_thresholds

MAX_STATES = 200
MAX_TRACKS = 5_000
MAX_RESTARTS = 1_000
BINS_PER_STATE = 10
_TOLERANCE_PER_BIN, _SEARCH_TOLERANCE_PER_BIN = 2e-7, 5e-5
# A fit is nearly the best if it is less than 1% less likely in each bin.
_NEAR_BEST_PER_BIN = 0.01
# Past half as many bins again, the search sees a part of the genome, in short chains.
_SEARCH_BINS = 80_000
# On more, the final fit converges in single precision, and only its last step is in double.
_MOST_BINS_IN_DOUBLE = 120_000
_SEEDING_BINS, _COMPARED_BINS_PER_STATE = 2_000, 800
# One made-up bin with this share of each track's variance keeps every covariance invertible.
_PRIOR_SHARE = 1e-3
# `refine` keeps a state's variance above this share of the variance that it is given.
_KERNEL_FLOOR = 1e-8

_Parameters = tuple[Floats, Floats, Floats, Floats]
"""Start, transitions, means and variances."""
_Trial = tuple[tuple[bool, float], _Parameters]
"""Whether no state has collapsed, the log-likelihood, and the model."""


@dataclass(frozen=True)
class Settings:
    """What `fit_states` is asked for."""

    n_states: int = 15
    seed: int = 0
    restarts: int | None = None
    max_iter: int = 500
    tol: float | None = None
    covariance: str = "diag"
    patience: int = 3
    """The rounds of moves that may pass without a gain. With 0, only two starts are tried."""
    is_rough: bool = False
    """Whether the final fit may stop at the precision of the search."""

    def quick(self, patience: int) -> "Settings":
        """For the many fits that only weigh the evidence: a shorter search, without restarts."""
        restarts = 1 if self.restarts == 1 else None
        return replace(self, patience=patience, restarts=restarts, is_rough=True)

    def check(self) -> None:
        """Refuses settings that make no sense, whatever the data."""
        for option, value, lowest, highest in (
            ("--states", self.n_states, 2, MAX_STATES),
            ("--restarts", 1 if self.restarts is None else self.restarts, 1, MAX_RESTARTS),
            ("--max-iter", self.max_iter, 1, 10**6),
            ("--seed", self.seed, 0, 2**63 - 1),
        ):
            if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
                raise InputError(
                    f"{option} must be a whole number from {lowest} to {highest:,}, not {value!r}."
                )
        if self.tol is not None and not self.tol >= 0:
            raise InputError(f"--tol must be 0 or more, not {self.tol}.")
        if self.covariance not in COVARIANCES:
            raise InputError(f"--covariance must be diag, full or tied, not {self.covariance!r}.")


@limits_threads
def fit_states(
    tracks: Tracks,
    n_states: int = 15,
    seed: int = 0,
    restarts: int | None = None,
    max_iter: int = 500,
    tol: float | None = None,
    covariance: str = "diag",
    threads: int | None = None,
) -> StateModel:
    """Fits a Gaussian hidden Markov model to the tracks as they are (Poulet et al. 2018).

    The fit is a search among local optima, which gives the same model on any run.

    Args:
        tracks: The tracks. They are neither checked nor normalised.
        n_states: The number of states, from 2 to 200.
        seed: The seed of the random starts that `restarts` asks for.
        restarts: Searches from this many random starts as well. 1 is instead a quick fit from one
            random start, with no search.
        max_iter: The most EM steps of the final fit.
        tol: The final fit stops when a step gains less; by default, 2e-7 for each bin. With 0 it
            takes exactly `max_iter` plain EM steps.
        covariance: `diag`, or `full` or `tied` to let the tracks correlate within a state.
        threads: The most threads to use.

    Returns:
        The model, with its states from early to late.

    Raises:
        InputError: If there are too few bins, or every track is constant.

    Examples:
        >>> tracks = ea.read_tracks("data/formats/signal/six_lines_chr21_22_with_NA.csv")
        >>> ea.fit_states(tracks, n_states=2).state_names
        ('Early1', 'Late1')
    """
    if not isinstance(tracks, Tracks):
        raise InputError("expected tracks, as read_tracks or Tracks.from_numpy give them.")
    settings = Settings(n_states, seed, restarts, max_iter, tol, covariance)
    settings.check()
    check_size(tracks, n_states)
    return fit_chains(tracks, tracks.chains, settings).named(tracks, tracks)


def check_size(tracks: Tracks, n_states: int) -> None:
    """Refuses too many tracks, and too few bins."""
    if len(tracks.names) > MAX_TRACKS:
        raise InputError(f"there are {len(tracks.names):,} tracks; the limit is {MAX_TRACKS:,}.")
    if (bins := len(tracks.values)) < BINS_PER_STATE * n_states:
        raise InputError(
            f"{n_states} states need at least {BINS_PER_STATE * n_states:,} bins, but there are "
            f"{bins:,}. Ask for fewer --states, or use a smaller --bin."
        )


def fit_chains(tracks: Tracks, chains: Ints, settings: Settings) -> StateModel:
    """Fits the tracks on these chains, which may leave bins out or repeat them."""
    complete = None if settings.covariance == "diag" else _complete_bins(tracks, chains, settings)
    centres, scales = _centres_and_scales(tracks, chains)
    begin, trials, near_best = _searched(tracks, chains, centres, scales, settings)
    bins = int(np.diff(chains).sum())
    tolerance = _TOLERANCE_PER_BIN * bins if settings.tol is None else settings.tol
    if settings.is_rough:
        tolerance = max(tolerance, _SEARCH_TOLERANCE_PER_BIN * bins)
    progress.step("Refining the fit")
    most, is_single = settings.max_iter, bins > _MOST_BINS_IN_DOUBLE and tolerance > 0
    least = np.maximum(_tied_shares(tracks) ** 2, _KERNEL_FLOOR)
    begin, raised = (*begin[:3], np.maximum(begin[3], least)), least / _KERNEL_FLOOR
    if is_single:
        standard = _standardised(tracks.values, centres, scales)
        found, _, *course = _core.hmm.refine(
            standard, chains, begin, raised.tolist(), most, tolerance
        )
        begin, most = _shaped(found), 1
    begin = begin[0], begin[1], centres + begin[2] * scales, begin[3] * scales**2
    found, score, *last = _core.hmm.refine(
        tracks.values, chains, begin, (raised * scales**2).tolist(), most, tolerance
    )
    steps, converged, reseeds = course if is_single else last
    start, transitions, means, variances = _shaped(found)
    matrices = None
    if complete is not None:
        progress.step("Fitting covariances")
        values, spans = complete
        diagonal = (variances[:, :, None] * np.eye(len(scales))).reshape(len(start), -1)
        found, score, steps, converged, _ = _core.hmm.refine_covariances(
            values,
            spans,
            (start, transitions, means, diagonal),
            (_PRIOR_SHARE * scales**2).tolist(),
            settings.covariance == "tied",
            settings.max_iter,
            50 * tolerance,
        )
        start, transitions, means, flat = _shaped(found)
        matrices, bins = flat.reshape(*means.shape, -1), len(values)
        variances = matrices.diagonal(axis1=1, axis2=2).copy()
    thresholds, relative = _thresholds(tracks, centres, scales)
    stopped = "converged" if converged else "max_iter"
    return StateModel(
        *(tracks.names, start, transitions, means, variances, thresholds),
        covariance=settings.covariance,
        covariances=matrices,
        relative=relative,
        bin_size=tracks.bin_size,
        normalization=tracks.normalization,
        replicates=tracks.merged_from,
        fit=FitReport(score, bins, steps, stopped, trials, reseeds, *near_best),
    ).ordered()


def _tied_shares(tracks: Tracks) -> Floats:
    """The share of each track's bins that repeat its commonest value, as where a scale saturates.

    Once normalised, they stand for that share of its range, so no state of timing is narrower.
    """
    if tracks.normalization is None:
        return np.zeros(len(tracks.names))
    columns = sampled(tracks.values, 2_000).T
    counts = [np.unique(each, return_counts=True, equal_nan=False)[1].max() for each in columns]
    return np.asarray((np.array(counts) - 1) / columns.shape[1])


def _shaped(flat: list[Floats]) -> _Parameters:
    transitions, means, variances = (each.reshape(len(flat[0]), -1) for each in flat[1:])
    return flat[0], transitions, means, variances


def _standardised(values: Floats, centres: Floats, scales: Floats) -> Floats32:
    standard = np.subtract(values, centres, out=np.empty(values.shape, np.float32))
    return np.divide(standard, scales, out=standard)


def _rows(chains: Ints) -> Ints:
    """The rows of all chains, in turn."""
    lengths = chains[:, 1] - chains[:, 0]
    return np.asarray(
        np.arange(lengths.sum()) + np.repeat(chains[:, 1] - lengths.cumsum(), lengths)
    )


def _centres_and_scales(tracks: Tracks, chains: Ints) -> tuple[Floats, Floats]:
    """Each track's mean and standard deviation, from two steps of a model with one state."""
    means = np.zeros((1, len(tracks.names)))
    for _ in range(2):
        model = np.ones(1), np.ones((1, 1)), means, np.ones(means.shape)
        _, _, means, variances = _shaped(_core.hmm.em_step(tracks.values, chains, model)[0])
    centres, scales = means[0], np.sqrt(variances[0])
    is_constant = scales <= 1e-12 * np.abs(centres) + 1e-100
    if is_constant.all():
        raise InputError("every track is constant, so there are no states to find.")
    return centres, np.where(is_constant, 1.0, scales)


def _searched(
    tracks: Tracks, chains: Ints, centres: Floats, scales: Floats, settings: Settings
) -> tuple[_Parameters, int, tuple[float | None, float | None]]:
    """The best model of the standardised tracks, the trials, and what `_nearly_best` finds."""
    states, random = settings.n_states, np.random.default_rng(settings.seed)
    is_quick = settings.restarts == 1
    part = np.array(_core.hmm.thinned(chains, _SEEDING_BINS if is_quick else _SEARCH_BINS))
    # By name, so that the order of the tracks cannot change the course of the search.
    order = np.argsort(tracks.names)
    values = _standardised(tracks.values[_rows(part)], centres, scales).take(order, axis=1)
    ends = np.diff(part).cumsum()
    spans = np.column_stack([np.r_[0, ends[:-1]], ends])
    draws: list[list[float] | None] = [random.random(states).tolist() if is_quick else None]
    if not is_quick:
        # Each start has a search of its own, so that more of them can only do better.
        draws += [each.random(states).tolist() for each in random.spawn(settings.restarts or 0)]
    patience = None if is_quick else settings.patience
    search = partial(_search, values, spans, states, patience)
    progress.step("Searching for a fit")
    searches = spread(search, draws, "Searching from each start", len(draws))
    trials = sorted((it for found in searches for it in found), key=lambda it: it[0], reverse=True)
    start, transitions, *spreads = trials[0][1]
    means, variances = (each.take(np.argsort(order), axis=1) for each in spreads)
    return (start, transitions, means, variances), len(trials), _nearly_best(values, spans, trials)


def _search(
    values: Floats32, spans: Ints, states: int, patience: int | None, draws: list[float] | None
) -> list[_Trial]:
    tolerance = _SEARCH_TOLERANCE_PER_BIN * len(values)
    found = _core.hmm.search(values, spans, states, patience, tolerance, draws)
    return [(merit, _shaped(model)) for merit, model in found]


def _nearly_best(
    values: Floats32, spans: Ints, trials: list[_Trial]
) -> tuple[float | None, float | None]:
    """Of the nearly best fits, the lowest agreement with the best, and that fit's gap."""
    (_, top), best = trials[0]
    margin = _NEAR_BEST_PER_BIN * len(values)
    near = [(top - score, model) for (_, score), model in trials[1:] if abs(top - score) < margin]
    if not near:
        return None, None
    sample = np.array(_core.hmm.thinned(spans, _COMPARED_BINS_PER_STATE * len(best[0])))
    own = _core.hmm.viterbi(values, sample, best) + 1
    return min(
        (agreement(own, _core.hmm.viterbi(values, sample, model) + 1), gap) for gap, model in near
    )


def _complete_bins(tracks: Tracks, chains: Ints, settings: Settings) -> tuple[Floats, Ints]:
    """The bins that have every track, and their chains."""
    rows, count = _rows(chains), len(tracks.names)
    chain = np.repeat(np.arange(len(chains)), chains[:, 1] - chains[:, 0])
    kept = np.asarray(~np.isnan(tracks.values).any(axis=1))[rows]
    rows, chain = rows[kept], chain[kept]
    needed = settings.n_states * max(BINS_PER_STATE, 2 * count, settings.n_states)
    if len(rows) < needed:
        raise InputError(
            f"--covariance {settings.covariance} fits on the bins that have every track. "
            f"{settings.n_states} states need {needed:,}, but there are {len(rows):,}. Use "
            "--covariance diag, or --drop the tracks with most gaps."
        )
    gaps = np.diff(tracks.bins["start"].to_numpy()[rows]) > (MAX_GAP_BINS + 1) * tracks.bin_size
    breaks = np.flatnonzero(gaps | (np.diff(chain) != 0)) + 1
    return tracks.values[rows], np.column_stack([np.r_[0, breaks], np.r_[breaks, len(rows)]])


def _thresholds(tracks: Tracks, centres: Floats, scales: Floats) -> tuple[Floats, bool]:
    """Where early and late begin: on a track that is no log ratio, 0.3 SD from its mean."""
    absolute = absolute_thresholds(len(centres))
    if (done := tracks.normalization) is not None:
        centre, unit = (done.target.mean(), done.target.std()) if done.is_s_phase else (0, 1)
        return centre + unit * absolute, done.relative
    is_ratio = is_log_ratio(sampled(tracks.values, 2_000))
    relative = centres + np.outer([EARLY, -EARLY], scales)
    return np.where(is_ratio, absolute, relative), not is_ratio.all()
