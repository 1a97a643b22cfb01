"""Which tracks the two names of `--between` stand for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.data.verdicts import has_halves, is_swapped, library_of
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.replicates import cell_type_columns
from epiarbor.timing.switches.noise import mean_profile


@dataclass(frozen=True)
class Side:
    """One side of a comparison, or the replicates of another cell type."""

    name: str
    members: tuple[tuple[int, ...], ...]
    """The columns of each independent member: a library's lanes, or a whole cell type."""
    has_cell_types: bool = False
    """Whether its members are cell types."""

    @property
    def columns(self) -> list[int]:
        return [column for member in self.members for column in member]

    def profiles(self, tracks: Tracks) -> Floats:
        """Bins by members."""
        return np.column_stack([mean_profile(tracks.values[:, each]) for each in self.members])


def find_sides(tracks: Tracks, names: Sequence[str]) -> tuple[Side, Side]:
    """Each name's first meaning that keeps the sides apart: cell type, group, or sample.

    So a sample that is called like its cell type can be held against its own replicate.
    """
    for first, second in product(*(_meanings(tracks, name) for name in names)):
        if first.isdisjoint(second):
            return _side(tracks, names[0], first), _side(tracks, names[1], second)
    raise InputError(f"--between: {names[0]} and {names[1]} share tracks. Name two separate sides.")


def replicated_cell_types(tracks: Tracks, sides: Sequence[Side] = ()) -> list[Side]:
    """The cell types that have several libraries, from which noise can be borrowed.

    Two replicates that face each other are left out, or their difference would be its own null.
    """
    facing = [set(side.columns) for side in sides]
    found = []
    for name, columns in cell_type_columns(tracks).items():
        if facing and all(side.intersection(columns) for side in facing):
            columns = [column for column in columns if column not in set.union(*facing)]
        found.append(Side(name, _libraries(tracks, columns)))
    return [each for each in found if len(each.members) > 1]


def _libraries(tracks: Tracks, columns: Iterable[int]) -> tuple[tuple[int, ...], ...]:
    # Halves of single cells are all that shows their noise, and a note says so.
    names = tracks.names if has_halves(tracks.samples) else library_of(tracks.samples)
    lanes: dict[str, list[int]] = {}
    for column in columns:
        lanes.setdefault(names[column], []).append(column)
    return tuple(map(tuple, lanes.values()))


def _meanings(tracks: Tracks, name: str) -> list[frozenset[int]]:
    if meanings := _labelled(tracks, name):
        return meanings
    parts = [_labelled(tracks, part.strip()) for part in name.split(",")]
    if all(parts):
        return [frozenset().union(*(part[place] for part in parts)) for place in (0, -1)]
    labels = {*tracks.cell_types, *tracks.samples["group"].drop_nulls()}
    known = [label for label in labels if _labelled(tracks, label)]
    message = f"--between: {name!r} is no usable cell type, group or sample."
    message += f" The tracks are of {listed(known)}."
    if (checks := tracks.findings.get("checks", pl.DataFrame())).height:
        found = listed([f"{sample} ({finding})" for sample, finding, _ in checks.rows()])
        message += f" The checks named {found}; --keep takes a track as it is."
    raise InputError(message)


def _labelled(tracks: Tracks, name: str) -> list[frozenset[int]]:
    """A swapped track belongs to no label, and is found only by a name that is no label."""
    swapped = np.flatnonzero(is_swapped(tracks.samples))
    groups = tracks.samples["group"].clone().scatter(swapped, None)
    names = pl.Series(tracks.names)
    if any((tracks.samples[label] == name).sum() > 1 for label in ("cell_type", "group")):
        names.scatter(swapped, None)
    meanings = [
        frozenset(column for column, label in enumerate(labels) if label == name)
        for labels in (tracks.cell_types, groups, names)
    ]
    return [columns for columns in meanings if columns]


def _side(tracks: Tracks, name: str, columns: frozenset[int]) -> Side:
    by_cell_type = [
        tuple(column for column in own if column in columns)
        for own in cell_type_columns(tracks).values()
        if columns.intersection(own)
    ]
    if any(len(each) > 1 for each in by_cell_type) and len(by_cell_type) > 1:
        # Replicates of one member say nothing of how the members of a group vary.
        return Side(name, tuple(by_cell_type), has_cell_types=True)
    return Side(name, _libraries(tracks, (column for each in by_cell_type for column in each)))
