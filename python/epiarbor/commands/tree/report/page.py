"""Arranges the report of a tree analysis."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import polars as pl

from epiarbor.commands.tree.report import library_figures
from epiarbor.commands.tree.report.labels import library_labels
from epiarbor.commands.tree.report.methods import methods_paragraph, reliable_means, rival_title
from epiarbor.io.folder import Summary
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.methods.inference import method_named
from epiarbor.phylo.splits.reliability import branch_values, reliable_branches
from epiarbor.phylo.tree import Tree
from epiarbor.report.browser import FOLDED_LEAVES, FOLDING, browsed_tree
from epiarbor.report.figures.trees import Groups, rectangular_tree, unrooted_tree
from epiarbor.report.panel import Page, Panel, diagnostics, table_panels
from epiarbor.runtime.arrays import Bools

# The title and caption of each table that is shown without a figure.
_FINDINGS = {
    "lineage": (
        "The given lineage",
        "A split is supported if the tree has it as a reliable split, rejected if a reliable split "
        "contradicts it, and else open. Regions for it are strong in two or more of its parts and "
        "absent outside it. Regions against it are strong in one of its parts and in one part "
        "outside, and absent elsewhere: the pair that has most is named. Without strengths, any "
        "peak counts as strong.",
    ),
    "specific_regions": (
        "Specific regions",
        "Regions that every library of a set has and no other library has. The BED files are in "
        "the folder regions.",
    ),
}
_DIAGNOSTICS = {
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
        "The share of the inner branches that the libraries' size and each sheet column explain, "
        "what a shuffled column explains on average, and the p-value of that permutation test. "
        "Factors are tested one at a time, so confounded ones share the credit.",
    ),
    "noise": (
        "Noise of each library",
        "The miss and false-call rates that the likelihood model estimates.",
    ),
    "sweep": (
        "Variants",
        "The analysis under each choice of representation, replicates, top peaks and masking.",
    ),
}
_DEPTHS = {
    "depths": (
        "Numbers of peaks compared",
        "A depth is here a number of peaks, not of reads. At each, the libraries that have that "
        "many regions are compared on their strongest.",
    )
}
_FIRST_COLUMNS = ("cell_types", "reliable", "failed", "batch", "support")
_COLUMNS = {
    "failed": "failed names the tests that a split did not pass.",
    "batch": "batch names a sheet column that explains it as well as the cell types do.",
    "depth_share": (
        "depth_share is the share of thresholds on strength whose tree has the split: a bootstrap "
        "alone would also endorse errors that unequal libraries cause."
    ),
    "noise_margin": "noise_margin is how far it stands above what unequal noise gives.",
    "rival_support": "rival_support is the support with which another method contradicts it.",
}


def tree_page(
    library_tree: Tree,
    shown_tree: Tree,
    leaf_groups: Groups,
    rival: Tree | None,
    distances: Distances,
    tables: Mapping[str, pl.DataFrame],
    summary: Summary,
) -> Page:
    """The page of a tree. `shown_tree` differs from `library_tree` where it is collapsed."""
    facts = {"Libraries": f"{summary['libraries']:,}"}
    if summary["regions"] is not None:
        facts["Regions"] = f"{summary['regions']:,}"
    if "by" in summary["depth"]:
        facts["Scaled by"] = summary["depth"]["by"]
    elif summary["regions"] is not None and summary["values"] != "timing":
        is_matched = summary["depth"]["applied"] == "match"
        facts["Numbers of peaks"] = "matched" if is_matched else "as given"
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
    findings = [
        *_tree_panels(library_tree, shown_tree, leaf_groups, tables, summary),
        *table_panels(_FINDINGS, tables),
    ]
    others = [
        *([_rival_panel(rival, tables["samples"], summary)] if rival else []),
        *_library_panels(library_tree, distances, tables, summary),
        *table_panels(_DIAGNOSTICS, tables),
        # Levels are compared whole, and cut to the strongest regions only for a test.
        *([] if "by" in summary["depth"] else table_panels(_DEPTHS, tables)),
    ]
    panels = findings + diagnostics(others)
    return Page("Cell-type tree", facts, summary["notes"], panels, methods_paragraph(summary))


def _labels(samples: pl.DataFrame) -> tuple[dict[str, str], Groups]:
    """Each library's label, and each label's group or, for replicates without any, cell type."""
    labels, groups = library_labels(samples), samples["group"]
    if groups.is_null().all() and 1 < samples["cell_type"].n_unique() < samples.height:
        groups = samples["cell_type"]
    return labels, dict(zip(map(labels.__getitem__, samples["sample"]), groups, strict=True))


def _relabelled(tree: Tree, labels: Mapping[str, str]) -> Tree:
    return replace(tree, names=tuple(labels[name] for name in tree.names))


def _tree_panels(
    tree: Tree,
    shown: Tree,
    leaf_groups: Groups,
    tables: Mapping[str, pl.DataFrame],
    summary: Summary,
) -> Iterator[Panel]:
    unit = summary["length_unit"]
    caption = "Numbers are supports." if summary["bootstrap"] else "No supports were computed."
    if summary["tests"]:
        caption += f" A thick branch is reliable: {reliable_means(summary)}."
    if not shown.is_rooted:
        caption += " The tree is unrooted: its left edge is not an ancestor."
    if shown is not tree:
        leaf_of = dict(tables["collapsed"]["sample", "leaf"].rows())
        tree = _rooted_like(shown, tree, leaf_of)
        reliable = _reliable_in(shown, tree, reliable_branches(tree, tables["tree"]), leaf_of)
        draw = partial(rectangular_tree, shown, leaf_groups, reliable, unit)
        merged = "Each clade of replicates, or chosen group, is replaced by its common ancestor."
        yield Panel("collapsed", "Collapsed tree", f"{merged} {caption}", draw)
    labels, groups = _labels(tables["samples"])
    drawn = _relabelled(tree, labels)
    if summary["tests"] and (rejoining := _rejoining_branches(tree, tables["tree"])).any():
        drawn = replace(drawn, supports=np.where(rejoining, np.nan, drawn.supports))
        caption += (
            " A branch that only rejoins the halves or lanes of one library has no number, and is "
            "not in doubt."
        )
    arguments = drawn, groups, reliable_branches(tree, tables["tree"]), unit
    data = "tables/tree.tsv"
    if len(tree.names) >= FOLDED_LEAVES:
        browser = browsed_tree(*arguments)
        yield Panel(
            "browser", "Search the tree", f"{FOLDING} {caption}", data=data, browser=browser
        )
    yield Panel("tree", "Tree", caption, partial(rectangular_tree, *arguments))
    yield _splits_panel(tree, labels, tables, unit)
    caption = "The same tree, drawn without a root. Branch lengths are to scale."
    yield Panel("unrooted", "Unrooted tree", caption, partial(unrooted_tree, *arguments), data=data)


def _rejoining_branches(tree: Tree, table: pl.DataFrame) -> Bools:
    """For each node, whether its branch has a support but was put to no test."""
    is_untested = [verdict is None for verdict in branch_values(tree, table, "reliable")]
    return np.where(np.isnan(tree.supports), False, [*is_untested, False])


def _rooted_like(collapsed: Tree, tree: Tree, leaf_of: Mapping[str, str]) -> Tree:
    """The tree of libraries, rooted where the collapsed tree is."""
    if not collapsed.is_rooted:
        return tree
    side = collapsed.leaves_under(collapsed.children[collapsed.root][0])
    outgroup = {collapsed.names[leaf] for leaf in side}
    return tree.rooted(name for name in tree.names if leaf_of[name] in outgroup)


def _reliable_in(
    collapsed: Tree, tree: Tree, reliable: Sequence[bool], leaf_of: Mapping[str, str]
) -> list[bool]:
    """For each branch of the collapsed tree, whether it is an inner one and reliable."""
    bits = dict.fromkeys(collapsed.names, 0)
    masks = tree.clade_masks()
    for name, mask in zip(tree.names, masks, strict=False):
        bits[leaf_of[name]] |= mask
    sides = {side for mask in compress(masks, reliable) for side in (mask, mask ^ masks[-1])}
    clades, inner = collapsed.clade_masks(bits), collapsed.split_masks()
    return [node in inner and clades[node] in sides for node in range(collapsed.root)]


def _splits_panel(
    tree: Tree, labels: Mapping[str, str], tables: Mapping[str, pl.DataFrame], unit: str
) -> Panel:
    names = _side_names(tree, labels, tables["samples"])
    splits = (
        tables["tree"]
        .filter(pl.col("size") > 1)
        .unique("samples", maintain_order=True)
        .sort("support", "depth_share", descending=True, nulls_last=True, maintain_order=True)
        .with_columns(cell_types=pl.col("samples").replace(names))
        .drop("node", "parent", "samples")
    )
    filled = [column.name for column in splits if column.is_not_null().any()]
    shown = [name for name in _FIRST_COLUMNS if name in filled]
    shown += [name for name in filled if name not in shown]
    sentences = [
        "Each inner branch, named by the cell types on its smaller side. Where it parts a cell "
        f"type, the libraries are named. Lengths are in {unit}.",
        *(meaning for name, meaning in _COLUMNS.items() if name in shown),
    ]
    table = splits.select(shown or splits.columns)
    return Panel("splits", "Splits", " ".join(sentences), table=table, data="tables/tree.tsv")


def _side_names(tree: Tree, labels: Mapping[str, str], samples: pl.DataFrame) -> dict[str, str]:
    """The cell types on the smaller side of each split, by the joined names of its libraries."""
    type_of = dict(samples["sample", "cell_type"].rows())
    sizes, everything, names = Counter(type_of.values()), (1 << len(tree.names)) - 1, {}
    for mask in tree.split_masks().values():
        for side in (mask, mask ^ everything):
            if 2 * side.bit_count() <= len(tree.names):
                libraries = tree.names_in(side)
                whole = Counter(type_of[name] for name in libraries).items() & sizes.items()
                types = {cell_type for cell_type, _ in whole}
                parts = types | {labels[name] for name in libraries if type_of[name] not in types}
                names[", ".join(libraries)] = ", ".join(sorted(parts))
    return names


def _rival_panel(rival: Tree, samples: pl.DataFrame, summary: Summary) -> Panel:
    labels, groups = _labels(samples)
    caption = (
        f"The tree by {rival_title(summary)}, which makes other assumptions. It "
        "contradicts the tree above with high support; `rival_support` of the splits says where."
    )
    unit = method_named(summary["rival"]).length_unit or "units of its own distances"
    draw = partial(rectangular_tree, _relabelled(rival, labels), groups, unit=unit)
    return Panel("rival", "The rival tree", caption, draw, data="rival.nwk")


def _library_panels(
    tree: Tree, distances: Distances, tables: Mapping[str, pl.DataFrame], summary: Summary
) -> Iterator[Panel]:
    labels, groups = _labels(tables["samples"])
    order = [tree.names[leaf] for leaf in tree.leaves_under(tree.root)]
    labelled = pl.col("sample").replace_strict(labels)
    ordered = replace(distances.select(order), names=tuple(labels[name] for name in order))
    unit = summary["compared"]["unit"]
    draw = partial(library_figures.distance_heat_map, ordered, groups, unit)
    caption = "Libraries are in the order of the tree."
    yield Panel("distances", "Distances", caption, draw, data="distances.tsv")
    # Without colours, only its name tells a point from the others.
    names_all = not any(groups.values()) and len(labels) <= library_figures.MOST_NAMED
    named = tables["libraries"].filter(pl.col("is_outlier") | names_all).select(labelled)
    coordinates = tables["pcoa"].with_columns(labelled)
    draw = partial(library_figures.coordinates_plot, coordinates, groups, named["sample"].to_list())
    caption = "The same distances, laid out without a tree."
    if named.height and not names_all:
        caption += " Outliers are named."
    yield Panel("pcoa", "Principal coordinates", caption, draw)
    libraries = pl.DataFrame({"sample": order}).join(
        tables["libraries"], on="sample", maintain_order="left"
    )
    if summary["values"] not in (None, "binary"):
        # Those that count as present are simply the stronger half.
        libraries = libraries.drop("regions", strict=False)
    counted = [name for name in ("peaks", "reads_in_regions", "regions") if name in libraries]
    caption = (
        "Libraries in the order of the tree; if their sizes follow the clades, size may shape "
        "them. An outlier is unusually far from all others, and a stray replicate is nearest to "
        "another cell type and forms no subtree with its own."
    )
    sizes = libraries.with_columns(labelled)
    bars = (lambda: library_figures.counts_plot(sizes, counted[0], groups)) if counted else None
    yield Panel("libraries", "Libraries", caption, bars, libraries)
