"""PHYLIP's distance matrices: square, or either triangle with or without the diagonal."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from epiarbor.io.tables.cells import PLAIN_NUMBER, BadCellError, Column, convert
from epiarbor.io.tables.text import Text
from epiarbor.io.trees.exports import single_words
from epiarbor.io.trees.names import PHYLIP_LETTERS
from epiarbor.io.trees.newick import format_number
from epiarbor.runtime.arrays import Floats, Ints
from epiarbor.runtime.errors import InputError

Parsed = tuple[list[str], Floats, Callable[[int, str], InputError]]
"""Names, values, and a way to make an error about a row."""

_count_line = re.compile(rb"\s*(\d{1,9})[ \t]*\n").match
# Two rows fit some layout however they are split.
_FEWEST_TELLING_ROWS = 3
_WORDS = r"\S+"
_NUMBERS = rf"(?:\s+{PLAIN_NUMBER})*\s*"
_STRICT_NAME = rf"^(.{{0,{PHYLIP_LETTERS}}})(.*)$"
_SPACED_NAME = rf"^(.*?)({_NUMBERS})$"


def is_phylip(text: Text) -> bool:
    """Whether the first line holds only the number of samples."""
    return _count_line(text.data) is not None


def parse_phylip(text: Text) -> Parsed:
    """Rows may continue on further lines, but each starts a line. That tells the layout."""
    first_line = _count_line(text.data)
    assert first_line is not None
    size, lines = int(first_line[1]), text.lines(first_line.end())
    unread: InputError | None = None
    for words in _ways_to_split(lines["text"]):
        counts = words.list.len().to_numpy()
        line_starts = np.cumsum(counts, dtype=np.int64) - counts
        for first_columns, lengths in _layouts(size, int(counts.sum())):
            starts = np.cumsum(lengths + 1) - lengths - 1
            if np.isin(starts, line_starts).all():
                line_of = np.repeat(lines["line"].to_numpy(), counts)
                cells = pl.concat([pl.Series(dtype=pl.String), *words])
                try:
                    return _parsed(text, cells, line_of, starts, first_columns, lengths)
                except InputError as error:
                    # Names of two words may fill out a triangle to one with a diagonal.
                    unread = unread or error
        if size < _FEWEST_TELLING_ROWS:
            break
    raise unread or text.error(
        1,
        f"announces {size} samples, but the rows below are neither a square nor a triangle of "
        "that many, each with its name first.",
    )


def _ways_to_split(lines: pl.Series) -> Iterator[pl.Series]:
    """The words of each line: parted by spaces; with a name of ten letters; with a longer one."""
    yield lines.str.extract_all(_WORDS)
    line = pl.col("text").str
    frame = lines.to_frame("text")
    is_continued = line.contains(rf"^{_NUMBERS}$")
    for pattern in (_STRICT_NAME, _SPACED_NAME):
        name, rest = line.extract(pattern, 1), line.extract(pattern, 2)
        named = pl.concat_list(name.str.strip_chars(), rest.str.extract_all(_WORDS))
        words = pl.when(is_continued).then(line.extract_all(_WORDS)).otherwise(named)
        yield frame.select(words).to_series()


def _layouts(size: int, words: int) -> Iterator[tuple[Ints, Ints]]:
    """For each layout that has this many words: each row's first column, and its length."""
    if size > words:
        return
    rows, zeros = np.arange(size), np.zeros(size, np.int64)
    for first_columns, lengths in (
        (zeros, zeros + size),
        (zeros, rows),
        (zeros, rows + 1),
        (rows + 1, size - rows - 1),
        (rows, size - rows),
    ):
        if lengths.sum() + size == words:
            yield first_columns, lengths


def _parsed(
    text: Text, cells: pl.Series, line_of: Ints, starts: Ints, first_columns: Ints, lengths: Ints
) -> Parsed:
    size, names = len(starts), cells.gather(starts).to_list()
    try:
        distances = cells.alias("a distance").scatter(starts, None)
        numbers = convert(distances, Column(0, "number")).to_numpy()
    except BadCellError as bad:
        raise text.error(line_of[bad.row], bad.cause) from None
    values = np.zeros((size, size))
    for row, (start, column, length) in enumerate(
        zip(starts + 1, first_columns, lengths, strict=True)
    ):
        values[row, column : column + length] = numbers[start : start + length]
    if (lengths < size).any():
        if np.diag(values).any() and (np.diag(values) != 1).any():
            row = np.flatnonzero(np.diag(values))[0]
            raise text.error(line_of[starts[row]], "the distance to the sample itself is not 0.")
        values += values.T - np.diag(np.diag(values))
    return names, values, lambda row, cause: text.error(line_of[starts[row]], cause)


def phylip_names(names: Sequence[str], relaxed: bool = False) -> list[str]:
    """Distinct names that PHYLIP's programs take: of ten letters at most, unless `relaxed`."""
    if relaxed:
        return single_words(names, r"[\s()\[\]:;,']")
    return single_words(names, r"[^!-~]|[()\[\]:;,']", PHYLIP_LETTERS)


def phylip_renaming(names: Sequence[str]) -> pl.DataFrame | None:
    """Each `sample` with its `phylip_name`, unless no name had to change."""
    short = phylip_names(names)
    return None if short == list(names) else pl.DataFrame({"phylip_name": short, "sample": names})


def format_phylip(names: Sequence[str], values: Floats, relaxed: bool = False) -> str:
    """The square matrix, under `phylip_names`."""
    rows = zip(phylip_names(names, relaxed), values.tolist(), strict=True)
    lines = (f"{name:<10} {' '.join(map(format_number, row))}\n" for name, row in rows)
    return f"{len(names)}\n" + "".join(lines)
