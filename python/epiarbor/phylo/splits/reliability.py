"""Which splits to believe: those that no test of another kind throws doubt on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from epiarbor.data.verdicts import has_halves, library_of
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.marks import Marks
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import TreeInput
from epiarbor.phylo.methods.gains import kept_together_shares, units_of
from epiarbor.phylo.methods.inference import default_replicates, method_named
from epiarbor.phylo.methods.protocol import Method, Search, TreeFit
from epiarbor.phylo.splits.batches import batch_columns
from epiarbor.phylo.splits.halves import halves_correlations
from epiarbor.phylo.splits.noise import beyond_depth, noise_margins
from epiarbor.phylo.support import FEWEST_REPLICATES, RELIABLE_SUPPORT
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress

RELIABLE_DEPTH_SHARE = 0.75
_NOISE_MARGIN = 0.025
"""Copies of real libraries that differ in noise and depth stay under 0.01."""
NOISE_MARGIN_WITHOUT_STRENGTHS = 0.1
"""Libraries that cannot be cut to one depth need more: such copies reach 0.08."""
RELIABLE_HALVES_CORRELATION = 0.05
"""Random groups of one type of real cells that pass the other tests stay under 0.01."""


@dataclass(frozen=True, eq=False)
class SplitTests:
    """What the tests say of each split, by its mask. A test leaves out what it cannot judge."""

    is_tested: bool = False
    """Whether enough replicates were run to call any split reliable."""
    depth_shares: Mapping[int, float] = field(default_factory=dict)
    noise_margins: Mapping[int, float] = field(default_factory=dict)
    least_margin: float = _NOISE_MARGIN
    rival_supports: Mapping[int, float] = field(default_factory=dict)
    """The highest support of a sound split of the rival's tree that contradicts this one."""
    batches: Mapping[int, str] = field(default_factory=dict)
    within_library: frozenset[int] = frozenset()
    """The splits that only rejoin the lanes of one library, or the halves of one group of cells."""
    halves_correlations: Mapping[int, float] = field(default_factory=dict)
    rival: Tree | None = None
    rival_method: str | None = None

    @property
    def tests(self) -> list[str]:
        """The tests that could be run."""
        if not self.is_tested:
            return []
        was_run = {
            "resampling": True,
            "depth": bool(self.depth_shares),
            "noise": True,
            "halves": bool(self.halves_correlations),
            "rival": self.rival is not None,
        }
        return [test for test in was_run if was_run[test]]

    def is_disputed(self, tree: Tree) -> bool:
        """Whether the tree and its rival contradict each other with high support."""
        return any(
            min(tree.supports[node], self.rival_supports.get(mask, 0)) >= RELIABLE_SUPPORT
            for node, mask in tree.split_masks().items()
        )


def examine(data: TreeInput, method: Method, fit: TreeFit, search: Search) -> SplitTests:
    """Tests each split across depths, against noise, and against the method's rival."""
    progress.step("Testing the splits")
    tree, samples = fit.tree, data.samples
    tested = SplitTests(
        depth_shares=method.depth_shares(data, fit, search),
        batches=batch_columns(tree, samples),
        within_library=_within_libraries(tree, samples),
    )
    if search.replicates < FEWEST_REPLICATES:
        return tested
    differences, rival = data.compare("differences"), method_named(method.rival(data))
    views = differences.for_noise() or [differences.distances]
    score = partial(_lowest_margins, views, fit.comparison.hosts)
    sizes, margins = _sizes_without_strengths(data), score(tree)
    least_margin = NOISE_MARGIN_WITHOUT_STRENGTHS if sizes else _NOISE_MARGIN
    if sizes:
        margins = beyond_depth(margins, tree, sizes, method.models_depth or rival.models_depth)
    tested = replace(tested, is_tested=True, noise_margins=margins, least_margin=least_margin)
    if sizes and not tested.depth_shares:
        units = units_of(data, differences.distances)
        shares = kept_together_shares(tree, differences.at_depths(), units)
        tested = replace(tested, depth_shares=shares)
    if has_halves(samples) and data.matrix is not None and data.matrix.values is not None:
        correlations = halves_correlations(data.matrix.values.array, samples, tree)
        tested = replace(tested, halves_correlations=correlations)
    if rival.measure not in data.measures:
        return tested
    with progress.silenced():
        usual = Search(replicates=default_replicates(rival, data), seed=search.seed)
        other = fit.rival if fit.rival and search == usual else rival.fit(data, usual)
        depth_shares = rival.depth_shares(data, other, usual)
    # A split that depth or noise gave the rival is no objection, unless its model allows for both.
    is_spared = bool(sizes) and rival.models_depth
    its_own = SplitTests(True, depth_shares, score(other.tree), -1 if is_spared else least_margin)
    objections = {
        mask: other.tree.supports[node]
        for node, mask in other.tree.split_masks().items()
        if not _failed_tests(mask, 100, its_own)
    }
    against = _contradicted(tree, objections)
    return replace(tested, rival=other.tree, rival_method=rival.name, rival_supports=against)


