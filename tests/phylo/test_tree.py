import io
import pickle
import subprocess

import dendropy
import numpy as np
import pytest
from skbio import TreeNode

import epiarbor as ea
from simulated import random_tree
from tree_cases import branch_lengths, newick

AWKWARD = ["a b", "it's", 'say "x"', "f(x)", "[1]", "a,b;c:d", "β-cell 細胞", "001", "a_b", "=1+1"]


def named(tree, names):
    return ea.Tree.from_arrays(names, tree.parents, tree.lengths)


def test_any_name_survives_newick():
    tree = named(random_tree(len(AWKWARD) + 3), [*AWKWARD, "tab\there", "''", " "])
    again = newick(tree.to_newick())
    assert sorted(again.names) == sorted(tree.names)
    assert branch_lengths(again) == branch_lengths(tree)


def test_other_libraries_read_our_newick():
    text = named(random_tree(len(AWKWARD)), AWKWARD).to_newick()
    by_skbio = TreeNode.read(io.StringIO(text), convert_underscores=False)
    by_dendropy = dendropy.Tree.get(data=text, schema="newick", preserve_underscores=True)
    assert {tip.name for tip in by_skbio.tips()} == set(AWKWARD)
    assert {taxon.label for taxon in by_dendropy.taxon_namespace} == set(AWKWARD)


def test_ape_reads_our_lengths_and_supports(program):
    text = newick("((a_1:1,b:2)97.5:3,c:4,d:5);").to_newick()
    code = f"t <- ape::read.tree(text='{text}'); cat(t$tip.label, t$node.label, t$edge.length)"
    printed = subprocess.check_output([program("Rscript"), "-e", code], text=True)
    assert printed.split() == "a_1 b c d 97.5 3 1 2 4 5".split()  # noqa: SIM905


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_path_lengths_equal_those_of_the_ete_tree():
    tree = named(random_tree(len(AWKWARD), 4), AWKWARD)
    theirs = tree.to_ete()
    leaves = {node.name: node for node in theirs.traverse()}
    expected = [[theirs.get_distance(leaves[a], leaves[b]) for a in AWKWARD] for b in AWKWARD]
    assert np.allclose(tree.path_lengths(), expected)


@pytest.mark.parametrize("seed", range(10))
def test_rooting_keeps_paths_and_each_support_stays_with_its_split(seed):
    plain = random_tree(12, seed)
    supports = {mask: place for place, mask in enumerate(plain.split_masks().values())}
    tree = plain.with_supports(supports)
    for mask in tree.clade_masks()[:-1]:
        rooted = tree.rooted(tree.names_in(mask))
        assert mask in [rooted.clade_masks()[child] for child in rooted.children[rooted.root]]
        assert np.allclose(rooted.path_lengths(), tree.path_lengths())
        for each in (newick(rooted.to_newick()), rooted.unrooted()):
            assert {
                mask: each.supports[node] for node, mask in each.split_masks().items()
            } == supports


@pytest.mark.parametrize("seed", range(10))
def test_pruning_keeps_the_paths_among_the_rest(seed):
    tree = random_tree(12, seed)
    rows = np.sort(np.random.default_rng(seed).choice(12, 3 + seed % 6, replace=False))
    pruned = tree.pruned(tree.names[row] for row in rows)
    assert len(pruned.parents) == 2 * len(rows) - 2
    assert np.allclose(pruned.path_lengths(), tree.path_lengths()[np.ix_(rows, rows)])


def test_a_very_deep_tree_needs_no_recursion():
    depth = 6000
    tree = newick("(" * depth + "a:1" + "".join(f",t{n}:1):1" for n in range(depth)) + ";")
    again = newick(pickle.loads(pickle.dumps(tree)).rooted("a").to_newick())
    assert set(again.split_masks().values()) == set(tree.split_masks().values())
    assert len(tree.to_ete().children) == 2


def test_comments_line_breaks_and_inner_names_are_read():
    tree = newick("[&U] ((a:1e-1[&x=1], b : 2)anc:3,\n (c,d)88,e);\n")
    assert tree.to_newick() == "((a:0.1,b:2)anc:3,(c,d)88,e);"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "incomplete"),
        ("((a,b),c;", "column 9"),
        ("(a,\nb:x);", "line 2, column 3: the branch length 'x'"),
        ("(a,b c);", "Is a name unquoted"),
        ("(a,,b);", "no name"),
        ("(a,b);(c,d);", "follows the end"),
        ("(a,'b);", "out of place"),
        ("(a,a);", "two leaves named 'a'"),
    ],
)
def test_bad_newick_names_the_place(text, message):
    with pytest.raises(ea.InputError, match=message):
        newick(text)


def test_mangled_newick_is_refused_or_read_stably():
    rng, accepted = np.random.default_rng(0), 0
    source = list("(('a b':1,b:2)90:1,[x](c:1,d:1e3)n:2,e);")
    for _ in range(4000):
        text = source.copy()
        for place in rng.integers(0, len(text), rng.integers(1, 4)):
            text[place] = rng.choice([*"(),:;'[] e-.1\n\0é", ""])
        try:
            written = newick("".join(text)).to_newick()
        except ea.InputError:
            continue
        accepted += 1
        assert newick(written).to_newick() == written
    assert accepted > 100


def test_a_file_name_is_no_newick_text():
    with pytest.raises(ea.InputError, match="is no tree"):
        ea.Tree.from_newick("out/tree.nwk")
