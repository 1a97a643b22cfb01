from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import epiarbor as ea
from epiarbor.simulate.differentiation import simulate_differentiation

LEFT_OUT = ["type02_2", "type05_1", "type05_2"]


@pytest.fixture(scope="module")
def simulated():
    return simulate_differentiation(7, 20_000, sampled_ancestors=0, seed=1)


@pytest.fixture(scope="module")
def tree(simulated):
    kept = [name for name in simulated.peaks.names if name not in LEFT_OUT]
    return ea.infer_tree(simulated.peaks.select(kept), bootstrap=0)


def test_a_twin_and_a_new_cell_type_land_on_their_branches(simulated, tree, tmp_path):
    result = ea.place(tree, simulated.peaks.select(LEFT_OUT))
    twin, *new = result.placements.iter_rows(named=True)
    assert (twin["nearest"], twin["branch"]) == ("type02_1", "type02")
    assert twin["support"] > 90
    truth = simulated.tree
    relatives = {
        truth.names[leaf] for leaf in truth.leaves_under(truth.parents[truth.names.index("type05")])
    }
    assert [set(row["branch"].split(", ")) for row in new] == [relatives - {"type05"}] * 2
    assert not result.placements["resembles_nothing"].any()
    assert result.tree.branch_to(["type02_1", "type02_2"]) is not None
    loaded = ea.load(result.write(tmp_path / "out"))
    assert_frame_equal(loaded.placements, result.placements)
    assert loaded.tree.to_newick() == result.tree.to_newick()


def test_strangers_and_nearly_empty_libraries_are_flagged(simulated, tree):
    random = np.random.default_rng(0)
    shuffled = simulated.regions.with_columns(pvalue=random.random(20_000) * 50).sample(
        6000, seed=0
    )
    elsewhere = shuffled.with_columns(pl.col("start", "end") + 1000)
    queries = {"random": shuffled, "between": elsewhere, "stem_1": shuffled.head(9)}
    result = ea.place(tree, queries)
    assert result.summary["resembles_nothing"] == sorted(queries)
    assert {"stem_1", "stem_1+"} < set(result.tree.names)


def test_the_trees_filter_applies_to_new_libraries(simulated):
    tree = ea.infer_tree(simulated.peaks, min_pvalue=8, bootstrap=0)
    placed = ea.place(tree, simulated.peaks.select(["type01_1"])).placements
    assert placed["similarity"][0] == 1
    assert placed["regions"][0] == tree.matrix.select(["type01_1"]).counts[0]


def test_a_query_on_other_chromosomes_is_refused(simulated, tree):
    query = simulated.regions.with_columns(chrom=pl.lit("2L"))
    with pytest.raises(ea.InputError, match="fly: has no chromosome in common"):
        ea.place(tree, {"fly": query})


def test_encode_replicates_land_beside_their_twins(data):
    peaks = ea.read_peaks(data / "peaks/encode_h3k4me3_replicates/samples.tsv")
    tree = ea.infer_tree(peaks.select(peaks.names[::2]), bootstrap=0)
    placed = ea.place(tree, peaks.select(peaks.names[1::2])).placements
    assert placed["nearest"].to_list() == list(peaks.names[::2])
    assert placed["branch"].to_list() == placed["nearest_cell_type"].to_list()


def test_libraries_of_another_mark_are_refused(roadmap):
    tree = ea.infer_tree(roadmap("H3K4me3"), chromosomes="21", bootstrap=0)
    with pytest.raises(ea.InputError, match="a tree of H3K4me3, so libraries of H3K27me3"):
        ea.place(tree, roadmap("H3K27me3"))


def test_the_placed_tree_keeps_the_saved_trees_lengths(simulated):
    names = [name for name in simulated.peaks.names if name.endswith("_1")]
    saved = ea.infer_tree(simulated.peaks.select(names), root=names[2], bootstrap=0)
    placed = ea.place(saved, simulated.peaks.select(["type02_2"])).tree
    assert np.nansum(placed.lengths) == pytest.approx(np.nansum(saved.tree.lengths))


def test_close_stages_of_other_donors_mostly_land_on_their_own_branch(data):
    peaks = ea.read_peaks(data / "lineages/erythroid_summits/samples.tsv")
    is_last = peaks.samples["cell_type"].is_last_distinct()
    known, new = (peaks.samples.filter(chosen) for chosen in (is_last, ~is_last))
    tree = ea.infer_tree(peaks.select(known["sample"].to_list()), bootstrap=0)
    placed = ea.place(tree, peaks.select(new["sample"].to_list())).placements.join(new, "sample")
    is_right = placed["branch"] == placed["cell_type"]
    assert is_right.sum() >= 8
    assert (placed["support"].filter(~is_right) < 95).all()


def test_an_ancestors_folder_serves_without_its_tree(simulated, tree, tmp_path):
    folder = ea.infer_ancestors(tree, "stem").write(tmp_path / "a", report=False)
    result = ea.place(folder, simulated.peaks.select(["type02_2", "stem_1"]))
    assert result.placements["sample", "branch"].rows() == [
        ("stem_1", "stem"),
        ("type02_2", "type02"),
    ]
    assert result.placements["node"][1] == "type02"
    assert not result.placements["resembles_nothing"].any()
    assert result.tree.branch_to(["type02", "type02_2"]) is not None
    assert (result.write(tmp_path / "out") / "report.html").exists()


def test_a_replicate_of_a_sampled_ancestor_goes_to_that_ancestor():
    data = simulate_differentiation(1, 20_000, stages=3, sampled_ancestors=0, replicates=3)
    new = [name for name in data.peaks.names if name.endswith("_3")]
    series = ea.infer_ancestors(
        ea.infer_tree(data.peaks, drop=new, bootstrap=0), "stem", series=True
    )
    assert len(series.lifted) == 3
    placed = ea.place(series, data.peaks.select(new)).placements
    assert placed["branch"].to_list() == placed["sample"].str.head(-2).to_list()
    assert not placed["resembles_nothing"].any()


@pytest.mark.parametrize("name", ["ancestors", "ancestors-of-counts", "ancestors-with-motifs"])
def test_a_released_ancestors_folder_takes_its_own_regions(name):
    folder = Path(__file__).parents[1] / "fixtures" / name
    saved = ea.load(folder)
    leaf = saved.tables["nodes"].filter(kind="leaf")["node"][0]
    peaks = saved.presence.filter(pl.col(leaf) >= 0.5).select("chrom", "start", "end")
    assert ea.place(folder, {"new": peaks}).placements["node"].to_list() == [leaf]


def test_a_swapped_library_draws_nothing_to_its_label(simulated, tree):
    samples = tree.matrix.samples
    verdict = pl.when(pl.col("sample") == "type01_2").then(pl.lit("type03"))
    flagged = replace(
        tree, matrix=replace(tree.matrix, samples=samples.with_columns(resembles=verdict))
    )
    result = ea.place(flagged, simulated.peaks.select(["type01_2"]))
    assert "type01_2" not in result.tables["reference"]["sample"]
    assert result.placements["nearest"].to_list() == ["type01_1"]


def test_a_stored_placement_on_ancestors_opens_and_draws():
    result = ea.load(Path(__file__).parents[1] / "fixtures/place-on-ancestors")
    assert result.placements["sample", "node"].rows() == [("type02_2", "type02")]
    assert result.plot("placements").axes
