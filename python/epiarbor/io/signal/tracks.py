"""Reads the tracks of a study, from a sheet, files or frames, onto one grid of bins."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import polars as pl

from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.genome.fit import Extent
from epiarbor.io.counts.reads import BamFile
from epiarbor.io.groups import Groups
from epiarbor.io.intervals import MAX_COORDINATE
from epiarbor.io.recognise import kind_of_file
from epiarbor.io.sheets import SamplesLike, Sheet, read_sheet, relabelled
from epiarbor.io.signal.binning import BinnedTrack, bin_file, on_grid, shared_grid
from epiarbor.io.signal.counts import MADE_FROM, PAIR, bin_reads, log_ratio
from epiarbor.io.signal.files import SignalFile
from epiarbor.io.tables.reader import TableLike, is_path
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.runtime.parallel import spread_reading

TrackInputs = SamplesLike | Mapping[str, TableLike | tuple[TableLike, TableLike]]
"""As for any samples, but a named track may be a pair of early and late counts."""

_CURE = "Choose with --columns, or with a sheet's `column`."


@dataclass(frozen=True)
class Binned:
    """Tracks side by side, on the bins in which at least one has a value."""

    samples: pl.DataFrame
    bins: pl.DataFrame
    values: Floats
    extents: tuple[Extent, ...]
    notes: tuple[str, ...]
    lengths: Mapping[str, int]
    """Of the chromosomes, where the files' headers state them."""


@dataclass(frozen=True)
class TrackChoice:
    """What the options say of the tracks. Of a table, they are `columns`, or those of `groups`."""

    columns: Sequence[str]
    drop: Sequence[str]
    groups: Groups | None
    missing: float | None
    min_mapq: int


@dataclass(frozen=True)
class _Track:
    row: int
    """In the sheet."""
    binned: BinnedTrack
    heading: str | None = None
    """Its column's name, where that names the track."""
    skipped: str = ""


def read_binned(inputs: TrackInputs, bin_size: int, choice: TrackChoice) -> Binned:
    """Reads and bins every track. Each file is read once, and dropped when it is binned."""
    if not isinstance(bin_size, Integral) or not 1 <= bin_size < MAX_COORDINATE:
        raise InputError(f"--bin must be a whole number of bases, 1 or more, not {bin_size!r}.")
    sheet, lates = _with_pairs(inputs)
    names = sheet.samples["sample"].to_list()
    drop, chosen = (_with_fractions(sheet.samples, each) for each in (choice.drop, choice.columns))
    choice = replace(choice, drop=drop)
    if chosen and len(names) > 1 and set(chosen) <= set(names):
        choice = replace(choice, drop=[*drop, *set(names).difference(chosen)], columns=())
    rows_of: dict[object, list[int]] = {}
    for row, (name, given) in enumerate(zip(names, sheet.inputs, strict=True)):
        if name not in choice.drop:
            rows_of.setdefault(os.fspath(given) if is_path(given) else id(given), []).append(row)
    reader = _Reader(sheet, lates, int(bin_size), choice)
    parts = spread_reading(reader.read, list(rows_of.values()), "Reading tracks")
    tracks = sorted((track for part, _ in parts for track in part), key=lambda track: track.row)
    found = {name for _, known in parts for name in known}
    droppable = found.union(names, choice.groups.left_out if choice.groups else ())
    for option, unknown in (
        ("--columns", set(choice.columns) - found),
        ("--drop", set(choice.drop) - droppable),
    ):
        if unknown:
            raise InputError(f"{option}: no track or column is named {min(unknown)!r}.")
    if not tracks:
        raise InputError("--drop leaves no track.")
    if any(late is not None for late in lates):
        made = pl.Series(MADE_FROM, [None if late is None else PAIR for late in lates])
        sheet = replace(sheet, samples=sheet.samples.with_columns(made))
    return _side_by_side(sheet, tracks)


