"""Reads gene sets: a GMT file, or GO annotations as GAF or gene2go with their ontology."""

import os
import re
from dataclasses import dataclass, replace

import polars as pl

from epiarbor.io.genes.ontology import read_ontology
from epiarbor.io.tables.cells import Column
from epiarbor.io.tables.layout import Fields, Shape, settle_layout, split_fields
from epiarbor.io.tables.list_cells import named_lists, one_row_each
from epiarbor.io.tables.reader import TextTable, is_path
from epiarbor.io.tables.text import PathLike, Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_ENTREZ_DATABASES = ("NCBIGene", "EntrezGene", "GeneID", "NCBI_Gene")
_MIN_KNOWN_TERMS = 0.1
_TERMS = {"term": pl.String, "name": pl.String}
_is_term = re.compile(r"[A-Za-z]+:\d+").fullmatch
_remarks = re.compile(rb"(\A|\n)(\xef\xbb\xbf)?!(?:[^\n]*)")


def _is_gaf_row(fields: Fields) -> bool:
    return len(fields) >= 13 and bool(_is_term(fields[4])) and "taxon:" in fields[12].lower()


def _is_gene2go_row(fields: Fields) -> bool:
    return len(fields) >= 5 and (fields[0] + fields[1]).isdigit() and bool(_is_term(fields[2]))


_GAF = Shape("a GAF row", is_row=_is_gaf_row, short_rows=True)
_GENE2GO = Shape("a gene2go row", is_row=_is_gene2go_row)


@dataclass(frozen=True, repr=False, eq=False)
class GeneSets:
    """Terms, their genes as the file names them, and the ontology's links.

    Example:
        >>> ea.read_gene_sets({"globins": ["HBB", "HBA1"]}).annotations.height
        2
    """

    terms: pl.DataFrame
    """`term`, `name` and `namespace`, sorted. The other tables refer to its rows."""
    annotations: pl.DataFrame
    """`term_row`, `identifier`, and `symbol`: names to try in turn if that matches no gene,
    parted by `|`."""
    parents: pl.DataFrame
    """`term_row` and `parent_row`."""
    unknown_terms: int
    """How many of the file's terms were dropped, because the ontology lacks them."""
    name: str
    entries: tuple[ledger.Entry, ...] = ()
    """How the files were read, for the account of an analysis that is given these sets."""

    def __repr__(self) -> str:
        return f"GeneSets({self.annotations.height:,} annotations from {self.name})"


GeneSetsLike = GeneSets | PathLike | dict[str, list[str]]


def read_gene_sets(source: GeneSetsLike, ontology: PathLike | None = None) -> GeneSets:
    """Reads sets of genes, such as the terms of the Gene Ontology. `NOT` rows are dropped.

    Args:
        source: A GMT, GAF or gene2go file, or `{set: genes}`.
        ontology: An OBO file, which GAF and gene2go need to pass genes on to parent terms.

    Returns:
        The sets: `terms` (`term`, `name`, `namespace`), and `annotations` that refer to its rows.

    Raises:
        InputError: If the file holds no set, or the ontology lacks nearly all of its terms.

    Example:
        >>> ea.read_gene_sets({"globins": ["HBB", "HBA1"]}).terms["term"].to_list()
        ['globins']
    """
    if isinstance(source, GeneSets):
        if ontology is not None:
            raise InputError("give the ontology when the gene sets are first read.")
        ledger.add(source.entries)
        return source
    with ledger.recording() as entries:
        sets = _read(source, ontology)
    return replace(sets, entries=tuple(entries))


def _read(source: PathLike | dict[str, list[str]], ontology: PathLike | None) -> GeneSets:
    if is_path(source):
        text = read_text(source)
        rows = _go_annotations(text)
        if rows is not None and ontology is None:
            raise InputError(
                f"{text.name}: GO annotations need their ontology, to pass genes on to "
                "parent terms. Give go-basic.obo with --ontology."
            )
        rows = _from_gmt(text) if rows is None else rows
    else:
        rows = named_lists(source, "term", "identifier")
        rows = rows.with_columns(name="term", symbol=pl.lit(None, pl.String))
    name = os.fspath(source) if is_path(source) else "the gene sets"
    if rows.is_empty():
        raise InputError(f"{name}: holds no gene set. Give a GMT, GAF or gene2go file.")
    terms = rows.select("term", "name").unique() if "name" in rows else pl.DataFrame(schema=_TERMS)
    terms = terms.with_columns(namespace=pl.lit(None, pl.String))
    parents = pl.DataFrame(schema={"term": pl.String, "parent": pl.String})
    if ontology is not None:
        known = read_ontology(ontology)
        current = pl.col("term").replace(known.aliases["alias"], known.aliases["term"])
        rows, parents = rows.with_columns(current), known.parents
        terms = pl.concat(
            [known.terms, terms.join(known.aliases, left_on="term", right_on="alias", how="anti")]
        )
    terms, listed = terms.sort("term"), rows["term"].unique()
    unknown = (~listed.is_in(terms["term"].implode())).sum()
    if len(listed) - unknown < _MIN_KNOWN_TERMS * len(listed):
        raise InputError(
            f"{name}: {unknown:,} of its {len(listed):,} terms are not in {ontology}. "
            "Give the whole ontology, such as go-basic.obo, and not a slim."
        )
    as_row = pl.Enum(terms["term"])
    term_row = pl.col("term").cast(as_row, strict=False).to_physical().cast(pl.UInt32)
    parent_row = pl.col("parent").cast(as_row).to_physical().cast(pl.UInt32)
    annotations = rows.select(term_row.alias("term_row"), "identifier", "symbol")
    annotations = annotations.drop_nulls("term_row")
    if unknown:
        ledger.kept(name, "as annotations to terms of the ontology", annotations.height)
    links = parents.select(term_row=term_row, parent_row=parent_row)
    return GeneSets(terms, annotations, links, int(unknown), name)


