"""The tree, with the best motifs or gene sets beside each branch. All lengths are in inches."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from epiarbor.commands.ancestors.figures import tree_beside
from epiarbor.report.figures.colours import FAINT, PALETTE
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats

_BASE_COLOURS = (PALETTE[2], PALETTE[0], PALETTE[4], PALETTE[1])
_BAR_COLOURS = {"gained": "#f6d5c8", "lost": "#d1e5f0"}
_LOGO_ROW, _LOGO_HEIGHT, _TERM_ROW = 0.48, 0.22, 0.115
_SLOT, _WIDEST_LETTER, _GAP = 0.8, 0.075, 0.08
_SHARE = 0.7
_POINTS = 5.5
_LETTER_INCHES = 0.6 * _POINTS / 72
_FLANK_BITS = 0.25
_PLACE_IN_LIST = pl.int_range(pl.len()).over("node", "direction")


def motif_tree(nodes: pl.DataFrame, best: pl.DataFrame, logos: pl.DataFrame) -> Figure:
    """`best` has each list's leading `motif`s in order, with their `fold` and `factors`."""
    figure, axes, middles, lefts = _two_columns(nodes, dict.fromkeys(best["node"], _LOGO_ROW))
    slots = max(int(lefts["lost"] / _SLOT), 1)
    width = (lefts["lost"] - _GAP) / slots - _GAP
    frequencies = logos.partition_by("motif", as_dict=True)
    placed = best.with_columns(slot=_PLACE_IN_LIST).filter(pl.col("slot") < slots)
    for row in placed.iter_rows(named=True):
        x, base = (
            lefts[row["direction"]] + row["slot"] * (width + _GAP),
            middles[row["node"]] + 0.02,
        )
        _draw_logo(axes, frequencies[row["motif"],].select(*"ACGT").to_numpy(), x, base, width)
        label = f"{_fitted(row['factors'], width)}\n{row['fold']:.1f}-fold"
        axes.text(x, base + 0.025, label, size=_POINTS, va="top")
    return figure


def term_tree(nodes: pl.DataFrame, best: pl.DataFrame) -> Figure:
    """`best` has each list's leading gene sets in order, with their `name` and `q_value`."""
    best = best.with_columns(
        line=_PLACE_IN_LIST, bar=-pl.col("q_value").clip(1e-300).log10()
    ).with_columns(lines=pl.col("line").max().over("node") + 1)
    heights = {node: lines * _TERM_ROW + 0.06 for node, lines in best["node", "lines"].rows()}
    figure, axes, middles, lefts = _two_columns(nodes, heights)
    width, longest = lefts["lost"] - 2 * _GAP, max(best["bar"])
    for (direction,), part in best.group_by("direction", maintain_order=True):
        left = lefts[direction]
        rows = part["node"].replace_strict(middles) + _TERM_ROW * (
            part["line"] - (part["lines"] - 1) / 2
        )
        ends = left + width * part["bar"] / longest
        axes.hlines(rows, left, ends, _BAR_COLOURS[direction], linewidth=0.85 * 72 * _TERM_ROW)
        for y, name in zip(rows, part["name"], strict=True):
            axes.text(left + 0.02, y, _fitted(name, width), size=_POINTS, va="center")
    axes.set_xlabel(f"A bar is \N{MINUS SIGN}log10 q, and the longest is {longest:.1f}")
    return figure


def _two_columns(
    nodes: pl.DataFrame, heights: Mapping[str, float]
) -> tuple[Figure, Axes, dict[str, float], dict[str, float]]:
    """The tree beside ruled columns. Also each node's y, and the left edge of each direction."""
    figure, axes, middles = tree_beside(nodes, _SHARE, 0.2, heights)
    width = _SHARE * page_width() - _GAP
    lefts = {"gained": 0.0, "lost": width / 2 + _GAP}
    for direction, left in lefts.items():
        axes.text(left, -0.07, f"In regions {direction}", weight="bold")
    rules = [
        middles[node] + side * height / 2 for node, height in heights.items() for side in (-1, 1)
    ]
    axes.hlines(rules, 0, width, "#e5e5e5", linewidth=0.4)
    axes.axvline(width / 2, color=FAINT, linewidth=0.5)
    axes.set_xlim(0, width)
    return figure, axes, middles, lefts


def _fitted(text: str, inches: float) -> str:
    """As much as fits. A list is cut after a whole item."""
    room = max(int(inches / _LETTER_INCHES), 4)
    if len(text) <= room:
        return text
    return text[: room + 2].rpartition(", ")[0] or f"{text[: room - 1]}\N{HORIZONTAL ELLIPSIS}"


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
