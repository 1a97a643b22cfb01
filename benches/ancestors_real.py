"""Changes and lifting on real data with a known answer, and on nulls made from it.

Usage: ancestors_real.py [changes|lifting]. The comparison on `brain` needs R with edgeR.
"""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import epiarbor as ea
from epiarbor.data.matrix import as_runs, pack_row
from harness import DATA

LINEAGES = DATA / "lineages"
PLACE = ["chrom", "start", "end"]
FOURFOLD_IN_EDGER = """
suppressMessages(library(edgeR))
counts <- read.delim(commandArgs(TRUE))[, -(1:4)]
type <- factor(sub("_.*", "", names(counts)))
design <- model.matrix(~0 + type)
fit <- glmFit(estimateGLMCommonDisp(calcNormFactors(DGEList(counts)), design), design)
higher <- matrix(TRUE, nrow(counts), 4, dimnames = list(NULL, levels(type)))
for (i in 1:3) for (j in (i + 1):4) {
    test <- glmLRT(fit, contrast = (1:4 == i) - (1:4 == j))$table
    sure <- p.adjust(test$PValue, "BH") < 0.05
    higher[, i] <- higher[, i] & sure & test$logFC >= 2
    higher[, j] <- higher[, j] & sure & test$logFC <= -2
}
write.csv(higher, row.names = FALSE)
"""


@cache
def matrix_of(name):
    folder, _, mark = name.partition(" ")
    path = LINEAGES / folder
    if folder == "single_cell_blood":
        return ea.read_counts(path, cells=path / "cells.tsv", group_by="cell_type").to_matrix()
    for table in path.glob("*.tsv.gz"):
        groups = next(path.glob("groups.tsv"), None)
        return ea.read_counts(table, groups=groups).to_matrix()
    path = {"encode": "peaks/encode_h3k4me3_replicates", "roadmap": "peaks/roadmap"}.get(
        folder, path
    )
    return ea.overlap_matrix(ea.read_peaks(DATA / path / "samples.tsv", mark or None)).ranked()


def first_replicates(matrix):
    return matrix.select(matrix.samples.unique("cell_type", maintain_order=True)["sample"])


def apart(matrix):
    """Each library as a cell type of its own."""
    return replace(matrix, samples=matrix.samples.with_columns(cell_type="sample"))


def as_peak_lists(matrix, seed=0):
    """Only the ranks of each library's strongest regions, to depths that differ up to threefold."""
    shares = np.random.default_rng(seed).uniform(1 / 3, 1, len(matrix.names))
    depths = (shares * matrix.counts).astype(int)
    bits = np.array([pack_row(matrix.row(row, depth)) for row, depth in enumerate(depths)])
    runs = as_runs(ranked[:depth] for ranked, depth in zip(matrix.ranking, depths, strict=True))
    return replace(matrix, bits=bits, ranked_by=runs, values=None)


def as_calls(matrix):
    return replace(matrix, ranked_by=None, values=None)


def with_noisy_copies(counts, seed=0):
    """Each library beside a copy with a fifth of its reads, a tenth of them moved at random."""
    random, values = np.random.default_rng(seed), counts.to_numpy()
    thinned = random.binomial(values.astype(int), 0.18)
    copies = thinned + random.poisson(0.02 * values.mean(axis=1, keepdims=True), values.shape)
    names = [*counts.names, *(f"{name}_copy" for name in counts.names)]
    columns = pl.DataFrame(np.vstack([values, copies]), names, orient="col")
    return ea.read_counts(counts.regions.hstack(columns))


def ancestors_of(matrix, root):
    return ea.infer_ancestors(ea.infer_tree(matrix, bootstrap=0), root)


def shares_gained(result, regions, wanted):
    """By cell type, the share of its wanted regions that are among its gains."""
    shares = {}
    for name, is_wanted in wanted.items():
        rows = regions.filter(is_wanted).cast({"chrom": pl.String})
        found = rows.join(result.changes(name, "gained"), PLACE, how="semi")
        shares[name] = found.height / rows.height
    return shares


def strong_private(matrix, depth=25_000):
    """By cell type, the regions among the strongest of all its libraries, and in no other."""
    strong = np.array([matrix.row(row, depth) for row in range(len(matrix.names))])
    present, types = matrix.to_numpy(), matrix.samples["cell_type"].to_numpy()
    return {
        name: strong[types == name].all(axis=0) & ~present[types != name].any(axis=0)
        for name in sorted(set(types))
    }


