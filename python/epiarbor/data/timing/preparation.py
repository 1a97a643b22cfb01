"""The one way from tracks as they were read to checked and normalised timing profiles."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.data.bin_selection import Excluded, select_bins, species_of
from epiarbor.data.normalization import EARLY, Normalization, is_log_ratio, normalize
from epiarbor.data.timing.checks import binary_tracks, check_tracks
from epiarbor.data.timing.gaps import without_filled_gaps
from epiarbor.data.tracks import Tracks
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_SAMPLED_BINS = 50_000
# A track is noted if it spreads this many times less than the upper quartile on its scale.
_FLATTER = 1.6
_NOTED_ZEROS = 0.005


def prepare_tracks(
    tracks: Tracks,
    *,
    chromosomes: str | Iterable[str] = "autosomes",
    genome: str | None = None,
    exclude: Excluded | None = None,
    normalization: Normalization | bool = True,
    flip: Collection[str] = (),
    keep: Collection[str] = (),
    pool_cells: bool = False,
) -> Tracks:
    """Takes filled gaps as missing, chooses the bins, checks each track, and normalises.

    `normalization` is True for a new one, or a stored one to apply. False takes the values as they
    are: it only chooses the bins. `pool_cells` averages the single cells of each cell type, which
    are otherwise refused. The result's `quality` describes each track as it was given.
    """
    for option, names in (("--flip", flip), ("--keep", keep)):
        if unknown := sorted(set(names) - set(tracks.names)):
            raise InputError(
                f"{option}: there is no track {unknown[0]!r}. The first is {tracks.names[0]!r}."
            )
    ledger.add(tracks.entries)
    if normalization is False:
        tracks = _with_zeros_noted(select_bins(tracks, chromosomes, genome, exclude))
        return replace(tracks, quality=_as_given(tracks))
    tracks = without_filled_gaps(without_single_cells(tracks, keep, pool_cells))
    tracks.record("outside filled gaps")
    tracks = _with_zeros_noted(select_bins(tracks, chromosomes, genome, exclude))
    if isinstance(normalization, Normalization) and tracks.normalization is None:
        flip = set(flip).symmetric_difference(normalization.flipped)
    # Under a stored normalisation, the fit has settled which way up the tracks are.
    species = species_of(tracks, genome) if normalization is True else None
    measures, notes = check_tracks(tracks, flip, keep, species)
    quality = _as_given(tracks).join(measures, "sample", maintain_order="left")
    if tracks.normalization is not None and not flip:
        return replace(tracks, quality=quality, notes=(*tracks.notes, *notes))
    if isinstance(normalization, Normalization):
        values, how = replace(normalization, flipped=tuple(flip)).apply(tracks.names, tracks.values)
    else:
        values, normalization, how = normalize(tracks.names, tracks.values, sorted(flip))
    notes = [*tracks.notes, *how, *notes, *_flattening(tracks, quality)]
    return replace(
        tracks, values=values, normalization=normalization, quality=quality, notes=tuple(notes)
    )


def without_single_cells(tracks: Tracks, keep: Collection[str], pool_cells: bool) -> Tracks:
    """Refuses binary tracks or, if asked, averages those of each cell type."""
    is_binary = binary_tracks(tracks) & ~np.isin(tracks.names, list(keep))
    if not is_binary.any():
        return tracks
    if pool_cells:
        # The pools are samples in their own right, to be checked and normalised as such.
        return without_single_cells(
            replace(tracks.merged(), merged_from={}, are_pools=True), keep, False
        )
    cells = listed(name for name, found in zip(tracks.names, is_binary, strict=True) if found)
    raise InputError(
        f"{cells}: binary calls, as of single cells, are not timing profiles. Average the cells of "
        "each kind: give them one cell_type in --groups, and add --merge-replicates, with "
        "--missing 0 if 0 means no data. To fit the columns as they are, use --normalize none."
    )


def _with_zeros_noted(tracks: Tracks) -> Tracks:
    values = tracks.values[tracks.sampled_rows(_SAMPLED_BINS)]
    share = float((np.nan_to_num(values) == 0).all(axis=1).mean())
    if share <= _NOTED_ZEROS:
        return tracks
    note = (
        f"{share:.1%} of the bins are exactly 0 in every track, and are likely to form a state of "
        "their own. If 0 means no data, use --missing 0."
    )
    return replace(tracks, notes=(*tracks.notes, note))


def _as_given(tracks: Tracks) -> pl.DataFrame:
    """Each track's standard deviation and, for a log ratio, its early and late shares."""
    values = tracks.values[tracks.sampled_rows(_SAMPLED_BINS)]
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    centred = values - np.nansum(values, axis=0) / counts
    is_ratio = is_log_ratio(values)
    table = {
        "sample": tracks.names,
        "early_as_given": np.where(is_ratio, (values > EARLY).sum(axis=0) / counts, np.nan),
        "late_as_given": np.where(is_ratio, (values < -EARLY).sum(axis=0) / counts, np.nan),
        "sd_as_given": np.sqrt(np.nansum(centred**2, axis=0) / counts),
    }
    return pl.DataFrame(table, nan_to_null=True)


def _flattening(tracks: Tracks, quality: pl.DataFrame) -> list[str]:
    """Quantile normalisation hides a flattened programme, as after the loss of RIF1."""
    spreads = quality["sd_as_given"].to_numpy()
    is_signed = (tracks.values[tracks.sampled_rows(_SAMPLED_BINS)] < 0).any(axis=0)
    flatter = []
    for on_one_scale in (np.flatnonzero(is_signed), np.flatnonzero(~is_signed)):
        if len(on_one_scale) > 1:
            shares = spreads[on_one_scale] / np.quantile(spreads[on_one_scale], 0.75)
            flatter += [
                f"{tracks.names[index]} ({share:.0%})"
                for index, share in zip(on_one_scale, shares, strict=True)
                if share < 1 / _FLATTER
            ]
    if not flatter:
        return []
    return [
        f"As given, these spread less than the other tracks: {listed(flatter)}. Normalisation "
        "makes all spreads alike. If the programme is truly flatter, and not on another scale, "
        "use --normalize none."
    ]
