"""The result of `place` on a states folder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Folder
from epiarbor.io.sheets import sample_table
from epiarbor.report.files import Files
from epiarbor.report.folders import safe_file_names
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.report.tracks import stored_tracks, switches_bed


@dataclass(frozen=True, eq=False, repr=False)
class TimingPlacementResult(TabularResult):
    """Where new timing profiles stand among the cell types of a states result.

    Its tables are `placements`, `nearest`, `state_shifts` and `outside`.

    Examples:
        >>> table = "data/formats/signal/six_lines_chr21_22_with_NA.csv"
        >>> states = ea.infer_states(table, 2, drop="T2Prep")
        >>> ea.place(states, table, columns="T2Prep").placements["nearest"].item()
        'T2P'
    """

    tracks: Tracks
    """The new profiles and the cell types' means on one scale, which `tables["tracks"]` names."""

    def __repr__(self) -> str:
        return f"TimingPlacementResult({self.placements.height} samples)"

    @property
    def placements(self) -> pl.DataFrame:
        """A row for each new sample: its `nearest` cell type, and its `outside_share`."""
        return self.tables["placements"]

    def _files(self) -> Files:
        yield "tracks.parquet", self.tracks.to_polars()
        names = self.placements["sample"].to_list()
        for name, file in zip(names, safe_file_names(names), strict=True):
            regions = self.tables["outside"].filter(pl.col("sample") == name)
            description = f"Where {name} is earlier (red) or later (blue) than all known cell types"
            yield f"outside/{file}.bed", switches_bed(regions, f"{name} outside", description)

    @classmethod
    def _rest(cls, folder: Folder) -> dict[str, Any]:
        return {"tracks": stored_tracks(folder, sample_table(folder.tables["tracks"]["column"]))}

    def _page(self) -> Page:
        from epiarbor.commands.place.timing.page import timing_page

        return timing_page(self.summary, self.tables, self.tracks)
