"""Finds the values, such as -999, that a track uses for missing data."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

_is_nines = re.compile(r"-?9{2,}(\.9+|\.25)?").fullmatch
# The ends of the integer and floating-point types lie past this.
_HUGE = 2e9
_MANY_VALUES = 20
_MOST_CODES_AT_AN_END = 3


def may_hold_code(lowest: float, highest: float) -> bool:
    """Whether a track with these extremes needs a look at its other values."""
    return _is_conventional(lowest) or _is_conventional(highest) or _is_negative_integer(lowest)


def likely_codes(values: pl.Series) -> tuple[float, ...]:
    """The extreme values that are spelled like codes, and that the other values cannot reach.

    Such a value is further from the others than they are from each other, or is the only
    negative one among them.
    """
    finite = values.to_numpy()
    finite = finite[np.isfinite(finite)]
    if not len(finite) or not may_hold_code(finite.min(), finite.max()):
        return ()
    distinct, counts = np.unique(finite, return_counts=True)
    is_varied = len(distinct) > _MANY_VALUES

    def is_suspect(place: int) -> bool:
        value = float(distinct[place])
        if value > 0:
            # One high count may be 999 by chance.
            return _is_conventional(value) and (counts[place] > 1 or bool((distinct % 1).any()))
        return _is_conventional(value) or (is_varied and _is_negative_integer(value))

    low, high = 0, len(distinct) - 1
    while low < min(high, _MOST_CODES_AT_AN_END) and is_suspect(low):
        low += 1
    while high > max(low, len(distinct) - 1 - _MOST_CODES_AT_AN_END) and is_suspect(high):
        high -= 1
    least, most = float(distinct[low]), float(distinct[high])
    suspects = [*distinct[:low].tolist(), *distinct[high + 1 :].tolist()]
    if low == 1 and least >= 0:
        lone_negative, suspects = suspects[:1], suspects[1:]
    else:
        lone_negative = []
    far = [value for value in suspects if max(least - value, value - most) > most - least]
    return (*lone_negative, *far)


def without_codes(values: pl.Series, codes: Sequence[float]) -> pl.Series:
    """The values with nulls for the codes. A bigWig stores its code in single precision."""
    if not codes:
        return values
    single = pl.Series(codes, dtype=pl.Float64).cast(pl.Float32)
    return values.set(values.cast(pl.Float32).is_in(single.implode()).fill_null(False), None)


def _is_conventional(value: float) -> bool:
    return abs(value) > _HUGE or bool(_is_nines(f"{value:.7g}")) or value in (32767, 65535)


def _is_negative_integer(value: float) -> bool:
    return value < 0 and float(value).is_integer()
