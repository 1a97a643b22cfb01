import re
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from count_cases import bgzipped
from epiarbor.io.counts.reads import BamFile
from epiarbor.io.signal.binning import on_grid
from epiarbor.io.signal.counts import bin_reads
from epiarbor.runtime import progress

LENGTHS = {"chr1": 9000, "chr2": 7200, "chr3": 500}
BARCODES = [f"{letter * 8}{other * 8}-1" for letter in "AC" for other in "ACGT"]
FILTERS = {0x4: "mapped", 0x100: "not secondary", 0x800: "not supplementary"}
FILTERS |= {0x200: "not failed", 0x400: "not duplicates"}


@dataclass
class Read:
    chrom: str
    start: int
    cigar: str
    flag: int = 0
    mapq: int = 60
    barcode: str | None = None
    mate: "Read | None" = None

    @property
    def bases(self):
        """The naive twin of the CIGAR: each base that is aligned or deleted."""
        covered, at = [], self.start
        for length, kind in re.findall(r"(\d+)(\D)", self.cigar):
            covered += range(at, at + int(length)) if kind in "MD=X" else []
            at += int(length) * (kind in "MDN=X")
        return covered

    def packed(self):
        cigar = re.findall(r"(\d+)(\D)", self.cigar)
        mate = (-1, -1, 0)
        if self.mate:
            both = self.bases + self.mate.bases
            template = (max(both) + 1 - min(both)) * (1 if self.start <= self.mate.start else -1)
            is_beside = self.chrom == self.mate.chrom
            mate = list(LENGTHS).index(self.mate.chrom), self.mate.start, template * is_beside
        fields = list(LENGTHS).index(self.chrom), self.start, 2, self.mapq, 0, len(cigar), self.flag
        body = struct.pack("<iiBBHHHiiii", *fields, 3, *mate) + b"r\0"
        body += b"".join(struct.pack("<I", int(n) << 4 | "MIDNSHP=X".index(op)) for n, op in cigar)
        # The tags before the barcode hold its own mark, to mislead a search for that.
        body += b"\x11\x10!!!" + b"XZZCBZx\0" + b"XBBs\2\0\0\0CBZy" + b"XIiCBZ\0"
        body += f"CBZ{self.barcode}\0".encode() if self.barcode else b""
        return struct.pack("<i", len(body)) + body


def raw_bam(reads, lengths=LENGTHS):
    header = b"BAM\1" + struct.pack("<ii", 0, len(lengths))
    for name, length in lengths.items():
        header += struct.pack(f"<i{len(name) + 1}si", len(name) + 1, name.encode(), length)
    return header + b"".join(read.packed() for read in reads)


def write_bam(path, reads, lengths=LENGTHS, block=61):
    """Small blocks, so that headers and records span blocks, and batches of blocks."""
    path.write_bytes(bgzipped(raw_bam(reads, lengths), block))
    return path


def random_reads(seed, count=400):
    rng, reads = np.random.default_rng(seed), []
    for _ in range(count):
        chrom, start = rng.choice(["chr1", "chr2"]), int(rng.integers(0, 6000))
        flag = sum(bit for bit in FILTERS if rng.random() < 0.05)
        shared = int(rng.choice([0, 9, 10, 60, 255])), rng.choice([*BARCODES, None, "T"])
        if rng.random() < 0.5:
            cigar = rng.choice(["50M", "5S20M3I9M", "20=7D20X4H", "20M300N20M"])
            reads.append(Read(chrom, start, cigar, flag, *shared))
            continue
        first = Read(chrom, start, "40M", flag | 0x41, *shared)
        other = chrom if rng.random() < 0.9 else "chr1"
        apart = int(rng.integers(-400, 400))
        second = Read(other, max(start + apart, 0), "40M", flag | 0x81, *shared, first)
        first.mate = second
        reads += [first, second]
    return [reads[place] for place in rng.permutation(len(reads))]


def counted_reads(reads, min_mapq=10):
    return [r for r in reads if not r.flag & (sum(FILTERS) | 0x80) and r.mapq >= min_mapq]


def naive_counts(reads, regions):
    mates = ([read, read.mate] if read.mate else [read] for read in reads)
    covered = [{(each.chrom, base) for each in pair for base in each.bases} for pair in mates]
    places = [{(chrom, base) for base in range(*ends)} for chrom, *ends in regions.rows()]
    return [sum(not place.isdisjoint(bases) for bases in covered) for place in places]


def centre(read):
    is_pair = read.mate and read.mate.chrom == read.chrom
    bases = read.bases + (read.mate.bases if is_pair else [])
    return (min(bases) + max(bases) + 1) // 2


def random_regions(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 6500, 30)
    ends = start + rng.choice([1, 30, 300, 700], 30)
    return pl.DataFrame({"chrom": rng.choice(["chr1", "chr2"], 30), "start": start, "end": ends})


