"""Fragments, an .h5ad file and a count table, against the tools that users have for them.

The cells are simulated. Times are CPU seconds of the work alone, in a process of its own; the
whole pipeline is timed from start to end. SnapATAC2 is timed if it is installed. Peers
that cannot share this environment may be in the folder that PEERS names.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
from isal import igzip

from harness import Row, print_table, run_process

PEAKS, GROUPS = 200_000, 20
FRAGMENTS, FRAGMENT_CELLS = 10_000_000, 10_000
CELLS, READS_PER_CELL = 50_000, 1_000
PEERS = f"import sys; sys.path.insert(0, {os.environ.get('PEERS', '')!r})\n"

OURS = "import epiarbor as ea; ea.read_counts, ea.infer_tree"
OUR_FRAGMENTS = """
counts = ea.read_counts("{file}", cells="cells.tsv", group_by="type", regions="peaks.bed")
answer = counts.to_numpy().sum(dtype=float)
"""
SCRIPT_FRAGMENTS = """
cells = pl.read_csv("cells.tsv", separator="\\t")
peaks = pl.read_csv("peaks.bed", separator="\\t", has_header=False)
chromosomes, barcodes = pl.Enum(peaks[:, 0].unique(maintain_order=True)), pl.Enum(cells["barcode"])
types, group_of = np.unique(cells["type"].to_numpy(), return_inverse=True)
offsets = peaks[:, 0].cast(chromosomes).to_physical().to_numpy().astype(np.int64) << 32
starts, ends = offsets + peaks[:, 1].to_numpy(), offsets + peaks[:, 2].to_numpy()
rows = pl.read_csv("fragments.tsv.gz", separator="\\t", has_header=False, columns=[0, 1, 2, 3])
offsets = rows[:, 0].cast(chromosomes).to_physical().to_numpy().astype(np.int64) << 32
groups = group_of[rows[:, 3].cast(barcodes).to_physical().to_numpy()]
counts = np.zeros(len(types) * len(starts), np.int64)
for bases in (offsets + rows[:, 1].to_numpy(), offsets + rows[:, 2].to_numpy() - 1):
    peak = np.searchsorted(starts, bases, "right") - 1
    inside = (peak >= 0) & (bases < ends[peak])
    counts += np.bincount(groups[inside] * len(starts) + peak[inside], minlength=len(counts))
answer = counts.sum()
"""
SNAP_FRAGMENTS = """
sizes = {f"chr{number}": 200_000_000 for number in range(1, 21)}
cells = snap.pp.import_fragments(
    "fragments.tsv.gz", sizes, sorted_by_barcode=False, min_num_fragments=0
)
peaks = snap.pp.make_peak_matrix(cells, peak_file="peaks.bed", counting_strategy="insertion")
types = dict(line.split() for line in open("cells.tsv"))
answer = snap.tl.aggregate_X(peaks, [types[name] for name in peaks.obs_names]).X.sum()
"""
OUR_H5AD = 'answer = ea.read_counts("cells.h5ad", group_by="type").to_numpy().sum(dtype=float)'
SCANPY_SUMS = 'sums = sc.get.aggregate(sc.read_h5ad("cells.h5ad"), "type", "sum")\n'
SCANPY_H5AD = SCANPY_SUMS + 'answer = sums.layers["sum"].sum(dtype=float)'
OUR_TREE = 'answer = len(ea.infer_tree("counts.tsv", bootstrap=1000).tree.names)'
OUR_PIPELINE = """
import epiarbor as ea
ea.infer_tree("cells.h5ad", group_by="type").plot("tree").savefig("ours.png", dpi=150)
"""
CLUSTERING_IMPORTS = """
import numpy as np
from collections import Counter
from scipy.cluster.hierarchy import dendrogram, linkage, to_tree
"""
# It resamples blocks as epiarbor does, from each block's cross-products: far quicker than pvclust.
CLUSTERING = """
logged = np.log1p(1e6 * counts / counts.sum(axis=1, keepdims=True))
logged -= logged.mean(axis=1, keepdims=True)
blocks = np.stack([block @ block.T for block in np.array_split(logged, 200, axis=1)])

