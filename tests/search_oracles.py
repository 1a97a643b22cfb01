"""Slow and plain twins of the tree searches."""

import numpy as np

from epiarbor import Tree
from epiarbor.io.trees.newick import Node


def any_tree(names, seed, widest=2):
    """Joins random subtrees, up to `widest` at a time."""
    random = np.random.default_rng(seed)
    nodes = [Node(name, 1.0) for name in names]
    while len(nodes) > 1:
        count = min(len(nodes), random.integers(2, widest + 1))
        joined = [nodes.pop(random.integers(len(nodes))) for _ in range(count)]
        nodes.append(Node("", 1.0, children=joined))
    return Tree.from_nodes(nodes[0], names)


def sankoff_score(tree, present):
    """The fewest changes, by dynamic programming. Rows follow the tree's leaves."""
    costs = np.zeros((len(tree.parents), 2, present.shape[1]))
    costs[: len(present)] = np.where(np.stack([~present, present], axis=1), 0, np.inf)
    for node, parent in enumerate(tree.parents[:-1]):
        costs[parent] += np.minimum(costs[node], costs[node, ::-1] + 1)
    return int(costs[-1].min(axis=0).sum())


def pauplin_length(tree, values):
    """Each distance, halved for every branch but one between its leaves."""
    tree = tree.unrooted()
    steps = Tree.from_arrays(tree.names, tree.parents, np.ones(len(tree.parents))).path_lengths()
    return (values * 0.5**steps).sum()


def spr_neighbors(tree):
    """Every tree that one prune and regraft gives, some of them repeatedly."""
    masks = tree.clade_masks()[:-1]
    names = sorted(tree.names)
    for mask in [*masks, *(~mask for mask in masks)]:
        moving = [name for bit, name in enumerate(names) if mask >> bit & 1]
        staying = sorted(set(names) - set(moving))
        if len(staying) < 3:
            continue
        rooted, rest = tree.rooted(moving), tree.pruned(staying)
        (top,) = (
            child
            for child in rooted.children[rooted.root]
            if rooted.names[rooted.leaves_under(child)[0]] in moving
        )
        for target in range(rest.root):
            nodes = rest.to_nodes()
            siblings = nodes[rest.parents[target]].children
            joint = Node("", 1.0, children=[nodes[target], rooted.to_nodes()[top]])
            siblings[siblings.index(nodes[target])] = joint
            yield Tree.from_nodes(nodes[-1], tree.names)
