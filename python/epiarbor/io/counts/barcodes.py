"""Finds the cells of a table in the libraries that hold their reads.

Programs that merge libraries keep a barcode's bases and add a tag: `-2` (cellranger aggr), `-1_2`
(Seurat), `pbmc#` (ArchR), `-1-pbmc` (anndata), `___pbmc` (cisTopic). A library is told by its name,
in the tag or in a column. Failing that the reads tell it, as libraries share few barcodes of cells.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from epiarbor.io.sheets import column_named
from epiarbor.io.tables.layout import plain_name
from epiarbor.runtime.errors import InputError

_BASES = r"[ACGTN]{8,}(?:[-+_][ACGTN]{8,})*"
_LIBRARY_HEADINGS = ("file", "fragments", "path", "sample", "library", "orig.ident", "batch")
_TAG = ["before", "after"]
# A library has about a hundredth of its cells' barcodes in common with another.
_LEAST_SHARE = 0.25
_NEARLY_EQUAL = 0.8


@dataclass(frozen=True, eq=False)
class Library:
    """One file of single cells."""

    name: str
    aliases: tuple[str, ...]
    """What a table may call it."""
    barcodes: pl.Series
    """Those of all its cells, or of its first reads."""


def barcode_column(table: pl.DataFrame, libraries: Sequence[Library]) -> pl.Series:
    """The column that has most of the libraries' barcodes."""
    known = _bases(pl.concat(library.barcodes for library in libraries)).unique().implode()

    def merit(column: pl.Series) -> tuple[int, bool, bool]:
        values = column.unique()
        found = int(_bases(values).unique().is_in(known).sum())
        return found, len(values) == len(column), "barcode" in plain_name(column.name)

    return max(table.get_columns(), key=merit)


def find_cells(
    barcodes: pl.Series, table: pl.DataFrame, libraries: Sequence[Library]
) -> pl.DataFrame:
    """Each `cell` (a row of the table) with its `library`, and its `barcode` as that spells it."""
    is_listed = barcodes.is_in(libraries[0].barcodes.implode())
    if len(libraries) == 1 and barcodes.is_unique().all() and is_listed.sum() > 0.9 * len(barcodes):
        # Whatever other columns say, the one library has these cells.
        return barcodes.to_frame("barcode").with_row_index("cell").with_columns(library=0)
    aliases = [alias for library in libraries for alias in library.aliases]
    cells = _parsed(barcodes, aliases).with_row_index("cell")
    columns = [column_named(table, heading) for heading in _LIBRARY_HEADINGS]
    labels = [column for column in columns if column is not None]
    tags = cells["before"] + cells["after"].str.replace(r"^-\d+", "")
    named = _named_libraries([*labels, tags.str.strip_chars("-_#:. ")], libraries)
    cells = cells.with_columns(label=labels[0].fill_null("") if labels else pl.lit(""))
    if named is not None:
        cells = cells.with_columns(library=named).drop_nulls("library")
    seen = pl.concat(
        _parsed(library.barcodes, aliases).with_columns(library=pl.lit(number, pl.Int64))
        for number, library in enumerate(libraries)
    )
    if named is not None or len(libraries) == 1 or cells.n_unique([*_TAG, "label"]) == 1:
        numbers = pl.DataFrame({"library": range(len(libraries))})
        placed = cells if named is not None else cells.join(numbers, how="cross")
        for spelling in ("barcode", "untagged") if named is not None else ("barcode",):
            found = placed.select("cell", "library", "bases", barcode=spelling)
            if _is_spelled_as(found, seen) and not (labels and _has_repeats(found)):
                return found.drop("bases")
    return _found_by_reads(cells, seen)


def _is_spelled_as(cells: pl.DataFrame, seen: pl.DataFrame) -> bool:
    """Whether, in each library, most barcodes that have a cell's bases have its tag too."""
    alike = seen.join(cells, on=["library", "bases"], how="semi")
    same = alike.join(cells, on=["library", "barcode"], how="semi")
    counts = dict(same["library"].value_counts().rows())
    return all(
        2 * counts.get(each, 0) > count for each, count in alike["library"].value_counts().rows()
    )


