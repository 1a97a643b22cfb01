import html
import json
import re
import subprocess
from dataclasses import replace

import pytest

from epiarbor import Tree
from epiarbor.commands.tree.report.browser import browser_panel
from epiarbor.report.page import page_html
from epiarbor.report.panel import Page
from epiarbor.simulate.trees import random_tree

HOSTILE = "</script><img src=x onerror=alert(1)>"
# Works the page as a reader would, and leaves what it saw as the title.
READER = """<script>
const all = query => [...document.querySelectorAll(`#tree-view ${query}`)];
const labels = query => all(query).map(it => it.parentNode.querySelector("text").firstChild.data);
const rows = () => labels("g > text:not([font-size])");
const search = text => {
  document.getElementById("tree-search").value = text;
  document.getElementById("tree-search").dispatchEvent(new Event("input"));
  return labels(".match");
};
const click = element => { element.dispatchEvent(new Event("click")); return rows(); };
const seen = {overview: rows()};
const clade = all("[aria-label^=Unfold]")[0];
seen.unfolded = click(clade);
seen.refolded = click(document.getElementById(clade.id));
seen.found = search("ONERROR");
seen.group = search("rare");
seen.nothing = search("nothing");
seen.all = click(document.getElementById("tree-all")).length;
seen.images = document.images.length;
document.title = JSON.stringify(seen);
</script>"""


def caterpillar(leaves):
    return Tree.from_newick(
        "(" * (leaves - 1) + "a:1" + "".join(f",{n}x:1):1" for n in range(leaves - 1)) + ";"
    )


@pytest.mark.parametrize("tree", [random_tree(2000, 0), caterpillar(2000)], ids=["random", "deep"])
def test_a_reader_folds_unfolds_and_finds(tree, tmp_path, program):
    tree = replace(tree, names=(HOSTILE, *tree.names[1:]))
    groups = {
        name: "rare" if leaf in (5, 1500) else "common" for leaf, name in enumerate(tree.names)
    }
    panel = browser_panel(tree, groups, [False] * tree.root, "regions", "")
    (tmp_path / "page.html").write_text(page_html(Page("", {}, [], [panel], "")) + READER)
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [program("chromium"), *options, f"--user-data-dir={tmp_path}", tmp_path / "page.html"]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", page)[1]))

    def libraries(rows):
        return sum(int(row.split()[0]) if " libraries" in row else 1 for row in rows)

    assert len(seen["overview"]) < 40
    assert len(seen["unfolded"]) > len(seen["overview"])
    assert libraries(seen["overview"]) == libraries(seen["unfolded"]) == seen["all"] == 2000
    assert seen["refolded"] == seen["overview"]
    assert (seen["found"], seen["nothing"], seen["images"]) == ([HOSTILE], [], 0)
    assert set(seen["group"]) == {tree.names[5], tree.names[1500]}