def _sizes_without_strengths(data: TreeInput) -> list[dict[str, float]]:
    """For each matrix that cannot be cut to one depth, the number of regions of each leaf."""
    leaf = "cell_type" if isinstance(data, Marks) else "sample"
    parts = data.parts.values() if isinstance(data, Marks) else [data]
    return [
        dict(part.samples.select(leaf, regions=part.whole.counts).group_by(leaf).mean().rows())
        for part in parts
        if isinstance(part, Presence) and not part.has_strengths
    ]


def _lowest_margins(
    views: Sequence[Distances], hosts: Mapping[str, str], tree: Tree
) -> dict[int, float]:
    margins = [noise_margins(view, hosts, tree) for view in views]
    return {mask: min(each[mask] for each in margins) for mask in margins[0]}


def _contradicted(tree: Tree, others: Mapping[int, float]) -> dict[int, float]:
    """For each split, the highest support of the other splits that no tree can have beside it."""
    # Neither mask has the first name, so two splits conflict unless they nest or are disjoint.
    return {
        mask: max(
            (others[other] for other in others if mask & other not in (0, mask, other)),
            default=0.0,
        )
        for mask in tree.split_masks().values()
    }


def _within_libraries(tree: Tree, samples: pl.DataFrame) -> frozenset[int]:
    library = dict(zip(samples["sample"], library_of(samples), strict=True))
    everything = (1 << len(tree.names)) - 1
    return frozenset(
        mask
        for mask in tree.split_masks().values()
        for side in (mask, mask ^ everything)
        if len({library[name] for name in tree.names_in(side)}) == 1
    )


def branch_table(
    tree: Tree, tested: SplitTests, extra: Mapping[str, Mapping[int, float]] | None = None
) -> pl.DataFrame:
    """A row a branch, with the tested for its split. `samples` lists its smaller side.

    `extra` holds further columns, by split mask.
    """
    splits, everything = tree.split_masks(), (1 << len(tree.names)) - 1
    masks = [splits.get(node, 0) for node in range(tree.root)]
    # Of two equal sides the one without the first name is listed, whichever lies below the root.
    sides = [
        min(mask, mask ^ everything, key=lambda side: (side.bit_count(), side & 1))
        for mask in tree.clade_masks()[:-1]
    ]

    def numbers(by_mask: Mapping[int, float]) -> pl.Series:
        return pl.Series([by_mask.get(mask) for mask in masks], dtype=pl.Float64)

    supports, of_halves = tree.supports[:-1], tested.halves_correlations
    failed = [
        _failed_tests(mask, support, tested) if mask else None
        for mask, support in zip(masks, supports, strict=True)
    ]
    return pl.DataFrame(
        {
            "node": range(tree.root),
            "parent": tree.parents[:-1].astype(np.int64),
            "length": tree.lengths[:-1],
            "support": pl.Series(supports, nan_to_null=True),
            "depth_share": numbers(tested.depth_shares),
            "reliable": pl.Series(
                [None if tests is None else not tests for tests in failed], dtype=pl.Boolean
            ),
            **{name: numbers(column) for name, column in (extra or {}).items()},
            "size": [side.bit_count() for side in sides],
            "samples": [", ".join(tree.names_in(side)) for side in sides],
            "noise_margin": numbers(tested.noise_margins),
            **({"halves_correlation": numbers(of_halves)} if of_halves else {}),
            "rival_support": numbers(tested.rival_supports),
            "failed": pl.Series(
                [", ".join(tests) if tests else None for tests in failed], dtype=pl.String
            ),
            "batch": pl.Series([tested.batches.get(mask) for mask in masks], dtype=pl.String),
        }
    )


def reliable_branches(tree: Tree, table: pl.DataFrame) -> list[bool]:
    """For each branch of a tree, whether its `branch_table` calls the split reliable."""
    return [bool(verdict) for verdict in branch_values(tree, table, "reliable")]


def branch_values(tree: Tree, table: pl.DataFrame, column: str) -> list[Any]:
    """For each branch of a tree, what a column of its `branch_table` says; None if nothing."""
    # Node numbers differ between a tree and its Newick text, so rows are matched by their split.
    said = dict(table.select("samples", column).rows()) if column in table else {}
    everything = (1 << len(tree.names)) - 1
    sides = [
        [", ".join(tree.names_in(side)) for side in (mask, mask ^ everything)]
        for mask in tree.clade_masks()[:-1]
    ]
    return [said.get(one, said.get(other)) for one, other in sides]


def _failed_tests(mask: int, support: float, tested: SplitTests) -> list[str] | None:
    """The tests that a split failed, or None if it was not put to them."""
    if not tested.is_tested or np.isnan(support) or mask in tested.within_library:
        return None
    passed = {
        "resampling": support >= RELIABLE_SUPPORT,
        "depth": tested.depth_shares.get(mask, 1) >= RELIABLE_DEPTH_SHARE,
        "noise": tested.noise_margins.get(mask, 0) >= tested.least_margin,
        "halves": tested.halves_correlations.get(mask, 1) >= RELIABLE_HALVES_CORRELATION,
        "rival": tested.rival_supports.get(mask, 0) < RELIABLE_SUPPORT,
    }
    return [test for test, is_passed in passed.items() if not is_passed]
