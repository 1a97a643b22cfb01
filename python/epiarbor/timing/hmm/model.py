"""A fitted model: its ordered and named states, and what it says about tracks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.normalization import EARLY, Normalization
from epiarbor.data.tracks import Tracks, cell_type_means
from epiarbor.runtime.arrays import Floats, Ints, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads
from epiarbor.timing.hmm.naming import state_names
from epiarbor.timing.replicates import Noise, cell_type_columns, replicate_noise

COVARIANCES = ("diag", "full", "tied")
_LANDMARKS = 2_000
_POSTERIORS_AT_ONCE = 1 << 23
_FORMAT_VERSION = 1

_Kernel = tuple[Floats, Floats, Floats | None, Floats | None]


@dataclass(frozen=True)
class FitReport:
    """How a fit went."""

    log_likelihood: float
    bins: int
    """Those that it used: with a full or tied covariance, the complete ones."""
    iterations: int
    """The EM steps of the final fit, on all bins."""
    stopped: str
    """`converged`, or `max_iter` if the final fit ran out of steps."""
    trials: int = 1
    reseeded: int = 0
    near_best_agreement: float | None = None
    """The lowest adjusted Rand index with any other fit of the search that is nearly as likely."""
    near_best_gap: float | None = None
    """By how much that fit's log-likelihood is lower."""


