import gzip
import math
import os
import threading

import numpy as np
import polars as pl
import pytest

import epiarbor as ea

ROWS = [("chr1", 100 * n, 100 * n + 50, f"p{n}", 9, ".", 1.5, 3.25 + n, 2.5, 7) for n in range(80)]
ROWS.append(("chr2", 166_000_000, 166_000_100, "last", 9, ".", 1.5, 2.5, 2.5, 7))
CLEAN = "".join("\t".join(map(str, row)) + "\n" for row in ROWS)
HEADER = "Chrom\tSTART\tEnd\tname\tscore\tstrand\tsignalValue\tpValue\tqValue\tpeak\n"
HALF = CLEAN.index("chr1\t6000")


def read(tmp_path, content, name="a [1] é.bed"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return ea.read_peaks({"a": tmp_path / name}).libraries[0].to_polars().rows()


def in_the_middle(text):
    return CLEAN[:HALF] + text + CLEAN[HALF:]


FORMS = {
    "clean": CLEAN,
    "no last line end": CLEAN[:-1],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order marks": "\ufeff" + in_the_middle("\ufeff"),
    "spaces": CLEAN.replace("\t", " "),
    "aligned": CLEAN.replace("\t", "   ").replace("\n", " \n "),
    "padded": CLEAN.replace("\t", " \t "),
    "some rows with spaces": CLEAN[:HALF] + CLEAN[HALF:].replace("\t", " "),
    "commas": CLEAN.replace("\t", ","),
    "all quoted": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "decimal commas": CLEAN.replace("\t", ";").replace(".5", ",5").replace(".25", ",25"),
    "trailing tabs": CLEAN.replace("\n", "\t\t\n"),
    "empty rows": "\n\n" + in_the_middle("\n\t\t\t\t\t\t\t\t\t\n") + "\n",
    "comments": "# made by x\n" + in_the_middle("#" + CLEAN.splitlines(True)[0]),
    "track lines": "browser position chr1:1-9\ntrack name=a\n" + in_the_middle('track name="b"\n'),
    "header": HEADER + CLEAN,
    "commented header": "#" + HEADER + CLEAN,
    "repeated header": HEADER + in_the_middle(HEADER),
    "title": "Peaks of 3 May, final\n\n" + HEADER + CLEAN,
    "title without header": "My peaks\n" + CLEAN,
    "row names": HEADER + "".join(f"{n}\t{line}" for n, line in enumerate(CLEAN.splitlines(True))),
    "stray quotes": CLEAN.replace("p3\t", '"p3\t').replace("p70\t", 'p70"\t'),
    "late exponent": CLEAN.replace("166000000", "1.66e+08"),
    "thousands": CLEAN.replace("166000000", "166,000,000"),
    "unsorted": "".join(reversed(CLEAN.splitlines(True))),
    "zero length": in_the_middle("chr1\t7\t7\tz\t9\t.\t1.5\t3\t2.5\t7\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "concatenated gzip": gzip.compress(CLEAN[:HALF].encode())
    + gzip.compress(CLEAN[HALF:].encode())
    + gzip.compress(b""),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == [(*row[:3], row[7]) for row in ROWS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("# nothing\n\n", "no rows of data"),
        (HEADER, "has no peaks"),
        (
            "#\n\n" + CLEAN.replace("6000\t6050", "6000\t5000"),
            r"line 63: end \(5000\) is before start",
        ),
        (CLEAN.replace("\t6000\t", "\t6k\t"), r"line 61: start \('6k'\) is not a number"),
        (CLEAN.replace("\t6000\t", "\t6000.5\t"), "line 61: .* not a whole number"),
        (CLEAN.replace("\t6000\t", "\t6.000\t"), "line 61: .* thousands"),
        (CLEAN.replace("\t6000\t", "\t\t"), "line 61: start is missing"),
        (CLEAN.replace("\t6000\t", "\t-5\t"), "line 61: .* negative"),
        (CLEAN.replace("\t6050\t", f"\t{10**30}\t"), "line 61: .* too large"),
        (CLEAN.replace("\t63.25\t", "\thigh\t"), r"line 61: pvalue \('high'\)"),
        (CLEAN.replace("chr1\t0\t", "chr1\tzero\t"), r"line 1: start \('zero'\)"),
        ("chr1\t5\n" + CLEAN, "line 1: has 2 fields"),
        (CLEAN[: HALF - 1] + CLEAN[HALF:], "line 60: has 19 fields"),
        (CLEAN.replace("\n", "\t\n").replace("7\t\nchr2", "7\tx\nchr2"), "line 80: has 11 fields"),
        ('chr1\t0\t5\t1\nchr1\t150\t9\t"', "line 2"),
        (CLEAN[:-8], "line 81: .* cut short"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        ("<!DOCTYPE html>\n<title>404</title>", "web page"),
        (CLEAN.encode("utf-16"), "line 1: is not UTF-8"),
        ("gene\tvalue\nTP53\t3\n", "line 1: expected a chromosome, a start and an end"),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 60 else "",
)
def test_a_broken_file_names_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(ea.InputError, match=rf"a \[1\] é\.bed.*{message}"):
        read(tmp_path, content)


def test_mangled_files_are_read_or_refused_but_never_crash(tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        content = bytearray((HEADER * rng.integers(2) + CLEAN[:200].rpartition("\n")[0]).encode())
        for place in rng.integers(0, len(content), rng.integers(1, 6)):
            content[place] = rng.choice(list(b'\t\n ,;"#-e.0\xff'))
        try:
            outcomes.add(bool(read(tmp_path, bytes(content))))
        except ea.InputError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[FORMS["gzip"]]).start()
    assert ea.read_peaks(tmp_path / "pipe").counts == [len(ROWS)]


@pytest.mark.parametrize(
    ("name", "peak", "kind", "strength"),
    [
        ("macs3.narrowPeak", ("chr22", 17255466, 17255847), "pvalue", 24.2291),
        ("macs3.broadPeak", ("chr22", 17255466, 17255847), "pvalue", 13.5941),
        ("macs3.gappedPeak", ("chr22", 17255466, 17255847), "pvalue", 13.5941),
        ("roadmap.gappedPeak.gz", ("chr22", 50237014, 50244581), "pvalue", 6.24294),
        ("macs3_summits.bed", ("chr22", 17255632, 17255633), "score", 21.4687),
        ("macs3_bdgpeakcall_trackline.narrowPeak", ("chr22", 16058731, 16058931), "score", 20),
        ("track_and_browser_lines.narrowPeak", ("chr1", 1342656, 1342773), "pvalue", 14.04665),
        ("macs2_peaks.xls", ("chr1", 1342656, 1342773), "pvalue", 14.04665),
        ("macs2_broad_peaks.xls", ("I", 68, 623), "pvalue", 13.3656),
        ("ensembl_names_yeast.broadPeak", ("I", 68, 623), "pvalue", 13.3656),
        ("macs14_peaks.xls", ("chr1", 25323510, 25324015), "pvalue", 5.917),
        ("macs14_peaks.bed", ("chr1", 28340, 29610), "pvalue", 16.081),
        ("encode_broad_histone.broadPeak", ("chr22", 16847690, 16857344), "pvalue", 14.1),
        ("encode_minus1_pvalues.broadPeak.gz", ("chr1", 9986, 10515), "signal", 672),
        ("homer_peaks.txt", ("chr3", 93470075, 93471076), "pvalue", 323.306),
        ("seacr.stringent.bed", ("chr1", 804242, 807405), "signal", 1727.68),
        (
            "sicer2-W200-G600-islands-summary",
            ("chr1", 23568400, 23568600),
            "pvalue",
            -math.log10(1.09110929666e-10),
        ),
        ("sicer2-W200-G600.scoreisland", ("chr1", 23568400, 23568600), "score", 14.79999),
        ("epic_results.csv", ("chr1", 23568400, 23568600), "pvalue", -math.log10(8.1847319e-11)),
        ("granges_export.csv", ("chr3", 122370500, 122370750), "qvalue", -math.log10(4.99437e-173)),
        ("granges_export.tsv", ("chr21", 43939250, 43939500), "qvalue", -math.log10(4.6988e-140)),
        ("peaks.gff", ("chr1", 713892, 714747), None, None),
    ],
)
def test_each_callers_format_gives_the_right_place_and_strength(data, name, peak, kind, strength):
    (library,) = ea.read_peaks(data / "formats" / "peaks" / name).libraries
    found = {row[:3]: row[3] for row in library.to_polars().rows()}
    assert (library.strength_kind, found[peak]) == (
        kind,
        strength and pytest.approx(strength, rel=1e-5),
    )


def test_a_bigbed_equals_its_records(data):
    import pybigtools

    path = data / "formats" / "peaks" / "encode_ENCFF668DFB_chr21.bigBed"
    records = [
        (start, end, float(rest[4]))
        for start, end, *rest in pybigtools.open(str(path)).records("chr21")
    ]
    ours = ea.read_peaks(path).to_polars().select("start", "end", "strength").rows()
    assert np.allclose(sorted(ours), sorted(records), rtol=1e-6)


@pytest.mark.parametrize("prefix", ["chr", ""])
@pytest.mark.parametrize(
    "first", [None, "PeakID (cmd=annotatePeaks.pl a.txt hg38)", "#name (cmd = mergePeaks a b)"]
)
def test_homers_rows_count_from_one_under_any_of_its_headers_or_none(tmp_path, first, prefix):
    header = f"{first}\tChr\tStart\tEnd\tStrand\tPeak Score\n" if first else ""
    rows = f"p-1\t{prefix}1\t101\t200\t+\t9.5\np-2\t{prefix}2\t301\t400\t+\t4\n"
    (tmp_path / "x.txt").write_text(header + rows)
    assert ea.read_peaks(tmp_path / "x.txt").to_polars().drop("strength_kind").rows() == [
        ("x", f"{prefix}1", 100, 200, 9.5),
        ("x", f"{prefix}2", 300, 400, 4),
    ]


def test_pairs_of_intervals_on_bare_chromosomes_are_not_taken_for_gff(tmp_path):
    (tmp_path / "x.bedpe").write_text("1\t100\t200\t1\t900\t950\t.\t.\t.\t.\n")
    assert ea.read_peaks(tmp_path / "x.bedpe").to_polars().row(0)[1:4] == ("1", 100, 200)


@pytest.mark.parametrize("space", [" ", "\xa0", "\u202f"])
@pytest.mark.parametrize("separator", ["\t", ";"])
def test_spaces_between_thousands_part_no_fields(tmp_path, space, separator):
    rows = "chr1|17_255_466|17_255_847|a|1_200,5\nchr2|900|1_000|b|2,125\n"
    (tmp_path / "x.bed").write_text(rows.replace("_", space).replace("|", separator), "utf-8")
    assert ea.read_peaks(tmp_path / "x.bed").libraries[0].to_polars().rows() == [
        ("chr1", 17255466, 17255847, 1200.5),
        ("chr2", 900, 1000, 2.125),
    ]


def test_a_commented_header_is_found_above_spaces_between_thousands(tmp_path):
    content = "#chrom\tend\tpvalue\tstart\n3\t191 505\t1e-8\t191 259\n"
    assert read(tmp_path, content) == [("3", 191259, 191505, 8)]


def test_a_row_of_totals_is_no_peak(tmp_path):
    (tmp_path / "x.bed").write_text("chr1\t1\t5\nchr1\t7\t9\nTotal\t8\t14\n")
    with pytest.raises(ea.InputError, match="line 3: 'Total' is a spreadsheet's sum"):
        ea.read_peaks(tmp_path / "x.bed")


def test_a_stated_format_settles_what_a_file_cannot(tmp_path):
    (tmp_path / "x.txt").write_text("chr1\t101\t200\n")
    assert ea.read_peaks(tmp_path / "x.txt", format="granges").to_polars()["start"][0] == 100


def test_a_consensus_table_gives_a_library_for_each_boolean_column(data):
    path = data / "formats" / "peaks" / "nfcore_consensus_peaks.mLb.clN.boolean.txt"
    table = pl.read_csv(path, separator="\t", infer_schema=False).select(
        pl.col(r"^.*\.bool$") == "TRUE"
    )
    matrix = ea.overlap_matrix(ea.read_peaks(path))
    assert sorted(matrix.to_numpy().T.tolist()) == sorted(table.to_numpy().tolist())
    assert matrix.ranking is not None
