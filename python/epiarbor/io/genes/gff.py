"""Finds the genes among the rows of a GTF or GFF3 file."""

import re
from urllib.parse import unquote

import polars as pl

from epiarbor.io.intervals import IntervalTable
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.text import PathLike, Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

NAMING = ("gene_id", "gene_name", "entrez_id", "biotype")
_ALIAS_KEYS = ("ID", "Name", "locus_tag", "old_locus_tag", "Alias", "gene_synonym", "[Dd]b_?xref")
_has_sequence = re.compile(rb"\n(##FASTA|>)").search
_GENE_TYPE = r"(?i)^(\w+_)?(gene|pseudogene)$"
_TRANSCRIPT_TYPE = r"(?i)^(\w*transcript|\w*rna)$"
_has_typed_genes = re.compile(rb"\tgene\t[^\n]*(?:gene_type|biotype)[ =]").search
_parts = re.compile(
    rb"\n[^\t\n]*+\t[^\t\n]*+\t(?:exon|CDS|transcript|mRNA|\w*UTR|\w*utr|\w+_codon)\t.*+(?=\n)"
)


def read_gene_text(path: PathLike) -> Text:
    """A file of genes, without the rows that are not needed and without GFF3's sequence."""
    text = read_text(path, _without_parts)
    # Looking for one byte is far quicker than for the pattern.
    found = b">" in text.data and _has_sequence(text.data)
    end = found.start() if found else text.data.find(b"\n##FASTA")
    return text if end < 0 else Text(text.name, text.data[: end + 1])


def _without_parts(piece: bytes) -> bytes:
    """Blanks transcripts and exons, most of a full annotation, where gene rows say it all."""
    return _parts.sub(b"\n", piece) if _has_typed_genes(piece) else piece


def gff_genes(intervals: IntervalTable) -> pl.DataFrame:
    """The coordinates, `strand`, `NAMING` and `aliases` of each gene, or else transcript."""
    table = intervals.table
    if table.width < 9:
        raise InputError(f"{table.name}: has no ninth column, which names the genes.")
    columns = {"origin": Column(1, "label"), "type": Column(2, "label")}
    rows = intervals.read(columns | {"strand": Column(6), "attributes": Column(8)})
    if (rows["attributes"].tail(1).str.count_matches('"', literal=True) % 2 == 1).any():
        raise table.error(rows.height - 1, "ends inside a quoted value. Was the file cut short?")
    ledger.read_as(table.name, "GTF or GFF3", rows.height)
    rows = rows.with_row_index("row").cast({"origin": pl.String, "type": pl.String})
    genes = _gene_rows(rows)
    if genes.is_empty():
        genes = _transcripts(rows)
    genes = genes.with_columns(
        gene_id=pl.coalesce(
            _attribute("gene_id", "geneID", "ID", "Name").str.strip_prefix("gene:"),
            # AUGUSTUS writes the bare id.
            pl.col("attributes").str.extract(r'^([^\s;="]+);?$').replace(".", None),
        ),
        gene_name=_attribute("gene_name", "gene_symbol", "gene", "Name"),
        aliases=_aliases(),
        entrez_id=pl.col("attributes").str.extract(r"\bGeneID:(\d+)"),
        biotype=_attribute("gene_type", "gene_biotype", "biotype"),
    )
    if (unnamed := genes.filter(pl.col("gene_id").is_null())).height:
        raise table.error(unnamed["row"][0], "the gene has neither a gene_id nor an ID.")
    if genes["biotype"].null_count() == genes.height:
        genes = genes.with_columns(biotype=_implied_biotype(rows))
    return genes.with_columns(_unescaped(genes[name]) for name in ("gene_id", "gene_name"))


def _attribute(*keys: str) -> pl.Expr:
    """The value of the first of these keys, from `key "value";` or `key=value;`."""
    text = pl.col("attributes").str
    # A quoted value may hold a semicolon, as the plant gene PIP1;3 does.
    values = [text.extract(rf'(?:^|;) *{key}(?: +|=)("[^"]+"|[^";]+)') for key in keys]
    return pl.coalesce(value.str.strip_chars('" ').replace("", None) for value in values)


def _aliases() -> pl.Expr:
    """A gene's other names and its ids in databases, parted by commas."""
    key = rf"(?:^|;) *(?:{'|'.join(_ALIAS_KEYS)})(?: +|=)"
    found = pl.col("attributes").str.extract_all(rf'{key}(?:"[^"]+"|[^";]+)').list.join("")
    return found.str.replace_all(key, ",").str.replace_all('"', "", literal=True)


def _unescaped(values: pl.Series) -> pl.Series:
    """GFF3 writes a semicolon as %3B."""
    escaped = values.filter(values.str.contains("%", literal=True)).unique()
    return values.replace({value: unquote(value) for value in escaped})


def _gene_rows(rows: pl.DataFrame) -> pl.DataFrame:
    # Ensembl's GFF3 types a row by its biotype, so that a gene can be a `processed_transcript` and
    # a transcript a `processed_pseudogene`.
    genes = rows.filter(
        pl.col("type").str.contains(_GENE_TYPE) | pl.col("attributes").str.starts_with("ID=gene:")
    )
    return genes.filter(~_attribute("Parent").is_in(_attribute("ID").implode()).fill_null(False))


def _transcripts(rows: pl.DataFrame) -> pl.DataFrame:
    """For a file without gene rows: each transcript's first row, widened to all its parts."""
    named = rows.with_columns(
        gene=_attribute("gene_id", "geneID"), transcript=_attribute("transcript_id")
    ).drop_nulls("gene")
    if named.is_empty():
        # Gene predictors may write GFF3 whose topmost rows are transcripts.
        return rows.filter(pl.col("type").str.contains(_TRANSCRIPT_TYPE)).with_columns(
            pl.col("attributes").str.replace(r"(^|;) *Parent=", "${1}gene_id=")
        )
    return named.group_by("chrom", "strand", "gene", "transcript").agg(
        pl.col("start").min(), pl.col("end").max(), pl.col("row", "attributes", "origin").first()
    )


def _implied_biotype(rows: pl.DataFrame) -> pl.Expr:
    """For a file without biotypes: early Ensembl's second column, or else who has a CDS."""
    if (rows["origin"] == "protein_coding").any():
        return pl.col("origin")
    pieces = rows.filter(pl.col("type") == "CDS")
    has_cds = pl.col("gene_id").is_in(_values(pieces, "gene_id"))
    if not pieces.is_empty() and "Parent=" in (pieces["attributes"][0] or ""):
        # In GFF3 a CDS names its transcripts, and they name their gene.
        parents = _values(pieces, "Parent")
        grandparents = _values(rows.filter(_attribute("ID").is_in(parents)), "Parent")
        has_cds |= _attribute("ID").is_in(parents + grandparents)
    return pl.when(has_cds).then(pl.lit("protein_coding"))


def _values(rows: pl.DataFrame, key: str) -> list[str]:
    """All that a key has in these rows. Commas part several values."""
    found = rows.select(_attribute(key).drop_nulls().unique()).to_series()
    return [value for values in found for value in values.split(",")]
