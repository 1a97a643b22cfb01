"""The Rust reader of rows, against a naive twin made of regular expressions."""

import random
import re

import numpy as np
import polars as pl
import pytest

from epiarbor import _core
from epiarbor.io.tables.cells import MISSING, PLAIN_NUMBER, Column
from epiarbor.io.tables.layout import Layout, Shape
from epiarbor.io.tables.reader import FrameTable, TextTable, open_table
from epiarbor.io.tables.text import Text
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import thread_limit

QUOTED = r'"(?:[^"]|"")*"'
NOT_DATA = (
    r'^[\s,;"]*$|^\s*"?#|^track\s*$|^"?track\s+\w+='
    r"|^browser\s+(position|hide|dense|pack|squish|full)\b"
)
NAMES = ["chr1", "2", "chrUn_KI270302v1", "AAACGAAAGACTCGGA-1_library_twelve", "é", "track", "b"]
ODD_CELLS = ['"a,b"', '"a\tb"', '"a ""b"""', ' "x" ', '"', 'a"b', '""', "", " ", "#1", "NA", " 7 "]
ODD_LINES = ["", "# note", ",,", "\t", "track name=x", "browser hide all", "head", "x y"]
ODD_LINES += ["x\xa0y", "\ufeffa"]
HEADED = Shape("a header", is_header=lambda names: "name" in names)


def naive_fields(line, separator):
    if separator == " ":
        fields = re.findall(rf"({QUOTED}|\S+)\s+", line + " ")
    else:
        fields = re.findall(rf"( *{QUOTED} *|[^{separator}]*){separator}", line + separator)
    fields = map(str.strip, fields)
    return [
        it[1:-1].replace('""', '"').strip() if re.fullmatch(QUOTED, it) else it for it in fields
    ]


def naive_rows(text, separator, width, short_rows):
    """Each row by its line's number, or else the number of the first line that does not fit."""
    rows = {}
    for number, line in enumerate(text.split("\n"), 1):
        line = line.removeprefix("\ufeff")
        if re.search(NOT_DATA, line) or line == "head":
            continue
        is_typed = separator not in line and width > 1 and not short_rows
        fields = naive_fields(line, " " if is_typed else separator)
        if any(fields[width:]) or (len(fields) < width and not short_rows):
            return number
        rows[number] = tuple(it or None for it in (fields + [""] * width)[:width])
    return rows


def table_of(text, separator="\t", width=1, short_rows=False):
    layout = Layout(0, separator, None, "head", (), width)
    shape = Shape("rows", is_header=bool, short_rows=short_rows)
    return TextTable(Text("t", text.encode()), layout, shape)


def random_table(rng):
    separator, width = rng.choice("\t,; "), rng.choice([1, 2, 3, 9])
    oddness, trailing = rng.choice([0, 0.001, 0.03, 0.2]), separator * rng.choice([0, 0, 0, 2])

    def line():
        if rng.random() < oddness:
            return rng.choice(ODD_LINES)
        cells = (rng.choice(ODD_CELLS if rng.random() < oddness else NAMES) for _ in range(width))
        return separator.join(cells) + trailing

    lines = [line() for _ in range(rng.choice([0, 1, 3, 10, 40, 600]))]
    return "\n".join(lines) + rng.choice(["", "\n"]), separator, width, rng.random() < 0.5


def check_against_the_twin(text, separator, width, short_rows):
    table = table_of(text, separator, width, short_rows)
    expected = naive_rows(text, separator, width, short_rows)
    columns = {str(index): Column(index) for index in range(width)}
    if isinstance(expected, int):
        with pytest.raises(InputError, match=rf"^t, line {expected}: has \d+ fields"):
            table.read(columns)
        return
    assert table.read(columns).rows() == list(expected.values())
    lasts = [row[-1] for row in expected.values()]
    coded = {
        "label": Column(width - 1, "label"),
        "key": Column(width - 1, "key", keys=_core.text.Keys(NAMES)),
    }
    labels, keys = table.read(coded)
    assert labels.to_list() == [(it or "").replace("\ufeff", "").strip() or None for it in lasts]
    assert keys.to_list() == [NAMES.index(it) if it in NAMES else None for it in lasts]
    if expected:
        assert table.place(len(expected) - 1) == f"line {max(expected)}"


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_read_as_the_twin_reads_them(seed):
    rng = random.Random(seed)
    for _ in range(100):
        check_against_the_twin(*random_table(rng))


