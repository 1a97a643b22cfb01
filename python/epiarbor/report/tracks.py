"""How a result stores timing tracks, and gives them and their regions to a genome browser."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.genome.overlaps import as_enum
from epiarbor.io.bed import bed_text
from epiarbor.io.folder import Folder
from epiarbor.io.signal.bigwig import BigWigWriter
from epiarbor.report.files import Files
from epiarbor.report.folders import safe_file_names
from epiarbor.runtime.parallel import map_in_order

EARLIER, LATER = "#d73027", "#4575b4"
SWITCH_COLOURS = {"earlier": EARLIER, "later": LATER}
ZONE_COLOURS = {"initiation": EARLIER, "transition": "#bbbbbb", "termination": LATER}
_HIGHEST_SCORE = 1000


def track_files(tracks: Tracks, name: str = "tracks") -> Files:
    """`NAME.parquet`, and a folder `NAME` with a bigWig file for each track that has a value."""
    yield f"{name}.parquet", tracks.to_polars()
    yield name, partial(write_bigwigs, tracks)


def write_bigwigs(tracks: Tracks, folder: Path) -> None:
    names = safe_file_names(tracks.names)
    writer = BigWigWriter(tracks.bins, tracks.chromosome_lengths)

    def write(column: int) -> None:
        values = tracks.values[:, column].astype(np.float32)
        if not np.isnan(values).all():
            writer.write(values, folder / f"{names[column]}.bw")

    folder.mkdir()
    map_in_order(write, range(len(names)), "Writing bigWig files")


def stored_tracks(
    folder: Folder, samples: pl.DataFrame, table: pl.DataFrame | None = None
) -> Tracks:
    """The tracks of a table with a column for each of `samples`; by default, `tracks.parquet`."""
    table = folder.parquet("tracks.parquet") if table is None else table
    if table.width != 3 + samples.height:
        raise ValueError("the tracks' values do not fit their table")
    bins = table.select(as_enum(table["chrom"]), "start", "end")
    values = np.ascontiguousarray(table[:, 3:].to_numpy(order="c"), np.float64)
    size, lengths = folder.summary["options"]["bin_size"], folder.summary["chromosome_lengths"]
    return Tracks(samples, bins, values, int(size), chromosome_lengths=lengths)


def stored_twidth(folder: Folder) -> Tracks | None:
    """The Twidth of the samples that have one, if any has."""
    if "twidth.parquet" not in folder:
        return None
    return stored_tracks(folder, folder.table("twidth")[:, :3], folder.parquet("twidth.parquet"))


def coloured_bed(
    regions: pl.DataFrame,
    name: str,
    colours: Mapping[str, str],
    score: pl.Expr,
    track: tuple[str, str],
) -> str:
    """BED9, named by the column `name`, whose values have `colours` such as `#d73027`.

    `track` is the name and the description for the track line.
    """
    triples = {
        key: ",".join(map(str, bytes.fromhex(colour[1:]))) for key, colour in colours.items()
    }
    rows = regions.select(
        *("chrom", "start", "end", name),
        score=score.fill_null(0).clip(0, _HIGHEST_SCORE).round().cast(pl.Int64),
        strand=pl.lit("."),
        thick_start="start",
        thick_end="end",
        colour=pl.col(name).replace_strict(triples, return_dtype=pl.String),
    )
    return bed_text(rows, *track)


def switches_bed(regions: pl.DataFrame, track: str, description: str) -> str:
    """Regions named and coloured by their direction, with -10 log10(q) as the score."""
    score = -10 * pl.col("q_value").log10()
    return coloured_bed(regions, "direction", SWITCH_COLOURS, score, (track, description))
