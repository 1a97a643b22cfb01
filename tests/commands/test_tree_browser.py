"""The tree browser, in a real browser."""

import re
from dataclasses import replace
from urllib.request import urlopen
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import epiarbor as ea
from epiarbor import Tree
from epiarbor.report.browser import browsed_tree
from epiarbor.report.page import page_html
from epiarbor.report.panel import Page, Panel
from simulated import random_tree

HOSTILE = "</script><img src=x onerror=alert(1)>"
LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def tab(browser):
    """Fails the test if a script does, or if the page asks for anything but a file."""
    tab, faults = browser.new_page(viewport=LAPTOP), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda it: it.url.startswith(("file:", "blob:")) or faults.append(it.url))
    yield tab
    tab.close()
    assert not faults


def labels(tab, query="text[fill]"):
    first_text = "it => it.parentNode.querySelector('text').firstChild.data"
    return tab.locator(f"#tree-view g > {query}").evaluate_all(f"all => all.map({first_text})")


def caterpillar(leaves):
    return Tree.from_newick(
        "(" * (leaves - 1) + "a:1" + "".join(f",{n}x:1):1" for n in range(leaves - 1)) + ";"
    )


@pytest.mark.parametrize("tree", [random_tree(2000, 0), caterpillar(2000)], ids=["random", "deep"])
def test_a_reader_folds_unfolds_and_finds(tree, tmp_path, tab):
    tree = replace(tree, names=(HOSTILE, *tree.names[1:]))
    groups = {
        name: "rare" if leaf in (5, 1500) else "common" for leaf, name in enumerate(tree.names)
    }
    panel = Panel("t", "", "", browser=browsed_tree(tree, groups, [False] * tree.root, "regions"))
    (tmp_path / "page.html").write_text(page_html(Page("", {}, [], [panel], "")))
    tab.goto((tmp_path / "page.html").as_uri())

    def libraries():
        return sum(int(row.split()[0]) if " libraries" in row else 1 for row in labels(tab))

    def found(text):
        tab.fill("#tree-search", text)
        return labels(tab, ".match")

    overview, clade = labels(tab), tab.locator("[aria-label^=Unfold]").first
    assert len(overview) < 40
    assert libraries() == 2000
    fork = clade.get_attribute("id")
    clade.click()
    assert len(labels(tab)) > len(overview)
    assert libraries() == 2000
    tab.press(f"#{fork}", "Enter")
    assert labels(tab) == overview
    assert found("ONERROR") == [HOSTILE]
    assert set(found("rare")) == {tree.names[5], tree.names[1500]}
    assert found("nothing") == []
    tab.click("#tree-all")
    assert len(labels(tab)) == 2000
    assert tab.locator("img").count() == 0


@pytest.fixture(scope="module")
def explorable(data, tmp_path_factory):
    """The report of a real series, in which one stage and one gene have hostile names."""
    folder = tmp_path_factory.mktemp("explorable")
    counts = pl.read_csv(data / "lineages/erythroid_counts/counts.tsv.gz", separator="\t")
    counts = counts.filter(chrom="chr20").select(
        "chrom", "start", "end", "HSC", "CMP", "MEP", pl.col("P4").alias(HOSTILE)
    )
    genes = ea.read_genes(data / "annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz")
    renamed = genes.table.with_columns(pl.col("gene_name").replace("HCK", "<b>HCK&#="))
    tree = ea.infer_tree(counts, bootstrap=0)
    result = ea.infer_ancestors(tree, "HSC", series=True, genes=replace(genes, table=renamed))
    return result, (result.write(folder / "out") / "report.html").as_uri()


def test_a_reader_clicks_a_branch_types_a_gene_and_shares_the_view(explorable, tab, tmp_path):
    result, address = explorable
    tab.goto(address)
    box = tab.locator("#tree-view").bounding_box()
    assert box["y"] + box["height"] <= LAPTOP["height"]
    assert not tab.locator("#nodes img").is_visible()

    tab.locator("#tree-view g text").filter(has_text=re.compile("^</script>[^+]*[+]\\d")).click()
    genes = result.tables["change_genes"].filter(node=HOSTILE, direction="gained")["gene_name"]
    assert tab.inner_text("#tree-details h3").endswith(HOSTILE)
    assert tab.locator("#tree-details span a").all_inner_texts()[:15] == genes[:15].to_list()
    bed = tab.get_by_role("link", name="BED").first.evaluate("link => link.href")
    with urlopen(bed) as file:
        assert len(file.readlines()) == result.changes(HOSTILE, "gained").height

    tab.type("#tree-search", "hck")
    assert tab.locator("#tree-details h3").first.inner_text() == "<b>HCK&#="
    is_own = (result.tables["strata"]["gene_name"] == "<b>HCK&#=").fill_null(False).to_numpy()
    means = result.history.levels[:, is_own].mean(axis=1)
    expected = dict(zip(result.tables["nodes"]["node"], means - means.mean(), strict=True))
    shown = tab.locator("#tree-view g tspan").all_text_contents()
    values = [float(text.replace("\N{MINUS SIGN}", "-")) for text in shown]
    assert values == pytest.approx([expected[name] for name in labels(tab)], abs=0.07)
    assert np.ptp(values) > 0.5

    tab.click("#tree-choices a")
    tab.wait_for_url("**as=gene")
    view, link = tab.inner_html("#tree-panes"), tab.url
    tab.goto("about:blank")
    tab.goto(link)
    assert tab.inner_html("#tree-panes") == view
    with tab.expect_download() as download:
        tab.click("#tree-save")
    assert HOSTILE in ElementTree.parse(download.value.path()).getroot().itertext()
    assert tab.locator("img[src=x], #tree-panes b b").count() == 0


def test_the_page_reads_without_javascript(explorable, browser):
    tab = browser.new_page(viewport=LAPTOP, java_script_enabled=False)
    tab.goto(explorable[1])
    assert tab.locator("#nodes img").is_visible()
    assert not tab.locator("#tree-search").is_visible()
    assert explorable[0].tables["change_genes"]["gene_name"][0] in tab.inner_text("#change_genes")
