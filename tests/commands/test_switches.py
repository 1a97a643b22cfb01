from dataclasses import replace
from itertools import combinations, groupby, product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import epiarbor as ea
from epiarbor.io.sheets import sample_table
from epiarbor.timing.switches.calling import (
    Contrast,
    call_regions,
    expected_by_chance,
    runs_beyond,
)
from switch_cases import MOUSE_GENES, correlated, false_share_and_power, planted, rows_of
from zone_cases import precision_and_recall, read_known

LINES = {"A549": "A549encode", "H1650": "H1650rep", "T2P": "T2Prep"}


@pytest.fixture(scope="module")
def lung(data):
    return ea.read_tracks(data / "timing" / "human_50kb_hg19" / "samples.tsv")


def switched_share(result):
    return result.summary["earlier_share"] + result.summary["later_share"]


@pytest.mark.parametrize("pair", LINES.items(), ids=LINES)
def test_replicates_of_one_line_hardly_differ(lung, pair):
    result = ea.find_switches(lung, pair)
    assert switched_share(result) <= 0.01
    others = ", ".join(line for line in LINES if line != pair[0])
    assert set(result.tables["sides"]["noise_from"]) == {f"borrowed from {others}"}


@pytest.mark.parametrize("pair", list(combinations(LINES, 2)), ids="-".join)
def test_large_differences_between_lines_are_found(lung, pair):
    bins = ea.find_switches(lung, pair).bins
    large = bins.filter(pl.col("difference").abs() > 2)
    assert large.height > 2000
    assert (large["state"] == 2 - large["difference"].sign()).mean() >= 0.95


def test_pluripotency_genes_go_later_and_ptn_earlier(data):
    folder = data / "timing" / "mouse_differentiation_mm9"
    result = ea.find_switches(
        folder / "pseudobulk.tsv.gz", ("d0", "d7"), groups=folder / "groups.tsv", bin_size=80_000
    )
    for gene, (chrom, place, direction) in MOUSE_GENES.items():
        over = pl.col("chrom") == chrom, pl.col("start") <= place, pl.col("end") > place
        assert result.switches.filter(*over)["direction"].to_list() == [direction], gene


@pytest.mark.parametrize(
    ("design", "least_power"),
    [
        ({}, 0.85),
        ({"rho": 0.0, "noise": 0.8}, 0.85),
        ({"cell_types": "AAABBBB", "rho": 0.95}, 0.85),
        ({"cell_types": "ABCC", "size": 2.5}, 0.7),
        ({"noise": 0.15, "share": 0.2, "size": 2}, 0.9),
    ],
)
def test_the_stated_rate_holds_in_simulation(design, least_power):
    outcomes = []
    for seed in range(8):
        tracks, truth = planted(seed, **design)
        found = ea.find_switches(tracks, ("A", "B")).switches
        outcomes.append(false_share_and_power(tracks, truth, found))
    false_share, power = np.mean(outcomes, axis=0)
    assert false_share <= 0.075
    assert power >= least_power


def test_noise_alone_seldom_gives_a_region_even_on_one_small_chromosome():
    found = [
        ea.find_switches(planted(seed, bins=800, share=0)[0], ("A", "B")) for seed in range(30)
    ]
    assert sum(result.switches.height > 0 for result in found) <= 3


def test_a_lone_track_that_is_noisier_than_the_replicates_is_not_all_switches():
    tracks, _ = planted(1, "ABCCDD", share=0)
    tracks.values[:, 1] += 0.8 * correlated(np.random.default_rng(0), len(tracks.values), 0.85)
    result = ea.find_switches(tracks, ("A", "B"))
    assert switched_share(result) < 0.01
    assert any("B is rougher" in note for note in result.summary["notes"])


def test_normalisation_makes_no_switches_where_much_of_the_genome_moves():
    # Without the second matching of quantiles, a fifth of these regions are false.
    outcomes = []
    for seed in range(4):
        tracks, truth = planted(seed, noise=0.1, share=0.3, size=3)
        found = ea.find_switches(tracks, ("A", "B")).switches
        outcomes.append(false_share_and_power(tracks, truth, found))
    assert np.mean(outcomes, axis=0)[0] < 0.09


