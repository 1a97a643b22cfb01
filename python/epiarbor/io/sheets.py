"""The one table of samples, whether it is a sheet, `--groups`, or what is known of single cells.

A list of files or frames stands for a sheet too.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import (
    FrameTable,
    Table,
    TableLike,
    find_table,
    is_frame,
    is_path,
    to_frame,
)
from epiarbor.io.tables.text import PathLike, Text, read_text
from epiarbor.runtime import forking, ledger
from epiarbor.runtime.errors import InputError

SamplesLike = TableLike | Iterable[PathLike] | Mapping[str, TableLike]
"""A sheet, one table that holds all samples, a list of files, or `{sample: file or frame}`."""

# Our names first, then DiffBind's.
_HEADINGS = {
    "sample": ("sample", "sampleid", "samplename"),
    "path": (
        *("path", "peaks", "peakfile", "peaksfile", "file", "filepath", "filename"),
        *("early", "bamreads", "bam", "fragments"),
    ),
    "cell_type": ("celltype", "tissue", "condition"),
    "group": ("group",),
    "replicate": ("replicate",),
    "mark": ("mark", "factor"),
    "column": ("column",),
    "fraction": ("fraction",),
    "format": ("format", "peakformat", "peakcaller"),
    "score_column": ("scorecolumn", "scorecol"),
    "lower_is_better": ("lowerisbetter", "lowerbetter"),
}
# Where no files are listed, these head the samples too. R leaves its row names unheaded.
_LOOSE_SAMPLE_HEADINGS = ("library", "id", "name", "")
_CATEGORIES = ("cell_type", "group", "replicate", "mark")
_BINARY_SUFFIXES = (".bw", ".bigwig", ".parquet")
_FILE_SUFFIXES = re.compile(
    r"(?i)(\.(bed|(narrow|broad|gapped)peak|xlsx?|gff\d?|txt|[ct]sv|tab|scoreisland"
    r"|bedgraph|bdg|bg|wig|bw|bigwig|bb|bigbed|bignarrowpeak|bam|h5|h5ad|h5mu|zarr))?(\.(b?gz|bz2|xz|zst))?$"
)


def _is_sheet_header(names: Fields) -> bool:
    return all(not set(_HEADINGS[column]).isdisjoint(names) for column in ("sample", "path"))


def _is_groups_header(names: Fields) -> bool:
    labels = (*_HEADINGS["cell_type"], "group", "replicate", "library", "id", "name")
    is_labelled = len(names) > 1 and not set(labels).isdisjoint(names)
    return is_labelled or not set(_HEADINGS["sample"]).isdisjoint(names)


SHEET = Shape("a header with the columns sample and path", _is_sheet_header, short_rows=True)
GROUPS = Shape("a header with the columns sample and cell_type", _is_groups_header, short_rows=True)


@dataclass(frozen=True)
class Sheet:
    """Samples, and where the data of each is."""

    samples: pl.DataFrame
    """Text columns: `sample`, `cell_type`, `group`, and whatever else the sheet has."""
    inputs: tuple[TableLike, ...]
    """A path, a frame, or text that is already read, for each sample."""
    source: str | None = None
    """The sheet's own file, if there is one."""
    folder: Path = Path()
    """Where the sheet's paths start."""

    @property
    def name(self) -> str:
        """What messages call the input: the sheet, or else its only file."""
        if self.source is not None:
            return self.source
        paths = self.column("path")
        return paths[0] if len(paths) == 1 and paths[0] else "the input"

    def paths(self, column: str) -> list[Path | None]:
        """The files that a column lists, such as `late` or `bamReads`."""
        return [self.path_in(cell) if cell else None for cell in self.column(column)]

    def path_in(self, cell: str) -> Path:
        """The file that a cell names."""
        path = self.folder / os.path.expanduser(cell)
        # Sheets typed on Windows use backslashes.
        return path if os.path.exists(path) else self.folder / cell.replace("\\", "/")

    def check_files(self) -> None:
        """Refuses a sheet that names a file which is not there, before any file is read."""
        for name, given in zip(self.samples["sample"], self.inputs, strict=True):
            is_local = is_path(given) and ":/" not in str(given)
            if self.source and is_local and not os.path.exists(str(given)):
                raise InputError(
                    f"{given}: cannot be read (No such file or directory). "
                    f"{self.source} lists it for {name}. A sheet's paths start at its own "
                    "folder, or else all at the working directory."
                )

    def chosen(self, mark: str | None, drop: Iterable[str]) -> "Sheet":
        """The samples of one mark, without those to drop."""
        if not self.inputs:
            raise InputError("no samples were given.")
        names = self.samples["sample"].to_list()
        rows = chosen_rows(
            self.samples, mark, set(names).difference(without(names, drop)), self.name
        )
        if self.source is not None and "path" in self.samples and len(rows) < len(names):
            ledger.kept(self.source, "of the chosen mark and not dropped", len(rows))
        inputs = tuple(self.inputs[row] for row in rows)
        return replace(self, samples=self.samples[rows], inputs=inputs)

    def column(self, name: str) -> list[str | None]:
        """The values of a column in any spelling; all None if the sheet lacks it."""
        column = column_named(self.samples, name)
        return [None] * len(self.inputs) if column is None else column.to_list()


