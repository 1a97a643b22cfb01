"""Changes on real data with a known answer, and on nulls made from it.

Usage: ancestors_real.py [recalls|twins|reversed|constants|calls]. `recalls` needs R with edgeR.
"""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import polars as pl

import epiarbor as ea
from epiarbor.data.matrix import as_runs, pack_row
from epiarbor.phylo.changes import libraries, model, neighbours, noise, readings, sharing
from harness import DATA

LINEAGES = DATA / "lineages"
PLACE = ["chrom", "start", "end"]
CUT = ["erythroid_counts", "stimulated_t_cells", "brain", "mouse_blood"]
PLAIN = ["fly_embryo", "macrophage_series"]
# Each with the studies of `print_constants` that it bears on.
CONSTANTS = [
    (libraries, "_FITTED_REGIONS", [0, 1, 2, 3]),
    (model, "_COMPONENT_RATIO", [0, 1, 2, 3]),
    (readings, "_REPEAT_SIZE", [0, 1]),
    (sharing, "_MOST_CORRECTION", [0, 1]),
    (sharing, "_LEFT_OF_NOISE", [0, 1]),
    (noise, "_BANDWIDTH", [0]),
    (noise, "_END_SHARE", [1]),
    (neighbours, "_USUAL_NOISE", [1, 2]),
    (neighbours, "_CALL_NOISE", [3]),
]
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
    if folder == "single_cell_forebrain":
        return ea.read_counts(path / "cells.h5ad", group_by="cell_type").to_matrix()
    if folder == "macrophage_series":
        return ea.read_counts(path / "H3K27ac.calls.tsv.gz").to_matrix()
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


def tree_of(matrix):
    return ea.infer_tree(matrix, bootstrap=0)


def lineage_of(name):
    return LINEAGES / name / "lineage.nwk"


def lists_of(result):
    """By node and direction, the set of regions."""
    changes, keys = result.tables["changes"], result.regions.columns
    parts = changes.partition_by("node", "direction", as_dict=True)
    return {key: set(part.select(keys).rows()) for key, part in parts.items()}


def ancestors_of(matrix, root):
    return ea.infer_ancestors(tree_of(matrix), root)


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
    tree = tree_of(apart(matrix))
    nodes = ea.infer_ancestors(tree, lineage=lineage).tables["nodes"][1:]
    changes, is_twin = nodes["gained"] + nodes["lost"], nodes["kind"] == "leaf"
    return changes.filter(is_twin).mean() / changes.filter(~is_twin).mean()


def with_halves_apart(matrix):
    return replace(matrix, samples=matrix.samples.drop("half", strict=False))


def replicate_pairs(matrix):
    groups = matrix.samples.group_by("cell_type", maintain_order=True).agg("sample")
    return [names[:2] for names in groups["sample"].to_list() if len(names) > 1]


def recalls():
    encode, brain, mouse = map(matrix_of, ("encode", "brain", "mouse_blood"))
    # EryA seems to hold B cells, so B would have few regions to itself.
    mouse = mouse.select(name for name in mouse.names if name != "EryA")
    private, by_edger = strong_private(encode), fourfold_in_edger()
    for title, matrix, root, wanted in [
        ("ENCODE, strong private regions", encode, "Blood", private),
        ("The same without replicates", first_replicates(encode), "Blood", private),
        ("The same without strengths", as_calls(encode), "Blood", private),
        ("Brain, fourfold by edgeR", brain, "neural", by_edger),
        ("The same without replicates", first_replicates(brain), "neural", by_edger),
        ("Mouse blood, fourfold", mouse, "HSC", fourfold(mouse, ["B", "MEP", "NK"])),
    ]:
        shares = shares_gained(ancestors_of(matrix, root), matrix.regions, wanted)
        yield title, ", ".join(f"{name} {share:.0%}" for name, share in shares.items())


def nulls():
    for title, name in [
        ("ENCODE", "encode"),
        ("Brain", "brain"),
        ("Erythroid summits, other donors", "erythroid_summits"),
        ("Single cells, halves", "single_cell_blood"),
        ("Immune atlas, 0 and 1", "immune_atlas"),
    ]:
        matrix = with_halves_apart(matrix_of(name))
        yield f"{title}: replicates as cell types", twins_share(matrix, replicate_pairs(matrix))
    names = matrix_of("brain").names
    triplets = [names[first : first + 3] for first in range(0, len(names), 3)]
    yield "Brain, all three replicates", twins_share(matrix_of("brain"), triplets)
    calls = as_calls(matrix_of("encode"))
    yield "ENCODE without strengths", twins_share(calls, replicate_pairs(calls))
    lists = as_peak_lists(matrix_of("brain"))
    yield "Brain as peak lists of unequal depth", twins_share(lists, replicate_pairs(lists))
    counts = ea.read_counts(LINEAGES / "brain" / "counts.tsv.gz")
    counts = counts.select(counts.names[::3])
    pairs = [(name, f"{name}_copy") for name in counts.names]
    yield "Brain: shallow, noisy copies", twins_share(with_noisy_copies(counts).to_matrix(), pairs)


