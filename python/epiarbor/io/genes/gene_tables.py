"""Finds the genes in a BED or a table: UCSC's, BioMart's, a SAF, or a list with places."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from epiarbor.io.genes.biotypes import gene_class
from epiarbor.io.genes.gene_ids import (
    ENSEMBL_HEADINGS,
    ENTREZ_HEADINGS,
    ROW_NAME_HEADINGS,
    SYMBOL_HEADINGS,
)
from epiarbor.io.intervals import IntervalTable, open_intervals
from epiarbor.io.layouts import CHROM_NAMES, Format
from epiarbor.io.tables.cells import Column, are_missing, is_number
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, find_table, open_table
from epiarbor.io.tables.text import Text
from epiarbor.runtime import ledger

_CHROM_HEADINGS = (*CHROM_NAMES, "Chromosome/scaffold name")
_SPANS = {
    ("Gene start (bp)", "Gene end (bp)"): "BioMart table",
    ("start_position", "end_position"): "BioMart table",
    ("Transcript start (bp)", "Transcript end (bp)"): "BioMart table",
    ("gene_seq_start", "gene_seq_end"): "BioMart table",
    ("txStart", "txEnd"): "genePred",
    ("gene_start", "gene_end"): "table",
    ("transcript_start", "transcript_end"): "table",
}
_SAF = {"geneid", "chr", "start", "end", "strand"}
_ID_HEADINGS = ("gene_id", *ENSEMBL_HEADINGS)
_STRANDS = {
    **dict.fromkeys(("+", "1", "+1", "1.0", "plus", "forward", "f", "w"), "+"),
    **dict.fromkeys(("-", "-1", "-1.0", "minus", "reverse", "r", "c"), "-"),
    **dict.fromkeys((".", "*", "?", "0"), "."),
}


def open_genes(source: TableLike) -> IntervalTable:
    """Opens a file or frame of genes, with its coordinates as they stand."""
    is_other = isinstance(source, Text) and not find_table(source.head, _GENE_TABLE)
    if not is_other and (known := _known_layout(open_table(source, _GENE_TABLE, "the genes"))):
        return known
    intervals = open_intervals(source, frame_name="the genes")
    header = intervals.table.header or ()
    # featureCounts spells them so. Any table might have `gene_id`.
    is_saf = _SAF.issubset(map(plain_name, header)) and not {"GeneID", "Geneid"}.isdisjoint(header)
    return replace(intervals, format=Format("SAF")) if is_saf else intervals


def table_genes(intervals: IntervalTable) -> tuple[pl.DataFrame, bool]:
    """The rows as `gff_genes` gives them, and whether rows of one id are parts of one gene."""
    table, format = intervals.table, intervals.format
    layout = "BED or table" if format.row else format.name
    places = _naming_columns(intervals)
    columns = {name: Column(place) for name, place in places.items() if place is not None}
    if coding := _coding_span(intervals):
        columns |= {"coding_start": Column(coding[0], "integer")}
        columns |= {"coding_end": Column(coding[1], "integer")}
    rows = intervals.read(columns)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(n) for n in places if n not in columns)
    # Frames are never shifted, and a start of 0 disproves that a file counts from 1.
    if layout in ("SAF", "BioMart table") and table.source and not (rows["start"] == 0).any():
        rows, layout = rows.with_columns(pl.col("start") - 1), f"{layout}, counted from 1"
    ledger.read_as(table.name, layout, rows.height)
    if coding and places["biotype"] is None:
        translated = pl.col("coding_start") < pl.col("coding_end")
        rows = rows.with_columns(biotype=pl.when(translated).then(pl.lit("protein_coding")))
    locus = pl.format("{}:{}-{}", "chrom", "start", "end")
    gene_id = pl.coalesce(pl.col("gene_id").replace(".", None), "aliases", locus)
    rows = rows.with_columns(gene_id, strand=_strands(table, rows["strand"]))
    return rows, table.find(*_ID_HEADINGS) is not None


def _is_header(names: Fields) -> bool:
    has_chrom = not set(names).isdisjoint(map(plain_name, _CHROM_HEADINGS))
    return has_chrom and any(set(names).issuperset(map(plain_name, span)) for span in _SPANS)


def _genepred_strand(fields: Fields) -> int | None:
    """In UCSC's tables, a name and a chromosome stand before the strand, and four places after."""
    for place in (2, 3):
        numbers = fields[place + 1 : place + 5]
        if len(numbers) == 4 and fields[place] in ("+", "-") and all(map(str.isdecimal, numbers)):
            start, end, coding_start, coding_end = map(int, numbers)
            return place if start <= coding_start <= coding_end <= end else None
    return None


_GENE_TABLE = Shape(
    "a table of genes", _is_header, lambda fields: _genepred_strand(fields) is not None
)


