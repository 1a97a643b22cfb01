import re
from collections import defaultdict

import numpy as np
import polars as pl
import pybigtools
import pytest

from epiarbor.data.track_reading import read_tracks
from epiarbor.runtime.errors import InputError


def frame(*rows):
    return pl.DataFrame(list(rows), schema=["chrom", "start", "end", "value"], orient="row")


def naive_means(rows, size):
    """Each interval, cut at the bins' edges, and each repeated row once."""
    sums = defaultdict(lambda: np.zeros(2))
    for chrom, start, end, value in set(rows):
        while start < end and np.isfinite(value):
            stop = min(end, (start // size + 1) * size)
            sums[chrom, start // size * size] += (stop - start) * np.array([value, 1])
            start = stop
    return {place: total / bases for place, (total, bases) in sums.items()}


def assert_binned(tracks, rows, column=0):
    places, values = tracks.bins["chrom", "start"].rows(), tracks.values[:, column]
    found = {place: value for place, value in zip(places, values, strict=True) if value == value}
    assert found == pytest.approx(naive_means(rows, tracks.bin_size), rel=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_a_bin_is_the_coverage_weighted_mean_in_any_order(seed):
    random = np.random.default_rng(seed)
    rows = [
        (f"chr{random.integers(3)}", start, start + int(random.integers(0, 40)), random.normal())
        for start in random.integers(0, 900, 80).tolist()
    ]
    tracks = read_tracks({"a": frame(*rows), "b": frame(*rows[::-1], *rows[:9])}, 25)
    assert_binned(tracks, rows)
    np.testing.assert_array_equal(tracks.values[:, 0], tracks.values[:, 1])


def test_a_bigwig_is_binned_exactly_with_its_last_bin_clipped(tmp_path):
    random = np.random.default_rng(0)
    starts = np.flatnonzero(random.random(1000) < 0.3) * 7
    rows = [("chr1", start, start + 7, random.normal()) for start in starts.tolist()]
    rows.append(("chr1", 7003, 7012, 5.0))
    pybigtools.open(str(tmp_path / "a.bw"), "w").write({"chr1": 7012}, iter(rows))
    tracks = read_tracks(tmp_path / "a.bw", 30)
    places = naive_means(rows, 30)
    assert tracks.bins["chrom", "start"].rows() == sorted(places)
    np.testing.assert_allclose(tracks.values[:, 0], [places[p] for p in sorted(places)], atol=1e-6)
    assert tracks.bins.row(-1) == ("chr1", 6990, 7012)
    assert_binned(read_tracks(tmp_path / "a.bw", 30, missing=rows[0][3]), rows[1:])


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_bigwig_record_without_a_finite_value_leaves_the_rest_of_its_bin(tmp_path, odd):
    rows = [("chr1", 0, 10, 1.0), ("chr1", 10, 20, odd), ("chr1", 100, 110, 2.0)]
    pybigtools.open(str(tmp_path / "a.bw"), "w").write({"chr1": 450}, iter(rows))
    assert read_tracks(tmp_path / "a.bw", 100).values.ravel().tolist() == [1, 2]


def test_a_bigwig_of_many_scaffolds_reaches_exactly(tmp_path):
    lengths = {f"s{number:03}": 1000 + number for number in range(150)}
    rows = [(name, 0, 130, 1.0) for name in lengths]
    pybigtools.open(str(tmp_path / "a.bw"), "w").write(lengths, iter(rows))
    tracks = read_tracks(tmp_path / "a.bw", 100)
    assert tracks.bins.height == 300
    assert [tracks.extents[0].ends[name] for name in ("s000", "s149")] == [130, 130]


def test_files_may_list_the_same_chromosomes_in_another_order():
    rows = [("chr2", 0, 10, 1.0), ("chr2", 10, 20, 2.0), ("chr10", 0, 10, 3.0)]
    # The second spelling has this file's chromosomes sorted by number, and the other's by name.
    respelled = frame(rows[0], ("2", *rows[1][1:]), rows[2])
    tracks = read_tracks({"a": frame(*rows), "b": respelled, "c": frame(*rows)}, 10)
    for column in range(3):
        assert_binned(tracks, rows, column)


def test_probes_are_averaged_and_count_from_one():
    probes = pl.DataFrame({"chr": "1", "position": [1, 10, 10, 10, 11], "x": [1.0, 2, 6, 6, 9]})
    assert read_tracks(probes, 10).values.ravel().tolist() == [3, 9]


def test_probes_need_no_header(tmp_path):
    (tmp_path / "probes.txt").write_text("chr1\t5\t-0.5\nchr1\t10\t1.5\nchr1\t11\t2\n")
    assert read_tracks(tmp_path / "probes.txt", 10).values.ravel().tolist() == [0.5, 2]


def test_row_numbers_and_text_are_no_tracks_and_a_note_says_so():
    rows = frame(*(("1", start, start + 1, 0.5) for start in range(20)))
    tracks = read_tracks(rows.with_columns(b=1.5, label=pl.lit("x")).with_row_index("X", 1))
    assert tracks.names == ("value", "b")
    assert "X, label" in tracks.notes[0]


def test_no_data_is_missing_and_spellings_are_one_chromosome():
    first, second = frame(("chr1", 0, 20, 0.0)), frame(("1", 10, 20, 2.0), ("1", 40, 45, 3.0))
    table = read_tracks({"001": first, "start": second}, 10).to_polars()
    assert table.columns[3:] == ["001", "start_"]
    assert table.rows() == [
        ("chr1", 0, 10, 0.0, None),
        ("chr1", 10, 20, 0.0, 2.0),
        ("chr1", 40, 45, None, 3.0),
    ]


def test_a_pair_of_counts_becomes_a_depth_normalised_ratio(tmp_path):
    (tmp_path / "e.bg").write_text("1 0 10 30\n1 10 15 20\n1 20 30 0\n")
    (tmp_path / "l.bg").write_text("1 0 10 100\n1 10 20 200\n1 20 30 100\n")
    (tmp_path / "sheet.csv").write_text("sample,early,late\nx,e.bg,l.bg\n")
    for given in (tmp_path / "sheet.csv", {"x": (tmp_path / "e.bg", tmp_path / "l.bg")}):
        np.testing.assert_allclose(read_tracks(given, 10).values.ravel(), np.log2([3, 0.5]))
    with pytest.raises(InputError, match="must hold counts"):
        read_tracks({"x": (frame(("1", 0, 9, -1.0)), tmp_path / "l.bg")}, 10)


def test_columns_are_chosen_by_option_by_sheet_or_by_sample_name(tmp_path):
    table = tmp_path / "wide.csv"
    table.write_text(",chr,start,end,width,GC,b,c\n1,1,0,9,9,1,2,3\n")
    (tmp_path / "one.bg").write_text("1 0 9 7\n")
    (tmp_path / "sheet.csv").write_text("sample,path,column\nx,wide.csv,c\nb,wide.csv,\n")

    def read(given, **options):
        tracks = read_tracks(given, **options)
        return dict(zip(tracks.names, tracks.values[0], strict=True))

    assert read(table) == {"GC": 1, "b": 2, "c": 3}
    assert read(table, columns=["c", "width"]) == {"c": 3, "width": 9}
    assert read(table, drop=["b"]) == {"GC": 1, "c": 3}
    assert read(tmp_path / "sheet.csv") == {"x": 3, "b": 2}
    assert read([table, tmp_path / "one.bg"], columns=["b"]) == {"wide": 2, "one": 7}
    assert read(table, groups={"b": "blood", "width": "skin"}) == {"width": 9, "b": 2}
    assert read(table, groups={"b": "blood", "c": "skin"}, columns=["c"]) == {"c": 3}
    assert read_tracks(table, groups={"b": "blood"}).samples["group"].to_list() == ["blood"]
    with pytest.raises(InputError, match="lists cc, which the input lacks"):
        read(table, groups={"b": "blood", "cc": "blood"})
    with pytest.raises(InputError, match=r"several numeric columns: GC, b, c\. Choose with --col"):
        read([table, tmp_path / "one.bg"])
    with pytest.raises(InputError, match="no track or column is named 'z'"):
        read(table, columns=["b", "z"])


def test_infinite_values_are_missing_and_noted():
    tracks = read_tracks(frame(("1", 0, 9, 1.0), ("1", 9, 30, -np.inf)), 10)
    assert (tracks.values.tolist(), tracks.notes) == (
        [[1]],
        ("1 infinite values were taken as missing.",),
    )


def test_too_many_bins_are_refused_before_they_are_made():
    with pytest.raises(InputError, match=r"4,000,000,000 bins .* larger --bin"):
        read_tracks(frame(("1", 0, 4_000_000_000, 1.0)), 1)


def plain_rows(file, column):
    """The file's rows by the simplest parser that reads it."""
    rows, settings = [], {}
    for line in file.read_text().splitlines():
        fields = [field.strip('"') for field in re.split(r"[\t ,]", line)]
        if "Step" in line:
            settings = dict(field.split("=") for field in fields[1:])
            start = int(settings.get("start", 1)) - 1
        elif settings:
            start = int(fields[0]) - 1 if len(fields) == 2 else start
            rows.append((settings["chrom"], start, start + int(settings["span"]), fields[-1]))
            start += int(settings.get("step", 0))
        elif "probes" in file.name:
            rows += (
                [(fields[0], int(fields[1]) - 1, int(fields[1]), fields[3])]
                if fields[1].isdigit()
                else []
            )
        elif re.fullmatch(r"(chr)?[\dXY]+", (place := fields["six" in file.name :])[0]):
            rows.append((place[0], int(float(place[1])), int(float(place[2])), fields[column]))
    return [(*row[:3], float(row[3])) for row in rows if row[3] not in ("", "NA")]


@pytest.mark.parametrize(
    ("name", "tracks", "column"),
    [
        ("4DN_eigenvectors_empty_fields.tsv", 3, 7),
        ("Koren_hg19_500kb.fixedStep.wig", 1, None),
        ("LNCaP_hg19_500kb.fixedStep.wig", 1, None),
        ("MCF7_hg19_500kb.csv", 1, 4),
        ("NA12878.variableStep.wig", 1, None),
        ("UW_HUVEC_WaveSignal_chr10_1kb.bedGraph", 1, 3),
        ("bedgraph_sections.wig", 1, 3),
        ("multiBigwigSummary_scores_per_bin.tab", 9, 11),
        ("replichip_probes_chr1.txt", 2, None),
        ("repliseq_NT_chr22_S1.trackline.bdg", 1, 3),
        ("six_lines_chr21_22_with_NA.csv", 6, 9),
    ],
)
def test_each_real_format_is_binned_rightly(data, name, tracks, column):
    file = data / "formats" / "signal" / name
    read = read_tracks(file, 300_000)
    assert len(read.names) == tracks
    assert_binned(read, plain_rows(file, column), -1)


@pytest.mark.parametrize("fraction", ["S1", "S6"])
def test_each_real_bigwig_is_binned_as_its_records_are(data, fraction):
    file = data / "formats" / "signal" / f"repliseq_NT_chr22_{fraction}.bw"
    rows = [("chr22", *record) for record in pybigtools.open(str(file)).records("chr22")]
    assert_binned(read_tracks(file, 70_000), rows)
