"""Reads and writes bigWig files: exact values, never zoom levels."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.io.tables.bbi import BIGWIG_MAGIC, reported_as_damage
from epiarbor.io.tables.text import PathLike, Source
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

MAX_LENGTH = (1 << 32) - 1


def is_bigwig(path: PathLike) -> bool:
    """Whether this is a file, not a pipe, that starts as a bigWig does."""
    path = located(path)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) in BIGWIG_MAGIC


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

    def checksum(self) -> Source:
        return Source.of_file(self.name)

    def intervals(self) -> pl.DataFrame:
        """All records, as `chrom`, `start`, `end` and `value`."""
        with reported_as_damage(self.name, "bigWig"):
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
        with reported_as_damage(self.name, "bigWig"):
            return self._file.region_sums(firsts.tolist(), spans)


def write_bigwig(
    intervals: pl.DataFrame, path: Path, lengths: Mapping[str, int] | None = None
) -> None:
    """Writes `chrom`, `start`, `end` and `value` of intervals that do not overlap.

    Rows without a finite value are left out, and at least one must remain. A chromosome is as
    long as `lengths` says, or else as its last interval reaches.
    """
    rows = intervals.select("chrom", "start", "end", "value")
    ends = dict(rows.group_by("chrom").agg(pl.col("end").max()).rows())
    sizes = {name: max(end, (lengths or {}).get(name, 0)) for name, end in ends.items()}
    if max(sizes.values(), default=0) > MAX_LENGTH:
        raise InputError(f"{path.name}: a bigWig's chromosomes end by {MAX_LENGTH:,}.")
    rows = rows.cast({"start": pl.UInt32, "end": pl.UInt32, "value": pl.Float32})
    rows = rows.filter(pl.col("value").is_finite())
    unordered = rows.partition_by("chrom", as_dict=True, include_key=False)
    parts = {key: unordered[key].sort("start") for key in sorted(unordered)}
    chromosomes = [(name, sizes[name]) for (name,) in parts]
    records = [
        (part["start"].to_numpy(), part["end"].to_numpy(), part["value"].to_numpy())
        for part in parts.values()
    ]
    _core.bbi.write_bigwig(path, chromosomes, records)
