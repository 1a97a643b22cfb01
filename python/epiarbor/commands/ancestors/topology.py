"""From a saved tree and the options to the rooted tree of cell types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from epiarbor.commands.ancestors.nodes import (
    Forks,
    groups_of,
    nodes_frame,
    parted_cell_types,
    rooted_lineage,
)
from epiarbor.commands.ancestors.options import AncestorsOptions
from epiarbor.commands.ancestors.stages import (
    ancestor_tables,
    description,
    objections,
    series_notes,
)
from epiarbor.commands.shared.saved_tree import SavedTree
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.samples import samples_named
from epiarbor.data.verdicts import is_swapped
from epiarbor.phylo.lineage import Lineage, read_lineage
from epiarbor.phylo.rooting import Root, cell_type_tree
from epiarbor.phylo.separations import Separations
from epiarbor.phylo.stages.progenitors import with_progenitors
from epiarbor.phylo.stages.series import as_series
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


@dataclass(frozen=True)
class Topology:
    """The rooted tree of cell types along which changes are fitted."""

    lineage: Lineage
    nodes: pl.DataFrame
    """The `nodes_frame` of the lineage."""
    matrix: PeakMatrix
    """The libraries of the lineage's cell types."""
    tables: dict[str, pl.DataFrame]
    notes: list[str]
    root: str
    given: Lineage | None
    """The lineage, if the user gave it."""


def cell_type_lineage(saved: SavedTree, options: AncestorsOptions) -> Topology:
    """Roots the tree and places the sampled ancestors, or takes the lineage that was given."""
    matrix = saved.matrix
    # A swapped library must not decide where its label stands.
    samples = matrix.samples.filter(~is_swapped(matrix.samples))
    saved = replace(saved, matrix=matrix.select(samples["sample"]))
    root = None if options.root is None else Root.named(options.root, samples)
    progress.step("Finding the lineage")
    if options.lineage is not None:
        lineage = read_lineage(options.lineage).matched(samples["cell_type"])
        if root is not None:
            _check_same_root(root, lineage)
        found = _given(saved, lineage, root)
    else:
        assert root is not None  # The options ask for one of the two.
        found = _found(saved, root, options)
    return replace(found, matrix=_of_lineage(matrix, found.lineage))


def _of_lineage(matrix: PeakMatrix, lineage: Lineage) -> PeakMatrix:
    return matrix.select(
        matrix.samples.filter(pl.col("cell_type").is_in(lineage.cell_types))["sample"]
    )


def _found(saved: SavedTree, root: Root, options: AncestorsOptions) -> Topology:
    matrix = saved.matrix
    if (kinds := matrix.samples["cell_type"].n_unique()) < 3:
        raise InputError(
            f"ancestors need at least three cell types, but the tree has {kinds}. "
            "--lineage takes two, and --reconstruction fitch works on the libraries alone."
        )
    types = cell_type_tree(saved.tree, matrix)
    outgroup, note = root.outgroup(types, "cell_type")
    notes = [] if note is None else [note]
    if parted := parted_cell_types(saved.tree.pruned(matrix.names), matrix.samples):
        notes.append(
            f"The replicates of {listed(parted)} form no clade in the given tree. Each such cell "
            "type stands where its library with most regions does."
        )
    lineage = tree = rooted_lineage(types, outgroup, root.cell_type)
    separations = Separations.of(matrix, saved.covariates)
    if options.series:
        lineage = as_series(tree, separations)
    elif options.progenitors:
        names = _progenitors(options.progenitors, matrix.samples, tree)
        lineage = with_progenitors(tree, separations, names)
    nodes = _nodes(saved, lineage, is_given=False)
    tables = ancestor_tables(matrix, lineage, tree, separations)
    if options.series:
        notes += series_notes(tables)
    else:
        notes += objections(tables, "Your list") if options.progenitors else [description(tables)]
    return Topology(lineage, nodes, matrix, tables, notes + _batch_notes(nodes), root.label, None)


def _progenitors(given: Sequence[str], samples: pl.DataFrame, tree: Lineage) -> set[str]:
    """A sample stands for its cell type, and a group for its cell types."""
    named = [each for name in given for each in samples_named(samples, name, "--progenitors")]
    names = set(samples.filter(pl.col("sample").is_in(named))["cell_type"]) - {tree.names[0]}
    for side in (tree.clades[child] for child in tree.children[0]):
        if side <= names:
            raise InputError(
                f"--progenitors: no cell type is left to descend from {listed(side)}. If they "
                "follow each other, give --series."
            )
    return names


def _given(saved: SavedTree, lineage: Lineage, root: Root | None) -> Topology:
    matrix, notes = saved.matrix, []
    if lineage.unmatched:
        notes.append(f"The lineage's {listed(lineage.unmatched)} had no usable samples.")
    if unplaced := sorted(set(matrix.samples["cell_type"]).difference(lineage.cell_types)):
        notes.append(f"The lineage has no place for {listed(unplaced)}, so they were left out.")
        matrix = _of_lineage(matrix, lineage)
    nodes = _nodes(saved, lineage, is_given=True)
    tables = ancestor_tables(matrix, lineage, lineage, Separations.of(matrix, saved.covariates))
    notes += objections(tables, "The lineage") + _batch_notes(nodes)
    name = root.label if root else nodes["node"][0]
    return Topology(lineage, nodes, matrix, tables, notes, name, lineage)


def _nodes(saved: SavedTree, lineage: Lineage, is_given: bool) -> pl.DataFrame:
    tree, verdicts = (cell_type_tree(each, saved.matrix) for each in (saved.tree, saved.verdicts))
    groups = groups_of(saved.matrix.samples, "cell_type")
    nodes = nodes_frame(lineage, groups, Forks.of(lineage, tree, verdicts), is_given)
    type_of = dict(saved.matrix.samples["sample", "cell_type"].rows())
    everyone, batches = lineage.clades[0], {}
    for mask, columns in saved.batches.items():
        side = everyone.intersection(map(type_of.get, saved.tree.names_in(mask)))
        batches[side] = batches[everyone - side] = columns
    flags = [None, *map(batches.get, lineage.clades[1:])]
    return nodes.with_columns(batch=pl.Series(flags, dtype=pl.String))


def _batch_notes(nodes: pl.DataFrame) -> list[str]:
    steps = pl.format("from {} to {}", "parent", "node")
    batches = nodes.drop_nulls("batch").group_by("batch", maintain_order=True).agg(steps)
    return [
        f"The branch {listed(branches)} is also the step in {batch}, so its changes may be "
        "technical."
        for batch, branches in batches.rows()
    ]


def _check_same_root(root: Root, lineage: Lineage) -> None:
    """The root must be the lineage's own, or one of the branches that leave it."""
    named = frozenset(root.members["cell_type"]) & lineage.clades[0]
    sides = [side for side, up in zip(lineage.clades, lineage.parents, strict=True) if up == 0]
    if named not in (sides if lineage.names[0] is None else [{lineage.names[0]}]):
        raise InputError(
            f"{lineage.place}: is not rooted at {root.name}. A lineage has its own root, so leave "
            "out --root."
        )
