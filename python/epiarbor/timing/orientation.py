"""Which way up tracks are: by each other and, in human and mouse, by the density of genes."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from epiarbor.data.normalization import OPPOSED_CORRELATION, opposed_tracks
from epiarbor.data.tracks import Tracks
from epiarbor.genome.chromosomes import codes_in
from epiarbor.runtime.arrays import Bools, Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

# On less, a few domains decide a mean.
_LEAST_BP = 100_000_000
_FRACTIONS_CURE = (
    "List each sample's fractions in a sheet, or in the table of --groups, with a column "
    "`fraction` that counts from 1, the earliest; they then become one timing track. To fit the "
    "columns as they are, use --normalize none."
)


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


def refuse_fractions(likeness: Floats, is_candidate: Bools) -> None:
    """Reversed profiles form two camps. Fractions also have members that lie between them."""
    among = likeness[np.ix_(is_candidate, is_candidate)]
    is_linked = (np.abs(among) > 0.4).any(axis=1)
    among = among[np.ix_(is_linked, is_linked)]
    if (among < 2 * OPPOSED_CORRELATION).any() and (np.abs(among) < 0.2).any():
        raise InputError(
            "the tracks look like S-phase fractions, not timing profiles: none is negative, and "
            f"their correlations run from {np.nanmax(among):.2f} through 0 to "
            f"{np.nanmin(among):.2f}. {_FRACTIONS_CURE}"
        )


def check_orientation(
    tracks: Tracks,
    rows: Ints,
    likeness: Floats,
    is_typical: Bools,
    flip: Collection[str],
    keep: Collection[str],
    species: str | None,
) -> None:
    """Refuses the typical tracks that are reversed, given their correlations after flipping."""
    names = np.array(tracks.names)[is_typical]
    if not len(names):
        return
    among = np.nan_to_num(likeness[np.ix_(is_typical, is_typical)])
    is_opposed, cause = opposed_tracks(names.tolist(), among), "runs against the other tracks"
    signs = np.where(np.isin(names, list(flip)), -1, 1)
    is_upside_down = signs * _gene_dense_lead(tracks, rows, species)[is_typical] < -0.5
    # The smaller camp is taken for the reversed one, unless the genome says otherwise.
    if is_upside_down[~is_opposed].mean() > 0.5:
        is_opposed = ~is_opposed
        cause = "is late on the gene-dense chromosomes, which replicate early"
    if not (wrong := [name for name in names[is_opposed].tolist() if name not in keep]):
        return
    sentences = [f"{'each of ' if len(wrong) > 1 else ''}{listed(wrong)} {cause}."]
    if not (tracks.values[rows] < 0).any() and not any(tracks.made_from):
        sentences.append(f"Are these S-phase fractions? {_FRACTIONS_CURE} If they are profiles:")
    if flips := " ".join(f"--flip {name}" for name in wrong if name not in flip):
        sentences.append(f"Reverse what is late over early, with {flips}.")
    if needless := [name for name in wrong if name in flip]:
        sentences.append(f"Do not flip {listed(needless)}.")
    if len(wrong) == len(names):
        sentences.append("A mutant that has lost its programme can look so; do not flip that.")
    raise InputError(" ".join([*sentences, "To take a track as it is, use --keep SAMPLE."]))


def _gene_dense_lead(tracks: Tracks, rows: Ints, species: str | None) -> Floats:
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
