"""Reads the tracks of a study, from a sheet, files or frames, onto one grid of bins."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeGuard

import polars as pl

from epiarbor.genome.chromosomes import codes_in
from epiarbor.genome.fit import Extent
from epiarbor.io.counts.reads import MIN_MAPQ, is_bam
from epiarbor.io.groups import Groups
from epiarbor.io.intervals import MAX_COORDINATE
from epiarbor.io.recognise import kind_of_file
from epiarbor.io.sheets import SamplesLike, Sheet, read_sheet, relabelled
from epiarbor.io.signal.bigwig import BigWig
from epiarbor.io.signal.binning import (
    BinnedTrack,
    bin_file,
    on_grid,
    shared_grid,
)
from epiarbor.io.signal.counts import MADE_FROM, PAIR, bin_reads, log_ratio
from epiarbor.io.signal.files import SignalFile
from epiarbor.io.tables.reader import TableLike, is_path
from epiarbor.io.tables.text import PathLike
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
class _Track:
    row: int
    """In the sheet."""
    heading: str | None
    """Its column's name, where that names the track."""
    binned: BinnedTrack
    has_lengths: bool
    """Whether its grid ends where the chromosomes do, and not with the data."""
    skipped: str = ""


def read_binned(
    inputs: TrackInputs,
    bin_size: int,
    columns: Sequence[str],
    drop: Sequence[str],
    missing: float | None,
    groups: Groups | None = None,
    min_mapq: int = MIN_MAPQ,
) -> Binned:
    """Reads and bins every track. Each file is read once, and dropped when it is binned.

    Of a table's columns, the tracks are `columns`, or else those that `groups` names.
    """
    if not isinstance(bin_size, Integral) or not 1 <= bin_size < MAX_COORDINATE:
        raise InputError(f"--bin must be a whole number of bases, 1 or more, not {bin_size!r}.")
    sheet, lates = _with_pairs(inputs)
    drop, chosen = with_fractions(sheet.samples, drop), with_fractions(sheet.samples, columns)
    if chosen and len(sheet.inputs) > 1 and set(chosen) <= set(sheet.column("sample")):
        drop, columns = [*drop, *(set(sheet.samples["sample"]) - set(chosen))], ()
    rows_of: dict[object, list[int]] = {}
    for row, (name, given) in enumerate(zip(sheet.column("sample"), sheet.inputs, strict=True)):
        if name not in drop:
            rows_of.setdefault(os.fspath(given) if is_path(given) else id(given), []).append(row)
    reader = _Reader(sheet, lates, int(bin_size), columns, drop, missing, groups, min_mapq)
    parts = spread_reading(reader.read, list(rows_of.values()), "Reading tracks")
    tracks = sorted((track for part, _ in parts for track in part), key=lambda track: track.row)
    found = set[str]().union(*(names for _, names in parts))
    for option, wanted, known in (
        ("--columns", columns, found),
        ("--drop", drop, found | {*sheet.column("sample"), *(groups.left_out if groups else ())}),
    ):
        for name in wanted:
            if name not in known:
                raise InputError(f"{option}: no track or column is named {name!r}.")
    if not tracks:
        raise InputError("--drop leaves no track.")
    if any(late is not None for late in lates):
        made = pl.Series(MADE_FROM, [None if late is None else PAIR for late in lates])
        sheet = replace(sheet, samples=sheet.samples.with_columns(made))
    return _side_by_side(sheet, tracks)


def with_fractions(samples: pl.DataFrame, names: Sequence[str]) -> list[str]:
    """The names, with a sample that has S-phase fractions replaced by all of its rows."""
    if "fraction_of" not in samples:
        return list(names)
    wholes = set(samples["fraction_of"])
    rows = samples.filter(pl.col("fraction_of").is_in(list(names)))["sample"]
    return [*(name for name in names if name not in wholes), *rows]


def _with_pairs(inputs: TrackInputs) -> tuple[Sheet, list[TableLike | None]]:
    """The sheet, and each sample's late counts where it is a pair."""
    if isinstance(inputs, Mapping):
        earlies: dict[str, TableLike] = {}
        lates: list[TableLike | None] = []
        for name, given in inputs.items():
            if isinstance(given, tuple | list):
                if len(given) != 2:
                    raise InputError(f"{name}: a pair is (early, late), but this has {len(given)}.")
                earlies[name] = given[0]
                lates.append(given[1])
            else:
                earlies[name] = given
                lates.append(None)
        return read_sheet(earlies), lates
    sheet = read_sheet(inputs)
    return sheet, list(sheet.paths("late"))


