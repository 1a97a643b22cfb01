"""The result of `zones`, and its folder."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Folder
from epiarbor.io.sheets import sample_table
from epiarbor.report.files import Files
from epiarbor.report.folders import safe_file_names
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.report.tracks import (
    ZONE_COLOURS,
    coloured_bed,
    stored_tracks,
    stored_twidth,
    track_files,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ZonesResult(TabularResult):
    """The zones of each cell type, as `find_zones` returns them.

    Examples:
        >>> found = ea.find_zones("data/formats/signal/six_lines_chr21_22_with_NA.csv")
        >>> found.zones.columns[:6]
        ['cell_type', 'chrom', 'start', 'end', 'kind', 'timing']
    """

    bins: pl.DataFrame
    """The zones of the mean of all cell types, which `annotate` and `score` take: `chrom`,
    `start`, `end` and `state` (1 initiation, 2 transition, 3 termination)."""
    tracks: Tracks
    """As they were read and normalised."""
    profiles: Tracks
    """The smoothed mean of each cell type."""
    _STORED: ClassVar = {"bins": "bins.parquet"}

    def __repr__(self) -> str:
        count, cell_types = self.summary["initiation_zones"], self.summary["cell_types"]
        return f"ZonesResult({count:,} initiation zones in {cell_types} cell types)"

    @property
    def zones(self) -> pl.DataFrame:
        """What `tables/zones.tsv` holds: a row for each zone, by cell type and in genome order."""
        return self.tables["zones"]

    def plot_region(self, region: str | None = None) -> Figure:
        """Draws each cell type's profile in a region, with its zones shaded.

        Args:
            region: As in a genome browser: `chr2` or `chr2:20,000,001-60,000,000`.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: If the region holds no bin with data.
        """
        from epiarbor.commands.zones.page import region_figure
        from epiarbor.report.figures.style import drawn

        return drawn(lambda: region_figure(self.profiles, self.zones, region, self.summary["unit"]))

    def _files(self) -> Files:
        names = self.profiles.names
        for name, file in zip(names, safe_file_names(names), strict=True):
            zones = self.zones.filter(pl.col("cell_type") == name)
            track = f"{name} zones", f"{name}: initiation red, transition grey, termination blue"
            score = 1000 * pl.col("agreement").fill_null(1)
            yield f"zones/{file}.bed", coloured_bed(zones, "kind", ZONE_COLOURS, score, track)
        yield "profiles.parquet", self.profiles.to_polars()
        yield from track_files(self.tracks)
        if self.tracks.twidth is not None:
            yield from track_files(self.tracks.twidth, "twidth")

    @classmethod
    def _rest(cls, folder: Folder) -> dict[str, Any]:
        tracks = stored_tracks(folder, folder.table("tracks"))
        cell_types = sample_table(folder.table("cell_types")["cell_type"])
        profiles = stored_tracks(folder, cell_types, folder.parquet("profiles.parquet"))
        return {"tracks": replace(tracks, twidth=stored_twidth(folder)), "profiles": profiles}

    def _page(self) -> Page:
        from epiarbor.commands.zones.page import zones_page

        return zones_page(self.summary, self.tables, self.profiles)
