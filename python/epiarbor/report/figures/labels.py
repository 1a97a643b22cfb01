"""How long labels are, and how large they may be set."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from epiarbor.report.figures.style import SMALLEST_POINTS

_MEASURED_LABELS = 8
_LONGEST = 48


def short(name: str, longest: int = _LONGEST) -> str:
    """A name that fits beside a figure. A long one loses its middle."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    longest = min(longest, _LONGEST)
    tail = longest // 3
    return name if len(name) <= longest else f"{name[: longest - tail - 1]}…{name[-tail:]}"


def label_inches(names: Iterable[str], size: float) -> float:
    """About how wide the longest of these labels is."""
    longest = sorted(map(short, names), key=len)[-_MEASURED_LABELS:]
    # Others may have wider letters, and a browser may use a wider font.
    return 1.06 * size * max(map(_ems, longest), default=0) / 72 + 0.2


@lru_cache(maxsize=1000)
def _ems(label: str) -> float:
    """A label's width, in units of its font size."""
    return text_to_path.get_text_width_height_descent(label, FontProperties(size=1), False)[0]


def fitting_size(names: Sequence[str], inches: float) -> float:
    """The points at which rows of these labels fit in this width, on a page of sensible length."""
    size = float(np.interp(len(names), [30, 100, 400], [7, 6, SMALLEST_POINTS]))
    return max(SMALLEST_POINTS, min(size, size * inches / label_inches(names, size)))
