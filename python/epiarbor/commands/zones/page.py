"""The page of `epiarbor zones`."""

from collections.abc import Mapping
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.report.figures.colours import INK
from epiarbor.report.figures.labels import short
from epiarbor.report.figures.legends import Symbol, add_legend
from epiarbor.report.figures.matrices import place_axes
from epiarbor.report.figures.profiles import Lines, draw_window
from epiarbor.report.figures.style import page_width
from epiarbor.report.panel import Page, Panel
from epiarbor.report.tracks import ZONE_COLOURS
from epiarbor.timing.regions import region_rows
from epiarbor.timing.zones import LEAST_PROMINENCE, NOISE_LIMIT

_MOST_DRAWN = 12
_DEFAULT_WINDOWS = 400
_SHADED = {kind: ZONE_COLOURS[kind] for kind in ("initiation", "termination")}


def zones_page(summary: Summary, tables: Mapping[str, pl.DataFrame], profiles: Tracks) -> Page:
    zones, options = tables["zones"], summary["options"]
    facts = {
        "Cell types": str(summary["cell_types"]),
        "Initiation zones": f"{summary['initiation_zones']:,}",
        "Bins": f"{options['bin_size']:,} bp",
    }
    caption = "Smoothed timing, with early at the top. Transition regions lie between the shades."
    if summary["cell_types"] > _MOST_DRAWN:
        caption += f" The first {_MOST_DRAWN} cell types are drawn."
    panels = [
        Panel(
            "region" if number == 1 else f"region_{number}",
            region or "A stretch of the genome",
            caption,
            partial(region_figure, profiles, zones, region, summary["unit"]),
            data="tables/zones.tsv",
        )
        for number, region in enumerate(options["regions"] or [None], start=1)
    ]
    caption = (
        "The number of each kind. The next columns are of initiation zones: their median width, "
        "the share of the replicates that have each, and how many all cell types have (shared) or "
        "no other has (specific). The last two are how the profile was smoothed and cut."
    )
    panels.append(Panel("cell_types", "Zones by cell type", caption, table=tables["cell_types"]))
    if "twidth" in tables:
        caption = "The share of S phase in which the middle half of the cells copy a bin."
        panels.append(Panel("twidth", "Twidth", caption, table=tables["twidth"]))
    methods = (
        f"Zones were found with epiarbor {summary['version']} in bins of {options['bin_size']:,} "
        "bp. Each cell type's mean timing profile was smoothed by loess. Its peaks were taken as "
        "initiation zones and its troughs as termination zones if their prominence was at least "
        f"{LEAST_PROMINENCE:g} standard deviations of the profile and {NOISE_LIMIT} of the "
        "remaining noise. The slopes between them are transition regions."
    )
    methods = " ".join([*summary["preparation"], methods])
    return Page("Where replication starts and ends", facts, summary["notes"], panels, methods)


def region_figure(profiles: Tracks, zones: pl.DataFrame, region: str | None, unit: str) -> Figure:
    """A row for each cell type: its profile over its zones."""
    part = profiles.on_rows(region_rows(profiles, region))
    if region is None:
        part = part.on_rows(slice(max(_DEFAULT_WINDOWS * profiles.window // part.bin_size, 2)))
    names = profiles.names[:_MOST_DRAWN]
    figure, rows = Figure((page_width(), 0.7 + 0.95 * len(names))), []
    for column, name in enumerate(names):
        axes = place_axes(figure, 0.6, 0.45 + 0.95 * column, page_width() - 0.75, 0.75)
        own = zones.filter(pl.col("cell_type") == name)
        draw_window(axes, part, [Lines(name, INK, [column])], own, "kind", _SHADED)
        axes.set_title(short(name), loc="left", size=7, pad=2)
        axes.locator_params("y", nbins=3)
        rows.append(axes)
    for axes in rows[:-1]:
        axes.sharey(rows[-1])
        axes.set(xlabel="", xticks=[])
    rows[-1].autoscale(axis="y")
    figure.supylabel(unit, size=7, x=0.01)
    add_legend(figure, [Symbol(kind, colour, "s") for kind, colour in _SHADED.items()])
    return figure
