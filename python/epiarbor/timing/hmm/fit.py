"""Fits a model to tracks: a search in single precision, then a final fit in double."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from epiarbor import _core
from epiarbor.data.normalization import EARLY, is_log_ratio, sampled
from epiarbor.data.tracks import MAX_GAP_BINS, Tracks
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, Floats32, Ints, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads
from epiarbor.timing.hmm import covariance as full
from epiarbor.timing.hmm.agreement import agreement
from epiarbor.timing.hmm.em import VARIANCE_FLOOR, AcceleratedEM, Data, Parameters, Step, em_step
from epiarbor.timing.hmm.initialization import SEEDING_BINS, fixed_starts, random_start
from epiarbor.timing.hmm.model import FitReport, StateModel, absolute_thresholds
from epiarbor.timing.hmm.moves import reseeded
from epiarbor.timing.hmm.search import (
    PATIENCE,
    SAMPLE_BINS_PER_STATE,
    SEARCH_TOLERANCE_PER_BIN,
    search,
)

MAX_STATES = 200
MAX_TRACKS = 5_000
MAX_RESTARTS = 1_000
BINS_PER_STATE = 10
_TOLERANCE_PER_BIN = 2e-7
# A fit is nearly the best if it is less than 1% less likely in each bin.
_NEAR_BEST_PER_BIN = 0.01
# Past half as many bins again, the search sees a part of the genome, in short chains.
_SEARCH_BINS = 80_000


@dataclass(frozen=True)
class Settings:
    """What `fit_states` is asked for."""

    n_states: int = 15
    seed: int = 0
    restarts: int | None = None
    max_iter: int = 500
    tol: float | None = None
    covariance: str = "diag"
    patience: int = PATIENCE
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
        if self.covariance not in full.COVARIANCES:
            raise InputError(f"--covariance must be diag, full or tied, not {self.covariance!r}.")


class _Searched(NamedTuple):
    trials: int = 1
    near_best_agreement: float | None = None
    near_best_gap: float | None = None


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
    data = Data(tracks.values, chains)
    complete = None if settings.covariance == "diag" else _complete_bins(tracks, data, settings)
    centres, scales = _centres_and_scales(tracks, data)
    data = replace(data, floor=VARIANCE_FLOOR * scales**2)
    begin, searched = _beginning(tracks, data, centres, scales, settings)
    tolerance = _TOLERANCE_PER_BIN * data.bins if settings.tol is None else settings.tol
    if settings.is_rough:
        tolerance = max(tolerance, SEARCH_TOLERANCE_PER_BIN * data.bins)
    progress.step("Refining the fit")
    best, report = _final_fit(data, begin, settings.max_iter, tolerance)
    thresholds, relative = _thresholds(tracks, centres, scales)
    if complete is None:
        model = StateModel(tracks.names, *best, thresholds)
    else:
        hmm, score, steps, stopped = full.refit(
            *complete, best, settings.covariance, settings.max_iter, 50 * tolerance
        )
        model = StateModel.from_hmmlearn(hmm, tracks.names)
        report = FitReport(score, len(complete[0]), steps, stopped, reseeded=report.reseeded)
    return replace(
        model,
        thresholds=thresholds,
        relative=relative,
        bin_size=tracks.bin_size,
        normalization=tracks.normalization,
        replicates=tracks.merged_from,
        fit=replace(
            report,
            trials=searched.trials,
            near_best_agreement=searched.near_best_agreement,
            near_best_gap=searched.near_best_gap,
        ),
    ).ordered()


def _centres_and_scales(tracks: Tracks, data: Data) -> tuple[Floats, Floats]:
    """Each track's mean and standard deviation, from two steps of a model with one state."""
    shape = (1, len(tracks.names))
    model = Parameters(np.ones(1), np.ones((1, 1)), np.zeros(shape), np.ones(shape))
    for _ in range(2):
        step = em_step(replace(data, floor=0.0), model._replace(variances=np.ones(shape)))
        model = step.parameters
    centres, scales = model.means[0], np.sqrt(model.variances[0])
    is_constant = scales <= 1e-12 * np.abs(centres) + 1e-100
    if is_constant.all():
        raise InputError("every track is constant, so there are no states to find.")
    return centres, np.where(is_constant, 1.0, scales)


