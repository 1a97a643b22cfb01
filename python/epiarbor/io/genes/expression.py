"""Reads a table of expression: a row for each gene, a column for each sample."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from epiarbor.io.genes.gene_ids import (
    GENE_HEADINGS,
    ROW_NAME_HEADINGS,
    find_gene_table,
    gene_columns,
    names_genes,
)
from epiarbor.io.long_keys import measured, sample_keys, sample_name
from epiarbor.io.tables.cells import Column, is_missing, is_number
from epiarbor.io.tables.first_rows import filled_cells
from epiarbor.io.tables.layout import Fields, Shape, plain_name
from epiarbor.io.tables.reader import Table, TableLike, is_path, open_table
from epiarbor.io.tables.text import Source, Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

# Under these headings, whole numbers describe the genes.
_COUNTING_HEADINGS = {
    *("unnamed0", "index", "description", "chr", "chrom", "chromosome", "start", "end", "strand"),
    *("width", "length", "transcriptid", "transcriptids", *map(plain_name, GENE_HEADINGS)),
}
_LENGTH_HEADINGS = {"genelength", "effectivelength", "efflength"}
_MOST_STRAY_SHARE = 0.1
_VALUE_OF = "the value of "
_is_gct = re.compile(rb'(?m)^"?#1\.[23][\s",;]*$').search


def _is_row(fields: Fields) -> bool:
    values = [field for field in fields[1:] if not is_missing(field)]
    heading = not fields[0] or names_genes([plain_name(fields[0])])
    return not heading and 2 * sum(map(is_number, values)) > len(values)


_EXPECTED = "a column of genes and a column of RPKM or TPM for each sample"
_WITH_KNOWN_HEADER = Shape(
    _EXPECTED, lambda names: len(names) > 1 and (names_genes(names) or not names[0])
)
_WITH_ANY_HEADER = Shape(_EXPECTED, lambda names: False, _is_row)


@dataclass(frozen=True, repr=False, eq=False)
class Expression:
    """RPKM or TPM of genes in samples."""

    identifiers: pl.Series
    values: pl.DataFrame
    """A column for each sample, and a row for each identifier."""
    name: str
    source: Source | None = None
    symbols: pl.Series | None = None
    """A second name of each row's gene, to try if its identifier matches none."""

    def __repr__(self) -> str:
        return f"Expression({self.values.height:,} genes, {self.values.width} samples)"


def read_expression(source: Expression | TableLike) -> Expression:
    """Reads genes by samples, a long table, a GCT file, or one sample's output with a TPM column.

    The rows of a gene's isoforms are added up.
    """
    if isinstance(source, Expression):
        return source
    described = 0
    if is_path(source):
        source, described = _without_gct_head(read_text(source))
    table = _opened(source)
    genes = gene_columns(table)
    headings = table.header or [f"column {place + 1}" for place in range(table.width)]
    numeric = [place for place in _numeric(table) if place not in genes and place >= described]
    # Row numbers may stand before the genes.
    numeric = [place for place in numeric if place > 0 or not _is_counted(table, place)]
    single = table.find("TPM", "FPKM", "RPKM")
    places = [single] if single in numeric and single is not None else numeric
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
    ledger.read_as(
        table.name, f"expression of the genes in {headings[genes[0]] or 'row names'}", rows.height
    )
    if rows["gene"].drop_nulls().is_duplicated().any():
        labels = [place for place in range(table.width) if _is_label(table, place, genes, numeric)]
        rows = _one_row_a_gene(table, rows, labels, places)
    rows = rows.drop_nulls("gene")
    ledger.kept(table.name, "as genes", rows.height)
    values = rows.drop(*naming)
    values.columns = [name.removeprefix(_VALUE_OF) for name in values.columns]
    symbols = rows.get_column("symbol", default=None)
    return Expression(rows["gene"], values, table.name, table.source, symbols)


def _is_label(table: Table, place: int, genes: list[int], numeric: list[int]) -> bool:
    """Whether a column may name a row's sample or isoform: text, or a few whole numbers."""
    cells = filled_cells(table, place)
    if place in genes[:1] or (place == 0 and _is_counted(table, place)):
        return False
    if not all(map(is_number, cells)):
        return place not in numeric
    return place in numeric and bool(cells) and all(map(str.isdecimal, cells))


