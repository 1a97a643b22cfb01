"""The tree from values, and covariates."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor import _core
from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.commands.tree.report.methods import methods_paragraph
from epiarbor.data.covariates import without_covariates
from epiarbor.data.levels import levels, sizes
from epiarbor.data.matrix_values import Values
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import blocks_of


@pytest.fixture(scope="module")
def erythroid(data):
    counts = ea.read_counts(data / "lineages" / "erythroid_counts" / "counts.tsv.gz")
    counts = counts.select(name for name in counts.names if name != "P1")
    return counts.where(np.arange(counts.shape[1]) % 5 == 0)


def from_array(reads, **columns):
    samples = sample_table(f"s{row:02}" for row in range(len(reads))).with_columns(**columns)
    return ea.Counts(samples, Values(reads.astype(np.float32), "counts"))


def naive_distances(found, threshold):
    baseline = np.sort(found, axis=0)[len(found) // 8] + np.log2(1.3)
    gains = (found - np.maximum(baseline, threshold)).clip(0).astype(float)
    gains /= np.linalg.norm(gains, axis=1, keepdims=True)
    return -np.log((gains @ gains.T + 0.02) / 1.02)


def test_distances_and_a_blocks_share_equal_the_formula(erythroid):
    data = Presence(erythroid.select(sorted(erythroid.names)).to_matrix())
    compared, found = data.compare("gains"), levels(data.whole)
    whole = naive_distances(found, np.median(found))
    assert compared.distances.values == pytest.approx(whole, abs=0.01)
    blocks = blocks_of(data)
    rest = naive_distances(found[:, blocks.bounds(data.layouts[0])[1] :], np.median(found))
    share = (whole - rest)[np.tril_indices(len(found), -1)]
    assert compared.shares(blocks)[0] == pytest.approx(share, abs=0.05 * np.abs(share).max())


def test_sizes_follow_the_shared_regions_far_more_than_totals_do():
    rng = np.random.default_rng(0)
    means = np.tile(rng.lognormal(3, 1, 10_000), (6, 1))
    means[0, :2000] *= 8
    means[1] /= 10
    found = sizes(from_array(rng.poisson(means)).to_matrix())
    assert means[0].sum() / means[2].sum() > 2
    assert 1 < found[0] / found[2] < 1.4
    assert found[1] / found[2] == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("depths", [[0.02, 30, 30, 30], [0.05, 0.1, 0.2, 0.3]])
def test_sparse_libraries_keep_their_sizes(depths):
    rng = np.random.default_rng(0)
    means = np.outer(depths, rng.lognormal(-0.5, 1, 50_000))
    found = sizes(from_array(rng.poisson(means)).to_matrix())
    assert found / found[-1] == pytest.approx(np.divide(depths, depths[-1]), rel=0.1)


@pytest.mark.parametrize("mark", ["H3K27ac", "H3K36me3", "H3K4me1"])
def test_a_time_course_is_found_on_each_mark(data, mark):
    folder = data / "lineages" / "macrophage_series"
    result = ea.infer_tree(
        folder / f"{mark}.signal.tsv.gz", lineage=folder / "lineage.nwk", bootstrap=0
    )
    assert result.tables["lineage"]["in_tree"].sum() >= 8
    assert result.summary["checks"] == []


def test_copies_that_differ_in_depth_noise_and_background_have_no_reliable_split(erythroid):
    rng, means = np.random.default_rng(0), erythroid.to_numpy().mean(axis=0)
    graded = np.linspace(0, 1, 8)[:, None]
    noisy = means * rng.lognormal(0, 0.1 + 0.4 * graded, (8, len(means))) + graded * means.mean()
    table = ea.infer_tree(from_array(rng.poisson(noisy * 0.1**graded)), bootstrap=100).tables[
        "tree"
    ]
    assert (table["support"] >= 95).any()
    assert not table["reliable"].any()


def test_covariates_are_removed_as_by_least_squares():
    rng = np.random.default_rng(0)
    samples = pl.DataFrame({"cell_type": [*"aaabbbcccd"], "donor": [*"xyzxyyxzzy"]})
    found = rng.normal(size=(10, 50)).astype(np.float32)
    types, donors = (column.to_dummies().to_numpy().astype(float) for column in samples)
    donors = (donors - donors.mean(axis=0))[:, 1:]
    effects = np.linalg.lstsq(np.c_[types, donors], found)[0][-2:]
    expected = found - donors @ effects
    assert without_covariates(found, samples, ["donor"]) == pytest.approx(expected, abs=1e-5)
    nested = samples.with_columns(donor=pl.col("cell_type") < "c")
    assert without_covariates(found, nested, ["donor"]) is found
    each_its_own = samples.with_columns(donor=pl.int_range(10))
    assert without_covariates(found, each_its_own, ["donor"]) is found


def test_covariates_never_take_up_a_replicates_whole_noise():
    found = np.random.default_rng(0).normal(size=(7, 50)).astype(np.float32)
    for last in ("z", None):
        samples = pl.DataFrame({"cell_type": [*"aabbccc"], "donor": [*"xyxyxy", last]})
        adjusted = without_covariates(found, samples, ["donor"])
        assert adjusted[-1] == pytest.approx(found[-1], abs=1e-6)
        assert (adjusted[-1] - adjusted[4:6].mean(axis=0)).std() > 0.5
    saturated = pl.DataFrame({"cell_type": [*"aabcdef"], "donor": [*"xyxxyxy"]})
    assert without_covariates(found, saturated, ["donor"]) is found


def test_a_covariate_of_many_different_numbers_has_a_slope():
    samples = pl.DataFrame({"cell_type": [*"aaabbb"], "age": ["20", "35", "61", "28", "44", "70"]})
    ages = samples["age"].cast(float).to_numpy()
    found = np.float32(np.outer(ages, [0.1, -0.2]) + np.repeat([0, 1], 3)[:, None])
    adjusted = without_covariates(found, samples, ["age"])
    assert adjusted[3:] - adjusted[:3] == pytest.approx(np.ones((3, 2)), abs=1e-4)
    assert adjusted[0] == pytest.approx(adjusted[2], abs=1e-4)


def with_batch(reads, rows, spread, rng):
    kept = np.minimum(rng.lognormal(0, spread, reads.shape[1]) / 3.4, 1)
    reads = reads.astype(int)
    reads[rows] = rng.binomial(reads[rows], kept)
    return reads


def test_a_column_that_crosses_replicates_is_taken_out_if_it_is_named(erythroid, tmp_path):
    rng, stages = np.random.default_rng(0), ["P3", "P4", "P5", "P6", "P7"]
    reads = np.repeat(erythroid.select(stages).to_numpy(), 2, axis=0)
    reads = rng.poisson(reads * rng.lognormal(0, 0.15, reads.shape))
    counts = from_array(
        with_batch(reads, slice(1, None, 2), 0.8, rng),
        cell_type=pl.Series(np.repeat(stages, 2)),
        Day=pl.Series([*"ab" * 5]),
    )
    result = ea.infer_tree(counts, covariate=["day"], lineage="((((P7)P6)P5)P4)P3;", bootstrap=100)
    assert result.tables["lineage"]["in_tree"].all()
    assert "effects of Day" in methods_paragraph(result.summary)
    assert open_tree(result.write(tmp_path / "tree", report=False)).covariates == ["Day"]
    unaware = ea.infer_tree(counts, bootstrap=0)
    assert unaware.tables["replicates"]["is_subtree"].sum() == 0
    assert result.distances.values[0, 1] < unaware.distances.values[0, 1] / 2
    with pytest.raises(ea.InputError, match="--covariate lab: the samples have no such column"):
        ea.infer_tree(counts, covariate=["lab"])


def test_a_batch_that_cuts_across_unreplicated_stages_is_taken_out(data, erythroid):
    is_second = np.isin(erythroid.names, ["CMP", "P2", "P4", "P6", "P8"])
    reads = with_batch(erythroid.to_numpy(), is_second, 0.7, np.random.default_rng(0))
    flawed = replace(erythroid, values=Values(reads.astype(np.float32), "counts"))
    named = replace(flawed, samples=flawed.samples.with_columns(batch=is_second.astype(str)))
    lineage = data / "lineages" / "erythroid_counts" / "lineage.nwk"
    unaware, aware = (
        ea.infer_tree(each, lineage=lineage, bootstrap=0).tables["lineage"]["in_tree"].sum()
        for each in (flawed, named)
    )
    assert unaware < aware == 8


def test_a_batch_that_is_a_clade_stays_and_is_flagged(erythroid):
    batch = pl.col("sample").str.starts_with("P").cast(pl.String)
    named = replace(erythroid, samples=erythroid.samples.with_columns(batch=batch))
    saved = open_tree(ea.infer_tree(named, bootstrap=0))
    assert ea.robinson_foulds(saved.tree, ea.infer_tree(erythroid, bootstrap=0).tree) == 0
    ((mask, column),) = saved.batches.items()
    assert column == "batch"
    assert all(name.startswith("P") for name in saved.tree.names_in(mask))


@pytest.mark.parametrize("seed", range(10))
def test_constrained_joining_keeps_each_clade_and_changes_no_tree_that_has_them(seed):
    rng, names = np.random.default_rng(seed), [f"s{row:02}" for row in range(14)]
    values = np.tril(rng.random((14, 14)) + 1, -1)
    values, order = values + values.T, np.arange(14, dtype=np.uint32)
    clades = [part.tolist() for part in np.split(rng.permutation(14), [2, 5, 10, 11])]

    def joined(distances, *constraint):
        return ea.Tree.from_arrays(
            names, *_core.tree.neighbor_joining(distances, order, *constraint)
        )

    tree = joined(values, clades)
    assert all(tree.branch_to([names[row] for row in each]) is not None for each in clades)
    additive = replace(tree, lengths=tree.lengths + 0.1).path_lengths()
    assert joined(additive, clades).path_lengths() == pytest.approx(additive)


def test_one_replicate_of_single_cells_is_the_whole_cell_type_and_is_still_tested(data):
    folder = data / "lineages" / "single_cell_blood"
    result = ea.infer_tree(
        folder, cells=folder / "cells.tsv", group_by="cell_type", one_replicate=True, bootstrap=100
    )
    assert len(result.tree.names) == 7
    assert result.summary["reliable_splits"] >= 2
    assert "533 single cells were summed" in methods_paragraph(result.summary)


def test_cells_by_genes_get_a_note(data):
    import anndata

    cells = anndata.read_h5ad(data / "formats" / "cells" / "10xpbmc_rna_subset.h5ad")
    cells.obs["part"] = [f"part{row % 3}" for row in range(cells.n_obs)]
    result = ea.infer_tree(cells, group_by="part", min_cells=2, bootstrap=0)
    assert any("look like genes" in note for note in result.summary["notes"])


def test_a_lineages_unsampled_forks_keep_their_names(erythroid):
    result = ea.infer_tree(erythroid, lineage="((P7,P8)late,(P2,P3),(HSC,MPP));", bootstrap=0)
    assert result.tables["lineage"]["name"].to_list() == ["late", None, None]
    assert not any("not sampled" in note for note in result.summary["notes"])