@pytest.mark.parametrize(("seed", "min_mapq", "threads"), [(0, None, 1), (1, 0, 2), (2, 61, 2)])
def test_counts_in_overlapping_regions_equal_a_naive_count(seed, min_mapq, threads, tmp_path):
    reads, regions = random_reads(seed), random_regions(seed)
    file = write_bam(tmp_path / "a.bam", reads)
    counts = ea.read_counts(file, regions=regions, min_mapq=min_mapq, threads=threads)
    kept = counted_reads(reads, 10 if min_mapq is None else min_mapq)
    assert counts.names == ("a",)
    assert counts.to_numpy()[0].tolist() == naive_counts(kept, regions)


def test_in_tiles_and_bins_a_pair_counts_once_at_its_centre(tmp_path):
    reads = random_reads(3)
    file = write_bam(tmp_path / "a.bam", reads)
    expected = Counter((read.chrom, centre(read) // 500 * 500) for read in counted_reads(reads))
    assert {row[:2]: row[3] for row in ea.read_counts(file).to_polars().rows()} == expected
    track = bin_reads(BamFile(file), 500, 1)
    bins, values = on_grid([track], track.grid)
    bins = bins.with_columns(value=values[:, 0])
    assert {row[:2]: row[3] for row in bins.rows() if row[3]} == expected
    assert bins.height == 18 + 15
    assert bins.row(-1)[:3] == ("chr2", 7000, 7200)


def test_a_read_whose_mate_is_unmapped_stands_for_its_pair(tmp_path):
    reads = [Read("chr1", 10, "9M", 0x45), Read("chr1", 10, "9M", 0x89)]
    assert ea.read_counts(write_bam(tmp_path / "a.bam", reads)).to_numpy().tolist() == [[1]]


def test_a_tree_accounts_for_every_record(tmp_path):
    files = [write_bam(tmp_path / f"{seed}.bam", random_reads(seed)) for seed in range(3)]
    result = ea.infer_tree(files, regions=random_regions(0), bootstrap=0)
    own = result.tables["inputs"].filter(input=str(files[0]))
    assert own["left_out"].sum() == own["rows"][0] - own.filter(step="in regions")["rows"].item()
    left = random_reads(0)
    expected = {"read": len(left)}
    for bit, step in FILTERS.items():
        left = [read for read in left if not read.flag & bit]
        expected[step] = len(left)
    expected["with MAPQ 10 or more"] = sum(read.mapq >= 10 for read in left)
    expected["with each pair as one"] = len(counted_reads(left))
    inside = (any(naive_counts([read], random_regions(0))) for read in counted_reads(left))
    expected["in regions"] = sum(inside)
    assert dict(own.select("step", "rows").rows()) == expected
    assert {str(file) for file in files} <= {each["name"] for each in result.summary["inputs"]}


def test_cells_are_summed_by_their_tag(tmp_path):
    reads, regions = random_reads(4), random_regions(4)
    cells = pl.DataFrame({"kind": [code[0] for code in BARCODES], "id": BARCODES})
    keywords = {"cells": cells, "group_by": "kind", "min_cells": 2, "regions": regions}
    counts = ea.read_counts(write_bam(tmp_path / "a.bam", reads), **keywords).by_cell_type()
    for kind, row in zip("AC", counts.to_numpy(), strict=True):
        own = [read for read in counted_reads(reads) if (read.barcode or "").startswith(kind)]
        assert row.tolist() == naive_counts(own, regions)
    with pytest.raises(ea.InputError, match="they are the tag CB"):
        ea.read_counts(write_bam(tmp_path / "b.bam", [Read("chr1", 5, "9M")]), **keywords)


def test_a_diffbind_sheet_is_counted_in_the_union_of_its_peaks(tmp_path):
    rows = ["SampleID,Tissue,bamReads,Peaks"]
    for seed, name in enumerate("abc"):
        write_bam(tmp_path / f"{name}.bam", random_reads(seed))
        starts = range(100 * seed, 6000, 1000)
        (tmp_path / f"{name}.bed").write_text("".join(f"1\t{at}\t{at + 200}\n" for at in starts))
        rows.append(f"{name},{name.upper()},{name}.bam,{name}.bed")
    (sheet := tmp_path / "sheet.csv").write_text("\n".join(rows))
    union = pl.DataFrame({"chrom": "chr1", "start": range(0, 6000, 1000)})
    union = union.with_columns(end=pl.col("start") + 400)
    counts = ea.read_counts(sheet, drop="b")
    assert counts.samples["cell_type"].to_list() == ["A", "C"]
    assert ea.read_counts(sheet).to_numpy()[2].tolist() == naive_counts(
        counted_reads(random_reads(2)), union
    )

    def formats(**keywords):
        return set(ea.infer_tree(sheet, bootstrap=0, **keywords).tables["inputs"]["format"])

    assert "BAM" in formats()
    assert "BAM" not in formats(format="bed")
    (tmp_path / "b.bam").unlink()
    assert "BAM" not in formats()
    with pytest.raises(ea.InputError, match=r"b\.bam: cannot be read"):
        formats(min_mapq=10)


def test_a_tree_is_not_built_from_the_early_half_of_repli_seq(tmp_path):
    write_bam(tmp_path / "a.bam", random_reads(0))
    (tmp_path / "sheet.csv").write_text("sample,early,late\na,a.bam,b.bam\n")
    with pytest.raises(ea.InputError, match="Give it to `epiarbor states`"):
        ea.infer_tree(tmp_path / "sheet.csv")


RAW = raw_bam(random_reads(0, 50))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bgzipped(RAW, 500)[:-28], "cut short"),
        (bgzipped(RAW, 500)[:-100], "cut short"),
        (bgzipped(RAW[:-7]), "a record does not end"),
        (bgzipped(RAW[:20]), "header does not end"),
        (bgzipped(RAW + struct.pack("<i", 5) + bytes(5)), "a record is too short"),
        (bgzipped(raw_bam([Read("chr2", 5, "9M")], {"chr1": 9000})), "lacks a chromosome"),
        (bgzipped(raw_bam([Read("chr1", 5, "9M", mapq=3)])), "1 not duplicates, 0 with MAPQ 10"),
        (b"CRAM\3\0", "CRAM file. Convert it with `samtools view -b -T"),
        (b"@HD\tVN:1.6\n", "SAM file. Convert it with `samtools view -b"),
        (b"", "header does not end"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_alone_and_in_a_sheet(content, cause, tmp_path):
    (tmp_path / "bad.bam").write_bytes(content)
    write_bam(tmp_path / "good.bam", [Read("chr1", 5, "9M")])
    (tmp_path / "sheet.tsv").write_text("sample\tpath\na\tgood.bam\nb\tbad.bam\n")
    for source in ("bad.bam", "sheet.tsv"):
        with pytest.raises(ea.InputError, match=rf"bad\.bam: .*{cause}"):
            ea.read_counts(tmp_path / source)


def test_damaged_bytes_give_counts_or_an_input_error(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(100):
        damaged = np.frombuffer(RAW, np.uint8).copy()
        damaged[rng.integers(4, len(RAW), 5)] = rng.choice([0, 127, 255], 5)
        (tmp_path / "a.bam").write_bytes(bgzipped(damaged.tobytes()))
        try:
            assert ea.read_counts(tmp_path / "a.bam", regions=random_regions(0)).shape == (1, 30)
        except ea.InputError:
            refused += 1
    assert 0 < refused < 100


def test_files_of_two_assemblies_are_refused_but_two_mitochondria_are_not(tmp_path):
    reads = [Read("chr1", 5, "9M")]
    first = write_bam(tmp_path / "a.bam", reads)
    alike = write_bam(tmp_path / "b.bam", reads, LENGTHS | {"chr3": 502})
    other = write_bam(tmp_path / "c.bam", reads, {"1": 9100, "2": 7000})
    assert ea.read_counts([first, alike]).shape == (2, 1)
    with pytest.raises(ea.InputError, match=r"c\.bam: is aligned to another assembly"):
        ea.read_counts([first, other])


def test_a_count_tells_its_progress_and_stops_when_interrupted(tmp_path):
    def interrupt(title, done, total):
        if title == "Counting a.bam" and done == total // 2:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        ea.read_counts(write_bam(tmp_path / "a.bam", random_reads(0)))


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("cell_lines/K562_rep1.bam", ["-p", "--countReadPairs"]),
        ("atac_duplicates/SRR891278.bam", ["-p", "--countReadPairs"]),
        ("ctcf_mcf10/MCF10A_CTCF_R1.100peaks.bam", []),
        ("odd/H3K4me3.bam", []),
    ],
)
def test_real_files_give_the_counts_of_featurecounts(file, options, data, program, tmp_path):
    path = data / "formats/reads" / file
    regions = ea.read_counts(path).regions.gather_every(2).with_columns(pl.col("start") + 100)
    saf = {"Chr": "chrom", "Start": pl.col("start") + 1, "End": "end", "Strand": pl.lit("+")}
    regions.select(GeneID=pl.int_range(pl.len()), **saf).write_csv(tmp_path / "r", separator="\t")
    command = [program("featureCounts"), "-F", "SAF", "-a", "r", "-o", "counts", *options]
    command += ["-O", "-M", "--primary", "--ignoreDup", "-Q", "10", path]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    expected = pl.read_csv(tmp_path / "counts", separator="\t", comment_prefix="#")[:, -1]
    assert ea.read_counts(path, regions=regions).to_numpy()[0].tolist() == expected.to_list()


def test_real_reads_are_placed_with_their_cell_line_on_a_tree_of_tiles(data):
    folder = data / "formats/reads/cell_lines"
    tree = ea.infer_tree(folder / "samples.tsv", drop=["K562_rep3"], bootstrap=0)
    placed = ea.place(tree, [folder / "K562_rep3.bam", folder / "K562_rep2.bam"])
    assert placed.tables["placements"]["nearest"].str.starts_with("K562").all()
    # Reads that only overlap one of the tree's tiles from a neighbour would add to these.
    counts = ea.read_counts(folder / "K562_rep2.bam").to_polars()
    in_tiles = counts.join(tree.matrix.regions.cast({"chrom": pl.String}), on=["chrom", "start"])
    inputs = placed.tables["inputs"].filter(input=str(folder / "K562_rep2.bam"), step="in regions")
    assert inputs["rows"].item() == in_tiles["K562_rep2"].sum()
