"""Which way up a human or mouse track is: gene-dense chromosomes replicate early."""

from dataclasses import dataclass

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.genome.chromosomes import codes_in
from epiarbor.runtime.arrays import Bools, Floats, Ints

# On less, a few domains decide a mean.
_LEAST_BP = 100_000_000


@dataclass(frozen=True)
class _Extremes:
    """The autosomes with the most and the fewest genes for their length."""

    dense: tuple[str, ...]
    poor: tuple[str, ...]
    usual_lead: float
    """How much earlier the dense ones are in real tracks, in a track's standard deviations."""


_EXTREMES = {
    "human": _Extremes(("17", "19", "22"), ("4", "13", "18"), 1.0),
    "mouse": _Extremes(("7", "11", "17", "19"), ("1", "3", "12", "18"), 0.5),
}


def gene_dense_lead(tracks: Tracks, rows: Ints, species: str | None) -> Floats:
    """How much earlier each track is on the gene-dense chromosomes than on the gene-poor ones.

    It is a share of the usual lead: near 1 for timing, and near -1 for timing that is reversed.
    It is NaN where the species is unknown, or the sampled `rows` cover too little of either kind.
    """
    leads = np.full(len(tracks.names), np.nan)
    if species is None:
        return leads
    extremes = _EXTREMES[species]
    chromosomes = tracks.bins["chrom"].gather(rows)

    def is_on(names: tuple[str, ...]) -> Bools:
        codes = codes_in(tracks.chromosomes, names)
        return chromosomes.is_in([tracks.chromosomes[at] for at in codes if at >= 0]).to_numpy()

    is_dense, is_poor = is_on(extremes.dense), is_on(extremes.poor)
    bases_a_row = tracks.bin_size * len(tracks.values) / max(len(rows), 1)
    for index, values in enumerate(tracks.values[rows].T):
        is_present = ~np.isnan(values)
        dense, poor = values[is_dense & is_present], values[is_poor & is_present]
        if min(len(dense), len(poor)) * bases_a_row >= _LEAST_BP and np.nanstd(values) > 0:
            leads[index] = (dense.mean() - poor.mean()) / np.nanstd(values)
    return np.asarray(leads / extremes.usual_lead)
