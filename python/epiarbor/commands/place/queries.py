"""Opens the libraries to place, and gives them the regions of the tree."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.commands.place.options import PlaceOptions
from epiarbor.commands.shared.saved_tree import SavedTree
from epiarbor.commands.tree.inputs import open_samples
from epiarbor.data.counting.projection import measured_regions
from epiarbor.data.counts import Counts, has_halves
from epiarbor.data.matrix import PeakMatrix, matrix_on
from epiarbor.data.peak_checks import extent_of
from epiarbor.data.peaks import Peaks
from epiarbor.data.tracks import Tracks
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Queries:
    """The new libraries in name order, and the tree's own in the same regions."""

    new: PeakMatrix
    known: PeakMatrix
    notes: list[str]


def open_queries(saved: SavedTree, options: PlaceOptions) -> Queries:
    """Reads peaks, counts, cells or signal, as `epiarbor tree` would."""
    reading = replace(options.reading(options.mark), default_regions=saved.matrix.regions)
    if isinstance(options.peaks, Tracks):
        raise InputError("timing tracks are placed on a states result, not on a tree.")
    found = open_samples(options.peaks, reading, options.format)
    if not isinstance(found, Peaks | Counts):
        raise InputError("give the peaks or the counts of the libraries to place.")
    _check_mark(saved, found.samples)
    if isinstance(found, Peaks):
        return Queries(_of_peaks(saved, found.select(sorted(found.names))), saved.matrix, [])
    # Halves measure the noise of a tree. A group of cells is placed best with all its reads.
    counts = found.by_cell_type() if has_halves(found.samples) else found
    return _of_counts(saved, counts.select(sorted(counts.names)))


def _of_counts(saved: SavedTree, counts: Counts) -> Queries:
    """A region in which nobody counted is not known to be closed, so it plays no part."""
    is_measured = measured_regions(counts, saved.matrix, saved.name)
    known, notes = saved.matrix.where(is_measured), list(counts.notes)
    if not is_measured.all():
        notes.append(
            f"The new counts cover {known.n_regions:,} of the tree's {len(is_measured):,} "
            "regions, and only those were compared."
        )
    return Queries(counts.on(known, saved.name), known, notes)


def _of_peaks(saved: SavedTree, peaks: Peaks) -> PeakMatrix:
    if saved.matrix.spans is None or saved.matrix.regions is None:
        raise InputError(f"{saved.name}: has no coordinates, so peaks cannot be matched to it.")
    reference = Extent.of(saved.matrix.regions, saved.name)
    for name, library in zip(peaks.names, peaks.libraries, strict=True):
        check_one_genome([reference, replace(extent_of(library, name), sample=None)])
    if summit_width := saved.summary["options"].get("summit_width"):
        peaks = replace(peaks, summit_width=summit_width)
    ledger.add(peaks.entries)
    if (min_pvalue := saved.summary["options"]["min_pvalue"]) is not None:
        peaks = peaks.strongest(min_pvalue)
    # The regions of a count table may overlap. Then each ends where the next starts.
    spans = saved.matrix.spans.copy()
    spans[:-1, 1] = np.minimum(spans[:-1, 1], spans[1:, 0])
    return matrix_on(peaks, saved.matrix.chromosomes, spans)


def _check_mark(saved: SavedTree, samples: pl.DataFrame) -> None:
    ours, theirs = (
        set(table["mark"].drop_nulls()) if "mark" in table else set()
        for table in (saved.matrix.samples, samples)
    )
    for mark in sorted(theirs):
        if ours and mark.lower() not in map(str.lower, ours):
            raise InputError(
                f"{saved.name} is a tree of {', '.join(sorted(ours))}, so libraries of {mark} "
                "cannot be placed on it."
            )
