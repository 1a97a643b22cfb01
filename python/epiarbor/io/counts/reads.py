"""BAM files: the reads of one sample, or of single cells by their `CB` tag."""

import os
from itertools import accumulate

import polars as pl

from epiarbor import _core
from epiarbor.io.counts.counter import Counter
from epiarbor.io.tables.streams import head_of
from epiarbor.io.tables.text import PathLike, named_errors
from epiarbor.runtime import ledger, progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

MIN_MAPQ = 10


def is_bam(path: PathLike) -> bool:
    """Whether a file holds BAM. The other formats of alignments are refused."""
    name, head = os.fspath(path), head_of(path)
    if head.startswith(b"CRAM"):
        raise InputError(
            f"{name}: is a CRAM file. Convert it with `samtools view -b -T GENOME.fa -o reads.bam "
            f"{name}`, where GENOME.fa is what the reads were aligned to."
        )
    if head.startswith((b"@HD\t", b"@SQ\t")):
        raise InputError(
            f"{name}: is a SAM file. Convert it with `samtools view -b -o reads.bam {name}`."
        )
    return head.startswith(b"BAM\1")


class BamFile:
    """A file whose header has been read."""

    def __init__(self, path: PathLike, min_mapq: int = MIN_MAPQ) -> None:
        self.name, self._min_mapq = os.fspath(path), min_mapq
        self._path = located(self.name)
        is_bam(path)
        with named_errors(self.name):
            self._references = _core.counting.bam_references(self._path)
        self.lengths = dict(self._references)
        self.chromosomes = set(self.lengths)

    def first_barcodes(self) -> pl.Series:
        with named_errors(self.name):
            return pl.Series(_core.counting.bam_barcodes(self._path), dtype=pl.String)

    def count(self, counter: Counter, whose: int | pl.DataFrame) -> tuple[pl.Series, float]:
        """Counts the reads for one sample, or for the `sample` of each `barcode` of a frame.

        Returns the barcodes that had a read, and their share of the reads.
        """
        chromosomes = counter.numbers_of(name for name, _ in self._references)
        samples = (
            whose if isinstance(whose, int) else (list(whose["barcode"]), list(whose["sample"]))
        )
        size, title = self._path.stat().st_size, f"Counting {self._path.name}"
        with named_errors(self.name):
            file = _core.counting.Bam(self._path, chromosomes, samples, self._min_mapq)
            done: int | None = 0
            for percent in progress.track(range(1, 101), title, 100):
                while done is not None and (percent == 100 or 100 * done < percent * size):
                    done = file.count(counter.kernel)
        fates, seen, checksum = file.outcome()
        ledger.opened(self.name, checksum)
        records, *kept = reversed(list(accumulate(reversed(fates))))
        steps = ["mapped", "not secondary", "not supplementary", "not failed", "not duplicates"]
        steps += [f"with MAPQ {self._min_mapq} or more", "with each pair as one"]
        left = dict(zip(steps, kept, strict=False))
        reads, of_samples, inside = kept[-3:]
        if not reads:
            account = ", ".join(f"{count:,} {step}" for step, count in left.items())
            raise InputError(f"{self.name}: no read is left of {records:,} records: {account}.")
        if not isinstance(whose, int):
            left["of cells in a group"] = of_samples
        ledger.read_as(self.name, "BAM", records)
        for step, count in (left | {"in regions": inside}).items():
            ledger.kept(self.name, step, count, of=records)
            records = count
        return pl.Series(seen, dtype=pl.String), of_samples / reads
