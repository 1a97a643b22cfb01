"""Turns a file into lines of UTF-8. Every reader starts here."""

import codecs
import hashlib
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import xxhash

from epiarbor import _core
from epiarbor.io.tables.bbi import BIGBED_MAGIC, reported_as_damage
from epiarbor.io.tables.workbooks import workbook_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import ahead, located, meanwhile

PathLike = str | os.PathLike[str]

MAX_BYTES = 4 << 30
_PIPE_BYTES = 1 << 16
_HEAD_BYTES = 1 << 15


def recorded_meanwhile(name: str) -> AbstractContextManager[None]:
    """Enters a large file in the ledger, with a checksum that is taken while the block reads it."""
    return meanwhile(lambda: ledger.opened(name, file_checksum(located(name))))


def file_checksum(path: Path) -> str:
    """A file's checksum, as `xxh128sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh128).hexdigest()


@dataclass(frozen=True)
class Text:
    """A file's content, or whole lines of it, as UTF-8 with `\\n` line ends."""

    name: str
    data: bytes = field(repr=False)
    first_line: int = 1

    def lines(self, offset: int = 0) -> pl.DataFrame:
        """The lines from a byte offset on that hold data: `line` (from 1) and `text`.

        Blank rows, comments and the settings of genome browsers hold none.
        """
        numbers, lines = _core.text.data_lines(self.data, offset)
        return pl.DataFrame({"line": numbers + self.line_at(offset), "text": pl.Series(lines)})

    @property
    def head(self) -> "Text":
        """The first whole lines. A search of these turns away a large file of another layout."""
        end = self.data.rfind(b"\n", 0, _HEAD_BYTES) + 1
        return self if len(self.data) <= _HEAD_BYTES else Text(self.name, self.data[:end])

    @property
    def has_data(self) -> bool:
        """Whether any line holds data."""
        return any(_core.text.holds_data(line.decode()) for line in io.BytesIO(self.data))

    def line_at(self, offset: int) -> int:
        """The number of the line that holds this byte."""
        return self.first_line + self.data.count(b"\n", 0, offset)

    def error(self, line: int, cause: str) -> InputError:
        """An error about one line."""
        return InputError(f"{self.name}, line {line}: {cause}")


def stored_bytes(path: PathLike) -> bytes:
    """A file's bytes as stored. It is read once, so it may be a pipe."""
    name, parts = os.fspath(path), list[bytes]()
    try:
        with located(name).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            while size <= MAX_BYTES and (part := file.read(_PIPE_BYTES if parts else size + 1)):
                size = size + len(part) if parts else len(part)
                parts.append(part)
    except InputError:
        raise
    except (OSError, ValueError) as cause:
        raise unreadable(name, cause) from None
    if size > MAX_BYTES:
        raise InputError(f"{name}: {_too_large(MAX_BYTES)}")
    stored = b"".join(parts)
    ledger.opened(name, xxhash.xxh128_hexdigest(stored))
    return stored


def unreadable(name: str, cause: OSError | ValueError) -> InputError:
    """The error for a path that cannot be opened or read."""
    reason, cure = getattr(cause, "strerror", None) or cause, ""
    if os.path.isdir(name):
        cure = f" Name the files in it, as in {os.path.join(name, '*')}."
    elif re.search(r"\b(https?|ftp|s3|gs):[/\\]", name):
        cure = " Download it first."
    return InputError(f"{name}: cannot be read ({reason}).{cure}")


def _too_large(limit: int) -> str:
    return (
        f"holds over {limit >> 20:,} MiB, which is the limit for such a file. "
        "Keep only the rows and columns that you need."
    )


def read_text(path: PathLike, thinned: Callable[[bytes], bytes] | None = None) -> Text:
    """Reads a text file, plain or compressed, a bigBed file, or an `.xlsx` file's first sheet.

    `thinned` can drop text as it is inflated, a piece at a time.
    """
    name, stored = os.fspath(path), stored_bytes(path)
    if not stored:
        raise InputError(f"{name}: the file is empty.")
    if stored.startswith(BIGBED_MAGIC):
        with reported_as_damage(name, "bigBed"):
            data = _core.bbi.bigbed_text(stored, MAX_BYTES)
    elif name.lower().endswith(".xlsx"):
        data = workbook_text(name, stored)
    else:
        at_once = None if thinned else _core.text.inflated(stored, _most_content(len(stored)))
        data = _inflated(name, stored, thinned or bytes) if at_once is None else at_once
    return checked_text(name, data)


def _most_content(stored_bytes: int) -> int:
    # Genomic text packs about fivefold, so what packs a hundredfold is stopped early.
    return min(MAX_BYTES, max(256 << 20, 100 * stored_bytes))


def _inflated(name: str, stored: bytes, thinned: Callable[[bytes], bytes]) -> bytes:
    def pieces() -> Iterator[bytes]:
        with named_errors(name):
            stream, size = _core.text.Stream(stored), 0
            for piece in iter(stream.read, b""):
                size += len(piece)
                if size > (limit := _most_content(stream.stored_bytes())):
                    raise InputError(_too_large(limit))
                yield piece

    return b"".join(map(thinned, ahead(pieces())))


@contextmanager
def named_errors(name: str, joint: str = ":") -> Iterator[None]:
    """Puts the file's name before what the Rust core finds wrong."""
    try:
        yield
    except InputError as cause:
        raise InputError(f"{name}{joint} {cause.args[0]}") from None


def checked_text(name: str, data: bytes, first_line: int = 1) -> Text:
    """Whole lines of a file as a `Text`. They are refused unless they are UTF-8."""
    is_plain = _core.text.is_plain_ascii(data)
    if not is_plain:
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = Text(name, data, first_line)
    wrong = -1 if is_plain else data.find(b"\0")
    if not is_plain and wrong < 0:
        try:
            data.decode()
        except UnicodeDecodeError as cause:
            wrong = cause.start
    if data.startswith(b"BAM\1"):
        raise InputError(
            f"{name}: is a BAM file, where a table was expected. For timing, list BAM files in a "
            "sheet, as its `early` and `late` or as its fractions."
        )
    if wrong >= 0:
        raise text.error(text.line_at(wrong), "is not UTF-8 text. Save the file as UTF-8.")
    if first_line == 1 and data[:200].lstrip().lower().startswith(
        (b"<!doctype", b"<html", b"<?xml")
    ):
        raise text.error(1, "this is a web page, not data. Did the download fail?")
    return text
