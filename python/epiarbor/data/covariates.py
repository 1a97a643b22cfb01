"""Covariates, such as batch and donor: which there are, and their effects on levels."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from epiarbor.runtime.arrays import Floats, Floats32
from epiarbor.runtime.errors import InputError

BY_DEFAULT = ("batch", "donor")


def covariates(samples: pl.DataFrame, asked: Sequence[str] = ()) -> list[str]:
    """The columns that were asked for, and `batch` and `donor`, as the samples spell them."""
    spelled = {column.lower(): column for column in samples.columns}
    for name in asked:
        if name.lower() in ("sample", "cell_type"):
            raise InputError(f"--covariate {name}: that is what is compared. Name another column.")
        if name.lower() not in spelled:
            raise InputError(
                f"--covariate {name}: the samples have no such column. They have "
                f"{', '.join(samples.columns)}."
            )
    wanted = dict.fromkeys(name.lower() for name in (*asked, *BY_DEFAULT))
    return [spelled[name] for name in wanted if name in spelled]


def indicators(labels: pl.Series) -> Floats:
    """Samples by the distinct labels, as 0 and 1. A sample without a label has none."""
    codes = labels.rank("dense").fill_null(0).to_numpy()
    return np.asarray(codes[:, None] == np.arange(1, codes.max(initial=0) + 1), np.float64)


def design(samples: pl.DataFrame, columns: Sequence[str], by: str = "cell_type") -> Floats:
    """Samples by the covariates' effects that can be told from those of the column `by`.

    The columns are centred, and independent of each other and of the indicators of `by`. A
    covariate that never varies within a cell type gives none.
    """
    nothing = np.zeros((samples.height, 0))
    coded = np.hstack([nothing, *(_coded(samples[column], samples[by]) for column in columns)])
    if not coded.size:
        return nothing
    _, singular, directions = np.linalg.svd(_within(samples[by]) @ coded, full_matrices=False)
    directions = directions[singular > 1e-8]
    # Effects that take up all differences between replicates would make those identical.
    if len(directions) >= samples.height - samples[by].n_unique():
        return nothing
    return np.asarray(coded @ directions.T)


def _coded(labels: pl.Series, cell_types: pl.Series) -> Floats:
    """One covariate as centred columns. A sample without a usable label gets the mean effect."""
    numbers = labels.cast(pl.Float64, strict=False).to_numpy()
    is_number = labels.name.lower() not in BY_DEFAULT and np.isfinite(numbers).all()
    if is_number and 2 * labels.n_unique() > len(labels):
        return np.asarray((numbers - numbers.mean())[:, None] / numbers.std())
    coded = indicators(labels)
    # A donor of only one cell type is one of its replicates, whose differences are the noise.
    coded = coded[:, (indicators(cell_types).T @ coded > 0).sum(axis=0) > 1]
    has_label = coded.any(axis=1, keepdims=True)
    return np.asarray(coded - has_label * coded.sum(axis=0) / max(has_label.sum(), 1))


def adjustment(samples: pl.DataFrame, columns: Sequence[str], by: str = "cell_type") -> Floats:
    """The square matrix whose product with levels takes the covariates' effects out of them.

    The effects are those of least squares beside one mean for each cell type, as in limma's
    `removeBatchEffect`.
    """
    effects = design(samples, columns, by)
    return np.eye(samples.height) - effects @ np.linalg.pinv(_within(samples[by]) @ effects)


def without_covariates(
    levels: Floats32, samples: pl.DataFrame, columns: Sequence[str], by: str = "cell_type"
) -> Floats32:
    """Levels of libraries by regions, less the covariates' effects. NaN stays NaN."""
    if not design(samples, columns, by).size:
        return levels
    adjusted = adjustment(samples, columns, by).astype(np.float32) @ filled(levels, samples[by])
    return np.where(np.isnan(levels), levels, adjusted)


def filled(levels: Floats32, labels: pl.Series | None = None) -> Floats32:
    """Levels in which a missing one is the mean of its label's others, or else of all others."""
    gaps = np.flatnonzero(np.isnan(levels).any(axis=0))
    if not len(gaps):
        return levels
    is_known = ~np.isnan(levels[:, gaps])
    known = np.where(is_known, levels[:, gaps], np.float32(0))
    guesses = known.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    if labels is not None:
        members = indicators(labels).astype(np.float32)
        sums, counts = (members @ (members.T @ each) for each in (known, is_known * np.float32(1)))
        guesses = np.where(counts > 0, sums / np.maximum(counts, 1), guesses)
    whole = levels.copy()
    whole[:, gaps] = np.where(is_known, known, guesses)
    return whole


def _within(labels: pl.Series) -> Floats:
    """The projection that takes each label's mean away."""
    members = indicators(labels)
    return np.asarray(np.eye(len(labels)) - (members / members.sum(axis=0)) @ members.T)
