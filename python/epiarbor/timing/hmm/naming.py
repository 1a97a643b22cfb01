"""Names each state for what its cell types do in it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from epiarbor.data.normalization import EARLY
from epiarbor.runtime.arrays import Floats
from epiarbor.timing.replicates import Noise


def least_difference(noise: Noise, among: int = 1) -> float:
    """The smallest difference in timing that counts: beyond replicates' own, and not trifling."""
    return max(noise.limit(among), EARLY)


def state_names(means: Floats, noise: Noise) -> tuple[str, ...]:
    """`Early1`, `Dyn1`, `Mid1`, `Late1` and so on, from the means of states by cell types.

    A state is dynamic if its cell types differ by more than replicates do, unless all of them are
    early, or all late, by more than the noise. Any other is named for its mean.
    """
    differs = np.ptp(means, axis=1) > least_difference(noise)
    stays_early = means.min(axis=1) > EARLY + noise.sd
    stays_late = means.max(axis=1) < -EARLY - noise.sd
    timing = means.mean(axis=1)
    conditions = [differs & ~stays_early & ~stays_late, timing > EARLY, timing < -EARLY]
    counts: Counter[str] = Counter()
    names = []
    for kind in np.select(conditions, ["Dyn", "Early", "Late"], "Mid").tolist():
        counts[kind] += 1
        names.append(f"{kind}{counts[kind]}")
    return tuple(names)


def state_kinds(names: Sequence[str]) -> list[str]:
    """The names without their numbers."""
    return [name.rstrip("0123456789") for name in names]
