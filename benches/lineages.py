"""How many splits of known lineages each method finds in real data, and which it calls reliable.

Also how often copies of one real library, which have no tree, get a reliable split.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

import epiarbor as ea
from epiarbor.data.levels import levels
from epiarbor.simulate.differentiation import simulate_differentiation
from harness import DATA
from simulated import noisy_copies

LINEAGES = DATA / "lineages"
METHODS = {
    "The paper's": {"depth": "raw", "chromosomes": "all"},
    "`nj`": {"method": "nj"},
    "The default": {},
}
NARROW_PEAK = ["chrom", "start", "end", "name", "score", "strand", "signal", "pvalue", "q", "peak"]
EVEN, UNEVEN = [0.5] * 8, [0.2] * 4 + [0.6] * 4
# Each copy's noise, and the share of its peaks that it keeps.
NULLS = {
    "noise": ([0.3] * 4 + [0.5] * 4, EVEN),
    "depth": ([0.3] * 8, UNEVEN),
    "both, together": ([0.5] * 4 + [0.3] * 4, UNEVEN),
    "both, crossed": ([0.3, 0.5] * 4, UNEVEN),
    "both, graded": (np.linspace(0.1, 1, 8), np.linspace(0.8, 0.15, 8)),
}


def studies():
    """Each study's name, data and folder."""
    for name in ("erythroid_summits", "t_cells", "fly_embryo"):
        yield name, ea.read_peaks(LINEAGES / name / "samples.tsv"), LINEAGES / name
    for mark in ("Sox2", "Oct4"):
        folder = LINEAGES / "reprogramming"
        yield mark, ea.read_peaks(folder / "samples.tsv", mark), folder
    for name in (
        "erythroid_counts",
        "mouse_blood",
        "brain",
        "immune_atlas",
        "time_course_duplicates",
    ):
        folder = LINEAGES / name
        groups = next(folder.glob("groups.tsv"), None)
        yield name, ea.read_counts(next(folder.glob("*.tsv.gz")), groups=groups), folder
    folder = LINEAGES / "single_cell_blood"
    cells = ea.read_counts(folder, cells=folder / "cells.tsv", group_by="cell_type")
    yield folder.name, cells, folder
    folder = LINEAGES / "single_cell_forebrain"
    yield folder.name, ea.read_counts(folder / "cells.h5ad", group_by="cell_type"), folder
    for table in sorted((LINEAGES / "macrophage_series").glob("*.tsv.gz")):
        yield table.name.removesuffix(".tsv.gz"), ea.read_counts(table), table.parent


def clustered(matrix):
    """Neighbour joining on the correlations of the most variable quarter of the regions."""
    if matrix.values is not None and matrix.values.kind == "counts":
        counts = matrix.values.array
        values = np.log1p(1e6 * counts / counts.sum(axis=1, keepdims=True))
    else:
        values = levels(matrix)
    variances = values.var(axis=0)
    distances = np.tril(1 - np.corrcoef(values[:, variances >= np.quantile(variances, 0.75)]), -1)
    tree = ea.neighbor_joining((distances + distances.T).clip(0), matrix.names)
    return [(set(side), False) for side in tree.splits()]


def splits_of(result):
    reliable = result.tables["tree"]["reliable"]
    return [
        (set(result.tree.names_in(mask)), bool(reliable[node]))
        for node, mask in result.tree.split_masks().items()
    ]


def scored(splits, samples, lineage):
    """The known splits found, those of them that are reliable, and the wrong reliable ones."""
    type_of = dict(samples.select("sample", "cell_type").rows())
    found, reliable, wrong = set(), set(), 0
    for side, is_reliable in splits:
        sides = [{type_of[name] for name in each} for each in (side, type_of.keys() - side)]
        same = {known for known in lineage.splits if known.agrees(*sides)}
        found |= same
        if is_reliable:
            reliable |= same
            wrong += lineage.verdict(*sides) == "wrong"
    return np.array([len(found), len(reliable), wrong])


def scores_of(data, lineage):
    results = [ea.infer_tree(data, **options) for options in METHODS.values()]
    trees = [clustered(results[-1].matrix), *map(splits_of, results)]
    return np.array([scored(splits, data.samples, lineage) for splits in trees])


def truth_table():
    print(f"| Data | Known splits | Correlation | {' | '.join(METHODS)} |")
    print("|---|--:|--:|" + "--:|" * len(METHODS))
    known, totals = 0, 0
    for name, data, folder in studies():
        lineage = ea.read_lineage(folder / "lineage.nwk").matched(data.samples["cell_type"])
        scores = scores_of(data, lineage)
        print_row(name, len(lineage.splits), scores)
        known, totals = known + len(lineage.splits), totals + scores
    print_row("All", known, totals)


def print_row(name, known, scores):
    cells = [str(scores[0, 0]), *(" / ".join(map(str, score)) for score in scores[1:])]
    print(f"| {name} | {known} | {' | '.join(cells)} |", flush=True)


