"""Reads distance matrices: square tables with a header, and PHYLIP."""

from collections.abc import Iterable, Sequence

import numpy as np

from epiarbor.io.tables.cells import Column, is_number
from epiarbor.io.tables.layout import Layout, Shape
from epiarbor.io.tables.reader import find_table
from epiarbor.io.tables.text import Text
from epiarbor.io.tables.tsv import unescaped
from epiarbor.io.trees.names import match_names
from epiarbor.io.trees.phylip import Parsed, is_phylip, parse_phylip
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError


def is_distance_matrix(text: Text) -> bool:
    """Whether a file looks like a distance matrix, and not like a sheet or peaks."""
    return is_phylip(text) or find_table(text, _SQUARE) is not None


def parse_distances(text: Text) -> Parsed:
    """The names and values, not yet checked, of a table or a PHYLIP file."""
    kind, parse = ("PHYLIP", parse_phylip) if is_phylip(text) else ("table", _parse_table)
    names, values, error_at = parse(text)
    if len(names) > 1 and (np.abs(np.diag(values) - 1) < 1e-6).all():
        raise InputError(
            f"{text.name}: has 1 on its diagonal, so it holds correlations or similarities "
            "and not distances. Give 1 minus each value."
        )
    ledger.read_as(text.name, f"distance matrix ({kind})", len(names))
    return names, values, error_at


def are_among(rows: Sequence[str], columns: Iterable[str]) -> bool:
    """Whether each row is named like a column, as in a matrix of samples by samples."""
    return len(match_names(map(_name, rows), map(_name, columns))) == len(rows)


def _is_square(layout: Layout) -> bool:
    """Whether the first rows are named like the columns. Any names may head a matrix."""
    rows, columns = [row[0] for row in layout.sample], (layout.header or ())[1:]
    starts_alike = bool(rows) and are_among(rows[:1], columns[:1])
    return starts_alike or (len(rows) > 1 and are_among(rows, columns))


_SQUARE = Shape(
    "a distance matrix", lambda names: len(names) > 1, short_rows=True, is_borne_out=_is_square
)


def _name(cell: str) -> str:
    """deepTools puts each name in single quotes."""
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] == "'" else unescaped(cell)


def _parse_table(text: Text) -> Parsed:
    table = find_table(text, _SQUARE)
    if table is None or table.header is None:
        raise InputError(
            f"{text.name}: is not a distance matrix. Expected PHYLIP, or a square table "
            "whose rows and columns have the same names."
        )
    if is_number(table.header[0]):
        raise InputError(
            f"{table.name}: the matrix needs the samples' names in its first row and column."
        )
    headings = list(map(_name, table.header[1:]))
    columns = {f"column {place + 1}": Column(place, "number") for place in range(1, table.width)}
    cells = table.read({"the name": Column(0, required=True)} | columns)
    # R respells the columns' names, but leaves the rows'.
    names = list(map(_name, cells.drop_in_place("the name")))
    heading_of = match_names(names, headings)
    for row, name in enumerate(names):
        if name not in heading_of:
            raise table.error(row, f"is named {name!r}, but no column is.")
    if len(names) != len(headings):
        raise InputError(f"{table.name}: has {len(names)} rows but {len(headings)} columns.")
    if len(heading_of) == len(names):
        places = {heading: place for place, heading in enumerate(headings)}
        cells = cells[:, [places[heading_of[name]] for name in names]]
    return names, _mirrored(cells.to_numpy()), table.error


def _mirrored(values: Floats) -> Floats:
    """The whole matrix, where only one triangle was filled in."""
    if not np.isnan(values[0, -1] + values[-1, 0]):
        return values
    empty, above = np.isnan(values), np.triu(np.ones(values.shape, bool), 1)
    if not empty[above].all() and not empty.T[above].all():
        return values
    whole = np.where(empty, values.T, values)
    np.fill_diagonal(whole, np.nan_to_num(np.diag(values)))
    return whole
