"""Panels whose columns are states, panels that share named rows, and heat maps on them."""

from collections.abc import Sequence

import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from epiarbor.report.figures.labels import label_inches
from epiarbor.report.figures.matrices import (
    POINTS,
    name_columns,
    name_rows,
    names_inches,
    place_axes,
)
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats

MOST_ROW_LABELS = 120


def _state_names(table: pl.DataFrame) -> list[str]:
    return table.select("state", "state_name").unique().sort("state")["state_name"].to_list()


def _name_states(axes: Axes, names: list[str]) -> None:
    inches = name_columns(axes, names, may_lie=True)
    axes.set_xlabel("State", labelpad=72 * inches + 2)


def state_panels(table: pl.DataFrame, count: int, columns: int) -> tuple[Figure, list[Axes]]:
    """A grid of panels with the table's states along x, and room for a title and a y axis."""
    names, columns = _state_names(table), min(count, columns)
    width, height = page_width() / max(columns, 1.7), 2.05 + names_inches(names)
    figure = Figure((width * columns, height * -(-count // columns)))
    cells = (divmod(place, columns) for place in range(count))
    panels = [
        place_axes(figure, x * width + 0.6, y * height + 0.3, width - 0.7, 1.45) for y, x in cells
    ]
    for axes in panels:
        _name_states(axes, names)
        axes.locator_params("y", nbins=5)
    return figure, panels


def named_rows(
    rows: Sequence[str], top: float, bottom: float, columns: int = 1, left: float = 0
) -> tuple[Figure, list[Axes]]:
    """Panels side by side that share their rows, the first on top. Margins are in inches."""
    names = tuple(rows) if len(rows) <= MOST_ROW_LABELS else ()
    left += label_inches(names or ("",), POINTS)
    height = min(len(rows), MOST_ROW_LABELS) * 0.125 + 0.5
    figure, width = Figure((page_width(), top + height + bottom)), (page_width() - left) / columns
    panels = [
        place_axes(figure, left + x * width, top, width - 0.2, height) for x in range(columns)
    ]
    if names:
        name_rows(panels[0], names, longest=None)
    for axes in panels:
        axes.set(yticks=[], ylim=(len(rows) - 0.5, -0.5))
    return figure, panels


def state_maps(
    table: pl.DataFrame, rows: Sequence[str], columns: int = 1, left: float = 0
) -> tuple[Figure, list[Axes]]:
    """Panels for `heat_map`, with the table's states along x."""
    names = _state_names(table)
    figure, panels = named_rows(rows, 0.7, names_inches(names) + 0.35, columns, left)
    for axes in panels:
        _name_states(axes, names)
        axes.spines[:].set_visible(False)
    return figure, panels


def heat_map(
    axes: Axes, values: Floats, colours: str, scale: Normalize, label: str, gap: float = 0
) -> Colorbar:
    """Draws the values, of which a missing one is grey. Their key is above, beyond a `gap`."""
    palette = colormaps[colours].with_extremes(bad="#dddddd")
    image = axes.imshow(values, palette, scale, aspect="auto", interpolation="none")
    figure = axes.figure
    assert isinstance(figure, Figure)
    box, across = axes.get_position(), figure.get_figwidth()
    width = min(box.width * across - 0.2, 3)
    top = (1 - box.y1) * figure.get_figheight() - 0.38 - gap
    strip = place_axes(figure, (box.x0 + box.width / 2) * across - width / 2, top, width, 0.12)
    strip.set_title(label, size=7, pad=4)
    strip.tick_params(labelsize=POINTS)
    return figure.colorbar(image, strip, orientation="horizontal")
