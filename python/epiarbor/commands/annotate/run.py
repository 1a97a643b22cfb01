"""Everything that `epiarbor annotate` does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from epiarbor.commands.annotate.options import AnnotateOptions
from epiarbor.commands.registry import analysis
from epiarbor.data.segmentation import Segmentation, read_segmentation
from epiarbor.enrichment.composition import base_composition, signal_means
from epiarbor.enrichment.expression import expression_by_state
from epiarbor.enrichment.gene_sets import StateTerms
from epiarbor.enrichment.genes import Assign, gene_density, gene_states, gene_types
from epiarbor.enrichment.matching import Match, match_genes
from epiarbor.enrichment.regions import alike, average_overlaps, region_overlaps
from epiarbor.enrichment.terms import TermChoice, match_gene_sets
from epiarbor.io.genes.expression import Expression, read_expression
from epiarbor.io.genes.files import Genes, read_genes
from epiarbor.io.genes.gene_sets import GeneSets, read_gene_sets
from epiarbor.io.regions.files import RegionsLike, read_regions
from epiarbor.io.tables.reader import TableLike
from epiarbor.io.tables.text import PathLike
from epiarbor.report.folders import new_summary, safe_file_name
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.runtime import ledger, progress

TOP_TERMS = 20
_WELL_COVERED = 0.5


class AnnotationResult(TabularResult):
    """What the states contain. `tables` has a frame for each analysis that had its input.

    Example:
        >>> bins = pl.DataFrame({"chrom": "1", "start": [0, 50], "end": [50, 90], "state": [1, 2]})
        >>> regions = pl.DataFrame({"chrom": "1", "start": [40], "end": [70]})
        >>> result = ea.annotate(bins, regions={"peaks": regions})
        >>> result.tables["overlaps"]["overlap_bp"].to_list()
        [10, 20]
    """

    def _page(self) -> Page:
        from epiarbor.commands.annotate.page import annotation_page

        return annotation_page(self.summary, self.tables)


@analysis(AnnotateOptions)
def annotate(options: AnnotateOptions) -> AnnotationResult:
    """Describes states by each annotation that is given: regions, genes, sequence and others.

    Returns:
        A result whose `tables` has a frame for each analysis that had its input.

    Raises:
        InputError: No annotation is given, or one cannot be read or does not fit the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> lads = "data/annotation_hg19/laminB1lads.hg19.bed.gz"
        >>> ea.annotate(states, regions={"LADs": lads}).tables["overlaps"]["state_name"].to_list()
        ['early', 'late']
    """
    progress.step("Reading the states")
    run = _Run(
        read_segmentation(options.states, options.bin_size, options.order),
        options.assign,
        options.shifts,
        options.seed,
    )
    if options.regions:
        run.add_regions(options.regions, options.labels())
    if options.signals:
        run.add_signals(options.signals, options.missing)
    if options.genes is not None:
        progress.step("Placing genes")
        known = read_genes(options.genes, options.gene_ids)
        run.add_genes(known)
        if options.expression is not None:
            progress.step("Averaging expression")
            run.add_expression(known, read_expression(options.expression))
        if options.gene_sets is not None:
            progress.step("Testing gene sets")
            sets = read_gene_sets(options.gene_sets, options.ontology)
            run.add_gene_sets(known, sets, options.term_choice())
    if options.sequence is not None:
        progress.step("Counting bases")
        run.add_sequence(options.sequence)
    return run.result(options.recorded())


@dataclass
class _Run:
    """Collects the tables, and what the reader must know about them."""

    segmentation: Segmentation
    assign: Assign
    shifts: int
    seed: int
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    def add_regions(self, given: Mapping[str, RegionsLike], labels: Mapping[str, bool]) -> None:
        settings = self.shifts, self.seed
        annotations, tables = {}, []
        for name in progress.track(given, "Overlapping regions", len(given)):
            regions = annotations[name] = read_regions(given[name], labels.get(name))
            tables.append(region_overlaps(self.segmentation, {name: regions}, *settings))
            placed = self.segmentation.overlaps(regions.table)["row"].n_unique()
            ledger.kept(regions.name, "in a state", placed)
            self.facts.setdefault("regions", {})[name] = {
                "features": regions.table.height,
                "in_states": placed,
            }
            if placed < _WELL_COVERED * regions.table.height:
                self.notes.append(
                    f"{name}: only {placed:,} of {regions.table.height:,} regions lie in a state."
                )
        self.tables["overlaps"] = pl.concat(tables)
        for group in alike(annotations):
            progress.step("Averaging cell lines")
            chosen = {name: annotations[name] for name in group}
            tables.append(average_overlaps(self.segmentation, chosen, *settings))
        for number, table in enumerate(tables, 1):
            name = "average" if number > len(given) else safe_file_name(table["annotation"][0][:20])
            self.tables[f"overlaps_{number}_{name}"] = table

    def add_signals(
        self, given: Mapping[str, TableLike], missing: float | Mapping[str, float] | None
    ) -> None:
        progress.step("Averaging signals")
        table = self.tables["signals"] = signal_means(self.segmentation, given, missing)
        codes = table["signal", "missing_code"].drop_nulls().unique(maintain_order=True)
        for name, code in codes.rows():
            if (missing.get(name) if isinstance(missing, Mapping) else missing) is None:
                self.notes.append(
                    f"{name}: {code:g} lies apart from its other values, so it was taken as the "
                    f"code for missing. If it is a value, use --missing {name}=none."
                )

    def add_genes(self, genes: Genes) -> None:
        inputs = self.segmentation, genes, self.assign
        table = self.tables["genes"] = gene_states(*inputs)
        self.tables["gene_density"] = gene_density(*inputs, self.shifts, self.seed)
        self.tables["gene_types"] = gene_types(*inputs)
        with_state = genes.table.height - table["state"].null_count()
        ledger.kept(genes.name, "with a state", with_state)
        self.facts["genes"] = {"listed": genes.table.height, "with_state": with_state}
        if table["biotype"].null_count() == table.height:
            self.notes.append(
                f"{genes.name} gives no biotypes, so all its genes count as protein-coding."
            )

    def add_expression(self, genes: Genes, expression: Expression) -> None:
        table = expression_by_state(self.segmentation, genes, expression, self.assign)
        self.tables["expression"] = table
        self._matched(
            "expression",
            expression.name,
            match_genes(genes, expression.identifiers, expression.name, expression.symbols),
        )

    def add_gene_sets(self, genes: Genes, sets: GeneSets, choice: TermChoice) -> None:
        tested = StateTerms(self.segmentation, genes, sets, self.assign, choice)
        table = self.tables["gene_sets"] = tested.enrichment()
        distinct = table.filter(pl.col("genes") > 0, pl.col("folded_into").is_null())
        is_top = pl.int_range(pl.len()).over("state") < TOP_TERMS
        self.tables["top_gene_sets"] = distinct.filter(is_top).drop("folded_into")
        self.notes += tested.terms.notes(sets.name)
        if not self.segmentation.ordered:
            self.notes.append(
                "No RT scores: the states' names give no order. State it with --order."
            )
        elif (scores := tested.scores()).height:
            self.tables["gene_set_scores"] = scores
        self._matched("gene_sets", sets.name, match_gene_sets(genes, sets))
        self.facts["gene_sets"] = {
            "terms": table["term"].n_unique(),
            "universe": table["universe_genes"][0],
            "max_size": tested.terms.max_size,
        }
        if sets.unknown_terms:
            self.notes.append(
                f"{sets.name}: {sets.unknown_terms:,} obsolete or unknown terms were left out."
            )

    def add_sequence(self, sequence: PathLike) -> None:
        table = self.tables["base_composition"] = base_composition(self.segmentation, sequence)
        share = int(table["bases"].sum()) / int(self.segmentation.states["state_bp"].sum())
        if share < _WELL_COVERED:
            self.notes.append(
                f"{sequence} has only {share:.2%} of the states' bases; AT% is of those alone."
            )

    def _matched(self, what: str, name: str, match: Match) -> None:
        ledger.kept(name, "distinct genes that were matched", match.matched)
        share = match.matched / match.listed
        self.facts.setdefault("matched", {})[what] = {
            "matched": match.matched,
            "listed": match.listed,
            "share": share,
        }
        if share < _WELL_COVERED:
            self.notes.append(
                f"{name}: only {share:.0%} of its {match.listed:,} genes were matched."
            )

    def result(self, options: dict[str, Any]) -> AnnotationResult:
        segmentation = self.segmentation
        options["bin_size"] = segmentation.bin_size
        tables = {"states": segmentation.states, **self.tables}
        summary = new_summary("annotate", options, self.seed) | self.facts
        summary |= {
            "states": segmentation.states.height,
            "segmented_bp": segmentation.states["state_bp"].sum(),
            "notes": self.notes,
        }
        return AnnotationResult(summary, tables)
