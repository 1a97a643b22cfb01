"""Tests each branch's gains and losses for all the annotations that were given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from epiarbor.commands.ancestors.meaning.annotations import Annotations
from epiarbor.commands.ancestors.meaning.findings import LIST
from epiarbor.enrichment.gene_ranks import GeneRanking
from epiarbor.enrichment.lists import region_strata
from epiarbor.enrichment.motifs.activity import Activity, motif_activity
from epiarbor.enrichment.motifs.factors import (
    Families,
    follow_activity,
    of_factors,
    promoter_levels,
)
from epiarbor.enrichment.motifs.scanning import Scan
from epiarbor.enrichment.motifs.testing import MotifTest
from epiarbor.enrichment.nulls import q_values
from epiarbor.enrichment.regions import states_against_background
from epiarbor.phylo.changes.history import History
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Meaning:
    """The tables of the tests, by name, and what the reader must know about them."""

    tables: dict[str, pl.DataFrame]
    notes: list[str]


@dataclass(frozen=True)
class _List:
    """The regions gained, or those lost, on one branch."""

    name: str
    direction: str
    node: int
    regions: Ints
    size: int

    @property
    def is_listed(self) -> Bools:
        return np.bincount(self.regions, minlength=self.size) > 0


def explain(
    annotations: Annotations,
    history: History,
    nodes: pl.DataFrame,
    changes: pl.DataFrame,
    seed: int,
) -> Meaning:
    """Tests `changes`, whose rows are a `node`, a `direction` and the number of a `region`."""
    located = annotations.located
    if located is None:
        return Meaning({}, annotations.notes)
    names = nodes["node"].to_list()
    parents = np.array([names.index(name) if name else 0 for name in nodes["parent"]])
    lists = [
        _List(name, direction, names.index(name), rows["region"].to_numpy(), located.height)
        for (name, direction), rows in changes.partition_by(LIST, as_dict=True).items()
    ]
    strata = region_strata(located, history.levels.mean(axis=0))
    described = located.select(pl.exclude("gene_id")).insert_column(3, pl.Series("stratum", strata))
    tables = {"strata": described} | _gene_tables(annotations, history, lists, strata, seed)
    if (scan := annotations.scan) is not None:
        progress.step("Measuring the motifs' activity")
        activity = motif_activity(scan, history.levels, parents)
        families = _families(annotations, scan, history, activity, nodes["node"], parents)
        tables["motif_activity"] = activity.table(families, nodes["node"])
        if lists:
            tables |= _motif_tables(scan, families, parents, lists)
    if annotations.states is not None and lists:
        progress.step("Placing changes in states")
        regions = located.select("chrom", "start", "end")
        placed = changes.select(LIST).hstack(regions[changes["region"]])
        table = states_against_background(annotations.states, placed, regions, by=LIST)
        tables["change_states"] = table.with_columns(q_value=q_values())
    if annotations.overlaps and lists:

        def overlaps(each: _List) -> pl.DataFrame:
            return pl.concat(
                test.of(each.is_listed, strata, seed).select(
                    pl.lit(name).alias("annotation"), pl.all()
                )
                for name, test in annotations.overlaps.items()
            )

        table = _of_each(lists, "Overlapping regions", overlaps)
        tables["change_regions"] = table.with_columns(q_value=q_values().over("annotation"))
    return Meaning(tables, annotations.notes)


def _of_each(lists: list[_List], step: str, test: Callable[[_List], pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(
        test(each).select(
            pl.lit(each.name).alias("node"), pl.lit(each.direction).alias("direction"), pl.all()
        )
        for each in progress.track(lists, step, len(lists))
    )


def _gene_tables(
    annotations: Annotations, history: History, lists: list[_List], strata: Ints, seed: int
) -> dict[str, pl.DataFrame]:
    if annotations.genes is None or annotations.located is None:
        return {}
    ranking, gene_sets = GeneRanking(annotations.located), annotations.gene_sets

    @lru_cache(maxsize=1)
    def scores(node: int) -> Floats:
        # Parsimony has no standard errors.
        errors = np.nan_to_num(history.standard_errors[node], nan=1)
        return ranking.scores(history.effects[node] / errors)

    def ranked(each: _List) -> pl.DataFrame:
        sign = 1 if each.direction == "gained" else -1
        return ranking.of(each.regions, sign * scores(each.node), history.effects[each.node])

    # Without changes, an empty list gives the table its columns.
    genes = _of_each(
        lists or [_List("", "gained", 0, np.zeros(0, int), 0)], "Ranking genes", ranked
    )
    if gene_sets is None or not lists:
        return {"change_genes": genes}

    def terms(each: _List) -> pl.DataFrame:
        own = genes.filter(node=each.name, direction=each.direction)["gene_id"]
        return gene_sets.findings(gene_sets.of(each.is_listed, strata, seed), own)

    return {"change_genes": genes, "change_gene_sets": _of_each(lists, "Testing gene sets", terms)}


def _families(
    annotations: Annotations,
    scan: Scan,
    history: History,
    activity: Activity,
    nodes: pl.Series,
    parents: Ints,
) -> Families:
    genes, located, expressed = annotations.genes, annotations.located, annotations.expressed
    if genes is None or located is None:
        return Families(scan.motifs, np.full_like(activity.activity, np.nan))
    promoters = of_factors(
        scan.motifs, genes, lambda rows: promoter_levels(located, genes.table[rows], history.levels)
    )
    is_open = np.heaviside(promoters, 0)
    if expressed is None:
        return Families(scan.motifs, is_open, follow_activity(promoters, activity.activity))
    known = of_factors(scan.motifs, genes, lambda rows: expressed.at(rows, nodes, parents))
    return Families(scan.motifs, np.where(np.isnan(known), is_open, known))


def _motif_tables(
    scan: Scan, families: Families, parents: Ints, lists: list[_List]
) -> dict[str, pl.DataFrame]:
    test = MotifTest(scan, families)

    def enriched(each: _List) -> pl.DataFrame:
        open_at = each.node if each.direction == "gained" else parents[each.node]
        return test.of(each.is_listed, open_at)

    motifs = _of_each(lists, "Testing motifs", enriched)
    return {"change_motifs": motifs, "motif_logos": _logos(scan, motifs)}


def _logos(scan: Scan, tested: pl.DataFrame) -> pl.DataFrame:
    """The frequencies of each motif that leads a group, so that a stored result can draw it."""
    leading = set(tested["group"].drop_nulls())
    rows = [
        (motif.name, position, *shares)
        for motif in scan.motifs
        if motif.name in leading
        for position, shares in enumerate(motif.frequencies.round(4).tolist(), 1)
    ]
    schema = {"motif": pl.String, "position": pl.Int64} | dict.fromkeys("ACGT", pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")
