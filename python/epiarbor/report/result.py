"""What the results of all commands share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl

from epiarbor.io.folder import SUMMARY, Folder, Summary, read_summary
from epiarbor.io.tables.reader import is_path
from epiarbor.io.tables.text import PathLike
from epiarbor.io.tables.tsv import column_types, write_tsv
from epiarbor.report.figures import PAGE_WIDTH_MM
from epiarbor.report.files import Files, read_file, write_file
from epiarbor.report.folders import writing
from epiarbor.report.migration import opened
from epiarbor.report.multiqc import write_multiqc
from epiarbor.report.panel import CHECKS, Page, diagnostics, inputs_panel, table_panels
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import meanwhile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDTHS_MM = (50, 2000)
# By name, so that opening one kind of result does not import the others.
_CLASS_OF_KIND = {
    "ancestors": "commands.ancestors.result:AncestorsResult",
    "annotate": "commands.annotate.run:AnnotationResult",
    "batch": "batch.result:BatchResult",
    "compare-states": "commands.compare.states:StatesComparison",
    "compare-trees": "commands.compare.trees:TreeComparison",
    "decode": "commands.states.result:StatesResult",
    "place": "commands.place.run:PlacementResult",
    "place-states": "commands.place.timing.result:TimingPlacementResult",
    "score": "commands.score.run:ScoreResult",
    "states": "commands.states.result:StatesResult",
    "switches": "commands.switches.result:SwitchesResult",
    "tree": "commands.tree.result:TreeResult",
    "zones": "commands.zones.result:ZonesResult",
}


class Result(ABC):
    """The outcome of a whole analysis, which can be written as a folder and loaded again."""

    summary: Summary
    """What `summary.json` holds."""
    tables: Mapping[str, pl.DataFrame]
    """What `tables/` holds, by file name without `.tsv`."""
    _STORED: ClassVar[Mapping[str, str]] = {}
    """The `.nwk` or `.parquet` file of each field that is written and read back as it is."""

    def write(self, folder: PathLike, overwrite: bool = False, report: bool = True) -> Path:
        """Writes the result folder, whole or not at all.

        Args:
            folder: A new or empty folder, or an earlier result.
            overwrite: Whether an earlier result may be replaced.
            report: Whether to write `report.html` and `figures/`.

        Returns:
            The folder.

        Raises:
            InputError: If the folder cannot be written, or holds anything that would be lost.
        """
        progress.step("Writing the result")
        types = {name: column_types(table) for name, table in self.tables.items()}
        summary = self.summary | {"column_types": types}
        with writing(folder, summary, overwrite) as draft:
            # Figures keep Python busy, and files mostly do not, so they are made side by side.
            with meanwhile(partial(self._write_report, draft)) if report else nullcontext():
                for name, content in self._all_files():
                    write_file(draft / name, content)
            write_multiqc(self.summary, draft)
        return Path(folder)

    def _write_report(self, draft: Path) -> None:
        from epiarbor.report.page import write_report

        write_report(self._whole_page(), draft, list(self.tables))

    def _all_files(self) -> Files:
        for field, name in self._STORED.items():
            if (content := getattr(self, field)) is not None:
                yield name, content
        yield from self._files()
        for name, table in self.tables.items():
            yield f"tables/{name}.tsv", partial(write_tsv, table.clone())

    @property
    def figure_names(self) -> list[str]:
        """The names that `plot` takes, which are those of the files in `figures/`."""
        return list(self._page().figures)

    def plot(
        self,
        name: str,
        width_mm: float = PAGE_WIDTH_MM,
        *,
        label: str | None = None,
        color: str | None = None,
    ) -> Figure:
        """Draws one of the report's figures.

        Args:
            name: One of `figure_names`.
            width_mm: The most that the figure takes across. Journals' columns are 89 and 183 mm
                wide. Type is 5 pt or larger at any width.
            label: For a tree result, the sheet column that names the libraries.
            color: For a tree result, the sheet column that colours them, in place of `group`.

        Returns:
            A matplotlib figure, which pyplot does not know of. Save it with `savefig`.

        Raises:
            InputError: If there is no such figure or column.
        """
        from epiarbor.report.figures.style import drawn

        if not _WIDTHS_MM[0] <= width_mm <= _WIDTHS_MM[1]:
            raise InputError("width_mm must be from {} to {:,}.".format(*_WIDTHS_MM))
        is_plain = label is None and color is None
        figures = (self._page() if is_plain else self._restyled_page(label, color)).figures
        if name not in figures:
            raise InputError(f"there is no figure {name!r}. Choose from: {', '.join(figures)}.")
        return drawn(figures[name], width_mm)

    def _repr_html_(self) -> str:
        from epiarbor.report.page import notebook_html

        return notebook_html(self._page(), list(self.tables))

    def _restyled_page(self, label: str | None, color: str | None) -> Page:
        """The page with libraries named and coloured by these sheet columns."""
        raise InputError("label and color apply only to the figures of a tree result.")

    def _whole_page(self) -> Page:
        """The page with what any result may hold: the findings of its checks, and its inputs."""
        page = self._page()
        panels = [*diagnostics(table_panels(CHECKS, self.tables)), *page.panels]
        if len(self.tables.get("inputs", ())):
            panels.append(inputs_panel(self.tables["inputs"]))
        return replace(page, panels=panels)

    def _files(self) -> Files:
        """The files that are worked out from the fields, beside those of `_STORED`."""
        return iter(())

    @classmethod
    def _read(cls, folder: Folder) -> Self:
        """The result that wrote this folder."""
        stored = {field: read_file(folder, name) for field, name in cls._STORED.items()}
        rest = cls._rest(folder)
        written = ("files", "column_types")
        summary = {key: value for key, value in folder.summary.items() if key not in written}
        return cls(**{"summary": summary, "tables": folder.tables, **stored, **rest})

    @classmethod
    def _rest(cls, folder: Folder) -> dict[str, Any]:
        """The fields that are put together from the folder's other files."""
        return {}

    @abstractmethod
    def _page(self) -> Page:
        """The report. Figure modules are imported in here, because they are slow to load."""


@dataclass(frozen=True, repr=False, eq=False)
class TabularResult(Result):
    """A result that is a summary and tables. A subclass may add fields after these."""

    summary: Summary
    tables: dict[str, pl.DataFrame]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(tables: {', '.join(self.tables)})"


def kind_of(given: object) -> str | None:
    """The command that made a result or its folder. None for anything else."""
    if is_path(given) and (Path(given) / SUMMARY).is_file():
        return str(read_summary(given)["kind"])
    return given.summary["kind"] if isinstance(given, Result) else None


def load(folder: PathLike) -> Any:
    """Opens any result folder as the object that wrote it. No code from the folder is run.

    Args:
        folder: What a command's `-o`, or a result's `write`, was given.

    Returns:
        A result of the folder's kind, such as a `TreeResult` or a `StatesResult`.

    Raises:
        InputError: If the folder is no result, if a table has changed since it was written, or
            if a newer format version wrote it.

    Examples:
        >>> sheet = "data/formats/peaks/diffbind/tamoxifen.csv"
        >>> folder = ea.infer_tree(sheet).write("receptor", report=False)
        >>> len(ea.load(folder).tree.names)
        11
    """
    kind = read_summary(folder)["kind"]
    if not isinstance(kind, str) or kind not in _CLASS_OF_KIND:
        raise InputError(f"{folder}: holds a result of `{kind}`, which cannot be loaded.")
    with opened(folder) as found:
        return resolve_name(f"epiarbor.{_CLASS_OF_KIND[kind]}")._read(found)
