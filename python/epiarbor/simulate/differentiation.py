"""Simulated differentiation: a tree of cell types, some of them ancestors, and noisy libraries."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peak_reading import read_peaks
from epiarbor.data.peak_regions import overlap_matrix
from epiarbor.data.peaks import Peaks
from epiarbor.io.sheets import sample_table
from epiarbor.io.trees.newick import Node
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Bools, Floats

ROOT = "stem"
_CHROMOSOMES, _SPACING, _WIDTH = 4, 2000, 600


@dataclass(frozen=True)
class Differentiation:
    """Simulated peaks, and the truth behind them."""

    peaks: Peaks
    tree: Tree
    """Rooted. An ancestor that was sampled is a leaf with a branch of length 0."""
    states: Bools
    """By node of the tree, the regions that it truly has."""
    regions: pl.DataFrame
    ancestors: frozenset[str]
    """The sampled cell types at inner nodes, the root aside."""

    def matrix(self) -> PeakMatrix:
        return overlap_matrix(self.peaks)


def simulate_differentiation(
    terminal_types: int = 10,
    regions: int = 20_000,
    *,
    sampled_ancestors: float = 0.4,
    stages: int = 0,
    replicates: int = 2,
    depth_ratio: float = 3.0,
    generator: Literal["markov", "programs"] = "markov",
    seed: int = 0,
) -> Differentiation:
    """Differentiates the cell type `stem`, and sequences it and its descendants.

    `stages` sampled stages follow the stem in a row, so one terminal type ends a series.
    `markov` redraws each region at a gamma-distributed rate. `programs` breaks the likelihood
    model's assumptions: a branch switches runs of neighbouring regions, favours gains or losses,
    gains weak peaks more than strong ones, and lets strengths drift. Either way a library keeps
    its strongest peaks, down to `1 / depth_ratio` of them, and calls some weak false ones.
    """
    random = np.random.default_rng(seed)
    tree, ancestors = _lineage(terminal_types, sampled_ancestors, stages, random)
    evolve = _markov if generator == "markov" else _programs
    states, strengths = evolve(tree, regions, random)
    index = pl.int_range(regions)
    start = index % -(-regions // _CHROMOSOMES) * _SPACING
    places = pl.select(
        chrom=pl.format("chr{}", index // -(-regions // _CHROMOSOMES) + 1),
        start=start,
        end=start + _WIDTH,
    )
    rows = [
        (f"{name}_{replicate}", name, str(replicate))
        for name in tree.names
        for replicate in range(1, replicates + 1)
    ]
    depths = random.permutation(np.geomspace(1 / depth_ratio, 1, len(rows)))
    peaks = {}
    for (sample, name, _), depth in zip(rows, depths, strict=True):
        leaf = tree.names.index(name)
        called, scores = _sequence(states[leaf], strengths[leaf], depth, random)
        peaks[sample] = places.with_columns(pvalue=10 * depth * np.exp(scores)).filter(called)
    names, cell_types, numbers = zip(*rows, strict=True)
    samples = sample_table(names, cell_type=cell_types, replicate=numbers)
    libraries = replace(read_peaks(peaks), samples=samples)
    return Differentiation(libraries, tree, states, places, ancestors)


def _lineage(
    terminal_types: int, sampled: float, stages: int, random: np.random.Generator
) -> tuple[Tree, frozenset[str]]:
    def branch(name: str = "") -> Node:
        return Node(name, float(np.exp(random.uniform(np.log(0.02), np.log(0.12)))))

    tips, inner = [branch()], []
    root = Node("", 0.0, children=[Node(ROOT, 0.0), tips[0]])
    while len(tips) < terminal_types:
        inner.append(tips.pop(random.integers(len(tips))))
        inner[-1].children = [branch(), branch()]
        tips += inner[-1].children
    for number, tip in enumerate(tips, 1):
        # Some ancestors are a stage on the way to one cell type, and no fork.
        if random.random() < sampled / 3:
            tip.children = [branch(f"type{number:02}")]
            inner.append(tip)
        else:
            tip.name = f"type{number:02}"
    for _ in range(stages):
        inner.append(branch())
        inner[-1].children, root.children[1] = [root.children[1]], inner[-1]
    ancestors: list[str] = []
    for node in inner:
        if len(node.children) == 1 or random.random() < sampled:
            ancestors.append(f"progenitor{len(ancestors) + 1:02}")
            node.children.append(Node(ancestors[-1], 0.0))
    return Tree.from_nodes(root), frozenset(ancestors)


def _markov(tree: Tree, regions: int, random: np.random.Generator) -> tuple[Bools, Floats]:
    rates, presence = random.gamma(0.7, 1 / 0.7, regions), 0.4
    states = np.empty((len(tree.parents), regions), bool)
    states[-1] = random.random(regions) < presence
    for node in reversed(range(tree.root)):
        redrawn = random.random(regions) > np.exp(-rates * tree.lengths[node])
        drawn = random.random(regions) < presence
        states[node] = np.where(redrawn, drawn, states[tree.parents[node]])
    return states, np.broadcast_to(random.normal(size=regions), states.shape)


def _programs(tree: Tree, regions: int, random: np.random.Generator) -> tuple[Bools, Floats]:
    run = np.cumsum(random.random(regions) < 0.4)
    runs = int(run[-1]) + 1
    constant = (random.random(runs) < 0.15)[run]
    pliancy = random.lognormal(0, 0.8, runs)
    pliancy /= pliancy.mean()
    states = np.empty((len(tree.parents), regions), bool)
    strengths = np.empty(states.shape, np.float64)
    states[-1] = constant | (random.random(runs) < 0.25)[run]
    strengths[-1] = random.normal(size=regions) * 0.9 + 0.8 * constant
    for node in reversed(range(tree.root)):
        parent, length = tree.parents[node], tree.lengths[node]
        bias = random.uniform(0.5, 2)
        rates = np.where(states[parent], 0.8 / bias, 0.3 * bias) * pliancy[run]
        switched = (random.random(runs)[run] < length * rates) & (random.random(regions) < 0.9)
        states[node] = states[parent] ^ (switched & ~constant)
        strengths[node] = strengths[parent] + random.normal(size=regions) * 0.5 * np.sqrt(length)
    return states, strengths


def _sequence(
    present: Bools, strengths: Floats, depth: float, random: np.random.Generator
) -> tuple[Bools, Floats]:
    """The regions that a library calls, and their log-strengths."""
    scores = strengths + random.normal(size=len(present)) * 0.3
    threshold = np.quantile(scores[present], 1 - 0.95 * depth)
    called = (
        present & (scores > threshold) & (random.random(len(present)) > random.uniform(0, 0.01))
    )
    false_share = random.uniform(0.01, 0.06) * called.sum() / (~present).sum()
    false = ~present & (random.random(len(present)) < false_share)
    scores[false] = threshold + random.exponential(0.15, false.sum())
    return called | false, scores
