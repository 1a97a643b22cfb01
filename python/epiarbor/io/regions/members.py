"""Reads a set to score: genes, SNPs or regions, alone or with a trait for each."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from epiarbor.genome.chromosomes import codes_in
from epiarbor.io import layouts as formats
from epiarbor.io.genes.gene_ids import (
    ROW_NAME_HEADINGS,
    VAGUE_HEADINGS,
    are_row_numbers,
    gene_columns,
    has_full_rows,
    names_genes,
)
from epiarbor.io.intervals import INTERVALS, MAX_COORDINATE, IntervalTable
from epiarbor.io.regions import bedpe
from epiarbor.io.sheets import tidied_labels
from epiarbor.io.tables.cells import BadCellError, Column, convert, is_number
from epiarbor.io.tables.layout import SPACES, Fields, Shape, plain_name, split_fields
from epiarbor.io.tables.list_cells import named_lists, one_row_each
from epiarbor.io.tables.reader import (
    FrameTable,
    Table,
    TableLike,
    find_table,
    is_frame,
    is_path,
    to_frame,
)
from epiarbor.io.tables.text import Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_TRAIT_HEADINGS = ("trait", "DISEASE/TRAIT", "mapped_trait", "phenotype", "disease")
_GFF_FIELDS = 9
_ALLELES = r"(?:[-:_][ACGT]+[-:_/][ACGT]+(?:_b3[78])?)?"
_LOCUS = rf"^([^:\s]+):([0-9]{{1,12}})(?:(?:[-:_]|\.\.)([0-9]{{1,12}}))?(?::[-+*])?{_ALLELES}$"
# Signac writes chr1-100-200, and GTEx chr1_100_A_G_b38. So might a gene be named.
_LOCUS_WITHOUT_COLON = rf"^(\S+?)[-_]([0-9]{{1,12}})(?:[-_]([0-9]{{1,12}}))?{_ALLELES}$"
# A genome browser writes chr1:1,000-2,000.
_grouped_locus = re.compile(r":(\d{1,3}(,\d{3})+|\d+)(-(\d{1,3}(,\d{3})+|\d+))?(?![\w:])")


def _is_gene_header(names: Fields) -> bool:
    """Far to the right, `gene` may also be a cell of a row, which then has numbers too."""
    has_numbers = any(map(str.isdigit, names))
    # A GFF's third field is often `gene`.
    is_early = names_genes(names[:2]) or (names_genes(names[:3]) and len(names) != _GFF_FIELDS)
    return is_early or (names_genes(names) and not has_numbers)


_GENE_TABLE = Shape(
    "a column of genes", _is_gene_header, short_rows=True, is_borne_out=has_full_rows
)


@dataclass(frozen=True, eq=False)
class Members:
    """What a set lists."""

    rows: pl.DataFrame
    """`identifier`, or `chrom`, `start` and `end`; and `trait` if the file has several."""
    name: str
    unread: tuple[str, ...] = ()
    """The entries of a list of loci that are not loci."""


MembersLike = TableLike | Iterable[str] | Mapping[str, Iterable[str]]


def read_members(
    source: MembersLike, chromosomes: Sequence[str], by: str | None = None, name: str = "the set"
) -> Members:
    """Reads a file, a frame, a list or named lists. `by` names the column of traits."""
    unread: tuple[str, ...] = ()
    content: Text | pl.DataFrame
    if is_path(source):
        content = read_text(source)
        name = content.name
    elif isinstance(source, Mapping):
        content = named_lists(source, "trait", "gene")
    elif is_frame(source):
        content = to_frame(source, name)
    elif isinstance(source, Iterable):
        content = pl.DataFrame({"gene": [str(each) for each in source]}, {"gene": pl.String})
    else:
        raise InputError(f"{name}: expected a file name, a data frame or a list.")
    if _has_coordinates(content, chromosomes):
        rows = _intervals(bedpe.open_regions(content, name), by)
    else:
        rows, unread = _as_loci(_identifiers(content, by, name), chromosomes, name)
    kind = "list of genes" if "identifier" in rows else "list of loci"
    ledger.read_as(name, kind, rows.height + len(unread))
    if "trait" in rows:
        rows = rows.with_columns(tidied_labels(rows["trait"])).drop_nulls("trait")
    if rows.is_empty():
        raise InputError(f"{name}: lists no gene, SNP or region.")
    if "trait" in rows and rows["trait"].n_unique() == 1:
        rows = rows.drop("trait")
    rows = rows.unique(maintain_order=True)
    ledger.kept(name, "distinct", rows.height)
    return Members(rows, name, unread)


def _table(source: Text | pl.DataFrame, shape: Shape, name: str = "") -> Table | None:
    return find_table(source, shape) if isinstance(source, Text) else FrameTable(source, name)


def _has_coordinates(source: Text | pl.DataFrame, chromosomes: Sequence[str]) -> bool:
    table = _table(source, INTERVALS)
    if table is None or table.find(*formats.CHROM_NAMES) is not None:
        places = (*formats.START_NAMES, *formats.POSITION_NAMES)
        return table is not None and table.find(*places) is not None
    # A gene and two counts look like a BED row too, and so does chr1:1,000,000.
    firsts = [row[0] for row in table.sample if formats.is_interval_row(row) and ":" not in row[0]]
    genes = _table(source, _GENE_TABLE)
    headings = [] if genes is None else [plain_name(name) for name in genes.header or ()]
    has_genes = names_genes([name for name in headings if name not in VAGUE_HEADINGS])
    if names_genes(headings[:1]) or (has_genes and not any(map(_is_chr, firsts))):
        return False
    codes = codes_in(chromosomes, firsts)
    known = [first for first, code in zip(firsts, codes, strict=True) if code >= 0]
    # One Entrez id may be a chromosome's number, but most are longer.
    long_numbers = [first for first in firsts if re.fullmatch(r"\d{3,}", first)]
    if known and 2 * len(set(long_numbers).difference(known)) < len(set(firsts)):
        return True
    return 2 * sum(map(_is_chr, firsts)) > len(firsts)


def _is_chr(name: str) -> bool:
    return name.startswith("chr")


def _trait(table: Table, by: str | None) -> dict[str, Column]:
    place = table.find(*_TRAIT_HEADINGS) if by is None else table.find(by)
    if by is not None and place is None:
        if not (by.isdecimal() and 1 <= int(by) <= table.width):
            have = ", ".join(table.header or (f"numbered 1 to {table.width}",))
            raise InputError(f"--by: {table.name} has no column {by!r}. Its columns are {have}.")
        place = int(by) - 1
    return {} if place is None else {"trait": Column(place)}


def _intervals(intervals: IntervalTable, by: str | None) -> pl.DataFrame:
    table, trait = intervals.table, _trait(intervals.table, by)
    if intervals.end is not None:
        rows = bedpe.read_ends(intervals, trait).cast({"chrom": pl.String})
        return rows.with_columns(end=pl.max_horizontal("end", pl.col("start") + 1))
    # The GWAS Catalog leaves unmapped SNPs empty, and lists several as `a;b` or `a x b`.
    cells = table.read({"chrom": Column(intervals.chrom), "end": Column(intervals.start)} | trait)
    several = pl.col("chrom", "end").str.replace_all(" x ", ";").str.split(";")
    rows = cells.with_row_index("row").drop_nulls(["chrom", "end"]).with_columns(several)
    chroms, places = (rows[name].list.len() for name in ("chrom", "end"))
    if len(uneven := rows["row"].filter(chroms != places)):
        raise table.error(uneven[0], "lists more chromosomes than positions, or fewer.")
    rows = one_row_each(rows, "chrom", "end")
    try:
        ends = convert(rows["end"].alias("the position"), Column(0, "integer"))
    except BadCellError as bad:
        raise table.error(rows["row"][bad.row], bad.cause) from None
    if len(outside := rows["row"].filter(~ends.is_between(1, MAX_COORDINATE - 1))):
        raise table.error(outside[0], f"a position must be from 1 to {MAX_COORDINATE - 1:,}.")
    chrom = pl.col("chrom").str.strip_chars()
    return rows.select(chrom, (ends - 1).alias("start"), ends.alias("end"), *trait).drop_nulls(
        "end"
    )


def _identifiers(source: Text | pl.DataFrame, by: str | None, name: str) -> pl.DataFrame:
    if (table := _table(source, _GENE_TABLE, name)) is not None:
        columns = {"identifier": Column(gene_columns(table)[0])} | _trait(table, by)
        return table.read(columns).drop_nulls("identifier")
    if by is not None:
        raise InputError(f"--by: {name} needs a header, with a column named gene.")
    assert isinstance(source, Text)
    return pl.DataFrame({"identifier": _listed(source)}, {"identifier": pl.String})


def _as_loci(
    rows: pl.DataFrame, chromosomes: Sequence[str], name: str
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Coordinates in place of identifiers if most are loci, and the entries that are not."""
    plain = rows["identifier"].str.replace_all(r",(\d{3})", "${1}")
    pattern = _LOCUS
    if 2 * plain.str.contains(_LOCUS).sum() < rows.height:
        pattern = _LOCUS_WITHOUT_COLON
        named = plain.str.extract(pattern).drop_nulls()
        if 2 * sum(code >= 0 for code in codes_in(chromosomes, named)) < rows.height:
            return rows, ()
    if rows.is_empty():
        return rows, ()
    chrom, start, end = (plain.str.extract(pattern, group) for group in (1, 2, 3))
    first, last = start.cast(pl.Int64), end.fill_null(start).cast(pl.Int64)
    # They count from 1, as genome browsers do. Signac's names keep a BED's start, which may be 0.
    first = first if pattern == _LOCUS else first.clip(lower_bound=1)
    loci = rows.with_columns(chrom=chrom, start=first - 1, end=last).drop_nulls("chrom")
    wrong = loci.filter(~pl.col("start").is_between(0, pl.col("end"), "left"))["identifier"]
    if len(wrong):
        raise InputError(
            f"{name}: {wrong[0]} must start at 1 or more, and not end before it starts."
        )
    others = rows["identifier"].filter(chrom.is_null())
    return loci.drop("identifier"), tuple(others.unique(maintain_order=True))


