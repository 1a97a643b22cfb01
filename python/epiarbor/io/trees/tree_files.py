"""Reads the one tree of a Newick or NEXUS file."""

import re

from epiarbor.io.tables.text import PathLike, read_text
from epiarbor.io.trees.newick import Node, parse_newick
from epiarbor.runtime import ledger
from epiarbor.runtime.errors import InputError

_UP_TO_SEMICOLON = r"(?:'[^']*+'|\[[^\]]*+\]|[^;'\[])*+"
_trees = re.compile(rf"(?im)^\s*u?tree\s(?:\[[^\]]*+\]|[^=\[\n])*+=({_UP_TO_SEMICOLON};)").finditer
_translation = re.compile(rf"(?im)^\s*translate\s({_UP_TO_SEMICOLON});").search
_pairs = re.compile(r"([^\s,]+)\s+('(?:[^']|'')*+'|[^\s,]+)").findall


def read_tree_file(path: PathLike) -> Node:
    """The root of the file's tree. NEXUS may number the leaves, as ape and MrBayes do."""
    file = read_text(path)
    text, name = file.data.decode(), file.name
    is_nexus = text.lstrip()[:6].upper() == "#NEXUS"
    root = _nexus_tree(text, name) if is_nexus else parse_newick(text, name)
    named = sum(bool(node.name) for node in root.walk())
    ledger.read_as(name, "NEXUS tree" if is_nexus else "Newick", named)
    return root


def _nexus_tree(text: str, name: str) -> Node:
    trees = list(_trees(text))
    # Blanks keep the lines and columns that an error names.
    roots = [
        parse_newick(re.sub(r"[^\n]", " ", text[: tree.start(1)]) + tree[1], name)
        for tree in trees[:2]
    ]
    # MrBayes writes its consensus twice: with supports, and then without.
    if len(trees) > 2 or len({_shape(root) for root in roots}) != 1:
        raise InputError(f"{name}: holds {len(trees):,} trees. Give a file with one.")
    root = roots[0]
    if table := _translation(text):
        names = {key: word.strip("'").replace("''", "'") for key, word in _pairs(table[1])}
        for node in root.walk():
            if not node.children:
                node.name = names.get(node.name, node.name)
    return root


def _shape(root: Node) -> tuple[tuple[str, int], ...]:
    return tuple((node.name, len(node.children)) for node in root.walk())
