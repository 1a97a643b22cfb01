"""How often the tests of changed regions find something where there is nothing, on real data.

The lists are the regions whose ATAC signal rises or falls most between erythroid stages.
The sequence is from Debian's vt-examples and smalt-examples.
"""

import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import epiarbor as ea
from annotation import GENES, GO, REGIONS, shifted
from epiarbor.commands.ancestors.meaning.annotations import read_annotations
from epiarbor.commands.ancestors.meaning.options import MeaningOptions
from epiarbor.commands.ancestors.meaning.run import region_strata
from epiarbor.enrichment.motifs.testing import MotifTest
from epiarbor.enrichment.nulls import q_values
from harness import DATA
from motifs import CHROMOSOME_20, CHROMOSOME_X, jaspar_file

STAGES = ("HSC", "MPP", "CMP", "MEP", "P2", "P3", "P4", "P5", "P6", "P7", "P8")
SIZES = (100, 1000, 10_000)


def erythroid():
    table = pl.read_csv(DATA / "lineages/erythroid_counts/counts.tsv.gz", separator="\t")
    counts = table.select(STAGES).to_numpy().T
    levels = np.log2(2e6 * counts / counts.sum(axis=1, keepdims=True) + 5)
    ranks = [stats.rankdata(sign * (a - b)) for a, b in pairwise(levels) for sign in (1, -1)]
    lists = [rank <= size for rank in ranks for size in SIZES]
    return table.select("chrom", "start", "end"), levels.mean(axis=0), lists


def gene_sets(regions, strength, lists, random):
    sets = ea.read_gene_sets(GO / "go_bp.symbols.rebuilt.gmt.gz")
    known = read_annotations(regions, "erythroid", MeaningOptions(genes=GENES, gene_sets=sets))
    test, tables = known.gene_sets, []
    for seed, is_listed in enumerate(lists):
        order = random.permutation(regions.height)
        tables.append(
            test.of(is_listed[order], region_strata(known.located, strength[order]), seed)
        )
    yield "Coordinates permuted", "gene sets", tables

    terms, strata, tables = test.terms, region_strata(known.located, strength), []
    for seed, is_listed in enumerate(lists):
        genes = len(terms.universe)
        moved = terms.members.with_columns(item=(pl.col("item") + random.integers(genes)) % genes)
        test.terms = replace(terms, members=moved.sort("set", "item"))
        tables.append(test.of(is_listed, strata, seed))
    yield "GO sets, moved along the genes", "gene sets", tables


def annotations(regions, strength, lists, random):
    located = read_annotations(regions, "erythroid", MeaningOptions(genes=GENES)).located
    strata = region_strata(located, strength)
    for name in ("lads", "subcompartments", "cpg"):
        frame = ea.read_regions(REGIONS[name]).table
        frame = frame.with_columns(
            chrom="chr" + pl.col("chrom").cast(pl.String).str.strip_prefix("chr")
        )
        tables = []
        for seed in range(10):
            options = MeaningOptions(regions={name: shifted(frame, random)})
            test = read_annotations(regions, "erythroid", options).overlaps[name]
            tables += [test.of(is_listed, strata, seed) for is_listed in lists[seed % 2 :: 2]]
        yield f"{name}, shifted", "regions", tables


def motifs(regions, strength, lists, random):
    with tempfile.TemporaryDirectory() as scratch:
        genome = Path(scratch) / "genome.fa.gz"
        genome.write_bytes(CHROMOSOME_20.read_bytes() + CHROMOSOME_X.read_bytes())
        options = MeaningOptions(sequence=genome, motifs=jaspar_file(Path(scratch)))
        scan = read_annotations(regions, "erythroid", options).scan
    test, gc = MotifTest(scan), stats.zscore(scan.regions["gc"].to_numpy())
    everywhere = scan.counts(np.arange(len(gc)))
    for name, tilt in (("Random regions", 0), ("Tilted to GC", 1), ("Tilted to AT", -1)):
        tables = []
        for size in (100, 300, 1000) * 20:
            rows = np.argsort(-tilt * gc - random.gumbel(size=len(gc)))[:size]
            is_listed = np.zeros(regions.height, bool)
            is_listed[scan.regions["region"].to_numpy()[rows]] = True
            plain = stats.hypergeom.sf(scan.counts(rows) - 1, len(gc), everywhere, size)
            tables.append(test.of(is_listed).with_columns(p_hypergeometric=plain))
        yield name, "motifs", tables


def share_with_a_hit(tables, column):
    if column not in tables[0]:
        return ""
    hits = [table.select(q_values(column).min()).item() < 0.05 for table in tables]
    return f"{np.mean(hits):.0%}"


def main():
    data, random = erythroid(), np.random.default_rng(0)
    print("| Null data | Test | Lists | p < 0.05 | Lists with a hit | The same, hypergeometric |")
    print("|---|---|--:|--:|--:|--:|")
    for cases in (gene_sets, annotations, motifs):
        for name, test, tables in cases(*data, random):
            small = np.mean([(table["p_value"] < 0.05).mean() for table in tables])
            hits = [share_with_a_hit(tables, it) for it in ("p_value", "p_hypergeometric")]
            print(f"| {name} | {test} | {len(tables)} | {small:.1%} | {' | '.join(hits)} |")


if __name__ == "__main__":
    main()
