"""Finds cell types whose whole timing programme is flatter, as after the loss of RIF1."""

from dataclasses import dataclass

import numpy as np

from epiarbor.data.normalization import correlations
from epiarbor.data.tracks import Tracks, cell_type_means
from epiarbor.io.signal.counts import FRACTIONS
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.naming import listed
from epiarbor.timing.replicates import cell_type_columns

_SAMPLED_BINS = 50_000
# Sorting and labelling alone leave sound log2 ratios with as little as 0.63 of another's spread.
FLAT = 0.6
# Sound profiles of any two cell types correlate by 0.7 or more.
_UNLIKE = 0.5


@dataclass(frozen=True)
class Flattening:
    """How each track spreads, beside the others on its scale."""

    spreads: Floats
    """Each track's standard deviation, as given."""
    shares: Floats
    """Its cell type's spread over the upper quartile of the cell types on its scale."""
    sizes: dict[str, float]
    """That share, for the tracks whose programme is flattened and must not be stretched."""
    notes: list[str]


def find_flattening(tracks: Tracks) -> Flattening:
    """A small spread is a flat programme in shares of S phase, or if the profile is lost too.

    Another track that spreads little but follows the others may only be on another scale: that of
    early over late depends on the sort's gates and on the background.
    """
    values = tracks.values[tracks.sampled_rows(_SAMPLED_BINS)]
    counts = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    spreads = np.sqrt(np.nansum((values - np.nansum(values, axis=0) / counts) ** 2, 0) / counts)
    signs = np.where((values < 0).any(axis=0), "signed", "positive")
    # A standardised track says nothing of its spread.
    signs[np.abs(spreads - 1) < 0.02] = "unit"
    scales = np.array([made or sign for made, sign in zip(tracks.made_from, signs, strict=True)])
    sizes: dict[str, float] = {}
    shares, notes, doubtful = np.ones(len(spreads)), [], []
    for scale in np.unique(scales):
        on_scale = np.flatnonzero((scales == scale) & (spreads > 0))
        members = {
            name: own
            for name, columns in cell_type_columns(tracks).items()
            if (own := np.intersect1d(columns, on_scale).tolist())
        }
        if len(members) < 2:
            continue
        of_types = cell_type_means(spreads[None], members)[0]
        of_types /= np.quantile(of_types, 0.75, method="higher")
        is_flat = of_types < FLAT
        likeness = correlations(cell_type_means(values, members))[:, ~is_flat]
        for (name, own), share, row in zip(members.items(), of_types, likeness, strict=True):
            shares[own], nearest = share, np.abs(row).max()
            if share >= FLAT:
                continue
            if scale == FRACTIONS or nearest < _UNLIKE:
                sizes |= {tracks.names[column]: float(share) for column in own}
                notes.append(_flattened(tracks, name, share, nearest))
            else:
                doubtful.append(f"{name} ({share:.0%})")
    if doubtful:
        notes.append(
            f"As given, these spread less than the other tracks: {listed(doubtful)}. They follow "
            "the others, so they were taken to be on another scale, and stretched. If all are on "
            "one scale, and the programme is truly flatter, use --normalize none."
        )
    return Flattening(spreads, shares, sizes, notes)


def _flattened(tracks: Tracks, cell_type: str, share: float, likeness: float) -> str:
    note = (
        f"{cell_type} has a flattened timing programme: it spreads {share:.0%} as far as the other "
        f"cell types, and correlates with them by {likeness:.2f} at most."
    )
    own = np.array(tracks.cell_types) == cell_type
    widths = tracks.median_twidths()
    if not np.isnan(widths[own]).all() and not np.isnan(widths[~own]).all():
        note += (
            f" Its median Twidth is {np.nanmedian(widths[own]):.2f} of S phase, against "
            f"{np.nanmedian(widths[~own]):.2f}."
        )
    return f"{note} It was not stretched. A failed sort of S phase would look the same."
