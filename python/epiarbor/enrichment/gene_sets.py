"""Which GO terms and other gene sets each state is rich in, and how early each set replicates."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor import _core
from epiarbor.data.segmentation import Segmentation, SegmentationLike, read_segmentation
from epiarbor.enrichment.estimates import mean_states, rotated_scores
from epiarbor.enrichment.genes import Assign, assigned, gene_values, in_states
from epiarbor.enrichment.nulls import TWO_SIDED, q_values, ratio, rotation_test
from epiarbor.enrichment.terms import TermChoice, Terms, terms_among
from epiarbor.io.genes.files import Genes, GenesLike, read_genes
from epiarbor.io.genes.gene_sets import GeneSets, GeneSetsLike, read_gene_sets
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

MAX_TESTS = 10_000_000


@limits_threads
def gene_set_enrichment(
    states: SegmentationLike,
    genes: GenesLike,
    gene_sets: GeneSetsLike,
    assign: Assign = "tss",
    min_size: int = 1,
    threads: int | None = None,
    *,
    max_size: int | None = None,
    namespace: str | Sequence[str] | None = None,
) -> pl.DataFrame:
    """Tests each state for each gene set, by rotating the sets along the order of genes.

    The universe is the annotated protein-coding genes that have a state.

    Args:
        states: A states folder or result, or a BED whose names are states.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returns.
        gene_sets: A GMT file, `{name: genes}`, or what `read_gene_sets` returns.
        assign: A gene has the state at its start site, each that it overlaps, or one it is inside.
        min_size: Sets with fewer genes in the universe are skipped.
        threads: The most threads to use. By default, all cores.
        max_size: Sets with more are skipped. By default 500, unless there are at most 100 sets.
        namespace: The ontology's namespaces to test, such as `BP` or `molecular_function`.

    Returns:
        A row for each state and term, best first: `state`, `state_name`, `term`, `name`,
        `namespace`; the counts `genes`, `term_genes`, `state_genes` and `universe_genes`;
        `expected`, `fold` and `rotated_genes`; `p_value` and `q_value`, over one state's terms;
        `p_hypergeometric` and `q_hypergeometric`; and `folded_into`, a better term that holds over
        half of these genes.

    Raises:
        InputError: The inputs share no genes or no genome, or no set is left to test.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> genes = "data/annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
        >>> sets = {"smell": ["OR1A1", "OR1D2", "OR3A1"], "keratin": ["KRT9", "KRT10", "KRT14"]}
        >>> ea.gene_set_enrichment(states, genes, sets).filter(state=1)["term", "genes"].rows()
        [('smell', 3), ('keratin', 0)]
    """
    choice = TermChoice(min_size, max_size, namespace)
    inputs = read_segmentation(states), read_genes(genes), read_gene_sets(gene_sets)
    return StateTerms(*inputs, assign, choice).enrichment()


@limits_threads
def gene_set_scores(
    states: SegmentationLike,
    genes: GenesLike,
    gene_sets: GeneSetsLike,
    assign: Assign = "tss",
    min_size: int = 1,
    threads: int | None = None,
    *,
    max_size: int | None = None,
    namespace: str | Sequence[str] | None = None,
) -> pl.DataFrame:
    """The RT score of each gene set: the mean state of its genes, with an interval and a test.

    Args:
        states: A states folder or result, or a BED whose names are states in a known order.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returns.
        gene_sets: A GMT file, `{name: genes}`, or what `read_gene_sets` returns.
        assign: A gene has the state at its start site, each that it overlaps, or one it is inside.
        min_size: Sets with fewer genes in the universe are skipped.
        threads: The most threads to use. By default, all cores.
        max_size: Sets with more are skipped. By default 500, unless there are at most 100 sets.
        namespace: The ontology's namespaces to score. By default, all but cellular components.

    Returns:
        A row for each term, best first: `term`, `name`, `namespace`, `genes`, `score`, `ci_low`,
        `ci_high`, `expected`, `p_value`, `q_value`, and `folded_into`, a better term that holds
        over half of its genes.

    Raises:
        InputError: The states have no order, the inputs share no genes, or no set is left.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> genes = "data/annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
        >>> ea.gene_set_scores(states, genes, {"repair": ["TP53", "BRCA1"]})["score"][0]
        1.5
    """
    choice = TermChoice(min_size, max_size, namespace)
    inputs = read_segmentation(states), read_genes(genes), read_gene_sets(gene_sets)
    return StateTerms(*inputs, assign, choice).scores()


class StateTerms:
    """Gene sets over the genes that have a state."""

    def __init__(
        self,
        segmentation: Segmentation,
        genes: Genes,
        sets: GeneSets,
        assign: Assign,
        choice: TermChoice,
    ) -> None:
        self._segmentation, self._genes, self._choice = segmentation, genes, choice
        self._pairs = assigned(segmentation, genes, assign)
        self.terms = terms_among(genes, sets, self._pairs["gene"], choice)

    def enrichment(self) -> pl.DataFrame:
        """The table of `gene_set_enrichment`."""
        terms, states = self.terms, self._segmentation.states
        if (tests := terms.table.height * states.height) > MAX_TESTS:
            raise InputError(
                f"{terms.table.height:,} gene sets in {states.height:,} groups make {tests:,} tests"
                f", past the limit of {MAX_TESTS:,}. Test fewer sets, as with --min-set-size."
            )
        present = in_states(self._segmentation, self._pairs, terms.universe)
        chrom = self._genes.table["chrom"].gather(terms.universe)
        test = rotation_test(chrom, present, terms.members, terms.table.height)
        tables = []
        for row, (state, name) in enumerate(states["state", "state_name"].rows()):
            own = test.gather_every(states.height, offset=row)
            table = ranked_terms(terms, own, present[row] > 0, "state_genes")
            state = pl.lit(state, states["state"].dtype).alias("state")
            tables.append(table.select(state, pl.lit(name).alias("state_name"), pl.all()))
        return pl.concat(tables)

    def scores(self) -> pl.DataFrame:
        """The table of `gene_set_scores`."""
        segmentation, terms = self._segmentation, self.terms
        segmentation.check_ordered()
        values = gene_values(segmentation, self._genes, self._pairs)
        universe = values.filter(pl.col("gene").is_in(terms.universe.implode()))
        members = terms.members
        if not self._choice.namespace:
            is_scored = terms.table["namespace"].ne_missing("cellular_component")
            members = members.filter(is_scored.gather(members["set"]))
        test = rotated_scores(universe, members, terms.table.height)
        placed = members.hstack(universe["place", "value"][members["item"]])
        table = terms.table.with_row_index("set").join(mean_states(placed, segmentation), "set")
        table = table.join(test, "set").select(
            *("set", "term", "name", "namespace", pl.col("members").alias("genes")),
            *("score", "ci_low", "ci_high", "expected"),
            p_value=TWO_SIDED,
        )
        ranked = table.with_columns(q_value=q_values()).sort("p_value", "term")
        return terms.folded(ranked, np.ones(len(terms.universe), bool)).drop("set")


def ranked_terms(
    terms: Terms, test: pl.DataFrame, found: NDArray[np.bool_], size_column: str
) -> pl.DataFrame:
    """The terms of one group of genes, best first. `found` marks that group in the universe."""
    universe, size = len(found), int(found.sum())
    table = terms.table.with_row_index("set").with_columns(
        pl.lit(size, pl.Int64).alias(size_column),
        genes=test["observed"].cast(pl.Int64),
        rotated_genes=test["expected"],
        p_value=test["upper_tail"],
    )
    counts = table.select("genes", "term_genes", size_column).to_numpy(order="c")
    table = table.with_columns(
        p_hypergeometric=_core.overlaps.hypergeometric_tails(universe, counts)
    )
    expected = pl.col("term_genes") * size / universe
    ranked = table.sort("p_value", "p_hypergeometric", "term").select(
        *("set", "term", "name", "namespace", "genes", "term_genes", size_column),
        universe_genes=pl.lit(universe, pl.Int64),
        expected=expected,
        fold=ratio(pl.col("genes"), expected),
        rotated_genes="rotated_genes",
        p_value="p_value",
        q_value=q_values(),
        p_hypergeometric="p_hypergeometric",
        q_hypergeometric=q_values("p_hypergeometric"),
    )
    return terms.folded(ranked, found).drop("set")