def random_number(rng):
    def digits():
        return "".join(rng.choices("0123456789", k=rng.choice([0, 1, 2, 6, 7, 8, 9, 15, 16, 17])))

    word = rng.choice(["", "", "-", "+"]) + digits() + rng.choice(["", "." + digits()])
    word += rng.choice(["", "", "", f"e{rng.randint(-330, 310)}"])
    return word if re.fullmatch(PLAIN_NUMBER, word) else rng.choice(MISSING).upper()


def test_numbers_have_the_bits_that_python_gives_them():
    rng = random.Random(0)
    words = [random_number(rng) for _ in range(30_000)]
    table = table_of("".join(f"x\t{word}\n" for word in words), width=2)
    expected = np.array([np.nan if word.lower() in MISSING else float(word) for word in words])
    read = table.read({"x": Column(1, "number")}).to_series()
    assert read.null_count() == np.isnan(expected).sum()
    assert read.drop_nulls().to_numpy().tobytes() == expected[~np.isnan(expected)].tobytes()
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(table.read_matrix({"x": 1})[0], expected.astype(np.float32))


def test_whole_numbers_of_every_length_are_exact():
    rng = random.Random(0)
    values = [rng.choice([1, -1]) * rng.randrange(10**length) for length in [*range(19)] * 50]
    table = table_of("\n".join([*map(str, values), "1e+05", "+7", "007", "1.66e+08"]))
    read = table.read({"x": Column(0, "integer")}).to_series()
    assert read.to_list() == [*values, 100_000, 7, 7, 166_000_000]


@pytest.mark.parametrize(
    "cell", ["-", "1.2.3", "1-2", "--1", "1/2", "1:2", "-.", "1e", "0x1", "\uff11"]
)
def test_what_is_nearly_a_number_is_refused_with_its_line(cell):
    table = table_of(f"1234567.890123\n# note\n{cell}\n5\n")
    for read in (
        lambda: table.read({"x": Column(0, "number")}),
        lambda: table.read_matrix({"x": 0}),
    ):
        with pytest.raises(InputError, match=r"t, line 3: x \(.*\) is not a number"):
            read()


@pytest.fixture(scope="module")
def large():
    """Lines that fill several parts, with remarks and quotes here and there, and their frame."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"name": rng.choice(NAMES, 40_000)})
    frame = frame.hstack(pl.DataFrame(rng.integers(0, 10 ** np.arange(1, 7), (40_000, 6))))
    lines = frame.write_csv().splitlines()
    for place in sorted(rng.integers(1, len(lines), 12), reverse=True):
        lines[place] = '"' + lines[place].replace(",", '","') + '"'
        lines.insert(place, rng.choice(["", "# note", lines[0]]))
    return lines, frame


def opened(lines):
    return open_table(Text("t", "\n".join(lines).encode()), HEADED)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_large_table_reads_as_its_frame_does(large, threads):
    lines, frame = large
    columns = {"name": Column(0, "label"), "text": Column(0), "count": Column(6, "integer")}
    table, twin = opened(lines), FrameTable(frame, "frame")
    with thread_limit(threads):
        assert table.read(columns).equals(twin.read(columns))
        keys = table.read({"key": Column(0, "key", keys=_core.text.Keys(NAMES[1:]))})["key"]
        places = frame[:, 0].replace_strict(NAMES[1:], range(len(NAMES) - 1), default=None)
        assert keys.to_list() == places.to_list()
        for each in (table, twin):
            matrix = each.read_matrix({str(index): index for index in range(6, 0, -1)})
            assert matrix.flags.c_contiguous
            assert matrix.flags.writeable
            np.testing.assert_array_equal(matrix, frame[:, :0:-1].to_numpy().T)


def test_the_first_of_several_broken_lines_is_named(large):
    lines = list(large[0])
    lines[39_000] = lines[30_000] = "a,1,2"
    with pytest.raises(InputError, match=r"line 30001: has 3 fields, but the table has 7.$"):
        opened(lines).read({"name": Column(0)})
    with pytest.raises(InputError, match=r"line 30001: .* Was the file cut short"):
        opened(lines[:30_001]).read_matrix({"count": 1})


def test_a_matrix_takes_decimal_commas_in_some_of_its_columns():
    matrix = opened(["name;a;b", "x;1,5;2", "y;NA;3"]).read_matrix({"a": 1, "b": 2})
    np.testing.assert_array_equal(matrix, [[1.5, np.nan], [2, 3]])


def test_spread_rows_come_from_all_over_the_table():
    table = opened(["name,a", *(f"x,{number:04}" for number in range(1000))])
    assert [int(row[1]) // 100 for row in table.spread(10)] == list(range(10))
    assert len(table.spread(1000)) == 1000
