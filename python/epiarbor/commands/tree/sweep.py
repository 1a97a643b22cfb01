"""The tree paper's comparison of variants, from peaks that are read once."""

from itertools import product
from typing import Any

import polars as pl

from epiarbor.commands.tree.fitting import presence
from epiarbor.commands.tree.options import TreeOptions
from epiarbor.commands.tree.steps import chosen_peaks, represent
from epiarbor.commands.tree.summary import plain_figures
from epiarbor.data.peaks import Peaks
from epiarbor.phylo.distances.plain import distances
from epiarbor.phylo.methods.inference import fit_tree, method_named
from epiarbor.phylo.methods.protocol import Search
from epiarbor.phylo.quality import members_of, pure_subtrees
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError

_PAPERS_MIN_PVALUE = 10.0
SWEEP_SCHEMA: dict[str, Any] = {
    "representation": pl.String,
    "replicates": pl.String,
    "min_pvalue": pl.Float64,
    "mask": pl.Boolean,
    "libraries": pl.Int64,
    "regions": pl.Int64,
    "star_ratio": pl.Float64,
    "percent_deviation": pl.Float64,
    "groups": pl.String,
    "skipped": pl.String,
}


def sweep(peaks: Peaks, options: TreeOptions) -> tuple[pl.DataFrame, list[Tree]]:
    """A row for each variant, and the trees of those that could be run."""
    rows, trees = [], []
    threshold = _PAPERS_MIN_PVALUE if options.min_pvalue is None else options.min_pvalue
    # The variants are the paper's, and masking is one of them.
    method = method_named(options.method or "nj")
    has_replicates = peaks.samples["cell_type"].is_duplicated().any()
    variants = list(product((True, False), (None, threshold), (False, True), ("window", "overlap")))
    for one_replicate, min_pvalue, mask, representation in progress.track(
        variants, "Sweeping", len(variants)
    ):
        row: dict[str, Any] = {
            "representation": representation,
            "replicates": "one" if one_replicate else "all",
            "min_pvalue": min_pvalue,
            "mask": mask,
        }
        try:
            if mask and (one_replicate or not has_replicates):
                raise InputError("masking applies to replicate data only.")
            if one_replicate and not has_replicates:
                raise InputError("no cell type has replicates, so this equals using all libraries.")
            variant = options.but(
                one_replicate=one_replicate,
                min_pvalue=min_pvalue,
                mask=mask,
                representation=representation,
                bootstrap=0,
            )
            with progress.silenced():
                data = presence(represent(chosen_peaks(peaks, variant), variant), variant)
                fit = fit_tree(data, method, Search(ratchet=options.ratchet, seed=options.seed))
                row |= plain_figures(distances(data.matrix))
        except InputError as reason:
            rows.append(row | {"skipped": reason.args[0]})
            continue
        sizes = pure_subtrees(fit.tree, members_of(data.samples, "group"))
        row["groups"] = "; ".join(f"{group} {pair}" for group, pair in sizes.items()) or None
        row["libraries"], row["regions"] = data.matrix.shape
        rows.append(row)
        trees.append(fit.tree)
    return pl.DataFrame(rows, SWEEP_SCHEMA), trees
