"""Figures of the model."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from epiarbor.report.figures.colours import FAINT, INK, PALETTE
from epiarbor.report.figures.heat_maps import clustered_map, heat_map, named_maps
from epiarbor.report.figures.layout import draw_bars, grid, named_rows, rows_height
from epiarbor.report.figures.legends import Symbol
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats

TIMING_MAP = "RdYlBu_r"


def timing_scale(values: Floats) -> Normalize:
    """Colour limits, which are symmetric where the values have both signs."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    reach = max(-low, high)
    return Normalize(-reach, reach) if low < 0 < high else Normalize(low, high)


def _by_state(table: pl.DataFrame, rows: str, values: str) -> tuple[Floats, list[str], list[str]]:
    """A table with a row for each state and, within it, each of `rows`, as a matrix with names."""
    names, states = (table[it].unique(maintain_order=True).to_list() for it in (rows, "state_name"))
    return table[values].to_numpy().reshape(len(states), len(names)).T, names, states


def state_means(cells: pl.DataFrame, unit: str) -> Figure:
    """Tracks by states, both clustered."""
    means, samples, states = _by_state(cells, "sample", "mean")
    scale = timing_scale(means)
    return clustered_map(means, (samples, states), TIMING_MAP, scale, unit, clusters_columns=True)


def transitions(table: pl.DataFrame) -> Figure:
    """The transition matrix, on a logarithmic scale."""
    names = table["state_name"].to_list()
    figure, (axes,) = named_maps(names, names, label="next bin")
    powers = np.log10(table.select(names).to_numpy().clip(1e-4))
    key = heat_map(axes, powers, "Purples", Normalize(-4, 0), "probability")
    key.set_xticks([-4, -2, 0], ["0.0001", "0.01", "1"])
    return figure


def dynamic_groups(table: pl.DataFrame, least: float) -> Figure:
    """Groups by Dyn states: how much earlier each group is than the others."""
    leads, groups, states = _by_state(table, "group", "difference")
    figure, (axes,) = named_maps(groups, states)
    reach = max(least, float(np.abs(leads).max()))
    heat_map(axes, leads, "RdBu_r", Normalize(-reach, reach), "earlier by")
    return figure


def coverage(states: pl.DataFrame, unit: str) -> Figure:
    """Each state's timing, coverage and mean run length, and how far it can be trusted."""
    names, colours = states["state_name"].to_list(), states["colour"].to_list()
    bars = {
        "coverage\n(Mb)": states["coverage_bp"].to_numpy() / 1e6,
        "mean run\n(kb)": states["mean_run_bp"].to_numpy() / 1e3,
    }
    if "confidence" in states:
        bars["replicates\nagree (%)"] = 100 * states["confidence"].fill_null(0).to_numpy()
        bars["described\n(%)"] = 100 * states["described_fraction"].fill_null(0).to_numpy()
    figure, (timing, *others) = named_rows(names, 1 + len(bars), below=0.6)
    rows, means, spread = np.arange(len(names)), states["mean"], states["spread"]
    timing.hlines(rows, means - spread, means + spread, color=FAINT, linewidth=1)
    timing.scatter(means, rows, s=18, c=colours, edgecolors=INK, linewidths=0.4, zorder=3)
    timing.set_xlabel(f"mean ± SD,\n{unit}" if page_width() > 5 else "mean\n± SD")
    for axes, (label, values) in zip(others, bars.items(), strict=True):
        draw_bars(axes, 0, values, colours)
        axes.set(xlabel=label, xlim=(0, 100 if "%" in label else 1.05 * values.max() or 1))
    for axes in (timing, *others):
        axes.locator_params(
            "x", nbins=3 if page_width() > 5 else 2, min_n_ticks=2, steps=[1, 2, 5, 10]
        )
    return figure


def state_counts(table: pl.DataFrame) -> Figure:
    """Reproducibility, BIC and held-out likelihood against the number of states."""
    curves: dict[Symbol, tuple[pl.Series, pl.Series | None]] = {
        Symbol("resamples", PALETTE[0]): (table["stability"], table["stability_sd"])
    }
    if "replicate_agreement" in table and not table["replicate_agreement"].has_nulls():
        curves[Symbol("replicates", PALETTE[1])] = (table["replicate_agreement"], None)
    figure, panels = grid(1.4, 3, legend=list(curves))
    counts = table["states"]
    style: dict[str, Any] = {"marker": "o", "markersize": 3, "linewidth": 1}
    for symbol, (values, spread) in curves.items():
        panels[0].errorbar(counts, values, spread, color=symbol.colour, **style)
    panels[0].set(ylabel="adjusted Rand index", ylim=(0, 1.03))
    panels[1].errorbar(counts, table["bic"] / 1e3, color=INK, **style)
    panels[1].set_ylabel("BIC (thousands)")
    panels[2].errorbar(counts, table["held_out_per_bin"], table["held_out_sd"], color=INK, **style)
    panels[2].set_ylabel("held-out log-likelihood")
    for axes in panels:
        axes.set(xlabel="states", xticks=counts[:: 1 + table.height // int(1.2 * page_width())])
        axes.locator_params("y", nbins=4)
    return figure


def state_mapping(table: pl.DataFrame, colours: dict[int, list[str]]) -> Figure:
    """Each model's states as a column, joined by the bins that they share."""
    counts = sorted(colours)
    figure, (axes,) = grid(max(1.8, rows_height(counts[-1])), left=0.3)
    lines = []
    for count, state, larger, next_state in table[
        "states", "state", "next_states", "next_state"
    ].rows():
        column = counts.index(count)
        lines.append([(column, (state - 0.5) / count), (column + 1, (next_state - 0.5) / larger)])
    shares = table["bins"].to_numpy() / table.filter(states=counts[0])["bins"].to_numpy().sum()
    axes.add_collection(LineCollection(lines, linewidths=40 * shares, colors=FAINT, alpha=0.6))
    axes.scatter(
        np.repeat(np.arange(len(counts)), counts),
        np.concatenate([(np.arange(count) + 0.5) / count for count in counts]),
        s=36,
        c=[colour for count in counts for colour in colours[count]],
        edgecolors=INK,
        linewidths=0.4,
        zorder=3,
    )
    axes.set_xticks(range(len(counts)), map(str, counts))
    axes.set(xlabel="states", ylabel="late to early", ylim=(1.03, -0.03), yticks=[])
    axes.spines[:].set_visible(False)
    return figure
