"""Timing switches against a script of the same method, and loess against R's."""

import shutil
import sys
import tempfile
from pathlib import Path

import epiarbor as ea
from epiarbor.timing.smoothing import smoothed
from harness import DATA, Row, best_time, print_table, run_process

FOLDER = DATA / "timing/human_50kb_hg19"
PEER = Path(__file__).with_name("switches_peer.py")
# As the Repli-seq protocol calls it (Marchal et al. 2018). Only the smoothing is timed.
R_LOESS = """
tracks <- read.delim(commandArgs(TRUE)[1])
parts <- split(tracks, tracks$chrom)
seconds <- system.time(for (part in parts) for (column in 4:ncol(part))
  suppressWarnings(loess(part[[column]] ~ part$start, span = 3e5 / diff(range(part$start)))))
cat(seconds[["elapsed"]])
"""


def rows():
    sheet = FOLDER / "samples.tsv"
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "ours"
        ours = [sys.executable, "-m", "epiarbor", "switches", sheet, "--between", "T2P", "H1650"]
        seconds, _, _ = run_process(
            [*ours, "-o", output, "--overwrite", "--no-report", "--quiet"], 3
        )
        theirs = [sys.executable, PEER, sheet, "T2P", "H1650", Path(scratch) / "theirs.tsv"]
        peer, _, count = run_process(theirs, 3)
        note = (
            f"{ea.load(output).switches.height:,} and {int(count):,} regions; the peer has the "
            "core of the method, and ours also checks the tracks and writes bigWig"
        )
        yield Row("Six profiles to switches", seconds, "pandas, SciPy", peer, 2, note)

        if shutil.which("Rscript"):
            raw = ea.read_tracks(FOLDER / "raw/samples.tsv")
            raw = raw.where((raw.bins["chrom"] != "chrY").to_numpy())
            table = Path(scratch) / "raw.tsv"
            raw.to_polars().write_csv(table, separator="\t")
            seconds, _ = best_time(lambda: smoothed(raw, 300_000))
            peer = float(run_process(["Rscript", "-e", R_LOESS, table])[2])
            note = "R takes its span as a share of the bins, interpolates, and uses one core"
            yield Row("Loess of six raw profiles", seconds, "R's loess", peer, 2, note)


if __name__ == "__main__":
    print_table(rows())
