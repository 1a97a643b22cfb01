"""Each command, with its report, at a tenth of its usual size, at that size, and at ten times it.

The inputs are simulated. The usual size is 50,000 regions in 30 libraries, 54,000 bins in 8 tracks,
or a million fragments.
"""

import resource
import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.io.sheets import sample_table
from epiarbor.simulate.annotations import simulate_annotations
from epiarbor.simulate.demo_inputs import write_count_table, write_peak_files, write_track_files
from epiarbor.simulate.differentiation import ROOT, simulate_differentiation
from epiarbor.simulate.tracks import simulate_tracks
from harness import Row, print_table, run_process
from reading import write_fragments
from simulated import write_random_genome

SCALES = (0.1, 1, 10)
MOTIFS, MOTIF_LENGTH = 100, 10


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost_of(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, megabytes, _ = run_process([sys.executable, "-m", "epiarbor", *arguments, "-q"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(seconds, used, megabytes)


def write_genome(regions, random):
    """Random sequence under the regions, and random motifs."""
    lengths = dict(regions.group_by("chrom").agg(pl.max("end")).rows())
    write_random_genome(random, lengths, "genome.fa")
    with open("motifs.jaspar", "w") as motifs:
        for number in range(MOTIFS):
            counts = (100 * random.dirichlet([0.2] * 4, MOTIF_LENGTH)).astype(int).T
            print(f">M{number} factor{number}", file=motifs)
            for base, row in zip("ACGT", counts, strict=True):
                print(base, "[", *row, "]", file=motifs)


def replicated(simulated, random):
    """The tracks, each twice with noise of its own, in groups that are their names."""
    tracks = simulated.tracks
    values = np.repeat(tracks.values, 2, axis=1)
    values += random.normal(0, 0.1, values.shape)
    groups = np.repeat(tracks.names, 2).tolist()
    names = [f"{group}_{'ab'[place % 2]}" for place, group in enumerate(groups)]
    samples = sample_table(names, group=groups)
    return replace(simulated, tracks=replace(tracks, values=values, samples=samples))


def tree_commands(scale, random):
    simulated = simulate_differentiation(10, int(50_000 * scale))
    sheet = write_peak_files(simulated, Path("peaks"))
    table, groups = write_count_table(simulated, Path("counts"), 0)
    Path("new.narrowPeak").write_bytes(min(sheet.parent.glob("*.narrowPeak")).read_bytes())
    write_genome(simulated.regions, random)
    yield "tree", [sheet]
    yield "tree of counts", [table, "--groups", groups]
    yield "compare", ["tree", "tree of counts"]
    yield "ancestors", ["tree", "--root", ROOT]
    motifs = ["--sequence", "genome.fa", "--motifs", "motifs.jaspar"]
    yield "ancestors with motifs", ["tree", "--root", ROOT, *motifs]
    yield "place", ["tree", "new.narrowPeak"]
    write_fragments(random, int(1_000_000 * scale))
    cells = ["--cells", "cells.tsv", "--group-by", "type", "--regions", "peaks.bed"]
    yield "tree of fragments", ["fragments.tsv", *cells]


def timing_commands(scale, random):
    bins = ["--bin", int(50_000 / scale)]
    simulated = simulate_tracks(int(54_000 * scale), 4, bin_size=bins[1])
    sheet = write_track_files(replicated(simulated, random), Path("tracks"))
    first, *_, last = simulated.tracks.names
    Path("new.bedGraph").write_bytes(min(sheet.parent.glob("*.bedGraph")).read_bytes())
    yield "states", [sheet, *bins]
    yield "switches", [sheet, *bins, "--between", first, last]
    yield "decode", ["states", sheet]
    yield "compare of states", ["states", "states"]
    yield "place of timing", ["states", "new.bedGraph"]
    files = simulate_annotations(Path("states"), int(6000 * scale)).write(Path("annotations"))
    genes = ["--genes", files["genes"], "--expression", files["expression"]]
    yield (
        "annotate",
        ["states", "--regions", files["lads"], *genes, "--gene-sets", files["gene_sets"]],
    )
    yield "score", ["states", files["lads"]]


def costs_at(scale):
    random, costs = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for commands in (tree_commands, timing_commands):
            for name, arguments in commands(scale, random):
                command = (name.split()[0], *arguments, "-o", name, "--overwrite")
                # The differences of small runs would be lost in the noise of a single one.
                runs = [cost_of(*command) for _ in range(3)]
                costs[name] = min(runs, key=lambda cost: cost.cpu_seconds)
    return costs


def rows():
    small, usual, large = (costs_at(scale) for scale in SCALES)
    for name, cost in large.items():
        # Start-up cancels in the differences.
        first = usual[name].cpu_seconds - small[name].cpu_seconds
        second = cost.cpu_seconds - usual[name].cpu_seconds
        note = (
            f"{usual[name].seconds:.2f} s at the usual size; CPU time {first:+.2f} s from a tenth "
            f"to that, then {second:+.2f} s (linear: {10 * first:+.1f}); {cost.megabytes:,.0f} MB"
        )
        command, _, kind = name.partition(" ")
        yield Row(f"`{command}` {kind}".strip() + ", tenfold", cost.seconds, note=note)


if __name__ == "__main__":
    print_table(rows())
