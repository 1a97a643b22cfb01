"""Finds the genes that a file's identifiers stand for."""

from dataclasses import dataclass

import polars as pl

from epiarbor.io.genes.files import Genes
from epiarbor.io.genes.gene_ids import gene_key
from epiarbor.io.tables.list_cells import one_row_each
from epiarbor.runtime.errors import InputError

_LEAST_SHARE = 0.1
_ID_ROUTE, _ALIAS_ROUTE = 0, 20
_LAST_ATTEMPT = 1000


@dataclass(frozen=True, eq=False)
class Match:
    """The genes of a file's identifiers."""

    pairs: pl.DataFrame
    """`identifier` and `gene`, a row of the genes' table. Either can occur several times."""
    matched: int
    listed: int


def match_genes(
    genes: Genes, identifiers: pl.Series, name: str, symbols: pl.Series | None = None
) -> Match:
    """Matches by id, symbol, Entrez id or alias. Matching almost none is an error.

    `symbols` has, for each identifier, further names to try in turn, parted by `|`. All but the
    first are synonyms, which count only as ids of loci.
    """
    listed = pl.DataFrame({"identifier": identifiers.cast(pl.String)})
    listed = listed.with_columns(symbol=pl.lit(None, pl.String) if symbols is None else symbols)
    listed = listed.drop_nulls("identifier").unique()
    keys = _keys(genes)
    if not _has_entrez_ids(listed["identifier"]):
        keys = keys.filter(~pl.col("is_entrez"))
    tries = [listed.select("identifier", key="identifier", attempt=pl.lit(0, pl.Int64))]
    if symbols is not None:
        tries.append(_other_names(listed))
    found = _found(pl.concat(tries), keys)
    if 2 * found["identifier"].n_unique() <= listed["identifier"].n_unique():
        found = pl.concat([found, _found(_parts(listed["identifier"]), _keys(genes))])
    # A symbol that a pseudogene shares with a protein-coding gene means the latter.
    rank = pl.col("attempt") * 100 + pl.col("route") * 2 + pl.col("coding").not_()
    # A gene's old name may be another's present one, so aliases come last of all.
    rank += (pl.col("route") == _ALIAS_ROUTE) * _LAST_ATTEMPT * 200
    best = found.filter(rank == rank.min().over("identifier"))
    pairs = best.select("identifier", "gene").unique().sort("identifier", "gene")
    match = Match(pairs, pairs["identifier"].n_unique(), listed["identifier"].n_unique())
    # A file of many species matches few of its own ids, but many of the genes.
    coding = max(genes.table.filter(genes.is_coding).height, 1)
    if max(match.matched / max(match.listed, 1), match.matched / coding) < _LEAST_SHARE:
        raise InputError(_no_match(genes, listed["identifier"].sort(), match, name))
    return match


def _has_entrez_ids(identifiers: pl.Series) -> bool:
    """A few numbers among other names are something else: a spreadsheet's dates, ENCODE's tRNAs."""
    numbers = int(identifiers.str.contains(r"^\d+(\.0)?$").sum())
    ensembl = int(identifiers.str.starts_with("ENS").sum())
    are_ensembl = ensembl >= numbers and ensembl + numbers >= (1 - _LEAST_SHARE) * len(identifiers)
    return not are_ensembl and numbers >= _LEAST_SHARE * len(identifiers)


