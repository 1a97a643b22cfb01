import subprocess

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import epiarbor as ea
from count_cases import NAMES, small_counts

TRUTH = small_counts()
LOCUS = pl.format("{}:{}-{}", "chrom", "start", "end")
WIDTH = pl.col("end") - pl.col("start")


def tsv(frame, **options):
    return frame.write_csv(separator="\t", **options)


def feature_counts(frame):
    columns = {"Geneid": LOCUS.str.replace(":", "p"), "Chr": "chrom", "Start": pl.col("start") + 1}
    columns |= {"End": "end", "Strand": pl.lit("+"), "Length": WIDTH}
    columns |= {f"/runs/bam/{name}.mLb.clN.sorted.bam": name for name in NAMES}
    return '# Program:featureCounts v2.0.6; Command:"featureCounts" "-F" "SAF"\n' + tsv(
        frame.select(**columns)
    )


def diffbind_report(frame):
    ranges = {"seqnames": "chrom", "start": pl.col("start") + 1, "end": "end", "width": WIDTH}
    tests = dict.fromkeys(["Conc", "Conc_B", "Conc_T", "Fold", "p.value", "FDR"], pl.lit(0.5))
    table = frame.select(pl.int_range(1, pl.len() + 1).cast(pl.String).alias(""))
    table = table.hstack(frame.select(**ranges, strand=pl.lit("*"), **tests)).hstack(frame[NAMES])
    return table.write_csv(quote_style="non_numeric")


def deeptools(frame):
    headings = ["chr", "start", "end", *(f"{name}.bam" for name in NAMES)]
    rows = frame.with_columns(pl.col(NAMES).cast(pl.Float64))
    return (
        "#" + "\t".join(f"'{name}'" for name in headings) + "\n" + tsv(rows, include_header=False)
    )


def r_matrix(frame):
    rows = frame.select(LOCUS.str.replace(":", "-"), *NAMES)
    body = rows.write_csv(separator=" ", include_header=False, quote_style="non_numeric")
    return " ".join(f'"{name}"' for name in NAMES) + "\n" + body


def homer(frame):
    tags = " Tag Count in given bp (9.0 Total, normalization factor = 1, effective total = 9)"
    columns = {"CpG%": pl.lit(0.01), "GC%": pl.lit(0.4)}
    columns |= {f"tags/{name}/{tags}": name for name in NAMES}
    return tsv(frame.select("chrom", "start", "end", **columns))


def htseq(frame):
    rows = tsv(frame.select(LOCUS.alias("x"), *NAMES)).removeprefix("x")
    return rows + "__no_feature\t9000\t8000\t7000\t9000\n__ambiguous\t0\t0\t0\t0\n"


WRITERS = {
    "HOMER": homer,
    "htseq-count": htseq,
    "bed": tsv,
    "decimals": lambda frame: deeptools(frame.cast({"start": pl.Float64})),
    "featureCounts": feature_counts,
    "DiffBind": diffbind_report,
    "deepTools": deeptools,
    "write.table": r_matrix,
    "pandas": lambda frame: frame.select(LOCUS.alias("x"), *NAMES).write_csv().removeprefix("x"),
    "underscores": lambda frame: tsv(
        frame.select(LOCUS.str.replace_all("[:-]", "_").alias("peak"), *NAMES)
    ),
    "spreadsheet": lambda frame: "Table S2;;;;;;\n;;;;;;\n" + frame.write_csv(separator=";"),
    "title": lambda frame: "Reads in the peaks of four samples\n" + tsv(frame),
}


@pytest.mark.parametrize("program", WRITERS)
def test_each_programs_table_gives_the_same_counts(program, tmp_path):
    (tmp_path / "counts.txt").write_text(WRITERS[program](TRUTH))
    counts = ea.read_counts(tmp_path / "counts.txt")
    assert counts.kind == "counts"
    assert_frame_equal(counts.to_polars(), TRUTH)
    assert set(ea.infer_tree(tmp_path / "counts.txt", bootstrap=0).tree.names) == set(NAMES)


def test_frames_and_parquet_give_the_same_counts(tmp_path):
    TRUTH.write_parquet(tmp_path / "counts.parquet")
    indexed = TRUTH.select(LOCUS.alias("peak"), *NAMES).to_pandas().set_index("peak")
    for source in (TRUTH, TRUTH.to_arrow(), indexed, tmp_path / "counts.parquet"):
        assert_frame_equal(ea.read_counts(source).to_polars(), TRUTH)
        assert ea.infer_tree(source, bootstrap=0).matrix.values.kind == "counts"


