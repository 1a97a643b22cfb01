"""Tests each branch's gains and losses for all the annotations that were given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor.commands.ancestors.meaning.annotations import Annotations
from epiarbor.enrichment.lists import GeneSetTest, OverlapTest
from epiarbor.enrichment.matched import strata_of
from epiarbor.enrichment.motifs.scanning import Scan
from epiarbor.enrichment.motifs.testing import MotifTest
from epiarbor.enrichment.nulls import SIGNIFICANT, q_values
from epiarbor.enrichment.regions import states_against_background
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Floats, Ints

LIST = ("node", "direction")
_KEPT_TERMS = 25
_STRENGTH_CLASSES, _DISTANCE_CLASSES, _WIDTH_CLASSES = 5, 8, 4


@dataclass(frozen=True)
class Meaning:
    """The tables of the tests, by name, and what the reader must know about them."""

    tables: dict[str, pl.DataFrame]
    notes: list[str]


def explain(annotations: Annotations, strength: Floats, lists: pl.DataFrame, seed: int) -> Meaning:
    """Tests `lists`, whose rows are a `node`, a `direction` and the number of a `region`.

    `strength` is each region's, on any scale that keeps their order.
    """
    located = annotations.located
    if located is None or lists.is_empty():
        return Meaning({}, annotations.notes)
    regions = located.select("chrom", "start", "end")
    tests = _Tests(lists, region_strata(located, strength), seed)
    tables = {"strata": regions.with_columns(stratum=tests.strata)}
    if annotations.states is not None:
        progress.step("Placing changes in states")
        changes = lists.select(LIST).hstack(regions[lists["region"]])
        table = states_against_background(annotations.states, changes, regions, by=LIST)
        tables["change_states"] = table.with_columns(q_value=q_values())
    if annotations.gene_sets is not None:
        tables["change_gene_sets"] = tests.gene_sets(annotations.gene_sets)
    if annotations.overlaps:
        tables["change_regions"] = tests.overlaps(annotations.overlaps)
    if annotations.scan is not None:
        tables["change_motifs"] = tests.motifs(annotations.scan)
        tables["motif_logos"] = _logos(annotations.scan, tables["change_motifs"])
    return Meaning(tables, annotations.notes)


def region_strata(located: pl.DataFrame, strength: Floats) -> Ints:
    """Numbers the groups of regions that are alike in strength, width and distance to a gene."""
    measures = [
        (pl.Series(strength).fill_nan(None), _STRENGTH_CLASSES),
        (located["end"] - located["start"], _WIDTH_CLASSES),
    ]
    if "distance_bp" in located:
        measures.append((located["distance_bp"], _DISTANCE_CLASSES))
    return strata_of(*measures)


@dataclass(frozen=True)
class _Tests:
    lists: pl.DataFrame
    strata: Ints
    seed: int

    def gene_sets(self, test: GeneSetTest) -> pl.DataFrame:
        """Each list's significant terms, and at least its best few."""
        is_kept = (pl.col("q_value") < SIGNIFICANT) | (pl.int_range(pl.len()) < _KEPT_TERMS)
        return self._of_each_list(
            "Testing gene sets",
            lambda is_listed: test.of(is_listed, self.strata, self.seed).filter(is_kept),
        )

    def overlaps(self, tests: dict[str, OverlapTest]) -> pl.DataFrame:
        def all_annotations(is_listed: NDArray[np.bool_]) -> pl.DataFrame:
            return pl.concat(
                test.of(is_listed, self.strata, self.seed).select(
                    pl.lit(name).alias("annotation"), pl.all()
                )
                for name, test in tests.items()
            )

        table = self._of_each_list("Overlapping regions", all_annotations)
        return table.with_columns(q_value=q_values().over("annotation"))

    def motifs(self, scan: Scan) -> pl.DataFrame:
        return self._of_each_list("Testing motifs", MotifTest(scan).of)

    def _of_each_list(
        self, step: str, test: Callable[[NDArray[np.bool_]], pl.DataFrame]
    ) -> pl.DataFrame:
        lists = self.lists.partition_by(LIST, as_dict=True)
        tables = []
        for key, rows in progress.track(lists.items(), step, len(lists)):
            is_listed = np.zeros(len(self.strata), bool)
            is_listed[rows["region"].to_numpy()] = True
            names = (pl.lit(value).alias(name) for name, value in zip(LIST, key, strict=True))
            tables.append(test(is_listed).select(*names, pl.all()))
        return pl.concat(tables)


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
