"""Which state each gene is in, and what genes each state has."""

from typing import Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epiarbor.data.segmentation import Segmentation, SegmentationLike, read_segmentation
from epiarbor.enrichment.checks import check_same_genome
from epiarbor.enrichment.nulls import DEFAULT_SHIFTS, TWO_SIDED, q_values, ratio, rotation_test
from epiarbor.enrichment.regions import each_with_states, region_overlaps, tallied
from epiarbor.genome.overlaps import CHROMOSOME_STRIDE, on_axis
from epiarbor.io.genes.biotypes import GENE_CLASSES
from epiarbor.io.genes.files import Genes, GenesLike, read_genes
from epiarbor.io.regions.files import Regions
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.threads import limits_threads

Assign = Literal["tss", "overlap", "inside"]


def assigned(segmentation: Segmentation, genes: Genes, assign: Assign) -> pl.DataFrame:
    """`gene`, a row of the genes' table, and `state`. Only with `overlap` can a gene have two."""
    if assign not in get_args(Assign):
        raise InputError(f"--assign must be tss, overlap or inside, not {assign!r}.")
    table = genes.table
    check_same_genome(segmentation, table, genes.name)
    starts = table.select("chrom", start="tss", end=pl.col("tss") + 1)
    found = segmentation.overlaps(starts if assign == "tss" else table)
    if assign == "inside":
        found = found.filter(found["bases"] == (table["end"] - table["start"]).gather(found["row"]))
    if found.is_empty():
        raise InputError(f"{genes.name}: no gene has a state with --assign {assign}.")
    pairs = found.select(pl.col("row").cast(pl.UInt32).alias("gene"), "state")
    return pairs.unique().sort("gene", "state")


def in_states(
    segmentation: Segmentation, pairs: pl.DataFrame, universe: pl.Series
) -> NDArray[np.uint16]:
    """1 where a state (row) has a gene of the sorted universe (column)."""
    pairs = pairs.filter(pl.col("gene").is_in(universe.implode()))
    rows = segmentation.states["state"].search_sorted(pairs["state"]).to_numpy()
    present = np.zeros((segmentation.states.height, len(universe)), np.uint16)
    present[rows, universe.search_sorted(pairs["gene"]).to_numpy()] = 1
    return present


def gene_states(states: SegmentationLike, genes: GenesLike, assign: Assign = "tss") -> pl.DataFrame:
    """The state of each gene.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returns.
        assign: A gene has the state at its start site, each that it overlaps, or one it is inside.

    Returns:
        A row for each gene: `gene_id`, `gene_name`, `chrom`, `start`, `end`, `strand`, `biotype`,
        `gene_class`, and `state` and `state_name`, which are null if it has none. With
        `assign="overlap"`, a gene has a row for each of its states.

    Raises:
        InputError: An input cannot be read, or is on another genome than the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> genes = "data/annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
        >>> ea.gene_states(states, genes).filter(gene_name="TP53")["state_name"][0]
        'early'
    """
    segmentation, genes = read_segmentation(states), read_genes(genes)
    pairs = assigned(segmentation, genes, assign).join(segmentation.states, "state")
    table = genes.table.with_row_index("gene").join(pairs, "gene", "left").sort("gene", "state")
    return table.select(
        *("gene_id", "gene_name", "chrom", "start", "end", "strand", "biotype", "gene_class"),
        *("state", "state_name"),
    ).cast({"chrom": pl.String, "gene_class": pl.String})


@limits_threads
def gene_density(
    states: SegmentationLike,
    genes: GenesLike,
    assign: Assign = "tss",
    shifts: int = DEFAULT_SHIFTS,
    seed: int = 0,
    threads: int | None = None,
) -> pl.DataFrame:
    """How many genes each state has. The test is of its bases in genes, against circular shifts.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returns.
        assign: A gene has the state at its start site, each that it overlaps, or one it is inside.
        shifts: Circular shifts of each chromosome. With 0 there is no test.
        seed: Decides where the shifts start.
        threads: The most threads to use. By default, all cores.

    Returns:
        A row for each `state`: `state_name`, `genes`, `genes_per_mb`, `fraction_of_bins` with a
        gene, `fraction_of_state` in genes, `fold`, `p_value` and `q_value`.

    Raises:
        InputError: An input cannot be read, or is on another genome than the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> genes = "data/annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
        >>> early, late = ea.gene_density(states, genes)["genes_per_mb"]
        >>> early > late
        True
    """
    segmentation, genes = read_segmentation(states), read_genes(genes)
    counts = assigned(segmentation, genes, assign).group_by("state").len("genes")
    bodies = Regions(genes.table.select("chrom", "start", "end"), genes.name)
    table = region_overlaps(segmentation, {"genes": bodies}, shifts, seed)
    count = pl.col("genes").fill_null(0).cast(pl.Int64)
    return table.join(counts, "state", "left", maintain_order="left").select(
        *("state", "state_name", count),
        (count * 1e6 / segmentation.states["state_bp"]).alias("genes_per_mb"),
        *("fraction_of_bins", "fraction_of_state", "fold", "^[pq]_value$"),
    )


