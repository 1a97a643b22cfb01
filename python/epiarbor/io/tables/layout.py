"""Settles where a table starts in a text file, what separates its fields, and its header."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from epiarbor import _core
from epiarbor.io.tables.cells import is_number
from epiarbor.io.tables.text import Text
from epiarbor.runtime.errors import InputError

SPACES = " "
# In order of preference: a row split by semicolons may hold decimal commas.
_SEPARATORS = ("\t", ";", ",", SPACES)
_MAX_LINES_ABOVE, _MAX_FALSE_HEADERS = 200, 6
SAMPLE_ROWS = 50

Fields = Sequence[str]
split_fields = _core.text.split_fields
"""A line's fields, without padding or quotes. A quote counts only around a whole field."""


def _never(fields: Fields) -> bool:
    return False


@dataclass(frozen=True)
class Shape:
    """How to recognise one kind of table."""

    expected: str
    """What the table should look like, for error messages."""
    is_header: Callable[[Fields], bool] = _never
    """Given a line's fields after `plain_name`."""
    is_row: Callable[[Fields], bool] = _never
    """Recognises data, for tables that may lack a header."""
    resembles_row: Callable[[Fields], bool] = _never
    """Tells a broken first row, which must be reported, from a title, which is skipped."""
    short_rows: bool = False
    """Whether a row may leave out its last fields."""
    separators: tuple[str, ...] = _SEPARATORS
    is_borne_out: "Callable[[Layout], bool]" = lambda layout: True
    """Tells a header from a title that passes for one, by the rows below it."""


@dataclass(frozen=True)
class Layout:
    """What the head of a file says about the table in it."""

    offset: int
    separator: str
    header: tuple[str, ...] | None
    header_line: str | None
    sample: tuple[Fields, ...]
    width: int
    """Fields in a row, without those that trailing separators add."""
    numbered_rows: bool = False
    """Whether a row may look like a comment, because it begins with a name such as `#3`."""


@lru_cache(maxsize=1 << 12)
def plain_name(name: str) -> str:
    """A column name without case, spaces or punctuation: `Cell type` becomes `celltype`."""
    return re.sub(r"[\W_]+", "", name.lower())


def is_placeholder_header(fields: Fields) -> bool:
    """Whether these are the headings that R, pandas or polars give a table that had none."""
    names = list(fields[1:] if fields and not fields[0] else fields)
    if len(names) < 3:
        return False
    names = [name.lower().replace("_", "") for name in names]
    prefix = names[0][:-1]
    firsts = {"": "0", "v": "1", "x": "01", "column": "1"}.get(prefix, "")
    return any(
        all(name == f"{prefix}{number}" for number, name in enumerate(names, int(first)))
        for first in firsts
    )


def settle_layout(text: Text, shape: Shape) -> Layout | None:
    """The layout of the table in `text`, or None if it holds no table of that shape."""
    candidates = islice(_candidates(text, shape), _MAX_FALSE_HEADERS + 1)
    return next(filter(shape.is_borne_out, candidates), None)


def _candidates(text: Text, shape: Shape) -> Iterator[Layout]:
    """The layout that each of the first lines suggests, if it passes for a header or a row."""
    above: list[tuple[int, str]] = []
    comment, after_comment = "", 0

    def suggested(offset: int, line: str) -> Layout | None:
        for separator in shape.separators:
            fields = split_fields(line, separator)
            if shape.is_row(fields):
                return _from_first_row(text, shape, separator, offset, above, comment)
            # Headings such as `Sample ID,Peak file` hold spaces that part nothing.
            is_parted = separator != SPACES or not re.search("[\t;,]", line.strip("\t;, "))
            names = [plain_name(field) for field in fields]
            if shape.is_header(names) and (is_parted or len(fields) == _words_below(text, offset)):
                return _layout(text, offset + len(line.encode()) + 1, separator, line, shape)
            # Before a later separator finds a row among spaces between thousands.
            if len(fields) > 1 and _is_commented_header(comment, line, separator, shape):
                return _layout(text, after_comment, separator, comment, shape)
        for separator in shape.separators:
            if _is_commented_header(comment, line, separator, shape):
                return _layout(text, after_comment, separator, comment, shape)
        return None

    for offset, line in _lines(text, 0):
        if not _core.text.holds_data(line):
            is_row = comment and shape.is_row is _never and re.match(r'"?#\d', line)
            if line.strip("#\t,; ") and not is_row:
                comment, after_comment = line, offset + len(line.encode()) + 1
            continue
        if layout := suggested(offset, line):
            yield layout
        above.append((offset, line))
        comment = ""
        if len(above) > _MAX_LINES_ABOVE:
            break


