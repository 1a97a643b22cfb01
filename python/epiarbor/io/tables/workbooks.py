"""Gives the first sheet of an Excel workbook as text."""

import polars as pl

from epiarbor.runtime.errors import InputError


def _with_all_digits(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's text of a number has nine decimals, so that of a small p-value is 0."""
    texts, numbers = texts.cast(pl.String), numbers.cast(pl.Float64)
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, texts)


def workbook_text(name: str, stored: bytes) -> bytes:
    """The first sheet's cells, parted by tabs."""
    import fastexcel

    try:
        book = fastexcel.read_excel(stored)
        texts, numbers = (
            book.load_sheet(0, header_row=None, skip_rows=0, dtypes=kind).to_polars()
            for kind in ("string", "float")
        )
    except fastexcel.FastExcelError:
        raise InputError(f"{name}: is not an Excel workbook, or is damaged.") from None
    cells = pl.DataFrame(list(map(_with_all_digits, texts, numbers)))
    cells = cells.select(pl.all().str.replace_all(r"[\r\n]+", " "))
    return cells.write_csv(separator="\t", include_header=False).encode()
