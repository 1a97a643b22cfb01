"""The page that compares two trees, and its tanglegram."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from epiarbor.io.folder import Summary
from epiarbor.phylo.drawing import Layout, rectangular_layout
from epiarbor.phylo.support import RELIABLE_SUPPORT
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.colours import INK, PALETTE
from epiarbor.report.figures.labels import fitting_size, label_inches, short
from epiarbor.report.figures.layout import place_axes
from epiarbor.report.figures.legends import Symbol
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import MOST_LABELS, THIN, Mark, draw_segments, draw_tree
from epiarbor.report.panel import Page, Panel

_MARGIN_INCHES, _TITLE_INCHES, _LEAST_BODY_INCHES = 0.05, 0.3, 2.0
_SHARED, _CONFLICTING = Symbol(None, INK, None, 2.6), Symbol(None, PALETTE[1], None, 2.6)


def comparison_page(first: Tree, second: Tree, splits: pl.DataFrame, summary: Summary) -> Page:
    """The page of two trees of the same leaves."""
    unit, titles = summary["compared_on"], tuple(summary["titles"])
    facts = {
        f"Common {unit}": f"{summary['leaves']:,}",
        "Robinson-Foulds distance": "{robinson_foulds:,} of {most_possible:,}".format_map(summary),
        "Shared splits": f"{summary['shared_splits']:,}",
    }
    for key, title in (
        ("incompatible_splits", "Incompatible splits"),
        ("conflicting_splits", "Conflicts between trusted splits"),
    ):
        if summary[key] is not None:
            facts[title] = f"{summary[key]:,}"
    trusted = (
        f"is reliable or, in a tree that was not tested, has a support of {RELIABLE_SUPPORT} or "
        "more or, as in a lineage, none"
    )
    conflicting = set(splits.filter("conflicts")["leaves"])
    shown = splits.select(
        "leaves",
        "found_in",
        pl.min_horizontal("first_support", "second_support").alias("support"),
        pl.min_horizontal("first_trusted", "second_trusted").alias("trusted"),
        "compatible",
        "conflicts",
    )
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
            table=shown,
        ),
    ]
    methods = (
        f"Both trees were unrooted and pruned to their {summary['leaves']:,} common {unit}, and "
        f"compared by the Robinson-Foulds distance with epiarbor {summary['version']}."
    )
    if unit == "cell types":
        methods += " A cell type stood where its first replicate did."
    return Page("Comparison of two trees", facts, summary["notes"], panels, methods)


def tanglegram(
    first: Tree, second: Tree, titles: tuple[str, str], conflicting: Collection[str] = ()
) -> Figure:
    """Two trees of the same leaves face to face, turned so that few lines cross.

    `conflicting` has the splits to mark, each as the joined names of one side.
    """
    trees, leaves = (first, second), len(first.names)
    size = fitting_size(first.names, 0.35 * page_width()) if leaves <= MOST_LABELS else None
    body = leaves * size * 1.75 / 72 if size else 14
    label = label_inches(first.names, size) if size else 0.0
    # Each side has a margin, its tree and its labels. The links take the middle.
    width = max(page_width(), 2 * label + _LEAST_BODY_INCHES)
    tree_inches = 0.36 * (width - 2 * label)
    side_inches = _MARGIN_INCHES + tree_inches + label
    figure = Figure((width, _TITLE_INCHES + body + 0.1))
    rows = {name: float(row) for row, name in enumerate(sorted(first.names))}
    layouts = {}
    for side in (0, 1) * 3:
        layouts[side] = _layout_following(trees[side], rows)
        rows = dict(zip(trees[side].names, layouts[side].points[:leaves, 1], strict=True))
    shared = set(first.split_masks().values()) & set(second.split_masks().values())
    for side, (tree, layout) in enumerate(zip(trees, layouts.values(), strict=True)):
        left = width - _MARGIN_INCHES - tree_inches if side else _MARGIN_INCHES
        axes = place_axes(figure, left, _TITLE_INCHES, tree_inches, body)
        reach = layout.points[:, 0].max()
        axes.set(xlim=(-reach / 100, reach), ylim=(leaves, 0))
        axes.xaxis.set_inverted(bool(side))
        axes.set_axis_off()
        axes.set_title(short(titles[side]), loc="right" if side else "left", weight="bold")
        marks = {leaf: Mark(short(name)) for leaf, name in enumerate(tree.names)}
        draw_tree(axes, layout, _branch_lines(tree, shared, conflicting), marks, size)
    middle = place_axes(figure, side_inches, _TITLE_INCHES, width - 2 * side_inches, body)
    middle.set(xlim=(0, 1), ylim=(leaves, 0))
    middle.set_axis_off()
    ends = zip(layouts[0].points[:leaves, 1], map(rows.__getitem__, first.names), strict=True)
    links = np.array([[(0, start), (1, end)] for start, end in ends])
    draw_segments(middle, links, [PALETTE[0]] * leaves, [0.8] * leaves)
    return figure


def _branch_lines(
    tree: Tree, shared: Collection[int], conflicting: Collection[str]
) -> list[Symbol]:
    lines = [THIN] * tree.root
    everything = (1 << len(tree.names)) - 1
    for node, mask in tree.split_masks().items():
        sides = (", ".join(tree.names_in(side)) for side in (mask, mask ^ everything))
        if mask in shared:
            lines[node] = _SHARED
        elif conflicting and any(side in conflicting for side in sides):
            lines[node] = _CONFLICTING
    return lines


def _layout_following(tree: Tree, wanted: Mapping[str, float]) -> Layout:
    """The layout with children ordered by the mean of their leaves' wanted rows."""
    sums, sizes = np.zeros((2, len(tree.parents)))
    sums[: len(tree.names)], sizes[: len(tree.names)] = [wanted[name] for name in tree.names], 1
    for node, parent in enumerate(tree.parents[:-1]):
        sums[parent] += sums[node]
        sizes[parent] += sizes[node]
    means = sums / sizes
    return rectangular_layout([sorted(below, key=means.__getitem__) for below in tree.children])
