"""The account of an analysis's inputs: the files opened, how each was read, and the rows kept.

Readers and filters report here. Outside `recording`, that does nothing.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Opened:
    """A file whose content bears on the result."""

    input: str
    xxh128: str


@dataclass(frozen=True)
class Read:
    """How an input was understood."""

    input: str
    format: str
    rows: int | None
    ranked_by: str | None


@dataclass(frozen=True)
class Kept:
    """What a step left of an input."""

    input: str
    step: str
    rows: int
    of: int | None = None
    """The rows that the step began with, where what it left out matters."""


Entry = Opened | Read | Kept

_entries: ContextVar[list[Entry] | None] = ContextVar("ledger", default=None)


def opened(name: str, xxh128: str) -> None:
    """Records a file, at the place where it is opened."""
    add([Opened(name, xxh128)])


def read_as(name: str, format: str, rows: int | None, ranked_by: str | None = None) -> None:
    """Records an input's format, its rows of data, and the column that ranks them, if any."""
    add([Read(name, format, None if rows is None else int(rows), ranked_by)])


def kept(name: str, step: str, rows: int, of: int | None = None) -> None:
    """Records the rows that are left after a step, which is named as in "on the autosomes"."""
    add([Kept(name, step, int(rows), of)])


def add(entries: Iterable[Entry]) -> None:
    """Records entries that were made earlier, as when data were read before the analysis began."""
    if (ledger := _entries.get()) is not None:
        ledger.extend(entries)


@contextmanager
def recording() -> Iterator[list[Entry]]:
    """Yields the list that gathers the block's entries. An enclosing block gets them too."""
    with paused() as entries:
        yield entries
    add(entries)


@contextmanager
def paused() -> Iterator[list[Entry]]:
    """Keeps the block's entries out of the account, as for a reading that is only tried."""
    entries: list[Entry] = []
    token = _entries.set(entries)
    try:
        yield entries
    finally:
        _entries.reset(token)
