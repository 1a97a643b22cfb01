"""Makes `Counts` of a table of regions by samples."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import ValueKind, Values, is_whole, kind_of
from epiarbor.io.counts.features import features_named
from epiarbor.io.counts.tables import CountTable, read_count_table
from epiarbor.io.groups import read_groups
from epiarbor.io.sheets import sample_table, without
from epiarbor.io.tables.reader import Table, TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_is_track = re.compile(r"(?i)\.(bw|bigwig)$").search


def counts_in(
    table: Table,
    groups: TableLike | None,
    mark: str | None,
    drop: Sequence[str],
    stated: ValueKind | None,
) -> Counts:
    """The counts of a table, with the cell types that `groups` gives its samples."""
    found = read_count_table(table)
    samples, notes = sample_table(found.names), []
    if groups is not None:
        named = read_groups(groups, mark, drop)
        samples, places = named.among(found.headings, table.name)
        notes += named.unlisted(found.headings)
        found = replace(found, names=samples["sample"].to_list(), array=found.array[places])
    else:
        found = found.select(without(found.names, drop))
        samples = sample_table(found.names)
    rows = found.array.shape[1]
    found = _without_totals(found)
    is_finite = np.isfinite(found.array)
    keep = np.asarray(is_finite.all(axis=0))
    if 2 * keep.sum() < len(keep):
        gaps = (~is_finite).sum(axis=1)
        name = found.names[gaps.argmax()]
        raise InputError(
            f"{table.name}: most rows lack a number, and {name} lacks {gaps.max():,} of "
            f"{len(keep):,}. Write 0 where there are no reads, or use --drop {name}."
        )
    values = Values(found.array.compress(keep, axis=1), "counts")
    values = Values(values.array, stated or _kind(table, found, values))
    values.check(table.name)
    ledger.read_as(table.name, f"table with {found.reading}", rows, values.kind)
    if len(keep) < rows:
        ledger.kept(table.name, "without htseq-count's totals", len(keep))
    if not keep.all():
        ledger.kept(table.name, "with a number for each sample", int(keep.sum()))
        notes.append(f"{(~keep).sum():,} regions lack a number in some sample and were left out.")
    features = found.features.where(keep)
    return Counts(samples, values, features.regions, features.ids, table.name, notes=tuple(notes))


def _without_totals(found: CountTable) -> CountTable:
    """htseq-count ends its table with the reads that it did not count, such as `__no_feature`."""
    if found.features.ids is None:
        return found
    is_region = ~found.features.ids.str.starts_with("__").to_numpy()
    if is_region.all():
        return found
    ids = found.features.ids.filter(is_region)
    return replace(found, array=found.array[:, is_region], features=features_named(ids))


def _kind(table: Table, found: CountTable, values: Values) -> ValueKind:
    """What the numbers are. A stray column of fractions among counts is no sample."""
    strays = [
        name for name, row in zip(found.names, values.array, strict=True) if not is_whole(row)
    ]
    if strays and 2 * len(strays) < len(found.names) and values.array.max() > 1:
        raise InputError(
            f"{table.name}: most columns are whole counts, but not {listed(strays)}. If that is no "
            f"sample, use --drop {strays[0]}; else say what the numbers are with --values."
        )
    kind = kind_of(values.array)
    is_coverage = (
        kind != "binary" and values.array.min() >= 0 and all(map(_is_track, found.headings))
    )
    return "signal" if is_coverage else kind
