"""Fills the manual's two reference pages from the code."""

import subprocess
import sys

import epiarbor
from epiarbor.cli import app


def command_reference():
    for name in app.commands:
        usage = subprocess.check_output([sys.executable, "-m", "epiarbor", name, "-h"], text=True)
        yield f"## {name}\n\n```text\n{usage}```\n"


def api_reference():
    for name in sorted(epiarbor.__all__, key=lambda name: (name[0].isupper(), name)):
        public = getattr(epiarbor, name)
        yield f"::: {getattr(public, '__wrapped__', public).__module__}.{name}\n"


def on_page_markdown(markdown, page, **_):
    generate = {"commands.md": command_reference, "api.md": api_reference}.get(page.file.src_uri)
    return "\n".join([markdown, *generate()]) if generate else markdown