@limits_threads
def gene_types(
    states: SegmentationLike, genes: GenesLike, assign: Assign = "tss", threads: int | None = None
) -> pl.DataFrame:
    """The genes of each class, such as lncRNA, in each state, tested by rotation among all genes.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returns.
        assign: A gene has the state at its start site, each that it overlaps, or one it is inside.
        threads: The most threads to use. By default, all cores.

    Returns:
        A row for each `gene_class` and `state`: `state_name`, `genes`, `fraction_of_genes`,
        `genes_per_mb`, `fraction_of_bins`, `fold`, `p_value` and `q_value`.

    Raises:
        InputError: An input cannot be read, or is on another genome than the states.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> genes = "data/annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
        >>> ea.gene_types(states, genes)["gene_class"][0]
        'protein_coding'
    """
    segmentation, genes = read_segmentation(states), read_genes(genes)
    pairs = assigned(segmentation, genes, assign)
    universe = pairs["gene"].unique(maintain_order=True)
    coded = genes.table.with_columns(code=pl.col("gene_class").to_physical())
    members = coded[universe].select(set="code", item=pl.int_range(pl.len()))
    present = in_states(segmentation, pairs, universe)
    test = rotation_test(coded["chrom"].gather(universe), present, members, len(GENE_CLASSES))
    table = each_with_states(pl.DataFrame({"gene_class": GENE_CLASSES}), segmentation).hstack(test)
    count = pl.col("observed").cast(pl.Int64)
    share = ratio(count, count.sum().over("state"))
    return table.select(
        *("gene_class", "state", "state_name"),
        genes=count,
        fraction_of_genes=share,
        genes_per_mb=count * 1e6 / pl.col("state_bp"),
        fraction_of_bins=tallied(segmentation, coded, [*GENE_CLASSES])["fraction_of_bins"],
        fold=ratio(share, count.sum().over("gene_class") / count.sum()),
        p_value=TWO_SIDED,
    ).with_columns(q_value=q_values())


def nearest_genes(
    regions: pl.DataFrame, genes: GenesLike, coding_only: bool = True
) -> pl.DataFrame:
    """For each region, the nearest start site's `gene_id`, `gene_name`, `distance` and `gene` row.

    The distance is 0 for a site inside the region, and the one nearest its middle is taken. All
    four are null where the chromosome has no gene.
    """
    genes = read_genes(genes)
    table = genes.table.with_row_index("gene")
    if coding_only:
        table = table.filter(genes.is_coding)
    if table.is_empty():
        raise InputError(f"{genes.name}: has no protein-coding gene.")
    chromosomes = table["chrom"].unique(maintain_order=True).cast(pl.String).to_list()
    sites = on_axis(table.select("chrom", start="tss", end="tss"), chromosomes)[0]
    starts, ends = on_axis(regions, chromosomes)
    after = np.searchsorted(sites, starts + (ends - starts) // 2)
    sides = np.clip([after - 1, after], 0, len(sites) - 1)
    off_middle = np.abs((sites[sides] - starts).astype(float) + (sites[sides] - ends + 1))
    elsewhere = sites[sides] // CHROMOSOME_STRIDE != starts // CHROMOSOME_STRIDE
    side = np.where(elsewhere, np.inf, off_middle).argmin(axis=0)
    nearest = np.choose(side, sides)
    distance = np.maximum(0, np.maximum(starts - sites[nearest], sites[nearest] - ends + 1))
    found: pl.DataFrame = table[nearest].select(
        "gene_id", "gene_name", pl.Series("distance", distance), "gene"
    )
    return found.select(pl.when(pl.Series(~elsewhere.all(axis=0))).then(pl.all()))


def gene_values(segmentation: Segmentation, genes: Genes, pairs: pl.DataFrame) -> pl.DataFrame:
    """Each `gene` of the pairs, in order, with its `place` on the axis and mean state, `value`."""
    table = pairs.group_by("gene", maintain_order=True).agg(value=pl.col("state").mean())
    sites = genes.table.select("chrom", start="tss", end="tss")[table["gene"]]
    return table.with_columns(place=on_axis(sites, segmentation.chromosomes)[0])
