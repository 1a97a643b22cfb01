"""The page of `epiarbor place` on a states folder."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.report.figures import profiles as figures
from epiarbor.report.figures.colours import FAINT, INK, PALETTE
from epiarbor.report.figures.layout import named_rows
from epiarbor.report.figures.legends import group_symbols
from epiarbor.report.page import paragraph
from epiarbor.report.panel import Page, Panel
from epiarbor.timing.placement import RESAMPLES

_MOST_DRAWN = 6


def timing_page(summary: Summary, tables: Mapping[str, pl.DataFrame], tracks: Tracks) -> Page:
    placements = tables["placements"]
    names = placements["sample"].head(_MOST_DRAWN).to_list()
    facts = {"New samples": str(summary["samples"]), "Known cell types": str(summary["cell_types"])}
    if summary["samples"] == 1:
        facts["Nearest"] = placements["nearest"].item()
        facts["Outside all known"] = f"{placements['outside_share'].item():.1%} of the bins"
    drawn = (
        "" if len(names) == summary["samples"] else f" The first {len(names)} samples are drawn."
    )
    panels = [
        Panel(
            "nearest",
            "Nearest cell types",
            "Distance is the root mean square difference in timing. A dashed line marks that "
            "between replicates, if there are any. Support is the percentage of resamples of the "
            f"genome in which a cell type is the nearest.{drawn}",
            partial(_distances, tables["nearest"], names, summary),
            placements,
        ),
        Panel(
            "state_shifts",
            "Shift of each state",
            "A sample's mean in each state, less that of the known cell types, with its 95% "
            f"interval. Grey bars span the known cell types' own shifts.{drawn}",
            partial(_shifts, tables["state_shifts"], names, summary["unit"]),
            tables["state_shifts"],
        ),
    ]
    for number, name in enumerate(names, start=1):
        regions = figures.largest_first(tables["outside"].filter(pl.col("sample") == name))
        if regions.height:
            panels.append(
                _outside_panel(tracks, tables["tracks"], name, regions, number, summary["unit"])
            )
    title = "New timing profiles among known cell types"
    methods = paragraph("place/timing/methods.jinja", summary, resamples=RESAMPLES)
    return Page(title, facts, summary["notes"], panels, methods)


def _outside_panel(
    tracks: Tracks, columns: pl.DataFrame, name: str, regions: pl.DataFrame, number: int, unit: str
) -> Panel:
    own = (columns["is_new"] & (columns["name"] == name)).arg_true().to_list()
    lines = [
        figures.Lines("known cell types", FAINT, (~columns["is_new"]).arg_true().to_list()),
        figures.Lines(name, PALETTE[2], own),
    ]
    windows = figures.surroundings(tracks, regions)
    return Panel(
        "outside" if number == 1 else f"outside_{number}",
        f"Where {name} is outside all known cell types",
        "Shaded regions are earlier, or later, than every known cell type. The difference is from "
        "the nearest of them, and the largest come first.",
        partial(figures.profiles, tracks, lines, regions, windows, unit),
        regions.drop("sample"),
        data="tables/outside.tsv",
    )


def _distances(nearest: pl.DataFrame, names: list[str], summary: Summary) -> Figure:
    cell_types = nearest["cell_type"].unique(maintain_order=True).to_list()
    symbols = group_symbols(names)
    figure, (axes,) = named_rows(cell_types, legend=list(symbols.values()))
    for name in names:
        own = nearest.filter(pl.col("sample") == name)
        rows = [cell_types.index(cell_type) for cell_type in own["cell_type"]]
        axes.add_line(symbols[name].at(own["distance"], rows))
    if summary["replicate_distance"]:
        axes.axvline(summary["replicate_distance"], color=INK, linewidth=0.6, linestyle="--")
    axes.set(xlabel=f"distance, in {summary['unit']}", xlim=(0, 1.05 * axes.dataLim.x1 or 1))
    return figure


def _shifts(shifts: pl.DataFrame, names: list[str], unit: str) -> Figure:
    states = shifts.unique("state", keep="first", maintain_order=True).sort("state")
    symbols = group_symbols(names)
    figure, (axes,) = named_rows(states["state_name"].to_list(), legend=list(symbols.values()))
    centre = states["timing"] - states["shift"]
    ends = states["known_latest"] - centre, states["known_earliest"] - centre
    axes.hlines(range(states.height), *ends, color="#dddddd", linewidth=6)
    axes.axvline(0, color=FAINT, linewidth=0.6)
    for name, offset in zip(names, np.linspace(-0.4, 0.4, len(names) + 2)[1:], strict=False):
        own = shifts.filter(pl.col("sample") == name)
        rows = np.searchsorted(states["state"], own["state"]) + offset
        axes.hlines(rows, own["ci_low"], own["ci_high"], color=symbols[name].colour, linewidth=0.8)
        axes.add_line(symbols[name].at(own["shift"], rows, 0.75))
    axes.set_xlabel(f"shift, in {unit}")
    return figure
