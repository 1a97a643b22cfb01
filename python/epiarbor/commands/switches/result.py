"""The result of `switches`, and its folder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Folder
from epiarbor.report.files import Files
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.report.tracks import stored_tracks, switches_bed, track_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATE_NAMES = ("Earlier", "Unchanged", "Later")
"""What B is in each bin, as the states from 1 that `annotate` and `score` take."""


@dataclass(frozen=True, eq=False, repr=False)
class SwitchesResult(TabularResult):
    """The regions whose timing differs between two sides, as `find_switches` returns them.

    Examples:
        >>> table = "data/formats/signal/six_lines_chr21_22_with_NA.csv"
        >>> found = ea.find_switches(table, between=("T2P,T2Prep", "H1650,H1650rep"))
        >>> found.switches.columns[:6]
        ['chrom', 'start', 'end', 'difference', 'q_value', 'direction']
    """

    bins: pl.DataFrame
    """Each tested bin: `chrom`, `start`, `end`, `state` (1 earlier in B, 2 unchanged, 3 later),
    `timing_a`, `timing_b`, `difference` and `standard_error`."""
    tracks: Tracks
    """The two sides' normalised tracks, on those bins."""
    _STORED: ClassVar = {"bins": "bins.parquet"}

    def __repr__(self) -> str:
        first, second = self.tables["sides"]["name"]
        return f"SwitchesResult({self.switches.height:,} regions between {first} and {second})"

    @property
    def switches(self) -> pl.DataFrame:
        """What `tables/switches.tsv` holds: a row for each reported region, in genome order.

        Regions without q-values are in the order of their `score`.
        """
        return self.tables["switches"]

    def plot_region(self, region: str) -> Figure:
        """Draws the two sides' profiles in a region, with its switches shaded.

        Args:
            region: As in a genome browser: `chr2` or `chr2:20,000,001-60,000,000`.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: If the region holds no tested bin.
        """
        from epiarbor.commands.switches.page import region_drawer
        from epiarbor.report.figures.style import drawn

        return drawn(region_drawer(self.summary, self.tables, self.tracks, region))

    def _files(self) -> Files:
        first, second = self.tables["sides"]["name"]
        description = f"Timing switches: red where {second} is earlier than {first}, blue later"
        yield "switches.bed", switches_bed(self.switches, f"{second} vs {first}", description)
        yield from track_files(self.tracks)

    @classmethod
    def _rest(cls, folder: Folder) -> dict[str, Any]:
        return {"tracks": stored_tracks(folder, folder.tables["tracks"].drop("side"))}

    def _page(self) -> Page:
        from epiarbor.commands.switches.page import switches_page

        return switches_page(self.summary, self.tables, self.bins, self.tracks)
