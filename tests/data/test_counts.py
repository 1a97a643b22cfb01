from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import epiarbor as ea
from count_cases import NAMES, small_counts
from epiarbor.commands.tree import inputs

TABLE = small_counts(regions=400)
WITH_IDS = TABLE.select(pl.format("peak{}", "start").alias("id"), *NAMES)


def test_regions_are_ranked_by_reads_per_base():
    matrix = ea.read_counts(TABLE.with_columns(pl.col(NAMES) * 10_000)).to_matrix()
    ordered = matrix.regions.join(TABLE, on=["chrom", "start", "end"], maintain_order="left")
    assert np.array_equal(matrix.values.array, 10_000 * ordered[NAMES].to_numpy().T)
    for name, ranking in zip(NAMES, matrix.ranking, strict=True):
        density = (ordered[name] / (ordered["end"] - ordered["start"])).to_numpy()
        assert density[ranking] == pytest.approx(np.sort(density)[::-1][:200])


def test_ties_share_no_order_and_zeros_are_absent():
    ones = np.random.default_rng(0).random((5000, 2)) < 0.4
    matrix = ea.read_counts(pl.DataFrame(ones.astype(int)), values="counts").to_matrix()
    assert np.array_equal(matrix.to_numpy(), ones.T)
    ranks = np.zeros((2, 5000))
    for row, ranking in zip(ranks, matrix.ranking, strict=True):
        row[ranking] = np.arange(len(ranking))
    assert abs(spearmanr(*ranks[:, ones.all(axis=1)]).statistic) < 0.12


def test_the_order_of_rows_and_columns_and_other_chromosomes_change_nothing():
    other = TABLE.head(50).with_columns(chrom=pl.lit("chrX"))
    shuffled = pl.concat([TABLE, other]).reverse().select("chrom", "start", "end", *NAMES[::-1])
    first, second = (ea.infer_tree(table, bootstrap=20).tree for table in (TABLE, shuffled))
    assert first.to_newick() == second.to_newick()


@pytest.mark.parametrize("table", [TABLE, WITH_IDS, WITH_IDS.with_columns(pl.col(NAMES) > 30)])
def test_a_saved_matrix_gives_its_tree_again(table, tmp_path):
    result = ea.infer_tree(table, bootstrap=20)
    folder = result.write(tmp_path / "tree", report=False)
    again = ea.infer_tree(folder / "matrix.parquet", bootstrap=20)
    assert again.tree.to_newick() == result.tree.to_newick()
    for matrix in (again.matrix, ea.load(folder).matrix):
        if result.matrix.values:
            assert np.array_equal(matrix.values.array, result.matrix.values.array)
        if result.matrix.ids is not None:
            assert matrix.ids.equals(result.matrix.ids)


def test_a_saved_matrix_of_bare_calls_reads_back(tmp_path):
    matrix = ea.PeakMatrix.from_numpy(TABLE[NAMES].to_numpy().T > 30, NAMES)
    folder = ea.infer_tree(matrix, bootstrap=0).write(tmp_path / "tree", report=False)
    again = ea.infer_tree(folder / "matrix.parquet", bootstrap=0).matrix
    assert np.array_equal(again.to_numpy(), matrix.to_numpy()[:, matrix.to_numpy().any(axis=0)])


def test_of_tiles_only_the_strongest_make_the_tree(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_TILES", 100)
    tiles = TABLE.with_columns(start=pl.col("start") - 100, end=pl.col("start") + 400)
    kept = ea.infer_tree(tiles, bootstrap=0).matrix.values.array.sum(axis=0)
    totals = np.sort(TABLE[NAMES].sum_horizontal().to_numpy())
    assert sorted(kept) == totals[totals > totals[-101]].tolist()
    assert ea.infer_tree(TABLE, bootstrap=0).matrix.n_regions == 400


def test_counts_are_carried_to_other_regions_by_their_reads_per_base():
    own = {"chrom": "chr1", "start": [0, 100, 400, 450], "end": [100, 300, 500, 600]}
    counts = ea.read_counts(pl.DataFrame(own | {"a": [10, 60, 7, 30]}))
    wanted = {"chrom": "1", "start": [50, 250, 400, 900], "end": [150, 350, 500, 950]}
    matrix = ea.read_counts(pl.DataFrame(wanted | {"b": [2, 3, 4, 5]})).to_matrix()
    np.testing.assert_allclose(counts.on(matrix).values.array, [[20, 30, 7, np.nan]])
    assert counts.covers(matrix).tolist() == [True, True, True, False]


def test_counts_are_carried_by_their_ids():
    matrix = ea.read_counts(WITH_IDS).to_matrix()
    assert np.array_equal(ea.read_counts(WITH_IDS.reverse()).on(matrix).bits, matrix.bits)
    with pytest.raises(ea.InputError, match="Both need coordinates"):
        ea.read_counts(TABLE).on(matrix)


def test_signal_means_equal_those_of_pybigwig(data, tmp_path):
    import pyBigWig

    files = sorted((data / "formats" / "signal").glob("repliseq_NT_chr22_S?.bw"))
    start = np.random.default_rng(0).integers(15_000_000, 45_000_000, 50)
    regions = pl.DataFrame({"chrom": "chr22", "start": start, "end": start + 70_001})
    counts = ea.read_counts(files, regions=regions)
    for file, row in zip(files, counts.to_numpy(), strict=True):
        with pyBigWig.open(str(file)) as track:
            means = [np.nansum(track.values(*region)) / 70_001 for region in regions.rows()]
        assert row == pytest.approx(means, rel=1e-5)
    assert counts.to_numpy().any()
    with pytest.raises(ea.InputError, match="is signal, not peaks"):
        ea.infer_tree(files)


def test_a_stored_tree_of_counts_opens_whole():
    matrix = ea.load(Path(__file__).parents[1] / "fixtures" / "tree-of-counts").matrix
    table = small_counts().filter(pl.sum_horizontal(NAMES) > 0)
    assert matrix.ids.to_list() == [f"peak{start}" for start in table["start"]]
    assert np.array_equal(matrix.values.array, table[NAMES].to_numpy().T)
