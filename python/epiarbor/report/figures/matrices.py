"""Matrices and bars with named rows and columns.

Margins are set in inches and names are plain text, since matplotlib's layout engine and its ticks
take most of the time of a figure.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from epiarbor.report.figures.labels import label_inches, short
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats

TIMING_MAP = "RdYlBu_r"
MOST_LABELS = 70
ROW_INCHES = 0.13
AXIS_INCHES = 0.42
"""The room for an axis's numbers and its label."""
POINTS = 6.5
_LONGEST_NAME = 24
SCALE_INCHES = 0.75


def place_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Axes at so many inches from the figure's top left corner."""
    across, down = figure.get_size_inches()
    return figure.add_axes(
        (left / across, 1 - (top + height) / down, width / across, height / down)
    )


def new_figure(height: float, width: float | None = None) -> Figure:
    """A figure as wide as the page, or narrower."""
    return Figure((min(page_width(), width or page_width()), height))


def columns_of_axes(
    figure: Figure, count: int, left: float, top: float, height: float, gap: float
) -> list[Axes]:
    """Axes side by side, from `left` to the figure's right edge."""
    step = (figure.get_figwidth() - left - 0.1 + gap) / count
    return [place_axes(figure, left + n * step, top, step - gap, height) for n in range(count)]


def rows_height(count: int) -> float:
    """The inches that this many named rows need."""
    return ROW_INCHES * min(count, MOST_LABELS)


def names_inches(names: Sequence[str]) -> float:
    """The room that the longest of these names needs."""
    return label_inches(tuple(map(_cut, names)), POINTS) - 0.08


def _cut(name: str, longest: int | None = _LONGEST_NAME) -> str:
    name = short(name)
    return name if longest is None or len(name) <= longest else name[: longest - 1] + "…"


def name_rows(
    axes: Axes, names: Sequence[str], right: bool = False, longest: int | None = _LONGEST_NAME
) -> None:
    """Names the rows 0, 1, ... from the top, or as many of them as can be read."""
    figure = _figure_of(axes)
    room = axes.get_position().height * figure.get_figheight() / len(names)
    beside = offset_copy(axes.get_yaxis_transform(), figure, x=0.05 if right else -0.05)
    align = "left" if right else "right"
    for row in range(0, len(names), int(0.1 / room) + 1):
        text = _cut(names[row], longest)
        axes.text(int(right), row, text, transform=beside, size=POINTS, ha=align, va="center")
    axes.set(yticks=[], ylim=(len(names) - 0.5, -0.5))


def name_columns(axes: Axes, names: Sequence[str], may_lie: bool = False) -> float:
    """The same for columns. Names stand, unless they `may_lie` and fit. Gives their height."""
    figure = _figure_of(axes)
    room = axes.get_position().width * figure.get_figwidth() / len(names)
    below = offset_copy(axes.get_xaxis_transform(), figure, y=-0.05)
    step = int(0.1 / room) + 1
    angle = 0 if may_lie and names_inches(names) - 0.07 <= room * step else 90
    for column in range(0, len(names), step):
        text = _cut(names[column])
        axes.text(
            column, 0, text, transform=below, size=POINTS, rotation=angle, ha="center", va="top"
        )
    axes.set(xticks=[], xlim=(-0.5, len(names) - 0.5))
    return names_inches(names) - 0.07 if angle else 0.2


def _figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def show_matrix(
    axes: Axes,
    values: Floats,
    colours: str | Colormap,
    limits: tuple[float, float],
    extent: tuple[float, float, float, float] | None = None,
) -> None:
    """Draws the values as one image. NaN is left white."""
    axes.spines[:].set_visible(False)
    low, high = limits
    axes.imshow(
        values, colours, vmin=low, vmax=high, extent=extent, aspect="auto", interpolation="none"
    )


def colour_scale(
    figure: Figure, top: float, colours: str, limits: tuple[float, float], label: str
) -> Axes:
    """An upright key to a matrix's colours, in the 0.7 inches at the figure's right edge."""
    axes = place_axes(figure, figure.get_figwidth() - 0.62, top, 0.09, 1.05)
    steps = np.linspace(limits[1], limits[0], 64)[:, None]
    show_matrix(axes, steps, colours, limits, (0, 1, *limits))
    axes.yaxis.tick_right()
    axes.yaxis.set_label_position("right")
    axes.set(xticks=[], ylabel=label)
    axes.locator_params("y", nbins=4)
    return axes


def timing_range(values: Floats) -> tuple[float, float]:
    """Colour limits, which are symmetric where the values have both signs."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    reach = max(-low, high)
    return (-reach, reach) if low < 0 < high else (low, max(high, low + 1e-6 * (1 + abs(low))))


def named_matrix(
    values: Floats,
    names: tuple[list[str], list[str]],
    colours: str,
    limits: tuple[float, float],
    labels: tuple[str, str, str],
    least_inches: float = 1.3,
) -> Figure:
    """A matrix with the `names` of its rows and columns, and `labels` for those and its colours."""
    rows, columns = names
    left, height = names_inches(rows) + 0.15, max(least_inches, 1.25 * rows_height(len(rows)))
    width = min(max(least_inches, 0.18 * len(columns)), page_width() - left - SCALE_INCHES)
    figure = new_figure(0.3 + height + names_inches(columns), left + width + SCALE_INCHES)
    axes = place_axes(figure, left, 0.15, width, height)
    show_matrix(axes, values, colours, limits)
    name_rows(axes, rows)
    name_columns(axes, columns)
    axes.set_ylabel(labels[0], labelpad=72 * names_inches(rows) - 2)
    axes.set_xlabel(labels[1], labelpad=72 * names_inches(columns) - 2)
    colour_scale(figure, 0.25, colours, limits, labels[2])
    return figure


def draw_bars(axes: Axes, starts: Floats | float, ends: Floats, colours: list[str] | str) -> None:
    """A bar for each of the rows 0, 1, ..., all as one artist."""
    starts, rows = np.broadcast_to(starts, ends.shape), np.arange(len(ends))
    across = np.column_stack([starts, ends, ends, starts])
    down = rows[:, None] + np.array([-0.4, -0.4, 0.4, 0.4])
    axes.add_collection(PolyCollection(list(np.dstack([across, down])), fc=colours, lw=0))
