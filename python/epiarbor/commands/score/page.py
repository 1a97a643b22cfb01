"""The report of `epiarbor score`."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from epiarbor.commands.shared.score_panel import score_panel
from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.enrichment.scores import AGAINST_BACKGROUND, NO_GENE
from epiarbor.io.folder import Summary
from epiarbor.report.figures import annotations as figures
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel


def score_page(summary: Summary, tables: Mapping[str, pl.DataFrame]) -> Page:
    scores, spread = tables["scores"], tables["set_states"]
    labels = scores["set"]
    # Two tables of traits may have the same trait.
    if scores["file"].n_unique() > 1 and (labels != scores["file"]).any():
        labels = scores["file"] + ": " + labels
    else:
        scores = scores.drop("file")
    panels = [score_panel("scores", "RT scores", scores, labels, spread["state"])]
    if "comparison" in tables:
        caption = "A negative difference means that the first set replicates earlier."
        panels.append(Panel("comparison", "Comparison", caption, table=tables["comparison"]))
    caption = "Bars: each state's share of a set's members. Dashes: its share of the genome."
    panels.append(
        Panel("set_states", "Members by state", caption, partial(figures.set_states, spread))
    )
    if "left_out" in tables:
        caption = "A member has no state if it lies outside the segmentation."
        if (tables["left_out"]["reason"] == NO_GENE).any():
            caption += (
                " A name matches a gene's id or symbol, in the same case; --gene-ids adds Entrez "
                "ids and newer symbols."
            )
        panels.append(Panel("left_out", "Left out", caption, table=tables["left_out"]))
    facts = {
        "Members with a state": " and ".join(f"{each['scored']:,}" for each in summary["sets"]),
        "Sets or traits": f"{scores.height:,}",
        "With q < 0.05": f"{(scores['q_value'] < SIGNIFICANT).sum():,}",
    }
    nulls = scores["null"].unique(maintain_order=True).to_list()
    methods = paragraph(
        "score/methods.jinja", summary, nulls=nulls, against_background=AGAINST_BACKGROUND
    )
    return Page("RT scores", facts, summary["notes"], panels, methods)
