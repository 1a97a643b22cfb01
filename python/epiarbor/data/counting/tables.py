"""Makes `Counts` of a table of regions by samples."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from epiarbor.data.counting.kinds import interpreted
from epiarbor.data.counts import Counts
from epiarbor.data.matrix_values import ValueKind, is_whole
from epiarbor.io.counts.features import Features, features_named
from epiarbor.io.counts.tables import EXPECTED, CountTable
from epiarbor.io.groups import read_groups, sample_names
from epiarbor.io.sheets import chosen_rows, sample_table, samples_of_rows, without
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bools, Floats32
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_is_track = re.compile(r"(?i)\.(bw|bigwig)$").search
_is_per_base = re.compile(r"(?i)(\b|_)([rf]pkm|tpm)(\b|_)").search


def counts_in(
    found: CountTable,
    groups: TableLike | None,
    mark: str | None,
    drop: Sequence[str],
    stated: ValueKind | None,
    by_name: bool = False,
) -> Counts:
    """The counts of the samples that `groups` names, or else of those that the values show."""
    name, headings = found.name, found.headings()
    samples, places, notes = _samples(found, groups, mark, drop, stated)
    if by_name:
        order = samples["sample"].arg_sort()
        samples, places = samples[order], [places[row] for row in order]
    array, features, reading = found.read(places)
    rows = array.shape[1]
    unused = set() if found.long else set(found.columns.numeric).difference(places)
    if others := listed(headings[at] for at in unused if headings[at]):
        reading += f"; no samples: {others}"

    # deepTools writes nan where a track has no record. Read from the track itself, that is 0.
    are_of_tracks = all(_is_track(headings[at]) for at in places) or (
        headings[:3] == ["chr", "start", "end"] and any("nan" in row for row in found.rows)
    )
    with ledger.paused() as steps:
        array, features = _of_regions(array, features, name, notes)
        array, features = _with_gaps(array, features, name, samples, notes, are_of_tracks)
    are_means = are_of_tracks or all(_is_per_base(headings[at]) for at in places)
    values, said = interpreted(array, features.regions, name, stated, are_means)
    ledger.read_as(name, f"table with {reading}", rows, values.kind)
    ledger.add(steps)
    return Counts(samples, values, features.regions, features.ids, name, notes=(*notes, *said))


def _samples(
    found: CountTable,
    groups: TableLike | None,
    mark: str | None,
    drop: Sequence[str],
    stated: ValueKind | None,
) -> tuple[pl.DataFrame, list[int], list[str]]:
    """The table of samples, the place of each among the headings, and notes on the others."""
    headings = found.headings()
    data = [headings[at] for at in found.samples]
    names = sample_names(data)
    if groups is not None:
        named = read_groups(groups, mark, drop)
        without([*names, *named.left_out, *headings], drop)
        samples, places = named.among(headings, sample_names(headings), found.name)
        kept = [heading for heading, name in zip(data, names, strict=True) if name not in drop]
        return samples, places, named.unlisted(kept)
    if not names:
        raise InputError(f"{found.name}: has no column of counts. Expected {EXPECTED}.")
    notes = []
    if found.long is None:
        found.columns.refuse_doubts(found.name, names, drop, on_one_scale=stated is None)
        if unknown := found.columns.unexplained:
            notes.append(
                f"Columns of {found.name} that are unlike the samples, and were left out: "
                f"{listed(unknown)}. --groups names the samples."
            )
    samples = _described(found, names)
    without([*names, *found.columns.left_out], drop)
    rows = chosen_rows(samples, mark, drop, found.name)
    return samples[rows], [found.samples[row] for row in rows], notes


def _described(found: CountTable, names: list[str]) -> pl.DataFrame:
    """A long table's other columns may describe its samples."""
    if found.long is None or found.long.samples.n_unique() != len(names):
        return sample_table(names)
    table = found.table
    taken = {*found.columns.data, *(found.coordinates or ())}
    headed = enumerate(table.header or ())
    columns = {name: Column(at) for at, name in headed if name and at not in taken}
    labels = table.read({"sample": Column(0)} | columns)
    return samples_of_rows(labels.with_columns(sample=found.long.samples))


def _of_regions(
    array: Floats32, features: Features, name: str, notes: list[str]
) -> tuple[Floats32, Features]:
    """Without the rows that are no regions."""
    if features.ids is not None:
        # htseq-count ends its table with the reads that it did not count, such as `__no_feature`.
        is_total = features.ids.str.starts_with("__").to_numpy()
        array, features = _where(array, features, ~is_total, name, "without htseq-count's totals")
        if is_total.any() and features.ids is not None:
            features = features_named(features.ids)
    if features.regions is not None:
        is_empty = (features.regions["end"] == features.regions["start"]).to_numpy()
        if is_empty.any():
            notes.append(f"{is_empty.sum():,} regions have a length of zero and were left out.")
        array, features = _where(array, features, ~is_empty, name, "of a length above zero")
    return array, features


def _with_gaps(
    array: Floats32,
    features: Features,
    name: str,
    samples: pl.DataFrame,
    notes: list[str],
    are_zeros: bool,
) -> tuple[Floats32, Features]:
    """With NaN for each missing number, and without the regions in which most are missing."""
    gaps, most = np.zeros(array.shape[1], np.int32), (0, "")
    for sample, row in zip(samples["sample"], array, strict=True):
        if (is_gap := ~np.isfinite(row)).any():
            row[is_gap] = np.nan
            gaps += is_gap
            most = max(most, (int(is_gap.sum()), sample))
    if not gaps.any():
        return array, features
    if are_zeros and np.nanmin(array, initial=0) >= 0:
        notes.append(f"{gaps.sum():,} means are nan, where a track has no record, and count as 0.")
        return np.nan_to_num(array, copy=False), features
    if 2 * most[0] > len(gaps):
        raise InputError(
            f"{name}: {most[1]} lacks {most[0]:,} of {len(gaps):,} numbers. Write 0 where there "
            f"are no reads, or use --drop {most[1]}."
        )
    # A matrix of calls has no way to say that one is missing.
    are_calls = np.nanmin(array) >= 0 and np.nanmax(array) <= 1 and is_whole(array)
    keep = gaps == 0 if are_calls else 2 * gaps < len(array)
    if not keep.all():
        lack = "a call" if are_calls else "half of their numbers"
        notes.append(f"{(~keep).sum():,} regions lack {lack} and were left out.")
    if kept := gaps[keep].sum():
        notes.append(f"{kept:,} numbers are missing. Their regions count for the other samples.")
    return _where(array, features, keep, name, "with enough numbers")


def _where(
    array: Floats32, features: Features, keep: Bools, name: str, step: str
) -> tuple[Floats32, Features]:
    if keep.all():
        return array, features
    if not keep.any():
        raise InputError(f"{name}: has no row {step}.")
    ledger.kept(name, step, int(keep.sum()))
    return array.compress(keep, axis=1), features.where(keep)
