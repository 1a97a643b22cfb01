import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from count_cases import NAMES, small_counts
from tree_cases import run


@pytest.fixture(scope="module")
def blood(data):
    folder = data / "lineages" / "single_cell_blood"
    return folder, pl.read_csv(folder / "cells.tsv", separator="\t")


@pytest.fixture(scope="module")
def erythroid(data):
    counts = ea.read_counts(data / "lineages" / "erythroid_counts" / "counts.tsv.gz")
    return counts.where(np.arange(counts.shape[1]) % 4 == 0)


def test_real_cells_give_their_known_lineage(blood):
    folder, cells = blood
    result = ea.infer_tree(
        folder, cells=cells, group_by="cell_type", lineage=folder / "lineage.nwk"
    )
    verdicts = result.tables["lineage"]["verdict"].to_list()
    assert verdicts.count("supported") >= 2
    assert "rejected" not in verdicts


def test_thinning_half_of_the_samples_changes_no_split(erythroid):
    reads = erythroid.to_numpy().astype(int)
    reads[::2] = np.random.default_rng(0).binomial(reads[::2], 0.2)
    thinned = erythroid.regions.hstack(pl.DataFrame(reads.T, list(erythroid.names)))
    before, after = (ea.infer_tree(each, bootstrap=0).tree for each in (erythroid, thinned))
    assert ea.robinson_foulds(before, after) == 0


@pytest.mark.parametrize("method", ["gains", "nj", "bme", "parsimony", "likelihood"])
def test_each_method_finds_the_ends_of_a_series_from_logarithms_without_coordinates(
    method, erythroid
):
    logged = pl.DataFrame(np.log2(erythroid.to_numpy().T[::3] + 0.5), list(erythroid.names))
    tree = ea.infer_tree(logged, method=method, bootstrap=0, root="P4").tree
    sides = tree.splits() | {frozenset(tree.names) - side for side in tree.splits()}
    assert {frozenset({"HSC", "MPP"}), frozenset({"P7", "P8"})} <= sides


def test_ancestors_take_a_tree_of_counts_with_or_without_coordinates(erythroid):
    table = erythroid.to_polars()[::3]
    for given in (table, table.drop("chrom", "start", "end")):
        result = ea.infer_ancestors(ea.infer_tree(given, bootstrap=0), "HSC")
        assert set(erythroid.names) <= set(result.tables["nodes"]["node"])


def test_a_plan_runs_a_count_table_with_its_groups(tmp_path):
    small_counts().write_csv(tmp_path / "counts.csv")
    pl.DataFrame({"sample": NAMES, "cell_type": list("BBTT")}).write_csv(tmp_path / "groups.csv")
    plan = (
        '[[run]]\nname = "one"\ncommand = "tree"\ninputs = ["counts.csv"]\ngroups = "groups.csv"\n'
    )
    (tmp_path / "plan.toml").write_text(plan)
    done = run("batch", tmp_path / "plan.toml", "-o", tmp_path / "out", "--no-report")
    assert done.returncode == 0, done.stderr
    assert ea.load(tmp_path / "out" / "one").tables["samples"]["cell_type"].to_list() == list(
        "BBTT"
    )


def test_random_groups_of_unequal_sizes_have_no_reliable_split(blood):
    folder, cells = blood
    for seed, kind in enumerate(["LMPP", "GMP", "MEP", "CLP"]):
        own = cells.filter(cell_type=kind)
        labels = np.repeat(np.arange(6), np.array([1, 1, 1, 4, 4, 4]) * own.height // 15)
        groups = own[np.random.default_rng(seed).permutation(own.height)[: len(labels)]]
        result = ea.infer_tree(
            folder, cells=groups.with_columns(x=labels), group_by="x", min_cells=2, bootstrap=100
        )
        assert result.summary["reliable_splits"] == 0
        splits = result.tables["tree"].filter(pl.col("size") > 2)
        assert splits.height
        assert all("halves" in failed for failed in splits["failed"])
