"""Simulated timing profiles with planted switches and noise that is correlated along the genome."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

import epiarbor as ea
from epiarbor.io.sheets import sample_table

# Transcription starts on mm9.
MOUSE_GENES = {
    "Dppa2": ("chr16", 48_310_000, "later"),
    "Zfp42": ("chr8", 44_392_000, "later"),
    "Ptn": ("chr6", 36_760_000, "earlier"),
}


def correlated(random, shape, correlation):
    """Columns of an autoregressive process with variance 1."""
    steps = random.normal(size=shape)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], steps, axis=0)


def planted(seed, cell_types="AABB", *, bins=6000, share=0.1, size=1.5, noise=0.35, rho=0.85):
    """Tracks, one for each letter of `cell_types`, and how much earlier B truly is in each bin."""
    random = np.random.default_rng(seed)
    kernel = np.hanning(21) / np.linalg.norm(np.hanning(21))
    timing = 2.5 * np.tanh(np.convolve(random.normal(size=bins), kernel, "same"))
    truth = np.zeros(bins)
    for start in 50 * random.choice(bins // 50, round(share * bins / 19), replace=False):
        truth[start : start + random.integers(8, 30)] = size * random.choice([-1, 1])
    kinds = list(cell_types)
    values = timing[:, None] + noise * correlated(random, (bins, len(kinds)), rho)
    values[:, np.array(kinds) == "B"] += truth[:, None]
    names = [f"{kind}{kinds[: index + 1].count(kind)}" for index, kind in enumerate(kinds)]
    tracks = ea.Tracks.from_numpy(values, names, [bins // 2] * 2)
    return replace(tracks, samples=sample_table(names, cell_type=kinds)), truth


def rows_of(tracks, regions):
    """Each region's rows in the tracks."""
    chroms, starts = tracks.bins["chrom"].cast(str).to_numpy(), tracks.bins["start"].to_numpy()
    return [
        np.flatnonzero((chroms == chrom) & (starts >= start) & (starts < end))
        for chrom, start, end in regions["chrom", "start", "end"].rows()
    ]


def false_share_and_power(tracks, truth, regions):
    """The share of regions that touch no switch of their direction, and of switched bins found."""
    rows = rows_of(tracks, regions)
    pairs = zip(rows, regions["difference"], strict=True)
    false = sum(not (truth[each] * difference > 0).any() for each, difference in pairs)
    found = sum(np.count_nonzero(truth[each]) for each in rows)
    return false / max(len(rows), 1), found / max(np.count_nonzero(truth), 1)