def _with_fractions(samples: pl.DataFrame, names: Sequence[str]) -> list[str]:
    """The names, with a sample that has S-phase fractions replaced by all of its rows."""
    if "fraction_of" not in samples:
        return list(names)
    wholes = set(samples["fraction_of"])
    rows = samples.filter(pl.col("fraction_of").is_in(list(names)))["sample"]
    return [*(name for name in names if name not in wholes), *rows]


def _with_pairs(inputs: TrackInputs) -> tuple[Sheet, list[TableLike | None]]:
    """The sheet, and each sample's late counts where it is a pair."""
    if not isinstance(inputs, Mapping):
        sheet = read_sheet(inputs)
        return sheet, list(sheet.paths("late"))
    pairs = {
        name: given if isinstance(given, tuple | list) else (given, None)
        for name, given in inputs.items()
    }
    for name, pair in pairs.items():
        if len(pair) != 2:
            raise InputError(f"{name}: a pair is (early, late), but this has {len(pair)}.")
    earlies = {name: early for name, (early, _) in pairs.items()}
    return read_sheet(earlies), [late for _, late in pairs.values()]


class _Reader:
    """Bins the tracks that a sheet's rows take from one file."""

    def __init__(
        self, sheet: Sheet, lates: Sequence[TableLike | None], size: int, choice: TrackChoice
    ) -> None:
        self._inputs, self._lates, self._size, self._choice = sheet.inputs, lates, size, choice
        self._names: list[str] = sheet.samples["sample"].to_list()
        self._stated = sheet.column("column")
        self._fractions: set[str] = set()
        for described in (sheet, choice.groups):
            if described and "fraction" in described.samples:
                self._fractions.update(described.samples.drop_nulls("fraction")["sample"])

    def read(self, rows: list[int]) -> tuple[list[_Track], set[str]]:
        """The rows' tracks, and the names that `columns` and `drop` may give their file's."""
        file = self._opened(self._inputs[rows[0]], f"the frame {self._names[rows[0]]!r}")
        tracks, singles = [], []
        for row in rows:
            if (late := self._lates[row]) is not None:
                late_file = self._opened(late, f"the late frame of {self._names[row]!r}")
                pair = self._counts(file, row), self._counts(late_file, row)
                tracks.append(_Track(row, log_ratio(*pair)))
            elif isinstance(file, SignalFile):
                singles.append(row)
            elif self._names[row] in self._fractions:
                tracks.append(_Track(row, self._counts(file, row)))
            else:
                raise InputError(
                    f"{file.name}: holds the reads of one library, which are no timing profile. "
                    "List it in a sheet: as a sample's `early` or `late`, or with its S-phase "
                    "`fraction`."
                )
        if not singles or isinstance(file, BamFile):
            return tracks, set()
        columns, known = self._read_columns(file, singles)
        return tracks + columns, known

    def _opened(self, given: TableLike, frame_name: str) -> SignalFile | BamFile:
        kind = kind_of_file(given) if is_path(given) else None
        if kind in ("cells", "fragments"):
            raise InputError(f"{given}: holds {kind}, which are for `epiarbor tree`, not timing.")
        if is_path(given) and kind == "alignments":
            return BamFile(given, self._choice.min_mapq)
        return SignalFile(given, frame_name, self._choice.missing)

    def _counts(self, file: SignalFile | BamFile, row: int) -> BinnedTrack:
        if isinstance(file, BamFile):
            return bin_reads(file, self._size, len(self._inputs))
        column = file.choose(self._stated[row], "A file of counts must have one.")
        return bin_file(file, [column], self._size, len(self._inputs), totals=True)[0]

    def _read_columns(self, file: SignalFile, rows: list[int]) -> tuple[list[_Track], set[str]]:
        """As `read`, for rows that are no pairs."""
        columns, drop = self._choice.columns, self._choice.drop
        # A long table names its tracks itself, unless the sheet picks them row by row.
        takes_all = len(self._inputs) == 1 or (file.is_long and len(rows) == 1)
        offered = [(row, *each) for row in rows for each in self._columns(file, row, takes_all)]
        headings = {heading for _, _, heading in offered if heading is not None}
        wanted = [(row, index, heading) for row, index, heading in offered if heading not in drop]
        count, indices = max(len(wanted), len(self._inputs)), [index for _, index, _ in wanted]
        # A file of counts may leave out the stretches without reads, so a mean would overstate.
        are_counts = all(
            (heading or self._names[row]) in self._fractions for row, _, heading in wanted
        )
        binned = bin_file(file, indices, self._size, count, are_counts) if wanted else []
        if are_counts:
            binned = [replace(track, values=track.values / self._size) for track in binned]
        skipped = [name for name in file.skipped if name and name not in headings]
        is_stated = columns or all(self._stated[row] for row in rows)
        note = "" if is_stated or not skipped else f"{file.name}: {', '.join(skipped)}"
        tracks = [
            _Track(row, track, heading, note)
            for (row, _, heading), track in zip(wanted, binned, strict=True)
        ]
        return tracks, headings.union(skipped, filter(file.find_all, columns))

    def _columns(self, file: SignalFile, row: int, takes_all: bool) -> list[tuple[int, str | None]]:
        """A row's columns, each with its heading if the sample's name cannot stand for it."""
        name, is_alone = self._names[row], len(self._inputs) == 1
        columns, drop, groups = self._choice.columns, self._choice.drop, self._choice.groups

        def headed(chosen: list[int]) -> list[tuple[int, str | None]]:
            return [(i, file.headings[i] if file.has_header else f"{name}_{i + 1}") for i in chosen]

        if self._stated[row] is not None:
            return [(file.choose(self._stated[row], _CURE), None)]
        if not is_alone and file.has_header and name in (file.headings[i] for i in file.signals):
            return [(file.choose(name, _CURE), None)]
        chosen = list(dict.fromkeys(index for column in columns for index in file.find_all(column)))
        if is_alone and columns and not chosen:
            file.choose(columns[0], _CURE)
        if not chosen and takes_all and file.has_header and groups is not None:
            # Whatever they are called. The others are read too, for the note on what is left out.
            stated = {place for place in groups.find(file.headings) if place is not None}
            if stated and (is_alone or len(stated) > 1):
                return headed(sorted({*stated, *file.signals}))
        if not chosen:
            chosen = file.all_signals(drop) if takes_all else [file.choose(None, _CURE)]
        if len(chosen) == 1 and not (takes_all and len(file.signals) > 1):
            return [(chosen[0], None)]
        return headed(chosen)


