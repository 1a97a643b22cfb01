"""Neighbour joining against anjl."""

import anjl
import numpy as np
from skbio import DistanceMatrix
from skbio.tree import nj

import epiarbor as ea
from harness import Row, best_time, print_table
from simulated import random_tree

KINDS = {"tree-like": 1.0, "near-star": 0.002}


def simulated_distances(leaves, inner_scale):
    tree = random_tree(leaves, seed=leaves, inner_scale=inner_scale)
    noise = np.triu(np.random.default_rng(0).normal(0, 0.02, (leaves, leaves)), 1)
    return tree.names, tree.path_lengths() + noise + noise.T


def rows():
    for leaves in (72, 1000, 4000, 10_000):
        for kind, inner_scale in KINDS.items():
            names, values = simulated_distances(leaves, inner_scale)
            single, repeats = values.astype(np.float32), max(2, 10_000 // leaves)
            ours, tree = best_time(lambda: ea.neighbor_joining(values, names), repeats)  # noqa: B023
            peer = min(
                best_time(lambda: anjl.dynamic_nj(single, parallel=parallel), repeats)[0]  # noqa: B023
                for parallel in (True, False)
            )
            # Single precision changes splits, so anjl can only confirm the total length.
            joins = anjl.dynamic_nj(single, disallow_negative_distances=True)
            assert np.isclose(joins[:, 2:4].sum(), tree.lengths.sum(), rtol=0.01)
            if leaves <= 1000:
                exact = ea.Tree.from_newick(str(nj(DistanceMatrix(values, names, validate=False))))
                assert exact.splits() == tree.splits()
            work, target = f"NJ, {leaves:,} leaves, {kind}", 2 if leaves > 72 else 1
            yield Row(work, ours, "anjl, in single precision", peer, target)


if __name__ == "__main__":
    print_table(rows())
