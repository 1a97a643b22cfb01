"""Heat maps, with their keys, names and dendrograms."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.report.figures.clustering import dendrogram
from epiarbor.report.figures.colours import INK
from epiarbor.report.figures.layout import (
    POINTS,
    box_of,
    name_columns,
    named_rows,
    names_inches,
    place_axes,
    rows_height,
)
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats, Floats32

KEY_INCHES = 0.5
"""The room that `heat_map` needs above its axes."""
_COLUMN_INCHES, _LEAST_INCHES, _DENDROGRAM_INCHES = 0.25, 2.0, 0.45
_MOST_CLUSTERED = 900
_LARGEST_LOG2_FOLD = 3


def heat_map(
    axes: Axes,
    values: Floats | Floats32,
    colours: str,
    scale: Normalize,
    label: str,
    gap: float = 0,
    extent: tuple[float, float, float, float] | None = None,
) -> Axes:
    """Draws the values, of which a missing one is grey. Returns their key, a `gap` above them."""
    palette = colormaps[colours].with_extremes(bad="#dddddd")
    image = axes.imshow(values, palette, scale, aspect="auto", interpolation="none", extent=extent)
    axes.spines[:].set_visible(False)
    low, high = MaxNLocator().nonsingular(*image.get_clim())
    image.set_clim(low, high)
    # An image saves faster than matplotlib's own colour bar.
    figure, left, top, width, _ = box_of(axes)
    length = min(0.85 * width, 2.5)
    key = place_axes(figure, left + (width - length) / 2, top - 0.35 - gap, length, 0.1)
    steps = np.linspace(low, high, 128)[None]
    key.imshow(steps, palette, scale, aspect="auto", interpolation="none", extent=(low, high, 0, 1))
    key.set(yticks=[], frame_on=False)
    key.set_title(label, size=7, pad=3)
    key.locator_params("x", nbins=4)
    key.tick_params(labelsize=POINTS)
    return key


def named_maps(
    rows: Sequence[str],
    columns: Sequence[str],
    count: int = 1,
    label: str = "",
    above: float = 0,
    right: float = 0.15,
) -> tuple[Figure, list[Axes]]:
    """Panels for `heat_map`, with a `label` under them, and room `above` and to the `right`."""
    left = names_inches(rows) + 0.1
    room = max(page_width() - left - right, _LEAST_INCHES / 2)
    width = min(max(_LEAST_INCHES, _COLUMN_INCHES * len(columns)), room)
    figure, panels = named_rows(
        rows,
        count,
        height=width if rows == columns else rows_height(len(rows)),
        width=width,
        left=left,
        right=right,
        above=KEY_INCHES + above,
        below=names_inches(columns) + (0.25 if label else 0),
    )
    for axes in panels:
        name_columns(axes, columns, label)
    return figure, panels


def clustered_map(
    values: Floats,
    names: tuple[Sequence[str], Sequence[str]],
    colours: str,
    scale: Normalize,
    label: str,
    clusters_columns: bool = False,
) -> Figure:
    """A heat map whose rows, and perhaps columns, are in the order of their dendrogram."""
    # A missing value counts as the lowest.
    filled = np.nan_to_num(values, nan=np.nanmin(values, initial=0))
    rows, row_lines = _clustered(filled)
    columns, column_lines = _clustered(filled.T, clusters_columns)
    shown = [names[0][row] for row in rows], [names[1][column] for column in columns]
    reach = _DENDROGRAM_INCHES
    gap = reach * clusters_columns
    figure, (axes,) = named_maps(*shown, above=gap, right=reach + 0.1)
    heat_map(axes, values[np.ix_(rows, columns)], colours, scale, label, gap)
    _, left, top, width, height = box_of(axes)
    beside = place_axes(figure, left + width + 0.03, top, reach, height)
    above = place_axes(figure, left, top - reach - 0.03, width, reach)
    beside.set(xlim=(0, 1.02), ylim=axes.get_ylim())
    above.set(xlim=axes.get_xlim(), ylim=(0, 1.02))
    for side, lines in ((beside, row_lines[..., ::-1]), (above, column_lines)):
        side.add_collection(LineCollection(list(lines), colors=INK, linewidths=0.6))
        side.set_axis_off()
    return figure


def _clustered(rows: Floats, is_wanted: bool = True) -> tuple[list[int], Floats]:
    """The rows' order, and the lines of their dendrogram with heights up to 1, if it has any."""
    if not is_wanted or not 2 <= len(rows) <= _MOST_CLUSTERED:
        return list(range(len(rows))), np.empty((0, 4, 2))
    order, lines = dendrogram(rows)
    return order, lines / (1, lines[..., 1].max() or 1)


def fold_map(axes: Axes, folds: Floats, label: str) -> None:
    """A heat map of fold enrichments, on a logarithmic scale."""
    most = _LARGEST_LOG2_FOLD
    logs = np.log2(np.maximum(folds, 2.0**-most))
    key = heat_map(axes, logs, "RdBu_r", Normalize(-most, most), label)
    key.set_xticks([-3, -1, 0, 1, 3], ["≤1/8", "1/2", "1", "2", "≥8"])


def mark_significant(axes: Axes, q_values: Floats) -> None:
    """Puts a dot on each cell of a heat map whose q-value is low."""
    rows, columns = np.nonzero(q_values < SIGNIFICANT)
    size = min(3.5, 120 / q_values.shape[1])
    axes.plot(columns, rows, "o", color=INK, ms=size, markeredgecolor="white", mew=size / 6)