def _side_by_side(sheet: Sheet, tracks: list[_Track]) -> Binned:
    given = sheet.samples[[track.row for track in tracks]]
    names = [track.heading or name for track, name in zip(tracks, given["sample"], strict=True)]
    clashes = Counter(names)
    if len(sheet.inputs) > 1:
        names = [
            f"{sample}_{name}" if clashes[name] > 1 else name
            for sample, name in zip(given["sample"], names, strict=True)
        ]
    samples = relabelled(given, names)
    grid = shared_grid([track.binned.grid for track in tracks])
    grid.check_size(len(tracks), "the tracks")
    bins, values = on_grid([track.binned for track in tracks], grid)
    extents = tuple(track.binned.extent for track in tracks)
    stated = {name for it in tracks if it.binned.has_lengths for name in it.binned.grid.lengths}
    keys = set(map(chromosome_key, stated))
    lengths = {name: end for name, end in grid.lengths.items() if chromosome_key(name) in keys}
    return Binned(samples, bins, values, extents, _notes(tracks), lengths)


def _notes(tracks: list[_Track]) -> tuple[str, ...]:
    notes = [
        f"Columns not taken as tracks ({skipped}). --columns chooses others."
        for skipped in dict.fromkeys(track.skipped for track in tracks)
        if skipped
    ]
    if infinite := sum(track.binned.infinite for track in tracks):
        notes.append(f"{infinite:,} infinite values were taken as missing.")
    for code in sorted({code for track in tracks for code in track.binned.codes}):
        files = {track.binned.extent.file for track in tracks if code in track.binned.codes}
        notes.append(
            f"{code:g} stands apart from all other values of {listed(files)}, and was taken as "
            "missing. If it is a measurement, give --missing nan."
        )
    return tuple(notes)
