import numpy as np
import polars as pl
import pytest
from scipy import stats

from epiarbor.enrichment.gene_ranks import GeneRanking, gene_levels


def ranking_of(genes):
    names = pl.Series([f"g{gene:05}" if gene >= 0 else None for gene in genes])
    return GeneRanking(pl.DataFrame({"gene_id": names, "gene_name": names}))


def test_genes_of_one_size_are_ranked_by_stouffers_method():
    z = np.random.default_rng(0).standard_t(3, 9000).astype(np.float32)
    shares = (stats.rankdata(z) - 0.5) / len(z)
    expected = stats.combine_pvalues(1 - shares.reshape(-1, 3), "stouffer", axis=1).statistic
    scores = ranking_of(np.arange(9000) // 3).scores(z)
    assert np.quantile(np.abs(scores - stats.zscore(expected)), 0.99) < 0.03


@pytest.mark.parametrize("shared", [0, 0.7], ids=["independent", "neighbours move together"])
def test_genes_with_many_regions_are_not_favoured(shared):
    random = np.random.default_rng(0)
    sizes = random.geometric(0.15, 20_000)
    genes = np.repeat(np.arange(20_000), sizes)
    z = random.standard_t(3, len(genes)) + shared * random.normal(size=20_000)[genes]
    best = np.argsort(-ranking_of(genes).scores(z.astype(np.float32)))[:400]
    assert sizes[best].mean() == pytest.approx(sizes.mean(), rel=0.15)
    assert sizes[np.argsort(-np.bincount(genes, z > 2))[:400]].mean() > 2 * sizes.mean()


def test_a_list_has_each_gene_of_its_regions_once_the_strongest_first():
    ranking, effects = ranking_of([0, 0, 0, 1, -1, 2]), np.array([1, 2, 0, 4, 9, 0], np.float32)
    table = ranking.of(np.array([0, 1, 3, 4]), np.array([1.0, 2.0, 3.0]), effects)
    assert table.drop("gene_id").rows() == [("g00001", 1, 1, 4, 2, 1), ("g00000", 2, 3, 1.5, 1, 2)]


def test_a_genes_level_is_the_mean_of_its_regions_less_that_of_all_nodes():
    levels = np.array([[1, 9, 3, 0], [5, 9, 7, 1]], np.float32)
    names, values = gene_levels(pl.Series(["b", None, "b", "a"]), levels)
    assert (names, values.tolist()) == (["a", "b"], [[-0.5, 0.5], [-2, 2]])
