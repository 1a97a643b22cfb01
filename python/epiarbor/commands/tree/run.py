"""All that `epiarbor tree` does."""

import polars as pl

from epiarbor import _core
from epiarbor.commands.registry import analysis
from epiarbor.commands.tree import steps
from epiarbor.commands.tree.inputs import open_input
from epiarbor.commands.tree.marks import study_marks
from epiarbor.commands.tree.options import NEED_COORDINATES, NEED_PEAKS, TreeOptions
from epiarbor.commands.tree.outcome import result_of
from epiarbor.commands.tree.result import TreeResult
from epiarbor.commands.tree.study import (
    Origin,
    presence,
    study_distances,
    study_input,
    study_timing,
)
from epiarbor.commands.tree.sweep import sweep
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peaks import Peaks
from epiarbor.data.samples import samples_named
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.lineage import Lineage, read_lineage
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.naming import listed


@analysis(TreeOptions)
def infer_tree(options: TreeOptions) -> TreeResult:
    """Builds a tree of libraries, with its supports, quality figures and checks.

    The default method joins libraries by the regions that they have both gained, compared at
    equal depth. A split is reliable if it holds under resampling and across depths, is more than
    unequal noise would give, and is not firmly contradicted by a method with other assumptions.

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
        return result_of(study_marks(marks, options), lineage, options)
    data, origin = _prepared(options, options.mark[0] if options.mark else None, lineage)
    if isinstance(data, Distances):
        return result_of(study_distances(data, options), lineage, options)
    if data.values is not None and data.values.kind == "timing":
        return result_of(study_timing(data, origin, options), lineage, options)
    study = study_input(presence(data, options), origin, options)
    _core.give_back_memory()
    return result_of(study, lineage, options)


def _prepared(
    options: TreeOptions, mark: str | None, lineage: Lineage | None
) -> tuple[PeakMatrix | Distances, Origin]:
    """The input after the options' filters. Wrong names are refused before the slow steps."""
    data, notes = open_input(options, mark)
    if isinstance(data, Distances):
        return data, Origin()
    if options.root is not None:
        samples_named(data.samples, options.root, "--root")
    if lineage:
        lineage.matched(data.samples["cell_type"])
    excluded = steps.read_excluded(options)
    if isinstance(data, PeakMatrix):
        options.refuse(NEED_PEAKS + NEED_COORDINATES * (data.spans is None), "this matrix")
        return steps.chosen_part(data, options, excluded), Origin(notes=notes)
    # Each step takes the place of the last, so that the peaks are let go once they are ranked.
    data = steps.on_genome(data, options, excluded)
    data, origin = _from_peaks(data, options)
    _core.give_back_memory()
    return data, origin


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