def _found(tries: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    found = tries.with_columns(gene_key(pl.col("key"))).join(keys, "key")
    is_synonym = pl.col("attempt").is_between(2, _LAST_ATTEMPT - 1)
    return found.filter(~is_synonym | pl.col("route").is_in([_ID_ROUTE, _ALIAS_ROUTE]))


def _other_names(listed: pl.DataFrame) -> pl.DataFrame:
    names = listed.drop_nulls("symbol").select("identifier", key=pl.col("symbol").str.split("|"))
    attempt = pl.int_ranges(1, pl.col("key").list.len() + 1)
    names = one_row_each(names.with_columns(attempt=attempt), "key", "attempt")
    is_locus = pl.col("key").str.contains(r"^\D.*\d{3}") & (pl.col("attempt") < _LAST_ATTEMPT)
    return names.filter((pl.col("attempt") == 1) | is_locus)


def _parts(identifiers: pl.Series) -> pl.DataFrame:
    """The names within `ID|SYMBOL`, `ID_SYMBOL` or `SYMBOL (ENTREZ)`, if most are written so."""
    joined = identifiers.to_frame("identifier")
    name = pl.col("identifier").str
    if 2 * identifiers.str.contains(r"[|;:(]").sum() > len(identifiers):
        parts = name.extract_all(r"[^|;:()\s]+")
        # Among many parts, as in the headers of GENCODE's transcripts, a number is a length.
        words = parts.list.eval(pl.element().filter(pl.element().str.contains(r"\D")))
        parts = pl.when(parts.list.len() > 2).then(words).otherwise(parts)
    elif 2 * identifiers.str.contains(r"[_\s]").sum() > len(identifiers):
        # A symbol may hold an underscore itself, and a number after one only counts copies.
        halves = (r"^([^_\s]+)[_\s]", r"[_\s]+(\D.*)$", r"^(.+)[_\s]", r"[_\s](\D[^_\s]*)$")
        parts = pl.concat_list(name.extract(half) for half in halves)
    else:
        joined, parts = joined.clear(), name.split("|")
    rows = one_row_each(joined.with_columns(key=parts), "key")
    return rows.with_columns(attempt=pl.lit(_LAST_ATTEMPT, pl.Int64))


def _keys(genes: Genes) -> pl.DataFrame:
    """Every `key` that leads to a `gene`. The lower its `route`, the more direct it is."""
    own = genes.table.select(
        gene=pl.int_range(pl.len(), dtype=pl.UInt32),
        coding=genes.is_coding,
        id=gene_key(pl.col("gene_id")),
        name=gene_key(pl.col("gene_name")),
        entrez_id="entrez_id",
    )
    routes = [
        own.select("gene", "coding", key=column, is_entrez=column == "entrez_id")
        for column in ("id", "name", "entrez_id")
    ]
    if genes.ids is not None:
        for key, via, column in (
            ("entrez", "ensembl", "id"),
            ("entrez", "symbol", "name"),
            ("symbol", "ensembl", "id"),
            ("ensembl", "entrez", "entrez_id"),
            ("ensembl", "symbol", "name"),
        ):
            linked = genes.ids.join(own, left_on=via, right_on=column)
            routes.append(linked.select("gene", "coding", key=key, is_entrez=key == "entrez"))
    numbered = dict(enumerate(routes))
    if genes.aliases is not None:
        numbered[_ALIAS_ROUTE] = _sole_aliases(own.select("gene", "coding", key=genes.aliases))
    return pl.concat(keys.with_columns(route=route) for route, keys in numbered.items())


def _sole_aliases(lists: pl.DataFrame) -> pl.DataFrame:
    """The aliases that only one gene has: as listed, and without a prefix such as `SGD:`."""
    key = pl.col("key")
    listed = one_row_each(lists.drop_nulls("key").with_columns(key.str.split(",")), "key")
    listed = listed.with_columns(key.str.strip_chars())
    bare = listed.with_columns(key.str.replace(r"^(\w+:|gene-)", ""))
    aliases = pl.concat([listed, bare]).filter(key.str.contains(r"\D"))
    aliases = aliases.with_columns(gene_key(key)).unique()
    return aliases.filter(key.is_unique()).with_columns(is_entrez=False)


def _no_match(genes: Genes, identifiers: pl.Series, match: Match, name: str) -> str:
    if identifiers.is_empty():
        return f"{name}: lists no genes."
    example = identifiers[len(identifiers) // 2]
    if example.isdigit() and genes.ids is None:
        cure = "For Entrez ids, give a mapping table with --gene-ids."
    elif example.startswith("rs") and example[2:].isdigit():
        cure = "Give SNPs with their chromosomes and positions."
    else:
        cure = "Are both of one species, with symbols in the same case?"
    gene = genes.table.row(genes.table.height // 2, named=True)
    return (
        f"{name}: only {match.matched:,} of its {match.listed:,} genes are in {genes.name}. It has "
        f"names like {example[:40]!r}, and the genes have {gene['gene_id']!r} and "
        f"{gene['gene_name']!r}. {cure}"
    )
