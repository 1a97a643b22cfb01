from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cosine

import epiarbor as ea
from epiarbor.commands.ancestors import lifting
from epiarbor.commands.ancestors.ancestry import parsimony_ancestry
from epiarbor.commands.ancestors.changes import ranked
from epiarbor.commands.ancestors.nodes import node_names
from epiarbor.commands.shared.saved_tree import SavedTree
from epiarbor.data.levels import rank_levels
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.rooting import Root
from epiarbor.simulate.differentiation import ROOT, simulate_differentiation
from search_oracles import sankoff_score

PLACE = ["chrom", "start", "end"]


def ancestors_of(peaks, root=ROOT, **options):
    return ea.infer_ancestors(ea.infer_tree(peaks, bootstrap=100), root, **options)


def shallow(peaks, cell_types, share):
    libraries = [
        library.where(library.strengths > np.quantile(library.strengths, 1 - share))
        if cell_type in cell_types
        else library
        for library, cell_type in zip(peaks.libraries, peaks.samples["cell_type"], strict=True)
    ]
    return replace(peaks, libraries=tuple(libraries))


def true_nodes(data, nodes):
    """By name, the simulated common ancestor of the cell types at or below each node."""
    tree = data.tree
    clades = [{tree.names[leaf] for leaf in tree.leaves_under(n)} for n in range(tree.root + 1)]
    return {
        name: next(node for node, clade in enumerate(clades) if clade >= set(members.split(", ")))
        for name, members in nodes["node", "members"].rows()
    }


@pytest.fixture(scope="module")
def simulated():
    data = simulate_differentiation(6, 30_000, sampled_ancestors=0.6, seed=3)
    return data, ancestors_of(data.peaks)


def test_sampled_ancestors_are_lifted_to_their_true_places(simulated):
    data, result = simulated
    nodes = result.tables["nodes"]
    assert set(result.lifted) <= data.ancestors
    assert len(result.lifted) >= 3
    for name in result.lifted:
        assert true_nodes(data, nodes)[name] == data.tree.parents[data.tree.names.index(name)]
    assert nodes["node", "kind"].row(0) == (ROOT, "root")


def test_reported_changes_are_true_and_presence_is_close(simulated):
    data, result = simulated
    nodes, places = result.tables["nodes"], data.regions.with_row_index()
    true, right = true_nodes(data, nodes), 0
    for name, parent in nodes["node", "parent"].rows()[1:]:
        for direction, state in (("gained", True), ("lost", False)):
            rows = result.changes(name, direction).join(places, PLACE)["index"]
            after, before = data.states[true[name], rows], data.states[true[parent], rows]
            right += ((after == state) & (before != state)).sum()
    assert right > 0.94 * result.tables["changes"].height
    assert right > 0.3 * (data.states != data.states[data.tree.parents])[:-1].sum()
    presence = result.presence.join(places, PLACE)
    for name, node in true.items():
        assert (
            (presence[name].to_numpy() > 0.5) == data.states[node, presence["index"]]
        ).mean() > 0.85


@pytest.mark.parametrize("replicates", [1, 2])
def test_a_shallow_library_does_not_pass_for_an_ancestor(replicates):
    data = simulate_differentiation(5, 20_000, sampled_ancestors=0, replicates=replicates, seed=1)
    assert not ancestors_of(shallow(data.peaks, ["type02"], 0.3)).lifted


def test_the_cosine_is_the_least_over_pairs_from_both_sides():
    matrix = simulate_differentiation(5, 5000, sampled_ancestors=0, replicates=1).matrix()
    ranks = 2 ** (rank_levels(matrix, np.arange(matrix.n_regions)) / -8)
    levels = -np.log2(ranks + 0.25)
    scaled = (levels - levels.mean(axis=1, keepdims=True)) / levels.std(axis=1, keepdims=True)
    points = dict(zip(matrix.samples["cell_type"], scaled, strict=True))
    own, *others = points
    cosines = {
        (a, b): 1 - cosine(points[a] - points[own], points[b] - points[own])
        for a in others[:2]
        for b in others[2:]
    }
    found = lifting.Geometry.of(matrix).evidence(own, others[:2], others[2:])
    assert (found.neighbor_1, found.neighbor_2) == min(cosines, key=cosines.get)
    assert found.cosine == pytest.approx(min(cosines.values()), abs=1e-3)
    assert found.cosine_low < found.cosine < found.cosine_high


