from dataclasses import replace

import numpy as np
import pytest

import epiarbor as ea
from epiarbor.phylo.distances.depth import at_common_depth
from simulated import SimulatedPeaks, made_shallow
from tree_cases import random_frames


def uneven_matrix(seed):
    frames = dict(SimulatedPeaks(12, 2500, seed).frames())
    kept = np.random.default_rng(seed).integers(500, 2500, 12)
    return ea.overlap_matrix(
        ea.read_peaks({name: frames[name].head(n) for name, n in zip(frames, kept, strict=True)})
    )


def offsets_and_rest(values):
    """The least-squares fit of d(i, j) = a(i) + a(j), by a general solver."""
    i, j = np.triu_indices(len(values), 1)
    design = np.eye(len(values))[i] + np.eye(len(values))[j]
    offsets = np.linalg.lstsq(design, values[i, j])[0]
    return offsets, values[i, j] - design @ offsets


def naive_threshold(matrix, names, depth, metric, mask):
    present = np.zeros((len(names), matrix.n_regions), bool)
    for row, name in zip(present, names, strict=True):
        row[matrix.ranking[matrix.names.index(name)][:depth]] = True
    cut = ea.PeakMatrix.from_numpy(present)
    values = ea.distances(cut.masked() if mask else cut, metric).values
    return -np.log(1 - values / (2 * depth + 1)) if metric == "hamming" else values


@pytest.mark.parametrize(
    ("metric", "mask"),
    [("hamming", False), ("hamming", True), ("jaccard", True), ("logdet", False)],
)
def test_matched_distances_equal_a_naive_version(cpu_level, metric, mask):
    matrix = uneven_matrix(1)
    matched = ea.depth_matched_distances(matrix, metric, mask)
    names, mean = matched.at_depth[0].names, 0
    assert len(set(matched.depths["libraries"])) > 2
    for step, (depth, size, weight) in enumerate(matched.depths.rows()):
        assert set(names[:size]) == {
            name for name, n in zip(matrix.names, matrix.counts, strict=True) if n >= depth
        }
        threshold = naive_threshold(matrix, names[:size], depth, metric, mask)
        assert np.allclose(matched.at_depth[step].values, threshold)
        if step == 0:
            latest = threshold
        else:
            threshold *= (
                offsets_and_rest(latest[:size, :size])[1].std()
                / offsets_and_rest(threshold)[1].std()
            )
            offsets = offsets_and_rest(latest[:size, :size] - threshold)[0]
            latest[:size, :size] = threshold + offsets + offsets[:, None]
        mean = mean + weight * latest
    ours, expected = (offsets_and_rest(each)[1] for each in (matched.select(names).values, mean))
    assert np.allclose(ours / ours.std(), expected / expected.std())


def test_identical_libraries_are_at_distance_zero():
    frames = dict(SimulatedPeaks(8, 1500).frames())
    frames |= {"twin": frames["cell1"], "cell2": frames["cell2"].head(400)}
    matched = ea.depth_matched_distances(ea.overlap_matrix(ea.read_peaks(frames)))
    assert matched.select(["twin", "cell1"]).values[0, 1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_true_tree_survives_uneven_depth_where_the_raw_method_loses_it(seed):
    simulated = SimulatedPeaks(16, 8000, seed)
    matrix = ea.overlap_matrix(made_shallow(ea.read_peaks(dict(simulated.frames())), seed))
    assert ea.bootstrap(matrix, 0).splits() == simulated.tree.splits()
    assert ea.bootstrap(matrix, 0, depth="raw").splits() != simulated.tree.splits()


def test_matching_changes_under_half_as_many_splits_on_roadmap(roadmap):
    changed = {"match": 0, "raw": 0}
    for mark in ("H3K4me3", "H3K27me3"):
        peaks = roadmap(mark).on_chromosomes("autosomes")
        whole, *cut = map(
            ea.overlap_matrix, (peaks, made_shallow(peaks, 100), made_shallow(peaks, 101))
        )
        sizes = {}
        for depth in changed:
            tree = ea.bootstrap(whole, 0, depth=depth)
            changed[depth] += sum(
                len(tree.splits() - ea.bootstrap(each, 0, depth=depth).splits()) for each in cut
            )
            sizes[depth] = ea.group_quality(tree, peaks.samples)["largest"]
        assert (sizes["match"] >= sizes["raw"]).all()
    assert changed["match"] <= changed["raw"] / 2


@pytest.mark.parametrize("method", ["nj", "bme", "parsimony"])
def test_a_nearly_empty_library_changes_no_other_split_or_support(method):
    frames = dict(SimulatedPeaks(10, 3000).frames())
    peaks = ea.read_peaks(frames | {"tiny": frames["cell04"].head(40)})
    without = ea.bootstrap(ea.overlap_matrix(peaks.select(frames)), 50, method=method)
    tree = ea.bootstrap(ea.overlap_matrix(peaks), 50, method=method)
    assert tree.branch_to(["tiny", "cell04"]) is not None
    assert tree.pruned(frames).to_newick() == without.to_newick()


def test_parsimony_sees_all_libraries_at_the_shallowest_depth():
    matrix = uneven_matrix(2)
    cut = at_common_depth(matrix)
    assert set(cut.counts) == {matrix.counts.min()}
    assert all(
        cut.row(row)[ranking[: cut.counts[0]]].all() for row, ranking in enumerate(matrix.ranking)
    )


@pytest.mark.parametrize("libraries", [3, 4, 5, 7])
@pytest.mark.parametrize("peaks", [1, 2, 30])
def test_tiny_inputs_give_sound_distances(libraries, peaks):
    frames = {
        name: each.with_columns(chrom=1)
        for name, each in random_frames(peaks, libraries, peaks).items()
    }
    tree = ea.bootstrap(ea.overlap_matrix(ea.read_peaks(frames)), 10)
    assert np.isfinite(tree.lengths).all()
    assert len(tree.splits()) == libraries - 3


def test_matching_without_strengths_says_what_to_do():
    with pytest.raises(ea.InputError, match="--depth raw"):
        ea.depth_matched_distances(replace(uneven_matrix(0), ranked_by=None))


def test_a_nearly_empty_library_never_sets_the_depth_of_the_only_two_others():
    frames = dict(SimulatedPeaks(3, 1000).frames())
    frames["cell2"] = frames["cell2"].head(1)
    with pytest.raises(ea.InputError, match=r"cell2 has under 5%.*--depth raw"):
        ea.infer_tree(frames)
    assert ea.infer_tree(frames, depth="raw").distances.values[0, 2] > 100
