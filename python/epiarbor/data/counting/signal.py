"""The mean signal of bigWig or bedGraph files in given regions."""

from functools import partial

import numpy as np
import polars as pl

from epiarbor.data.counting.kinds import interpreted
from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import ValueKind
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.io.sheets import Sheet
from epiarbor.io.signal.region_means import signal_in_regions
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import spread_reading


def signal_means(sheet: Sheet, regions: pl.DataFrame, stated: ValueKind | None) -> Counts:
    """Each track's mean over all bases of each region. A base without a value counts as 0."""
    tracks = zip(sheet.samples["sample"], sheet.inputs, sheet.column("column"), strict=True)
    array = np.stack(spread_reading(partial(_means, regions), list(tracks), "Reading signal"))
    name = sheet.source.name if sheet.source else "the tracks"
    values, notes = interpreted(array, regions, name, stated, are_means=True)
    return Counts(sheet.samples, values, regions, name=name, notes=tuple(notes))


def _means(regions: pl.DataFrame, track: tuple[str, TableLike, str | None]) -> Floats32:
    sample, source, column = track
    signal = signal_in_regions(source, regions, column)
    extent = Extent(sample, signal.ends)
    check_one_genome([extent, Extent.of(regions, "--regions")])
    if not signal.bases.any():
        raise InputError(f"--regions: {sample} has no signal in any region. Use --drop {sample}.")
    return signal.means.astype(np.float32)
