"""A tree's or an ancestors result as that on which libraries are placed."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import numpy as np
import polars as pl

from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.data.levels import PSEUDOCOUNT
from epiarbor.data.matrix import PeakMatrix, as_runs, spans_of
from epiarbor.data.matrix_values import Values
from epiarbor.data.verdicts import is_swapped
from epiarbor.io.folder import Summary
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.changes.history import History
from epiarbor.phylo.placement import Reference
from epiarbor.phylo.rooting import cell_type_tree
from epiarbor.phylo.tree import Tree
from epiarbor.report.result import Result, kind_of, load
from epiarbor.runtime.arrays import Bytes
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Saved:
    """A reference, and how its libraries were read."""

    name: str
    reference: Reference
    marks: list[str]
    min_pvalue: float | None
    summit_width: int | None
    length_unit: str
    notes: list[str]
    node_names: list[str] | None = None
    """By node of the reference's tree, the ancestors result's name for it."""


class _Ancestors(Protocol):
    """What is used of an `AncestorsResult`."""

    summary: Summary
    tables: dict[str, pl.DataFrame]
    regions: pl.DataFrame
    percents: Bytes
    history: History | None


def open_reference(given: Any) -> Saved:
    """Opens a folder of `epiarbor tree` or `epiarbor ancestors`, or takes the result of either."""
    if kind_of(given) == "ancestors":
        if isinstance(given, Result):
            return _of_ancestors(cast(_Ancestors, given), "the tree")
        return _of_ancestors(load(given), os.fspath(given))
    saved = open_tree(given)
    if saved.summary["values"] == "timing":
        raise _timing_error(saved.name)
    # A swapped library would draw the replicates of one cell type to the branch of another.
    matrix = saved.matrix.select(
        saved.matrix.samples.filter(~is_swapped(saved.matrix.samples))["sample"]
    )
    covariates = saved.covariates
    if matrix.samples["cell_type"].n_unique() < 3:
        matrix, covariates = (
            replace(matrix, samples=matrix.samples.with_columns(cell_type="sample")),
            [],
        )
    reference = Reference(cell_type_tree(saved.tree, matrix), matrix, covariates)
    options, unit = saved.summary["options"], saved.summary["length_unit"]
    return Saved(
        saved.name,
        reference,
        marks_of(matrix.samples),
        options["min_pvalue"],
        options["summit_width"],
        unit,
        saved.check_notes,
    )


def marks_of(samples: pl.DataFrame) -> list[str]:
    return sorted(set(samples["mark"].drop_nulls())) if "mark" in samples else []


def _of_ancestors(result: _Ancestors, name: str) -> Saved:
    """Each sampled node's fitted levels stand for its libraries."""
    if result.summary["scale"] == "signed":
        raise _timing_error(name)
    nodes = result.tables["nodes"].with_row_index("row")
    is_member = pl.col("kind").is_in(["leaf", "lifted"])
    if "lifting" in result.tables:
        is_member = pl.col("node").is_in(result.tables["lifting"]["cell_type"].implode())
    sampled = nodes.filter(is_member)
    tree, node_names = _with_sampled_leaves(nodes, set(sampled["node"]))
    reference = Reference(tree, _fitted_matrix(result, sampled), is_fitted=True)
    reading = result.summary["tree"]
    return Saved(
        name,
        reference,
        reading["marks"],
        reading["min_pvalue"],
        reading["summit_width"],
        "expected changed regions",
        [],
        node_names,
    )


def _fitted_matrix(result: _Ancestors, sampled: pl.DataFrame) -> PeakMatrix:
    rows, regions = sampled["row"].to_numpy(), result.regions
    present = result.percents[rows] >= 50
    samples = sampled.select(sample="node", cell_type="node", group="group")
    matrix = replace(PeakMatrix.from_numpy(present), samples=samples)
    if "chrom" in regions:
        chromosomes, spans = spans_of(regions)
        matrix = replace(matrix, chromosomes=chromosomes, spans=spans)
    elif regions["region"].dtype == pl.String:
        matrix = replace(matrix, ids=regions["region"])
    if result.history is None or result.summary["scale"] == "calls":
        return matrix
    levels = result.history.levels[rows]
    ranking = (
        np.argsort(-np.where(has, own, -np.inf), kind="stable")[: has.sum()].astype(np.uint32)
        for own, has in zip(levels, present, strict=True)
    )
    matrix = replace(matrix, ranked_by=as_runs(ranking))
    if result.summary["scale"] == "ranks":
        return matrix
    return replace(matrix, values=Values((np.exp2(levels) - PSEUDOCOUNT).clip(0), "signal"))


def _with_sampled_leaves(nodes: pl.DataFrame, sampled: set[str]) -> tuple[Tree, list[str]]:
    """The tree in which a sampled ancestor is a leaf of its node, and the name of each node."""
    linked: dict[str, Node] = {}
    for name, parent, length in nodes["node", "parent", "changes"].rows():
        linked[name] = Node(name, length)
        if parent is not None:
            linked[parent].children.append(linked[name])
    for name, node in linked.items():
        if node.children and name in sampled:
            node.children.insert(0, Node(name, 0.0))
    tree = Tree.from_nodes(linked[nodes["node"][0]])
    inner = (tree.inner_names[node] for node in range(len(tree.names), tree.root + 1))
    unsampled = {node: name for node, name in tree.inner_names.items() if name not in sampled}
    return replace(tree, inner_names=unsampled), [*tree.names, *inner]


def _timing_error(name: str) -> InputError:
    return InputError(f"{name} is a tree of timing. Give the states folder in its place.")