@dataclass(frozen=True, eq=False, repr=False)
class StateModel:
    """A Gaussian hidden Markov model whose states run from early to late.

    Example:
        >>> tracks = ea.read_tracks("data/formats/signal/six_lines_chr21_22_with_NA.csv")
        >>> ea.fit_states(tracks, n_states=2, restarts=1).means.shape
        (2, 6)
    """

    tracks: tuple[str, ...]
    start: Floats
    transitions: Floats
    means: Floats
    """States by tracks."""
    variances: Floats
    thresholds: Floats
    """For each track, the value above which it is early, and that below which it is late."""
    covariance: str = "diag"
    covariances: Floats | None = None
    """States by tracks by tracks, unless the covariance is `diag`."""
    relative: bool = False
    """Whether early and late only mean above and below a track's average."""
    bin_size: int | None = None
    normalization: Normalization | None = None
    replicates: Mapping[str, str] = field(default_factory=dict)
    """The track that each sample was averaged into, if any was."""
    fit: FitReport | None = None
    names: tuple[str, ...] | None = None
    """The states' names, as they were settled at the fit."""
    cell_types: Mapping[str, str] = field(default_factory=dict)
    """The cell type of each sample in the fit."""
    noise: Noise | None = None
    """That of the tracks in the fit, on the scale of `timing`."""
    landmarks: pl.DataFrame | None = None
    """`chrom`, `start` and `state` of some bins in the fit, to hold new tracks against."""

    def __repr__(self) -> str:
        return f"StateModel({self.n_states} states, {len(self.tracks)} tracks, {self.covariance})"

    @property
    def n_states(self) -> int:
        return len(self.start)

    @property
    def n_parameters(self) -> int:
        states, tracks = self.n_states, len(self.tracks)
        pairs = tracks * (tracks + 1) // 2
        spreads = {"diag": states * tracks, "full": states * pairs, "tied": pairs}
        return states * states - 1 + states * tracks + spreads[self.covariance]

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """`Early1`, `Dyn1`, `Mid1`, `Late1` and so on, for the states 1, 2 and so on."""
        # A model that saw no data knows no replicates, and so takes each track for a cell type.
        return self.names or state_names(self.timing, Noise(0.0, from_replicates=False))

    @cached_property
    def timing(self) -> Floats:
        """The means, on a scale on which early begins at 0.3 and late at -0.3 in every track."""
        centres, factors = self._scales
        return np.asarray((self.means - centres) * factors)

    @cached_property
    def _scales(self) -> tuple[Floats, Floats]:
        early, late = self.thresholds
        return (early + late) / 2, 2 * EARLY / (early - late)

    @property
    def timing_unit(self) -> float:
        """What a difference of 1 in `timing` is reported as.

        Shares of S phase are reported as such. Other tracks may each have a scale of their own.
        """
        is_s_phase = self.normalization is not None and self.normalization.is_s_phase
        return float(1 / self._scales[1][0]) if is_s_phase else 1.0

    def scale_of(self, tracks: Tracks) -> tuple[Floats, Floats]:
        """What to take from each track, and multiply it by, to put it on the scale of `timing`."""
        columns = self.columns_for(tracks)
        return self._scales[0][columns], self._scales[1][columns]

    def on_timing_scale(self, tracks: Tracks) -> Tracks:
        """The tracks on the scale of `timing`, which log2 ratios are on already."""
        centres, factors = self.scale_of(tracks)
        if not centres.any() and (factors == 1).all():
            return tracks
        return replace(tracks, values=(tracks.values - centres) * factors)

    def named(self, tracks: Tracks, replicates: Tracks) -> StateModel:
        """The model with its names, given the tracks of its fit, and those before any merging."""
        noise = replicate_noise(self.on_timing_scale(replicates))
        rows = tracks.sampled_rows(_LANDMARKS)
        landmarks = tracks.bins[rows].select(
            pl.col("chrom").cast(pl.String), "start", state=self.decode(tracks)[rows]
        )
        names = state_names(cell_type_means(self.timing, cell_type_columns(tracks)), noise)
        cell_types = dict(zip(replicates.names, replicates.cell_types, strict=True))
        return replace(self, names=names, cell_types=cell_types, noise=noise, landmarks=landmarks)

    def ordered(self) -> StateModel:
        """The same model with the earliest state first."""
        order = np.argsort(-self.means.mean(axis=1), kind="stable")
        return replace(
            self,
            start=self.start[order],
            transitions=np.ascontiguousarray(self.transitions[np.ix_(order, order)]),
            means=self.means[order],
            variances=self.variances[order],
            covariances=None if self.covariances is None else self.covariances[order],
        )

    @limits_threads
    def log_likelihood(self, tracks: Tracks, threads: int | None = None) -> float:
        """The log-likelihood of the tracks as they are, without normalising them."""
        return self.log_likelihood_of(tracks, tracks.chains)

    def log_likelihood_of(self, tracks: Tracks, chains: Ints) -> float:
        """The same for some stretches of rows."""
        values, kernel = self._prepared(tracks)
        return float(_core.hmm.log_likelihoods(values, chains, kernel).sum())

    @limits_threads
    def decode(self, tracks: Tracks, threads: int | None = None) -> Ints32:
        """Each bin's state, from 1, on the most likely path."""
        values, kernel = self._prepared(tracks)
        return _core.hmm.viterbi(values, tracks.chains, kernel) + 1

    @limits_threads
    def posteriors(self, tracks: Tracks, threads: int | None = None) -> Floats:
        """The probability of each state in each bin, bins by states."""
        values, kernel = self._prepared(tracks)
        return _core.hmm.posteriors(values, tracks.chains, kernel).reshape(len(values), -1)

    @limits_threads
    def segment(self, tracks: Tracks, threads: int | None = None) -> tuple[Ints32, Floats, float]:
        """The path, the posterior of each bin's state on it, and the log-likelihood."""
        values, kernel = self._prepared(tracks)
        path, posterior = _core.hmm.viterbi(values, tracks.chains, kernel), []
        for chains in _batches(tracks.chains, _POSTERIORS_AT_ONCE // self.n_states):
            states = path[chains[0, 0] : chains[-1, 1]]
            every = _core.hmm.posteriors(values, chains, kernel)
            posterior.append(every[np.arange(len(states)) * self.n_states + states])
        score = _core.hmm.log_likelihoods(values, tracks.chains, kernel).sum()
        return path + 1, np.concatenate(posterior), float(score)

    def columns_of(self, names: Iterable[str]) -> list[int]:
        """Where these tracks stand in the model."""
        places = {name: place for place, name in enumerate(self.tracks)}
        try:
            return [places[name] for name in names]
        except KeyError as name:
            raise unknown_track(name.args[0], self.tracks) from None

    def columns_for(self, tracks: Tracks) -> list[int]:
        """The same for tracks that may yet have to be averaged, as they were in the fit."""
        merging = {} if tracks.merged_from else self.replicates
        if merging and (unknown := [name for name in tracks.names if name not in merging]):
            raise unknown_track(unknown[0], merging)
        return self.columns_of(merging.get(name, name) for name in tracks.names)

    def _prepared(self, tracks: Tracks) -> tuple[Floats, _Kernel]:
        """What the kernels take. An absent track is marginalised by leaving out its column."""
        if self.bin_size not in (None, tracks.bin_size):
            raise InputError(
                f"the model is for bins of {self.bin_size:,} bp, not of {tracks.bin_size:,} bp."
            )
        columns = self.columns_of(tracks.names)
        means, variances = (each.take(columns, axis=1) for each in (self.means, self.variances))
        if self.covariances is None:
            return tracks.values, (self.start, self.transitions, means, variances)
        matrices = self.covariances[:, columns][:, :, columns].reshape(self.n_states, -1)
        costs = _core.hmm.costs(tracks.values, means, matrices).reshape(-1, self.n_states)
        return costs, (self.start, self.transitions, None, None)

    def to_hmmlearn(self) -> Any:
        """The same model as a `hmmlearn.hmm.GaussianHMM`. Its state 0 is our state 1."""
        try:
            from hmmlearn.hmm import GaussianHMM
        except ImportError:
            raise InputError("to_hmmlearn needs hmmlearn: pip install hmmlearn.") from None
        hmm = GaussianHMM(self.n_states, self.covariance, init_params="")
        hmm.n_features = len(self.tracks)
        hmm.startprob_, hmm.transmat_ = self.start.copy(), self.transitions.copy()
        spread = self.variances if self.covariances is None else self.covariances
        hmm.means_ = self.means.copy()
        hmm.covars_ = (spread[0] if self.covariance == "tied" else spread).copy()
        return hmm

    @classmethod
    def from_hmmlearn(cls, hmm: Any, tracks: Iterable[str] | None = None) -> StateModel:
        """A fitted `GaussianHMM`, with its states put in order. `tracks` names its features."""
        means = np.array(hmm.means_, np.float64, order="C")
        count = means.shape[1]
        # Without data to fit, hmmlearn leaves this unset, and then cannot give its covariances.
        hmm.n_features = count
        matrices = np.array(hmm.covars_, np.float64)[:: len(hmm.covars_) // len(means)]
        kind = "diag" if hmm.covariance_type == "spherical" else hmm.covariance_type
        model = cls(
            tuple((f"track{n + 1}" for n in range(count)) if tracks is None else tracks),
            np.array(hmm.startprob_, np.float64),
            np.array(hmm.transmat_, np.float64),
            means,
            matrices.diagonal(axis1=1, axis2=2).copy(),
            absolute_thresholds(count),
            kind,
            None if kind == "diag" else matrices,
        )
        return model._checked().ordered()

    def to_json(self) -> dict[str, Any]:
        """What `model.json` holds."""
        marks = self.landmarks
        return {
            "format_version": _FORMAT_VERSION,
            "tracks": self.tracks,
            "states": self.state_names,
            "bin_size": self.bin_size,
            "covariance": self.covariance,
            "relative": self.relative,
            "replicates": dict(self.replicates),
            "fit": self.fit and asdict(self.fit),
            **{name: getattr(self, name).tolist() for name in _ARRAYS},
            "covariances": None if self.covariances is None else self.covariances.tolist(),
            "cell_types": dict(sorted(self.cell_types.items())),
            "noise": self.noise and asdict(self.noise),
            "landmarks": None if marks is None else marks.to_dict(as_series=False),
            "normalization": self.normalization and self.normalization.to_json(),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> StateModel:
        """The reverse of `to_json`."""
        if stored["format_version"] > _FORMAT_VERSION:
            raise InputError("the model was written by a newer epiarbor. Upgrade to open it.")
        matrices, done = stored["covariances"], stored["normalization"]
        noise, marks = stored.get("noise"), stored.get("landmarks")
        return cls(
            tracks=tuple(map(str, stored["tracks"])),
            covariance=stored["covariance"],
            covariances=None if matrices is None else np.array(matrices, np.float64),
            relative=bool(stored["relative"]),
            bin_size=None if stored["bin_size"] is None else int(stored["bin_size"]),
            normalization=None if done is None else Normalization.from_json(done),
            replicates=dict(stored["replicates"]),
            fit=None if stored["fit"] is None else FitReport(**stored["fit"]),
            names=tuple(map(str, stored["states"])),
            cell_types=dict(stored.get("cell_types", {})),
            noise=noise and Noise(float(noise["sd"]), bool(noise["from_replicates"])),
            landmarks=marks and _landmarks(marks, len(stored["start"])),
            **{name: np.array(stored[name], np.float64) for name in _ARRAYS},
        )._checked()

    def _checked(self) -> StateModel:
        states, tracks = self.start.size, len(set(self.tracks))
        shapes = [(states,), (states, states), (states, tracks), (states, tracks), (2, tracks)]
        arrays = [getattr(self, name) for name in _ARRAYS]
        if [array.shape for array in arrays] != shapes or tracks != len(self.tracks):
            raise InputError("the model's arrays do not fit its states and tracks.")
        shares = np.vstack([self.start, self.transitions])
        is_sound = (
            all(np.isfinite(array).all() for array in arrays)
            and (self.variances > 0).all()
            and (shares >= 0).all()
            and np.allclose(shares.sum(axis=1), 1)
            and (self.names is None or len(self.names) == states)
            and (self.thresholds[0] > self.thresholds[1]).all()
            and self.covariance in COVARIANCES
            and (self.covariances is None) == (self.covariance == "diag")
            and (self.covariances is None or _are_sound(self.covariances, states, tracks))
            and (
                self.normalization is None
                or self.normalization.counts.keys() >= set(self.replicates or self.tracks)
            )
        )
        if not is_sound:
            raise InputError("the model's probabilities, variances or quantiles are not valid.")
        return self


_ARRAYS = ("start", "transitions", "means", "variances", "thresholds")


def _are_sound(matrices: Floats, states: int, tracks: int) -> bool:
    """Whether each state has a positive definite matrix."""
    fits = matrices.shape == (states, tracks, tracks) and np.isfinite(matrices).all()
    return bool(fits and np.linalg.eigvalsh(matrices).min() > 0)


def _landmarks(stored: Mapping[str, list[Any]], n_states: int) -> pl.DataFrame:
    rows = list(zip(stored["chrom"], stored["start"], stored["state"], strict=True))
    if not all(1 <= state <= n_states for _, _, state in rows):
        raise ValueError("a landmark has no state of the model")
    rows = [(str(chrom), int(start), int(state)) for chrom, start, state in rows]
    return pl.DataFrame(rows, ["chrom", "start", "state"], orient="row")


def absolute_thresholds(tracks: int) -> Floats:
    return np.repeat([[EARLY], [-EARLY]], tracks, axis=1)


def unknown_track(name: str, known: Iterable[str]) -> InputError:
    return InputError(
        f"the model has no track {name!r}; it has {', '.join(list(known)[:12])}. "
        f"Name the track as the model does, or leave it out with --drop {name}. For a new "
        "sample, use `epiarbor place`."
    )


def _batches(chains: Ints, bins: int) -> Iterator[Ints]:
    """Neighbouring chains, about this many bins at a time."""
    yield from np.split(chains, np.flatnonzero(np.diff(chains[:, 0] // bins)) + 1)
