"""Searches a long table for the columns that say to which sample each row belongs."""

from collections.abc import Callable, Sequence
from itertools import combinations

import polars as pl

_MOST_KEY_COLUMNS = 3
_MOST_CANDIDATES = 12
_MOST_SAMPLES = 20_000


def sample_keys(
    rows: pl.DataFrame,
    candidates: Sequence[str],
    repeats: int,
    explain: Callable[[Sequence[str]], bool],
) -> tuple[str, ...]:
    """The fewest candidates that `explain` why a bin or gene is listed up to `repeats` times.

    A value or a probe's name would part the rows too, but into far more groups than that.
    """
    most = min(_MOST_SAMPLES, 2 * repeats)
    few = [name for name in candidates if 1 < rows[name].n_unique() <= most]
    for count in range(1, _MOST_KEY_COLUMNS + 1):
        for keys in combinations(few[:_MOST_CANDIDATES], count):
            if rows.n_unique(keys) <= most and explain(keys):
                return keys
    return ()


def sample_name(keys: Sequence[str]) -> pl.Expr:
    """The name of each row's sample: its keys, joined by underscores."""
    return pl.concat_str(pl.col(keys).cast(pl.String).fill_null("NA"), separator="_")


def measured(rows: pl.DataFrame, sample: str, values: Sequence[str]) -> list[str]:
    """The columns that vary within a sample. Others, like a replicate's number, describe it."""
    varies = rows.group_by(sample).agg(pl.col(values).n_unique() > 1)
    return [name for name in values if varies[name].any()] or list(values)
