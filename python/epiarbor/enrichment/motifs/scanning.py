"""Finds the motifs of each region, in one pass over the genome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.genome.fit import Extent
from epiarbor.io.motifs import Motif
from epiarbor.io.sequence import ReadSpans, read_sequence
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime.arrays import Bytes, Floats, Ints

SITE_P_VALUE = 1e-4
"""The chance that random bases make a site, on one strand. It is FIMO's default."""
NARROWEST_BP = 100
"""A narrower region, such as a summit, is widened to this."""
_PSEUDO_SHARE = 0.01
_MOST_COST, _USUAL_BUDGET = 255, 240
_ROUGH_COSTS_PER_BIT = 10
_BASES_AT_ONCE = 1 << 25


@dataclass(frozen=True, eq=False)
class Scan:
    """The motifs of the regions that have a sequence."""

    motifs: Sequence[Motif]
    regions: pl.DataFrame
    """`region`, a row of the frame that was scanned, with its `gc` share and `width`."""
    found: Bytes
    """For each row of `regions`, a bit for each motif."""
    extent: Extent

    def counts(self, rows: Ints) -> Ints:
        """For each motif, how many of these rows of `regions` have a site."""
        return _core.motifs.motif_counts(self.found, rows)[: len(self.motifs)].astype(np.int64)

    def counts_by(self, strata: Ints) -> Ints:
        """The same for each stratum, given that of every row."""
        members = np.split(np.argsort(strata, kind="stable"), np.bincount(strata).cumsum()[:-1])
        return np.array([self.counts(rows) for rows in members])


def site_costs(frequencies: Floats) -> tuple[list[list[int]], int]:
    """The log-odds that each base loses against its position's best, and the most a site may lose.

    The unit is chosen so that this budget nearly fills a byte. A motif too short to reach
    `SITE_P_VALUE` matches its best word alone.
    """
    shares = (1 - _PSEUDO_SHARE) * frequencies + _PSEUDO_SHARE / 4
    bits = np.log2(shares.max(axis=1, keepdims=True) / shares)
    budget_bits = (_budget(np.rint(_ROUGH_COSTS_PER_BIT * bits)) + 1) / _ROUGH_COSTS_PER_BIT
    costs = np.rint(bits * _USUAL_BUDGET / budget_bits).clip(max=_MOST_COST)
    return costs.astype(int).tolist(), min(_budget(costs), _MOST_COST - 1)


def _budget(costs: Floats) -> int:
    """The highest total cost that no more than `SITE_P_VALUE` of all words stay within."""
    chances = np.ones(1)
    for position in costs.astype(int).tolist():
        longer = np.zeros(len(chances) + max(position))
        for cost in position:
            longer[cost : cost + len(chances)] += chances
        chances = longer / 4
    return max(int(np.searchsorted(chances.cumsum(), SITE_P_VALUE, side="right")) - 1, 0)


def scan_regions(regions: pl.DataFrame, sequence: PathLike, motifs: Sequence[Motif]) -> Scan:
    """Scans both strands. A region is left out if it passes its chromosome's end or is mostly N."""
    scanner = _Scanner(regions, motifs)
    extent = read_sequence(sequence, scanner.take)
    scanner.scan_waiting()
    rows, weak, strong = np.concatenate(scanner.scanned).T
    scanned = pl.DataFrame({"region": rows, "gc": strong / (weak + strong), "width": weak + strong})
    return Scan(motifs, scanned, np.concatenate(scanner.found), extent)


class _Scanner:
    """Gathers the bases of regions until there are enough to scan."""

    def __init__(self, regions: pl.DataFrame, motifs: Sequence[Motif]) -> None:
        self._costs = [site_costs(motif.frequencies) for motif in motifs]
        parts = _widened(regions).partition_by("chrom", as_dict=True, include_key=False)
        self._spans = {chrom: part.to_numpy().T for (chrom,), part in parts.items()}
        self._bases, self._size = [np.zeros(0, np.uint8)], 0
        self._waiting = [np.zeros((3, 0), np.int64)]
        """The number of each region, and its start and end among the gathered bases."""
        self.scanned: list[Ints] = []
        self.found: list[Bytes] = []

    def take(self, chromosome: str, read: ReadSpans) -> None:
        if (spans := self._spans.pop(chromosome_key(chromosome), None)) is None:
            return
        rows, starts, ends = spans
        # Regions may overlap, so each adds only its bases past those of all before it.
        reach = np.maximum.accumulate(ends)
        new_starts = np.maximum(starts, np.r_[0, reach[:-1]])
        bases = read(new_starts, reach)
        shift = np.cumsum(reach - new_starts) - reach
        placed = np.stack([rows, starts + shift + self._size, ends + shift + self._size])
        self._waiting.append(placed[:, ends + shift <= len(bases)])
        self._bases.append(bases)
        self._size += len(bases)
        if self._size >= _BASES_AT_ONCE:
            self.scan_waiting()

    def scan_waiting(self) -> None:
        bases, waiting = np.concatenate(self._bases), np.hstack(self._waiting)
        rows, (starts, ends) = waiting[0], np.ascontiguousarray(waiting[1:], np.uint64)
        counts = _core.motifs.count_bases(bases, starts, ends).reshape(-1, 2)
        is_known = 2 * counts.sum(axis=1) >= ends - starts
        found = _core.motifs.find_motifs(bases, starts[is_known], ends[is_known], self._costs)
        self.found.append(found.reshape(-1, -(-len(self._costs) // 8)))
        self.scanned.append(np.column_stack([rows, counts.astype(np.int64)])[is_known])
        del self._bases[1:], self._waiting[1:]
        self._size = 0


def _widened(regions: pl.DataFrame) -> pl.DataFrame:
    """By `chromosome_key`, in the order of their starts."""
    start, end = pl.col("start").cast(pl.Int64), pl.col("end").cast(pl.Int64)
    lacking = (NARROWEST_BP - (end - start)).clip(0)
    keys = {name: chromosome_key(name) for name in regions["chrom"].unique()}
    return regions.select(
        pl.col("chrom").cast(pl.String).replace(keys),
        region=pl.int_range(pl.len()),
        start=(start - lacking // 2).clip(0),
        end=end + lacking - lacking // 2,
    ).sort("start", "region")
