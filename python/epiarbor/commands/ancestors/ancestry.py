"""A rooted tree with the regions of its nodes and the changes on its branches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from epiarbor.commands.ancestors.changes import ranked
from epiarbor.commands.ancestors.nodes import Forks, groups_of, nodes_frame
from epiarbor.commands.ancestors.topology import Topology
from epiarbor.commands.shared.saved_tree import SavedTree
from epiarbor.data.matrix import PeakMatrix, unpack_row
from epiarbor.data.verdicts import has_halves, is_swapped, library_of
from epiarbor.phylo.changes.fitting import Fit, fit_changes, root_sides
from epiarbor.phylo.changes.history import History, check_size
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.methods.parsimony import fitch_history
from epiarbor.phylo.rooting import Root
from epiarbor.runtime import progress
from epiarbor.runtime.arrays import Bytes
from epiarbor.runtime.naming import listed

_FEW_CHANGES = 10


@dataclass(frozen=True)
class Ancestry:
    """Arrays and the `node` of a change go by the rows of `nodes`."""

    nodes: pl.DataFrame
    """Parents first: the columns of `nodes_frame`, and the expected `changes` on the branch."""
    presence: Bytes
    """By node and region, the chance of presence in percent."""
    history: History
    changes: pl.DataFrame
    """`node`, `region`, `is_gain`, `rank`, `effect`, `probability` and `fdr`."""
    scale: str
    """What levels and effects measure: `amounts`, `signed`, `ranks` or `calls`."""
    tables: dict[str, pl.DataFrame]
    notes: list[str]


def parsimony_ancestry(saved: SavedTree, root: Root) -> Ancestry:
    """Reconstructs by Fitch's rule on the tree of libraries. Nothing is lifted."""
    tree, matrix = saved.tree, saved.matrix
    check_size(len(tree.parents), matrix.n_regions)
    progress.step("Reconstructing")
    outgroup, note = root.outgroup(tree.unrooted(), "sample")
    rooted = tree.rooted(outgroup)
    linked = replace(rooted, inner_names={}).to_nodes()
    number = {node: index for index, node in enumerate(linked)}
    order = [number[node] for node in linked[-1].walk()]
    lineage = Lineage.from_nodes(linked[-1])
    forks = Forks.of(lineage, tree, saved.verdicts)
    nodes = nodes_frame(lineage, groups_of(matrix.samples, "sample"), forks, is_given=False)

    present = unpack_row(fitch_history(rooted, matrix)[0][order], matrix.n_regions)
    levels = present.astype(np.float32)
    effects = levels - levels[np.maximum(lineage.parents, 0)]
    history = History(levels, effects, np.full_like(levels, np.nan))
    changed, regions = np.nonzero(effects)
    unknown = pl.lit(None, pl.Float64)
    changes = pl.DataFrame({"node": changed, "region": regions}).with_columns(
        is_gain=present[changed, regions], effect=unknown, probability=unknown
    )
    caveat = (
        "Fitch's rule takes every call at face value: a peak that a shallow library missed counts "
        "as lost. It estimates no false-discovery rate, and lifts no cell type."
    )
    notes = [*filter(None, [note]), caveat, *saved.score_notes(changes.height)]
    nodes = nodes.with_columns(changes=np.abs(effects).sum(axis=1, dtype=np.float64))
    return Ancestry(nodes, present * np.uint8(100), history, ranked(changes, 0), "calls", {}, notes)


def fitted_ancestry(saved: SavedTree, topology: Topology, fdr: float) -> Ancestry:
    """Fits the model of changes on the rooted tree of cell types."""
    nodes = topology.nodes
    fit = fit_changes(topology.matrix, topology.lineage, saved.covariates)
    likely = fit.changes.with_columns(
        pl.col("probability").cast(pl.Float64).round(6),
        pl.col("effect").cast(pl.Float64).round(2),
        is_gain=pl.col("effect") > 0,
    )
    lengths = np.bincount(likely["node"], likely["probability"], nodes.height).astype(np.float64)
    changes, notes = ranked(likely, fdr), list(topology.notes)
    if sides := root_sides(topology.lineage):
        lengths[sides] /= 2
        first, second = nodes["node"].gather(sides)
        notes.append(
            f"The root itself is unobserved, so a gain in {first} cannot be told from a loss in "
            f"{second}. Each lists its differences from the other: as gained where it is higher, "
            "and as lost where it is lower."
        )
    notes += _noise_notes(saved, topology.matrix, fit)
    notes += _sparse_notes(nodes, changes, fit.kind, fdr)
    tables = topology.tables | {"noise": _noise_table(topology, fit)}
    nodes = nodes.with_columns(changes=lengths)
    return Ancestry(nodes, fit.presence, fit.history, changes, fit.kind, tables, notes)


