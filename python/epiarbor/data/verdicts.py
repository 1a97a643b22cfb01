"""The columns in which the checks of a study leave their verdicts with the samples.

A column is there only if it says something of some sample, so read them through this file.
"""

import numpy as np
import polars as pl

from epiarbor.runtime.arrays import Bools

RESEMBLES = "resembles"
"""The cell type that a swapped library belongs with; null for the others."""
SAME_LIBRARY = "same_library"
"""For lanes of one library, the name of the first; null for the others."""
SIZE_FACTOR = "spike_in_size"
"""A library's value at an amount of 1, where spike-ins set the scale."""
SPIKE_IN = "spike_in"
"""A library's reads in spike-in rows."""
HALF = "half"
"""Marks random halves of one group's cells, as `1` and `2`."""
COLUMNS = (RESEMBLES, SAME_LIBRARY, SIZE_FACTOR, SPIKE_IN)


def has_halves(samples: pl.DataFrame) -> bool:
    """Whether the samples of a cell type are random halves of its cells, and so no replicates."""
    return HALF in samples and samples[HALF].is_in(["1", "2"]).fill_null(False).all()


def is_swapped(samples: pl.DataFrame) -> Bools:
    """Which libraries belong with another cell type, and so say nothing of their label's."""
    if RESEMBLES not in samples:
        return np.zeros(samples.height, bool)
    return samples[RESEMBLES].is_not_null().to_numpy()


def trusted_types(samples: pl.DataFrame) -> list[str]:
    """Each library's cell type, but a swapped library is one of its own."""
    rows = zip(samples["sample"], samples["cell_type"], is_swapped(samples), strict=True)
    return [f"{name} (swapped)" if is_alone else label for name, label, is_alone in rows]


def library_of(samples: pl.DataFrame) -> list[str]:
    """A name for each sample's library. Samples that share one differ by counting noise alone."""
    if has_halves(samples):
        return samples["cell_type"].to_list()
    if SAME_LIBRARY not in samples:
        return samples["sample"].to_list()
    return samples[SAME_LIBRARY].fill_null(samples["sample"]).to_list()