@pytest.mark.parametrize(
    ("cosines", "expected"),
    [
        ({"c": 0.1, "d": -0.2}, "((((c)d,b),a))r;"),
        ({"a": 0.0, "c": -0.9}, "((((d)c,b))a)r;"),
        ({"r": 0.0, "a": 0.1}, "(((c,d),b),a)r;"),
    ],
)
def test_an_ancestor_takes_only_the_fork_that_it_hangs_from(cosines, expected):
    evidence = {name: lifting.Evidence("ancestor", "", value) for name, value in cosines.items()}
    lineage, evidence = lifting.lifted(ea.read_lineage("((((c,d),b),a))r;"), evidence)
    assert lineage.to_newick() == expected
    kept = {name for name, each in evidence.items() if each.verdict == "ancestor"}
    assert kept - {"r"} == set(lineage.ancestors) - {"r"}


def test_inner_nodes_are_named_for_what_lies_below():
    lineage = ea.read_lineage("(((((a,b),c),(d,e)),f),(g,h),root);")
    groups = dict.fromkeys(lineage.cell_types) | {"a": "T", "b": "T", "g": "G", "h": "G"}
    inner = set(node_names(lineage, groups)) - set(lineage.cell_types)
    # The group G would clash with the cell type g where file names ignore case.
    assert inner == {"root_", "T", "T+c", "d+e", "T+c+2more", "T+c+3more", "g+h"}


def test_the_forks_of_a_star_are_unresolved():
    random = np.random.default_rng(0)
    present = (random.random((7, 9000)) < 0.1) ^ (random.random(9000) < 0.5)
    matrix = ea.PeakMatrix.from_numpy(present)
    kinds = ea.infer_ancestors(ea.infer_tree(matrix, bootstrap=100), root="0").tables["nodes"][
        "kind"
    ]
    assert kinds[2:].sort().to_list() == ["leaf"] * 6 + ["unresolved"] * 4


@pytest.mark.parametrize("root", ["a", "c", "early"])
def test_fitch_changes_sum_to_the_parsimony_score(root):
    present = np.random.default_rng(0).random((7, 500)) < 0.5
    samples = sample_table("abcdefg", group=["early"] * 2 + [None] * 5)
    matrix = replace(ea.PeakMatrix.from_numpy(present), samples=samples)
    tree = ea.Tree.from_newick("((a:1,b:1):1,(c:1,d:1,e:1):1,f:1,g:1);")
    ancestry = parsimony_ancestry(
        SavedTree("", tree, tree, matrix, {}, None), Root.named(root, samples)
    )
    assert ancestry.changes.height == sankoff_score(tree, present)
    assert ancestry.changes.height == ancestry.nodes["changes"].sum()
    for name, row in zip("abcdefg", present, strict=True):
        assert (ancestry.presence[ancestry.nodes["node"].index_of(name)] == 100 * row).all()


def test_a_root_is_a_cell_type_a_sample_or_a_group():
    samples = sample_table("abcde", cell_type=list("xxyzw"), group=list("gghgh"))
    tree = ea.Tree.from_newick("((a,b),(c,d),e);")
    assert Root.named("a", samples).cell_type == Root.named("x", samples).cell_type == "x"
    assert Root.named("x", samples).outgroup(tree, "sample") == (["a", "b"], None)
    side, note = Root.named("g", samples).outgroup(tree, "sample")
    assert side == ["a", "b"]
    assert "No branch parts g" in note
    with pytest.raises(ea.InputError, match="'xx' is not a sample, cell type or group"):
        Root.named("xx", samples)


def test_a_list_goes_on_while_its_mean_doubt_holds():
    columns = {"probability": [0.96, 1.0, 0.87, 1.0, 0.7], "effect": [1.0, 2, 1, 3, 5]}
    changes = pl.DataFrame({"node": 1, "is_gain": True, "region": range(5), **columns})
    kept = ranked(changes, 0.05)
    assert kept["region"].to_list() == [3, 1, 0, 2]
    assert kept["fdr"].to_list() == pytest.approx([0, 0, 0.04 / 3, 0.17 / 4], abs=1e-6)


def test_masking_does_not_make_a_lone_library_an_ancestor():
    data = simulate_differentiation(5, 10_000, sampled_ancestors=0, replicates=1, seed=2)
    result = ea.infer_ancestors(ea.infer_tree(data.peaks, mask=True, bootstrap=0), ROOT)
    assert not result.lifted
    assert any("--mask" in note for note in result.summary["notes"])
