"""A package imports only from those before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import epiarbor as ea

ROOT = Path(ea.__file__).parent
LAYERS = [
    *("_core", "runtime", "genome", "io", "data", "phylo", "timing", "enrichment"),
    *("report", "commands", "simulate", "batch", "cli"),
]


def imported_names(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
            ("import_module", "__import__")
        ):
            first = node.args[0]
            if isinstance(first, ast.Constant):
                yield resolve_name(first.value, package)


def upward_imports(source, package):
    """The package's top level counts as the highest layer, because it imports all others."""
    allowed = LAYERS[: LAYERS.index(package.split(".")[1]) + 1]
    own = [name for name in imported_names(source, package) if name.split(".")[0] == "epiarbor"]
    return [name for name in own if f"{name}.".split(".")[1] not in allowed]


def test_every_folder_is_a_layer():
    folders = {path.parent.name for path in ROOT.glob("*/__init__.py*")}
    assert folders <= set(LAYERS)


def test_imports_point_one_way():
    for path in ROOT.glob("*/**/*.py"):
        package = ".".join(path.parent.relative_to(ROOT.parent).parts)
        assert upward_imports(path.read_text(encoding="utf-8"), package) == [], path


@pytest.mark.parametrize(
    "statement",
    [
        "import epiarbor",
        "import epiarbor.cli.common as common",
        "from epiarbor import cli",
        "from epiarbor import infer_tree",
        "from epiarbor.data.peaks import Peaks",
        "from ...data import peaks",
        "from ... import data",
        "def later():\n    import epiarbor.report",
        "importlib.import_module('epiarbor.phylo.tree')",
    ],
)
def test_each_form_of_import_is_seen(statement):
    assert len(upward_imports(statement, "epiarbor.io.peaks")) == 1
