"""The differentiation tree: its root, its sampled and unobserved ancestors, and their regions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.commands.ancestors.changes import ranked, with_margin
from epiarbor.commands.ancestors.model.fitting import LevelModel, Posteriors
from epiarbor.commands.ancestors.model.readings import Readings, readings_of
from epiarbor.commands.ancestors.nodes import (
    Forks,
    groups_of,
    nodes_frame,
)
from epiarbor.commands.ancestors.topology import Topology
from epiarbor.commands.shared.saved_tree import SavedTree
from epiarbor.data.counts import has_halves
from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.likelihood.reconstruction import check_size, parsimony_history
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.rooting import Root
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bytes, Floats
from epiarbor.runtime.naming import listed

_FEW_CHANGES = 10


@dataclass(frozen=True)
class Ancestry:
    """A rooted tree with the regions of its nodes."""

    nodes: pl.DataFrame
    """Parents first: the columns of `nodes_frame`, and the expected `changes` on the branch."""
    presence: Bytes
    """By row of `nodes` and region, the chance of presence in percent."""
    levels: Bytes
    """By row of `nodes` and region, the expected level, in units of `unit`."""
    unit: float
    changes: pl.DataFrame
    """`node` as a row of `nodes`, `region`, `is_gain`, `rank`, `effect`, `probability`, `fdr`."""
    scale: str
    """What levels and effects measure: a kind of `Readings`."""
    tables: dict[str, pl.DataFrame]
    notes: list[str]

    @property
    def strengths(self) -> Floats:
        """Each region's mean level over the nodes."""
        strengths: Floats = self.levels.mean(axis=0)
        return strengths


def parsimony_ancestry(saved: SavedTree, root: Root) -> Ancestry:
    """Reconstructs by Fitch's rule on the tree of libraries. Nothing is lifted."""
    tree, matrix = saved.tree, saved.matrix
    check_size(len(tree.parents), matrix.n_regions)
    progress.step("Reconstructing")
    outgroup, note = root.outgroup(tree.unrooted(), "sample")
    rooted = tree.rooted(outgroup)
    history = parsimony_history(rooted, matrix)
    linked = replace(rooted, inner_names={}).to_nodes()
    number = {node: index for index, node in enumerate(linked)}
    order = [number[node] for node in linked[-1].walk()]
    lineage = Lineage.from_nodes(linked[-1])
    forks = Forks.of(lineage, tree, saved.verdicts)
    nodes = nodes_frame(lineage, groups_of(matrix.samples, "sample"), forks, is_given=False)
    changes = history.changes.with_columns(
        pl.col("node").replace_strict(order, range(len(order)), return_dtype=pl.UInt32),
        pl.col("probability").cast(pl.Float64),
        effect=pl.lit(None, pl.Float64),
    )
    caveat = (
        "Fitch's rule takes every call at face value: a peak that a shallow library missed counts "
        "as lost. It estimates no false-discovery rate, and lifts no cell type."
    )
    lengths = np.bincount(changes["node"], minlength=len(order)).astype(np.float64)
    presence, notes = history.presence[order], [caveat] if note is None else [note, caveat]
    nodes = nodes.with_columns(changes=lengths)
    return Ancestry(nodes, presence, presence, 0.01, ranked(changes, 0), "calls", {}, notes)


def fitted_ancestry(topology: Topology, fdr: float) -> Ancestry:
    """Fits the model on the rooted tree of cell types."""
    matrix, lineage, nodes = topology.matrix, topology.lineage, topology.nodes
    notes = list(topology.notes)
    check_size(2 * len(lineage.names), matrix.n_regions)
    readings = readings_of(matrix)
    node_of = {name: node for node, name in enumerate(lineage.names)}
    homes = [node_of[name] for name in matrix.samples["cell_type"]]
    sides = [node for node, parent in enumerate(lineage.parents) if parent == 0]
    if lineage.names[0] is None and len(sides) == 2:
        model, found = _across_the_root(readings, lineage, homes, sides[1])
        notes.append(
            f"The root itself is unobserved, so a gain in {nodes['node'][sides[0]]} cannot be told "
            f"from a loss in {nodes['node'][sides[1]]}. Each lists its differences from the other: "
            "as gained where it is higher, and as lost where it is lower."
        )
    else:
        model, sides = LevelModel.fitted(readings, lineage.parents, homes), []
        progress.step("Reconstructing")
        found = model.posteriors()

    likely = with_margin(found.changes)
    lengths = np.bincount(likely["node"], likely["probability"], nodes.height).astype(np.float64)
    lengths[sides] /= 2
    changes = ranked(likely, fdr)
    tables = topology.tables | {"noise": _noise(matrix, model)}
    notes += _noise_notes(matrix, readings)
    notes += _sparse_notes(nodes, changes, readings, fdr)
    nodes = nodes.with_columns(changes=lengths)
    unit = readings.step / 16
    return Ancestry(
        nodes, found.presence, found.levels, unit, changes, readings.kind, tables, notes
    )


