from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.signal import find_peaks

import epiarbor as ea
from epiarbor import _core
from epiarbor.io.sheets import sample_table
from zone_cases import ORIGIN_SLACK, YEAST, ZHAO, precision_and_recall, read_known

ORIGINS = np.arange(30, 2000, 40)


def simulated(cell_types="AABB", noise=0.1):
    """Forks leave evenly spaced origins at one speed. B lacks every fifth origin."""
    random, columns = np.random.default_rng(0), []
    for kind in cell_types:
        origins = ORIGINS if kind == "A" else np.delete(ORIGINS, slice(2, None, 5))
        distances = np.abs(np.arange(2000)[:, None] - origins).min(axis=1)
        columns.append(2 - 0.15 * distances + noise * random.normal(size=2000))
    names = [f"{kind}{number}" for number, kind in enumerate(cell_types)]
    tracks = ea.Tracks.from_numpy(np.column_stack(columns), names)
    return replace(tracks, samples=sample_table(names, cell_type=list(cell_types)))


@pytest.mark.parametrize("seed", range(20))
def test_each_zone_holds_one_of_scipys_prominent_peaks_or_troughs(seed):
    random = np.random.default_rng(seed)
    profile, least = random.normal(size=300).cumsum(), random.uniform(0.5, 5)
    labels = _core.zones.label_zones(profile, least)
    for label, sign in ((1, 1), (3, -1)):
        peaks = find_peaks(sign * profile, prominence=least)[0]
        zone_of_bin = np.cumsum(np.diff(labels == label, prepend=False) & (labels == label))
        assert (labels[peaks] == label).all()
        assert zone_of_bin[peaks].tolist() == list(range(1, zone_of_bin[-1] + 1))


def test_zones_lie_at_the_origins_and_forks_leave_them():
    zones = ea.find_zones(simulated("A"), normalize="none").zones
    summits = zones.filter(kind="initiation")["summit"].to_numpy() / 50_000
    np.testing.assert_allclose(summits, ORIGINS + 0.5, atol=1.01)
    cycle = zones.select(pl.coalesce("forks", "kind")).to_series().to_list()
    assert cycle[:9] == 2 * ["leftward", "initiation", "rightward", "termination"] + ["leftward"]
    assert (zones["start"][1:] == zones["end"][:-1]).all()
    assert zones["agreement"].is_null().all()
    assert zones["sharing"].is_null().all()


def test_an_origin_that_one_cell_type_lacks_is_specific_to_the_other():
    zones = ea.find_zones(simulated(), normalize="none").zones.filter(kind="initiation")
    expected = ["specific" if number % 5 == 2 else "shared" for number in range(len(ORIGINS))]
    assert zones.filter(cell_type="A")["sharing"].to_list() == expected
    assert set(zones.filter(cell_type="B")["sharing"]) == {"shared"}
    assert zones["agreement"].min() == 1


def test_a_zone_is_not_specific_where_the_other_cell_type_has_no_data():
    tracks = simulated()
    tracks.values[:1000, 2:] = np.nan
    zones = ea.find_zones(tracks, normalize="none").zones
    assert zones.filter(pl.col("end") < 50_000_000)["sharing"].is_null().all()


def test_the_noise_of_a_flat_profile_makes_few_zones():
    tracks = simulated("AB")
    tracks.values[:, 1] = 0.02 * np.random.default_rng(1).normal(size=2000)
    assert set(ea.find_zones(tracks, normalize="none").zones["cell_type"]) == {"A"}


@pytest.mark.parametrize("line", ["H1", "H9"])
def test_published_initiation_zones_are_found(data, line):
    folder = data / ZHAO
    columns = [f"{line}_S{number}" for number in range(1, 17)]
    table, groups = folder / "zhao2020_16fraction.tsv.gz", folder / "samples.tsv"
    found = ea.find_zones(table, groups=groups, columns=columns).zones.filter(kind="initiation")
    precision, recall = precision_and_recall(
        found, read_known(folder / f"zones/{line}_IZs.csv", ",")
    )
    assert precision > 0.87
    assert recall > 0.73


