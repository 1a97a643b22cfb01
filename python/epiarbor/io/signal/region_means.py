"""Sums one track over given regions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.overlaps import chromosome_codes, chromosome_names, on_axis
from epiarbor.io.signal.bigwig import BigWig
from epiarbor.io.signal.files import SignalFile
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats


@dataclass(frozen=True)
class RegionSignal:
    """A track in each region, in the regions' order."""

    totals: Floats
    """The sum of value times bases."""
    bases: Floats
    """The bases that have a value."""
    widths: Floats
    ends: dict[str, int]
    """The lengths of a bigWig's chromosomes, or else how far the rows reach on each."""

    @property
    def means(self) -> Floats:
        """The mean over all bases. One without a value counts as 0, as in a track of coverage."""
        return self.totals / np.maximum(self.widths, 1)


def signal_in_regions(
    given: TableLike, regions: pl.DataFrame, column: str | None = None
) -> RegionSignal:
    """Sums a bigWig, bedGraph, wig or table over regions, which may overlap and be in any order."""
    file = SignalFile(given)
    starts, ends = (regions[name].cast(pl.Int64).to_numpy() for name in ("start", "end"))
    totals, bases = np.zeros(regions.height), np.zeros(regions.height)
    if isinstance(file.content, BigWig):
        reach = file.content.lengths
        codes = chromosome_codes(regions, list(reach))
        order = np.lexsort((starts, codes))
        order = order[codes[order] >= 0]
        known = pl.DataFrame({"code": codes[order], "start": starts[order], "end": ends[order]})
        totals[order], bases[order] = file.content.region_sums(known)
        ledger.read_as(file.name, "bigWig", None)
    else:
        rows = file.track(column)
        reach = dict(rows.group_by("chrom", maintain_order=True).agg(pl.col("end").max()).rows())
        chromosomes = chromosome_names(rows)
        row_starts, row_ends = on_axis(rows, chromosomes)
        by_start = np.argsort(row_starts, kind="stable")
        starts_on_axis, ends_on_axis = on_axis(regions, chromosomes)
        order = np.argsort(starts_on_axis, kind="stable")
        totals[order], bases[order] = _core.bbi.region_sums(
            (row_starts[by_start], row_ends[by_start]),
            rows["value"].to_numpy()[by_start],
            (starts_on_axis[order], ends_on_axis[order]),
        )
    return RegionSignal(totals, bases, (ends - starts).astype(np.float64), reach)
