"""From a sheet, files or frames to the checked peaks of all libraries."""

from __future__ import annotations

from collections.abc import Iterable

from epiarbor.data import peak_checks
from epiarbor.data.peaks import Peaks
from epiarbor.genome import chromosomes as chromosome_names
from epiarbor.io.layouts import format_named, format_of_caller
from epiarbor.io.peaks.consensus import expand_consensus
from epiarbor.io.peaks.files import Library, read_library
from epiarbor.io.peaks.strengths import Stated
from epiarbor.io.sheets import SamplesLike, Sheet, resolve_sheet
from epiarbor.io.tables.cells import is_missing, whole_number
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import spread_reading
from epiarbor.runtime.threads import limits_threads

MAX_LIBRARIES = 20_000


@limits_threads
def read_peaks(
    inputs: SamplesLike,
    mark: str | None = None,
    drop: Iterable[str] = (),
    format: str | None = None,
    threads: int | None = None,
) -> Peaks:
    """Reads libraries of peaks, each with the strengths that rank its peaks.

    Args:
        inputs: A sheet, a list of peak files, `{sample: file or frame}`, or one table that holds
            all libraries: a consensus table, or rows of peaks with a `sample` column.
        mark: The mark to read, if the sheet lists several.
        drop: Samples to leave out.
        format: The files' format, such as `narrowpeak`, where their content cannot tell.
        threads: The most threads to use. By default, all cores.

    Returns:
        The libraries with all their peaks, in 0-based, half-open coordinates.

    Raises:
        InputError: If a file is broken or ambiguous, or the libraries are not on one genome.

    Example:
        >>> liver = pl.DataFrame({"chrom": "chr1", "start": [100, 900], "end": [300, 950]})
        >>> ea.read_peaks({"liver": liver, "mcf7": "data/formats/peaks/macs14_peaks.bed"}).names
        ('liver', 'mcf7')
    """
    return peaks_of(inputs, mark, drop, format)


def peaks_of(
    inputs: SamplesLike | Sheet, mark: str | None, drop: Iterable[str], format: str | None = None
) -> Peaks:
    """`read_peaks`, which also takes a sheet that has been resolved."""
    format = format and format_named(format).name
    with ledger.recording() as entries:
        sheet = expand_consensus(resolve_sheet(inputs)).chosen(mark, drop)
        if len(sheet.inputs) > MAX_LIBRARIES:
            raise InputError(
                f"{len(sheet.inputs):,} libraries are past the limit of {MAX_LIBRARIES:,}."
            )
        names = sheet.samples["sample"].to_list()
        sheet.check_files()
        files = list(zip(sheet.inputs, names, _statements(sheet, format), strict=True))
        libraries = spread_reading(_read, files, "Reading peaks")
    peak_checks.check_libraries(names, libraries)
    chromosomes = chromosome_names.unify(library.chromosomes for library in libraries)
    peak_checks.check_agreement(names, libraries, chromosomes)
    peak_checks.check_ranks(names, libraries, chromosomes)
    return Peaks(sheet.samples, tuple(libraries), chromosomes, sheet.source, entries=tuple(entries))


def _statements(sheet: Sheet, format: str | None) -> list[Stated]:
    """What the option and the sheet say of each file."""
    truths = {"true": True, "t": True, "yes": True, "1": True}
    truths |= {"false": False, "f": False, "no": False, "0": False}
    statements = []
    columns = map(sheet.column, ("sample", "format", "score_column", "lower_is_better"))
    for sample, caller, column, lower in zip(*columns, strict=True):
        number = whole_number(column or "")
        if not is_missing(column or "") and (number is None or number < 0):
            raise InputError(f"the score column of {sample} must be a number, not {column!r}.")
        is_lower = truths.get((lower or "").lower())
        if not is_missing(lower or "") and is_lower is None:
            raise InputError(f"lower_is_better of {sample} must be TRUE or FALSE, not {lower!r}.")
        statements.append(Stated(format or format_of_caller(caller), number, is_lower))
    return statements


def _read(file: tuple[TableLike, str, Stated]) -> Library:
    return read_library(*file)
