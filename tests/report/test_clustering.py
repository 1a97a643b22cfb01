import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage

from epiarbor.report.figures.clustering import average_linkage


@pytest.mark.parametrize("count", [2, 3, 15, 200])
def test_average_linkage_equals_scipys(count):
    rows = np.random.default_rng(count).normal(size=(count, 6))
    ours, theirs = np.array(average_linkage(rows)), linkage(rows, "average")
    np.testing.assert_array_equal(np.sort(ours[:, :2], axis=1), theirs[:, :2])
    np.testing.assert_allclose(ours[:, 2], theirs[:, 2])


def test_equal_rows_are_all_joined():
    joins = average_linkage(np.ones((5, 2)))
    assert sorted(cluster for join in joins for cluster in join[:2]) == list(range(8))
