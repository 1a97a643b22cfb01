"""The layouts of genomic tables, as data: how to recognise each, and what its columns mean.

Headings and file names only suggest a layout. The first rows must bear it out.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Literal

from epiarbor.io.tables.cells import GROUPED_DIGITS, NUMBER, is_plain_number, whole_number
from epiarbor.io.tables.layout import Fields, is_placeholder_header, plain_name
from epiarbor.io.tables.reader import Table
from epiarbor.runtime.errors import InputError

CHROM_NAMES = (
    *("chrom", "chr", "chromosome", "seqnames", "seqname", "seqid"),
    *("chrid", "chromosomename", "contig", "chr1", "chrom1"),
)
START_NAMES = ("start", "chromstart", "startposition", "begin", "x1", "start1")
END_NAMES = ("end", "chromend", "endposition", "stop", "x2", "end1")
POSITION_NAMES = ("position", "pos", "chrpos", "bp", "basepairlocation", "genpos")

StrengthKind = Literal["pvalue", "qvalue", "signal", "score"]
Scale = Literal["as is", "log", "phred", "probability", "log or probability"]
Places = tuple[int, int, int]


@dataclass(frozen=True)
class Strength:
    """A column that may rank peaks."""

    kind: StrengthKind
    column: int
    scale: Scale = "as is"


@dataclass(frozen=True)
class Format:
    """One layout of a table of intervals."""

    name: str
    row: str | None = None
    """What a row looks like, one word of `_FIELDS` a field. A final `...` allows more fields."""
    check: Callable[[Fields], bool] = lambda fields: True
    """What else holds for a row."""
    headings: tuple[tuple[str, ...], ...] = ()
    """Sets of column names, each of which suggests the format."""
    file_name: str = ""
    """A pattern that the file's name must have, where its rows cannot tell."""
    places: Places = (0, 1, 2)
    """The chromosome, start and end columns, where no header names them."""
    to_half_open: tuple[int, int] = (0, 0)
    """What to add to start and end to make them 0-based and half-open."""
    strengths: tuple[Strength, ...] = ()
    """Best first."""


_FIELDS = {
    "any": r".*",
    "chrom": r"([A-Za-z].*|\d\d?[A-Za-z]?)",
    "word": r"[A-Za-z].*",
    "int": rf"[-+]?(?:{GROUPED_DIGITS}|[0-9]+)(?:[.,][0-9]*)?(?:[eE]\+?[0-9]+)?",
    "num": rf"({NUMBER}|(?i:-?inf|nan?|\.))",
    "strand": r"[-+.*?]",
    "bit": r"[01]",
    "locus": r".+:\d+-\d+",
    "macs14": r"MACS_peak_\d+",
}
_ONE_BASED = (-1, 0)
_END_INCLUDED = (0, 1)
_SCORE = Strength("score", 4)


def _encode_strengths(signal: int) -> tuple[Strength, ...]:
    """ENCODE asks for -log10 p and q, but callers such as PePr write them raw."""
    return (
        Strength("pvalue", signal + 1, "log or probability"),
        Strength("qvalue", signal + 2, "log or probability"),
        Strength("signal", signal),
        _SCORE,
    )


def _has_thick_part(fields: Fields) -> bool:
    start, end, *thick = (fields[index] for index in (1, 2, 6, 7))
    digits = all(field.isdecimal() for field in (start, end, *thick))
    return digits and int(start) <= int(thick[0]) <= int(thick[1]) <= int(end)


def _has_closed_length(fields: Fields) -> bool:
    """MACS gives a length that counts both ends."""
    start, end, length = map(whole_number, fields[1:4])
    return start is not None and end is not None and length == end - start + 1


def _has_macs_summit(fields: Fields) -> bool:
    start, end, summit = (whole_number(fields[index]) or 0 for index in (1, 2, 4))
    return _has_closed_length(fields) and start <= summit <= end


def _probabilities(*columns: int) -> Callable[[Fields], bool]:
    def check(fields: Fields) -> bool:
        cells = [fields[column].replace(",", ".") for column in columns]
        is_fraction = all(is_plain_number(cell) and 0 <= float(cell) <= 1 for cell in cells)
        return is_fraction and not all(cell.isdecimal() for cell in cells)

    return check


def _is_island(fields: Fields) -> bool:
    """SICER and epic join windows, and give the last base of the last."""
    start, end = map(whole_number, fields[1:3])
    return start is not None and end is not None and (start % 10, end % 10) == (0, 9)


def _is_sicer_summary(fields: Fields) -> bool:
    return _is_island(fields) and _probabilities(5, 7)(fields)


