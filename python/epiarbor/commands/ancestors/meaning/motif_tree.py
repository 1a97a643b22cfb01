"""The tree, with the logos of the best motifs beside each branch. All lengths are in inches."""

from functools import cache

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from epiarbor.report.figures.colours import FAINT, INK, PALETTE
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats

_BASE_COLOURS = (PALETTE[2], PALETTE[0], PALETTE[4], PALETTE[1])
_HEADING, _FULL_ROW, _EMPTY_ROW, _LOGO_HEIGHT = 0.25, 0.48, 0.15, 0.22
_SLOT, _WIDEST_LETTER, _GAP = 0.85, 0.075, 0.08
_TREE_SHARE = 0.24
_POINTS = 5.5
_LETTER_INCHES = 0.64 * _POINTS / 72
_FLANK_BITS = 0.25


def motif_tree(nodes: pl.DataFrame, best: pl.DataFrame, logos: pl.DataFrame) -> Figure:
    """`best` has each list's leading `motif`s in order, with their `fold` and `factors`."""
    width = page_width()
    tree_width = max(_TREE_SHARE * width, 1.3)
    side_width = (width - tree_width) / 2
    slots = max(int(side_width / _SLOT), 1)
    best = best.filter(pl.int_range(pl.len()).over("node", "direction") < slots)
    depths = _depths(nodes)
    with_logos = set(best["node"])
    heights = np.array([_FULL_ROW if node in with_logos else _EMPTY_ROW for node in depths])
    bottoms = _HEADING + heights.cumsum()
    middles = dict(zip(depths, (bottoms - heights / 2).tolist(), strict=True))

    figure = Figure((width, bottoms[-1] + 0.05))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(figure.get_figheight(), 0))
    axes.set_axis_off()
    _draw_tree(axes, nodes, depths, middles, tree_width)
    rules = [[(tree_width, y), (width, y)] for y in (_HEADING, *bottoms)]
    divide = tree_width + side_width - _GAP
    axes.plot([divide, divide], [0.05, bottoms[-1]], color=FAINT, linewidth=0.5)
    axes.add_collection(LineCollection(rules, colors="#e5e5e5", linewidths=0.4))
    frequencies = logos.partition_by("motif", as_dict=True)
    slot_width = (side_width - _GAP) / slots
    for left, direction in ((tree_width, "gained"), (tree_width + side_width, "lost")):
        axes.text(left, _HEADING - 0.07, f"In regions {direction}", weight="bold")
        placed = best.filter(direction=direction).with_columns(
            x=left + slot_width * pl.int_range(pl.len()).over("node")
        )
        for node, motif, factors, fold, x in placed["node", "motif", "factors", "fold", "x"].rows():
            base = middles[node] + 0.02
            shares = frequencies[motif,].select(*"ACGT").to_numpy()
            _draw_logo(axes, shares, x, base, slot_width - _GAP)
            names = _fitted(_as_many_as_fit(factors, slot_width - _GAP), slot_width - _GAP)
            axes.text(x, base + 0.025, f"{names}\n{fold:.1f}-fold", size=_POINTS, va="top")
    return figure


def _depths(nodes: pl.DataFrame) -> dict[str, int]:
    """Each node's number of ancestors, in an order that has it before all that descends from it."""
    children: dict[str | None, list[str]] = {}
    for node, parent in nodes["node", "parent"].rows()[1:]:
        children.setdefault(parent, []).append(node)
    depths, waiting = {}, [(nodes["node"][0], 0)]
    while waiting:
        node, depth = waiting.pop()
        depths[node] = depth
        waiting += [(child, depth + 1) for child in reversed(children.get(node, []))]
    return depths


def _draw_tree(
    axes: Axes, nodes: pl.DataFrame, depths: dict[str, int], middles: dict[str, float], width: float
) -> None:
    step = min(0.12, 0.45 * width / max(max(depths.values()), 1))
    places = {node: (0.08 + step * depth, middles[node]) for node, depth in depths.items()}
    branches = [
        [places[parent], (places[parent][0], middles[node]), places[node]]
        for node, parent in nodes["node", "parent"].rows()[1:]
    ]
    axes.add_collection(LineCollection(branches, colors=FAINT, linewidths=0.8))
    axes.plot(*zip(*places.values(), strict=True), "o", color=INK, ms=2.5)
    for node, (x, y) in places.items():
        axes.text(x + 0.05, y, _fitted(node, (width - x - 0.1) * _POINTS / 6), size=6, va="center")


def _as_many_as_fit(factors: list[str], inches: float) -> str:
    text = factors[0]
    for factor in factors[1:]:
        if len(longer := f"{text}, {factor}") * _LETTER_INCHES > inches:
            break
        text = longer
    return text


def _fitted(text: str, inches: float) -> str:
    room = max(int(inches / _LETTER_INCHES), 4)
    return text if len(text) <= room else f"{text[: room - 1]}\N{HORIZONTAL ELLIPSIS}"


def _draw_logo(axes: Axes, shares: Floats, left: float, base: float, width: float) -> None:
    """A stack of letters for each position, as tall as its information (at most 2 bits)."""
    bits = 2 + (shares * np.log2(shares.clip(1e-9))).sum(axis=1)
    informative = np.flatnonzero(bits >= min(_FLANK_BITS, bits.max()))
    heights = (shares * bits[:, None] * _LOGO_HEIGHT / 2)[informative[0] : informative[-1] + 1]
    letter_width = min(_WIDEST_LETTER, width / len(heights))
    paths, colours = [], []
    for position, stack in enumerate(heights):
        bottom = base
        for letter in np.argsort(stack, kind="stable"):
            if stack[letter] > _LOGO_HEIGHT / 100:
                box = Affine2D().scale(0.94 * letter_width, -stack[letter])
                box.translate(left + position * letter_width, bottom)
                paths.append(_glyph("ACGT"[letter]).transformed(box))
                colours.append(_BASE_COLOURS[letter])
            bottom -= stack[letter]
    letters = PathCollection(paths, facecolors=colours, linewidths=0, transform=axes.transData)
    axes.add_collection(letters, autolim=False)


@cache
def _glyph(letter: str) -> Path:
    """A letter that fills the unit square."""
    outline = TextPath((0, 0), letter, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    box = outline.get_extents()
    to_square = Affine2D().translate(-box.x0, -box.y0).scale(1 / box.width, 1 / box.height)
    return Path(to_square.transform(outline.vertices), outline.codes)
