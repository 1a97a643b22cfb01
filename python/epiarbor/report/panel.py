"""What a result hands to the page. Importing this loads no plotting library."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The titles and captions of tables that several kinds of result have.
CHECKS = {
    "checks": (
        "Checks of the study",
        "What the checks found in each sample. The notes say what was done about it, and later "
        "commands on this folder act on it too.",
    ),
    "copy_number": (
        "Long-range offsets",
        "Stretches in which a sample is higher or lower throughout, as with another copy number. "
        "The offset was taken out. It is in log2 units, or for timing in the track's own.",
    ),
}


@dataclass(frozen=True)
class Panel:
    """One section of a report: a figure, a table, or both."""

    name: str
    """The stem of its files in `figures/` and `tables/`."""
    title: str
    caption: str
    draw: Callable[[], Figure] | None = None
    table: pl.DataFrame | None = None
    """A table to show on the page; long ones are cut."""
    data: str | None = None
    """The file behind the figure, where that is not `tables/NAME.tsv`."""
    links: Mapping[str, str] | None = None
    """Where the cells of the table's first column lead."""
    browser: Mapping[str, Any] | None = None
    """A tree to search and unfold, from `browser.browsed_tree`. Without JavaScript, the figure
    stands in for it."""
    is_diagnostic: bool = False
    """Whether it helps to judge the findings, and so comes after them."""


@dataclass(frozen=True)
class Page:
    """A whole report."""

    title: str
    facts: Mapping[str, str]
    """The headline figures."""
    notes: Sequence[str]
    """What the reader must know before trusting the result."""
    panels: Sequence[Panel]
    methods: str
    """A paragraph that is ready for a paper."""

    @property
    def figures(self) -> dict[str, Callable[[], Figure]]:
        """What draws each figure, by its name."""
        return {panel.name: panel.draw for panel in self.panels if panel.draw}


def table_panels(
    texts: Mapping[str, tuple[str, str]], tables: Mapping[str, pl.DataFrame]
) -> Iterator[Panel]:
    """A panel for each of these tables that has rows. `texts` has their titles and captions."""
    for name, (title, caption) in texts.items():
        if len(tables.get(name, ())):
            yield Panel(name, title, caption, table=tables[name])


def diagnostics(panels: Iterable[Panel]) -> list[Panel]:
    """The panels, marked to come after the findings."""
    return [replace(panel, is_diagnostic=True) for panel in panels]


def inputs_panel(table: pl.DataFrame) -> Panel:
    """The table with a row an input and a column a step."""
    wide = table.pivot("step", index=["input", "format", "ranked_by"], values="rows")
    # The files inside a result folder are only opened.
    described = wide.filter(pl.any_horizontal(pl.exclude("input").is_not_null()))
    caption = "How each input was read, and the rows that were left after each step."
    shown = described if described.height else wide
    # Unlike commonpath, this takes absolute paths, relative ones and mere names together.
    folder = os.path.dirname(os.path.commonprefix([*shown["input"]]))  # noqa: RUF071
    if shown.height > 1 and len(folder) > 1:
        shown = shown.with_columns(pl.col("input").str.slice(len(folder)).str.strip_prefix("/"))
        caption += f" All are in {folder}."
    return Panel("inputs", "Inputs", caption, table=shown, is_diagnostic=True)
