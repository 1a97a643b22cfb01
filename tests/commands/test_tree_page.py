import csv
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import epiarbor as ea
from epiarbor.io.sheets import sample_table
from epiarbor.report.figures.style import drawing
from epiarbor.report.figures.trees import RELIABLE, rectangular_tree
from simulated import SimulatedPeaks, random_tree

ROOT = "microglia"
NAMES = ["<script>document.title='x'</script>", "=1+1", r"$\bad$", "@cell", "細胞 β", "-5", "a&b"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    peaks = ea.read_peaks(dict(SimulatedPeaks(7, 1500).frames()))
    samples = sample_table(NAMES, group=["../../up", "../../up", "=g()", "=g()", "_x", "<b>", None])
    return ea.infer_tree(replace(peaks, samples=samples)).write(
        tmp_path_factory.mktemp("r") / "out"
    )


def test_the_page_shows_all_figures_in_a_browser_and_runs_no_name(folder, program, tmp_path):
    probe = "<script>onload = () => document.body.append("
    probe += "'widths ' + [...document.images].map(i => i.naturalWidth))</script>"
    page = (folder / "report.html").read_text()
    (tmp_path / "alone.html").write_text(page + probe)
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    dom = subprocess.run(
        [program("chromium"), *options, (tmp_path / "alone.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    widths = re.findall(r"widths ([\d,]+)", dom)[0].split(",")
    assert len(widths) == 5
    assert all(int(width) > 300 for width in widths)
    assert "<title>Cell-type tree</title>" in dom
    assert "&lt;script&gt;document.title" in dom
    assert not re.search(r"""(src|href)=["']?(https?:|//)""", page)


def test_each_figure_is_an_svg_and_a_pdf_with_names_as_text(folder):
    for name in ("tree", "unrooted", "distances", "libraries"):
        texts = {
            text.strip()
            for text in ElementTree.parse(folder / "figures" / f"{name}.svg").getroot().itertext()
        }
        assert set(NAMES) <= texts
        assert (folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_no_cell_of_a_table_would_run_in_a_spreadsheet_and_names_load_back(folder):
    for path in folder.rglob("*.tsv"):
        with path.open() as file:
            for row in csv.reader(file, delimiter="\t"):
                assert not any(re.match(r"[=+@]|-\D", cell) for cell in row), path
    assert sorted(ea.load(folder).distances.names) == sorted(NAMES)
    assert [path.name for path in folder.parent.iterdir()] == ["out"]


def test_the_itol_file_colours_each_leaf_by_group(folder):
    rows = (folder / "itol_colors.txt").read_text().partition("\nDATA\n")[2].splitlines()
    colours = dict(row.split("\t")[:2] for row in rows)
    assert colours[NAMES[0]] == colours[NAMES[1]] != colours[NAMES[2]]
    assert set(colours) == set(NAMES)


@pytest.mark.parametrize("leaves", [5, 500])
def test_leaf_labels_neither_overlap_nor_leave_the_figure(leaves):
    with drawing():
        figure = rectangular_tree(random_tree(leaves), {})
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = sorted(
            (text.get_window_extent(renderer) for text in figure.axes[0].texts),
            key=lambda box: box.y0,
        )
    assert len(boxes) == leaves
    assert all(below.y1 <= above.y0 for below, above in zip(boxes, boxes[1:], strict=False))  # noqa: RUF007
    assert all(figure.bbox.contains(box.x1, box.y1) for box in boxes)


def test_a_collapsed_tree_has_its_reliable_splits_and_lends_its_root(data):
    counts = pl.read_csv(data / "lineages/brain/counts.tsv.gz", separator="\t").gather_every(8)
    result = ea.infer_tree(
        counts, groups=data / "lineages/brain/groups.tsv", collapse=True, root=ROOT
    )
    (thick,) = (it for it in result.plot("collapsed").axes[0].lines if it.get_lw() == RELIABLE.size)
    assert np.isnan(thick.get_xdata()).sum() in (1, 2)

    panels = {panel.name: panel for panel in result._page().panels}
    drawn = panels["tree"].draw.args[0]
    sides = ({drawn.names[leaf] for leaf in drawn.leaves_under(it)} for it in drawn.children[-1])
    assert drawn.is_rooted
    assert any(len(side) == 3 and all(ROOT.lower() in it.lower() for it in side) for side in sides)
    types = set(result.tables["samples"]["cell_type"])
    named = [set(side.split(", ")) for side in panels["splits"].table["cell_types"]]
    assert sorted(len(side) for side in named if side <= types) == [1, 1, 1, 1, 2]
    order = [panel.is_diagnostic for panel in panels.values()]
    assert order == sorted(order)
    assert panels["libraries"].is_diagnostic


def test_a_page_of_reads_gives_their_numbers_and_how_they_were_counted(data, tmp_path):
    reads = data / "formats/reads/cell_lines"
    result = ea.infer_tree(reads / "samples.tsv", regions=reads / "regions.bed.gz", min_mapq=20)
    counted = result.tables["inputs"].filter(step="in regions")
    shares = result.tables["libraries"]["share_in_regions"]
    assert sorted(shares) == pytest.approx(sorted(counted["share"]))
    assert "read count" in result.tables["explained"]["factor"]
    page = (result.write(tmp_path / "out") / "report.html").read_text()
    assert "mapping quality of at least 20" in page
    assert "Numbers of peaks" not in page
    colours = {
        text.get_color() for text in result.plot("tree").axes[0].texts if text.get_text()[0] > "9"
    }
    assert len(colours) == result.tables["samples"]["cell_type"].n_unique()


def test_the_branch_to_two_halves_has_no_support_beside_it():
    result = ea.load(Path(__file__).parents[1] / "fixtures" / "tree-of-cells")
    numbers = [text for text in result.plot("tree").axes[0].texts if text.get_text().isdigit()]
    splits = result.tables["tree"].drop_nulls("support")
    assert len(numbers) == splits["reliable"].count() < splits.height
