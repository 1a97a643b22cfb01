"""A stretch of one chromosome, with its states and its profiles."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.genome.chromosomes import codes_in
from epiarbor.runtime.arrays import Bools, Floats, Ints32
from epiarbor.runtime.errors import InputError

_DEFAULT_BINS = 800
_locus = re.compile(r"(.+):\s*(\d[\d,]{0,17})\s*(?:-|\.\.)\s*(\d[\d,]{0,17})").fullmatch


def region_rows(tracks: Tracks, region: str | None) -> slice:
    """The bins of `chr2` or `chr2:20,000,001-60,000,000`; by default, of the longest chain."""
    if region is None:
        first, end = tracks.chains[tracks.lengths.argmax()].tolist()
        spare = max(0, end - first - _DEFAULT_BINS) // 2
        return slice(first + spare, end - spare)
    found = _locus(region.strip())
    name = found[1] if found else region.strip()
    (code,) = codes_in(tracks.chromosomes, [name])
    if code < 0:
        raise InputError(
            f"--region: {region!r} is not on an analysed chromosome. Write it as "
            f"{tracks.chromosomes[0]} or {tracks.chromosomes[0]}:1,000,001-9,000,000."
        )
    inside = tracks.bins["chrom"] == tracks.chromosomes[code]
    if found:
        # As in a genome browser: from 1, and with the end.
        start, end = (int(each.replace(",", "")) for each in found.groups()[1:])
        inside &= (tracks.bins["end"] >= start) & (tracks.bins["start"] < end) & (start <= end)
    rows = np.flatnonzero(inside.to_numpy())
    if not len(rows):
        raise InputError(f"--region: {region!r} holds no bin with data.")
    return slice(int(rows[0]), int(rows[-1]) + 1)


@dataclass(frozen=True)
class BinStates:
    """What is known of each bin. A folder of version 0.1 has only the first two."""

    states: Ints32
    posterior: Floats
    confidence: Floats | None = None
    described: Bools | None = None


def bin_table(tracks: Tracks, found: BinStates, rows: slice = slice(None)) -> pl.DataFrame:
    """`chrom`, `start`, `end`, `state`, `posterior`, each track, `confidence` and `described`."""
    table = tracks.on_rows(rows).to_polars()
    table.insert_column(3, pl.Series("state", found.states[rows], pl.Int64))
    table.insert_column(4, pl.Series("posterior", found.posterior[rows]))
    if found.confidence is None or found.described is None:
        return table
    return table.with_columns(confidence=found.confidence[rows], described=found.described[rows])
