"""What the states leave out: the bins that they do not describe, and the variance."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks, cell_type_means
from epiarbor.runtime.arrays import Bools, Floats, Ints, Ints32
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.hmm.naming import least_difference
from epiarbor.timing.replicates import cell_type_columns, replicate_noise

_ROWS_AT_ONCE = 1 << 14
_SAMPLED_BINS = 50_000


@dataclass(frozen=True)
class Misfit:
    """How far the bins lie from their states."""

    described: Bools
    """Whether every cell type is within `limit` of the mean that the bin's state gives it."""
    limit: float
    least_difference: float
    """The limit for a single cell type."""
    regions: pl.DataFrame
    """The stretches that are not described, each with its furthest cell type."""
    differences: pl.DataFrame
    """For each two cell types, the share of the variance of their difference that is explained."""
    explained: dict[str, float | None]
    """That share for the `mean` of the cell types, and for all their `differences` together."""


def measure_misfit(model: StateModel, tracks: Tracks, path: Ints32) -> Misfit:
    """Holds each cell type's timing in each bin against its mean in the bin's state."""
    scaled = model.on_timing_scale(tracks)
    noise, cell_types = model.noise or replicate_noise(scaled), cell_type_columns(tracks)
    limit = least_difference(noise, len(cell_types))
    expected = model.timing[:, model.columns_of(tracks.names)]

    def residuals(rows: slice | Ints) -> Floats:
        return cell_type_means(scaled.values[rows] - expected[path[rows] - 1], cell_types)

    furthest, departure = np.empty(len(path), np.int64), np.empty(len(path))
    for first in range(0, len(path), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        block = np.nan_to_num(residuals(rows))
        furthest[rows] = np.abs(block).argmax(axis=1)
        departure[rows] = block[np.arange(len(block)), furthest[rows]]
    described, unit = np.abs(departure) <= limit, model.timing_unit
    names = pl.Series(list(cell_types))
    bins = tracks.bins.with_columns(cell_type=names.gather(furthest), departure=unit * departure)

    sample = tracks.sampled_rows(_SAMPLED_BINS)
    timing, left = cell_type_means(scaled.values[sample], cell_types), residuals(sample)
    one, other = np.triu_indices(len(names), 1)
    before, after = (_difference_variances(each)[one, other] for each in (timing, left))
    differences = pl.DataFrame(
        {
            "cell_type": names.gather(one),
            "other": names.gather(other),
            "sd": unit * np.sqrt(before),
            "explained": pl.Series(1 - after / np.where(before > 0, before, np.nan)).fill_nan(None),
        }
    )
    measured = ~np.isnan(timing).all(axis=1)
    of_mean = [np.nanmean(each[measured], axis=1).var() for each in (timing, left)]
    explained = {"mean": _share(*of_mean), "differences": _share(before.sum(), after.sum())}
    return Misfit(
        described,
        unit * limit,
        unit * least_difference(noise),
        _regions(bins.filter(~described)),
        differences,
        explained,
    )


def _share(before: float, after: float) -> float | None:
    return float(1 - after / before) if before > 0 else None


def _difference_variances(values: Floats) -> Floats:
    """The variance of each column less each other, where both have a value."""
    present, filled = (~np.isnan(values)).astype(np.float64), np.nan_to_num(values)
    counts = np.maximum(present.T @ present, 1)
    sums, squares = filled.T @ present, (filled**2).T @ present
    mean_squares = (squares + squares.T - 2 * filled.T @ filled) / counts
    # Rounded, because the last bits of a matrix product can depend on the thread count.
    return np.asarray(np.maximum(mean_squares - ((sums - sums.T) / counts) ** 2, 0).round(8))


def _regions(bins: pl.DataFrame) -> pl.DataFrame:
    """Joins bins that touch, and keeps the largest departure of each region."""
    opens = (pl.col("chrom") != pl.col("chrom").shift()) | (
        pl.col("start") != pl.col("end").shift()
    )
    largest = pl.col("departure").abs().arg_max()
    regions = bins.group_by(opens.fill_null(True).cum_sum().alias("region"), maintain_order=True)
    return regions.agg(
        pl.col("chrom").first().cast(pl.String),
        pl.col("start").first(),
        pl.col("end").last(),
        pl.col("cell_type", "departure").get(largest),
    ).drop("region")
