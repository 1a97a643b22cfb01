"""The sections of the ancestors' page that say what the changes mean."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from epiarbor.commands.ancestors.meaning import findings
from epiarbor.commands.ancestors.meaning.branch_figures import motif_tree, term_tree
from epiarbor.commands.ancestors.meaning.figures import activity_map, overlap_map, state_map
from epiarbor.commands.ancestors.meaning.findings import LIST, first_of_each_list
from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.report.panel import Panel

_SHOWN, _SHOWN_GENES = 3, 10
_FEWEST_DRAWN = 30


def meaning_panels(tables: Mapping[str, pl.DataFrame]) -> Iterator[Panel]:
    """A section for each kind of annotation that the changes were tested for."""
    nodes = tables["nodes"]
    if "change_genes" in tables:
        best = first_of_each_list(tables["change_genes"], _SHOWN_GENES)
        yield Panel(
            "change_genes",
            "Genes of each branch",
            f"The first {_SHOWN_GENES} genes with a changed region, by the evidence of all their "
            "regions. A region belongs to the protein-coding gene with the nearest start site.",
            table=best.group_by(LIST, maintain_order=True).agg(
                genes=pl.col("gene_name").str.join(", ")
            ),
        )
    if "change_motifs" in tables:
        yield _motif_panel(tables)
    if "motif_activity" in tables:
        yield Panel(
            "motif_activity",
            "Activity of motifs",
            "How much higher a motif's regions are at a node than regions of the same GC content, "
            "width and mean level, as a z-score. All regions count, changed or not. The most "
            "variable groups of similar motifs are shown, each by its leading motif.",
            partial(activity_map, nodes, findings.active_groups(tables["motif_activity"])),
        )
    if "change_gene_sets" in tables:
        yield _gene_set_panel(nodes, tables["change_gene_sets"])
    if "change_regions" in tables:
        yield Panel(
            "change_regions",
            "Changes in annotated regions",
            "The changes of a branch that overlap a label, over those of matched lists. A dot "
            f"marks q < {SIGNIFICANT}. Grey cells have too few regions to tell; the TSV has all.",
            partial(overlap_map, tables["change_regions"]),
        )
    is_long = pl.col("regions").sum().over(LIST) >= _FEWEST_DRAWN
    if "change_states" in tables and (drawn := tables["change_states"].filter(is_long)).height:
        yield Panel(
            "change_states",
            "Changes by replication-timing state",
            "The share of a branch's changes in each state, over the share of all regions. A dot "
            f"marks q < {SIGNIFICANT}. Lists of fewer than {_FEWEST_DRAWN} regions are grey or "
            "left out, but the TSV has them.",
            partial(state_map, drawn),
        )


def _motif_panel(tables: Mapping[str, pl.DataFrame]) -> Panel:
    title = "Motifs on each branch"
    best = first_of_each_list(findings.motif_groups(tables["change_motifs"]), _SHOWN)
    if best.is_empty():
        caption = f"No motif has q < {SIGNIFICANT} on any branch. The TSV has all the tests."
        return Panel("change_motifs", title, caption)
    return Panel(
        "change_motifs",
        title,
        f"The {_SHOWN} most enriched groups of similar motifs in the regions gained and lost on "
        f"the branch to each node, at q < {SIGNIFICANT}. The fold is over regions of the same GC "
        "content and width. Any factor of a group, or one that the file lacks, may be the one that "
        "binds. With `--genes`, those come first whose promoter is open, or with `--expression` "
        "those that are expressed.",
        partial(motif_tree, tables["nodes"], best, tables["motif_logos"]),
        best,
    )


def _gene_set_panel(nodes: pl.DataFrame, terms: pl.DataFrame) -> Panel:
    title = "Gene sets near the changes"
    best = first_of_each_list(findings.distinct_terms(terms), _SHOWN)
    if best.is_empty():
        caption = f"No set has q < {SIGNIFICANT} on any branch. The TSV has the best."
        return Panel("change_gene_sets", title, caption)
    best = best.with_columns(name=pl.coalesce("name", "term"))
    named = pl.col("gene_names").str.split(", ").list.head(_SHOWN_GENES).list.join(", ")
    return Panel(
        "change_gene_sets",
        title,
        f"The sets with q < {SIGNIFICANT} that are most enriched among the genes nearest to each "
        "branch's changes. A set is left out if a better one has most of its genes. The TSV names "
        "all the genes.",
        partial(term_tree, nodes, best),
        best.select(*LIST, "name", "genes", "fold", "q_value", named),
    )
