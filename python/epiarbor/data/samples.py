"""Finds samples by name, cell type, group or replicate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from epiarbor.runtime.errors import InputError


def rows_of(names: Sequence[str], wanted: Iterable[str]) -> list[int]:
    """Where each wanted sample stands in `names`."""
    rows = {name: row for row, name in enumerate(names)}
    try:
        return [rows[name] for name in wanted]
    except KeyError as absent:
        raise InputError(f"there is no sample {absent}. The first is {names[0]!r}.") from None


def samples_named(samples: pl.DataFrame, name: str, option: str) -> list[str]:
    """The libraries of a sample, or else of a cell type, or else of a group."""
    columns = ("sample", "cell_type", "group")
    for matches in (
        *(pl.col(column) == name for column in columns),
        *(pl.col(column).str.to_lowercase() == name.lower() for column in columns),
    ):
        if found := samples.filter(matches)["sample"].to_list():
            return found
    groups = samples["group"].drop_nulls().unique().sort().to_list()
    known = f"The groups are {', '.join(groups)}" if groups else f"One is {samples['sample'][0]}"
    raise InputError(f"{option}: {name!r} is not a sample, cell type or group. {known}.")


def first_replicates(samples: pl.DataFrame) -> list[str]:
    """Of each cell type, the sample with the lowest replicate number, or else the first name."""
    replicate = pl.col("replicate") if "replicate" in samples else pl.col("sample")
    number = (
        replicate.str.extract(r"(\d+)").cast(pl.Float64) if "replicate" in samples else replicate
    )
    ranked = samples.sort(number, replicate, "sample", nulls_last=True)
    chosen = set(ranked.unique("cell_type", keep="first")["sample"])
    return [name for name in samples["sample"] if name in chosen]
