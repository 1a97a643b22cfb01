from itertools import compress, product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial import KDTree

import epiarbor as ea
from annotation_cases import frame, saved
from epiarbor.enrichment.motifs.activity import motif_activity
from epiarbor.enrichment.motifs.factors import (
    ExpressedGenes,
    Families,
    follow_activity,
    of_factors,
    promoter_levels,
)
from epiarbor.enrichment.motifs.scanning import SITE_P_VALUE, scan_regions, site_costs
from epiarbor.enrichment.motifs.similarity import Similarities
from epiarbor.enrichment.motifs.testing import MotifTest
from epiarbor.io.genes.expression import read_expression
from epiarbor.io.motifs import Motif

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def word_motif(word):
    return Motif(word, word, np.array([[0.94 if it == b else 0.02 for b in "ACGT"] for it in word]))


def random_motifs(random, widths):
    return [Motif(f"m{n}", f"m{n}", random.dirichlet([0.3] * 4, w)) for n, w in enumerate(widths)]


def found_in(scan):
    return np.unpackbits(scan.found, axis=1, count=len(scan.motifs), bitorder="little").astype(bool)


def naive_match(bases, costs, budget):
    for strand in (bases, bases.translate(COMPLEMENT)[::-1]):
        for start in range(len(strand) - len(costs) + 1):
            site = strand[start : start + len(costs)]
            if "N" in site:
                continue
            if (
                sum(row["ACGT".index(base)] for row, base in zip(costs, site, strict=True))
                <= budget
            ):
                return True
    return False


def test_the_scan_equals_a_naive_one(tmp_path, cpu_level):
    random = np.random.default_rng(0)
    motifs = random_motifs(random, [1, 64, *random.integers(3, 22, 35)])
    bases = random.choice(list("ACGTN"), 1500, p=[0.2475] * 4 + [0.01])
    spans = [(start, start + int(random.integers(100, 125))) for start in range(0, 1400, 125)]
    spans += [(130, 700), (150, 250), (150, 250)]
    # Best sites at the very ends of regions, and one base past them.
    for number, (start, end) in enumerate(spans[:12]):
        word = np.array(list("ACGT"))[motifs[number + 1].frequencies.argmax(axis=1)]
        first = (start, end - len(word), end - len(word) + 1)[number % 3]
        bases[first : first + len(word)] = word
    bases = "".join(bases)
    fasta = saved(tmp_path, "g.fa", f">1\n{bases[:700].lower()}\n{bases[700:]}\n")
    scan = scan_regions(frame(*(("chr1", *span) for span in spans)), fasta, motifs)
    costs = [site_costs(motif.frequencies) for motif in motifs]
    expected = [[naive_match(bases[start:end], *it) for it in costs] for start, end in spans]
    assert found_in(scan)[np.argsort(scan.regions["region"])].tolist() == expected
    assert 20 < np.sum(expected) < 250


def test_the_budget_admits_just_the_share_of_words_that_it_should():
    words = np.array(list(product(range(4), repeat=9)), np.uint8)
    for motif in random_motifs(np.random.default_rng(1), [9] * 3):
        costs, budget = site_costs(motif.frequencies)
        totals = np.array(costs)[np.arange(9), words].sum(axis=1)
        assert np.mean(totals <= budget) <= SITE_P_VALUE < np.mean(totals <= budget + 1)
    assert site_costs(word_motif("CACGTG").frequencies)[1] == 0


def test_regions_without_bases_are_left_out_and_summits_widened(tmp_path):
    fasta = saved(tmp_path, "g.fa", f">2\n{'N' * 300}\n>1\n{'A' * 200}GGATCCGC{'A' * 200}\n")
    regions = frame(("1", 230, 231), ("1", 300, 500), ("2", 0, 200), ("3", 0, 200), ("1", 0, 150))
    scan = scan_regions(regions, fasta, [word_motif("GCGGATCC")])
    assert scan.regions.rows() == [(4, 0.0, 150), (0, 0.06, 100)]
    assert found_in(scan).ravel().tolist() == [False, True]


