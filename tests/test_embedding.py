import json
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import epiarbor as ea
from epiarbor.simulate.demo_inputs import write_peak_files, write_track_files
from epiarbor.simulate.differentiation import simulate_differentiation
from epiarbor.simulate.tracks import simulate_tracks
from simulated import SimulatedPeaks
from tree_cases import random_frames, write_beds

EXAMPLE = Path(__file__).parents[1] / "examples" / "snakemake"


def test_the_snakemake_example_goes_from_sheets_to_reports(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_peak_files(simulate_differentiation(4, 3000), tmp_path / "peaks")
    write_track_files(simulate_tracks(1500, 4, 6), tmp_path / "timing")
    shutil.copy(EXAMPLE / "config.yaml", tmp_path)

    def snakemake(*options):
        command = [sys.executable, "-m", "snakemake", "-s", EXAMPLE / "Snakefile", "-c2", *options]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout + ran.stderr

    snakemake()
    for folder, kind in (("trees", "tree"), ("states", "states"), ("changes", "ancestors")):
        (report,) = (tmp_path / "results" / folder).rglob("report.html")
        assert ea.load(report.parent).summary["kind"] == kind
    next((tmp_path / "peaks").glob("*.narrowPeak")).touch()
    due = snakemake("--dry-run", "--max-checksum-file-size=0")
    assert "rule tree:" in due
    assert "rule states:" not in due


@pytest.fixture(scope="module")
def result():
    return ea.infer_tree(dict(SimulatedPeaks(5, 500).frames()), bootstrap=10)


def test_the_multiqc_file_holds_the_headline_figures(result, tmp_path):
    folder = result.write(tmp_path / "tree", report=False)
    content = json.loads((folder / "epiarbor_mqc.json").read_text())
    (row,) = content["data"].values()
    assert (content["id"], content["plot_type"]) == ("epiarbor_tree", "table")
    assert row.keys() == content["headers"].keys()
    assert (row["libraries"], row["star_ratio"]) == (5, result.summary["star_ratio"])


def test_tables_share_the_memory_of_the_packed_matrix(result):
    matrix, name = result.matrix, result.matrix.names[2]
    (column,) = matrix.to_arrow()[name].chunks
    assert column.buffers()[1].address == matrix.bits[2].ctypes.data
    np.testing.assert_array_equal(matrix.to_polars().to_pandas()[name], matrix.row(2))


def test_a_long_frame_holds_a_library_for_each_sample():
    peaks = ea.read_peaks(random_frames(0))
    assert ea.read_peaks(peaks.to_polars()).to_polars().equals(peaks.to_polars())


def test_the_names_of_a_square_frame_are_its_leaves():
    given = ea.distances(ea.overlap_matrix(ea.read_peaks(random_frames(1))))
    square = pd.DataFrame(given.values, index=given.names, columns=given.names)
    for frame in (square, square.iloc[::-1], square.reset_index(drop=True), given.to_polars()):
        assert ea.neighbor_joining(frame).to_newick() == ea.neighbor_joining(given).to_newick()


def test_a_pandas_sheet_may_hold_paths_and_have_its_samples_as_index(tmp_path):
    paths = write_beds(tmp_path, random_frames(0))
    sheet = pd.DataFrame({"sample": list("abcde"), "path": paths})
    assert ea.read_peaks(sheet.set_index("sample")).names == tuple("abcde")
    assert ea.read_peaks(sheet.set_index("sample", drop=False)).names == tuple("abcde")
    assert ea.read_peaks(sheet["path"]).names == ("s0", "s1", "s2", "s3", "s4")


@pytest.mark.parametrize(
    "call", [ea.distances, ea.depth_matched_distances, ea.bootstrap, ea.overlap_matrix]
)
def test_a_skipped_step_is_named(call):
    with pytest.raises(ea.InputError, match=r"not ndarray\. .* with (overlap_matrix|read_peaks)"):
        call(np.ones((4, 4), bool))
