"""Whether each track is a timing profile of the cell type that it claims to be."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.data.normalization import OPPOSED_CORRELATION, correlations, opposed_tracks, ranked
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.arrays import Bools, Floats, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.timing.orientation import gene_dense_lead

_SAMPLED_BINS = 5_000
_LEAST_BINS = 30
# On less of the genome, sound tracks can be unlike each other: one domain may be all that varies.
_TELLING_WINDOWS = 600
# Every check asks the same: is a measure under half of what the study's best track reaches?
_HALF = 0.5
# Of one minus a correlation. Below it, tracks are too alike to tell labels by.
_TELLING_DISTANCE = 0.02

_FRACTIONS_CURE = (
    "List each sample's fractions in a sheet, or in the table of --groups, with a column "
    "`fraction` that counts from 1, the earliest; they then become one timing track. To fit the "
    "columns as they are, use --normalize none."
)


@dataclass(frozen=True)
class _Fault:
    sample: str
    cause: str
    cure: str = "--drop"


def check_tracks(
    tracks: Tracks,
    flip: Collection[str] = (),
    keep: Collection[str] = (),
    species: str | None = None,
    flattened: Collection[str] = (),
) -> tuple[pl.DataFrame, list[str]]:
    """Refuses all failed tracks at once, but for those in `keep`.

    Returns each track's `autocorrelation`, `agreement` with the other tracks and
    `replicate_agreement`, and notes. All are rank correlations, so scales do not matter.
    With a `species`, tracks are also held against the density of genes on its chromosomes.
    """
    rows = tracks.sampled_rows(_SAMPLED_BINS)
    # Bins without reads in any track would make all tracks look alike.
    rows = rows[np.nan_to_num(tracks.values[rows]).any(axis=1)]
    width = max(1, tracks.window // tracks.bin_size)
    means = _window_means(tracks, rows, 0, width)
    here, ahead = ranked(means), ranked(_window_means(tracks, rows, width, width))
    autocorrelation = np.array(
        [_known_correlations(np.c_[pair])[0, 1] for pair in zip(here.T, ahead.T, strict=True)]
    )
    likeness = _known_correlations(here)
    is_checked = ~np.isin(tracks.names, list(keep))
    is_positive = ~(tracks.values[rows] < 0).any(axis=0)
    is_telling = len(tracks.values) * tracks.bin_size >= _TELLING_WINDOWS * tracks.window
    if is_telling:
        _refuse_fractions(likeness, is_positive & is_checked)

    signs = np.where(np.isin(tracks.names, list(flip)), -1, 1)
    likeness *= np.outer(signs, signs)
    is_upside_down = signs * gene_dense_lead(tracks, rows, species) < -_HALF
    faults = list(_faults(tracks, autocorrelation, likeness, is_upside_down, is_telling))
    faults = [it for it in faults if not (it.sample in flattened and "unlike" in it.cause)]
    is_sound = ~np.isin(tracks.names, [fault.sample for fault in faults])
    if is_telling:
        faults += _mislabelled(tracks, np.where(is_sound, means * signs, np.nan))
    if refused := [fault for fault in faults if fault.sample not in keep]:
        may_be_fractions = bool(is_positive.all()) and any(
            each.cure == "--flip" for each in refused
        )
        raise InputError(_message(refused, flip, may_be_fractions))

    notes = [f"Kept as asked, although {fault.sample} {fault.cause}." for fault in faults]
    if (autocorrelation < _HALF).all() and tracks.bin_size <= tracks.window:
        notes.append(
            f"No track is as smooth as timing is (autocorrelation {autocorrelation.max():.2f} at "
            "best), so the tracks could not be checked against each other."
        )
    are_replicates = _are_replicates(tracks)
    quality = {
        "sample": tracks.names,
        "autocorrelation": autocorrelation,
        "agreement": _median_of_rows(likeness),
        "replicate_agreement": _median_of_rows(np.where(are_replicates, likeness, np.nan)),
    }
    return pl.DataFrame(quality, nan_to_null=True), notes


def _window_means(tracks: Tracks, rows: Ints, shift: int, width: int) -> Floats:
    """The mean of `width` bins, from `shift` bins past each row."""
    sums, counts = np.zeros((2, len(rows), len(tracks.names)))
    for offset in range(shift, shift + width, -(-width // 50)):
        values = tracks.values_ahead(rows, offset)
        sums += np.nan_to_num(values)
        counts += ~np.isnan(values)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def _known_correlations(values: Floats) -> Floats:
    """NaN on the diagonal, and for two columns that share too few rows."""
    present = (~np.isnan(values)).astype(np.float32)
    matrix = np.where(present.T @ present >= _LEAST_BINS, correlations(values), np.nan)
    np.fill_diagonal(matrix, np.nan)
    return matrix


def _median_of_rows(matrix: Floats) -> Floats:
    """The upper median, so that one bad partner of two does not count against a track."""
    counts = (~np.isnan(matrix)).sum(axis=1)
    return np.asarray(np.sort(matrix, axis=1)[np.arange(len(matrix)), counts // 2])


def _are_replicates(tracks: Tracks) -> Bools:
    codes = np.unique(tracks.cell_types, return_inverse=True)[1]
    return np.asarray(codes[:, None] == codes)


def _refuse_fractions(likeness: Floats, is_candidate: Bools) -> None:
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


def _faults(
    tracks: Tracks,
    autocorrelation: Floats,
    likeness: Floats,
    is_upside_down: Bools,
    is_telling: bool,
) -> Iterator[_Fault]:
    """Each track's first fault. A track that has failed is no yardstick for the others."""
    names, likeness = tracks.names, likeness.copy()

    def fault(index: int, cause: str, cure: str = "--drop") -> _Fault:
        likeness[index] = likeness[:, index] = np.nan
        return _Fault(names[index], cause, cure)

    is_constant = np.fmax.reduce(tracks.values) == np.fmin.reduce(tracks.values)
    is_constant &= len(tracks.values) >= _LEAST_BINS
    for index in np.flatnonzero(is_constant).tolist():
        yield fault(index, "is constant")
    smoothest = np.fmax.reduce(autocorrelation)
    is_timing_like = smoothest > _HALF
    is_noise = (autocorrelation < _HALF * smoothest) & ~is_constant & is_timing_like
    for index in np.flatnonzero(is_noise).tolist():
        measure = f"{autocorrelation[index]:.2f}, against {smoothest:.2f} at best"
        yield fault(index, f"is mostly noise (autocorrelation {measure})")

    is_opposed = np.asarray(opposed_tracks(names, np.nan_to_num(likeness)))
    # The smaller camp is taken for the reversed one, unless the genome says otherwise.
    is_larger_camp = ~(is_opposed | is_constant | is_noise)
    is_told_by_genes = 2 * is_upside_down[is_larger_camp].sum() > is_larger_camp.sum()
    if is_told_by_genes:
        is_opposed = is_larger_camp
    signs = np.where(is_opposed, -1, 1)
    likeness *= np.outer(signs, signs)
    agreement = _median_of_rows(likeness)
    best = np.fmax.reduce(agreement)
    can_tell = is_telling and (is_timing_like or best > _HALF)
    is_unlike = (agreement < _HALF * max(best, _HALF)) & can_tell
    for index in np.flatnonzero(is_unlike).tolist():
        measure = f"{signs[index] * agreement[index]:.2f}"
        yield fault(index, f"is unlike the other tracks (correlation {measure})")
    for index in np.flatnonzero((signs < 0) & ~is_unlike).tolist():
        if is_told_by_genes:
            cause = "is late on the gene-dense chromosomes, which replicate early"
        else:
            cause = f"runs against the other tracks (correlation {-agreement[index]:.2f})"
        yield _Fault(names[index], cause, "--flip")


