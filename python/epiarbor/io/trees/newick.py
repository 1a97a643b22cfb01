"""Newick text to linked nodes and back, without recursion."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

from epiarbor.io.tables.cells import PLAIN_NUMBER, is_plain_number
from epiarbor.runtime.errors import InputError

_TOKEN = re.compile(
    r"(?P<skip>\s+)|(?P<comment>\[[^\]]*+\])|(?P<mark>[(),:;])"
    r"""|(?P<quoted>'(?:[^']|'')*+'|"(?:[^"]|"")*+")"""
    r"|(?P<word>[^\s()\[\]',:;]+)|(?P<stray>.)"
)
# RAxML writes [100] after the branch's length, NHX [&&NHX:B=100], FigTree [&label=100], and
# MrBayes [&prob=1.0,...].
_support_in = re.compile(
    rf"\[(?:&(?:.*?[:,])?(?:B|label|support|bootstrap|prob|posterior)=)?({PLAIN_NUMBER})[\]:,]"
).match
_needs_no_quotes = re.compile(r"[\w.+\-/|]+").fullmatch


@dataclass(eq=False, repr=False)
class Node:
    """A node and the branch above it."""

    name: str = ""
    length: float = math.nan
    support: float = math.nan
    children: list[Node] = field(default_factory=list)

    def walk(self) -> list[Node]:
        """This node and all below it, parents first."""
        nodes, waiting = [], [self]
        while waiting:
            nodes.append(waiting.pop())
            waiting.extend(reversed(nodes[-1].children))
        return nodes


def _is_support(label: str) -> bool:
    """IQ-TREE joins several supports by slashes, with the bootstrap's last."""
    return all(map(is_plain_number, label.split("/")))


def _finite(number: str) -> float:
    return float(number) if math.isfinite(float(number)) else math.nan


def quoted(name: str) -> str:
    """A name as one Newick word. Underscores stay bare, as ape and ete expect."""
    return name if _needs_no_quotes(name) else "'" + name.replace("'", "''") + "'"


def format_number(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def format_newick(root: Node) -> str:
    """The tree below `root` as one line."""
    parts: list[str] = []
    waiting: list[Node | str] = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        waiting.append(_label(node, node is root))
        if node.children:
            waiting.append(")")
            for child in reversed(node.children):
                waiting += [child, ","]
            waiting[-1] = "("
    return "".join(parts) + ";"


def _label(node: Node, is_root: bool) -> str:
    if not node.children:
        label = quoted(node.name)
    elif node.name:
        # Unquoted, it would be read back as a support.
        label = f"'{node.name}'" if _is_support(node.name) else quoted(node.name)
    else:
        label = "" if math.isnan(node.support) else format_number(round(node.support, 1))
    return label if is_root or math.isnan(node.length) else f"{label}:{format_number(node.length)}"


def parse_newick(text: str, place: str) -> Node:
    """The one tree in `text`. `place` names the text in errors."""

    def error(offset: int, cause: str) -> InputError:
        line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
        return InputError(f"{place}, line {line}, column {column}: {cause}")

    path = [Node()]
    # What the current node may still be given: children, a label, a length, or nothing.
    stage = "children"
    for token in _TOKEN.finditer(text):
        kind, word, node = token.lastgroup, token[0], path[-1]
        lacks_support = node.children and math.isnan(node.support)
        if kind == "comment" and lacks_support and (stated := _support_in(word)):
            node.support = _finite(stated[1])
        if kind in ("skip", "comment"):
            continue
        if stage == "finished":
            raise error(token.start(), "text follows the end of the tree.")
        if stage == "number":
            if not is_plain_number(word) or not math.isfinite(float(word)):
                raise error(token.start(), f"the branch length {word[:40]!r} is not a number.")
            node.length, stage = float(word), "closed"
        elif word == "(" and stage == "children":
            node.children.append(Node())
            path.append(node.children[-1])
        elif kind in ("word", "quoted") and stage in ("children", "label"):
            if node.children and _is_support(word):
                node.support = _finite(word.rpartition("/")[2])
            else:
                node.name = word if kind == "word" else word[1:-1].replace(2 * word[0], word[0])
            stage = "length"
        elif word in ",);" and stage == "children":
            raise error(token.start(), "a leaf has no name.")
        elif word == ":" and stage in ("label", "length"):
            stage = "number"
        elif word == "," and len(path) > 1:
            path[-1], stage = Node(), "children"
            path[-2].children.append(path[-1])
        elif word == ")" and len(path) > 1:
            path.pop()
            stage = "label"
        elif word == ";" and len(path) == 1:
            stage = "finished"
        else:
            raise error(
                token.start(),
                f"{word[:40]!r} is out of place. Is a name unquoted? One with a space needs "
                "straight quotes, as in 'B cell'.",
            )
    if len(path) > 1 or stage in ("children", "number"):
        raise error(len(text), "the tree is incomplete.")
    if stage != "finished" and not path[0].children:
        raise error(0, f"{text[:40]!r} is no tree. Newick looks like (a,b,(c,d));")
    return path[0]
