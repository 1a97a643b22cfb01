"""Which tracks are replicates, and how much replicates differ."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from epiarbor.data.normalization import correlations
from epiarbor.data.tracks import Tracks
from epiarbor.data.verdicts import library_of
from epiarbor.runtime.arrays import Floats, Ints

_SAMPLED_BINS = 10_000
# Cell types differ in domains of 400 to 800 kb (Hiratani et al. 2008), so what changes within half
# of the smallest is mostly noise.
_WITHIN_DOMAIN_WINDOWS = 4


@dataclass(frozen=True)
class Noise:
    """The error of one track in one bin."""

    sd: float
    """Its standard deviation, pooled over the cell types."""
    from_replicates: bool
    """Otherwise it is a guess from the differences between cell types."""

    def limit(self, among: int = 1) -> float:
        """In 95% of the bins, this many pairs of replicates all differ by less (Sidak 1967)."""
        return NormalDist().inv_cdf((1 + 0.95 ** (1 / among)) / 2) * 2**0.5 * self.sd


def cell_type_columns(tracks: Tracks) -> dict[str, list[int]]:
    """The columns of each cell type's tracks, both in order of name."""
    members: dict[str, list[int]] = {}
    for column in np.argsort(tracks.names).tolist():
        members.setdefault(tracks.cell_types[column], []).append(column)
    return dict(sorted(members.items()))


def library_columns(tracks: Tracks) -> dict[str, list[int]]:
    """The same, with only the first of the lanes of one library."""
    libraries = library_of(tracks.samples)
    return {
        cell_type: sorted({libraries[at]: at for at in columns[::-1]}.values(), key=columns.index)
        for cell_type, columns in cell_type_columns(tracks).items()
    }


def replicate_halves(tracks: Tracks) -> tuple[list[int], list[int]]:
    """The columns of two halves of the study: the first and the second replicates.

    Further replicates are dealt out in turn. A cell type with one track is in neither half.
    """
    replicated = [each for each in library_columns(tracks).values() if len(each) > 1]
    first = [column for columns in replicated for column in columns[::2]]
    second = [column for columns in replicated for column in columns[1::2]]
    return first, second


def replicate_noise(tracks: Tracks) -> Noise:
    """The noise of tracks that are on one scale: from replicates if there are any.

    Without them, each track is held against its nearest other, and the noise is how much their
    difference changes over four windows, which are 200 kb in mammals.
    A lone track has none that can be told.
    """
    rows = tracks.sampled_rows(_SAMPLED_BINS)
    variances = []
    for columns in library_columns(tracks).values():
        block = tracks.values[rows[:, None], columns]
        if len(block := block[(~np.isnan(block)).sum(axis=1) > 1]):
            counts = (~np.isnan(block)).sum(axis=1)
            variances.append(np.average(np.nanvar(block, axis=1, ddof=1), weights=counts))
    if variances:
        return Noise(float(np.sqrt(np.mean(variances))), from_replicates=True)
    changes = short_range_changes(tracks, rows, _WITHIN_DOMAIN_WINDOWS * tracks.window)
    # Each change holds four errors: of two tracks, in two bins.
    variances = [np.nanmean(each**2) / 4 for each in changes.T if not np.isnan(each).all()]
    return Noise(float(np.sqrt(np.median(variances))) if variances else 0.0, from_replicates=False)


def short_range_changes(tracks: Tracks, rows: Ints, bases: int) -> Floats:
    """How each track's difference from its nearest other changes, this far on from each row."""
    likeness = correlations(tracks.values[tracks.sampled_rows(_SAMPLED_BINS)])
    np.fill_diagonal(likeness, -np.inf)
    steps = tracks.values_ahead(rows, max(1, bases // tracks.bin_size)) - tracks.values[rows]
    return np.asarray(steps - steps[:, likeness.argmax(axis=1)])
