"""Reads text that is too large to hold, in pieces of whole lines."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

import xxhash
from xopen import xopen

from epiarbor.io.tables.text import PathLike, Source, unreadable
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

LONGEST_LINE = 1 << 16
_PIECE_BYTES = 1 << 20
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BGZF_MARK = slice(10, 16)


class _Checksummed(io.RawIOBase):
    """A file that notes its checksum and its two ends as it is read, so it may be a pipe."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.digest = file, xxhash.xxh128()
        self.head, self.tail = b"", b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        piece = self._file.read(len(view))
        view[: len(piece)] = piece
        self.digest.update(piece)
        self.head = self.head or piece[: len(_BGZF_END)]
        self.tail = (self.tail + piece[-len(_BGZF_END) :])[-len(_BGZF_END) :]
        return len(piece)


def pieces_of(path: PathLike) -> Iterator[bytes]:
    """A plain or compressed file's text. A file that is read to its end goes into the ledger."""
    name = os.fspath(path)
    try:
        file = located(name).open("rb")
    except (OSError, ValueError) as cause:
        raise unreadable(name, cause) from None
    stored = _Checksummed(file)
    try:
        with file, xopen(io.BufferedReader(stored), "rb", threads=0) as stream:
            while piece := stream.read(_PIECE_BYTES):
                rest = stream.readline(LONGEST_LINE)
                if len(rest) == LONGEST_LINE:
                    raise InputError(
                        f"{name}: has a line past the limit of {LONGEST_LINE:,} bytes."
                    )
                yield piece + rest
    except (InputError, MemoryError):
        raise
    except Exception as cause:  # Each decompressor has error types of its own.
        raise InputError(f"{name}: is cut short or damaged ({cause}). Fetch it again.") from None
    # Any run of whole blocks is valid gzip, so only its last, empty block shows bgzip complete.
    if stored.head[_BGZF_MARK] == _BGZF_END[_BGZF_MARK] and stored.tail != _BGZF_END:
        raise InputError(f"{name}: lacks bgzip's last block, so it is cut short. Fetch it again.")
    Source.opened(name, stored.digest.hexdigest())


def head_of(path: PathLike) -> bytes:
    """The start of a file's content. Nothing for a pipe, or for what cannot be read."""
    file = located(os.fspath(path))
    # Whoever reads the file in earnest reports what is wrong with it.
    with suppress(Exception):
        if file.is_file():
            with file.open("rb") as stored, xopen(stored, "rb", threads=0) as stream:
                return stream.read(LONGEST_LINE)
    return b""
