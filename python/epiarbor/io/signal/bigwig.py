"""Reads and writes bigWig files: exact values, never zoom levels."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.io.tables.bbi import reported_as_damage
from epiarbor.io.tables.text import PathLike, recorded_meanwhile
from epiarbor.runtime.arrays import Floats, Floats32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

MAX_LENGTH = (1 << 32) - 1


class BigWig:
    """A bigWig file. Its chromosomes are read in parallel, without the GIL."""

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        with reported_as_damage(self.name, "bigWig"):
            self._file = _core.bbi.BigWig(located(self.name))
            chromosomes = self._file.chromosomes()
            self.lengths = dict(chromosomes)
            if len(self.lengths) < len(chromosomes):
                raise InputError("it lists a chromosome twice")

    def intervals(self) -> pl.DataFrame:
        """All records, as `chrom`, `start`, `end` and `value`."""
        with recorded_meanwhile(self.name), reported_as_damage(self.name, "bigWig"):
            records = dict(zip(self.lengths, self._file.records(), strict=True))
        names = sorted(self.lengths)
        types = {"start": np.int64, "end": np.int64, "value": np.float64}
        columns = {
            key: np.concatenate([np.empty(0, kind), *(records[name][field] for name in names)])
            for field, (key, kind) in enumerate(types.items())
        }
        codes = np.repeat(np.arange(len(names)), [len(records[name][0]) for name in names])
        chrom = pl.Series(names, dtype=pl.Enum(names)).gather(codes)
        return pl.DataFrame({"chrom": chrom} | columns)

    def values(self) -> pl.Series:
        """The values of all records, in single precision."""
        with reported_as_damage(self.name, "bigWig"):
            parts = [values for _, _, values in self._file.records()]
        return pl.Series(np.concatenate([np.empty(0, np.float32), *parts]))

    def binned(self, bin_size: int, missing: Sequence[float]) -> "_core.bbi.Binned":
        """Sums by bin, for one chromosome after another in the order of `lengths`."""
        with reported_as_damage(self.name, "bigWig"):
            return self._file.binned(bin_size, missing)

    def region_sums(self, regions: pl.DataFrame) -> tuple[Floats, Floats]:
        """Each region's sum of value times bases, and its bases that have a value.

        The regions are sorted by `code`, their chromosome's place in `lengths`, and by `start`.
        """
        firsts = np.searchsorted(regions["code"].to_numpy(), np.arange(len(self.lengths) + 1))
        spans = regions["start"].to_numpy(), regions["end"].to_numpy()
        with recorded_meanwhile(self.name), reported_as_damage(self.name, "bigWig"):
            return self._file.region_sums(firsts.tolist(), spans)


class BigWigWriter:
    """Writes tracks that share their bins.

    The bins are `chrom`, `start` and `end`, with each chromosome's together and in order. A
    chromosome is as long as `lengths` says, or else as its last bin reaches.
    """

    def __init__(self, bins: pl.DataFrame, lengths: Mapping[str, int]) -> None:
        starts, ends = bins["start"].to_numpy(), bins["end"].to_numpy().copy()
        if ends.max() > MAX_LENGTH:
            raise InputError(f"a bigWig's chromosomes end by {MAX_LENGTH:,}.")
        self._chromosomes = []
        first = 0
        for count, name in bins["chrom"].rle().struct.unnest().rows():
            stop = first + count
            length = lengths.get(name, 0)
            if length <= starts[stop - 1]:
                length = int(ends[stop - 1])
            # The last bin of a grid may reach past its chromosome.
            ends[stop - 1] = min(ends[stop - 1], length)
            self._chromosomes.append((name, length, first, stop))
            first = stop
        self._chromosomes.sort()
        self._bins = starts.astype(np.uint32), ends.astype(np.uint32)

    def write(self, values: Floats32, path: Path) -> None:
        """Bins without a finite value are left out, and at least one must remain."""
        path.write_bytes(_core.bbi.encode_bigwig(self._chromosomes, self._bins, values))
