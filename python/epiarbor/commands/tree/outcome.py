"""From a fitted tree to the tables, regions and summary of its result."""

from dataclasses import replace

import polars as pl

from epiarbor.commands.tree.fitting import Fitted
from epiarbor.commands.tree.marks import marks_column
from epiarbor.commands.tree.options import TreeOptions
from epiarbor.commands.tree.result import TreeResult
from epiarbor.commands.tree.summary import findings, headline_figures
from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.samples import samples_named
from epiarbor.io.sheets import without
from epiarbor.phylo import ordination, quality
from epiarbor.phylo.collapsing import Collapsed, collapse
from epiarbor.phylo.lineage import Lineage
from epiarbor.phylo.rooting import Root
from epiarbor.phylo.specific import regions_of_groups
from epiarbor.phylo.splits.known import lineage_verdicts
from epiarbor.phylo.splits.reliability import branch_table
from epiarbor.phylo.support import agreement
from epiarbor.phylo.tree import Tree
from epiarbor.report.folders import new_summary
from epiarbor.runtime import progress
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed


def result_of(fitted: Fitted, lineage: Lineage | None, options: TreeOptions) -> TreeResult:
    """Shapes the tree as asked, checks it, and tests the lineage."""
    progress.step("Checking the tree")
    fit, samples = fitted.fit, fitted.samples
    shaped, notes = _shaped(fit.tree, samples, options)
    trees = {"consensus": fit.replicates.consensus()} if fit.replicates else {}
    if fitted.tested.is_disputed(fit.tree) and fitted.tested.rival:
        trees["rival"] = fitted.tested.rival
    tables = dict(fitted.origin.tables)
    if options.collapse or options.collapse_group:
        trees["libraries"] = fit.tree
        tables["collapsed"] = samples.select(
            "sample", leaf=pl.col("sample").replace_strict(shaped.leaf_of)
        )
    of_libraries, variants = trees.get("libraries", shaped.tree), fitted.origin.variants
    extra = {"sweep_share": agreement(fit.tree, variants)} if variants else {}
    tables["tree"] = branch_table(of_libraries, fitted.tested, extra)
    if fitted.origin.mark_trees:
        having = marks_column(of_libraries, fitted.origin.mark_trees)
        tables["tree"] = tables["tree"].with_columns(having)
    tables |= _descriptions(fitted, options.seed)
    regions = _specific_regions(fitted.matrix, options)
    if lineage:
        lineage = lineage.matched(samples["cell_type"])
        tables["lineage"], found = lineage_verdicts(
            lineage, samples, of_libraries, tables["tree"], fit.replicates, fitted.matrix
        )
        regions |= found
        if absent := set(lineage.unmatched).difference(lineage.labels.values()):
            notes.append(f"In the lineage, but not sampled: {listed(absent)}.")
    if regions:
        tables["specific_regions"] = pl.DataFrame(
            {"set": list(regions), "regions": [len(each) for each in regions.values()]}
        )

    recorded = options.recorded() | {"method": fitted.method.name}
    if len(options.mark) < 2:
        recorded["mark"] = options.mark[0] if options.mark else None
    summary = new_summary("tree", recorded, options.seed)
    summary |= headline_figures(fitted, tables) | {
        "not_collapsed": shaped.not_clades,
        "notes": fitted.origin.checks + fitted.origin.notes + findings(fitted, tables) + notes,
    }
    distances = fit.comparison.distances
    return TreeResult(shaped.tree, distances, fitted.matrix, trees, regions, tables, summary)


def _shaped(tree: Tree, samples: pl.DataFrame, options: TreeOptions) -> tuple[Collapsed, list[str]]:
    """The tree as collapsed and rooted, and notes on where that could not be done exactly."""
    shaped, notes = Collapsed(tree, {name: name for name in tree.names}, []), []
    if options.collapse or options.collapse_group:
        shaped = collapse(tree, samples, options.collapse_group, options.collapse)
    if shaped.not_clades:
        notes.append(
            f"Not collapsed, because their libraries form no clade: {listed(shaped.not_clades)}."
        )
    if options.root is not None:
        leaves = [shaped.leaf_of[name] for name in samples_named(samples, options.root, "--root")]
        if any(list(shaped.leaf_of.values()).count(leaf) > leaves.count(leaf) for leaf in leaves):
            notes.append(
                f"{options.root} is inside a collapsed clade, so that clade is the outgroup."
            )
        outgroup, note = Root(options.root, pl.DataFrame({"leaf": leaves})).outgroup(
            shaped.tree, "leaf"
        )
        shaped = replace(shaped, tree=shaped.tree.rooted(outgroup))
        if note:
            notes.append(note)
    return shaped, notes


def _descriptions(fitted: Fitted, seed: int) -> dict[str, pl.DataFrame]:
    fit, samples, sizes = fitted.fit, fitted.samples, fitted.origin.sizes
    factors, distances = samples, fit.comparison.distances
    if "reads_in_regions" in sizes:
        factors = samples.with_columns(sizes["reads_in_regions"].log1p().alias("read count"))
    elif sizes.width and not (fitted.matrix and fitted.matrix.values):
        factors = samples.with_columns(sizes.to_series().log1p().alias("peak count"))
    return {
        "samples": samples,
        "groups": quality.group_quality(fit.tree, samples),
        "replicates": quality.replicate_clades(fit.free_tree or fit.tree, samples),
        "libraries": ordination.library_flags(distances, samples).with_columns(*sizes),
        "explained": ordination.explained_by(fit.tree, factors, seed),
        "pcoa": ordination.principal_coordinates(distances),
    }


def _specific_regions(matrix: PeakMatrix | None, options: TreeOptions) -> dict[str, pl.DataFrame]:
    if matrix is None or matrix.spans is None:
        return {}
    groups = regions_of_groups(matrix, quality.members_of(matrix.samples, "group"))
    regions = {f"group.{name}": found for name, found in groups.items()}
    for number, side in enumerate(options.split, 1):
        if isinstance(side, str):
            is_one_name = any(
                side in matrix.samples[column] for column in ("sample", "cell_type", "group")
            )
            side = [side] if is_one_name else [name.strip() for name in side.split(",")]
        inside = {each for name in side for each in samples_named(matrix.samples, name, "--split")}
        if len(inside) in (0, len(matrix.names)):
            raise InputError("--split must leave some libraries on each side.")
        sides = {"inside": sorted(inside), "outside": without(matrix.names, inside)}
        regions |= {
            f"split{number}.{name}": found
            for name, found in regions_of_groups(matrix, sides).items()
        }
    return regions
