"""From an opened input to a fitted tree and the evidence for its splits."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from epiarbor.commands.tree.options import NEED_COORDINATES, NEED_PEAKS, NEED_REGIONS, TreeOptions
from epiarbor.data.covariates import covariates, without_covariates
from epiarbor.data.matrix import PeakMatrix
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.distances.depth import MatchedDistances
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.presence import MOST_LIBRARIES_FOR_GAINS, Presence
from epiarbor.phylo.inputs.protocol import Comparison, TreeInput
from epiarbor.phylo.inputs.timing import Timing
from epiarbor.phylo.methods.inference import (
    default_method,
    default_replicates,
    fit_tree,
    method_named,
)
from epiarbor.phylo.methods.protocol import Method, Search, TreeFit
from epiarbor.phylo.splits.reliability import SplitTests, examine
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError

_LEAST_COMPLETE = 0.2


@dataclass(frozen=True)
class Origin:
    """What the steps before the tree leave for the result."""

    sizes: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Each library's number of `peaks` and its kind of `strength`, or its reads, where known."""
    notes: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """Sentences for the Methods paragraph."""
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    variants: list[Tree] = field(default_factory=list)
    """The trees of `--sweep`."""
    mark_trees: dict[str, Tree] = field(default_factory=dict)
    """The tree of each mark alone, if there are several."""
    checks: list[str] = field(default_factory=list)
    """What the checks of the study found, in sentences."""
    global_shift: str | None = None


@dataclass(frozen=True)
class Fitted:
    """A fitted tree, and what the way to it left for the checks."""

    method: Method
    fit: TreeFit
    tested: SplitTests
    samples: pl.DataFrame
    matrix: PeakMatrix | None
    origin: Origin


def presence(matrix: PeakMatrix, options: TreeOptions) -> Presence:
    """A matrix as the options say to compare it."""
    noun = "windows" if options.representation == "window" else "regions"
    columns = covariates(matrix.samples, options.covariate)
    if options.method not in (None, "gains", "refined"):
        # The other methods are those of the literature, and take the data as they are unless asked.
        columns = columns[: len({name.lower() for name in options.covariate})]
    return Presence(
        _comparable(matrix), options.depth, options.distance, options.mask, noun, columns
    )


def _comparable(matrix: PeakMatrix) -> PeakMatrix:
    """The regions that no library is missing. If those are few, the gaps are filled in instead."""
    if matrix.values is None:
        return matrix
    is_complete = ~np.isnan(matrix.values.array.sum(axis=0))
    return matrix.where(is_complete) if is_complete.mean() >= _LEAST_COMPLETE else matrix


def fit_input(data: TreeInput, origin: Origin, options: TreeOptions) -> Fitted:
    """Fits the tree of any kind of input, and tests its splits."""
    method = default_method(data) if options.method is None else method_named(options.method)
    replicates = options.bootstrap
    if replicates is None:
        replicates = default_replicates(method, data)
    search = Search(replicates=replicates, ratchet=options.ratchet, seed=options.seed)
    fit = fit_tree(data, method, search)
    tested = examine(data, method, fit, search)

    sizes, notes, tables = origin.sizes, list(origin.notes), dict(origin.tables)
    if isinstance(data, Presence):
        sizes = pl.DataFrame([*sizes, pl.Series("regions", data.whole.counts)])
        used = fit.comparison.distances
        if matched := used if isinstance(used, MatchedDistances) else data.matched:
            tables["depths"] = matched.depths
    if options.method is None and isinstance(data, Presence) and "gains" not in data.measures:
        notes.append(
            f"With over {MOST_LIBRARIES_FOR_GAINS} libraries, the tree is built by --method nj and "
            "has no rival to be tested against. --method gains finds more known lineages, but "
            "takes longer."
        )
    origin = replace(origin, sizes=sizes, notes=notes, tables=tables | dict(fit.tables))
    return Fitted(method, fit, tested, data.samples, data.matrix, origin)


def fit_timing(matrix: PeakMatrix, origin: Origin, options: TreeOptions) -> Fitted:
    """Fits the tree of timing profiles, which differ by degrees and have no depth."""
    options.refuse(("mask", "distance", "depth", "spike_ins"), "timing profiles")
    if options.method not in (None, "nj", "bme"):
        raise InputError(f"--method {options.method} cannot apply to timing. Use nj or bme.")
    assert matrix.values is not None
    columns = covariates(matrix.samples, options.covariate)
    profiles = without_covariates(matrix.values.array, matrix.samples, columns)
    adjusted = Timing(replace(matrix, values=replace(matrix.values, array=profiles)))
    fitted = fit_input(adjusted, origin, options.but(method=options.method or "nj"))
    return replace(fitted, matrix=matrix)


def fit_distances(given: Distances, options: TreeOptions) -> Fitted:
    """Fits the tree of a distance matrix, which has no regions to test it by."""
    options.refuse(NEED_PEAKS + NEED_COORDINATES + NEED_REGIONS, "a distance matrix")
    if set(options.export) - {"phylip"}:
        raise InputError("a distance matrix allows only --export phylip.")
    method = method_named(options.method or "nj")
    progress.step("Building the tree")
    comparison = Comparison(given, lambda blocks: [], "", "units of the given distances")
    fit = TreeFit(method.from_distances(given), comparison)
    note = "The input is a distance matrix, so there are no regions to resample for supports."
    return Fitted(method, fit, SplitTests(), sample_table(given.names), None, Origin(notes=[note]))
