"""The sections of the ancestors' page that say what the changes mean."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from epiarbor.commands.ancestors.meaning.branch_figures import motif_tree
from epiarbor.commands.ancestors.meaning.figures import overlap_map, state_map
from epiarbor.enrichment.motifs.scanning import SITE_P_VALUE
from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.io.folder import Summary
from epiarbor.report.panel import Panel

_SHOWN = 3
_FEWEST_DRAWN = 30
_LIST = ("node", "direction")
_IS_SIGNIFICANT = pl.col("q_value") < SIGNIFICANT
_IS_SHOWN = pl.int_range(pl.len()).over(_LIST) < _SHOWN


def meaning_panels(tables: Mapping[str, pl.DataFrame]) -> Iterator[Panel]:
    """A section for each kind of annotation that the changes were tested for."""
    if "change_motifs" in tables:
        yield _motif_panel(tables)
    if "change_gene_sets" in tables:
        yield _gene_set_panel(tables["change_gene_sets"])
    if "change_regions" in tables:
        yield Panel(
            "change_regions",
            "Changes in annotated regions",
            "The changes of a branch that overlap a label, over those of matched lists. A dot "
            f"marks q < {SIGNIFICANT}. Grey cells have too few regions to tell; the TSV has all.",
            partial(overlap_map, tables["change_regions"]),
        )
    is_long = pl.col("regions").sum().over(_LIST) >= _FEWEST_DRAWN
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
    enriched = tables["change_motifs"].drop_nulls("group")
    if enriched.is_empty():
        caption = f"No motif has q < {SIGNIFICANT} on any branch. The TSV has all the tests."
        return Panel("change_motifs", title, caption)
    groups = enriched.group_by(*_LIST, "group", maintain_order=True).agg(
        pl.col("regions", "list_regions", "fold", "q_value").first(),
        factors=pl.col("factor").unique(maintain_order=True),
    )
    best = (
        groups.filter(_IS_SHOWN)
        .rename({"group": "motif"})
        .with_columns(pl.col("factors").list.head(6).list.join(", "))
    )
    return Panel(
        "change_motifs",
        title,
        f"The {_SHOWN} most enriched groups of similar motifs in the regions gained and lost on "
        f"the branch to each node, at q < {SIGNIFICANT}. The fold is over regions of the same GC "
        "content and width. A motif points to a family: any factor of its group, or one that the "
        "file lacks, may be the one that binds.",
        partial(motif_tree, tables["nodes"], best, tables["motif_logos"]),
        best,
    )


def _gene_set_panel(terms: pl.DataFrame) -> Panel:
    # Results of version 0.1 fold no terms, and test them against all genes near a region.
    if "folded_into" in terms:
        terms = terms.filter(pl.col("folded_into").is_null())
        against = "matched lists. A set is left out if a better one has most of its genes"
    else:
        against = "the genes nearest to any region"
    best = terms.filter(_IS_SIGNIFICANT).filter(_IS_SHOWN)
    return Panel(
        "change_gene_sets",
        "Gene sets near the changes",
        f"The sets with q < {SIGNIFICANT} that are most enriched among the genes nearest to each "
        f"branch's changes, against {against}.{' There are none.' if best.is_empty() else ''}",
        table=best.select(*_LIST, "term", "name", "genes", "^(region_)?fold$", "q_value"),
    )


def meaning_methods(summary: Summary, tables: Mapping[str, pl.DataFrame]) -> str:
    """The sentences on these tests, each after a space."""
    sentences = []
    if "strata" in tables and tables.keys() & {"change_gene_sets", "change_regions"}:
        measures = "strength and width"
        if "distance_bp" in tables["changes"]:
            measures = "strength, width and distance to the nearest start site"
        sentences.append(
            f"Each list of changes was compared with lists of the same regions matched for "
            f"{measures}, drawn by turning the list around each chromosome so that neighbours "
            f"stay together (seed {summary['seed']})."
        )
        if "change_gene_sets" in tables:
            sentences.append(
                "A gene counted for its sets if its start site was the nearest protein-coding one "
                "to a changed region."
            )
    if "change_motifs" in tables:
        sentences.append(
            f"A region had a motif if either strand held a site at p < {SITE_P_VALUE:g}. Motifs "
            "were tested with Fisher's exact test, against their rate in regions of the same GC "
            "content and width."
        )
    if sentences:
        sentences.append("Q-values are Benjamini and Hochberg's.")
    return "".join(f" {sentence}" for sentence in sentences)
