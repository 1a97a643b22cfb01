import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from annotation_cases import GTF, TWO_STATES, frame, random_intervals, saved
from epiarbor.enrichment.genes import nearest_genes
from epiarbor.enrichment.matching import match_genes


@pytest.fixture
def genes(tmp_path):
    return ea.read_genes(saved(tmp_path, "g.gtf", GTF))


@pytest.mark.parametrize(
    ("assign", "states"), [("tss", [2]), ("overlap", [1, 2]), ("inside", [None])]
)
def test_a_gene_on_the_minus_strand_across_a_border(genes, assign, states):
    table = ea.gene_states(TWO_STATES, genes, assign)
    assert table.filter(gene_name="B")["state"].to_list() == states
    assert table.filter(gene_name="A")["state"].to_list() == [1]


def test_gene_counts_and_bins_with_a_gene(genes):
    states = ea.read_segmentation(TWO_STATES, bin_size=100)
    density = ea.gene_density(states, genes)
    assert density["genes", "fraction_of_bins"].rows() == [(1, 2 / 10), (3, 3 / 15)]
    late = ea.gene_types(states, genes).filter(pl.col("genes") > 0, state=2)
    assert late["gene_class", "genes", "fraction_of_genes"].rows() == [
        ("protein_coding", 2, 2 / 3),
        ("lncRNA", 1, 1 / 3),
    ]


def test_genes_match_by_id_symbol_or_mapped_entrez_id(genes):
    ids = pl.DataFrame(
        {"entrez_id": [7, 8], "symbol": ["NEW", "C"], "ensembl_gene_id": ["ENSG02", None]}
    )
    names = pl.Series(["ENSG01", "ENSG01.9", "7", "8.0", "NEW", "C1ORF2", "absent"])
    match = match_genes(ea.read_genes(genes, ids), names, "list")
    assert dict(match.pairs.rows()) == {
        "ENSG01": 0,
        "ENSG01.9": 0,
        "7": 1,
        "8.0": 2,
        "NEW": 1,
        "C1ORF2": 3,
    }
    assert (match.matched, match.listed) == (6, 7)


@pytest.mark.parametrize(
    ("name", "cure"), [("7", "--gene-ids"), ("a", "one species"), ("rs12", "positions")]
)
def test_a_file_that_matches_nothing_is_refused_with_a_cure(genes, name, cure):
    with pytest.raises(ea.InputError, match=f"only 0 of its 1 genes.*{cure}"):
        ea.score(TWO_STATES, [name], genes=genes)


def test_expression_is_the_log_of_the_mean_of_protein_coding_genes(genes):
    values = {"gene": ["A", "B", "C", "ENSG04"], "s": [100, 5, 999, 15], "u": [0, None, 1, 1]}
    table = ea.expression_by_state(TWO_STATES, genes, pl.DataFrame(values))
    expected = [("s", 1, 2.0, 1), ("s", 2, 1.0, 2), ("u", 1, None, 1), ("u", 2, 0.0, 1)]
    assert table["sample", "state", "log10_mean", "genes"].rows() == expected


def test_nearest_genes_equal_a_search_of_all():
    random = np.random.default_rng(0)
    genes = ea.read_genes(random_intervals(random, 30, chromosomes=("1", "2")))
    regions = random_intervals(random, 200)
    for (chrom, start, end), (gene, _, distance, _) in zip(
        regions.rows(), nearest_genes(regions, genes).rows(), strict=True
    ):
        sites = genes.table.filter(pl.col("chrom").cast(pl.String) == chrom[3:])[
            "gene_id", "tss"
        ].rows()
        distances = {name: max(0, start - site, site - end + 1) for name, site in sites}
        assert distance == distances.get(gene) == min(distances.values(), default=None)


def test_at_percent_leaves_out_n(tmp_path):
    fasta = saved(tmp_path, "g.fa", ">1\nAAtG\nNNNC\nAT\n>other\nAAAA\n")
    table = ea.base_composition(frame(("chr1", 0, 5, "1"), ("chr1", 5, 9, "2")), fasta)
    assert table["at_percent", "bases"].rows() == [(75, 4), (50, 2)]


def test_signal_means_are_weighted_by_bases_and_skip_the_code_for_missing():
    gc = frame(("1", 0, 300, 0.5), ("1", 300, 900, -1.0), ("1", 900, 1100, 0.25)).rename(
        {"name": "value"}
    )
    for missing in (None, -1, {"gc": -1}):
        table = ea.signal_means(TWO_STATES, {"gc": gc}, missing)
        assert table["mean", "missing_code"].rows() == [(0.4375, -1), (0.25, -1)]
    assert ea.signal_means(TWO_STATES, {"gc": gc}, float("nan"))["mean"][0] == pytest.approx(-0.425)


@pytest.mark.parametrize("values", [(-1.0, 0.0, 1.0), (-1.0, -0.5, 0.5)])
def test_minus_one_among_calls_or_ratios_is_a_value(values):
    rows = [("1", place, place + 1, value) for place, value in enumerate(values)]
    table = ea.signal_means(TWO_STATES, {"x": frame(*rows).rename({"name": "value"})})
    assert table["mean"][0] == pytest.approx(np.mean(values))
