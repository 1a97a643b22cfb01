"""Chooses the bins to analyse, and holds the tracks against an assembly."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.genome.assemblies import Genome, get_genome
from epiarbor.genome.chromosomes import select
from epiarbor.genome.fit import Extent, check_one_genome, evident_assembly
from epiarbor.genome.overlaps import covered_bases
from epiarbor.io.intervals import open_intervals
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime.arrays import Ints
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Excluded:
    """Regions to leave out."""

    regions: pl.DataFrame
    name: str


def read_excluded(given: TableLike) -> Excluded:
    opened = open_intervals(given, frame_name="the regions to exclude")
    regions = opened.read().cast({"chrom": pl.String}).unique().sort("chrom", "start", "end")
    return Excluded(regions, opened.table.name)


def species_of(tracks: Tracks, genome: str | None) -> str | None:
    """That of the stated assembly, or else of one that the tracks plainly are on."""
    names = (
        [genome] if genome else sorted(name for it in _extents(tracks) for name in it.assemblies)
    )
    return get_genome(names[0]).species if names else None


def select_bins(
    tracks: Tracks,
    chromosomes: str | Iterable[str] = "autosomes",
    genome: str | None = None,
    exclude: Excluded | None = None,
) -> Tracks:
    """Keeps the chosen chromosomes, without the bins of centromeres, telomeres and `exclude`."""
    bins = tracks.bins
    extents = _extents(tracks)
    check_one_genome(extents)
    names = select(tracks.chromosomes, chromosomes, _amounts(tracks))
    kept = bins["chrom"].is_in(names).to_numpy().copy()
    tracks.record("on the chosen chromosomes", kept)
    assembly = evident_assembly(extents) if genome is None else get_genome(genome)
    lengths = dict(tracks.chromosome_lengths)
    if assembly is not None:
        lengths |= {name: known for name in names if (known := assembly.length_of(name))}
    if genome is None:
        # A genome browser refuses a row that runs past its chromosome, as a fixed grid's last does.
        if assembly is not None:
            bins = bins.with_columns(end=pl.min_horizontal("end", _lengths(tracks, assembly)))
    else:
        bins = _clipped(tracks, get_genome(genome))
    kept &= (bins["end"] > bins["start"]).to_numpy()
    if genome is not None:
        kept[kept] = covered_bases(bins.filter(pl.Series(kept)), get_genome(genome).gaps()) == 0
        tracks.record("outside centromeres and telomeres", kept)
    if exclude is not None:
        regions = exclude.regions
        if regions.height:
            ours = Extent.of(tracks.bins, "the tracks", tracks.bin_size)
            check_one_genome([ours, Extent.of(regions, exclude.name)])
        kept[kept] = covered_bases(bins.filter(pl.Series(kept)), regions) == 0
        tracks.record("outside the excluded regions", kept)
    if not kept.any():
        raise InputError("no bin is left after --chromosomes, --genome and --exclude.")
    left_out = tuple(name for name in tracks.chromosomes if name not in names)
    chosen = replace(tracks, bins=bins, left_out=left_out, chromosome_lengths=lengths).where(kept)
    _check_shared_chromosomes(chosen)
    return chosen


def twidth_on_bins(tracks: Tracks) -> Tracks | None:
    """The Twidth of those of the tracks that have one, row for row with the tracks."""
    if tracks.twidth is None:
        return None
    if not (kept := [at for at, name in enumerate(tracks.twidth.names) if name in tracks.names]):
        return None
    places, wanted = (it.bins.cast({"chrom": pl.String}) for it in (tracks.twidth, tracks))
    rows = wanted.join(places.with_row_index(), ["chrom", "start"], "left", maintain_order="left")
    twidth = tracks.twidth.on_columns(kept)
    values, lengths = twidth.values[rows["index"].to_numpy()], tracks.chromosome_lengths
    return replace(twidth, bins=tracks.bins, values=values, chromosome_lengths=lengths)


def _extents(tracks: Tracks) -> list[Extent]:
    """How far each track's file reaches. Tracks that were not read from files have none."""
    return [
        Extent(f"{each.file} (track {name!r})", each.ends, each.resolution, sample=name)
        for name, each in zip(tracks.names, tracks.extents, strict=False)
    ]


def _first_bins(tracks: Tracks) -> Ints:
    codes = tracks.bins["chrom"].to_physical().to_numpy()
    return np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]])


def _amounts(tracks: Tracks) -> Ints:
    """The number of bins on each chromosome."""
    return np.diff(_first_bins(tracks), append=tracks.bins.height)


def _lengths(tracks: Tracks, genome: Genome) -> pl.Series:
    """The length of each bin's chromosome, or null where the assembly has no such chromosome."""
    lengths = pl.Series([genome.length_of(name) for name in tracks.chromosomes], dtype=pl.Int64)
    return lengths.gather(tracks.bins["chrom"].to_physical().rle_id())


def _clipped(tracks: Tracks, genome: Genome) -> pl.DataFrame:
    """The bins, ending no later than their chromosomes."""
    lengths = _lengths(tracks, genome)
    if lengths.is_null().all():
        raise InputError(
            f"--genome: the tracks have no chromosome of {genome.name}; their first is "
            f"{tracks.chromosomes[0]!r}. Leave --genome out, or rename the chromosomes."
        )
    bins = tracks.bins.with_columns(pl.col("chrom").cast(pl.String))
    ends = dict(bins.group_by("chrom", maintain_order=True).agg(pl.col("end").max()).rows())
    for extent in _extents(tracks) or [Extent("the matrix", ends, tracks.bin_size)]:
        if overrun := extent.overrun(genome):
            others = " or ".join(sorted(extent.assemblies)) or "another assembly"
            raise InputError(f"{extent.file}: {overrun}. Is it on {others}?")
    end = pl.min_horizontal(pl.col("start") + tracks.bin_size, lengths.fill_null(bins["end"]))
    return tracks.bins.with_columns(end=end)


def _check_shared_chromosomes(tracks: Tracks) -> None:
    """Tracks that share only a sex chromosome or an organelle have nothing to be compared on."""
    has = np.logical_or.reduceat(~np.isnan(tracks.values), _first_bins(tracks), axis=0)
    names = np.array(tracks.chromosomes)
    files = [each.file for each in _extents(tracks)] or [f"track {it!r}" for it in tracks.names]
    check_one_genome(
        [
            Extent(file, dict.fromkeys(names[own].tolist(), 0), sample=name)
            for file, name, own in zip(files, tracks.names, has.T, strict=True)
        ]
    )
