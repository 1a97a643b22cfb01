"""A column ranks peaks, and a heading shifts coordinates, only if the values agree."""

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from scipy.stats import rankdata

import epiarbor as ea

RNG = np.random.default_rng(0)
START = np.arange(1, 61) * 5000 + RNG.integers(0, 900, 60)
LENGTH = RNG.integers(200, 2000, 60)
LOG_P = RNG.permutation(60) * 1.5 + 2.25
COLUMNS = {
    "chrom": ["chr1"] * 60,
    "start": START,
    "end": START + LENGTH,
    "start1": START + 1,
    "length": LENGTH,
    "name": [f"p{n}" for n in range(60)],
    ".": ["."] * 60,
    "0": [0] * 60,
    "-1": [-1] * 60,
    "log_p": LOG_P,
    "minus_log_p": -LOG_P,
    "weak_log_q": LOG_P / 100,
    "phred": 10 * LOG_P,
    "p": 10**-LOG_P,
    "capped": np.minimum(LOG_P, 30),
    "underflown": np.where(LOG_P > 50, 0, 10**-LOG_P),
    "percent": 60 - LOG_P / 2,
    "scaled": LOG_P / LOG_P.max(),
    "signal": 2 * LOG_P + 0.1,
    "reads": (4 * LOG_P).astype(int),
    "input": RNG.integers(5, 80, 60),
    "serial": np.arange(1, 61),
    "filtered_serial": np.cumsum(RNG.integers(1, 5, 60)),
    "summit": START + LENGTH // 2,
    "offset": (LENGTH * RNG.uniform(0.2, 0.8, 60)).astype(int),
}


def read(tmp_path, columns, header="", **options):
    rows = zip(*(COLUMNS[name] for name in columns.split()), strict=True)
    lines = [header.split("|")] * bool(header) + list(rows)
    (tmp_path / "x.txt").write_text("".join("\t".join(map(str, row)) + "\n" for row in lines))
    (library,) = ea.read_peaks({"x": tmp_path / "x.txt"}, **options).libraries
    assert library.to_polars().select("start", "end").rows() == list(
        zip(START, START + LENGTH, strict=True)
    )
    return library


@pytest.mark.parametrize(
    ("columns", "header", "kind"),
    [
        ("chrom start end name 0 . signal p p", "", "pvalue"),
        ("chrom start end name 0 . signal p -1 offset", "", "pvalue"),
        ("chrom start end name 0 . 0 -1 p offset", "", "qvalue"),
        ("chrom start end name 0 . signal -1 weak_log_q offset", "", "qvalue"),
        ("chrom start end name 0 . signal -1 capped offset", "", "qvalue"),
        ("chrom start end name 0 . signal capped -1 offset", "", "pvalue"),
        ("chrom start end name 0 . signal underflown -1 offset", "", "pvalue"),
        ("chrom start end name p", "", "pvalue"),
        ("chrom start end p", "", "pvalue"),
        ("chrom start end name scaled", "", "score"),
        ("chrom start end name reads", "", "score"),
        ("chrom start end serial reads", "", "score"),
        ("chrom start end summit signal", "", "score"),
        ("chrom start1 end length summit reads log_p signal log_p name", "", "pvalue"),
        ("chrom start1 end length reads log_p signal log_p name", "", "pvalue"),
        ("chrom start1 end length offset reads phred signal percent", "", "pvalue"),
        ("chrom start end p", "chr|start|end|score", "pvalue"),
        ("chrom start end log_p", "chr|start|end|X.log10.pvalue.", "pvalue"),
        ("chrom start end minus_log_p", "chr|start|end|log10(p)", "pvalue"),
        ("chrom start end percent", "chr|start|end|FDR(%)", "qvalue"),
        ("chrom start end percent", "chr|start|end|FDR...", "qvalue"),
        ("chrom start end percent signal", "chr|start|end|FDR|signal", "signal"),
        ("chrom start end signal p", "Chromosome|Start|End|Score|FDR", "qvalue"),
        ("chrom start end length signal", "chr|start|end|length|fold_enrichment", "signal"),
        ("chrom start1 end length signal", "chr|start|end|length|fold_enrichment", "signal"),
        ("chrom start end length signal", "seqnames|start|end|width|score", "score"),
        ("name chrom start end . signal", "peak_id|chr|start|end|strand|score", "score"),
        ("serial chrom start end name signal", "", "score"),
        ("serial chrom start end name signal", "|V1|V2|V3|V4|V5", "score"),
        ("chrom start end name signal", "0|1|2|3|4", "score"),
    ],
)
def test_peaks_get_their_true_places_and_order(tmp_path, columns, header, kind):
    library = read(tmp_path, columns, header)
    assert library.strength_kind == kind
    assert rankdata(library.strengths).tolist() == rankdata(LOG_P).tolist()


@pytest.mark.parametrize(
    "last", ["serial", "filtered_serial", "summit", "offset", "length", "reads input"]
)
@pytest.mark.parametrize("name", ["", "name"])
def test_a_number_that_is_no_strength_ranks_nothing(tmp_path, name, last):
    columns = f"chrom start end {name * (' ' not in last)} {last}"
    assert read(tmp_path, columns).strength_kind is None


