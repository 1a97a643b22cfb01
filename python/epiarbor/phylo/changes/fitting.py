"""Fits the model of changes to a study on a rooted tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.verdicts import is_swapped
from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.history import History, check_size
from epiarbor.phylo.changes.libraries import Kind, fitted_regions, libraries_of
from epiarbor.phylo.changes.model import Model
from epiarbor.phylo.lineage import Lineage
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bytes

_CHUNK_CELLS, _LEAST_CHUNK = 1 << 17, 8192
_DECIMALS = 3


@dataclass(frozen=True)
class Fit:
    """Nodes are numbered as in the lineage."""

    kind: Kind
    history: History
    presence: Bytes
    """By node and region, the chance of presence in percent."""
    noise: pl.DataFrame
    """Each independent library's `sample`, `cell_type`, `spread` and `is_replicated`."""

    @property
    def changes(self) -> pl.DataFrame:
        """`node`, `region`, `effect` and `probability` of the changes more likely than not."""
        effects, probabilities = self.history.effects, self.history.probabilities
        assert probabilities is not None
        likely = np.nonzero((probabilities > 0.5) & (np.abs(effects) > 0))
        numbers = {"effect": effects[likely], "probability": probabilities[likely]}
        return pl.DataFrame({"node": likely[0], "region": likely[1], **numbers})


def fit_changes(matrix: PeakMatrix, lineage: Lineage, covariates: Sequence[str] = ()) -> Fit:
    """Fits noise and each branch's prior on a sample of regions, and then reconstructs all.

    Args:
        matrix: Libraries of the lineage's cell types. Those that were found swapped are not used.
        lineage: The rooted tree.
        covariates: Columns of the samples whose effects are taken out.
    """
    if sides := root_sides(lineage):
        return _across_the_root(matrix, lineage, covariates, sides[1])
    check_size(len(lineage.names), matrix.n_regions)
    progress.step("Fitting noise and changes")
    trusted = matrix.samples["sample"].filter(~is_swapped(matrix.samples))
    libraries = libraries_of(matrix.select(trusted))
    sample = libraries.of(fitted_regions(matrix.n_regions))
    design = Design.of(sample.samples, covariates)
    model = Model.fitted(sample, design, lineage)
    sharing = model.with_sharing(sample) if sample.limits is None else None

    shape = (len(lineage.names), matrix.n_regions)
    levels, effects, errors, probabilities = (np.empty(shape, np.float32) for _ in range(4))
    presence = np.empty(shape, np.uint8)
    merits = np.zeros(shape, np.float32)
    size = max(_CHUNK_CELLS // sample.samples.height, _LEAST_CHUNK)
    starts = range(0, matrix.n_regions, size)
    for start in progress.track(starts, "Reconstructing", len(starts)):
        part = np.s_[:, start : start + size]
        readings = model.reader.read(libraries.of(part[1]))
        found = model.posteriors(readings)
        levels[part], chances, effects[part], errors[part], probabilities[part] = found
        libraries.to_fold_changes(levels[part], effects[part], errors[part], model.parents)
        if sharing:
            levels[part], chances, shared_effects, _, sureness = sharing.posteriors(readings)
            merits[part] = sureness * np.sign(shared_effects * effects[part])
        presence[part] = np.rint(100 * chances)
    if sharing:
        # Sharing puts changes in a better order, but takes flaws that libraries share for signal.
        # So a branch's nth best change gets the probability that its nth has without sharing.
        for own, merit in zip(probabilities[1:], merits[1:], strict=True):
            own[np.nan_to_num(merit, nan=-2).argsort()] = np.sort(own)

    arrays = (libraries.on_study_scale(levels), effects, errors, probabilities)
    history = History(*(array.round(_DECIMALS, out=array) for array in arrays))
    noise = sample.samples.select("sample", "cell_type").with_columns(
        spread=np.sqrt(model.reader.variances), is_replicated=design.is_replicated
    )
    return Fit(libraries.kind, history, presence, noise)


def root_sides(lineage: Lineage) -> list[int]:
    """The two children of an unobserved root, whose changes cannot be told apart; or else none."""
    sides = [node for node, parent in enumerate(lineage.parents) if parent == 0]
    return sides if lineage.names[0] is None and len(sides) == 2 else []


def _across_the_root(
    matrix: PeakMatrix, lineage: Lineage, covariates: Sequence[str], second: int
) -> Fit:
    """Fits one branch between the root's children, nodes 1 and `second`, and gives it to both."""
    parents = (-1, *(max(parent - 1, 0) for parent in lineage.parents[2:]))
    fit = fit_changes(matrix, Lineage(lineage.names[1:], parents), covariates)
    order = [0, *range(len(parents))]
    presence = fit.presence[order]
    levels, effects, errors, chances = (array[order] for array in vars(fit.history).values())
    levels[0] = (levels[1] + levels[second]) / 2
    presence[0] = (presence[1] + presence[second]) // 2
    effects[1], errors[1], chances[1] = -effects[second], errors[second], chances[second]
    return replace(fit, history=History(levels, effects, errors, chances), presence=presence)
