"""The counts that BAM and fragments files add to: in given regions, or else in tiles."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import chromosome_key, sort_key
from epiarbor.genome.overlaps import as_enum
from epiarbor.io.tables.cells import labels_of
from epiarbor.runtime.arrays import Floats32, Ints, UInts32
from epiarbor.runtime.errors import InputError

TILE = 500
MAX_SUM_BYTES = 16 << 30


class Counter:
    """Samples by regions or tiles. All spellings of a chromosome share one number."""

    def __init__(
        self, samples: int, regions: pl.DataFrame | int = TILE, at_centres: bool = False
    ) -> None:
        """`regions` may be the width of tiles. With `at_centres`, regions count as tiles do."""
        self._samples, self._regions = samples, regions
        self._numbers: dict[str, int] = {}
        self._spellings: list[str] = []
        if isinstance(regions, int):
            self.kernel = _core.counting.Counter.in_tiles(regions, samples, MAX_SUM_BYTES)
        else:
            check_size(samples, regions.height)
            self.kernel = _core.counting.Counter.in_regions(
                self.numbered(regions), samples, at_centres
            )

    def numbers_of(self, chromosomes: Iterable[str]) -> list[int]:
        numbers = []
        for name in chromosomes:
            numbers.append(self._numbers.setdefault(chromosome_key(name), len(self._numbers)))
            if numbers[-1] == len(self._spellings):
                self._spellings.append(name)
        return numbers

    def numbered(self, intervals: pl.DataFrame) -> tuple[UInts32, Ints, Ints]:
        """A frame of `chrom`, `start` and `end` as the kernel takes it."""
        chrom = as_enum(intervals["chrom"])
        numbers = np.array(self.numbers_of(labels_of(chrom)), np.uint32)
        starts, ends = (intervals[side].cast(pl.Int64).to_numpy() for side in ("start", "end"))
        return numbers.take(chrom.to_physical().to_numpy()), starts, ends

    def finish(self) -> tuple[pl.DataFrame, Floats32]:
        """The regions, or the tiles that have a count, and samples by those."""
        if not isinstance(self._regions, int):
            return self._regions, self.kernel.finish([0])[2].reshape(self._samples, -1)
        names = self._spellings
        order = sorted(range(len(names)), key=lambda number: sort_key(names[number]))
        numbers, tiles, sums = self.kernel.finish(order)
        chrom = pl.Series(names, dtype=pl.String).gather(numbers)
        starts = tiles.view(np.int64) * self._regions
        regions = pl.DataFrame({"chrom": chrom, "start": starts, "end": starts + self._regions})
        return regions, sums.reshape(self._samples, -1)


def check_size(samples: int, regions: int) -> None:
    """Refuses sums that would not fit a workstation's memory."""
    if samples * regions * 4 > MAX_SUM_BYTES:
        raise InputError(
            f"{samples:,} samples by {regions:,} regions would take {samples * regions >> 28} GiB, "
            f"past the limit of {MAX_SUM_BYTES >> 30}. Use fewer samples or regions."
        )
