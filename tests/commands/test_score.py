import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from annotation_cases import GTF, TWO_STATES, frame, genome, saved
from epiarbor.simulate.annotations import simulate_annotations

STATES = genome()


@pytest.fixture(scope="module")
def simulated():
    return simulate_annotations(STATES)


def snps(genes):
    return genes.select("chrom", start=pl.col("start"), end=pl.col("start") + 1)


def test_a_region_has_the_mean_state_of_its_bases_and_counts_once():
    regions = frame(("1", 250, 1250), ("chr1", 250, 1250), ("2", 5, 6), ("7", 0, 9))
    result = ea.score(TWO_STATES, regions)
    assert result.scores["members", "score"].row(0) == (2, (1.25 + 2) / 2)
    assert result.tables["set_states"]["members"].to_list() == [0.75, 1.25]


def test_two_planted_sets_differ_and_a_set_equals_itself(simulated):
    early, late = (simulated.gene_sets[f"simulated_{name}"] for name in ("early", "late"))
    result = ea.score(STATES, early, late, genes=simulated.genes)
    assert result.scores["p_value"].max() < 1e-9
    row = result.comparison.row(0, named=True)
    assert row["difference"] == pytest.approx(result.scores["score"][0] - result.scores["score"][1])
    assert row["ci_low"] < row["difference"] < row["ci_high"] < -3
    assert ea.score(STATES, early, early, genes=simulated.genes).comparison["p_value"][0] == 1


def test_snps_near_genes_are_early_against_the_genome_but_not_against_their_like(simulated):
    catalogue = snps(simulated.genes)
    chosen = catalogue.gather_every(9)
    assert ea.score(STATES, chosen).scores["p_value"][0] < 1e-6
    assert ea.score(STATES, chosen, background=catalogue).scores["p_value"][0] > 0.05


def test_clustered_sets_hold_their_level_against_a_sparse_background(simulated):
    random, catalogue = np.random.default_rng(0), snps(simulated.genes)
    leads = catalogue[random.integers(catalogue.height, size=400 * 15).repeat(30)]
    row = pl.int_range(pl.len())
    sets = leads.with_columns(pl.col("start", "end") + row % 30, trait=(row // 450).cast(pl.String))
    background = catalogue.gather_every(20)
    assert (
        0.01
        < (ea.score(STATES, sets, background=background).scores["p_value"] < 0.05).mean()
        < 0.08
    )
    early = snps(STATES.runs.filter(state=1).gather_every(4))
    assert ea.score(STATES, early, background=background).scores["p_value"][0] < 1e-6


def test_traits_with_linked_snps_hold_their_level_and_a_true_one_stands_out(simulated):
    random, loci = np.random.default_rng(0), snps(simulated.genes)
    loci = loci.with_columns(trait=random.integers(600, size=loci.height).astype(str))
    linked = [loci.with_columns(pl.col("start", "end") + step) for step in range(0, 5000, 1000)]
    early = snps(STATES.runs.filter(state=1).gather_every(4)).cast({"chrom": pl.String})
    scores = ea.score(STATES, pl.concat([*linked, early.with_columns(trait=pl.lit("true"))])).scores
    assert scores["set"][0] == "true"
    assert scores["q_value"][0] < 1e-6
    assert 0.025 < (scores["p_value"] < 0.05).mean() < 0.075


def test_one_locus_gets_a_wide_interval_and_no_significance():
    run = STATES.runs.filter(state=1).row(0)
    row = ea.score(STATES, frame(*((run[0], run[1] + n, run[1] + n + 1) for n in range(50)))).scores
    assert row["score"][0] == 1
    assert row["ci_high"][0] > 5
    assert row["p_value"][0] > 0.05


def test_a_difference_stays_within_what_the_states_allow():
    row = ea.score(TWO_STATES, frame(("1", 5, 6)), frame(("2", 5, 6))).comparison
    assert row["difference"][0] == row["ci_low"][0] == -1
    assert 0 < row["ci_high"][0] <= 1


def test_members_that_are_left_out_are_named(tmp_path):
    genes, states = saved(tmp_path, "g.gtf", GTF), TWO_STATES.head(2)
    result = ea.score(states, ["A", "1-Mar", "C1orf2"], genes=genes, background=["A", "B", "Z"])
    assert result.tables["left_out"].rows() == [
        ("set 1", "1-Mar", "matches no gene"),
        ("set 1", "C1orf2", "has no state"),
        ("the background", "Z", "matches no gene"),
    ]
    assert result.summary["notes"][0].endswith("Not recognised: 1-Mar.")
    result = ea.score(states, ["1:5", "7:5", "8:5-6", "rs12"])
    assert result.tables["left_out"]["name"].to_list() == ["rs12", "7:5", "8:5-6"]
    assert "1 of 4 members have a state" in result.summary["notes"][0]


def test_named_lists_are_traits_and_a_lazy_frame_is_a_set(recwarn):
    lists = {"a": ["1:5", "1:1500"], "b": ["2:7"]}
    table = pl.LazyFrame({"gene": ["1:5", "1:1500", "2:7"], "kind": ["a", "a", "b"]})
    for result in (ea.score(TWO_STATES, lists), ea.score(TWO_STATES, table, by=2)):
        assert sorted(result.scores["set", "score"].rows()) == [("a", 1.5), ("b", 2)]
    assert not recwarn


def test_mistakes_are_explained(simulated):
    with pytest.raises(ea.InputError, match="--genes"):
        ea.score(STATES, ["SIM1"])
    with pytest.raises(ea.InputError, match="--background must be"):
        ea.score(STATES, ["SIM1"], genes=simulated.genes, background=snps(simulated.genes))
    with pytest.raises(ea.InputError, match="no column 'kind'"):
        ea.score(STATES, snps(simulated.genes), by="kind")


def test_spellings_of_one_trait_are_one_set():
    states = pl.DataFrame({"chrom": "1", "start": [0, 500], "end": [500, 900], "state": [1, 2]})
    traits = [
        "Sj\u00f6gren disease",
        "Sjo\u0308gren\u00a0disease",
        "sj\u00f6gren disease",
        "Height",
    ]
    snps = pl.DataFrame({"chrom": "1", "pos": [10, 20, 600, 700], "trait": traits})
    assert sorted(ea.score(states, snps).scores["members"]) == [1, 3]