def _go_annotations(text: Text) -> pl.DataFrame | None:
    """`term`, `identifier` and `symbol`, or None if the file is neither GAF nor gene2go."""
    if b"\n!" in text.data or text.data.startswith(b"!"):
        last = text.data.find(b"\n", text.data.rfind(b"\n!") + 1) % (len(text.data) + 1)
        text = Text(text.name, _remarks.sub(rb"\1", text.data[:last]) + text.data[last:])
    if layout := settle_layout(text.head, _GAF):
        # The last two of GAF's 17 columns are often empty for thousands of rows.
        table = TextTable(text, replace(layout, width=17), _GAF)
        required = {"database": 0, "identifier": 1, "term": 4}
        columns = {name: Column(place, required=True) for name, place in required.items()}
        columns |= {"symbol": Column(2), "qualifier": Column(3)}
        columns |= {"name": Column(9), "synonyms": Column(10)}
        rows = table.read(columns | {"the date": Column(13, "integer", required=True)})
        # A number from another database must not pass as an Entrez id.
        foreign = pl.col("identifier").str.contains(r"^\d+$") & ~pl.col("database").is_in(
            _ENTREZ_DATABASES
        )
        prefixed = pl.concat_str("database", "identifier", separator=":")
        rows = rows.with_columns(identifier=pl.when(foreign).then(prefixed).otherwise("identifier"))
        # TAIR and others keep the locus id among the synonyms.
        others = pl.col("symbol", "synonyms", "name").fill_null("")
        rows = rows.with_columns(symbol=pl.concat_str(others, separator="|"))
        ledger.read_as(text.name, "GAF", rows.height)
    elif layout := settle_layout(text.head, _GENE2GO):
        columns = {"identifier": Column(1, "integer", True), "term": Column(2, required=True)}
        rows = TextTable(text, layout, _GENE2GO).read(columns | {"qualifier": Column(4)})
        rows = rows.with_columns(
            pl.col("identifier").cast(pl.String), symbol=pl.lit(None, pl.String)
        )
        ledger.read_as(text.name, "gene2go", rows.height)
    else:
        return None
    denied = pl.col("qualifier").str.contains(r"(?i)\bnot\b").fill_null(False)
    rows = rows.filter(~denied).select("term", "identifier", "symbol")
    ledger.kept(text.name, "without NOT", rows.height)
    return rows


def _from_gmt(text: Text) -> pl.DataFrame:
    lines = text.lines()
    separator = (
        "\t" if b"\t" in text.data else max(",;", key=lambda it: text.data.count(it.encode()))
    )
    if b'"' in text.data:
        split = [split_fields(line, separator) for line in lines["text"]]
        fields = pl.Series(split, dtype=pl.List(pl.String))
    else:
        fields = lines["text"].str.split(separator).list.eval(pl.element().str.strip_chars())
    term, about = (pl.col("fields").list.get(place, null_on_oob=True) for place in (0, 1))
    says_nothing = about.str.contains(r"(?i)^(|na|n/a|https?://.*)$")
    genes = pl.col("fields").list.slice(2).list.eval(pl.element().filter(pl.element() != ""))
    sets = lines.with_columns(fields=fields).select(
        "line",
        term=term,
        name=pl.when(says_nothing).then(term).otherwise(about),
        identifier=genes.list.sort(),
    )
    sets = sets.filter(pl.col("identifier").list.len() > 0)
    sets = sets.unique(["term", "identifier"], keep="first", maintain_order=True)
    if (repeated := sets.filter(~pl.col("term").is_first_distinct())).height:
        line, name = repeated["line", "term"].row(0)
        raise text.error(
            line, f"the set {name!r} is listed twice, with different genes. Is this a GMT file?"
        )
    ledger.read_as(text.name, "GMT", lines.height)
    ledger.kept(text.name, "as distinct sets with genes", sets.height)
    # Enrichr follows each gene with a weight.
    gene = pl.col("identifier").str.replace(r",[\d.]+$", "")
    return one_row_each(sets, "identifier").select(
        "term", "name", gene, symbol=pl.lit(None, pl.String)
    )