def column_named(table: pl.DataFrame, name: str) -> pl.Series | None:
    """The column with this heading, or else with another spelling of it."""
    alike = (column for column in table if plain_name(column.name) == plain_name(name))
    return table[name] if name in table else next(alike, None)


def without(names: Sequence[str], drop: Iterable[str]) -> list[str]:
    """The samples that `--drop` leaves."""
    dropped = {drop} if isinstance(drop, str) else set(drop)
    if unknown := sorted(dropped.difference(names)):
        name = unknown[0]
        close = ", ".join(get_close_matches(str(name), names, cutoff=0.5) or names[:3])
        raise InputError(f"--drop: there is no sample {name!r}. Try one such as {close}.")
    return [name for name in names if name not in dropped]


def check_distinct(names: Iterable[object]) -> list[str]:
    """Sample names as text, of which no two may be the same."""
    labels = list(map(str, names))
    if len(set(labels)) < len(labels):
        repeated = Counter(labels).most_common(1)[0][0]
        raise InputError(f"duplicate sample {repeated!r}. Names must differ.")
    return labels


def sample_table(names: Iterable[str], **columns: Sequence[str | None]) -> pl.DataFrame:
    """A table of samples with the columns that every analysis relies on."""
    forking.before_polars()
    names = check_distinct(names)
    empty = [None] * len(names)
    cells = {"sample": names, "cell_type": empty, "group": empty, **columns}
    table = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
    return table.with_columns(pl.col("cell_type").fill_null(pl.col("sample")))


def without_own_cell_types(samples: pl.DataFrame) -> pl.DataFrame:
    """With nulls for the cell types that only repeat the sample's name, and so were not stated."""
    return samples.with_columns(pl.when(pl.col("cell_type") != pl.col("sample")).then("cell_type"))


