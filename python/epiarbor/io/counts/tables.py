"""Tables with a row a region and a column a sample, whichever program wrote them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from epiarbor.io import layouts
from epiarbor.io.columns import MAX_SAMPLES, Columns, data_columns, is_id_heading
from epiarbor.io.counts.cells import CellMatrix
from epiarbor.io.counts.features import LOCUS, Features, features_named, strays_among_loci
from epiarbor.io.intervals import IntervalTable, is_total
from epiarbor.io.long_tables import MOST_COLUMNS, Widened, widened
from epiarbor.io.sheets import check_distinct
from epiarbor.io.tables.cells import TRUTHS, Column, is_missing, is_number, whole_number
from epiarbor.io.tables.layout import Fields, Shape, settle_layout
from epiarbor.io.tables.reader import FrameTable, Table, find_table
from epiarbor.io.tables.text import Text
from epiarbor.io.trees.distance_files import are_among
from epiarbor.runtime.arrays import Floats32
from epiarbor.runtime.errors import InputError

EXPECTED = "a header, then a row a region with its coordinates or name and a number a sample"
_is_chromosome = re.compile(r"(?i)chr[^\W_]+").fullmatch
_is_encode_name = re.compile(r"(?i)\.(narrow|broad|gapped)peak\b").search
_MOST_GAPS = 0.1
_CALLERS = ("macs", "epic", "sicer", "seacr", "gff")


def find_count_table(text: Text) -> Table | None:
    """The table in a text whose rows look like a region and its numbers, if there is one."""
    # Titles and comments vary, so a row from deep in the file tells how wide the table is.
    middle = text.data.rfind(b"\n", 0, min(len(text.data) // 2, 1 << 20)) + 1
    probe = Shape(EXPECTED, is_row=_holds_values)
    end = text.data.find(b"\n", text.data.find(b"\n", middle) + (1 << 16))
    deep = settle_layout(Text(text.name, text.data[middle : end if end > 0 else None]), probe)
    if deep is None:
        return None
    _check_width(text.name, deep.sample[0])
    width, has_coordinates = len(deep.sample[0]), _are_intervals(deep.sample)

    def is_header(names: Fields) -> bool:
        # R leaves the row names without a heading, and a spreadsheet pads a title with separators,
        # as it does a row of groups above the samples.
        fits = len(names) in (width, width - 1, deep.width, deep.width - 1)
        return fits and (len(names) <= 2 or 2 * sum(map(bool, names)) > len(names))

    def is_row(fields: Fields) -> bool:
        if has_coordinates:
            return len(fields) > 3 and layouts.is_interval_row(fields[:3])
        return bool(re.match(LOCUS, fields[0])) and _holds_values(fields)

    return find_table(text, Shape(EXPECTED, is_header, is_row, separators=(deep.separator,)))


def _check_width(name: str, row: Fields) -> None:
    """Refuses a row of too many numbers, before any work is done on each."""
    if len(row) > MAX_SAMPLES:
        _check_count(name, sum(map(_is_value, row[3:])))


def _check_count(name: str, samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise InputError(
            f"{name}: {samples:,} samples are past the limit of {MAX_SAMPLES:,}. "
            "Are the regions in rows?"
        )


def _holds_values(fields: Fields) -> bool:
    return len(fields) > 1 and any(map(_is_value, fields[1:]))


def _is_value(field: str) -> bool:
    return is_number(field) or field.lower() in TRUTHS


def _are_intervals(rows: Sequence[Fields]) -> bool:
    """Whether rows start as BED's do. A region's name and two counts have the same look."""
    spans = [(whole_number(row[1]), whole_number(row[2])) for row in rows if len(row) > 2]
    whole = [(start, end) for start, end in spans if start is not None and end is not None]
    firsts = {row[0] for row in rows}
    are_chromosomes = len(firsts) < len(rows) or all(map(_is_chromosome, firsts))
    # Most rows, not all: a broken one is reported.
    are_spans = 2 * len(whole) > len(rows) and all(0 <= start <= end for start, end in whole)
    return are_chromosomes and are_spans


@dataclass(frozen=True)
class CountTable:
    """A table that may hold regions by samples. Each fact about it is found once, on demand."""

    table: Table

    @property
    def name(self) -> str:
        return self.table.name

    @cached_property
    def rows(self) -> list[Fields]:
        """The first rows, without any that are cut. Reading the table reports those."""
        return [row for row in self.table.sample if len(row) >= self.table.width]

    @cached_property
    def coordinates(self) -> layouts.Places | None:
        places = layouts.named_places(self.table)
        return places or ((0, 1, 2) if self.table.width > 2 and _are_intervals(self.rows) else None)

    @cached_property
    def columns(self) -> Columns:
        _check_width(self.name, self.rows[0] if self.rows else ())
        headings = None if self.table.header else self._headings_of_bed()
        taken = [*(self.coordinates or ([] if self.table.header else [0]))]
        if headings and "summit" in headings and self._holds_summits(headings.index("summit")):
            taken += range(headings.index("summit") + 1)
        span = self.coordinates[1:] if self.coordinates else None
        return data_columns(self.table, taken, span, headings)

    def _headings_of_bed(self) -> list[str]:
        """What the columns would be called. bedtools appends its numbers to those of any BED."""

        def has_everywhere(place: int, pattern: str) -> bool:
            cells = (row[place] if place < len(row) else "" for row in self.rows)
            return all(re.fullmatch(pattern, cell) for cell in cells)

        known = ["chrom", "start", "end"] if self.coordinates else ["name"]
        if self.coordinates and all(row[3:4] == [str(row[5:].count("1"))] for row in self.rows):
            known += ["num", "list"]  # Of multiinter.
        elif self.coordinates and not all(_is_value(row[3]) for row in self.rows if row[3:]):
            known += ["name", "score"]
        if self.coordinates and has_everywhere(5, r"[-+.]"):
            known[3:] = ["name", "score", "strand"]
            if has_everywhere(10, r"[\d,]+") and not has_everywhere(10, r"\d+"):
                known += ["start", "end", "score", "num", "size", "start"]
            # ENCODE's formats go on with three statistics, and narrowPeak with its summit.
            places = range(len(known), len(known) + 3)
            are_counts = all(has_everywhere(at, r"\d+") for at in places)
            is_encode = self.table.width <= places.stop + 1 and _is_encode_name(self.name)
            if is_encode or not are_counts or all(has_everywhere(at, "0") for at in places):
                known += ["signal", "pvalue", "qvalue", "summit"]
        numbered = [f"column {at + 1}" for at in range(self.table.width)]
        return [*known, *numbered[len(known) :]][: self.table.width]

    def _holds_summits(self, place: int) -> bool:
        """Whether a column counts from the peaks' starts to about their middles."""
        cells = [[whole_number(row[at]) for at in (1, 2, place)] for row in self.rows]
        start, end, offset = np.array(cells, float).T
        shares = offset / np.maximum(end - start, 1)
        return bool(shares.max() <= 1 and np.median(shares) > 0.3)

    @cached_property
    def long(self) -> Widened | None:
        """The table by samples, if it lists each region once for each."""
        table, data = self.table, self.columns.data
        if table.header is None or table.width > MOST_COLUMNS or not data:
            return None
        features = self._features[0]
        places = features.regions if features.ids is None else features.ids.to_frame()
        if places is None or 3 * places.n_unique() > 2 * places.height:
            return None
        others = [at for at in range(table.width) if at not in (self.coordinates or ())]
        long = widened(table, places, data, others)
        if long is None or long.samples.n_unique() > long.places.height:
            return None
        # Counts may tell repeated rows apart by chance.
        return long if long.gaps < _MOST_GAPS or set(long.keys).isdisjoint(data) else None

    def holds_counts(self, regions: pl.DataFrame | None = None) -> bool:
        """Whether it can only be regions by samples: no peaks or distances look like it.

        A table of the given `regions` was counted in them, however few its columns.
        """
        table, data = self.table, self.columns.data
        if not data or not self.rows or self._is_square or self._lacks_header:
            return False
        if self.coordinates and layouts.recognise(table).name in _CALLERS:
            return False
        # The reader of peaks takes nf-core's table of calls, and frames with Boolean columns.
        is_boolean = isinstance(table, FrameTable) and self.rows[0][data[0]].lower() in TRUTHS
        is_nf_core = any(heading.endswith(".bool") for heading in table.header or ())
        if is_nf_core or (is_boolean and self.coordinates):
            return False
        if table.header is None:
            is_placed = self.coordinates or re.match(LOCUS, self.rows[0][0])
            is_run = data == list(range(table.width - len(data), table.width))
            is_counted = len(data) > 2 and is_run and not self.columns.unlike
            return bool(is_placed) and (is_counted or self._has_regions(regions))
        if self.long is not None:
            # The peaks of several libraries are a long table too, but each library has its own.
            return self.long.gaps < _MOST_GAPS or self.coordinates is None
        if table.find("sample") is not None:
            return False
        # Among the statistics of a peak caller, a few may have headings that mean nothing to us.
        is_plain = len(self.columns.numeric) <= len(data) + 1 and not self.columns.unlike
        least = 1 if table.find("geneid") == 0 else 2 if is_plain or not self.coordinates else 3
        return len(data) >= least or self._has_regions(regions)

    def _has_regions(self, regions: pl.DataFrame | None) -> bool:
        if regions is None or (own := self._features[0].regions) is None:
            return False
        return bool(regions["end"].is_in(own["end"].implode()).sum() > 0.9 * regions.height)

    @cached_property
    def _lacks_header(self) -> bool:
        """Whether what passes for the header is a row. Samples may be numbered, but not regions."""
        header = self.table.header
        if header is None or isinstance(self.table, FrameTable) or layouts.named_places(self.table):
            return False
        headings = [header[at] for at in self.columns.data]
        are_values = all(_is_value(heading) or is_missing(heading) for heading in headings)
        return bool(headings) and are_values and not is_id_heading(header[0])

    @cached_property
    def _is_square(self) -> bool:
        """Whether the rows are named as the columns are, as those of a distance matrix."""
        names = [row[0] for row in self.rows]
        return not self.coordinates and are_among(names, set(self.table.header or ()))

    def headings(self) -> list[str]:
        """What each column is called. Without a header, the samples are numbered from 1."""
        if not self.rows or not self.columns.numeric:
            raise InputError(f"{self.name}: has no column of counts. Expected {EXPECTED}.")
        if self.long is not None:
            return [column.name for column in self.long.columns]
        if self.table.header is None:
            numbers = {at: str(number) for number, at in enumerate(self.columns.data, 1)}
            return [numbers.get(at, f"column {at + 1}") for at in range(self.table.width)]
        if self._lacks_header:
            raise InputError(f"{self.name}: needs a header that names the samples.")
        if self._is_square:
            raise InputError(f"{self.name}: its rows are named as its columns, so it is no counts.")
        headings = pl.Series([self.table.header[at] for at in self.columns.numeric])
        if features_named(headings).regions is not None:
            raise InputError(f"{self.name}: has regions as its columns. Transpose it.")
        return list(self.table.header)

    @property
    def samples(self) -> list[int]:
        """The `headings` that are samples, unless the user names others."""
        return list(range(len(self.long.columns))) if self.long else self.columns.data

    def read(self, places: Sequence[int]) -> tuple[Floats32, Features, str]:
        """The numbers under some of the `headings`, their regions, and the layout in words."""
        _check_count(self.name, len(places))
        headings = self.headings()
        check_distinct(headings[at] for at in places)
        features, reading = self._features
        if self.long is None:
            return self._numbers(places, headings), features, reading
        columns = [self.long.columns[at].cast(pl.Float32).to_numpy() for at in places]
        array, found = np.array(columns), self.long.places
        if np.fmin.reduce(array, None) > 0:
            # A long table without zeros has left them out.
            np.nan_to_num(array, copy=False)
        features = Features(found) if features.ids is None else Features(ids=found.to_series())
        return array, features, f"a row for each sample and region, and {reading}"

    def _numbers(self, places: Sequence[int], headings: Sequence[str]) -> Floats32:
        labels = {f"{headings[at]} (column {at + 1})": at for at in places}
        if not any(self.rows[0][at].lower() in TRUTHS for at in places):
            return self.table.read_matrix(labels)
        cells = self.table.read_truths(labels)
        return np.ascontiguousarray(cells.cast(pl.Float32).to_numpy().T)

    @cached_property
    def _features(self) -> tuple[Features, str]:
        table, places = self.table, self.coordinates
        # featureCounts lists the parts of a feature with semicolons, and then it is no one region.
        if places and not any(";" in row[places[1]] for row in self.rows):
            layout = self._layout(places)
            regions = IntervalTable(table, layout, *places).read().cast({"chrom": pl.String})
            if (regions["start"] == regions["end"]).all():
                regions = regions.with_columns(pl.col("end") + 1)
            return Features(regions), f"coordinates that count from {-layout.to_half_open[0]}"
        taken = {*self.columns.numeric, table.find("sample")}
        labels = [at for at in range(table.width) if at not in taken]
        if not labels and 0 not in self.columns.data:
            labels = [0]
        if not labels:
            return Features(), "regions without names"
        names = table.read({"the region's name": Column(labels[0], required=True)}).to_series()
        features = features_named(names)
        if features.ids is None:
            return features, "coordinates in row names"
        # The totals of htseq-count are dropped later, and accounted for.
        strays = strays_among_loci(names) & ~names.str.starts_with("__").to_numpy()
        strays[-1] |= is_total(names[-1]) is not None
        if strays.any():
            row = int(strays.argmax())
            raise table.error(
                row, f"{names[row]!r} is no region, as the other rows are. Remove it."
            )
        return features, "named regions"

    def _layout(self, places: layouts.Places) -> layouts.Format:
        """BED, unless the table is that of a program that counts from 1."""
        # featureCounts' Length confirms that it includes both ends, as does a GRanges' width.
        if self.table.find("length", "width") is None:
            is_homer = (
                self.table.header is not None and layouts.recognise(self.table).name == "homer"
            )
            is_one_based = is_homer or self.table.find("seqnames") is not None
        else:
            is_one_based = layouts.counts_from(self.table, places) == 1
        return replace(layouts.format_named("bed"), to_half_open=(-int(is_one_based), 0))


class CellsInTable(CellMatrix):
    """A table whose columns are single cells. Their barcodes tell which of them count."""

    reading = "a table"

    def __init__(self, found: CountTable) -> None:
        headings = found.headings()
        places = (
            found.samples if found.long else [at for at in found.columns.numeric if headings[at]]
        )
        self.name, self.barcodes = found.name, pl.Series([headings[at] for at in places])
        self._matrix, self.features, _ = found.read(places)
        self.is_peak = np.ones(self._matrix.shape[1], bool)
