"""The result of a tree analysis, as an object and as a folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl

from epiarbor.commands.tree.options import EXPORTS
from epiarbor.commands.tree.report.itol import itol_colours
from epiarbor.commands.tree.report.labels import restyled
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.matrix_storage import matrix_files, read_matrix
from epiarbor.io.folder import Folder, Summary
from epiarbor.io.tables.tsv import read_typed, write_tsv
from epiarbor.io.trees.phylip import phylip_renaming
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.tree import Tree
from epiarbor.report.files import Files, read_tree
from epiarbor.report.folders import safe_file_names
from epiarbor.report.panel import Page
from epiarbor.report.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class TreeResult(Result):
    """What `infer_tree` returns."""

    tree: Tree
    """The tree of `tree.nwk`: with supports, and collapsed and rooted if that was asked for."""
    distances: Distances
    matrix: PeakMatrix | None
    """None if the input was a distance matrix."""
    other_trees: Mapping[str, Tree]
    regions: Mapping[str, pl.DataFrame]
    """The regions specific to each group, and to the sides of each chosen split."""
    tables: Mapping[str, pl.DataFrame]
    summary: Summary

    def __repr__(self) -> str:
        splits = f"{self.summary['reliable_splits']} of {self.summary['splits']} splits reliable"
        tested = splits if self.summary["bootstrap"] else "no supports"
        return f"TreeResult({self.summary['libraries']} libraries, {tested})"

    @property
    def library_tree(self) -> Tree:
        """The tree with a leaf for each library, even if `tree` is collapsed."""
        return self.other_trees.get("libraries", self.tree)

    @property
    def consensus(self) -> Tree | None:
        """The majority-rule consensus of the bootstrap trees."""
        return self.other_trees.get("consensus")

    @property
    def leaf_groups(self) -> dict[str, str | None]:
        """The group of each leaf of `tree`."""
        samples = self.tables["samples"]
        leaves = (
            self.tables["collapsed"]["leaf"] if "collapsed" in self.tables else samples["sample"]
        )
        return dict(zip(leaves, samples["group"], strict=True))

    def _files(self) -> Files:
        yield "tree.nwk", self.tree
        for name, tree in self.other_trees.items():
            yield f"{name}.nwk", tree
        yield "itol_colors.txt", itol_colours(self.leaf_groups)
        yield "distances.tsv", self.distances.write_tsv
        for name in dict.fromkeys(self.summary["options"]["export"]):
            if name == "phylip":
                yield EXPORTS[name], self.distances.to_phylip()
                if (renamed := phylip_renaming(self.distances.names)) is not None:
                    yield "distances_names.tsv", partial(write_tsv, renamed)
            elif self.matrix is not None:
                yield EXPORTS[name], self.matrix.exported(name)
        if self.matrix is not None:
            yield from matrix_files(self.matrix)
        for name, regions in zip(safe_file_names(self.regions), self.regions.values(), strict=True):
            yield f"regions/{name}.bed", regions

    @classmethod
    def _read(cls, folder: Folder) -> Self:
        summary, tables = folder.summary, folder.tables
        trees = {
            name: read_tree(folder, f"{name}.nwk")
            for name in ("consensus", "libraries", "rival")
            if f"{name}.nwk" in folder
        }
        sets = tables["specific_regions"]["set"].to_list() if "specific_regions" in tables else []
        regions = {
            name: folder.bed(f"regions/{file}.bed")
            for name, file in zip(sets, safe_file_names(sets), strict=True)
        }
        square = read_typed(folder.path / "distances.tsv", "s" + "f" * summary["libraries"])
        distances = Distances(tuple(square.to_series()), square[:, 1:].to_numpy(order="c"))
        matrix = None if summary["regions"] is None else read_matrix(folder, tables["samples"])
        return cls(read_tree(folder), distances, matrix, trees, regions, tables, summary)

    def _restyled_page(self, label: str | None, color: str | None) -> Page:
        samples = restyled(self.tables["samples"], label, color)
        return replace(self, tables={**self.tables, "samples": samples})._page()

    def _page(self) -> Page:
        from epiarbor.commands.tree.report.page import tree_page

        return tree_page(
            self.library_tree,
            self.tree,
            self.leaf_groups,
            self.other_trees.get("rival"),
            self.distances,
            self.tables,
            self.summary,
        )
