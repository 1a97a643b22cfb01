"""Tests lists of regions for motifs, against regions of the same GC content and width."""

import numpy as np
import polars as pl

from epiarbor import _core
from epiarbor.enrichment.matched import strata_of
from epiarbor.enrichment.motifs.factors import Families
from epiarbor.enrichment.motifs.scanning import Scan
from epiarbor.enrichment.nulls import SIGNIFICANT, q_values, ratio
from epiarbor.runtime.arrays import Bools

_GC_CLASSES, _WIDTH_CLASSES = 40, 8


class MotifTest:
    """What all lists share: the strata of the scanned regions, and each motif's rate in them."""

    def __init__(self, scan: Scan, families: Families) -> None:
        self._scan, self._families = scan, families
        self._strata = strata_of(
            (scan.regions["gc"], _GC_CLASSES), (scan.regions["width"], _WIDTH_CLASSES)
        )
        self._rates = scan.counts_by(self._strata) / np.bincount(self._strata)[:, None]

    def of(self, is_listed: Bools, node: int) -> pl.DataFrame:
        """A row for each motif, best first, or none if no region of the list was scanned.

        `node` is where the listed regions are open, and so where their factors must be.
        """
        motifs, total = self._scan.motifs, self._scan.regions.height
        rows = np.flatnonzero(is_listed[self._scan.regions["region"].to_numpy()])
        observed = self._scan.counts(rows)
        expected = np.bincount(self._strata[rows], minlength=len(self._rates)) @ self._rates
        # Fisher's test, had all regions the list's own mix of strata.
        marked = np.ceil(expected * total / max(len(rows), 1) - 1e-6).astype(np.int64)
        marked = np.clip(marked, observed, observed + total - len(rows))
        counts = np.column_stack([observed, marked, np.full(len(motifs), len(rows))])
        table = self._families.table.with_columns(
            regions=observed,
            list_regions=counts[:, 2],
            expected=expected.round(6),
            p_value=_core.overlaps.hypergeometric_tails(total, counts),
            factor_present=pl.Series(self._families.presence[:, node], nan_to_null=True) > 0,
        )
        # The best p-values are too small for a float, so the excess decides among them.
        excess = (pl.col("regions") - pl.col("expected")) / (pl.col("expected") + 1).sqrt()
        table = table.with_row_index("row").filter(pl.col("list_regions") > 0)
        table = table.with_columns(q_value=q_values()).sort("p_value", -excess, "motif")
        enriched = table.filter(pl.col("q_value") < SIGNIFICANT)["row"].to_numpy()
        groups = self._families.grouped(enriched, np.full(len(enriched), node))
        return table.select(
            *("motif", "factor", "regions", "list_regions", "expected"),
            ratio(pl.col("regions"), pl.col("expected")).alias("fold"),
            *("p_value", "q_value"),
            *(column.extend_constant(None, table.height - groups.height) for column in groups),
            "factor_present",
        )
