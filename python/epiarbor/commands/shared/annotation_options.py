"""The options of the commands that set annotations against states or changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Literal

from epiarbor.commands.kinds import Choice, File, Integer, NamedFiles, Names, Repeated, Text
from epiarbor.commands.options import Options, argument, option
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.data.segmentation import SegmentationLike
    from epiarbor.enrichment.terms import TermChoice
    from epiarbor.io.genes.files import GenesLike
    from epiarbor.io.genes.gene_sets import GeneSetsLike
    from epiarbor.io.regions.files import RegionsLike
    from epiarbor.io.tables.reader import TableLike
    from epiarbor.io.tables.text import PathLike

Assign = Literal["tss", "overlap", "inside"]


class SegmentationOptions(Options):
    """The states, and how genes and positions are set against them."""

    states: SegmentationLike = argument(
        File("STATES_DIR|BED"),
        "A states folder, or a BED whose names are states.",
        python="Or a states result, or anything that `read_segmentation` takes.",
    )
    _: KW_ONLY
    genes: GenesLike | None = option(File("GTF"), "Genes, as GTF, GFF3 or BED.", default=None)
    gene_ids: TableLike | None = option(
        File("TABLE"), "Maps Entrez ids to symbols or Ensembl ids.", default=None
    )
    assign: Assign = option(
        Choice(Assign),
        "A gene's state: at its start site, each that it overlaps, or one it is inside.",
        default="tss",
    )
    order: Sequence[str] | None = option(
        Names(), "The states' names from early to late, if they do not tell.", default=None
    )
    shifts: int = option(Integer(least=1), "Circular shifts of each chromosome.", default=1000)

    def check(self) -> None:
        super().check()
        self.needs("genes", "gene_ids")


class AnnotationOptions(Options):
    """Annotated regions and gene sets to test, which `epiarbor ancestors` takes too."""

    _: KW_ONLY
    regions: Mapping[str, RegionsLike] | None = option(
        NamedFiles(), "Regions, such as ChromHMM states, LADs or peaks.", default=None
    )
    unlabelled: Sequence[str] = option(
        Repeated(Text()), "Ignore the name column of these regions.", default=()
    )
    labelled: Sequence[str] = option(
        Repeated(Text()), "Take every name in these regions as a label.", default=()
    )
    gene_sets: GeneSetsLike | None = option(
        File("GMT|GAF"), "Gene sets, or GO annotations as GAF or gene2go.", default=None
    )
    ontology: PathLike | None = option(File("OBO"), "The sets' ontology.", default=None)
    min_set_size: int = option(Integer(least=1), "Skip smaller gene sets.", default=1)
    max_set_size: int | None = option(
        Integer(least=1),
        "Skip larger gene sets.",
        default=None,
        shown="500, or no limit for up to 100 sets",
    )
    namespace: str | Sequence[str] | None = option(
        Names(), "Test only these of the ontology's namespaces, such as BP,MF.", default=None
    )

    def check(self) -> None:
        super().check()
        self.needs("gene_sets", "ontology", "max_set_size", "namespace")
        for name in self.labels():
            if name not in (self.regions or {}):
                raise InputError(f"--labelled, --unlabelled: no --regions are named {name!r}.")

    def labels(self) -> dict[str, bool]:
        """Whether the name column holds labels, for the regions of which the user says so."""
        return dict.fromkeys(self.labelled, True) | dict.fromkeys(self.unlabelled, False)

    def term_choice(self) -> TermChoice:
        from epiarbor.enrichment.terms import TermChoice

        return TermChoice(self.min_set_size, self.max_set_size, self.namespace)
