"""Turns a file into lines of UTF-8. Every reader starts here."""

import codecs
import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import polars as pl
import xxhash
from xopen import xopen

from epiarbor.io.tables.bbi import BIGBED_MAGIC, bigbed_text
from epiarbor.runtime import forking, ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

PathLike = str | os.PathLike[str]

MAX_BYTES = 4 << 30
_CHUNK_BYTES = 64 << 20
_CHECKSUM_BYTES = 1 << 18

# Blank rows (a spreadsheet pads them with separators), comments and genome-browser settings.
NOT_DATA = (
    r'^[\s,;"]*$|^\s*"?#|^track\s*$|^"?track\s+\w+='
    r"|^browser\s+(position|hide|dense|pack|squish|full)\b"
)


@dataclass(frozen=True)
class Source:
    """An input file, as a result records it."""

    name: str
    xxh128: str
    """The checksum of the file as stored, as `xxh128sum` prints it."""

    @classmethod
    def of_file(cls, name: str) -> "Source":
        """The record of a file that is too large to read at once."""
        return cls.opened(name, file_checksum(located(name)))

    @classmethod
    def opened(cls, name: str, xxh128: str) -> "Source":
        """The record of a file that was just read, which also goes into the ledger."""
        ledger.opened(name, xxh128)
        return cls(name, xxh128)


def file_checksum(path: Path) -> str:
    """A file's checksum, as `xxh128sum` prints it."""
    digest, buffer = xxhash.xxh128(), memoryview(bytearray(_CHECKSUM_BYTES))
    with path.open("rb") as file:
        while size := file.readinto(buffer):
            digest.update(buffer[:size])
    return digest.hexdigest()


@dataclass(frozen=True)
class Text:
    """A file's content as UTF-8 with `\\n` line ends."""

    source: Source
    data: bytes = field(repr=False)

    def lines(self, offset: int = 0, also: str | None = None) -> pl.DataFrame:
        """The lines from a byte offset on that hold data: `line` (from 1) and `text`.

        A line that matches `also` holds data even if it looks like a comment.
        """
        first = self.data.count(b"\n", 0, offset) + 1
        lines: pl.Series = pl.Series("text", [self.data[offset:].decode()]).str.split("\n")[0]
        # Files joined by `cat` keep their byte-order marks.
        numbered = lines.str.strip_prefix("\ufeff").to_frame("text").with_row_index("line", first)
        is_data = ~pl.col("text").str.contains(NOT_DATA)
        if also is not None:
            is_data |= pl.col("text").str.contains(also)
        return numbered.filter(is_data)

    def error(self, line: int, cause: str) -> InputError:
        """An error about one line."""
        return InputError(f"{self.source.name}, line {line}: {cause}")


def read_bytes(path: PathLike) -> tuple[Source, bytes]:
    """A file's bytes as stored. It is read once, so it may be a pipe."""
    name = os.fspath(path)
    forking.before_polars()
    try:
        with located(name).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            stored = _read_within(lambda: MAX_BYTES, file, name, size)
    except InputError:
        raise
    except (OSError, ValueError) as cause:
        raise unreadable(name, cause) from None
    return Source.opened(name, xxhash.xxh128_hexdigest(stored)), stored


def unreadable(name: str, cause: OSError | ValueError) -> InputError:
    """The error for a path that cannot be opened or read."""
    reason, cure = getattr(cause, "strerror", None) or cause, ""
    if os.path.isdir(name):
        cure = f" Name the files in it, as in {os.path.join(name, '*')}."
    elif re.search(r"\b(https?|ftp|s3|gs):[/\\]", name):
        cure = " Download it first."
    return InputError(f"{name}: cannot be read ({reason}).{cure}")


def _read_within(
    limit: Callable[[], int],
    stream: BinaryIO,
    name: str,
    expected: int = 0,
    thinned: Callable[[bytes], bytes] = bytes,
) -> bytes:
    chunks, size = list[bytes](), 0
    wanted = expected + 1 if expected else _CHUNK_BYTES
    while max(size, expected) <= limit():
        chunk = stream.read(wanted)
        if not chunk:
            return b"".join(chunks)
        # A short read was most likely the last, so no room is made for another.
        wanted = _CHUNK_BYTES if len(chunk) == wanted else 1
        chunks.append(thinned(chunk))
        size += len(chunk)
    raise InputError(
        f"{name}: holds over {limit() >> 20:,} MiB, which is the limit for such a file. "
        "Keep only the rows and columns that you need."
    )


def read_text(path: PathLike, thinned: Callable[[bytes], bytes] = bytes) -> Text:
    """Reads a text file, plain or compressed, a bigBed file, or an `.xlsx` file's first sheet.

    `thinned` can drop text as it is decompressed. It gets pieces that may end in mid-line.
    """
    source, stored = read_bytes(path)
    if not stored:
        raise InputError(f"{source.name}: the file is empty.")
    if stored.startswith(BIGBED_MAGIC):
        data = bigbed_text(source.name, stored, MAX_BYTES)
    elif source.name.lower().endswith(".xlsx"):
        data = _workbook_text(source.name, stored)
    else:
        data = _decompressed(thinned, source.name, stored).removeprefix(codecs.BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = Text(source, data)
    _check_is_text(text)
    return text


def _decompressed(thinned: Callable[[bytes], bytes], name: str, stored: bytes) -> bytes:
    packed = io.BytesIO(stored)

    def limit() -> int:
        # Genomic text packs about fivefold, so what packs a hundredfold is stopped early.
        return min(MAX_BYTES, max(256 << 20, 100 * packed.tell()))

    try:
        with xopen(packed, "rb", threads=0) as stream:
            return _read_within(limit, stream, name, thinned=thinned)
    except (InputError, MemoryError):
        raise
    except Exception as cause:  # Each decompressor has error types of its own.
        raise InputError(
            f"{name}: the compressed file is cut short or damaged ({cause}). Fetch it again."
        ) from None


def _with_all_digits(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's text of a number has nine decimals, so that of a small p-value is 0."""
    texts, numbers = texts.cast(pl.String), numbers.cast(pl.Float64)
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, texts)


def _workbook_text(name: str, stored: bytes) -> bytes:
    import fastexcel

    try:
        book = fastexcel.read_excel(stored)
        texts, numbers = (
            book.load_sheet(0, header_row=None, skip_rows=0, dtypes=kind).to_polars()
            for kind in ("string", "float")
        )
    except fastexcel.FastExcelError:
        raise InputError(f"{name}: is not an Excel workbook, or is damaged.") from None
    cells = pl.DataFrame(list(map(_with_all_digits, texts, numbers)))
    cells = cells.select(pl.all().str.replace_all(r"[\r\n]+", " "))
    return cells.write_csv(separator="\t", include_header=False).encode()


def _check_is_text(text: Text) -> None:
    data = text.data
    offset = data.find(b"\0")
    if offset < 0 and not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError as cause:
            offset = cause.start
    if offset >= 0:
        line = data.count(b"\n", 0, offset) + 1
        raise text.error(line, "is not UTF-8 text. Save the file as UTF-8.")
    if data[:200].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise text.error(1, "this is a web page, not data. Did the download fail?")
