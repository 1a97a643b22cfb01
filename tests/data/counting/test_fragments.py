import gzip
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from count_cases import bgzipped
from epiarbor.io.recognise import recognise

BARCODES = [f"{letter * 16}-{number}" for letter in "ACG" for number in range(12)]
CELLS = pl.DataFrame({"barcode": BARCODES, "kind": [barcode[0] for barcode in BARCODES]})


def intervals(rng, rows, longest):
    start = rng.integers(0, 3000, rows)
    chrom = rng.choice(["chr1", "chr10", "chr2"], rows)
    return pl.DataFrame(
        {"chrom": chrom, "start": start, "end": start + rng.integers(1, longest, rows)}
    )


def fragments(seed, rows=1500):
    rng = np.random.default_rng(seed)
    barcodes = rng.choice([*BARCODES, "T" * 16], rows)
    return intervals(rng, rows, 300).with_columns(barcode=barcodes, reads=rng.integers(1, 9, rows))


def text(frame):
    return frame.write_csv(separator="\t", include_header=False).encode()


def insertions(frame):
    """The naive twin: each insertion of a listed cell, as its cell type, chromosome and base."""
    for chrom, start, end, barcode, _ in frame.rows():
        if barcode in BARCODES:
            yield from ((barcode[0], chrom, start), (barcode[0], chrom, end - 1))


def counted(source, cells=CELLS, **keywords):
    return ea.read_counts(source, cells=cells, group_by="kind", **keywords).by_cell_type()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: bgzipped(data, 5000)])
def test_insertions_in_overlapping_regions_equal_a_naive_count(seed, pack, tmp_path):
    frame = fragments(seed).sort("chrom", "start") if seed % 2 else fragments(seed)
    regions = intervals(np.random.default_rng(seed + 10), 40, 50 + 200 * seed)
    (tmp_path / "f").write_bytes(pack(b"# id=simulated\n" + text(frame)))
    ends = list(insertions(frame))
    expected = [
        [
            sum(each[:2] == (kind, chrom) and start <= each[2] < end for each in ends)
            for kind in "ACG"
        ]
        for chrom, start, end in regions.rows()
    ]
    bare = regions.with_columns(pl.col("chrom").str.strip_prefix("chr"))
    assert counted(tmp_path / "f", regions=bare).to_numpy().T.tolist() == expected


