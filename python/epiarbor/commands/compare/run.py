"""Decides whether two results are trees or segmentations, and compares them."""

import re
from pathlib import Path

from epiarbor.commands.compare.options import CompareOptions
from epiarbor.commands.compare.states import compare_states
from epiarbor.commands.compare.trees import compare_trees
from epiarbor.commands.registry import analysis
from epiarbor.io.folder import read_summary
from epiarbor.io.tables.streams import head_of
from epiarbor.io.tables.text import PathLike
from epiarbor.report.result import Result
from epiarbor.runtime.errors import InputError

_NEWICK_SUFFIXES = {".nwk", ".newick", ".nw", ".nh", ".tre", ".tree", ".treefile"}
_starts_as_tree = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*(\(|\[&|#NEXUS)").match


@analysis(CompareOptions)
def compare(options: CompareOptions) -> Result:
    """Compares two result folders, Newick files or segmentation BED files."""
    first, second = options.first, options.second
    if _is_tree(first) != _is_tree(second):
        raise InputError(
            f"only one of {first} and {second} is a tree that can be read. Give two tree or "
            "ancestors results or Newick files, or else two states results or BED files."
        )
    return compare_trees(first, second) if _is_tree(first) else compare_states(first, second)


def _is_tree(path: PathLike) -> bool:
    if not Path(path).exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if Path(path).is_dir():
        kind = read_summary(path, "tree", "ancestors", "states", "decode")["kind"]
        return kind in ("tree", "ancestors")
    if not _NEWICK_SUFFIXES.isdisjoint(suffix.lower() for suffix in Path(path).suffixes):
        return True
    return _starts_as_tree(head_of(path)) is not None
