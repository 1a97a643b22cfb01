import gzip
import random

import numpy as np
import polars as pl
import pytest

from epiarbor.genome.assemblies import GENOMES, get_genome
from epiarbor.io.signal.files import SignalFile
from epiarbor.runtime.errors import InputError


def rows(tmp_path, text, **options):
    (tmp_path / "track").write_text(text)
    return SignalFile(tmp_path / "track", **options).track().rows()


def test_wig_sections_of_every_kind_become_half_open(tmp_path):
    text = (
        "track type=wiggle_0\nchr3 5 9 7\n"
        "fixedStep chrom=chr1 start=11 step=10 span=5\n1\nNA\n# a comment\n3\n"
        "variableStep chrom=chr2\n1e+05\t-2.5\n"
    )
    assert sorted(rows(tmp_path, text)) == [
        ("chr1", 10, 15, 1.0),
        ("chr1", 30, 35, 3.0),
        ("chr2", 99_999, 100_000, -2.5),
        ("chr3", 5, 9, 7.0),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fixedStep chrom=1 start=1 step=5\n1\nlow\n", "line 3: column value \\('low'\\)"),
        ("fixedStep chrom=1 start=0 step=5\n1\n", "line 1: start"),
        ("fixedStep start=1 step=5\n1\n", "line 1: expected"),
        ("1\nfixedStep chrom=1 start=1 step=5\n1\n", "line 1: does not fit"),
        ("variableStep chrom=1\n5 1\n7\n", "line 3: does not fit"),
        ("variableStep chrom=1\n0 1\n", "line 2: position .* from 1"),
        ("fixedStep chrom=1 start=1 step=1099511627000\n1\n2\n3\n", "line 4: end .* is past"),
        ("variableStep chrom=1\n", "no values"),
        ("chr1\t0\t5\t1\nchr1\t5\t9\tlow\n", "line 2: column 4 \\('low'\\)"),
        ("chr1\t0\t5\tlow\nchr1\t5\t9\tlow\n", "line 1: column 4 \\('low'\\)"),
        ("chr1\t0\t5\n", "no column of values"),
        ("chrom\tstart\tend\ta\tb\nchr1\t0\t5\t1\t2\n", "several numeric columns: a, b"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rows(tmp_path, text)


def random_wig(generator):
    lines, expected = [], []
    for section in range(generator.randint(1, 5)):
        chrom, span, step = f"chr{section}", generator.randint(1, 9), generator.randint(9, 30)
        first, kind = generator.randint(1, 2**33), generator.choice(["fixed", "variable", "bed"])
        if kind != "bed":
            place = f" start={first} step={step}" if kind == "fixed" else ""
            lines.append(f"{kind}Step chrom={chrom}{place} span={span}")
        for index in range(generator.randint(1, 6)):
            start, value = first + index * step - 1, round(generator.gauss(0, 2), 3)
            is_missing = index > 0 and generator.random() < 0.2
            place = {"fixed": [], "variable": [start + 1], "bed": [chrom, start, start + span]}
            lines.append(" ".join(map(str, [*place[kind], "NA" if is_missing else value])))
            expected += [] if is_missing else [(chrom, start, start + span, value)]
    return "\n".join(lines) + "\n", expected


def test_any_wig_reads_back_as_it_was_written(tmp_path):
    generator = random.Random(0)
    for _ in range(60):
        text, expected = random_wig(generator)
        assert rows(tmp_path, text) == expected


def test_a_damaged_wig_is_read_soundly_or_refused(tmp_path):
    generator, refused = random.Random(1), 0
    pieces = [
        "",
        " ",
        "\n",
        "=",
        "-",
        "9" * 25,
        "e400",
        "fixedStep",
        "chrom=",
        "é",
        '"',
        ",",
        "inf",
    ]
    for _ in range(250):
        text = random_wig(generator)[0]
        for _ in range(generator.randint(1, 3)):
            place = generator.randrange(len(text))
            text = text[:place] + generator.choice(pieces) + text[place + generator.randint(0, 3) :]
        try:
            assert all(0 <= row[1] < row[2] and np.isfinite(row[3]) for row in rows(tmp_path, text))
        except InputError:
            refused += 1
    assert 50 < refused < 250


def test_a_code_for_missing_data_is_dropped(tmp_path):
    assert rows(tmp_path, "1 0 5 -1\n1 5 9 2\n", missing=-1) == [("1", 5, 9, 2.0)]


def test_a_bed_with_names_gives_its_score(tmp_path):
    assert rows(tmp_path, "chr1\t0\t5\tbin_a\t2.5\t.\n") == [("chr1", 0, 5, 2.5)]


def test_a_bigwig_equals_its_bedgraph_under_any_name(data, tmp_path):
    folder = data / "formats" / "signal"
    stored = (folder / "repliseq_NT_chr22_S1.bw").read_bytes()
    (tmp_path / "dataset.dat").write_bytes(stored)
    ours = SignalFile(tmp_path / "dataset.dat").track()
    text = SignalFile(folder / "repliseq_NT_chr22_S1.trackline.bdg").track()
    assert ours["start", "end"].equals(text["start", "end"])
    np.testing.assert_allclose(ours["value"], text["value"], rtol=1e-6)
    for length in (10, 200, 2000):
        (tmp_path / "cut.bw").write_bytes(stored[:length])
        with pytest.raises(InputError, match="cut short or damaged"):
            SignalFile(tmp_path / "cut.bw").track()


def test_hg19_has_the_lengths_and_centromeres_of_the_ucsc_tables(data):
    folder, genome = data / "annotation_hg19", get_genome("GRCh37")
    sizes = dict(line.split() for line in (folder / "hg19.chrom.sizes").read_text().splitlines())
    assert genome.lengths == {name: int(sizes[name]) for name in genome.lengths}
    fields = map(str.split, (folder / "hg19.centromere.bed").read_text().splitlines())
    assert genome.centromeres == {each[0]: (int(each[1]), int(each[2])) for each in fields}


def test_hg38_has_the_lengths_of_a_real_table(data):
    file = data / "timing" / "zhao2020_16fraction_hg38" / "zhao2020_16fraction.tsv.gz"
    table = pl.read_csv(gzip.decompress(file.read_bytes()), separator="\t", columns=[0, 2])
    assert dict(table.group_by("chrom").max().rows()) == GENOMES["hg38"].lengths


@pytest.mark.parametrize(
    ("name", "chr1", "chr19"),
    [("mm10", 195_371_971, 61_331_566), ("mm39", 195_054_279, 61_320_004)],
)
def test_mouse_telomeres_start_where_the_ucsc_gap_tables_put_them(name, chr1, chr19):
    distal = get_genome(name).gaps().filter(pl.col("start") > 0, kind="telomere")
    starts = dict(distal["chrom", "start"].rows())
    assert (starts["chr1"], starts["chr19"]) == (chr1, chr19)
