"""`epiarbor zones` as one call."""

from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.commands.registry import analysis
from epiarbor.commands.shared.track_reading import prepared_tracks, tracks_summary
from epiarbor.commands.zones.options import ZonesOptions
from epiarbor.commands.zones.result import ZonesResult
from epiarbor.io.sheets import sample_table
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.bin_selection import twidth_on_bins
from epiarbor.timing.states.tables import twidth_table
from epiarbor.timing.zones import KINDS, find_all_zones


@analysis(ZonesOptions)
def find_zones(options: ZonesOptions) -> ZonesResult:
    """Finds where replication starts and ends in each cell type.

    An initiation zone is a prominent peak of the smoothed timing profile, a termination zone is a
    trough, and a transition region is the slope between two. Replicates are averaged first.

    Returns:
        The result. Its `zones` has a row for each: `cell_type`, `chrom`, `start`, `end`, `kind`,
        `timing`, `summit`, the direction of its `forks`, the `agreement` of the replicates, the
        number of `cell_types` that have it, and its `sharing`.

    Raises:
        InputError: If a track cannot be read, or no profile has a peak or a trough.

    Examples:
        >>> found = ea.find_zones("data/timing/yeast_knockouts/WT_rep1.bedGraph.gz")
        >>> sorted(set(found.zones["kind"]))
        ['initiation', 'termination', 'transition']
    """
    tracks = prepared_tracks(options.tracks, options)
    tracks = replace(tracks, twidth=twidth_on_bins(tracks))
    found = find_all_zones(tracks)
    if found.zones.is_empty():
        raise InputError("no profile rises and falls by more than its noise. Are these timing?")
    smooth = np.column_stack([each.smooth for each in found.cell_types.values()])
    profiles = replace(tracks, samples=sample_table(found.cell_types), values=smooth, extents=())
    bins = tracks.bins.cast({"chrom": pl.String}).with_columns(state=found.overall.states)
    tables = {
        "zones": found.zones,
        "cell_types": found.described(),
        "tracks": tracks.samples.select("sample", "cell_type", "group"),
        **tracks.findings,
    }
    if tracks.twidth is not None:
        tables["twidth"] = twidth_table(tracks.twidth)
    notes = list(tracks.notes)
    if flattened := tracks.normalization and tracks.normalization.sizes:
        notes.append(
            f"The zones of {listed(flattened)} are the shallow peaks of a flattened programme. "
            "They need not be origins, and many meet those of other cell types by chance."
        )
    summary = tracks_summary("zones", options, tracks) | {
        "cell_types": len(found.cell_types),
        "initiation_zones": found.zones.filter(kind="initiation").height,
        "states": [{"number": at, "name": name} for at, name in enumerate(KINDS, start=1)],
        "notes": notes,
    }
    return ZonesResult(summary, tables, bins.filter(pl.col("state") > 0), tracks, profiles)
