"""Decides what the numbers of a table or of tracks are. No later step guesses again."""

import numpy as np
import polars as pl

from epiarbor.data.matrix_values import ValueKind, Values, is_whole
from epiarbor.runtime.arrays import Floats, Floats32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import map_in_order

_IN_WORDS: dict[ValueKind, str] = {
    "normalised": "normalised reads",
    "signal": "means or reads per base, such as RPKM, which are not divided by width again",
    "logarithmic": "logarithms",
}
_LARGEST_LOGARITHM = 32
# Reads grow at least in proportion to a region's width: with the power 1.4 and 1.7 in two real
# studies. Per base, that power is less by 1.
_LEAST_POWER_OF_SUMS = 0.85
_VALUES_TO_JUDGE, _FEWEST_REGIONS = 250_000, 30


def interpreted(
    array: Floats32,
    regions: pl.DataFrame | None,
    name: str,
    stated: ValueKind | None,
    are_means: bool = False,
) -> tuple[Values, list[str]]:
    """The values of samples by regions, and notes on how they were taken. `array` is used up.

    `are_means` says that the numbers come from tracks, so that they are no sums of reads.
    """
    surveys = map_in_order(_surveyed, list(array), "Checking the numbers")
    lows, highs, wholes = zip(*surveys, strict=True)
    lowest, highest = float(np.fmin.reduce(lows)), float(np.fmax.reduce(highs))
    kind, notes = stated, []
    step = max(min(array.size // _VALUES_TO_JUDGE, array.shape[1] // 1000), 1)
    some = array[:, ::step].copy()
    if kind is None:
        are_whole = all(wholes)
        if are_whole and lowest >= 0 and highest <= 1:
            kind = "binary"
        elif not are_means and highest < 1000 and _has_points_between_thousands(some):
            raise InputError(
                f"{name}: seems to have points between thousands, as in 1.250. Save the counts "
                "without them or, if they mark decimals, use --values normalised."
            )
        elif _has_scaled_rows(some):
            raise InputError(
                f"{name}: each row is scaled to one mean or maximum, as for a heat map, so the "
                "regions of a sample cannot be compared. Give the values from before the scaling."
            )
        elif (lowest < 0 or not (are_whole or are_means)) and _lacks_tail(some, lowest, highest):
            kind = "logarithmic"
        elif are_means:
            kind = "signal"
        elif are_whole:
            kind = "counts"
        else:
            is_per_base = regions is not None and _is_per_base(some, regions.gather_every(step))
            kind = "signal" if is_per_base else "normalised"
        if kind in _IN_WORDS and not (are_means and kind == "signal"):
            notes.append(
                f"The numbers of {name} were taken as {_IN_WORDS[kind]}. --values states otherwise."
            )
    if lowest < 0 and kind not in ("logarithmic", "timing"):
        if _lacks_tail(some, lowest, highest) and -lowest > highest / 2:
            raise InputError(f"{name}: has large negative numbers, which cannot be {kind}.")
        notes.append(
            f"{np.count_nonzero(array < 0):,} numbers of {name} are below 0, as when an input is "
            "subtracted, and were taken as 0."
        )
        np.maximum(array, 0, out=array)
    return Values(array, kind), notes


def _surveyed(sample: Floats32) -> tuple[float, float, bool]:
    """A sample's extremes and whether it is whole, found while its numbers are in the cache."""
    return np.fmin.reduce(sample), np.fmax.reduce(sample), is_whole(sample)


def _has_points_between_thousands(some: Floats32) -> bool:
    """Whether most numbers are whole, and the others are over 1 and have just three decimals."""
    positive = some[some > 0].astype(np.float64)
    thousands = 1000 * positive[positive != np.floor(positive)]
    if not 0 < len(thousands) < len(positive) / 2 or thousands.min() < 1000:
        return False
    return bool(np.allclose(thousands, thousands.round(), 1e-7) and (thousands.round() % 50).any())


def _lacks_tail(some: Floats32, lowest: float, highest: float) -> bool:
    """On a linear scale the strongest regions are tens of times the mean. Logarithms are not."""
    above = np.abs(some[some > lowest])
    typical = float(above.mean()) if len(above) else highest
    return highest <= min(_LARGEST_LOGARITHM, max(10 * typical, -5 * lowest))


def _is_per_base(some: Floats32, regions: pl.DataFrame) -> bool:
    """Whether the values surely grow more slowly with the regions' widths than sums of reads do."""
    widths = (regions["end"] - regions["start"]).to_numpy()
    totals: Floats = np.nansum(some.astype(np.float64), axis=0)
    is_usable = totals > 0
    x, y = np.log(widths[is_usable]), np.log(totals[is_usable])
    if len(x) < _FEWEST_REGIONS or x.std() < 0.05:
        return False
    x, y = x - x.mean(), y - y.mean()
    power = x @ y / (x @ x)
    error = (y - power * x).std() / np.sqrt(x @ x)
    return bool(power + 2 * error < _LEAST_POWER_OF_SUMS)


def _has_scaled_rows(some: Floats32) -> bool:
    """Whether the regions' means, medians or maxima differ less than chance alone would make them.

    Real regions differ far more than that.
    """
    rows: Floats = some.T.astype(np.float64)
    rows = rows[rows.std(axis=1) > 0]
    if len(rows) < _FEWEST_REGIONS or len(some) < 3:
        return False
    by_chance = (rows - rows.mean(axis=0)).var(axis=1, ddof=1).mean() / len(some)
    # The median and the maximum of sparse counts may well be constant.
    levels = [rows.mean(axis=1)]
    if not is_whole(some):
        levels.append(rows.max(axis=1))
    if np.mean(rows < 0) > 0.25:
        levels.append(np.median(rows, axis=1))
    return any(level.var() < 0.25 * by_chance for level in levels)
