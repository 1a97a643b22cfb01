"""Maximum-likelihood trees."""

from __future__ import annotations

from dataclasses import replace

from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.distances.depth import depth_matched_distances
from epiarbor.phylo.distances.plain import distances
from epiarbor.phylo.inputs.protocol import TreeInput
from epiarbor.phylo.likelihood.cell_types import observed_part
from epiarbor.phylo.likelihood.search import LikelihoodTree, searched
from epiarbor.phylo.methods.joining import check_enough, neighbor_joining
from epiarbor.phylo.methods.minimum_evolution import minimum_evolution
from epiarbor.phylo.methods.name_order import in_name_order, with_leaf_order
from epiarbor.phylo.methods.parsimony import parsimony_tree
from epiarbor.phylo.methods.protocol import (
    Method,
    Search,
    TreeFit,
    with_nearly_empty,
    without_tied_supports,
)
from epiarbor.phylo.support import Replicates, agreement
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

# The noisy model starts from depth-matched trees, and each of its searches costs more.
_PLAIN_PERTURBATIONS, _NOISY_PERTURBATIONS = 10, 2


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
    conditioned = conditioned or noise
    found = searched(
        observed_part(matrix) if conditioned else matrix.select(sorted(names)),
        starts,
        bootstrap,
        seed,
        perturbations=_NOISY_PERTURBATIONS if noise else _PLAIN_PERTURBATIONS,
        noise=noise,
        conditioned=conditioned,
    )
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
        start = with_nearly_empty(neighbor_joining(comparison.core), comparison)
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
        return agreement(fit.tree, (searched(observed_part(cut), [fit.tree]).tree for cut in cuts))

    def words(self, compared: str, common_depth: int | None, search: Search) -> str:
        return (
            "The tree was built by maximum likelihood, under gain and loss with rate variation "
            "and library noise. Any replicates shared one leaf."
        )


METHOD = Likelihood()
