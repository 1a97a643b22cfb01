from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.commands.ancestors.nodes import node_names
from epiarbor.commands.ancestors.options import AncestorsOptions
from epiarbor.commands.ancestors.topology import cell_type_lineage
from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.rooting import Root
from epiarbor.phylo.separations import Separations
from epiarbor.phylo.stages.progenitors import with_progenitors


def topology(tree, root=None, **options):
    return cell_type_lineage(open_tree(tree), AncestorsOptions(tree, root, **options))


def descendants(lineage):
    return {name: clade for name, clade in zip(lineage.names, lineage.clades, strict=True) if name}


def evolved(newick, copies=(), seed=0):
    """Simulated counts of a lineage's cell types. A copy is a stage under a second name."""
    random, lineage = np.random.default_rng(seed), ea.read_lineage(newick)
    logs = [random.normal(5, 1.5, 5000)]
    for parent in lineage.parents[1:]:
        logs.append(logs[parent] + random.normal(0, 0.5, 5000))
    logs = {name: each for name, each in zip(lineage.names, logs, strict=True) if name}
    logs |= {f"{name}2": logs[name] for name in copies}
    return pl.DataFrame({name: random.poisson(np.exp2(each)) for name, each in logs.items()})


def tree_of(data):
    return ea.infer_tree(ea.read_counts(data), bootstrap=0)


@pytest.fixture(scope="module")
def blood(data):
    table = pl.read_csv(data / "lineages/mouse_blood/counts.tsv.gz", separator="\t")
    return tree_of(table.gather_every(8).drop("EryA"))


def test_by_default_only_the_root_is_an_ancestor(blood):
    found = topology(blood, "HSC")
    assert found.lineage.ancestors == ("HSC",)
    assert "CMP (between" in found.notes[-1]
    assert all(flag in found.notes[-1] for flag in ("--progenitors", "--series"))
    assert "MEP" in found.tables["lifting"].filter(verdict="not an ancestor")["cell_type"]


def test_a_mixture_is_described_and_is_no_ancestor():
    table = evolved("((a,b),(c,d))r;").with_columns(pool=(pl.col("a") + pl.col("c")) // 2)
    found = topology(tree_of(table), "r")
    assert found.lineage.ancestors == ("r",)
    assert found.tables["lifting"].filter(verdict="between")["cell_type"].to_list() == ["pool"]


def test_progenitors_take_their_forks_and_a_side_branch_is_objected_to(blood):
    found = topology(blood, "HSC", progenitors=["cmp", "GMP", "HSC"])
    assert found.lineage.ancestors == ("HSC", "CMP", "GMP")
    assert descendants(found.lineage)["GMP"] == {"GMP", "Gran", "Mono"}
    assert not found.notes
    assert "ancestor of MEP, but" in topology(blood, "HSC", progenitors=["MEP"]).notes[0]


@pytest.mark.parametrize(("newick", "nodes"), [("((a)p,(b)q)r;", 5), ("(((a)p,(b)q)x)r;", 6)])
def test_a_root_takes_its_first_fork_only_if_it_lies_there(newick, nodes):
    counts = evolved(newick).drop("x", strict=False)
    found = topology(tree_of(counts), "r", progenitors=["p", "q"])
    assert len(found.lineage.names) == nodes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{"series": True}, {"progenitors": list("pqst")}])
def test_a_process_that_branches_is_recovered(seed, options):
    newick = "((((a)s,(b)t)q)p)r;"
    found = topology(tree_of(evolved(newick, seed=seed)), "r", **options)
    assert descendants(found.lineage) == descendants(ea.read_lineage(newick))


def test_progenitors_that_form_a_clade_each_get_descendants():
    newick = "(((a,b)p,(c,d)q))r;"
    separations = Separations.of(ea.read_counts(evolved(newick)).to_matrix())
    found = with_progenitors(ea.read_lineage("((((a,b),(c,d)),(p,q)))r;"), separations, "pq")
    assert descendants(found) == descendants(ea.read_lineage(newick))


