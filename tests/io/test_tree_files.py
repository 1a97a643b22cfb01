import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.io.trees.tree_files import read_tree_file

AWKWARD = ["fetal lung (rep 1)", "fetal lung (rep 2)", "CD4+ T", "cd4- t", "12", "β-cell|x" * 20]


def random_distances(size, random):
    values = np.triu(random.integers(1, 900, (size, size)) / 8, 1)
    return values + values.T


def phylip_text(names, values, shape, random):
    """Any of PHYLIP's layouts, with rows that may be wrapped."""
    lines, wrap = [f"   {len(names)}"], random.choice([2, 3, 99])
    for row, name in enumerate(names):
        first, last = {
            "square": (0, len(names)),
            "lower": (0, row),
            "lower with diagonal": (0, row + 1),
            "upper": (row + 1, len(names)),
            "upper with diagonal": (row, len(names)),
        }[shape]
        cells = [f"{value:.3f}" for value in values[row, first:last]]
        pieces = [" ".join(cells[at : at + wrap]) for at in range(0, len(cells), wrap)]
        lines.append(f"{name:<10} " + "\n  ".join(pieces))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("pattern", ["s{}", "10{}", "Stage {}", "Fetal lung of donor n{}"])
@pytest.mark.parametrize(
    "shape", ["square", "lower", "lower with diagonal", "upper", "upper with diagonal"]
)
def test_every_phylip_layout_gives_the_same_distances(tmp_path, shape, pattern):
    random = np.random.default_rng(0)
    for size in (3, 4, 5, 8):
        names, values = [pattern.format(n + 1) for n in range(size)], random_distances(size, random)
        (tmp_path / "d.phy").write_text(phylip_text(names, values, shape, random))
        found = ea.read_distances(tmp_path / "d.phy")
        assert (list(found.names), found.values.tolist()) == (names, values.tolist())


@pytest.mark.parametrize(
    "content",
    [
        '"","A.1","X2b","c"\n"A-1",0,1,2\n"2b",1,0,3\n"c",2,3,0\n',
        "x\tc\tA-1\t2b\nA-1\t2\t0\t1\n2b\t3\t1\t0\nc\t0\t2\t3\n",
        "x\tA-1\t2b\tc\nA-1\t0\n2b\t1\t0\nc\t2\t3\t0\n",
        "x,A-1,2b,c\nA-1,,1,2\n2b,,,3\nc,,,\n",
    ],
)
def test_a_table_may_be_respelled_reordered_or_a_triangle(tmp_path, content):
    (tmp_path / "d").write_text(content)
    found = ea.read_distances(tmp_path / "d")
    assert found.names == ("A-1", "2b", "c")
    assert found.values.tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


def test_matrices_of_other_programs(data):
    cases = data.parent / "cases"
    folder = cases / "phylip-upper-triangle"
    assert ea.read_distances(folder / "upper_numeric.phy").names[::4] == ("101", "105")
    strict = ea.read_distances(cases / "format-specs" / "phylip_strict_spaces.phy")
    assert strict.names == ("Mouse", "Squir Monk", "Jpn Macaq")
    assert ea.infer_tree(folder / "rcheck.csv").distances.values[0].tolist() == [0, 2, 7, 7, 7]
    with pytest.raises(ea.InputError, match="holds correlations"):
        ea.infer_tree(folder / "cor.tab")


def test_phylip_joins_our_distances_into_our_tree(tmp_path, program):
    distances = ea.Distances(tuple(AWKWARD), random_distances(6, np.random.default_rng(1)))
    result = ea.infer_tree(distances, export=["phylip"])
    result.write(tmp_path / "out", report=False)
    (tmp_path / "infile").write_bytes((tmp_path / "out" / "distances.phy").read_bytes())
    names = pl.read_csv(tmp_path / "out" / "distances_names.tsv", separator="\t")
    sample_of = dict(names.rows())
    command = [program("phylip"), "neighbor"]
    subprocess.run(command, input=b"Y\n", cwd=tmp_path, check=True, capture_output=True)
    theirs = ea.Tree.from_newick((tmp_path / "outtree").read_text())
    renamed = replace(theirs, names=tuple(sample_of[name] for name in theirs.names))
    assert sorted(renamed.names) == sorted(AWKWARD)
    assert renamed.splits() == result.tree.splits()


def test_mrbayes_reads_a_long_matrix_with_any_names(tmp_path, program):
    bits = np.random.default_rng(0).random((6, 100_500)) < 0.5
    (tmp_path / "m.nex").write_text(ea.PeakMatrix.from_numpy(bits, AWKWARD).to_nexus())
    commands = b"execute m.nex\nquit\n"
    done = subprocess.run([program("mb")], input=commands, cwd=tmp_path, capture_output=True)
    assert b"6 taxa and 100500 characters" in done.stdout
    assert b"Successfully read matrix" in done.stdout


@pytest.mark.parametrize(
    "content",
    [
        "(('a b':1,c:1)90:1,d:1,e:1);",
        '(("a b":1,"c":1)90:1,d:1,e:1);',
        "(('a b':1,c:1):1[90],d:1,e:1);",
        "#NEXUS\nbegin trees;\ntree t = [&R] (('a b':1,c:1)[&label=90]:1,d:1,e:1);\nend;",
        "#NEXUS\nbegin trees;\ntree con = (('a b':1,c:1)90:1,d:1,e:1);\n"
        "tree con = (('a b':1,c:1):1,d:1,e:1);\nend;",
        "(('a b':1[&&NHX:S=x],c:1):1[&&NHX:S=y:B=90],d:1,e:1);",
        "#NEXUS\nBEGIN TREES;\n\tTRANSLATE\n\t\t1\t'a b',\n\t\t2\tc,\n\t\t3\td,\n\t\t4\te\n\t;\n"
        "\tTREE * t = [&U] ((1:1,2:1)[&prob=90,prob_stddev=0]:1[&length_mean=1],3:1,4:1);\nEND;\n",
    ],
)
def test_trees_as_other_programs_write_them(tmp_path, content):
    (tmp_path / "t").write_text(content)
    tree = ea.Tree.from_nodes(read_tree_file(tmp_path / "t"))
    assert tree.to_newick() == "(('a b':1,c:1)90:1,d:1,e:1);"


def test_two_different_trees_are_refused(tmp_path):
    trees = "tree one = ((a,b),c,d);\ntree two = ((a,c),b,d);"
    (tmp_path / "t").write_text(f"#NEXUS\nbegin trees;\n{trees}\nend;")
    with pytest.raises(ea.InputError, match="holds 2 trees"):
        read_tree_file(tmp_path / "t")
