"""The result of `states` and `decode`, and its folder."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Folder
from epiarbor.io.tables.text import stored_bytes
from epiarbor.phylo.tree import Tree
from epiarbor.report.files import Files
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.report.tracks import (
    coloured_bed,
    stored_tracks,
    stored_twidth,
    track_files,
    write_bigwigs,
)
from epiarbor.runtime.arrays import Bools, Floats, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.timing.checks import FINDINGS
from epiarbor.timing.hmm.model import StateModel
from epiarbor.timing.regions import region_rows
from epiarbor.timing.states.tables import state_colours, state_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class StatesResult(TabularResult):
    """A segmentation of the genome into timing states, with its model and its tables.

    Examples:
        >>> result = ea.infer_states("data/formats/signal/six_lines_chr21_22_with_NA.csv", 3)
        >>> result.bins.filter("described", pl.col("confidence") > 0.8).height > 0
        True
    """

    model: StateModel
    tracks: Tracks
    """As the model saw them."""
    states: Ints32
    """Each bin's state, from 1."""
    posterior: Floats
    """The probability of that state."""
    tree: Tree
    """Of the tracks."""
    models: Mapping[int, StateModel] = field(default_factory=dict)
    """One for each number of states, where several were compared."""
    confidence: Floats | None = None
    """The chance that replicates agree on each bin's state. None in a folder of version 0.1."""
    described: Bools | None = None
    """Whether all cell types are near their means in the bin's state. None likewise."""
    unmerged: Tracks | None = None
    """The tracks before their replicates were averaged, if they were."""
    _STORED: ClassVar = {"tree": "tree.nwk"}

    def __repr__(self) -> str:
        return f"StatesResult({self.model.n_states} states on {self.tracks})"

    @property
    def replicates(self) -> Tracks:
        """The normalised tracks with their cell types, even where the model saw only averages."""
        return self.unmerged or self.tracks

    @cached_property
    def bins(self) -> pl.DataFrame:
        """What `bins.parquet` holds."""
        return self._on_rows(slice(None))

    @property
    def runs(self) -> pl.DataFrame:
        """What `states.bed` holds: `chrom`, `start`, `end`, `state` and `state_name`."""
        return self.tables["runs"]

    def region(self, region: str | None = None) -> pl.DataFrame:
        """The rows of `bins` in a region such as `chr2:20,000,001-60,000,000`."""
        return self._on_rows(region_rows(self.tracks, region))

    def _on_rows(self, rows: slice) -> pl.DataFrame:
        table = self.tracks.on_rows(rows).to_polars()
        table.insert_column(3, pl.Series("state", self.states[rows], pl.Int64))
        table.insert_column(4, pl.Series("posterior", self.posterior[rows]))
        if self.confidence is None or self.described is None:
            return table
        return table.with_columns(confidence=self.confidence[rows], described=self.described[rows])

    def plot_region(self, region: str | None = None) -> Figure:
        """A matplotlib figure of a region: the states above the profiles."""
        from epiarbor.commands.states.report.track_figures import region_view
        from epiarbor.report.figures.style import drawn

        tracks, states = self.tables["tracks"], self.tables["states"]
        return drawn(partial(region_view, self.region(region), tracks, states, self.unit))

    @property
    def twidth(self) -> pl.DataFrame | None:
        """What `twidth.parquet` holds: each bin's Twidth, in the samples of several fractions."""
        return None if self.tracks.twidth is None else self.tracks.twidth.to_polars()

    @property
    def unit(self) -> str:
        """What the tracks' values are."""
        return self.tracks.unit if self.model.relative else "log2(early / late)"

    def _files(self) -> Files:
        yield "states.bed", _states_bed(self.runs, self.model, self.tables["states"]["colour"])
        yield "bins.parquet", self._on_rows(slice(None))
        yield "model.json", _model_text(self.model)
        if self.unmerged is not None:
            yield "replicates.parquet", self.unmerged.to_polars()
        yield "tracks", partial(write_bigwigs, self.tracks)
        if self.tracks.twidth is not None:
            yield from track_files(self.tracks.twidth, "twidth")
        for count, model in self.models.items():
            runs = state_runs(self.tracks, model.decode(self.tracks), model)
            yield f"models/{count}.json", _model_text(model)
            yield f"models/{count}.bed", _states_bed(runs, model, state_colours(model))

    @classmethod
    def _rest(cls, folder: Folder) -> dict[str, Any]:
        summary, tables = folder.summary, folder.tables
        model, bins = read_model(folder.path / "model.json"), folder.parquet("bins.parquet")
        states, count = bins["state"].to_numpy().astype(np.int32), tables["tracks"].height
        further = bins[:, 5 + count :]
        expected = [] if summary["mean_confidence"] is None else ["confidence", "described"]
        is_whole = bins.height == summary["bins"] and further.columns == expected
        if not is_whole or not (
            1 <= states.min() <= states.max() <= model.n_states == tables["states"].height
        ):
            raise ValueError("bins.parquet does not fit the model and the summary")
        findings = {name: tables[name] for name in FINDINGS if name in tables}
        twidth = stored_twidth(folder)

        def prepared(samples: pl.DataFrame, table: pl.DataFrame) -> Tracks:
            tracks = stored_tracks(folder, samples, table)
            return replace(
                tracks, normalization=model.normalization, findings=findings, twidth=twidth
            )

        unmerged, samples = None, tables["samples"]
        if "replicates" in tables:
            unmerged = prepared(samples, folder.parquet("replicates.parquet"))
            samples = tables["tracks"].select("sample", "cell_type", "group")
        tracks = prepared(samples, bins.drop("state", "posterior", *expected))
        counts = tables["state_counts"]["states"] if "state_counts" in tables else ()
        return {
            "model": model,
            "tracks": replace(tracks, merged_from=model.replicates),
            "states": states,
            "posterior": bins["posterior"].to_numpy(),
            "models": {it: read_model(folder.path / f"models/{int(it)}.json") for it in counts},
            "unmerged": unmerged,
            **{name: further[name].to_numpy() for name in expected},
        }

    def _page(self) -> Page:
        from epiarbor.commands.states.report.page import states_page

        colours = {count: state_colours(model) for count, model in self.models.items()}
        return states_page(self.summary, self.tables, self.tree, self.unit, self.model, colours)


def _states_bed(runs: pl.DataFrame, model: StateModel, colours: Iterable[str]) -> str:
    """The score is the state's number, since the names alone do not give the states' order."""
    # The UCSC browser replaces a track by another of the same name, and shows 15 characters of it.
    track = f"{model.n_states} RT states", f"{model.n_states} replication-timing states"
    by_name = dict(zip(model.state_names, colours, strict=True))
    return coloured_bed(runs, "state_name", by_name, pl.col("state"), track)


def _model_text(model: StateModel) -> str:
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in model.to_json().items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_model(path: Path) -> StateModel:
    stored = stored_bytes(path)
    try:
        return StateModel.from_json(json.loads(stored))
    except (ValueError, LookupError, TypeError, RecursionError) as cause:
        raise InputError(f"{path}: is not a model that can be used ({cause}).") from None