def as_peaks(counts, seed):
    """Peak lists of unequal depth: the strongest regions of each sample's thinned reads."""
    rng, peaks = np.random.default_rng(seed), {}
    for name, reads in zip(counts.names, counts.to_numpy(), strict=True):
        depth = 3 ** -rng.random()
        score = rng.binomial(reads.astype(int), depth) + rng.random(len(reads))
        peaks[name] = counts.regions.with_columns(score=score).top_k(int(1e5 * depth), by="score")
    return peaks


def blood_table(seeds=range(1000, 1005)):
    """Blood without replicates, as the peak files that a caller might have made of it."""
    folder = LINEAGES / "mouse_blood"
    counts = ea.read_counts(folder / "counts.tsv.gz")
    lineage = ea.read_lineage(folder / "lineage.nwk")
    scores = sum(scores_of(ea.read_peaks(as_peaks(counts, seed)), lineage) for seed in seeds)
    print_row("mouse_blood as peaks", len(seeds) * len(lineage.splits), scores)


def matrix_of(data):
    if isinstance(data, ea.Peaks):
        return ea.overlap_matrix(data.on_chromosomes("autosomes"))
    return ea.infer_tree(data, bootstrap=0).matrix


def as_calls(matrix, seed=0):
    """The matrix without strengths. Counts are thinned by up to three, and the strongest called."""
    calls = matrix.to_numpy()
    if matrix.values is not None and matrix.values.kind == "counts":
        rng = np.random.default_rng(seed)
        for row, reads in zip(calls, matrix.values.array, strict=True):
            depth = 3 ** -rng.random()
            score = rng.binomial(reads.astype(int), depth) + rng.random(len(reads))
            row[:] = score > np.quantile(score, 1 - 0.45 * depth)
    return replace(ea.PeakMatrix.from_numpy(calls, matrix.names), samples=matrix.samples)


def calls_table(seeds=range(1000, 1004)):
    """Every study without its strengths, and simulated ones whose cell types differ little."""
    known, totals = 0, 0
    for _, data, folder in studies():
        matrix = matrix_of(data)
        lineage = ea.read_lineage(folder / "lineage.nwk").matched(data.samples["cell_type"])
        is_counted = matrix.values is not None and matrix.values.kind == "counts"
        for seed in seeds if is_counted else seeds[:1]:
            known += len(lineage.splits)
            totals += scores_of(as_calls(matrix, seed), lineage)
    print_row("All without strengths", known, totals)
    known, totals = 0, 0
    for generator, seed in product(("markov", "programs"), seeds):
        simulated = simulate_differentiation(replicates=1, generator=generator, seed=seed)
        lineage = ea.read_lineage(simulated.tree.to_newick())
        known += len(lineage.splits)
        totals += scores_of(as_calls(simulated.matrix()), lineage)
    print_row("Simulated, without strengths", known, totals)


def small_studies(data, seeds):
    """Five to ten of a study's cell types, each with one library."""
    matrix = matrix_of(data)
    for seed in seeds:
        shuffled = matrix.samples.sample(fraction=1, shuffle=True, seed=seed)
        libraries = shuffled.unique("cell_type", keep="first", maintain_order=True)["sample"]
        yield matrix.select(libraries.head(np.random.default_rng(seed).integers(5, 11)).sort())


def small_table(seeds=range(1000, 1005)):
    """The draws are not those on which the method was designed, but the libraries are."""
    known, totals = 0, 0
    for _, data, folder in studies():
        if data.samples["cell_type"].n_unique() < 7:
            continue
        for matrix in small_studies(data, seeds):
            lineage = ea.read_lineage(folder / "lineage.nwk").matched(matrix.samples["cell_type"])
            known, totals = known + len(lineage.splits), totals + scores_of(matrix, lineage)
    print_row("Small studies without replicates", known, totals)


def null_table(seeds=range(1000, 1010)):
    """The seeds are not those with which the test's margin was chosen."""
    files = ("H3K4me3/E071-H3K4me3", "H3K27me3/E075-H3K27me3")
    libraries = [
        pl.read_csv(
            DATA / "peaks" / "roadmap" / f"{name}.narrowPeak.gz",
            separator="\t",
            has_header=False,
            new_columns=NARROW_PEAK,
        ).select("chrom", "start", "end", "pvalue")
        for name in files
    ]
    print("| Copies differ in | Studies | With a split at 95 or more | With a reliable split "
          "| The same without strengths |")  # fmt: skip
    print("|---|--:|--:|--:|--:|")
    for name, (noise, kept) in NULLS.items():
        counts = np.zeros(3, int)
        for seed in seeds:
            for library in libraries:
                copies = noisy_copies(library, noise, kept, seed)
                bare = {copy: peaks.drop("pvalue") for copy, peaks in copies.items()}
                ranked, plain = (ea.infer_tree(each).tables["tree"] for each in (copies, bare))
                is_supported = (ranked["support"] >= 95).any()
                counts += [is_supported, ranked["reliable"].any(), plain["reliable"].any()]
        print(f"| {name} | {2 * len(seeds)} | {' | '.join(map(str, counts))} |", flush=True)


if __name__ == "__main__":
    tables = {
        "truth": truth_table,
        "blood": blood_table,
        "small": small_table,
        "calls": calls_table,
        "nulls": null_table,
    }
    for table in sys.argv[1:] or tables:
        tables[table]()