def test_tiles_equal_a_naive_count(tmp_path):
    frame = fragments(0, 300)
    (tmp_path / "f").write_bytes(text(frame).rstrip())
    found = counted(tmp_path / "f").to_polars().unpivot(list("ACG"), index=["chrom", "start"])
    expected = Counter((chrom, base // 500 * 500, kind) for kind, chrom, base in insertions(frame))
    assert {row[:3]: row[3] for row in found.rows() if row[3]} == expected


@pytest.mark.parametrize("style", ["column", "prefix", "ArchR", "Seurat"])
def test_libraries_may_share_barcodes(style, tmp_path):
    files = [tmp_path / f"{name}_fragments.tsv" for name in ("a", "b")]
    for seed, file in enumerate(files):
        file.write_bytes(text(fragments(seed)))
    first, second = CELLS.with_columns(file=pl.lit("a")), CELLS.with_columns(file=pl.lit("b"))
    second = second.with_columns(pl.col("kind").reverse())
    cells = pl.concat([first, second])
    with pytest.raises(ea.InputError, match="If it is a cell of another library"):
        counted(files, cells.drop("file"))
    if style == "prefix":
        cells = cells.select(barcode=pl.format("{}#{}", "file", "barcode"), kind="kind")
    elif style == "ArchR":
        cells = cells.with_columns(barcode=pl.format("{}#{}", "file", "barcode"))
    elif style == "Seurat":
        cells = cells.with_columns(
            barcode=pl.format("{}_{}", "barcode", pl.col("file").rank("dense"))
        )
    regions = intervals(np.random.default_rng(0), 40, 200)
    apart = [
        counted(*each, regions=regions).to_numpy()
        for each in zip(files, (first, second), strict=True)
    ]
    assert np.array_equal(counted(files, cells, regions=regions).to_numpy(), sum(apart))


GOOD = text(fragments(0))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD + b"chr1\t10\n", "line 1501: has 2 fields"),
        (GOOD + b"chr1\t10\t10\tAC\t1\n", r"line 1501: start \(10\) is not before"),
        (GOOD + b"chr1\t1\t99999999999999999999\tAC\t1\n", "line 1501: end .* too large"),
        (GOOD + f"chr1\t1\t999999999999\t{BARCODES[0]}\t1\n".encode(), "limit on memory"),
        (gzip.compress(GOOD)[:-100], "cut short"),
        (bgzipped(GOOD)[:-28], "cut short"),
        (re.sub(b"[ACG]", b"T", GOOD), f"has {BARCODES[0]}, .* the second has T+-"),
        (b"# nothing\n", "no rows of data"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_its_cause(content, cause, tmp_path):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(ea.InputError, match=cause):
        counted(tmp_path / "f")


def test_regions_of_another_genome_are_refused(tmp_path):
    (tmp_path / "f").write_bytes(GOOD)
    with pytest.raises(ea.InputError, match="regions are on 2L, and the reads on chr1"):
        counted(tmp_path / "f", regions=pl.DataFrame({"chrom": "2L", "start": 1, "end": 99}))


def test_a_tree_accounts_for_its_fragments(tmp_path):
    (tmp_path / "fragments.tsv").write_bytes(GOOD)
    with pytest.raises(ea.InputError, match="--group-by"):
        ea.infer_tree(tmp_path / "fragments.tsv")
    result = ea.infer_tree(tmp_path / "fragments.tsv", cells=CELLS, group_by="kind", bootstrap=0)
    own = result.tables["inputs"].filter(format="fragments")
    assert own["rows"].to_list()[:2] == [1500, len(list(insertions(fragments(0)))) // 2]
    assert [each["name"] for each in result.summary["inputs"]] == [str(tmp_path / "fragments.tsv")]


def test_positions_and_barcodes_of_every_length_are_read(tmp_path):
    starts = [int("987654321098"[:digits]) for digits in range(1, 13)]
    barcodes = ["A" * length for length in range(1, 37)]
    lines = [f"chr1\t{start}\t{start + 1}\t{code}" for start in starts for code in barcodes]
    (tmp_path / "f").write_text("\r\n".join(lines))
    regions = pl.DataFrame({"chrom": "chr1", "start": starts, "end": np.add(starts, 1)})
    cells = pl.DataFrame({"barcode": barcodes[::2], "kind": ["x"] * 8 + ["y"] * 10})
    found = counted(tmp_path / "f", cells, regions=regions, min_cells=2)
    assert found.to_numpy().tolist() == [[16] * 12, [20] * 12]


@pytest.mark.parametrize("separator", ",; ")
@pytest.mark.parametrize("header", [False, True])
def test_fragments_may_have_any_separator(separator, header, tmp_path):
    (tmp_path / "f").write_bytes(GOOD)
    fragments(0).write_csv(tmp_path / "g", separator=separator, include_header=header)
    assert recognise(tmp_path / "g").kind == "fragments"
    assert counted(tmp_path / "g").to_polars().equals(counted(tmp_path / "f").to_polars())


@pytest.mark.parametrize("pattern", ["cell_{}", "{}", "R1.{},R2.07,P1.55"])
def test_barcodes_need_not_be_bases(pattern, tmp_path):
    names = {barcode: pattern.format(number) for number, barcode in enumerate(BARCODES)}
    renamed = pl.col("barcode").replace_strict(names, default=pattern.format(99))
    (tmp_path / "f").write_bytes(GOOD)
    (tmp_path / "g").write_bytes(text(fragments(0).sort("chrom", "start").with_columns(renamed)))
    assert recognise(tmp_path / "g").kind == "fragments"
    found = counted(tmp_path / "g", CELLS.with_columns(renamed))
    assert found.to_polars().equals(counted(tmp_path / "f").to_polars())


def test_a_long_table_of_cells_is_not_taken_for_fragments(tmp_path):
    cells = pl.DataFrame({"cell": [f"c{number}" for number in range(30)], "call": 1})
    long = intervals(np.random.default_rng(0), 20, 50).join(cells, how="cross")
    (tmp_path / "t").write_bytes(text(long))
    assert recognise(tmp_path / "t").kind != "fragments"
