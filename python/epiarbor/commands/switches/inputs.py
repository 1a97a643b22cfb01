"""The tracks that `switches` compares, from files or from a states result."""

from dataclasses import replace
from typing import cast

from epiarbor.commands.shared.saved_states import is_states, open_states
from epiarbor.commands.states.reading import read_given
from epiarbor.commands.switches.options import SwitchesOptions
from epiarbor.data.bin_selection import read_excluded
from epiarbor.data.timing.checks import binary_tracks
from epiarbor.data.timing.preparation import prepare_tracks
from epiarbor.data.timing.replicates import cell_type_columns
from epiarbor.data.timing.smoothing import smoothed
from epiarbor.data.tracks import Tracks
from epiarbor.io.sheets import sample_table
from epiarbor.io.signal.tracks import TrackInputs
from epiarbor.runtime.errors import InputError

_SETTLED_BY_STATES = ("normalize", "flip", "keep", "missing")


def prepared_tracks(options: SwitchesOptions) -> Tracks:
    """The tracks on one scale. Those of a states result are so already."""
    excluded = None if options.exclude is None else read_excluded(options.exclude)
    states = open_states(options.tracks) if is_states(options.tracks) else None
    if states is None:
        given = cast("Tracks | TrackInputs", options.tracks)
        tracks = read_given(given, options.bin_size, options, options.missing)
        if binary_tracks(tracks).mean() > 0.5:
            tracks = _in_halves(tracks)
        chromosomes = options.chromosomes
    else:
        if settled := [keyword for keyword in _SETTLED_BY_STATES if keyword in options.given]:
            flag = options.declared[settled[0]].flag
            raise InputError(f"{flag} was settled by `states`. Give the tracks to change it.")
        tracks = read_given(replace(states.replicates, notes=()), options.bin_size, options, None)
        chromosomes = options.chromosomes if "chromosomes" in options.given else "all"
    tracks = prepare_tracks(
        tracks,
        chromosomes=chromosomes,
        genome=options.genome,
        exclude=excluded,
        normalization=states is None and options.normalize == "quantile",
        flip=options.flip,
        keep=options.keep,
    )
    return smoothed(tracks, options.smooth)


def _in_halves(cells: Tracks) -> Tracks:
    """Single cells as two profiles of each cell type: the means of every other cell."""
    members = cell_type_columns(cells)
    if len(members) == len(cells.names):
        raise InputError(
            "the tracks are binary calls, as of single cells. Give each cell its cell_type in "
            "--groups, and add --missing 0 if 0 means no data."
        )
    half_of, cell_type_of = {}, {}
    for cell_type, columns in members.items():
        for place, column in enumerate(columns):
            half = half_of[cells.names[column]] = f"{cell_type}_half{place % 2 + 1}"
            cell_type_of[half] = cell_type
    halves = cells.merged(half_of)
    samples = sample_table(
        halves.names,
        cell_type=[cell_type_of[name] for name in halves.names],
        group=halves.samples["group"].to_list(),
    )
    note = (
        "Each cell type's single cells were averaged in two halves. These show the noise of "
        "sampling cells, and are not biological replicates."
    )
    return replace(halves, samples=samples, merged_from={}, notes=(*cells.notes, note))
