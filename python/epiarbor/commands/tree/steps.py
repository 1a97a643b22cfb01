"""The steps that a tree's options choose before the tree is built."""

import os
from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.commands.tree.fitting import Origin
from epiarbor.commands.tree.options import TreeOptions
from epiarbor.data.checks.stage import check_study
from epiarbor.data.covariates import covariates
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peak_regions import overlap_matrix, window_matrix
from epiarbor.data.peaks import Peaks
from epiarbor.data.samples import first_replicates, rows_of
from epiarbor.data.verdicts import has_halves, is_swapped
from epiarbor.genome import chromosomes as chromosome_names
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.genome.overlaps import covered_bases
from epiarbor.io.intervals import open_intervals
from epiarbor.io.peaks.files import POSITION_BITS
from epiarbor.io.tables.reader import is_path
from epiarbor.runtime import ledger


def read_excluded(options: TreeOptions) -> pl.DataFrame | None:
    """The regions of `--exclude`."""
    if options.exclude is None:
        return None
    return open_intervals(options.exclude).read()


def on_genome(peaks: Peaks, options: TreeOptions, excluded: pl.DataFrame | None) -> Peaks:
    """The peaks on the chosen chromosomes and outside the excluded regions."""
    ledger.add(peaks.entries)
    if excluded is not None:
        _check_excluded(peaks.extent(), excluded, options)
    peaks = peaks.on_chromosomes(options.chromosomes).comparable(options.summit_width)
    return peaks if excluded is None else peaks.outside(excluded)


def _check_excluded(data: Extent, excluded: pl.DataFrame, options: TreeOptions) -> None:
    name = os.fspath(options.exclude) if is_path(options.exclude) else "the regions to exclude"
    if excluded.height:
        check_one_genome([data, Extent.of(excluded, name)])


def chosen_peaks(peaks: Peaks, options: TreeOptions) -> Peaks:
    """The libraries and peaks that `--one-replicate` and `--min-pvalue` keep."""
    peaks = peaks.one_replicate() if options.one_replicate else peaks
    return peaks if options.min_pvalue is None else peaks.strongest(options.min_pvalue)


def represent(peaks: Peaks, options: TreeOptions) -> PeakMatrix:
    """The matrix in the chosen representation."""
    if options.representation == "window":
        return window_matrix(peaks, options.window)
    return overlap_matrix(peaks)


def checked(matrix: PeakMatrix, origin: Origin, options: TreeOptions) -> tuple[PeakMatrix, Origin]:
    """The matrix after the checks, and after `--one-replicate` has chosen among what passed."""
    # With several marks, each has only some of the names.
    keep = [name for name in options.keep if len(options.mark) < 2 or name in matrix.names]
    columns = covariates(matrix.samples, options.covariate)
    found = check_study(matrix, keep, columns, options.spike_ins)
    sound = found.matrix
    if options.one_replicate and not has_halves(sound.samples):
        sound = sound.select(first_replicates(sound.samples.filter(~is_swapped(sound.samples))))
    tables = {"checks": found.table}
    if sound.copy_number is not None:
        tables["copy_number"] = sound.copy_number
    return sound, replace(
        origin,
        sizes=origin.sizes[rows_of(matrix.names, sound.names)]
        if origin.sizes.width
        else origin.sizes,
        tables=origin.tables | tables,
        checks=found.notes,
        global_shift=found.global_shift,
    )


def chosen_part(
    matrix: PeakMatrix, options: TreeOptions, excluded: pl.DataFrame | None
) -> PeakMatrix:
    """What the filters keep of a matrix that was given in place of peaks."""
    if matrix.spans is None:
        return matrix
    codes = (matrix.spans[:, 0] >> POSITION_BITS).astype(np.int64)
    amounts = np.bincount(codes, minlength=len(matrix.chromosomes))
    kept = chromosome_names.select(matrix.chromosomes, options.chromosomes, amounts)
    keep = np.isin(matrix.chromosomes, kept)[codes]
    if excluded is not None and (regions := matrix.regions) is not None:
        _check_excluded(Extent.of(regions, "the matrix"), excluded, options)
        keep &= covered_bases(regions, excluded) == 0
    return matrix.where(keep)
