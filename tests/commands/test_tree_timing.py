from pathlib import Path

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.phylo.inputs.protocol import blocks_of
from epiarbor.phylo.inputs.timing import Timing
from epiarbor.timing.as_counts import timing_counts
from switch_cases import MOUSE_GENES, correlated, planted

DAYS = ["d0", "d2", "d3", "d4", "d5", "d6", "d7"]


def quick_states(tracks, **options):
    return ea.infer_states(tracks, 3, restarts=1, max_iter=5, **options)


def reliable_sides(result):
    return {
        frozenset(side.split(", ")) for side in result.tables["tree"].filter("reliable")["samples"]
    }


@pytest.fixture(scope="module")
def mouse_tree(data, tmp_path_factory):
    folder = data / "timing" / "mouse_differentiation_mm9"
    states = quick_states(
        folder / "pseudobulk.tsv.gz", groups=folder / "groups.tsv", bin_size=80_000
    )
    saved = states.write(tmp_path_factory.mktemp("mouse") / "states", report=False)
    return ea.infer_tree(saved, drop=["EpiSC_1", "EpiSC_2"], root="d0", bootstrap=200)


def test_the_days_of_differentiation_branch_off_in_order(mouse_tree):
    found, names = reliable_sides(mouse_tree), frozenset(mouse_tree.tree.names)
    for last in (3, 4, 5):
        before = frozenset(f"{day}_{half}" for day in DAYS[:last] for half in "12")
        assert before in found or names - before in found


def test_ancestors_finds_the_known_switches_on_the_way_to_day_7(mouse_tree):
    result = ea.infer_ancestors(mouse_tree, "d0")
    assert result.summary["regions"] == mouse_tree.matrix.n_regions
    for gene, (chrom, place, direction) in MOUSE_GENES.items():
        over = pl.col("chrom") == chrom, pl.col("start") <= place, pl.col("end") > place
        changes = result.tables["changes"].filter(*over, ~pl.col("node").is_in(["d2", "d3"]))
        assert set(changes["direction"]) == {"gained" if direction == "earlier" else "lost"}, gene


def test_distances_are_log_correlations_and_a_block_s_share_is_what_it_adds():
    tracks, _ = planted(0, "ABCD", bins=900)
    data = Timing(timing_counts(tracks).to_matrix())
    comparison = data.compare("differences")
    expected = -np.log(np.corrcoef(tracks.values.T))
    np.testing.assert_allclose(comparison.distances.values, expected, atol=1e-6)
    shares = comparison.shares(blocks_of(data))
    # Each share is a step along the tangent of the logarithm.
    np.testing.assert_allclose(sum(shares), np.expm1(comparison.distances.lower_triangle()), 1e-4)


def test_noisy_copies_of_one_real_profile_form_no_reliable_clade(data):
    track = ea.read_tracks([data / "timing" / "human_50kb_hg19" / "T2P.loess300000.bedGraph.gz"])
    noise = correlated(np.random.default_rng(0), (len(track.values), 6), 0.85)
    copies = ea.Tracks.from_numpy(track.values + noise * [0.2, 0.2, 0.2, 0.8, 0.8, 0.8])
    assert reliable_sides(ea.infer_tree(quick_states(copies), bootstrap=200)) == set()


def test_short_gaps_are_bridged_and_long_ones_left_out():
    values = np.repeat(np.arange(40.0)[:, None], 2, axis=1)
    values[[0, 3, 4, *range(10, 21), 29], 0] = np.nan
    counts = timing_counts(ea.Tracks.from_numpy(values, lengths=[30, 10]))
    kept = [*range(1, 10), *range(21, 29), *range(30, 40)]
    assert counts.to_numpy().tolist() == [kept, kept]
    assert counts.notes == ("2 values in short gaps were interpolated from their neighbours.",)


def test_a_released_states_folder_gives_a_tree_with_a_report(tmp_path):
    result = ea.infer_tree(Path(__file__).parents[1] / "fixtures" / "states", bootstrap=100)
    assert "replication-timing profile" in result._page().methods
    folder = result.write(tmp_path / "tree", report=False)
    assert ea.load(folder).matrix.values.kind == "timing"
    with pytest.raises(ea.InputError, match="is a tree of timing"):
        ea.place(folder, ["new.bedGraph"])


@pytest.mark.parametrize("option", [{"method": "parsimony"}, {"mask": True}, {"mark": "H3K4me3"}])
def test_options_for_peaks_are_refused(option):
    with pytest.raises(ea.InputError, match="apply"):
        ea.infer_tree(Path(__file__).parents[1] / "fixtures" / "states", **option)
