"""The page that compares two trees, and its tanglegram."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from epiarbor.io.folder import Summary
from epiarbor.phylo.drawing import rows_and_depths
from epiarbor.phylo.support import RELIABLE_SUPPORT
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.colours import FAINT, INK, PALETTE
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import (
    MOST_LABELS,
    draw_branches,
    draw_segments,
    label_inches,
    label_size,
    short,
)
from epiarbor.report.panel import Page, Panel
from epiarbor.runtime.arrays import Floats

_MARGIN_INCHES, _LEAST_BODY_INCHES = 0.05, 2.0


def comparison_page(first: Tree, second: Tree, splits: pl.DataFrame, summary: Summary) -> Page:
    """The page of two trees of the same leaves."""
    unit, titles = summary["compared_on"], tuple(summary["titles"])
    facts = {
        f"Common {unit}": f"{summary['leaves']:,}",
        "Robinson-Foulds distance": "{robinson_foulds:,} of {most_possible:,}".format_map(summary),
        "Shared splits": f"{summary['shared_splits']:,}",
    }
    if "incompatible_splits" in summary:
        facts["Incompatible splits"] = f"{summary['incompatible_splits']:,}"
    if "conflicting_splits" in summary:
        facts["Conflicts between trusted splits"] = f"{summary['conflicting_splits']:,}"
    trusted = f"has a support of {RELIABLE_SUPPORT} or more or, as in a lineage, none"
    if "first_trusted" in splits:
        trusted = f"is reliable or, in a tree that was not tested, {trusted}"
    conflicting = set(splits.filter("conflicts")["leaves"]) if "conflicts" in splits else set()
    panels = [
        Panel(
            "tanglegram",
            "Tanglegram",
            "Both trees have the black splits, and the orange ones conflict. The trees are "
            "unrooted, and branch lengths are not shown.",
            lambda: tanglegram(first, second, titles, conflicting),
            data="tables/splits.tsv",
        ),
        Panel(
            "splits",
            "Splits",
            f"Each split is named by its smaller side. The first tree is {titles[0]} and the "
            f"second {titles[1]}. A split is compatible if the other tree could have it too, by "
            f"resolving a fork. It is trusted if it {trusted}. It conflicts if it is trusted, and "
            "cannot be in one tree with a trusted split of the other. Other differences may be "
            "chance. A split of both trees has the lower of their supports.",
            table=_shown(splits),
        ),
    ]
    methods = (
        f"Both trees were unrooted and pruned to their {summary['leaves']:,} common {unit}, and "
        f"compared by the Robinson-Foulds distance with epiarbor {summary['version']}."
    )
    if unit == "cell types":
        methods += " A cell type stood where its first replicate did."
    return Page("Comparison of two trees", facts, summary.get("notes", []), panels, methods)


def _shown(splits: pl.DataFrame) -> pl.DataFrame:
    """The table, narrow enough for the page. Results of version 0.1 lack some of its columns."""
    shown = splits.with_columns(support=pl.min_horizontal("first_support", "second_support"))
    if "first_trusted" in splits:
        shown = shown.with_columns(trusted=pl.min_horizontal("first_trusted", "second_trusted"))
    wanted = ("leaves", "found_in", "support", "trusted", "compatible", "conflicts")
    return shown.select(name for name in wanted if name in shown)


def tanglegram(
    first: Tree, second: Tree, titles: tuple[str, str], conflicting: Collection[str] = ()
) -> Figure:
    """Two trees of the same leaves face to face, turned so that few lines cross.

    `conflicting` has the splits to mark, each as the joined names of one side.
    """
    leaves, size = len(first.names), label_size(len(first.names))
    is_labelled = leaves <= MOST_LABELS
    body = leaves * size * 1.75 / 72 + 0.3 if is_labelled else 14
    label = label_inches(first.names, size) if is_labelled else 0.0
    # Each side has a margin, its tree and its labels. The links take the middle.
    width = max(page_width(), 2 * label + _LEAST_BODY_INCHES)
    tree_inches = 0.36 * (width - 2 * label)
    link_start = _MARGIN_INCHES + tree_inches + 0.1 + label
    figure = Figure((width, body + 0.5))
    axes = figure.add_axes((0, 0, 1, body / (body + 0.5)), frame_on=False, xticks=[], yticks=[])
    row_of = {name: float(row) for row, name in enumerate(sorted(first.names))}
    rows = [np.empty(0), np.empty(0)]
    for side in (0, 1) * 3:
        rows[side] = _rows_following((first, second)[side], row_of)
        row_of = dict(zip((first, second)[side].names, rows[side], strict=False))
    shared = set(first.split_masks().values()) & set(second.split_masks().values())
    for tree, own_rows, title, edge, sign in zip(
        (first, second),
        rows,
        titles,
        (_MARGIN_INCHES, width - _MARGIN_INCHES),
        (1, -1),
        strict=True,
    ):
        steps = rows_and_depths(
            Tree.from_arrays(tree.names, tree.parents, np.zeros(len(tree.parents)))
        )[1]
        colours = _branch_colours(tree, shared, conflicting)
        widths = [0.8 if colour == FAINT else 2.6 for colour in colours]
        draw_branches(
            axes, tree, own_rows, edge + sign * tree_inches * steps / steps.max(), colours, widths
        )
        align = "left" if sign > 0 else "right"
        axes.text(edge, -0.9, short(title), size=7, weight="bold", ha=align, va="bottom")
        for name, row in zip(tree.names if is_labelled else (), own_rows, strict=False):
            axes.text(
                edge + sign * (tree_inches + 0.05),
                row,
                short(name),
                size=size,
                va="center",
                ha=align,
            )
    links = [
        [(link_start, row), (width - link_start, row_of[name])]
        for name, row in zip(first.names, rows[0], strict=False)
    ]
    draw_segments(axes, np.array(links), [PALETTE[0]] * leaves, [0.8] * leaves)
    axes.set(xlim=(0, width), ylim=(leaves - 0.3, -0.7))
    return figure


def _branch_colours(tree: Tree, shared: Collection[int], conflicting: Collection[str]) -> list[str]:
    colours = [FAINT] * tree.root
    everything = (1 << len(tree.names)) - 1
    for node, mask in tree.split_masks().items():
        sides = (", ".join(tree.names_in(side)) for side in (mask, mask ^ everything))
        if mask in shared:
            colours[node] = INK
        elif conflicting and any(side in conflicting for side in sides):
            colours[node] = PALETTE[1]
    return colours


def _rows_following(tree: Tree, wanted: Mapping[str, float]) -> Floats:
    """Each node's row, with children ordered by the mean of their leaves' wanted rows."""
    sums = [wanted[name] for name in tree.names] + [0.0] * (len(tree.parents) - len(tree.names))
    sizes = [1] * len(tree.names) + [0] * (len(tree.parents) - len(tree.names))
    for node, parent in enumerate(tree.parents[:-1]):
        sums[parent] += sums[node]
        sizes[parent] += sizes[node]
    firsts = np.zeros(len(sums))
    for node in reversed(range(len(tree.names), len(sums))):
        children = sorted(tree.children[node], key=lambda child: sums[child] / sizes[child])
        firsts[children] = firsts[node] + np.cumsum([0] + [sizes[child] for child in children[:-1]])
    for node in range(len(tree.names), len(sums)):
        firsts[node] = (firsts[tree.children[node]].min() + firsts[tree.children[node]].max()) / 2
    return firsts
