"""Regions that set some libraries apart from the others."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.data.samples import rows_of
from epiarbor.io.peaks.files import spans_frame
from epiarbor.runtime.arrays import Words
from epiarbor.runtime.errors import InputError


def specific_regions(matrix: PeakMatrix, samples: Iterable[str]) -> pl.DataFrame:
    """The regions that all of some libraries have, and no other library has.

    Args:
        matrix: A matrix with coordinates.
        samples: The names of the libraries.

    Returns:
        A row a region: `chrom`, `start` and `end`.

    Raises:
        InputError: If the matrix has no coordinates, or a name is unknown.

    Example:
        >>> a = pl.DataFrame({"chrom": "chr1", "start": [0, 500], "end": [100, 600]})
        >>> matrix = ea.overlap_matrix(ea.read_peaks({"a": a, "b": a.head(1)}))
        >>> ea.specific_regions(matrix, ["a"]).rows()
        [('chr1', 500, 600)]
    """
    return regions_of_groups(
        matrix, {"": [samples] if isinstance(samples, str) else list(samples)}
    )[""]


def regions_of_groups(
    matrix: PeakMatrix, groups: Mapping[str, Sequence[str]]
) -> dict[str, pl.DataFrame]:
    """`specific_regions` of several disjoint groups, in two passes over the matrix."""
    if matrix.spans is None:
        raise InputError("the matrix has no coordinates, so its regions cannot be listed.")
    rows = {name: rows_of(matrix.names, members) for name, members in groups.items()}
    ungrouped = sorted(set(range(len(matrix.names))).difference(*rows.values()))
    nothing, once, twice = np.zeros((3, matrix.bits.shape[1]), np.uint64)
    for members in (*rows.values(), ungrouped):
        anywhere = reduce(np.bitwise_or, (matrix.bits[row] for row in members), nothing)
        twice |= once & anywhere
        once |= anywhere
    regions = {}
    for name, members in rows.items():
        own: Words = reduce(np.bitwise_and, (matrix.bits[row] for row in members), ~twice)
        regions[name] = spans_frame(
            matrix.chromosomes, matrix.spans.compress(unpack_row(own, matrix.n_regions), axis=0)
        )
    return regions
