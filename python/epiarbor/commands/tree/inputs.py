"""Opens the input of a tree, and chooses the regions of counts that it is built from."""

from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from epiarbor.commands.shared.inputs import Opened, open_samples
from epiarbor.commands.shared.saved_states import is_states, open_states
from epiarbor.commands.tree.fitting import Origin
from epiarbor.commands.tree.options import TreeOptions
from epiarbor.data.counting.reading import CountsLike
from epiarbor.data.counts import Counts
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peaks import Peaks
from epiarbor.data.track_reading import read_tracks
from epiarbor.data.verdicts import has_halves
from epiarbor.genome import chromosomes as chromosome_names
from epiarbor.io.counts.reads import MIN_MAPQ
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


def open_input(
    options: TreeOptions, mark: str | None
) -> tuple[Peaks | PeakMatrix | Distances, Origin]:
    """Opens `options.data`, or one mark of it, in name order. Counts become a ranked matrix."""
    found = _opened(options, mark)
    # Name order makes every output independent of the order of the inputs.
    found = found.select(sorted(found.names))
    if not isinstance(found, Counts):
        return found, Origin()
    notes = list(found.notes)
    if has_halves(found.samples):
        notes.append(HALVES_NOTE)
    counts = found.without_spike_ins()
    origin = Origin(_sizes(counts), notes, _counting_words(counts, options))
    return _informative(_on_chromosomes(counts, options)).to_matrix(), origin


def _sizes(counts: Counts) -> pl.DataFrame:
    """Each sample's reads in the regions and, for a BAM file, their share of those that passed."""
    if counts.kind != "counts":
        return pl.DataFrame()
    reads = [int(np.nansum(row, dtype=np.float64)) for row in counts.to_numpy()]
    sizes = pl.DataFrame({"reads_in_regions": reads})
    shares = {
        entry.input: entry.rows / entry.of
        for entry in counts.entries
        if isinstance(entry, ledger.Kept) and entry.step == "in regions" and entry.of
    }
    if not shares or "path" not in counts.samples or "cells" in counts.samples:
        return sizes
    # A sheet gives its paths from its own folder.
    found = (
        [share for file, share in shares.items() if f"/{file}".endswith(f"/{path.lstrip('./')}")]
        for path in counts.samples["path"]
    )
    own = [each[0] if len(each) == 1 else None for each in found]
    return sizes.with_columns(share_in_regions=pl.Series(own, dtype=pl.Float64))


def _counting_words(counts: Counts, options: TreeOptions) -> list[str]:
    formats = {entry.format for entry in counts.entries if isinstance(entry, ledger.Read)}
    words = []
    if "BAM" in formats:
        least = MIN_MAPQ if options.min_mapq is None else options.min_mapq
        words.append(
            f"Primary alignments with a mapping quality of at least {least} were counted, without "
            "those marked as duplicates or as failed. A pair of reads counted once."
        )
    if "fragments" in formats:
        words.append("Each fragment was counted at its two insertions.")
    return words


def _opened(options: TreeOptions, mark: str | None) -> Opened:
    if not is_states(options.data):
        given = cast("Opened | CountsLike", options.data)
        reading = replace(options.reading(mark, options.drop), by_name=True)
        return open_samples(given, reading, options.format)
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
