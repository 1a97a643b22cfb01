"""Splits that a sheet column, such as lab or donor, explains as well as the cell types do."""

import polars as pl

from epiarbor.data import verdicts
from epiarbor.data.covariates import BY_DEFAULT
from epiarbor.phylo.quality import members_of
from epiarbor.phylo.tree import Tree

_NO_BATCHES = ("sample", "cell_type", "group", "path", "format", "mark", "cells", *verdicts.COLUMNS)


def batch_columns(tree: Tree, samples: pl.DataFrame) -> dict[int, str]:
    """By split mask, the columns whose batches go with the split.

    Either no batch stands on both sides. Or one side is a single batch that mixes cell types or
    groups, and parts one of them from its libraries of other batches.
    """
    bit = {name: 1 << place for place, name in enumerate(sorted(tree.names))}
    everything = (1 << len(bit)) - 1

    def masks_of(column: str) -> list[int]:
        return [sum(map(bit.__getitem__, each)) for each in members_of(samples, column).values()]

    labels = [masks_of("cell_type"), masks_of("group")]
    skipped = (*_NO_BATCHES, verdicts.HALF) if verdicts.has_halves(samples) else _NO_BATCHES
    libraries = pl.Series(verdicts.library_of(samples))
    found: dict[int, list[str]] = {}
    for column in samples.drop(skipped, strict=False).columns:
        batches = masks_of(column)
        # Where most batches hold one library, any split keeps them whole.
        if not 2 <= len(batches) <= libraries.filter(samples[column].is_not_null()).n_unique() / 2:
            continue
        if _describes_cell_types(samples, column):
            continue
        for mask in tree.split_masks().values():
            sides = (mask, mask ^ everything)
            if _parts_batches(sides, batches) or any(
                _is_drawn_by_batch(side, batches, kinds) for side in sides for kinds in labels
            ):
                found.setdefault(mask, []).append(column)
    return {mask: ", ".join(columns) for mask, columns in found.items()}


def _describes_cell_types(samples: pl.DataFrame, column: str) -> bool:
    """Whether a column is part of the cell types' names, or never spans two, as their controls."""
    known = samples.select("cell_type", label=pl.col(column).cast(pl.String)).drop_nulls()
    is_in_name = all(label in cell_type for cell_type, label in known.rows())
    spans_none = known.n_unique() == known["label"].n_unique()
    return spans_none or (is_in_name and column.lower() not in BY_DEFAULT)


def _parts_batches(sides: tuple[int, int], batches: list[int]) -> bool:
    known = sum(batches)
    if any((side & known).bit_count() < 2 for side in sides):
        return False
    return not any(batch & sides[0] and batch & sides[1] for batch in batches)


def _is_drawn_by_batch(side: int, batches: list[int], kinds: list[int]) -> bool:
    batch = next((batch for batch in batches if not side & ~batch), 0)
    if not batch:
        return False
    mixed = [kind for kind in kinds if kind & side]
    elsewhere = [kind & ~side & sum(batches) for kind in mixed]
    return len(mixed) > 1 and any(rest and not rest & batch for rest in elsewhere)
