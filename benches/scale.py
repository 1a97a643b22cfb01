"""Time and peak memory on an atlas.

The inputs are simulated. They and the results take up to 9 GB of temporary files.
"""

import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

import epiarbor as ea
from epiarbor.runtime import progress
from harness import Row, print_table, run_process
from simulated import SimulatedPeaks, random_tree

ATLAS = SimulatedPeaks(2000, 50_000)
JOIN = f"""
import sys, time, numpy as np, epiarbor as ea
sys.path.append({str(Path(__file__).parent)!r})
from simulated import random_tree
values = np.load(sys.argv[1])
truth = random_tree(len(values), seed=0)
began = time.perf_counter()
tree = ea.neighbor_joining(values, truth.names)
print(time.perf_counter() - began)
assert set(tree.split_masks().values()) == set(truth.split_masks().values())
"""


def measure(*arguments):
    """The seconds and the peak GiB of a command."""
    seconds, megabytes, _ = run_process([sys.executable, "-m", "epiarbor", *arguments, "-q"])
    return seconds, megabytes * 1e6 / 2**30


def atlas_tree(sheet, libraries, *options):
    """The default command on the first libraries: its seconds, its GiB, and how right it is."""
    part = sheet.with_name(f"first{libraries}.tsv")
    pl.read_csv(sheet, separator="\t").head(libraries).write_csv(part, separator="\t")
    with tempfile.TemporaryDirectory() as output:
        seconds, peak = measure("tree", part, *options, "-o", output)
        found = ea.Tree.from_newick(Path(output, "tree.nwk").read_text())
    true = set(ATLAS.tree.pruned(found.names).split_masks().values())
    right = len(true.intersection(found.split_masks().values())) / len(true)
    return seconds, peak, f"{right:.1%} of the true splits"


def atlas_rows(sheet):
    for libraries, representation in ((720, "overlap"), (2000, "overlap"), (2000, "window")):
        seconds, peak, right = atlas_tree(sheet, libraries, "--representation", representation)
        work = f"`tree`, {libraries:,} libraries, {representation}"
        yield Row(work, seconds, note=f"{peak:.2f} GiB; {right}")
    yield step_row(sheet.with_name("first720.tsv"))


def step_row(sheet):
    """The processor time of each step, from which a cluster's is estimated."""
    marks = []

    def mark(title, done=0, total=None):
        marks.append((title, time.process_time()))

    with progress.listening(mark):
        regions = ea.infer_tree(sheet).summary["regions"]
    mark("")
    steps = Counter()
    for (title, began), (_, ended) in pairwise(marks):
        steps[title] += ended - began
    note = "; ".join(f"{title} {seconds:.1f} s" for title, seconds in steps.items())
    work = f"Processor time, {regions:,} regions"
    return Row(work, steps.total(), note=note)


def joining(leaves):
    with tempfile.TemporaryDirectory() as scratch:
        # Through a file, because making the distances takes more memory than joining them.
        file = Path(scratch, "distances.npy")
        np.save(file, random_tree(leaves, seed=0).path_lengths())
        _, megabytes, seconds = run_process([sys.executable, "-c", JOIN, file])
    return float(seconds), megabytes * 1e6 / 2**30


def joining_row():
    seconds, peak = joining(20_000)
    return Row("NJ, 20,000 leaves", seconds, note=f"{peak:.2f} GiB with the input")


def rows():
    yield joining_row()
    with tempfile.TemporaryDirectory() as scratch:
        yield from atlas_rows(ATLAS.write(Path(scratch)))


if __name__ == "__main__":
    print_table(rows())
