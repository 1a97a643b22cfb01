"""Single cells' calls of replicated or not, which are timing only once they are averaged."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.data.verdicts import HALF
from epiarbor.runtime.arrays import Bools
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.replicates import cell_type_columns

Cells = Literal["refused", "pooled", "halves"]
"""What becomes of single cells: an error, a track for each cell type, or two."""

_SAMPLED_BINS = 5_000
_LEAST_BINS = 30


def binary_tracks(tracks: Tracks) -> Bools:
    """Which tracks are calls, such as a cell's replicated, not replicated and no data."""
    found = []
    for column in tracks.values[tracks.sampled_rows(_SAMPLED_BINS)].T:
        counts = np.sort(np.unique(column[~np.isnan(column)], return_counts=True)[1])
        # The commonest value may be a gap's filler, and bins that straddle two calls hold a mean.
        rest = counts[:-1]
        is_few = 2 * counts[-3:].sum() > counts.sum() and 2 * rest[-2:].sum() > rest.sum()
        found.append(is_few and counts.sum() >= _LEAST_BINS)
    return np.array(found, np.bool_)


def without_single_cells(tracks: Tracks, keep: Collection[str], cells: Cells) -> Tracks:
    """Averages binary tracks as `cells` says, and refuses any that are left."""
    is_binary = binary_tracks(tracks) & ~np.isin(tracks.names, list(keep))
    if not is_binary.any():
        return tracks
    if cells == "refused" or len(set(tracks.cell_types)) == len(tracks.names):
        raise InputError(
            f"{listed(np.array(tracks.names)[is_binary].tolist())}: binary calls, as of single "
            "cells, are not timing profiles. Give the cells of each kind one cell_type in "
            "--groups, with --missing 0 if 0 means no data. `states` averages them with "
            "--merge-replicates, or fits the columns as they are with --normalize none."
        )
    pools = tracks.merged() if cells == "pooled" else _in_halves(tracks)
    # The pools are samples in their own right, to be checked and normalised as such.
    return without_single_cells(replace(pools, merged_from={}, are_pools=True), keep, "refused")


def _in_halves(cells: Tracks) -> Tracks:
    """Two profiles of each cell type: the means of every other cell."""
    half_of, cell_type_of = {}, {}
    for cell_type, columns in cell_type_columns(cells).items():
        for place, column in enumerate(columns):
            half = half_of[cells.names[column]] = f"{cell_type}_half{place % 2 + 1}"
            cell_type_of[half] = cell_type
    halves = cells.merged(half_of)
    samples = halves.samples.with_columns(
        pl.col("sample").str.tail(1).alias(HALF), cell_type=pl.col("sample").replace(cell_type_of)
    )
    note = (
        "Each cell type's single cells were averaged in two halves. These show the noise of "
        "sampling cells, and are not biological replicates."
    )
    return replace(halves, samples=samples, notes=(*cells.notes, note))
