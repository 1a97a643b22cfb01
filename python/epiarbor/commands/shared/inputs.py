"""Opens the samples that a tree is built from, or that are placed on one."""

from dataclasses import replace
from pathlib import Path

from epiarbor.data.counting.reading import CountsLike, Reading, counts_of
from epiarbor.data.counts import Counts
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.matrix_storage import is_saved_from_counts, read_matrix
from epiarbor.data.peak_reading import peaks_of
from epiarbor.data.peaks import Peaks
from epiarbor.io.counts.annotated import AnnData
from epiarbor.io.recognise import recognise
from epiarbor.io.sheets import without
from epiarbor.io.tables.reader import is_path
from epiarbor.io.tables.text import Text
from epiarbor.phylo.distances.plain import Distances, as_distances, read_distances
from epiarbor.report import migration
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

Opened = Peaks | Counts | PeakMatrix | Distances


def open_samples(
    source: Opened | CountsLike, reading: Reading, format: str | None = None
) -> Opened:
    """Peaks, counts, a saved matrix or distances, by what the input holds.

    A stated `format` says that the files are peaks.
    """
    if isinstance(source, list | tuple) and len(source) == 1 and is_path(source[0]):
        source = source[0]
    if is_path(source) and is_saved_from_counts(Path(source)):
        with migration.opened(Path(source).parent, "tree") as folder:
            source = read_matrix(folder, folder.table("samples"))
    if isinstance(source, Opened):
        return _already_read(source, reading, format)
    if format is not None and not isinstance(source, AnnData):
        reading.allow("peak files, as --format says that these are", "mark")
        return peaks_of(source, reading.mark, reading.drop, format)
    with ledger.recording() as entries:
        given = recognise(source, reading.stated())
        counts = counts_of(given, reading)
    if counts is not None:
        return replace(counts, entries=tuple(entries))
    if given.kind == "distances" and isinstance(text := given.sheet.inputs[0], Text):
        return _already_read(read_distances(text), reading, format)
    return peaks_of(given.sheet, reading.mark, reading.drop)


def _already_read(given: Opened, reading: Reading, format: str | None) -> Opened:
    if reading.mark is not None or format is not None:
        raise InputError("--mark and --format apply only to the reading of peak files.")
    reading.allow("data that are already read")
    if isinstance(given, Counts):
        ledger.add(given.entries)
    if isinstance(given, Distances):
        given = as_distances(given, None)
    return given.select(without(given.names, reading.drop))
