"""What all figures share: their width and type, and how a figure becomes a file."""

import io
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

from epiarbor.report.figures import PAGE_WIDTH_MM
from epiarbor.report.figures.fallback import with_fallback_fonts

SMALLEST_POINTS = 5.0
_MM_PER_INCH = 25.4
_SCREEN_PIXELS_PER_INCH = 120
# Text stays text, in fonts that journals take.
_FILE_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "pdf.fonttype": 42, "ps.fonttype": 42}
_SETTINGS: dict[Any, Any] = _FILE_SETTINGS | {
    # Epiarbor Sans is the common letters of DejaVu Sans, which PDFs embed many times as fast.
    "font.family": ["Epiarbor Sans", "DejaVu Sans", "sans-serif"],
    "font.size": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8,
    # A title at a fixed height spares a measurement of every tick label.
    "axes.titley": 1.0,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    # Users' names may hold dollar signs.
    "text.parse_math": False,
    "svg.hashsalt": "epiarbor",
}
# matplotlib's settings are global, so threads take turns.
_turn = threading.Lock()
_is_styled: ContextVar[bool] = ContextVar("is_styled", default=False)
_width_mm: ContextVar[float] = ContextVar("width_mm", default=PAGE_WIDTH_MM)

for _font in sorted((Path(__file__).parent / "fonts").glob("*.ttf")):
    fontManager.addfont(_font)


class StyledFigure(Figure):
    """A figure that is saved with the fonts of the report's files, and shown in a notebook."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # A `PdfPages` embeds its fonts when it is closed, by the settings of that moment.
        settings = {} if hasattr(fname, "savefig") else _FILE_SETTINGS
        with matplotlib.rc_context(settings):
            super().savefig(fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return render(self, "png"), {"width": round(self.get_figwidth() * _SCREEN_PIXELS_PER_INCH)}


def page_width() -> float:
    """The inches that the figure which is being drawn may take across."""
    return _width_mm.get() / _MM_PER_INCH


@contextmanager
def drawing() -> Iterator[None]:
    """Applies the style for the block, and leaves matplotlib's settings as they were."""
    if _is_styled.get():
        yield
        return
    with _turn, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # `drawn` warns of them once for a figure.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        token = _is_styled.set(True)
        try:
            yield
        finally:
            _is_styled.reset(token)


def drawn(draw: Callable[[], Figure], width_mm: float = PAGE_WIDTH_MM) -> Figure:
    """The figure in our style, and no wider than asked. Warns of letters that no font has."""
    token = _width_mm.set(width_mm)
    try:
        with drawing():
            figure = draw()
            if figure.get_figwidth() > page_width() * (1 + 1e-9):
                _shrink(figure, page_width() / figure.get_figwidth())
            missing = with_fallback_fonts(figure)
    finally:
        _width_mm.reset(token)
    if missing:
        warnings.warn(
            f"no installed font has {missing[:20]}, so PDF and PNG figures show boxes for them. "
            "Install one, such as Noto Sans CJK for Chinese and Japanese. SVG files keep the text.",
            stacklevel=1,
        )
    figure.__class__ = StyledFigure
    return figure


def _shrink(figure: Figure, factor: float) -> None:
    figure.set_size_inches(figure.get_figwidth() * factor, figure.get_figheight() * factor)
    for text in set(figure.findobj(Text)):
        text.set_fontsize(max(float(text.get_fontsize()) * factor, SMALLEST_POINTS))


def render(figure: Figure, suffix: str) -> bytes:
    """The figure as `svg`, `pdf` or `png`, without a date, so that a rerun gives the same bytes."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    buffer = io.BytesIO()
    with drawing():
        figure.savefig(buffer, format=suffix, metadata=undated.get(suffix), dpi=200)
    return buffer.getvalue()


def saved_files(figure: Figure) -> dict[str, bytes]:
    """What `figures/` holds of a figure, by suffix."""
    # Each drawing of an axis measures all its ticks to place its label, even an empty one.
    axes = [axis for each in figure.axes for axis in (each.xaxis, each.yaxis)]
    _pin_labels(axis for axis in axes if not axis.get_label_text())
    svg = render(figure, "svg")
    _pin_labels(axes)
    return {"svg": svg, "pdf": render(figure, "pdf")}


def _pin_labels(axes: Iterable[Axis]) -> None:
    for axis in axes:
        axis.set_label_coords(*axis.label.get_position(), axis.label.get_transform())