def test_replicates_that_agree_where_the_scale_saturates_make_no_switch_of_a_trifle():
    tracks, _ = planted(0, share=0)
    values = np.minimum(tracks.values, 0)
    saturated = np.flatnonzero((values == 0).all(axis=1))
    values[saturated[:40], 2:] += 0.01
    result = ea.find_switches(replace(tracks, values=values), ("A", "B"), normalize="none")
    assert result.bins["standard_error"].min() > 0.01
    assert result.switches.is_empty()


def in_batches(seed, **design):
    """The first replicates share a large error, and so do the second."""
    tracks, truth = planted(seed, noise=0.15, **design)
    errors = 0.8 * correlated(np.random.default_rng(seed), (len(truth), 2), 0.85)
    samples = tracks.samples.with_columns(day=pl.Series(["mon", "tue"] * 2))
    return replace(tracks, samples=samples, values=tracks.values + np.tile(errors, 2)), truth


def test_a_paired_design_is_tested_within_its_pairs():
    options, outcomes = {"normalize": "none"}, []
    for seed in range(6):
        tracks, truth = in_batches(seed, size=0.8)
        paired = ea.find_switches(tracks, ("A", "B"), covariate="day", **options)
        outcomes.append(false_share_and_power(tracks, truth, paired.switches))
    false_share, power = np.mean(outcomes, axis=0)
    assert false_share < 0.075
    assert power > 0.9
    assert paired.summary["covariates"] == ["day"]
    assert ea.find_switches(tracks, ("A", "B"), **options).switches.is_empty()


def test_a_batch_that_parts_the_sides_is_named():
    tracks, _ = planted(0, bins=1000)
    samples = tracks.samples.with_columns(batch=pl.Series(list("xxyy")))
    notes = ea.find_switches(replace(tracks, samples=samples), ("A", "B")).summary["notes"]
    assert any("also differ in `batch`" in note for note in notes)


def test_a_side_whose_tracks_were_swapped_is_refused_though_a_sample_has_its_name(data):
    tracks = ea.read_tracks(data / "timing/human_50kb_hg19/samples.tsv")
    one, other = (tracks.names.index(name) for name in ("T2P", "H1650"))
    tracks.values[:, [one, other]] = tracks.values[:, [other, one]]
    with pytest.raises(ea.InputError, match=r"no usable cell type.*T2P \(swapped\)"):
        ea.find_switches(tracks, ("T2P", "H1650"))


def test_a_bam_file_is_sent_to_a_sheet(data):
    with pytest.raises(ea.InputError, match="list BAM files in a sheet"):
        ea.read_tracks(data / "formats/reads/repliseq/4dn_test.bam")


def test_one_against_one_ranks_the_late_centromeres_first(data):
    folder, pair = data / "timing" / "yeast_knockouts", ("WT_rep1", "CTF19_rep1")
    result = ea.find_switches([folder / f"{name}.bedGraph.gz" for name in pair], pair)
    found = result.switches
    assert found["q_value"].is_null().all()
    assert found["score"].is_sorted(descending=True)
    assert "no q-values" in result.summary["notes"][-1]
    centromeres = read_known(folder / "centromeres.bed", "\t", 5000)
    precision, recall = precision_and_recall(found.filter(direction="later"), centromeres)
    assert precision > 0.8
    assert recall > 0.9


@pytest.mark.parametrize("drop", [[], ["H1"]], ids=["replicates", "one against one"])
def test_a_lost_programme_differs_in_most_of_the_genome(data, drop):
    sheet = data / "timing" / "rif1_knockout_hg38" / "samples.tsv"
    result = ea.find_switches(sheet, ("hESC", "RIF1KO"), drop=drop)
    assert switched_share(result) > 0.5
    assert (result.switches["timing_a"] - 0.5).sign().eq(
        -result.switches["difference"].sign()
    ).mean() > 0.9


def test_runs_match_a_plain_walk():
    random = np.random.default_rng(0)
    scores = 2 * correlated(random, 400, 0.8)
    scores[random.random(400) < 0.1] = np.nan
    tracks = ea.Tracks.from_numpy(np.ones((400, 1)), lengths=[150, 250])

    def kind(row):
        return row >= 150, np.sign(scores[row]) * (abs(scores[row]) > 2)

    groups = [
        (sign, list(rows)) for (_, sign), rows in groupby(np.flatnonzero(scores == scores), kind)
    ]
    expected = [
        (rows[0], rows[-1] + 1, sum(scores[rows] - 2 * sign)) for sign, rows in groups if sign
    ]
    runs = runs_beyond(tracks, scores)
    np.testing.assert_allclose(np.c_[runs.firsts, runs.stops, runs.areas], expected)


