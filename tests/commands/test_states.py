import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import epiarbor as ea
from epiarbor.commands.compare.states import compare_states
from epiarbor.commands.states.run import decode_states, infer_states
from epiarbor.simulate.tracks import simulate_tracks

DATA_FILES = ("states.bed", "bins.parquet", "model.json", "tree.nwk")


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "epiarbor", *map(str, words)], capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def simulated():
    return simulate_tracks(3000, 8, 5, missing=0.03)


@pytest.fixture(scope="module")
def result(simulated):
    exclude = pl.DataFrame({"chrom": ["1"], "start": [0], "end": [100_000]})
    return infer_states(simulated.tracks, 5, exclude=exclude)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.write(tmp_path_factory.mktemp("states") / "out", report=False)


def test_the_bed_holds_the_bins_merged_and_coloured(result, folder):
    header, *lines = (folder / "states.bed").read_text().splitlines()
    rows, names = [line.split("\t") for line in lines], result.model.state_names
    assert 'itemRgb="On"' in header
    assert all(len(row) == 9 and row[1:3] == row[6:8] for row in rows)
    spread = [(c, s, n) for c, a, b, n, *_ in rows for s in range(int(a), int(b), 50_000)]
    bins = pl.read_parquet(folder / "bins.parquet")["chrom", "start", "state"].rows()
    assert spread == [(chrom, start, names[state - 1]) for chrom, start, state in bins]
    assert all(a[2:4] != [b[1], b[3]] for a, b in pairwise(rows))
    assert {row[8] for row in rows if row[3] == names[0]} == {"165,0,38"}
    for state in result.summary["states"]:
        own = [int(row[2]) - int(row[1]) for row in rows if row[3] == state["name"]]
        assert (state["coverage_bp"], state["mean_run_bp"]) == (sum(own), np.mean(own))


def test_a_folder_loads_pickles_and_writes_again_the_same(result, folder, tmp_path):
    loaded = pickle.loads(pickle.dumps(ea.load(folder)))
    assert_frame_equal(loaded.bins, result.bins)
    assert loaded.model.log_likelihood(loaded.tracks) == result.summary["log_likelihood"]
    again = loaded.write(tmp_path / "again", report=False)
    for file in folder.rglob("*.*"):
        assert (again / file.relative_to(folder)).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("name", [*DATA_FILES[1:], "tables/tracks.tsv"])
def test_a_damaged_folder_is_refused(folder, tmp_path, name):
    copy = Path(shutil.copytree(folder, tmp_path / "copy"))
    (copy / name).write_bytes((copy / name).read_bytes()[:40])
    with pytest.raises(ea.InputError, match="damaged"):
        ea.load(copy)


def test_dyn_states_name_the_lineage_that_is_earlier(simulated):
    result = infer_states(simulated.tracks, 5, normalize="none")
    groups = simulated.tracks.samples["group"].to_numpy()
    table = result.tables["dynamic_groups"]
    assert table.height >= 4
    for state, group, difference in table["state", "group", "difference"].rows():
        means = simulated.means[state - 1]
        expected = means[groups == group].mean() - means[groups != group].mean()
        assert difference == pytest.approx(expected, abs=0.06)


def test_decoding_repeats_the_fit_and_bears_absent_tracks(simulated, result, folder):
    table = simulated.tracks.to_polars()
    assert_frame_equal(decode_states(folder, table).bins, result.bins)
    rescaled = table[:, :8].with_columns(pl.col(simulated.tracks.names[0]) * 10 + 50)
    fewer = decode_states(result, rescaled)
    assert compare_states(fewer, folder).adjusted_rand_index > 0.9
    assert "without these tracks" in fewer.summary["notes"][-1]
    part = decode_states(folder / "model.json", table.filter(chrom="chr2"))
    assert (part.bins["state"] == result.bins.filter(chrom="chr2")["state"]).mean() > 0.99
    with pytest.raises(ea.InputError, match="the model has no track 'new'"):
        decode_states(folder, table.with_columns(new=pl.col(table.columns[3])))


def test_zeros_for_no_data_are_missing_unless_values_are_taken_as_they_are(simulated):
    table = simulated.tracks.to_polars()
    table = table.with_columns(pl.col(pl.Float64) * (pl.col("chrom") != "chr3"))
    as_given = infer_states(table, 5, restarts=1, normalize="none")
    assert "use --missing 0" in as_given.summary["notes"][0]
    assert infer_states(table, 5, restarts=1).tracks.bins.filter(chrom="chr3").is_empty()
    cured = infer_states(table, 5, restarts=1, missing=0)
    assert "chr3" not in cured.tracks.chromosomes
    assert not cured.summary["notes"]
    assert_frame_equal(decode_states(cured, table).bins, cured.bins)


def test_merged_replicates_are_merged_again_in_decoding(simulated):
    merged = infer_states(simulated.tracks, 5, merge_replicates=True, restarts=1)
    assert merged.summary["tracks"] == 4
    assert_frame_equal(decode_states(merged, simulated.tracks).bins, merged.bins)


