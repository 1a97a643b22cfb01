import epiarbor as ea
from epiarbor.simulate.demo import _wrong_splits
from simulated import simulated_matrix
from tree_cases import contents, newick, run


def test_only_a_split_that_contradicts_the_truth_is_wrong():
    found = newick("(((a:1,b:1):2,c:1):2,((d:1,e:1):2,f:1):2,g:1);")
    result = ea.infer_tree(simulated_matrix(found, 20_000, 0.05), bootstrap=0)
    assert _wrong_splits(result, newick("((a,b,c),(d,e,f),g);")) == "0 wrong splits of 4"
    assert _wrong_splits(result, newick("(((a,c),b),(d,e,f),g);")) == "1 wrong splits of 4"


def test_the_demo_finds_its_truth_and_leaves_inputs_that_work(tmp_path):
    done = run("demo", "-o", "demo", "--no-report", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("has 0 wrong splits") == 2
    assert "Of 2 progenitors, 2 got their true descendants." in done.stdout
    assert not any(b"unfinished" in content for content in contents(tmp_path).values())
    for name in ("tree", "tree_of_counts", "ancestors", "states", "annotate"):
        for source in ea.load(tmp_path / "demo" / name).summary["inputs"]:
            assert (tmp_path / source["name"]).is_file()
    printed = run("demo", "-o", "demo", "--no-report", "--overwrite", "--json", cwd=tmp_path)
    assert printed.stdout == (tmp_path / "demo" / "summary.json").read_text()
    again = ea.infer_tree(tmp_path / "demo" / "inputs" / "peaks" / "samples.tsv", root="stem")
    assert again.tree.to_newick() == ea.load(tmp_path / "demo" / "tree").tree.to_newick()
