"""Whether the data support the splits of a lineage that was known beforehand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix, pack_row, unpack_row
from epiarbor.data.verdicts import trusted_types
from epiarbor.io.peaks.files import spans_frame
from epiarbor.phylo.distances.depth import at_common_depth, at_depth, common_depth
from epiarbor.phylo.lineage import KnownSplit, Lineage
from epiarbor.phylo.support import Replicates
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Words

SCHEMA = pl.Schema(
    {
        "split": pl.Int64,
        "cell_types": pl.String,
        "name": pl.String,
        "verdict": pl.String,
        "in_tree": pl.Boolean,
        "support": pl.Float64,
        "failed": pl.String,
        "contradicted_by": pl.String,
        "regions_for": pl.Int64,
        "regions_against": pl.Int64,
        "against": pl.String,
    }
)


def lineage_verdicts(
    lineage: Lineage,
    samples: pl.DataFrame,
    tree: Tree,
    branches: pl.DataFrame,
    replicates: Replicates | None,
    matrix: PeakMatrix | None,
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """A row for each split of a lineage, and the regions for and against each.

    `branches` is the tree's `branch_table`.
    """
    # A swapped library may lie anywhere, like a cell type that the lineage leaves out.
    type_of = dict(zip(samples["sample"], trusted_types(samples), strict=True))
    rows = list(_verdicts(lineage, tree, branches, type_of))
    if replicates:
        among = [name for name in replicates.names if type_of[name] in lineage.clades[0]]
        sides = (
            [name for name in among if type_of[name] in each.inside] for each in lineage.splits
        )
        for row, support in zip(rows, replicates.supports_of(sides, among), strict=True):
            row["support"] = support
    regions = {}
    if matrix is not None and not lineage.clades[0].isdisjoint(type_of.values()):
        shared = _SharedRegions(lineage, matrix)
        for row, split in zip(rows, lineage.splits, strict=True):
            in_favour, against, rivals = shared.for_and_against(split)
            row["against"] = ", ".join(sorted(rivals)) or None
            for name, bits in (("for", in_favour), ("against", against)):
                row[f"regions_{name}"] = int(np.bitwise_count(bits).sum())
                if matrix.spans is not None:
                    spans = matrix.spans.compress(unpack_row(bits, matrix.n_regions), axis=0)
                    regions[f"lineage{row['split']}.{name}"] = spans_frame(
                        matrix.chromosomes, spans
                    )
    return pl.DataFrame(rows, SCHEMA), regions


def _verdicts(
    lineage: Lineage, tree: Tree, table: pl.DataFrame, type_of: Mapping[str, str]
) -> Iterator[dict[str, object]]:
    bit = {name: 1 << place for place, name in enumerate(lineage.cell_types)}
    all_types, all_leaves = (1 << len(bit)) - 1, (1 << len(tree.names)) - 1
    branches: list[dict[str, Any]] = []
    for node, mask in tree.split_masks().items():
        smaller, larger = (
            {type_of[name] for name in tree.names_in(side)}
            for side in sorted((mask, mask ^ all_leaves), key=int.bit_count)
        )
        sides = frozenset(sum(bit.get(name, 0) for name in side) for side in (smaller, larger))
        branches.append(table.row(node, named=True) | {"sides": sides, "types": smaller})
    # Of several branches that say the same, the most trusted speaks.
    branches.sort(key=lambda each: (bool(each["reliable"]), each["support"] or 0), reverse=True)
    names = {lineage.clades[node]: label for node, label in lineage.labels.items()}
    for number, split in enumerate(lineage.splits, 1):
        inside = sum(map(bit.__getitem__, split.inside))
        own = frozenset((inside, inside ^ all_types))
        name = names.get(split.inside, names.get(split.outside))
        row: dict[str, object] = {"split": number, "cell_types": str(split), "name": name}
        if same := next((each for each in branches if each["sides"] == own), None):
            verdict = "supported" if same["reliable"] else "open"
            yield row | {"verdict": verdict, "in_tree": True, "failed": same["failed"]}
            continue
        conflicts = (
            each for each in branches if all(one & other for one in own for other in each["sides"])
        )
        rival = next(conflicts, None)
        yield row | {
            "verdict": "rejected" if rival and rival["reliable"] else "open",
            "in_tree": False,
            "contradicted_by": ", ".join(sorted(rival["types"])) if rival else None,
        }


class _SharedRegions:
    """The regions that two parts of a lineage have to themselves, with all libraries equally deep.

    A part is a clade or a sampled ancestor. It holds a region that is strong in most of its cell
    types, and lacks one that none of its libraries has. Weak regions come and go by chance.
    """

    def __init__(self, lineage: Lineage, matrix: PeakMatrix) -> None:
        types = pl.Series(trusted_types(matrix.samples))
        named = matrix.samples.filter(types.is_in(lineage.cell_types))
        weak = strong = matrix.select(named["sample"])
        if matrix.ranked_by is not None:
            weak = at_common_depth(weak)
            strong = at_depth(weak, max(common_depth(weak) // 2, 1))
        # Part n is the clade of node n, and part n + nodes is that node's own cell type.
        nodes = len(lineage.names)
        self.lineage = lineage
        self.types = [*lineage.clades, *(frozenset([name or ""]) for name in lineage.names)]
        self.parts = [
            [*children, node + nodes] if lineage.names[node] else children
            for node, children in enumerate(lineage.children)
        ]
        self.present, self.held = np.zeros((2, 2 * nodes, matrix.bits.shape[1]), np.uint64)
        part_of = {name: node + nodes for node, name in enumerate(lineage.names)}
        for cut, found in ((weak, self.present), (strong, self.held)):
            for cell_type, bits in zip(cut.samples["cell_type"], cut.bits, strict=True):
                found[part_of[cell_type]] |= bits
        holders = {}
        for node in reversed(range(nodes)):
            holders[node] = unpack_row(self.held[node + nodes], matrix.n_regions).astype(np.uint16)
            for child in lineage.children[node]:
                holders[node] += holders.pop(child)
            self.held[node] = pack_row(holders[node] > len(self.types[node]) // 2)
            self.present[node] = np.bitwise_or.reduce(self.present[self.parts[node]])

    def for_and_against(self, split: KnownSplit) -> tuple[Words, Words, frozenset[str]]:
        """The regions for a split, those against it, and the cell types that share the latter.

        Two parts of its clade hold a region for it, and all outside lack that. One part within and
        one outside hold a region against it, and all others lack that: the pair with most counts.
        """
        lineage = self.lineage
        node = lineage.clades.index(split.inside)
        within, outside, below = self.parts[node], list[int](), node
        while (above := lineage.parents[below]) >= 0:
            outside += [part for part in self.parts[above] if part != below]
            below = above
        in_favour = _at_least(2, self.held[within]) & ~_at_least(1, self.present[outside])
        theirs = self.held[outside] & ~_at_least(3, self.present[within + outside])
        # An ancestor is expected to share regions with the stage before it.
        descendants = lineage.children[node]
        counts = [np.bitwise_count(theirs & self.held[own]).sum(axis=1) for own in descendants]
        own, other = divmod(int(np.argmax(counts)), len(outside))
        against = theirs[other] & self.held[descendants[own]]
        rivals = self.types[descendants[own]] | self.types[outside[other]]
        return in_favour, against, rivals if against.any() else frozenset()


def _at_least(times: int, rows: Words) -> Words:
    """The regions that this many of the rows have."""
    for _ in range(times - 1):
        rows = rows[1:] & np.bitwise_or.accumulate(rows[:-1])
    found: Words = np.bitwise_or.reduce(rows)
    return found