def _listed(text: Text) -> list[str]:
    """The genes of a file without a header: all its words, or the first column of a table."""
    lines = [
        _grouped_locus.sub(lambda locus: locus[0].replace(",", ""), line)
        for line in text.lines()["text"]
    ]
    separator = next((it for it in "\t;," if any(it in line for line in lines)), SPACES)
    fields = [split_fields(line, separator) for line in lines]
    has_header = len(fields) > 1 and _heads_a_vector(fields[0], fields[1])
    rows = [[cell for cell in row if cell] for row in fields[has_header:]]
    rows = [row for row in rows if row]
    pairs = [row[:2] for row in rows if len(row) > 1]
    is_table = has_header or len(rows) > 1
    if len(pairs) > 1 and not has_header and not rows[0][0].isdecimal():
        # Any other heading stands above row numbers too.
        pairs = [row[:2] for row in rows[1:] if len(row) > 1]
    if is_table and 2 * len(pairs) > len(rows) and are_row_numbers(*zip(*pairs, strict=True)):
        return [second for _, second in pairs]
    annotated = any(is_number(cell) and not row[0].isdigit() for row in rows for cell in row[1:])
    if is_table and (separator == "\t" or annotated or has_header):
        return [row[0] for row in rows]
    return [word for row in rows for cell in row for word in re.split(r"\s+", cell)]


def _heads_a_vector(first: Fields, second: Fields) -> bool:
    """Whether a line is what R or pandas put above a list without a name: `"","x"` or `,0`."""
    if len(first) > 1:
        return plain_name(first[0]) in ROW_NAME_HEADINGS[:2]
    return first[0] in ("x", "V1") or (first[0] == "0" and not second[0].isdecimal())
