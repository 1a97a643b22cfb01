from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor import _core
from epiarbor.commands.ancestors.model.fitting import LevelModel
from epiarbor.commands.ancestors.model.readings import readings_of
from epiarbor.data.matrix_values import Values
from epiarbor.simulate.differentiation import simulate_differentiation

LEVELS = _core.history.LEVELS


def random_chain(seed, regions=19):
    random = np.random.default_rng(seed)
    parents = np.array([0, *(random.integers(node) for node in range(1, 4))], np.uint32)
    homes = random.integers(4, size=5).astype(np.uint32)
    moves = random.dirichlet(np.full(LEVELS, 0.3), (4, LEVELS)) + 1e-6
    emissions = random.dirichlet(np.full(6, 0.2), (5, LEVELS)).transpose(0, 2, 1) + 1e-6
    codes = random.integers(6, size=(5, regions), dtype=np.uint8)
    flat = [each.astype(np.float32).ravel() for each in (moves, emissions)]
    return (parents, flat[0], homes, flat[1], codes), moves, emissions


def every_history(chain, moves, emissions):
    """All assignments of levels to the nodes, and by region the chance of each with its codes."""
    parents, _, homes, _, codes = chain
    levels = np.indices([LEVELS] * len(parents)).reshape(len(parents), -1)
    prior = moves[0, 0, levels[0]]
    for node in range(1, len(parents)):
        prior = prior * moves[node, levels[parents[node]], levels[node]]
    joint = np.tile(prior, (codes.shape[1], 1))
    for library, node in enumerate(homes):
        joint *= emissions[library][codes[library]][:, levels[node]]
    return levels, joint


@pytest.mark.parametrize("seed", range(2))
def test_the_kernels_equal_a_sum_over_every_history(seed):
    chain, moves, emissions = random_chain(seed)
    parents, _, homes, _, codes = chain
    levels, joint = every_history(chain, moves, emissions)
    chances = joint / joint.sum(axis=1, keepdims=True)

    log_likelihood, moved, seen = _core.history.expectations(chain)
    assert log_likelihood == pytest.approx(np.log(joint.sum(axis=1)).sum(), rel=1e-5)
    for node in range(4):
        cells = (levels[parents[node]] * LEVELS if node else 0) + levels[node]
        expected = np.bincount(cells, chances.sum(axis=0), LEVELS**2)
        assert moved.reshape(4, -1)[node] == pytest.approx(expected, abs=1e-4)
    for library, code in product(range(5), range(6)):
        weights = chances[codes[library] == code].sum(axis=0)
        expected = np.bincount(levels[homes[library]], weights, LEVELS)
        assert seen.reshape(5, 6, -1)[library, code] == pytest.approx(expected, abs=1e-4)

    presence, means, places, sizes = _core.history.posteriors(chain, 5, 2.0)
    assert presence.reshape(4, -1) == pytest.approx(100 * (levels >= 5) @ chances.T, abs=0.51)
    assert means.reshape(4, -1) == pytest.approx(16 * levels @ chances.T, abs=0.51)
    found = dict(zip(map(tuple, places.reshape(-1, 2)), sizes.reshape(-1, 2), strict=True))
    assert found
    for node, sign, region in product(range(1, 4), (1, -1), range(codes.shape[1])):
        steps = levels[node] - levels[parents[node]]
        weights = chances[region] * (sign * steps > 0)
        chance, size = weights.sum(), (weights * steps).sum() / weights.sum()
        is_listed = (node, region) in found and sign * found[node, region][1] > 0
        if is_listed:
            assert found[node, region] == pytest.approx([chance, size], abs=1e-3)
        else:
            assert chance < 0.8 or abs(size) < 2.001


def test_the_kernels_refuse_a_malformed_chain():
    parents, moves, homes, emissions, codes = random_chain(0)[0]
    for broken in [
        (parents + 3, moves, homes, emissions, codes),
        (parents, moves[1:], homes, emissions, codes),
        (parents, moves, homes + 4, emissions, codes),
        (parents, moves, homes, emissions * 0, codes),
        (parents, moves, homes, emissions, codes + 6),
    ]:
        with pytest.raises(ea.InputError):
            _core.history.expectations(broken)


def test_equal_ranks_read_alike_and_absent_peaks_end_at_the_depth():
    matrix = simulate_differentiation(3, 4000, seed=0).matrix()
    readings, depth = readings_of(matrix), matrix.counts.min()
    by_rank = [row[ranked] for row, ranked in zip(readings.codes, matrix.ranking, strict=True)]
    assert all((each[:depth] == by_rank[0][:depth]).all() for each in by_rank)
    assert (np.diff(by_rank[0].astype(int)) <= 0).all()
    assert ((readings.codes > 0) == matrix.to_numpy()).all()
    assert (np.diff(readings.edges[np.argsort(matrix.counts), 1]) <= 0).all()


def valued(array, kind):
    matrix = ea.PeakMatrix.from_numpy(np.ones(array.shape, bool))
    return replace(matrix, values=Values(array.astype(np.float32), kind))


def planted_counts(seed=0):
    """Two cell types in duplicate at unequal depth. 300 regions rise fourfold in the second."""
    random = np.random.default_rng(seed)
    means = np.tile(random.lognormal(0, 1.2, 6000), (4, 1))
    means[:, :300] = random.uniform(0.5, 2, 300)
    means[2:, :300] *= 4
    return random.poisson(means * [[30], [90], [20], [60]] * random.lognormal(0, 0.1, means.shape))


@pytest.mark.parametrize("kind", ["counts", "normalised", "logarithmic", "signal"])
def test_amounts_of_any_kind_give_the_planted_fold(kind):
    counts = planted_counts()
    per_million = 1e6 * counts / counts.sum(axis=1, keepdims=True)
    array = {"counts": counts, "logarithmic": np.log2(per_million + 1)}.get(kind, per_million)
    model = LevelModel.fitted(readings_of(valued(array, kind)), [-1, 0], [0, 0, 1, 1])
    sure = model.posteriors().changes.filter(pl.col("probability") > 0.9)
    assert (sure["region"] < 300).sum() > 270
    assert (sure["region"] >= 300).sum() < 10
    assert sure["effect"].median() == pytest.approx(2, abs=0.4)


def test_signed_values_give_effects_in_their_own_units():
    random = np.random.default_rng(0)
    timing = np.tile(random.uniform(-2, 2, 6000), (2, 1))
    timing[:, :200] = [[-0.8], [0.7]]
    timing += random.normal(0, 0.15, timing.shape)
    model = LevelModel.fitted(readings_of(valued(timing, "timing")), [-1, 0], [0, 1])
    sure = model.posteriors().changes.filter(pl.col("probability") > 0.9)
    assert (sure["region"] < 200).sum() > 190
    assert (sure["region"] >= 200).sum() < 10
    assert sure["effect"].median() == pytest.approx(1.5, abs=0.2)


def test_replicates_show_which_library_is_noisy():
    random = np.random.default_rng(0)
    spreads = np.array([0.15, 0.15, 0.45])
    timing = random.uniform(-2, 2, 8000) + random.normal(size=(3, 8000)) * spreads[:, None]
    model = LevelModel.fitted(readings_of(valued(timing, "timing")), [-1, 0], [1, 1, 1])
    found = model.noise.typical_spreads(model.seen().sum(axis=1)) * model.readings.step
    assert found == pytest.approx(spreads, abs=0.06)
