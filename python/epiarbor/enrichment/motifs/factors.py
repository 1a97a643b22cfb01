"""Groups similar motifs, and names each group by the factors that can be there.

The factors of a family bind nearly the same bases, so the best-scoring one is often not the one at
work. A factor can be at a node if its gene is expressed there or, without that knowledge, if its
promoter is open. Many silent genes have open promoters, so a promoter that opens and closes with
the motif's activity counts for more.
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
from epiarbor.runtime.arrays import Bools, Floats, Floats32, Ints
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

SIMILAR = 0.7
PROMOTER_BP = 1000
EXPRESSED_PER_MILLION = 1.0
_NAMED_FACTORS = 6
_FOLLOWING_CORRELATION, _FOLLOWING_RANGE = 0.5, 1.0
_NO_REGION = -100.0


class Families:
    """The motifs of a file, with what is known of their factors at each node."""

    def __init__(
        self, motifs: Sequence[Motif], presence: Floats, preferred: Bools | None = None
    ) -> None:
        """`presence` is motifs by nodes: 1 if the factor can be there, 0 if not, NaN if unknown.

        The `preferred` motifs lead their groups at every node.
        """
        self._similarities = Similarities(motifs)
        self.presence = presence
        self._priority = np.nan_to_num(presence, nan=1)
        if preferred is not None:
            self._priority[preferred] += 2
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
        priority = self._priority[ranked, nodes[best]]
        members = self.table[ranked].with_columns(best=best, priority=priority)
        ordered = members.sort("priority", descending=True, maintain_order=True)
        # Files spell the mouse's factors in small letters, and often have both.
        factors = pl.col("factor").filter(pl.col("factor").str.to_uppercase().is_first_distinct())
        groups = ordered.group_by("best").agg(
            group=pl.col("motif").first(), group_label=factors.head(_NAMED_FACTORS).str.join(", ")
        )
        return members.join(groups, "best", maintain_order="left").select("group", "group_label")


def of_factors(
    motifs: Sequence[Motif], genes: Genes, measure: Callable[[pl.Series], Floats]
) -> Floats:
    """Motifs by nodes, where `measure` gives the same for rows of the genes' table.

    A dimer, such as `GATA1::TAL1`, has the lower value of its factors, and an unknown one NaN.
    """
    known = genes.table.with_row_index("gene").filter(genes.is_coding)
    row_of = dict(known.select(pl.col("gene_name").str.to_uppercase(), "gene").rows())
    named = [
        [row_of[name] for name in _gene_symbols(motif.factor) if name in row_of] for motif in motifs
    ]
    of_genes = measure(pl.Series([gene for own in named for gene in own], dtype=pl.UInt32))
    parts = np.split(of_genes, np.cumsum([len(own) for own in named])[:-1])
    return np.array([np.fmin.reduce(part, initial=np.nan) for part in parts])


def _gene_symbols(factor: str) -> list[str]:
    """Without HOMER's `(Zf)` and HOCOMOCO's `_HUMAN.H11MO.0.A`."""
    return re.split(r"[:+]+", re.sub(r"\(.*|(_[A-Z]+)?\.H\d+[A-Z].*", "", factor).upper())


def follow_activity(promoters: Floats, activity: Floats) -> Bools:
    """For each motif, whether its promoter is ever open, and varies twofold with its activity."""
    x, y = (each - each.mean(axis=1, keepdims=True) for each in (promoters, activity))
    scale = np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1)
    follows: Bools = (x * y).sum(axis=1) > _FOLLOWING_CORRELATION * scale
    follows &= (promoters.max(axis=1) > 0) & (np.ptp(promoters, axis=1) >= _FOLLOWING_RANGE)
    return follows


def promoter_levels(regions: pl.DataFrame, genes: pl.DataFrame, levels: Floats32) -> Floats:
    """Genes by nodes: the highest region at the start site, less the node's median region.

    It is far below 0 without such a region, and NaN for a gene on a chromosome that has no region.
    """
    chromosomes = chromosome_names(regions)
    starts, ends = on_axis(regions, chromosomes)
    sites = on_axis(genes.select("chrom", start="tss", end="tss"), chromosomes)[0]
    medians = np.nanmedian(levels[:, :: 1 + levels.shape[1] // 20_000], axis=1)
    order = np.argsort(starts, kind="stable")
    firsts = np.searchsorted(np.maximum.accumulate(ends[order]), sites - PROMOTER_BP)
    lasts = np.searchsorted(starts[order], sites + PROMOTER_BP)
    found = np.zeros((genes.height, len(levels)))
    for gene, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        near = order[first:last][ends[order[first:last]] >= sites[gene] - PROMOTER_BP]
        found[gene] = np.fmax.reduce(levels[:, near] - medians[:, None], 1, initial=_NO_REGION)
    found[sites < CHROMOSOME_STRIDE] = np.nan
    return found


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