@pytest.mark.parametrize("name", ["t_cells", "fly_embryo"])
def test_real_plain_calls_are_put_in_order(data, name):
    folder = data / "lineages" / name
    known = ea.read_lineage(folder / "lineage.nwk")
    found = topology(
        ea.infer_tree(folder / "samples.tsv", bootstrap=0), known.names[0], series=True
    )
    assert found.lineage.names == known.names
    for earlier, later in found.tables["steps"].filter(sure=False)["earlier", "later"].rows():
        assert f"{earlier} to {later}" in found.notes[0]


def test_a_series_mends_the_order_of_its_tree_and_says_so():
    tree = tree_of(evolved("(((((e)d)c)b)a)r;"))
    wrong = ea.Tree.from_newick("(r,b,(a,(c,(d,e))));")
    saved = replace(open_tree(tree), tree=wrong, verdicts=wrong)
    found = cell_type_lineage(saved, AncestorsOptions(tree, "r", series=True))
    assert found.lineage.names == tuple("rabcde")
    assert found.tables["steps"]["sure"].to_list() == [False, False, True, True]


def test_twins_in_a_series_are_not_ordered():
    found = topology(tree_of(evolved("(((((e)d)c)b)a)r;", copies="b")), "r", series=True)
    assert found.lineage.ancestors == tuple("racd")


@pytest.mark.parametrize("parts", [3, 5, 8])
@pytest.mark.parametrize("as_calls", [False, True])
def test_random_parts_of_a_real_library_make_no_series(blood, parts, as_calls):
    sizes, random = np.geomspace(1, 4, parts), np.random.default_rng(parts)
    reads = random.multinomial(blood.matrix.values.array[0].astype(int), sizes / sizes.sum())
    names = list("abcdefgh"[:parts])
    calls = ea.PeakMatrix.from_numpy(reads.T > 2, names)
    matrix = calls if as_calls else ea.read_counts(pl.DataFrame(reads, names))
    found = topology(ea.infer_tree(matrix, bootstrap=0), "a", series=True)
    assert found.lineage.ancestors == ("a",)
    assert found.notes[-1].startswith("No series was found")


def test_a_given_lineage_keeps_its_names_for_forks_and_is_tested():
    tree = tree_of(evolved("(((c)b)a,(d,e))r;"))
    found = topology(tree, lineage="(((c)a)b,(d,e)Late)r;")
    assert found.nodes["node"].to_list() == ["r", "b", "a", "c", "Late", "d", "e"]
    assert "other order for b to a" in found.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"progenitors": ["x"]}, "--progenitors: 'x' is not"),
        ({"progenitors": ["a", "b", "c"]}, "no cell type is left"),
        ({"progenitors": ["a"], "series": True}, "Give one"),
        ({"series": True, "reconstruction": "fitch"}, "not --series"),
    ],
)
def test_what_cannot_be_is_refused(options, message):
    with pytest.raises(ea.InputError, match=message):
        ea.infer_ancestors(tree_of(evolved("(((c)b)a)r;")), "r", **options)


def test_a_branch_that_is_also_a_step_in_batch_is_flagged():
    tree = tree_of(evolved("(((a,b),(c,d)))r;"))
    saved = open_tree(tree)
    mask = next(
        m for m in saved.tree.split_masks().values() if saved.tree.names_in(m) == ["c", "d"]
    )
    found = cell_type_lineage(replace(saved, batches={mask: "lab"}), AncestorsOptions(tree, "r"))
    assert found.nodes.drop_nulls("batch")["node", "batch"].rows() == [("c+d", "lab")]
    assert "to c+d is also the step in lab" in found.notes[-1]


def test_inner_nodes_are_named_for_what_lies_below():
    lineage = ea.read_lineage("(((((a,b),c),(d,e)),f),(g,h),root);")
    groups = dict.fromkeys(lineage.cell_types) | {"a": "T", "b": "T", "g": "G", "h": "G"}
    inner = set(node_names(lineage, groups)) - set(lineage.cell_types)
    # The group G would clash with the cell type g where file names ignore case.
    assert inner == {"root_", "T", "T+c", "d+e", "T+c+2more", "T+c+3more", "g+h"}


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
