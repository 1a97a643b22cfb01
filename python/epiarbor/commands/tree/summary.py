"""The headline figures of a tree analysis, and the findings that a reader must not miss."""

from collections.abc import Mapping

import polars as pl

from epiarbor.commands.tree.fitting import Fitted
from epiarbor.data.checks.findings import acted_on
from epiarbor.io.folder import Summary
from epiarbor.phylo.distances.depth import MatchedDistances
from epiarbor.phylo.distances.plain import Distances, distances
from epiarbor.phylo.methods.joining import neighbor_joining
from epiarbor.phylo.quality import percent_deviation, star_ratio
from epiarbor.runtime.naming import listed


def plain_figures(plain: Distances) -> dict[str, float]:
    """The star ratio and percent deviation of the plain NJ tree, which compare with the paper's."""
    tree = neighbor_joining(plain)
    return {"star_ratio": star_ratio(tree), "percent_deviation": percent_deviation(tree, plain)}


def headline_figures(fitted: Fitted, tables: Mapping[str, pl.DataFrame]) -> Summary:
    """The figures of `summary.json`."""
    fit, matrix, comparison = fitted.fit, fitted.matrix, fitted.fit.comparison
    kind = matrix.values.kind if matrix and matrix.values else None
    plain = distances(matrix) if matrix and kind != "timing" else comparison.distances
    return {
        "libraries": len(fit.tree.names),
        "regions": matrix.n_regions if matrix else None,
        **plain_figures(plain),
        "groups": {group: sizes for group, _, *sizes in tables["groups"].rows()},
        **fit.scores,
        "values": kind,
        "prepared": fitted.origin.words,
        "findings": acted_on(tables["checks"]) if "checks" in tables else [],
        "checks": fitted.origin.checks,
        "global_shift": fitted.origin.global_shift,
        "compared": {"words": comparison.words, "unit": comparison.unit},
        "length_unit": fitted.method.length_unit or comparison.unit,
        "depth": _depth_applied(fitted),
        "bootstrap": len(fit.replicates.parents) if fit.replicates else 0,
        "tests": fitted.tested.tests,
        "rival": fitted.tested.rival_method,
        "least_noise_margin": fitted.tested.least_margin,
        "splits": len(set(fit.tree.split_masks().values()) - fitted.tested.within_library),
        # The two branches at a root are one split.
        "reliable_splits": tables["tree"].filter("reliable")["samples"].n_unique(),
        "negative_branches": fit.tree.negative_branches,
    }


def _depth_applied(fitted: Fitted) -> Summary:
    used = fitted.fit.comparison.distances
    if fitted.method.name == "gains" and fitted.matrix and fitted.matrix.values:
        return {"applied": "match", "by": "size factors"}
    if not isinstance(used, MatchedDistances):
        return {"applied": "raw"}
    table = used.depths
    everyone = table.filter(pl.col("libraries") == table["libraries"][0])
    return {
        "applied": "match",
        "depths": table["depth"].to_list(),
        "common_depth": everyone["depth"][-1],
        "placed_beside": used.hosts,
    }


def findings(fitted: Fitted, tables: Mapping[str, pl.DataFrame]) -> list[str]:
    """Notes on depth, on copies and on doubtful splits."""
    libraries = tables["libraries"]
    return _depth_notes(fitted, libraries) + _twin_notes(fitted, libraries) + _split_notes(tables)


def _depth_notes(fitted: Fitted, libraries: pl.DataFrame) -> list[str]:
    notes = [
        f"{name} has under 5% of the median number of regions. It is drawn beside {host}, "
        "which it resembles most, and has no say in the rest of the tree."
        for name, host in fitted.fit.comparison.hosts.items()
    ]
    if fitted.matrix is not None and fitted.matrix.ranked_by is None:
        lacking = "the matrix"
        if "strength" in libraries:
            lacking = listed(libraries.filter(pl.col("strength").is_null())["sample"])
        outcome = "Peak counts may shape this tree."
        if fitted.method.models_depth:
            outcome = "A model of missed peaks allows for depth instead."
        notes.append(
            f"There is no peak strength in {lacking}, so the libraries were compared as they are, "
            f"and could not be cut to one number of peaks. {outcome}"
        )
    return notes


def _twin_notes(fitted: Fitted, libraries: pl.DataFrame) -> list[str]:
    is_twin = (fitted.fit.comparison.distances.values == 0).sum(axis=1) > 1
    if not is_twin.any():
        return []
    twins = listed(libraries.filter(is_twin)["sample"])
    return [f"At distance 0 from another library, as a file listed twice would be: {twins}."]


def _split_notes(tables: Mapping[str, pl.DataFrame]) -> list[str]:
    notes = []
    flagged = tables["tree"].filter("reliable", pl.col("batch").is_not_null()).unique("samples")
    if flagged.height:
        notes.append(
            f"A sheet column explains {flagged.height} of the reliable splits as well as the cell "
            f"types do: {listed(sorted(set(flagged['batch'])))}. See `batch` in tables/tree.tsv."
        )
    if "lineage" in tables:
        verdicts = tables["lineage"]["verdict"].to_list()
        notes.append(
            f"Of the lineage's {len(verdicts)} splits, the data support "
            f"{verdicts.count('supported')}, leave {verdicts.count('open')} open and reject "
            f"{verdicts.count('rejected')}."
        )
    return notes
