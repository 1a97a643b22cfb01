"""Finds the motifs of each region, in one pass over the genome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor import _core
from epiarbor.genome.chromosomes import chromosome_key
from epiarbor.io.motifs import Motif
from epiarbor.io.sequence.fasta import Block, read_sequence
from epiarbor.io.tables.text import PathLike, Source
from epiarbor.runtime.arrays import Floats, Ints

SITE_P_VALUE = 1e-4
"""The chance that random bases make a site, on one strand. It is FIMO's default."""
NARROWEST_BP = 100
"""A narrower region, such as a summit, is widened to this."""
_PSEUDO_SHARE = 0.01
_COSTS_PER_BIT = 100
_BASES_AT_ONCE = 1 << 25
_ROWS_AT_ONCE = 1 << 13


@dataclass(frozen=True, eq=False)
class Scan:
    """The motifs of the regions that have a sequence."""

    motifs: Sequence[Motif]
    regions: pl.DataFrame
    """`region`, a row of the frame that was scanned, with its `gc` share and `width`."""
    found: NDArray[np.uint8]
    """For each row of `regions`, a bit for each motif."""
    chromosome_lengths: dict[str, int]
    source: Source

    def counts(self, rows: Ints) -> Ints:
        """For each motif, how many of these rows of `regions` have a site."""
        counts = np.zeros(len(self.motifs), np.int64)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            packed = self.found[rows[first : first + _ROWS_AT_ONCE]]
            bits = np.unpackbits(packed, axis=1, count=len(self.motifs), bitorder="little")
            counts += bits.sum(axis=0, dtype=np.uint16)
        return counts


def site_costs(frequencies: Floats) -> tuple[list[list[int]], int]:
    """The log-odds that each base loses against its position's best, and the most a site may lose.

    A motif too short to reach `SITE_P_VALUE` matches its best word alone.
    """
    shares = (1 - _PSEUDO_SHARE) * frequencies + _PSEUDO_SHARE / 4
    bits = np.log2(shares.max(axis=1, keepdims=True) / shares)
    costs: list[list[int]] = np.rint(_COSTS_PER_BIT * bits).astype(int).tolist()
    chances = np.ones(1)
    for position in costs:
        longer = np.zeros(len(chances) + max(position))
        for cost in position:
            longer[cost : cost + len(chances)] += chances
        chances = longer / 4
    too_common = int(np.searchsorted(chances.cumsum(), SITE_P_VALUE, side="right"))
    return costs, max(too_common - 1, 0)


def scan_regions(regions: pl.DataFrame, sequence: PathLike, motifs: Sequence[Motif]) -> Scan:
    """Scans both strands. A region is left out if it passes its chromosome's end or is mostly N."""
    scanner = _Scanner(regions, motifs)
    lengths, source = read_sequence(sequence, scanner.take)
    scanner.end_chromosome()
    scanner.scan_waiting()
    schema = {"region": pl.Int64, "gc": pl.Float64, "width": pl.Int64}
    scanned = pl.DataFrame(scanner.scanned, schema, orient="row")
    found = np.concatenate(scanner.found).reshape(scanned.height, -(-len(motifs) // 8))
    return Scan(motifs, scanned, found, lengths, source)


class _Scanner:
    """Holds one chromosome at a time, and regions until there are enough to scan."""

    def __init__(self, regions: pl.DataFrame, motifs: Sequence[Motif]) -> None:
        self._costs = [site_costs(motif.frequencies) for motif in motifs]
        self._spans: dict[str, list[pl.DataFrame]] = {}
        for (chrom,), part in _widened(regions).partition_by("chrom", as_dict=True).items():
            self._spans.setdefault(chromosome_key(str(chrom)), []).append(part.drop("chrom"))
        self._wanted: list[pl.DataFrame] = []
        self._bases = bytearray()
        self._waiting: list[bytes] = []
        self._waiting_bases = 0
        self.scanned: list[tuple[int, float, int]] = []
        self.found: list[NDArray[np.uint8]] = []

    def take(self, block: Block) -> None:
        chromosome, start, bases = block
        if start == 0:
            self.end_chromosome()
            self._wanted = self._spans.pop(chromosome_key(chromosome), [])
        if self._wanted:
            self._bases += bases

    def end_chromosome(self) -> None:
        for region, bases in self._covered():
            counts = _core.text.count_bytes(bases, b"CGAT")
            if 2 * sum(counts) >= len(bases):
                self.scanned.append((region, sum(counts[:2]) / sum(counts), sum(counts)))
                self._waiting.append(bases)
                self._waiting_bases += len(bases)
            if self._waiting_bases >= _BASES_AT_ONCE:
                self.scan_waiting()
        self._bases.clear()

    def _covered(self) -> Iterator[tuple[int, bytes]]:
        for spans in self._wanted:
            for region, start, end in spans.filter(pl.col("end") <= len(self._bases)).rows():
                yield region, bytes(self._bases[start:end])

    def scan_waiting(self) -> None:
        self.found.append(_core.motifs.find_motifs(self._waiting, self._costs))
        self._waiting, self._waiting_bases = [], 0


def _widened(regions: pl.DataFrame) -> pl.DataFrame:
    start, end = pl.col("start").cast(pl.Int64), pl.col("end").cast(pl.Int64)
    lacking = (NARROWEST_BP - (end - start)).clip(0)
    return regions.select(
        "chrom",
        region=pl.int_range(pl.len()),
        start=(start - lacking // 2).clip(0),
        end=end + lacking - lacking // 2,
    )
