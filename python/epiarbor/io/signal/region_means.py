"""The mean signal of tracks in given regions."""

from functools import partial

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.genome.overlaps import chromosome_codes, chromosome_names, on_axis
from epiarbor.io.sheets import Sheet
from epiarbor.io.signal.bigwig import BigWig
from epiarbor.io.signal.files import SignalFile
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import spread_reading


def track_means(sheet: Sheet, regions: pl.DataFrame) -> Floats32:
    """Samples by regions: the mean over all bases, where one without a value counts as 0."""
    tracks = zip(sheet.samples["sample"], sheet.inputs, sheet.column("column"), strict=True)
    return np.stack(spread_reading(partial(_means, regions), list(tracks), "Reading signal"))


def _means(regions: pl.DataFrame, track: tuple[str, TableLike, str | None]) -> Floats32:
    """Of a bigWig, bedGraph, wig or table, in regions that may overlap and be in any order."""
    sample, given, column = track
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
    check_one_genome([Extent(sample, reach), Extent.of(regions, "--regions")])
    if not bases.any():
        raise InputError(f"--regions: {sample} has no signal in any region. Use --drop {sample}.")
    return np.asarray(totals / np.maximum(ends - starts, 1), np.float32)
