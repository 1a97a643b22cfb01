from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.data.levels import levels
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.separations import Separations


def matrix_of(logs, names):
    return ea.read_counts(pl.DataFrame(dict(zip(names, np.exp2(logs), strict=True)))).to_matrix()


@pytest.fixture(scope="module")
def walk():
    random = np.random.default_rng(0)
    steps = np.vstack([random.normal(5, 2, 4000), random.normal(0, 0.5, (4, 4000))])
    return steps.cumsum(axis=0) + random.normal(0, 0.3, steps.shape)


def test_distances_are_logs_of_correlations_and_the_cosine_is_the_least(walk):
    matrix = matrix_of(walk, "abcde")
    found = Separations.of(matrix)
    d = -np.log(np.corrcoef(levels(matrix)))
    assert found.distances[0] == pytest.approx(d, abs=1e-4)
    cosines = {
        ("abcde"[i], "abcde"[j]): (d[2, i] + d[2, j] - d[i, j]) / 2 / np.sqrt(d[2, i] * d[2, j])
        for i in (0, 1)
        for j in (3, 4)
    }
    cosine, *pair = found.position("c", frozenset("ab"), frozenset("de"))
    assert tuple(pair) == min(cosines, key=cosines.get)
    assert cosine.value == pytest.approx(min(cosines.values()), abs=1e-3)


def test_the_error_is_the_spread_between_genomes():
    random, found = np.random.default_rng(1), []
    for _ in range(30):
        logs = random.normal(5, 2, 1000) + random.normal(0, 0.5, (4, 1000))
        separations = Separations.of(matrix_of(logs, "abcd"))
        found.append(separations.branch(*map(separations.alone, "abcd")))
    values, errors = np.transpose(found)
    assert abs(values.mean()) < errors.mean() / 2
    assert 0.7 < values.std() / errors.mean() < 1.4


def test_the_distance_of_calls_hardly_depends_on_the_number_of_peaks():
    random = np.random.default_rng(2)
    strengths = random.exponential(1, 40_000) + random.logistic(0, 0.15, (3, 40_000))
    calls = strengths > np.array([[1.5], [1.5], [2.2]])
    assert calls[2].sum() < 0.55 * calls[1].sum()
    d = Separations.of(ea.PeakMatrix.from_numpy(calls, "abc")).distances[0]
    assert d[0, 2] == pytest.approx(d[0, 1], rel=0.25)
    assert (calls[0] != calls[2]).sum() > 1.3 * (calls[0] != calls[1]).sum()


def test_a_donors_effect_is_no_noise(walk):
    donors = np.random.default_rng(3).normal(0, 1, (2, 1, 4000))
    matrix = matrix_of((walk + donors).reshape(10, -1), "0123456789")
    samples = sample_table(matrix.names, cell_type=list("abcde" * 2), donor=list("xxxxxyyyyy"))
    matrix = replace(matrix, samples=samples)
    plain, adjusted = (Separations.of(matrix, each).distances[0, 0, 0] for each in ([], ["donor"]))
    assert adjusted < plain / 5
