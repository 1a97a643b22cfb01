"""Whole processes: each command with and without its report, and `tree` on unusual shapes."""

import sys
import tempfile
from pathlib import Path

import polars as pl

from harness import DATA, Row, duration, print_table, run_process
from simulated import SimulatedPeaks

SHEET = DATA / "peaks" / "roadmap" / "samples.H3K4me3.tsv"
TIMING = DATA / "timing" / "human_50kb_hg19" / "samples.tsv"
COUNTS = DATA / "lineages" / "erythroid_counts" / "counts.tsv.gz"
_START, _LENGTH = pl.col("start"), pl.col("end") - pl.col("start")
BROAD = {"end": _START + 100 * _LENGTH}
SCAFFOLDS = {
    "chrom": pl.format("scaffold_{}_{}", "chrom", _START // 250_000),
    "start": _START % 250_000,
    "end": _START % 250_000 + _LENGTH,
}
# Libraries, peaks, changed columns and options.
SHAPES = {
    "4 x 300 peaks": (4, 300, {}, []),
    "72 x 50,000 peaks": (72, 50_000, {}, []),
    "the same on 11,000 scaffolds": (72, 50_000, SCAFFOLDS, []),
    "500 x 3,000 peaks": (500, 3000, {}, []),
    "72 x 5,000 domains of 70 kb": (72, 5000, BROAD, []),
    "the same as windows of 200 bp": (72, 5000, BROAD, ["--representation", "window"]),
}


def timed(*arguments):
    seconds, megabytes, _ = run_process([sys.executable, *arguments], 2)
    return seconds, f"{megabytes:,.0f} MB"


def command(*arguments):
    with tempfile.TemporaryDirectory() as output:
        return timed("-m", "epiarbor", *arguments, "-o", output, "--overwrite", "-q")


def real_rows(folder):
    """Default commands on real data. Later ones read the folders of earlier ones."""
    for name, work, arguments in (
        ("tree", "23 Roadmap libraries", [SHEET]),
        ("tree", "counts of 12 stages", [COUNTS]),
        ("ancestors", "those 12 stages", [folder / "tree", "--root", "HSC"]),
        ("states", "six timing profiles", [TIMING, "--genome", "hg19"]),
        ("switches", "two of those lines", [TIMING, "--between", "A549", "H1650"]),
    ):
        run = ("-m", "epiarbor", name, *arguments, "-o", folder / name, "--overwrite", "-q")
        bare, _ = timed(*run, "--no-report")
        seconds, memory = timed(*run)
        note = f"{duration(bare)} without the report; {memory}"
        yield Row(f"`{name}`, {work}", seconds, note=note)


def rows():
    seconds, note = timed("-m", "epiarbor", "--help")
    yield Row("`epiarbor --help`", seconds, note=note)
    with tempfile.TemporaryDirectory() as folder:
        yield from real_rows(Path(folder))
    for name, (libraries, peaks, columns, options) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            for sample, frame in SimulatedPeaks(libraries, peaks).frames():
                path = Path(folder, f"{sample}.narrowPeak")
                frame.with_columns(**columns).write_csv(path, separator="\t", include_header=False)
            seconds, note = command("tree", *Path(folder).iterdir(), *options)
        yield Row(f"`tree`, {name}", seconds, note=note)
    seconds, note = command("demo")
    yield Row("`demo`", seconds, note=note)


if __name__ == "__main__":
    print_table(rows())
