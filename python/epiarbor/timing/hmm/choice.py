"""The evidence for choosing among numbers of states."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Ints, Ints32
from epiarbor.runtime.parallel import spread
from epiarbor.timing.hmm.agreement import agreement, confusion
from epiarbor.timing.hmm.fit import Settings, fit_chains
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.reproducibility import fitted_apart

RESAMPLES = 5
_LEAST_UNITS = 8
REPRODUCES = 0.8
"""The agreement at which Tibshirani and Walther (2005) take a number of clusters as real."""


def fit_counts(tracks: Tracks, asked: Sequence[Settings]) -> list[StateModel]:
    """A model for each number of states."""
    # On a cluster, either the numbers spread or the restarts of each do, whichever are more.
    if len(asked) <= (asked[0].restarts or 0):
        return [fit_chains(tracks, tracks.chains, settings) for settings in asked]
    fit = partial(fit_chains, tracks, tracks.chains)
    return list(spread(fit, asked, "Fitting each number of states", len(asked)))


def _refit(tracks: Tracks, task: tuple[Ints, Settings]) -> StateModel:
    return fit_chains(tracks, *task)


def compare_counts(
    tracks: Tracks, replicates: Tracks, models: Sequence[StateModel], settings: Settings
) -> dict[str, pl.DataFrame]:
    """The tables `state_counts` and `state_mapping`, for models in order of size."""
    pieces, units = _units(tracks)
    resamples = _resamples(units, settings.seed)
    paths = [model.decode(tracks) for model in models]
    count = len(models) * len(resamples)
    quick = settings.quick(patience=1)
    tasks = (
        (pieces[chosen], replace(quick, n_states=model.n_states))
        for model in models
        for chosen in resamples
    )
    refits = iter(list(spread(partial(_refit, tracks), tasks, "Refitting", count)))
    rows = []
    for model, path in zip(models, paths, strict=True):
        held_out, stability = [], []
        for chosen, refitted in zip(resamples, refits, strict=False):
            others = np.delete(pieces, chosen, axis=0)
            bins = (others[:, 1] - others[:, 0]).sum()
            held_out.append(refitted.log_likelihood_of(tracks, others) / bins)
            stability.append(agreement(path, refitted.decode(tracks)))
        score = model.log_likelihood(tracks)
        rows.append(
            {
                "states": model.n_states,
                "log_likelihood": score,
                "parameters": model.n_parameters,
                "bic": model.n_parameters * float(np.log(len(path))) - 2 * score,
                "held_out_per_bin": float(np.mean(held_out)),
                "held_out_sd": float(np.std(held_out, ddof=1)),
                "stability": float(np.mean(stability)),
                "stability_sd": float(np.std(stability, ddof=1)),
                "replicate_agreement": fitted_apart(
                    replicates, replace(quick, n_states=model.n_states)
                ),
            }
        )
    mappings = [_mapping(*pair) for pair in pairwise(zip(models, paths, strict=True))]
    counts = pl.DataFrame(rows, schema_overrides={"replicate_agreement": pl.Float64})
    counts = counts.with_columns(
        reproducibility=pl.min_horizontal("stability", "replicate_agreement")
    )
    return {"state_counts": counts, "state_mapping": pl.concat(mappings)}


def chosen_count(counts: pl.DataFrame) -> int:
    """The row of the largest number of states that reproduces, or else of the nearest to it.

    More states than BIC asks for are never chosen, because the spare ones would split at random.
    """
    reproducibility = counts["reproducibility"].to_numpy()[: counts["bic"].to_numpy().argmin() + 1]
    reproducing = np.flatnonzero(reproducibility >= REPRODUCES)
    return int(reproducing[-1] if len(reproducing) else reproducibility.argmax())


def _units(tracks: Tracks) -> tuple[Ints, Ints]:
    """Chains, and the unit that each is drawn with: its chromosome, or an eighth of the bins."""
    codes = tracks.bins["chrom"].to_physical().to_numpy()
    if len(tracks.chromosomes) >= _LEAST_UNITS:
        return tracks.chains, np.unique(codes[tracks.chains[:, 0]], return_inverse=True)[1]
    cuts = np.arange(_LEAST_UNITS + 1) * len(codes) // _LEAST_UNITS
    bounds = np.union1d(cuts, tracks.chains)
    pieces = np.column_stack([bounds[:-1], bounds[1:]])
    return pieces, np.searchsorted(cuts, bounds[:-1], side="right") - 1


def _resamples(units: Ints, seed: int) -> list[Ints]:
    """The chains of each draw of units with replacement. Every draw leaves some unit out."""
    random, count = np.random.default_rng(seed), int(units.max()) + 1
    resamples: list[Ints] = []
    while len(resamples) < RESAMPLES:
        times = np.bincount(random.integers(count, size=count), minlength=count)
        if not times.all():
            resamples.append(np.repeat(np.arange(len(units)), times[units]))
    return resamples


def _mapping(smaller: tuple[StateModel, Ints32], larger: tuple[StateModel, Ints32]) -> pl.DataFrame:
    (first, path), (second, next_path) = smaller, larger
    counts = confusion(path, next_path, (first.n_states, second.n_states))
    rows, columns = np.nonzero(counts)
    return pl.DataFrame(
        {
            "states": first.n_states,
            "state": rows + 1,
            "state_name": [first.state_names[row] for row in rows],
            "next_states": second.n_states,
            "next_state": columns + 1,
            "next_state_name": [second.state_names[column] for column in columns],
            "bins": counts[rows, columns],
            "fraction_of_next": counts[rows, columns] / counts.sum(axis=0)[columns],
        }
    ).cast({"states": pl.Int64, "next_states": pl.Int64})
