"""The same file reads the same for every command, and tables give their known values."""

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.io.genes.expression import read_expression
from epiarbor.io.sheets import read_sheet

PLACE = ["chrom", "start", "end"]
NAMES = ["Peak", "a2", "b1", "b2", "c1", "STAT"]
ROWS = 300
RANDOM = np.random.default_rng(0)
LEVELS = RANDOM.lognormal(3, 1, ROWS)
WIDTHS = RANDOM.integers(200, 1000, ROWS)
REGIONS = pl.DataFrame({"chrom": np.repeat(["chr1", "chr2", "chr3"], 100)}).with_columns(
    start=np.arange(ROWS) % 100 * 1000, end=np.arange(ROWS) % 100 * 1000 + WIDTHS
)
COUNTS = pl.DataFrame(
    {name: RANDOM.poisson(LEVELS * WIDTHS / 500 * RANDOM.lognormal(0, 0.3, ROWS)) for name in NAMES}
)
TABLE = REGIONS.hstack(COUNTS)
ANNOTATIONS = {
    "X": np.arange(ROWS),
    "idx": np.arange(ROWS) % 100 + 1,
    "kept": np.sort(RANDOM.choice(9 * ROWS, ROWS, replace=False)),
    "order": RANDOM.permutation(ROWS),
    "cluster": RANDOM.integers(1, 8, ROWS),
    "P": RANDOM.random(ROWS),
    "tss": RANDOM.integers(-90_000, 90_000, ROWS),
    "total": COUNTS.sum_horizontal(),
    "score": LEVELS * 1000,
    "Gene Name": pl.Series([None] * ROWS, dtype=pl.String),
}


def saved(tmp_path, frame, name="t.tsv", **options):
    frame.write_csv(tmp_path / name, separator="\t", **options)
    return tmp_path / name


def as_counts(source, **options):
    counts = ea.read_counts(source, **options)
    return counts.samples, counts.to_numpy().T


def as_tracks(source, **options):
    tracks = ea.read_tracks(source, 1000, **options)
    return tracks.samples.drop("path", strict=False), tracks.values


@pytest.fixture(params=[as_counts, as_tracks])
def read(request):
    return request.param


@pytest.fixture
def cases(data):
    return data.parent / "cases" / "reading"


@pytest.mark.parametrize("heading", ANNOTATIONS)
@pytest.mark.parametrize("place", [3, TABLE.width])
def test_an_annotation_is_no_sample_for_counts_timing_or_expression(tmp_path, heading, place):
    table = TABLE.clone().insert_column(place, pl.Series(heading, ANNOTATIONS[heading]))
    for samples, values in (read(saved(tmp_path, table)) for read in (as_counts, as_tracks)):
        assert samples["sample"].to_list() == NAMES
        np.testing.assert_allclose(values, COUNTS.to_numpy())
    genes = table.select(pl.format("G{}", pl.int_range(ROWS)).alias("gene"), pl.exclude(PLACE))
    assert read_expression(saved(tmp_path, genes)).values.columns == NAMES


def test_the_statistics_of_a_test_are_no_samples_even_beside_logarithms(read):
    logs = COUNTS.select((pl.all() + 0.5).log(2) - 3)
    fold = logs["a2"] - logs["b1"]
    tested = logs.with_columns(logFC=fold, logCPM=logs["c1"] + 0.1, F=fold**2, PValue=0.5**fold**2)
    assert read(REGIONS.hstack(tested))[0]["sample"].to_list() == NAMES


def test_a_column_that_the_values_cannot_settle_is_refused_until_the_user_does(tmp_path, read):
    table = saved(tmp_path, TABLE.rename({"STAT": "Score"}))
    with pytest.raises(ea.InputError, match="Score may be a sample or an annotation"):
        read(table)
    assert read(table, drop=["Score"])[0]["sample"].to_list() == NAMES[:-1]
    groups = pl.DataFrame({"sample": ["Score", "b1"], "cell_type": ["x", "y"]})
    samples, values = read(table, groups=groups)
    assert samples["sample", "cell_type"].rows() == [("b1", "y"), ("Score", "x")]
    np.testing.assert_allclose(values, COUNTS["b1", "STAT"].to_numpy())


def test_a_sample_that_groups_lists_and_the_data_lack_is_refused(read):
    groups = pl.DataFrame({"sample": ["b1", "b3"], "cell_type": "b"})
    with pytest.raises(ea.InputError, match=r"lists b3, which .* lacks. It has b2"):
        read(TABLE, groups=groups)
    assert read(TABLE, groups=groups, drop=["b3"])[0]["sample"].to_list() == ["b1"]


def test_a_sheet_says_the_same_as_groups(data, tmp_path, read):
    file = data / "formats" / "peaks" / "diffbind" / "tamoxifen.csv"
    sheet = read_sheet(file).samples
    assert sheet["cell_type"].str.starts_with("MCF7_").sum() == 5
    columns = {name: RANDOM.poisson(LEVELS) for name in sheet["sample"]}
    samples, _ = read(saved(tmp_path, REGIONS.with_columns(**columns)), groups=file)
    assert samples.drop("path", strict=False).to_dicts() == sheet.drop("path").to_dicts()


