"""Arranges the report of a tree analysis."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from epiarbor.commands.tree.report import library_figures
from epiarbor.commands.tree.report.browser import FEWEST_LEAVES, browser_panel
from epiarbor.commands.tree.report.labels import library_labels
from epiarbor.commands.tree.report.methods import (
    distance_unit,
    length_unit,
    methods_paragraph,
    reliable_means,
    rival_title,
    tests_of,
)
from epiarbor.io.folder import Summary
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.methods.inference import method_named
from epiarbor.phylo.splits.reliability import reliable_branches
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures import trees as tree_figures
from epiarbor.report.panel import Page, Panel

# The title and caption of each table that is shown without a figure.
_TABLES = {
    "groups": (
        "Group quality",
        "The leaf counts of each group's two largest subtrees that hold that group alone. Of "
        "the figures at the top, the star ratio is the leaf branches' share of the plain tree's "
        "length, and the percent deviation is how far its paths are from the distances.",
    ),
    "replicates": (
        "Replicates",
        "Whether each cell type's libraries form a subtree when nothing holds them together.",
    ),
    "explained": (
        "What explains the tree",
        "The share of the inner branches that peak count and each sheet column explain, what a "
        "shuffled column explains on average, and the p-value of that permutation test. Factors "
        "are tested one at a time, so confounded ones share the credit.",
    ),
    "noise": (
        "Noise of each library",
        "The miss and false-call rates that the likelihood model estimates.",
    ),
    "depths": (
        "Depths",
        "At each depth, the libraries that have that many regions are compared on their strongest.",
    ),
    "sweep": (
        "Variants",
        "The analysis under each choice of representation, replicates, top peaks and masking.",
    ),
    "specific_regions": (
        "Specific regions",
        "Regions that every library of a set has and no other library has. The BED files are in "
        "the folder regions.",
    ),
}
_FIRST_COLUMNS = ("samples", "reliable", "failed", "batch", "support")
_COLUMNS = {
    "failed": "failed names the tests that a split did not pass.",
    "batch": "batch names a sheet column that explains it as well as the cell types do.",
    "depth_share": (
        "depth_share is the share of single depths whose tree has the split: a bootstrap alone "
        "would also endorse errors that depth causes."
    ),
    "noise_margin": "noise_margin is how far it stands above what unequal noise gives.",
    "rival_support": "rival_support is the support with which another method contradicts it.",
}
_LINEAGE = (
    "A split is supported if the tree has it as a reliable split, rejected if a reliable split "
    "contradicts it, and else open. Regions for it are strong in two or more of its parts and "
    "absent outside it. Regions against it are strong in one of its parts and in one part "
    "outside, and absent elsewhere: the pair that has most is named. Without strengths, any "
    "peak counts as strong."
)


def tree_page(
    library_tree: Tree,
    shown_tree: Tree,
    leaf_groups: tree_figures.Groups,
    rival: Tree | None,
    distances: Distances,
    tables: Mapping[str, pl.DataFrame],
    summary: Summary,
) -> Page:
    """The page of a tree. `shown_tree` differs from `library_tree` where it is collapsed."""
    facts = {"Libraries": f"{summary['libraries']:,}"}
    if summary["regions"] is not None:
        facts["Regions"] = f"{summary['regions']:,}"
    if summary["regions"] is not None and summary.get("values") != "timing":
        facts["Depth"] = {"match": "matched", "raw": "raw"}[summary["depth"]["applied"]]
    if summary["bootstrap"]:
        facts["Reliable splits"] = f"{summary['reliable_splits']} of {summary['splits']}"
    for key, form in (
        ("star_ratio", ".3f"),
        ("percent_deviation", ".2f"),
        ("parsimony_score", ","),
        ("log_likelihood", ",.1f"),
    ):
        if summary.get(key) is not None:
            facts[key.replace("_", " ").capitalize()] = format(summary[key], form)
    panels = list(_tree_panels(library_tree, tables, summary))
    if shown_tree is not library_tree:
        caption = "Each clade of replicates, or chosen group, is replaced by its common ancestor."
        draw = partial(
            tree_figures.rectangular_tree, shown_tree, leaf_groups, unit=length_unit(summary)
        )
        panels.insert(0, Panel("collapsed", "Collapsed tree", caption, draw))
    if "lineage" in tables:
        panels.insert(1, Panel("lineage", "The given lineage", _LINEAGE, table=tables["lineage"]))
    if rival:
        panels.append(_rival_panel(rival, tables["samples"], summary))
    panels += _library_panels(library_tree, distances, tables, summary)
    panels += [
        Panel(name, *text, table=tables[name])
        for name, text in _TABLES.items()
        if len(tables.get(name, ()))
    ]
    return Page("Cell-type tree", facts, summary["notes"], panels, methods_paragraph(summary))


def _groups(tables: Mapping[str, pl.DataFrame]) -> dict[str, str | None]:
    return dict(tables["samples"].select("sample", "group").rows())


def _tree_panels(
    tree: Tree, tables: Mapping[str, pl.DataFrame], summary: Summary
) -> Iterator[Panel]:
    reliable = reliable_branches(tree, tables["tree"])
    labels = library_labels(tables["samples"])
    labelled = replace(tree, names=tuple(labels[name] for name in tree.names))
    groups = {labels[name]: group for name, group in _groups(tables).items()}
    arguments = labelled, groups, pl.DataFrame({"reliable": reliable}), length_unit(summary)
    rooting = "" if tree.is_rooted else " The tree is unrooted: its left edge is not an ancestor."
    caption = "Numbers are supports." if summary["bootstrap"] else "No supports were computed."
    if tests_of(summary):
        caption += f" A thick branch is reliable: {reliable_means(summary)}."
    caption += rooting
    if len(tree.names) >= FEWEST_LEAVES:
        yield browser_panel(labelled, groups, reliable, length_unit(summary), caption)
    yield Panel("tree", "Tree", caption, lambda: tree_figures.rectangular_tree(*arguments))
    caption = "The same tree, drawn without a root. Branch lengths are to scale."
    yield Panel(
        "unrooted",
        "Unrooted tree",
        caption,
        lambda: tree_figures.unrooted_tree(*arguments),
        data="tables/tree.tsv",
    )
    yield _splits_panel(tables["tree"], summary)


def _splits_panel(branches: pl.DataFrame, summary: Summary) -> Panel:
    splits = (
        branches.filter(pl.col("size") > 1)
        .unique("samples", maintain_order=True)
        .sort("support", "depth_share", descending=True, nulls_last=True, maintain_order=True)
        .drop("node", "parent")
    )
    filled = [column.name for column in splits if column.is_not_null().any()]
    shown = [name for name in _FIRST_COLUMNS if name in filled]
    shown += [name for name in filled if name not in shown]
    sentences = [
        "Each inner branch, named by the libraries on its smaller side.",
        f"Lengths are in {length_unit(summary)}.",
        *(meaning for name, meaning in _COLUMNS.items() if name in shown),
    ]
    table = splits.select(shown or splits.columns)
    return Panel("splits", "Splits", " ".join(sentences), table=table, data="tables/tree.tsv")


def _rival_panel(rival: Tree, samples: pl.DataFrame, summary: Summary) -> Panel:
    labels = library_labels(samples)
    labelled = replace(rival, names=tuple(labels[name] for name in rival.names))
    groups = {labels[name]: group for name, group in samples.select("sample", "group").rows()}
    caption = (
        f"The tree by {rival_title(summary)}, which makes other assumptions. It "
        "contradicts the tree above with high support; `rival_support` of the splits says where."
    )
    unit = method_named(summary["rival"]).length_unit or "units of its own distances"
    draw = partial(tree_figures.rectangular_tree, labelled, groups, unit=unit)
    return Panel("rival", "The rival tree", caption, draw, data="rival.nwk")


def _library_panels(
    tree: Tree, distances: Distances, tables: Mapping[str, pl.DataFrame], summary: Summary
) -> Iterator[Panel]:
    labels, order = (
        library_labels(tables["samples"]),
        [tree.names[leaf] for leaf in tree.leaves_under(tree.root)],
    )
    groups = {labels[name]: group for name, group in _groups(tables).items()}
    labelled = pl.col("sample").replace_strict(labels)
    ordered = replace(distances.select(order), names=tuple(labels[name] for name in order))
    unit = distance_unit(summary)
    draw = partial(library_figures.distance_heat_map, ordered, groups, unit)
    yield Panel(
        "distances",
        "Distances",
        "Libraries are in the order of the tree.",
        draw,
        data="distances.tsv",
    )
    draw = partial(
        library_figures.coordinates_plot,
        tables["pcoa"].with_columns(labelled),
        groups,
        tables["libraries"].filter("is_outlier").select(labelled)["sample"].to_list(),
    )
    yield Panel(
        "pcoa",
        "Principal coordinates",
        "The same distances, laid out without a tree. Outliers are named.",
        draw,
    )
    libraries = pl.DataFrame({"sample": order}).join(
        tables["libraries"], on="sample", maintain_order="left"
    )
    counted = [name for name in ("peaks", "regions") if name in libraries]
    caption = (
        "Libraries in the order of the tree; if counts follow the clades, depth may shape them. An "
        "outlier is unusually far from all others, and a stray replicate is nearest to another "
        "cell type and forms no subtree with its own."
    )
    named = libraries.with_columns(labelled)
    bars = (lambda: library_figures.counts_plot(named, counted[0], groups)) if counted else None
    yield Panel("libraries", "Libraries", caption, bars, libraries)
