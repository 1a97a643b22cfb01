"""Counts or signal of samples in regions, and the presence matrix that their ranks give."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix, as_runs, empty_bits, pack_row, spans_of
from epiarbor.data.matrix_values import ValueKind, Values
from epiarbor.data.projection import by_coordinates, by_names
from epiarbor.data.samples import rows_of
from epiarbor.data.verdicts import SPIKE_IN
from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.genome.roles import roles
from epiarbor.io.sheets import sample_table
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32, Words
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import map_in_order

# A reference of two species marks one's chromosomes: dm6_chr2L, or chr2L_dm6.
_OF_A_SPECIES = (r"^(.+?)_+chr", r"^(?:\d+[lr]?|[ivxy]+)_([a-z]{2,6}\d{1,2})$")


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
        """Samples by regions, NaN where the input had no number."""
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
        columns += [pl.Series(name, row, nan_to_null=True).cast(dtype) for name, row in rows]
        return pl.DataFrame(columns)

    def select(self, names: Iterable[str]) -> Counts:
        """The named samples, in that order."""
        rows = rows_of(self.names, names)
        if rows == list(range(len(self.names))):
            return self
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

    def without_spike_ins(self) -> Counts:
        """Without the rows of spike-ins. Each sample's sum of them becomes its `spike_in`."""
        if self.regions is not None:
            is_spike_in = self.regions["chrom"].is_in(_spike_ins(self.regions["chrom"]))
        elif self.ids is not None:
            is_spike_in = self.ids.str.contains(r"(?i)^(ercc-\d|spike)")
        else:
            return self
        if not is_spike_in.any() or is_spike_in.all():
            return self
        counts = self.where(~is_spike_in.to_numpy())
        ledger.kept(self.name, "regions that are no spike-ins", counts.shape[1])
        if self.kind == "binary":
            return counts
        values = self.values.where(is_spike_in.to_numpy()).array.astype(np.float64)
        sums = np.nansum(np.exp2(values) if self.kind == "logarithmic" else values, axis=1)
        return replace(counts, samples=self.samples.with_columns(pl.Series(SPIKE_IN, sums)))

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
        values = self.values
        if (order[1:] < order[:-1]).any():
            values = replace(values, array=values.array.take(order, axis=1))
        return ranked_matrix(self.samples, values, chromosomes, spans[order])

    def on(self, matrix: PeakMatrix, name: str = "the tree") -> PeakMatrix:
        """As `to_matrix`, but in the regions of another matrix, which errors call `name`."""
        carried = Values(self._carried(matrix, name), self.kind)
        return ranked_matrix(self.samples, carried, matrix.chromosomes, matrix.spans, matrix.ids)

    def covers(self, matrix: PeakMatrix, name: str = "the tree") -> Bools:
        """Which regions of another matrix equal or overlap one of these."""
        ones = Values(np.ones((1, self.shape[1]), np.float32), "signal")
        return np.asarray(replace(self, values=ones)._carried(matrix, name)[0] > 0)

    def _carried(self, matrix: PeakMatrix, name: str) -> Floats32:
        if matrix.regions is not None and self.regions is not None:
            check_one_genome([Extent.of(matrix.regions, name), Extent.of(self.regions, self.name)])
            carried = by_coordinates(self.values, self.regions, matrix.regions)
        elif matrix.ids is not None and self.ids is not None:
            carried = by_names(self.to_numpy(), self.ids.to_frame("id"), matrix.ids.to_frame("id"))
        else:
            raise InputError(
                f"{self.name}: its regions cannot be matched to those of {name}. Both need "
                "coordinates, or both need ids."
            )
        if np.isnan(carried).all():
            raise InputError(f"{self.name}: has no region in common with {name}.")
        return carried


def _spike_ins(chrom: pl.Series) -> list[str]:
    """The sequences that are named as spike-ins, or as another species than most regions are on."""
    rows = chrom.value_counts().sort("chrom")
    keys = [chromosome_key(name) for name in rows["chrom"]]
    rows = rows.with_columns(
        role=pl.Series(roles(keys, rows["count"].to_list())),
        species=pl.coalesce(*map(pl.Series(keys).str.extract, _OF_A_SPECIES), pl.lit("")),
    )
    is_foreign = pl.col("count").sum().over("species") < pl.col("count").sum() / 2
    is_marked = (pl.col("role") == "spike-in") | ((pl.col("species") != "") & is_foreign)
    return rows.filter(is_marked)["chrom"].to_list()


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
