"""A result's tracks as bigWig files, for a genome browser."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.io.signal.bigwig import write_bigwig
from epiarbor.report.files import Files
from epiarbor.report.folders import safe_file_names
from epiarbor.runtime.parallel import map_in_order


def bigwig_files(tracks: Tracks) -> Files:
    """The folder `tracks`, with `NAME.bw` for each track that has a value."""
    yield "tracks", partial(_write_all, tracks)


def _write_all(tracks: Tracks, folder: Path) -> None:
    names = safe_file_names(tracks.names)

    def write(column: int) -> None:
        values = np.ascontiguousarray(tracks.values[:, column])
        if not np.isnan(values).all():
            rows = tracks.bins.with_columns(pl.Series("value", values))
            write_bigwig(rows, folder / f"{names[column]}.bw")

    folder.mkdir()
    map_in_order(write, range(len(names)), "Writing bigWig files")
