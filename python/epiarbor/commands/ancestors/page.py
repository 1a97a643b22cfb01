"""The page of `epiarbor ancestors`."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from epiarbor.commands.ancestors.figures import change_map, differentiation_tree
from epiarbor.commands.ancestors.meaning.explorer import explorable_tree
from epiarbor.commands.ancestors.meaning.page import meaning_panels
from epiarbor.enrichment.motifs.scanning import SITE_P_VALUE
from epiarbor.io.folder import Summary
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel, diagnostics, table_panels
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.naming import listed

_SHOWN_CHANGES = 3
_DIAGNOSTICS = {
    "steps": (
        "Steps of the series",
        "Each step of the order, and whether the data are sure of it.",
    ),
    "lifting": (
        "Cell types in between",
        "A cell type lies between two others if the ways from it to them have a cosine near 0 or "
        "below. Twins, mixtures and gradients do too, so this alone makes no ancestor. To name "
        "ancestors, use `--progenitors` or `--series`.",
    ),
    "noise": (
        "Noise of each library",
        "The spread is the standard deviation of a library's levels. Without a replicate, it is "
        "rough. For calls, the rates are of regions missed and of false calls.",
    ),
}


def ancestors_page(
    summary: Summary, tables: Mapping[str, pl.DataFrame], levels: Floats32 | None
) -> Page:
    """`levels` is nodes by regions, if the result has them."""
    nodes = tables["nodes"]
    facts = {
        "Root": summary["root"],
        "Sampled ancestors": listed(nodes.filter(kind="lifted")["node"]) or "none",
        "Unresolved nodes": str((nodes["kind"] == "unresolved").sum()),
        "Regions": f"{summary['regions']:,}",
        "Gains": f"{summary['gained']:,}",
        "Losses": f"{summary['lost']:,}",
    }
    tree = Panel(
        "nodes",
        "Differentiation tree",
        "The numbers are the gains and losses reported on the branch to each node, and branches/ "
        "has them as BED files. A branch's length is its expected number of changes, sure or not. "
        "A fork is a supported ancestor if its split is reliable, and a dashed step of a series is "
        "unsure. The page's address keeps the view, so it can be linked to.",
        partial(differentiation_tree, nodes),
        browser=explorable_tree(tables, levels),
    )
    panels = [tree, *meaning_panels(tables), *_change_panels(tables)]
    caption = "Each node, with the numbers and false-discovery rates of its lists."
    panels += diagnostics(
        [
            Panel("branches", "Nodes and branches", caption, table=nodes, data="tables/nodes.tsv"),
            *table_panels(_DIAGNOSTICS, tables),
        ]
    )
    methods = paragraph(
        "ancestors/methods.jinja", summary, tables=tables, site_p_value=SITE_P_VALUE
    )
    return Page("Ancestors and changes", facts, summary["notes"], panels, methods)


def _change_panels(tables: Mapping[str, pl.DataFrame]) -> Iterator[Panel]:
    if tables["change_map"].height:
        yield Panel(
            "change_map",
            "Changed regions",
            "Each column is a run of one branch's gains or losses, and each row their mean level "
            "at a node, less that over all nodes. A black frame marks the branch on which they "
            "changed.",
            partial(change_map, tables["nodes"], tables["change_map"]),
        )
        yield Panel(
            "changes",
            "Surest changes",
            f"The first {_SHOWN_CHANGES} gains and losses of each branch. The TSV has all.",
            table=tables["changes"].filter(pl.col("rank") <= _SHOWN_CHANGES),
        )
