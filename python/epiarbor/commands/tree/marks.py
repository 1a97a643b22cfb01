"""Puts the matrices of several marks together, on the cell types that they share."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from epiarbor.commands.tree.fitting import Fitted, Origin, fit_input, presence
from epiarbor.commands.tree.options import TreeOptions
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.verdicts import COLUMNS, is_swapped
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.io.sheets import sample_table
from epiarbor.phylo.distances.depth import deep_enough
from epiarbor.phylo.distances.plain import Distances
from epiarbor.phylo.inputs.marks import Marks
from epiarbor.phylo.methods.protocol import Search
from epiarbor.phylo.tree import Tree
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

# These describe a library, and not its cell type.
_OF_LIBRARIES = ("sample", "cell_type", "path", "mark", "replicate", "format", "column", *COLUMNS)


def fit_marks(
    prepared: Mapping[str, tuple[PeakMatrix | Distances, Origin]], options: TreeOptions
) -> Fitted:
    """Fits the tree of all marks, and each mark's own tree of the same cell types."""
    # Distances have no marks to choose from, so their reader has refused them.
    matrices = {mark: data for mark, (data, _) in prepared.items() if isinstance(data, PeakMatrix)}
    placed = {mark: each.regions for mark, each in matrices.items()}
    check_one_genome([Extent.of(each, mark) for mark, each in placed.items() if each is not None])
    shared = _on_shared_cell_types(matrices)
    given = options.mark_weights or [1.0] * len(shared)
    weights = {mark: weight / sum(given) for mark, weight in zip(options.mark, given, strict=True)}
    parts = {mark: presence(matrix, options) for mark, matrix in shared.items()}
    marks = Marks(_cell_types(shared), parts, {mark: weights[mark] for mark in parts})

    notes = [f"{mark}: {note}" for mark, (_, origin) in prepared.items() for note in origin.notes]
    words = [sentence for _, origin in prepared.values() for sentence in origin.words]
    unused = {name for each in matrices.values() for name in each.names}
    unused -= {name for each in shared.values() for name in each.names}
    if unused:
        notes.append(
            "Left out, because they are nearly empty or swapped, or their cell type lacks a mark: "
            f"{listed(unused)}."
        )
    checks = [f"{mark}: {note}" for mark, (_, origin) in prepared.items() for note in origin.checks]
    findings = pl.concat(origin.tables["checks"] for _, origin in prepared.values())
    known = {*findings["sample"], *(name for each in matrices.values() for name in each.names)}
    if unknown := set(options.keep) - known:
        raise InputError(f"--keep: there is no sample {listed(unknown)}.")
    origin = Origin(
        notes=notes, words=list(dict.fromkeys(words)), checks=checks, tables={"checks": findings}
    )
    fitted = fit_input(marks, origin, options)
    with progress.silenced():
        trees = {mark: fitted.method.fit(marks.only(mark), Search()).tree for mark in parts}
    table = pl.DataFrame(
        {
            "mark": list(parts),
            "weight": list(marks.weights.values()),
            "libraries": [len(matrix.names) for matrix in shared.values()],
            "regions": [matrix.n_regions for matrix in shared.values()],
            "tree": [tree.to_newick() for tree in trees.values()],
        }
    )
    tables = fitted.origin.tables | {"marks": table}
    return replace(fitted, origin=replace(fitted.origin, tables=tables, mark_trees=trees))


def marks_column(tree: Tree, of_marks: Mapping[str, Tree]) -> pl.Series:
    """For each branch, the marks whose own tree has its split. Null for the branch of a leaf."""
    splits = tree.split_masks()
    own = {mark: set(each.split_masks().values()) for mark, each in of_marks.items()}
    having = [
        ", ".join(mark for mark in own if splits[node] in own[mark]) or "none"
        if node in splits
        else None
        for node in range(tree.root)
    ]
    return pl.Series("marks", having, pl.String)


def _on_shared_cell_types(matrices: Mapping[str, PeakMatrix]) -> dict[str, PeakMatrix]:
    """Each mark's libraries that are deep enough, of the cell types for which all have such."""
    deep = {mark: _usable(matrix) for mark, matrix in matrices.items()}
    types = set.intersection(*(set(matrix.samples["cell_type"]) for matrix in deep.values()))
    if len(types) < 3:
        have = "; ".join(
            f"{mark} has {listed(set(matrix.samples['cell_type']))}"
            for mark, matrix in deep.items()
        )
        raise InputError(
            f"the marks share {len(types)} cell types, and a tree needs 3. They are matched by the "
            f"sheet's column cell_type: {have}."
        )
    is_shared = pl.col("cell_type").is_in(sorted(types))
    shared = {
        mark: matrix.select(matrix.samples.filter(is_shared)["sample"])
        for mark, matrix in deep.items()
    }
    # Who is nearly empty depends on the others, so it is asked again until nobody leaves.
    is_settled = all(shared[mark].names == matrices[mark].names for mark in shared)
    return shared if is_settled else _on_shared_cell_types(shared)


def _usable(matrix: PeakMatrix) -> PeakMatrix:
    strays = is_swapped(matrix.samples)
    return matrix.select(
        matrix.names[row] for row in sorted(deep_enough(matrix)) if not strays[row]
    )


def _cell_types(matrices: Mapping[str, PeakMatrix]) -> pl.DataFrame:
    """A row a cell type, with each value of the sheet on which its libraries agree."""
    libraries = pl.concat([matrix.samples for matrix in matrices.values()], how="diagonal")
    others = pl.exclude(_OF_LIBRARIES).drop_nulls()
    agreed = pl.when(others.n_unique() == 1).then(others.first())
    types = libraries.group_by("cell_type").agg(agreed).sort("cell_type")
    return sample_table(types["cell_type"], **types.to_dict(as_series=False))