def test_yeast_origins_are_found_in_one_track(data):
    found = ea.find_zones(data / YEAST / "WT_rep1.bedGraph.gz").zones.filter(kind="initiation")
    origins = read_known(data / YEAST / "origins.bed", "\t", ORIGIN_SLACK)
    precision, recall = precision_and_recall(found, origins)
    assert precision > 0.9
    assert recall > 0.56


def test_bins_finer_than_the_data_give_the_same_zones(data):
    track = data / YEAST / "sortseq_WT.bedGraph.gz"
    usual, fine = (
        ea.find_zones(track, bin_size=size).zones.filter(kind="initiation") for size in (1000, 200)
    )
    assert min(precision_and_recall(fine, usual)) > 0.9


def test_the_slope_of_one_short_chromosome_does_not_smooth_its_zones_away(data):
    folder = data / ZHAO
    table = pl.read_csv(folder / "zhao2020_16fraction.tsv.gz", separator="\t").filter(chrom="chr21")
    pair = tuple(table.select("chrom", "start", "end", f"H9_S{number}") for number in (4, 12))
    zones = ea.find_zones(ea.read_tracks({"H9": pair})).zones.filter(kind="initiation")
    assert zones.height > 15


def test_a_lost_programme_comes_with_a_warning_beside_others_and_alone(data):
    tracks = ea.read_tracks(data / "timing/rif1_knockout_hg38/samples.tsv")
    notes = ea.find_zones(tracks, chromosomes="1").summary["notes"]
    assert "The zones of KO are the shallow peaks" in notes[-1]
    with pytest.raises(ea.InputError, match=r"lost its programme.*--keep"):
        ea.find_zones(tracks, columns="KO")


def test_the_ripples_of_late_plateaus_are_not_taken_for_wide_initiation_zones(data):
    found = ea.find_zones(data / "timing/human_50kb_hg19/samples.tsv")
    zones = found.zones.filter(kind="initiation").with_columns(bp=pl.col("end") - pl.col("start"))
    late = zones.filter(pl.col("timing") < -2)
    assert late["bp"].sum() < 0.1 * zones["bp"].sum()
    assert late["bp"].max() < 1_500_000


def test_a_folder_holds_the_zones_and_annotate_takes_it(tmp_path):
    tracks = simulated()
    result = ea.find_zones(tracks, normalize="none", regions="chr1:1-9,000,000")
    folder = result.write(tmp_path / "zones")
    rows = [line.split("\t") for line in (folder / "zones/B.bed").read_text().splitlines()[1:]]
    listed = [(chrom, int(start), int(end), name) for chrom, start, end, name, *_ in rows]
    assert listed == result.zones.filter(cell_type="B")["chrom", "start", "end", "kind"].rows()
    loaded = ea.load(folder)
    assert_frame_equal(loaded.zones, result.zones)
    np.testing.assert_allclose(loaded.profiles.values, result.profiles.values)
    origins = tracks.bins[ORIGINS].cast({"chrom": pl.String})
    for given in (result, folder, folder / "zones/A.bed"):
        overlaps = ea.annotate(given, regions={"origins": origins}).tables["overlaps"]
        assert overlaps.sort("fold")["state_name"][-1] == "initiation"


def test_one_sample_of_fractions_keeps_its_twidth(data, tmp_path):
    folder = data / "timing" / "rif1_knockout_hg38"
    paths = [str(folder / f"KO_S{number}.bedgraph.gz") for number in range(1, 17)]
    sheet = pl.DataFrame({"sample": "KO", "path": paths, "fraction": range(1, 17)})
    written = ea.find_zones(sheet, chromosomes="20,21").write(tmp_path / "out", report=False)
    assert np.nanmedian(ea.load(written).tracks.twidth.values) == pytest.approx(0.49, abs=0.02)
    assert (written / "twidth" / "KO.bw").exists()


def test_the_stored_folder_opens_whole():
    result = ea.load(Path(__file__).parents[1] / "fixtures" / "zones")
    assert result.profiles.names == ("A", "B")
    assert result.zones.filter(cell_type="A", kind="initiation").height == 7
    assert len(result.plot_region().axes) == 2
