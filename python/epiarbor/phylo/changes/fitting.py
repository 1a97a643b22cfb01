"""Fits the model of changes to a study on a rooted tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.verdicts import is_swapped
from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.history import History, check_size
from epiarbor.phylo.changes.libraries import Kind, Libraries, fitted_regions, libraries_of
from epiarbor.phylo.changes.neighbours import peak_variances
from epiarbor.phylo.changes.readings import PeakReader, Readings, ValueReader
from epiarbor.phylo.lineage import Lineage
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bytes, Floats32, UInts32

_CHUNK_CELLS, _LEAST_CHUNK = 1 << 17, 8192
_COMPONENT_RATIO = 4.0
"""From the variance of one normal of a branch's prior to that of the next."""


@dataclass(frozen=True)
class Fit:
    """Nodes are numbered as in the lineage."""

    kind: Kind
    history: History
    presence: Bytes
    """By node and region, the chance of presence in percent."""
    changes: pl.DataFrame
    """`node`, `region`, `effect` and `probability` of the changes that are more likely than not."""
    noise: pl.DataFrame
    """Each independent library's `sample`, `cell_type`, `spread` and `is_replicated`."""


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
    model = _Model.fitted(sample, design, lineage)

    shape = (len(lineage.names), matrix.n_regions)
    arrays = np.empty((4, *shape), np.float32)
    presence, changes = np.empty(shape, np.uint8), []
    size = max(_CHUNK_CELLS // sample.samples.height, _LEAST_CHUNK)
    starts = range(0, matrix.n_regions, size)
    for start in progress.track(starts, "Reconstructing", len(starts)):
        part = slice(start, start + size)
        levels, chances, effects, errors, probabilities = model.posteriors(libraries.of(part))
        for whole, own in zip(arrays, (levels, effects, errors, probabilities), strict=True):
            whole[:, part] = own.round(3)
        presence[:, part] = np.rint(100 * chances)
        nodes, regions = np.nonzero(probabilities > 0.5)
        likely = {"effect": effects[nodes, regions], "probability": probabilities[nodes, regions]}
        changes.append(pl.DataFrame({"node": nodes, "region": regions + start, **likely}))
    noise = sample.samples.select("sample", "cell_type").with_columns(
        spread=np.sqrt(model.reader.variances), is_replicated=design.is_replicated
    )
    return Fit(libraries.kind, History(*arrays), presence, pl.concat(changes), noise)


def root_sides(lineage: Lineage) -> list[int]:
    """The two children of an unobserved root, whose changes cannot be told apart; or else none."""
    sides = [node for node, parent in enumerate(lineage.parents) if parent == 0]
    return sides if lineage.names[0] is None and len(sides) == 2 else []


@dataclass(frozen=True)
class _Model:
    parents: UInts32
    reader: ValueReader | PeakReader
    components: Floats32
    """The variances of the normals that each branch's prior mixes."""
    baseline: tuple[float, float]
    """The mean and variance of levels over regions."""
    parameters: Sequence[Floats32] = ()

    @classmethod
    def fitted(cls, sample: Libraries, design: Design, lineage: Lineage) -> _Model:
        parents = np.maximum(lineage.parents, 0).astype(np.uint32)
        node_of = {name: node for node, name in enumerate(lineage.names)}
        homes = np.array([node_of[name] for name in sample.samples["cell_type"]], np.uint32)
        reader: ValueReader | PeakReader
        if sample.limits is None:
            reader = ValueReader.fitted(sample, design, homes)
        else:
            is_tip = ~np.isin(homes, parents) & ~np.isin(parents[homes], homes)
            reader = PeakReader(homes, *peak_variances(sample, design, is_tip), design)
        readings = reader.read(sample)

        # Effects range from well within the noise to well beyond the spread of levels.
        least, most = float(np.median(reader.variances)) / 8, 16 * sample.spread**2
        powers = np.arange(max(np.log(most / least) / np.log(_COMPONENT_RATIO), 0) + 1)
        components = np.r_[0, least * _COMPONENT_RATIO**powers].astype(np.float32)
        model = cls(parents, reader, components, (sample.centre, sample.spread**2))
        parameters = _core.changes.fit(model._arrays(readings), sample.kind == "calls")
        return replace(model, parameters=parameters)

    def posteriors(self, libraries: Libraries) -> list[Floats32]:
        """By node and region: levels, presence, effects, standard errors and probabilities."""
        readings = self.reader.read(libraries)
        noise = self._noise(readings, libraries.kind)
        arrays = _core.changes.posteriors(
            self._arrays(readings), self.parameters, noise, libraries.present_from
        )
        levels, presence, effects, errors, probabilities = (a.reshape(noise.shape) for a in arrays)
        if libraries.kind == "calls":
            # Calls show no size, so a change is right if its direction is.
            probabilities = np.where(probabilities > 0.5, (1 + probabilities) / 2, 0)
        errors = np.maximum(errors, np.sqrt(noise))
        if (gaps := np.isnan(readings.values)).any():
            is_missing = np.zeros(noise.shape, bool)
            is_missing[self.reader.homes] = True
            np.logical_and.at(is_missing, self.reader.homes, gaps)
            is_missing |= is_missing[self.parents]
            effects[is_missing] = errors[is_missing] = probabilities[is_missing] = np.nan
        effects[0], errors[0] = 0, np.nan
        return [levels, presence, effects, errors, probabilities]

    def _noise(self, readings: Readings, kind: Kind) -> Floats32:
        """The variance of a repeat of each branch. An unobserved node has its children's noise."""
        noise = np.zeros((len(self.parents), readings.values.shape[1]), np.float32)
        for node in reversed(range(len(noise))):
            children = 1 + np.flatnonzero(self.parents[1:] == node)
            if (is_own := self.reader.homes == node).any():
                noise[node] = 1 / (1 / readings.noise[is_own].clip(1e-12)).sum(axis=0)
            elif kind != "calls":
                noise[node] = (noise[children] if len(children) else readings.noise).mean(axis=0)
        return np.asarray(noise + noise[self.parents])

    def _arrays(self, readings: Readings) -> _core.changes.Model:
        rows = (self.reader.homes, readings.values, readings.variances, readings.sides)
        return (self.parents, *rows, self.components, self.baseline)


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
    changes = fit.changes.with_columns(pl.col("node") + 1)
    back = changes.filter(node=second).with_columns(-pl.col("effect"), node=pl.lit(1, pl.Int64))
    history = History(levels, effects, errors, chances)
    return replace(fit, history=history, presence=presence, changes=pl.concat([back, changes]))
