"""Parsimony against phangorn, and minimum evolution against scikit-bio and ape."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from skbio import DistanceMatrix
from skbio.tree import bme, nni

import epiarbor as ea
from epiarbor.simulate.differentiation import simulate_differentiation
from harness import DATA, Row, best_time, print_table
from simulated import random_tree

# Neither reading the data nor phangorn's compression of it to patterns is timed.
PHANGORN = """
suppressMessages(library(phangorn)); set.seed(0); names <- readLines('names.txt')
m <- matrix(readBin('cells', 'integer', 1e9, size=1), length(names), byrow=TRUE)
rownames(m) <- names; d <- phyDat(m, type='USER', levels=0:1); start <- read.tree('start.nwk')
seconds <- min(replicate({repeats}, system.time(tree <<- {call})[['elapsed']]))
cat(seconds, min(parsimony(tree, d)))
"""
APE = """
library(ape); names <- readLines('names.txt'); n <- length(names)
d <- as.dist(matrix(readBin('cells', 'double', n * n), n, dimnames=list(names, names)))
cat(system.time(tree <- fastme.bal(d, nni=TRUE, spr=TRUE))[['elapsed']], write.tree(tree))
"""


def run_r(script, names, cells, start=""):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "names.txt").write_text("\n".join(names) + "\n")
        Path(folder, "start.nwk").write_text(start + "\n")
        cells.tofile(Path(folder, "cells"))
        output = subprocess.check_output(["Rscript", "-e", script], cwd=folder, text=True)
    seconds, answer = output.split()[-2:]
    return float(seconds), answer


def parsimony_row(work, matrix, rounds):
    start = ea.neighbor_joining(ea.distances(matrix))
    ours, tree = best_time(lambda: ea.parsimony_tree(matrix, ratchet=rounds, start=start))
    call = "optim.parsimony(start, d, rearrangements='SPR', trace=0)"
    if rounds:
        call = f"pratchet(d, start, minit={rounds}, maxit={rounds}, k={rounds}, trace=0)"
    script = PHANGORN.format(call=call, repeats=1 if rounds else 2)
    peer, theirs = run_r(script, matrix.names, matrix.to_numpy(), start.to_newick())
    note = f"score {ea.parsimony_score(tree, matrix):,} against {int(float(theirs)):,}"
    return Row(work, ours, f"phangorn {call.split('(')[0]}", peer, 10 if rounds else 3, note)


def balanced_length(tree, names, values):
    tree = tree.unrooted()
    rows = [names.index(name) for name in tree.names]
    steps = ea.Tree.from_arrays(tree.names, tree.parents, np.ones(len(tree.parents))).path_lengths()
    return (values[np.ix_(rows, rows)] * 0.5**steps).sum()


def scikit_bio_tree(distances):
    return nni(bme(distances), distances, balanced=True)


def evolution_rows():
    for kind, inner_scale, noise in (("tree-like", 1.0, 0.3), ("near-star", 0.01, 0.02)):
        truth = random_tree(1000, seed=1, inner_scale=inner_scale)
        errors = np.triu(np.random.default_rng(0).normal(0, noise, (1000, 1000)), 1)
        names, values = truth.names, np.abs(truth.path_lengths() + errors + errors.T)
        ours, tree = best_time(partial(ea.minimum_evolution, values, names), 5)
        peers = {
            "scikit-bio bme, nni": best_time(
                partial(scikit_bio_tree, DistanceMatrix(values, names))
            ),
            "ape fastme.bal": run_r(APE, names, values),
        }
        for name, (peer, theirs) in peers.items():
            trees = (tree, ea.Tree.from_newick(str(theirs)))
            lengths = [balanced_length(each, names, values) for each in trees]
            note = "length {:.3f} against {:.3f}".format(*lengths)
            if "nni" in name:
                note += "; the peer makes no SPR moves"
            yield Row(f"Minimum evolution, 1,000 leaves, {kind}", ours, name, peer, 2, note)


def rows(ratchet=True):
    yield from evolution_rows()
    simulated = simulate_differentiation(
        71, 350_000, sampled_ancestors=0, replicates=1, generator="programs"
    ).matrix()
    simulated = simulated.where(np.arange(simulated.n_regions) < 300_000)
    roadmap = ea.overlap_matrix(ea.read_peaks(DATA / "peaks/roadmap/samples.H3K4me3.tsv"))
    yield parsimony_row(f"SPR from NJ, 72 x {simulated.n_regions:,}", simulated, 0)
    yield parsimony_row("SPR from NJ, Roadmap H3K4me3", roadmap, 0)
    if ratchet:
        sixth = simulated.where(np.arange(simulated.n_regions) < 50_000)
        yield parsimony_row("Ratchet, 100 rounds, 72 x 50,000", sixth, 100)


if __name__ == "__main__":
    print_table(rows(ratchet="--no-ratchet" not in sys.argv))