def fourfold(matrix, names):
    """For counts without replicates, the regions of twice the mean and four times any other's."""
    scaled = matrix.values.array / matrix.values.array.mean(axis=1, keepdims=True)
    rows = {name: matrix.names.index(name) for name in names}
    return {
        name: scaled[row] > np.maximum(2, 4 * np.delete(scaled, row, axis=0).max(axis=0))
        for name, row in rows.items()
    }


@cache
def fourfold_in_edger():
    table = LINEAGES / "brain" / "counts.tsv.gz"
    output = subprocess.check_output(["Rscript", "-e", FOURFOLD_IN_EDGER, table])
    regions = pl.read_csv(table, separator="\t").select(chrom="Chr", start="Start", end="End")
    # The table counts bases from 1, so its ends alone are the same as ours.
    ours = matrix_of("brain").regions.cast({"chrom": pl.String})
    higher = ours.join(regions.hstack(pl.read_csv(output)), ["chrom", "end"], maintain_order="left")
    return {name: higher[name].to_numpy() for name in ("astrocyte", "microglia", "neuron", "oligo")}


def twins_share(matrix, pairs):
    """The changes on the branches of twins, as a share of those on the branches to their pairs."""
    lineage = f"({','.join('(' + ','.join(pair) + ')' for pair in pairs)});"
    tree = ea.infer_tree(apart(matrix), bootstrap=0)
    nodes = ea.infer_ancestors(tree, lineage=lineage).tables["nodes"][1:]
    changes, is_twin = nodes["gained"] + nodes["lost"], nodes["kind"] == "leaf"
    return changes.filter(is_twin).mean() / changes.filter(~is_twin).mean()


def replicate_pairs(matrix):
    groups = matrix.samples.group_by("cell_type", maintain_order=True).agg("sample")
    return [names[:2] for names in groups["sample"].to_list() if len(names) > 1]


def recalls():
    encode, brain, mouse = map(matrix_of, ("encode", "brain", "mouse_blood"))
    # EryA seems to hold B cells, so B would have few regions to itself.
    mouse = mouse.select(name for name in mouse.names if name != "EryA")
    private, by_edger = strong_private(encode), fourfold_in_edger()
    for title, matrix, root, wanted, target in [
        ("ENCODE, strong private regions", encode, "Blood", private, 0.9),
        ("The same without replicates", first_replicates(encode), "Blood", private, 0.9),
        ("The same without strengths", as_calls(encode), "Blood", private, None),
        ("Brain, fourfold by edgeR", brain, "neural", by_edger, 0.8),
        ("The same without replicates", first_replicates(brain), "neural", by_edger, None),
        ("Mouse blood, fourfold", mouse, "HSC", fourfold(mouse, ["B", "MEP", "NK"]), 0.9),
    ]:
        shares = shares_gained(ancestors_of(matrix, root), matrix.regions, wanted)
        yield title, ", ".join(f"{name} {share:.0%}" for name, share in shares.items()), target


def nulls():
    for title, name in [
        ("ENCODE", "encode"),
        ("Brain", "brain"),
        ("Erythroid summits, other donors", "erythroid_summits"),
        ("Single cells, halves", "single_cell_blood"),
        ("Immune atlas, 0 and 1", "immune_atlas"),
    ]:
        matrix = matrix_of(name)
        yield f"{title}: replicates as cell types", twins_share(matrix, replicate_pairs(matrix))
    calls = as_calls(matrix_of("encode"))
    yield "ENCODE without strengths", twins_share(calls, replicate_pairs(calls))
    lists = as_peak_lists(matrix_of("brain"))
    yield "Brain as peak lists of unequal depth", twins_share(lists, replicate_pairs(lists))
    counts = ea.read_counts(LINEAGES / "brain" / "counts.tsv.gz")
    counts = counts.select(counts.names[::3])
    pairs = [(name, f"{name}_copy") for name in counts.names]
    yield "Brain: shallow, noisy copies", twins_share(with_noisy_copies(counts).to_matrix(), pairs)


def print_changes():
    print("| A leaf's gains include | Share | Target |\n|---|---|--:|")
    for title, shares, target in recalls():
        print(f"| {title} | {shares} | {'' if target is None else f'{target:.0%}'} |", flush=True)
    print("\n| Twins | Changes, as a share of real branches' (target 5%) |\n|---|--:|")
    for title, share in nulls():
        print(f"| {title} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["changes", "lifting"]:
        {"changes": print_changes, "lifting": print_lifting}[part]()
        print()
