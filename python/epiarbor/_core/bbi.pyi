from collections.abc import Sequence
from pathlib import Path

from epiarbor.runtime.arrays import Floats, Floats32, Ints, UInts32

_Records = tuple[UInts32, UInts32, Floats32]
_Spans = tuple[Ints, Ints]

class Binned:
    totals: Floats
    bases: Floats
    records: int
    used: int
    infinite: int
    reaches: list[int]
    first_widths: list[int]
    lowest: float
    highest: float

class BigWig:
    def __init__(self, path: Path) -> None: ...
    def chromosomes(self) -> list[tuple[str, int]]: ...
    def records(self) -> list[_Records]: ...
    def binned(self, size: int, missing: Sequence[float]) -> Binned: ...
    def region_sums(self, firsts: Sequence[int], regions: _Spans) -> tuple[Floats, Floats]: ...

def region_sums(intervals: _Spans, values: Floats, regions: _Spans) -> tuple[Floats, Floats]: ...
def bigbed_text(stored: bytes, limit: int) -> bytes: ...
def encode_bigwig(
    chromosomes: Sequence[tuple[str, int, int, int]],
    bins: tuple[UInts32, UInts32],
    values: Floats32,
) -> bytes: ...
