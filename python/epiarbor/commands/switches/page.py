"""The page of `epiarbor switches`."""

from collections.abc import Callable, Mapping
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.report.figures import profiles as figures
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel
from epiarbor.timing.regions import region_name, region_rows
from epiarbor.timing.switches.calling import OUTLYING_Z

# Neither is the colour of a shade, or of a cell type on another page.
_SIDE_COLOURS = {"A": "#444444", "B": "#a23bd6"}
Tables = Mapping[str, pl.DataFrame]


def switches_page(summary: Summary, tables: Tables, bins: pl.DataFrame, tracks: Tracks) -> Page:
    switches, sides = tables["switches"], tables["sides"]
    first, second = sides["name"]
    earlier = int((switches["difference"] > 0).sum())
    facts = {
        f"Earlier in {second}": f"{earlier:,} regions, {summary['earlier_share']:.1%} of the bases",
        f"Later in {second}": (
            f"{switches.height - earlier:,} regions, {summary['later_share']:.1%} of the bases"
        ),
        "False discovery rate": f"{summary['options']['fdr']:g}"
        if summary["is_tested"]
        else "not known",
        "Tested": f"{summary['bins']:,} bins of {summary['options']['bin_size']:,} bp",
    }
    panels = [
        Panel(
            "genome",
            "Switches along the genome",
            f"A bar's height is the region's difference: up and red where {second} is earlier "
            f"than {first}, down and blue where it is later. Grey lines show what was tested.",
            partial(figures.genome_map, tracks, switches, summary["unit"]),
            data="tables/switches.tsv",
        ),
        Panel(
            "timing",
            "The two sides, bin by bin",
            "Bins in switches are coloured. The table gives the noise of one replicate, after "
            "smoothing, and where it comes from.",
            partial(figures.side_by_side, bins, (first, second), summary["unit"]),
            sides,
            data="bins.parquet",
        ),
    ]
    if switches.height:
        largest = figures.largest_first(switches) if summary["is_tested"] else switches
        windows = figures.surroundings(tracks, largest)
        caption = "A line is a track, and switches are shaded. The largest come first."
        draw = _profiles(summary, tables, tracks, windows)
        panels.insert(1, Panel("switches", "The largest switches", caption, draw, largest))
    for number, region in enumerate(summary["options"]["regions"], start=1):
        draw = region_drawer(summary, tables, tracks, region)
        panels.append(
            Panel(region_name(number), region, "Switches are shaded.", draw, data="tracks.parquet")
        )
    title = f"Replication timing in {second} against {first}"
    methods = paragraph(
        "switches/methods.jinja", summary, sides=sides.to_dicts(), outlying=OUTLYING_Z
    )
    return Page(title, facts, summary["notes"], panels, methods)


def region_drawer(
    summary: Summary, tables: Tables, tracks: Tracks, region: str
) -> Callable[[], Figure]:
    """What draws the profiles of a region that a user names."""
    return _profiles(summary, tables, tracks, [region_rows(tracks, region)])


def _profiles(
    summary: Summary, tables: Tables, tracks: Tracks, windows: list[slice]
) -> Callable[[], Figure]:
    sides = tables["tracks"]["side"]
    lines = [
        figures.Lines(name, _SIDE_COLOURS[side], (sides == side).arg_true().to_list())
        for side, name in tables["sides"]["side", "name"].rows()
    ]
    unit = summary["unit"]
    return partial(figures.profiles, tracks, lines, tables["switches"], windows, unit)
