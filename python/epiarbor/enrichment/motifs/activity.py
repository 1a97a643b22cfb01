"""Each motif's activity at each node, after chromVAR (Schep et al. 2017).

chromVAR compares a motif's regions with random sets of regions of the same GC content and mean
level. The mean and variance of such sets are known, so none is drawn here.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.enrichment.matched import strata_of
from epiarbor.enrichment.motifs.factors import Families
from epiarbor.enrichment.motifs.scanning import Scan
from epiarbor.runtime.arrays import Floats, Floats32, Ints

_GC_CLASSES, _LEVEL_CLASSES, _WIDTH_CLASSES = 20, 10, 5


@dataclass(frozen=True, eq=False)
class Activity:
    """Arrays by motif and node. They are NaN where a motif's regions cannot differ from others."""

    activity: Floats
    """The z-score of `deviation`."""
    deviation: Floats
    """The mean excess of the motif's regions over their strata."""
    change: Floats
    """The z-score of the difference from the parent."""

    def table(self, families: Families, nodes: pl.Series) -> pl.DataFrame:
        """A row for each node and motif, the most variable motif first."""
        scores = np.nan_to_num(self.activity)
        order = np.argsort(-scores.std(axis=1), kind="stable")
        groups = families.grouped(order, scores.argmax(axis=1)[order])
        motifs = families.table[order].hstack(groups)
        rows = nodes.to_frame("node").join(motifs, how="cross", maintain_order="left_right")
        return rows.with_columns(
            pl.Series(name, values[order].T.ravel().round(4), nan_to_null=True)
            for name, values in vars(self).items()
        ).select("node", "motif", *vars(self), "factor", *groups.columns)


def motif_activity(scan: Scan, levels: Floats32, parents: Ints) -> Activity:
    """`levels` is nodes by regions. The root is its own parent."""
    values = np.take(levels.T, scan.regions["region"].to_numpy(), axis=0)
    # A region that some node lacks counts as unchanged.
    values[np.isnan(values.sum(axis=1))] = 0
    means = values.mean(axis=1)
    strata = strata_of(
        (scan.regions["gc"], _GC_CLASSES),
        (pl.Series(means), _LEVEL_CLASSES),
        (scan.regions["width"], _WIDTH_CLASSES),
    )
    sizes = np.bincount(strata)
    spreads, step_spreads = np.zeros((2, len(sizes), values.shape[1]))
    for stratum, rows in enumerate(
        np.split(np.argsort(strata, kind="stable"), sizes.cumsum()[:-1])
    ):
        own = values[rows] - means[rows, None]
        values[rows] = own = own - own.mean(axis=0)
        spreads[stratum] = np.square(own).mean(axis=0)
        step_spreads[stratum] = np.square(own - own.take(parents, axis=1)).mean(axis=0)
    sums = _core.motifs.motif_sums(scan.found, values).reshape(-1, values.shape[1])
    sums, counts = sums[: len(scan.motifs)], scan.counts_by(strata).T
    # The variance of a sum that is drawn without replacement, in units of the stratum's own.
    weights = counts * (sizes - counts) / (sizes - 1).clip(1)
    return Activity(
        _quotient(sums, np.sqrt(weights @ spreads)),
        _quotient(sums, counts.sum(axis=1, keepdims=True).astype(float)),
        _quotient(sums - sums[:, parents], np.sqrt(weights @ step_spreads)),
    )


def _quotient(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)
