"""Tests lists of a matrix's regions for gene sets and for annotations, against matched lists."""

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.enrichment.gene_sets import ranked_terms
from epiarbor.enrichment.matched import matched_test, strata_of, stratum_means
from epiarbor.enrichment.nulls import SIGNIFICANT, TWO_SIDED, q_values, ratio, rotation_circles
from epiarbor.enrichment.terms import TermChoice, terms_among
from epiarbor.genome.overlaps import chromosome_names, on_axis
from epiarbor.io.genes.files import Genes
from epiarbor.io.genes.gene_sets import GeneSets
from epiarbor.io.regions.files import Regions
from epiarbor.runtime.arrays import Bools, Floats, Ints

_GENE_CLASSES = 200
_STEPS_OF_A_REGION = 8
_KEPT_TERMS = 25
_STRENGTH_CLASSES, _DISTANCE_CLASSES, _WIDTH_CLASSES = 5, 8, 4


def region_strata(located: pl.DataFrame, strength: Floats) -> Ints:
    """Numbers the groups of regions that are alike in strength, width and distance to a gene."""
    measures = [
        (pl.Series(strength).fill_nan(None), _STRENGTH_CLASSES),
        (located["end"] - located["start"], _WIDTH_CLASSES),
    ]
    if "distance_bp" in located:
        measures.append((located["distance_bp"], _DISTANCE_CLASSES))
    return strata_of(*measures)


class GeneSetTest:
    """Whether a set's genes have more listed regions nearby than genes with regions like theirs.

    A gene's level rises by one with its first listed region, and with each doubling after that, so
    that no one locus decides.
    """

    def __init__(
        self, nearest: pl.Series, genes: Genes, sets: GeneSets, choice: TermChoice
    ) -> None:
        """`nearest` has each region's gene, as a row of the genes' table, or null."""
        self.terms = terms_among(genes, sets, nearest.drop_nulls().unique(), choice)
        universe = self.terms.universe
        self._has_gene = nearest.is_in(universe.implode()).fill_null(False).to_numpy()
        self._genes = universe.search_sorted(nearest.filter(self._has_gene)).to_numpy()
        self._circles = rotation_circles(genes.table["chrom"].gather(universe))
        self._named = genes.table["gene_id", "gene_name"][universe].with_row_index("item")

    def findings(self, table: pl.DataFrame, ranked_genes: pl.Series) -> pl.DataFrame:
        """The significant terms of `of`, and at least the best few, with their `gene_names`.

        `ranked_genes` has the ids of the list's genes, in the order in which to name them.
        """
        is_kept = (pl.col("q_value") < SIGNIFICANT) | (pl.int_range(pl.len()) < _KEPT_TERMS)
        table = table.filter(is_kept)
        kept = self.terms.table.with_row_index("set").join(table, "term", "semi")["set", "term"]
        members = self.terms.members.join(kept, "set")
        genes = ranked_genes.to_frame().join(self._named, "gene_id", maintain_order="left")
        names = genes.join(members, "item", maintain_order="left").group_by("term")
        joined = names.agg(gene_names=pl.col("gene_name").str.join(", "))
        return table.join(joined, "term", "left", maintain_order="left")

    def of(self, is_listed: Bools, strata: Ints, seed: int) -> pl.DataFrame:
        """A row for each term, best first."""
        is_listed, strata, terms = is_listed[self._has_gene], strata[self._has_gene], self.terms
        counts = np.bincount(self._genes, is_listed)
        matched_counts = np.bincount(self._genes, stratum_means(is_listed, strata))
        classes = strata_of((pl.Series(matched_counts), _GENE_CLASSES))
        levels = np.ceil(np.log2(counts + 1)).astype(np.int64)
        test = matched_test(levels, classes, self._circles, terms.members, terms.table.height, seed)
        expected = terms.sums(stratum_means(counts > 0, classes))
        test = test.with_columns(observed=terms.sums(counts > 0), expected=expected)
        table = ranked_terms(terms, test, counts > 0, "list_genes")
        regions = terms.table.select(
            "term", regions=terms.sums(counts), matched=terms.sums(matched_counts)
        )
        return (
            table.join(regions, "term", maintain_order="left")
            .with_columns(
                expected="rotated_genes",
                fold=ratio(pl.col("genes"), pl.col("rotated_genes")),
                regions=pl.col("regions").cast(pl.Int64),
                region_fold=ratio(pl.col("regions"), pl.col("matched")),
            )
            .drop("matched")
        )


class OverlapTest:
    """Counts the listed regions that share a base with each label of an annotation."""

    def __init__(self, regions: pl.DataFrame, annotation: Regions, name: str) -> None:
        chromosomes = chromosome_names(regions)
        starts, ends = on_axis(regions, chromosomes)
        self._order = np.argsort(starts, kind="stable")
        spans = starts[self._order], ends[self._order]
        self._circles = rotation_circles(regions["chrom"].gather(self._order))
        self._labels = annotation.labels or [name]
        members = []
        for number, label in enumerate(self._labels):
            features = annotation.table
            if annotation.labels:
                features = features.filter(label=label)
            covered = _core.overlaps.covered_bases(spans, on_axis(features, chromosomes))
            members.append(pl.DataFrame({"item": np.flatnonzero(covered)}).with_columns(set=number))
        self._members = pl.concat(members)

    def of(self, is_listed: Bools, strata: Ints, seed: int) -> pl.DataFrame:
        """A row for each label. The test is two-sided, and `expected` the mean of matched lists."""
        is_listed, strata = is_listed[self._order], strata[self._order]
        sets = self._circles, self._members, len(self._labels), seed
        test = matched_test(is_listed.astype(np.int64), strata, *sets)
        # Matching blurs a list's excess over whole domains, so that is also turned as it is.
        turned = matched_test(_excess(is_listed, strata), np.zeros_like(strata), *sets)
        tails = ("lower_tail", "upper_tail")
        test = test.with_columns(pl.max_horizontal(tail, turned[tail]) for tail in tails)
        return test.select(
            label=pl.Series(self._labels, dtype=pl.String),
            regions=pl.col("observed").cast(pl.Int64),
            list_regions=pl.lit(is_listed.sum(), pl.Int64),
            expected="expected",
            fold=ratio(pl.col("observed"), pl.col("expected")),
            p_value=TWO_SIDED,
        ).with_columns(q_value=q_values())


def _excess(is_listed: Bools, strata: Ints) -> Ints:
    """Being listed less the chance of it, in whole steps from 0 up.

    The running sum is rounded, so that small chances are not all lost.
    """
    running = np.rint(_STEPS_OF_A_REGION * stratum_means(is_listed, strata).cumsum())
    excess = (_STEPS_OF_A_REGION * is_listed - np.diff(running, prepend=0)).astype(np.int64)
    steps: Ints = excess - excess.min()
    return steps
