"""The result of `epiarbor tree` as the input of another analysis."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol, cast

from epiarbor.data.covariates import covariates
from epiarbor.data.matrix import PeakMatrix
from epiarbor.io.folder import Summary, read_summary
from epiarbor.io.tables.text import PathLike
from epiarbor.phylo.distances.depth import at_common_depth
from epiarbor.phylo.likelihood.cell_types import observed_part
from epiarbor.phylo.splits.reliability import branch_values, reliable_branches
from epiarbor.phylo.tree import Tree
from epiarbor.report.result import Result, load
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class SavedTree:
    """A tree, and the matrix of its leaves without the regions that none has."""

    name: str
    tree: Tree
    verdicts: Tree
    """The same tree, with a support of 100 on each reliable split and 0 on the others."""
    matrix: PeakMatrix
    summary: Summary
    batches: Mapping[int, str] = field(default_factory=dict)
    """By split mask of `tree`, the sheet columns that explain the split as well."""

    @property
    def covariates(self) -> list[str]:
        """The columns of the samples whose effects the tree allowed for."""
        return covariates(self.matrix.samples, self.summary["options"]["covariate"])

    @property
    def check_notes(self) -> list[str]:
        """What the checks of the study found, in sentences that a later result repeats."""
        return list(self.summary["checks"])

    def check_scale(self) -> None:
        """Refuses to go on to changes if spike-ins show that relative ones would mislead."""
        if shift := self.summary["global_shift"]:
            raise InputError(f"{self.name}: {shift}")

    @property
    def is_masked(self) -> bool:
        return bool(self.summary["options"]["mask"])

    def as_scored(self) -> "SavedTree":
        """With the calls behind its parsimony score, which depth matching cuts to one depth."""
        if "parsimony_score" not in self.summary or self.summary["depth"]["applied"] == "raw":
            return self
        matrix = observed_part(at_common_depth(self.matrix))
        tree, verdicts = self.tree.pruned(matrix.names), self.verdicts.pruned(matrix.names)
        return replace(self, tree=tree, verdicts=verdicts, matrix=matrix)

    def score_notes(self, changes: int) -> Iterator[str]:
        """Says why Fitch's changes do not add up to the tree's own parsimony score."""
        if (score := self.summary.get("parsimony_score", changes)) != changes:
            yield (
                f"The {changes:,} changes are the parsimony score of the saved regions, not the "
                f"tree's own {score:,}: that tree was masked after its depths were matched, and so "
                "on regions that it did not save. Without --mask, the two agree."
            )


class _TreeResult(Protocol):
    """What is used of the result of `infer_tree`."""

    matrix: PeakMatrix | None
    library_tree: Tree


def open_tree(given: Result | PathLike) -> SavedTree:
    """Opens a tree folder, or takes what `infer_tree` returned."""
    name = "the tree"
    if isinstance(given, str | os.PathLike):
        progress.step("Reading the tree")
        read_summary(given, "tree")
        name = os.fspath(given)
        given = load(given)
    if not isinstance(given, Result) or given.summary["kind"] != "tree":
        raise InputError("give a folder of `epiarbor tree`, or the result of infer_tree.")
    result = cast(_TreeResult, given)
    if result.matrix is None:
        if "marks" in given.tables:
            raise InputError(f"{name}: joins several marks. Give the tree of one --mark.")
        raise InputError(f"{name}: was built from distances, so it has no regions. Use peak files.")
    # A region that is among no library's strong ones still has values, which can change.
    has_values = result.matrix.values is not None
    matrix = result.matrix if has_values else observed_part(result.matrix)
    tree = result.library_tree
    is_reliable = reliable_branches(tree, given.tables["tree"])
    verdicts = {mask: 100.0 * is_reliable[node] for node, mask in tree.split_masks().items()}
    flags = branch_values(tree, given.tables["tree"], "batch")
    batches = {mask: flags[node] for node, mask in tree.split_masks().items() if flags[node]}
    judged = tree.with_supports(verdicts)
    return SavedTree(name, tree, judged, matrix, given.summary, batches)
