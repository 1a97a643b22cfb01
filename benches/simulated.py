"""Random trees, and simulated peak files of any size from them, for benchmarks and tests."""

import gzip
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.data.matrix import PeakMatrix
from epiarbor.data.peaks import Peaks
from epiarbor.io.bed import bed_text
from epiarbor.io.tables.tsv import write_tsv
from epiarbor.phylo.tree import Tree
from epiarbor.runtime.arrays import Bools

_CHROMOSOMES, _CHROMOSOME_LENGTH = 22, 130_000_000
_FASTA_LINE = 100
_PRESENT_SHARE, _FALSE_SHARE = 1 / 3, 0.1


def random_tree(leaves: int, seed: int = 0, inner_scale: float = 1.0) -> Tree:
    """An unrooted binary tree of random joins. A small `inner_scale` makes it nearly a star."""
    rng = np.random.default_rng(seed)
    parents = np.full(2 * leaves - 2, -1, np.int32)
    waiting = list(range(leaves))
    for node in range(leaves, len(parents)):
        for _ in range(3 if len(waiting) == 3 else 2):
            parents[waiting.pop(int(rng.integers(len(waiting))))] = node
        waiting.append(node)
    lengths = rng.uniform(0.2, 1.8, len(parents))
    lengths[leaves:] *= inner_scale
    lengths[-1] = 0
    digits = len(str(leaves))
    return Tree.from_arrays(
        [f"cell{leaf + 1:0{digits}}" for leaf in range(leaves)], parents, lengths
    )


def evolve(
    tree: Tree, regions: int, change: float, rng: np.random.Generator, run: int = 1
) -> Iterator[tuple[int, Bools]]:
    """Each leaf and the regions that it has, holding only one path of the tree at a time.

    A branch of length 1 redraws a share `change` of the regions, in runs of `run` neighbours.
    """
    runs = -(-regions // run)
    waiting = [(tree.root, rng.random(runs) < _PRESENT_SHARE)]
    while waiting:
        node, inherited = waiting.pop()
        present = inherited.copy()
        redrawn = rng.integers(0, runs, rng.poisson(change * tree.lengths[node] * runs))
        present[redrawn] = rng.random(len(redrawn)) < _PRESENT_SHARE
        waiting += [(child, present) for child in tree.children[node]]
        if node < len(tree.names):
            yield node, np.repeat(present, run)[:regions]


@dataclass(frozen=True)
class SimulatedPeaks:
    """Libraries of about `peaks` peaks each, on a genome of human size."""

    libraries: int
    peaks: int
    seed: int = 0

    @property
    def tree(self) -> Tree:
        """The true tree."""
        return random_tree(self.libraries, self.seed)

    def frames(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each library's name and its narrowPeak columns, strongest peak first."""
        rng, tree = np.random.default_rng(self.seed), self.tree
        genome = _CHROMOSOMES * _CHROMOSOME_LENGTH
        sites = rng.integers(0, genome, int(self.peaks * (1 - _FALSE_SHARE) / _PRESENT_SHARE))
        site_strengths = rng.normal(2.5, 0.8, len(sites))
        names = pl.Series([f"chr{number + 1}" for number in range(_CHROMOSOMES)])
        for leaf, present in evolve(tree, len(sites), 0.05, rng):
            false = int(self.peaks * _FALSE_SHARE)
            centres = np.concatenate([sites[present], rng.integers(0, genome, false)])
            strengths = np.concatenate([site_strengths[present], np.ones(false)])
            pvalues = 2 + np.exp(strengths + rng.normal(0, 0.3, len(centres)))
            order = np.argsort(-pvalues)
            centres, pvalues = centres[order], pvalues[order].round(5)
            left, right = rng.integers(100, 600, (2, len(centres)))
            summits = centres % _CHROMOSOME_LENGTH + 1000
            columns = {
                "chrom": names.gather(centres // _CHROMOSOME_LENGTH),
                "start": summits - left,
                "end": summits + right,
                "name": "Rank_" + pl.int_range(1, len(centres) + 1, eager=True).cast(pl.String),
                "score": (10 * pvalues).astype(int).clip(max=1000),
                "strand": ".",
                "signalValue": np.sqrt(pvalues).round(5),
                "pValue": pvalues,
                "qValue": (0.8 * pvalues).round(5),
                "peak": left,
            }
            yield tree.names[leaf], pl.DataFrame(columns)

    def write(self, folder: Path, suffix: str = ".narrowPeak") -> Path:
        """Writes a file for each library, compressed if the suffix says so. Returns their sheet."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, frame in self.frames():
            opened = partial(gzip.open, compresslevel=6) if suffix.endswith(".gz") else open
            with opened(folder / f"{name}{suffix}", "wb") as file:
                file.write(bed_text(frame).encode())
        sheet = pl.DataFrame({"sample": self.tree.names}).with_columns(
            path=pl.col("sample") + suffix
        )
        write_tsv(sheet, folder / "samples.tsv")
        return folder / "samples.tsv"


def made_shallow(peaks: Peaks, seed: int = 0) -> Peaks:
    """Cuts a random third of the libraries to their strongest third, after noise in strengths."""
    rng, libraries = np.random.default_rng(seed), list(peaks.libraries)
    for row in rng.choice(len(libraries), len(libraries) // 3, replace=False):
        noisy = replace(libraries[row], packed=libraries[row].packed.copy())
        noisy.strengths[:] *= rng.lognormal(0, 0.3, len(noisy))
        libraries[row] = noisy.where(noisy.strengths > np.quantile(noisy.strengths, 2 / 3))
    return replace(peaks, libraries=tuple(libraries))


def noisy_copies(
    library: pl.DataFrame, noise: Sequence[float], kept: Sequence[float], seed: int = 0
) -> dict[str, pl.DataFrame]:
    """Copies of one library's peaks, which have no tree but differ in noise and depth.

    Each gets log-normal noise of its own size in the column `pvalue`, and keeps a share of its
    strongest peaks.
    """
    rng, copies = np.random.default_rng(seed), {}
    for number, (sigma, share) in enumerate(zip(noise, kept, strict=True), 1):
        noisy = library.with_columns(pl.col("pvalue") * rng.lognormal(0, sigma, len(library)))
        copies[f"copy{number}"] = noisy.top_k(int(share * len(library)), by="pvalue")
    return copies


def simulated_matrix(
    tree: Tree, regions: int, change: float, seed: int = 0, run: int = 1
) -> PeakMatrix:
    """The presence matrix of `evolve`."""
    rows = dict(evolve(tree, regions, change, np.random.default_rng(seed), run))
    return PeakMatrix.from_numpy([rows[leaf] for leaf in range(len(rows))], tree.names)


def write_random_genome(rng, lengths, file):
    """A FASTA file of random bases, with chromosomes of these lengths."""
    lines = np.full((100_000, _FASTA_LINE + 1), ord("\n"), np.uint8)
    lines[:, :_FASTA_LINE] = rng.choice(list(b"ACGT"), (len(lines), _FASTA_LINE))
    with open(file, "wb") as fasta:
        for chrom, length in lengths.items():
            whole, rest = divmod(length, _FASTA_LINE)
            fasta.write(f">{chrom}\n".encode())
            for first in range(0, whole, len(lines)):
                fasta.write(lines[: whole - first])
            if rest:
                fasta.write(lines[0, -rest - 1 :])
