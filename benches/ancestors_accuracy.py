"""How well the changes of simulated differentiation are recovered, on the true lineage.

Usage: ancestors_accuracy.py [trees]
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np

import epiarbor as ea
from epiarbor.io.trees.newick import format_newick
from epiarbor.simulate.differentiation import simulate_differentiation

PLACE = ["chrom", "start", "end"]


def true_lineage(tree):
    """The simulated tree hangs each sampled ancestor from its node, by a branch of length 0."""
    root = tree.to_nodes()[-1]
    for node in root.walk():
        own = [child for child in node.children if child.length == 0]
        if own:
            node.name = own[0].name
            node.children.remove(own[0])
    return format_newick(root)


def scored(data, has_strengths):
    """The changes that are listed, that are right, and that are there."""
    matrix = data.matrix() if has_strengths else replace(data.matrix(), ranked_by=None)
    tree = data.tree
    result = ea.infer_ancestors(ea.infer_tree(matrix, bootstrap=0), lineage=true_lineage(tree))
    clades = [{tree.names[leaf] for leaf in tree.leaves_under(n)} for n in range(tree.root + 1)]
    true = {
        name: next(node for node, clade in enumerate(clades) if clade >= set(members.split(", ")))
        for name, members in result.tables["nodes"]["node", "members"].rows()
    }
    changes = result.tables["changes"].join(data.regions.with_row_index(), PLACE)
    nodes, regions = np.array([true[name] for name in changes["node"]], int), changes["index"]
    is_gain = (changes["direction"] == "gained").to_numpy()
    after, before = data.states[nodes, regions], data.states[tree.parents[nodes], regions]
    right = ((after == is_gain) & (before != is_gain)).sum()
    return changes.height, right, (data.states != data.states[tree.parents])[:-1].sum()


def main(trees=3):
    print("| Simulation | Libraries | Input | False at 5% FDR | True changes listed |")
    print("|---|--:|---|--:|--:|")
    for generator, replicates, ranks in product(("markov", "programs"), (2, 1), (True, False)):
        options = {"regions": 30_000, "replicates": replicates, "generator": generator}
        studies = [simulate_differentiation(**options, seed=1000 + seed) for seed in range(trees)]
        listed, right, true = np.sum([scored(data, ranks) for data in studies], axis=0)
        cells = f"{'ranks' if ranks else 'calls'} | {1 - right / listed:.1%} | {right / true:.0%}"
        print(f"| {generator} | {replicates} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
