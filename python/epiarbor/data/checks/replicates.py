"""Replicates against counting noise: lanes of one library, and copies of a file, are none."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import polars as pl

from epiarbor.runtime.arrays import Floats32

_FEWEST_REGIONS = 500
_LEAST_VARIATION = 0.04
"""The closest real replicates that we have seen vary by 10% beyond counting noise."""
_NEIGHBOURS = 24
_WHITE = 0.05


def same_libraries(
    values: Floats32, samples: pl.DataFrame, are_one: Callable[[Floats32, Floats32], bool]
) -> dict[str, str]:
    """For replicates that are one library, by the test of two rows, the name of the first."""
    names, first = samples["sample"].to_list(), dict[str, str]()
    types = samples.with_row_index("row ").group_by("cell_type", maintain_order=True).agg("row ")
    for rows in types["row "].to_list():
        # Lanes have neighbouring names, so a large cell type needs no test of every pair.
        for (place, one), (later, other) in combinations(enumerate(rows), 2):
            if (
                later - place < _NEIGHBOURS
                and names[other] not in first
                and are_one(values[one], values[other])
            ):
                first[names[other]] = first.setdefault(names[one], names[one])
    return first


def differ_by_counting(one: Floats32, other: Floats32) -> bool:
    """Whether two libraries' counts are shown to differ by little more than binomial noise.

    Pearson's squared residual is a + 2 v h in the mean, for a binomial variance h and a squared
    coefficient of variation v between libraries. `a` is 1, or 2 if both mates were counted.
    """
    is_seen = one + other > 0
    own, total = one[is_seen].astype(np.float64), (one + other)[is_seen].astype(np.float64)
    if len(own) < _FEWEST_REGIONS or own.sum() in (0, total.sum()):
        return False
    share = own.sum() / total.sum()
    variances = total * share * (1 - share)
    squares = (own - total * share) ** 2 / variances
    weak, strong = np.quantile(variances, [0.5, 0.9])
    is_weak, is_strong = variances <= weak, (variances >= strong) & (variances > weak)
    if not is_strong.any():
        return False
    unit = squares[is_weak].mean()
    rise = abs(squares[is_strong].mean() - unit) + 2 * unit * np.sqrt(2 / is_strong.sum())
    most = rise / (2 * (variances[is_strong].mean() - variances[is_weak].mean()))
    return bool(unit * np.sqrt(most) < _LEAST_VARIATION)


def differ_by_white_noise(one: Floats32, other: Floats32) -> bool:
    """Whether two smooth tracks differ by noise that neighbouring bins do not share."""
    difference = (one - other).astype(np.float64)
    is_pair = ~np.isnan(difference[1:] + difference[:-1])
    if is_pair.sum() < _FEWEST_REGIONS:
        return False
    here, ahead = difference[:-1][is_pair], difference[1:][is_pair]
    if not here.std() or not ahead.std():
        return True
    return bool(abs(np.corrcoef(here, ahead)[0, 1]) + 2 / np.sqrt(len(here)) < _WHITE)
