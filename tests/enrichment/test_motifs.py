from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

from annotation_cases import frame, saved
from epiarbor.enrichment.motifs.scanning import SITE_P_VALUE, scan_regions, site_costs
from epiarbor.enrichment.motifs.similarity import Similarities
from epiarbor.enrichment.motifs.testing import MotifTest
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


def test_a_planted_motif_leads_its_group(planted):
    table = MotifTest(planted).of(np.arange(6000) < 400)
    assert table["motif", "group"].head(2).rows() == [("AGATAAGA",) * 2, ("CTTATCT", "AGATAAGA")]
    assert table["fold"][0] > 5
    assert table["group"].is_not_null().equals(table["q_value"] < 0.05)
    assert MotifTest(planted).of(np.zeros(6000, bool)).is_empty()


def test_a_list_tilted_to_gc_fools_only_the_plain_test(planted):
    random, test, gc = (
        np.random.default_rng(0),
        MotifTest(planted),
        planted.regions["gc"].to_numpy(),
    )
    lists = [random.random(6000) < 1.5 * gc**3 for _ in range(20)]
    assert sum(test.of(is_listed)["q_value"].min() < 0.05 for is_listed in lists) <= 2
    found = found_in(planted)
    plain = stats.hypergeom.sf(found[lists[0]].sum(0) - 1, 6000, found.sum(0), lists[0].sum())
    assert (stats.false_discovery_control(plain) < 0.05).sum() > 20
