"""Finds the tracks in a long table, which lists each bin once for each of them."""

from collections.abc import Callable, Sequence

import polars as pl

from epiarbor.io.long_keys import measured, sample_keys, sample_name
from epiarbor.runtime.errors import InputError

_PLACE = ("chrom", "start", "end")
# A lifted-over track has a few bins twice. They are averaged.
_MOST_STRAY_SHARE = 0.1
_MOST_CELLS = 1_000_000_000
_LEAST_ROWS_OF_A_SWEEP = 10

_Clash = Callable[[Sequence[str]], pl.Expr]
"""Marks, among sorted rows, those that share bases with an earlier row of the same keys."""


def track_keys(rows: pl.DataFrame, candidates: Sequence[str]) -> tuple[str, ...]:
    """The columns that say to which track each row belongs; none if the rows are one track.

    They are confirmed if many rows share their bases with others, but few with their own track's.
    """
    rows = rows.sort(_PLACE)
    if (clash := _common_clash(rows)) is None:
        return ()
    return sample_keys(rows, candidates, _depth(rows), lambda keys: _part(keys, rows, clash))


def widened(
    rows: pl.DataFrame, keys: Sequence[str], values: Sequence[str], name: str
) -> tuple[pl.DataFrame, list[str]]:
    """The coordinates and a column a track, as they first appear; and each one's old column."""
    rows = rows.select(*_PLACE, *values, track=sample_name(keys))
    values = measured(rows, "track", values)
    wide = rows.select(_PLACE).unique().sort(_PLACE)
    tracks = rows.partition_by("track", as_dict=True, include_key=False)
    if wide.height * len(tracks) * len(values) > _MOST_CELLS:
        raise InputError(f"{name}: its tracks make over {_MOST_CELLS:,} values, the limit.")
    columns = []
    for (label,), own in tracks.items():
        means = own.unique(maintain_order=True).group_by(_PLACE).agg(pl.col(values).mean())
        aligned = wide.join(means, _PLACE, "left", maintain_order="left")
        for each in values:
            heading = label if len(values) == 1 else f"{label}_{each.removeprefix('column ')}"
            columns.append(aligned[each].alias(f"column {heading}"))
    return wide.with_columns(columns), values * len(tracks)


def check_is_one_track(rows: pl.DataFrame, name: str) -> None:
    """Refuses rows that hold several tracks, with nothing to tell them apart."""
    # Files that were joined end to end each sweep a chromosome once.
    steps_back = (pl.col("start") <= pl.col("start").shift()).fill_null(False)
    rows = rows.unique(maintain_order=True).with_columns(sweep=steps_back.cum_sum().over("chrom"))
    rows = rows.sort(_PLACE)
    if (clash := _common_clash(rows)) is None:
        return
    has_long_sweeps = rows.n_unique(["chrom", "sweep"]) * _LEAST_ROWS_OF_A_SWEEP <= rows.height
    is_joined = has_long_sweeps and _part(["sweep"], rows, clash)
    # An array may have each probe several times.
    are_probes = (rows["end"] - rows["start"] <= 1).all()
    if is_joined or (clash is _repeats and not are_probes):
        chrom, start, end = rows.filter(clash(())).select(_PLACE).row(0)
        raise InputError(
            f"{name}: lists many bins twice or more with different values, as at "
            f"{chrom}:{start}-{end}, so it holds several tracks. Add a column that names each "
            "row's track, or give a file for each."
        )


def _repeats(keys: Sequence[str]) -> pl.Expr:
    return ~pl.struct(*_PLACE, *keys).is_first_distinct()


def _overlaps(keys: Sequence[str]) -> pl.Expr:
    reach = pl.col("end").cum_max().shift().over("chrom", *keys)
    # Neighbours that were counted from 1 may seem to share a base.
    return (pl.col("start") + 1 < reach).fill_null(False)


def _common_clash(rows: pl.DataFrame) -> _Clash | None:
    """How many rows share their bases, if they do: as the same bins, or else by overlap."""
    for clash in (_repeats, _overlaps):
        if rows.select(clash(()).sum()).item() > _MOST_STRAY_SHARE * rows.height:
            return clash
    return None


def _part(keys: Sequence[str], rows: pl.DataFrame, clash: _Clash) -> bool:
    """Whether nearly all the rows that clash differ in these keys."""
    before, after = rows.select(before=clash(()).sum(), after=clash(keys).sum()).row(0)
    return bool(after <= _MOST_STRAY_SHARE * before)


def _depth(rows: pl.DataFrame) -> int:
    """The most rows that share a base: those that have started, less those that have ended."""
    started, ended = (
        pl.col(edge).sort().search_sorted(pl.col("start"), "right") for edge in ("start", "end")
    )
    return int(rows.select((started - ended).over("chrom").max()).item())
