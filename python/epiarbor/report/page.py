"""Writes a report: its figures, and one HTML page that needs no network."""

import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup, escape

from epiarbor import _core
from epiarbor.io.folder import Summary
from epiarbor.report.panel import Page
from epiarbor.runtime import progress
from epiarbor.runtime.naming import listed

_SHOWN_ROWS = 300


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _with_code(text: str) -> Markup:
    """Escaped text, in which what stands between backticks is set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _filled(table: pl.DataFrame) -> pl.DataFrame:
    """The table without its empty columns."""
    return table[[column.name for column in table if column.null_count() < table.height]]


def write_report(page: Page, folder: Path, tables: Collection[str]) -> None:
    """Writes `report.html`, which links to the `tables`, and `figures/` into a draft folder."""
    from epiarbor.report.figures.style import drawn, saved_files

    (folder / "figures").mkdir(exist_ok=True)
    images = {}
    for name, draw in progress.track(page.figures.items(), "Drawing figures", len(page.figures)):
        files = saved_files(drawn(draw))
        for suffix, content in files.items():
            (folder / "figures" / f"{name}.{suffix}").write_bytes(content)
        images[name] = b64encode(files["svg"]).decode()
    html = page_html(page, images, tables)
    (folder / "report.html").write_text(html, encoding="utf-8", errors="replace")


def page_html(
    page: Page,
    images: Mapping[str, str] | None = None,
    tables: Collection[str] = (),
    shown_rows: int | None = _SHOWN_ROWS,
) -> str:
    """The page, with its panels' `images` in Base64 and links to those of `tables`."""
    return (
        _templates()
        .get_template("report/page.html")
        .render(
            page=page,
            images=images or {},
            tables=tables,
            shown_rows=shown_rows,
            version=_core.VERSION,
        )
    )


def notebook_html(page: Page, tables: Collection[str]) -> str:
    """The top of the page and its first figure, as a notebook's cell shows them."""
    from epiarbor.report.figures.style import drawn, render

    figures, image = page.figures, None
    if figures:
        first = drawn(next(iter(figures.values())))
        image = b64encode(render(first, "svg")).decode()
    template = _templates().get_template("report/notebook.html")
    return template.render(page=page, image=image, figures=list(figures), tables=tables)


def paragraph(template: str, summary: Summary, **values: Any) -> str:
    """A template below `commands/` as one line of text. It sees the summary's keys and `values`."""
    text = _templates(is_html=False).get_template(f"commands/{template}").render(summary | values)
    return " ".join(text.split())


def _joined(phrases: Iterable[object]) -> str:
    """`a, b and c`, of those that are not empty."""
    *others, last = map(str, filter(None, phrases))
    return f"{', '.join(others)} and {last}" if others else last


@cache
def _templates(is_html: bool = True) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("epiarbor", ""),
        autoescape=is_html,
        trim_blocks=is_html,
        undefined=jinja2.Undefined if is_html else jinja2.StrictUndefined,
    )
    templates.filters |= {"cell": _cell, "with_code": _with_code, "filled": _filled}
    templates.filters |= {"listed": listed, "joined": _joined, "shown": format}
    return templates
