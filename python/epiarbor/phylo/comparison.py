"""Compares two trees on the cell types that they have in common."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.samples import first_replicates
from epiarbor.io.trees.names import match_names
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.lineage import cell_type_of
from epiarbor.phylo.support import RELIABLE_SUPPORT
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Bools
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_FEWEST_FOR_A_SPLIT = 4
# As `ancestors`, IQ-TREE and ape number the nodes that nobody sampled.
_is_serial = re.compile(r"(?i)(node|inner|internal)_?\d+|root").fullmatch


@dataclass(frozen=True)
class CommonLeaves:
    """Two trees, unrooted and pruned to the same leaves under the first's names."""

    first: Tree
    second: Tree
    unit: str
    """What the leaves are: `samples` or `cell types`."""
    left_out: tuple[list[str], list[str]]
    """Each tree's samples or cell types that the other lacks."""
    respelled: dict[str, str]
    """The second tree's names for the leaves that it spells otherwise."""


def robinson_foulds(first: Tree, second: Tree) -> int:
    """The number of splits that only one of two trees has (Robinson and Foulds 1981).

    Both are unrooted and pruned to the names that they share. Names may differ in case, and in
    spaces against underscores. A named inner node counts as a sampled ancestor.

    Args:
        first: A tree.
        second: Another.

    Returns:
        The distance, which is 0 for the same topology.

    Raises:
        InputError: If they share too few names for a split.

    Example:
        >>> one, two = map(ea.Tree.from_newick, ["((a,b),(c,d));", "((a,c),(b,d));"])
        >>> ea.robinson_foulds(one, two)
        2
    """
    one, two = with_ancestors(first, names_of(second)), with_ancestors(second, names_of(first))
    own = [{name: name for name in tree.names} for tree in (one, two)]
    fewest = min(_FEWEST_FOR_A_SPLIT, len(one.names), len(two.names))
    common = _common((one, two), own, "leaves", fewest)
    return len(set(common.first.split_masks().values()) ^ set(common.second.split_masks().values()))


def names_of(tree: Tree) -> list[str]:
    """The names of the leaves, and of the inner nodes that may have been sampled."""
    return [*tree.names, *(name for name in tree.inner_names.values() if not _is_serial(name))]


def with_ancestors(tree: Tree, sampled: Iterable[str]) -> Tree:
    """The tree in which each inner node that is named among `sampled` has a leaf of that name."""
    if not tree.inner_names and all(len(each) != 1 for each in tree.children):
        return tree
    nodes = tree.to_nodes()
    inner = {node: cell_type_of(node) for node in nodes[len(tree.names) :]}
    counts = Counter([*tree.names, *inner.values()])
    matched = match_names(filter(None, counts), sampled)
    for node, name in inner.items():
        if name in matched and counts[name] == 1:
            node.children.append(Node(name, 0.0))
            # A stage's number was read as a support.
            node.support = node.support if node.name else np.nan
        node.name = ""
    return tree.rebuilt(nodes[-1])


def on_common_leaves(
    trees: tuple[Tree, Tree], samples: tuple[pl.DataFrame, pl.DataFrame]
) -> CommonLeaves:
    """Both trees on the leaves that they share.

    Leaves are samples where that matches as many of them. Otherwise they are cell types, each
    standing where its first replicate does.
    """
    by_sample = [{name: name for name in table["sample"]} for table in samples]
    by_type = []
    for table in samples:
        chosen = table.filter(pl.col("sample").is_in(first_replicates(table)))
        by_type.append(dict(chosen.select("cell_type", "sample").rows()))
    if len(match_names(*by_type)) > len(match_names(*by_sample)):
        return _common(trees, by_type, "cell types", _FEWEST_FOR_A_SPLIT)
    return _common(trees, by_sample, "samples", _FEWEST_FOR_A_SPLIT)


