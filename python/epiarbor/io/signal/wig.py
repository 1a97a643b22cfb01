"""Reads the wiggle format: fixedStep and variableStep sections, and bedGraph rows among them."""

import polars as pl

from epiarbor import _core
from epiarbor.io.intervals import INTERVALS, IntervalTable
from epiarbor.io.layouts import format_named
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import Layout
from epiarbor.io.tables.reader import TextTable
from epiarbor.io.tables.text import Text, named_errors

_BEDGRAPH = Layout(offset=0, separator="\t", header=None, header_line=None, sample=(), width=4)
_MAX_BEDGRAPH_BYTES = 16 << 30


def is_wig(text: Text) -> bool:
    """Whether the text declares a section. A wig file without one is a bedGraph."""
    head = text.data[: 1 << 16].lower()
    # Searching a large file for one rare letter is many times as fast as searching for a word.
    is_declared_later = b"S" in text.data and b"Step chrom=" in text.data
    return b"fixedstep" in head or b"variablestep" in head or is_declared_later


def read_wig(text: Text) -> pl.DataFrame:
    """The columns `chrom`, `start`, `end` and `value`, 0-based and half-open."""
    # Each row repeats its chromosome's name, which must not let a small file fill the memory.
    limit = min(_MAX_BEDGRAPH_BYTES, max(256 << 20, 50 * len(text.data)))
    with named_errors(text.source.name, ","):
        rows = Text(text.source, _core.text.wig_as_bedgraph(text.data, limit))
    table = TextTable(rows, _BEDGRAPH, INTERVALS)
    intervals = IntervalTable(table, format_named("bedgraph"), chrom=0, start=1, end=2)
    return intervals.read({"value": Column(3, "number")})
