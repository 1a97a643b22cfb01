"""All that `epiarbor tree` does."""

from dataclasses import replace

import polars as pl

from epiarbor import _core
from epiarbor.commands.registry import analysis
from epiarbor.commands.tree import steps
from epiarbor.commands.tree.fitting import (
    Origin,
    fit_distances,
    fit_input,
    fit_timing,
    presence,
)
from epiarbor.commands.tree.inputs import open_input
from epiarbor.commands.tree.marks import fit_marks
from epiarbor.commands.tree.options import NEED_COORDINATES, NEED_PEAKS, TreeOptions
from epiarbor.commands.tree.outcome import result_of
from epiarbor.commands.tree.result import TreeResult
from epiarbor.commands.tree.sweep import sweep
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peaks import Peaks
from epiarbor.data.samples import samples_named
from epiarbor.data.verdicts import has_halves
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.lineage import Lineage, read_lineage
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.naming import listed


@analysis(TreeOptions)
def infer_tree(options: TreeOptions) -> TreeResult:
    """Builds a tree of libraries, with its supports, quality figures and checks.

    The libraries are checked first: `tables["checks"]` lists those without signal, which are left
    out, and swapped labels, lanes, missing regions and copy number. The default method then joins
    libraries by the regions that they have both gained. A split is reliable if it holds under
    resampling and across thresholds, is more than unequal noise would give, and is not firmly
    contradicted by a method with other assumptions.

    Returns:
        The tree, its distances and matrix, and the tables and summary that `write` saves.
        `tables["tree"]` has a row a branch: its `samples`, `length`, `support`, `depth_share`,
        `noise_margin` and `rival_support`, whether it is `reliable`, the tests that it `failed`,
        and any sheet column that explains it as a `batch`. With `lineage`, `tables["lineage"]` has
        a row a known split: `cell_types`, `verdict`, `support`, `regions_for`, `regions_against`.

    Raises:
        InputError: An input cannot be read, or an option does not apply to it.

    Example:
        >>> result = ea.infer_tree("data/lineages/t_cells/samples.tsv", bootstrap=100)
        >>> result.tables["tree"].filter(pl.col("size") > 1)["samples"].sort().to_list()
        ['FLDN1, FLDN2a', 'ThyDN3, ThyDP']
    """
    lineage = None if options.lineage is None else read_lineage(options.lineage)
    if len(options.mark) > 1:
        marks = {mark: _prepared(options, mark, lineage) for mark in sorted(options.mark)}
        return result_of(fit_marks(marks, options), lineage, options)
    data, origin = _prepared(options, options.mark[0] if options.mark else None, lineage)
    if isinstance(data, Distances):
        return result_of(fit_distances(data, options), lineage, options)
    if data.values is not None and data.values.kind == "timing":
        return result_of(fit_timing(data, origin, options), lineage, options)
    if options.one_replicate and has_halves(data.samples):
        # The halves are one library. They test the splits, and are then drawn as one leaf.
        options = options.but(collapse=True)
    # The checks leave freed arrays behind, which would add to the bootstrap's peak.
    _core.give_back_memory()
    fitted = fit_input(presence(data, options), origin, options)
    if not options.mask:
        # With the regions that some library is missing, which the others still have.
        fitted = replace(fitted, matrix=data)
    _core.give_back_memory()
    return result_of(fitted, lineage, options)


def _prepared(
    options: TreeOptions, mark: str | None, lineage: Lineage | None
) -> tuple[PeakMatrix | Distances, Origin]:
    """The input after the options' filters. Wrong names are refused before the slow steps."""
    data, origin = open_input(options, mark)
    if isinstance(data, Distances):
        return data, origin
    if options.root is not None:
        samples_named(data.samples, options.root, "--root")
    if lineage:
        lineage.matched(data.samples["cell_type"])
    excluded = steps.read_excluded(options)
    if isinstance(data, PeakMatrix):
        options.refuse(NEED_PEAKS, "this matrix")
        if data.spans is None:
            options.refuse(NEED_COORDINATES, "this matrix")
        origin.notes.extend(_gene_notes(data))
        origin.words.extend(_cell_words(data.samples))
        return steps.checked(steps.chosen_part(data, options, excluded), origin, options)
    # Each step takes the place of the last, so that the peaks are let go once they are ranked.
    data = steps.on_genome(data, options, excluded)
    data, origin = _from_peaks(data, options)
    _core.give_back_memory()
    return steps.checked(data, origin, options)


def _cell_words(samples: pl.DataFrame) -> list[str]:
    if "cells" not in samples or not (cells := samples["cells"].cast(pl.Int64, strict=False).sum()):
        return []
    sums = "two random halves of each cell type" if has_halves(samples) else "each sample"
    return [f"The counts of {cells:,} single cells were summed within {sums}."]


def _gene_notes(matrix: PeakMatrix) -> list[str]:
    """Single cells' chromatin is counted in peaks or tiles, so genes are likely to be RNA."""
    if matrix.ids is None or "cells" not in matrix.samples:
        return []
    ids = matrix.ids.cast(pl.String).gather(matrix.evenly_spread(10_000))
    # Peaks are numbered after one prefix, such as peak_1. Genes have many, or Ensembl's.
    is_ensembl = ids.str.contains(r"^ENS[A-Z]*G\d")
    are_symbols = 10 * ids.str.extract(r"^([A-Za-z]+)").n_unique() > len(ids) > 20
    if 2 * is_ensembl.sum() <= len(ids) and not are_symbols:
        return []
    return [
        f"The features, such as {ids[0]}, look like genes and not like regions of chromatin. If "
        "the values are RNA counts, this is a tree of expression, on which the method is untested."
    ]


def _from_peaks(peaks: Peaks, options: TreeOptions) -> tuple[PeakMatrix, Origin]:
    words = list(peaks.notes)
    tables, notes, variants = {}, list(words), list[Tree]()
    if peaks.dropped_chromosomes:
        words.append(f"Peaks on {listed(peaks.dropped_chromosomes)} were left out.")
    if options.sweep:
        tables["sweep"], variants = sweep(peaks, options)
    peaks = steps.chosen_peaks(peaks, options)
    kinds = [library.strength_kind if library.can_rank else None for library in peaks.libraries]
    sizes = pl.DataFrame({"peaks": peaks.counts, "strength": pl.Series(kinds, dtype=pl.String)})
    if empty := sum(library.empty_peaks for library in peaks.libraries):
        notes.append(f"{empty:,} peaks have a length of zero and were left out.")
    is_consensus = peaks.sheet is not None and peaks.libraries[0].source is None
    if is_consensus and (options.sweep or options.representation == "window"):
        notes.append(
            "The input holds merged regions, so the windows cover those, not single peaks."
        )
    _core.give_back_memory()
    matrix = steps.represent(peaks, options).ranked()
    return matrix, Origin(sizes, notes, words, tables, variants)
