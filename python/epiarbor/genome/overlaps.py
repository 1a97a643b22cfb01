"""Overlaps between frames of `chrom`, `start` and `end`, in any spelling and any order."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import codes_in, unify
from epiarbor.runtime.arrays import Ints
from epiarbor.runtime.errors import InputError

Spans = tuple[Ints, Ints]
"""Starts and ends on an axis that holds one chromosome after another."""

CHROMOSOME_STRIDE = 1 << 40
MAX_CHROMOSOMES = (1 << 63) // CHROMOSOME_STRIDE - 2


def as_enum(names: pl.Series) -> pl.Series:
    """A column of names as an Enum, which it may be already."""
    if isinstance(names.dtype, pl.Enum):
        return names
    names = names.cast(pl.String)
    return names.cast(pl.Enum(names.unique().drop_nulls().sort()))


def chromosome_names(frame: pl.DataFrame) -> list[str]:
    """The chromosomes that have a row in the frame."""
    return frame["chrom"].unique().cast(pl.String).sort().to_list()


def chromosome_codes(frame: pl.DataFrame, chromosomes: Sequence[str]) -> Ints:
    """Where each row's chromosome stands in `chromosomes`, or -1."""
    chrom = as_enum(frame["chrom"])
    assert isinstance(chrom.dtype, pl.Enum)
    codes = np.array(codes_in(chromosomes, chrom.dtype.categories), np.int64)
    rows: Ints = codes.take(chrom.to_physical().to_numpy())
    return rows


def with_one_spelling(frame: pl.DataFrame) -> pl.DataFrame:
    """With `chrom` as an Enum in genome order, which has each chromosome once."""
    names = unify([chromosome_names(frame)])
    chromosomes = pl.Series(names, dtype=pl.Enum(names))
    return frame.with_columns(chrom=chromosomes.gather(chromosome_codes(frame, names)))


def on_axis(frame: pl.DataFrame, chromosomes: Sequence[str]) -> Spans:
    """The rows on the axis of these chromosomes. Rows of any other lie before the first."""
    if len(chromosomes) > MAX_CHROMOSOMES:
        raise InputError(f"there are more than {MAX_CHROMOSOMES:,} chromosomes, the limit.")
    origins = chromosome_codes(frame, chromosomes)
    origins += 1
    origins *= CHROMOSOME_STRIDE
    starts, ends = (frame[name].cast(pl.Int64).to_numpy() for name in ("start", "end"))
    return origins + starts, np.add(origins, ends, out=origins)


def covered_bases(intervals: pl.DataFrame, regions: pl.DataFrame) -> Ints:
    """The bases of each interval that the regions cover. No base counts twice."""
    chromosomes = chromosome_names(regions)
    return _core.overlaps.covered_bases(
        on_axis(intervals, chromosomes), on_axis(regions, chromosomes)
    )
