"""The page of `epiarbor zones`."""

from collections.abc import Mapping
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from epiarbor.commands.shared.twidth_panel import twidth_panels
from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.report.figures.colours import INK
from epiarbor.report.figures.labels import short
from epiarbor.report.figures.layout import grid
from epiarbor.report.figures.legends import Symbol
from epiarbor.report.figures.profiles import Lines, draw_window
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel
from epiarbor.report.tracks import ZONE_COLOURS
from epiarbor.timing.regions import region_name, region_rows
from epiarbor.timing.zones import LEAST_PROMINENCE, NOISE_LIMIT

_MOST_DRAWN = 12
_DEFAULT_WINDOWS = 400
_SHADED = {kind: ZONE_COLOURS[kind] for kind in ("initiation", "termination")}


def zones_page(summary: Summary, tables: Mapping[str, pl.DataFrame], profiles: Tracks) -> Page:
    zones, options = tables["zones"], summary["options"]
    counts = tables["cell_types"]["initiation"].to_list()
    extremes = sorted({min(counts), max(counts)})
    facts = {
        "Cell types": str(summary["cell_types"]),
        "Initiation zones in each": " to ".join(f"{count:,}" for count in extremes),
        "Bins": f"{options['bin_size']:,} bp",
    }
    caption = "Smoothed timing, with early at the top. Transition regions lie between the shades."
    if summary["cell_types"] > _MOST_DRAWN:
        caption += f" The first {_MOST_DRAWN} cell types are drawn."
    panels = [
        Panel(
            region_name(number),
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
    panels += twidth_panels(tables)
    methods = paragraph(
        "zones/methods.jinja", summary, prominence=LEAST_PROMINENCE, noise_limit=NOISE_LIMIT
    )
    return Page("Where replication starts and ends", facts, summary["notes"], panels, methods)


def region_figure(profiles: Tracks, zones: pl.DataFrame, region: str | None, unit: str) -> Figure:
    """A row for each cell type: its profile over its zones."""
    part = profiles.on_rows(region_rows(profiles, region))
    if region is None:
        part = part.on_rows(slice(max(_DEFAULT_WINDOWS * profiles.window // part.bin_size, 2)))
    names = profiles.names[:_MOST_DRAWN]
    legend = [Symbol(kind, colour, "s") for kind, colour in _SHADED.items()]
    figure, rows = grid(0.75, len(names), 1, legend=legend, left=0.6, above=0.2, between=0)
    for column, (axes, name) in enumerate(zip(rows, names, strict=True)):
        own = zones.filter(pl.col("cell_type") == name)
        draw_window(axes, part, [Lines(name, INK, [column])], own, "kind", _SHADED)
        axes.set_title(short(name), loc="left", size=7, pad=2)
        axes.locator_params("y", nbins=3)
    for axes in rows[:-1]:
        axes.sharey(rows[-1])
        axes.set(xlabel="", xticks=[])
    rows[-1].autoscale(axis="y")
    figure.supylabel(unit, size=7, x=0.01)
    return figure
