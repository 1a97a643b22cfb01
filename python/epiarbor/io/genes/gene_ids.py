"""Gene identifiers: their spellings, and tables that map one kind to another."""

import re
from collections.abc import Sequence

import polars as pl

from epiarbor.io.tables.cells import Column, is_number
from epiarbor.io.tables.layout import Fields, Layout, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, open_table
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

ENSEMBL_HEADINGS = (
    *("ensembl_gene_id", "ensembl", "ensembl_id", "ensgene", "gene stable id"),
    "ensembl_gene_identifier",
)
SYMBOL_HEADINGS = (
    *("symbol", "gene_symbol", "gene_name", "hgnc_symbol", "approved symbol"),
    *("external_gene_name", "mgi_symbol", "hugo_symbol", "gene_short_name"),
)
ENTREZ_HEADINGS = (
    *("entrez_id", "entrez", "entrezgene", "entrezgene_id", "entrez_gene_id", "ncbi gene id"),
    "NCBI gene (formerly Entrezgene) ID",
)
GENE_HEADINGS = (
    *("gene_id", *ENSEMBL_HEADINGS, "gene", "genes", *SYMBOL_HEADINGS, *ENTREZ_HEADINGS),
    *("tracking_id", "target_id", "name", "id"),
)
ROW_NAME_HEADINGS = ("", "unnamed0", "index", "x", "1", "row", "rownames", "indexlevel0")
"""What R, readr and pandas call a first column that had no heading, after `plain_name`."""
VAGUE_HEADINGS = ("name", "id")
_GENE_HEADINGS = {plain_name(heading) for heading in GENE_HEADINGS}


def names_genes(names: Fields) -> bool:
    """Whether a header has a column of genes."""
    return not _GENE_HEADINGS.isdisjoint(names)


_MAPPING = Shape(
    "a header with two of entrez_id, symbol and ensembl_gene_id",
    lambda names: len(_GENE_HEADINGS.intersection(names)) > 1,
    short_rows=True,
)


def has_full_rows(layout: Layout) -> bool:
    """A title such as "Gene list 1" passes for a header, but no row has just its fields."""
    return any(len(row) >= layout.width and not any(row[layout.width :]) for row in layout.sample)


def gene_columns(table: Table) -> list[int]:
    """The columns that name each row's gene, the best first.

    A heading suggests a column, but row numbers and measurements are no genes.
    """
    headings = [plain_name(name) for name in table.header or ()]
    named = [
        place
        for heading in map(plain_name, GENE_HEADINGS)
        for place, name in enumerate(headings)
        if name == heading and _may_be_genes(table.filled_cells(place))
    ]
    specific = [place for place in named if headings[place] not in VAGUE_HEADINGS]
    if specific:
        return specific
    vague = [place for place in named if not _counts_rows(table.filled_cells(place))]
    if table.width > 1 and are_row_numbers(table.filled_cells(0), table.filled_cells(1)):
        return vague or [1]
    # R's row names are the genes, and `name` only describes them.
    return [0, *vague] if not vague or not headings[0] else vague


def are_row_numbers(firsts: Sequence[str], seconds: Sequence[str]) -> bool:
    """Whether a first column only numbers the rows, and leaves the genes to the second.

    Numbers with gaps may be Entrez ids. Then the second is taken only if it holds names too.
    """
    if not seconds or not all(map(str.isdecimal, firsts)):
        return False
    are_distinct = 2 * len(set(seconds)) > len(seconds)
    are_names = are_distinct and not any(is_number(cell) or " " in cell for cell in seconds)
    return are_names or (_counts_rows(firsts) and _may_be_genes(seconds))


def _counts_rows(cells: Sequence[str]) -> bool:
    return any(list(cells) == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _may_be_genes(cells: Sequence[str]) -> bool:
    """Entrez ids are whole numbers, which pandas may write as 7157.0."""
    fractions = [cell for cell in cells if is_number(cell) and re.search(r"[.,]\d*[1-9]", cell)]
    return 2 * len(fractions) <= len(cells)


def gene_key(identifier: pl.Expr) -> pl.Expr:
    """What the spellings of an identifier share. Case counts, since it tells mouse from human."""
    unversioned = identifier.str.replace(r"^(ENS[A-Z]*\d+)(\.\d+)?(_\d+)?(_PAR_Y)?$", "${1}")
    # Early GENCODE marks the chrY copy of a gene with an R, and pandas writes 7157 as 7157.0.
    plain = unversioned.str.replace(r"^ENSGR", "ENSG0").str.replace(r"^(\d+)\.0$", "${1}")
    return plain.str.replace(r"^(C[\dXY]+)ORF", "${1}orf")


def read_gene_ids(source: TableLike) -> pl.DataFrame:
    """A mapping table's `entrez`, `symbol` and `ensembl` as keys; an absent column is null."""
    table = open_table(source, _MAPPING, "the gene ids")
    places = {
        "entrez": table.find(*ENTREZ_HEADINGS),
        "symbol": table.find(*SYMBOL_HEADINGS),
        "ensembl": table.find(*ENSEMBL_HEADINGS, "dbXrefs"),
    }
    # NCBI's GeneID is a number, and everyone else's gene_id is Ensembl's.
    if (either := table.find("gene_id")) is not None and table.sample:
        kind = "entrez" if "".join(table.sample[0][either : either + 1]).isdigit() else "ensembl"
        places[kind] = either if places[kind] is None else places[kind]
    columns = {name: Column(place) for name, place in places.items() if place is not None}
    if len(columns) < 2:
        raise InputError(f"{table.name}: expected {_MAPPING.expected}.")
    absent = {name: pl.lit(None, pl.String) for name in places if name not in columns}
    rows = table.read(columns).with_columns(**absent)
    ensembl = pl.col("ensembl").str.replace(r"^.*\bEnsembl:([^|]+).*$", "${1}")
    keys = gene_key(pl.all().replace(["-", "NA"], None))
    ledger.read_as(table.name, f"gene ids ({', '.join(columns)})", rows.height)
    return rows.with_columns(ensembl).select(keys)