def _across_the_root(
    readings: Readings, lineage: Lineage, homes: list[int], second: int
) -> tuple[LevelModel, Posteriors]:
    """Fits one branch between the root's children, nodes 1 and `second`, and gives it to both."""
    parents = [max(parent - 1, 0) for parent in lineage.parents[1:]]
    model = LevelModel.fitted(readings, parents, [home - 1 for home in homes])
    progress.step("Reconstructing")
    found = model.posteriors()

    def with_root(rows: Bytes) -> Bytes:
        middle = (rows[0].astype(np.uint16) + rows[second - 1]) // 2
        return np.vstack([middle.astype(np.uint8), rows])

    changes = found.changes.with_columns(pl.col("node") + 1)
    back = changes.filter(node=second).with_columns(-pl.col("effect"), node=pl.lit(1, pl.UInt32))
    changes = pl.concat([back, changes])
    return model, Posteriors(with_root(found.presence), with_root(found.levels), changes)


def _noise(matrix: PeakMatrix, model: LevelModel) -> pl.DataFrame:
    """A row a library. Misses and false calls are those of peaks; `spread` is of strengths."""
    readings, seen = model.readings, model.seen()
    present, calls = seen[:, :, readings.first_present :].sum(axis=2), seen[:, 1:].sum(axis=1)
    rates = {
        "miss_rate": present[:, 0] / present.sum(axis=1).clip(1),
        "false_call_rate": calls[:, 0] / calls.sum(axis=1).clip(1),
    }
    if not readings.are_peaks:
        rates = dict.fromkeys(rates, np.full(len(seen), np.nan))
    rates["spread"] = model.noise.typical_spreads(calls) * readings.step
    twins = "halves" if has_halves(matrix.samples) else "replicates"
    otherwise = "assumption" if readings.kind == "calls" else "strengths"
    has_twin = pl.col("cell_type").is_duplicated()
    return matrix.samples.select("sample", "cell_type").with_columns(
        pl.Series("regions", matrix.counts),
        *(pl.Series(name, rate.round(4), nan_to_null=True) for name, rate in rates.items()),
        identified_by=pl.when(has_twin).then(pl.lit(twins)).otherwise(pl.lit(otherwise)),
    )


def _noise_notes(matrix: PeakMatrix, readings: Readings) -> Iterator[str]:
    cell_types = matrix.samples["cell_type"]
    if has_halves(matrix.samples):
        yield (
            "Noise was measured between random halves of each cell type's cells. So the changes "
            "are beyond sampling noise, but may not hold in another donor."
        )
    if readings.kind == "calls":
        yield (
            "Without strengths, lists may hold up to three times the stated share of false "
            "changes, and the deepest cell types' own peaks may pass for weak ones that all have."
        )
    if alone := cell_types.is_unique().sum():
        yield (
            f"{alone} of {cell_types.n_unique()} cell types have no replicate. Each such library "
            "is taken to be no noisier than real replicates usually are, and the false-discovery "
            "rate on its branch rests on that."
        )


def _sparse_notes(
    nodes: pl.DataFrame, changes: pl.DataFrame, readings: Readings, fdr: float
) -> Iterator[str]:
    """Says which branches have next to nothing to list, and why."""
    counts = np.bincount(changes["node"], minlength=nodes.height)
    if not (bare := nodes["node"].filter(counts < _FEW_CHANGES)[1:].to_list()):
        return
    cause = "Their ends are too alike, or the libraries too shallow or noisy"
    if readings.kind == "calls":
        cause = "Without strengths, a single differing call may be a weak peak near the cutoff"
    yield (
        f"{len(bare)} of {nodes.height - 1} branches have under {_FEW_CHANGES} changes at a "
        f"false-discovery rate of {fdr:g}: those to {listed(bare)}. {cause}. The column changes of "
        "nodes.tsv counts the less certain ones too, which a higher --fdr lists."
    )
