"""The report of `epiarbor annotate`."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from epiarbor.commands.shared.score_panel import score_panel
from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.io.folder import Summary
from epiarbor.report.figures import annotations as figures
from epiarbor.report.figures.layout import MOST_ROWS
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel

# The table, its title and caption, and how it is drawn.
_FIGURES = (
    (
        "gene_density",
        "Genes",
        "A bin has a gene if any part of a gene's body lies in it.",
        figures.gene_density,
    ),
    (
        "gene_types",
        "Gene types",
        "Each class as a share of all the genes that the state has.",
        figures.gene_types,
    ),
    (
        "expression",
        "Expression",
        "Mean RPKM or TPM of protein-coding genes, with samples clustered by average linkage. One "
        "very abundant transcript can lift a mean, so the colours end at the 1st and 99th "
        "percentile, and the TSV has medians too. Grey: no gene or no expression.",
        figures.expression,
    ),
    (
        "base_composition",
        "Base composition",
        "A and T among the bases that are not N. A state without sequence has no point.",
        figures.base_composition,
    ),
    (
        "signals",
        "Signals",
        f"The mean over the bases that have a value, for up to {figures.MOST_SIGNALS} signals.",
        figures.signals,
    ),
    (
        "gene_sets",
        "Gene sets",
        "The best terms that are enriched in some state at q < 0.05, which a dot marks.",
        figures.gene_sets,
    ),
)
_NO_TERM = "No term is enriched in any state at q < 0.05. These, the best, may well be chance."
_TOP_COLUMNS = ("state_name", "term", "name", "genes", "fold", "q_value")


def annotation_page(summary: Summary, tables: Mapping[str, pl.DataFrame]) -> Page:
    facts = {
        "States": f"{summary['states']}",
        "Segmented": f"{summary['segmented_bp'] / 1e6:,.1f} Mb",
    }
    if genes := summary.get("genes"):
        facts["Genes with a state"] = f"{genes['with_state']:,} of {genes['listed']:,}"
    for what, match in summary.get("matched", {}).items():
        facts[f"Genes matched: {what.replace('_', ' ')}"] = f"{match['share']:.1%}"
    if sets := summary.get("gene_sets"):
        facts["Terms tested"] = f"{sets['terms']:,} on {sets['universe']:,} genes"
    methods = paragraph("annotate/methods.jinja", summary, tables=tables)
    return Page("What the states contain", facts, summary["notes"], [*_panels(tables)], methods)


def _overlap_panel(name: str, table: pl.DataFrame) -> Panel:
    labels, title, shown = table["label"].n_unique(), table["annotation"][0], None
    caption = (
        "Left: each label's share of a state over its share of all states, with a dot where "
        "q < 0.05 against circular shifts. Right: how much of each state the label covers."
    )
    if labels == 1:
        caption = (
            "How much of each state the regions cover. A base counts once, and a feature in every "
            "state that it touches. The test is of the bases, against circular shifts."
        )
        shown = table.select("state_name", "overlap_bp", "features", "fold", "^[pq]_value$")
    elif labels > MOST_ROWS:
        caption += f" The figure has the {MOST_ROWS} largest of {labels:,} labels."
        sizes = table.group_by("label").agg(pl.col("overlap_bp").sum())
        largest = sizes.sort(-pl.col("overlap_bp"), "label").head(MOST_ROWS)
        table = table.join(largest, "label", "semi", maintain_order="left")
    return Panel(name, title, caption, partial(figures.overlaps, table), shown)


def _has_classes(table: pl.DataFrame) -> bool:
    return table.filter(pl.col("gene_class").is_in([*figures.CLASS_NAMES]))["genes"].sum() > 0


def _panels(tables: Mapping[str, pl.DataFrame]) -> Iterator[Panel]:
    for name, table in tables.items():
        if name.startswith("overlaps_"):
            yield _overlap_panel(name, table)
    for name, title, caption, draw in _FIGURES:
        if name in tables and (name != "gene_types" or _has_classes(tables[name])):
            is_chance = name == "gene_sets" and not (tables[name]["q_value"] < SIGNIFICANT).any()
            text = _NO_TERM if is_chance else caption
            yield Panel(name, title, text, partial(draw, tables[name]))
    if "top_gene_sets" in tables:
        caption = (
            "The best 20 terms of each state, most significant first; those with a high q_value "
            "are likely chance. The test allows for related genes being neighbours. A term is left "
            "out if a better one holds over half of its genes."
        )
        top = tables["top_gene_sets"].sort("q_value", maintain_order=True).select(_TOP_COLUMNS)
        yield Panel("top_gene_sets", "Top terms of each state", caption, table=top)
    if "gene_set_scores" in tables:
        scores, states = figures.unfolded(tables["gene_set_scores"]), tables["states"]["state"]
        yield score_panel(
            "gene_set_scores", "RT scores of gene sets", scores, scores["name"], states
        )
