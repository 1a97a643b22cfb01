"""BAM files and single cells to counts, against featureCounts and anndata, in wall time.

The reads and cells are simulated. A folder given as an argument keeps them for the next run, and
further arguments choose among `bam` and `cells`.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor import _core
from harness import Row, print_table, run_process
from simulated_reads import write_bam

THREADS = _core.thread_count()
CHROMOSOMES, LENGTH, PEAKS = 20, 150_000_000, 200_000
RECORDS = 20_000_000
GROUPS, CELLS, READS_PER_CELL = 20, 100_000, 1_000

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


def read_starts(rng, reads):
    """For each chromosome. A third are at peaks."""
    count = reads // CHROMOSOMES
    for _ in range(CHROMOSOMES):
        near = rng.integers(0, 10_000, count) * 15_000 + rng.integers(4_900, 5_500, count)
        yield np.where(rng.random(count) < 1 / 3, near, rng.integers(0, LENGTH - 1000, count))


def write_saf(regions):
    saf = {"Chr": "chrom", "Start": pl.col("start") + 1, "End": "end", "Strand": pl.lit("+")}
    regions.select(GeneID=pl.int_range(pl.len()), **saf).write_csv("peaks.saf", separator="\t")


def bam_rows(rng):
    peaks().write_csv("peaks.bed", separator="\t", include_header=False)
    write_saf(peaks())
    lengths = {f"chr{each + 1}": LENGTH for each in range(CHROMOSOMES)}
    for kind, more in (("single", ""), ("paired", " -p --countReadPairs")):
        file = f"{kind}.bam"
        if not Path(file).exists():
            is_paired = kind == "paired"
            write_bam(rng, file, lengths, read_starts(rng, RECORDS // (1 + is_paired)), is_paired)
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
