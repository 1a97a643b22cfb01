import numpy as np
import polars as pl
import pytest
import xlsxwriter
from skbio import DistanceMatrix

import epiarbor as ea
from epiarbor.io.sheets import read_sheet

NAMES = ["001", "NA", "1e3", '5" cells']
CLEAN = "sample\tpath\tcell_type\tlab\n" + "".join(
    f"{name}\tf {n}.bed\tt{n}\tx\n" for n, name in enumerate(NAMES)
)


def sheet(tmp_path, content, **options):
    (tmp_path / "s.txt").write_bytes(content.encode())
    return read_sheet(tmp_path / "s.txt", **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\t", ",").replace("\n", "\r\n"),
        "My samples, 2026;;;\n;;;\n" + CLEAN.replace("\t", ";") + ";;;\n",
        "# a comment\n" + CLEAN.replace("sample\tpath\tcell_type", "Sample\tPATH\tCell type"),
        "#" + CLEAN.replace("\t", " \t ").replace("\n", "\t\n"),
    ],
)
def test_a_sheet_as_people_save_it_keeps_names_as_typed(tmp_path, content):
    found = sheet(tmp_path, content)
    assert found.samples.select("sample", "cell_type", "lab").rows() == [
        (name, f"t{n}", "x") for n, name in enumerate(NAMES)
    ]
    assert found.inputs[1] == tmp_path / "f 1.bed"


def test_categories_that_differ_in_case_or_spacing_are_one_and_na_is_none(tmp_path):
    rows = (
        "a,a,NA,Adult liver\nb,b,NA,adult\xa0 Liver\nc,c,K562,Adult liver\nd,d,k562,NA\ne,e,K562,\n"
    )
    found = sheet(tmp_path, "sample,path,cell_type,group\n" + rows)
    assert found.column("cell_type") == ["a", "b", "K562", "K562", "K562"]
    assert found.column("group") == ["Adult liver"] * 3 + [None] * 2


def test_a_workbook_equals_the_text_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "s.xlsx") as book:
        page = book.add_worksheet()
        page.write(0, 0, "Title")
        for row, line in enumerate(CLEAN.splitlines(), 2):
            page.write_row(row, 0, line.split("\t"))
    assert read_sheet(tmp_path / "s.xlsx").samples.equals(sheet(tmp_path, CLEAN).samples)


def test_a_diffbind_sheet_is_read_as_it_is(data):
    peaks = ea.read_peaks(data / "formats" / "peaks" / "diffbind" / "tamoxifen.csv")
    assert peaks.samples.select("sample", "cell_type", "replicate").row(0) == (
        "BT4741",
        "BT474",
        "1",
    )
    assert len(peaks.names) == 11


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN + "\nNA\tg.bed\n", {}, "line 7: duplicate sample 'NA', also on line 3"),
        (CLEAN + "lonely\n", {}, "line 6: path is missing"),
        (CLEAN + "a\tb\tc\td\te\n", {}, "line 6: has 5 fields"),
        (CLEAN + 'a\tb\t"two\nlines"\tx\n', {}, "line 6: a quoted cell continues"),
        ("sample,path\n", {}, "lists no samples"),
        ("sample,path,Path\na,b,c\n", {}, "two columns named"),
        ("sample,path,mark\na,a,K4\nb,b,K27\n", {}, r"several marks \(K27, K4\).*--mark"),
        ("sample,path,mark\na,a,K4\n", {"mark": "K9"}, "Its marks are K4"),
        (CLEAN, {"drop": ["1"]}, "no sample '1'"),
    ],
)
def test_a_bad_sheet_says_what_is_wrong(tmp_path, content, options, message):
    with pytest.raises(ea.InputError, match=message):
        sheet(tmp_path, content, **options)


def test_files_with_one_base_name_get_their_folders():
    names = read_sheet(["x/a/p.bed", "x/b/p.bed", "q.1.narrowPeak.gz"]).samples["sample"]
    assert names.to_list() == ["a/p", "b/p", "q.1"]


def test_a_frame_serves_as_a_sheet():
    assert read_sheet(pl.DataFrame({"Sample": [1, 2], "path": ["a", "b"]})).column("sample") == [
        "1",
        "2",
    ]


VALUES = np.array([[0, 1.5, 2], [1.5, 0, 3], [2, 3, 0]])


