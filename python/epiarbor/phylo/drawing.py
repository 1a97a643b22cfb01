"""Where a tree's nodes are drawn, and a small tree as text or SVG, without a plotting library.

A tree is given as each node's children. Every node comes before its parent, and the root is last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from epiarbor.runtime.arrays import Floats, Ints

Children = Sequence[Sequence[int]]

MOST_SKETCHED_LEAVES = 200
_ROW_PIXELS, _TREE_PIXELS, _LETTER_PIXELS = 16, 360, 8


@dataclass(frozen=True, eq=False)
class Layout:
    """A drawing's geometry."""

    points: Floats
    """The x and y of each node."""
    parents: Ints
    """The parent of each node but the root."""
    angles: Floats | None = None
    """In an unrooted drawing, the direction of each node's branch."""

    @property
    def branches(self) -> Floats:
        """Three points for each branch: its parent, its bend and its node."""
        forks, ends = self.points[self.parents], self.points[:-1]
        bends = np.column_stack([forks[:, 0], ends[:, 1]]) if self.angles is None else forks
        return np.stack([forks, bends, ends], axis=1)


def rectangular_layout(
    children: Children, depths: Floats | None = None, heights: Mapping[int, float] | None = None
) -> Layout:
    """The root at x = 0, and rows from y = 0 on. Without depths, the leaves line up.

    Each leaf has a row of height 1. A node in `heights` has a row of that height, between those of
    its children, so that nothing lies to its right. Other forks are midway between their children.
    """
    own = {node: 1.0 for node, below in enumerate(children) if not below} | dict(heights or {})
    rows, steps = np.zeros((2, len(children)))
    waiting, top = [(len(children) - 1, False)], 0.0
    while waiting:
        node, is_due = waiting.pop()
        if not is_due:
            order = [(child, False) for child in children[node]]
            order.insert(len(order) // 2, (node, True))
            waiting.extend(reversed(order))
        elif node in own:
            rows[node] = top + own[node] / 2
            top += own[node]
    for node, below in enumerate(children):
        if below:
            steps[node] = steps[below].max() + 1
        if node not in own:
            rows[node] = (rows[below[0]] + rows[below[-1]]) / 2
    if depths is None or not np.nan_to_num(depths.max()) > 0:
        depths = steps[-1] - steps
    return Layout(np.column_stack([depths, rows]), _parents(children))


def equal_angle_layout(children: Children, lengths: Floats) -> Layout:
    """Felsenstein's equal-angle layout of an unrooted tree.

    A branch points along the middle of its leaves' wedge, so no two cross, wherever the root is.
    The origin is the node that divides the leaves most evenly.
    """
    upright = rectangular_layout(children)
    sizes = np.array([not below for below in children], float)
    row_sums = upright.points[:, 1] * sizes
    for node, parent in enumerate(upright.parents):
        row_sums[parent] += row_sums[node]
        sizes[parent] += sizes[node]
    angles = 2 * np.pi * row_sums / sizes / sizes[-1]
    steps = lengths[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    points = np.zeros_like(steps)
    for node in reversed(range(len(upright.parents))):
        points[node] = points[upright.parents[node]] + steps[node]
    centre = np.flatnonzero(2 * sizes > sizes[-1])[0]
    return Layout(points - points[centre], upright.parents, angles)


def _parents(children: Children) -> Ints:
    parents = np.zeros(len(children) - 1, np.int64)
    for node, below in enumerate(children):
        parents[list(below)] = node
    return parents


def as_text(children: Children, labels: Sequence[str]) -> str:
    """The topology, a line a node."""
    lines = []
    waiting = [(len(children) - 1, "", "")]
    while waiting:
        node, branch, indent = waiting.pop()
        below = children[node]
        fork = "┬" if branch else "┌"
        lines.append(f"{branch}{fork if below else '─'} {labels[node]}".rstrip())
        for child in reversed(below):
            if child == below[-1]:
                waiting.append((child, f"{indent}└─", f"{indent}  "))
            else:
                waiting.append((child, f"{indent}├─", f"{indent}│ "))
    return "\n".join(lines)


def as_svg(layout: Layout, labels: Sequence[str]) -> str:
    """A rectangular drawing, as a notebook shows it."""
    scale = [_TREE_PIXELS / (layout.points[:, 0].max() or 1), _ROW_PIXELS]
    points, forks = layout.points * scale, set(layout.parents.tolist())
    elbows = "".join(
        "M" + "L".join(f"{x:.1f},{y:.1f}" for x, y in branch) for branch in layout.branches * scale
    )
    texts = "".join(
        f'<text x="{x + 3:.1f}" y="{y + 4:.1f}" '
        f'font-size="{9 if node in forks else 12}">{escape(label)}</text>'
        for node, ((x, y), label) in enumerate(zip(points, labels, strict=True))
        if label
    )
    width = _TREE_PIXELS + 16 + _LETTER_PIXELS * max(map(len, labels))
    height = points[:, 1].max() + _ROW_PIXELS
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height:.0f}" '
        'font-family="sans-serif"><rect width="100%" height="100%" fill="#fff"/>'
        f'<g transform="translate(4 4)"><path d="{elbows}" fill="none" stroke="#555"/>{texts}</g>'
        "</svg>"
    )
