"""Runs the checks on a study's matrix, and acts on what they find."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.checks import libraries, missing, replicates
from epiarbor.data.checks.copy_number import long_offsets
from epiarbor.data.checks.findings import Findings
from epiarbor.data.checks.spike_ins import global_shift, spike_in_sizes
from epiarbor.data.levels import PSEUDOCOUNT, amounts, levels, sizes
from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.data.verdicts import SIZE_FACTOR, has_halves, trusted_types
from epiarbor.io.peaks.files import POSITION_BITS, POSITION_MASK
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_SAMPLED_REGIONS, _FEWEST_REGIONS = 20_000, 200
_CELLS_ALONG_GENOME = 8_000_000
_WIDTH_CLASSES = 20


@dataclass(frozen=True)
class Checked:
    """A matrix with the checks' verdicts, and without the libraries that have no signal."""

    matrix: PeakMatrix
    table: pl.DataFrame
    notes: list[str]
    global_shift: str | None = None
    """Why relative changes would mislead, unless the user has chosen a scale."""


def check_study(
    matrix: PeakMatrix,
    keep: Collection[str] = (),
    covariates: Sequence[str] = (),
    spike_ins: str | None = None,
) -> Checked:
    """Holds each library against the others, along the genome, and against counting noise.

    Args:
        matrix: The libraries, with their values, ranks or calls.
        keep: Samples to take as they are, whatever is found.
        covariates: Columns of the samples, whose effects are no swap.
        spike_ins: `use` to scale by them, or `ignore`. By default a shift in them is reported.
    """
    progress.step("Checking the libraries")
    found = Findings(matrix.samples, keep)
    kind = matrix.values.kind if matrix.values else None
    if kind == "timing":
        # Tracks were checked when they were prepared.
        return Checked(matrix, found.table, [])
    if matrix.n_regions >= _FEWEST_REGIONS:
        matrix = _with_missing(matrix, found)
        matrix = _with_signal(matrix, found)
        _check_labels(matrix, found, covariates)
    found.notes += _confounded(matrix.samples, covariates)
    matrix = replace(matrix, samples=found.samples.drop(SIZE_FACTOR, strict=False))
    if matrix.values is None:
        if spike_ins == "use":
            raise InputError("--spike-ins use needs counts or signal. Peaks have only ranks.")
        return Checked(matrix, found.table, found.notes)
    matrix = replace(matrix, copy_number=_copy_number(matrix, found))
    shift = None
    if spike_ins == "use":
        factors = spike_in_sizes(matrix.samples, sizes(matrix))
        matrix = replace(
            matrix, samples=matrix.samples.with_columns(pl.Series(SIZE_FACTOR, factors))
        )
    elif spike_ins is None and (shift := global_shift(matrix.samples, sizes(matrix))):
        found.notes.append(shift)
    return Checked(matrix, found.table, found.notes, shift)


def _confounded(samples: pl.DataFrame, covariates: Sequence[str]) -> list[str]:
    """Notes on the covariates that sort the cell types into sets."""
    types = samples["cell_type"].n_unique()
    return [
        f"The cell types do not vary in {column} among their libraries, so its effect cannot be "
        "measured directly, and may be part of what differs between them."
        for column in covariates
        if 1 < samples[column].drop_nulls().n_unique() < types
        and samples.select("cell_type", column).drop_nulls().n_unique() <= types
    ]


