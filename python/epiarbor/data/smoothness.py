"""How far along the genome timing stays alike, which sets the default bin and every window.

Domains are about a megabase wide in mammals and twenty kilobases in yeast, so no fixed size fits.
"""

import numpy as np

from epiarbor.genome.overlaps import CHROMOSOME_STRIDE
from epiarbor.runtime.arrays import Floats, Ints

WIDEST_WINDOW = 50_000
"""The usual bin of mammalian Repli-seq."""
_MOST_TRACKS = 7
_LEAST_PAIRS = 10
_SMOOTH = 0.5
_DECAY = 2 / 3


def correlation_length(positions: Ints, values: Floats, bin_size: int) -> float | None:
    """The width at which neighbouring windows correlate two thirds as well as at their best.

    Wider windows first average noise away and then span several domains, so their correlation
    rises and then falls. This is the median over tracks, or None if none is smooth at any width.
    """
    columns = values[:, :: -(-values.shape[1] // _MOST_TRACKS)]
    places = positions // bin_size
    firsts = np.flatnonzero(np.diff(positions // CHROMOSOME_STRIDE, prepend=-1))
    # Whole chromosomes differ too, as by copy number, which says nothing of domains.
    counts = np.maximum(np.add.reduceat(~np.isnan(columns), firsts, dtype=np.int64), 1)
    means = np.add.reduceat(np.nan_to_num(columns), firsts) / counts
    columns = columns - np.repeat(means, np.diff(firsts, append=len(places)), axis=0)
    found = [_decay_width(places, column) for column in columns.T]
    widths = [width for width in found if width is not None]
    return float(np.median(widths)) * bin_size if widths else None


def window_for(length: float | None) -> int:
    """The bin that resolves domains of this correlation length: about a tenth of it."""
    if length is None or length >= 4 * WIDEST_WINDOW:
        return WIDEST_WINDOW
    return round_size(length / 10)


def round_size(bases: float) -> int:
    """The largest of 1, 2, 5, 10, 20 and so on that is no larger."""
    power = int(10 ** np.floor(np.log10(max(bases, 1))))
    return power * max(step for step in (1, 2, 5) if step * power <= max(bases, 1))


def _decay_width(places: Ints, profile: Floats) -> float | None:
    """In bins. The windows double until the correlation has fallen, or too few are left."""
    is_present = ~np.isnan(profile)
    places, means = places[is_present], profile[is_present]
    width, best, last = 1, 0.0, 0.0
    while len(places) > _LEAST_PAIRS:
        pairs = np.flatnonzero(np.diff(places) == 1)
        if len(pairs) >= _LEAST_PAIRS:
            here, ahead = (each - each.mean() for each in (means[pairs], means[pairs + 1]))
            scale = np.sqrt((here * here).sum() * (ahead * ahead).sum())
            now = float((here * ahead).sum() / scale) if scale > 0 else 0.0
            if best >= _SMOOTH and now < _DECAY * best:
                return float(width / 2 ** ((_DECAY * best - now) / (last - now)))
            best, last = max(best, now), now
        firsts = np.flatnonzero(np.diff(places // 2, prepend=-1))
        means = np.add.reduceat(means, firsts) / np.diff(firsts, append=len(means))
        places, width = places[firsts] // 2, 2 * width
    return width if best >= _SMOOTH else None
