"""`epiarbor place` as one call, and its result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import polars as pl

from epiarbor.commands.place.options import TIMING_ONLY, PlaceOptions
from epiarbor.commands.place.queries import open_queries
from epiarbor.commands.place.reference import open_reference
from epiarbor.commands.place.timing.result import TimingPlacementResult
from epiarbor.commands.place.timing.run import place_tracks
from epiarbor.commands.registry import analysis
from epiarbor.commands.shared.saved_states import is_states, open_states
from epiarbor.phylo.tree import Tree
from epiarbor.report.folders import new_summary
from epiarbor.report.panel import Page
from epiarbor.report.result import TabularResult
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


@dataclass(frozen=True, eq=False, repr=False)
class PlacementResult(TabularResult):
    """Where new libraries belong on a saved tree.

    Example:
        >>> peaks = ea.read_peaks("data/lineages/t_cells/samples.tsv")
        >>> tree = ea.infer_tree(peaks, drop="ThyDP", bootstrap=0)
        >>> "ThyDP" in ea.place(tree, peaks.select(["ThyDP"])).tree.names
        True
    """

    _STORED: ClassVar = {"tree": "tree.nwk"}

    tree: Tree
    """The saved tree's cell types, with their libraries and the new ones as leaves."""

    def __repr__(self) -> str:
        return f"PlacementResult({self.placements.height} libraries)"

    @property
    def placements(self) -> pl.DataFrame:
        """A row for each new library: its `branch` and `support`, and its `nearest` library."""
        return self.tables["placements"]

    def _page(self) -> Page:
        from epiarbor.commands.place.page import placements_page

        return placements_page(self.summary, self.placements, self.tables["reference"], self.tree)


@analysis(PlaceOptions)
def place(options: PlaceOptions) -> PlacementResult | TimingPlacementResult:
    """Puts new libraries on the tree of a tree or an ancestors result, without rebuilding it.

    Given a states result, it holds new timing tracks against its cell types.

    Returns:
        The tree with the new libraries, and a row of `placements` for each. For timing
        tracks: their nearest cell types, each state's shift, and the regions outside all known.

    Raises:
        InputError: The tree has no coordinates, or the libraries are of another mark or genome.

    Example:
        >>> peaks = ea.read_peaks("data/lineages/t_cells/samples.tsv")
        >>> tree = ea.infer_tree(peaks, drop="ThyDP", bootstrap=0)
        >>> ea.place(tree, peaks.select(["ThyDP"])).tables["placements"]["nearest"].to_list()
        ['ThyDN3']
    """
    if is_states(options.tree):
        return place_tracks(open_states(options.tree), options)
    if misplaced := options.given.intersection(TIMING_ONLY):
        raise InputError(f"{options.declared[min(misplaced)].flag} is only for a states folder.")
    saved = open_reference(options.tree)
    queries = open_queries(saved, options)
    reference, matrix = replace(saved.reference, matrix=queries.known), queries.known
    table = reference.place(queries.new, options.seed)
    leaves = _leaf_names(queries.new.names, matrix.names)
    placed = reference.with_placed(dict(zip(leaves, table["node"], strict=True)))
    placements = table.drop("node").fill_nan(None).with_columns(leaf=pl.Series(leaves))
    if saved.node_names:
        placements = placements.with_columns(node=pl.Series(saved.node_names).gather(table["node"]))
    tables = {"placements": placements}
    tables["reference"] = matrix.samples.select("sample", "cell_type", "group")
    strangers = table.filter("resembles_nothing")["sample"].to_list()
    notes = saved.notes + queries.notes
    if strangers:
        notes.append(
            "These resemble nothing on the tree, or have too few of its regions to tell, so their "
            f"branches mean little: {listed(strangers)}. Are they of the same mark, protocol and "
            "genome?"
        )
    recorded = options.recorded() | {"min_pvalue": saved.min_pvalue}
    summary = new_summary("place", recorded, options.seed) | {
        "libraries": table.height,
        "reference_libraries": len(matrix.names),
        "length_unit": saved.length_unit,
        "resembles_nothing": strangers,
        "notes": notes,
    }
    return PlacementResult(summary, tables, placed)


def _leaf_names(new: tuple[str, ...], old: tuple[str, ...]) -> list[str]:
    """The new samples' names, with `+` added to those that the tree already has."""
    taken, leaves = {*old, *new}, []
    for name in new:
        leaf = name
        while name in old and leaf in taken:
            leaf += "+"
        taken.add(leaf)
        leaves.append(leaf)
    return leaves