def _known_layout(table: Table) -> IntervalTable | None:
    if table.header is None:
        strand = _genepred_strand(table.sample[0])
        if strand is None:
            return None
        return IntervalTable(table, Format("genePred"), strand - 1, strand + 1, strand + 2)
    chrom = table.find(*_CHROM_HEADINGS)
    for span, layout in _SPANS.items():
        start, end = map(table.find, span)
        if chrom is not None and start is not None and end is not None:
            return IntervalTable(table, Format(layout), chrom, start, end)
    return None


def _naming_columns(intervals: IntervalTable) -> dict[str, int | None]:
    """The columns of `NAMING`, `strand` and `aliases`, by their headings or else their values."""
    table = intervals.table
    free = [
        p for p in range(table.width) if p not in (intervals.chrom, intervals.start, intervals.end)
    ]
    strand = table.find("strand", "orientation")
    if strand is None:
        strand = _first(free, table, _are_strands)
    free = [place for place in free if place != strand]
    biotype = table.find("biotype", "gene_type", "gene_biotype")
    if biotype is None:
        biotype = _first(free[1:], table, _are_biotypes)
    free = [place for place in free if place != biotype]
    found = {"strand": strand, "biotype": biotype, "entrez_id": table.find(*ENTREZ_HEADINGS)}
    names = [place for place in free if _are_names(table.filled_cells(place))]
    symbol = table.find(*SYMBOL_HEADINGS, "name2")
    if intervals.format.name == "genePred":
        transcript = table.find("name") if table.header else intervals.chrom - 1
        if table.header is None:
            # refFlat has the gene before the transcript, and the others after the exons.
            symbol = next(
                (p for p in names if p in (0, intervals.chrom + 10) and p != transcript), None
            )
        gene = transcript if symbol is None else symbol
        return found | {"gene_id": gene, "gene_name": symbol, "aliases": transcript}
    gene = table.find(*_ID_HEADINGS, "name", "gene", "id")
    if gene is None:
        gene = symbol if symbol is not None else _unnamed_id(intervals, free, names)
    if symbol is None and table.header is None:
        symbol = next((place for place in names if place != gene), None)
    return found | {"gene_id": gene, "gene_name": symbol, "aliases": None}


def _unnamed_id(intervals: IntervalTable, free: list[int], names: list[int]) -> int | None:
    """An id stands before the chromosome, or is the first name after it, or BED's fourth field."""
    table = intervals.table
    has_row_names = bool(table.header) and plain_name((table.header or "")[0]) in ROW_NAME_HEADINGS
    before = [place for place in free if place < intervals.chrom and not has_row_names]
    after = [place for place in free if place > intervals.chrom]
    return next(iter([*before, *names, *after]), None)


def _first(places: list[int], table: Table, test: Callable[[list[str]], bool]) -> int | None:
    return next((place for place in places if test(table.filled_cells(place))), None)


def _are_strands(cells: list[str]) -> bool:
    """A column of 1 alone, or of 0 and 1, is more likely a score."""
    spelled = {cell.lower() for cell in cells}
    return spelled <= _STRANDS.keys() and bool(spelled - {"1", "1.0", "0", "*", "?", *"fwrc"})


def _are_biotypes(cells: list[str]) -> bool:
    return 2 * sum(gene_class(cell) != "other" for cell in cells) > len(cells)


def _are_names(cells: list[str]) -> bool:
    """Words that mostly differ, unlike a status, and are no numbers or lists of them."""
    words = [cell for cell in cells if not is_number(cell) and not re.fullmatch(r"[-\d,]+", cell)]
    return 2 * len(words) > len(cells) and (len(set(words)) > 1 or len(cells) < 5)


def _coding_span(intervals: IntervalTable) -> tuple[int, int] | None:
    """The columns of where translation starts and ends, in BED12 and in UCSC's tables."""
    table = intervals.table
    if table.header is not None:
        start, end = table.find("cdsStart"), table.find("cdsEnd")
        return None if start is None or end is None else (start, end)
    if intervals.format.name == "genePred":
        return intervals.start + 2, intervals.start + 3
    return (6, 7) if table.width == 12 and intervals.format.name != "bed" else None


def _strands(table: Table, cells: pl.Series) -> pl.Series:
    strands = (
        cells.str.replace("\N{MINUS SIGN}", "-")
        .str.to_lowercase()
        .replace_strict(_STRANDS, default=None, return_dtype=pl.String)
    )
    if (unknown := strands.is_null() & ~are_missing(cells)).any():
        row = unknown.arg_true()[0]
        raise table.error(row, f"the strand ({cells[row][:40]!r}) is not +, -, 1 or -1.")
    return strands
