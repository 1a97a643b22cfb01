"""Tables with a row a region and a column a sample, whichever program wrote them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.io import layouts
from epiarbor.io.counts.cells import CellMatrix
from epiarbor.io.counts.compressed import dense_sums
from epiarbor.io.counts.features import LOCUS, Features, features_named, strays_among_loci
from epiarbor.io.intervals import IntervalTable
from epiarbor.io.sheets import check_distinct
from epiarbor.io.tables.cells import Column, is_missing, is_number
from epiarbor.io.tables.layout import Fields, Shape, plain_name, settle_layout
from epiarbor.io.tables.reader import FrameTable, Table, find_table
from epiarbor.io.tables.text import Text
from epiarbor.io.trees.distance_files import are_among
from epiarbor.runtime.arrays import Floats32, Ints32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

MAX_SAMPLES = 20_000
EXPECTED = "a header, then a row a region with its coordinates or name and a number a sample"

_ID_HEADINGS = (
    *("", "id", "geneid", "peak", "peakid", "peaks", "name", "region", "regionid", "interval"),
    *("intervalid", "feature", "featureid", "locus", "index", "rownames", "unnamed0", "gene"),
)
# Numbers that programs put beside the samples: featureCounts, DiffBind, DESeq2, edgeR, HOMER,
# ChIPseeker, bedtools and the peak callers.
_is_annotation = re.compile(
    r"length|width|strand|(peak)?score|summit|abssummit|pileup|signal(value)?|foldenrichment"
    r"|(10)?(log10)?[pq]val(ue)?|padj|adjpval|fdr|fold|conc|called[12]|basemean"
    r"|log2foldchange|lfcse|logfc|logcpm|aveexpr|stat|num(peaks|samples)?|list|gc(content|bias)"
    r"|focusratio.*|distance.*|entrez(id)?|nearest.*|gene(chr|start|end|length|strand)"
    r"|thick(start|end)|itemrgb|blockcount"
).fullmatch
_HOMER_ANNOTATIONS = ("CpG%", "GC%")
_is_chromosome = re.compile(r"(?i)chr[^\W_]+").fullmatch
_TRUTHS = {"true": "1", "false": "0"}
_ALIGNMENT_SUFFIX = re.compile(
    r"(?i)(\.m[LR]b\.clN|[._](sorted|sort|dedup|rmdup|nodup|markdup|filtered))*"
    r"\.(bam|cram|sam|bw|bigwig|bed|(narrow|broad)peak)(\.gz)?$"
    r"|/? Tag Count in .*$"  # HOMER's annotatePeaks
)


@dataclass(frozen=True, eq=False)
class CountTable:
    """What a table holds. Missing numbers are NaN."""

    names: list[str]
    headings: list[str]
    """The samples' columns as the table heads them, which may be paths."""
    array: Floats32
    features: Features
    reading: str
    """How the table was understood, in words."""

    def select(self, names: list[str]) -> "CountTable":
        """Only the named samples, in the table's order."""
        wanted = set(names)
        rows = [row for row, name in enumerate(self.names) if name in wanted]
        if len(rows) == len(self.names):
            return self
        if not rows:
            raise InputError("--drop leaves no sample.")
        headings = [self.headings[row] for row in rows]
        return replace(self, names=names, headings=headings, array=self.array[rows])


class CellsInTable(CellMatrix):
    """A table whose columns are single cells."""

    reading = "a table"

    def __init__(self, table: Table) -> None:
        found = read_count_table(table)
        self.name, self.barcodes = table.name, pl.Series(found.headings)
        self.features, self._array = found.features, found.array
        self.is_peak = np.ones(found.array.shape[1], bool)

    def all_sums(self, groups: Ints32, count: int) -> Floats32:
        return dense_sums(self._array, len(self.is_peak), groups, count)


