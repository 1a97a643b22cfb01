"""A tree's or an ancestors result as that on which libraries are placed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.commands.tree.report.methods import length_unit
from epiarbor.data.verdicts import is_swapped
from epiarbor.io.tables.text import Source
from epiarbor.phylo.placement import Reference
from epiarbor.phylo.rooting import cell_type_tree
from epiarbor.runtime.errors import InputError


@dataclass(frozen=True)
class Saved:
    """A reference, and how its libraries were read."""

    name: str
    reference: Reference
    marks: list[str]
    min_pvalue: float | None
    summit_width: int | None
    length_unit: str
    source: Source | None
    notes: list[str]
    node_names: list[str] | None = None
    """By node of the reference's tree, the ancestors result's name for it."""


def open_reference(given: Any) -> Saved:
    """Opens a folder of `epiarbor tree` or `epiarbor ancestors`, or takes the result of either."""
    saved = open_tree(given)
    if saved.summary.get("values") == "timing":
        raise _timing_error(saved.name)
    # A swapped library would draw the replicates of one cell type to the branch of another.
    matrix = saved.matrix.select(
        saved.matrix.samples.filter(~is_swapped(saved.matrix.samples))["sample"]
    )
    covariates = saved.covariates
    if matrix.samples["cell_type"].n_unique() < 3:
        matrix, covariates = (
            replace(matrix, samples=matrix.samples.with_columns(cell_type="sample")),
            [],
        )
    reference = Reference(cell_type_tree(saved.tree, matrix), matrix, covariates)
    options, unit = saved.summary["options"], length_unit(saved.summary)
    return Saved(
        saved.name,
        reference,
        marks_of(matrix.samples),
        options["min_pvalue"],
        options.get("summit_width"),
        unit,
        saved.source,
        saved.check_notes,
    )


def marks_of(samples: pl.DataFrame) -> list[str]:
    return sorted(set(samples["mark"].drop_nulls())) if "mark" in samples else []


def _timing_error(name: str) -> InputError:
    return InputError(f"{name} is a tree of timing. Give the states folder in its place.")
