"""The options of all commands that read timing tracks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Literal

from epiarbor.commands.kinds import Choice, Commas, File, Integer, Names, Number, Repeated, Text
from epiarbor.commands.options import Options, option
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.io.tables.reader import TableLike

Normalization = Literal["quantile", "none"]
CHROMOSOMES = Names("autosomes|all|LIST")


class TrackOptions(Options):
    """How tracks are read and described, in every command that reads them."""

    _: KW_ONLY
    genome: str | None = option(
        Text("hg19|hg38|mm10|mm39"),
        "Check the tracks against this assembly, and drop its centromeres and telomeres.",
        default=None,
    )
    exclude: TableLike | None = option(File("BED"), "Regions to leave out.", default=None)
    columns: Sequence[str] = option(
        Commas(Text(), "LIST"), "The columns of a table that are tracks.", default=()
    )
    drop: Sequence[str] = option(Repeated(Text("SAMPLE")), "Leave a track out.", default=())
    groups: TableLike | Mapping[str, str] | None = option(
        File("TABLE"),
        "`sample` with `group` or `cell_type`, and perhaps `fraction`, for input without a sheet.",
        default=None,
        python="Or a dictionary of each sample's group.",
    )
    missing: float | None = option(
        Number(), "A value that the files use for no data, such as 0.", default=None
    )
    min_mapq: int = option(
        Integer(least=0, most=255), "Leave out reads of lower mapping quality.", default=10
    )
    keep: Sequence[str] = option(
        Repeated(Text("SAMPLE")), "Take a track as it is, although it fails a check.", default=()
    )
    smooth: int | None = option(
        Integer("BP", least=1),
        "Smooth raw profiles by loess with this span, such as 300000.",
        default=None,
    )
    regions: Sequence[str] = option(
        Repeated(Text("CHROM[:START-END]")), "A region to draw.", default=(), flag="--region"
    )

    def check(self) -> None:
        from epiarbor.genome.assemblies import get_genome

        self.genome = get_genome(self.genome).name if self.genome else None


class PreparationOptions(TrackOptions):
    """How tracks are binned and normalised, where no saved model settles it."""

    _: KW_ONLY
    bin_size: int | None = option(
        Integer("BP", least=1),
        "The size of a bin.",
        default=None,
        flag="--bin",
        shown="from the data, 50000 in mammals",
        python="`Tracks` keep their own.",
    )
    chromosomes: Sequence[str] = option(
        CHROMOSOMES, "Chromosomes to use; a list is as in 1-22,X.", default="autosomes"
    )
    normalize: Normalization = option(
        Choice(Normalization), "`none` takes the values as they are, unchecked.", default="quantile"
    )
    flip: Sequence[str] = option(
        Repeated(Text("SAMPLE")), "Reverse a track that is late over early.", default=()
    )

    def check(self) -> None:
        super().check()
        if self.flip and self.normalize == "none":
            raise InputError("--flip is a part of normalisation, so it needs --normalize quantile.")
