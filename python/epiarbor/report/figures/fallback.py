"""Finds installed fonts for letters that ours lack, such as those of Chinese names."""

from collections.abc import Iterator
from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text


def with_fallback_fonts(figure: Figure) -> str:
    """Gives each text the fonts that it needs. Returns the letters that no font has."""
    missing: set[str] = set()
    for text in figure.findobj(Text):
        if text.get_text().isascii():
            continue
        families = {letter: _family_with(letter) for letter in text.get_text() if letter != "\n"}
        missing.update(letter for letter, family in families.items() if family is None)
        own = text.get_fontfamily()
        if others := sorted(set(filter(None, families.values())).difference(own)):
            # Only their regular weight is loaded.
            text.set(fontfamily=[*own, *others], fontweight="normal")
    return "".join(sorted(missing))


@cache
def _family_with(letter: str) -> str | None:
    for path in _fonts():
        try:
            font = get_font(path)
            if font.get_char_index(ord(letter)):
                _register(path)
                return font.family_name
        except (OSError, RuntimeError):
            # A system also holds fonts that matplotlib cannot draw, such as bitmaps.
            continue
    return None


def _fonts() -> Iterator[str]:
    yield findfont("DejaVu Sans")
    yield from _installed()


@cache
def _installed() -> list[str]:
    """Upright sans-serif fonts first. matplotlib's own list misses those installed after it."""

    def preference(path: str) -> tuple[bool, bool, bool, str]:
        name = path.lower()
        is_styled = any(word in name for word in ("bold", "italic", "light", "thin", "mono"))
        # matplotlib embeds OpenType outlines in a way that some readers of PDF warn of.
        is_open_type = name.endswith(".otf") or "opentype" in name
        return is_styled, is_open_type, "serif" in name, path

    return sorted(findSystemFonts(), key=preference)


@cache
def _register(path: str) -> None:
    fontManager.addfont(path)
