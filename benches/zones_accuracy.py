"""The figures of docs/timing-methods.md: zones against published ones, and SciPy's peaks."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

import epiarbor as ea
from harness import DATA

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from zone_cases import ORIGIN_SLACK, YEAST, ZHAO, precision_and_recall, read_known


def plain_peaks(tracks, width):
    """Peaks of the lightly smoothed mean, as wide as our median zone."""
    bins = tracks.bins.cast({"chrom": pl.String}).with_columns(timing=np.nanmean(tracks.values, 1))
    least, found = 0.1 * bins["timing"].std(), []
    for part in bins.drop_nans().partition_by("chrom"):
        smooth = gaussian_filter1d(part["timing"].to_numpy(), 1)
        found.append(part[find_peaks(smooth, prominence=least)[0]])
    margin = int(width - tracks.bin_size) // 2
    return pl.concat(found).with_columns(pl.col("start") - margin, pl.col("end") + margin)


def against(title, tracks, known, kind="initiation"):
    result = ea.find_zones(tracks)
    ours = result.zones.filter(kind=kind)
    rows = {"epiarbor": ours}
    if kind == "initiation":
        rows["plain peaks"] = plain_peaks(result.tracks, (ours["end"] - ours["start"]).median())
    rows["moved"] = ours.with_columns(pl.col("start", "end") + 100 * tracks.bin_size)
    for name, found in rows.items():
        print(title, kind, name, found.height, np.round(precision_and_recall(found, known), 2))


def replicates(title, tracks):
    """Two replicates as one cell type and as two, and the same with one of them moved."""
    moved = tracks.values.copy()
    moved[:, 1] = np.roll(moved[:, 1], 1000)
    apart = tracks.samples.with_columns(cell_type="sample", group="sample")
    for name, values in (("replicates", tracks.values), ("moved", moved)):
        given = replace(tracks, values=values, samples=apart)
        zones = ea.find_zones(given, normalize="none").zones.filter(kind="initiation")
        print(title, name, zones["sharing"].value_counts(normalize=True).sort("sharing").rows())


if __name__ == "__main__":
    human = ea.read_tracks(
        DATA / ZHAO / "zhao2020_16fraction.tsv.gz", groups=DATA / ZHAO / "samples.tsv"
    )
    for line in ("H1", "H9"):
        for kind, file in (("initiation", "IZs"), ("termination", "TZs")):
            known = read_known(DATA / ZHAO / f"zones/{line}_{file}.csv", ",")
            against(line, ea.read_tracks(human, columns=line), known, kind)
    origins = read_known(DATA / YEAST / "origins.bed", "\t", ORIGIN_SLACK)
    yeast = ea.read_tracks(DATA / YEAST / "samples.tsv")
    wild = [f"WT_rep{number}" for number in range(1, 7)]
    against("six wild types", ea.read_tracks(yeast, columns=wild), origins)
    against("one wild type", ea.read_tracks(yeast, columns=wild[0]), origins)
    against("sort-seq", ea.read_tracks(DATA / YEAST / "sortseq_WT.bedGraph.gz"), origins)
    replicates("yeast", ea.read_tracks(yeast, columns=wild[:2]))
    lung = ea.read_tracks(DATA / "timing/human_50kb_hg19/samples.tsv")
    replicates("H1650", ea.read_tracks(lung, columns=["H1650", "H1650rep"]))