def _one_row_a_gene(
    table: Table, rows: pl.DataFrame, labels: list[int], places: list[int]
) -> pl.DataFrame:
    """Spreads a long table's samples over columns, and adds up the isoforms of each gene."""
    values = [name for name in rows.columns if name.startswith(_VALUE_OF)]
    labels = [place for place in labels if [place] != places]
    if labels:
        rows = rows.hstack(table.read({str(place): Column(place) for place in labels}))
    rows = rows.drop_nulls("gene").unique(maintain_order=True)
    texts = [str(place) for place in labels if not all(map(is_number, filled_cells(table, place)))]
    # An isoform's name belongs to one gene, and a sample's to many.
    has_one_gene = rows["gene"].n_unique() == 1
    own = [
        name
        for name in texts
        if not has_one_gene and rows.n_unique(["gene", name]) < 1.5 * rows[name].n_unique()
    ]
    features = ["gene", *own]
    repeats = rows.height - rows.n_unique(features)

    def explain(keys: Sequence[str]) -> bool:
        return rows.height - rows.n_unique([*features, *keys]) <= _MOST_STRAY_SHARE * repeats

    keys: tuple[str, ...] = ()
    if repeats > _MOST_STRAY_SHARE * rows.height:
        candidates = [
            name for name in dict.fromkeys([*texts, *map(str, labels)]) if name not in own
        ]
        depth = rows.select(pl.len().over(features).max()).item()
        keys = sample_keys(rows, candidates, depth, explain)
    if not keys and 2 * repeats >= rows.height:
        gene = rows.filter(pl.struct(features).is_duplicated())["gene"][0]
        raise InputError(
            f"{table.name}: lists most genes twice or more with different values, such as "
            f"{gene!r}. Add a column that names each row's sample or transcript."
        )
    genes = rows.select(pl.col("^(gene|symbol)$")).unique("gene", keep="first", maintain_order=True)
    if not keys:
        return genes.join(_added_up(rows, values), "gene", maintain_order="left")
    rows = rows.filter(pl.any_horizontal(pl.col(keys).is_not_null()))
    rows = rows.with_columns(sample=sample_name(keys))
    values = [name for name, place in zip(values, places, strict=True) if str(place) not in keys]
    values = measured(rows, "sample", values)
    columns = []
    for (sample,), part in rows.partition_by("sample", as_dict=True).items():
        sums = genes.join(_added_up(part, values), "gene", "left", maintain_order="left")
        for name in values:
            suffix = "" if len(values) == 1 else f"_{name.removeprefix(_VALUE_OF)}"
            columns.append(sums[name].alias(f"{_VALUE_OF}{sample}{suffix}"))
    return genes.with_columns(columns)


def _added_up(rows: pl.DataFrame, values: Sequence[str]) -> pl.DataFrame:
    """Each gene's sums. They are sorted first, so that the order of rows cannot change them."""
    cells = pl.col(values)
    return rows.group_by("gene").agg(pl.when(cells.count() > 0).then(cells.sort().sum()))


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
    return Text(text.source, b"\n".join([*kept, body])), 1 + columns


def _opened(source: TableLike) -> Table:
    if isinstance(source, Text):
        table = find_gene_table(source, _WITH_KNOWN_HEADER)
        if table and _numeric(table):
            return table
    return open_table(source, _WITH_ANY_HEADER, "the expression table")


def _numeric(table: Table) -> list[int]:
    """The columns of samples. One with a few words in it is kept, so that they are reported."""

    def holds_numbers(place: int) -> bool:
        cells = filled_cells(table, place)
        return 2 * sum(map(is_number, cells)) >= len(cells) and bool(table.sample)

    places = filter(holds_numbers, range(table.width))
    return [place for place in places if not _describes_genes(table, place)]


def _describes_genes(table: Table, place: int) -> bool:
    """Whether a heading such as `length` or `start` is borne out, and is not a sample's name."""
    if table.header is None:
        return False
    heading, cells = plain_name(table.header[place]), filled_cells(table, place)
    if heading in ROW_NAME_HEADINGS:
        return not heading or (place == 0 and _is_counted(table, place))
    if heading in _LENGTH_HEADINGS:
        return True
    # RSEM's mean lengths have decimals, but no gene is shorter than ten bases.
    fraction = r"^\d?[.,]\d*[1-9]" if heading == "length" else r"[.,]\d*[1-9]"
    has_fractions = any(is_number(cell) and re.search(fraction, cell) for cell in cells)
    return heading in _COUNTING_HEADINGS and not has_fractions


def _is_counted(table: Table, place: int) -> bool:
    """Whether a column holds distinct whole numbers."""
    cells = filled_cells(table, place)
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
