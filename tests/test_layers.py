"""A package imports only from those before it, no command from another, and no file in a circle."""

import ast
from graphlib import TopologicalSorter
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


def module_imports():
    """The modules that each imports, also within functions and for type checks."""
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
        for path in ROOT.glob("*/**/*.py")
    }
    imports = {}
    for module, path in paths.items():
        names = imported_names(path.read_text(encoding="utf-8"), module.rpartition(".")[0])
        found = {name if name in paths else name.rpartition(".")[0] for name in names}
        imports[module] = found & paths.keys()
    return imports


def test_no_files_import_each_other_in_a_circle():
    imports = module_imports()
    assert "epiarbor.runtime.errors" in imports["epiarbor.io.folder"]
    TopologicalSorter(imports).prepare()


def test_no_command_imports_another():
    def command_of(module):
        _, layer, *rest = module.split(".")
        return rest[0] if layer == "commands" and len(rest) > 1 else None

    crossing = [
        (module, imported)
        for module, imports in module_imports().items()
        for imported in imports
        if command_of(module) and command_of(imported) not in (None, "shared", command_of(module))
    ]
    assert crossing == []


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
