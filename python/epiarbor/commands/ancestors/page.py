"""The page of `epiarbor ancestors`."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from epiarbor.commands.ancestors.figures import change_map, differentiation_tree
from epiarbor.commands.ancestors.meaning.page import meaning_methods, meaning_panels
from epiarbor.io.folder import Summary
from epiarbor.report.panel import Page, Panel

_SHOWN_CHANGES = 3
_SCALES = {
    "ranks": ("peak ranks, censored at each library's depth", "about threefold or more"),
    "amounts": ("normalised log2 counts or signal", "twofold or more"),
    "signed": ("the tracks' values", "at least two fifteenths of their range"),
    "calls": ("the presence of peaks, given each library's depth", "an expected threefold or more"),
}


def ancestors_page(summary: Summary, tables: Mapping[str, pl.DataFrame]) -> Page:
    kinds = tables["nodes"]["kind"]
    lifted = tables["nodes"].filter(kind="lifted")["node"]
    facts = {
        "Root": summary["root"],
        "Sampled ancestors (lifted)": ", ".join(lifted) or "none",
        "Supported ancestors": str((kinds == "supported").sum()),
        "Unresolved nodes": str((kinds == "unresolved").sum()),
        "Regions": f"{summary['regions']:,}",
        "Gains": f"{summary['gained']:,}",
        "Losses": f"{summary['lost']:,}",
    }
    panels = list(_panels(tables))
    methods = _methods(summary) + meaning_methods(summary, tables)
    return Page("Ancestors and changes", facts, summary["notes"], panels, methods)


def _panels(tables: Mapping[str, pl.DataFrame]) -> Iterator[Panel]:
    nodes = tables["nodes"]
    yield Panel(
        "nodes",
        "Differentiation tree",
        "A lifted cell type is itself the ancestor of what lies to its right. Any other inner node "
        "is a supported ancestor if its split is reliable in the tree. The numbers are the "
        "gains and losses reported on the branch to each node; branches/ has them as BED files. "
        "A branch's length is its expected number of changes, sure or not.",
        partial(differentiation_tree, nodes),
        nodes,
    )
    if tables["change_map"].height:
        shown = "level at a node, less that over all nodes"
        yield Panel(
            "change_map",
            "Changed regions",
            "Each column is a run of one branch's gains or losses, and each row their mean "
            f"{shown if 'level' in tables['change_map'] else 'presence at a node'}. A black frame "
            "marks the branch on which they changed.",
            partial(change_map, nodes, tables["change_map"]),
        )
        yield Panel(
            "changes",
            "Surest changes",
            f"The first {_SHOWN_CHANGES} gains and losses of each branch. The TSV has all.",
            table=tables["changes"].filter(pl.col("rank") <= _SHOWN_CHANGES),
        )
    yield from meaning_panels(tables)
    if "lifting" in tables:
        caption = "Which cell types lie between which. That alone does not make one an ancestor."
        yield Panel("lifting", "Cell types in between", caption, table=tables["lifting"])
    if "noise" in tables:
        caption = (
            "The spread is the standard deviation of a library's levels, in the units of an "
            "effect. Without a replicate, it is rough."
        )
        if tables["noise"]["miss_rate"].is_not_null().any():
            caption = (
                "The share of its cell type's regions that a library missed, and the share of its "
                f"calls that are false. {caption}"
            )
        yield Panel(
            "noise",
            "Noise of each library",
            caption,
            table=tables["noise"].select(
                column.name for column in tables["noise"] if column.is_not_null().any()
            ),
        )


def _methods(summary: Summary) -> str:
    regions, fdr = f"{summary['regions']:,} regions", summary["options"]["fdr"]
    version = f"epiarbor {summary['version']}"
    rooted = f"The tree was rooted at {summary['root']} with {version}. "
    if summary["options"]["reconstruction"] == "fitch":
        return (
            f"{rooted}The presence of {regions} at its inner nodes was reconstructed by Fitch "
            "parsimony, with ties resolved in favour of the parent's state."
        )
    if "scale" not in summary:
        return (
            f"{rooted}A two-state Markov model with library noise was fitted to {regions}. A gain "
            f"or loss was reported if its posterior probability was at least {1 - fdr:g}."
        )
    tree = rooted
    if summary["lineage"] is not None:
        tree = f"Changes were assigned to the branches of a given lineage with {version}. "
    source, least = _SCALES[summary["scale"]]
    return (
        f"{tree}The level of each of {regions} was modelled as a Markov chain along the tree, read "
        f"with library-specific noise from {source}. Rates and noise were fitted by EM, and the "
        f"rates then bounded so as to prefer the fewest changes. Each branch's gains and losses "
        f"of {least} were listed by posterior probability, down to an estimated false-discovery "
        f"rate of {fdr:g}."
    )
