"""The tree with a prior for each branch's effects, and the posteriors that it gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from epiarbor import _core
from epiarbor.phylo.changes.design import Design
from epiarbor.phylo.changes.libraries import Kind, Libraries
from epiarbor.phylo.changes.neighbours import halved_differences, own_call_noise, peak_variances
from epiarbor.phylo.changes.readings import PeakReader, Readings, ValueReader
from epiarbor.phylo.changes.sharing import Sharing
from epiarbor.phylo.lineage import Lineage
from epiarbor.runtime.arrays import Floats32, UInts32

_SURE_CALL = 0.9
"""The probability above which a change of calls is judged by its direction alone."""
_COMPONENT_RATIO = 4.0
"""From the variance of one normal of a branch's prior to that of the next."""


@dataclass(frozen=True)
class Model:
    """A fitted model, which reconstructs any regions of its study."""

    parents: UInts32
    kind: Kind
    reader: ValueReader | PeakReader
    components: Floats32
    """The variances of the normals that each branch's prior mixes."""
    baseline: tuple[float, float]
    """The mean and variance of levels over regions."""
    present_from: float
    parameters: Sequence[Floats32] = ()
    sharing: Sharing | None = None

    @classmethod
    def fitted(cls, sample: Libraries, design: Design, lineage: Lineage) -> Model:
        parents = np.maximum(lineage.parents, 0).astype(np.uint32)
        node_of = {name: node for node, name in enumerate(lineage.names)}
        homes = np.array([node_of[name] for name in sample.samples["cell_type"]], np.uint32)
        reader = _reader(sample, design, parents, homes)
        # Effects range from well within the noise to well beyond the spread of levels.
        least, most = float(np.median(reader.variances)) / 8, 16 * sample.spread**2
        powers = np.arange(max(np.log(most / least) / np.log(_COMPONENT_RATIO), 0) + 1)
        components = np.r_[0, least * _COMPONENT_RATIO**powers].astype(np.float32)
        baseline = (sample.centre, sample.spread**2)
        model = cls(parents, sample.kind, reader, components, baseline, sample.present_from)
        return model._refitted(reader.read(sample))

    def with_sharing(self, sample: Libraries) -> Model:
        """The model in which cell types first correct each other's noise."""
        readings = self.reader.read(sample)
        return replace(self, sharing=Sharing.fitted(readings))._refitted(readings)

    def posteriors(self, readings: Readings) -> list[Floats32]:
        """By node and region: levels, presence, effects, standard errors and probabilities."""
        # Shared levels keep the errors of the readings, which shrinking hides but does not remove.
        noise = self._noise(readings.noise if self.sharing is None else readings.variances)
        arrays = _core.changes.posteriors(
            self._arrays(readings), self.parameters, noise, self.present_from
        )
        levels, presence, effects, errors, probabilities = (a.reshape(noise.shape) for a in arrays)
        if self.kind == "calls":
            # Beyond the limits, levels drift with their neighbours'. No call bears that out.
            shown = self._calls_by_node(readings, presence)
            probabilities *= (shown - shown[self.parents]) * effects > 0
            # Calls show no size, so a sure change is right if its direction is. Weaker ones keep
            # the stricter measure: in real counts cut to calls, they reverse too often.
            probabilities += (probabilities > _SURE_CALL) * (1 - probabilities) / 2
        errors = np.maximum(errors, np.sqrt(noise))
        if (gaps := np.isnan(readings.values)).any():
            is_missing = np.zeros(noise.shape, bool)
            is_missing[self.reader.homes] = True
            np.logical_and.at(is_missing, self.reader.homes, gaps)
            is_missing |= is_missing[self.parents]
            effects[is_missing] = errors[is_missing] = np.nan
            probabilities[is_missing] = 0
        effects[0], errors[0], probabilities[0] = 0, np.nan, 0
        return [levels, presence, effects, errors, probabilities]

    def _calls_by_node(self, readings: Readings, presence: Floats32) -> Floats32:
        """The share of a node's libraries that call each region, or else its likelier state."""
        shown = presence.round()
        for node in np.unique(self.reader.homes):
            shown[node] = (readings.sides[self.reader.homes == node] > 0).mean(axis=0)
        return shown

    def _refitted(self, readings: Readings) -> Model:
        weights, offsets = _core.changes.fit(self._arrays(readings), self.kind == "calls")
        # Presence begins at a typical library's limit, which the fit moves for calls.
        present_from = self.present_from + float(np.median(offsets))
        return replace(self, parameters=(weights, offsets), present_from=present_from)

    def _noise(self, variances: Floats32) -> Floats32:
        """The variance of a repeat of each branch. An unobserved node has its children's noise."""
        noise = np.zeros((len(self.parents), variances.shape[1]), np.float32)
        for node in reversed(range(len(noise))):
            children = 1 + np.flatnonzero(self.parents[1:] == node)
            if (is_own := self.reader.homes == node).any():
                noise[node] = 1 / (1 / variances[is_own].clip(1e-12)).sum(axis=0)
            elif self.kind != "calls":
                noise[node] = (noise[children] if len(children) else variances).mean(axis=0)
        return np.asarray(noise + noise[self.parents])

    def _arrays(self, readings: Readings) -> _core.changes.Model:
        if self.sharing is not None:
            readings = self.sharing.denoised(readings)
        rows = (self.reader.homes, readings.values, readings.variances, readings.sides)
        return (self.parents, *rows, self.components, self.baseline)


def _reader(
    sample: Libraries, design: Design, parents: UInts32, homes: UInts32
) -> ValueReader | PeakReader:
    if sample.limits is None:
        return ValueReader.fitted(sample, design, homes)
    halved = halved_differences(sample, design)
    has_descendants = np.isin(homes, parents)
    variances = peak_variances(halved, sample, design, has_descendants & (homes > 0))
    # Nothing confirms the own calls of a leaf under an unobserved fork.
    is_lone = ~has_descendants & ~np.isin(parents[homes], homes) & ~design.is_replicated
    return PeakReader(homes, variances, is_lone * own_call_noise(halved, sample), design)
