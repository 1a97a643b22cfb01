"""What `epiarbor compare` does with two trees."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from epiarbor.io.folder import Summary
from epiarbor.io.sheets import sample_table
from epiarbor.io.tables.text import PathLike
from epiarbor.io.trees.tree_files import read_tree_file
from epiarbor.phylo.comparison import (
    CommonLeaves,
    names_of,
    on_common_leaves,
    split_table,
    with_ancestors,
)
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.splits.reliability import branch_values
from epiarbor.phylo.support import RELIABLE_SUPPORT
from epiarbor.phylo.tree import Tree
from epiarbor.report.accounting import accounted
from epiarbor.report.files import read_tree
from epiarbor.report.folders import new_summary
from epiarbor.report.migration import opened
from epiarbor.report.panel import Page
from epiarbor.report.result import Result
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

TreeLike = Result | Tree | Lineage | PathLike
_KINDS = ("tree", "ancestors")


@dataclass(frozen=True, eq=False, repr=False)
class TreeComparison(Result):
    """Two trees, pruned to their common leaves, and the splits of each.

    Example:
        >>> tree = ea.Tree.from_newick("((a,b),(c,d),e);")
        >>> ea.compare_trees(tree, tree).tables["splits"]["leaves"].to_list()
        ['a, b', 'c, d']
    """

    first: Tree
    second: Tree
    tables: Mapping[str, pl.DataFrame]
    summary: Summary
    _STORED: ClassVar = {"first": "first.nwk", "second": "second.nwk"}

    def __repr__(self) -> str:
        return f"TreeComparison(Robinson-Foulds distance {self.summary['robinson_foulds']})"

    def _page(self) -> Page:
        from epiarbor.commands.compare.trees_page import comparison_page

        return comparison_page(self.first, self.second, self.tables["splits"], self.summary)


@dataclass(frozen=True)
class _Given:
    """One of the two trees."""

    tree: Tree
    title: str
    samples: pl.DataFrame | None = None
    """The cell types of its leaves, where those are libraries."""
    file: str | None = None
    """The tree's file, where the title is a folder."""
    trusted: Tree | None = None
    """Where the tree was tested: the same, without support for the splits that failed."""

    @property
    def names(self) -> list[str]:
        """All that the other tree may call one of its samples."""
        cell_types = [] if self.samples is None else self.samples["cell_type"].to_list()
        return [*names_of(self.tree), *cell_types]


@accounted
def compare_trees(first: TreeLike, second: TreeLike) -> TreeComparison:
    """Compares two trees, unrooted, on the samples or else the cell types that they share.

    A named inner node that the other tree has too is a sampled ancestor: it goes with its
    descendants. Names may differ in case, and in spaces against underscores. Two splits conflict
    if they cannot be in one tree and both are trusted: reliable in a result of ours, and
    else with a support of 95 or more, or none.

    Args:
        first: A result of `infer_tree` or `infer_ancestors` or its folder, a `Tree`, a `Lineage`,
            or a Newick or NEXUS file.
        second: Another.

    Returns:
        The comparison. Its `summary` has `robinson_foulds`, `shared_splits`, `conflicting_splits`
        and the names that were `left_out`. `tables["splits"]` has `found_in`, `first_support`,
        `second_support`, `conflicts`, `size`, `leaves`, `compatible`, `first_trusted` and
        `second_trusted`.

    Raises:
        InputError: If the trees share fewer than four names.

    Example:
        >>> tree = ea.Tree.from_newick("((MEP,CLP)100,(CMP,LMPP)100,HSC);")
        >>> lineage = ea.read_lineage("((MEP)CMP,(CLP)LMPP)HSC;")
        >>> ea.compare_trees(tree, lineage).summary["conflicting_splits"]
        4
    """
    given = _opened(first, "first"), _opened(second, "second")
    one, two = (with_ancestors(own.tree, other.names) for own, other in (given, given[::-1]))
    common = on_common_leaves((one, two), (_samples(given[0], one), _samples(given[1], two)))
    splits = _judged(split_table(common.first, common.second), given)
    shared = splits.filter(found_in="both").height
    distance = splits.height - shared
    left_out = [
        sorted({*names, *set(names_of(each.tree)).difference(tree.names)})
        for each, tree, names in zip(given, (one, two), common.left_out, strict=True)
    ]
    for each in given:
        ledger.kept(each.file or each.title, f"as common {common.unit}", len(common.first.names))
    summary = new_summary("compare-trees", {}, 0) | {
        "titles": [each.title for each in given],
        "compared_on": common.unit,
        "leaves": len(common.first.names),
        "robinson_foulds": distance,
        "most_possible": distance + 2 * shared,
        "normalized_robinson_foulds": distance / max(distance + 2 * shared, 1),
        "shared_splits": shared,
        "conflicting_splits": int(splits["conflicts"].sum()),
        "incompatible_splits": int(splits["compatible"].not_().sum()),
        "left_out": left_out,
        "notes": _notes(given, left_out, common),
    }
    return TreeComparison(common.first, common.second, {"splits": splits}, summary)


