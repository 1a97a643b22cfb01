"""What a reader sees on clicking a branch, or on typing a gene or a factor."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl

from epiarbor.commands.ancestors.meaning import findings
from epiarbor.commands.ancestors.meaning.findings import LIST
from epiarbor.commands.ancestors.nodes import tree_of_nodes
from epiarbor.enrichment.gene_ranks import gene_levels
from epiarbor.enrichment.nulls import SIGNIFICANT
from epiarbor.report.browser import browsed_tree, colourings, packed
from epiarbor.report.folders import safe_file_names
from epiarbor.runtime.arrays import Floats32, Ints

Tables = Mapping[str, pl.DataFrame]

_DIRECTIONS = ("gained", "lost")
_SAMPLED = ("root", "lifted", "leaf")
_KINDS = {
    "lifted": "A sampled ancestor.",
    "supported": "An ancestor that was not sampled. Its split is reliable.",
    "assumed": "An ancestor that the given lineage assumes.",
    "unresolved": "Its split is not reliable, so there may be no such ancestor.",
}
# Of some hundreds of motifs, one reaches this z-score by chance on about every twentieth branch.
_SURE_CHANGE = 4.0
_MOST_COUNTED = 15


@dataclass(frozen=True)
class _Section:
    """One kind of finding. `rows` has the lists' findings in order."""

    heading: str
    rows: pl.DataFrame
    count: int
    text: pl.Expr
    note: pl.Expr
    kind: str | None = None
    """`gene` or `motif`, if a click on an item colours the tree by it."""

    def items(self) -> dict[tuple[str, str], list[list[str]]]:
        """For each list, its items: the text, a note, and what a click looks for."""
        sought = "motif" if self.kind == "motif" else self.text
        item = pl.concat_list(self.text, self.note.fill_null(""), sought)
        best = findings.first_of_each_list(self.rows, self.count).with_columns(item=item)
        return {(node, side): items for node, side, items in best.group_by(LIST).agg("item").rows()}


def explorable_tree(tables: Tables, levels: Floats32 | None) -> dict[str, Any]:
    """The data of the tree browser. `levels` is nodes by regions, if the result has them."""
    nodes = tables["nodes"]
    tree = tree_of_nodes(nodes)
    order = pl.Series(tree.node_names).replace_strict(nodes["node"], range(nodes.height)).to_numpy()
    reliable = (nodes["kind"] == "supported").to_numpy()[order[:-1]].tolist()
    groups = dict(nodes["node", "group"].rows())
    details = list(_details(tables))
    ways = list(_colourings(tables, levels, order))
    kinds = " or a ".join({"gene": "gene", "motif": "factor"}[way["kind"]] for way in ways)
    hint = "Click a branch to see what changed on it. The numbers are its gains and losses."
    return browsed_tree(tree, groups, reliable, "changed regions") | {
        "details": [details[row] for row in order],
        "colourings": ways,
        "prompt": f"Type a {kinds}" if ways else "Cell type or group",
        "hint": f"{hint} Type a {kinds} to colour the tree by its level." if ways else hint,
    }


def _details(tables: Tables) -> Iterator[dict[str, Any]]:
    nodes = tables["nodes"]
    sections = [(section, section.items()) for section in _sections(tables)]
    stems = [None, *safe_file_names(nodes["node"][1:])]
    doubts = (
        dict(tables["steps"].filter(~pl.col("sure"))["later", "doubt"].rows())
        if "steps" in tables
        else {}
    )
    for row, stem in zip(nodes.iter_rows(named=True), stems, strict=True):
        name = row["node"]
        if stem is None:
            about = "The root has no branch. Click another node."
            yield {"title": name, "about": about, "isSampled": True, "counts": [], "sections": []}
            continue
        about = _KINDS.get(row["kind"], "")
        if name in doubts:
            about += f" This step of the order is unsure: {doubts[name]}."
        if row.get("batch"):
            about += f" The branch is confounded with {row['batch']}."
        files = [quote(f"branches/{stem}.{side}.bed") for side in _DIRECTIONS]
        yield {
            "title": f"{row['parent']} \N{RIGHTWARDS ARROW} {name}",
            "about": about,
            "isSampled": row["kind"] in _SAMPLED,
            "isUnsure": name in doubts,
            "counts": [row[side] for side in _DIRECTIONS],
            "files": files if "chrom" in tables["changes"] else None,
            "sections": [
                {"heading": section.heading, "kind": section.kind, "lists": lists}
                for section, items in sections
                if any(lists := [items.get((name, side), []) for side in _DIRECTIONS])
            ],
        }