class _Reader:
    """Bins the tracks that a sheet's rows take from one file."""

    def __init__(
        self,
        sheet: Sheet,
        lates: Sequence[TableLike | None],
        size: int,
        columns: Sequence[str],
        drop: Sequence[str],
        missing: float | None,
        groups: Groups | None,
        min_mapq: int,
    ) -> None:
        self._missing, self._groups, self._min_mapq = missing, groups, min_mapq
        described = [sheet.samples, *([groups.samples] if groups else [])]
        self._fractions = {
            name
            for samples in described
            if "fraction" in samples
            for name in samples.drop_nulls("fraction")["sample"]
        }
        self._inputs, self._lates, self._size = sheet.inputs, lates, size
        self._names: list[str] = sheet.samples["sample"].to_list()
        self._stated, self._columns, self._drop = sheet.column("column"), columns, drop

    def read(self, rows: list[int]) -> tuple[list[_Track], set[str]]:
        """The rows' tracks, and the names in `columns` and `drop` that their file has."""
        named: set[str] = set()
        if self._is_bam(self._inputs[rows[0]]):
            return [self._from_reads(row) for row in rows], named
        file = SignalFile(
            self._inputs[rows[0]], f"the frame {self._names[rows[0]]!r}", self._missing
        )
        singles = [row for row in rows if self._lates[row] is None]
        # A long table names its tracks itself, unless the sheet picks them row by row.
        takes_all = len(self._inputs) == 1 or (file.is_long and len(rows) == 1)
        wanted = [
            (row, *choice)
            for row in singles
            for choice in self._choices(file, row, takes_all, named)
        ]
        count, indices = max(len(wanted), len(self._inputs)), [index for _, index, _ in wanted]
        # A file of counts may leave out the stretches without reads, so a mean would overstate.
        are_counts = all(
            (heading or self._names[row]) in self._fractions for row, _, heading in wanted
        )
        binned = bin_file(file, indices, self._size, count, are_counts) if wanted else []
        if are_counts:
            binned = [replace(track, values=track.values / self._size) for track in binned]
        has_lengths = isinstance(file.content, BigWig)
        taken = {heading for _, _, heading in wanted}
        named |= set(file.skipped) & set(self._drop)
        skipped = [name for name in file.skipped if name and name not in taken]
        is_stated = self._columns or all(self._stated[row] for row in rows)
        note = "" if is_stated or not skipped else f"{file.name}: {', '.join(skipped)}"
        return [
            _Track(row, heading, track, has_lengths, note)
            for (row, _, heading), track in zip(wanted, binned, strict=True)
        ] + [
            _Track(row, None, self._pair(file, row), has_lengths)
            for row in rows
            if row not in singles
        ], named

    def _is_bam(self, given: TableLike) -> TypeGuard[PathLike]:
        if not is_path(given):
            return False
        if (kind := kind_of_file(given)) in ("cells", "fragments"):
            raise InputError(f"{given}: holds {kind}, which are for `epiarbor tree`, not timing.")
        return is_bam(given)

    def _from_reads(self, row: int) -> _Track:
        given = self._inputs[row]
        if self._lates[row] is not None:
            return _Track(row, None, self._pair(given, row), has_lengths=True)
        if self._names[row] not in self._fractions:
            raise InputError(
                f"{given}: holds the reads of one library, which are no timing profile. List it "
                "in a sheet: as a sample's `early` or `late`, or with its S-phase `fraction`."
            )
        return _Track(row, None, self._counts(given, row), has_lengths=True)

    def _pair(self, early: SignalFile | TableLike, row: int) -> BinnedTrack:
        late = self._lates[row]
        assert late is not None
        return log_ratio(self._counts(early, row), self._counts(late, row))

    def _counts(self, given: SignalFile | TableLike, row: int) -> BinnedTrack:
        if not isinstance(given, SignalFile):
            if self._is_bam(given):
                return bin_reads(given, self._size, len(self._inputs), self._min_mapq)
            given = SignalFile(given, f"the late frame of {self._names[row]!r}", self._missing)
        column = given.choose(self._stated[row], "A file of counts must have one.")
        return bin_file(given, [column], self._size, len(self._inputs), totals=True)[0]

    def _choices(
        self, file: SignalFile, row: int, takes_all: bool, named: set[str]
    ) -> list[tuple[int, str | None]]:
        """A row's columns, each with its heading if the sample's name cannot stand for it."""
        name, is_alone = self._names[row], len(self._inputs) == 1
        if self._stated[row] is not None:
            return [(file.choose(self._stated[row], _CURE), None)]
        if not is_alone and file.has_header and name in (file.headings[i] for i in file.signals):
            return [(file.choose(name, _CURE), None)]
        found = {column: file.find_all(column) for column in self._columns}
        named |= {column for column, indices in found.items() if indices}
        chosen = list(dict.fromkeys(index for indices in found.values() for index in indices))
        if is_alone and self._columns and not chosen:
            file.choose(self._columns[0], _CURE)
        if not chosen and takes_all and file.has_header and self._groups is not None:
            # Whatever they are called. The others are read too, for the note on what is left out.
            stated = {place for place in self._groups.find(file.headings) if place is not None}
            if stated and (is_alone or len(stated) > 1):
                columns = sorted({*stated, *file.signals})
                return self._headed(file, name, columns, named)
        if not chosen:
            chosen = file.all_signals(self._drop) if takes_all else [file.choose(None, _CURE)]
        if len(chosen) == 1 and not (takes_all and len(file.signals) > 1):
            return [(chosen[0], None)]
        return self._headed(file, name, chosen, named)

    def _headed(
        self, file: SignalFile, name: str, chosen: list[int], named: set[str]
    ) -> list[tuple[int, str | None]]:
        headings = {i: file.headings[i] if file.has_header else f"{name}_{i + 1}" for i in chosen}
        named |= set(headings.values()) & set(self._drop)
        return [(i, heading) for i, heading in headings.items() if heading not in self._drop]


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
    lengths: dict[str, int] = {}
    for stated in (track.binned.grid.lengths for track in tracks if track.has_lengths):
        names = list(grid.lengths)
        lengths |= {names[code]: grid.lengths[names[code]] for code in codes_in(names, stated)}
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
