"""Describes a tree's samples: what explains their places, who is near whom, and the main axes."""

import numpy as np
import polars as pl

from epiarbor.data import verdicts
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Floats, Ints

# Iglewicz and Hoaglin's limit for a score from the median and its absolute deviation.
OUTLIER_SCORE = 3.5
_PERMUTATIONS, _PERMUTATIONS_IF_LARGE, _LARGE = 999, 199, 300
# Finding all axes takes cubic time, but up to here less than importing SciPy.
_SOLVED_WHOLE = 1000
_NOT_FACTORS = ("sample", "path", "format", *verdicts.COLUMNS)


def explained_by(tree: Tree, samples: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """How much of the tree each column of `samples` explains, with a permutation test.

    This is PERMANOVA (Anderson 2001) with the inner branches between two leaves as their squared
    distance. Leaf branches are left out, as they say nothing about who groups with whom.
    """
    leaf_lengths = tree.lengths[: len(tree.names)]
    paths = tree.path_lengths() - leaf_lengths - leaf_lengths[:, None]
    np.fill_diagonal(paths, 0)
    by_name, rows = samples.sort("sample"), []
    leaves = np.argsort(np.array(tree.names, object))
    permutations = _PERMUTATIONS if len(leaves) <= _LARGE else _PERMUTATIONS_IF_LARGE
    for column in by_name.drop(_NOT_FACTORS, strict=False):
        known = leaves[column.is_not_null().to_numpy()]
        values = _as_factor(column.drop_nulls())
        is_number = values.dtype.is_numeric()
        if len(known) < 4 or values.n_unique() == 1 or (values.is_unique().all() and not is_number):
            continue
        centred = _centred(paths[np.ix_(known, known)])
        if np.trace(centred) <= 1e-9 * tree.lengths.sum():
            continue
        orders = np.tile(np.arange(len(known)), (permutations + 1, 1))
        orders[1:] = np.random.default_rng(seed).permuted(orders[1:], axis=1)
        explained = (_by_number if is_number else _by_category)(centred, values, orders)
        # Rounding keeps ties as ties, however the sums were ordered.
        shares = np.round(explained / np.trace(centred), 9)
        p_value = float((shares >= shares[0]).mean())
        rows.append(
            (column.name, len(known), shares[0], round(float(shares[1:].mean()), 9), p_value)
        )
    schema = {"factor": pl.String, "libraries": pl.Int64}
    return pl.DataFrame(
        rows,
        schema | dict.fromkeys(("explained", "by_chance", "p_value"), pl.Float64),
        orient="row",
    )


def _as_factor(values: pl.Series) -> pl.Series:
    """Numbers where a column holds many different ones, such as ages; else categories."""
    numbers = values.cast(pl.Float64, strict=False)
    are_numbers = not numbers.null_count() and numbers.is_finite().all()
    is_quantity = values.dtype.is_numeric() or (are_numbers and 2 * values.n_unique() > len(values))
    return numbers if is_quantity else values


def _by_number(centred: Floats, values: pl.Series, orders: Ints) -> Floats:
    deviations = values.to_numpy() - values.to_numpy().mean()
    permuted = deviations[orders] / np.linalg.norm(deviations)
    explained: Floats = ((permuted @ centred) * permuted).sum(axis=1)
    return explained


def _by_category(centred: Floats, values: pl.Series, orders: Ints) -> Floats:
    explained = np.zeros(len(orders))
    codes = values.rank("dense").to_numpy()
    for code in np.unique(codes):
        members = orders[:, codes == code]
        # Gathering a category's cells is quicker than a matrix product unless it is large.
        if members.shape[1] * 16 < len(codes):
            within = centred[members[:, :, None], members[:, None, :]].sum(axis=(1, 2))
        else:
            inside = np.zeros(orders.shape)
            np.put_along_axis(inside, members, 1, axis=1)
            within = ((inside @ centred) * inside).sum(axis=1)
        explained += within / members.shape[1]
    return explained


def _centred(squared: Floats) -> Floats:
    """Gower's matrix of inner products."""
    means = squared.mean(axis=0)
    centred: Floats = (means + means[:, None] - means.mean() - squared) / 2
    return centred


def library_flags(distances: Distances, samples: pl.DataFrame) -> pl.DataFrame:
    """A row a library: its nearest neighbour, and whether it is an outlier or a stray replicate."""
    values, size = distances.values, len(distances.names)
    nearest = [
        int(np.where(np.arange(size) == row, np.inf, values[row]).argmin()) for row in range(size)
    ]
    mean = values.sum(axis=1) / (size - 1)
    # A floor on the spread keeps very even libraries from flagging a trifle.
    spread = max(1.4826 * np.median(np.abs(mean - np.median(mean))), 0.05 * np.median(mean))
    # The two last stages of a series are far from the rest, but not from each other.
    is_alone = values[np.arange(size), nearest] > np.median(mean)
    return samples.select("sample", "cell_type", "group").with_columns(
        mean_distance=mean,
        nearest=samples["sample"].gather(nearest),
        is_outlier=is_alone & (mean - np.median(mean) > OUTLIER_SCORE * spread),
        is_stray_replicate=verdicts.is_swapped(samples),
    )


def principal_coordinates(distances: Distances) -> pl.DataFrame:
    """Each sample on the first two principal coordinates, and the share of variance of each."""
    centred = _centred(distances.values**2)
    if len(centred) <= _SOLVED_WHOLE or not centred.any():
        variances, axes = np.linalg.eigh(centred)
    else:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).normal(size=len(centred))
        variances, axes = eigsh(centred, 2, which="LA", v0=start)
    # Distances that no points can have give negative eigenvalues, which lower the trace.
    total = max(np.trace(centred), variances.clip(0).sum())
    table = pl.DataFrame({"sample": distances.names})
    for number in (1, 2):
        variance, axis = max(variances[-number], 0), np.round(axes[:, -number], 8)
        # An eigenvector's sign and last digits vary between machines.
        coordinate = pl.Series(
            axis * np.sign(axis[np.abs(axis).argmax()]) * np.sqrt(variance) + 0.0
        )
        share = round(variance / total, 6) if variance else 0.0
        table = table.with_columns(
            coordinate.round_sig_figs(6).alias(f"pc{number}"),
            pl.lit(share).alias(f"pc{number}_share"),
        )
    return table