def test_a_region_is_the_best_stretch_of_its_run_around_the_peak():
    random = np.random.default_rng(1)
    scores = 3 * correlated(random, 600, 0.9)
    measured = scores + 2 * random.normal(size=600)
    tracks = ea.Tracks.from_numpy(np.ones((600, 1)))
    runs, expected = runs_beyond(tracks, scores), []
    for first, stop, sign in zip(runs.firsts, runs.stops, np.sign(runs.areas), strict=True):
        sizes = sign * measured
        peak, least = first + sizes[first:stop].argmax(), max(sizes[first:stop].mean() / 2, 0)
        stretches = product(range(first, peak + 1), range(peak + 1, stop + 1))
        best = max(stretches, key=lambda ends: (sizes[slice(*ends)] - least).sum())
        if sizes[slice(*best)].mean() > 0:
            expected.append((*best, measured[slice(*best)].mean()))
    found = call_regions(tracks, Contrast(measured, scores, np.ones(600), [0 * scores], [1]), fdr=1)
    np.testing.assert_allclose(found["first", "stop", "difference"].to_numpy(), expected)


def test_chance_is_counted_in_the_bulk_and_extrapolated_in_the_tail():
    null = np.random.default_rng(0).exponential(size=2000) ** 2
    expected = expected_by_chance(np.array([1.0, 12.0**2, 30.0**2]), null, np.full(2000, 0.5))
    assert expected[0] == (null >= 1).sum() / 2
    assert 1000 * np.exp(-12) / 5 < expected[1] < 1000 * np.exp(-12) * 20
    assert 0 < expected[2] < 1e-4


def test_the_table_describes_its_bins_and_swapping_the_sides_mirrors_it():
    tracks, _ = planted(3)
    tracks.values[np.random.default_rng(0).random(tracks.values.shape) < 0.2] = np.nan
    result = ea.find_switches(tracks, ("A", "B"), normalize="none")
    frame = tracks.to_polars().select(
        a=pl.mean_horizontal("A1", "A2"), b=pl.mean_horizontal("B1", "B2")
    )
    assert result.switches.height > 20
    for rows, row in zip(rows_of(tracks, result.switches), result.switches.to_dicts(), strict=True):
        inside = frame[rows].drop_nulls()
        assert (row["timing_a"], row["timing_b"]) == pytest.approx(inside.mean().row(0))
        assert row["bins"] == inside.height
        assert row["direction"] == ("earlier" if row["timing_b"] > row["timing_a"] else "later")
    mirrored = ea.find_switches(tracks, ("B", "A"), normalize="none").switches
    same = "chrom", "start", "end", "q_value"
    assert_frame_equal(
        mirrored.select(*same, -pl.col("difference")), result.switches.select(*same, "difference")
    )


def test_the_scale_and_the_order_of_the_tracks_do_not_matter():
    tracks, _ = planted(4)
    other = replace(tracks, values=50 + 12 * tracks.values).on_columns([3, 0, 2, 1])
    found = [ea.find_switches(each, ("A", "B")).switches[:, :3] for each in (tracks, other)]
    assert found[0].join(found[1], ["chrom", "start", "end"]).height >= 0.9 * found[0].height > 20


def test_a_least_difference_and_a_stricter_rate_keep_fewer_regions():
    tracks, _ = planted(5)
    everything = ea.find_switches(tracks, ("A", "B")).switches
    strict = ea.find_switches(tracks, ("A", "B"), fdr=0.005).switches
    assert strict.equals(everything.filter(pl.col("q_value") <= 0.005))
    large = ea.find_switches(tracks, ("A", "B"), min_difference=1.5).switches
    assert 0 < large.height < everything.height
    assert large["difference"].abs().min() > 1.5


def test_a_group_must_stand_out_from_its_own_cell_types():
    # Only B has the switches, so they are no trait of the group of B and C.
    tracks, _ = planted(6, "AADDBBCC", size=2.5)
    groups = ["one"] * 4 + ["two"] * 4
    samples = sample_table(tracks.names, cell_type=tracks.cell_types, group=groups)
    result = ea.find_switches(replace(tracks, samples=samples), ("one", "two"))
    assert switched_share(result) < 0.01
    assert result.tables["sides"]["noise_from"].to_list() == ["its 2 cell types"] * 2