def clustered(weights):
    products = np.tensordot(weights, blocks, 1)
    distances = 1 - products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    links = linkage(distances[np.triu_indices(len(distances), 1)], "average")
    return links, [frozenset(node.pre_order()) for node in to_tree(links, True)[1][len(logged):]]

draws = np.random.default_rng(0).multinomial(200, np.full(200, 1 / 200), 1000)
supports = Counter(clade for weights in draws for clade in clustered(weights)[1])
links, clades = clustered(np.ones(200))
"""
CHEAPER = "the peer clusters correlations and tests no split, which is a cheaper method than ours"
PEER_TREE = f"""
counts = pl.read_csv("counts.tsv", separator="\\t")[:, 3:].to_numpy().T
{CLUSTERING}
answer = len(counts)
"""
PEER_PIPELINE = f"""
import scanpy as sc, matplotlib.pyplot as plt
{CLUSTERING_IMPORTS}
{SCANPY_SUMS}
counts = sums.layers["sum"]
{CLUSTERING}
drawn = dendrogram(links, labels=list(sums.obs_names))
for x, y in zip(drawn["icoord"], drawn["dcoord"]):
    plt.text(x[1], y[1], supports[clades[links[:, 2].searchsorted(y[1])]] // 10)
plt.savefig("peer.png", dpi=150)
"""
WRITE_H5AD = """
import anndata, numpy as np, pandas as pd, scipy.sparse
stored = np.load("cells.npz")
matrix = scipy.sparse.csr_matrix((stored["data"], stored["indices"], stored["indptr"]))
with pd.option_context("future.infer_string", False):
    obs = pd.DataFrame({"type": pd.Categorical(stored["types"].tolist())})
    obs.index = [f"cell{number}" for number in range(len(obs))]
    var = pd.DataFrame(index=stored["peaks"].tolist())
    anndata.AnnData(matrix, obs=obs, var=var).write_h5ad("cells.h5ad")
"""


def peaks():
    number = np.arange(PEAKS)
    start = number % 10_000 * 15_000 + 5_000
    chrom = pl.Series([f"chr{each}" for each in range(1, 21)]).gather(number // 10_000)
    return pl.DataFrame({"chrom": chrom, "start": start, "end": start + 500})


def rates(rng):
    """Groups by peaks. Each group's log rates drift from those of an earlier group."""
    logs = [rng.normal(0, 1, PEAKS)]
    for group in range(1, GROUPS):
        logs.append(logs[(group - 1) // 2] + rng.normal(0, 0.4, PEAKS))
    return np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)


def write_fragments(rng, fragments=FRAGMENTS):
    """Sorted by position, with half of the fragments at peaks. Gzip members stand in for bgzip."""
    letters = rng.choice(list("ACGT"), (FRAGMENT_CELLS, 16))
    barcodes = pl.Series("barcode", ["".join(row) + "-1" for row in letters])
    types = [f"type{cell % GROUPS}" for cell in range(FRAGMENT_CELLS)]
    pl.DataFrame({"barcode": barcodes, "type": types}).write_csv("cells.tsv", separator="\t")
    peaks().write_csv("peaks.bed", separator="\t", include_header=False)
    half = fragments // 40
    with open("fragments.tsv.gz", "wb") as file:
        for chromosome in range(1, 21):
            near = rng.integers(0, 10_000, half) * 15_000 + rng.integers(4_900, 5_500, half)
            start = np.sort(np.concatenate([near, rng.integers(0, 150_000_000, half)]))
            columns = {
                "chrom": f"chr{chromosome}",
                "start": start,
                "end": start + rng.integers(40, 400, len(start)),
                "barcode": barcodes.gather(rng.integers(0, FRAGMENT_CELLS, len(start))),
                "reads": rng.integers(1, 5, len(start)),
            }
            text = pl.DataFrame(columns).write_csv(separator="\t", include_header=False).encode()
            for first in range(0, len(text), 65_280):
                file.write(igzip.compress(text[first : first + 65_280], 2))


def write_cells(rng):
    """Each cell draws its peaks from a pool of its group's reads."""
    pools = [rng.choice(PEAKS, 2_000_000, p=row).astype(np.int32) for row in rates(rng)]
    groups = rng.integers(0, GROUPS, CELLS)
    firsts = rng.integers(0, 2_000_000 - READS_PER_CELL, CELLS)
    rows = [
        np.unique(pools[group][first : first + READS_PER_CELL])
        for group, first in zip(groups, firsts, strict=True)
    ]
    indices = np.concatenate(rows)
    np.savez(
        "cells.npz",
        indptr=np.cumsum([0, *map(len, rows)]),
        indices=indices,
        data=np.ones(len(indices), np.float32),
        types=[f"type{group}" for group in groups],
        peaks=[f"{chrom}:{start}-{end}" for chrom, start, end in peaks().rows()],
    )
    subprocess.run([sys.executable, "-c", PEERS + WRITE_H5AD], check=True)


def timed(setup, work, repeats=2):
    """The least CPU seconds of some code, its process's peak memory, and its `answer`."""
    code = f"{setup}\nimport time\nbegan = time.process_time()\n{work}\n"
    code += "print(time.process_time() - began, float(answer))"
    runs = [run_process([sys.executable, "-c", code]) for _ in range(repeats)]
    seconds, answer = min(tuple(map(float, output.split()[-2:])) for _, _, output in runs)
    return seconds, f"{runs[0][1]:,.0f} MB", answer


def against(work, ours, name, peer, target, *remarks):
    assert ours[2] == peer[2], f"{name} counts {peer[2]}, and epiarbor {ours[2]}"
    note = "; ".join(["CPU time", f"{ours[1]} against {peer[1]}", *remarks])
    return Row(work, ours[0], name, peer[0], target, note)


def is_installed(package):
    code = PEERS + f"import importlib.util as u; sys.exit(u.find_spec({package!r}) is None)"
    return subprocess.run([sys.executable, "-c", code]).returncode == 0


def fragment_rows(rng):
    write_fragments(rng)
    work = "10 million fragments to 20 groups by 200,000 peaks"
    ours = timed(OURS, OUR_FRAGMENTS.format(file="fragments.tsv.gz"))
    script = timed("import numpy as np, polars as pl", SCRIPT_FRAGMENTS)
    yield against(work, ours, "a polars and NumPy script", script, 2.5)
    if is_installed("snapatac2"):
        snap = timed(PEERS + "import snapatac2 as snap", SNAP_FRAGMENTS, 1)
        yield against(work, ours, "SnapATAC2", snap, 10, "the peer counts each cell first")
    with open("tenfold.tsv.gz", "wb") as file:
        file.writelines([Path("fragments.tsv.gz").read_bytes()] * 10)
    seconds, memory, _ = timed(OURS, OUR_FRAGMENTS.format(file="tenfold.tsv.gz"), 1)
    os.remove("tenfold.tsv.gz")
    yield Row("the same ten times over", seconds, note=f"CPU time; {memory}")


def cell_rows(rng):
    write_cells(rng)
    ours = timed(OURS + "; import h5py, hdf5plugin", OUR_H5AD)
    scanpy = timed(PEERS + "import scanpy as sc", SCANPY_H5AD)
    yield against(".h5ad of 50,000 cells by 200,000 peaks to groups", ours, "scanpy", scanpy, 2)
    seconds, megabytes, _ = run_process([sys.executable, "-c", OUR_PIPELINE], 2)
    peer, peer_megabytes, _ = run_process([sys.executable, "-c", PEERS + PEER_PIPELINE], 2)
    yield Row(
        "that file to a tree with 1,000 replicates and a figure",
        seconds,
        "scanpy, SciPy's clustering of correlations, matplotlib",
        peer,
        10,
        f"whole processes; {megabytes:,.0f} MB against {peer_megabytes:,.0f} MB; {CHEAPER}",
    )


def table_rows(rng):
    counts = pl.DataFrame(rng.poisson(1e7 * rates(rng)).T)
    peaks().hstack(counts).write_csv("counts.tsv", separator="\t")
    ours, peer = timed(OURS, OUR_TREE), timed(CLUSTERING_IMPORTS + "import polars as pl", PEER_TREE)
    work = "20 by 200,000 counts to a tree with 1,000 replicates"
    yield against(work, ours, "polars, NumPy and SciPy", peer, None, CHEAPER)


def rows():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in (fragment_rows, cell_rows, table_rows):
            yield from part(np.random.default_rng(0))


if __name__ == "__main__":
    print_table(rows())
