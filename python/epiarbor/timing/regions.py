"""Finds the bins of a region that a user names."""

import re

import numpy as np

from epiarbor.data.tracks import Tracks
from epiarbor.genome.chromosomes import codes_in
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


def region_name(number: int) -> str:
    """What the table and the figure of a run's first, second or later region are called."""
    return "region" if number == 1 else f"region_{number}"
