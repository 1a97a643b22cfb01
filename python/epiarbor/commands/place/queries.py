"""Opens the libraries to place, and gives them the regions of the tree."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.commands.place.options import PlaceOptions
from epiarbor.commands.place.reference import Saved, marks_of
from epiarbor.commands.shared.inputs import open_samples
from epiarbor.data.counts import Counts
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peak_checks import extent_of
from epiarbor.data.peak_regions import matrix_on
from epiarbor.data.peaks import Peaks
from epiarbor.data.tracks import Tracks
from epiarbor.data.verdicts import has_halves
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Queries:
    """The new libraries in name order, and the tree's own in the same regions."""

    new: PeakMatrix
    known: PeakMatrix
    notes: list[str]


def open_queries(saved: Saved, options: PlaceOptions) -> Queries:
    """Reads peaks, counts, cells or signal, as `epiarbor tree` would."""
    reading = replace(options.reading(options.mark), default_regions=saved.reference.matrix.regions)
    if isinstance(options.peaks, Tracks):
        raise InputError("timing tracks are placed on a states result, not on a tree.")
    found = open_samples(options.peaks, reading, options.format)
    if not isinstance(found, Peaks | Counts):
        raise InputError("give the peaks or the counts of the libraries to place.")
    _check_mark(saved, found.samples)
    if isinstance(found, Peaks):
        return Queries(
            _of_peaks(saved, found.select(sorted(found.names))), saved.reference.matrix, []
        )
    # Halves measure the noise of a tree. A group of cells is placed best with all its reads.
    counts = found.by_cell_type() if has_halves(found.samples) else found
    return _of_counts(saved, counts.select(sorted(counts.names)))


def _of_counts(saved: Saved, counts: Counts) -> Queries:
    """A region in which nobody counted is not known to be closed, so it plays no part."""
    is_measured = counts.covers(saved.reference.matrix, saved.name)
    known, notes = saved.reference.matrix.where(is_measured), list(counts.notes)
    if not is_measured.all():
        notes.append(
            f"The new counts cover {known.n_regions:,} of the tree's {len(is_measured):,} "
            "regions, and only those were compared."
        )
    return Queries(counts.on(known, saved.name), known, notes)


def _of_peaks(saved: Saved, peaks: Peaks) -> PeakMatrix:
    matrix = saved.reference.matrix
    if matrix.spans is None or matrix.regions is None:
        raise InputError(f"{saved.name}: has no coordinates, so peaks cannot be matched to it.")
    reference = Extent.of(matrix.regions, saved.name)
    for name, library in zip(peaks.names, peaks.libraries, strict=True):
        check_one_genome([reference, replace(extent_of(library, name), sample=None)])
    if saved.summit_width:
        peaks = replace(peaks, summit_width=saved.summit_width)
    ledger.add(peaks.entries)
    if saved.min_pvalue is not None:
        peaks = peaks.strongest(saved.min_pvalue)
    # The regions of a count table may overlap. Then each ends where the next starts.
    spans = matrix.spans.copy()
    spans[:-1, 1] = np.minimum(spans[:-1, 1], spans[1:, 0])
    return matrix_on(peaks, matrix.chromosomes, spans)


def _check_mark(saved: Saved, samples: pl.DataFrame) -> None:
    for mark in marks_of(samples):
        if saved.marks and mark.lower() not in map(str.lower, saved.marks):
            raise InputError(
                f"{saved.name} is a tree of {', '.join(saved.marks)}, so libraries of {mark} "
                "cannot be placed on it."
            )