def _words_below(text: Text, offset: int) -> int:
    rows = (
        line for _, line in islice(_lines(text, offset), 1, None) if _core.text.holds_data(line)
    )
    return len(split_fields(next(rows, ""), SPACES))


def _is_commented_header(comment: str, row: str, separator: str, shape: Shape) -> bool:
    names = _filled(_names(comment, separator))
    fits = len(names) == len(_filled(split_fields(row, separator))) or separator == "\t"
    return fits and shape.is_header([plain_name(name) for name in names])


def _from_first_row(
    text: Text,
    shape: Shape,
    separator: str,
    offset: int,
    above: list[tuple[int, str]],
    comment: str,
) -> Layout:
    layout = _layout(text, offset, separator, None)
    for start, line in above:
        fields = _filled(split_fields(line, separator))
        numbers = len(fields) == layout.width > 1 and any(map(is_number, fields[1:]))
        if numbers or shape.resembles_row(fields):
            return Layout(start, separator, None, None, layout.sample, layout.width)
    _, first_row = next(_lines(text, offset))
    if _is_commented_header(comment, first_row, separator, shape):
        return _layout(text, offset, separator, comment)
    if above and len(_filled(split_fields(above[-1][1], separator))) == layout.width > 1:
        return _layout(text, offset, separator, above[-1][1])
    return layout


def _layout(
    text: Text, offset: int, separator: str, header_line: str | None, shape: Shape | None = None
) -> Layout:
    # Where only a header tells a table, its rows begin with users' names.
    has_names = shape is not None and shape.is_row is _never and separator != SPACES
    numbered = separator if has_names else None
    rows = (row for row in _lines(text, offset) if _core.text.holds_data(row[1], numbered))
    head = list(islice(rows, SAMPLE_ROWS))
    sample = tuple(split_fields(line, separator) for _, line in head if line != header_line)
    offset = head[0][0] if head else len(text.data)
    widths = [len(_filled(fields)) for fields in sample]
    if header_line is None:
        return Layout(offset, separator, None, None, sample, min(len(sample[0]), max(widths)))
    names = _names(header_line, separator)
    header = _filled(names)
    # R's write.table gives the column of row names no heading.
    if set(widths) == {len(header) + 1} and all(len(row) > len(names) for row in sample):
        header = ["", *header]
    return Layout(offset, separator, tuple(header), header_line, sample, len(header), has_names)


def _names(line: str, separator: str) -> list[str]:
    # deepTools writes #'chr' 'start' 'end'.
    is_name = re.match(r"#\d", line)
    names = split_fields(line if is_name else line.lstrip("# "), separator)
    return [re.sub(r"^'(.*)'$", r"\1", name) for name in names]


def _filled(fields: list[str]) -> list[str]:
    """Without the empty fields at the end."""
    end = len(fields)
    while end and not fields[end - 1]:
        end -= 1
    return fields[:end]


def _lines(text: Text, offset: int) -> Iterator[tuple[int, str]]:
    data = text.data
    while offset < len(data):
        end = data.find(b"\n", offset)
        end = len(data) if end < 0 else end
        if end - offset > _core.text.LONGEST_LINE:
            raise too_long(text, offset)
        yield offset, data[offset:end].decode()
        offset = end + 1


def too_long(text: Text, offset: int) -> InputError:
    """The error for the line at this byte."""
    cause = f"is longer than the limit of {_core.text.LONGEST_LINE >> 20} MiB."
    return text.error(text.line_at(offset), cause)
