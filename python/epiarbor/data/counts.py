"""Counts or signal of samples in regions, and the presence matrix that their ranks give."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from epiarbor.data.counting.projection import values_on
from epiarbor.data.matrix import PeakMatrix, as_runs, empty_bits, pack_row, spans_of
from epiarbor.data.matrix_values import ValueKind, Values
from epiarbor.data.samples import rows_of
from epiarbor.data.verdicts import HALF as HALF
from epiarbor.data.verdicts import has_halves as has_halves
from epiarbor.io.sheets import sample_table
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32, Words
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import map_in_order


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Reads, signal, or 0 and 1, for each sample in each region.

    `read_counts` makes one, and `infer_tree` and `place` take it. Regions are in the order of
    the input.

    Example:
        >>> counts = ea.read_counts("data/lineages/erythroid_counts/counts.tsv.gz")
        >>> counts.select(["HSC", "P8"]).to_numpy()[:, :3].tolist()
        [[9.0, 2.0, 2.0], [19.0, 7.0, 23.0]]
    """

    samples: pl.DataFrame
    """A row a sample: `sample`, `cell_type`, `group` and others. Sums of cells have `cells`, and
    `half` if they are random halves of one cell type's cells."""
    values: Values
    regions: pl.DataFrame | None = None
    """The columns `chrom`, `start` and `end`, if the regions have coordinates."""
    ids: pl.Series | None = None
    """The regions' names, if they have names and no coordinates."""
    name: str = "the counts"
    """The input, as messages and a result's account of its inputs call it."""
    entries: tuple[ledger.Entry, ...] = ()
    """How the input was read, for that account."""
    notes: tuple[str, ...] = ()
    """What the reading left out, in sentences."""

    def __repr__(self) -> str:
        samples, regions = self.shape
        return f"Counts({samples} samples x {regions:,} regions, {self.kind})"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.samples["sample"])

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.height, self.values.array.shape[1]

    @property
    def kind(self) -> ValueKind:
        """`counts`, `normalised`, `logarithmic`, `binary`, `signal` or `timing`."""
        return self.values.kind

    def to_numpy(self) -> Floats32:
        """Samples by regions."""
        return self.values.array

    def to_polars(self) -> pl.DataFrame:
        """A row a region: its coordinates or its `id`, then a column a sample."""
        columns = [] if self.regions is None else self.regions.get_columns()
        if self.ids is not None:
            columns.append(self.ids.alias("id"))
        clashes = sorted({column.name for column in columns}.intersection(self.names))
        if clashes:
            raise InputError(f"a sample is named {clashes[0]!r}, like another column. Rename it.")
        dtype = pl.Int64 if self.kind in ("counts", "binary") else pl.Float32
        rows = zip(self.names, self.values.array, strict=True)
        return pl.DataFrame(columns + [pl.Series(name, row).cast(dtype) for name, row in rows])

    def select(self, names: Iterable[str]) -> Counts:
        """The named samples, in that order."""
        rows = rows_of(self.names, names)
        return replace(self, samples=self.samples[rows], values=self.values.select(rows))

    def where(self, keep: Bools) -> Counts:
        """Only the regions for which `keep` is true."""
        if keep.all():
            return self
        return replace(
            self,
            values=self.values.where(keep),
            regions=None if self.regions is None else self.regions.filter(keep),
            ids=None if self.ids is None else self.ids.filter(keep),
        )

    def by_cell_type(self) -> Counts:
        """One sample for each cell type: the sum of its raw counts, or else the mean."""
        if self.kind == "binary":
            raise InputError("calls of 0 and 1 cannot be added up. Use counts.")
        members = self.samples.with_row_index("row ").group_by("cell_type", maintain_order=True)
        types = members.agg("row ", pl.col("group").first())
        combine = np.sum if self.kind == "counts" else np.mean
        array = np.stack([combine(self.values.array[rows], axis=0) for rows in types["row "]])
        samples = sample_table(types["cell_type"], group=types["group"].to_list())
        return replace(self, samples=samples, values=Values(array, self.kind))

    def to_matrix(self) -> PeakMatrix:
        """The presence matrix, with regions in genome order and the values kept beside it.

        A sample has the stronger half of the regions, less those in which it has nothing, and
        they are ranked by its reads per base. Values of 0 and 1 are taken as they are.
        """
        if self.regions is None:
            return ranked_matrix(self.samples, self.values, ids=self.ids)
        chromosomes, spans = spans_of(self.regions)
        order = np.lexsort((spans[:, 1], spans[:, 0]))
        values = replace(self.values, array=self.values.array.take(order, axis=1))
        return ranked_matrix(self.samples, values, chromosomes, spans[order])

    def on(self, matrix: PeakMatrix, name: str = "the tree") -> PeakMatrix:
        """As `to_matrix`, but in the regions of another matrix, which errors call `name`."""
        carried = values_on(self, matrix, name)
        return ranked_matrix(self.samples, carried, matrix.chromosomes, matrix.spans, matrix.ids)


def ranked_matrix(
    samples: pl.DataFrame,
    values: Values,
    chromosomes: tuple[str, ...] = (),
    spans: Words | None = None,
    ids: pl.Series | None = None,
) -> PeakMatrix:
    """The presence matrix of values whose regions are in genome order."""
    rows, columns = values.array.shape
    matrix = PeakMatrix(samples, empty_bits(rows, columns), columns, chromosomes, spans, ids=ids)
    if values.kind == "binary":
        for words, row in zip(matrix.bits, values.array, strict=True):
            words[:] = pack_row(row > 0)
        return matrix
    rank = partial(values.ranking, widths=matrix.widths)
    ranking = map_in_order(rank, range(rows), "Ranking regions")
    for words, strongest in zip(matrix.bits, ranking, strict=True):
        present = np.zeros(columns, bool)
        present[strongest] = True
        words[:] = pack_row(present)
    return replace(matrix, ranked_by=as_runs(ranking), values=values)