def _beginning(
    tracks: Tracks, data: Data, centres: Floats, scales: Floats, settings: Settings
) -> tuple[Parameters, _Searched]:
    """Where the final fit begins, and how the search went."""
    states, random = settings.n_states, np.random.default_rng(settings.seed)
    part = data.thinned(SEEDING_BINS if settings.restarts == 1 else _SEARCH_BINS)
    # By name, so that the order of the tracks cannot change the course of the search.
    order = np.argsort(tracks.names)
    standard = _standardized(tracks.values, part.rows(), order, centres, scales)
    ends = (part.chains[:, 1] - part.chains[:, 0]).cumsum()
    chains = np.column_stack([np.r_[0, ends[:-1]], ends])
    part = Data(standard, chains, free_start=False)
    if settings.restarts == 1:
        found, searched = random_start(states, random)(part), _Searched()
    else:
        seeded = [random_start(states, each) for each in random.spawn(settings.restarts or 0)]
        fixed = fixed_starts(states) if settings.patience else fixed_starts(states)[:2]
        trials = search(part, [fixed, *([start] for start in seeded)], states, settings.patience)
        found, searched = trials[0].parameters, _compared(part, trials)
    means, variances = (each.take(np.argsort(order), axis=1) for each in found[2:])
    return Parameters(*found[:2], centres + means * scales, variances * scales**2), searched


def _compared(data: Data, trials: list[Step]) -> _Searched:
    """Holds the best fit against the one that is least like it, of those nearly as likely."""
    best, *others = trials
    gaps = np.array([best.log_likelihood - other.log_likelihood for other in others])
    near = np.flatnonzero(np.abs(gaps) < _NEAR_BEST_PER_BIN * data.bins)
    if not len(near):
        return _Searched(len(trials))
    sample = data.thinned(SAMPLE_BINS_PER_STATE * len(best.moves))

    def path(step: Step) -> Ints32:
        return _core.hmm.viterbi(sample.values, sample.chains, step.parameters) + 1

    own = path(best)
    lowest, gap = min((agreement(own, path(others[index])), gaps[index]) for index in near)
    return _Searched(len(trials), lowest, float(gap))


def _standardized(
    values: Floats, rows: Ints, columns: Ints, centres: Floats, scales: Floats
) -> Floats32:
    """Some rows in single precision, worked out in blocks that stay in the cache."""
    standard, block = np.empty((len(rows), len(columns)), np.float32), 1 + (1 << 14) // len(columns)
    for first in range(0, len(rows), block):
        part = (values[rows[first : first + block]] - centres) / scales
        standard[first : first + block] = part.take(columns, axis=1)
    return standard


def _final_fit(
    data: Data, begin: Parameters, max_iter: int, tolerance: float
) -> tuple[Parameters, FitReport]:
    em, steps, reseeds = AcceleratedEM(data, begin, accelerated=tolerance > 0), 1, 0
    while steps < max_iter and not (tolerance and em.has_settled(tolerance)):
        anew = _without_empty_state(data, em.best) if reseeds < len(begin.start) else None
        if anew is None:
            em.step()
        else:
            em, reseeds = AcceleratedEM(data, anew, accelerated=tolerance > 0), reseeds + 1
        steps += 1
    stopped = "converged" if tolerance and em.has_settled(tolerance) else "max_iter"
    score = em_step(data, em.best.parameters).log_likelihood
    return em.best.parameters, FitReport(score, data.bins, steps, stopped, reseeded=reseeds)


def _without_empty_state(data: Data, step: Step) -> Parameters | None:
    if step.sizes.min() >= 0.5:
        return None
    return reseeded(data.thinned(_SEARCH_BINS), step)


def _complete_bins(tracks: Tracks, data: Data, settings: Settings) -> tuple[Floats, Ints]:
    """The bins that have every track, and the lengths of their chains."""
    rows, count = data.rows(), len(tracks.names)
    chain = np.repeat(np.arange(len(data.chains)), data.chains[:, 1] - data.chains[:, 0])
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
    return tracks.values[rows], np.diff(np.r_[0, breaks, len(rows)])


def _thresholds(tracks: Tracks, centres: Floats, scales: Floats) -> tuple[Floats, bool]:
    """Where early and late begin: on a track that is no log ratio, 0.3 SD from its mean."""
    absolute = absolute_thresholds(len(centres))
    if (done := tracks.normalization) is not None:
        centre, unit = (done.target.mean(), done.target.std()) if done.is_s_phase else (0, 1)
        return centre + unit * absolute, done.relative
    is_ratio = is_log_ratio(sampled(tracks.values, 2_000))
    relative = centres + np.outer([EARLY, -EARLY], scales)
    return np.where(is_ratio, absolute, relative), not is_ratio.all()
