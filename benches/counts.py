"""BAM files and single cells to counts, against featureCounts and anndata, in wall time.

The reads and cells are simulated. A folder given as an argument keeps them for the next run, and
further arguments choose among `bam` and `cells`.
"""

import struct
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor import _core
from harness import Row, print_table, run_process

THREADS = _core.thread_count()
CHROMOSOMES, LENGTH, PEAKS = 20, 150_000_000, 200_000
RECORDS, BASES = 20_000_000, 50
GROUPS, CELLS, READS_PER_CELL = 20, 100_000, 1_000
RECORD = np.dtype(
    [
        *[(name, "<i4") for name in ("size", "reference", "position")],
        *[("name_length", "u1"), ("mapq", "u1"), ("bin", "<u2"), ("operations", "<u2")],
        ("flag", "<u2"),
        *[(name, "<i4") for name in ("bases", "mate_reference", "mate_position", "template")],
        *[("name", "S24"), ("cigar", "<u4"), ("sequence", "u1", BASES // 2)],
        *[("qualities", "u1", BASES), ("tags", "S28")],
    ]
)

OUR_BAM = """
import epiarbor as ea
print(ea.read_counts("{file}", regions="peaks.bed").to_numpy().sum(dtype=float))
"""
FEATURE_COUNTS = f"featureCounts -T {THREADS} -F SAF -a peaks.saf -o peer.tsv -Q 10 --ignoreDup -O"
OUR_CELLS = 'answer = ea.read_counts("{file}", group_by="type").to_numpy().sum(dtype=float)'
PEER_CELLS = """
cells = anndata.read_h5ad("{file}")
groups = cells.obs["type"].cat.codes.to_numpy()
members = scipy.sparse.csr_matrix((np.ones(len(groups), np.float32), (groups, range(len(groups)))))
answer = (members @ cells.X).toarray().sum(dtype=float)
"""


def peaks():
    number = np.arange(PEAKS)
    start = number % 10_000 * 15_000 + 5_000
    chrom = pl.Series([f"chr{each + 1}" for each in range(CHROMOSOMES)]).gather(number // 10_000)
    return pl.DataFrame({"chrom": chrom, "start": start, "end": start + 500})


def reads_of(rng, chromosome, is_paired):
    """A chromosome's records by position, as Bowtie 2 writes them. A third are at peaks."""
    count = RECORDS // CHROMOSOMES // (1 + is_paired)
    near = rng.integers(0, 10_000, count) * 15_000 + rng.integers(4_900, 5_500, count)
    starts = np.where(rng.random(count) < 1 / 3, near, rng.integers(0, LENGTH - 1000, count))
    reads = np.zeros(count, RECORD)
    reads["reference"], reads["position"] = chromosome, starts
    reads["mapq"] = rng.choice([1, 30, 42], count, p=[0.1, 0.1, 0.8])
    reads["flag"] = 0x400 * (rng.random(count) < 0.1)
    numbers = rng.permutation(count) * CHROMOSOMES + chromosome + 10**10
    reads["name"] = np.char.add(b"SRR12345678.", numbers.astype("S11"))
    reads["mate_reference"] = reads["mate_position"] = -1
    if is_paired:
        lengths, is_first = rng.integers(60, 500, count), rng.random(count) < 0.5
        mates = reads.copy()
        mates["position"] += lengths - BASES
        for own, other, sign in ((reads, mates, 1), (mates, reads, -1)):
            own["mate_reference"], own["mate_position"] = chromosome, other["position"]
            own["template"] = sign * lengths
        reads["flag"] |= np.where(is_first, 99, 163).astype(np.uint16)
        mates["flag"] |= np.where(is_first, 147, 83).astype(np.uint16)
        reads = np.concatenate([reads, mates])
    reads["size"], reads["name_length"] = RECORD.itemsize - 4, 24
    reads["operations"], reads["cigar"], reads["bases"] = 1, BASES << 4, BASES
    reads["tags"] = b"ASC\0XNC\0XMC\0NMC\0MDZ50\0YTZCP"
    pairs_of_bases = np.array([16 * a + b for a in (1, 2, 4, 8) for b in (1, 2, 4, 8)], np.uint8)
    reads["sequence"] = pairs_of_bases[rng.integers(0, 16, reads["sequence"].shape, np.uint8)]
    qualities = np.array([11, 25, *[37] * 14], np.uint8)
    reads["qualities"] = qualities[rng.integers(0, 16, reads["qualities"].shape, np.uint8)]
    return reads[np.argsort(reads["position"], kind="stable")]


def write_bam(rng, file, is_paired):
    names = [f"chr{each + 1}\0".encode() for each in range(CHROMOSOMES)]
    header = b"BAM\1" + struct.pack("<ii", 0, CHROMOSOMES)
    header += b"".join(struct.pack(f"<i{len(name)}si", len(name), name, LENGTH) for name in names)
    command = ["samtools", "view", "-b", "-o", file, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as samtools:
        samtools.stdin.write(header)
        for chromosome in range(CHROMOSOMES):
            samtools.stdin.write(reads_of(rng, chromosome, is_paired).tobytes())


def bam_rows(rng):
    peaks().write_csv("peaks.bed", separator="\t", include_header=False)
    saf = {"Chr": "chrom", "Start": pl.col("start") + 1, "End": "end", "Strand": pl.lit("+")}
    peaks().select(GeneID=pl.int_range(PEAKS), **saf).write_csv("peaks.saf", separator="\t")
    for kind, more in (("single", ""), ("paired", " -p --countReadPairs")):
        file = f"{kind}.bam"
        if not Path(file).exists():
            write_bam(rng, file, kind == "paired")
        ours, memory, total = run_process([sys.executable, "-c", OUR_BAM.format(file=file)], 2)
        command = ["sh", "-c", f"{FEATURE_COUNTS}{more} {file} 2> peer.log"]
        peer, peer_memory, _ = run_process(command, 2)
        expected = pl.read_csv("peer.tsv", separator="\t", comment_prefix="#")[file].sum()
        assert float(total) == expected, f"featureCounts counts {expected}, and epiarbor {total}"
        work = f"{RECORDS:,} {kind} reads to counts in {PEAKS:,} peaks"
        note = f"whole processes on {THREADS} threads; {memory:,.0f} MB against {peer_memory:,.0f}"
        yield Row(work, ours, "featureCounts", peer, 3, note)


def write_cells(rng):
    """Each cell draws its peaks from a pool of its group's reads."""
    import anndata
    import pandas as pd
    import scipy.sparse

    rates = np.exp(rng.normal(0, 1, PEAKS) + rng.normal(0, 0.5, (GROUPS, PEAKS)))
    pools = [rng.choice(PEAKS, 1_000_000, p=row / row.sum()).astype(np.int32) for row in rates]
    groups = rng.integers(0, GROUPS, CELLS)
    firsts = rng.integers(0, 1_000_000 - READS_PER_CELL, CELLS)
    rows = [
        np.unique(pools[group][first : first + READS_PER_CELL])
        for group, first in zip(groups, firsts, strict=True)
    ]
    indices = np.concatenate(rows)
    values = rng.integers(1, 3, len(indices), np.uint8).astype(np.float32)
    matrix = scipy.sparse.csr_matrix((values, indices, np.cumsum([0, *map(len, rows)])))
    with pd.option_context("future.infer_string", False):
        obs = pd.DataFrame({"type": pd.Categorical([f"type{group}" for group in groups])})
        obs.index = [f"cell{number}" for number in range(CELLS)]
        var = pd.DataFrame(index=[f"{chrom}:{start}-{end}" for chrom, start, end in peaks().rows()])
        cells = anndata.AnnData(matrix, obs=obs, var=var)
        cells.write_h5ad("plain.h5ad")
        cells.write_h5ad("gzipped.h5ad", compression="gzip")


def timed(setup, work):
    """The least seconds of some code without its imports, its peak memory, and its `answer`."""
    code = f"{setup}\nimport time\nbegan = time.perf_counter()\n{work}\n"
    code += "print(time.perf_counter() - began, answer)"
    runs = [run_process([sys.executable, "-c", code]) for _ in range(2)]
    seconds, answer = min(tuple(map(float, output.split())) for _, _, output in runs)
    return seconds, runs[0][1], answer


def cell_rows(rng):
    if not Path("gzipped.h5ad").exists():
        write_cells(rng)
    for kind in ("plain", "gzipped"):
        file = f"{kind}.h5ad"
        ours = timed("import h5py, epiarbor as ea; ea.read_counts", OUR_CELLS.format(file=file))
        peer = timed("import anndata, numpy as np, scipy.sparse", PEER_CELLS.format(file=file))
        assert ours[2] == peer[2], f"anndata counts {peer[2]}, and epiarbor {ours[2]}"
        work = f"A {kind} .h5ad of {CELLS:,} cells by {PEAKS:,} peaks to {GROUPS} groups"
        note = f"without imports; {ours[1]:,.0f} MB against {peer[1]:,.0f}"
        yield Row(work, ours[0], "anndata and SciPy", peer[0], 2, note)


def rows(folder=None, *chosen):
    with tempfile.TemporaryDirectory() as temporary, chdir(folder or temporary):
        for name, part in (("bam", bam_rows), ("cells", cell_rows)):
            if name in chosen or not chosen:
                yield from part(np.random.default_rng(0))


if __name__ == "__main__":
    print_table(rows(*sys.argv[1:]))
