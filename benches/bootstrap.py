"""1,000 block-bootstrap trees, against a NumPy and scikit-bio script of the same method."""

from collections import Counter
from itertools import pairwise

import numpy as np
from skbio import DistanceMatrix
from skbio.tree import nj

import epiarbor as ea
from harness import DATA, Row, best_time, print_table
from simulated import random_tree, simulated_matrix

REPLICATES, BLOCKS = 1000, 200


def joined(shared, names):
    ones = np.diag(shared)
    return nj(DistanceMatrix(ones + ones[:, None] - 2 * shared, names, validate=False))


def without_first(side, names):
    return frozenset(names) - side if min(names) in side else side


def bootstrapped(present, names):
    """The NJ tree of Hamming distances, and each split's support."""
    bounds = [present.shape[1] * block // BLOCKS for block in range(BLOCKS + 1)]
    blocks = (present[:, start:end].astype(np.float32) for start, end in pairwise(bounds))
    shared = np.array([block @ block.T for block in blocks], float)
    draws = np.random.default_rng(0).multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), REPLICATES)
    found = Counter()
    for resampled in np.tensordot(draws.astype(float), shared, 1):
        found.update(without_first(side, names) for side in joined(resampled, names).subsets())
    supports = Counter({side: 100 * count / REPLICATES for side, count in found.items()})
    return joined(shared.sum(axis=0), names), supports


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
