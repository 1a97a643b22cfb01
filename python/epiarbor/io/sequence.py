"""Reads spans of a genome's sequence from FASTA or 2bit."""

import os
from collections.abc import Callable

import numpy as np

from epiarbor import _core
from epiarbor.genome.fit import Extent
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime import ledger
from epiarbor.runtime.arrays import Bytes, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.parallel import located

ReadSpans = Callable[[Ints, Ints], Bytes]
"""Takes the starts and ends of ascending spans that do not overlap, and gives their bases, joined
and in capitals, as far as the chromosome goes. A later call must ask for later spans."""


def read_sequence(path: PathLike, take: Callable[[str, ReadSpans], None]) -> Extent:
    """Hands each chromosome's name and reader to `take`, and returns the chromosomes' lengths."""
    name, lengths = os.fspath(path), dict[str, int]()

    def read(starts: Ints, ends: Ints) -> Bytes:
        return genome.read(starts.astype(np.uint64), ends.astype(np.uint64))

    try:
        genome = _core.sequence.Genome(located(name))
        while (chromosome := genome.next_name()) is not None:
            if chromosome in lengths:
                raise InputError(f"holds two sequences named {chromosome!r}.")
            take(chromosome, read)
            lengths[chromosome] = genome.length()
    except InputError as cause:
        separator = ", " if str(cause).startswith("line ") else ": "
        raise InputError(f"{name}{separator}{cause}") from None
    if not any(lengths.values()):
        raise InputError(f"{name}: holds no sequence. Give a FASTA or 2bit file.")
    ledger.opened(name, genome.checksum())
    ledger.read_as(name, "sequence", len(lengths))
    return Extent(name, lengths, is_exact=True)
