"""Reads the wiggle format: fixedStep and variableStep sections, and bedGraph rows among them."""

import re

import polars as pl

from epiarbor.io.intervals import MAX_COORDINATE
from epiarbor.io.tables.cells import BadCellError, Column, convert
from epiarbor.io.tables.text import Text

_FIELDS = {"fixedstep": 1, "variablestep": 2}
_BEDGRAPH_FIELDS = 4


def is_wig(text: Text) -> bool:
    """Whether the text declares a section. A wig file without one is a bedGraph."""
    head = text.data[: 1 << 16].lower()
    # Searching a large file for one rare letter is many times as fast as searching for a word.
    return any(kind.encode() in head for kind in _FIELDS) or (
        b"S" in text.data and b"Step chrom=" in text.data
    )


def read_wig(text: Text) -> pl.DataFrame:
    """The columns `chrom`, `start`, `end` and `value`, 0-based and half-open."""
    declares = pl.col("text").str.contains(r"(?i)^(fixed|variable)Step\b")
    lines = text.lines().with_columns(pl.col("text").str.strip_chars())
    lines = lines.with_columns(declares=declares).with_columns(
        section=pl.col("declares").cum_sum(), index=pl.int_range(pl.len())
    )
    # Rows above the first declaration form a section that takes bedGraph rows only.
    sections = pl.DataFrame(
        [("", _BEDGRAPH_FIELDS, 1, 1, 1, -1)]
        + [
            (*_declaration(text, line, content), index)
            for line, content, index in lines.filter("declares")["line", "text", "index"].rows()
        ],
        schema=["chrom", "fields", "start", "step", "span", "index"],
        orient="row",
    )
    rows = lines.filter(~pl.col("declares"))
    try:
        return _intervals(rows, sections[rows["section"]])
    except BadCellError as bad:
        raise text.error(rows["line"][bad.row], bad.cause) from None


def _declaration(text: Text, line: int, content: str) -> tuple[str, int, int, int, int]:
    kind, *words = content.split()
    pairs = [word.partition("=") for word in words]
    settings = {key.lower(): value.strip('"') for key, _, value in pairs}
    fields = _FIELDS.get(kind.lower())
    needed = {"chrom", "start"} if fields == 1 else {"chrom"}
    known = {"chrom", "start", "step", "span"}
    if fields is None or not needed <= settings.keys() <= known or not settings["chrom"]:
        raise text.error(
            line,
            "expected `fixedStep chrom=NAME start=N step=N [span=N]` or "
            f"`variableStep chrom=NAME [span=N]`, but found {content[:80]!r}.",
        )
    numbers = []
    for key in ("start", "step", "span"):
        typed = settings.get(key, "1")
        # R writes round numbers as 1e+05.
        number = float(typed) if re.fullmatch(r"[0-9]+(\.[0-9]+)?(e\+?[0-9]+)?", typed) else 0.0
        if not 1 <= number < MAX_COORDINATE or not number.is_integer():
            raise text.error(line, f"{key} ({typed[:40]!r}) must be a whole number from 1.")
        numbers.append(int(number))
    return settings["chrom"], fields, numbers[0], numbers[1], numbers[2]


def _intervals(rows: pl.DataFrame, sections: pl.DataFrame) -> pl.DataFrame:
    """Each row's interval, given the declaration that it stands under."""
    chrom, cells = sections["chrom"], rows["text"]
    # As floats, a huge step cannot overflow before it is checked.
    steps = (rows["index"] - sections["index"] - 1).cast(pl.Float64)
    start = sections["start"] - 1 + steps * sections["step"]
    end = start + sections["span"]
    if (sections["fields"] != 1).any() or cells.str.contains(r"\s").any():
        fields = cells.str.extract_all(r"\S+")
        is_bed = fields.list.len() == _BEDGRAPH_FIELDS
        wrong = ~is_bed & (fields.list.len() != sections["fields"])
        _refuse(wrong, "does not fit the fixedStep or variableStep line above it.")
        is_variable = ~is_bed & (sections["fields"] == 2)

        def integers(index: int, name: str, wanted: pl.Series) -> pl.Series:
            field = fields.list.get(index, null_on_oob=True).alias(name).set(~wanted, "0")
            return convert(field, Column(index, "integer", required=True)).cast(pl.Float64)

        start = (integers(0, "position", is_variable) - 1).zip_with(is_variable, start)
        end = integers(2, "end", is_bed).zip_with(is_bed, start + sections["span"])
        start = integers(1, "start", is_bed).zip_with(is_bed, start)
        chrom, cells = fields.list.first().zip_with(is_bed, chrom), fields.list.last()
    _refuse(start < 0, "starts before the chromosome; wig positions count from 1.")
    _refuse(end < start, "end is before start.")
    _refuse(end >= MAX_COORDINATE, f"end is past the limit of {MAX_COORDINATE:,}.")
    return pl.DataFrame(
        {
            "chrom": convert(chrom, Column(0, "label", required=True)),
            "start": start.cast(pl.Int64),
            "end": end.cast(pl.Int64),
            "value": convert(cells.alias("value"), Column(0, "number")),
        }
    )


def _refuse(wrong: pl.Series, cause: str) -> None:
    if wrong.any():
        raise BadCellError(wrong.arg_true()[0], cause)
