"""The options of `epiarbor ancestors` that say what to test the changes for."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from epiarbor.commands.kinds import File
from epiarbor.commands.options import option
from epiarbor.commands.shared.annotation_options import AnnotationOptions

if TYPE_CHECKING:
    from epiarbor.data.segmentation import SegmentationLike
    from epiarbor.io.genes.files import GenesLike
    from epiarbor.io.tables.reader import TableLike
    from epiarbor.io.tables.text import PathLike


class MeaningOptions(AnnotationOptions):
    """The annotations to test each branch's gains and losses for."""

    _: KW_ONLY
    states: SegmentationLike | None = option(
        File("STATES_DIR"), "Find in which of these states the changes fall.", default=None
    )
    genes: GenesLike | None = option(
        File("GTF"), "Rank the genes near each branch's changes.", default=None
    )
    gene_ids: TableLike | None = option(
        File("TABLE"), "Maps Entrez ids to symbols or Ensembl ids.", default=None
    )
    sequence: PathLike | None = option(
        File("FASTA|2BIT"), "The genome, to find motifs in.", default=None
    )
    motifs: PathLike | None = option(
        File("FILE"), "Test the changes for these JASPAR, MEME or HOMER motifs.", default=None
    )
    expression: TableLike | None = option(
        File("TABLE"), "Genes by cell types, to tell which factors are there.", default=None
    )

    def check(self) -> None:
        super().check()
        self.needs("genes", "gene_sets", "gene_ids", "expression")
        self.needs("sequence", "motifs")
        self.needs("motifs", "sequence", "expression")
