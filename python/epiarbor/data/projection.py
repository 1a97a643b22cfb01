"""Carries values over to other regions, such as those of a saved tree."""

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.matrix_values import Values
from epiarbor.genome.overlaps import chromosome_names, on_axis
from epiarbor.runtime.arrays import Floats32


def by_names(array: Floats32, own: pl.DataFrame, wanted: pl.DataFrame) -> Floats32:
    """The column of `array` for the row of `own` that equals each row of `wanted`, or NaN."""
    numbered = own.with_row_index("row").unique(own.columns, keep="first")
    joined = wanted.join(numbered, on=own.columns, how="left", maintain_order="left")
    places = joined["row"].cast(pl.Int64).fill_null(-1).to_numpy()
    return np.where(places >= 0, array[:, places], np.float32(np.nan))


def by_coordinates(values: Values, own: pl.DataFrame, wanted: pl.DataFrame) -> Floats32:
    """As `by_names`, but a region that `own` lacks takes the mean of those that overlap it."""
    chromosomes = chromosome_names(own)
    (starts, ends), (firsts, lasts) = on_axis(own, chromosomes), on_axis(wanted, chromosomes)
    spans = pl.DataFrame({"start": starts, "end": ends})
    carried = by_names(values.array, spans, pl.DataFrame({"start": firsts, "end": lasts}))
    others = np.flatnonzero(np.isnan(carried).all(axis=0))
    if not len(others):
        return carried
    others, order = others[np.argsort(firsts[others])], np.argsort(starts)
    adds_up = values.kind in ("counts", "normalised")
    for row, numbers in zip(carried, values.array, strict=True):
        known = order[~np.isnan(numbers[order])]
        per_base = numbers / np.maximum(ends - starts, 1) if adds_up else numbers.astype(np.float64)
        sums, bases = _core.bbi.region_sums(
            (starts[known], ends[known]), per_base[known], (firsts[others], lasts[others])
        )
        means = sums / np.where(bases > 0, bases, np.nan)
        row[others] = means * (lasts - firsts)[others] if adds_up else means
    return carried
