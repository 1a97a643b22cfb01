"""Maximum-likelihood trees."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.distances.depth import depth_matched_distances
from epiarbor.phylo.distances.plain import distances
from epiarbor.phylo.inputs.protocol import TreeInput
from epiarbor.phylo.likelihood.cell_types import CellTypes, observed_part, starting_tree
from epiarbor.phylo.likelihood.fitting import M, ModelFit
from epiarbor.phylo.likelihood.gain_loss import sigmoid
from epiarbor.phylo.likelihood.models import NoisyModel, PlainModel
from epiarbor.phylo.likelihood.nni import exchanged, local_bootstrap
from epiarbor.phylo.likelihood.patterns import Patterns
from epiarbor.phylo.likelihood.search import Climber
from epiarbor.phylo.methods.joining import check_enough, neighbor_joining
from epiarbor.phylo.methods.minimum_evolution import minimum_evolution
from epiarbor.phylo.methods.name_order import in_name_order, with_leaf_order
from epiarbor.phylo.methods.parsimony import parsimony_tree
from epiarbor.phylo.methods.protocol import (
    Method,
    Search,
    TreeFit,
    with_guests,
    without_tied_supports,
)
from epiarbor.phylo.rooting import with_libraries_as_leaves
from epiarbor.phylo.support import Replicates, agreement
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

_PLAIN_TOLERANCE = 0.002
# The noisy model starts from depth-matched trees, and each of its kicks costs more.
_PLAIN_KICKS, _NOISY_KICKS = 10, 2


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodTree:
    """The outcome of a likelihood search."""

    tree: Tree
    """A leaf a library. Lengths are expected changes a region; replicates share one node."""
    log_likelihood: float
    noise: pl.DataFrame
    """Each library's `miss_rate` and `false_call_rate`; empty without the noise terms."""
    replicates: list[Tree]
    """The topology that each bootstrap replicate prefers."""

    def __repr__(self) -> str:
        return f"LikelihoodTree({self.tree!r}, log-likelihood {self.log_likelihood:,.1f})"


@limits_threads
def likelihood_tree(
    matrix: PeakMatrix,
    start: Tree | None = None,
    *,
    bootstrap: int = 1000,
    seed: int = 0,
    noise: bool = True,
    conditioned: bool = True,
    threads: int | None = None,
) -> LikelihoodTree:
    """The tree of highest likelihood under gains, losses and each library's noise.

    Args:
        matrix: The libraries and their regions.
        start: A tree to search from, besides those of two quicker methods.
        bootstrap: The number of resamples for the local supports; 0 for none.
        seed: Seeds the search and the resampling.
        noise: Whether libraries may miss regions and call false ones. Without it, each library is
            an exact leaf of its own.
        conditioned: Whether regions that no library has are unobserved, and not data. Without this
            and `noise`, the model is IQ-TREE's GTR2+FO+G4.
        threads: The most threads to use; all by default.

    Returns:
        The `tree`, its `log_likelihood`, and each library's `noise`.

    Raises:
        InputError: If there are under three libraries, or no peak.

    Example:
        >>> rows = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 1, 1]]
        >>> matrix = ea.PeakMatrix.from_numpy(np.tile(rows, 50), ["a", "b", "c", "d"])
        >>> [sorted(side) for side in ea.likelihood_tree(matrix, noise=False).tree.splits()]
        [['c', 'd']]
    """
    check_enough(matrix.names)
    if bootstrap < 0 or seed < 0:
        raise InputError("bootstrap and seed must be 0 or more.")
    names, starts = matrix.names, _starts(matrix, start, noise)
    progress.step("Searching by likelihood")
    if noise:
        types = CellTypes.of(matrix)
        trees = [types.tree_from(start) for start in starts]
        model = NoisyModel.initial(trees[0], types.leaves, types.patterns)
        noisy = Climber(types.patterns, types.tolerance).search(model, trees, _NOISY_KICKS, seed)
        found = with_local_supports(noisy, types.patterns, types.libraries, bootstrap, seed)
        found = replace(found, noise=types.noise_table(noisy))
    else:
        matrix = observed_part(matrix) if conditioned else matrix.select(sorted(names))
        patterns = Patterns.of(matrix, by_strength=False, conditioned=conditioned)
        share = (matrix.counts.sum() + 1) / (np.prod(matrix.shape) + 2)
        trees = [starting_tree(start, list(matrix.names), matrix) for start in starts]
        first = PlainModel(trees[0], float(np.log(share / (1 - share))), 1.0)
        plain = Climber(patterns, _PLAIN_TOLERANCE).search(first, trees, _PLAIN_KICKS, seed)
        alone = {name: [name] for name in matrix.names}
        found = with_local_supports(plain, patterns, alone, bootstrap, seed)
    return replace(found, tree=with_leaf_order(found.tree, names))


