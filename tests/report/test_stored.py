"""Folders of simulated results that earlier releases wrote. Every later release must open them."""

import pickle
from pathlib import Path

import pytest

import epiarbor as ea
from epiarbor.report.result import _CLASS_OF_KIND

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("kind", _CLASS_OF_KIND)
def test_a_stored_folder_of_each_kind_opens_and_pickles(kind):
    result = ea.load(FIXTURES / kind)
    assert result.summary["kind"] == kind
    assert pickle.loads(pickle.dumps(result)).summary == result.summary


@pytest.mark.parametrize("kind", sorted(set(_CLASS_OF_KIND) - {"batch"}))
def test_a_stored_folder_can_be_given_a_report(kind, tmp_path):
    folder = ea.load(FIXTURES / kind).write(tmp_path / "again")
    assert "<h2>Methods</h2>" in (folder / "report.html").read_text()


def test_a_stored_tree_opens_whole():
    result = ea.load(FIXTURES / "tree")
    assert result.tree.splits() == {
        frozenset({"cell3", "cell5"}),
        frozenset({"cell2", "cell3", "cell5"}),
    }
    assert result.matrix.counts.tolist() == [126, 117, 113, 128, 116]
    assert ea.depth_matched_distances(result.matrix).values == pytest.approx(
        result.distances.values
    )


def test_stored_states_open_whole():
    states = ea.load(FIXTURES / "states").bins["state"]
    assert states.value_counts().sort("state").rows() == [(1, 37), (2, 73), (3, 90)]
    assert ea.load(FIXTURES / "decode").bins["state"].equals(states)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("tree-with-lineage", "lineage"),
        ("tree-of-marks", "marks"),
        ("tree-of-cells", "replicates"),
        ("tree-of-timing", "replicates"),
    ],
)
def test_stored_trees_of_other_inputs_open_and_redraw(name, table):
    result = ea.load(FIXTURES / name)
    assert result.tables[table].height
    assert result.plot("tree").axes


def test_those_trees_serve_as_inputs():
    cells = ea.infer_ancestors(FIXTURES / "tree-of-cells", "stem")
    timing = ea.infer_ancestors(FIXTURES / "tree-of-timing", lineage="(blood)pluripotent;")
    assert set(cells.tree.names) <= {"a", "b", "c"}
    assert timing.tables["nodes"]["node"].to_list() == ["pluripotent", "blood"]


def test_stored_motifs_and_gene_sets_open_and_redraw():
    result = ea.load(FIXTURES / "ancestors-with-motifs")
    for table, column in (("change_motifs", "factor"), ("change_gene_sets", "term")):
        best = result.tables[table].sort("p_value").row(0, named=True)
        assert (best["node"], best["direction"], best[column].lower()) == ("a", "gained", "planted")
    for figure in ("change_motifs", "change_regions", "change_states"):
        assert result.plot(figure).axes


def test_stored_genes_and_activity_open_and_redraw():
    result = ea.load(FIXTURES / "ancestors-with-genes")
    genes = result.tables["change_genes"].filter(node="a", direction="gained")["gene_name"]
    assert set(genes) == {f"gene{number}" for number in range(0, 40, 2)}
    activity = result.tables["motif_activity"].filter(factor="planted").sort("activity")
    assert activity["node"][-1] == "a"
    assert result.plot("motif_activity").axes
    assert result.plot_gene("gene6").axes


@pytest.mark.parametrize("name", ["tree-checked", "states-of-fractions", "switches-checked"])
def test_a_page_shows_what_the_checks_found(name, tmp_path):
    page = (ea.load(FIXTURES / name).write(tmp_path / "again") / "report.html").read_text()
    assert ">swapped<" in page.partition('<section id="checks">')[2].partition("</section>")[0]
