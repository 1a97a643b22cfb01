"""Reads what the changes will be tested for, and sets it against the matrix's regions."""

from dataclasses import dataclass, field

import polars as pl

from epiarbor.commands.ancestors.meaning.options import MeaningOptions
from epiarbor.data.segmentation import Segmentation, read_segmentation
from epiarbor.enrichment.checks import check_same_genome
from epiarbor.enrichment.genes import nearest_genes
from epiarbor.enrichment.lists import GeneSetTest, OverlapTest
from epiarbor.enrichment.motifs.factors import ExpressedGenes
from epiarbor.enrichment.motifs.scanning import Scan, scan_regions
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.io.genes.expression import read_expression
from epiarbor.io.genes.files import Genes, read_genes
from epiarbor.io.genes.gene_sets import read_gene_sets
from epiarbor.io.motifs import read_motifs
from epiarbor.io.regions.files import read_regions
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime import ledger, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


@dataclass
class Annotations:
    """All that is known of the regions before any change is called."""

    located: pl.DataFrame | None
    """`chrom`, `start` and `end`; with genes, also `gene_id`, `gene_name` and `distance_bp`."""
    genes: Genes | None = None
    expressed: ExpressedGenes | None = None
    states: Segmentation | None = None
    gene_sets: GeneSetTest | None = None
    overlaps: dict[str, OverlapTest] = field(default_factory=dict)
    scan: Scan | None = None
    notes: list[str] = field(default_factory=list)


def read_annotations(
    regions: pl.DataFrame | None, samples: pl.DataFrame, name: str, options: MeaningOptions
) -> Annotations:
    """Reads each annotation that the options name. `name` is that of the regions' matrix."""
    if regions is None:
        for keyword in ("states", "genes", "regions", "sequence"):
            if keyword in options.given:
                raise InputError(f"{name}: has no coordinates, which --{keyword} needs.")
        return Annotations(None)
    regions = regions.select(pl.col("chrom").cast(pl.String), pl.col("start", "end").cast(pl.Int64))
    found = Annotations(regions)
    extent = Extent.of(regions, name)
    if options.states is not None:
        found.states = read_segmentation(options.states)
        check_same_genome(found.states, regions, name)
    if options.genes is not None:
        genes = found.genes = read_genes(options.genes, options.gene_ids)
        check_one_genome([extent, Extent.of(genes.table, genes.name)])
        nearest = nearest_genes(regions, genes).cast({"distance": pl.Int64})
        found.located = regions.hstack(nearest.drop("gene").rename({"distance": "distance_bp"}))
        if options.gene_sets is not None:
            sets = read_gene_sets(options.gene_sets, options.ontology)
            found.gene_sets = GeneSetTest(nearest["gene"], genes, sets, options.term_choice())
            found.notes += found.gene_sets.terms.notes(sets.name)
        if options.expression is not None:
            expression = read_expression(options.expression)
            found.expressed = ExpressedGenes(expression, genes, samples)
            if lacking := sorted(set(samples["cell_type"]).difference(found.expressed.columns)):
                found.notes.append(
                    f"{expression.name} has no column for {listed(lacking)}. Where no descendant "
                    "has one either, factors are judged by their promoters."
                )
    for label, source in (options.regions or {}).items():
        annotation = read_regions(source, options.labels().get(label))
        check_one_genome([extent, Extent.of(annotation.table, annotation.name)])
        found.overlaps[label] = OverlapTest(regions, annotation, label)
    if options.sequence is not None and options.motifs is not None:
        found.scan = _scanned(regions, extent, options.sequence, options.motifs)
        if lacking_bases := regions.height - found.scan.regions.height:
            found.notes.append(
                f"{found.scan.extent.file} lacks the bases of {lacking_bases:,} of "
                f"{regions.height:,} regions, which were left out of the tests for motifs."
            )
    return found


def _scanned(regions: pl.DataFrame, extent: Extent, sequence: PathLike, motifs: PathLike) -> Scan:
    known = read_motifs(motifs)
    progress.step("Finding motifs")
    scan = scan_regions(regions, sequence, known)
    check_one_genome([extent, scan.extent])
    if scan.regions.is_empty():
        raise InputError(f"{scan.extent.file}: has the bases of no region of {extent.file}.")
    ledger.kept(extent.file, "regions with a sequence", scan.regions.height)
    return scan
