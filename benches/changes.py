"""Changes beside edgeR and limma: whether they hold in held-out libraries, and the time.

Usage: changes.py, for the held-out test. `run.py changes` gives the times. Both need R with edgeR.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

import epiarbor as ea
from harness import DATA, Row, run_process

PLACE = ["chrom", "start", "end"]
BRAIN, T_CELLS = DATA / "lineages/brain", DATA / "lineages/stimulated_t_cells"
# Every node is sampled, so that each branch is a contrast that the peers can test.
BRAIN_STAR = "(astrocyte,neuron,oligo)microglia;"
PEERS = """
suppressMessages(library(edgeR))
arguments <- commandArgs(TRUE)
read <- function(name) read.delim(file.path(arguments[1], name), check.names = FALSE)
samples <- read("samples.tsv")
type <- factor(samples$cell_type)
design <- if (is.null(samples$donor)) model.matrix(~0 + type) else {
    model.matrix(~0 + type + factor(samples$donor))
}
counts <- calcNormFactors(DGEList(read("counts.tsv")))
branches <- read("branches.tsv")
column <- function(name) colnames(design) == paste0("type", name)
contrasts <- Map(function(a, b) column(a) - column(b), branches$node, branches$parent)
if (arguments[2] == "edgeR") {
    fit <- glmQLFit(estimateDisp(counts, design), design)
    test <- function(contrast) glmQLFTest(fit, contrast = contrast)$table[c("logFC", "PValue")]
} else if (arguments[2] == "limma") {
    fit <- lmFit(voom(counts, design), design)
    test <- function(contrast) {
        tested <- eBayes(contrasts.fit(fit, contrast))
        data.frame(logFC = tested$coefficients[, 1], PValue = tested$p.value[, 1])
    }
} else {
    fit <- glmFit(counts, design, dispersion = 0.1)
    test <- function(contrast) data.frame(logFC = drop(fit$coefficients %*% contrast), PValue = 1)
}
tables <- lapply(contrasts, function(contrast) {
    transform(test(contrast), FDR = p.adjust(PValue, "BH"))
})
write.csv(do.call(rbind, unname(tables)), file.path(arguments[1], "out.csv"), row.names = FALSE)
"""


def branches_of(lineage):
    lineage = ea.read_lineage(lineage)
    parents = [lineage.names[parent] for parent in lineage.parents[1:]]
    return pl.DataFrame({"node": lineage.names[1:], "parent": parents})


def peer_command(folder, counts, branches, method):
    samples = counts.samples.select("cell_type", pl.selectors.matches("^donor$"))
    if "donor" in samples and samples["donor"].n_unique() == 1:
        samples = samples.drop("donor")
    tables = {"samples": samples, "counts": counts.to_polars().select(counts.names)}
    for name, table in (tables | {"branches": branches}).items():
        table.write_csv(Path(folder) / f"{name}.tsv", separator="\t")
    (Path(folder) / "peers.R").write_text(PEERS)
    return ["Rscript", Path(folder) / "peers.R", folder, method]


def by_peer(counts, branches, method):
    """By branch and region: the fold change, the order of merit, and what is listed."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(peer_command(folder, counts, branches, method), check=True)
        table = pl.read_csv(Path(folder) / "out.csv", infer_schema_length=None)
    effects, p_values, fdrs = table.to_numpy().T.reshape(3, branches.height, -1)
    return effects, -p_values, fdrs <= 0.05


def by_us(counts, lineage, branches):
    result = ea.infer_ancestors(ea.infer_tree(counts, bootstrap=0), lineage=lineage)
    listed = result.tables["changes"].select("node", *PLACE, is_listed=True)
    regions = counts.regions.cast({"chrom": pl.String})
    table = branches.join(regions, how="cross", maintain_order="left_right")
    for other in (result.effects, listed):
        other = other.cast({"node": pl.String, "chrom": pl.String})
        table = table.join(other, ["node", *PLACE], how="left", maintain_order="left")
    numbers = table.select("effect", "probability", "is_listed").fill_null(0).to_numpy()
    effects, probabilities, is_listed = np.nan_to_num(numbers).T.reshape(3, branches.height, -1)
    return effects, probabilities + 1e-6 * np.abs(effects), is_listed > 0


def log_cpm_changes(counts, branches):
    """The neutral judge: plain differences of mean log counts per million."""
    values, types = counts.to_numpy(), counts.samples["cell_type"].to_numpy()
    logs = np.log2(values / values.mean(axis=1, keepdims=True) + 0.05)
    return np.array(
        [logs[types == a].mean(0) - logs[types == b].mean(0) for a, b in branches.rows()]
    )


def held_out(counts, lineage, column, labels):
    """Fits each pair of donors or replicates, and looks its changes up in the others."""
    branches, tally = branches_of(lineage), Counter()

    def part(chosen):
        return counts.select(counts.samples.filter(pl.col(column).is_in(chosen))["sample"])

    for pair in combinations(labels, 2):
        fitted, rest = part(pair), part([label for label in labels if label not in pair])
        judges = by_peer(rest, branches, "fold changes")[0], log_cpm_changes(rest, branches)
        found = {method: by_peer(fitted, branches, method) for method in ("edgeR", "limma")}
        found["epiarbor"] = by_us(fitted, lineage, branches)
        lengths = found["edgeR"][2].sum(axis=1, keepdims=True)
        for method, (effects, merits, is_listed) in found.items():
            is_top = np.argsort(-merits, axis=1).argsort(axis=1) < lengths
            for kind, chosen in (("default", is_listed), ("equal", is_top)):
                tally[method, kind] += chosen.sum()
                for judge, changes in enumerate(judges):
                    tally[method, kind, judge] += (effects * changes < 0)[chosen].sum()
    return tally


def counts_of(folder):
    return ea.read_counts(folder / "counts.tsv.gz", groups=folder / "groups.tsv")


def print_held_out():
    brain = counts_of(BRAIN)
    brain = brain.where(np.arange(brain.shape[1]) % 16 == 0)
    print("| Study | Method | Listed | Other way | At edgeR's lengths |\n|---|---|--:|--:|--:|")
    for title, *study in [
        ("T cells", counts_of(T_CELLS), T_CELLS / "lineage.nwk", "donor", "1001 1002 1003 1004"),
        ("Brain", brain, BRAIN_STAR, "replicate", "1 2 3"),
    ]:
        tally = held_out(*study[:-1], study[-1].split())
        for method in ("epiarbor", "edgeR", "limma"):
            shares = [
                ", ".join(f"{tally[method, kind, j] / tally[method, kind]:.2%}" for j in (0, 1))
                for kind in ("default", "equal")
            ]
            print(f"| {title} | {method} | {tally[method, 'default']:,} | {' | '.join(shares)} |")


def rows():
    counts = counts_of(BRAIN)
    with tempfile.TemporaryDirectory() as folder:
        tree = ea.infer_tree(counts, bootstrap=0).write(Path(folder) / "tree", report=False)
        command = [sys.executable, "-m", "epiarbor", "ancestors", tree, "--root", "microglia"]
        ours = run_process([*command, "-o", f"{folder}/out", "--no-report", "--overwrite"], 3)[0]
        for method, target in (("edgeR", 30), ("limma", 2)):
            peer = run_process(peer_command(folder, counts, branches_of(BRAIN_STAR), method))[0]
            yield Row("Changes of 162,018 regions in 12 libraries", ours, method, peer, target)


if __name__ == "__main__":
    print_held_out()
