"""The options of `epiarbor place`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from epiarbor.commands.kinds import Commas, File, Files, Integer, Number, Rate, Repeated, Text
from epiarbor.commands.options import argument, option
from epiarbor.commands.shared.count_options import CountOptions

if TYPE_CHECKING:
    from epiarbor.data.counting.reading import CountsLike
    from epiarbor.data.counts import Counts
    from epiarbor.data.peaks import Peaks
    from epiarbor.data.tracks import Tracks
    from epiarbor.io.tables.text import PathLike
    from epiarbor.report.result import Result

TIMING_ONLY = ("columns", "missing", "flip", "smooth", "fdr")
"""The options for a states folder, which also takes `groups`."""


class PlaceOptions(CountOptions):
    """Put new libraries on a saved tree, or new timing tracks among a states folder's."""

    command = "place"
    spreads = True

    tree: Result | PathLike = argument(
        File("TREE_DIR|ANCESTORS_DIR|STATES_DIR"),
        "A folder of `epiarbor tree`, `ancestors` or `states`.",
        python="Or the result of `infer_tree`, `infer_ancestors` or `infer_states`.",
    )
    peaks: Peaks | Counts | Tracks | CountsLike = argument(
        Files("SHEET|FILE..."),
        "New peak files, BAM or fragments files, counts, single cells, signal or timing tracks.",
        python="Or `Peaks`, `Counts`, or anything that `read_peaks` or `read_counts` takes.",
    )
    _: KW_ONLY
    mark: str | None = option(Text(), "The mark to use, if the sheet has several.", default=None)
    format: str | None = option(Text(), "The files' format, if they do not tell.", default=None)
    columns: Sequence[str] = option(
        Commas(Text(), "LIST"), "The columns of a table that are timing tracks.", default=()
    )
    missing: float | None = option(
        Number(), "A value that the timing tracks use for no data, such as 0.", default=None
    )
    flip: Sequence[str] = option(
        Repeated(Text("SAMPLE")), "Reverse a timing track that is late over early.", default=()
    )
    smooth: int | None = option(
        Integer("BP", least=1),
        "Smooth raw timing tracks by loess with this span.",
        default=None,
        shown="as in the fit",
    )
    fdr: float = option(
        Rate(), "The share of the regions outside all known timing that may be false.", default=0.05
    )

    def check(self) -> None:
        from epiarbor.io.layouts import format_named

        super().check()
        if self.format is not None:
            format_named(self.format)
