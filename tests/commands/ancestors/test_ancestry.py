from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.commands.ancestors.ancestry import parsimony_ancestry
from epiarbor.commands.ancestors.changes import ranked
from epiarbor.commands.shared.saved_tree import SavedTree
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.rooting import Root
from epiarbor.simulate.differentiation import ROOT, simulate_differentiation
from search_oracles import sankoff_score

PLACE = ["chrom", "start", "end"]


def ancestors_of(peaks, root=ROOT, **options):
    return ea.infer_ancestors(ea.infer_tree(peaks, bootstrap=100), root, **options)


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
    return data, ancestors_of(data.peaks, progenitors=sorted(data.ancestors - {ROOT}))


def test_reported_changes_are_true_and_presence_is_close(simulated):
    data, result = simulated
    nodes, places = result.tables["nodes"], data.regions.with_row_index()
    true, right = true_nodes(data, nodes), 0
    for name, parent in nodes["node", "parent"].rows()[1:]:
        for direction, state in (("gained", True), ("lost", False)):
            rows = result.changes(name, direction).join(places, PLACE)["index"]
            after, before = data.states[true[name], rows], data.states[true[parent], rows]
            right += ((after == state) & (before != state)).sum()
    assert right > 0.91 * result.tables["changes"].height
    assert right > 0.3 * (data.states != data.states[data.tree.parents])[:-1].sum()
    presence = result.presence.join(places, PLACE)
    for name, node in true.items():
        assert (
            (presence[name].to_numpy() > 0.5) == data.states[node, presence["index"]]
        ).mean() > 0.85


@pytest.mark.parametrize("root", ["a", "c", "early"])
def test_fitch_changes_sum_to_the_parsimony_score(root):
    present = np.random.default_rng(0).random((7, 500)) < 0.5
    samples = sample_table("abcdefg", group=["early"] * 2 + [None] * 5)
    matrix = replace(ea.PeakMatrix.from_numpy(present), samples=samples)
    tree = ea.Tree.from_newick("((a:1,b:1):1,(c:1,d:1,e:1):1,f:1,g:1);")
    ancestry = parsimony_ancestry(SavedTree("", tree, tree, matrix, {}), Root.named(root, samples))
    assert ancestry.changes.height == sankoff_score(tree, present)
    assert ancestry.changes.height == ancestry.nodes["changes"].sum()
    for name, row in zip("abcdefg", present, strict=True):
        assert (ancestry.presence[ancestry.nodes["node"].index_of(name)] == 100 * row).all()


def test_a_list_goes_on_while_its_mean_doubt_holds():
    columns = {"probability": [0.96, 1.0, 0.87, 1.0, 0.7], "effect": [1.0, 2, 1, 3, 5]}
    changes = pl.DataFrame({"node": 1, "is_gain": True, "region": range(5), **columns})
    kept = ranked(changes, 0.05)
    assert kept["region"].to_list() == [3, 1, 0, 2]
    assert kept["fdr"].to_list() == pytest.approx([0, 0, 0.04 / 3, 0.17 / 4], abs=1e-6)


def test_a_masked_tree_gets_a_note():
    data = simulate_differentiation(5, 10_000, sampled_ancestors=0, replicates=1, seed=2)
    result = ea.infer_ancestors(ea.infer_tree(data.peaks, mask=True, bootstrap=0), ROOT)
    assert any("--mask" in note for note in result.summary["notes"])