def test_similarity_knows_shifts_and_strands():
    words = ("AGATAAGA", "CCTCTTATCT", "TGACTCAT")
    similar = Similarities([word_motif(word) for word in words]).of(0)
    assert similar[:2] == pytest.approx([1, np.sqrt(8 / 10)], abs=1e-5)
    assert similar[2] < 0.5


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Regions of all GC contents, of which the first 200 hold a GATA site."""
    random = np.random.default_rng(0)
    gc = random.uniform(0.3, 0.7, (6000, 1))
    codes = 2 * (random.random((6000, 300)) < gc) + random.integers(2, size=(6000, 300))
    bases = np.array(list("ATCG"))[codes]
    bases[:200, 50:58] = list("AGATAAGA")
    fasta = saved(tmp_path_factory.mktemp("genome"), "g.fa", f">1\n{''.join(bases.ravel())}\n")
    starts = 300 * np.arange(6000)
    regions = pl.DataFrame({"chrom": "1", "start": starts, "end": starts + 300})
    motifs = [word_motif("AGATAAGA"), word_motif("CTTATCT"), *random_motifs(random, [9] * 200)]
    return scan_regions(regions, fasta, motifs)


def families(motifs, nodes=1):
    return Families(motifs, np.full((len(motifs), nodes), np.nan))


def test_counts_of_rows_equal_a_plain_sum(planted):
    rows = np.random.default_rng(0).integers(6000, size=1000)
    assert (planted.counts(rows) == found_in(planted)[rows].sum(axis=0)).all()


def test_a_planted_motif_leads_its_group(planted):
    test = MotifTest(planted, families(planted.motifs))
    table = test.of(np.arange(6000) < 400, 0)
    assert table["motif", "group"].head(2).rows() == [("AGATAAGA",) * 2, ("CTTATCT", "AGATAAGA")]
    assert table["fold"][0] > 5
    assert table["group"].is_not_null().equals(table["q_value"] < 0.05)
    assert test.of(np.zeros(6000, bool), 0).is_empty()


def test_a_list_tilted_to_gc_fools_only_the_plain_test(planted):
    random, test, gc = (
        np.random.default_rng(0),
        MotifTest(planted, families(planted.motifs)),
        planted.regions["gc"].to_numpy(),
    )
    lists = [random.random(6000) < 1.5 * gc**3 for _ in range(20)]
    assert sum(test.of(is_listed, 0)["q_value"].min() < 0.05 for is_listed in lists) <= 2
    found = found_in(planted)
    plain = stats.hypergeom.sf(found[lists[0]].sum(0) - 1, 6000, found.sum(0), lists[0].sum())
    assert (stats.false_discovery_control(plain) < 0.05).sum() > 20


def test_a_factor_that_is_not_there_does_not_lead_its_group(planted):
    presence = np.ones((len(planted.motifs), 2))
    presence[0, 1] = 0
    test = MotifTest(planted, Families(planted.motifs, presence))
    first, second = (test.of(np.arange(6000) < 400, node).row(0, named=True) for node in (0, 1))
    assert (first["group"], first["group_label"][:17]) == ("AGATAAGA", "AGATAAGA, CTTATCT")
    assert (second["group"], second["group_label"][-10:]) == ("CTTATCT", ", AGATAAGA")
    assert (first["factor_present"], second["factor_present"]) == (True, False)


@pytest.fixture
def genes(tmp_path):
    rows = [("1", 5000, "GATA1"), ("1", 50_000, "TAL1"), ("1", 90_000, "MYOD1"), ("X", 9, "ZFX")]
    lines = (f"{chrom}\t{start}\t{start + 900}\t{name}\t0\t+\n" for chrom, start, name in rows)
    return ea.read_genes(saved(tmp_path, "genes.bed", "".join(lines)))


def test_a_dimers_promoter_is_the_lower_of_its_parts(genes):
    starts = [4500, 20_000, 30_000, 50_500, 92_000]
    regions = frame(*(("chr1", start, start + 200) for start in starts))
    levels = np.array([[3, 0, 0, -1, 3], [3, 0, 1, 2, -1]], np.float32)
    names = ["Gata1(Zf)", "GATA1::TAL1", "MYOD1_HUMAN.H11MO.0.A", "ZFX", "PU.1"]
    motifs = [Motif(name, name, np.eye(4)) for name in names]
    found = of_factors(motifs, genes, lambda it: promoter_levels(regions, genes.table[it], levels))
    np.testing.assert_equal(found, [[3, 2], [-1, 1], [-100, -100], [np.nan] * 2, [np.nan] * 2])


def test_a_promoter_follows_if_it_opens_with_the_activity():
    promoters = np.array([[-1, 0, 2], [2, 0, -1], [1, 1.1, 1.3], [-4, -3, -1], [np.nan] * 3])
    follows = follow_activity(promoters, np.tile([-5.0, 0, 5], (5, 1)))
    assert follows.tolist() == [True, False, False, False, False]


def test_an_unsampled_node_expresses_what_its_children_do(genes):
    samples = pl.DataFrame({"sample": ["s1", "s2", "s3"], "cell_type": ["B", "B_mem", "T"]})
    table = pl.DataFrame({"gene": ["GATA1", "TAL1"], "b_mem_1": [9.0, 0.0], "s1": [0.0, 5.0]})
    expressed = ExpressedGenes(read_expression(table), genes, samples)
    nodes, parents = pl.Series(["T", "fork", "B", "B_mem"]), np.array([0, 0, 1, 1])
    found = expressed.at(pl.Series([0, 1, 2], dtype=pl.UInt32), nodes, parents)
    np.testing.assert_equal(found, [[1, 1, 0, 1], [1, 1, 1, 0], [np.nan] * 4])
    with pytest.raises(ea.InputError, match="no column is named for a cell type"):
        ExpressedGenes(read_expression(table.select("gene", liver="s1")), genes, samples)


def activities(scan, levels):
    nodes = pl.Series(list("abc"))
    table = motif_activity(scan, levels, np.array([0, 0, 1])).table(families(scan.motifs, 3), nodes)
    order = [motif.name for motif in scan.motifs]
    return table.sort("node", pl.col("motif").cast(pl.Enum(order)))


@pytest.fixture(scope="module")
def levels(planted):
    """Three nodes with opposite GC biases. The last opens the regions with a GATA site."""
    random, gc = np.random.default_rng(1), planted.regions["gc"].to_numpy()
    levels = random.normal(size=6000) + [[-4], [0], [4]] * gc + random.normal(0, 0.5, (3, 6000))
    levels[2, :200] += 1
    return levels.astype(np.float32)


def test_activity_is_the_z_score_against_drawn_backgrounds(planted, levels, cpu_level):
    """As chromVAR does it: each region is swapped for one of its nearest in GC and mean level."""
    measures = stats.zscore(np.column_stack([planted.regions["gc"], levels.mean(axis=0)]))
    nearest = KDTree(measures).query(measures, 100)[1]
    random, found = np.random.default_rng(0), found_in(planted).astype(np.float32)
    centred = levels - levels.mean(axis=0)
    drawn = [
        centred[:, nearest[np.arange(6000), random.integers(100, size=6000)]] @ found
        for _ in range(100)
    ]
    expected = ((centred @ found - np.mean(drawn, axis=0)) / np.std(drawn, axis=0)).ravel()
    ours = activities(planted, levels)["activity"].to_numpy()
    assert np.corrcoef(ours, expected)[0, 1] > 0.93
    assert np.polyfit(expected, ours, 1)[0] == pytest.approx(1, abs=0.15)


def test_only_the_planted_motif_is_active_and_only_on_its_branch(planted, levels):
    table = activities(planted, levels)
    gata = table.filter(motif="AGATAAGA")
    assert gata["change"][0] is None
    assert abs(gata["change"][1]) < 3 < 8 < gata["change"][2]
    assert gata["deviation"][2] == pytest.approx(
        2 / 3 * 200 / planted.counts(np.arange(6000))[0], abs=0.1
    )
    unlike = compress(planted.motifs, Similarities(planted.motifs).of(0) < 0.5)
    others = table.filter(pl.col("motif").is_in([motif.name for motif in unlike]))
    assert others["activity"].std() == pytest.approx(1, abs=0.15)
    assert others["change"].abs().max() < 4