def _with_missing(matrix: PeakMatrix, found: Findings) -> PeakMatrix:
    """With NaN in place of the zeros that stand for "not counted"."""
    if matrix.values is None:
        return matrix
    values, names = matrix.values.array, np.array(matrix.names)
    above = values
    if matrix.values.kind == "logarithmic":
        above = values - np.nanmin(values, axis=1, keepdims=True)
    some = above[:, matrix.evenly_spread(_SAMPLED_REGIONS)]
    if (run := missing.separate_runs(some)) is not None:
        raise InputError(
            f"the samples fall into sets that share no region: {listed(names[run].tolist())} "
            f"against {listed(names[~run].tolist())}. Were runs with peaks of their own joined, "
            "and filled up with zeros? Count all samples in one peak set."
        )
    gaps = {}
    if matrix.spans is not None:
        codes = (matrix.spans[:, 0] >> POSITION_BITS).astype(np.int64)
        lost = missing.empty_stretches(
            above, codes, (matrix.spans[:, 0] & POSITION_MASK).astype(np.int64)
        )
        places = {
            row: {matrix.chromosomes[code] for code in np.unique(codes[lost[row]])} for row in lost
        }
        acted = found.missing(
            {matrix.names[row]: f"no reads in much of {listed(places[row])}" for row in lost},
            "There are no reads in {} on all or a long stretch of "
            f"{listed(set[str]().union(*places.values()))}. Those regions count as missing, not as "
            "closed.",
        )
        gaps = {row: lost[row] for row in lost if matrix.names[row] in acted}
    if matrix.values.kind == "counts":
        for row, is_lost in gaps.items():
            some[row, is_lost[matrix.evenly_spread(_SAMPLED_REGIONS)]] = np.nan
        types = matrix.samples["cell_type"].rank("dense").to_numpy()
        for members in missing.uncounted_sets(some, types):
            is_uncounted = ~np.logical_or.reduce(
                [values[row] > 0 for row in np.flatnonzero(members)]
            )
            acted = found.missing(
                dict.fromkeys(
                    names[members].tolist(), f"{is_uncounted.sum():,} regions not counted"
                ),
                f"{is_uncounted.mean():.0%} of the regions are exactly 0 in all of {{}}, as if "
                "their run had been counted in its own peaks. Those regions count as missing "
                "there, not as closed. Count all samples in one peak set to use them.",
            )
            for row in np.flatnonzero(np.isin(names, list(acted))).tolist():
                gaps[row] = gaps.get(row, False) | is_uncounted
    if not gaps:
        return matrix
    values = values.copy()
    for row, is_missing in gaps.items():
        values[row, is_missing] = np.nan
    return replace(matrix, values=replace(matrix.values, array=values))


def _with_signal(matrix: PeakMatrix, found: Findings) -> PeakMatrix:
    """Without the libraries that have none, and the regions that only those had."""
    are_peaks = matrix.values is None
    some, spreads = _per_width(matrix), None
    enrichments = libraries.enrichments(np.log2(some + np.float32(PSEUDOCOUNT)), are_peaks)
    if matrix.values is not None:
        # Only counts say how much one read is.
        reads = np.nanmean(matrix.values.array[:, matrix.evenly_spread(_SAMPLED_REGIONS)], axis=1)
        one_read = (matrix.values.kind == "counts") / reads.clip(1e-9)
        spreads = libraries.spreads(some, one_read)
    found.without_signal(
        {
            matrix.names[row]: f"{2 ** enrichments[row]:.1f}-fold in others' strong regions"
            for row in np.flatnonzero(libraries.are_without_signal(enrichments, spreads))
        }
    )
    if found.samples.height == len(matrix.names):
        return matrix
    if found.samples.height < 3:
        raise InputError(f"too few libraries are left for a tree. {found.notes[-1]}")
    matrix = matrix.select(found.samples["sample"])
    if not are_peaks:
        return matrix
    return matrix.where(unpack_row(np.bitwise_or.reduce(matrix.bits), matrix.n_regions))


def _per_width(matrix: PeakMatrix) -> Floats32:
    """Amounts against regions of like width, since background alone fills the wide ones."""
    regions = matrix.evenly_spread(_SAMPLED_REGIONS)
    found = amounts(matrix, regions)
    if matrix.values is not None and (widths := matrix.widths) is not None:
        bounds = np.quantile(widths[regions], np.linspace(0, 1, _WIDTH_CLASSES + 1)[1:-1])
        classes = np.searchsorted(bounds, widths[regions])
        for each in np.unique(classes):
            part = found[:, classes == each]
            means = np.nansum(part, axis=1) / np.maximum((~np.isnan(part)).sum(axis=1), 1)
            found[:, classes == each] = part / np.maximum(means, 1e-9)[:, None]
    return found


def _check_labels(matrix: PeakMatrix, found: Findings, covariates: Sequence[str]) -> None:
    """Finds swapped labels and lanes. Random halves are known to be one library each."""
    samples, values = matrix.samples, matrix.values
    if has_halves(samples) or not samples["cell_type"].is_duplicated().any():
        return
    regions = matrix.evenly_spread(_SAMPLED_REGIONS)
    some = levels(matrix, regions)
    found.swapped(libraries.swapped(some, samples, covariates, values is None))
    if values is not None and values.kind == "counts":
        reads = values.array[:, regions]
        found.lanes(replicates.same_libraries(reads, samples, replicates.differ_by_counting))
    else:
        found.lanes(replicates.same_libraries(some, samples, np.array_equal))


def _copy_number(matrix: PeakMatrix, found: Findings) -> pl.DataFrame | None:
    if (regions := matrix.regions) is None:
        return None
    some = matrix.evenly_spread(max(2 * _SAMPLED_REGIONS, _CELLS_ALONG_GENOME // len(matrix.names)))
    samples = matrix.samples.with_columns(cell_type=pl.Series(trusted_types(matrix.samples)))
    plain = replace(matrix, copy_number=None)
    return found.copy_number(long_offsets(amounts(plain, some), samples, regions[some], True))
