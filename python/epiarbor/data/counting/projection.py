"""Carries counts over to the regions of another matrix, such as a saved tree's."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.matrix_values import Values
from epiarbor.genome.chromosomes import codes_in
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.genome.overlaps import on_axis
from epiarbor.runtime.arrays import Bools, Floats, Floats32, Ints
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.data.counts import Counts


def values_on(counts: Counts, matrix: PeakMatrix, name: str) -> Values:
    """The values of `counts` in the regions of `matrix`, by coordinates or else by ids.

    A region that the counts lack takes the reads per base of those that overlap it, or nothing.
    """
    carried = _carried(counts, matrix, name)
    is_signed = counts.kind in ("logarithmic", "timing")
    nothing = np.nanmin(counts.to_numpy(), axis=1, keepdims=True) if is_signed else np.float32(0)
    is_uncounted = np.isnan(carried).all(axis=0)
    return Values(np.where(is_uncounted, nothing, carried), counts.kind)


def measured_regions(counts: Counts, matrix: PeakMatrix, name: str) -> Bools:
    """Which regions of `matrix` equal or overlap one of the counts'."""
    has_number = np.fmax.reduce(counts.to_numpy(), keepdims=True)
    merged = replace(counts, values=Values(has_number, counts.kind))
    return np.asarray(~np.isnan(_carried(merged, matrix, name)[0]))


def _carried(counts: Counts, matrix: PeakMatrix, name: str) -> Floats32:
    """NaN where the counts have no such region."""
    regions, array = matrix.regions, counts.to_numpy()
    if regions is not None and counts.regions is not None:
        check_one_genome([Extent.of(regions, name), Extent.of(counts.regions, counts.name)])
        carried = _by_coordinates(counts, counts.regions, regions, matrix.chromosomes)
    elif matrix.ids is not None and counts.ids is not None:
        carried = _taken(array, _places(counts.ids.to_frame("id"), matrix.ids.to_frame("id")))
    else:
        raise InputError(
            f"{counts.name}: its regions cannot be matched to those of {name}. Both need "
            "coordinates, or both need ids."
        )
    if np.isnan(carried).all():
        raise InputError(f"{counts.name}: has no region in common with {name}.")
    return carried


def _places(own: pl.DataFrame, wanted: pl.DataFrame) -> Ints:
    """The row of `own` that equals each row of `wanted`, or -1."""
    numbered = own.with_row_index("row").unique(own.columns, keep="first")
    joined = wanted.join(numbered, on=own.columns, how="left", maintain_order="left")
    return joined["row"].cast(pl.Int64).fill_null(-1).to_numpy()


def _taken(array: Floats32, places: Ints) -> Floats32:
    return np.where(places >= 0, array[:, places], np.float32(np.nan))


def _by_coordinates(
    counts: Counts, own: pl.DataFrame, wanted: pl.DataFrame, chromosomes: tuple[str, ...]
) -> Floats32:
    names = own["chrom"].unique()
    shared = names.filter(np.array(codes_in(chromosomes, names)) >= 0)
    is_shared = own["chrom"].is_in(shared.to_list()).to_numpy()
    array = counts.to_numpy()[:, is_shared]
    starts, ends = on_axis(own.filter(is_shared), chromosomes)
    firsts, lasts = on_axis(wanted, chromosomes)
    spans = pl.DataFrame({"start": starts, "end": ends})
    places = _places(spans, pl.DataFrame({"start": firsts, "end": lasts}))
    carried, others = _taken(array, places), np.flatnonzero(places < 0)
    if not len(others):
        return carried
    overlaps = _Overlaps(starts, ends, firsts[others], lasts[others])
    bases = overlaps.sums(np.ones(len(starts)))
    covered = bases > 0.5
    adds_up = counts.kind in ("counts", "normalised")
    for row, values in zip(carried, array, strict=True):
        per_base = values / np.maximum(ends - starts, 1) if adds_up else values.astype(np.float64)
        is_missing = np.isnan(per_base)
        means = overlaps.sums(np.nan_to_num(per_base))[covered] / bases[covered]
        if is_missing.any():
            means[overlaps.sums(is_missing.astype(float))[covered] > 0.5] = np.nan
        if adds_up:
            means *= (lasts - firsts)[others[covered]]
        # Running sums leave a trace of rounding where the answer is zero.
        row[others[covered]] = means.round(3)
    return carried


class _Overlaps:
    """Sums, for each region, the values of intervals times the bases that they share with it."""

    def __init__(self, starts: Ints, ends: Ints, firsts: Ints, lasts: Ints) -> None:
        edges, places = np.unique(
            np.concatenate([starts, ends, firsts, lasts]), return_inverse=True
        )
        cuts = np.cumsum([len(starts), len(ends), len(firsts)])
        self._starts, self._ends, self._firsts, self._lasts = np.split(places, cuts)
        self._edges = len(edges)
        is_inside = self._levels(np.ones(len(starts))) > 0.5
        self._lengths = np.diff(edges) * is_inside

    def sums(self, values: Floats) -> Floats:
        running: Floats = np.concatenate([[0], np.cumsum(self._levels(values) * self._lengths)])
        return running[self._lasts] - running[self._firsts]

    def _levels(self, values: Floats) -> Floats:
        """The sum of the intervals' values between each edge and the next."""
        opened = np.bincount(self._starts, values, self._edges)
        closed = np.bincount(self._ends, values, self._edges)
        return np.cumsum(opened - closed, dtype=np.float64)[:-1]