def _noise_table(topology: Topology, fit: Fit) -> pl.DataFrame:
    """A row a sample. Lanes have the spread of their sum, and a swapped library has none."""
    matrix = topology.matrix
    rates = np.full((2, len(matrix.names)), np.nan)
    if fit.kind in ("ranks", "calls"):
        for row, cell_type in enumerate(matrix.samples["cell_type"]):
            percents = fit.presence[topology.lineage.names.index(cell_type)]
            found, present = percents[matrix.row(row)].sum(), percents.sum()
            rates[:, row] = (
                1 - found / max(present, 1),
                1 - found / max(100 * matrix.counts[row], 1),
            )
    table = matrix.samples.select("sample", "cell_type").with_columns(
        library=pl.Series(library_of(matrix.samples)),
        regions=matrix.counts,
        miss_rate=rates[0],
        false_call_rate=rates[1],
    )
    libraries = table.select("sample", "library").join(fit.noise, "sample")
    source = {True: "replicates", False: "neighbours"}
    return table.join(libraries, "library", how="left", maintain_order="left").select(
        "sample",
        "cell_type",
        "regions",
        pl.col("miss_rate", "false_call_rate", "spread").cast(pl.Float64).fill_nan(None).round(4),
        identified_by=pl.col("is_replicated").replace_strict(source, return_dtype=pl.String),
    )


def _noise_notes(saved: SavedTree, matrix: PeakMatrix, fit: Fit) -> Iterator[str]:
    samples = matrix.samples
    if swapped := samples["sample"].filter(is_swapped(samples)).to_list():
        yield f"The changes leave out {listed(swapped)}, which the tree found swapped."
    if has_halves(samples):
        yield "The random halves of each cell type's cells were summed: they are no replicates."
    has_none = ~pl.col("is_replicated").any().over("cell_type")
    if alone := fit.noise.filter(has_none)["cell_type"].n_unique():
        yield (
            f"{alone} of {samples['cell_type'].n_unique()} cell types have no replicate. Their "
            "noise was judged from their nearest neighbours, so their changes may not hold in "
            "another donor as often as the false-discovery rate says."
        )
    if fit.kind == "calls":
        yield (
            "Without strengths, the false-discovery rate is that of a change's direction. Calls do "
            "not show its size: a weak peak near the cutoff comes and goes with a small change. On "
            "a branch to a library with far more peaks, only losses are sure, and the reverse."
        )
    if saved.is_masked:
        yield (
            "The tree was built with --mask, which dropped the regions of one library alone. So "
            "the gains of a cell type without replicates are mostly missing."
        )


def _sparse_notes(
    nodes: pl.DataFrame, changes: pl.DataFrame, kind: str, fdr: float
) -> Iterator[str]:
    """Says which branches have next to nothing to list, and why."""
    counts = np.bincount(changes["node"], minlength=nodes.height)
    if not (bare := nodes["node"].filter(counts < _FEW_CHANGES)[1:].to_list()):
        return
    cause = "Their ends are too alike, or the libraries too shallow or noisy"
    if kind == "calls":
        cause = "Without strengths, a single differing call may be a weak peak near the cutoff"
    yield (
        f"{len(bare)} of {nodes.height - 1} branches have under {_FEW_CHANGES} changes at a "
        f"false-discovery rate of {fdr:g}: those to {listed(bare)}. {cause}. The column changes of "
        "nodes.tsv counts the less certain ones too, which a higher --fdr lists."
    )
