"""Distances between libraries."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix, check_matrix
from epiarbor.data.samples import rows_of
from epiarbor.io.sheets import check_distinct
from epiarbor.io.tables.reader import Frame, is_frame, to_frame
from epiarbor.io.tables.text import PathLike, Text, read_text
from epiarbor.io.tables.tsv import write_tsv
from epiarbor.io.trees.distance_files import parse_distances
from epiarbor.io.trees.phylip import format_phylip
from epiarbor.phylo.distances.pair_counts import count_shared
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, UInts32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads


@dataclass(frozen=True, eq=False, repr=False)
class Distances:
    """A symmetric matrix of distances between named samples."""

    names: tuple[str, ...]
    values: Floats

    def __repr__(self) -> str:
        return f"Distances({len(self.names)} samples)"

    def to_polars(self) -> pl.DataFrame:
        """The square table, with the names in a first column `sample`."""
        if "sample" in self.names:
            raise InputError("a sample is named 'sample', like the first column. Rename it.")
        return self._table().rename(
            dict(zip(map(str, range(len(self.names) + 1)), ("sample", *self.names), strict=True))
        )

    def write_tsv(self, path: PathLike) -> None:
        """Writes the table of `to_polars`."""
        write_tsv(self._table(), Path(path), ("sample", *self.names))

    def to_phylip(self, relaxed: bool = False) -> str:
        """The square matrix for PHYLIP, with names cut to ten letters unless `relaxed`."""
        return format_phylip(self.names, self.values, relaxed)

    def select(self, names: Iterable[str]) -> Distances:
        """The distances among the named samples, in that order."""
        rows = rows_of(self.names, names := tuple(names))
        return Distances(names, self.values[np.ix_(rows, rows)])

    def _table(self) -> pl.DataFrame:
        is_whole = all((row == np.rint(row)).all() and row.max() < 2**53 for row in self.values)
        values = self.values.astype(np.int64) if is_whole else self.values
        table = pl.DataFrame(values, schema=[str(i + 1) for i in range(len(values))], orient="col")
        return table.insert_column(0, pl.Series("0", self.names))

    def lower_triangle(self) -> Floats:
        """The distances of each sample to those before it, with the samples in order of name."""
        order = self.name_order()
        return np.concatenate([self.values[row, order[:place]] for place, row in enumerate(order)])

    def name_order(self) -> UInts32:
        """The rows, sorted by name. Kernels work in this order, so the given one cannot matter."""
        return np.array(sorted(range(len(self.names)), key=self.names.__getitem__), np.uint32)


DistancesLike: TypeAlias = "Distances | Frame | ArrayLike"


def as_distances(
    given: DistancesLike,
    names: Iterable[str] | None,
    error_at: Callable[[int, str], InputError] = lambda row, cause: InputError(cause),
) -> Distances:
    """`Distances`, or a square array and its names, checked."""
    if isinstance(given, Distances):
        names = given.names if names is None else names
        given = given.values
    elif is_frame(given):
        given, labelled = _from_frame(to_frame(given, "the distances"))
        names = labelled if names is None else names
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the distances must be a square array of numbers ({error}).") from None
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        cure = " SciPy's squareform expands a condensed vector." * (values.ndim == 1)
        raise InputError(f"the distances must be square, but their shape is {values.shape}.{cure}")
    labels = check_distinct(range(len(values)) if names is None else names)
    if len(labels) != len(values):
        raise InputError(f"the distances have {len(values)} rows but {len(labels)} names.")
    # A symmetric matrix is its own transpose, so Fortran order needs no copy.
    values = np.ascontiguousarray(values.T if values.flags.f_contiguous else values)
    if flaw := _core.tree.first_flaw(values):
        i, j = flaw
        there, back = values[i, j], values[j, i]
        if i == j:
            cause = f"is {there}, not 0"
        elif there >= 0 and back >= 0 and np.isfinite(there + back) and there != back:
            cause = f"is {there} one way and {back} the other; the matrix must be symmetric"
        else:
            shown = back if 0 <= there < np.inf else there
            cause = f"is {'NaN' if np.isnan(shown) else shown}; it must be finite and not negative"
        raise error_at(
            i, f"the distance between {labels[min(flaw)]} and {labels[max(flaw)]} {cause}."
        )
    return Distances(tuple(labels), values)


def _from_frame(frame: pl.DataFrame) -> tuple[ArrayLike, list[str]]:
    """The values and the names of a square frame, which may have the names in a first column."""
    if frame.width == frame.height + 1:
        rows, frame = frame.to_series().cast(pl.String).to_list(), frame[:, 1:]
        if sorted(map(str, rows)) != sorted(frame.columns):
            raise InputError("the rows and the columns of the distances must have the same names.")
        frame = frame.select(frame[name] for name in rows)
    return frame.to_numpy(), frame.columns


def read_distances(source: PathLike | Text) -> Distances:
    """Reads a distance matrix.

    Args:
        source: A PHYLIP file, or a table with names; square, or either triangle.

    Returns:
        The distances, in the order of the file's rows.

    Raises:
        InputError: If a distance is missing or negative, the matrix is not symmetric, or it holds
            correlations.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("d.phy").write_text("3\\na 1 2\\nb 3\\nc\\n")
        >>> ea.read_distances("d.phy").names
        ('a', 'b', 'c')
    """
    text = source if isinstance(source, Text) else read_text(source)
    names, values, error_at = parse_distances(text)
    return as_distances(values, names, error_at=error_at)


@limits_threads
def distances(matrix: PeakMatrix, metric: str = "hamming", threads: int | None = None) -> Distances:
    """Plain distances between the libraries, whatever their depths.

    Args:
        matrix: The libraries and their regions.
        metric: `hamming`, the regions that only one of two has; `jaccard`, their share of those
            that either has; or `logdet`, the paralinear distance.
        threads: The most threads to use; all by default.

    Returns:
        The distances, in the order of the matrix's libraries.

    Raises:
        InputError: If the metric is unknown, or a log-det distance is undefined.

    Example:
        >>> rows = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 1]]
        >>> matrix = ea.PeakMatrix.from_numpy(np.tile(rows, 50), ["a", "b", "c", "d"])
        >>> ea.distances(matrix).values[0].tolist()
        [0.0, 0.0, 200.0, 150.0]
    """
    check_matrix(matrix)
    progress.step("Counting pairs")
    values = np.empty((len(matrix.bits), len(matrix.bits)))
    _core.bits.fill_distances(count_shared(matrix), matrix.n_regions, metric, values)
    if metric.lower() == "logdet":
        check_defined(values, matrix.names)
    return Distances(matrix.names, values)


def check_defined(values: Floats, names: tuple[str, ...]) -> None:
    """Refuses log-det distances that do not exist."""
    for i, j in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(
            f"the log-det distance between {names[i]} and {names[j]} is undefined, because they "
            "share no more regions than chance would give. Use --distance hamming or jaccard, or "
            "--depth match."
        )
