"""Simulated genes, regions, expression and gene sets that follow a segmentation's timing."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from epiarbor.data.segmentation import SegmentationLike, read_segmentation
from epiarbor.io.bed import bed_text
from epiarbor.io.tables.text import PathLike
from epiarbor.runtime.arrays import Floats

# Each biotype's share of the genes in the earliest and in the latest state.
_BIOTYPES = {
    "protein_coding": (0.7, 0.4),
    "lncRNA": (0.1, 0.3),
    "miRNA": (0.1, 0.1),
    "processed_pseudogene": (0.1, 0.2),
}
_SAMPLES = ("stem_1", "stem_2", "blood_1", "blood_2", "liver_1", "liver_2")


@dataclass(frozen=True, eq=False)
class SimulatedAnnotations:
    """Annotations whose trends are known. Early states have more genes, and express them more."""

    genes: pl.DataFrame
    regions: dict[str, pl.DataFrame]
    """`compartments`, labelled A in early states and B in late ones, and `lads`, which are late."""
    expression: pl.DataFrame
    gene_sets: dict[str, list[str]]
    """`simulated_early` and `simulated_late` are planted. The others are drawn at random, as
    scattered genes or as neighbours."""

    def write(self, folder: PathLike) -> dict[str, Path]:
        """Writes `genes`, `expression`, `gene_sets` and each of `regions`; gives the paths."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        attributes = 'gene_id "{}"; gene_name "{}"; gene_type "{}";'
        gtf = self.genes.select(
            *("chrom", pl.lit("simulated").alias("source"), pl.lit("gene").alias("type")),
            *(pl.col("start") + 1, "end", pl.lit(".").alias("score"), "strand"),
            frame=pl.lit("."),
            attributes=pl.format(attributes, "gene_id", "gene_name", "biotype"),
        )
        gmt = ("\t".join([name, "na", *genes]) + "\n" for name, genes in self.gene_sets.items())
        files = {
            "genes.gtf": gtf.write_csv(separator="\t", include_header=False, quote_style="never"),
            "expression.tsv": self.expression.write_csv(separator="\t"),
            "gene_sets.gmt": "".join(gmt),
        }
        for name, table in self.regions.items():
            files[f"{name}.bed"] = bed_text(table)
        for name, content in files.items():
            (folder / name).write_bytes(content.encode())
        return {Path(name).stem: folder / name for name in files}


def simulate_annotations(
    states: SegmentationLike, n_genes: int = 6000, n_sets: int = 200, seed: int = 0
) -> SimulatedAnnotations:
    """Annotations for a states folder, result, BED or frame."""
    segmentation, random = read_segmentation(states), np.random.default_rng(seed)
    runs = segmentation.runs.with_columns(
        pl.col("chrom").cast(pl.String),
        lateness=segmentation.state_rows / max(segmentation.states.height - 1, 1),
    )
    genes = _genes(runs, n_genes, random)
    coding = genes.filter(pl.col("biotype") == "protein_coding")
    return SimulatedAnnotations(
        genes.drop("lateness"),
        _regions(runs, random),
        _expression(coding, random),
        _gene_sets(coding, n_sets, random),
    )


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum())


def _genes(runs: pl.DataFrame, count: int, random: np.random.Generator) -> pl.DataFrame:
    runs = runs.with_columns(limit=pl.col("end").max().over("chrom"))
    density = (runs["end"] - runs["start"]) * (-1.5 * runs["lateness"]).exp()
    homes = runs[np.sort(random.choice(runs.height, count, p=_shares(density.to_numpy())))]
    early, late = np.array(list(_BIOTYPES.values())).T
    shares = early + np.outer(homes["lateness"], late - early)
    kinds = (random.random((count, 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
    homes = homes.with_columns(
        site=random.integers(homes["start"], homes["end"]),
        length=random.lognormal(10, 1, count).astype(np.int64) + 100,
        strand=random.choice(["+", "-"], count),
        biotype=np.array(list(_BIOTYPES))[kinds],
    ).sort(pl.col("chrom").rle_id(), "site", maintain_order=True)
    site, length, forward = pl.col("site"), pl.col("length"), pl.col("strand") == "+"
    number = pl.int_range(1, count + 1).cast(pl.String)
    return homes.select(
        "chrom",
        start=pl.when(forward).then(site).otherwise(site + 1 - length).clip(lower_bound=0),
        end=pl.when(forward).then(site + length).otherwise(site + 1).clip(upper_bound="limit"),
        strand="strand",
        gene_id="SIMG" + number.str.zfill(6),
        gene_name="SIM" + number,
        biotype="biotype",
        lateness="lateness",
    )


def _regions(runs: pl.DataFrame, random: np.random.Generator) -> dict[str, pl.DataFrame]:
    lateness, places = runs["lateness"].to_numpy(), runs.select("chrom", "start", "end")
    noisy = lateness + random.normal(0, 0.2, runs.height)
    labels = np.array(["A1", "A2", "B1", "B2"])[np.digitize(noisy, [0.25, 0.5, 0.75])]
    return {
        "compartments": places.with_columns(name=labels),
        "lads": places.filter(random.random(runs.height) < 0.03 + 0.6 * lateness),
    }


def _expression(coding: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    count, tissues = coding.height, len(_SAMPLES) // 2
    level = 3 - 2.5 * coding["lateness"].to_numpy() + random.normal(0, 1, count)
    logs = (level + random.normal(0, 0.7, (tissues, count))).repeat(2, axis=0)
    values = np.exp(logs + random.normal(0, 0.15, logs.shape)).round(3)
    return coding.select("gene_id").with_columns(**dict(zip(_SAMPLES, values, strict=True)))


def _gene_sets(
    coding: pl.DataFrame, count: int, random: np.random.Generator
) -> dict[str, list[str]]:
    lateness, genes = coding["lateness"].to_numpy(), coding.height
    chosen = {
        f"simulated_{name}": random.choice(
            genes, min(80, genes // 8), False, _shares(np.exp(slope * lateness))
        )
        for name, slope in (("early", -15), ("late", 10))
    }
    for number in range(1, count - 1):
        size = min(int(random.integers(10, 120)), genes // 4)
        if number % 4:
            chosen[f"simulated_random_{number}"] = random.choice(genes, size, False)
        else:
            chosen[f"simulated_cluster_{number}"] = random.integers(genes - size) + np.arange(size)
    return {
        name: coding["gene_name"].gather(np.sort(rows)).to_list() for name, rows in chosen.items()
    }
