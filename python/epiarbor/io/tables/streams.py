"""Reads a file that is too large to hold, a few megabytes at a time."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from epiarbor import _core
from epiarbor.io.tables.layout import Shape, too_long
from epiarbor.io.tables.reader import Table, TextTable, find_table, text_table
from epiarbor.io.tables.text import PathLike, checked_text, named_errors, unreadable
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import ahead, located


def pieces_of(path: PathLike) -> Iterator[bytes]:
    """The content of a plain or compressed file, which is read once and so may be a pipe.

    Its pieces end where lines do, unless a line is longer than 16 MiB. The file enters the
    ledger once the last has been read.
    """
    name, file = os.fspath(path), located(path)
    try:
        if not file.is_fifo():
            file.open("rb").close()
    except (OSError, ValueError) as cause:
        raise unreadable(name, cause) from None
    with named_errors(name):
        stream = _core.text.Stream(file)
        yield from ahead(iter(stream.read, b""))
    ledger.opened(name, stream.checksum())


def head_of(path: PathLike, size: int = 1 << 16) -> bytes:
    """The start of a file's content. Nothing for a pipe, or for what cannot be read."""
    file = located(path)
    # Whoever reads the file in earnest reports what is wrong with it.
    with suppress(OSError, ValueError, InputError):
        if file.is_file():
            return _core.text.Stream(file).head(size)
    return b""


def first_table(path: PathLike, shape: Shape, size: int = 1 << 16) -> Table | None:
    """The table in the whole lines of `head_of`, if they are text and hold one of this shape."""
    head = head_of(path, size)
    lines = head if len(head) < size else head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
    with suppress(InputError):
        return find_table(checked_text(os.fspath(path), lines), shape)
    return None


def stream_table(path: PathLike, shape: Shape, skip: int = 0) -> Iterator[Table]:
    """A table's rows as one table after another, from the line at byte `skip` of its text on.

    All have the first one's header and `sample`. Their errors give the lines of the whole file.
    """
    name, line, layout = os.fspath(path), 1, None
    for piece in pieces_of(path):
        line += piece.count(b"\n", 0, skip)
        text, skip = checked_text(name, piece[skip:], line), max(0, skip - len(piece))
        lines = _core.text.count_lines(text.data)
        if not lines and len(piece) > _core.text.LONGEST_LINE:
            raise too_long(text, 0)
        if layout is not None:
            yield TextTable(text, layout, shape)
        elif text.has_data:
            first = text_table(text, shape)
            layout = replace(first.layout, offset=0)
            yield first
        line += lines
    if layout is None:
        raise InputError(f"{name}: the file has no rows of data.")
