"""Reads tracks as a command's options say."""

from epiarbor.commands.states.options import TrackOptions
from epiarbor.data.tracks import DEFAULT_BIN_SIZE, Tracks, read_columns, with_fractions_joined
from epiarbor.io.signal.tracks import TrackInputs
from epiarbor.runtime.errors import InputError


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
        bin_size or DEFAULT_BIN_SIZE,
        columns=options.columns,
        drop=options.drop,
        groups=options.groups,
        missing=missing,
    )
    return with_fractions_joined(tracks) if join_fractions else tracks