@pytest.mark.parametrize("pattern", ["peak_{}", "{}", "Peak_1_{}"])
def test_plain_ids_are_no_coordinates_and_no_sample(pattern, tmp_path):
    ids = [pattern.format(number) for number in range(2, TRUTH.height + 2)]
    (tmp_path / "t.tsv").write_text(tsv(TRUTH.select(pl.Series("id", ids), *NAMES)))
    counts = ea.read_counts(tmp_path / "t.tsv")
    assert (counts.regions, counts.ids.to_list(), list(counts.names)) == (None, ids, NAMES)


@pytest.mark.parametrize("names", [["0", "12", "24", "48"], ["X1", "X2", "GC", "P"]])
def test_samples_may_be_named_like_numbers_or_other_columns(names, tmp_path):
    hours = dict(zip(NAMES, names, strict=True))
    for frame in (TRUTH, TRUTH.select(LOCUS.alias("peak"), *NAMES)):
        (tmp_path / "t.tsv").write_text(tsv(frame.rename(hours)))
        assert_frame_equal(ea.read_counts(tmp_path / "t.tsv").to_polars(), TRUTH.rename(hours))


@pytest.mark.parametrize("header", [[], ["-header", "-names", "a", "b", "c"]])
def test_bedtools_multiinter_gives_calls(header, program, tmp_path):
    files = []
    for name in NAMES[:3]:
        files.append(tmp_path / f"{name}.bed")
        called = TRUTH.filter(pl.col(name) > 30).sort("chrom", "start")
        files[-1].write_text(tsv(called[:, :3], include_header=False))
    table = subprocess.check_output([program("bedtools"), "multiinter", *header, "-i", *files])
    (tmp_path / "calls.bed").write_bytes(table)
    matrix = ea.infer_tree(tmp_path / "calls.bed", bootstrap=0).matrix
    assert matrix.names == (("a", "b", "c") if header else ("1", "2", "3"))
    assert np.array_equal(matrix.to_numpy(), ea.overlap_matrix(ea.read_peaks(files)).to_numpy())


def test_groups_are_matched_by_name_in_any_order_and_as_r_spells_them():
    groups = pl.DataFrame({"Sample": ["T-2", "T-1", "B-2", "B-1"], "Cell type": list("TTBB")})
    assert ea.read_counts(TRUTH, groups=groups).samples["cell_type"].to_list() == list("BBTT")
    assert "B_1" in ea.read_counts(TRUTH, groups=groups[:3]).notes[0]
    wrong = groups.with_columns(pl.col("Sample").replace("B-1", "B-7"))
    with pytest.raises(ea.InputError, match=r"lists B-7, which the frame lacks. It has B_1"):
        ea.read_counts(TRUTH, groups=wrong)


def test_a_missing_number_leaves_its_row_to_the_other_samples():
    gaps = TRUTH.with_columns(TRUTH["B_1"].scatter([3, 5], None), TRUTH["T_1"].scatter(5, None))
    counts = ea.read_counts(gaps)
    assert_frame_equal(
        counts.to_polars(), gaps.with_row_index().filter(pl.col("index") != 5)[:, 1:]
    )
    result = ea.infer_tree(gaps, bootstrap=0)
    steps = dict(result.tables["inputs"].select("step", "rows").rows())
    assert (steps["read"], steps["with enough numbers"]) == (80, 79)
    assert np.isnan(result.matrix.values.array).sum() == 1
    assert not result.matrix.to_numpy()[np.isnan(result.matrix.values.array)].any()
    assert ea.read_counts(gaps.with_columns(pl.col(NAMES) % 2)).shape == (4, 78)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (tsv(TRUTH) + "chr1\t5\t90\t1\tx\t3\t4\n", r"line 82: B_2 .* not a number"),
        (tsv(TRUTH) + "chr1\t5\t90\t1\n", "line 82: has 4 fields"),
        (tsv(TRUTH[:5]) + "chr1\n", "line 7: has 1 fields"),
        (WRITERS["pandas"](TRUTH) + "Total,1,2,3,4\n", "line 82: 'Total' is no region"),
        (tsv(TRUTH.select(pl.format("p{}", "end"), *NAMES)) + "Total\t1\t2\t3\t4\n", "line 82"),
        (tsv(TRUTH).replace("B_2", "B_1"), "duplicate sample 'B_1'"),
        (tsv(TRUTH.with_columns(share=pl.col("B_1") / 7)), "--drop share"),
        (
            tsv(TRUTH.select(LOCUS, *NAMES).transpose(column_names="chrom", include_header=True)),
            "Transpose",
        ),
    ],
    ids=["word", "cut", "cut early", "total", "total of ids", "twice", "stray", "transposed"],
)
def test_a_bad_table_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "t.tsv").write_text(text)
    with pytest.raises(ea.InputError, match=cause):
        ea.read_counts(tmp_path / "t.tsv")


