import itertools
from pathlib import Path

import numpy as np
import polars as pl
import pyBigWig
import pytest

import epiarbor as ea
from epiarbor.io.sheets import read_sheet
from epiarbor.io.signal.bigwig import BigWig, BigWigWriter
from epiarbor.io.signal.region_means import track_means
from epiarbor.io.tables.text import read_text

pybigtools = pytest.importorskip("pybigtools")
LENGTHS = {"chr1": 5000, "chr10": 3000, "chr2": 4000}


def random_track(seed):
    random, rows = np.random.default_rng(seed), []
    for chrom, length in LENGTHS.items():
        edges = np.unique(random.integers(0, length, 300)).tolist()
        spans = (span for span in itertools.pairwise(edges) if random.random() < 0.7)
        rows += [(chrom, *span, float(np.float32(random.normal()))) for span in spans]
    return pl.DataFrame(rows, ["chrom", "start", "end", "value"], orient="row")


def write_bigwig(track, path, lengths):
    BigWigWriter(track, lengths).write(track["value"].cast(pl.Float32).to_numpy(), path)


def binned_track(chromosomes, bins, missing):
    random = np.random.default_rng(0)
    values = random.normal(size=(chromosomes * bins, 1)).astype(np.float32)
    values[random.random(len(values)) < missing] = np.nan
    tracks = ea.Tracks.from_numpy(values, ["value"], [bins] * chromosomes, bin_size=100)
    return tracks.to_polars()


# The last two need several levels in the index of blocks, and in that of chromosomes.
@pytest.mark.parametrize(
    "track",
    [
        random_track(0),
        binned_track(2, 9000, 0),
        binned_track(1, 300_000, 0.4),
        binned_track(700, 3, 0.2),
    ],
    ids=["uneven", "even", "many gaps", "many chromosomes"],
)
def test_what_we_write_other_libraries_read(tmp_path, track):
    path = str(tmp_path / "a.bw")
    write_bigwig(track, tmp_path / "a.bw", {"chr1": 40_000_000})
    names, expected = track["chrom"].unique(maintain_order=True), track.drop_nulls()
    with pybigtools.open(path) as file:
        assert file.chroms() == dict(track.group_by("chrom").agg(pl.max("end")).rows()) | {
            "chr1": 40_000_000
        }
        assert [(name, *row) for name in names for row in file.records(name)] == expected.rows()
    with pyBigWig.open(path) as file:
        assert [
            (name, *row) for name in names for row in file.intervals(name) or ()
        ] == expected.rows()
        assert file.header()["nBasesCovered"] == (expected["end"] - expected["start"]).sum()
    assert BigWig(path).intervals().rows() == sorted(expected.rows())


def test_zoom_levels_show_the_values_and_leave_gaps_empty(tmp_path):
    track = binned_track(1, 200_000, 0.1).filter(~pl.col("start").is_between(5_000_000, 12_000_000))
    track = track.with_columns(pl.col("value") + pl.col("start") / 1e6)
    write_bigwig(track, tmp_path / "a.bw", {})
    with pyBigWig.open(str(tmp_path / "a.bw")) as file:
        assert file.header()["nLevels"] >= 6
        assert file.stats("chr1", 5_000_100, 12_000_000) == [None]
        for kind in ("mean", "max", "coverage"):
            zoomed, exact = (
                file.stats("chr1", 13_000_000, 20_000_000, kind, 20, exact)
                for exact in (False, True)
            )
            assert zoomed == pytest.approx(exact, rel=0.05)


def test_a_full_disk_is_an_error_of_the_machine():
    with pytest.raises(OSError, match="No space"):
        write_bigwig(random_track(0), Path("/dev/full"), {})


@pytest.mark.parametrize("suffix", ["bw", "bedGraph"])
def test_sums_over_regions_equal_those_base_by_base(tmp_path, suffix):
    track, random = random_track(1), np.random.default_rng(2)
    path = tmp_path / f"a.{suffix}"
    if suffix == "bw":
        pybigtools.open(str(path), "w").write(LENGTHS, iter(track.rows()))
    else:
        track.reverse().write_csv(path, separator="\t", include_header=False)
    bases = {name: np.full(7000, np.nan) for name in ("1", "10", "2", "absent")}
    for chrom, start, end, value in track.rows():
        bases[chrom[3:]][start:end] = value
    starts = random.integers(0, 5500, 200)
    regions = pl.DataFrame({"chrom": random.choice(list(bases), 200), "start": starts})
    regions = regions.with_columns(end=starts + random.integers(1, 900, 200))
    pieces = [bases[chrom][start:end] for chrom, start, end in regions.rows()]
    (means,) = track_means(read_sheet({"a": path}), regions)
    np.testing.assert_allclose(
        means, [np.nansum(p) / len(p) for p in pieces], rtol=1e-7, atol=1e-12
    )
    with pytest.raises(ea.InputError, match="has no signal in any region"):
        ea.read_counts({"a": path}, regions=regions.with_columns(pl.col("start", "end") + 9000))


def test_a_code_for_missing_data_is_found_in_a_bigwig(tmp_path):
    track = random_track(3).with_row_index()
    is_coded = pl.col("index") % 9 == 0
    coded = track.with_columns(value=pl.when(is_coded).then(-999.0).otherwise("value"))
    write_bigwig(coded, tmp_path / "a.bw", LENGTHS)
    tracks = ea.read_tracks(tmp_path / "a.bw", 100)
    expected = ea.read_tracks(track.filter(~is_coded).drop("index"), 100)
    np.testing.assert_allclose(tracks.values, expected.values, atol=1e-12)
    assert "-999" in tracks.notes[0]


@pytest.mark.parametrize(
    ("packed", "plain"),
    [
        ("labels_with_spaces.bb", "labels_with_spaces.bed"),
        ("narrowpeak_name_space.bb", "narrowpeak_name_space.narrowPeak"),
    ],
)
def test_a_bigbed_keeps_its_fields_under_any_name(data, tmp_path, packed, plain):
    folder = data.parent / "cases" / "format-specs"
    (tmp_path / "dataset.dat").write_bytes((folder / packed).read_bytes())
    assert read_text(tmp_path / "dataset.dat").data == (folder / plain).read_bytes()


def test_a_bigbed_may_have_empty_fields(data):
    folder = data.parent / "cases" / "format-specs"
    assert b"\t\t" in read_text(folder / "empty_field.bb").data
    assert ea.read_regions(folder / "empty_field.bb").table.height > 0
    assert ea.read_peaks({"a": folder / "peaks.bigNarrowPeak"}).to_polars().height > 0


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("signal/repliseq_NT_chr22_S1.bw", lambda path: BigWig(path).intervals()),
        ("peaks/encode_ENCFF668DFB_chr21.bigBed", read_text),
    ],
)
def test_damage_is_an_input_error_and_prints_nothing(data, tmp_path, capfd, name, read):
    stored, refused = (data / "formats" / name).read_bytes(), 0
    random = np.random.default_rng(0)
    for _ in range(300):
        damaged = bytearray(stored)
        # Most of the structure lies near the start.
        place = int(4 + (len(stored) - 12) * random.random() ** 4)
        damaged[place : place + 4] = random.bytes(4)
        (tmp_path / "file").write_bytes(damaged)
        try:
            read(tmp_path / "file")
        except ea.InputError:
            refused += 1
    assert refused > 30
    assert capfd.readouterr().err == ""
