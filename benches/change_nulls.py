"""How often the tests of changed regions find something where there is nothing, on real data.

The lists are the regions whose ATAC signal rises or falls most between erythroid stages.
The sequence is from Debian's vt-examples and smalt-examples.
"""

import tempfile
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import epiarbor as ea
from annotation import GENES, GO, REGIONS, shifted
from epiarbor.commands.ancestors.meaning.annotations import read_annotations
from epiarbor.commands.ancestors.meaning.options import MeaningOptions
from epiarbor.enrichment.gene_ranks import GeneRanking
from epiarbor.enrichment.lists import region_strata
from epiarbor.enrichment.motifs.activity import motif_activity
from epiarbor.enrichment.motifs.factors import Families
from epiarbor.enrichment.motifs.testing import MotifTest
from epiarbor.enrichment.nulls import q_values
from harness import DATA
from motifs import CHROMOSOME_20, CHROMOSOME_X, jaspar_file

STAGES = ("HSC", "MPP", "CMP", "MEP", "P2", "P3", "P4", "P5", "P6", "P7", "P8")
SIZES = (100, 1000, 10_000)


def annotated(frame, /, **options):
    return read_annotations(frame, pl.DataFrame(), "erythroid", MeaningOptions(**options))


@cache
def erythroid_counts():
    return pl.read_csv(DATA / "lineages/erythroid_counts/counts.tsv.gz", separator="\t")


def erythroid_levels():
    counts = erythroid_counts().select(STAGES).to_numpy().T
    return np.log2(2e6 * counts / counts.sum(axis=1, keepdims=True) + 5).astype(np.float32)


@cache
def erythroid_scan():
    with tempfile.TemporaryDirectory() as scratch:
        genome = Path(scratch) / "genome.fa.gz"
        genome.write_bytes(CHROMOSOME_20.read_bytes() + CHROMOSOME_X.read_bytes())
        motifs = jaspar_file(Path(scratch))
        return annotated(erythroid_counts(), sequence=genome, motifs=motifs).scan


def unknown_factors(scan):
    return Families(scan.motifs, np.full((len(scan.motifs), len(STAGES)), np.nan))


def activities(scan, levels):
    return motif_activity(scan, levels, np.r_[0, : len(STAGES) - 1])


def erythroid():
    table, levels = erythroid_counts(), erythroid_levels()
    ranks = [stats.rankdata(sign * (a - b)) for a, b in pairwise(levels) for sign in (1, -1)]
    lists = [rank <= size for rank in ranks for size in SIZES]
    return table.select("chrom", "start", "end"), levels.mean(axis=0), lists


def gene_sets(regions, strength, lists, random):
    sets = ea.read_gene_sets(GO / "go_bp.symbols.rebuilt.gmt.gz")
    known = annotated(regions, genes=GENES, gene_sets=sets)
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
    located = annotated(regions, genes=GENES).located
    strata = region_strata(located, strength)
    for name in ("lads", "subcompartments", "cpg"):
        frame = ea.read_regions(REGIONS[name]).table
        frame = frame.with_columns(
            chrom="chr" + pl.col("chrom").cast(pl.String).str.strip_prefix("chr")
        )
        tables = []
        for seed in range(10):
            test = annotated(regions, regions={name: shifted(frame, random)}).overlaps[name]
            tables += [test.of(is_listed, strata, seed) for is_listed in lists[seed % 2 :: 2]]
        yield f"{name}, shifted", "regions", tables


def motifs(regions, strength, lists, random):
    scan = erythroid_scan()
    test, gc = MotifTest(scan, unknown_factors(scan)), stats.zscore(scan.regions["gc"].to_numpy())
    everywhere = scan.counts(np.arange(len(gc)))
    for name, tilt in (("Random regions", 0), ("Tilted to GC", 1), ("Tilted to AT", -1)):
        tables = []
        for size in (100, 300, 1000) * 20:
            rows = np.argsort(-tilt * gc - random.gumbel(size=len(gc)))[:size]
            is_listed = np.zeros(regions.height, bool)
            is_listed[scan.regions["region"].to_numpy()[rows]] = True
            plain = stats.hypergeom.sf(scan.counts(rows) - 1, len(gc), everywhere, size)
            tables.append(test.of(is_listed, 0).with_columns(p_hypergeometric=plain))
        yield name, "motifs", tables


def activity(regions, strength, lists, random):
    """Each region takes the motifs of another that is next to it in the order of GC content."""
    scan, levels, tables = erythroid_scan(), erythroid_levels(), []
    order = np.argsort(scan.regions["gc"].to_numpy())
    for step in range(1, 11):
        found = np.empty_like(scan.found)
        found[order] = scan.found[np.roll(order, step)]
        changes = activities(replace(scan, found=found), levels).change[:, 1:]
        tails = 2 * stats.norm.sf(np.abs(changes))
        tables += [pl.DataFrame({"p_value": column[~np.isnan(column)]}) for column in tails.T]
    yield "Motifs of another region of like GC", "change of activity", tables


def regions_of_the_best_genes(regions, random):
    """The real effects are moved along the genome, so that neighbours still change together."""
    located = annotated(regions, genes=GENES).located
    ranking, genes = GeneRanking(located), located["gene_id"].rank("dense").to_numpy() - 1
    sizes, ours, counted = np.bincount(genes), [], []
    for effects in np.diff(erythroid_levels(), axis=0):
        for moved in (np.roll(sign * effects, random.integers(len(effects))) for sign in (1, -1)):
            ours.append(sizes[np.argsort(-ranking.scores(moved))[:100]])
            listed = np.bincount(genes, moved > np.quantile(moved, 0.95))
            counted.append(sizes[np.argsort(-listed)[:100]])
    return (
        f"Regions a gene: {sizes.mean():.1f} of all, {np.mean(ours):.1f} of the first 100 by "
        f"score, and {np.mean(counted):.1f} of the first 100 by their number of changes."
    )


def share_with_a_hit(tables, column):
    if column not in tables[0]:
        return ""
    hits = [table.select(q_values(column).min()).item() < 0.05 for table in tables]
    return f"{np.mean(hits):.0%}"


def main():
    data, random = erythroid(), np.random.default_rng(0)
    print("| Null data | Test | Lists | p < 0.05 | Lists with a hit | The same, hypergeometric |")
    print("|---|---|--:|--:|--:|--:|")
    for cases in (gene_sets, annotations, motifs, activity):
        for name, test, tables in cases(*data, random):
            small = np.mean([(table["p_value"] < 0.05).mean() for table in tables])
            hits = [share_with_a_hit(tables, it) for it in ("p_value", "p_hypergeometric")]
            print(f"| {name} | {test} | {len(tables)} | {small:.1%} | {' | '.join(hits)} |")
    print(regions_of_the_best_genes(data[0], random))


if __name__ == "__main__":
    main()