def test_no_real_peak_file_is_taken_for_counts(data):
    from epiarbor.io.recognise import recognise

    files = [path for path in (data / "formats" / "peaks").rglob("*") if path.is_file()]
    assert len(files) > 20
    assert [path.name for path in files if recognise(path).kind == "table"] == []


def test_row_names_may_hold_scaffolds_and_thousands():
    names = ["chr1:5-900", "chr1_KI270706v1_random:1,000-2,000", "GL000009.2-70-500"]
    regions = ea.read_counts(pl.DataFrame({"peak": names, "a": [3, 4, 5]})).regions
    assert regions.rows() == [
        ("chr1", 5, 900),
        ("chr1_KI270706v1_random", 1000, 2000),
        ("GL000009.2", 70, 500),
    ]


def test_a_table_that_featurecounts_wrote_is_read(program, tmp_path):
    (tmp_path / "peaks.saf").write_text("GeneID\tChr\tStart\tEnd\tStrand\np\tchr1\t101\t200\t+\n")
    for name, reads in (("a", 2), ("b", 5)):
        read = "r\t0\tchr1\t120\t60\t4M\t*\t0\t0\tACGT\tIIII\n"
        (tmp_path / f"{name}.sam").write_text("@SQ\tSN:chr1\tLN:999\n" + read * reads)
    command = [program("featureCounts"), "-F", "SAF", "-a", "peaks.saf", "-o", "counts.tsv"]
    subprocess.run([*command, "./a.sam", "./b.sam"], cwd=tmp_path, check=True, capture_output=True)
    assert ea.read_counts(tmp_path / "counts.tsv").to_polars().to_dicts() == [
        {"chrom": "chr1", "start": 100, "end": 200, "a": 2, "b": 5}
    ]


def test_the_score_of_the_bed_that_multicov_counted_in_is_no_sample(tmp_path):
    bed = TRUTH.select("chrom", "start", "end", name=LOCUS, score=WIDTH, strand=pl.lit("."))
    (tmp_path / "t.bed").write_text(tsv(bed.hstack(TRUTH[NAMES]), include_header=False))
    assert np.array_equal(ea.read_counts(tmp_path / "t.bed").to_numpy(), TRUTH[NAMES].to_numpy().T)


LARGE = TRUTH.select(LOCUS.alias("peak"), pl.col(NAMES) * 13 + 1)


def with_marks(frame, thousands, decimal="."):
    marks = str.maketrans({",": thousands, ".": decimal})
    rows = [[peak, *(f"{it:,}".translate(marks) for it in row)] for peak, *row in frame.rows()]
    return "".join("\t".join(row) + "\n" for row in (frame.columns, *rows))


def test_marks_between_thousands_are_read_or_refused_but_never_taken_for_decimals(tmp_path):
    path, halved = tmp_path / "t.tsv", LARGE.with_columns(pl.col(NAMES) / 2)
    assert 0 < (LARGE[NAMES].to_numpy() > 999).mean() < 0.5
    for frame, marks in ((LARGE, ",."), (halved, ",."), (halved, ".,")):
        path.write_text(with_marks(frame, *marks))
        assert np.array_equal(ea.read_counts(path).to_numpy().T, frame[NAMES].to_numpy())
    path.write_text(with_marks(LARGE, "."))
    with pytest.raises(ea.InputError, match="points between thousands"):
        ea.read_counts(path)


def test_a_row_of_groups_above_the_header_is_a_title(tmp_path):
    (tmp_path / "t.tsv").write_text("\t\t\tB cells\t\tT cells\t\n" + tsv(TRUTH))
    assert_frame_equal(ea.read_counts(tmp_path / "t.tsv").to_polars(), TRUTH)


def test_coordinates_are_not_offered_for_a_mistyped_sample():
    with pytest.raises(ea.InputError, match=r"It has B_1, B_2, T_2\. Make"):
        ea.read_counts(TRUTH, groups=pl.DataFrame({"sample": ["T_1", "stand"]}))
