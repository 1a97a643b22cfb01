import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import epiarbor as ea
from epiarbor import _core
from epiarbor.phylo.distances import pair_counts as ranked
from epiarbor.phylo.distances.depth import at_thresholds
from epiarbor.phylo.inputs.blocks import draw_blocks
from epiarbor.runtime import parallel
from simulated import SimulatedPeaks


@pytest.fixture(scope="module")
def matrix():
    return ea.window_matrix(ea.read_peaks(dict(SimulatedPeaks(9, 300).frames())))


@pytest.mark.parametrize("parts", [2, 7, 500])
@pytest.mark.parametrize("mask", [False, True])
def test_any_division_of_the_genome_gives_the_same_numbers(matrix, parts, mask, monkeypatch):
    def numbers():
        thresholds = at_thresholds(matrix, "hamming", mask)
        bounds = draw_blocks(*matrix.shape, 1, 0)[0]
        return (
            ea.distances(matrix, "jaccard").values,
            ea.depth_matched_distances(matrix, mask=mask).values,
            ranked.block_contributions(thresholds, ranked.count_pairs(thresholds), bounds),
        )

    whole = numbers()
    monkeypatch.setattr(ranked, "_LEAST_PART_COLUMNS", 1)
    monkeypatch.setattr(parallel, "cluster_slots", lambda: parts)
    for divided, expected in zip(numbers(), whole, strict=True):
        np.testing.assert_array_equal(divided, expected)


@pytest.mark.parametrize("mask", [False, True])
def test_skipping_unshared_columns_changes_no_count(mask):
    many = ea.overlap_matrix(ea.read_peaks(dict(SimulatedPeaks(250, 60).frames())))
    matched = ea.depth_matched_distances(many, "jaccard", mask)
    for found, depth in zip(matched.at_depth, matched.depths["depth"], strict=True):
        present = np.zeros((len(found.names), many.n_regions), bool)
        for row, name in zip(present, found.names, strict=True):
            row[many.ranking[many.names.index(name)][:depth]] = True
        ones = present.sum(axis=0)
        kept = present[:, (np.minimum(ones, len(present) - ones) > 1) | (not mask)]
        np.testing.assert_allclose(found.values, squareform(pdist(kept, "jaccard")))


def test_a_ranking_of_windows_takes_a_word_a_peak(matrix):
    peaks = ea.read_peaks(dict(SimulatedPeaks(9, 300).frames()))
    assert list(map(len, matrix.ranking.runs)) == peaks.counts
    for row, regions in enumerate(matrix.ranking):
        assert sorted(regions) == np.flatnonzero(matrix.row(row)).tolist()


def test_counts_of_another_ranked_are_refused(matrix):
    plain = ranked.unranked(matrix, "hamming")
    with pytest.raises(ea.InputError, match="wrong shape"):
        _core.depth.distances(plain, [ranked.count_pairs(plain)[0][:-1]])
