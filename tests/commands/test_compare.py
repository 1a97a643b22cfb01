from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.commands.compare.run import compare
from epiarbor.genome.assemblies import GENOMES
from simulated import random_tree
from tree_cases import newick

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_spaces_and_underscores_are_one_name(data):
    folder = data.parent / "cases" / "newick-spaces-underscores"
    summary = compare(folder / "ours.nwk", folder / "ape.nwk").summary
    assert (summary["leaves"], summary["robinson_foulds"]) == (8, 4)
    assert "fetal lung and fetal_lung" in summary["notes"][0]


def test_names_that_one_tree_lacks_are_reported():
    compared = ea.compare_trees(newick("((a,b),(c,d),x);"), newick("((a,b)Y,(c,d)node2,z);"))
    assert compared.summary["left_out"] == [["x"], ["Y", "z"]]
    assert len(compared.summary["notes"]) == 2


def test_trees_without_common_leaves_have_no_distance():
    with pytest.raises(ea.InputError, match="0 leaves in common"):
        ea.robinson_foulds(newick("((a,b),(c,d));"), newick("((w,x),(y,z));"))


@pytest.mark.parametrize(
    ("tree", "distance", "conflicts"),
    [
        ("(((MEP,CMP),HSC),(CLP,LMPP));", 0, 0),
        ("(((MEP,LMPP),HSC),(CLP,CMP));", 4, 4),
        ("((MEP,LMPP)50,HSC,(CLP,CMP)50);", 4, 0),
        ("((MEP)LMPP,(CLP)CMP)HSC;", 4, 4),
    ],
)
def test_a_lineage_keeps_its_ancestors(tmp_path, tree, distance, conflicts):
    (tmp_path / "known.txt").write_text("((MEP)CMP,(CLP)LMPP)HSC;")
    (tmp_path / "found.nwk").write_text(tree)
    summary = compare(tmp_path / "found.nwk", tmp_path / "known.txt").summary
    assert (summary["leaves"], summary["robinson_foulds"]) == (5, distance)
    assert summary["conflicting_splits"] == conflicts
    assert ea.robinson_foulds(newick("((MEP)CMP,(CLP)LMPP)HSC;"), newick(tree)) == distance


def test_an_ancestors_folder_has_its_root_and_supports():
    folder = FIXTURES / "ancestors"
    compared = ea.compare_trees(folder, newick("((type01,type02),type03,stem);"))
    splits = compared.tables["splits"]
    assert splits["first_support"].drop_nulls().to_list() == [88.3]
    assert (compared.summary["incompatible_splits"], splits["conflicts"].sum()) == (2, 0)
    assert compare(folder, folder).summary["leaves"] == 4


@pytest.mark.parametrize(("is_reliable", "conflicts"), [(True, 2), (False, 0)])
def test_a_fork_of_ancestors_conflicts_only_if_the_tree_trusted_it(is_reliable, conflicts):
    result = ea.load(FIXTURES / "ancestors")
    nodes = result.tables["nodes"].with_columns(support=100.0, reliable=is_reliable)
    judged = replace(result, tables={**result.tables, "nodes": nodes})
    compared = ea.compare_trees(judged, newick("((type01,type02),type03,stem);"))
    assert compared.summary["conflicting_splits"] == conflicts


@pytest.mark.parametrize("seed", range(5))
def test_compatibility_is_that_of_four_intersections(seed):
    first = random_tree(12, seed)
    names = sorted(first.names)
    second = newick("(({},{},{}),(({},{}),{},{}),{},{},({},{},{}));".format(*names))
    for row in ea.compare_trees(first, second).tables["splits"].iter_rows(named=True):
        side = set(row["leaves"].split(", "))
        rivals = (first if row["found_in"] == "second" else second).splits()
        clash = any(
            all(a & b for a, b in product((side, set(names) - side), (rival, set(names) - rival)))
            for rival in rivals
        )
        assert row["compatible"] != clash


def test_segmentations_of_two_assemblies_are_refused():
    def halves(assembly):
        rows = [
            row
            for chrom, length in GENOMES[assembly].lengths.items()
            for row in ((chrom, 0, 10**6, "early"), (chrom, 10**6, length, "late"))
        ]
        return pl.DataFrame(rows, ["chrom", "start", "end", "name"], orient="row")

    with pytest.raises(ea.InputError, match="assembl"):
        ea.compare_states(halves("hg19"), halves("hg38"))


def test_a_split_that_failed_its_tests_conflicts_with_nothing():
    stored = ea.load(FIXTURES / "tree")
    sure = replace(stored.tree, supports=np.full(len(stored.tree.parents), 100.0))
    rival = newick("((cell3,cell2),cell5,(cell1,cell4));")
    for is_reliable, conflicts in ((True, 2), (False, 0)):
        branches = stored.tables["tree"].with_columns(reliable=is_reliable)
        result = replace(stored, tree=sure, tables={**stored.tables, "tree": branches})
        compared = ea.compare_trees(result, rival)
        assert compared.summary["conflicting_splits"] == conflicts
        own = compared.tables["splits"].filter(found_in="first")
        assert own["first_support", "first_trusted", "second_trusted"].rows() == [
            (100, is_reliable, None)
        ]
