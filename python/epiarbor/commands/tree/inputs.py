"""Opens the input of a tree, and chooses the regions of counts that it is built from."""

from typing import NamedTuple, cast

import numpy as np

from epiarbor.commands.shared.inputs import Opened, open_samples
from epiarbor.commands.shared.saved_states import is_states, open_states
from epiarbor.commands.tree.options import TreeOptions
from epiarbor.data.counting.reading import CountsLike
from epiarbor.data.counts import Counts
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peaks import Peaks
from epiarbor.data.tracks import read_tracks
from epiarbor.data.verdicts import has_halves
from epiarbor.genome import chromosomes as chromosome_names
from epiarbor.phylo.distances.plain import Distances
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.timing.as_counts import timing_counts

# Most tiles of a genome are background. This many hold the peaks of a tissue several times over.
MOST_TILES = 250_000
HALVES_NOTE = (
    "Each cell type's cells were split into two random halves. These measure the noise of "
    "sampling cells, and are not biological replicates: name the donors with --replicate-by."
)


class OpenedInput(NamedTuple):
    """The data of a tree, with its samples in name order. Counts have become a ranked matrix."""

    data: Peaks | PeakMatrix | Distances
    notes: list[str]


def open_input(options: TreeOptions, mark: str | None) -> OpenedInput:
    """Opens `options.data`, or one mark of it, without the samples to drop."""
    found = _opened(options, mark)
    # Name order makes every output independent of the order of the inputs.
    found = found.select(sorted(found.names))
    if not isinstance(found, Counts):
        return OpenedInput(found, [])
    notes = list(found.notes)
    if has_halves(found.samples):
        notes.append(HALVES_NOTE)
    counts = _on_chromosomes(found.without_spike_ins(), options)
    return OpenedInput(_informative(counts).to_matrix(), notes)


def _opened(options: TreeOptions, mark: str | None) -> Opened:
    if not is_states(options.data):
        given = cast("Opened | CountsLike", options.data)
        return open_samples(given, options.reading(mark, options.drop), options.format)
    states = open_states(options.data)
    tracks = read_tracks(states.model.on_timing_scale(states.replicates), drop=options.drop)
    return open_samples(timing_counts(tracks), options.reading(mark), options.format)


def _on_chromosomes(counts: Counts, options: TreeOptions) -> Counts:
    """The chosen chromosomes, before ranking, so that the others have no say in it."""
    if counts.regions is None:
        return counts
    chrom = counts.regions["chrom"]
    names, amounts = chrom.value_counts().sort("chrom").get_columns()
    kept = chromosome_names.select(names.to_list(), options.chromosomes, amounts.to_list())
    counts = counts.where(chrom.is_in(kept).to_numpy())
    ledger.kept(counts.name, "regions on the chosen chromosomes", counts.shape[1])
    return counts


def _informative(counts: Counts) -> Counts:
    """Without the regions that are empty in all samples, and of tiles only the strongest."""
    if counts.kind == "timing":
        return counts
    keep = np.zeros(counts.shape[1], bool)
    for sample in range(counts.shape[0]):
        keep |= counts.values.is_above_nothing(sample)
    if not keep.any():
        raise InputError(f"{counts.name}: no region has any reads.")
    step = "regions with reads"
    if keep.sum() > MOST_TILES and counts.kind != "binary" and _are_tiles(counts):
        totals = np.zeros(len(keep))
        for row in counts.to_numpy():
            np.add(totals, row, out=totals, where=~np.isnan(row))
        # Tiles that tie with the last all go, so that their order has no say.
        strongest = totals > np.partition(totals, -MOST_TILES - 1)[-MOST_TILES - 1]
        if strongest.any():
            keep, step = strongest, "the strongest tiles"
    ledger.kept(counts.name, step, int(keep.sum()))
    return counts.where(keep)


def _are_tiles(counts: Counts) -> bool:
    """Whether nearly all regions lie on one grid. The last of a chromosome may be short."""
    if counts.regions is None:
        return False
    starts, ends = counts.regions["start"].to_numpy(), counts.regions["end"].to_numpy()
    size = max(int(np.median(ends - starts)), 1)
    return bool(np.mean((starts % size <= 1) & (ends % size == 0)) > 0.9)