def _common(
    trees: tuple[Tree, Tree], leaves: list[dict[str, str]], unit: str, fewest: int
) -> CommonLeaves:
    """`leaves` has, for each tree, the leaf that stands for each of its samples or cell types."""
    pairs = match_names(*leaves)
    if len(pairs) < fewest:
        raise InputError(
            f"the trees have {len(pairs)} {unit} in common, and a comparison needs four. The first "
            f"has {listed(leaves[0])}; the second has {listed(leaves[1])}. Name them alike."
        )
    labels = (
        {leaves[0][name]: name for name in pairs},
        {leaves[1][other]: name for name, other in pairs.items()},
    )
    pruned = []
    for tree, label in zip(trees, labels, strict=True):
        kept = tree.unrooted().pruned(label)
        pruned.append(replace(kept, names=tuple(label[name] for name in kept.names)))
    left_out = sorted(leaves[0].keys() - pairs), sorted(leaves[1].keys() - pairs.values())
    respelled = {name: other for name, other in pairs.items() if name != other}
    return CommonLeaves(pruned[0], pruned[1], unit, left_out, respelled)


def split_table(first: Tree, second: Tree) -> pl.DataFrame:
    """A row for each split of two trees of the same leaves, named by its smaller side.

    A split is `compatible` if the other tree could have it too, by resolving a fork. It `conflicts`
    if it and an incompatible split of the other are both well supported. One that has no
    support, as in a lineage, is asserted, and counts as well supported.
    """
    everything = (1 << len(first.names)) - 1
    one, two = _Splits(first), _Splits(second)
    rows = []
    for mask, trees in Counter([*one.supports, *two.supports]).items():
        side = first.names_in(min(mask, mask ^ everything, key=int.bit_count))
        found, compatible, conflicts = "both", True, False
        if trees == 1:
            found, own, other = (
                ("first", one, two) if mask in one.supports else ("second", two, one)
            )
            rivals = other.incompatible_with(side)
            compatible = not rivals.any()
            conflicts = mask in own.strong_masks and bool((rivals & other.are_strong).any())
        supports = one.supports.get(mask), two.supports.get(mask)
        rows.append((found, *supports, conflicts, len(side), ", ".join(side), compatible))
    schema = {"found_in": pl.String, "first_support": pl.Float64, "second_support": pl.Float64}
    schema |= {"conflicts": pl.Boolean, "size": pl.Int64, "leaves": pl.String}
    table = pl.DataFrame(rows, schema | {"compatible": pl.Boolean}, orient="row")
    return table.fill_nan(None).sort("found_in", "size", "leaves")


class _Splits:
    """A tree's splits. In the order of drawing, one side of each is a run of leaves."""

    def __init__(self, tree: Tree) -> None:
        masks = tree.split_masks()
        nodes = list(masks)
        self.supports: Mapping[int, float] = {masks[node]: tree.supports[node] for node in nodes}
        self.are_strong = ~(tree.supports[nodes] < RELIABLE_SUPPORT)
        self.strong_masks = {masks[nodes[at]] for at in np.flatnonzero(self.are_strong)}
        order = tree.leaves_under(tree.root)
        self._place = {tree.names[leaf]: place for place, leaf in enumerate(order)}
        spans = [(self._place[name], self._place[name] + 1) for name in tree.names]
        for children in tree.children[len(order) :]:
            spans.append((spans[children[0]][0], spans[children[-1]][1]))
        self._starts, self._ends = np.array(spans)[nodes].T

    def incompatible_with(self, side: list[str]) -> Bools:
        """Marks the splits that have leaves of both sides of another on each of their own sides."""
        count = len(self._place)
        is_in_side = np.zeros(count + 1, np.int32)
        is_in_side[[self._place[name] + 1 for name in side]] = 1
        before = is_in_side.cumsum()
        shared, sizes = before[self._ends] - before[self._starts], self._ends - self._starts
        in_neither = count - sizes - len(side) + shared
        return np.asarray((shared > 0) & (shared < np.minimum(sizes, len(side))) & (in_neither > 0))
