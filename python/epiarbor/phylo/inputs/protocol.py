"""What a tree method needs of its input. A new kind of input is one class that gives this."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.blocks import Blocks, Layout
from epiarbor.runtime.arrays import Floats32

Measure = Literal["differences", "gains", "correlations"]
"""Whether distances are from all regions that differ, shared gains, or the levels' correlation."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The samples' distances by one measure, and where in the genome they come from."""

    distances: Distances
    shares: Callable[[Blocks], list[Floats32]]
    """For each block, how much the distances of `core` fall without it, as a `lower_triangle`."""
    words: str
    """How the samples were compared, as sentences of a Methods paragraph."""
    unit: str
    at_depths: Callable[[], Sequence[Distances]] = list
    """The distances of some or all samples at single depths; none if depth cannot be varied."""
    hosts: Mapping[str, str] = field(default_factory=dict)
    """Each sample that is too empty to take part, and the sample that it is drawn beside."""
    for_noise: Callable[[], Sequence[Distances]] = list
    """The differences in each of which a split must be more than noise, if not `distances`."""

    @cached_property
    def core(self) -> Distances:
        """The distances of the samples that take part."""
        if not self.hosts:
            return self.distances
        return self.distances.select(sorted(set(self.distances.names).difference(self.hosts)))


@runtime_checkable
class TreeInput(Protocol):
    """Samples, their distances, and each genome block's share of them."""

    @property
    def samples(self) -> pl.DataFrame:
        """A row a sample, with `sample`, `cell_type` and `group`."""

    @property
    def matrix(self) -> PeakMatrix | None:
        """The presence matrix, which parsimony and likelihood need and a result stores."""

    @property
    def layouts(self) -> Sequence[Layout]:
        """Where the regions lie: one layout, or one for each mark."""

    @property
    def measures(self) -> Sequence[Measure]:
        """What `compare` can give at a fair cost."""

    def compare(self, measure: Measure) -> Comparison:
        """The distances, in the order of `samples`."""


def blocks_of(data: TreeInput) -> Blocks:
    """The blocks that every resampling of an input draws."""
    return Blocks.over(data.layouts, data.samples.height)
