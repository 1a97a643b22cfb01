"""Each motif's activity at each node, after chromVAR (Schep et al. 2017).

chromVAR compares a motif's regions with random sets of regions of the same GC content and mean
level. The mean and variance of such sets are known, so none is drawn here.
"""

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.enrichment.matched import strata_of
from epiarbor.enrichment.motifs.factors import Families
from epiarbor.enrichment.motifs.scanning import Scan
from epiarbor.runtime.arrays import Floats, Floats32, Ints

_GC_CLASSES, _LEVEL_CLASSES, _WIDTH_CLASSES = 20, 10, 5


def activity_table(
    scan: Scan, families: Families, levels: Floats32, nodes: pl.Series, parents: Ints
) -> pl.DataFrame:
    """A row for each node and motif. `levels` is nodes by regions, and the root its own parent."""
    by_region = np.take(levels.T, scan.regions["region"].to_numpy(), axis=0)
    means = np.nan_to_num(by_region).mean(axis=1)
    strata = strata_of(
        (scan.regions["gc"], _GC_CLASSES),
        (pl.Series(means), _LEVEL_CLASSES),
        (scan.regions["width"], _WIDTH_CLASSES),
    )
    by_region -= means[:, None]
    deviations, activities, changes = _deviations(scan, by_region, strata, parents)
    # Families are formed from the most variable motif on, and led by a factor of its best node.
    order = np.argsort(-np.nan_to_num(activities).std(axis=1), kind="stable")
    groups = families.grouped(order, np.nan_to_num(activities).argmax(axis=1)[order])
    motifs = families.table[order].hstack(groups)
    return (
        nodes.to_frame("node")
        .join(motifs, how="cross", maintain_order="left_right")
        .with_columns(
            pl.Series(name, values[order].T.ravel().round(4), nan_to_null=True)
            for name, values in {
                "activity": activities,
                "deviation": deviations,
                "change": changes,
            }.items()
        )
        .select("node", "motif", "activity", "deviation", "change", "factor", *groups.columns)
    )


def _deviations(
    scan: Scan, values: Floats32, strata: Ints, parents: Ints
) -> tuple[Floats, Floats, Floats]:
    """By motif and node: its regions' mean excess over their strata, the z-score of that, and the
    z-score of the difference from the parent. `values` is regions by nodes, and is overwritten."""
    sizes = np.bincount(strata)
    spreads, step_spreads = np.zeros((2, len(sizes), values.shape[1]))
    for stratum, rows in enumerate(
        np.split(np.argsort(strata, kind="stable"), sizes.cumsum()[:-1])
    ):
        own = np.nan_to_num(values[rows])
        values[rows] = own = own - own.mean(axis=0)
        spreads[stratum] = np.square(own).mean(axis=0)
        step_spreads[stratum] = np.square(own - own[:, parents]).mean(axis=0)
    sums = _core.motifs.motif_sums(scan.found, values).reshape(-1, values.shape[1])
    sums, counts = sums[: len(scan.motifs)], scan.counts_by(strata).T
    # The variance of a sum that is drawn without replacement, in units of the stratum's own.
    weights = counts * (sizes - counts) / (sizes - 1).clip(1)
    return (
        _quotient(sums, counts.sum(axis=1, keepdims=True).astype(float)),
        _quotient(sums, np.sqrt(weights @ spreads)),
        _quotient(sums - sums[:, parents], np.sqrt(weights @ step_spreads)),
    )


def _quotient(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)