def find_count_table(text: Text) -> Table | None:
    """The table in a text whose rows look like a region and its numbers, if there is one."""
    # Titles and comments vary, so a row from deep in the file tells how wide the table is.
    middle = text.data.rfind(b"\n", 0, min(len(text.data) // 2, 1 << 20)) + 1
    probe = Shape(EXPECTED, is_header=lambda names: False, is_row=_holds_values)
    end = text.data.find(b"\n", middle + (1 << 16))
    deep = settle_layout(Text(text.source, text.data[middle : end if end > 0 else None]), probe)
    if deep is None:
        return None
    width, has_coordinates = len(deep.sample[0]), _are_intervals(deep.sample)

    def is_header(names: Fields) -> bool:
        # R leaves the row names without a heading.
        fits = len(names) in (width, width - 1, deep.width, deep.width - 1)
        return fits and not _is_title(names)

    def is_row(fields: Fields) -> bool:
        if has_coordinates:
            return len(fields) > 3 and layouts.is_interval_row(fields[:3])
        return bool(re.match(LOCUS, fields[0])) and _holds_values(fields)

    return find_table(text, Shape(EXPECTED, is_header, is_row, separators=(deep.separator,)))


def _rows(table: Table) -> list[Fields]:
    """The first rows, without any that are cut. Reading the table reports those."""
    return [row for row in table.sample if len(row) >= table.width]


def _is_title(names: Fields) -> bool:
    """A spreadsheet pads a title with separators, to the width of the table."""
    return len(names) > 2 and not any(names[1:])


def _holds_values(fields: Fields) -> bool:
    return len(fields) > 1 and any(map(_is_value, fields[1:]))


def _is_value(field: str) -> bool:
    return is_number(field) or field.lower() in _TRUTHS


def is_count_table(table: Table) -> bool:
    """Whether a table can only be regions by samples: no peaks, sheet or distances look like it."""
    columns = sample_columns(table)
    if not columns or not _rows(table):
        return False
    if table.header is None:
        # Peak callers write fractions, and a strand among their numbers.
        is_run = columns == list(range(table.width - len(columns), table.width))
        is_whole = all(row[column].isdigit() for row in _rows(table) for column in columns)
        is_placed = _coordinate_columns(table) or re.match(LOCUS, _rows(table)[0][0])
        return len(columns) > 2 and is_run and is_whole and bool(is_placed) and columns[0] < 6
    is_called = layouts.recognise(table).name in ("macs", "epic")
    is_long = table.find("sample") is not None
    if is_called or is_long or _is_square(table) or _lacks_header(table, columns):
        return False
    if _coordinate_columns(table) is None:
        return len(columns) > 1
    # The reader of peaks takes nf-core's table of calls, and frames with Boolean columns.
    is_nf_core = any(name.endswith(".bool") for name in table.header)
    first = _rows(table)[0]
    is_boolean = isinstance(table, FrameTable) and any(
        first[column].lower() in _TRUTHS for column in columns
    )
    least = 1 if table.find("geneid") == 0 else 3
    return len(columns) >= least and not is_nf_core and not is_boolean


def _lacks_header(table: Table, columns: list[int]) -> bool:
    """Whether what passes for the header is a row. Samples may be numbered, but not the regions."""
    if table.header is None or isinstance(table, FrameTable) or layouts.named_places(table):
        return False
    are_values = all(_is_value(table.header[at]) or is_missing(table.header[at]) for at in columns)
    return are_values and plain_name(table.header[0]) not in _ID_HEADINGS


def _is_square(table: Table) -> bool:
    """Whether the rows are named as the columns are, as those of a distance matrix."""
    headings = set(table.header or ())
    return bool(_rows(table)) and are_among([row[0] for row in _rows(table)], headings)


def sample_columns(table: Table) -> list[int]:
    """The columns that hold samples: those of numbers that neither place nor describe a region."""
    taken = _coordinate_columns(table) or ()
    if table.header is None:
        is_multiinter = _is_multiinter(table)
        first = 5 if is_multiinter else len(taken) or 1
        if taken and table.width > 6 and all(row[5] in ("+", "-", ".") for row in _rows(table)):
            # `bedtools multicov` appends its counts to a BED, whose score is no sample.
            first = 6
        return [column for column in range(first, table.width) if _has_values(table, column)]
    names = [plain_name(name) for name in table.header]
    # DiffBind's report has the mean of each group after the overall one.
    means = [name for name in names if "conc" in names and name.startswith("conc")]
    described = {*_ID_HEADINGS, *means}
    return [
        column
        for column, name in enumerate(names)
        if column not in taken
        and (name not in described or (not name and table.header[column]))
        and not _is_annotation(name)
        and table.header[column] not in _HOMER_ANNOTATIONS
        and _has_values(table, column)
    ]


def _has_values(table: Table, column: int) -> bool:
    cells = [row[column] for row in table.sample if column < len(row)]
    if set(cells) == {"."}:
        return False
    cells = [cell for cell in cells if not is_missing(cell)]
    # Most cells, not all: a broken one is reported, and does not hide its sample.
    return 2 * sum(_is_value(cell) for cell in cells) >= len(cells)


def _is_multiinter(table: Table) -> bool:
    """`bedtools multiinter` counts and lists the files of a row before it gives their 0 and 1."""
    return table.width > 6 and all(
        set(row[5:]) <= {"0", "1"} and row[3] == str(list(row[5:]).count("1"))
        for row in _rows(table)
    )


def _coordinate_columns(table: Table) -> tuple[int, int, int] | None:
    if places := layouts.named_places(table):
        return places
    return (0, 1, 2) if _are_intervals(_rows(table)) else None


def _are_intervals(rows: Sequence[Fields]) -> bool:
    """Whether rows start as BED's do. A region's name and two counts have the same look."""
    if not rows or not all(len(row) > 2 and (row[1] + row[2]).isdecimal() for row in rows):
        return False
    firsts = {row[0] for row in rows}
    are_chromosomes = len(firsts) < len(rows) or all(map(_is_chromosome, firsts))
    return are_chromosomes and all(int(row[1] or 0) <= int(row[2] or 0) for row in rows)


def read_count_table(table: Table) -> CountTable:
    """The samples, numbers and regions of a table."""
    columns = sample_columns(table)
    if not columns or not _rows(table):
        raise InputError(f"{table.name}: has no column of counts. Expected {EXPECTED}.")
    if len(columns) > MAX_SAMPLES:
        raise InputError(
            f"{table.name}: {len(columns):,} samples are past the limit of {MAX_SAMPLES:,}. "
            "Are the regions in rows?"
        )
    if table.header is None:
        headings = [str(number) for number in range(1, len(columns) + 1)]
    else:
        headings = [table.header[column] for column in columns]
    if _lacks_header(table, columns):
        raise InputError(f"{table.name}: needs a header that names the samples.")
    if _is_square(table):
        raise InputError(
            f"{table.name}: its rows are named as its columns are, so it is no counts."
        )
    if features_named(pl.Series(headings)).regions is not None:
        raise InputError(f"{table.name}: has regions as its columns. Transpose it.")
    check_distinct(headings)
    features, reading = _features(table, columns)
    if ignored := _ignored_numbers(table, columns):
        reading += f"; no samples: {listed(ignored)}"
    return CountTable(
        _sample_names(headings), headings, _numbers(table, columns), features, reading
    )


def _ignored_numbers(table: Table, samples: list[int]) -> list[str]:
    used = {*samples, *(_coordinate_columns(table) or ())}
    headed = enumerate(table.header or ())
    return [name for at, name in headed if name and at not in used and _has_values(table, at)]


def _numbers(table: Table, columns: list[int]) -> Floats32:
    labels = {
        column: f"{table.header[column] if table.header else 'a value'} (column {column + 1})"
        for column in columns
    }
    first = _rows(table)[0]
    truths = {column for column in columns if first[column].lower() in _TRUTHS}
    cells = table.read(
        {
            labels[column]: Column(column, "text" if column in truths else "number")
            for column in columns
        }
    )
    array = np.empty((len(columns), cells.height), np.float32)
    for row, column, values in zip(array, columns, cells, strict=True):
        if column in truths:
            spelled = values.str.to_lowercase().replace(_TRUTHS)
            wrong = ~spelled.is_in(["0", "1"]).fill_null(False)
            if wrong.any():
                raise table.error(wrong.arg_true()[0], f"{values.name} must be TRUE or FALSE.")
            values = spelled
        row[:] = values.cast(pl.Float32).to_numpy()
    return array


def _features(table: Table, samples: list[int]) -> tuple[Features, str]:
    places = _coordinate_columns(table)
    # featureCounts lists the parts of a feature with semicolons, and then it is no one region.
    if places and not any(";" in row[places[1]] for row in _rows(table)):
        layout = _layout(table)
        regions = IntervalTable(table, layout, *places).read()
        regions = regions.with_columns(pl.col("chrom").cast(pl.String))
        origin = "1" if layout.to_half_open[0] else "0"
        return Features(regions), f"coordinates that count from {origin}"
    others = [column for column in range(table.width) if column not in samples]
    if table.header is not None:
        labels = [column for column in others if not _has_values(table, column)]
        named = [column for column in others if plain_name(table.header[column]) in _ID_HEADINGS]
        others = labels + named
    if not others:
        return Features(), "regions without names"
    names = table.read({"the region's name": Column(others[0], required=True)}).to_series()
    features = features_named(names)
    strays = np.zeros(len(names), bool) if features.ids is None else strays_among_loci(names)
    # The totals of htseq-count are dropped later, and accounted for.
    strays = strays & ~names.str.starts_with("__").to_numpy()
    if strays.any():
        row = int(strays.argmax())
        raise table.error(row, f"{names[row]!r} is no region, as the other rows are. Remove it.")
    return features, "named regions" if features.regions is None else "coordinates in row names"


def _layout(table: Table) -> layouts.Format:
    """BED, unless the headings are those of a program that counts from 1."""
    bed = layouts.format_named("bed")
    headings = {plain_name(name) for name in table.header or ()}
    # featureCounts' Length confirms that it includes both ends, as does a GRanges' width.
    length = table.find("length", "width")
    if length is None or (places := _coordinate_columns(table)) is None:
        is_granges = "seqnames" in headings
        return layouts.format_named("granges") if is_granges else bed
    _, start, end = places
    rows = [row for row in _rows(table) if all(row[at].isdigit() for at in (start, end, length))]
    includes_end = [int(row[end]) - int(row[start]) + 1 == int(row[length]) for row in rows]
    return replace(bed, to_half_open=(-1, 0)) if rows and all(includes_end) else bed


def _sample_names(headings: list[str]) -> list[str]:
    """Headings without the folders and suffixes of file names, where they stay distinct."""
    stems = [_ALIGNMENT_SUFFIX.sub("", heading) for heading in headings]
    bare = [
        stem if stem == heading else re.split(r"[/\\]", stem)[-1]
        for stem, heading in zip(stems, headings, strict=True)
    ]
    for names in (bare, stems):
        if all(names) and len(set(names)) == len(names):
            return names
    return headings
