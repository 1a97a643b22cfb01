"""Which tracks the two names of `--between` stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from epiarbor.data.timing.replicates import cell_type_columns
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


@dataclass(frozen=True)
class Side:
    """One side of a comparison."""

    name: str
    members: tuple[tuple[int, ...], ...]
    """The columns of each independent member: a track or, if there are several, a cell type."""

    @property
    def columns(self) -> list[int]:
        return [column for member in self.members for column in member]


def find_sides(tracks: Tracks, names: Sequence[str]) -> tuple[Side, Side]:
    """Each name's first meaning that keeps the sides apart: cell type, group, or sample.

    So a sample that is called like its cell type can be held against its own replicate.
    """
    for first, second in product(*(_meanings(tracks, name) for name in names)):
        if first.isdisjoint(second):
            return _side(tracks, names[0], first), _side(tracks, names[1], second)
    raise InputError(f"--between: {names[0]} and {names[1]} share tracks. Name two separate sides.")


def lending_columns(tracks: Tracks, sides: tuple[Side, Side]) -> dict[str, list[int]]:
    """The replicates that can lend their noise, by cell type.

    Two replicates that face each other are left out, or their difference would be its own null.
    """
    first, second = (set(side.columns) for side in sides)
    lenders = {}
    for cell_type, columns in cell_type_columns(tracks).items():
        if first.intersection(columns) and second.intersection(columns):
            columns = [column for column in columns if column not in first | second]
        if len(columns) > 1:
            lenders[cell_type] = columns
    return lenders


def _meanings(tracks: Tracks, name: str) -> list[frozenset[int]]:
    if meanings := _labelled(tracks, name):
        return meanings
    parts = [_labelled(tracks, part.strip()) for part in name.split(",")]
    if all(parts):
        return [frozenset().union(*(part[place] for part in parts)) for place in (0, -1)]
    known = {*tracks.cell_types, *tracks.samples["group"].drop_nulls()}
    raise InputError(
        f"--between: {name!r} is no cell type, group or sample. The tracks are of {listed(known)}."
    )


def _labelled(tracks: Tracks, name: str) -> list[frozenset[int]]:
    meanings = [
        frozenset(column for column, label in enumerate(labels) if label == name)
        for labels in (tracks.cell_types, tracks.samples["group"], tracks.names)
    ]
    return [columns for columns in meanings if columns]


def _side(tracks: Tracks, name: str, columns: frozenset[int]) -> Side:
    by_cell_type = [
        tuple(column for column in own if column in columns)
        for own in cell_type_columns(tracks).values()
        if columns.intersection(own)
    ]
    if len(by_cell_type) > 1:
        # Replicates of one member say nothing of how the members of a group vary.
        return Side(name, tuple(by_cell_type))
    return Side(name, tuple((column,) for column in by_cell_type[0]))
