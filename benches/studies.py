"""Whole studies with default options and reports, against the field's tools, as whole processes.

The counts are the real brain table. The reads are simulated in proportion to it, on a genome of
random bases, and take 11 GB. A folder given as an argument keeps them for the next run, and further
arguments choose among `table` and `reads`.
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

from changes import BRAIN, counts_of
from counts import FEATURE_COUNTS, RECORDS, THREADS, write_saf
from epiarbor.genome.assemblies import GENOMES
from harness import Row, duration, print_table, run_process
from motifs import jaspar_file
from simulated import write_random_genome
from simulated_reads import write_bam

EPIARBOR = [sys.executable, "-m", "epiarbor"]
ROOT = "microglia"
# As users run them, but with the quicker reader, the quicker correlation, and every core.
EDGER_AND_PVCLUST = f"""
suppressMessages({{library(edgeR); library(pvclust)}})
table <- data.table::fread(cmd = paste("zcat -f", commandArgs(TRUE), "| grep -v '^#'"))
counts <- calcNormFactors(DGEList(as.matrix(table[, tail(names(table), 12), with = FALSE])))
tree <- pvclust(cpm(counts, log = TRUE), use.cor = "all.obs", parallel = {THREADS}L, quiet = TRUE)
pdf("peer.pdf"); plot(tree); invisible(dev.off())
design <- model.matrix(~relevel(factor(sub("_.*", "", colnames(counts))), "{ROOT}"))
fit <- glmQLFit(estimateDisp(counts, design), design)
changed <- sapply(2:4, function(column) decideTests(glmQLFTest(fit, coef = column))[, 1])
data.table::fwrite(as.data.frame(changed), "changed.csv")
"""


def timed(steps):
    """The seconds of all steps, and of each in words."""
    seconds = {name: run_process(command)[0] for name, command in steps.items()}
    return sum(seconds.values()), ", ".join(f"{name} {duration(seconds[name])}" for name in steps)


def ours(inputs, annotations=()):
    options = ["--overwrite", "-q"]
    ancestors = ["ancestors", "tree", "--root", ROOT, *annotations]
    steps = {
        "tree": [*EPIARBOR, "tree", *inputs, "-o", "tree", *options],
        "ancestors": [*EPIARBOR, *ancestors, "-o", "ancestors", *options],
    }
    return min(timed(steps) for _ in range(2))


def in_r(table):
    Path("peers.R").write_text(EDGER_AND_PVCLUST)
    return ["Rscript", "peers.R", table]


def table_row():
    table = BRAIN / "counts.tsv.gz"
    seconds, steps = ours([table, "--groups", BRAIN / "groups.tsv"])
    work = "The brain table, 162,018 by 12, to a tested tree and its changes"
    return Row(work, seconds, "edgeR and pvclust", run_process(in_r(table))[0], 75, steps)


def read_starts(rng, regions, counts, lengths):
    """For each chromosome. A third are in the regions, in proportion to their counts."""
    in_regions = rng.multinomial(RECORDS // 3, counts / counts.sum())
    starts, ends = regions["start"].to_numpy(), regions["end"].to_numpy()
    for name, length in lengths.items():
        rows = np.repeat(np.arange(len(starts)), in_regions * (regions["chrom"] == name).to_numpy())
        elsewhere = (RECORDS - RECORDS // 3) * length // sum(lengths.values())
        yield np.r_[rng.integers(starts[rows], ends[rows]), rng.integers(0, length - 99, elsewhere)]


def write_study(rng):
    brain, lengths = counts_of(BRAIN), dict(GENOMES["hg38"].lengths)
    brain = brain.where(brain.regions["chrom"].is_in(list(lengths)).to_numpy())
    regions = brain.regions.cast({"chrom": pl.String})
    regions.write_csv("peaks.bed", separator="\t", include_header=False)
    write_saf(regions)
    write_random_genome(rng, lengths, "genome.fa")
    subprocess.run(["samtools", "faidx", "genome.fa"], check=True)
    jaspar_file(Path())
    for name, counts in zip(brain.names, brain.to_numpy().astype(float), strict=True):
        write_bam(rng, f"{name}.bam", lengths, read_starts(rng, regions, counts, lengths))
    sheet = brain.samples.select("sample", "cell_type", path=pl.col("sample") + ".bam")
    sheet.write_csv("samples.tsv", separator="\t")


def reads_row():
    if not Path("samples.tsv").exists():
        write_study(np.random.default_rng(0))
    motifs = ["--sequence", "genome.fa", "--motifs", "jaspar.txt"]
    seconds, steps = ours(["samples.tsv", "--regions", "peaks.bed"], motifs)
    peers = {
        "featureCounts": ["sh", "-c", f"{FEATURE_COUNTS} *.bam 2> peer.log"],
        "edgeR and pvclust": in_r("peer.tsv"),
        "motifs": [sys.executable, Path(__file__).with_name("motifs_peer.py"), THREADS],
    }
    peer, their_steps = timed(peers)
    work = "12 BAM files of 20 million reads to a tested tree, changes and motifs"
    names = "featureCounts, edgeR, pvclust and lightmotif"
    return Row(work, seconds, names, peer, 5, f"{steps}; against {their_steps}")


def rows(folder=None, *chosen):
    with tempfile.TemporaryDirectory() as temporary, chdir(folder or temporary):
        for name, row in (("table", table_row), ("reads", reads_row)):
            if name in chosen or not chosen:
                yield row()


if __name__ == "__main__":
    print_table(rows(*sys.argv[1:]))
