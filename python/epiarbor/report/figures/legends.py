"""The symbols of a figure, and their legend across its top."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from epiarbor.report.figures.colours import INK, group_styles
from epiarbor.report.figures.labels import label_inches, short
from epiarbor.report.figures.style import page_width

_POINTS = 6.5
_MOST_ENTRIES = 40


@dataclass(frozen=True)
class Symbol:
    """A marker, or without one a line. Without a `meaning`, it stays out of the legend."""

    meaning: str | None
    colour: str = INK
    marker: str | None = "o"
    size: float = 4
    """A marker's size or a line's width, in points."""
    is_filled: bool = True

    def at(self, x: ArrayLike = (), y: ArrayLike = (), scale: float = 1) -> Line2D:
        """What draws it at these points."""
        if self.marker is None:
            return Line2D(x, y, color=self.colour, linewidth=self.size, solid_capstyle="butt")
        face = self.colour if self.is_filled else "white"
        line = Line2D(x, y, linestyle="", color=self.colour, markerfacecolor=face)
        line.set(marker=self.marker, markersize=self.size * scale, zorder=3, clip_on=False)
        return line


def group_symbols(groups: Iterable[str | None]) -> dict[str | None, Symbol]:
    """The symbol of each group, and of None."""
    return {group: Symbol(group, *style) for group, style in group_styles(groups).items()}


def legend_inches(symbols: Iterable[Symbol]) -> float:
    """The height to leave at the top of a figure for `add_legend`."""
    entries = _entries(symbols)
    return 0.12 + 0.14 * math.ceil(len(entries) / _columns(list(entries)))


def add_legend(figure: Figure, symbols: Iterable[Symbol]) -> None:
    """Puts each meaning once, in the order given, in rows across the top of the figure."""
    if entries := _entries(symbols):
        figure.legend(
            [symbol.at() for symbol in entries.values()],
            list(entries),
            loc="upper left",
            ncols=_columns(list(entries)),
            fontsize=_POINTS,
            handletextpad=0.4,
            columnspacing=1.2,
        )


def _entries(symbols: Iterable[Symbol]) -> dict[str, Symbol]:
    """By label. Of markers that are too many to tell apart, none is listed."""
    # A leading space keeps matplotlib from hiding a label that starts with an underscore.
    entries = {f" {short(each.meaning)}": each for each in symbols if each.meaning is not None}
    is_crowded = len(entries) > _MOST_ENTRIES
    return {key: each for key, each in entries.items() if not (is_crowded and each.marker)}


def _columns(labels: Sequence[str]) -> int:
    return max(1, int(page_width() / (label_inches(labels, _POINTS) + 0.2)))
