"""How many stages `--series` puts in order in real data, and how often it orders mere noise.

Usage: series.py [stages|nulls]. The seeds are not those of the design, but the data are.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

import epiarbor as ea
from epiarbor.commands.ancestors.options import AncestorsOptions
from epiarbor.commands.ancestors.topology import cell_type_lineage
from epiarbor.commands.shared.saved_tree import open_tree
from epiarbor.data.matrix import as_runs, pack_row
from harness import DATA

LINEAGES = DATA / "lineages"
CELLS = LINEAGES / "single_cell_blood"
SEEDS = range(1000, 1003)


def counts_in(path):
    return ea.read_counts(path, groups=next(path.parent.glob("groups.tsv"), None))


def studies():
    """Each study's folder and data."""
    for name in ("erythroid_summits", "t_cells", "fly_embryo"):
        yield name, ea.read_peaks(LINEAGES / name / "samples.tsv")
    for mark in ("Sox2", "Oct4"):
        yield "reprogramming", ea.read_peaks(LINEAGES / "reprogramming/samples.tsv", mark)
    for name in ("erythroid_counts", "mouse_blood", "time_course_duplicates", "macrophage_series"):
        for path in sorted((LINEAGES / name).glob("*.tsv.gz")):
            yield name, counts_in(path)
    yield CELLS.name, ea.read_counts(CELLS, cells=CELLS / "cells.tsv", group_by="cell_type")


def as_calls(matrix):
    return replace(matrix, ranked_by=None, values=None)


def as_peak_lists(matrix, seed):
    """Only the ranks of each library's strongest regions, cut by up to three times."""
    kept = (
        np.random.default_rng(seed).uniform(1 / 3, 1, len(matrix.names)) * matrix.counts
    ).astype(int)
    bits = np.array([pack_row(matrix.row(row, count)) for row, count in enumerate(kept)])
    runs = as_runs(ranked[:count] for ranked, count in zip(matrix.ranking, kept, strict=True))
    return replace(matrix, bits=bits, ranked_by=runs, values=None)


def forms(matrix, seeds):
    """The study, and what a user with fewer means would have of it."""
    if matrix.ranking is None:
        yield "Plain calls, as published", matrix
        return
    yield "Values or ranks, as published", matrix
    yield "The same as plain calls", as_calls(matrix)
    for seed in seeds:
        yield "Peak lists, cut unevenly", as_peak_lists(matrix, seed)
        yield "Plain calls, cut unevenly", as_calls(as_peak_lists(matrix, seed))


def series_of(matrix, root):
    """What `infer_ancestors` decides, without the fit of changes that follows."""
    tree = ea.infer_tree(matrix, bootstrap=0)
    return cell_type_lineage(open_tree(tree), AncestorsOptions(tree, root, series=True))


def scored(found, known):
    """A stage is in order if exactly its known descendants descend from it."""
    ours, true = (
        dict(zip(each.names, each.clades, strict=True)) for each in (found.lineage, known)
    )
    stages = known.ancestors[1:]
    tally = Counter(stages=len(stages), ordered=sum(ours[name] == true[name] for name in stages))
    tally["tips"] = len(known.cell_types) - len(known.ancestors)
    tally["lifted tips"] = len(set(found.lineage.ancestors) - set(known.ancestors))
    for step in found.tables.get("steps", pl.DataFrame()).rows(named=True):
        tally[step["sure"]] += 1
        tally[step["sure"], "right"] += step["later"] in true[step["earlier"]]
    return tally


def print_stages():
    tallies = defaultdict(Counter)
    for folder, data in studies():
        matrix = ea.infer_tree(data, bootstrap=0).matrix
        known = ea.read_lineage(LINEAGES / folder / "lineage.nwk").matched(
            data.samples["cell_type"]
        )
        matrix = matrix.select(
            matrix.samples.filter(pl.col("cell_type").is_in(known.cell_types))["sample"]
        )
        # The reprogramming series starts from cells that were not sampled.
        if known.names[0] is None:
            known = known.matched(name for name in known.cell_types if "ref" not in name)
            matrix = matrix.select(
                matrix.samples.filter(pl.col("cell_type").is_in(known.cell_types))["sample"]
            )
        for form, each in forms(matrix, SEEDS):
            tallies[form].update(scored(series_of(each, known.names[0]), known))
    print(
        "| Data | Stages in order | Tips made ancestors | Sure steps right | Unsure steps right |"
    )
    print("|---|--:|--:|--:|--:|")
    pairs = [
        ("ordered", "stages"),
        ("lifted tips", "tips"),
        *(((s, "right"), s) for s in (True, False)),
    ]
    for form, tally in tallies.items():
        cells = (f"{tally[part]} of {tally[whole]}" for part, whole in pairs)
        print(f"| {form} | {' | '.join(cells)} |")


def random_parts():
    """Four to eight parts of one library's reads or one type's cells, of up to eightfold sizes."""
    random = np.random.default_rng(SEEDS[0])
    for name in ("brain", "erythroid_counts", "stimulated_t_cells", "time_course_duplicates"):
        counts = counts_in(LINEAGES / name / "counts.tsv.gz")
        for reads in counts.to_numpy()[-6:]:
            sizes = random.permutation(
                np.geomspace(1, random.choice([1, 3, 8]), random.integers(4, 9))
            )
            parts = random.multinomial(reads.astype(int), sizes / sizes.sum())
            yield ea.read_counts(counts.regions.hstack(pl.DataFrame(parts))).to_matrix()
    cells = pl.read_csv(CELLS / "cells.tsv", separator="\t")
    for own in cells.partition_by("cell_type"):
        fifths = own.with_columns(part=random.permutation(own.height) % 5)
        yield ea.read_counts(CELLS, cells=fifths, group_by="part").to_matrix()


def print_nulls():
    studied, ordered = Counter(), Counter()
    for seed, matrix in enumerate(random_parts(), SEEDS[0]):
        for form, each in forms(matrix, [seed]):
            studied[form] += 1
            ordered[form] += "steps" in series_of(each, each.samples["cell_type"][0]).tables
    print("| Random parts of one cell type | Studies with a series |\n|---|--:|")
    for form, count in studied.items():
        print(f"| {form} | {ordered[form]} of {count} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["stages", "nulls"]:
        {"stages": print_stages, "nulls": print_nulls}[part]()
