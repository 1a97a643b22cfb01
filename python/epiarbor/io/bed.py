"""The one writer of BED files."""

from pathlib import Path

import polars as pl


def bed_text(rows: pl.DataFrame, track: str | None = None, description: str = "") -> str:
    """A frame's columns as BED's, in their order, under a track line if `track` names one.

    BED has no quoting, so white space in a cell becomes `_`, and an empty cell `.`.
    """
    words = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    rows = rows.with_columns(words.str.replace_all(r"\s", "_").replace("", None))
    body = rows.write_csv(separator="\t", include_header=False, quote_style="never", null_value=".")
    if track is None:
        return body
    has_colours = rows.width >= 9
    line = f'track name="{_quotable(track)}" description="{_quotable(description or track)}"'
    return line + (' itemRgb="On"\n' if has_colours else "\n") + body


def write_bed(rows: pl.DataFrame, path: Path) -> None:
    """Writes a new file of `bed_text`."""
    with path.open("xb") as file:
        file.write(bed_text(rows).encode())


def _quotable(text: str) -> str:
    return " ".join(text.replace('"', "'").replace("\\", "/").split())
