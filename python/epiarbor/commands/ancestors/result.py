"""The result of `epiarbor ancestors`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from epiarbor.commands.ancestors.changes import SCORE
from epiarbor.commands.ancestors.meaning.backgrounds import background_files
from epiarbor.commands.ancestors.nodes import COORDINATES, tree_of_nodes
from epiarbor.io.folder import Folder, Summary
from epiarbor.phylo.changes.history import History
from epiarbor.phylo.tree import Tree
from epiarbor.report.figures import PAGE_WIDTH_MM
from epiarbor.report.files import Files
from epiarbor.report.folders import safe_file_names
from epiarbor.report.panel import Page
from epiarbor.report.result import Result
from epiarbor.runtime.arrays import Bytes
from epiarbor.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EFFECT_COLUMNS = ("effect", "standard_error", "probability")


@dataclass(frozen=True, eq=False, repr=False)
class AncestorsResult(Result):
    """A rooted tree of cell types, the regions of its nodes, and the changes on its branches.

    `infer_ancestors` and `load` return it. `tables` has `nodes`, `lifting`, `changes`,
    `change_map`, `noise` and those of the annotations, as the folder does.
    """

    summary: Summary
    tables: dict[str, pl.DataFrame]
    regions: pl.DataFrame
    """`chrom`, `start` and `end`; or `region`, if the matrix had no coordinates."""
    percents: Bytes
    """By row of `tables["nodes"]` and region, the chance of presence in percent."""
    history: History | None = None
    """The levels and effects as arrays of that shape. Folders before version 0.3 have none."""

    def __repr__(self) -> str:
        lifted = ", ".join(self.lifted) or "none"
        return f"AncestorsResult(root: {self.summary['root']}, lifted: {lifted})"

    @property
    def lifted(self) -> list[str]:
        """The cell types that sit at inner nodes, the root aside."""
        return list(self.summary["lifted"])

    @cached_property
    def tree(self) -> Tree:
        """Rooted, with every node named. Lengths are expected numbers of changed regions."""
        return tree_of_nodes(self.tables["nodes"])

    @property
    def presence(self) -> pl.DataFrame:
        """A row a region, and for each node a column with its chance of presence."""
        rows = zip(self.tables["nodes"]["node"], self.percents, strict=True)
        return self.regions.hstack([pl.Series(name, row / np.float32(100)) for name, row in rows])

    @property
    def levels(self) -> pl.DataFrame:
        """A row a region, and for each node a column with its level."""
        rows = zip(self.tables["nodes"]["node"], self._history.levels, strict=True)
        return self.regions.hstack([pl.Series(name, row) for name, row in rows])

    @property
    def effects(self) -> pl.DataFrame:
        """A row for each branch and region, listed or not.

        The columns are the `node` that the branch leads to, the region, its `effect`, the
        `standard_error` and the `probability`. They are null where a library lacks the region.
        """
        history, nodes = self._history, self.tables["nodes"]["node"]
        arrays = (history.effects, history.standard_errors, history.probabilities)
        numbers = [
            pl.Series(name, array[1:].ravel(), nan_to_null=True)
            for name, array in zip(_EFFECT_COLUMNS, arrays, strict=True)
            if array is not None
        ]
        branches = nodes[1:].to_frame().join(self.regions, how="cross", maintain_order="left_right")
        return branches.hstack(numbers)

    @property
    def _history(self) -> History:
        if self.history is None:
            raise InputError("this result is too old to hold levels. Run `ancestors` again.")
        return self.history

    def changes(self, node: str, direction: Literal["gained", "lost"]) -> pl.DataFrame:
        """The regions gained or lost on the branch to a node, surest first.

        Args:
            node: A name from `tables["nodes"]`.
            direction: `"gained"` or `"lost"`.

        Returns:
            A row a region, with its `rank`, its coordinates, its `effect` (the log2 fold change,
            negative for a loss), its `probability`, and the `fdr` of the list down to that row.

        Raises:
            InputError: There is no such node or direction.
        """
        if node not in self.tables["nodes"]["node"] or direction not in ("gained", "lost"):
            raise InputError(f"there are no changes {direction!r} at a node {node!r}.")
        return self.tables["changes"].filter(node=node, direction=direction)

    def plot_gene(self, gene: str, width_mm: float = PAGE_WIDTH_MM) -> Figure:
        """Draws the regions of a gene, and their levels along the tree.

        Args:
            gene: The name of a protein-coding gene, in any letter case. Its regions are those to
                which its start site is the nearest.
            width_mm: The most that the figure takes across.

        Returns:
            A matplotlib figure: the tree beside a map of nodes by regions, with the listed gains
            and losses marked.

        Raises:
            InputError: The result was made without `genes`, or the gene has no region.
        """
        from epiarbor.commands.ancestors.meaning.figures import gene_map
        from epiarbor.report.figures.style import drawn

        levels = self.history.levels if self.history else None
        return drawn(lambda: gene_map(self.tables, levels, gene), width_mm)

    def _files(self) -> Files:
        yield "tree.nwk", self.tree
        yield "ancestors.parquet", self.presence
        if self.history is not None:
            yield "levels.parquet", self.levels
            yield "effects.parquet", self.effects
        if "chrom" in self.regions:
            yield from self._branch_files()
            yield from background_files(self.tables, self.summary["seed"])

    @classmethod
    def _rest(cls, folder: Folder) -> dict[str, Any]:
        presence = folder.parquet("ancestors.parquet")
        names = folder.tables["nodes"]["node"].to_list()
        percents = [np.rint(presence[name].to_numpy() * 100).astype(np.uint8) for name in names]
        history = _stored_history(folder, names) if "levels.parquet" in folder else None
        return {"regions": presence.drop(names), "percents": np.array(percents), "history": history}

    def _branch_files(self) -> Files:
        changes = self.tables["changes"]
        name = pl.format("{}_{}", "direction", "rank")
        if "gene_name" in changes:
            gene = pl.col("gene_name").str.replace_all(r"\s", "_")
            name = pl.concat_str(name, gene, separator=":", ignore_nulls=True)
        score = SCORE.fill_null(1000).cast(pl.Int64)
        beds = changes.select(
            "node", "direction", *COORDINATES[:3], name=name, score=score, strand=pl.lit(".")
        )
        lists = beds.partition_by("node", "direction", as_dict=True, include_key=False)
        nodes = self.tables["nodes"]["node"][1:]
        for node, stem in zip(nodes, safe_file_names(nodes), strict=True):
            for direction in ("gained", "lost"):
                yield f"branches/{stem}.{direction}.bed", lists.get((node, direction), "")

    def _page(self) -> Page:
        from epiarbor.commands.ancestors.page import ancestors_page

        return ancestors_page(
            self.summary, self.tables, self.history.levels if self.history else None
        )


def _stored_history(folder: Folder, nodes: list[str]) -> History:
    levels = folder.parquet("levels.parquet", nodes).to_numpy(order="fortran").T
    stored = folder.parquet("effects.parquet").select(pl.selectors.float())
    arrays = np.zeros((stored.width, *levels.shape), np.float32)
    for array, column in zip(arrays, stored.get_columns(), strict=True):
        array[1:] = column.to_numpy().reshape(-1, levels.shape[1])
    arrays[1, 0] = np.nan
    return History(levels, *arrays)
