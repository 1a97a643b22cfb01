"""Reads the wiggle format: fixedStep and variableStep sections, and bedGraph rows among them."""

from epiarbor import _core
from epiarbor.io.intervals import INTERVALS, IntervalTable
from epiarbor.io.layouts import Format
from epiarbor.io.tables.layout import Layout
from epiarbor.io.tables.reader import TextTable
from epiarbor.io.tables.text import Text, named_errors

_BEDGRAPH = Layout(0, "\t", ("chrom", "start", "end", "value"), None, sample=(), width=4)
_MAX_BEDGRAPH_BYTES = 16 << 30


def is_wig(text: Text) -> bool:
    """Whether the text declares a section. A wig file without one is a bedGraph."""
    head = text.data[: 1 << 16].lower()
    # Searching a large file for one rare letter is many times as fast as searching for a word.
    is_declared_later = b"S" in text.data and b"Step chrom=" in text.data
    return b"fixedstep" in head or b"variablestep" in head or is_declared_later


def open_wig(text: Text) -> IntervalTable:
    """The file as a bedGraph whose rows stand on the same lines."""
    # Each row repeats its chromosome's name, which must not let a small file fill the memory.
    limit = min(_MAX_BEDGRAPH_BYTES, max(256 << 20, 50 * len(text.data)))
    with named_errors(text.name, ","):
        rows = Text(text.name, _core.text.wig_as_bedgraph(text.data, limit))
    return IntervalTable(TextTable(rows, _BEDGRAPH, INTERVALS), Format("wig"), 0, 1, 2)
