"""Where a figure's axes lie, and the names of their rows and columns. Lengths are in inches.

Margins are fixed and names are plain text, since matplotlib's layout engine and its ticks take
most of the time of a figure.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from epiarbor.report.figures.labels import label_inches, short
from epiarbor.report.figures.legends import Symbol, add_legend, legend_inches
from epiarbor.report.figures.style import SMALLEST_POINTS, page_width
from epiarbor.runtime.arrays import Floats

AXIS_INCHES = 0.45
"""The room for an axis's numbers and its label."""
MOST_ROWS = 120
"""More rows than this take no more room, and only some of them are named."""
POINTS = 6.5
_ROW_INCHES, _LEAST_PANEL_INCHES = 0.125, 0.45
_LETTERS_PER_INCH = 9.5


def place_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Axes at so many inches from the figure's top left corner."""
    across, down = figure.get_size_inches()
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def box_of(axes: Axes) -> tuple[Figure, float, float, float, float]:
    """The reverse of `place_axes`: its arguments."""
    figure, box = axes.figure, axes.get_position()
    assert isinstance(figure, Figure)
    across, down = figure.get_size_inches()
    return figure, box.x0 * across, (1 - box.y1) * down, box.width * across, box.height * down


def grid(
    height: float,
    count: int = 1,
    columns: int | None = None,
    *,
    legend: Sequence[Symbol] = (),
    left: float = 0.55,
    right: float = 0.15,
    gap: float = 0.6,
    above: float = 0.05,
    below: float = AXIS_INCHES,
    between: float | None = None,
    width: float = math.inf,
) -> tuple[Figure, list[Axes]]:
    """A figure of equal panels under its legend. Without `columns`, they are all side by side.

    Each panel has room `above` and `below` it, and is as wide as the page allows, up to `width`.
    Rows that share one x axis need less `between` them than `below`.
    """
    columns = min(count, columns or count)
    # A figure that still comes out too wide is shrunk when it is drawn.
    room = max((page_width() - left - right + gap) / columns - gap, _LEAST_PANEL_INCHES)
    width = min(width, room)
    top, rows = legend_inches(legend), math.ceil(count / columns)
    between = below if between is None else between
    across, down = width + gap, above + height + between
    figure = Figure((left + across * columns - gap + right, top + down * rows - between + below))
    add_legend(figure, legend)
    cells = (divmod(place, columns) for place in range(count))
    return figure, [
        place_axes(figure, left + x * across, top + above + y * down, width, height)
        for y, x in cells
    ]


def named_rows(names: Sequence[str], count: int = 1, **layout: Any) -> tuple[Figure, list[Axes]]:
    """A `grid` of panels that share their rows, with the first row on top."""
    layout.setdefault("height", rows_height(len(names)))
    layout.setdefault("left", names_inches(names))
    figure, panels = grid(count=count, gap=0.18, **layout)
    name_rows(panels[0], names)
    for axes in panels[1:]:
        axes.set(yticks=[], ylim=panels[0].get_ylim())
    return figure, panels


def rows_height(count: int) -> float:
    """The room that this many named rows need."""
    return _ROW_INCHES * min(count, MOST_ROWS) + 0.5


def names_inches(names: Sequence[str]) -> float:
    """The room that the longest of these names needs."""
    return label_inches(map(_cut, names), POINTS) - 0.05


def _cut(name: str) -> str:
    return short(name, int(_LETTERS_PER_INCH * page_width()))


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Names the rows 0, 1, ... from the top, or as many of them as can be read."""
    figure, _, _, _, height = box_of(axes)
    beside = offset_copy(axes.get_yaxis_transform(), figure, x=-0.05)
    axes.set(yticks=[], ylim=(len(names) - 0.5, -0.5))
    rows, size = _legible(names, height)
    for row in rows:
        axes.text(0, row, _cut(names[row]), transform=beside, size=size, ha="right", va="center")


def name_columns(axes: Axes, names: Sequence[str], label: str = "") -> None:
    """The same for columns, with a `label` under the names. Those that do not fit stand upright."""
    figure, _, _, width, _ = box_of(axes)
    below = offset_copy(axes.get_xaxis_transform(), figure, y=-0.05)
    longest = names_inches(names) - 0.1
    angle = 0 if longest <= width / len(names) else 90
    columns, size = _legible(names, width)
    look: dict[str, Any] = {"transform": below, "size": size, "ha": "center", "va": "top"}
    for column in columns:
        axes.text(column, 0, _cut(names[column]), rotation=angle, **look)
    axes.set(xticks=[], xlim=(-0.5, len(names) - 0.5))
    axes.set_xlabel(label, labelpad=72 * (longest if angle else 0.2) + 2)


def _legible(names: Sequence[str], inches: float) -> tuple[range, float]:
    """Which of the names there is room for, side by side, and at how many points."""
    room = 72 * inches / len(names)
    step = math.ceil(SMALLEST_POINTS / room)
    return range(0, len(names), step), min(POINTS, max(0.9 * room * step, SMALLEST_POINTS))


def draw_bars(axes: Axes, starts: Floats | float, ends: Floats, colours: list[str] | str) -> None:
    """A bar for each of the rows 0, 1, ..., all as one artist."""
    starts, rows = np.broadcast_to(starts, ends.shape), np.arange(len(ends))
    across = np.column_stack([starts, ends, ends, starts])
    down = rows[:, None] + np.array([-0.4, -0.4, 0.4, 0.4])
    axes.add_collection(PolyCollection(list(np.dstack([across, down])), fc=colours, lw=0))


def draw_columns(axes: Axes, heights: Floats, colour: str) -> None:
    """Upright bars, as one outline, which saves many times as fast as a rectangle for each."""
    edges = np.add.outer(np.arange(len(heights)), [-0.4, 0.4]).ravel()
    steps = np.column_stack([np.nan_to_num(heights), np.zeros(len(heights))]).ravel()[:-1]
    axes.stairs(steps, edges, fill=True, color=colour, linewidth=0)
