"""The options of the commands that take counts: tables, single cells, reads or signal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Literal

from epiarbor.commands.kinds import Choice, File, Integer, Repeated, Text
from epiarbor.commands.options import Options, option

if TYPE_CHECKING:
    from epiarbor.data.counting.reading import Reading
    from epiarbor.io.tables.reader import TableLike

StatedValues = Literal["counts", "normalised", "logarithmic", "signal"]


class CountOptions(Options):
    """The keywords of `read_counts`."""

    _: KW_ONLY
    groups: TableLike | None = option(
        File("TABLE"), "The cell types of a count table's samples.", default=None
    )
    values: StatedValues | None = option(
        Choice(StatedValues), "What a table's numbers are.", default=None, shown="as they look"
    )
    group_by: str | Sequence[str] | None = option(
        Repeated(Text("COLUMN")), "Sum single cells by this column of cell types.", default=None
    )
    replicate_by: str | None = option(
        Text("COLUMN"),
        "The cells' column of donors or samples, for replicates.",
        default=None,
        shown="two random halves",
    )
    cells: TableLike | None = option(
        File("TABLE"), "The cells' barcodes, with those columns.", default=None
    )
    min_cells: int | None = option(
        Integer(least=1), "Leave out groups of fewer cells.", default=None, shown="10"
    )
    layer: str | None = option(
        Text(), "The AnnData's layer of counts.", default=None, shown="counts, else X or raw"
    )
    regions: TableLike | None = option(
        File("BED"),
        "Count reads or fragments, or average signal, in these regions.",
        default=None,
        shown="500 bp tiles",
    )
    min_mapq: int | None = option(
        Integer(least=0, most=255),
        "Leave out reads of lower mapping quality.",
        default=None,
        shown="10",
    )

    def check(self) -> None:
        self.needs("group_by", "replicate_by", "cells", "min_cells", "layer")

    def reading(self, mark: str | None = None, drop: Sequence[str] = ()) -> Reading:
        """These options as the readers of counts take them."""
        from epiarbor.data.counting.reading import Reading

        return Reading(
            groups=self.groups,
            cells=self.cells,
            group_by=self.group_by,
            replicate_by=self.replicate_by,
            min_cells=self.min_cells,
            layer=self.layer,
            regions=self.regions,
            min_mapq=self.min_mapq,
            values=self.values,
            mark=mark,
            drop=drop,
            seed=self.seed,
        )
