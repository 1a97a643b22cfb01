import numpy as np
import polars as pl
import pytest
from skbio import DistanceMatrix
from skbio.stats.distance import permanova
from skbio.stats.ordination import pcoa

import epiarbor as ea
from epiarbor.io.sheets import sample_table
from epiarbor.phylo import ordination
from simulated import random_tree
from tree_cases import newick, random_frames

TREE = "((a1:1,a2:2):3,(b1:1,(c:1,b2:1):1):1,((d1:1,d2:1):5,e:2):4);"


def samples(**columns):
    names = sorted(newick(TREE).names)
    return sample_table(names, cell_type=[name[0] for name in names], **columns)


@pytest.mark.parametrize(
    ("source", "options", "regions", "ones", "total", "star_ratio", "deviation"),
    [
        ("roadmap", {}, 365_106, 1_162_222, 13_529_412, 0.9104, 2.692),
        ("roadmap", {"representation": "window"}, 1_310_586, 7_044_849, 60_094_620, 0.8810, 4.465),
        ("roadmap", {"min_pvalue": 10}, 59_733, 476_210, 2_532_848, 0.8269, 4.284),
        ("roadmap", {"min_pvalue": 10, "mask": True}, 26_182, 184_568, 2_006_344, 0.7599, 5.399),
        ("encode", {}, 376_365, 690_168, 4_190_376, 0.7987, 0.311),
        ("encode", {"min_pvalue": 10, "mask": True}, 25_889, 85_440, 477_748, 0.1463, 0.372),
    ],
)
def test_the_reference_values_come_out(
    roadmap, encode, source, options, regions, ones, total, star_ratio, deviation
):
    peaks = roadmap("H3K4me3") if source == "roadmap" else encode
    result = ea.infer_tree(peaks, depth="raw", chromosomes="all", bootstrap=0, **options)
    assert (result.summary["regions"], result.matrix.counts.sum()) == (regions, ones)
    assert result.distances.values.sum() / 2 == total
    assert round(result.summary["star_ratio"], 4) == star_ratio
    assert round(result.summary["percent_deviation"], 3) == deviation
    if source == "roadmap" and not options:
        expected = {"Brain": [7, 0], "Digestive": [4, 1], "Heart": [3, 1], "Muscle": [2, 1]}
        assert expected.items() <= result.summary["groups"].items()


@pytest.mark.parametrize("outgroup", ["a1", "c", "e"])
def test_pure_subtrees_and_replicates_do_not_depend_on_the_root(outgroup):
    tree, table = newick(TREE).rooted(outgroup), samples(group=[*"xxxxxyy", None])
    assert ea.group_quality(tree, table).rows() == [("x", 5, 5, 0), ("y", 2, 2, 0)]
    assert ea.replicate_clades(tree, table).rows() == [
        ("a", 2, True),
        ("b", 2, False),
        ("d", 2, True),
    ]


def test_replicates_collapse_to_their_ancestor_and_others_stay():
    collapsed = ea.collapse(newick(TREE), samples())
    assert collapsed.tree.to_newick() == "(a:3,(b1:1,(b2:1,c:1):1):1,(d:5,e:2):4);"
    assert collapsed.not_clades == ["b"]


def test_a_group_that_holds_the_top_of_the_tree_collapses_too():
    collapsed = ea.collapse(newick(TREE), samples(group=[*"xxxxx", None, None, None]), ["x"])
    assert collapsed.tree.to_newick() == "(d:5,e:2,x:4);"


def test_specific_regions_equal_a_naive_search():
    matrix = ea.overlap_matrix(ea.read_peaks(random_frames(0)))
    expected = matrix.to_polars().filter(
        pl.col("s0") & pl.col("s3"), ~pl.any_horizontal("s1", "s2", "s4")
    )
    assert expected.height
    assert ea.specific_regions(matrix, ["s0", "s3"]).equals(
        expected.select("chrom", "start", "end")
    )


@pytest.mark.parametrize("categories", [3, 25])
def test_the_explained_share_equals_scikit_bio(categories):
    tree = random_tree(50, 2)
    labs = [
        str(place * categories // 50) + "lab" for place in np.argsort(tree.leaves_under(tree.root))
    ]
    ours = ordination.explained_by(tree, sample_table(tree.names, lab=labs)).row(0, named=True)
    inner = ea.Tree.from_arrays(tree.names, tree.parents, tree.lengths * (np.arange(98) >= 50))
    theirs = permanova(
        DistanceMatrix(np.sqrt(inner.path_lengths().round(12))), labs, permutations=0
    )
    ratio = theirs["test statistic"] * (categories - 1) / (50 - categories)
    assert (ours["factor"], ours["p_value"]) == ("lab", 0.001)
    assert ours["explained"] == pytest.approx(ratio / (1 + ratio))


def test_unrelated_columns_are_significant_about_one_time_in_twenty():
    rng, tree = np.random.default_rng(0), random_tree(24)
    columns = {f"batch{n}": rng.choice(list("abc"), 24).tolist() for n in range(100)}
    columns |= {f"age{n}": rng.random(24).astype(str).tolist() for n in range(100)}
    p_values = ordination.explained_by(tree, sample_table(tree.names, **columns))["p_value"]
    assert len(p_values) == 200
    assert 0.01 <= (p_values < 0.05).mean() <= 0.1


@pytest.mark.parametrize("size", [15, 1100])
def test_principal_coordinates_equal_scikit_bio(size):
    points = np.random.default_rng(0).normal(size=(size, 4))
    values = np.linalg.norm(points[:, None] - points, axis=2)
    ours = ordination.principal_coordinates(ea.Distances(tuple(map(str, range(size))), values))
    theirs = pcoa(DistanceMatrix(values), dimensions=4)
    assert np.allclose(
        abs(ours.select("pc1", "pc2").to_numpy()), abs(theirs.samples.iloc[:, :2]), atol=1e-4
    )
    assert ours["pc1_share"][0] == pytest.approx(theirs.proportion_explained.iloc[0], abs=1e-5)


def test_shares_of_variance_are_of_the_positive_eigenvalues():
    values = np.subtract.outer(np.arange(8.0), np.arange(8)) ** 2
    ours = ordination.principal_coordinates(ea.Distances(tuple("abcdefgh"), values))
    with pytest.warns(RuntimeWarning, match="negative eigenvalues"):
        expected = pcoa(DistanceMatrix(values)).proportion_explained.iloc[0]
    assert ours["pc1_share"][0] == pytest.approx(expected, abs=1e-5)


def test_an_outlier_is_flagged_and_each_library_has_its_nearest():
    tree = newick(TREE.replace("e:2", "e:60"))
    given = ea.Distances(tree.names, tree.path_lengths()).select(sorted(tree.names))
    flags = ordination.library_flags(given, samples())
    assert flags.filter("is_outlier")["sample"].to_list() == ["e"]
    assert flags.filter(sample="b2")["nearest"].item() == "c"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(5))
def test_robinson_foulds_equals_ete(seed):
    first = random_tree(12, seed)
    second = ea.neighbor_joining(
        first.path_lengths() + 8 * random_tree(12, 9).path_lengths() ** 0.3, first.names
    ).pruned(first.names[2:])
    expected = first.to_ete().robinson_foulds(second.to_ete(), unrooted_trees=True)[0]
    assert ea.compare_trees(first, second).summary["robinson_foulds"] == expected