def print_recalls():
    print("| A leaf's gains include | Share |\n|---|---|")
    for title, shares in recalls():
        print(f"| {title} | {shares} |", flush=True)


def print_twins():
    print("| Twins | Changes, as a share of real branches' (target 2%) |\n|---|--:|")
    for title, share in nulls():
        print(f"| {title} | {share:.1%} |", flush=True)


def print_reversed():
    print("| Branch | Gains, losses | Reversed | Swapped (target 90%) |\n|---|--:|--:|--:|")
    for name, start, end in [
        ("single_cell_forebrain", "OC", "AC"),
        ("stimulated_t_cells", "TCD8naive_U", "TCD8EM_U"),
        ("erythroid_summits", "P6", "P7"),
        ("fly_embryo", "dmel24", "dmel68"),
    ]:
        tree = tree_of(matrix_of(name))
        there, back = (
            lists_of(ea.infer_ancestors(tree, lineage=f"({child}){parent};"))
            for parent, child in ((start, end), (end, start))
        )
        first = [there.get((end, way), set()) for way in ("gained", "lost")]
        second = [back.get((start, way), set()) for way in ("lost", "gained")]
        both = sum(len(a & b) for a, b in zip(first, second, strict=True))
        either = sum(len(a | b) for a, b in zip(first, second, strict=True))
        counts = f"{len(first[0])}, {len(first[1])} | {len(second[1])}, {len(second[0])}"
        print(f"| {name}, {start} to {end} | {counts} | {both / max(either, 1):.1%} |", flush=True)


def print_constants():
    """The share of the listed changes that stay: in all, and in the worst list of 200 or more."""
    studies = ["stimulated_t_cells", "erythroid_counts", "erythroid_summits", "fly_embryo"]
    trees = {name: tree_of(matrix_of(name)) for name in studies}

    def lists(name):
        return lists_of(ea.infer_ancestors(trees[name], lineage=lineage_of(name)))

    usual = {name: lists(name) for name in studies}
    print(f"| Halved or doubled | {' | '.join(studies)} |\n|---|{'--:|' * len(studies)}")
    for module, constant, used_by in CONSTANTS:
        cells = dict.fromkeys(studies, "")
        for name in (studies[index] for index in used_by):
            overall, worst = [], []
            for factor in (0.5, 2):
                value = getattr(module, constant)
                with mock.patch.object(module, constant, type(value)(value * factor)):
                    other = lists(name)
                own = usual[name]
                kept = {key: len(own[key] & other.get(key, set())) for key in own}
                overall.append(sum(kept.values()) / sum(map(len, own.values())))
                worst += [kept[key] / len(own[key]) for key in own if len(own[key]) >= 200]
            cells[name] = f"{min(overall):.0%} ({min(worst):.0%})"
        print(f"| {constant} | {' | '.join(cells.values())} |", flush=True)


def print_calls():
    print("| Plain peaks | Branches with changes | Changes | Other way in the uncut counts |")
    print("|---|--:|--:|--:|")
    for name in CUT + PLAIN:
        whole = matrix_of(name)
        calls = as_calls(as_peak_lists(whole)) if name in CUT else whole
        result = ea.infer_ancestors(tree_of(calls), lineage=lineage_of(name))
        changes, nodes = result.tables["changes"], result.tables["nodes"]
        wrong = f"{share_reversed(result, whole):.1%}" if name in CUT else ""
        listing = f"{changes['node'].n_unique()} of {nodes.height - 1}"
        print(f"| {name} | {listing} | {changes.height:,} | {wrong} |", flush=True)


def share_reversed(result, counts):
    """By counts per million, of the cell type at each end or else of those on each side."""
    scaled = counts.values.array / counts.values.array.mean(axis=1, keepdims=True)
    types = counts.samples["cell_type"].to_numpy()
    nodes = {row["node"]: row for row in result.tables["nodes"].iter_rows(named=True)}
    members = {name: set(row["members"].split(", ")) for name, row in nodes.items()}
    regions = counts.regions.cast({"chrom": pl.String}).with_row_index()
    wrong = 0
    for (node,), rows in result.tables["changes"].join(regions, PLACE).group_by("node"):
        parent = nodes[node]["parent"]
        after = {node} if node in types else members[node]
        before = {parent} if parent in types else members[parent] - members[node]
        end, start = (scaled[np.isin(types, list(s))][:, rows["index"]] for s in (after, before))
        wrong += ((end.mean(axis=0) - start.mean(axis=0)) * rows["effect"].to_numpy() < 0).sum()
    return wrong / max(result.tables["changes"].height, 1)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["recalls", "twins", "reversed", "constants", "calls"]:
        globals()[f"print_{part}"]()
        print()
