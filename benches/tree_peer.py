"""From peak files to a tree with block-bootstrap supports and a figure, without epiarbor.

It is the tree paper's method, from polars, NumPy, scikit-bio and matplotlib:
`python tree_peer.py SHEET FOLDER [--no-figure]`.
"""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from skbio import DistanceMatrix
from skbio.tree import nj

REPLICATES, BLOCKS = 1000, 200


def read(path):
    names = ["chrom", "start", "end"]
    return pl.read_csv(path, separator="\t", has_header=False, columns=[0, 1, 2], new_columns=names)


def overlap_matrix(paths):
    with ThreadPoolExecutor() as pool:
        frames = list(pool.map(read, paths))
    peaks = pl.concat(frame.with_columns(library=row) for row, frame in enumerate(frames))
    offset = pl.col("chrom").cast(pl.Categorical).to_physical().cast(pl.Int64) * 2**32
    peaks = peaks.select(pl.col("start", "end") + offset, "library").sort("start")
    is_first = (pl.col("start") >= pl.col("end").cum_max().shift()).fill_null(False)
    regions = peaks.select(is_first.cum_sum()).to_series().to_numpy()
    present = np.zeros((len(frames), regions[-1] + 1), bool)
    present[peaks["library"].to_numpy(), regions] = True
    return present


def joined(shared, names):
    ones = np.diag(shared)
    return nj(DistanceMatrix(ones + ones[:, None] - 2 * shared, names, validate=False))


def without_first(side, names):
    return frozenset(names) - side if min(names) in side else side


def bootstrapped(present, names):
    """The NJ tree of Hamming distances, and each split's support."""
    bounds = [present.shape[1] * block // BLOCKS for block in range(BLOCKS + 1)]
    blocks = (present[:, start:end].astype(np.float32) for start, end in pairwise(bounds))
    shared = np.array([block @ block.T for block in blocks], float)
    draws = np.random.default_rng(0).multinomial(BLOCKS, np.full(BLOCKS, 1 / BLOCKS), REPLICATES)
    found = Counter()
    for resampled in np.tensordot(draws.astype(float), shared, 1):
        found.update(without_first(side, names) for side in joined(resampled, names).subsets())
    supports = Counter({side: 100 * count / REPLICATES for side, count in found.items()})
    return joined(shared.sum(axis=0), names), supports


def draw(tree, path):
    from matplotlib.figure import Figure

    axes = Figure().subplots()
    rows = {tip: row for row, tip in enumerate(tree.tips())}
    for node in tree.postorder():
        x = node.depth(include_root=False)
        if node.children:
            below = [rows[child] for child in node.children]
            rows[node] = np.mean(below)
            axes.plot([x, x], [min(below), max(below)], "k")
        axes.plot([x - (node.length or 0), x], [rows[node]] * 2, "k")
        axes.text(x, rows[node], node.name or "", va="center", size=7)
    axes.figure.savefig(path)


def main(sheet, folder, has_figure):
    samples = pl.read_csv(sheet, separator="\t")
    names = samples["sample"].to_list()
    present = overlap_matrix([sheet.parent / path for path in samples["path"]])
    tree, supports = bootstrapped(present, names)
    for node in tree.non_tips():
        node.name = f"{supports[without_first(node.subset(), names)]:g}"
    tree.write(str(folder / "tree.nwk"))
    if has_figure:
        draw(tree, folder / "tree.pdf")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), "--no-figure" not in sys.argv)
