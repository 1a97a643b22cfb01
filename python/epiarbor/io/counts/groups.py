"""Tables that give the samples of a count table their cell types."""

from collections.abc import Sequence

import polars as pl

from epiarbor.io.sheets import sample_table, tidied_labels
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, open_table
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_HEADINGS = {
    "sample": ("sample", "sampleid", "samplename", "library", "id", "name", ""),
    "cell_type": ("celltype", "tissue", "condition"),
    "group": ("group",),
    "replicate": ("replicate",),
}


def _is_header(names: Fields) -> bool:
    known = {name for headings in _HEADINGS.values() for name in headings if name}
    return any(name in known for name in names) and len(names) > 1


GROUPS = Shape("a header with the columns sample and cell_type", _is_header, short_rows=True)


def read_groups(
    groups: TableLike, names: Sequence[str], headings: Sequence[str], dropped: Sequence[str]
) -> tuple[pl.DataFrame, list[str]]:
    """The table of the named samples, and the names of those that it does not list."""
    table = open_table(groups, GROUPS, "the frame of groups")
    cells = _cells(table)
    ledger.read_as(table.name, "table of samples", cells.height)
    cells = cells.filter(~pl.col("sample").is_in(list(dropped)))
    rows = _rows_of(cells["sample"].to_list(), names, headings)
    unlisted = [name for name, row in zip(names, rows, strict=True) if row is None]
    unused = set(range(cells.height)).difference(rows)
    if cells.is_empty():
        raise InputError(f"{table.name}: lists no samples.")
    if unlisted and unused:
        raise InputError(
            f"{table.name}: does not list {listed(unlisted)} of the counts, and the counts lack "
            f"its {listed(cells['sample'][sorted(unused)])}. Make the names agree."
        )
    chosen = cells.drop("sample").select(pl.all().gather(pl.Series(rows, dtype=pl.UInt32)))
    return sample_table(names, **chosen.to_dict(as_series=False)), unlisted


def _cells(table: Table) -> pl.DataFrame:
    found = {name: table.find(*headings) for name, headings in _HEADINGS.items()}
    places = {name: place for name, place in found.items() if place is not None}
    if "sample" not in places and 0 not in places.values():
        places["sample"] = 0
    if "sample" not in places or not {"cell_type", "group"} & set(places):
        raise InputError(
            f"{table.name}: needs the columns sample, and cell_type or group, but has "
            f"{', '.join(table.header or ())}."
        )
    for place, heading in enumerate(table.header or ()):
        if heading and place not in places.values():
            places.setdefault(heading, place)
    cells = table.read(
        {name: Column(place, required=name == "sample") for name, place in places.items()}
    )
    repeated = cells["sample"].is_first_distinct().not_().arg_true()
    if len(repeated):
        raise table.error(repeated[0], f"duplicate sample {cells['sample'][repeated[0]]!r}.")
    return cells.with_columns(
        tidied_labels(cells[name]) for name in found if name != "sample" and name in cells
    )


def _rows_of(given: list[str], names: Sequence[str], headings: Sequence[str]) -> list[int | None]:
    """Each sample's row: by its name or heading, or else without the punctuation that R changes."""
    exact = {name: row for row, name in enumerate(given)}
    loose = {_loose(name): row for row, name in enumerate(given)}
    if len(loose) < len(given) or len(set(map(_loose, names))) < len(names):
        loose = {}
    return [
        exact.get(name, exact.get(heading, loose.get(_loose(name))))
        for name, heading in zip(names, headings, strict=True)
    ]


def _loose(name: str) -> str:
    plain = plain_name(name)
    # R puts an X before a name that starts with a digit.
    return plain[1:] if plain[:1] == "x" and plain[1:2].isdigit() else plain
