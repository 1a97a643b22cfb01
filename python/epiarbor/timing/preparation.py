"""The one way from tracks as they were read to checked and normalised timing profiles."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from epiarbor.data.normalization import EARLY, Normalization, is_log_ratio, normalize
from epiarbor.data.tracks import Tracks
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.timing.bin_selection import Excluded, select_bins, species_of
from epiarbor.timing.cells import Cells, binary_tracks, without_single_cells
from epiarbor.timing.checks import check_tracks
from epiarbor.timing.flattening import Flattening, find_flattening
from epiarbor.timing.gaps import without_filled_gaps

_SAMPLED_BINS = 50_000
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
    cells: Cells = "refused",
    covariates: Sequence[str] = (),
) -> Tracks:
    """Takes filled gaps as missing, chooses the bins, checks each track, and normalises.

    `normalization` is True for a new one, or a stored one to apply. False takes the values as they
    are: it only chooses the bins. `cells` says what becomes of single cells.
    The result's `quality` describes each track as it was given.
    """
    for option, names in (("--flip", flip), ("--keep", keep)):
        if unknown := sorted(set(names) - set(tracks.names)):
            raise InputError(
                f"{option}: there is no track {unknown[0]!r}. The first is {tracks.names[0]!r}."
            )
    ledger.add(tracks.entries)
    if normalization is False:
        if cells == "halves" and 2 * binary_tracks(tracks).sum() > len(tracks.names):
            tracks = without_single_cells(tracks, keep, cells)
        tracks = _with_zeros_noted(select_bins(tracks, chromosomes, genome, exclude))
        return replace(tracks, quality=_as_given(tracks, find_flattening(tracks)))
    tracks = without_filled_gaps(without_single_cells(tracks, keep, cells))
    tracks.record("outside filled gaps")
    tracks = _with_zeros_noted(select_bins(tracks, chromosomes, genome, exclude))
    if isinstance(normalization, Normalization) and tracks.normalization is None:
        flip = set(flip).symmetric_difference(normalization.flipped)
    # Under a stored normalisation, the fit has settled which way up the tracks are.
    species = species_of(tracks, genome) if normalization is True else None
    flat = find_flattening(tracks)
    checked = check_tracks(tracks, flip, keep, species, flat.sizes, covariates)
    if checked.values is not tracks.values:
        flat = find_flattening(checked)
    assert checked.quality is not None
    quality = _as_given(checked, flat).join(checked.quality, "sample", maintain_order="left")
    tracks, flip = replace(checked, quality=quality), sorted(set(flip) & set(checked.names))
    if tracks.normalization is not None and not flip:
        return tracks
    given = tracks.names, tracks.values
    if isinstance(normalization, Normalization):
        values, how = replace(normalization, flipped=tuple(flip)).apply(*given, tracks.is_s_phase)
    else:
        values, normalization, how = normalize(*given, flip, flat.sizes, tracks.is_s_phase)
    notes = (*tracks.notes, *how, *flat.notes)
    return replace(tracks, values=values, normalization=normalization, notes=notes)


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


def _as_given(tracks: Tracks, flat: Flattening) -> pl.DataFrame:
    """Each track's standard deviation and, for a log ratio, its early and late shares."""
    values = tracks.values[tracks.sampled_rows(_SAMPLED_BINS)]
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    is_ratio = is_log_ratio(values)
    table = {
        "sample": tracks.names,
        "early_as_given": np.where(is_ratio, (values > EARLY).sum(axis=0) / counts, np.nan),
        "late_as_given": np.where(is_ratio, (values < -EARLY).sum(axis=0) / counts, np.nan),
        "sd_as_given": flat.spreads,
        "relative_spread": flat.shares,
    }
    if tracks.twidth is not None:
        table["twidth"] = tracks.median_twidths()
    return pl.DataFrame(table, nan_to_null=True)
