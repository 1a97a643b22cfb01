"""Recognises and opens the input of a tree, whichever kind it is."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from epiarbor.commands.shared.saved_states import is_states, open_states
from epiarbor.commands.tree.options import TreeOptions
from epiarbor.data.counting.reading import CountsLike, Reading, check_no_alignments, counts_or_input
from epiarbor.data.counts import Counts, has_halves
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.matrix_storage import is_saved_from_counts, read_matrix
from epiarbor.data.peak_reading import peaks_of, read_peaks
from epiarbor.data.peaks import Peaks
from epiarbor.data.timing.as_counts import timing_counts
from epiarbor.data.tracks import read_tracks
from epiarbor.genome import chromosomes as chromosome_names
from epiarbor.io import folder as folders
from epiarbor.io.counts.annotated import AnnData
from epiarbor.io.layouts import format_named
from epiarbor.io.sheets import Sheet, resolve_sheet, without
from epiarbor.io.tables.reader import is_path
from epiarbor.io.tables.text import Text
from epiarbor.io.trees.distance_files import is_distance_matrix
from epiarbor.phylo.distances.plain import Distances, as_distances, read_distances
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

Opened = Peaks | Counts | PeakMatrix | Distances

# Most tiles of a genome are background. This many hold the peaks of a tissue several times over.
MOST_TILES = 250_000
HALVES_NOTE = (
    "Each cell type's cells were split into two random halves. These measure the noise of "
    "sampling cells, and are not biological replicates: name the donors with --replicate-by."
)


class OpenedInput(NamedTuple):
    """The data of a tree, with its samples in name order. Counts have become a ranked matrix."""

    data: Peaks | PeakMatrix | Distances
    notes: list[str]


def open_input(options: TreeOptions, mark: str | None) -> OpenedInput:
    """Opens `options.data`, or one mark of it, without the samples to drop."""
    found = _opened(options, mark)
    # Name order makes every output independent of the order of the inputs.
    found = found.select(sorted(found.names))
    if not isinstance(found, Counts):
        return OpenedInput(found, [])
    notes = list(found.notes)
    if has_halves(found.samples):
        notes.append(HALVES_NOTE)
    return OpenedInput(_informative(_on_chromosomes(found, options)).to_matrix(), notes)


def _opened(options: TreeOptions, mark: str | None) -> Opened:
    if not is_states(options.data):
        given = cast("Opened | CountsLike", options.data)
        return open_samples(given, options.reading(mark, options.drop), options.format)
    states = open_states(options.data)
    tracks = read_tracks(states.model.on_timing_scale(states.replicates), drop=options.drop)
    return _already_read(timing_counts(tracks), options.reading(mark), options.format)


def open_samples(given: Opened | CountsLike, reading: Reading, format: str | None = None) -> Opened:
    """Peaks, counts, a saved matrix or distances, by what the input holds.

    A stated `format` says that the files are peaks.
    """
    if isinstance(given, Iterator):
        given = list(given)
    if isinstance(given, list | tuple) and len(given) == 1 and is_path(given[0]):
        given = given[0]
    if is_path(given) and is_saved_from_counts(Path(given)):
        with folders.reading(Path(given).parent, "tree") as folder:
            given = read_matrix(folder, folder.table("samples"))
    if isinstance(given, Opened):
        return _already_read(given, reading, format)
    if format is not None and not isinstance(given, AnnData):
        reading.allow("peak files, as --format says that these are", "mark")
        return read_peaks(given, reading.mark, reading.drop, format_named(format).name)
    found = counts_or_input(given, reading)
    if isinstance(found, Counts):
        return found
    if isinstance(found, Text) and is_distance_matrix(found):
        return _already_read(read_distances(found), reading, format)
    sheet = resolve_sheet(found)
    if bigwig := _first_bigwig(sheet):
        if reading.default_regions is None:
            raise InputError(
                f"{bigwig}: is signal, not peaks. Say where to take it with --regions."
            )
        return open_samples(found, replace(reading, regions=reading.default_regions))
    return peaks_of(sheet, reading.mark, reading.drop)


def _already_read(given: Opened, reading: Reading, format: str | None) -> Opened:
    if reading.mark is not None or format is not None:
        raise InputError("--mark and --format apply only to the reading of peak files.")
    reading.allow("data that are already read")
    if isinstance(given, Counts):
        ledger.add(given.entries)
    if isinstance(given, Distances):
        given = as_distances(given, None)
    return given.select(without(given.names, reading.drop))


def _first_bigwig(sheet: Sheet) -> str | None:
    """The first bigWig among the files, which must not be alignments either."""
    check_no_alignments(sheet.inputs)
    names = (os.fspath(path) for path in sheet.inputs if is_path(path))
    return next((name for name in names if name.lower().endswith((".bw", ".bigwig"))), None)


def _on_chromosomes(counts: Counts, options: TreeOptions) -> Counts:
    """The chosen chromosomes, before ranking, so that the others have no say in it."""
    if counts.regions is None:
        return counts
    chrom = counts.regions["chrom"]
    names, amounts = chrom.value_counts().sort("chrom").get_columns()
    kept = chromosome_names.select(names.to_list(), options.chromosomes, amounts.to_list())
    counts = counts.where(chrom.is_in(kept).to_numpy())
    ledger.kept(counts.name, "regions on the chosen chromosomes", counts.shape[1])
    return counts


def _informative(counts: Counts) -> Counts:
    """Without the regions that are empty in all samples, and of tiles only the strongest."""
    array = counts.to_numpy()
    if counts.kind == "timing":
        return counts
    if counts.kind == "logarithmic":
        # The logarithm of nothing is each sample's lowest value.
        is_empty = (array == array.min(axis=1, keepdims=True)).all(axis=0)
    else:
        is_empty = ~array.any(axis=0)
    if is_empty.all():
        raise InputError(f"{counts.name}: no region has any reads.")
    keep = ~is_empty
    step = "regions with reads"
    if keep.sum() > MOST_TILES and counts.kind != "binary" and _are_tiles(counts):
        totals = array.sum(axis=0, dtype=np.float64)
        # Tiles that tie with the last all go, so that their order has no say.
        strongest = totals > np.partition(totals, -MOST_TILES - 1)[-MOST_TILES - 1]
        if strongest.any():
            keep, step = strongest, "the strongest tiles"
    ledger.kept(counts.name, step, int(keep.sum()))
    return counts.where(keep)


def _are_tiles(counts: Counts) -> bool:
    """Whether nearly all regions lie on one grid. The last of a chromosome may be short."""
    if counts.regions is None:
        return False
    starts, ends = counts.regions["start"].to_numpy(), counts.regions["end"].to_numpy()
    size = max(int(np.median(ends - starts)), 1)
    return bool(np.mean((starts % size <= 1) & (ends % size == 0)) > 0.9)
