import pytest

import epiarbor as ea
from epiarbor.io.trees.names import match_names
from epiarbor.phylo.lineage import read_lineage

BLOOD = "(((Gran,Mono)GMP,MEP)CMP,(B,(NK,(CD4,CD8))))HSC;"


def insides(lineage):
    return {str(split) for split in lineage.splits}


def test_an_ancestor_goes_with_its_descendants_and_their_order_is_open():
    lineage = read_lineage(BLOOD)
    assert insides(lineage) == {
        "GMP, Gran, Mono",
        "CMP, GMP, Gran, MEP, Mono",
        "B, CD4, CD8, NK",
        "CD4, CD8, NK",
        "CD4, CD8",
    }
    assert lineage.ancestors == ("HSC", "CMP", "GMP")

    def verdict(*side):
        return lineage.verdict(side, {*lineage.cell_types, "EryA"} - set(side))

    assert verdict("Gran", "Mono") == verdict("Gran", "GMP") == "open"
    assert verdict("CD4", "CD8") == verdict("CD4", "CD8", "EryA") == "known"
    assert verdict("MEP", "B") == verdict("GMP", "CMP") == "wrong"


def test_parted_replicates_stand_on_both_sides():
    lineage = read_lineage("((a,b),(c,d));")
    assert len(lineage.splits) == 1
    assert lineage.verdict("ab", "bcd") == "open"
    assert lineage.verdict("ac", "abcd") == "wrong"


def test_stages_may_be_numbers():
    assert insides(read_lineage("((((12)9)6)3)0;")) == {"12, 9", "12, 6, 9"}
    assert read_lineage("((a,b)100,(c,d)95);").ancestors == ()


def test_a_number_on_a_fork_is_the_cell_type_of_that_name():
    lineage = read_lineage("(((4)2,(5,6)3)1)0;").matched("0123456")
    assert lineage.ancestors == ("0", "1", "2", "3")
    assert insides(lineage) == {"2, 4", "3, 5, 6"}
    assert read_lineage("(((4)02,5)01,6);").matched(["01", "02", *"456"]).ancestors == ("01", "02")


def test_supports_stay_supports_among_numbered_cell_types():
    # 1 is a leaf, 9 stands on two forks, and no cell type is called 80.
    lineage = read_lineage("(((1,2)1,(3,4)9)9,(5,6)80);").matched("1234569")
    assert lineage.to_newick() == "(((1,2),(3,4)),(5,6));"
    assert lineage.unmatched == ()


def test_matching_respells_and_prunes():
    lineage = read_lineage("(((fetal_lung,x)node2,(b,c))node1,(y,z),d)Stem;")
    matched = lineage.matched(["fetal lung", "b", "c", "d", "stem", "other"])
    assert matched.to_newick() == "(('fetal lung',(b,c))node1,d)stem;"
    assert matched.ancestors == ("stem",)
    assert set(matched.unmatched) == {"node1", "node2", "x", "y", "z"}
    with pytest.raises(ea.InputError, match="0 of its names"):
        lineage.matched(["p", "q"])


def test_a_name_stands_once():
    with pytest.raises(ea.InputError, match="names a more than once"):
        read_lineage("((a,b)a,c);")


def test_known_splits_are_those_of_the_tree_with_ancestors_as_leaves(data):
    for path in sorted(data.glob("lineages/*/lineage.nwk")):
        lineage = read_lineage(path)
        first = min(lineage.cell_types)
        sides = {each.outside if first in each.inside else each.inside for each in lineage.splits}
        assert sides
        assert sides == lineage.to_tree().splits()


@pytest.mark.parametrize(
    ("names", "known", "pairs"),
    [
        (["fetal_lung"], ["Fetal lung"], {"fetal_lung": "Fetal lung"}),
        (["X1.a", "Bcell"], ["1-a", "B cell"], {"X1.a": "1-a", "Bcell": "B cell"}),
        (["CD34+", "CD4"], ["CD34-", "CD4+"], {}),
        (["CD34_"], ["CD34-", "CD34+"], {}),
        (["cd34+", "cd34-"], ["CD34-", "CD34+"], {"cd34+": "CD34+", "cd34-": "CD34-"}),
        (["rep1.1"], ["rep11"], {}),
        (["a_b", "a b"], ["a b"], {"a b": "a b"}),
    ],
)
def test_names_match_only_where_one_spells_the_other(names, known, pairs):
    assert match_names(names, known) == pairs
