from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from skbio import DistanceMatrix
from skbio.tree import nj

import epiarbor as ea
from simulated import random_tree
from tree_cases import branch_lengths, newick


@pytest.mark.parametrize(
    ("rows", "columns", "density"),
    [(3, 1, 0.5), (9, 1025, 0.4), (13, 120_001, 0.3), (300, 4000, 0.002), (1030, 130, 0.5)],
)
def test_hamming_and_jaccard_equal_scipy(cpu_level, rows, columns, density):
    present = np.random.default_rng(rows).random((rows, columns)) < density
    matrix = ea.PeakMatrix.from_numpy(present)
    assert np.array_equal(
        ea.distances(matrix).values, squareform(np.rint(pdist(present, "hamming") * columns))
    )
    assert np.allclose(
        ea.distances(matrix, "jaccard").values, squareform(pdist(present, "jaccard"))
    )


def test_logdet_equals_its_definition():
    rng = np.random.default_rng(0)
    present = (rng.random(2000) < 0.3) ^ (rng.random((4, 2000)) < 0.1)
    ours = ea.distances(ea.PeakMatrix.from_numpy(present), "logdet").values
    for i, j in combinations(range(4), 2):
        joint = np.histogram2d(present[i] * 1, present[j] * 1, 2)[0] / 2000
        margins = joint.sum(axis=0).prod() * joint.sum(axis=1).prod()
        assert ours[i, j] == pytest.approx(
            -(np.log(np.linalg.det(joint)) - np.log(margins) / 2) / 2
        )


def test_an_undefined_logdet_names_the_pair():
    matrix = ea.PeakMatrix.from_numpy([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1]], "abc")
    with pytest.raises(ea.InputError, match="between a and c is undefined"):
        ea.distances(matrix, "logdet")


@pytest.mark.parametrize("leaves", [3, 4, 5, 17, 200])
def test_an_additive_tree_comes_back(cpu_level, leaves):
    truth = random_tree(leaves, seed=leaves)
    found = ea.neighbor_joining(truth.path_lengths(), truth.names)
    assert branch_lengths(found) == pytest.approx(branch_lengths(truth))


@pytest.mark.parametrize("inner_scale", [1, 0.002, 0])
@pytest.mark.parametrize("leaves", [6, 40, 400])
def test_splits_and_lengths_equal_scikit_bio(cpu_level, leaves, inner_scale):
    truth = random_tree(leaves, 1, inner_scale)
    noise = np.random.default_rng(leaves).uniform(0, 0.4, leaves * (leaves - 1) // 2)
    values = squareform(squareform(truth.path_lengths(), checks=False) + noise)
    expected = newick(str(nj(DistanceMatrix(values, truth.names))))
    assert branch_lengths(ea.neighbor_joining(values, truth.names)) == pytest.approx(
        branch_lengths(expected), abs=1e-9
    )


def naive_splits(values, names):
    """Joins the pair with the least criterion, and among equals the one with the first names."""
    between = {
        (frozenset([a]), frozenset([b])): values[i, j]
        for i, a in enumerate(names)
        for j, b in enumerate(names)
    }
    clusters, splits = [frozenset([name]) for name in names], set()
    while len(clusters) > 3:
        sums = {a: sum(between[a, b] for b in clusters if b != a) for a in clusters}
        *_, a, b = min(
            (
                (len(clusters) - 2) * between[a, b] - sums[a] - sums[b],
                sorted([min(a), min(b)]),
                a,
                b,
            )
            for a, b in combinations(clusters, 2)
        )
        clusters = [each for each in clusters if each not in (a, b)]
        for c in clusters:
            between[a | b, c] = between[c, a | b] = (
                between[a, c] + between[b, c] - between[a, b]
            ) / 2
        clusters.append(a | b)
        splits.add(frozenset(names) - a - b if min(names) in a | b else a | b)
    return splits


@pytest.mark.parametrize("seed", range(20))
def test_ties_go_by_name_in_any_order(cpu_level, seed):
    rng = np.random.default_rng(seed)
    values = squareform(rng.integers(4, 4 + seed % 3 + 1, 14 * 13 // 2)).astype(float)
    names, order = np.array(list("abcdefghijklmn")), rng.permutation(14)
    tree = ea.neighbor_joining(values[np.ix_(order, order)], names[order])
    assert tree.splits() == naive_splits(values, names.tolist())
    assert tree.to_newick() == ea.neighbor_joining(values, names).to_newick()


def test_a_negative_branch_becomes_zero_and_is_counted():
    tree = ea.neighbor_joining([[0, 1, 1], [1, 0, 5], [1, 5, 0]], "abc")
    assert (tree.to_newick(), tree.negative_branches) == ("(a:0,b:2.5,c:2.5);", 1)


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ((0, 2), np.nan, "between a and c is NaN"),
        ((2, 0), np.inf, "between a and c is inf"),
        ((1, 2), -1, "between b and c is -1"),
        ((1, 2), 3, "must be symmetric"),
        ((1, 1), 1, "between b and b is 1.0, not 0"),
    ],
)
def test_flawed_distances_name_the_pair(cell, value, message):
    values = 1 - np.eye(3)
    values[cell] = value
    with pytest.raises(ea.InputError, match=message):
        ea.neighbor_joining(values, "abc")


def test_two_samples_make_no_tree():
    with pytest.raises(ea.InputError, match="at least three"):
        ea.neighbor_joining([[0, 1], [1, 0]], "ab")