_MACS = Format(
    "macs",
    row="any int int int int num num num num any",
    check=_has_macs_summit,
    headings=(("length", "fold_enrichment"),),
    to_half_open=_ONE_BASED,
    strengths=(Strength("pvalue", 6, "log"), Strength("signal", 7)),
)
_HOMER = Format(
    "homer",
    row="any chrom int int strand ...",
    headings=(("PeakID", "strand"),),
    places=(1, 2, 3),
    to_half_open=_ONE_BASED,
    strengths=(Strength("score", 5),),
)
_SICER = Format(
    "sicer",
    row="any int int int int num num num",
    check=_is_sicer_summary,
    to_half_open=_END_INCLUDED,
    strengths=(Strength("pvalue", 5, "probability"), Strength("signal", 6)),
)
_EPIC = Format(
    "epic",
    row="any int int int int num num num num",
    check=_probabilities(7, 8),
    headings=(("Score", "FDR"), ("ChIPCount", "Score"), ("ChIP", "Score")),
    to_half_open=_END_INCLUDED,
    strengths=(Strength("pvalue", 7, "probability"), Strength("score", 5)),
)
# The first that fits is taken. Of several with one name, `--format` prefers one that fits.
FORMATS = (
    _MACS,
    replace(  # With --broad.
        _MACS,
        row="any int int int num num num num word",
        check=_has_closed_length,
        strengths=(Strength("pvalue", 5, "log"), Strength("signal", 6)),
    ),
    replace(  # MACS 1.4.
        _MACS,
        row="any int int int int int num num ...",
        check=_has_closed_length,
        strengths=(Strength("pvalue", 6, "phred"), Strength("signal", 7)),
    ),
    _HOMER,
    replace(_HOMER, row="any word int int bit ..."),
    Format("granges", headings=(("seqnames",),), to_half_open=_ONE_BASED),
    _EPIC,
    replace(  # epic2.
        _EPIC,
        row="any int int num num strand int int num num",
        check=_probabilities(3, 8),
        strengths=(Strength("pvalue", 3, "probability"), _SCORE),
    ),
    Format(
        "gff",
        row="any any any int int num strand ...",
        # BEDPE with bare chromosome names has numbers where GFF has a source and a type.
        check=lambda fields: not (fields[1].isdigit() and fields[2].isdigit()),
        places=(0, 3, 4),
        to_half_open=_ONE_BASED,
        strengths=(Strength("score", 5),),
    ),
    Format(
        "gappedpeak",
        row="any int int any num strand int int any int any any num num num",
        strengths=_encode_strengths(12),
    ),
    Format(
        "bed9",
        row="any int int any num strand int int ...",
        check=_has_thick_part,
        strengths=(_SCORE,),
    ),
    Format(
        "narrowpeak",
        row="any int int any num strand num num num num ...",
        strengths=_encode_strengths(6),
    ),
    Format(
        "broadpeak", row="any int int any num strand num num num", strengths=_encode_strengths(6)
    ),
    Format("seacr", row="any int int num num locus", strengths=(Strength("signal", 3),)),
    _SICER,
    replace(_SICER, check=_probabilities(5, 7), file_name="summary"),
    Format(
        "scoreisland",
        row="any int int num",
        check=_is_island,
        file_name=r"island|-w\d+-g\d+",
        to_half_open=_END_INCLUDED,
        strengths=(Strength("score", 3),),
    ),
    Format("macs14", row="any int int macs14 num", strengths=(Strength("pvalue", 4, "phred"),)),
    Format("bedgraph", row="any int int num", strengths=(Strength("signal", 3),)),
    Format("bed5", row="any int int any num ...", strengths=(_SCORE,)),
    Format("bed", row="any int int ..."),
)
_LOOSEST = tuple(layout for layout in FORMATS if layout.name in ("homer", "gff", "bed"))
# HOMER's annotatePeaks and mergePeaks head their first column with their command line.
_HOMER_COMMAND = re.compile(r".*\(cmd ?= ?\w+Peaks.*")
_ROWS_TO_FIT = 15
_TELLING_ROWS = 3


@cache
def _field_patterns(row: str) -> list[re.Pattern[str]]:
    # Field by field, since patterns for whole rows take longer to compile than a file to read.
    return [re.compile(_FIELDS[word], re.DOTALL) for word in row.removesuffix("...").split()]


def _fits_row(layout: Format, fields: Fields) -> bool:
    if layout.row is None:
        return False
    patterns = _field_patterns(layout.row)
    surplus = len(fields) - len(patterns)
    if surplus < 0 or (surplus > 0 and not layout.row.endswith("...")):
        return False
    return all(map(re.Pattern.fullmatch, patterns, fields)) and layout.check(fields)


