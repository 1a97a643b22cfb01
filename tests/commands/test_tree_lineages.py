"""Trees of real data with a known lineage. `benches/lineages.py` has all sets and methods."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor.commands.tree.report.methods import methods_paragraph
from epiarbor.phylo.inputs import presence
from epiarbor.phylo.methods import gains
from simulated import SimulatedPeaks, simulated_matrix
from tree_cases import newick


@pytest.fixture(scope="module")
def blood(data):
    return ea.read_counts(data / "lineages" / "mouse_blood" / "counts.tsv.gz")


@pytest.fixture(scope="module")
def frames():
    return dict(SimulatedPeaks(6, 1000).frames())


@pytest.mark.parametrize(
    ("name", "file", "options", "supported"),
    [
        ("erythroid_counts", "counts.tsv.gz", {}, 8),
        ("erythroid_summits", "samples.tsv", {}, 4),
        ("reprogramming", "samples.tsv", {"mark": "Oct4"}, 2),
        ("reprogramming", "samples.tsv", {"mark": "Sox2"}, 3),
        ("t_cells", "samples.tsv", {}, 2),
    ],
)
def test_the_default_finds_every_known_split(data, name, file, options, supported):
    folder = data / "lineages" / name
    table = ea.infer_tree(folder / file, lineage=folder / "lineage.nwk", **options).tables[
        "lineage"
    ]
    assert table["in_tree"].all()
    assert (table["verdict"] == "supported").sum() >= supported


def test_blood_is_right_where_differences_are_not_and_the_page_shows_both(data, blood, tmp_path):
    result = ea.infer_tree(blood, lineage=data / "lineages" / "mouse_blood" / "lineage.nwk")
    table = result.tables["lineage"]
    assert table["in_tree"].all()
    assert table["regions_for"].sum() > table["regions_against"].sum()
    disputed = table.filter(verdict="open").select("cell_types", "failed")
    assert disputed.rows() == [("GMP, Gran, Mono", "rival")]
    result.write(tmp_path / "first", report=False)
    again = ea.load(tmp_path / "first")
    assert again.other_trees["rival"].branch_to(["GMP", "Gran", "Mono"]) is None
    assert {"rival", "lineage"} <= {panel.name for panel in again._page().panels}
    assert again.regions["lineage1.for"].height == table["regions_for"][0]


def test_a_fork_that_the_rival_disputes_is_no_supported_ancestor(data, blood, tmp_path):
    ea.infer_tree(blood).write(tmp_path / "tree", report=False)
    lineage = "(((Gran,Mono,GMP),MEP,CMP),(B,(NK,(CD4,CD8))))HSC;"
    nodes = ea.infer_ancestors(tmp_path / "tree", lineage=lineage).tables["nodes"]
    forks = {node: rest for node, *rest in nodes.select("node", "kind", "support").rows()}
    assert forks["GMP+Gran+Mono"] == ["assumed", 100]
    assert forks["CD4+CD8+NK"] == ["supported", 100]


def test_one_end_of_a_series_is_no_outlier(data):
    counts = data / "lineages" / "erythroid_counts" / "counts.tsv.gz"
    assert not ea.infer_tree(counts, bootstrap=0).tables["libraries"]["is_outlier"].any()


def test_the_halves_of_a_group_of_cells_are_not_counted_as_splits(data):
    folder = data / "lineages" / "single_cell_blood"
    result = ea.infer_tree(folder, cells=folder / "cells.tsv", group_by="cell_type")
    assert result.summary["splits"] == 4


@pytest.mark.parametrize(("method", "rival"), [("gains", "quick_likelihood"), (None, "gains")])
def test_a_swapped_label_does_not_turn_the_rival_against_the_tree(method, rival):
    truth = newick("(((a:.1,b:.1):2,(c:.1,d:.1):2):2,(e:1,f:1):2,(g:2,(h:1,i:1):2):2);")
    matrix = simulated_matrix(truth, 5_000, 0.05)
    labels = pl.col("sample").replace({"b": "a", "d": "c", "i": "a"})
    matrix = replace(matrix, samples=matrix.samples.with_columns(cell_type=labels))
    result = ea.infer_tree(matrix, method=method)
    assert result.tree.splits() == truth.splits()
    assert result.summary["rival"] == rival
    assert result.tables["tree"]["rival_support"].max() == 0


def test_the_result_names_the_rival_that_ran(frames, monkeypatch):
    assert "by likelihood (a local search" in methods_paragraph(ea.infer_tree(frames).summary)
    monkeypatch.setattr(gains, "MOST_LIBRARIES_FOR_LIKELIHOOD", 5)
    assert "joining on all differences" in methods_paragraph(ea.infer_tree(frames).summary)


def test_a_matrix_without_peaks_has_no_reliable_split():
    empty = ea.PeakMatrix.from_numpy(np.zeros((5, 40), bool), "abcde")
    assert ea.infer_tree(empty, bootstrap=20).summary["reliable_splits"] == 0


def test_a_false_lineage_is_rejected_with_the_regions_against_it(blood):
    result = ea.infer_tree(blood, lineage="((CD4,Gran),(CD8,Mono),unsampled);", bootstrap=100)
    (row,) = result.tables["lineage"].to_dicts()
    assert (row["verdict"], row["support"]) == ("rejected", 0)
    assert {"CD4", "CD8"} <= set(row["against"].split(", "))
    assert len(result.regions["lineage1.against"]) == row["regions_against"] > row["regions_for"]
    assert "In the lineage, but not sampled: unsampled." in result.summary["notes"]


def test_the_regions_for_and_against_are_those_that_two_parts_have_alone():
    holders = {"ab": 7, "abc": 5, "bc": 3, "ad": 2, "cd": 11, "abcd": 13, "a": 17}
    patterns = [[name in who for who in holders] for name in "abcd"]
    matrix = ea.PeakMatrix.from_numpy(np.repeat(patterns, list(holders.values()), axis=1), "abcd")
    table = ea.infer_tree(matrix, lineage="((a,b),c,d);").tables["lineage"]
    assert table.select("regions_for", "regions_against", "against").rows() == [(7, 3, "b, c")]


def test_the_labs_of_roadmap_are_flagged_and_the_brain_is_not(data):
    folder = data / "peaks" / "roadmap"
    labs = dict(pl.read_csv(folder / "epigenomes.tsv", separator="\t")["epigenome", "lab"].rows())
    sheet = pl.read_csv(folder / "samples.H3K4me3.tsv", separator="\t").with_columns(
        path=f"{folder}/" + pl.col("path"), lab=pl.col("sample").str.head(4).replace(labs)
    )
    result = ea.infer_tree(sheet, bootstrap=100)
    splits, psoas = result.tables["tree"], pl.col("samples").str.contains("E100")
    assert set(splits.filter(psoas, pl.col("size").is_between(2, 8))["batch"]) == {"lab"}
    brain = splits.row(result.tree.branch_to(sheet.filter(group="Brain")["sample"]), named=True)
    assert (brain["reliable"], brain["batch"]) == (True, None)
    rectum = result.tables["libraries"].row(
        by_predicate=pl.col("sample") == "E101_H3K4me3", named=True
    )
    assert (rectum["nearest"] == "E102_H3K4me3", rectum["is_stray_replicate"]) == (False, False)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({}, "gains"),
        ({"depth": "match"}, "gains"),
        ({"depth": "raw"}, "nj"),
        ({"distance": "hamming"}, "nj"),
        ({"mask": True}, "nj"),
        ({"mask": True, "method": "bme"}, "bme"),
    ],
)
def test_an_option_of_distances_implies_neighbour_joining(frames, options, method):
    assert ea.infer_tree(frames, bootstrap=0, **options).summary["options"]["method"] == method


def test_gains_refuse_an_option_of_distances(frames):
    with pytest.raises(ea.InputError, match="--mask cannot go with --method gains"):
        ea.infer_tree(frames, method="gains", mask=True)


def test_an_atlas_says_that_its_method_changed(frames, monkeypatch):
    monkeypatch.setattr(presence, "MOST_LIBRARIES_FOR_GAINS", 5)
    summary = ea.infer_tree(frames).summary
    assert (summary["options"]["method"], "rival" in summary["tests"]) == ("nj", False)
    assert any("built by --method nj" in note for note in summary["notes"])
    assert ea.infer_tree(frames, method="gains").summary["options"]["method"] == "gains"


@pytest.mark.parametrize(
    ("method", "said", "unsaid"),
    [
        ("gains", "cosine", "Hamming"),
        ("nj", "Hamming", "cosine"),
        ("bme", "minimum evolution", "Saitou"),
        ("parsimony", "cut to its", "Hamming"),
        ("likelihood", "RELL", "bootstrap replicates"),
    ],
)
def test_each_method_tells_what_it_did_and_checks_its_own_depths(frames, method, said, unsaid):
    result = ea.infer_tree(frames, method=method, bootstrap=20)
    paragraph = methods_paragraph(result.summary)
    assert said in paragraph
    assert unsaid not in paragraph
    assert result.summary["tests"] == ["resampling", "depth", "noise", "rival"]


def test_a_root_on_an_even_split_counts_it_once():
    matrix = simulated_matrix(newick("((a:1,b:1):2,c:1,((d:1,e:1):2,f:1):2);"), 20_000, 0.05)
    matrix = replace(matrix, samples=matrix.samples.with_columns(group=pl.Series([*"xxxyyy"])))
    rooted, plain = ea.infer_tree(matrix, root="x"), ea.infer_tree(matrix)
    assert rooted.tables["tree"].filter("reliable", size=3).height == 2
    assert rooted.summary["reliable_splits"] == plain.summary["reliable_splits"]