def test_the_evidence_points_to_the_true_number_of_states(tmp_path):
    tracks = simulate_tracks(1500, 4, 3, n_chromosomes=3).tracks
    result = infer_states(tracks, [4, 2, 3], normalize="none", regions=["2", "chr1:1-900,000"])
    counts = result.tables["state_counts"]
    assert (result.model.n_states, counts["states"].to_list()) == (3, [2, 3, 4])
    assert counts["held_out_per_bin"].arg_max() == 1
    assert counts["stability"][1] > 0.99 > counts["stability"][2]
    assert result.tables["state_mapping"]["bins"].sum() == 2 * 1500
    assert result.tables["region_2"].height == 18
    folder = result.write(tmp_path / "out")
    assert list(ea.load(folder).models) == [2, 3, 4]
    assert compare_states(folder / "models" / "3.bed", folder).adjusted_rand_index == 1
    figures = {file.stem for file in (folder / "figures").iterdir()}
    assert {"state_counts", "region_2"} < figures <= {f.stem for f in (folder / "tables").iterdir()}


def test_two_segmentations_are_compared_base_by_base(tmp_path):
    (tmp_path / "a.bed").write_text("chr1\t0\t60\tEarly1\nchr1\t60\t100\tLate1\n")
    (tmp_path / "b.bed").write_text("1\t10\t50\tEarly1\n1\t50\t200\tLate1\n")
    compared = compare_states(tmp_path / "a.bed", tmp_path / "b.bed")
    assert compared.tables["confusion"]["bases"].to_list() == [40, 10, 0, 40]
    assert compared.summary["same_name_fraction"] == pytest.approx(8 / 9)
    loaded = ea.load(compared.write(tmp_path / "out"))
    assert loaded.adjusted_rand_index == compared.adjusted_rand_index == pytest.approx(2408 / 4010)


def test_awkward_names_stay_text(simulated, tmp_path):
    names = ["<script>", "=1+1", "state", "001", "NA", "a,b", "é (x)", "$x$"]
    tracks = ea.Tracks.from_numpy(simulated.tracks.values[:400], names)
    tracks = replace(tracks, samples=tracks.samples.with_columns(group=pl.col("sample")))
    folder = infer_states(tracks, 4, restarts=1).write(tmp_path / "out")
    loaded = ea.load(folder)
    assert loaded.tracks.names == tuple(names)
    assert set(loaded.tree.names) == set(names)
    assert "<script>" not in (folder / "report.html").read_text()
    assert loaded.plot_region("chr1:1-2000000").axes[2].get_xlim() == (0, 2)


def test_real_tracks_on_mixed_scales_give_the_papers_trends(data):
    sheet = data / "timing/human_50kb_hg19/samples_mixed_scales.tsv"
    result = infer_states(sheet, genome="hg19", restarts=1)
    means, tests = result.model.means, result.tables["domain_tests"]
    assert means[0].min() > 1
    assert means[-1].max() < -1
    assert "LNCaP, MCF7" in result.summary["notes"][0]
    given = dict(result.tables["tracks"]["sample", "early_as_given"].rows())
    assert given["LNCaP"] is None
    assert 0.25 < given["A549"] < given["Koren_LCL"] < 0.5
    spacing = tests.filter(kind="Early", measure="spacing").row(0, named=True)
    assert spacing["dense_mean_bp"] < spacing["poor_mean_bp"]
    states = dict(result.bins.group_by("chrom").agg(pl.mean("state")).rows())
    assert states["chr19"] < states["chr18"] - 2


def test_the_commands_give_the_same_bytes_on_any_threads(simulated, result, folder, tmp_path):
    table, bed = tmp_path / "wide.csv", tmp_path / "out.bed"
    simulated.tracks.to_polars().sample(fraction=1, shuffle=True, seed=0).write_csv(table)
    bed.write_text("chr1\t0\t100000\n")
    options = "--no-report", "--threads", 1
    simulated.tracks.samples.write_csv(tmp_path / "groups.csv")
    given = table, "--groups", tmp_path / "groups.csv", "--exclude", bed
    run = command("states", *given, "--states", 5, "-o", tmp_path / "a", *options)
    assert (run.returncode, run.stderr) == (0, "")
    assert command("decode", folder, table, "-o", tmp_path / "b", *options).returncode == 0
    for name in DATA_FILES:
        assert (
            len({(each / name).read_bytes() for each in (folder, tmp_path / "a", tmp_path / "b")})
            == 1
        )
    assert json.loads((tmp_path / "b" / "summary.json").read_text())["kind"] == "decode"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--states", "many"], "--states must be a whole number"),
        (["--genome", "hg17"], "is not built in"),
        ([], "line 3: column b ('n.d.') is not a number"),
    ],
)
def test_bad_input_exits_with_one_message_and_leaves_nothing(tmp_path, options, message):
    (tmp_path / "t.csv").write_text("chr,start,end,a,b\n1,0,9,1,2\n1,9,20,1,n.d.\n")
    run = command("states", tmp_path / "t.csv", "-o", tmp_path / "out", *options)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert message in run.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["t.csv"]


def test_stored_folders_keep_their_names_and_their_measures():
    fixtures = Path(__file__).parents[1] / "fixtures"
    released, merged = ea.load(fixtures / "states"), ea.load(fixtures / "states-merged")
    assert released.model.state_names == ("Early1", "Dyn1", "Late1")
    assert (released.confidence, released.described) == (None, None)
    assert (len(merged.tracks.names), len(merged.replicates.names)) == (2, 4)
    assert merged.confidence.mean() == pytest.approx(merged.summary["mean_confidence"])
    assert merged.bins["described"].mean() == merged.summary["described_fraction"]
