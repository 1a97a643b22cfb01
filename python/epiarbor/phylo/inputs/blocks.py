"""The blocks of the genome that a bootstrap draws."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epiarbor.genome.chromosomes import sort_key
from epiarbor.io.peaks.files import POSITION_BITS, POSITION_MASK
from epiarbor.runtime.arrays import UInts32, Words
from epiarbor.runtime.errors import InputError

MAX_REPLICATES = 100_000
_MOST_BLOCKS, _FEWEST_BLOCKS = 200, 20
_BLOCK_MEMORY = 384 << 20


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the regions of one input lie."""

    regions: int
    chromosomes: Sequence[str] = ()
    spans: Words | None = None
    """As in a `PeakMatrix`: in genome order, and None without coordinates."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """Consecutive stretches of the genome. Inputs with different regions can share them."""

    count: int
    chromosomes: tuple[str, ...] = ()
    """The `sort_key` of each chromosome, in order."""
    starts: Words | None = None
    """The packed position at which each block but the first starts; None without coordinates."""

    @classmethod
    def over(cls, layouts: Sequence[Layout], samples: int) -> Blocks:
        """Blocks that hold equally many of these inputs' regions."""
        regions = sum(layout.regions for layout in layouts)
        # Blocks grow with the data, so that both their number and their length can be large.
        count = min(_MOST_BLOCKS, math.isqrt(regions), _BLOCK_MEMORY // (2 * samples**2))
        count = max(1, min(regions, max(count, _FEWEST_BLOCKS)))
        if not regions or any(layout.spans is None for layout in layouts):
            return cls(count)
        keys = tuple(sorted({sort_key(name) for each in layouts for name in each.chromosomes}))
        starts = np.concatenate([_starts(layout, keys) for layout in layouts])
        starts.sort(kind="stable")
        return cls(count, keys, starts[_even_bounds(regions, count)[1:-1]])

    def bounds(self, layout: Layout) -> list[int]:
        """The first region of each block in one of the inputs, and then its number of regions."""
        if self.starts is None:
            return _even_bounds(layout.regions, self.count)
        inner = np.searchsorted(_starts(layout, self.chromosomes), self.starts)
        return [0, *inner.tolist(), layout.regions]

    def draws(self, replicates: int, seed: int) -> UInts32:
        """How often each replicate (a row) draws each block."""
        if not 0 < replicates <= MAX_REPLICATES:
            raise InputError(f"--bootstrap must be from 1 to {MAX_REPLICATES:,}, not {replicates}.")
        chances = np.full(self.count, 1 / self.count)
        draws = np.random.default_rng(seed).multinomial(self.count, chances, replicates)
        return draws.astype(np.uint32)


def draw_blocks(
    samples: int, regions: int, replicates: int, seed: int
) -> tuple[list[int], UInts32]:
    """The bounds and the draws of blocks that only one input uses."""
    layout = Layout(regions)
    blocks = Blocks.over([layout], samples)
    return blocks.bounds(layout), blocks.draws(replicates, seed)


def _even_bounds(regions: int, count: int) -> list[int]:
    return [regions * block // count for block in range(count + 1)]


def _starts(layout: Layout, keys: Sequence[str]) -> Words:
    """The regions' packed starts, with the chromosomes numbered as in `keys`."""
    assert layout.spans is not None
    number = {key: code for code, key in enumerate(keys)}
    codes = np.array([number[sort_key(name)] for name in layout.chromosomes], np.uint64)
    starts = layout.spans[:, 0]
    if (codes == np.arange(len(codes))).all():
        return starts
    packed: Words = codes[starts >> POSITION_BITS] << POSITION_BITS | starts & POSITION_MASK
    return packed