def relabelled(samples: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """The rows under new names. A cell type that only repeated the old name follows it."""
    labels = without_own_cell_types(samples).drop("sample")
    return sample_table(names, **labels.to_dict(as_series=False))


def samples_of_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """The samples of a frame with a row a cell or a peak, in the order of its column `sample`.

    Each other column that is constant within every sample comes along, as if from a sheet.
    """
    samples = rows.group_by("sample", maintain_order=True)
    most_values = samples.agg(pl.all().n_unique()).drop("sample").max()
    constant = [column.name for column in most_values if column[0] == 1]
    # Of headings that differ only in spelling, the first counts.
    spellings = {plain_name(name): name for name in reversed(["sample", *constant])}
    constant = [name for name in constant if name in spellings.values()]
    return read_samples(FrameTable(samples.agg(pl.col(constant).first()), "the samples"))


def read_sheet(inputs: SamplesLike, mark: str | None = None, drop: Iterable[str] = ()) -> Sheet:
    """Resolves a sheet, data files, one frame, or `{sample: file or frame}` to samples."""
    return resolve_sheet(inputs).chosen(mark, drop)


def resolve_sheet(inputs: SamplesLike | Sheet) -> Sheet:
    """All samples of the inputs of `read_sheet`."""
    if isinstance(inputs, Sheet):
        return inputs
    if isinstance(inputs, Text):
        if find_table(inputs.head, SHEET) and (table := find_table(inputs, SHEET)):
            return _from_table(table)
        return replace(sheet_of_files([inputs.name]), inputs=(inputs,))
    if isinstance(inputs, Mapping):
        return Sheet(sample_table(inputs), tuple(inputs.values()))
    if is_frame(inputs):
        frame = to_frame(inputs)
        if _is_sheet_header([plain_name(name) for name in frame.columns]):
            return _from_table(FrameTable(frame, "the sheet"))
        return Sheet(sample_table(["frame"]), (frame,))
    given = list(inputs) if isinstance(inputs, Iterable) and not is_path(inputs) else [inputs]
    paths = [os.fspath(path) for path in given if is_path(path)]
    if len(paths) < len(given):
        raise InputError("expected a sheet, file names, or a dictionary of named frames.")
    # A lone file may turn out to be a sheet or data. It is read once, because it may be a pipe.
    if len(paths) == 1 and not paths[0].lower().endswith(_BINARY_SUFFIXES):
        return resolve_sheet(read_text(paths[0]))
    return sheet_of_files(paths)


def sheet_of_files(files: Sequence[PathLike]) -> Sheet:
    """A sample for each file, named after it. No file is opened."""
    paths = [os.fspath(file) for file in files]
    return Sheet(sample_table(_names_after(paths), path=paths), tuple(paths))


def _names_after(paths: list[str]) -> list[str]:
    """File names without their suffixes; with folders, then suffixes, where names would clash."""
    files = [Path(os.path.abspath(path)) for path in paths]
    for file, count in Counter(files).items():
        if count > 1:
            raise InputError(f"{paths[files.index(file)]}: the file is given twice.")
    twins: dict[str, list[Path]] = {}
    for file in files:
        twins.setdefault(_FILE_SUFFIXES.sub("", file.name) or file.name, []).append(file)
    names = {group[0]: name for name, group in twins.items()}
    for group in (group for group in twins.values() if len(group) > 1):
        common = os.path.commonpath(group)
        longer = [file.relative_to(common).as_posix() for file in group]
        shorter = [_FILE_SUFFIXES.sub("", each) or each for each in longer]
        names |= zip(group, shorter if len(set(shorter)) == len(group) else longer, strict=True)
    return [names[file] for file in files]


def _from_table(table: Table) -> Sheet:
    samples = read_samples(table, needs_paths=True)
    sheet = Sheet(samples, (), table.source)
    if table.source is not None:
        ledger.read_as(table.name, "sample sheet", samples.height)
        sheet = _beside_its_file(sheet, Path(table.name))
    return replace(sheet, inputs=tuple(map(sheet.path_in, samples["path"])))


def read_samples(table: Table, needs_paths: bool = False) -> pl.DataFrame:
    """A table with a row a sample, under our headings and with all its other columns."""
    cells = table.read({name: Column(place) for name, place in _places(table).items()})
    if cells.is_empty():
        raise InputError(f"{table.name}: lists no samples.")
    _refuse_line_breaks(table, cells)
    if (early := column_named(cells, "early")) is not None:
        cells = cells.with_columns(pl.coalesce("path", early))
    for name in ("sample", "path") if needs_paths else ("sample",):
        if cells[name].has_nulls():
            raise table.error(cells[name].is_null().arg_true()[0], f"{name} is missing.")
    _refuse_doubtful_comments(table, cells["sample"])
    cells = cells.with_columns(
        tidied_labels(column) for column in cells if column.name in _CATEGORIES
    )
    if "fraction" in cells and cells["sample"].is_duplicated().any():
        cells = _named_by_fraction(cells)
    if table.find("celltype") is None and "cell_type" in cells:
        cells = _parted_by_condition(cells)
    names = cells["sample"].to_list()
    if repeats := cells["sample"].is_first_distinct().not_().arg_true().to_list():
        row = repeats[0]
        first = table.place(names.index(names[row]))
        raise table.error(row, f"duplicate sample {names[row]!r}, also on {first}. Rename one.")
    return sample_table(names, **cells.drop("sample").to_dict(as_series=False))


def _places(table: Table) -> dict[str, int]:
    """The column of each of our headings that the table has, and then of all its others."""
    known = {name: table.find(*headings) for name, headings in _HEADINGS.items()}
    if known["sample"] is None:
        known["sample"] = table.find(*_LOOSE_SAMPLE_HEADINGS)
    if known["sample"] is None and 0 not in known.values():
        known["sample"] = 0
    if known["sample"] is None:
        header = ", ".join(table.header or ())
        raise InputError(f"{table.name}: needs the column sample, but has {header}.")
    places = {name: place for name, place in known.items() if place is not None}
    for place, heading in enumerate(table.header or ()):
        if heading and place not in places.values():
            if plain_name(heading) in map(plain_name, places):
                raise InputError(f"{table.name}: the header has two columns named {heading!r}.")
            places[heading] = place
    return places


def _beside_its_file(sheet: Sheet, file: Path) -> Sheet:
    """Starts the paths at the sheet's folder, unless they fit only DiffBind's working directory."""
    if not os.path.isfile(file):
        return sheet
    beside = replace(sheet, folder=file.parent)
    cells = [cell for cell in sheet.samples["path"] if not os.path.isabs(os.path.expanduser(cell))]

    def finds_files(candidate: Sheet) -> bool:
        return any(os.path.exists(candidate.path_in(cell)) for cell in cells)

    return sheet if not finds_files(beside) and finds_files(sheet) else beside


def _parted_by_condition(cells: pl.DataFrame) -> pl.DataFrame:
    """In DiffBind's sheets, replicates share not only Tissue, but Condition and Treatment too."""
    parts = [pl.col("cell_type")]
    for column in cells:
        if plain_name(column.name) in ("condition", "treatment"):
            cells = cells.with_columns(tidied_labels(column))
            value = pl.col(column.name)
            differs = value.n_unique().over("cell_type") > 1
            parts.append(pl.when(differs).then(value))
    named = pl.concat_str(parts, separator="_", ignore_nulls=True)
    return cells.with_columns(cell_type=pl.when(pl.col("cell_type").is_not_null()).then(named))


def _refuse_doubtful_comments(table: Table, names: pl.Series) -> None:
    """`#3` is a name, except that among 1, 2 and 4 it may as well be 3, commented out."""
    is_hashed = names.str.contains(r"^#\d")
    if table.source is not None and is_hashed.any() and names.str.contains(r"^\d").any():
        row = is_hashed.arg_true()[0]
        cause = f"{names[row]!r} may be a name or a comment. Remove the # or the line."
        raise table.error(row, cause)


def _named_by_fraction(cells: pl.DataFrame) -> pl.DataFrame:
    """A sample has a row for each S-phase fraction, so the rows become `NT_S1`, `NT_S2`, ..."""
    label = pl.col("fraction").str.replace(r"^(\d+)$", "S${1}")
    name = pl.concat_str("sample", label, separator="_", ignore_nulls=True)
    return cells.with_columns(sample=name, fraction_of=pl.col("sample"))


def tidied_labels(values: pl.Series) -> pl.Series:
    """Values that differ only in case or spacing, in their commonest spelling. R's NA is none."""
    written, times = values.alias("label").drop_nulls().value_counts()
    spaced = written.str.normalize("NFKC").str.replace_all(r"\s+", " ")
    counts: Counter[str] = Counter()
    for name, count in zip(spaced, times, strict=True):
        counts[name] += count
    del counts["NA"]
    spelling = {
        name.casefold(): name for name in sorted(counts, key=lambda name: (counts[name], name))
    }
    tidied = [spelling[name.casefold()] if name in counts else None for name in spaced]
    return values.replace(written, pl.Series(tidied, dtype=pl.String))


def _refuse_line_breaks(table: Table, cells: pl.DataFrame) -> None:
    """A quoted cell that runs on to the next line would pass for two samples."""
    opens, closes = (
        cells.select(pl.any_horizontal(pl.all().str.contains(pattern))).to_series()
        for pattern in ('^"[^"]*$', '^[^"]*"$')
    )
    if rows := (opens & closes.shift(-1)).arg_true().to_list():
        raise table.error(
            rows[0], "a quoted cell continues on the next line. Remove the line break."
        )


def chosen_rows(
    samples: pl.DataFrame, mark: str | None, drop: Iterable[str], place: str
) -> list[int]:
    """The rows of one mark, or of a table that has no more than one, without those to drop."""
    marks = samples["mark"].fill_null("").to_list() if "mark" in samples else [""] * samples.height
    distinct = sorted(set(marks) - {""})
    if mark is None and len(distinct) > 1:
        raise InputError(
            f"{place}: lists several marks ({', '.join(distinct)}). Choose one with --mark."
        )
    rows = [row for row, each in enumerate(marks) if mark is None or each.lower() == mark.lower()]
    if not rows:
        have = f"Its marks are {', '.join(distinct)}." if distinct else "It has no mark column."
        raise InputError(f"--mark: no sample in {place} has the mark {mark!r}. {have}")
    is_dropped = samples["sample"].is_in(list(drop)).to_list()
    if all(is_dropped[row] for row in rows):
        raise InputError("--drop leaves no sample.")
    return [row for row in rows if not is_dropped[row]]
