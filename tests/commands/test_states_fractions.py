"""States of samples that come as S-phase fractions, early and late counts, or reads."""

import struct
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from count_cases import bgzipped
from epiarbor.runtime.errors import InputError


@pytest.fixture(scope="module")
def folder(data):
    return data / "timing/rif1_knockout_hg38"


@pytest.fixture(scope="module")
def knockout(folder):
    return ea.infer_states(folder / "samples.tsv", 4, restarts=1, chromosomes="1-4")


def test_a_lost_programme_keeps_its_size_and_is_reported(knockout):
    assert knockout.unit == "1 - S50"
    spreads = np.nanstd(knockout.tracks.values, axis=0)
    assert spreads[2] / spreads[0] == pytest.approx(0.25, abs=0.03)
    assert any("RIF1KO has a flattened" in note for note in knockout.summary["notes"])
    assert knockout.tables["checks"]["sample", "finding"].rows() == [("KO", "flattened programme")]
    assert knockout.tables["twidth"]["median"].to_list() == pytest.approx(
        [0.27, 0.27, 0.49], abs=0.02
    )


def test_timing_and_twidth_follow_the_authors(knockout, folder, tmp_path):
    names = ["chrom", "start", "end", "trep", "width"]
    theirs = pl.read_csv(
        folder / "KO_Trep_Twidth.txt.gz", separator="\t", has_header=False, new_columns=names
    )
    loaded = ea.load(knockout.write(tmp_path / "out", report=False))
    ours = loaded.twidth.select("chrom", "start", twidth="KO", timing=loaded.bins["KO"])
    both = ours.drop_nulls().join(theirs, ["chrom", "start"]).drop_nans()
    assert both.select(pl.corr("timing", "trep", method="spearman")).item() < -0.9
    assert both.select(pl.corr("twidth", "width", method="spearman")).item() > 0.7
    assert (tmp_path / "out/twidth/KO.bw").is_file()
    again = ea.decode_states(loaded, folder / "samples.tsv", drop="H9")
    assert again.bins["KO"].drop_nulls().equals(loaded.bins["KO"].drop_nulls())


def test_a_lost_programme_in_early_and_late_counts_is_not_stretched(data, folder):
    wild = pl.read_csv(
        data / "timing/zhao2020_16fraction_hg38/zhao2020_16fraction.tsv.gz",
        separator="\t",
        n_rows=4900,
    )
    files = {f"KO_S{n}": folder / f"KO_S{n}.bedgraph.gz" for n in (3, 14)}
    pairs = {
        name: tuple(wild.select("chrom", "start", "end", f"{name}_S{n}") for n in (3, 14))
        for name in ("H1", "H9")
    }
    pairs["KO"] = tuple(files.values())
    # A sheet may mix counts with finished profiles.
    given = ea.read_tracks(pairs | {"profile": ea.read_tracks(pairs, columns="H9").to_polars()})
    result = ea.infer_states(given, 3, restarts=1, chromosomes="1")
    spreads = np.nanstd(result.tracks.values, axis=0)
    assert spreads[2] < 0.4 * spreads[0] == pytest.approx(0.4 * spreads[3], rel=0.01)


def test_early_and_late_counts_with_more_background_are_not_a_flattened_programme(data):
    table = data / "timing/zhao2020_16fraction_hg38/zhao2020_16fraction.tsv.gz"
    wild = pl.read_csv(table, separator="\t", n_rows=4900)
    bins, (early, late) = wild[:, :3], wild["H9_S3", "H9_S14"]
    pairs = {
        name: tuple(bins.with_columns(it + share * (early + late)) for it in (early, late))
        for name, share in (("clean", 0), ("impure", 0.3))
    }
    result = ea.infer_states(ea.read_tracks(pairs), 3, restarts=1)
    assert np.ptp(np.nanstd(result.tracks.values, axis=0)) < 0.05
    assert any("another scale, and stretched" in note for note in result.summary["notes"])


