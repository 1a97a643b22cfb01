"""The page of `epiarbor place`."""

from functools import partial

import polars as pl
from matplotlib.figure import Figure

from epiarbor.io.folder import Summary
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.labels import short
from epiarbor.report.figures.legends import Symbol, group_symbols
from epiarbor.report.figures.trees import Mark, marked_tree
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel

_PLACED = Symbol("New (support)", marker="D", size=6)
_STRANGER = Symbol("New, resembles nothing", marker="X", size=6)


def placements_page(
    summary: Summary, placements: pl.DataFrame, reference: pl.DataFrame, tree: Tree
) -> Page:
    facts = {
        "New libraries": str(placements.height),
        "On a tree of": f"{summary['reference_libraries']:,} libraries",
        "Resembling nothing there": str(len(summary["resembles_nothing"])),
    }
    panel = Panel(
        "placements",
        "Placements",
        "Each new library hangs from the middle of its best branch, which the table names by the "
        "cell types on its smaller side. Its own branch is not drawn, so libraries at one point "
        "need not be alike. The nearest cell type is found apart from the tree, and may lie "
        "elsewhere. Similarity is the overlap with it, on equal numbers of peaks if both have "
        "strengths; below least_similarity, a library is unlike all on the tree.",
        partial(_placed_tree, placements, reference, tree, summary["length_unit"]),
        placements.select(
            "sample",
            "^(branch|node)$",
            "support",
            "nearest_cell_type",
            "^(least_)?similarity$",
            "regions",
        ),
    )
    methods = paragraph("place/methods.jinja", summary)
    return Page("New libraries on a saved tree", facts, summary["notes"], [panel], methods)


def _placed_tree(
    placements: pl.DataFrame, reference: pl.DataFrame, tree: Tree, unit: str
) -> Figure:
    marks, symbols = {}, group_symbols(reference["group"])
    for sample, cell_type, group in reference.rows():
        label = short(sample if sample == cell_type else f"{cell_type} ({sample})")
        marks[tree.names.index(sample)] = Mark(label, symbols[group])
    for name, support, is_stranger in placements["leaf", "support", "resembles_nothing"].rows():
        # A stranger's support only compares branches that all fit it badly.
        label = short(name) if is_stranger else f"{short(name)} ({support:.0f})"
        symbol = _STRANGER if is_stranger else _PLACED
        marks[tree.names.index(name)] = Mark(label, symbol, is_bold=True)
    return marked_tree(tree, marks, unit)[0]
