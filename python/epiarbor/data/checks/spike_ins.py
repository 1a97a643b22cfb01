"""Spike-in reads against the rest, which show a change in most regions."""

import numpy as np
import polars as pl

from epiarbor.data.verdicts import SPIKE_IN
from epiarbor.runtime.arrays import Floats
from epiarbor.runtime.errors import InputError
from epiarbor.runtime.naming import listed

_FEWEST_READS = 100
_LEAST_SHIFT, _STANDARD_ERRORS = 0.5, 4
_UNREPLICATED_SPREAD = 0.2
"""In log2: what pipetting alone is taken to give, where no replicates show it."""


def spike_in_reads(samples: pl.DataFrame) -> Floats | None:
    """Each library's spike-in reads, if all have enough to scale by."""
    if SPIKE_IN not in samples:
        return None
    reads = samples[SPIKE_IN].cast(pl.Float64, strict=False).fill_null(0).to_numpy()
    return reads if reads.min() > 0 and np.median(reads) >= _FEWEST_READS else None


def spike_in_sizes(samples: pl.DataFrame, sizes: Floats) -> Floats:
    """Size factors in proportion to the spike-ins, with the geometric mean of `sizes`."""
    reads = spike_in_reads(samples)
    if reads is None:
        raise InputError(
            f"--spike-ins use: every library needs spike-in reads, and most {_FEWEST_READS} or "
            f"more. Leave their rows in the table, or give their sums in a sheet column {SPIKE_IN}."
        )
    return np.asarray(reads * np.exp(np.log(sizes / reads).mean()))


def global_shift(samples: pl.DataFrame, totals: Floats) -> str | None:
    """Says so, if cell types differ in signal per spike-in read by more than replicates do."""
    reads = spike_in_reads(samples)
    if reads is None:
        return None
    table = samples.select("cell_type").with_columns(ratio=np.log2(totals / reads))
    types = table.group_by("cell_type").agg(pl.len(), mean=pl.mean("ratio"), var=pl.var("ratio"))
    types = types.sort("mean", "cell_type")
    freedom = types["len"].to_numpy() - 1
    squares = types["var"].fill_null(0).to_numpy() @ freedom
    # One made-up degree of freedom keeps two chance twins from making any gap look large.
    variance = (squares + _UNREPLICATED_SPREAD**2) / (freedom.sum() + 1)
    (low, few, least, _), (high, many, most, _) = types.row(0), types.row(-1)
    if most - least < max(
        _LEAST_SHIFT, _STANDARD_ERRORS * np.sqrt(variance * (1 / few + 1 / many))
    ):
        return None
    return (
        f"Spike-ins show a global shift: for each spike-in read, {listed([high])} has "
        f"{2 ** (most - least):.1f} times the signal of {listed([low])}. Relative changes would "
        "hide that, or turn it round. For changes, build the tree with --spike-ins use to scale "
        "by them, or with --spike-ins ignore."
    )
