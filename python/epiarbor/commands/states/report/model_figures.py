"""Figures of the model."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from epiarbor.data.normalization import EARLY
from epiarbor.report.figures.clustering import dendrogram
from epiarbor.report.figures.colours import FAINT, INK, PALETTE
from epiarbor.report.figures.legends import Symbol, add_legend, legend_inches
from epiarbor.report.figures.matrices import (
    AXIS_INCHES,
    SCALE_INCHES,
    TIMING_MAP,
    colour_scale,
    columns_of_axes,
    draw_bars,
    name_columns,
    name_rows,
    named_matrix,
    names_inches,
    new_figure,
    place_axes,
    rows_height,
    show_matrix,
    timing_range,
)
from epiarbor.report.figures.style import page_width
from epiarbor.runtime.arrays import Floats


def _dendrogram(axes: Axes, rows: Floats, upright: bool) -> list[int]:
    """Draws the average-linkage tree of the rows, and returns their order."""
    axes.axis("off")
    if len(rows) < 2:
        return [0]
    order, elbows = dendrogram(rows)
    lines = elbows if upright else elbows[..., ::-1]
    axes.add_collection(LineCollection(list(lines), colors=INK, linewidths=0.6))
    span, top = (-0.5, len(rows) - 0.5), 1.02 * max(elbows[..., 1].max(), 1e-9)
    axes.set(xlim=span if upright else (top, 0), ylim=(0, top) if upright else span[::-1])
    return order


def heat_map(cells: pl.DataFrame, unit: str) -> Figure:
    """Tracks by states, both clustered."""
    states = cells["state_name"].unique(maintain_order=True).to_list()
    samples = cells["sample"].unique(maintain_order=True).to_list()
    means = cells["mean"].to_numpy().reshape(len(states), len(samples))
    body, tree = max(1.1, rows_height(len(samples))), 0.07 * page_width()
    figure = new_figure(tree + body + names_inches(states))
    width = page_width() - tree - names_inches(samples) - SCALE_INCHES
    columns = _dendrogram(place_axes(figure, tree, 0.05, width, tree - 0.08), means, upright=True)
    rows = _dendrogram(place_axes(figure, 0.05, tree, tree - 0.08, body), means.T, upright=False)
    axes, limits = place_axes(figure, tree, tree, width, body), timing_range(means)
    show_matrix(axes, means.T[np.ix_(rows, columns)], TIMING_MAP, limits)
    name_rows(axes, [samples[row] for row in rows], right=True)
    name_columns(axes, [states[column] for column in columns])
    colour_scale(figure, tree, TIMING_MAP, limits, unit)
    return figure


def transitions(table: pl.DataFrame) -> Figure:
    """The transition matrix, on a logarithmic scale."""
    names = table["state_name"].to_list()
    powers = np.log10(table.select(names).to_numpy().clip(1e-4))
    labels = "this bin", "next bin", "probability"
    figure = named_matrix(powers, (names, names), "Purples", (-4, 0), labels)
    figure.axes[1].set_yticks([-4, -2, 0], ["0.0001", "0.01", "1"], size=6)
    figure.axes[1].yaxis.labelpad = -3
    return figure


def dynamic_groups(table: pl.DataFrame) -> Figure:
    """Groups by Dyn states: how much earlier each group is than the others."""
    states = table["state_name"].unique(maintain_order=True).to_list()
    groups = table["group"].unique(maintain_order=True).to_list()
    leads = table["difference"].to_numpy().reshape(len(states), len(groups)).T
    reach = max(EARLY, float(np.abs(leads).max()))
    labels = "", "", "earlier by"
    return named_matrix(leads, (groups, states), "RdBu_r", (-reach, reach), labels)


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
    body = max(1.0, rows_height(len(names)))
    figure = new_figure(body + AXIS_INCHES + 0.2)
    timing, *others = columns_of_axes(figure, 1 + len(bars), names_inches(names), 0.05, body, 0.16)
    rows, means, spread = np.arange(len(names)), states["mean"], states["spread"]
    timing.hlines(rows, means - spread, means + spread, color=FAINT, linewidth=1)
    timing.scatter(means, rows, s=18, c=colours, edgecolors=INK, linewidths=0.4, zorder=3)
    timing.set_xlabel(f"mean ± SD,\n{unit}" if page_width() > 5 else "mean\n± SD")
    name_rows(timing, names)
    for axes, (label, values) in zip(others, bars.items(), strict=True):
        draw_bars(axes, 0, values, colours)
        longest = 100 if "%" in label else 1.05 * max(values.max(), 1e-9)
        axes.set(xlabel=label, xlim=(0, longest), yticks=[], ylim=timing.get_ylim())
    for axes in (timing, *others):
        axes.locator_params(
            "x", nbins=3 if page_width() > 5 else 2, min_n_ticks=2, steps=[1, 2, 5, 10]
        )
    return figure


def state_counts(table: pl.DataFrame) -> Figure:
    """Reproducibility, BIC and held-out likelihood against the number of states."""
    curves: dict[str, tuple[pl.Series, pl.Series | None, str]] = {
        "resamples": (table["stability"], table["stability_sd"], PALETTE[0])
    }
    if "replicate_agreement" in table and not table["replicate_agreement"].has_nulls():
        curves["replicates"] = (table["replicate_agreement"], None, PALETTE[1])
    key = [Symbol(name, colour) for name, (_, _, colour) in curves.items()]
    figure = new_figure(legend_inches(key) + 1.4 + AXIS_INCHES)
    add_legend(figure, key)
    panels = columns_of_axes(figure, 3, 0.5, legend_inches(key), 1.4, 0.6)
    counts = table["states"]
    style: dict[str, Any] = {"marker": "o", "markersize": 3, "linewidth": 1}
    for values, spread, colour in curves.values():
        panels[0].errorbar(counts, values, spread, color=colour, **style)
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
    body = max(1.8, rows_height(counts[-1]))
    figure = new_figure(0.1 + body + AXIS_INCHES)
    (axes,) = columns_of_axes(figure, 1, 0.3, 0.1, body, 0)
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
