"""The page of `epiarbor switches`."""

from collections.abc import Callable, Mapping
from functools import partial

import polars as pl
from matplotlib.figure import Figure

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.report.figures import profiles as figures
from epiarbor.report.panel import Page, Panel
from epiarbor.runtime.naming import listed
from epiarbor.timing.regions import region_rows
from epiarbor.timing.switches.calling import OUTLYING_Z

_SIDE_COLOURS = {"A": "#555555", "B": "#009E73"}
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
            partial(figures.genome_map, bins, switches, summary["unit"]),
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
        name = "region" if number == 1 else f"region_{number}"
        draw = region_drawer(summary, tables, tracks, region)
        panels.append(Panel(name, region, "Switches are shaded.", draw, data="tracks.parquet"))
    title = f"Replication timing in {second} against {first}"
    return Page(title, facts, summary["notes"], panels, _methods(summary, tables))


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


def _methods(summary: Summary, tables: Tables) -> str:
    options = summary["options"]
    sides = tables["sides"].select(
        pl.format("{} (n = {}; noise: {})", "name", "tracks", "noise_from")
    )
    sentences = [
        f"Replication timing was compared between {' and '.join(sides.to_series())} with epiarbor "
        f"{summary['version']}, in bins of {options['bin_size']:,} bp.",
        *summary["preparation"],
    ]
    if summary["normalized"]:
        sentences.append(
            "Profiles were quantile-normalised, and for the test their quantiles were matched "
            "again outside a first call's regions."
        )
    if options["smooth"]:
        sentences.append(f"They were smoothed by loess (span {options['smooth']:,} bp).")
    if summary["covariates"]:
        sentences.append(f"Effects of {listed(summary['covariates'])} were removed by regression.")
    window = (
        f", averaged over {summary['span']:,} bp with tricube weights," if summary["span"] else ""
    )
    sentences.append(
        f"The difference between the sides' means{window} was divided by its standard error, a "
        "function of timing. Candidates were runs of bins that differed by more than two standard "
        "errors, scored by their area above that limit."
    )
    if summary["is_tested"]:
        sentences.append(
            "The same steps on differences between replicates gave the number of such regions "
            f"expected by chance, and so each region's q-value. Those with q ≤ {options['fdr']:g} "
            "are reported."
        )
    else:
        sentences.append(
            "As there were no replicates, the median absolute difference stood in for the error, "
            f"and runs that reached {OUTLYING_Z:g} standard errors were ranked without a test."
        )
    if least := options["min_difference"]:
        sentences.append(f"Each was cut to the part that differs by more than {least:g}.")
    return " ".join(sentences)
