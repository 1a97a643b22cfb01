"""`epiarbor ancestors` as one call."""

from __future__ import annotations

import polars as pl

from epiarbor.commands.ancestors.ancestry import (
    Ancestry,
    found_ancestry,
    given_ancestry,
    parsimony_ancestry,
)
from epiarbor.commands.ancestors.meaning.annotations import read_annotations
from epiarbor.commands.ancestors.meaning.run import explain
from epiarbor.commands.ancestors.nodes import COORDINATES
from epiarbor.commands.ancestors.options import AncestorsOptions
from epiarbor.commands.ancestors.result import AncestorsResult
from epiarbor.commands.ancestors.tables import change_map_table, changes_table, nodes_table
from epiarbor.commands.registry import analysis
from epiarbor.commands.shared.saved_tree import SavedTree, open_tree
from epiarbor.phylo.lineage import Lineage, read_lineage
from epiarbor.phylo.rooting import Root
from epiarbor.report.folders import new_summary
from epiarbor.runtime.errors import InputError


@analysis(AncestorsOptions)
def infer_ancestors(options: AncestorsOptions) -> AncestorsResult:
    """Roots a tree, and finds its ancestors' regions and the changes on each branch.

    A sampled cell type that lies between its relatives becomes their ancestor. Then a Markov model
    of each region's level is fitted along the tree, from counts, peak ranks or calls. A change is
    a rise or fall of about twofold or more.

    Returns:
        The rooted tree, each node's regions, and the tables and summary that `write` saves.

    Raises:
        InputError: The tree has no regions, the root is unknown, or the lineage or an annotation
            does not fit.

    Example:
        >>> from epiarbor.simulate.differentiation import simulate_differentiation
        >>> series = simulate_differentiation(1, 8000, stages=2, sampled_ancestors=0, seed=1)
        >>> tree = ea.infer_tree(series.peaks, bootstrap=0)
        >>> result = ea.infer_ancestors(tree, lineage="(((type01)progenitor01)progenitor02)stem;")
        >>> result.changes("type01", "gained").columns[-3:]
        ['effect', 'probability', 'fdr']
    """
    saved = open_tree(options.tree)
    if options.reconstruction == "fitch":
        saved = saved.as_scored()
    samples = saved.matrix.samples
    if clashes := sorted({*samples["cell_type"], *samples["sample"]}.intersection(COORDINATES)):
        raise InputError(
            f"{clashes[0]!r} is the name of a coordinate column. Rename it in the sheet."
        )
    root = None if options.root is None else Root.named(options.root, samples)
    lineage = None
    if options.lineage is not None:
        lineage = read_lineage(options.lineage).matched(samples["cell_type"])
    annotations = read_annotations(saved.matrix.regions, saved.name, options)
    located = annotations.located
    if located is None:
        ids = saved.matrix.ids
        located = pl.select(region=pl.int_range(saved.matrix.n_regions) if ids is None else ids)
    regions = located.select(name for name in COORDINATES if name in located)

    ancestry = _ancestry(saved, root, lineage, options)
    changes = changes_table(ancestry, located)
    nodes = nodes_table(ancestry, changes)
    tables = {"nodes": nodes, **ancestry.tables, "changes": changes}
    tables["change_map"] = change_map_table(ancestry)
    lists = changes.select("node", "direction", region=ancestry.changes["region"])
    meaning = explain(annotations, ancestry.strengths, lists, options.seed)
    tables |= meaning.tables

    sources = [saved.source, lineage.source if lineage else None, *annotations.sources]
    summary = new_summary("ancestors", options.recorded(), options.seed, filter(None, sources)) | {
        "root": (root.cell_type or root.name) if root else nodes["node"][0],
        "lineage": lineage.to_newick() if lineage else None,
        "scale": ancestry.scale,
        "lifted": sorted(nodes.filter(kind="lifted")["node"]),
        "regions": regions.height,
        "gained": nodes["gained"].sum(),
        "lost": nodes["lost"].sum(),
        "notes": ancestry.notes + meaning.notes,
    }
    return AncestorsResult(summary, tables, regions, ancestry.presence)


def _ancestry(
    saved: SavedTree, root: Root | None, lineage: Lineage | None, options: AncestorsOptions
) -> Ancestry:
    if lineage is not None:
        if root is not None:
            _check_same_root(root, lineage)
        ancestry = given_ancestry(saved, lineage, options.fdr)
    else:
        assert root is not None  # The options ask for one of the two.
        if options.reconstruction == "fitch":
            ancestry = parsimony_ancestry(saved, root)
            ancestry.notes.extend(saved.score_notes(ancestry.changes.height))
            return ancestry
        ancestry = found_ancestry(saved, root, options.fdr)
    if saved.is_masked:
        ancestry.notes.append(
            "The tree was built with --mask, which dropped the regions of one library alone. So "
            "the gains of a cell type without replicates are mostly missing."
        )
    return ancestry


def _check_same_root(root: Root, lineage: Lineage) -> None:
    """The root must be the lineage's own, or one of the branches that leave it."""
    named = frozenset(root.members["cell_type"]) & lineage.clades[0]
    sides = [side for side, up in zip(lineage.clades, lineage.parents, strict=True) if up == 0]
    if named not in (sides if lineage.names[0] is None else [{lineage.names[0]}]):
        raise InputError(
            f"{lineage.place}: is not rooted at {root.name}. A lineage has its own root, so leave "
            "out --root."
        )
