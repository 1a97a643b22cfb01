"""The tree browser, in a real browser."""

from dataclasses import replace

import pytest

from epiarbor import Tree
from epiarbor.report.browser import browsed_tree
from epiarbor.report.page import page_html
from epiarbor.report.panel import Page, Panel
from epiarbor.simulate.trees import random_tree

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
