"""Reads a genome's sequence from FASTA or 2bit, a block at a time."""

import io
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import xxhash
from xopen import xopen

from epiarbor import _core
from epiarbor.io.sequence.twobit import SIGNATURES, two_bit_blocks
from epiarbor.io.tables.text import PathLike, Source, unreadable
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

_BLOCK_BYTES = 1 << 20
_MAX_HEADER_BYTES = 1 << 20
_BASES = b"ACGTUNRYKMSWBDHVX"
_IGNORED = b"\n\t \xef\xbb\xbf"
_ALLOWED = _BASES + _BASES.lower() + _IGNORED
_UPPER = bytes(code if code in _BASES else 0 for code in bytes(range(256)).upper())

Block = tuple[str, int, bytes]
"""A chromosome, a 0-based start, and the bases from there in capitals."""


class _Hashed(io.RawIOBase):
    """Takes a file's checksum as it is read, so that it may be a pipe."""

    def __init__(self, file: io.FileIO) -> None:
        self._file, self.digest = file, xxhash.xxh128()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer) or 0
        self.digest.update(buffer[:count])
        return count


def read_sequence(path: PathLike, take: Callable[[Block], None]) -> tuple[dict[str, int], Source]:
    """Hands each block to `take`, and returns each chromosome's length."""
    name, lengths = os.fspath(path), dict[str, int]()
    try:
        file = located(name).open("rb", buffering=0)
    except (OSError, ValueError) as cause:
        raise unreadable(name, cause) from None
    with file:
        hashed = _Hashed(file)
        stream = io.BufferedReader(hashed)
        is_two_bit = stream.peek(4)[:4] in SIGNATURES
        for block in (two_bit_blocks if is_two_bit else _fasta_blocks)(name, stream):
            chromosome, start, bases = block
            if start != lengths.get(chromosome, 0):
                raise InputError(f"{name}: holds two sequences named {chromosome!r}.")
            lengths[chromosome] = start + len(bases)
            take(block)
        while is_two_bit and stream.read(_BLOCK_BYTES):
            pass
    if not lengths:
        raise InputError(f"{name}: holds no sequence. Give a FASTA or 2bit file.")
    return lengths, Source.opened(name, hashed.digest.hexdigest())


def _chunks(name: str, stream: BinaryIO) -> Iterator[bytes]:
    """The text, with `\\n` line ends, in pieces that cut no header."""
    try:
        with xopen(stream, "rb", threads=0) as text:
            while chunk := text.read(_BLOCK_BYTES):
                if chunk.rfind(b">") > chunk.rfind(b"\n") or chunk.endswith(b"\r"):
                    chunk += text.readline(_MAX_HEADER_BYTES)
                yield (
                    chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk
                )
    except MemoryError:
        raise
    except Exception as cause:  # Each decompressor has error types of its own.
        raise InputError(f"{name}: the file is cut short or damaged ({cause}).") from None


def _fasta_blocks(name: str, stream: BinaryIO) -> Iterator[Block]:
    chromosome, start, line = None, 0, 1
    for chunk in _chunks(name, stream):
        offset = 0
        while offset < len(chunk):
            if chunk.startswith(b">", offset):
                end = chunk.find(b"\n", offset) % (len(chunk) + 1)
                words = chunk[offset + 1 : end].decode(errors="replace").split()
                chromosome, start, offset = words[0] if words else "", 0, end
            end = chunk.find(b">", offset) % (len(chunk) + 1)
            body, offset = chunk[offset:end], end
            bases = body.translate(_UPPER, _IGNORED)
            if b"\0" in bases or (bases and chromosome is None):
                wrong = 0 if chromosome is None else len(body) - len(body.lstrip(_ALLOWED))
                line += body.count(b"\n", 0, wrong)
                raise InputError(
                    f"{name}, line {line}: is not DNA under a `>name` line. Give FASTA or 2bit."
                )
            line += _core.text.count_bytes(body, b"\n")[0]
            if bases and chromosome is not None:
                yield chromosome, start, bases
                start += len(bases)