@pytest.mark.parametrize(
    "content",
    [
        "sample\t001\tb\tc\n001\t0\t1.5\t2\nb\t1.5\t0\t3\nc\t2\t3\t0\n",
        '"","001","b","c"\n"001",0,1.5,2\n"b",1.5,0,3\n"c",2,3,0\n',
        '"001" "b" "c"\n"001" 0 1.5 2\n"b" 1.5 0 3\n"c" 2 3 0\n',
        "Distances of May\n\n;001;b;c\n001;0;1,5;2\nb;1,5;0;3\nc;2;3;0\n",
        "  3\n001  0 1.5\n  2\nb 1.5 0 3\nc 2 3 0\n",
        "3\n001\nb 1.5\nc 2 3\n",
    ],
)
def test_distance_matrices_are_read(tmp_path, content):
    (tmp_path / "d").write_text(content)
    found = ea.read_distances(tmp_path / "d")
    assert (found.names, found.values.tolist()) == (("001", "b", "c"), VALUES.tolist())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\ta\tb\na\t0\t1\nb\t2\t0\n", "line 2: .* symmetric"),
        ("x\ta\tb\na\t0\tNA\nb\tNA\t0\n", "line 2: .* NaN"),
        ("x\ta\tb\na\t0\t1\nc\t1\t0\n", "line 3: is named 'c'"),
        ("0 1 2\n1 0 3\n2 3 0\n", "needs the samples' names"),
        ("2\na 0 1\nb one 0\n", "line 3: .* not a number"),
        ("999999999\na 0\n", "line 1: announces"),
    ],
)
def test_a_bad_distance_matrix_names_the_line(tmp_path, content, message):
    (tmp_path / "d").write_text(content)
    with pytest.raises(ea.InputError, match=message):
        ea.read_distances(tmp_path / "d")


def test_written_distances_are_read_back(tmp_path):
    given = ea.Distances(("=1+1", "sample", "it's 3"), VALUES / 7)
    given.write_tsv(tmp_path / "d.tsv")
    (tmp_path / "d.phy").write_text(given.to_phylip())
    assert np.array_equal(
        DistanceMatrix.read(tmp_path / "d.phy", format="phylip_dm").data, given.values
    )
    found = ea.read_distances(tmp_path / "d.tsv")
    assert (found.names, found.values.tolist()) == (given.names, given.values.tolist())


def test_a_table_of_over_a_thousand_columns_keeps_its_shape(tmp_path):
    places = np.arange(1203)
    given = ea.Distances(tuple(f"s{place}" for place in places), abs(places - places[:, None]) / 4)
    given.write_tsv(tmp_path / "d.tsv")
    assert np.array_equal(ea.read_distances(tmp_path / "d.tsv").values, given.values)


@pytest.mark.parametrize(
    "between", ["sample\tpath", "\ufeffsample\tpath", " \t ", " # a\tb", "track name=x\t", '""\t""']
)
def test_a_line_without_data_is_skipped_even_if_it_has_as_many_fields(tmp_path, between):
    (tmp_path / "s.tsv").write_text(f"sample\tpath\na\ta.bed\n{between}\nb\tb.bed\n", "utf-8")
    assert read_sheet(tmp_path / "s.tsv").samples["sample"].to_list() == ["a", "b"]


def test_diffbinds_conditions_are_no_replicates(tmp_path):
    rows = "a,Liver,WT,x,a\nb,Liver,wt,x,b\nc,Liver,KO,x,c\n"
    rows += "d,Brain,WT,x,d\ne,Brain,WT,,e\nf,Lung,KO,x,f\n"
    found = sheet(tmp_path, "SampleID,Tissue,Condition,Treatment,Peaks\n" + rows)
    expected = ["Liver_WT", "Liver_WT", "Liver_KO", "Brain_x", "Brain", "Lung"]
    assert found.column("cell_type") == expected


def test_paths_start_at_the_working_directory_if_none_is_beside_the_sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta" / "s.csv").write_text("Sample ID,Cell line,Peak file\nA,x,a.bed\n")
    with pytest.raises(ea.InputError, match="paths start at its own folder"):
        ea.read_peaks("meta/s.csv")
    (tmp_path / "a.bed").write_text("chr1\t1\t90\n")
    assert ea.read_peaks("meta/s.csv").counts == [1]


@pytest.mark.parametrize("header", ["sample,path", "#sample,path", '"sample","path"'])
def test_a_number_sign_before_a_digit_begins_a_name(tmp_path, header):
    rows = '#1,a\n"#2",b\n#3 is lost\nctrl,d\n#old,c\n#4,e\n'
    assert sheet(tmp_path, f"{header}\n{rows}").column("sample") == ["#1", "#2", "ctrl", "#4"]
    with pytest.raises(ea.InputError, match="line 3: '#2' may be a name or a comment"):
        sheet(tmp_path, f"{header}\n1,a\n#2,b\n3,c\n")