def _fits_rows(layout: Format, rows: Sequence[Fields]) -> bool:
    """Most rows, not all: a broken row is reported, and does not change the format."""
    misfits = 0
    for fields in rows:
        misfits += not _fits_row(layout, fields)
        if 2 * misfits >= len(rows):
            return False
    return bool(rows)


def is_interval_row(fields: Fields) -> bool:
    """Whether these fields are a row of some format without a header."""
    fits = any(_fits_row(layout, fields) for layout in _LOOSEST)
    return fits and not is_placeholder_header(fields)


def format_named(name: str) -> Format:
    """The format that `--format` states."""
    for layout in FORMATS:
        if layout.name == name.lower():
            return layout
    names = ", ".join(dict.fromkeys(layout.name for layout in FORMATS))
    raise InputError(f"--format: unknown format {name!r}. Choose from {names}.")


def named_places(table: Table) -> Places | None:
    """The chromosome, start and end columns, if the header names them."""
    chrom, start, end = (table.find(*names) for names in (CHROM_NAMES, START_NAMES, END_NAMES))
    return None if chrom is None or start is None or end is None else (chrom, start, end)


def recognise(table: Table, stated: str | None = None) -> Format:
    """The format of a table: the stated one, or else the first that its rows bear out."""
    rows = [fields[: table.width] for fields in table.sample[:_ROWS_TO_FIT]]
    if stated is not None:
        first = format_named(stated)
        variants = [layout for layout in FORMATS if layout.name == first.name]
        fitting = (layout for layout in variants if _fits_rows(layout, rows))
        unplaced = replace(first, strengths=()) if first.name in ("macs", "epic") else first
        return next(fitting, unplaced)
    places = named_places(table)
    is_file = table.source is not None
    if is_file and places is not None and (layout := _by_headings(table, places)):
        return layout
    for layout in FORMATS:
        if not re.search(layout.file_name, table.name.lower()) or not _fits_rows(layout, rows):
            continue
        if places not in (None, layout.places):
            continue
        if layout.to_half_open == (0, 0) or layout.name == "gff":
            return layout
        if is_file and not (places is not None and layout.name in ("macs", "homer")):
            is_bed = layout.name == "homer" and counts_from(table, layout.places) == 0
            return replace(layout, to_half_open=(0, 0)) if is_bed else layout
    return FORMATS[-1]


def _by_headings(table: Table, places: Places) -> Format | None:
    """The format that the header suggests, unless the coordinates say otherwise."""
    header = [_HOMER_COMMAND.sub("PeakID", name) for name in table.header or ()]
    headings = set(map(plain_name, header))
    for layout in FORMATS:
        if not any(headings.issuperset(map(plain_name, names)) for names in layout.headings):
            continue
        if layout.to_half_open == _END_INCLUDED:
            coordinates = [[row[place] for place in places] for row in _whole_rows(table)]
            is_confirmed = bool(coordinates) and all(map(_is_island, coordinates))
        elif (origin := counts_from(table, places)) is not None:
            is_confirmed = origin == 1
        else:
            # No other program spells these so.
            is_confirmed = layout.name != "macs" and layout.headings[0][0] in header
        if is_confirmed:
            return replace(layout, strengths=())
    return None


def _whole_rows(table: Table) -> list[Fields]:
    return [row for row in table.sample if len(row) >= table.width]


def counts_from(table: Table, places: Places) -> int | None:
    """Whether the first rows show coordinates that count from 0 or from 1."""
    length = table.find("length", "width")
    spans, surpluses = [], set()
    for row in _whole_rows(table):
        start, end = whole_number(row[places[1]]), whole_number(row[places[2]])
        if start is not None and end is not None:
            spans.append((start, end))
            if length is not None and (given := whole_number(row[length])) is not None:
                surpluses.add(given - (end - start))
    if surpluses in ({0}, {1}):
        return surpluses.pop()
    if any(start == 0 for start, _ in spans):
        return 0
    if len(spans) >= _TELLING_ROWS:
        # Windows start at round numbers, and each where the last one ended.
        last_digits = {start % 10 for start, _ in spans}
        gaps = {after[0] - before[1] for before, after in pairwise(spans)}
        for origin in (0, 1):
            if {origin} in (last_digits, gaps):
                return origin
    return None


def format_of_caller(name: str | None) -> str | None:
    """The format that a sheet's `format` column states.

    DiffBind's `PeakCaller` also says `bed`, `narrow` or `macs` of files whose own layout says more.
    """
    is_ours = name is not None and name.lower() in (layout.name for layout in FORMATS)
    return name if is_ours and str(name).lower() not in ("bed", "macs", "homer", "sicer") else None