def _starts(matrix: PeakMatrix, start: Tree | None, noise: bool) -> list[Tree]:
    """Trees from quicker methods that, like the model, either allow for depth or do not."""
    if noise and matrix.ranked_by is not None:
        matched = depth_matched_distances(matrix)
        trees = [method(matched) for method in (neighbor_joining, minimum_evolution)]
    else:
        joined = neighbor_joining(distances(matrix))
        trees = [parsimony_tree(matrix, start=joined), joined]
    return [in_name_order(tree, matrix.names) for tree in (start, *trees) if tree]


def with_local_supports(
    found: ModelFit[M],
    patterns: Patterns,
    libraries: Mapping[str, list[str]],
    bootstrap: int,
    seed: int,
) -> LikelihoodTree:
    supports, preferred = local_bootstrap(found, patterns, bootstrap, seed)
    tree = replace(found.model.tree, lengths=changes_a_region(found), supports=supports)
    replicates: dict[frozenset[tuple[int, int]], Tree] = {}
    keys = [frozenset((each.node, each.child) for each in choices) for choices in preferred]
    for key, choices in zip(keys, preferred, strict=True):
        if key not in replicates:
            replicates[key] = with_libraries_as_leaves(
                exchanged(tree, choices).to_nodes(), libraries
            )
    tree = with_libraries_as_leaves(tree.to_nodes(), libraries)
    log_likelihood = found.evidence.log_likelihood
    return LikelihoodTree(tree, log_likelihood, pl.DataFrame(), [replicates[key] for key in keys])


def changes_a_region(found: ModelFit[M]) -> Floats:
    """Each branch's expected changes, repeated ones included, for one region of the matrix."""
    rates, logits = found.model.categories
    presence, regions = sigmoid(logits), found.evidence
    changes = (regions.complete.regions * rates * 2 * presence * (1 - presence)).sum()
    return found.model.tree.lengths * float(changes / regions.observed.regions.sum())


class Likelihood(Method):
    name = "likelihood"
    title = "likelihood"
    models_depth = True
    length_unit = "expected changes per region"
    supports = (
        "Supports are local: the percentage of {replicates:,} resamples of contiguous blocks of "
        "the genome (seed {seed}) in which a branch was more likely than both of its "
        "nearest-neighbour interchanges, without refitting (RELL; Kishino, Miyata and Hasegawa "
        "1990)."
    )

    def fit(self, data: TreeInput, search: Search) -> TreeFit:
        presence = self.presence_of(data)
        comparison = presence.compare("differences")
        start = with_guests(neighbor_joining(comparison.core), comparison)
        found = likelihood_tree(
            presence.whole, start, bootstrap=search.replicates, seed=search.seed
        )
        return TreeFit(
            without_tied_supports(found.tree),
            # The model explains depth itself, so nearly empty libraries take part too.
            replace(comparison, hosts={}),
            Replicates.from_trees(found.replicates) if found.replicates else None,
            start,
            {"log_likelihood": found.log_likelihood},
            {"noise": found.noise},
        )

    def depth_shares(self, data: TreeInput, fit: TreeFit, search: Search) -> dict[int, float]:
        cuts = self.presence_of(data).at_few_depths()
        return agreement(fit.tree, (_refitted(fit.tree, cut) for cut in cuts))

    def words(self, compared: str, common_depth: int | None, search: Search) -> str:
        return (
            "The tree was built by maximum likelihood, under gain and loss with rate variation "
            "and library noise. Any replicates shared one leaf."
        )


def _refitted(tree: Tree, matrix: PeakMatrix) -> Tree:
    """The topology that interchanges lead to from `tree`, on a part of its data."""
    types = CellTypes.of(matrix)
    model = NoisyModel.initial(types.tree_from(tree), types.leaves, types.patterns)
    found = Climber(types.patterns, types.tolerance).nearest_optimum(model)
    return with_libraries_as_leaves(found.model.tree.to_nodes(), types.libraries)


METHOD = Likelihood()
