"""The options of `epiarbor ancestors`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Literal

from epiarbor.commands.ancestors.meaning.options import MeaningOptions
from epiarbor.commands.kinds import (
    Choice,
    Commas,
    File,
    Number,
    Switch,
    Text,
)
from epiarbor.commands.options import argument, option
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from epiarbor.io.tables.text import PathLike
    from epiarbor.phylo.lineage import LineageLike
    from epiarbor.report.result import Result

Reconstruction = Literal["likelihood", "fitch"]


class AncestorsOptions(MeaningOptions):
    """Find a tree's ancestors, and the regions that changed on each branch."""

    command = "ancestors"

    tree: Result | PathLike = argument(
        File("TREE_DIR"), "A folder of `epiarbor tree`.", python="Or the result of `infer_tree`."
    )
    root: str | None = option(
        Text(), "The sample or cell type at the root, or an outgroup's group.", default=None
    )
    _: KW_ONLY
    progenitors: Sequence[str] = option(
        Commas(Text(), "LIST"),
        "Cell types that are ancestors of others. The data say of which.",
        default=(),
    )
    series: bool = option(
        Switch(), "The samples are stages of one process, so any may be an ancestor.", default=False
    )
    lineage: LineageLike | None = option(
        File("NEWICK"),
        "Use this rooted tree of cell types instead. Named inner nodes are sampled ancestors.",
        default=None,
        python="A file, Newick text or a `Lineage`.",
    )
    reconstruction: Reconstruction = option(
        Choice(Reconstruction),
        "Fitch is quick, but knows no noise and no sampled ancestors.",
        default="likelihood",
    )
    fdr: float = option(Number(), "The false-discovery rate of each list of changes.", default=0.05)

    def check(self) -> None:
        super().check()
        if not 0 < self.fdr <= 0.5:
            raise InputError(f"--fdr must be above 0 and at most 0.5, not {self.fdr}.")
        if self.root is None and self.lineage is None:
            raise InputError("give --root, or a --lineage.")
        stated = {
            "--lineage": self.lineage is not None,
            "--progenitors": bool(self.progenitors),
            "--series": self.series,
        }
        flags = [flag for flag, is_given in stated.items() if is_given]
        if len(flags) > 1:
            raise InputError(f"{flags[0]} and {flags[1]} both say who the ancestors are. Give one.")
        if flags and self.reconstruction == "fitch":
            raise InputError(
                f"--reconstruction fitch works on the tree's libraries, not {flags[0]}."
            )
