"""The tables and notes that say how well sampled ancestors fit their places."""

from collections.abc import Mapping

import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.separations import Position, Separations
from epiarbor.phylo.sides import BETWEEN, positions
from epiarbor.phylo.stages.series import REVERSED, steps
from epiarbor.runtime.naming import listed

Tables = Mapping[str, pl.DataFrame]

_ASIDE = "it lies on a branch of its own"
_LIFTING = pl.Schema(
    dict.fromkeys(("cell_type", "verdict", "reason"), pl.String())
    | dict.fromkeys(("cosine", "cosine_low", "cosine_high"), pl.Float64())
    | dict.fromkeys(("neighbor_1", "neighbor_2"), pl.String())
)
_STEPS = {"earlier": str, "later": str, "length": float, "sure": bool, "doubt": str}


def ancestor_tables(
    matrix: PeakMatrix, lineage: Lineage, tree: Lineage, separations: Separations
) -> dict[str, pl.DataFrame]:
    """`lifting`, with a row a cell type, and `steps` if there are sampled ancestors."""
    found, ancestors, rows = positions(lineage, separations), lineage.ancestors, []
    for name in lineage.cell_types:
        verdict, reason = _verdict(position := found.get(name))
        if name == lineage.names[0]:
            verdict, reason = "root", "it is given"
        elif name in ancestors:
            verdict = "ancestor"
        row: dict[str, object] = {"cell_type": name, "verdict": verdict, "reason": reason}
        if position:
            cosine = position.cosine
            row |= {"cosine": cosine.value, "cosine_low": cosine.low, "cosine_high": cosine.high}
            row |= {"neighbor_1": position.before, "neighbor_2": position.after}
        rows.append(row)
    sizes = (
        matrix.samples.with_columns(regions=matrix.counts)
        .group_by("cell_type")
        .agg(libraries=pl.len().cast(pl.Int64), regions=pl.col("regions").max())
    )
    lifting = pl.DataFrame(rows, _LIFTING).with_columns(pl.col(pl.Float64).clip(-1, 1).round(3))
    tables = {"lifting": lifting.join(sizes, "cell_type").sort("cell_type")}
    order = [
        (earlier, later, length and round(length.value, 3), doubt is None, doubt)
        for earlier, later, length, doubt in steps(lineage, tree, separations)
    ]
    if order:
        tables["steps"] = pl.DataFrame(order, _STEPS, orient="row")
    return tables


def _verdict(position: Position | None) -> tuple[str, str]:
    if position is None:
        return "undetermined", "no other cell type lies beyond it"
    if position.cosine.high < BETWEEN:
        return "between", "it lies between its neighbours"
    if position.cosine.low > BETWEEN:
        return "not an ancestor", _ASIDE
    return "undetermined", "it may have a short branch of its own"


def description(tables: Tables) -> str:
    """The note of the default, in which no cell type but the root is an ancestor."""
    between = tables["lifting"].filter(verdict="between").sort("cosine")
    rows = between["cell_type", "neighbor_1", "neighbor_2"].rows()
    note = "No sampled cell type below the root was taken for an ancestor. "
    if rows:
        places = listed([f"{name} (between {one} and {other})" for name, one, other in rows])
        note += (
            "Some lie between two others, as a progenitor does, but so does a mixture or a close "
            f"relative: {places}. "
        )
    return note + (
        "Name known ancestors with --progenitors, or give --series if the samples are stages of "
        "one process."
    )


def objections(tables: Tables, source: str) -> list[str]:
    """Notes on the ancestors that `source` named and the data do not bear out."""
    notes = []
    if aside := tables["lifting"].filter(verdict="ancestor", reason=_ASIDE)["cell_type"].to_list():
        notes.append(
            f"{source} makes an ancestor of {listed(aside)}, but the data show a side branch. "
            "What is gained on the way there may be lost again just after."
        )
    if backward := _named_steps(tables, pl.col("doubt") == REVERSED):
        notes.append(f"The data favour the other order for {backward}.")
    return notes


def series_notes(tables: Tables) -> list[str]:
    """Says which steps of the order are unsure, or that there is none."""
    if "steps" not in tables:
        return [
            "No series was found: no cell type lies on the way to another by a step that is "
            "clearly more than noise. If you know the order, give it as --lineage."
        ]
    if unsure := _named_steps(tables, ~pl.col("sure")):
        return [f"These steps of the order are unsure: {unsure}. steps.tsv says why."]
    return []


def _named_steps(tables: Tables, wanted: pl.Expr) -> str:
    rows = tables["steps"].filter(wanted)["earlier", "later"].rows() if "steps" in tables else []
    return ", ".join(f"{earlier} to {later}" for earlier, later in rows)
