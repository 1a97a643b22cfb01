"""Whether the data support the splits of a lineage that was known beforehand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix, unpack_row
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


@dataclass(frozen=True)
class _Branch:
    """An inner branch of the tree, by the cell types on its smaller side and on the other."""

    side: frozenset[str]
    other_side: frozenset[str]
    is_reliable: bool
    support: float
    failed: str | None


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
    type_of: dict[str, str] = dict(samples.select("sample", "cell_type").rows())
    found = list(_branches(tree, branches, type_of))
    # Of several branches that say the same, the most trusted speaks.
    found.sort(key=lambda branch: (branch.is_reliable, branch.support), reverse=True)
    shared = None if matrix is None else _SharedRegions(lineage, matrix)
    rows, regions = [], {}
    for number, split in enumerate(lineage.splits, 1):
        row = {"split": number, "cell_types": str(split), **_verdict(split, found)}
        if replicates:
            inside, outside = (
                [name for name in replicates.names if type_of[name] in side]
                for side in (split.inside, split.outside)
            )
            row["support"] = replicates.support_of(inside, outside)
        if shared:
            in_favour, against, rivals = shared.for_and_against(split)
            row |= {"regions_for": _count(in_favour), "regions_against": _count(against)}
            row["against"] = ", ".join(sorted(rivals)) or None
            for name, bits in (("for", in_favour), ("against", against)):
                if (frame := shared.coordinates(bits)) is not None:
                    regions[f"lineage{number}.{name}"] = frame
        rows.append(row)
    return pl.DataFrame(rows, SCHEMA), regions


def _branches(tree: Tree, table: pl.DataFrame, type_of: Mapping[str, str]) -> Iterator[_Branch]:
    everything = (1 << len(tree.names)) - 1
    rows = table.select("reliable", "support", "failed").rows()
    for node, mask in tree.split_masks().items():
        side, other_side = (
            frozenset(type_of[name] for name in tree.names_in(each))
            for each in sorted((mask, mask ^ everything), key=int.bit_count)
        )
        is_reliable, support, failed = rows[node]
        yield _Branch(side, other_side, bool(is_reliable), support or 0.0, failed)


def _verdict(split: KnownSplit, branches: list[_Branch]) -> dict[str, object]:
    same = next((each for each in branches if split.agrees(each.side, each.other_side)), None)
    if same:
        verdict = "supported" if same.is_reliable else "open"
        return {"verdict": verdict, "in_tree": True, "failed": same.failed}
    rival = next((each for each in branches if split.contradicts(each.side, each.other_side)), None)
    return {
        "verdict": "rejected" if rival and rival.is_reliable else "open",
        "in_tree": False,
        "contradicted_by": ", ".join(sorted(rival.side)) if rival else None,
    }


class _SharedRegions:
    """The regions that two parts of a lineage have to themselves, with all libraries equally deep.

    A part is a clade or a sampled ancestor. It holds a region that is strong in most of its cell
    types, and lacks one that none of its libraries has. Weak regions come and go by chance.
    """

    def __init__(self, lineage: Lineage, matrix: PeakMatrix) -> None:
        named = matrix.samples.filter(pl.col("cell_type").is_in(lineage.cell_types))
        self.lineage = lineage
        self.matrix = self.strong = matrix.select(named["sample"])
        if matrix.ranked_by is not None:
            self.matrix = at_common_depth(self.matrix)
            self.strong = at_depth(self.matrix, max(common_depth(self.matrix) // 2, 1))
        self.nothing = np.zeros_like(matrix.bits[0])

    def for_and_against(self, split: KnownSplit) -> tuple[Words, Words, frozenset[str]]:
        """The regions for a split, those against it, and the cell types that share the latter.

        Two parts of its clade hold a region for it, and all outside lack that. One part within and
        one outside hold a region against it, and all others lack that: the pair with most counts.
        """
        lineage = self.lineage
        node = lineage.clades.index(split.inside)
        within, outside, below = self._parts(node), list[frozenset[str]](), node
        while (above := lineage.parents[below]) >= 0:
            outside += [part for part in self._parts(above) if part != lineage.clades[below]]
            below = above
        held = {part: self._held_by(part) for part in within + outside}
        twice_within = self._at_least(2, (held[part] for part in within))
        in_favour = twice_within & ~self._anywhere(self.matrix, split.outside)
        in_others = self._at_least(3, (self._anywhere(self.matrix, part) for part in held))
        # An ancestor is expected to share regions with the stage before it.
        descendants = [part for part in within if lineage.names[node] not in part]
        pairs = (
            (held[own] & held[other] & ~in_others, own | other)
            for own in descendants
            for other in outside
        )
        against, rivals = max(pairs, key=lambda pair: _count(pair[0]))
        return in_favour, against, rivals if against.any() else frozenset()

    def coordinates(self, bits: Words) -> pl.DataFrame | None:
        matrix = self.matrix
        if matrix.spans is None:
            return None
        spans = matrix.spans.compress(unpack_row(bits, matrix.n_regions), axis=0)
        return spans_frame(matrix.chromosomes, spans)

    def _parts(self, node: int) -> list[frozenset[str]]:
        lineage = self.lineage
        parts = [
            clade
            for clade, parent in zip(lineage.clades, lineage.parents, strict=True)
            if parent == node
        ]
        name = lineage.names[node]
        return [*parts, frozenset([name])] if name else parts

    def _held_by(self, part: frozenset[str]) -> Words:
        strong = (self._anywhere(self.strong, [cell_type]) for cell_type in part)
        return self._at_least(len(part) // 2 + 1, strong)

    def _anywhere(self, matrix: PeakMatrix, cell_types: Iterable[str]) -> Words:
        rows = matrix.samples["cell_type"].is_in(list(cell_types)).arg_true()
        found: Words = reduce(np.bitwise_or, (matrix.bits[row] for row in rows), self.nothing)
        return found

    def _at_least(self, times: int, parts: Iterable[Words]) -> Words:
        """The regions that this many of the parts have."""
        seen: list[Words] = [~self.nothing] + [self.nothing] * times
        for bits in parts:
            seen[1:] = [more | fewer & bits for fewer, more in pairwise(seen)]
        return seen[times]


def _count(bits: Words) -> int:
    return int(np.bitwise_count(bits).sum())
