"""Reads UCSC's 2bit format. (py2bit returns made-up bases for a file that is cut short.)"""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from epiarbor.runtime.arrays import Ints
from epiarbor.runtime.errors import InputError

SIGNATURES = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}
"""A file's first bytes, and the byte order that they announce."""

_BLOCK_BASES = 1 << 20
_UNPACKED = np.frombuffer(b"TCAG", np.uint8)[(np.arange(256)[:, None] >> [6, 4, 2, 0]) & 3]
_FOUR_BASES = np.ascontiguousarray(_UNPACKED).view(np.uint32).ravel()


class _Reader:
    """Reads forwards only, so that the file may be a pipe."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self._stream, self.position = stream, 0
        self.damaged = InputError(f"{name}: the 2bit file is cut short or damaged. Fetch it again.")
        self._order = SIGNATURES[self.take(4)]

    def take(self, count: int) -> bytes:
        # In pieces, since a damaged count may be of gigabytes.
        pieces, self.position = [], self.position + count
        while count > 0 and (piece := self._stream.read(min(count, _BLOCK_BASES))):
            pieces.append(piece)
            count -= len(piece)
        if count:
            raise self.damaged
        return b"".join(pieces)

    def numbers(self, count: int, size: int = 4) -> Ints:
        return np.frombuffer(self.take(count * size), f"{self._order}u{size}").astype(np.int64)

    def number(self, size: int = 4) -> int:
        return int(self.numbers(1, size)[0])


def two_bit_blocks(name: str, stream: BinaryIO) -> Iterator[tuple[str, int, bytes]]:
    """A chromosome, a start and the bases from there, for each block of the genome."""
    file = _Reader(name, stream)
    version, count, _ = file.numbers(3).tolist()
    if version > 1:
        raise file.damaged
    index = []
    for _ in range(count):
        chromosome = file.take(file.number(1)).decode(errors="replace")
        index.append((file.number(8 if version else 4), chromosome))
    for offset, chromosome in sorted(index):
        file.take(offset - file.position)
        length, gaps = file.numbers(2).tolist()
        gap_starts = file.numbers(gaps)
        gap_ends = gap_starts + file.numbers(gaps)
        # The soft masks, and a reserved word.
        file.take(8 * file.number() + 4)
        for start in range(0, length, _BLOCK_BASES):
            size = min(length - start, _BLOCK_BASES)
            packed = np.frombuffer(file.take((size + 3) // 4), np.uint8)
            bases = _FOUR_BASES.take(packed).view(np.uint8)
            for gap in np.flatnonzero((gap_starts < start + size) & (gap_ends > start)):
                bases[max(gap_starts[gap] - start, 0) : gap_ends[gap] - start] = ord("N")
            yield chromosome, start, bases[:size].tobytes()
