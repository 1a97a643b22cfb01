import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.phylo.distances import pair_counts
from epiarbor.phylo.distances.gains import rank_scales
from epiarbor.phylo.inputs.blocks import Blocks, Layout
from epiarbor.phylo.inputs.presence import Presence
from epiarbor.phylo.inputs.protocol import blocks_of
from epiarbor.runtime import parallel
from simulated import SimulatedPeaks, noisy_copies, random_tree, simulated_matrix
from tree_cases import with_cell_types


def log_cosines(gains):
    products = gains @ gains.T
    norms = np.sqrt(np.diag(products))
    return -np.log((products / norms / norms[:, None] + 0.02) / 1.02)


def floor_of(heights, types):
    highest = [heights[np.array(types) == each].max(axis=0) for each in set(types)]
    return np.sort(highest, axis=0)[len(highest) // 8]


@pytest.fixture(scope="module")
def uneven():
    frames = dict(SimulatedPeaks(12, 3000, 1).frames())
    frames |= {name: frames[name].head(1300) for name in list(frames)[::4]}
    matrix = ea.overlap_matrix(ea.read_peaks(frames))
    return with_cell_types(matrix, "aabcdefgghij")


def test_the_gains_at_each_depth_equal_a_naive_calculation(cpu_level, uneven):
    found = Presence(uneven).compare("gains").distances
    depths = found.depths["depth"].to_list()
    steps = np.array([depths[0] / 1.3**step for step in range(5, 0, -1)] + depths)
    ranks = np.full(uneven.shape, np.inf)
    for row, ranking in zip(ranks, uneven.ranking, strict=True):
        row[ranking] = np.arange(1, len(ranking) + 1)
    common = np.log(ranks[:, np.isfinite(ranks).all(axis=0)])
    shifts = (common.sum(axis=1) - np.median(common.sum(axis=1))) / (common.shape[1] + 100)
    scales = np.exp(shifts).clip(1 / 1.3, 1.3)[:, None]
    heights = (ranks[:, :, None] <= (scales * steps)[:, None]).sum(axis=2)
    unseen = (uneven.counts[:, None] / scales < depths).sum(axis=1, keepdims=True)
    assert unseen.any()
    floor = 1 + floor_of(np.maximum(heights, unseen), uneven.samples["cell_type"].to_list())
    for deeper, at_depth in enumerate(reversed(found.at_depth)):
        rows = [uneven.names.index(name) for name in at_depth.names]
        expected = log_cosines((heights[rows] - np.maximum(floor, deeper)).clip(min=0))
        np.testing.assert_allclose(at_depth.values, expected, atol=1e-12)


def weighted(present, types):
    lacking = [~present[np.array(types) == each].any(axis=0) for each in set(types)]
    return present * np.sqrt(np.ceil(32 * np.sum(lacking, axis=0) / len(lacking)))


def test_without_strengths_a_region_weighs_as_the_cell_types_that_lack_it(cpu_level):
    matrix = with_cell_types(simulated_matrix(random_tree(9, 0), 5000, 0.2), "aabcdeefg")
    expected = log_cosines(weighted(matrix.to_numpy(), list("aabcdeefg")))
    found = Presence(matrix).compare("gains").distances
    np.testing.assert_allclose(found.values, expected, atol=1e-12)


def test_runs_of_equal_columns_count_as_often_as_they_are_long(cpu_level):
    matrix = simulated_matrix(random_tree(9, 0), 100, 0.2)
    repeats = np.random.default_rng(0).integers(1, 300, 100)
    present = np.repeat(matrix.to_numpy(), repeats, axis=1)
    expected = log_cosines(weighted(present, matrix.names))
    found = Presence(ea.PeakMatrix.from_numpy(present)).compare("gains").distances
    np.testing.assert_allclose(found.values, expected, atol=1e-12)


def test_a_blocks_share_is_what_the_distances_lose_without_it():
    matrix = simulated_matrix(random_tree(6, 0), 5000, 0.2)
    data = Presence(matrix)
    comparison, blocks = data.compare("gains"), blocks_of(data)
    start, end = blocks.bounds(data.layouts[0])[3:5]
    without = Presence(matrix.where(~np.isin(np.arange(5000), range(start, end))))
    lost = comparison.distances.lower_triangle() - without.compare("gains").core.lower_triangle()
    np.testing.assert_allclose(comparison.shares(blocks)[3], lost, atol=1e-7)


def test_any_division_of_the_genome_gives_the_same_gains(uneven, monkeypatch):
    def numbers():
        data = Presence(uneven)
        comparison = data.compare("gains")
        return comparison.distances.values, comparison.shares(blocks_of(data))

    whole = numbers()
    monkeypatch.setattr(pair_counts, "_LEAST_PART_COLUMNS", 1)
    monkeypatch.setattr(parallel, "cluster_slots", lambda: 7)
    for divided, expected in zip(numbers(), whole, strict=True):
        np.testing.assert_array_equal(divided, expected)


def test_shared_losses_of_a_progenitors_peaks_do_not_join_mature_cells():
    holders = {
        "stem red0 red lymph0 lymph": 3000,
        "stem red0 lymph0": 2000,
        "red0 red": 500,
        "lymph0 lymph": 500,
        **dict.fromkeys(["stem", "red0", "red", "lymph0", "lymph"], 300),
    }
    names = ["lymph", "lymph0", "red", "red0", "stem"]
    patterns = [[name in who.split() for who in holders] for name in names]
    matrix = ea.PeakMatrix.from_numpy(np.repeat(patterns, list(holders.values()), axis=1), names)
    assert ea.bootstrap(matrix, 0, method="nj").branch_to(["red", "lymph"]) is not None
    tree = ea.bootstrap(matrix, 0, method="gains")
    assert tree.splits() == {frozenset({"red", "red0"}), frozenset({"red", "red0", "stem"})}


def test_regions_of_its_own_do_not_lower_a_librarys_common_ones():
    random = np.random.default_rng(0)
    strengths = np.zeros((4, 12_000))
    strengths[:, :10_000] = random.random(10_000)
    strengths[0, 10_000:] = random.random(2000)
    starts = pl.int_range(0, 12_000_000, 1000, eager=True)
    regions = pl.DataFrame({"chrom": "chr1", "start": starts, "end": starts + 200})
    frames = {
        name: regions.with_columns(score=row).filter(pl.col("score") > 0)
        for name, row in zip("abcd", strengths, strict=True)
    }
    matrix = ea.overlap_matrix(ea.read_peaks(frames))
    np.testing.assert_allclose(rank_scales(matrix, [0, 1, 2, 3]), [1.2, 1, 1, 1], atol=0.02)


def test_simulated_trees_are_found():
    missed = 0
    for seed in range(8):
        simulated = SimulatedPeaks(12, 4000, seed)
        matrix = ea.overlap_matrix(ea.read_peaks(dict(simulated.frames())))
        missed += len(simulated.tree.splits() - ea.bootstrap(matrix, 0, method="gains").splits())
    assert missed <= 2


def test_replicates_stay_together_but_earn_their_support():
    library = next(SimulatedPeaks(3, 4000).frames())[1].rename({"pValue": "pvalue"})
    copies = noisy_copies(library.select("chrom", "start", "end", "pvalue"), [0.3] * 8, [0.5] * 8)
    result = ea.infer_tree(with_cell_types(ea.overlap_matrix(ea.read_peaks(copies)), "aabbccdd"))
    pairs = [result.tree.branch_to([f"copy{n}", f"copy{n + 1}"]) for n in (1, 3, 5, 7)]
    assert result.tree.supports[pairs].min() < 95
    assert result.tree.lengths.max() < 2
    assert result.summary["reliable_splits"] == 0


def test_swapped_labels_are_named_and_the_libraries_go_where_they_belong(data):
    folder = data / "peaks" / "encode_h3k4me3_replicates"
    swapped = {"A549_rep2": "K562", "K562_rep2": "A549"}
    sheet = pl.read_csv(folder / "samples.tsv", separator="\t").with_columns(
        path=f"{folder}/" + pl.col("path"),
        cell_type=pl.col("sample").replace_strict(swapped, default=pl.col("cell_type")),
    )
    result = ea.infer_tree(sheet.drop("group"), bootstrap=100)
    assert set(swapped) <= set(result.tables["libraries"].filter("is_stray_replicate")["sample"])
    reliable = result.tables["tree"].filter("reliable")["samples"]
    assert {"A549_rep1, A549_rep2", "K562_rep1, K562_rep2"} <= set(reliable)


def test_inputs_with_other_regions_share_blocks_by_coordinates():
    def regions(chromosomes, step):
        starts = pl.int_range(0, 1_000_000, step, eager=True)
        frame = pl.concat(
            pl.DataFrame({"chrom": name, "start": starts, "end": starts + 50})
            for name in chromosomes
        )
        return ea.overlap_matrix(ea.read_peaks({"a": frame}))

    marks = [regions(["chr1", "chr2", "chr10"], 1000), regions(["2", "10"], 700)]
    layouts = [Layout(mark.n_regions, mark.chromosomes, mark.spans) for mark in marks]
    blocks, block_at = Blocks.over(layouts, 3), []
    for mark, layout in zip(marks, layouts, strict=True):
        numbers = np.repeat(np.arange(blocks.count), np.diff(blocks.bounds(layout)))
        places = mark.regions.select(pl.col("chrom").str.strip_prefix("chr"), "start").rows()
        block_at.append(dict(zip(places, numbers, strict=True)))
    shared = block_at[0].keys() & block_at[1].keys()
    assert len({block_at[0][place] for place in shared}) > 20
    assert all(block_at[0][place] == block_at[1][place] for place in shared)
