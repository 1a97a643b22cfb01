"""`epiarbor ancestors` as one call."""

from __future__ import annotations

import polars as pl

from epiarbor.commands.ancestors.ancestry import (
    fitted_ancestry,
    parsimony_ancestry,
)
from epiarbor.commands.ancestors.meaning.annotations import read_annotations
from epiarbor.commands.ancestors.meaning.run import explain
from epiarbor.commands.ancestors.nodes import COORDINATES
from epiarbor.commands.ancestors.options import AncestorsOptions
from epiarbor.commands.ancestors.result import AncestorsResult
from epiarbor.commands.ancestors.tables import change_map_table, changes_table, nodes_table
from epiarbor.commands.ancestors.topology import cell_type_lineage
from epiarbor.commands.registry import analysis
from epiarbor.commands.shared.saved_tree import SavedTree, open_tree
from epiarbor.phylo.rooting import Root
from epiarbor.report.folders import new_summary
from epiarbor.runtime.errors import InputError


@analysis(AncestorsOptions)
def infer_ancestors(options: AncestorsOptions) -> AncestorsResult:
    """Roots a tree, and finds its ancestors' regions and the changes on each branch.

    Only the root is a sampled ancestor, unless `progenitors` or `series` say so. Each region's
    level is then fitted along the tree, from counts, signal, timing, peak ranks or calls, allowing
    for the tree's covariates. A change is listed if it should hold in a repeat of the study.

    Returns:
        The rooted tree, each node's regions, and the tables and summary that `write` saves.

    Raises:
        InputError: The tree has no regions, the root is unknown, the lineage or an annotation
            does not fit, or spike-ins show a shift in most regions that the tree did not scale by.

    Example:
        >>> from epiarbor.simulate.differentiation import simulate_differentiation
        >>> series = simulate_differentiation(1, 8000, stages=2, sampled_ancestors=0, seed=1)
        >>> tree = ea.infer_tree(series.peaks, bootstrap=0)
        >>> result = ea.infer_ancestors(tree, lineage="(((type01)progenitor01)progenitor02)stem;")
        >>> result.changes("type01", "gained").columns[-3:]
        ['effect', 'probability', 'fdr']
    """
    saved = open_tree(options.tree)
    saved.check_scale()
    if options.reconstruction == "fitch":
        saved = saved.as_scored()
    samples = saved.matrix.samples
    if clashes := sorted({*samples["cell_type"], *samples["sample"]}.intersection(COORDINATES)):
        raise InputError(
            f"{clashes[0]!r} is the name of a coordinate column. Rename it in the sheet."
        )
    topology = None if options.reconstruction == "fitch" else cell_type_lineage(saved, options)
    lineage = topology.given if topology else None
    annotations = read_annotations(saved.matrix.regions, samples, saved.name, options)
    located = annotations.located
    if located is None:
        ids = saved.matrix.ids
        located = pl.select(region=pl.int_range(saved.matrix.n_regions) if ids is None else ids)
    regions = located.select(name for name in COORDINATES if name in located)

    if topology is None:
        ancestry = parsimony_ancestry(saved, _root(saved, options))
    else:
        ancestry = fitted_ancestry(saved, topology, options.fdr)
    changes = changes_table(ancestry, located)
    nodes = nodes_table(ancestry, changes)
    tables = {"nodes": nodes, **ancestry.tables, "changes": changes}
    tables["change_map"] = change_map_table(ancestry)
    lists = changes.select("node", "direction", region=ancestry.changes["region"])
    meaning = explain(annotations, ancestry.history, nodes, lists, options.seed)
    tables |= meaning.tables

    summary = new_summary("ancestors", options.recorded(), options.seed) | {
        "root": topology.root if topology else _root(saved, options).label,
        "lineage": lineage.to_newick() if lineage else None,
        "scale": ancestry.scale,
        "covariates": saved.covariates,
        "tree": _tree_facts(saved),
        "lifted": sorted(nodes.filter(kind="lifted")["node"]),
        "regions": regions.height,
        "gained": nodes["gained"].sum(),
        "lost": nodes["lost"].sum(),
        "notes": saved.check_notes + ancestry.notes + meaning.notes,
    }
    return AncestorsResult(summary, tables, regions, ancestry.presence, ancestry.history)


def _tree_facts(saved: SavedTree) -> dict[str, object]:
    """What `place` needs to read a new library as the tree's were read."""
    samples, options = saved.matrix.samples, saved.summary["options"]
    marks = sorted(samples["mark"].drop_nulls().unique()) if "mark" in samples else []
    return {"marks": marks} | {name: options.get(name) for name in ("min_pvalue", "summit_width")}


def _root(saved: SavedTree, options: AncestorsOptions) -> Root:
    assert options.root is not None  # Parsimony takes no lineage.
    return Root.named(options.root, saved.matrix.samples)
