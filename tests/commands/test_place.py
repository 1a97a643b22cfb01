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
    assert is_right.mean() >= 0.75
    assert (placed["support"].filter(~is_right) < 95).all()
