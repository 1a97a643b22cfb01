"""Reads an ontology in OBO format."""

from dataclasses import dataclass

import polars as pl

from epiarbor.io.tables.text import PathLike, Text, read_text
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_TAGS = ("id", "name", "namespace", "alt_id", "is_a", "relationship", "is_obsolete", "replaced_by")
# Any other escaped character stands for itself. The first entry keeps a pair of backslashes whole.
_ESCAPES = {r"\\": r"\\", r"\n": " ", r"\t": " ", r"\W": " "}


@dataclass(frozen=True, eq=False)
class Ontology:
    """The current terms of an ontology, and the links that annotations pass along."""

    terms: pl.DataFrame
    """`term`, `name` and `namespace`, sorted."""
    parents: pl.DataFrame
    """`term` and `parent`, over `is_a` and `part_of`."""
    aliases: pl.DataFrame
    """`alias` and `term`: every id that stands for a term, its own included."""


def read_ontology(path: PathLike) -> Ontology:
    """Reads an OBO file. An obsolete term stands for its replacement, if it names exactly one."""
    text = read_text(path)
    tags = _tags_of_terms(text)

    def values(tag: str) -> pl.DataFrame:
        return tags.filter(pl.col("tag") == tag)

    def first(tag: str) -> pl.DataFrame:
        chosen = values(tag).unique("term", keep="first", maintain_order=True)
        return chosen.select("term", pl.col("value").alias(tag))

    word = pl.col("value").str.extract(r"^(\S+)")
    obsolete = values("is_obsolete").filter(word == "true")
    terms = values("id").select("term").unique().join(obsolete, "term", "anti")
    terms = terms.join(first("name"), "term", "left").join(first("namespace"), "term", "left")
    replaced = values("replaced_by").unique(["term", "value"]).filter(pl.col("term").is_unique())
    aliases = pl.concat(
        [
            terms.select(alias="term", term="term"),
            values("alt_id").select(alias=word, term="term"),
            replaced.select(alias="term", term=word),
        ]
    ).filter(pl.col("term").is_in(terms["term"].implode()))
    aliases = aliases.unique("alias", keep="first", maintain_order=True)
    is_a = values("is_a").with_columns(alias=word)
    _check_parents_exist(text, is_a, pl.concat([values("id")["term"], aliases["alias"]]))
    part_of = pl.col("value").str.extract(r"^(?:part_of|BFO:0000050)\s+(\S+)")
    links = pl.concat([is_a, values("relationship").with_columns(alias=part_of)])
    parents = links.join(aliases.rename({"term": "parent"}), "alias").join(terms, "term", "semi")
    spaced = pl.col("name").str.replace_many(_ESCAPES)
    name = spaced.str.replace_all(r"\\(.)", "${1}").fill_null(pl.col("term"))
    ledger.read_as(text.name, "OBO", values("id").height)
    ledger.kept(text.name, "not obsolete", terms.height)
    parents = parents.select("term", "parent").unique().sort("term", "parent")
    return Ontology(terms.with_columns(name).sort("term"), parents, aliases)


def _tags_of_terms(text: Text) -> pl.DataFrame:
    """`line`, `term`, `tag` and `value` for the tags that matter, in `[Term]` stanzas."""
    content = pl.col("text")
    opens = content.str.contains(r"^\[\w+\]\s*(!.*)?$")
    pair = content.str.splitn(":", 2).struct.rename_fields(["tag", "value"]).struct.unnest()
    lines = (
        text.lines().with_columns(content.str.strip_chars()).filter(~content.str.starts_with("!"))
    )
    lines = lines.with_columns(pair, opens=opens)
    in_term = pl.when("opens").then(content.str.starts_with("[Term]")).forward_fill()
    lines = lines.with_columns(stanza=pl.col("opens").cum_sum()).filter(in_term)
    if lines.is_empty():
        raise InputError(f"{text.name}: has no [Term], so it is not an OBO ontology.")
    broken = lines.filter(~pl.col("opens"), pl.col("value").is_null())
    if broken.height:
        line, found = broken["line", "text"].row(0)
        raise text.error(line, f"expected `tag: value`, but found {found[:80]!r}.")
    value = pl.col("value").str.replace(r"(^|\s)!.*", "").str.replace(r"\s\{\w+=.*\}\s*$", "")
    tags = lines.filter(pl.col("tag").is_in(_TAGS)).with_columns(value.str.strip_chars())
    ids = tags.filter(pl.col("tag") == "id", pl.col("value") != "")
    for wrong, cause in (
        (lines.filter("opens").join(ids, "stanza", "anti"), "the term has no id."),
        (ids.filter(~pl.col("stanza").is_first_distinct()), "the term has a second id."),
    ):
        if wrong.height:
            raise text.error(wrong["line"].sort()[0], cause)
    named = tags.join(ids.select("stanza", term="value"), "stanza", maintain_order="left")
    return named.select("line", "term", "tag", "value")


def _check_parents_exist(text: Text, is_a: pl.DataFrame, known: pl.Series) -> None:
    """A parent from another ontology may be absent, but not one from this."""
    term_prefix, parent_prefix = (
        pl.col(name).str.extract(r"^(\w+):") for name in ("term", "alias")
    )
    absent = is_a.filter(term_prefix == parent_prefix, ~pl.col("alias").is_in(known.implode()))
    if absent.height:
        line, parent = absent["line", "alias"].row(0)
        raise text.error(line, f"the parent {parent} is not in the file. Was the file cut short?")
