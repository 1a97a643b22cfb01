"""The numbers behind a presence matrix that came from counts or signal, and their ranking."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import xxhash

from epiarbor.runtime.arrays import Bools, Floats32, Ints, UInts32

ValueKind = Literal["counts", "normalised", "logarithmic", "binary", "signal", "timing"]
"""Raw reads; reads scaled by depth; their logarithms; 0 and 1; mean coverage; signed timing."""

# Regions are where some sample has a peak, and a typical sample has a peak in about half of them.
_PRESENT_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Values:
    """A number for each sample and region, and what the numbers are."""

    array: Floats32
    """Samples by regions, NaN where a number is missing."""
    kind: ValueKind

    def select(self, rows: Sequence[int]) -> Values:
        """The samples in these rows."""
        return replace(self, array=self.array[list(rows)])

    def where(self, keep: Bools) -> Values:
        """The regions for which `keep` is true."""
        return replace(self, array=self.array.compress(keep, axis=1))

    def is_above_nothing(self, sample: int) -> Bools:
        """The regions in which a sample has something. The logarithm of nothing is its lowest."""
        values = self.array[sample]
        is_signed = self.kind in ("logarithmic", "timing")
        return np.asarray(values > (np.fmin.reduce(values, initial=np.inf) if is_signed else 0))

    def ranking(self, sample: int, widths: Ints | None) -> UInts32:
        """The regions that count as present in one sample, strongest first.

        They are the stronger half of all regions, less those in which the sample has nothing.
        Reads are taken per base. Ties are broken at random, and differently in each sample: any
        shared order, such as the genome's, would make shallow samples look alike.
        """
        values = self.array[sample]
        # Seeded by the values, so that neither a sample's name nor its place changes its ranks.
        random = np.random.default_rng(xxhash.xxh64_intdigest(values.tobytes()))
        weakness = 0.5 - random.random(len(values))
        if self.kind != "counts":
            weakness *= np.spacing(np.abs(values))
        weakness -= values
        if widths is not None and self.kind in ("counts", "normalised"):
            weakness /= np.maximum(widths, 1)
        # Each number carries its region in its last bits: sorting is far quicker than argsort.
        last_bits = np.uint64((1 << len(values).bit_length()) - 1)
        keys = weakness.view(np.uint64)
        keys &= ~last_bits
        keys |= np.arange(len(values), dtype=np.uint64)
        seen = weakness.compress(self.is_above_nothing(sample))
        most = int(np.ceil(_PRESENT_SHARE * len(values)))
        if most < len(seen):
            seen.partition(most)
        return (np.sort(seen[:most]).view(np.uint64) & last_bits).astype(np.uint32)


def is_whole(numbers: Floats32) -> bool:
    """Whether no number has a fraction. NaN has none."""
    return not (numbers > np.floor(numbers)).any()
