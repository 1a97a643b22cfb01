"""Whole commands on large simulated inputs, with default options, against an earlier release.

EPIARBOR_PREVIOUS names that release's `epiarbor`. A folder given as an argument keeps the inputs.
"""

import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import counts
import reading
from harness import Row, print_table, run_process
from simulated import SimulatedPeaks


def write_peaks(rng):
    SimulatedPeaks(100, 150_000).write(Path(), ".narrowPeak.gz")


WORK = {
    "100 gzipped files of 150,000 peaks": (write_peaks, "tree", "samples.tsv"),
    "500,000 by 200 counts": (reading.write_counts, "tree", "counts.tsv"),
    "a gzipped .h5ad of 100,000 cells": (
        counts.write_cells,
        "tree",
        "gzipped.h5ad",
        "--group-by=type",
    ),
    "40 tracks at 5 kb": (reading.write_tracks, "states", "track*.bedGraph", "--bin=5000"),
}


def rows(folder=None):
    if "EPIARBOR_PREVIOUS" not in os.environ:
        print("skipped the earlier release: set EPIARBOR_PREVIOUS", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as temporary, chdir(folder or temporary):
        for work, (write, command, pattern, *options) in WORK.items():
            if not any(Path().glob(pattern)):
                write(np.random.default_rng(0))
            words = [command, *sorted(Path().glob(pattern)), *options, "--overwrite", "-q"]
            ours, memory, _ = run_process(
                [sys.executable, "-m", "epiarbor", *words, "-o", "new"], 2
            )
            theirs, before, _ = run_process(
                [os.environ["EPIARBOR_PREVIOUS"], *words, "-o", "old"], 2
            )
            note = f"{memory:,.0f} MB against {before:,.0f}"
            yield Row(f"`{command}`, {work}", ours, "the earlier release", theirs, 2, note)


if __name__ == "__main__":
    print_table(rows(*sys.argv[1:]))