@pytest.mark.parametrize(
    ("cell_types", "between", "message"),
    [
        ("AABB", ("A", "X"), "'X' is no usable cell type, group or sample. The tracks are of A, B"),
        ("AABB", ("A", "A1"), "share tracks"),
    ],
)
def test_sides_that_cannot_be_compared_are_refused(cell_types, between, message):
    with pytest.raises(ea.InputError, match=message):
        ea.find_switches(planted(0, cell_types, bins=500)[0], between)


def test_single_cells_are_compared_in_halves():
    profiles, truth = planted(0, "AB", bins=2000, size=2.5, noise=0)
    random = np.random.default_rng(0)
    timing = np.repeat(profiles.values, 40, axis=1) + correlated(random, (2000, 80), 0.7)
    calls = np.where(timing > random.uniform(-2, 2, 80), 1.0, -1.0)
    cells = ea.Tracks.from_numpy(calls, lengths=[1000, 1000])
    with pytest.raises(ea.InputError, match="one cell_type in --groups"):
        ea.find_switches(cells, ("track1", "track2"))
    groups = dict(zip(cells.names, "A" * 40 + "B" * 40, strict=True))
    result = ea.find_switches(cells, ("A", "B"), groups=groups)
    assert result.tracks.names == ("A_half1", "A_half2", "B_half1", "B_half2")
    false_share, power = false_share_and_power(cells, truth, result.switches)
    assert false_share < 0.15
    assert power > 0.5


def test_copies_are_no_replicates():
    tracks, _ = planted(0, bins=500)
    tracks.values[:, 1] = tracks.values[:, 0]
    with pytest.raises(ea.InputError, match="A1, A2 are copies"):
        ea.find_switches(tracks, ("A", "B"))


def test_a_states_folder_gives_the_same_switches_as_its_tracks(tmp_path):
    tracks, _ = planted(7, bins=2000)
    folder = ea.infer_states(tracks, 3).write(tmp_path / "states", report=False)
    direct = ea.find_switches(tracks, ("A", "B")).switches
    assert_frame_equal(ea.find_switches(folder, ("A", "B")).switches, direct)
    with pytest.raises(ea.InputError, match="--flip was settled"):
        ea.find_switches(folder, ("A", "B"), flip="A1")


@pytest.mark.parametrize("share", [0.1, 0])
def test_a_folder_holds_the_regions_and_the_tracks(tmp_path, share):
    tracks, _ = planted(8, bins=1000, share=share, size=2.5)
    result = ea.find_switches(tracks, ("A", "B"), regions="chr2:1-5,000,000")
    folder = result.write(tmp_path / "out")
    assert bool(result.switches.height) == bool(share)
    rows = [line.split("\t") for line in (folder / "switches.bed").read_text().splitlines()[1:]]
    listed = [(chrom, int(start), int(end), name) for chrom, start, end, name, *_ in rows]
    assert listed == result.switches["chrom", "start", "end", "direction"].rows()
    assert_frame_equal(ea.load(folder).switches, result.switches)
    assert (folder / "figures" / "region.pdf").exists()
    again = ea.read_tracks([folder / "tracks" / f"{name}.bw" for name in result.tracks.names])
    np.testing.assert_allclose(again.values, result.tracks.values, rtol=1e-6)


def test_annotate_and_score_take_the_result(tmp_path):
    tracks, truth = planted(9, size=2.5)
    result = ea.find_switches(tracks, ("A", "B"))
    earlier = tracks.bins.filter(truth > 0).cast({"chrom": pl.String})
    for given in (result, result.write(tmp_path / "out", report=False)):
        overlaps = ea.annotate(given, regions={"earlier": earlier}).tables["overlaps"]
        assert overlaps.sort("fold")["state_name"][-1] == "Earlier"
        assert ea.score(given, earlier).tables["scores"]["score"].mean() < 1.3


def test_the_stored_folder_opens_whole():
    result = ea.load(Path(__file__).parents[1] / "fixtures" / "switches")
    assert result.tracks.names == ("A1", "A2", "B1", "B2")
    assert result.switches["bins"].sum() == (result.bins["state"] != 2).sum() > 0
    assert result.plot_region("chr1").axes[0].get_xlabel() == "chr1 (Mb)"