def test_groups_finds_the_columns_of_its_bam_files():
    groups = pl.DataFrame({"SampleID": ["x", "y"], "bamReads": ["r/1.bam", "r/2.bam"]})
    table = TABLE.rename({"a2": "/runs/r/2.bam", "b1": "/runs/r/1.bam"})
    samples, values = as_counts(table, groups=groups)
    assert samples["sample"].to_list() == ["y", "x"]
    assert np.array_equal(values, COUNTS["a2", "b1"].to_numpy())


@pytest.mark.parametrize("key", ["sample", "library"])
def test_a_long_table_gives_the_wide_one(tmp_path, read, key):
    long = saved(tmp_path, TABLE.unpivot(index=PLACE, variable_name=key, value_name="reads"))
    samples, values = read(long)
    assert samples["sample"].to_list() == NAMES
    np.testing.assert_allclose(values, COUNTS.to_numpy())
    assert ea.infer_tree(long, bootstrap=0).matrix.values.kind == "counts"


def test_a_long_table_describes_its_samples_and_may_leave_out_zeros():
    wide = COUNTS.with_columns(pl.all() // 20, peak=pl.format("p{}", pl.int_range(ROWS)))
    wide = wide.filter(pl.col("Peak") > 0)
    long = wide.unpivot(index="peak", variable_name="sample").filter(pl.col("value") > 0)
    samples, values = as_counts(long.with_columns(cell_type=pl.col("sample").str.head(1)))
    assert samples["cell_type"].to_list() == list("PabbcS")
    assert np.array_equal(values, wide[NAMES].to_numpy())


def test_a_shallow_or_empty_library_stays_a_sample():
    thin = COUNTS.with_columns(Peak=RANDOM.binomial(COUNTS["Peak"], 0.002), STAT=0)
    assert ea.read_counts(REGIONS.hstack(thin)).names == tuple(NAMES)


@pytest.mark.parametrize(
    ("file", "kind", "first"),
    [
        ("archr-idx-column/table.csv", "counts", 185),
        ("deeptools-nan/means.tab", "signal", 37),
        ("homer-custom-genome/table.txt", "counts", 185),
        ("homer-diff-columns/table.txt", "logarithmic", 7.54),
        ("means-divided-by-width/files.tab", "signal", 37),
        ("means-divided-by-width/labels.tab", "signal", 37),
        ("means-divided-by-width/homer_fpkm.txt", "signal", 37),
        ("multicov-bed6/bed5.tsv", "counts", 185),
        ("multicov-bed6/bed6.tsv", "counts", 185),
        ("multicov-bed6/narrowpeak.tsv", "counts", 185),
        ("diffbind-writefile/peakset.txt", "normalised", 135.23),
    ],
)
def test_other_programs_tables_give_six_samples(cases, file, kind, first):
    matrix = ea.infer_tree(cases / file, bootstrap=0).matrix
    is_numbered = file.startswith(("multicov", "diffbind"))
    assert matrix.names == (
        tuple("123456") if is_numbered else ("A1", "A2", "B1", "B2", "C1", "C2")
    )
    assert (matrix.n_regions, matrix.values.kind) == (90, kind)
    assert matrix.regions["start"][0] == 5523 + file.startswith("diffbind")
    assert matrix.values.array[0, 0] == pytest.approx(first)
    assert not np.isnan(matrix.values.array).any()


def test_calls_are_not_taken_for_the_rows_of_a_peak_caller(cases):
    assert (
        len(ea.infer_tree(cases / "calls-taken-for-macs/calls.tsv", bootstrap=0).tree.names) == 12
    )


@pytest.mark.parametrize("names", [["b1"], ["b1", "c1"]])
@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_one_or_two_new_samples_is_placed_as_counts(tmp_path, names, header):
    tree = ea.infer_tree(TABLE, bootstrap=0)
    new = saved(tmp_path, TABLE[*PLACE, *names], include_header=header)
    assert ea.place(tree, new).placements["nearest"].to_list() == names


def test_a_region_of_no_length_is_left_out():
    table = TABLE.with_columns(end=TABLE["end"].clone().scatter(7, TABLE["start"][7]))
    result = ea.infer_tree(table, bootstrap=0)
    assert result.matrix.n_regions == ROWS - 1
    assert any("length of zero" in note for note in result.summary["notes"])


def test_too_many_samples_are_refused(tmp_path):
    samples = "\t".join(map("s{}".format, range(20_001)))
    rows = "".join(f"chr1\t{start}\t{start + 5}" + "\t3" * 20_001 + "\n" for start in range(3))
    (tmp_path / "t.tsv").write_text(f"chrom\tstart\tend\t{samples}\n{rows}")
    with pytest.raises(ea.InputError, match="20,001 samples are past the limit"):
        ea.infer_tree(tmp_path / "t.tsv")
