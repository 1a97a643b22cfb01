"""Turns lists into rows."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from epiarbor.runtime.errors import InputError


def named_lists(lists: object, name: str, member: str) -> pl.DataFrame:
    """A row for each member of `{name: members}`, under these two headings."""
    if not isinstance(lists, Mapping) or any(isinstance(each, str) for each in lists.values()):
        raise InputError("give the sets as a file, or as a dictionary of lists.")
    pairs = [(str(key), str(each)) for key, members in lists.items() for each in members]
    return pl.DataFrame(pairs, {name: pl.String, member: pl.String}, orient="row")


def one_row_each(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """As `explode`, which warns in some versions of polars. The lists must not be empty."""
    if frame.is_empty():
        return frame.with_columns(pl.col(columns).list.first())
    rows = np.repeat(np.arange(frame.height), frame[columns[0]].list.len().to_numpy())
    return frame.drop(columns)[rows].hstack([frame[name].reshape((-1,)) for name in columns])
