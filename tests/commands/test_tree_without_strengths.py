"""Peaks without strengths, whose libraries cannot be cut to one depth."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.commands.tree.report.methods import methods_paragraph
from epiarbor.phylo.distances.depth import depth_free
from epiarbor.simulate.differentiation import simulate_differentiation
from simulated import noisy_copies


def uneven_calls(seed, replicates=1):
    """Simulated libraries that differ threefold in depth, and their true tree."""
    simulated = simulate_differentiation(10, 20_000, replicates=replicates, seed=seed)
    ranked = simulated.matrix()
    names = ranked.names if replicates > 1 else ranked.samples["cell_type"].to_list()
    matrix = ea.PeakMatrix.from_numpy(ranked.to_numpy(), names)
    samples = matrix.samples.with_columns(ranked.samples["cell_type"])
    return replace(matrix, samples=samples), simulated.tree


def contradicting(result, truth):
    """The reliable splits that the true tree rules out."""
    everyone = set(truth.names)
    sides = [set(each.split(", ")) for each in result.tables["tree"].filter("reliable")["samples"]]
    return [
        side
        for side in sides
        for true in truth.splits()
        if all((side & true, side - true, true - side, everyone - side - true))
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_default_finds_the_tree_that_depth_hides_from_distances(seed):
    matrix, truth = uneven_calls(seed)
    result = ea.infer_tree(matrix)
    assert truth.splits() <= result.tree.splits()
    assert not truth.splits() <= ea.bootstrap(matrix, 0, method="gains").splits()
    assert result.summary["options"]["method"] == "refined"


@pytest.mark.parametrize("method", [None, "gains", "nj"])
def test_depth_makes_no_wrong_split_reliable(method):
    for seed in range(6):
        matrix, truth = uneven_calls(seed)
        assert contradicting(ea.infer_tree(matrix, method=method), truth) == []


def test_the_immune_atlas_has_every_known_split(data):
    folder = data / "lineages" / "immune_atlas"
    table = next(folder.glob("*.tsv.gz"))
    result = ea.infer_tree(table, groups=folder / "groups.tsv", lineage=folder / "lineage.nwk")
    assert result.tables["lineage"]["in_tree"].all()


def test_copies_of_a_real_library_are_not_sorted_by_depth(data):
    file = data / "peaks" / "roadmap" / "H3K4me3" / "E071-H3K4me3.narrowPeak.gz"
    library = ea.read_peaks({"one": file}).to_polars()
    library = library.select("chrom", "start", "end", pvalue="strength")
    for seed in range(3):
        copies = noisy_copies(library, np.linspace(0.1, 1, 8), np.linspace(0.8, 0.15, 8), seed)
        result = ea.infer_tree({name: peaks.drop("pvalue") for name, peaks in copies.items()})
        assert result.summary["reliable_splits"] == 0


def test_replicates_earn_their_support_and_the_result_opens(tmp_path):
    matrix, _ = uneven_calls(0, replicates=2)
    result, start = ea.infer_tree(matrix), ea.infer_tree(matrix, method="gains").tree
    for (_,), pair in matrix.samples.group_by("cell_type"):
        found, expected = (
            tree.supports[tree.branch_to(pair["sample"])] for tree in (result.tree, start)
        )
        assert found == expected
    result.write(tmp_path / "tree", report=False)
    assert "nearest-neighbour interchanges" in methods_paragraph(ea.load(tmp_path / "tree").summary)


def test_depth_makes_no_wrong_split_of_several_marks_reliable(tmp_path):
    for seed in range(4):
        simulated, rows = simulate_differentiation(10, 20_000, replicates=1, seed=seed), []
        for (name,), frame in simulated.peaks.to_polars().group_by("sample"):
            for half, mark in enumerate("AB"):
                path = tmp_path / f"{name}.{mark}.bed"
                peaks = frame.filter(pl.col("start") // 100_000 % 2 == half)
                peaks["chrom", "start", "end"].write_csv(path, separator="\t")
                rows.append((path.stem, str(path), name.removesuffix("_1"), mark))
        sheet = pl.DataFrame(rows, ["sample", "path", "cell_type", "mark"], orient="row")
        result = ea.infer_tree(sheet, mark=["A", "B"])
        assert contradicting(result, simulated.tree) == []


def test_refining_needs_a_peak():
    empty = ea.PeakMatrix.from_numpy(np.zeros((5, 40), bool), "abcde")
    with pytest.raises(ea.InputError, match="at least one peak"):
        ea.infer_tree(empty, method="refined")


def test_copies_of_one_library_have_no_supported_split():
    tree = ea.infer_tree(ea.PeakMatrix.from_numpy(np.tile([True, False], (5, 200)))).tree
    assert np.nanmax(tree.supports) == 0


@pytest.fixture(scope="module")
def cell_lines(data):
    sheet = data / "peaks" / "encode_h3k4me3_replicates" / "samples.tsv"
    return replace(ea.overlap_matrix(ea.read_peaks(sheet)), ranked_by=None)


def test_paths_between_real_cell_lines_are_about_as_long_as_they_differ(cell_lines):
    result = ea.infer_tree(cell_lines, bootstrap=0)
    tree = result.tree
    differences = ea.distances(result.matrix).select(tree.names).values
    assert (differences <= tree.path_lengths()).all()
    assert (tree.path_lengths() <= 1.5 * differences).all()


def test_the_peaks_of_both_replicates_of_a_line_and_no_other_are_gained(cell_lines):
    result = ea.infer_ancestors(ea.infer_tree(cell_lines, bootstrap=0), "Blood")
    calls = cell_lines.to_numpy()
    for line in set(cell_lines.samples["cell_type"]):
        is_own = (cell_lines.samples["cell_type"] == line).to_numpy()
        private = cell_lines.regions.filter(calls[is_own].all(axis=0) & ~calls[~is_own].any(axis=0))
        gained = result.changes(line, "gained").select("chrom", "start")
        listed = private.cast({"chrom": pl.String}).join(gained, ["chrom", "start"], how="semi")
        assert listed.height > 0.9 * private.height
    assert result.tables["noise"]["miss_rate"].max() < 0.5


def test_the_distance_of_calls_hardly_depends_on_their_depths():
    rng = np.random.default_rng(0)
    one, other = rng.normal(0, 3, 200_000) + rng.logistic(0, 0.5, (2, 200_000))
    calls = [(one > first, other > second) for first, second in ((2, 2), (1, 3), (3, 1))]
    sizes = np.array([[(a & b).sum(), a.sum(), b.sum()] for a, b in calls], float).T
    hamming = sizes[1] + sizes[2] - 2 * sizes[0]
    assert hamming[1] > 1.8 * hamming[0]
    assert depth_free(*sizes) == pytest.approx(depth_free(*sizes)[0], rel=0.15)
