"""Reads, checks and normalises timing tracks as a command's options say."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from epiarbor.commands.options import Options
from epiarbor.commands.shared.saved_states import is_states, open_states
from epiarbor.commands.shared.track_options import PreparationOptions, TrackOptions
from epiarbor.data.track_reading import read_columns, with_fractions_joined
from epiarbor.data.tracks import Tracks
from epiarbor.io.folder import Summary
from epiarbor.io.signal.tracks import TrackInputs
from epiarbor.report.folders import new_summary
from epiarbor.runtime.errors import InputError
from epiarbor.timing.bin_selection import Excluded, read_excluded
from epiarbor.timing.cells import Cells
from epiarbor.timing.checks import findings_note
from epiarbor.timing.preparation import prepare_tracks
from epiarbor.timing.regions import region_rows
from epiarbor.timing.smoothing import smoothed

_SETTLED_BY_STATES = ("normalize", "flip", "keep", "missing")


def prepared_tracks(
    given: object,
    options: PreparationOptions,
    *,
    cells: Cells = "halves",
    covariates: Sequence[str] = (),
    excluded: Excluded | None = None,
) -> Tracks:
    """The tracks of a sheet, a table, files or a states result: checked, and on one scale.

    `excluded` is for a caller that has read `options.exclude` already.
    """
    if excluded is None and options.exclude is not None:
        excluded = read_excluded(options.exclude)
    chromosomes, is_normalized = options.chromosomes, options.normalize == "quantile"
    if is_states(given):
        if settled := [keyword for keyword in _SETTLED_BY_STATES if keyword in options.given]:
            flag = options.declared[settled[0]].flag
            raise InputError(f"{flag} was settled by `states`. Give the tracks to change it.")
        stored = open_states(given).replicates
        given, is_normalized = replace(stored, notes=findings_note(stored)), False
        chromosomes = chromosomes if "chromosomes" in options.given else "all"
    inputs = cast("Tracks | TrackInputs", given)
    # Only `states` can make something of fractions that are not joined.
    join = is_normalized or cells == "halves"
    # The tracks as they were read have no name here, so that their memory is freed on the way.
    tracks = prepare_tracks(
        read_given(inputs, options.bin_size, options, options.missing, join),
        chromosomes=chromosomes,
        genome=options.genome,
        exclude=excluded,
        normalization=is_normalized,
        flip=options.flip,
        keep=options.keep,
        cells=cells,
        covariates=covariates,
    )
    for region in options.regions:
        region_rows(tracks, region)  # A wrong one is refused before the work, not after it.
    return smoothed(tracks, options.smooth)


def tracks_summary(kind: str, options: Options, tracks: Tracks) -> Summary:
    """The summary of a result, as far as its tracks settle it."""
    recorded = options.recorded() | {"bin_size": tracks.bin_size}
    return new_summary(kind, recorded, options.seed) | {
        "unit": tracks.unit,
        "normalized": tracks.normalization is not None and not tracks.is_s_phase,
        "preparation": list(tracks.methods),
        "chromosome_lengths": dict(tracks.chromosome_lengths),
        "notes": list(tracks.notes),
    }


def read_given(
    given: Tracks | TrackInputs,
    bin_size: int | None,
    options: TrackOptions,
    missing: float | None,
    join_fractions: bool = True,
) -> Tracks:
    """Without `join_fractions`, columns that --groups calls fractions stay as they are."""
    if isinstance(given, Tracks) and bin_size not in (None, given.bin_size):
        raise InputError(
            f"the tracks are binned at {given.bin_size:,} bp. Read them with bin_size={bin_size}."
        )
    tracks = read_columns(
        given,
        bin_size,
        columns=options.columns,
        drop=options.drop,
        groups=options.groups,
        missing=missing,
        min_mapq=options.min_mapq,
    )
    return with_fractions_joined(tracks) if join_fractions else tracks
