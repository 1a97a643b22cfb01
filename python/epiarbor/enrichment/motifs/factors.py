"""Groups similar motifs, and names each group by the factors that can be there.

The factors of a family bind nearly the same bases, so the best-scoring one is often not the one at
work. A factor can be at a node if its gene is expressed there or, without that knowledge, if its
promoter is open.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from epiarbor.enrichment.folding import leaders
from epiarbor.enrichment.matching import match_genes
from epiarbor.enrichment.motifs.similarity import Similarities
from epiarbor.genome.overlaps import CHROMOSOME_STRIDE, chromosome_names, on_axis
from epiarbor.io.genes.expression import Expression
from epiarbor.io.genes.files import Genes
from epiarbor.io.motifs import Motif
from epiarbor.runtime.arrays import Floats, Floats32, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

SIMILAR = 0.7
PROMOTER_BP = 1000
EXPRESSED_PER_MILLION = 1.0
_NAMED_FACTORS = 6


class Families:
    """The motifs of a file, with what is known of their factors at each node."""

    def __init__(self, motifs: Sequence[Motif], presence: Floats) -> None:
        """`presence` is motifs by nodes: 1 if the factor can be there, 0 if not, NaN if unknown."""
        self._similarities = Similarities(motifs)
        self.presence = presence
        self.table = pl.DataFrame(
            {"motif": [it.name for it in motifs], "factor": [it.factor for it in motifs]}
        )

    def grouped(self, ranked: Ints, nodes: Ints) -> pl.DataFrame:
        """For motifs from best to worst, the leading motif of its `group`, and the `group_label`.

        A group is the best motif and those like it. Those members go last that cannot be at the
        node which `nodes` gives for that best motif.
        """
        best = leaders(
            len(ranked), lambda one: self._similarities.of(ranked[one])[ranked] >= SIMILAR
        )
        presence = np.nan_to_num(self.presence[ranked, nodes[best]], nan=1)
        members = self.table[ranked].with_columns(best=best, presence=presence).with_row_index()
        ordered = members.sort("presence", descending=True, maintain_order=True)
        # Files spell the mouse's factors in small letters, and often have both.
        factors = pl.col("factor").filter(pl.col("factor").str.to_uppercase().is_first_distinct())
        groups = ordered.group_by("best").agg(
            group=pl.col("motif").first(), group_label=factors.head(_NAMED_FACTORS).str.join(", ")
        )
        return members.join(groups, "best", maintain_order="left").select("group", "group_label")


def factor_presence(
    motifs: Sequence[Motif], genes: Genes, presence_of: Callable[[pl.Series], Floats]
) -> Floats:
    """Motifs by nodes. `presence_of` gives the same for rows of the genes' table.

    A dimer, such as `GATA1::TAL1`, needs both of its factors.
    """
    known = genes.table.with_row_index("gene").filter(genes.is_coding)
    row_of = dict(known.select(pl.col("gene_name").str.to_uppercase(), "gene").rows())
    named = [
        [row_of[name] for name in _gene_symbols(motif.factor) if name in row_of] for motif in motifs
    ]
    of_genes = presence_of(pl.Series([gene for own in named for gene in own], dtype=pl.UInt32))
    parts = np.split(of_genes, np.cumsum([len(own) for own in named])[:-1])
    return np.array([np.fmin.reduce(part, initial=np.nan) for part in parts])


def _gene_symbols(factor: str) -> list[str]:
    """Without HOMER's `(Zf)` and HOCOMOCO's `_HUMAN.H11MO.0.A`."""
    return re.split(r"[:+]+", re.sub(r"\(.*|(_[A-Z]+)?\.H\d+[A-Z].*", "", factor).upper())


def open_promoters(regions: pl.DataFrame, genes: pl.DataFrame, levels: Floats32) -> Floats:
    """Genes by nodes: 1 if a region at the start site is above the node's median region, else 0.

    It is NaN for a gene on a chromosome that has no region.
    """
    chromosomes = chromosome_names(regions)
    starts, ends = on_axis(regions, chromosomes)
    sites = on_axis(genes.select("chrom", start="tss", end="tss"), chromosomes)[0]
    medians = np.nanmedian(levels[:, :: 1 + levels.shape[1] // 20_000], axis=1)
    order = np.argsort(starts, kind="stable")
    firsts = np.searchsorted(np.maximum.accumulate(ends[order]), sites - PROMOTER_BP)
    lasts = np.searchsorted(starts[order], sites + PROMOTER_BP)
    is_open = np.zeros((genes.height, len(levels)))
    for gene, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        near = order[first:last][ends[order[first:last]] >= sites[gene] - PROMOTER_BP]
        is_open[gene] = (levels[:, near] > medians[:, None]).any(axis=1)
    is_open[sites < CHROMOSOME_STRIDE] = np.nan
    return is_open


class ExpressedGenes:
    """Which genes a table of expression has in each cell type."""

    def __init__(self, expression: Expression, genes: Genes, samples: pl.DataFrame) -> None:
        """A column is named for a `sample` or a `cell_type`, alone or before a suffix like `_2`."""
        self._values = expression.values
        match = match_genes(genes, expression.identifiers, expression.name, expression.symbols)
        rows = expression.identifiers.to_frame("identifier").with_row_index("row")
        self._row_of = dict(rows.join(match.pairs, "identifier").sort("row")["gene", "row"].rows())
        names = dict(samples["sample", "cell_type"].rows()) | {
            it: it for it in samples["cell_type"]
        }
        self.columns: dict[str, list[str]] = {}
        for column in self._values.columns:
            fitting = [it for it in names if re.match(rf"(?i){re.escape(it)}($|[_. -])", column)]
            if fitting:
                self.columns.setdefault(names[max(fitting, key=len)], []).append(column)
        if not self.columns:
            raise InputError(
                f"{expression.name}: no column is named for a cell type or a sample of the tree. "
                f"It has {listed(self._values.columns)}, and the tree {listed(sorted(names))}."
            )

    def at(self, wanted: pl.Series, nodes: pl.Series, parents: Ints) -> Floats:
        """The `wanted` genes by nodes: 1 if expressed, 0 if not, and NaN if the table lacks it.

        A node without a column expresses what any of its children does.
        """
        is_listed = wanted.is_in(list(self._row_of)).to_numpy()
        # As shares of a million, so that counts, RPKM and TPM are judged alike.
        shares = self._values.select(pl.all() / pl.all().sum() * 1e6)
        shares = shares[[self._row_of[gene] for gene in wanted.filter(is_listed)]]
        found = np.full((len(wanted), len(nodes)), np.nan)
        for node in reversed(range(len(nodes))):
            if columns := self.columns.get(nodes[node]):
                means = shares[columns].mean_horizontal().to_numpy()
                found[is_listed, node] = means >= EXPRESSED_PER_MILLION
            found[:, parents[node]] = np.fmax(found[:, parents[node]], found[:, node])
        return found
