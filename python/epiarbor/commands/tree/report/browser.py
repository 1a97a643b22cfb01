"""A tree that the reader searches and unfolds, for atlases with more leaves than a figure holds."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from epiarbor.phylo.tree import Tree
from epiarbor.report.figures.colours import group_styles
from epiarbor.report.panel import Panel

FEWEST_LEAVES = 100
_CAPTION = (
    "A triangle is a folded clade, and reaches to its farthest leaf. Click it to unfold it, and "
    "click a fork to fold it. Searching unfolds the way to each match."
)


def browser_panel(
    tree: Tree, groups: Mapping[str, str | None], reliable: Sequence[bool], unit: str, caption: str
) -> Panel:
    """The panel whose data `tree_browser.html` draws. `reliable` has a value for each branch."""
    styles = group_styles(groups.values())
    numbers = {group: number for number, group in enumerate(styles)}
    data = {
        "names": tree.names,
        "parents": tree.parents.tolist(),
        "depths": [float(f"{depth:.6g}") for depth in np.nan_to_num(tree.depths())],
        "supports": [None if math.isnan(each) else int(each) for each in tree.supports.tolist()],
        "reliable": [int(each) for each in reliable],
        "groups": [[group, colour] for group, (colour, _) in styles.items()],
        "groupOf": [numbers[groups.get(name)] for name in tree.names],
        "unit": unit,
    }
    text = f"{_CAPTION} {caption}"
    return Panel("browser", "Search the tree", text, data="tables/tree.tsv", browser=data)
