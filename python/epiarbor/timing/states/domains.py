"""Early and Late domains, on gene-dense and gene-poor chromosomes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from epiarbor.data.tracks import Tracks
from epiarbor.genome.chromosomes import codes_in
from epiarbor.genome.fit import Extent, check_one_genome
from epiarbor.genome.overlaps import chromosome_codes
from epiarbor.io.genes.files import Genes
from epiarbor.runtime.errors import InputError
from epiarbor.timing.states.rank_test import mann_whitney
from epiarbor.timing.states.tables import merged_runs

DENSE, POOR = "gene-dense", "gene-poor"
_HUMAN = {DENSE: (1, 11, 12, 15, 16, 17, 19, 22), POOR: (4, 6, 8, 13, 18, 21)}

Classes = Mapping[str, str]
"""`gene-dense` or `gene-poor`, for the chromosomes that are either."""


def human_classes(chromosomes: Sequence[str]) -> Classes:
    """The paper's two lists."""
    return {
        chromosomes[code]: kind
        for kind, numbers in _HUMAN.items()
        for code in codes_in(chromosomes, map(str, numbers))
        if code >= 0
    }


def stated_classes(
    chromosomes: Sequence[str], dense: str | Iterable[str], poor: str | Iterable[str]
) -> Classes:
    """The user's two lists."""
    classes: dict[str, str] = {}
    for kind, given in ((DENSE, dense), (POOR, poor)):
        names = given.replace(",", " ").split() if isinstance(given, str) else [*map(str, given)]
        if not names:
            raise InputError("give both --gene-dense and --gene-poor, or neither.")
        for name, code in zip(names, codes_in(chromosomes, names), strict=True):
            if code < 0:
                raise InputError(f"--{kind}: {name!r} is not among the analysed chromosomes.")
            if classes.setdefault(chromosomes[code], kind) != kind:
                raise InputError(f"{name} is listed both as gene-dense and as gene-poor.")
    return classes


def classes_by_genes(tracks: Tracks, genes: Genes) -> Classes:
    """The top and the bottom third of the chromosomes, by coding genes for each analysed base."""
    names = tracks.chromosomes
    ours = Extent.of(tracks.bins, "the tracks", tracks.bin_size)
    check_one_genome([ours, Extent.of(genes.table, genes.name)])
    codes = chromosome_codes(genes.table.filter(genes.is_coding), names)
    widths = (tracks.bins["end"] - tracks.bins["start"]).to_numpy()
    bases = np.bincount(chromosome_codes(tracks.bins, names), widths)
    density = np.bincount(codes[codes >= 0], minlength=len(names)) / bases
    order, third = np.argsort(density, kind="stable"), (len(names) + 1) // 3
    ends = {POOR: order[:third], DENSE: order[::-1][:third]}
    return {names[code]: kind for kind, chosen in ends.items() for code in chosen}


def domain_tables(runs: pl.DataFrame, n_states: int, classes: Classes) -> dict[str, pl.DataFrame]:
    """Every domain, the means of each chromosome, and the tests between the two classes."""
    # With under four states, the two earliest and the two latest would overlap.
    depth = min(2, n_states // 2)
    early = pl.when(pl.col("state") <= depth).then(pl.lit("Early"))
    kind = early.when(pl.col("state") > n_states - depth).then(pl.lit("Late"))
    domains = merged_runs(runs.with_columns(kind=kind).drop_nulls("kind"), "kind").with_columns(
        size_bp=pl.col("end") - pl.col("start"),
        spacing_bp=pl.col("start").shift(-1).over("chrom", "kind") - pl.col("end"),
    )
    of_each = pl.Series([classes.get(name) for name in domains["chrom"]], dtype=pl.String)
    domains = domains.with_columns(chromosome_class=of_each)
    by_chromosome = domains.group_by("kind", "chrom", "chromosome_class", maintain_order=True).agg(
        domains=pl.len().cast(pl.Int64),
        mean_size_bp=pl.col("size_bp").mean(),
        mean_spacing_bp=pl.col("spacing_bp").mean(),
    )
    tables = {"domains": domains, "domain_means": by_chromosome.sort("kind", maintain_order=True)}
    tests = [
        test
        for kind_name in ("Early", "Late")
        for measure in ("size", "spacing")
        if (test := _test(domains, by_chromosome, kind_name, measure))
    ]
    return tables | ({"domain_tests": pl.DataFrame(tests)} if tests else {})


def _test(
    domains: pl.DataFrame, by_chromosome: pl.DataFrame, kind: str, measure: str
) -> dict[str, object] | None:
    def sides(table: pl.DataFrame, column: str) -> list[pl.Series]:
        chosen = (table.filter(kind=kind, chromosome_class=each) for each in (DENSE, POOR))
        return [each[column].drop_nulls() for each in chosen]

    dense, poor = sides(domains, f"{measure}_bp")
    if dense.is_empty() or poor.is_empty():
        return None
    means = [each.to_numpy() for each in sides(by_chromosome, f"mean_{measure}_bp")]
    return {
        "kind": kind,
        "measure": measure,
        "dense_mean_bp": dense.mean(),
        "poor_mean_bp": poor.mean(),
        "dense_chromosomes": len(means[0]),
        "poor_chromosomes": len(means[1]),
        "test": "Mann-Whitney U, two-sided",
        "p_value": mann_whitney(means[0], means[1]),
        "p_value_by_domain": mann_whitney(dense.to_numpy(), poor.to_numpy()),
    }