def _mislabelled(tracks: Tracks, values: Floats) -> Iterator[_Fault]:
    """Tracks that lie twice as far from their nearest replicate as from another cell type.

    This goes by values, since the ranks on a chromosome that is early throughout are mostly noise.
    """
    are_replicates = _are_replicates(tracks)
    distances = np.nan_to_num(1 - _known_correlations(values), nan=np.inf)
    own = np.where(are_replicates, distances, np.inf).min(axis=1)
    foreign = np.where(are_replicates, np.inf, distances)
    for index in np.flatnonzero(np.isfinite(own)):
        nearest = int(foreign[index].argmin())
        distance = foreign[index, nearest]
        if distance < min(_HALF * own[index], own[index] - _TELLING_DISTANCE):
            yield _Fault(
                tracks.names[index],
                f"is labelled {tracks.cell_types[index]}, but is more like "
                f"{tracks.names[nearest]} (correlation {1 - distance:.2f}) than like its "
                f"replicates ({1 - own[index]:.2f})",
                "relabel",
            )


def _message(faults: Sequence[_Fault], flipped: Collection[str], may_be_fractions: bool) -> str:
    samples_of: dict[str, list[str]] = {}
    for fault in faults:
        samples_of.setdefault(fault.cause, []).append(fault.sample)
    causes = (
        f"{samples[0]} {cause}" if len(samples) == 1 else f"each of {listed(samples)} {cause}"
        for cause, samples in samples_of.items()
    )
    sentences = ["; ".join(causes) + "."]
    if dropping := " ".join(f"--drop {it.sample}" for it in faults if it.cure == "--drop"):
        sentences.append(f"Leave out what failed, with {dropping}.")
    if may_be_fractions:
        sentences.append(f"Are these S-phase fractions? {_FRACTIONS_CURE} If they are profiles:")
    reversed_tracks = [fault.sample for fault in faults if fault.cure == "--flip"]
    if flipping := " ".join(f"--flip {name}" for name in reversed_tracks if name not in flipped):
        sentences.append(f"Reverse what is late over early, with {flipping}.")
    if needless := [name for name in reversed_tracks if name in flipped]:
        sentences.append(f"Do not flip {listed(needless)}.")
    if mislabelled := [fault.sample for fault in faults if fault.cure == "relabel"]:
        sentences.append(
            f"Are labels swapped among {listed(mislabelled)}? Correct them, or --drop the tracks."
        )
    sentences.append("To take a track as it is, use --keep SAMPLE.")
    return " ".join(sentences)
