"""The null of a list of regions: other regions of its matrix that are like its own.

A stratum holds regions that are alike, as in strength and distance to a start site. A drawn list
takes as many from each stratum as the real one on average, and keeps its neighbours together.
"""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.enrichment.nulls import outcome_frame
from epiarbor.runtime.arrays import Bools, Floats, Ints

_REGIONS_A_STRATUM = 50


def strata_of(*measures: tuple[pl.Series, int]) -> Ints:
    """Numbers the strata from 0, given each measure with its number of classes.

    Classes are of equal size, but equal values share one. Where regions are few, there are fewer.
    """
    varying = [(values, classes) for values, classes in measures if values.n_unique() > 1]
    count = len(measures[0][0])
    room = count / _REGIONS_A_STRATUM / math.prod(classes for _, classes in varying)
    shrink = min(room, 1) ** (1 / max(len(varying), 1))
    strata = np.zeros(count, np.int64)
    for values, most in varying:
        classes = max(round(most * shrink), 1)
        below = values.rank("average").fill_null(count).to_numpy() - 0.5
        strata = strata * classes + (below * classes / count).astype(np.int64)
    return np.unique(strata, return_inverse=True)[1].astype(np.int64)


def stratum_means(values: Bools, strata: Ints) -> Floats:
    """For each item, the share of its stratum for which `values` holds."""
    means: Floats = (np.bincount(strata, values) / np.bincount(strata).clip(1))[strata]
    return means


def matched_test(
    levels: Ints,
    strata: Ints,
    circles: list[int],
    members: pl.DataFrame,
    set_count: int,
    seed: int,
) -> pl.DataFrame:
    """The sum of each set's levels, against lists that are drawn to match.

    The items are in genome order, and each has a level from 0 up, such as 1 if it is listed.
    `members` pairs each `set` with an `item`.
    """
    steps = range(int(levels.max()) + 2)
    shares = [stratum_means(levels >= step, strata) for step in steps]
    chances = np.column_stack(shares).astype(np.float32)
    # The randomised probability integral transform makes each level a uniform
    # number. Turned to another item, that number gives a level by that item's own chances.
    rows = np.arange(len(levels))
    least, limit = chances[rows, levels + 1], chances[rows, levels]
    # Its own stream, in case the same seed had a part in making the list.
    uniform = np.random.default_rng(seed).spawn(1)[0].random(len(levels), np.float32)
    transformed = np.minimum(least + (limit - least) * uniform, np.nextafter(limit, least))
    sets, items = (members[name].cast(pl.UInt32).to_numpy() for name in ("set", "item"))
    above_zero = np.ascontiguousarray(chances[:, 1:-1])
    return outcome_frame(
        _core.overlaps.matched_test(transformed, above_zero, circles, (sets, items, set_count))
    )


def matched_backgrounds(strata: Ints, times: int, seed: int) -> Callable[[Bools], Ints]:
    """Gives a list's regions and `times` as many others of the same strata, as sorted rows.

    A stratum with too few others gives all that it has.
    """
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))

    def background(is_listed: Bools) -> Ints:
        others = shuffled[~is_listed[shuffled]]
        sizes = np.bincount(strata[others])
        place_in_stratum = np.arange(len(others)) - (sizes.cumsum() - sizes)[strata[others]]
        wanted = times * np.bincount(strata, is_listed)
        is_chosen = is_listed.copy()
        is_chosen[others[place_in_stratum < wanted[strata[others]]]] = True
        return np.flatnonzero(is_chosen)

    return background
