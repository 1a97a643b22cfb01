from collections import Counter
from dataclasses import replace

import dendropy
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import epiarbor as ea
from epiarbor.phylo.inputs.blocks import draw_blocks
from epiarbor.phylo.support import Replicates, agreement
from simulated import SimulatedPeaks, random_tree, simulated_matrix
from tree_cases import newick


def supports(tree):
    return {
        frozenset(tree.names_in(mask)): tree.supports[node]
        for node, mask in tree.split_masks().items()
    }


def resampled(matrix, replicates, seed):
    bounds, counts = draw_blocks(*matrix.shape, replicates, seed)
    return [
        np.repeat(np.arange(matrix.n_regions), np.repeat(row, np.diff(bounds))) for row in counts
    ]


@pytest.mark.parametrize(
    ("method", "build"), [("nj", ea.neighbor_joining), ("bme", ea.minimum_evolution)]
)
def test_supports_equal_those_of_really_resampled_columns(cpu_level, method, build):
    matrix = simulated_matrix(random_tree(11, 3, 0.05), 1237, 0.1)
    matrix = matrix.select(reversed(matrix.names))
    found = Counter()
    for columns in resampled(matrix, 50, 7):
        values = squareform(pdist(matrix.to_numpy()[:, columns] * 1.0, "cityblock"))
        found.update(build(values, matrix.names).splits())
    ours = supports(ea.bootstrap(matrix, 50, 7, method=method))
    assert ours == {split: 2 * found[split] for split in ours}
    assert min(ours.values()) < 90


def test_matched_supports_are_close_to_those_of_a_full_recalculation():
    frames = dict(SimulatedPeaks(12, 400, 5).frames())
    frames |= {name: frames[name].head(250) for name in list(frames)[::3]}
    matrix = ea.overlap_matrix(ea.read_peaks(frames))
    ranks = np.full(matrix.shape, np.inf)
    for row, ranking in zip(ranks, matrix.ranking, strict=True):
        row[ranking] = np.arange(len(ranking))
    found = Counter()
    for columns in resampled(matrix, 200, 0):
        copy = ea.PeakMatrix.from_numpy(matrix.to_numpy()[:, columns], matrix.names)
        ranking = [
            np.argsort(row[columns])[:n].astype(np.uint32)
            for row, n in zip(ranks, copy.counts, strict=True)
        ]
        found.update(ea.bootstrap(replace(copy, ranked_by=tuple(ranking)), 0).splits())
    ours = supports(ea.bootstrap(matrix, 200, 0))
    assert min(ours.values()) < 80
    assert np.mean([abs(support - found[split] / 2) for split, support in ours.items()]) < 8


def test_splits_at_95_are_right_95_percent_of_the_time_though_neighbours_are_correlated():
    right = []
    for seed in range(60):
        truth = random_tree(14, seed, 0.1)
        tree = ea.bootstrap(simulated_matrix(truth, 20_000, 0.1, seed, run=25), 200, seed)
        right += [split in truth.splits() for split, value in supports(tree).items() if value >= 95]
    assert 50 < len(right) < 60 * 11 / 2
    assert np.mean(right) >= 0.95


def test_the_consensus_equals_dendropy():
    truth = random_tree(10, 1, 0.04)
    trees = [ea.bootstrap(simulated_matrix(truth, 800, 0.1, seed), 0) for seed in range(21)]
    text = "".join(tree.to_newick() for tree in trees)
    theirs = dendropy.TreeList.get(data=text, schema="newick").consensus(0.51)
    ours = Replicates.from_trees(trees).consensus()
    assert 0 < len(ours.splits()) < 7
    assert (
        ours.splits()
        == newick(theirs.as_string("newick", suppress_internal_node_labels=True)).splits()
    )
    assert supports(ours) == pytest.approx(
        {
            split: 100 * np.mean([split in tree.splits() for tree in trees])
            for split in ours.splits()
        }
    )


def test_a_tree_that_lacks_one_side_of_a_split_has_no_say_on_it():
    tree = newick("((a,b),c,(d,(e,f)));")
    others = [newick("((a,b),c,(d,e));"), newick("((a,e),x,(b,f));")]
    shares = {
        "".join(tree.names_in(mask)): share for mask, share in agreement(tree, others).items()
    }
    assert shares == {"cdef": 0.5, "def": 0.5, "ef": 0.0}
