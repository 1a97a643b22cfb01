"""Places new timing profiles among the cell types of a states result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.commands.place.options import TIMING_ONLY, PlaceOptions
from epiarbor.commands.place.timing.reading import read_new_tracks
from epiarbor.commands.place.timing.result import TimingPlacementResult
from epiarbor.commands.shared.saved_states import SavedStates
from epiarbor.commands.shared.track_reading import tracks_summary
from epiarbor.io.sheets import sample_table
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError
from epiarbor.timing.placement import BLOCK_WINDOWS, Reference
from epiarbor.timing.replicates import replicate_noise

# Any two cell types share the constitutive half of the genome, and correlate above this.
_LEAST_CORRELATION = 0.5
# A sample is no replicate of a cell type past this many times the distance of replicates.
_FAR = 2


def place_tracks(states: SavedStates, options: PlaceOptions) -> TimingPlacementResult:
    """Each new track's nearest cell types, its shift in each state, and where it is like none."""
    if misplaced := options.given - {*TIMING_ONLY, "tree", "peaks", "groups", "seed", "threads"}:
        raise InputError(f"{options.declared[min(misplaced)].flag} is not for a states folder.")
    tracks = read_new_tracks(states, options)
    reference = Reference.of(states.replicates, options.seed)
    if not reference.replicates:
        raise InputError("the states' tracks are copies of one, so nothing tells their noise.")
    parts = [
        _place(states, reference, tracks.values[:, column], tracks.names[column], options.fdr)
        for column in progress.track(np.argsort(tracks.names), "Placing", len(tracks.names))
    ]
    tables = {name: pl.concat(part[name] for part in parts) for name in parts[0]}
    # Numbered, because a new sample may be called like a known cell type.
    values = np.c_[tracks.values, reference.profiles]
    labels = [*tracks.names, *reference.names]
    columns = [f"track{number}" for number in range(1, len(labels) + 1)]
    is_new = [place < len(tracks.names) for place in range(len(labels))]
    tables["tracks"] = pl.DataFrame({"column": columns, "name": labels, "is_new": is_new})
    drawn = replace(tracks, samples=sample_table(columns), values=values, extents=())

    noise = replicate_noise(states.replicates)
    placements = tables["placements"]
    replicate_distance = float(np.sqrt(2) * noise.sd) if noise.from_replicates else None
    summary = tracks_summary("place-states", options, tracks) | {
        "samples": placements.height,
        "cell_types": len(reference.names),
        "replicate_distance": replicate_distance,
        "block_bp": BLOCK_WINDOWS * states.replicates.window,
        "unit": states.unit,
        "resembles_nothing": placements.filter("resembles_nothing")["sample"].to_list(),
        "notes": [*tracks.notes, *_notes(reference, tables, replicate_distance)],
    }
    return TimingPlacementResult(summary, tables, drawn)


def _place(
    states: SavedStates, reference: Reference, profile: Floats, name: str, fdr: float
) -> dict[str, pl.DataFrame]:
    bins = int(reference.compared_bins(profile).sum())
    if not bins:
        raise InputError(f"{name} has no bin in which all the known cell types have a value.")
    likeness = reference.likeness(profile)
    nearest = likeness.row(0, named=True)
    shifts = reference.shifts(profile, states.states, nearest["cell_type"])
    state_names = states.tables["states"].select("state", "state_name")
    outside = reference.outside(profile, fdr)
    placement = likeness.head(1).select(
        pl.col("cell_type").alias("nearest"),
        *("distance", "correlation", "support"),
        next_nearest=likeness["cell_type"].shift(-1).head(1),
        bins=pl.lit(bins, pl.Int64),
        outside_regions=pl.lit(outside.height, pl.Int64),
        outside_share=pl.lit(outside["bins"].sum() / bins),
        resembles_nothing=pl.col("correlation") < _LEAST_CORRELATION,
    )
    tables = {
        "placements": placement,
        "nearest": likeness,
        "state_shifts": state_names.join(shifts, "state", maintain_order="left"),
        "outside": outside.drop("first", "stop", "score"),
    }
    sample = pl.lit(name).alias("sample")
    return {
        key: table.with_columns(sample).select("sample", *table.columns)
        for key, table in tables.items()
    }


def _notes(
    reference: Reference, tables: dict[str, pl.DataFrame], replicate_distance: float | None
) -> Iterator[str]:
    for name in tables["placements"].filter("resembles_nothing")["sample"]:
        yield (
            f"{name} resembles no known cell type, so its place means little. Is it a timing "
            "profile, and on the same assembly?"
        )
    if replicate_distance:
        is_far = pl.col("distance") > _FAR * replicate_distance
        far = tables["placements"].filter(is_far, ~pl.col("resembles_nothing"))
        for name, nearest, distance in far["sample", "nearest", "distance"].rows():
            yield (
                f"{name} lies {distance / replicate_distance:.1f} times as far from {nearest}, "
                "its nearest cell type, as replicates lie from each other. So it is another cell "
                "type, or from another protocol."
            )
    for name, count in tables["nearest"].group_by("sample", maintain_order=True).len().rows():
        if count < len(reference.names):
            yield f"{name} was not held against the cell types that lack most of its bins."
    if not reference.has_replicates:
        yield (
            "No known cell type has replicates, so the differences between the most alike stand "
            "in for noise. Only regions that are far outside are found."
        )
