"""What a count matrix says of its regions: coordinates, or else names."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.io import layouts
from epiarbor.io.intervals import MAX_COORDINATE
from epiarbor.io.tables.layout import plain_name
from epiarbor.runtime.arrays import Bools

# chr1:100-200, chr1-100-200, chr1_100_200, and R's make.names of them: chr1.100.200.
LOCUS = r"^(.+)[:_.\-](\d[\d,]*)[:_.\-](\d[\d,]*)(?::[-+*])?$"
# Most names are of this form, which needs no backtracking and is several times as quick.
_PLAIN_LOCUS = r"^([0-9A-Za-z]+)[:_.\-]([0-9]+)[:_.\-]([0-9]+)$"
_FEWEST_PEAKS = 20
_NARROWEST_TYPICAL_REGION = 10
_FEWEST_STARTS = 1000


@dataclass(frozen=True, eq=False)
class Features:
    """The columns of a count matrix. It has coordinates or ids, or neither, but not both."""

    regions: pl.DataFrame | None = None
    ids: pl.Series | None = None

    def where(self, keep: Bools) -> Features:
        return Features(
            None if self.regions is None else self.regions.filter(keep),
            None if self.ids is None else self.ids.filter(keep),
        )

    def equals(self, other: Features) -> bool:
        if self.regions is not None and other.regions is not None:
            return self.regions.equals(other.regions)
        return self.ids is not None and other.ids is not None and self.ids.equals(other.ids)


def loci(names: pl.Series) -> pl.DataFrame:
    """The `chrom`, `start` and `end` that each name spells, or nulls."""
    parts = names.str.extract_groups(_PLAIN_LOCUS)
    is_other = parts.struct[0].is_null()
    if is_other.any():
        others = pl.select(pl.when(is_other).then(names)).to_series().str.extract_groups(LOCUS)
        parts = others.zip_with(is_other, parts)
    parts = parts.struct.rename_fields(["chrom", "start", "end"])
    numbers = pl.col("start", "end").str.replace_all(",", "", literal=True)
    return parts.struct.unnest().with_columns(numbers.cast(pl.Int64, strict=False))


def features_named(names: pl.Series) -> Features:
    """Coordinates if every name spells some, and else the names as ids.

    Names do not say whether they count from 0 or 1, so the numbers are taken as they stand.
    """
    names = names.cast(pl.String)
    if loci(names.head(1)).null_count()["end"][0]:
        return Features(ids=names.alias("id"))
    regions = loci(names)
    widths = regions["end"] - regions["start"]
    is_locus = (widths >= 0) & (regions["end"] < MAX_COORDINATE)
    # Ids such as peak_1_2 have the same look, but not the widths and the many starts of regions.
    has_starts = regions["start"].n_unique() > min(len(names) // 2, _FEWEST_STARTS)
    has_widths = (widths >= _NARROWEST_TYPICAL_REGION).sum() * 2 > len(names)
    is_confirmed = (has_widths and has_starts) or names.str.contains(":").all()
    if is_locus.fill_null(False).all() and is_confirmed:
        return Features(regions=regions)
    return Features(ids=names.alias("id"))


def strays_among_loci(names: pl.Series) -> Bools:
    """The names that spell no region, if most spell one: a row of totals, or genes among peaks."""
    is_locus: Bools = loci(names)["end"].is_not_null().to_numpy()
    if (
        2 * is_locus.sum() > len(names)
        and features_named(names.filter(is_locus)).regions is not None
    ):
        return ~is_locus
    return np.zeros(len(names), bool)


def described_features(var: pl.DataFrame) -> tuple[Features, Bools]:
    """The peaks of a matrix of cells, and which of its features they are.

    `var` has the features' names first. A multiome matrix also has genes, told by their type or by
    names that spell no coordinates. If no names do, the coordinates may be in other columns.
    """
    names = var.to_series()
    columns = {plain_name(column.name): column.cast(pl.String) for column in var}
    is_peak = np.ones(len(names), bool)
    for heading in ("featuretypes", "featuretype", "modality"):
        if heading in columns:
            is_typed = columns[heading].str.contains("(?i)^(peaks?|atac)$").fill_null(False)
            is_peak = is_typed.to_numpy() if is_typed.any() else is_peak
    features = features_named(names.filter(is_peak))
    if features.regions is not None:
        return features, is_peak
    # A few genes have names that read as coordinates, such as KRTAP9-2-1.
    widths = loci(names).select(pl.col("end") - pl.col("start")).to_series()
    is_locus = is_peak & (widths >= _NARROWEST_TYPICAL_REGION).fill_null(False).to_numpy()
    if is_locus.sum() > min(_FEWEST_PEAKS, len(names) // 2):
        placed = features_named(names.filter(is_locus))
        if placed.regions is not None:
            return placed, is_locus
    sides = [
        next((columns[name] for name in spellings if name in columns), None)
        for spellings in (layouts.CHROM_NAMES, layouts.START_NAMES, layouts.END_NAMES)
    ]
    chrom, start, end = sides
    if chrom is None or start is None or end is None:
        return features, is_peak
    placed = features_named((chrom + ":" + start + "-" + end).filter(is_peak))
    return (features if placed.regions is None else placed), is_peak