def _sections(tables: Tables) -> Iterator[_Section]:
    fold = pl.format("{}\N{MULTIPLICATION SIGN}", pl.col("fold").round(1))
    if "change_genes" in tables:
        note = pl.format("{} of its {} regions", "regions", "gene_regions")
        yield _Section("Genes", tables["change_genes"], 15, pl.col("gene_name"), note, "gene")
    if "change_motifs" in tables:
        groups = findings.motif_groups(tables["change_motifs"])
        yield _Section(
            "Factors whose motifs are enriched", groups, 4, pl.col("factors"), fold, "motif"
        )
    if "motif_activity" in tables:
        change = pl.col("change")
        moved = (
            findings.active_groups(tables["motif_activity"])
            .filter(change.abs() >= _SURE_CHANGE)
            .sort(-change.abs(), maintain_order=True)
            .with_columns(
                direction=pl.when(change > 0).then(pl.lit("gained")).otherwise(pl.lit("lost"))
            )
        )
        note = pl.format("z\N{NO-BREAK SPACE}{}", change.round(1))
        yield _Section(
            "Factors whose activity rises or falls", moved, 3, pl.col("group_label"), note, "motif"
        )
    if "change_gene_sets" in tables:
        terms = findings.distinct_terms(tables["change_gene_sets"])
        genes = pl.col("gene_names").str.split(", ").list.head(4).list.join(", ")
        yield _Section("Gene sets", terms, 5, pl.coalesce("name", "term"), genes)
    if "change_regions" in tables:
        rich = tables["change_regions"].filter(pl.col("q_value") < SIGNIFICANT, pl.col("fold") > 1)
        rich = rich.sort("p_value", -pl.col("fold"), maintain_order=True)
        yield _Section("Annotations", rich, 3, pl.col("label"), fold)
    changes = tables["changes"]
    place = pl.col("region").cast(pl.String)
    if "chrom" in changes:
        place = pl.format("{}:{}-{}", "chrom", pl.col("start") + 1, "end")
    note = pl.col("gene_name") if "gene_name" in changes else pl.lit("")
    yield _Section("Surest regions", changes, 10, place, note)


def _colourings(tables: Tables, levels: Floats32 | None, order: Ints) -> Iterator[dict[str, Any]]:
    """`order` has the row in the table of nodes for each node of the tree."""
    nodes = tables["nodes"]["node"]
    if levels is not None and "gene_name" in tables.get("strata", ()):
        names, values = gene_levels(tables["strata"]["gene_name"], levels)
        unit = "mean level of its regions, less that of all nodes"
        changes = _gene_changes(tables["changes"], names, nodes.gather(order))
        yield colourings("gene", unit, names, values[:, order], 1) | {"changes": changes}
    if "motif_activity" in tables:
        activity = tables["motif_activity"]
        values = activity["activity"].to_numpy().reshape(len(nodes), -1).T
        names = activity["motif"][: len(values)].to_list()
        yield colourings("motif", "activity (z-score)", names, values[:, order], _SURE_CHANGE)


def _gene_changes(changes: pl.DataFrame, genes: list[str], nodes: pl.Series) -> str:
    """A byte for each gene and node: the gains in its upper half, and the losses in the lower."""
    counts = changes.drop_nulls("gene_name").group_by("gene_name", *LIST).len()
    rows, columns, halves = counts.select(
        pl.col("gene_name").cast(pl.Enum(genes)).to_physical(),
        pl.col("node").cast(pl.Enum(nodes)).to_physical(),
        pl.col("len").clip(0, _MOST_COUNTED) * pl.when(direction="gained").then(16).otherwise(1),
    )
    matrix = np.zeros((len(genes), len(nodes)), np.uint8)
    np.add.at(matrix, (rows.to_numpy(), columns.to_numpy()), halves.cast(pl.UInt8).to_numpy())
    return packed(matrix)
