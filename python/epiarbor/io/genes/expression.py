"""Reads a table of expression: a row for each gene, a column for each sample."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from epiarbor.io.columns import data_columns
from epiarbor.io.genes.gene_ids import gene_columns, has_full_rows, names_genes
from epiarbor.io.long_tables import widened
from epiarbor.io.tables.cells import Column, is_missing, is_number
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, find_table, is_path, open_table
from epiarbor.io.tables.text import Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_VALUE_OF = "the value of "
_is_gct = re.compile(rb'(?m)^"?#1\.[23][\s",;]*$').search


def _is_row(fields: Fields) -> bool:
    values = [field for field in fields[1:] if not is_missing(field)]
    heading = not fields[0] or names_genes([plain_name(fields[0])])
    return not heading and 2 * sum(map(is_number, values)) > len(values)


_EXPECTED = "a column of genes and a column of RPKM or TPM for each sample"
_WITH_KNOWN_HEADER = Shape(
    _EXPECTED,
    lambda names: len(names) > 1 and (names_genes(names) or not names[0]),
    is_borne_out=has_full_rows,
)
_WITH_ANY_HEADER = Shape(_EXPECTED, is_row=_is_row)


@dataclass(frozen=True, repr=False, eq=False)
class Expression:
    """RPKM or TPM of genes in samples."""

    identifiers: pl.Series
    values: pl.DataFrame
    """A column for each sample, and a row for each identifier."""
    name: str
    symbols: pl.Series | None = None
    """A second name of each row's gene, to try if its identifier matches none."""

    def __repr__(self) -> str:
        return f"Expression({self.values.height:,} genes, {self.values.width} samples)"


def read_expression(source: TableLike) -> Expression:
    """Reads genes by samples, a long table, a GCT file, or one sample's output with a TPM column.

    The rows of a gene's isoforms are added up.
    """
    described = 0
    if is_path(source):
        source, described = _without_gct_head(read_text(source))
    table = _opened(source)
    genes = gene_columns(table)
    headings = table.header or [f"column {place + 1}" for place in range(table.width)]
    columns = data_columns(table, [*genes, *range(described)])
    single = table.find("TPM", "FPKM", "RPKM")
    places = [single] if single is not None and single in columns.numeric else columns.data
    if not places:
        raise InputError(f"{table.name}: expected {_EXPECTED}, but no column holds numbers.")
    name, count = Counter(headings[place] for place in places).most_common(1)[0]
    if count > 1:
        raise InputError(f"{table.name}: two samples are named {name!r}. Rename one.")
    samples = {_VALUE_OF + headings[place]: Column(place, "number") for place in places}
    naming = {key: Column(place) for key, place in zip(("gene", "symbol"), genes, strict=False)}
    rows = table.read(naming | samples)
    for name in samples:
        if (wrong := (rows[name] < 0) | rows[name].is_infinite()).any():
            row = wrong.arg_true()[0]
            cause = f"{name} is {rows[name][row]}. Give RPKM or TPM, and not their logarithms."
            raise table.error(row, cause)
    reading = f"expression of the genes in {headings[genes[0]] or 'row names'}"
    if others := listed(set(columns.left_out).difference(headings[at] for at in places)):
        reading += f"; no samples: {others}"
    ledger.read_as(table.name, reading, rows.height)
    if rows["gene"].drop_nulls().is_duplicated().any():
        rows = _one_row_a_gene(table, rows, genes[0], places, columns.numeric)
    rows = rows.drop_nulls("gene")
    ledger.kept(table.name, "as genes", rows.height)
    values = rows.drop(*naming)
    values.columns = [name.removeprefix(_VALUE_OF) for name in values.columns]
    symbols = rows.get_column("symbol", default=None)
    return Expression(rows["gene"], values, table.name, symbols)


def _one_row_a_gene(
    table: Table, rows: pl.DataFrame, gene: int, values: list[int], numeric: list[int]
) -> pl.DataFrame:
    """Spreads a long table's samples over columns, and adds up the isoforms of each gene."""
    texts = [place for place in range(table.width) if place not in (gene, *numeric)]
    labels = table.read({"gene": Column(gene)} | {str(place): Column(place) for place in texts})
    # An isoform's name belongs to one gene, and a sample's to many.
    own = [
        name
        for name in labels.columns[1:]
        if labels["gene"].n_unique() > 1
        and labels.n_unique(["gene", name]) < 1.5 * labels[name].n_unique()
    ]
    isoforms = labels.select("gene", *own)
    others = [place for place in (*texts, *numeric) if str(place) not in own]
    genes = rows.select(pl.col("^(gene|symbol)$")).unique("gene", keep="first", maintain_order=True)
    if (long := widened(table, isoforms, values, others)) is not None:
        columns = (column.alias(_VALUE_OF + column.name) for column in long.columns)
        rows = long.places.select("gene").with_columns(columns)
    else:
        rows = rows.hstack(labels.drop("gene")).drop_nulls("gene").unique(maintain_order=True)
        is_repeated = rows.select(isoforms.columns).is_duplicated()
        if 2 * rows.n_unique(isoforms.columns) <= rows.height:
            raise InputError(
                f"{table.name}: lists most genes twice or more with different values, such as "
                f"{rows.filter(is_repeated)['gene'][0]!r}. Add a column that names each row's "
                "sample or transcript."
            )
    # The values are sorted first, so that the order of rows cannot change their sums.
    cells = pl.col(name for name in rows.columns if name.startswith(_VALUE_OF))
    sums = rows.group_by("gene").agg(pl.when(cells.count() > 0).then(cells.sort().sum()))
    return genes.join(sums, "gene", maintain_order="left")


def _without_gct_head(text: Text) -> tuple[Text, int]:
    """The text as a plain table with the same line numbers, and how many columns describe genes."""
    if not _is_gct(text.data[:1000]):
        return text, 0
    lines = text.lines()
    only_numbers = lines["text"].head(5).str.contains(r'^[\d\s",;]+$').arg_true()
    if only_numbers.is_empty():
        return text, 0
    lines = lines[only_numbers[0] :]
    # Genes and samples; from version 1.3 also the columns and the rows that describe them.
    genes, _, columns, rows = [*map(int, re.findall(r"\d{1,9}", lines["text"][0])), 0, 0, 0][:4]
    if (found := max(lines.height - 2 - rows, 0)) < max(genes, 1):
        raise text.error(
            lines["line"][0],
            f"announces {genes:,} genes, but the file has {found:,}. Was it cut short?",
        )
    header, first = lines["line"][1], lines["line"][2 + rows]
    *above, body = text.data.split(b"\n", first - 1)
    kept = (line * (number == header) for number, line in enumerate(above, 1))
    return Text(text.name, b"\n".join([*kept, body])), 1 + columns


def _opened(source: TableLike) -> Table:
    if isinstance(source, Text):
        table = find_table(source, _WITH_KNOWN_HEADER)
        if table and data_columns(table, ()).numeric:
            return table
    return open_table(source, _WITH_ANY_HEADER, "the expression table")
