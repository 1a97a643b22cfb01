from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import epiarbor as ea
from switch_cases import false_share_and_power, planted

FIXTURES = Path(__file__).parents[1] / "fixtures"


def quick_states(tracks, **options):
    return ea.infer_states(tracks, 3, restarts=1, **options)


@pytest.fixture(scope="module")
def lung(data):
    folder = data / "timing" / "human_50kb_hg19"
    tracks = ea.read_tracks(folder / "samples.tsv")
    return folder, quick_states(tracks, drop=["T2Prep", "H1650", "H1650rep"])


@pytest.fixture(scope="module")
def simulated():
    """States of A and C, and B, which has switches of its own."""
    tracks, truth = planted(0, "AACCB", size=2.5)
    return quick_states(tracks, drop="B1"), ea.read_tracks(tracks, columns="B1"), truth


def test_a_raw_replicate_is_placed_at_its_line_and_lies_nowhere_outside(lung):
    folder, states = lung
    result = ea.place(states, {"unknown": folder / "raw" / "T2Prep.l2r.bedGraph.gz"})
    row = result.placements.row(0, named=True)
    assert (row["sample"], row["nearest"], row["support"]) == ("unknown", "T2P", 100)
    assert row["outside_share"] < 0.01


def test_two_replicates_of_an_unknown_line_lie_outside_in_the_same_places(lung):
    folder, states = lung
    files = [folder / f"{name}.loess300000.bedGraph.gz" for name in ("H1650", "H1650rep")]
    result = ea.place(states, dict(zip("ab", files, strict=True)))
    assert result.placements["outside_share"].min() > 0.01
    first, second = sorted(result.tables["outside"].partition_by("sample"), key=len)
    pairs = first.with_row_index().join(second, ["chrom", "direction"])
    met = pairs.filter(pl.col("start") < pl.col("end_right"), pl.col("start_right") < pl.col("end"))
    assert met["index"].n_unique() > 0.9 * first.height


def test_one_gene_dense_chromosome_on_another_scale_is_not_shifted(lung):
    folder, states = lung
    own = ea.read_tracks([folder / "T2Prep.loess300000.bedGraph.gz"]).to_polars()
    part = own.filter(pl.col("chrom") == "chr19").with_columns(pl.nth(3) * 10 + 50)
    shifts = ea.place(states, {"part": part}).tables["state_shifts"]
    assert shifts["shift"].abs().max() < 0.2


def test_planted_switches_lie_outside(simulated):
    states, new, truth = simulated
    outside = ea.place(states, new).tables["outside"]
    false_share, power = false_share_and_power(new, truth, outside)
    assert false_share <= 0.05
    assert power > 0.6


def test_distances_and_shifts_are_plain_means():
    tracks, _ = planted(1, "AACB", bins=2000)
    states = quick_states(tracks, drop="B1", normalize="none")
    result = ea.place(states, tracks, columns="B1")
    a, c, new = tracks.values[:, :2].mean(axis=1), tracks.values[:, 2], tracks.values[:, 3]
    expected = {"A": np.sqrt(np.mean((new - a) ** 2)), "C": np.sqrt(np.mean((new - c) ** 2))}
    assert dict(result.tables["nearest"]["cell_type", "distance"].rows()) == pytest.approx(expected)
    for row in result.tables["state_shifts"].to_dicts():
        shift = (new - (a + c) / 2)[states.states == row["state"]].mean()
        assert row["ci_low"] < row["shift"] == pytest.approx(shift)
        assert row["shift"] < row["ci_high"]


def test_without_replicates_the_nearest_cell_types_stand_in():
    tracks, truth = planted(2, "ACDB", size=3)
    result = ea.place(quick_states(tracks, drop="B1"), tracks, columns="B1")
    assert "No known cell type has replicates" in result.summary["notes"][-1]
    false_share, power = false_share_and_power(tracks, truth, result.tables["outside"])
    assert false_share <= 0.05 < power


def test_a_reversed_track_is_refused_until_it_is_flipped(simulated):
    states, new, _ = simulated
    backwards = replace(new, values=-new.values)
    with pytest.raises(ea.InputError, match=r"B1: runs against.*--flip"):
        ea.place(states, backwards)
    flipped = ea.place(states, backwards, flip="B1")
    assert_frame_equal(flipped.placements, ea.place(states, new).placements)


def test_noise_resembles_nothing(simulated):
    states, new, _ = simulated
    noise = replace(new, values=np.random.default_rng(0).normal(size=new.values.shape))
    result = ea.place(states, noise)
    assert result.summary["resembles_nothing"] == ["B1"]
    assert result.tables["outside"].is_empty()


def test_options_of_the_other_kind_of_folder_are_refused(simulated):
    with pytest.raises(ea.InputError, match="--mark is not for a states folder"):
        ea.place(*simulated[:2], mark="H3K4me3")
    with pytest.raises(ea.InputError, match="--flip is only for a states folder"):
        ea.place(FIXTURES / "tree", ["new.bed"], flip="new")


def test_a_released_states_folder_takes_a_sample_named_like_its_own(tmp_path):
    known = ea.load(FIXTURES / "states").tracks
    result = ea.place(FIXTURES / "states", {known.names[0]: known.to_polars()[:, :4]})
    assert result.placements["sample", "nearest"].row(0) == (known.names[0], known.cell_types[0])
    folder = result.write(tmp_path / "out", report=False)
    assert_frame_equal(ea.load(folder).tables["state_shifts"], result.tables["state_shifts"])
    assert (folder / "outside" / f"{known.names[0]}.bed").read_text().startswith("track ")


def test_the_stored_folder_opens_whole():
    result = ea.load(FIXTURES / "place-states")
    assert result.figure_names == ["nearest", "state_shifts", "outside"]
    assert result.tracks.values.shape == (500, 3)


def test_only_a_sample_of_another_cell_type_is_called_far(data):
    folder = data / "timing/human_50kb_hg19"
    states = quick_states(folder / "samples.tsv", drop="H1650rep")
    new = [folder / "H1650rep.loess300000.bedGraph.gz", folder / "Koren_repTiming_hg19_50kb.wig.gz"]
    far = [note for note in ea.place(states, new).summary["notes"] if "times as far" in note]
    assert [note[:5] for note in far] == ["Koren"]
