"""1,000 block-bootstrap trees, against a NumPy and scikit-bio script of the same method."""

import numpy as np

import epiarbor as ea
from harness import DATA, Row, best_time, print_table
from simulated import random_tree, simulated_matrix
from tree_peer import REPLICATES, bootstrapped


def matrices():
    peaks = ea.read_peaks(DATA / "peaks" / "roadmap" / "samples.H3K4me3.tsv")
    yield "Roadmap", ea.overlap_matrix(peaks)
    yield "simulated", simulated_matrix(random_tree(72, 0, 0.01), 300_000, 0.1)


def rows():
    for name, matrix in matrices():
        present, names = matrix.to_numpy(), matrix.names
        ours, tree = best_time(lambda m=matrix: ea.bootstrap(m, REPLICATES, depth="raw"), 5)
        peer, (_, supports) = best_time(lambda p=present, n=names: bootstrapped(p, n))
        gaps = [
            abs(tree.supports[node] - supports[frozenset(tree.names_in(mask))])
            for node, mask in tree.split_masks().items()
        ]
        assert np.mean(gaps) < 1
        work = f"{REPLICATES:,} bootstrap trees, {len(names)} x {matrix.n_regions:,}, {name}"
        note = f"the same blocks and draws; supports differ by {max(gaps):.1f} points at most"
        yield Row(work, ours, "NumPy and scikit-bio", peer, 2, note)


if __name__ == "__main__":
    print_table(rows())
