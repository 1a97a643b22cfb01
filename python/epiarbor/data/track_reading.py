"""Reads files and frames into `Tracks`, in bins that suit the genome."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from epiarbor.data.fractions import has_fractions, joined_fractions
from epiarbor.data.smoothness import WIDEST_WINDOW, round_size, window_for
from epiarbor.data.tracks import TRIAL_BINS, Tracks, as_names
from epiarbor.io.counts.reads import MIN_MAPQ
from epiarbor.io.groups import Groups, read_groups
from epiarbor.io.signal.tracks import TrackChoice, TrackInputs, read_binned
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed
from epiarbor.runtime.parallel import located
from epiarbor.runtime.threads import limits_threads

_FINEST_TRIAL = 100


@limits_threads
def read_tracks(
    inputs: Tracks | TrackInputs,
    bin_size: int | None = None,
    *,
    columns: Iterable[str] | None = None,
    drop: Iterable[str] = (),
    groups: TableLike | Mapping[str, str] | None = None,
    missing: float | None = None,
    min_mapq: int = MIN_MAPQ,
    threads: int | None = None,
) -> Tracks:
    """Reads tracks and averages them in bins, on all chromosomes and on their own scales.

    Tracks with a `fraction` are S-phase fractions, and each sample's become one track: one minus
    S50, the share of S phase by which half of a bin's reads are made.

    Args:
        inputs: A sheet, files, a wide table or frame, or `{sample: file or frame}`, where a value
            may be a pair `(early, late)` of counts or BAM files.
        bin_size: The bases in a bin. By default it is about a tenth of a timing domain, but
            50,000 in mammals, and no finer than the data.
        columns: The columns of a table that are tracks; by default, all that are numeric.
        drop: Tracks to leave out.
        groups: A table of `sample` with `group` or `cell_type`, and perhaps `fraction`; or
            `{sample: group}`. Only the tracks that it lists are kept.
        missing: A value that the files use for no data.
        min_mapq: The least mapping quality of a read in a BAM file.
        threads: The most threads to use.

    Returns:
        The tracks, on the bins in which at least one has a value.

    Raises:
        InputError: If a file cannot be read, or a name matches no track.

    Examples:
        >>> ea.read_tracks("data/timing/six_fractions_chr22/samples.tsv").names
        ('NT', 'Aph')
    """
    tracks = read_columns(inputs, bin_size, columns, drop, groups, missing, min_mapq)
    return with_fractions_joined(tracks)


def read_columns(
    inputs: Tracks | TrackInputs,
    bin_size: int | None,
    columns: Iterable[str] | None,
    drop: Iterable[str],
    groups: TableLike | Mapping[str, str] | None,
    missing: float | None,
    min_mapq: int,
) -> Tracks:
    """As `read_tracks`, but the columns that `groups` calls fractions stay tracks of their own."""
    columns, drop = as_names(columns), as_names(drop)
    stated = None if groups is None else read_groups(groups, drop=drop)
    if isinstance(inputs, Tracks):
        if missing is not None:
            raise InputError("give `missing` when the tracks are first read, before binning.")
        return _labelled(_chosen(inputs, columns, drop), stated, columns)
    given = list(inputs) if isinstance(inputs, Iterator) else inputs
    choice = TrackChoice(columns, drop, stated, missing, min_mapq)

    def read(size: int) -> Tracks:
        with ledger.paused() as entries:
            found = read_binned(given, size, choice)
            tracks = Tracks(
                *(found.samples, found.bins, found.values, int(size)),
                *(found.extents, found.notes),
                chromosome_lengths=found.lengths,
            )
            tracks.record("with a value")
        tracks = with_fractions_joined(replace(tracks, entries=tuple(entries)))
        return _labelled(tracks, stated, columns)

    tracks = _at_own_scale(read) if bin_size is None else read(bin_size)
    ledger.add(tracks.entries)
    return tracks


def _labelled(tracks: Tracks, stated: Groups | None, columns: list[str]) -> Tracks:
    """The tracks that `--groups` names, with its columns."""
    if stated is None:
        return tracks
    if columns:
        stated = stated.only(tracks.names)
    samples, kept = stated.label(tracks.samples, "the input")
    notes = (*tracks.notes, *stated.unlisted(tracks.names))
    entries = (*tracks.entries, *stated.entries)
    if len(kept) < len(tracks.names):
        tracks = tracks.on_columns(kept).where_measured()
    return replace(tracks, samples=samples, entries=entries, notes=notes)


def _at_own_scale(read: Callable[[int], Tracks]) -> Tracks:
    """Reads at the bin of mammals, and again if that hides the domains or cuts the data's bins."""

    def length(tracks: Tracks) -> float | None:
        return with_fractions_joined(tracks).correlation_length

    usual = read(WIDEST_WINDOW)
    resolution = int(np.quantile([it.resolution for it in usual.extents], 0.5, method="lower"))
    if resolution >= WIDEST_WINDOW:
        # Far wider intervals are segments, and no grid.
        if resolution % WIDEST_WINDOW == 0 or resolution > 4 * WIDEST_WINDOW:
            return usual
    elif length(usual) is not None and window_for(length(usual)) == WIDEST_WINDOW:
        return usual
    opened = (each.input for each in usual.entries if isinstance(each, ledger.Opened))
    if not all(located(name).is_file() for name in opened):
        note = "Bins of 50,000 bp do not suit these data, but a pipe is read once. Give --bin."
        return replace(usual, notes=(*usual.notes, note))
    size = max(
        resolution, _FINEST_TRIAL, round_size(len(usual.values) * WIDEST_WINDOW / TRIAL_BINS)
    )
    trial = read(size)
    size = max(size, window_for(length(trial)))
    if size == WIDEST_WINDOW or length(trial) is None:
        return usual
    tracks = trial if size == trial.bin_size else read(size)
    note = f"The bins are {size:,} bp, to suit the data's grid and domains. --bin sets others."
    return replace(tracks, notes=(*tracks.notes, note))


def with_fractions_joined(tracks: Tracks) -> Tracks:
    """The tracks, with each sample's S-phase fractions as one."""
    if not has_fractions(tracks.samples):
        return tracks
    samples, values, widths, firsts = joined_fractions(tracks.samples, tracks.values)
    joined = listed(set(samples["sample"]) - set(tracks.names))
    note = (
        "S-phase fractions were turned into timing, as one minus S50, in the bins with over a "
        f"quarter of the usual coverage: {joined}."
    )
    twidth = None
    if len(wide := np.flatnonzero(~np.isnan(widths).all(axis=0))):
        twidth = Tracks(samples[wide], tracks.bins, widths[:, wide], tracks.bin_size)
    return replace(
        tracks.on_columns(firsts),
        samples=samples,
        values=values,
        notes=(*tracks.notes, note),
        methods=(*tracks.methods, note),
        twidth=twidth,
    ).where_measured()


def _chosen(tracks: Tracks, columns: list[str], drop: list[str]) -> Tracks:
    if not columns and not drop:
        return tracks
    for name in columns + drop:
        if name not in tracks.names:
            raise InputError(f"there is no track {name!r}. The first is {tracks.names[0]!r}.")
    kept = [tracks.names.index(name) for name in columns or tracks.names if name not in drop]
    if not kept:
        raise InputError("--drop leaves no track.")
    return tracks.on_columns(kept).where_measured()
