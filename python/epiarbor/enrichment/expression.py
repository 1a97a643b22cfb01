"""How strongly the genes of each state are expressed."""

import numpy as np
import polars as pl

from epiarbor.data.segmentation import SegmentationLike, read_segmentation
from epiarbor.enrichment.genes import Assign, assigned
from epiarbor.enrichment.matching import match_genes
from epiarbor.enrichment.regions import each_with_states
from epiarbor.io.genes.expression import Expression, read_expression
from epiarbor.io.genes.files import GenesLike, read_genes
from epiarbor.io.tables.reader import TableLike
from epiarbor.runtime.errors import InputError


def expression_by_state(
    states: SegmentationLike,
    genes: GenesLike,
    expression: Expression | TableLike,
    assign: Assign = "tss",
) -> pl.DataFrame:
    """The mean expression of each state's protein-coding genes, in each sample.

    Args:
        states: A states folder or result, a BED whose names are states, or such a frame.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returns.
        expression: RPKM or TPM, as a file or frame of genes by samples.
        assign: A gene has the state at its start site, each that it overlaps, or one it is inside.

    Returns:
        A row for each `sample` and `state`: `state_name`, `log10_mean`, `mean`, `median` and
        `genes`.

    Raises:
        InputError: The table names none of the genes that have a state.

    Example:
        >>> rows = {"chrom": "17", "start": [0, 9_000_000], "end": [9_000_000, 80_000_000]}
        >>> states = pl.DataFrame(rows).with_columns(state=pl.Series(["early", "late"]))
        >>> genes = "data/annotation_hg19/gencode.v19.genes.rebuilt.gtf.gz"
        >>> table = pl.DataFrame({"gene": ["TP53", "BRCA1"], "liver": [10.0, 1.0]})
        >>> ea.expression_by_state(states, genes, table)["log10_mean"].to_list()
        [1.0, 0.0]
    """
    segmentation, genes = read_segmentation(states), read_genes(genes)
    expression = expression if isinstance(expression, Expression) else read_expression(expression)
    coding = genes.table.with_row_index("gene").filter(genes.is_coding)
    match = match_genes(genes, expression.identifiers, expression.name, expression.symbols)
    rows = (
        expression.identifiers.to_frame("identifier")
        .with_row_index("row")
        .join(match.pairs, "identifier")
        .join(coding, "gene", "semi")
        .join(assigned(segmentation, genes, assign), "gene")
        .sort("gene", "identifier", "row")
    )
    if rows.is_empty():
        raise InputError(f"{expression.name}: lists no protein-coding gene that has a state.")
    summaries = [
        _summarised(expression.values, rows.filter(pl.col("state") == state))
        for state in segmentation.states["state"]
    ]
    counts, means, medians = np.transpose(summaries, (1, 2, 0)).reshape(3, -1)
    table = each_with_states(pl.DataFrame({"sample": expression.values.columns}), segmentation)
    mean = pl.lit(pl.Series(means, nan_to_null=True))
    return table.select(
        *("sample", "state", "state_name"),
        log10_mean=pl.when(mean > 0).then(mean.log10()),
        mean=mean,
        median=pl.Series(medians, nan_to_null=True),
        genes=counts.astype(np.int64),
    )


def _summarised(values: pl.DataFrame, rows: pl.DataFrame) -> np.ndarray:
    """The count, mean and median of each sample. A gene with several rows has their sum."""
    chosen = values[rows["row"]]
    chosen.columns = [str(place) for place in range(chosen.width)]
    if rows["gene"].is_duplicated().any():
        sums = pl.when(pl.all().count() > 0).then(pl.all().sum())
        chosen = chosen.with_columns(rows["gene"]).group_by("gene").agg(sums).drop("gene")
    # Sorted, so that a sum does not depend on the order of rows.
    ordered = np.sort(chosen.to_numpy(), axis=0)
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    means = np.nansum(ordered, axis=0) / np.where(counts, counts, np.nan)
    return np.array([counts, means, chosen.median().cast(pl.Float64).to_numpy()[0]])
