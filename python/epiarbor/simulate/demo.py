"""All that `epiarbor demo` does: each analysis once, on simulated data with a known truth."""

from pathlib import Path
from typing import Any

import polars as pl

from epiarbor.commands.ancestors.run import infer_ancestors
from epiarbor.commands.annotate.run import annotate
from epiarbor.commands.states.run import infer_states
from epiarbor.commands.tree.result import TreeResult
from epiarbor.commands.tree.run import infer_tree
from epiarbor.io.tables.text import PathLike
from epiarbor.phylo.collapsing import collapse
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.tree import Tree
from epiarbor.report.folders import new_summary, writing
from epiarbor.report.result import Result
from epiarbor.runtime import progress
from epiarbor.simulate.annotations import simulate_annotations
from epiarbor.simulate.demo_inputs import write_count_table, write_peak_files, write_track_files
from epiarbor.simulate.differentiation import ROOT, simulate_differentiation
from epiarbor.simulate.tracks import simulate_tracks

_STATES = 8


def run_demo(
    folder: PathLike, seed: int = 0, overwrite: bool = False, report: bool = True
) -> list[str]:
    """Writes `inputs/` and a result folder for each analysis. Returns how each did, in words."""
    summary = new_summary("demo", {}, seed)
    with writing(folder, summary, overwrite) as draft:
        progress.step("Simulating")
        truth = simulate_differentiation(7, 30_000, seed=seed)
        tracks = simulate_tracks(12_000, 8, _STATES, n_chromosomes=4, seed=seed)
        tree = infer_tree(write_peak_files(truth, draft / "inputs" / "peaks"), root=ROOT, seed=seed)
        counts, groups = write_count_table(truth, draft / "inputs" / "counts", seed)
        tree_of_counts = infer_tree(counts, groups=groups, root=ROOT, seed=seed)
        states = infer_states(
            write_track_files(tracks, draft / "inputs" / "tracks"), _STATES, seed=seed
        )
        files = simulate_annotations(states, seed=seed).write(draft / "inputs" / "annotations")
        regions = {name: files.pop(name) for name in ("compartments", "lads")}
        ancestors = infer_ancestors(
            tree,
            ROOT,
            progenitors=sorted(truth.ancestors),
            states=states,
            genes=files["genes"],
            seed=seed,
        )
        annotation = annotate(
            states,
            regions=regions,
            genes=files["genes"],
            expression=files["expression"],
            gene_sets=files["gene_sets"],
            seed=seed,
        )
        results = {
            "tree": tree,
            "tree_of_counts": tree_of_counts,
            "ancestors": ancestors,
            "states": states,
            "annotate": annotation,
        }
        for name, result in results.items():
            _record_move(result, str(draft), str(Path(folder)))
            result.write(draft / name, report=report)
        placed = _rightly_placed(ancestors, truth.tree)
        summary["findings"] = [
            f"The tree has {_wrong_splits(tree, truth.tree)}.",
            f"The tree of the count table has {_wrong_splits(tree_of_counts, truth.tree)}.",
            f"Of {len(truth.ancestors)} progenitors, {placed} got their true descendants.",
        ]
    return list(summary["findings"])


def _wrong_splits(result: TreeResult, truth: Tree) -> str:
    """The truth has forks of three, and any way to resolve one of those is right."""
    found = collapse(result.tree, result.tables["samples"]).tree
    known, everyone = Lineage.from_newick(truth.to_newick()), set(found.names)
    verdicts = [known.verdict(side, everyone - side) for side in found.splits()]
    return f"{verdicts.count('wrong')} wrong splits of {len(verdicts)}"


def _rightly_placed(ancestors: Result, truth: Tree) -> int:
    """In the truth, a progenitor hangs from its own node."""
    placed = 0
    for name, members in ancestors.tables["nodes"].filter(kind="lifted")["node", "members"].rows():
        below = truth.leaves_under(int(truth.parents[truth.names.index(name)]))
        placed += set(members.split(", ")) == {truth.names[leaf] for leaf in below}
    return placed


def _record_move(result: Result, draft: str, folder: str) -> None:
    """The draft folder is about to move, so the inputs are recorded where they will be."""
    result.summary.update(_moved(result.summary, draft, folder))
    moved = pl.col("input").str.replace(draft, folder, literal=True)
    inputs = result.tables["inputs"].with_columns(moved)
    object.__setattr__(result, "tables", {**result.tables, "inputs": inputs})


def _moved(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _moved(item, old, new) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_moved(item, old, new) for item in value]
    return str(value).replace(old, new) if isinstance(value, str | Path) else value