def test_scores_that_may_be_p_values_are_refused_until_a_sheet_says(tmp_path):
    (tmp_path / "x.bed").write_text("chr1\t10\t90\ta\t0.01\nchr1\t200\t300\tb\t0.001\n")
    with pytest.raises(ea.InputError, match=r"column 5 .* lower_is_better"):
        ea.read_peaks(tmp_path / "x.bed")
    for lower, expected in (("TRUE", [2, 3]), ("FALSE", [0.01, 0.001])):
        (tmp_path / "s.csv").write_text(f"sample,path,lower_is_better\nx,x.bed,{lower}\n")
        assert ea.read_peaks(tmp_path / "s.csv").libraries[0].strengths == pytest.approx(expected)


def test_row_numbers_are_no_chromosomes(tmp_path):
    rows = [(n + 1, n // 30 + 1, 1000 * n + 500, 1000 * n + 700) for n in range(60)]
    (tmp_path / "a.csv").write_text("".join("{},{},{},{}\n".format(*row) for row in rows))
    assert ea.read_peaks(tmp_path / "a.csv").chromosomes == ("1", "2")
    (tmp_path / "b.csv").write_text("".join("{0},{2},{3}\n".format(*row) for row in rows))
    with pytest.raises(ea.InputError, match="numbers the rows"):
        ea.read_peaks(tmp_path / "b.csv")
    (tmp_path / "c.csv").write_text(",start,end\n1,500,700\n2,1500,1700\n")
    with pytest.raises(ea.InputError, match="numbers the rows"):
        ea.read_peaks(tmp_path / "c.csv")


def test_a_frame_is_taken_as_it_is():
    frame = pl.DataFrame(
        {"chr": "1", "start": [11], "end": [20], "length": 10, "fold_enrichment": 2}
    )
    assert ea.read_peaks({"a": frame}).to_polars().row(0)[2:4] == (11, 20)


def test_a_workbook_keeps_small_p_values(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        page = book.add_worksheet()
        rows = [("chrom", "start", "end", "p"), ("01", 1, 90, 1e-50), ("01", 200, 300, 2e-10)]
        for number, row in enumerate(rows):
            page.write_row(number, 0, row)
    peaks = ea.read_peaks(tmp_path / "x.xlsx")
    assert peaks.chromosomes == ("01",)
    assert peaks.libraries[0].strengths == pytest.approx([50, 9.69897])


@pytest.mark.parametrize("through_file", [False, True])
def test_peaks_survive_their_frame(tmp_path, through_file):
    place = {"chrom": "chr1", "start": [10, 200], "end": [90, 300]}
    given = {"p": {"-log10(p)": [0.5, 0.25]}, "s": {"signal": [3, 4]}, "none": {}}
    frame = ea.read_peaks({name: pl.DataFrame(place | more) for name, more in given.items()})
    frame = frame.to_polars().with_columns(cell_type=pl.lit("liver"))
    frame.write_csv(tmp_path / "all.csv")
    again = ea.read_peaks(tmp_path / "all.csv" if through_file else frame)
    assert [library.strength_kind for library in again.libraries] == ["pvalue", "signal", None]
    assert again.to_polars().equals(frame)


@pytest.mark.parametrize(
    ("file", "first", "strength"),
    [
        ("headerless-wrong-rank/epic_nohead.txt", (9948, 10472), 23.95),
        ("headerless-wrong-rank/epic2_nohead.txt", (9948, 10472), 23.95),
        ("headerless-wrong-rank/macsxls_nohead.txt", (9948, 10472), 23.95),
        ("headerless-wrong-rank/macsxls_R.txt", (9948, 10472), 23.95),
        ("raw-p-in-broadpeak/A1.raw.bed", (9948, 10472), 23.95),
        ("format-specs/diffbind_lowerbetter.csv", (100, 200), 30),
        ("format-specs/homer_strand01.txt", (100, 200), None),
        ("format-specs/homer_p_underflow.txt", (2000, 3000), 323.306),
        ("format-specs/epic2_no_control.txt", (1000, 1200), 14.9),
        ("format-specs/x-W200-G600-FDR0.01-island.bed", (1000, 1200), 2),
    ],
)
def test_reported_files(data, file, first, strength):
    (library,) = ea.read_peaks(data.parent / "cases" / file).libraries
    assert library.to_polars().row(0)[1:] == (
        *first,
        strength and pytest.approx(strength, abs=1e-3),
    )
    assert not strength or len(set(library.strengths)) > 0.9 * len(library)


def test_serial_numbers_rank_nothing_after_the_file_was_sorted(tmp_path):
    rows = [f"chr1\t{START[n]}\t{START[n] + 300}\tp\t{n + 1}\n" for n in np.argsort(LOG_P)]
    (tmp_path / "x.bed").write_text("".join(rows))
    assert ea.read_peaks(tmp_path / "x.bed").libraries[0].strength_kind is None