def _judged(splits: pl.DataFrame, given: tuple[_Given, _Given]) -> pl.DataFrame:
    """The splits, with conflicts only between those that their own trees stand by.

    With so many regions, nearly every split has full support, and that alone says little.
    """
    judged = splits
    if any(each.trusted is not None for each in given):
        one, two = (
            with_ancestors(own.trusted or own.tree, other.names)
            for own, other in (given, given[::-1])
        )
        common = on_common_leaves((one, two), (_samples(given[0], one), _samples(given[1], two)))
        judged = split_table(common.first, common.second)
    trusted = {
        f"{tree}_trusted": pl.when(pl.col("found_in").is_in([tree, "both"])).then(
            (judged[f"{tree}_support"] >= RELIABLE_SUPPORT).fill_null(True)
        )
        for tree in ("first", "second")
    }
    return splits.with_columns(conflicts=judged["conflicts"], **trusted)


def _samples(given: _Given, tree: Tree) -> pl.DataFrame:
    return sample_table(tree.names) if given.samples is None else given.samples


def _notes(
    given: tuple[_Given, _Given], left_out: list[list[str]], common: CommonLeaves
) -> list[str]:
    notes = [
        f"Left out, as only {each.title} has them: {listed(names)}."
        for each, names in zip(given, left_out, strict=True)
        if names
    ]
    if common.respelled:
        pairs = (f"{name} and {other}" for name, other in common.respelled.items())
        notes.append(f"Taken as one name: {listed(pairs)}.")
    return notes


def _opened(given: TreeLike, title: str) -> _Given:
    if isinstance(given, Tree):
        return _Given(given, title)
    if isinstance(given, Lineage):
        return _Given(Tree.from_nodes(given.to_nodes()[0]), title)
    if isinstance(given, Result):
        tree = getattr(given, "library_tree" if given.summary["kind"] == "tree" else "tree", None)
        if given.summary["kind"] not in _KINDS or tree is None:
            raise InputError(f"the {title} is no result of infer_tree or infer_ancestors.")
        return _of_result(given.summary["kind"], tree, given.tables.__getitem__, title)
    title = os.fspath(given)
    if not Path(given).is_dir():
        return _Given(_in_percent(Tree.from_nodes(read_tree_file(given))), title)
    # Not the whole result: its matrix may be large, and is not needed.
    with opened(given, *_KINDS) as folder:
        name = "libraries.nwk" if "libraries.nwk" in folder else "tree.nwk"
        tree, file = read_tree(folder, name), os.fspath(folder.path / name)
        ledger.read_as(file, "Newick", len(names_of(tree)))
        return replace(_of_result(folder.summary["kind"], tree, folder.table, title), file=file)


def _of_result(kind: str, tree: Tree, table: Callable[[str], pl.DataFrame], title: str) -> _Given:
    if kind == "ancestors":
        nodes = table("nodes")
        doubted = nodes.with_columns(pl.col("support") * pl.col("reliable").fill_null(True))
        return _Given(_as_sampled(tree, nodes), title, trusted=_as_sampled(tree, doubted))
    has_failed = [verdict is False for verdict in branch_values(tree, table("tree"), "reliable")]
    supports = np.where([*has_failed, False], 0, tree.supports)
    return _Given(tree, title, table("samples"), trusted=replace(tree, supports=supports))


def _in_percent(tree: Tree) -> Tree:
    """FastTree and MrBayes give supports as fractions."""
    forks = np.array([len(children) > 1 for children in tree.children])
    if (tree.supports[forks] > 1).any():
        return tree
    return replace(tree, supports=np.where(forks, 100, 1) * tree.supports)


def _as_sampled(tree: Tree, nodes: pl.DataFrame) -> Tree:
    """The tree of `ancestors` with its supports, and without the names of unobserved nodes."""
    support_of = dict(nodes["node", "support"].drop_nulls().rows())
    names = (tree.inner_names.get(node) for node in range(len(tree.parents)))
    supports = np.array([support_of.get(name, np.nan) for name in names])
    unobserved = set()
    if "members" in nodes:
        rows = nodes["node", "members"].rows()
        unobserved = {name for name, members in rows if f", {name}, " not in f", {members}, "}
    sampled = {node: name for node, name in tree.inner_names.items() if name not in unobserved}
    return replace(tree, supports=supports, inner_names=sampled)
