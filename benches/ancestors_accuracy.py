"""How well simulated differentiation is recovered: tree, lifting, reconstruction and placement.

Usage: ancestors_accuracy.py [trees] [replicates]
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import epiarbor as ea
from epiarbor.commands.ancestors.ancestry import found_ancestry
from epiarbor.commands.ancestors.nodes import tree_of_nodes
from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.data.matrix import matrix_on, unpack_row
from epiarbor.phylo.methods.parsimony import fitch_history
from epiarbor.phylo.placement import Reference
from epiarbor.phylo.rooting import Root
from epiarbor.simulate.differentiation import ROOT, simulate_differentiation

REGIONS = 60_000


def clades(tree, cell_type=lambda name: name):
    """By node, the cell types at or below it."""
    below = [{cell_type(name)} for name in tree.names]
    below += [set() for _ in tree.parents[len(below) :]]
    for node, parent in enumerate(tree.parents[:-1]):
        below[parent] |= below[node]
    return [frozenset(each) for each in below]


def type_of(sample):
    return sample.rsplit("_", 1)[0]


def missed_splits(truth, tree):
    """The true splits that the tree lacks, and their number.

    Only first replicates count, because the likelihood model is told which libraries are twins.
    """
    tree = tree.pruned(f"{name}_1" for name in truth.names)
    true = [side for side in clades(truth)[:-1] if 1 < len(side) < len(truth.names) - 1]
    return sum(tree.branch_to(f"{name}_1" for name in side) is None for side in true), len(true)


def true_nodes(data, ancestry):
    """For each row of the result's nodes, the true common ancestor of its cell types, and
    whether that has no others."""
    tree, below = tree_of_nodes(ancestry.nodes), {}
    for node in tree.to_nodes():
        own = {node.name} & set(data.tree.names)
        below[node.name] = frozenset(own.union(*(below[child.name] for child in node.children)))
    true, found = clades(data.tree), [below[name] for name in ancestry.nodes["node"]]
    nodes = [next(node for node, clade in enumerate(true) if clade >= each) for each in found]
    return nodes, [true[node] == each for node, each in zip(nodes, found, strict=True)]


def score_history(data, matrix, ancestry, tree, tally):
    keys = ["chrom", "start"]
    places = data.regions.with_row_index().with_columns(pl.col("chrom").cast(pl.String))
    regions = matrix.regions.with_columns(pl.col("chrom").cast(pl.String))
    states = data.states[:, regions.join(places, keys, maintain_order="left")["index"]]
    (truth, is_exact), names = true_nodes(data, ancestry), ancestry.nodes["node"].to_list()

    # Fitch gets the same tree, and both are scored at the inner nodes that both have.
    rooted = tree.rooted([name for name in tree.names if type_of(name) == ROOT])
    fitch = unpack_row(fitch_history(rooted, matrix)[0], states.shape[1])
    fitch_nodes, true_clades = (
        {c: n for n, c in enumerate(clades(rooted, type_of))},
        clades(data.tree),
    )
    for row, node in enumerate(truth):
        if row and is_exact[row] and len(true_clades[node]) > 1:
            tally["errors"] += ((ancestry.presence[row] > 50) != states[node]).sum()
            tally["fitch errors"] += (fitch[fitch_nodes[true_clades[node]]] != states[node]).sum()

    for (row,), changes in ancestry.changes.group_by("node"):
        node, parent = truth[row], truth[names.index(ancestry.nodes["parent"][row])]
        tally["reported"] += changes.height
        regions, gained = changes["region"].to_numpy(), changes["is_gain"].to_numpy()
        right = (states[node, regions] == gained) & (states[parent, regions] != gained)
        tally["right changes"] += right.sum()
    tally["true changes"] += (states != states[data.tree.parents])[:-1].sum()
    for kind, exact in zip(ancestry.nodes["kind"], is_exact, strict=True):
        tally["supported"] += kind == "supported"
        tally["supported and true"] += kind == "supported" and exact


def score_placement(data, tree, left_out, tally):
    """Leaves out whole cell types or one replicate, and places a library of each again."""
    kept = [name for name in tree.names if name not in left_out]
    matrix = ea.overlap_matrix(data.peaks.select(kept))
    reference = Reference.of(tree.pruned(kept), matrix)
    queries = matrix_on(data.peaks.select(left_out), matrix.chromosomes, matrix.spans)
    types, paths = (
        set(reference.tree.names),
        ea.Tree.from_arrays(data.tree.names, data.tree.parents, (data.tree.lengths > 0) * 1.0),
    )
    for sample, node in reference.place(queries, 0)["sample", "node"].rows():
        tally["placed"] += 1
        tally["placed well"] += is_near(reference.tree, node, paths, type_of(sample), types)


def is_near(tree, node, truth, cell_type, types):
    """Whether a branch is the true one of a cell type, or shares a node with it."""
    leaf = truth.names.index(cell_type)
    true_clades = clades(truth)
    while not (side := true_clades[leaf] & types):
        leaf = truth.parents[leaf]
    right = tree.branch_to(side) if side != types else tree.branch_to([ROOT])
    return right is not None and bool({node, tree.parents[node]} & {right, tree.parents[right]})


def analysed(data, has_strengths=True):
    matrix = data.matrix() if has_strengths else replace(data.matrix(), ranked_by=None)
    saved = replace(open_tree(ea.infer_tree(matrix, bootstrap=100)), matrix=matrix)
    ancestry = found_ancestry(saved, Root.named(ROOT, matrix.samples), 0.05)
    return matrix, saved.tree, ancestry, set(ancestry.nodes.filter(kind="lifted")["node"])


def run_on_calls(generator, seeds, replicates):
    """The changes alone, from peaks without strengths."""
    tally = Counter()
    for seed in seeds:
        options = {"regions": REGIONS, "replicates": replicates, "generator": generator}
        data = simulate_differentiation(**options, seed=seed)
        matrix, tree, ancestry, _ = analysed(data, has_strengths=False)
        score_history(data, matrix, ancestry, tree, tally)
    return Counter({f"{key} of calls": count for key, count in tally.items()})


def run(generator, seeds, replicates):
    tally = Counter()
    for seed in seeds:
        simulate = partial(
            simulate_differentiation,
            regions=REGIONS,
            replicates=replicates,
            generator=generator,
            seed=seed,
        )
        series = simulate(1, sampled_ancestors=0, stages=2 + seed % 3)
        lifted = analysed(series)[-1]
        tally.update({"stages": len(series.ancestors), "series lifted": len(lifted)})
        tally["stages lifted"] += len(lifted & series.ancestors)
        for sampled in (0.4, 0.0):
            data = simulate(sampled_ancestors=sampled)
            matrix, tree, ancestry, lifted = analysed(data)
            if not sampled:
                tally.update({"terminal": len(data.tree.names) - 1, "lifted in error": len(lifted)})
                continue
            tally.update({"lifted": len(lifted), "ancestors": len(data.ancestors)})
            tally["lifted well"] += len(lifted & data.ancestors)
            missed, splits = missed_splits(data.tree, tree)
            tally.update({"missed": missed, "splits": splits})
            tally["paper missed"] += missed_splits(
                data.tree, ea.neighbor_joining(ea.distances(matrix))
            )[0]
            score_history(data, matrix, ancestry, tree, tally)
            random = np.random.default_rng(seed)
            whole, half = random.permutation(sorted(set(data.tree.names) - {ROOT}))[:2]
            left_out = [
                name for name in tree.names if type_of(name) == whole or name == f"{half}_2"
            ]
            score_placement(data, tree, left_out, tally)
    return tally


MEASURES = [
    ("Splits missed, the default tree", "missed", "splits", "half the next row"),
    ("Splits missed, the paper's method", "paper missed", "splits", ""),
    ("Lifting, precision", "lifted well", "lifted", "90%"),
    ("Lifting, recall", "lifted well", "ancestors", "90%"),
    ("Series of 4-6 stages, precision", "stages lifted", "series lifted", "90%"),
    ("Series of 4-6 stages, recall", "stages lifted", "stages", "90%"),
    ("Lifted where no ancestor was sampled", "lifted in error", "terminal", "next to none"),
    ("Supported ancestors that are true", "supported and true", "supported", ""),
    ("Reconstruction errors, as a share of Fitch's", "errors", "fitch errors", "50% at most"),
    ("Changes reported at 5% FDR that are true", "right changes", "reported", "95%"),
    ("True changes reported", "right changes", "true changes", "50% and 42%"),
    ("Without strengths: reported and true", "right changes of calls", "reported of calls", "95%"),
    ("Without strengths: true and reported", "right changes of calls", "true changes of calls", ""),
    ("Placed on the right branch or next to it", "placed well", "placed", "95%"),
]


def main(trees=5, replicates=2):
    seeds = range(1000, 1000 + trees)
    tallies = [
        run(generator, seeds, replicates) + run_on_calls(generator, seeds, replicates)
        for generator in ("markov", "programs")
    ]
    print("| Measure | Markov | Programs | Target |\n|---|--:|--:|---|")
    for title, part, whole, target in MEASURES:
        cells = [f"{t[part] / max(t[whole], 1):.1%} of {t[whole]:,}" for t in tallies]
        print(f"| {title} | {' | '.join(cells)} | {target} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
