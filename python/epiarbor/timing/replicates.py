"""Which tracks are replicates, and how much replicates differ."""

from dataclasses import dataclass

import numpy as np

from epiarbor.data.normalization import correlations
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Floats

_SAMPLED_BINS = 10_000
# Cell types differ in domains of 400 to 800 kb (Hiratani et al. 2008), so what changes within half
# of the smallest is mostly noise.
_WITHIN_DOMAIN_WINDOWS = 4
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class Noise:
    """The error of one track in one bin."""

    sd: float
    """Its standard deviation, pooled over the cell types."""
    from_replicates: bool
    """Otherwise it is a guess from the differences between cell types."""

    @property
    def limit(self) -> float:
        """Two replicates differ by less than this in 95% of the bins."""
        return float(_NORMAL_95 * np.sqrt(2) * self.sd)


def cell_type_columns(tracks: Tracks) -> dict[str, list[int]]:
    """The columns of each cell type's tracks, both in order of name."""
    members: dict[str, list[int]] = {}
    for column in np.argsort(tracks.names).tolist():
        members.setdefault(tracks.cell_types[column], []).append(column)
    return dict(sorted(members.items()))


def replicate_halves(tracks: Tracks) -> tuple[list[int], list[int]]:
    """The columns of two halves of the study: the first and the second replicates.

    Further replicates are dealt out in turn. A cell type with one track is in neither half.
    """
    replicated = [each for each in cell_type_columns(tracks).values() if len(each) > 1]
    first = [column for columns in replicated for column in columns[::2]]
    second = [column for columns in replicated for column in columns[1::2]]
    return first, second


def replicate_residuals(tracks: Tracks) -> dict[str, Floats]:
    """For each cell type with replicates, bins by replicates of pure noise.

    A residual is a track less its cell type's mean, scaled to have the variance of one track's
    error. It keeps the noise's correlation along the genome. It is NaN in a bin with under two
    values.
    """
    residuals = {}
    for cell_type, columns in cell_type_columns(tracks).items():
        if len(columns) < 2:
            continue
        block = tracks.values[:, columns]
        counts = (~np.isnan(block)).sum(axis=1, keepdims=True)
        counts = np.where(counts > 1, counts, np.nan)
        centred = block - np.nansum(block, axis=1, keepdims=True) / counts
        residuals[cell_type] = centred * np.sqrt(counts / (counts - 1))
    return residuals


def replicate_noise(tracks: Tracks) -> Noise:
    """The noise of tracks that are on one scale: from replicates if there are any.

    Without them, each track is held against its nearest other, and the noise is how much their
    difference changes over 200 kb. A lone track has none that can be told.
    """
    rows = tracks.sampled_rows(_SAMPLED_BINS)
    variances = [
        np.nanmean(residuals**2)
        for residuals in replicate_residuals(tracks.on_rows(rows)).values()
        if not np.isnan(residuals).all()
    ]
    if variances:
        return Noise(float(np.sqrt(np.mean(variances))), from_replicates=True)
    values = tracks.values[rows]
    likeness = correlations(values)
    np.fill_diagonal(likeness, -np.inf)
    steps = (
        tracks.values_ahead(rows, max(1, _WITHIN_DOMAIN_WINDOWS * tracks.window // tracks.bin_size))
        - values
    )
    changes = steps - steps[:, likeness.argmax(axis=1)]
    # Each change holds four errors: of two tracks, in two bins.
    variances = [np.nanmean(each**2) / 4 for each in changes.T if not np.isnan(each).all()]
    return Noise(float(np.sqrt(np.median(variances))) if variances else 0.0, from_replicates=False)
