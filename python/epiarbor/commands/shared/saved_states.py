"""A states result as the input of another command."""

from pathlib import Path
from typing import cast

from epiarbor.commands.states.result import StatesResult
from epiarbor.io.folder import SUMMARY, read_summary, reading
from epiarbor.io.tables.reader import is_path
from epiarbor.io.tables.text import PathLike

_KINDS = ("states", "decode")


def is_states(given: object) -> bool:
    """Whether a command's input is a states result, or its folder."""
    given = _alone(given)
    if is_path(given) and (Path(given) / SUMMARY).is_file():
        return read_summary(given)["kind"] in _KINDS
    return isinstance(given, StatesResult)


def open_states(given: object) -> StatesResult:
    """The result that `is_states` recognised."""
    given = _alone(given)
    if isinstance(given, StatesResult):
        return given
    with reading(cast(PathLike, given), *_KINDS) as folder:
        return StatesResult._read(folder)


def _alone(given: object) -> object:
    return given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
