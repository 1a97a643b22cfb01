"""The axes, names and keys that the figures of states are made of.

Margins are set in inches and names are plain text, since matplotlib's layout engine, its ticks and
its legends take most of the time of a figure.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from epiarbor.report.figures.annotation_axes import place_axes
from epiarbor.report.figures.colours import PALETTE, group_styles
from epiarbor.report.figures.style import page_width
from epiarbor.report.figures.trees import label_inches, short
from epiarbor.runtime.arrays import Floats

TIMING_MAP = "RdYlBu_r"
MOST_LABELS = 70
ROW_INCHES = 0.13
AXIS_INCHES = 0.42
"""The room for an axis's numbers and its label."""
_POINTS = 6.5
_LONGEST_NAME = 24
_MOST_GROUPS = 12
_MOST_KEYS = 30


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
    return label_inches(tuple(map(_cut, names)), _POINTS) - 0.08


def _cut(name: str) -> str:
    name = short(name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def name_rows(axes: Axes, names: Sequence[str], right: bool = False) -> None:
    """Names the rows 0, 1, ... from the top, or as many of them as can be read."""
    figure = _figure_of(axes)
    room = axes.get_position().height * figure.get_figheight() / len(names)
    beside = offset_copy(axes.get_yaxis_transform(), figure, x=0.05 if right else -0.05)
    align = "left" if right else "right"
    for row in range(0, len(names), int(0.1 / room) + 1):
        text = _cut(names[row])
        axes.text(int(right), row, text, transform=beside, size=_POINTS, ha=align, va="center")
    axes.set(yticks=[], ylim=(len(names) - 0.5, -0.5))


def name_columns(axes: Axes, names: Sequence[str]) -> None:
    """The same for columns, with the names upright."""
    figure = _figure_of(axes)
    room = axes.get_position().width * figure.get_figwidth() / len(names)
    below = offset_copy(axes.get_xaxis_transform(), figure, y=-0.05)
    for column in range(0, len(names), int(0.1 / room) + 1):
        text = _cut(names[column])
        axes.text(
            column, 0, text, transform=below, size=_POINTS, rotation=90, ha="center", va="top"
        )
    axes.set(xticks=[], xlim=(-0.5, len(names) - 0.5))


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


class Key:
    """A legend: a swatch and a name for each colour, in as many lines as the page needs."""

    def __init__(self, colours: Mapping[str, str]) -> None:
        self._colours = dict(list(colours.items())[:: 1 + max(len(colours) - 1, 0) // _MOST_KEYS])
        self._step = names_inches(list(self._colours) or [""]) + 0.1
        room = max(1, int((page_width() - 0.2) / self._step))
        lines = -(-len(self._colours) // room)
        self._per_line = -(-len(self._colours) // max(lines, 1))
        self.inches = lines * ROW_INCHES + 0.1

    def draw(self, figure: Figure, top: float) -> None:
        """Draws it centred, this far below the figure's top."""
        left = (figure.get_figwidth() - self._per_line * self._step) / 2
        for number, (name, colour) in enumerate(self._colours.items()):
            line, column = divmod(number, self._per_line)
            x = (left + column * self._step) / figure.get_figwidth()
            y = 1 - (top + 0.1 + line * ROW_INCHES) / figure.get_figheight()
            figure.text(x + 0.12 / figure.get_figwidth(), y, _cut(name), size=_POINTS, va="center")
            figure.add_artist(
                Line2D([x + 0.05 / figure.get_figwidth()], [y], color=colour, marker="s", ms=5)
            )


def state_key(states: pl.DataFrame) -> Key:
    return Key(dict(states["state_name", "colour"].rows()))


def track_colours(tracks: pl.DataFrame) -> tuple[list[str], Key]:
    """A colour for each track, by its group or else its cell type, and a key if that is short."""
    groups = tracks["group"].fill_null(tracks["cell_type"]).to_list()
    if len(set(groups)) > _MOST_GROUPS:
        return [PALETTE[0]] * len(groups), Key({})
    colours = {group: colour for group, (colour, _) in group_styles(groups).items() if group}
    return [colours[group] for group in groups], Key(colours)
