"""What `tree_browser.html` draws: a tree that the reader searches, unfolds, clicks and colours."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.colours import group_styles

FOLDED_LEAVES = 100
"""A tree with this many leaves opens folded."""
FOLDING = (
    "A triangle is a folded clade, and reaches to its farthest leaf. Click it to unfold it, and "
    "click a fork to fold it. Searching unfolds the way to each match."
)


def browsed_tree(
    tree: Tree, groups: Mapping[str, str | None], reliable: Sequence[bool], unit: str
) -> dict[str, Any]:
    """The data of a panel's `browser`. `reliable` has a value for each branch."""
    styles = group_styles(groups.values())
    numbers = {group: number for number, group in enumerate(styles)}
    return {
        "names": tree.node_names,
        "children": tree.children,
        "depths": [float(f"{depth:.6g}") for depth in np.nan_to_num(tree.depths())],
        "supports": [None if math.isnan(each) else int(each) for each in tree.supports.tolist()],
        "reliable": [int(each) for each in reliable],
        "groups": [[group, colour] for group, (colour, _) in styles.items()],
        "groupOf": [numbers[groups.get(name)] for name in tree.node_names],
        "unit": unit,
        "isFolded": len(tree.names) >= FOLDED_LEAVES,
    }


def colourings(
    kind: str, unit: str, names: Sequence[str], values: NDArray[np.floating], least_range: float
) -> dict[str, Any]:
    """Things of one kind to colour the tree by. `values` is names by nodes, centred on 0.

    A value is sent as one byte. The colours span at least `least_range` either way, so that noise
    stays pale.
    """
    values = np.nan_to_num(values)
    ranges = np.ceil(10 * np.abs(values).max(axis=1, initial=least_range).astype(float)) / 10
    steps = np.rint(127 * values / ranges[:, None]).astype(np.int8)
    return {
        "kind": kind,
        "unit": unit,
        "names": list(names),
        "ranges": ranges.tolist(),
        "values": packed(steps),
    }


def packed(values: NDArray[np.integer]) -> str:
    """A matrix of bytes in Base64, row by row."""
    return b64encode(values.tobytes()).decode()