def _found_by_reads(cells: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Gives the cells of each tag and label to the libraries and tags where they are common."""
    part, target = [*_TAG, "label"], ["library", "before_seen", "after_seen"]
    seen = seen.select("library", "bases", before_seen="before", after_seen="after")
    seen = seen.with_columns(reads=pl.len().over(target))
    cells = cells.with_columns(size=pl.len().over(part))
    pairs = cells.join(seen, on=["bases", "library"] if "library" in cells else "bases")
    matches = pairs.group_by(*part, *target).agg(
        hits=pl.len(), share=pl.len() / pl.first("reads"), depth=pl.len() / pl.first("size")
    )
    share, depth = pl.col("share"), pl.col("depth")
    likely = matches.filter(
        share >= _LEAST_SHARE * share.max().over(part),
        depth >= _LEAST_SHARE * depth.sort_by("hits", "depth").last().over(target),
    )
    # Where libraries have many barcodes in common, a tag must fit best, or have the right number.
    best = likely.filter(
        depth.max().over(*target, *_TAG) >= _NEARLY_EQUAL * depth.max().over(target)
    )
    has_number = pl.col("after").str.extract(r"(\d+)$") == (pl.col("library") + 1).cast(pl.String)
    is_told_by_order = has_number.any().over(target) & (seen["library"].max() != 0)
    in_order = best.filter(has_number | ~is_told_by_order)
    barcode = pl.concat_str("before_seen", "bases", "after_seen")
    for chosen in (likely, best, in_order):
        found = cells.drop("library", strict=False).join(chosen, on=part)
        found = found.select("cell", "library", barcode=barcode).sort("cell", "library")
        if not _has_repeats(found):
            break
    return found


def _has_repeats(found: pl.DataFrame) -> bool:
    return found.n_unique(["library", "barcode"]) < found.height


def _bases(barcodes: pl.Series) -> pl.Series:
    return barcodes.str.extract(f"({_BASES})").fill_null(barcodes)


def _parsed(barcodes: pl.Series, names: list[str]) -> pl.DataFrame:
    """Each `barcode`, its `bases`, its tag `before` and `after` them, and it `untagged`.

    That is without a library's name or Seurat's number, which is all that can be taken off a
    barcode that is not made of bases.
    """
    name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    bases = pl.col("barcode").str.extract(f"({_BASES})")
    untagged = pl.col("barcode").str.replace(
        rf"^(?:{name})[#:_]|[-_]+(?:{name})$|(-\d+)_\d+$", "${1}"
    )
    parts = barcodes.to_frame("barcode").with_columns(untagged=untagged)
    parts = parts.with_columns(bases=pl.coalesce(bases, "untagged"))
    tag = pl.col("barcode").str.splitn(pl.col("bases"), 2).struct.rename_fields(_TAG)
    return parts.with_columns(tag=tag).unnest("tag")


def _named_libraries(columns: list[pl.Series], libraries: Sequence[Library]) -> pl.Series | None:
    """Each cell's library, by the first column that names them all."""

    def library_of(text: str) -> int | None:
        found = [number for number, each in enumerate(libraries) if text in each.aliases]
        if not found and len(libraries) > 1 and re.search("[A-Za-z]", text):
            # GEO puts an accession before each name.
            is_in = re.compile(rf"(?i)(^|[\W_]){re.escape(text)}([\W_]|$)").search
            found = [number for number, each in enumerate(libraries) if is_in(each.aliases[0])]
        return found[0] if len(found) == 1 else None

    for column in columns:
        numbers = {text: library_of(text) for text in column.drop_nulls().unique()}
        if len(set(numbers.values()) - {None}) == len(libraries):
            return column.replace_strict(numbers, default=None, return_dtype=pl.Int64)
    return None


def barcode_mismatch(table: str, unmatched: pl.Series, total: int, library: Library) -> InputError:
    """The error for a table that does not describe a library's cells."""
    others = library.barcodes.unique(maintain_order=True).head(3)
    if others.is_empty():
        return InputError(f"{library.name}: has no barcodes. In a BAM file they are the tag CB.")
    return InputError(
        f"{len(unmatched):,} of the {total:,} barcodes in {table} are not in {library.name}. The "
        f"first has {', '.join(unmatched.head(3))}; the second has {', '.join(others)}. "
        "Do they describe the same cells?"
    )
