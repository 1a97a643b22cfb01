"""A states result as the input of another command."""

from collections.abc import Mapping
from typing import Protocol, cast

import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.io.tables.text import PathLike
from epiarbor.report.result import Result, kind_of, load
from epiarbor.runtime.arrays import Ints32
from epiarbor.timing.hmm.model import StateModel


class SavedStates(Protocol):
    """What other commands use of a `StatesResult`."""

    summary: Summary
    tables: Mapping[str, pl.DataFrame]
    model: StateModel
    tracks: Tracks
    replicates: Tracks
    states: Ints32
    unit: str


def is_states(given: object) -> bool:
    """Whether a command's input is a states result, or its folder."""
    return kind_of(_alone(given)) in ("states", "decode")


def open_states(given: object) -> SavedStates:
    """The result that `is_states` recognised."""
    given = _alone(given)
    return cast(SavedStates, given if isinstance(given, Result) else load(cast(PathLike, given)))


def _alone(given: object) -> object:
    return given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
