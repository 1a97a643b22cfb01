"""A column's cells in a table's first rows, by which a guess about it is checked."""

from epiarbor.io.tables.cells import is_missing
from epiarbor.io.tables.reader import Table


def first_cells(table: Table, place: int) -> list[str]:
    """A cell for each of the first rows, empty where the row is too short."""
    return [row[place] if place < len(row) else "" for row in table.sample]


def filled_cells(table: Table, place: int) -> list[str]:
    """The `first_cells` that are not missing."""
    return [cell for cell in first_cells(table, place) if not is_missing(cell)]
