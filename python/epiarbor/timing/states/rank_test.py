"""The Mann-Whitney U test. Importing SciPy's would take a fifth of a whole analysis."""

import math

import numpy as np

from epiarbor.runtime.arrays import Floats

_MOST_EXACT = 8


def mann_whitney(first: Floats, second: Floats) -> float:
    """The two-sided p-value, as SciPy gives it: exact if a side is small and nothing is tied."""
    m, n = len(first), len(second)
    _, levels, ties = np.unique(np.r_[first, second], return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - (ties - 1) / 2)[levels]
    u = ranks[:m].sum() - m * (m + 1) / 2
    u = min(u, m * n - u)
    if min(m, n) <= _MOST_EXACT and ties.max() == 1:
        return min(1.0, 2 * _orders_up_to(int(u), min(m, n), max(m, n)) / math.comb(m + n, m))
    tied = (ties.astype(np.float64) ** 3 - ties).sum() / ((m + n) * (m + n - 1))
    variance = m * n * (m + n + 1 - tied) / 12
    if variance <= 0:
        return 1.0
    return min(1.0, math.erfc((m * n / 2 - u - 0.5) / math.sqrt(2 * variance)))


def _orders_up_to(u: int, m: int, n: int) -> int:
    """How many orders of m and n values have a U of at most `u`.

    The counts are the coefficients of the product of (1 - q^(n + i)) / (1 - q^i), for i up to m.
    """
    counts = [1] + [0] * u
    for i in range(1, m + 1):
        for power in range(u, n + i - 1, -1):
            counts[power] -= counts[power - n - i]
        for power in range(i, u + 1):
            counts[power] += counts[power - i]
    return sum(counts)
