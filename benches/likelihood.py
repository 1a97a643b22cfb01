"""The likelihood search against IQ-TREE's -fast mode, on two threads.

Both run as processes on the same matrix, so times include start-up and reading it. IQ-TREE needs
minutes for the simulated matrix; --roadmap leaves that one out.
"""

import pickle
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import epiarbor as ea
from epiarbor.simulate.differentiation import simulate_differentiation
from harness import DATA, Row, print_table, run_process

OURS = """
import pickle, sys, epiarbor as ea
matrix, noise = pickle.load(open(sys.argv[1], 'rb')), sys.argv[2] == 'noise'
print(ea.likelihood_tree(matrix, noise=noise, conditioned=noise, threads=2).log_likelihood)
"""


def compared(work, matrix):
    with tempfile.TemporaryDirectory() as folder:
        fasta, pickled = Path(folder, "matrix.fa"), Path(folder, "matrix.pickle")
        pickled.write_bytes(pickle.dumps(matrix.ranked()))
        with fasta.open("wb") as file:
            for row, name in enumerate(matrix.names):
                digits = matrix.row(row).view(np.uint8) + ord("0")
                file.write(b">%s\n%s\n" % (name.encode(), digits.tobytes()))
        plain, noisy = (
            run_process([sys.executable, "-c", OURS, pickled, model])
            for model in ("plain", "noise")
        )
        options = ["-st", "BIN", "-m", "GTR2+FO+G4", "-fast", "-T", 2, "-seed", 1, "-quiet"]
        peer, peer_memory, _ = run_process(["iqtree2", "-s", fasta, *options])
        report = Path(folder, "matrix.fa.iqtree").read_text()
    theirs = float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])
    note = (
        f"log-likelihood {float(plain[2]):,.1f} against {theirs:,.1f}; "
        f"{plain[1]:.0f} MB against {peer_memory:.0f}"
    )
    yield Row(f"{work}, the same model", plain[0], "IQ-TREE -fast", peer, 2, note)
    note = f"IQ-TREE has no such model; {noisy[1]:.0f} MB"
    yield Row(f"{work}, with noise", noisy[0], note=note)


def rows(simulated=True):
    roadmap = ea.read_peaks(DATA / "peaks/roadmap/samples.H3K4me3.tsv")
    yield from compared("Roadmap H3K4me3", ea.overlap_matrix(roadmap))
    if simulated:
        data = simulate_differentiation(35, 350_000, sampled_ancestors=0, generator="programs")
        matrix = data.matrix()
        matrix = matrix.where(np.arange(matrix.n_regions) < 300_000)
        yield from compared(f"Simulated, 72 x {matrix.n_regions:,}", matrix)


if __name__ == "__main__":
    print_table(rows(simulated="--roadmap" not in sys.argv))
