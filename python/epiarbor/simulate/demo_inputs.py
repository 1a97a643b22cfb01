"""The demo's simulated input files, which also serve as templates for real ones."""

from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.io.bed import bed_text
from epiarbor.io.tables.tsv import write_tsv
from epiarbor.report.files import write_file
from epiarbor.simulate.differentiation import ROOT, Differentiation
from epiarbor.simulate.tracks import SimulatedTracks

_STRONGEST_READS, _WEAKEST_READS, _BACKGROUND_READS = 300.0, 15.0, 2.0


def write_peak_files(simulated: Differentiation, folder: Path) -> Path:
    """Writes a narrowPeak file for each library, their sheet, and the true tree."""
    folder.mkdir(parents=True)
    peaks, tree = simulated.peaks, simulated.tree
    pvalue = pl.col("strength").cast(pl.Float64).round(4)
    for name, library in zip(peaks.names, peaks.libraries, strict=True):
        columns = {
            "name": pl.lit("."),
            "score": pl.lit(0),
            "strand": pl.lit("."),
            "signal": pl.lit(0),
        }
        rows = library.to_polars().select(
            "chrom", "start", "end", **columns, p=pvalue, q=-1, summit=-1
        )
        (folder / f"{name}.narrowPeak").write_text(bed_text(rows))
    # The groups are the lineages that part at the first fork.
    fork = next(node for node in tree.children[tree.root] if tree.children[node])
    lineages = [node for node in tree.children[fork] if tree.lengths[node] > 0]
    groups = {
        tree.names[leaf]: f"lineage {'AB'[side]}"
        for side, node in enumerate(lineages)
        for leaf in tree.leaves_under(node)
    }
    sheet = peaks.samples.select(
        "sample",
        path=pl.col("sample") + ".narrowPeak",
        cell_type="cell_type",
        group=pl.col("cell_type").replace_strict(groups, default=ROOT),
        replicate="replicate",
    )
    write_tsv(sheet, folder / "samples.tsv")
    write_file(folder / "true_tree.nwk", tree)
    return folder / "samples.tsv"


def write_count_table(simulated: Differentiation, folder: Path, seed: int) -> tuple[Path, Path]:
    """Writes each library's reads in the merged peaks, and the table of their cell types."""
    folder.mkdir(parents=True)
    matrix, random = simulated.matrix(), np.random.default_rng(seed)
    regions, ranking = matrix.regions, matrix.ranking
    assert regions is not None
    assert ranking is not None
    columns = []
    for name, strongest in zip(matrix.names, ranking, strict=True):
        reads = np.full(matrix.n_regions, _BACKGROUND_READS)
        reads[strongest] = np.geomspace(_STRONGEST_READS, _WEAKEST_READS, len(strongest))
        columns.append(pl.Series(name, random.poisson(reads * random.uniform(0.5, 2))))
    write_tsv(regions.hstack(columns), folder / "counts.tsv")
    write_tsv(matrix.samples.select("sample", "cell_type", "replicate"), folder / "groups.tsv")
    return folder / "counts.tsv", folder / "groups.tsv"


def write_track_files(simulated: SimulatedTracks, folder: Path) -> Path:
    """Writes a bedGraph file for each track, and their sheet."""
    folder.mkdir(parents=True)
    table, samples = simulated.tracks.to_polars(), simulated.tracks.samples
    for name in samples["sample"]:
        rows = table.select("chrom", "start", "end", pl.col(name).round(3))
        (folder / f"{name}.bedGraph").write_text(bed_text(rows))
    write_tsv(
        samples.select("sample", path=pl.col("sample") + ".bedGraph", group="group"),
        folder / "samples.tsv",
    )
    return folder / "samples.tsv"
