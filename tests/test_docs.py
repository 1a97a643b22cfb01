"""Runs the `sh` and `python` blocks of each page in order, where `data/` holds the real data."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Files that a reader would download, and the fixtures that stand for them.
DOWNLOADS = {"chr20.fa.gz": "chromosome_20", "JASPAR_vertebrates.txt": "jaspar"}

# Pages whose examples use the results of a tutorial, and so run after it.
SEQUELS = {
    "tutorial-bulk.md": ["ancestors.md"],
    "tutorial-timing.md": ["timing.md", "annotation.md"],
}


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def starts_afresh(page):
    return examples(page) and not any(page.name in names for names in SEQUELS.values())


@pytest.mark.parametrize("page", list(filter(starts_afresh, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, data, tmp_path, request):
    pages = [page, *(page.with_name(name) for name in SEQUELS.get(page.name, []))]
    (tmp_path / "data").symlink_to(data)
    for name, fixture in DOWNLOADS.items():
        if name in page.read_text():
            (tmp_path / name).symlink_to(request.getfixturevalue(fixture))
    steps = [
        code
        if language == "python"
        else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for each in pages
        for language, code in examples(each)
    ]
    (tmp_path / "page.py").write_text("\n".join(steps))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_their_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