def test_differences_between_fractions_are_given_as_shares_of_s_phase(data):
    sheet = data / "timing/rif1_knockout_hg38/samples.tsv"
    result = ea.infer_states(sheet, 3, restarts=1, chromosomes="1")
    dynamic = result.tables["states"].filter(pl.col("state_name").str.starts_with("Dyn"))
    assert dynamic["cell_type_range"].min() > result.summary["least_difference"]
    leads = result.tables["dynamic_groups"].filter(group="hESC")["difference"].abs()
    assert leads.to_list() == pytest.approx(dynamic["cell_type_range"].to_list())
    bins = result.bins.drop_nulls()
    measured = (bins["KO"] - (bins["H1"] + bins["H9"]) / 2).std()
    assert result.tables["differences"]["sd"].item() == pytest.approx(measured, rel=0.05)
    assert result.tables["undescribed"]["departure"].abs().max() < 1


def test_a_bin_with_few_reads_is_missing_even_among_many_such():
    bins = pl.DataFrame({"chrom": "chr1", "start": range(0, 1000, 10), "end": range(10, 1010, 10)})
    counts = np.r_[[400.0] * 20, [200.0] * 10, [40.0] * 10, [1.0] * 60]
    pair = bins.with_columns(value=counts), bins.with_columns(value=2 * counts)
    assert ea.read_tracks({"a": pair}, 10).bins["end"].max() == 300


def write_reads(path, starts, length):
    head = b"BAM\1" + struct.pack("<iii5si", 0, 1, 5, b"chr1", length)
    records = (
        struct.pack("<iiiBBHHHiiii2sI", 38, 0, start, 2, 60, 0, 1, 0, 0, -1, -1, 0, b"r", 10 << 4)
        for start in starts.tolist()
    )
    path.write_bytes(bgzipped(head + b"".join(records), 60_000))
    return path


def test_the_bam_files_of_one_sample_give_its_track(tmp_path):
    random, starts = np.random.default_rng(0), np.arange(400) * 1000
    share = 0.5 + 0.4 * np.sin(starts / 12_000)
    counts = random.poisson([60 * share, 60 * (1 - share)]) + 1
    files = [
        write_reads(tmp_path / f"{name}.bam", np.repeat(starts + 500, each), 399_800)
        for name, each in zip("el", counts, strict=True)
    ]
    (tmp_path / "pair.tsv").write_text("sample\tearly\tlate\nx\te.bam\tl.bam\n")
    (tmp_path / "parts.tsv").write_text("sample\tpath\tfraction\nx\te.bam\t1\nx\tl.bam\t2\n")
    result = ea.infer_states(tmp_path / "pair.tsv", 2)
    shares = counts / counts.sum(axis=1, keepdims=True)
    assert result.tracks.bin_size <= 2000
    fine = ea.read_tracks(tmp_path / "pair.tsv", 1000)
    np.testing.assert_allclose(fine.values[:, 0], np.log2(shares[0] / shares[1]))
    assert result.summary["chromosome_lengths"] == {"chr1": 399_800}
    assert (result.write(tmp_path / "out") / "tracks/x.bw").is_file()
    parts = ea.read_tracks(tmp_path / "parts.tsv", 1000)
    assert np.corrcoef(parts.values[:, 0], share)[0, 1] > 0.9
    with pytest.raises(InputError, match=r"e\.bam: holds the reads of one library.*`early`"):
        ea.read_tracks(files)
    with pytest.raises(InputError, match=r"e\.bam"):
        ea.read_tracks(tmp_path / "pair.tsv", min_mapq=61)


def test_a_stored_folder_keeps_its_twidth_and_its_verdicts(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures/states-of-fractions"
    result = ea.load(stored)
    assert result.twidth.columns[3:] == list(result.tracks.names)
    assert result.tracks.samples["resembles"].drop_nulls().len() == 2
    assert result.tracks.normalization.is_s_phase
    assert "Twidth" in (result.write(tmp_path / "again") / "report.html").read_text()
    found = ea.find_switches(stored, between=("a", "b"))
    assert found.tables["sides"]["tracks"].to_list() == [2, 2]
    assert "a_3 (swapped: like b)" in found.summary["notes"][0]
