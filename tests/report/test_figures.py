"""Figures for a journal and for a notebook."""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import matplotlib
import nbclient
import nbformat
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import epiarbor as ea
from epiarbor.commands.tree.report.labels import library_labels
from epiarbor.phylo.drawing import equal_angle_layout
from epiarbor.report.figures import style
from epiarbor.report.page import page_html
from epiarbor.report.panel import Page, Panel
from simulated import random_tree
from tree_cases import newick

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = sorted(path.name for path in FIXTURES.iterdir() if path.name not in ("batch", "decode"))


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_text()]


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_fits_a_column_with_legible_type(kind):
    result = ea.load(FIXTURES / kind)
    for name in result.figure_names:
        for width in (89, 183):
            figure = result.plot(name, width_mm=width)
            assert figure.get_figwidth() * 25.4 <= width + 1e-6, name
            assert min(text.get_fontsize() for text in texts(figure)) >= 5, name


def test_a_figure_that_the_user_saves_keeps_its_text(tmp_path):
    figure = ea.load(FIXTURES / "tree").plot("tree")
    for suffix in ("pdf", "svg"):
        figure.savefig(tmp_path / f"figure.{suffix}")
    assert b"/Type3" not in (tmp_path / "figure.pdf").read_bytes()
    assert ">cell3<" in (tmp_path / "figure.svg").read_text()
    assert matplotlib.rcParams["pdf.fonttype"] == 3


def titled(text):
    figure = Figure()
    figure.text(0.5, 0.5, text)
    return figure


def test_chinese_and_japanese_names_are_drawn_with_an_installed_font(tmp_path, program):
    style.drawn(lambda: titled("細胞ひ β")).savefig(tmp_path / "names.pdf")
    fonts = subprocess.check_output([program("pdffonts"), tmp_path / "names.pdf"], text=True)
    assert "LastResort" not in fonts
    assert "Type 3" not in fonts
    text = subprocess.check_output([program("pdftotext"), tmp_path / "names.pdf", "-"], text=True)
    assert "細胞ひ" in text


def test_a_letter_that_no_font_has_is_warned_of():
    with pytest.warns(UserWarning, match="no installed font has \U0010fffd"):
        style.drawn(lambda: titled("a\U0010fffd"))


def test_a_tree_is_labelled_and_coloured_by_any_sheet_column():
    result = ea.load(FIXTURES / "tree")
    samples = result.tables["samples"]
    result.tables["samples"] = samples.with_columns(
        organ=pl.Series(["heart", "lung", "skin", "gut", "eye"]), lab=pl.Series(list("NNNSS"))
    )
    shown = {
        text.get_text(): text for text in texts(result.plot("tree", label="organ", color="lab"))
    }
    assert shown["heart"].get_color() == shown["skin"].get_color() != shown["eye"].get_color()
    with pytest.raises(ea.InputError, match=r"no column 'donor'.*organ, lab"):
        result.plot("tree", label="donor")
    with pytest.raises(ea.InputError, match=r"no figure 'bush'.*tree, unrooted"):
        result.plot("bush")


def test_a_label_has_the_samples_name_only_where_the_cell_type_does_not_tell():
    rows = [("E1_H3K4", "Aorta"), ("E2_H3K4", "Gut"), ("E3_H3K4", "Gut"), ("gut_b_H3K4", "Gut")]
    labels = library_labels(pl.DataFrame(rows, ["sample", "cell_type"], orient="row"))
    assert list(labels.values()) == ["Aorta", "Gut (E2)", "Gut (E3)", "gut_b"]


def cross(one, other):
    def side(segment, point):
        along, towards = segment[1] - segment[0], point - segment[0]
        return along[0] * towards[1] - along[1] * towards[0]

    pairs = ((one, other), (other, one))
    return all(side(line, ends[0]) * side(line, ends[1]) < -1e-12 for line, ends in pairs)


@pytest.mark.parametrize("seed", range(10))
def test_no_branches_cross_in_an_unrooted_drawing_wherever_the_root_is(seed):
    tree = random_tree(14, seed).rooted(["cell07"])
    points = equal_angle_layout(tree.children, tree.lengths).points
    branches = np.stack([points[tree.parents[:-1]], points[:-1]], axis=1)
    assert np.hypot(*(branches[:, 1] - branches[:, 0]).T) == pytest.approx(tree.lengths[:-1])
    assert not any(cross(*pair) for pair in combinations(branches, 2))


def test_a_small_tree_prints_as_text_and_its_names_stay_text_in_svg():
    tree = newick("((a:1,b:1)90:1,c:1,'<d>':1);")
    assert str(tree).splitlines() == ["┌", "├── <d>", "├─┬ 90", "│ ├── a", "│ └── b", "└── c"]
    assert ">&lt;d&gt;<" in tree._repr_svg_()


def test_a_page_sets_backticks_as_code_and_hides_empty_columns():
    table = pl.DataFrame({"sample": ["`<b>`"], "unused": [None]})
    html = page_html(Page("", {}, ["Use `a<b`."], [Panel("t", "T", "", table=table)], ""))
    assert "<code>a&lt;b</code>" in html
    assert "`&lt;b&gt;`" in html
    assert "unused" not in html


def test_trees_results_and_figures_draw_themselves_in_a_notebook(tmp_path, monkeypatch):
    cells = [
        f"import epiarbor as ea; result = ea.load({str(FIXTURES / 'tree')!r}); result",
        "result.tree",
        "result.plot('distances', width_mm=89)",
    ]
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    result, tree, figure = (cell.outputs[-1].data for cell in notebook.cells)
    assert "data:image/svg+xml" in result["text/html"]
    assert "cell3" in tree["image/svg+xml"]
    assert figure["image/png"].startswith("iVBOR")
