"""`epiarbor ancestors` as one call."""

from __future__ import annotations

import polars as pl

from epiarbor.commands.ancestors.ancestry import (
    Ancestry,
    fitted_ancestry,
    parsimony_ancestry,
)
from epiarbor.commands.ancestors.meaning.annotations import read_annotations
from epiarbor.commands.ancestors.meaning.run import explain
from epiarbor.commands.ancestors.nodes import COORDINATES
from epiarbor.commands.ancestors.options import AncestorsOptions
from epiarbor.commands.ancestors.result import AncestorsResult
from epiarbor.commands.ancestors.tables import change_map_table, changes_table, nodes_table
from epiarbor.commands.ancestors.topology import Topology, cell_type_lineage
from epiarbor.commands.registry import analysis
from epiarbor.commands.shared.saved_tree import SavedTree, open_tree
from epiarbor.phylo.rooting import Root
from epiarbor.report.folders import new_summary
from epiarbor.runtime.errors import InputError


@analysis(AncestorsOptions)
def infer_ancestors(options: AncestorsOptions) -> AncestorsResult:
    """Roots a tree, and finds its ancestors' regions and the changes on each branch.

    Only the root is a sampled ancestor, unless `progenitors` or `series` say so. A Markov model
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
    topology = None if options.reconstruction == "fitch" else cell_type_lineage(saved, options)
    lineage = topology.given if topology else None
    annotations = read_annotations(saved.matrix.regions, saved.name, options)
    located = annotations.located
    if located is None:
        ids = saved.matrix.ids
        located = pl.select(region=pl.int_range(saved.matrix.n_regions) if ids is None else ids)
    regions = located.select(name for name in COORDINATES if name in located)

    ancestry = _ancestry(saved, topology, options)
    changes = changes_table(ancestry, located)
    nodes = nodes_table(ancestry, changes)
    tables = {"nodes": nodes, **ancestry.tables, "changes": changes}
    tables["change_map"] = change_map_table(ancestry)
    lists = changes.select("node", "direction", region=ancestry.changes["region"])
    meaning = explain(annotations, ancestry.strengths, lists, options.seed)
    tables |= meaning.tables

    sources = [saved.source, lineage.source if lineage else None, *annotations.sources]
    summary = new_summary("ancestors", options.recorded(), options.seed, filter(None, sources)) | {
        "root": topology.root if topology else _root(saved, options).label,
        "lineage": lineage.to_newick() if lineage else None,
        "scale": ancestry.scale,
        "lifted": sorted(nodes.filter(kind="lifted")["node"]),
        "regions": regions.height,
        "gained": nodes["gained"].sum(),
        "lost": nodes["lost"].sum(),
        "notes": ancestry.notes + meaning.notes,
    }
    return AncestorsResult(summary, tables, regions, ancestry.presence)


def _ancestry(saved: SavedTree, topology: Topology | None, options: AncestorsOptions) -> Ancestry:
    if topology is None:
        ancestry = parsimony_ancestry(saved, _root(saved, options))
        ancestry.notes.extend(saved.score_notes(ancestry.changes.height))
        return ancestry
    ancestry = fitted_ancestry(topology, options.fdr)
    if saved.is_masked:
        ancestry.notes.append(
            "The tree was built with --mask, which dropped the regions of one library alone. So "
            "the gains of a cell type without replicates are mostly missing."
        )
    return ancestry


def _root(saved: SavedTree, options: AncestorsOptions) -> Root:
    assert options.root is not None  # Parsimony takes no lineage.
    return Root.named(options.root, saved.matrix.samples)
