"""Where a fit begins. The data are standardised, so every track has mean 0 and variance 1."""

from collections.abc import Callable
from functools import partial

import numpy as np

from epiarbor.runtime.arrays import Floats
from epiarbor.timing.hmm.em import AcceleratedEM, Data, Parameters
from epiarbor.timing.hmm.moves import Split, find_splits, moved

Start = Callable[[Data], Parameters]

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_STAYING = 0.85
_GROWTH_STEPS = 6
SCATTERED_STARTS = 6
SEEDING_BINS = 2000


def _around(means: Floats, variance: float) -> Parameters:
    count = len(means)
    transitions = _STAYING * np.eye(count) + (1 - _STAYING) / count
    variances = np.full(means.shape, max(variance, 1e-3))
    return Parameters(np.full(count, 1 / count), transitions, means, variances)


def _some_bins(data: Data) -> Floats:
    rows = data.rows()
    return np.nan_to_num(data.values[rows[:: max(1, len(rows) // SEEDING_BINS)]].astype(np.float64))


def sliced_start(data: Data, n_states: int) -> Parameters:
    """States as equal slices of the bins, from late to early."""
    values = _some_bins(data)
    slices = np.array_split(values[np.argsort(values.sum(axis=1), kind="stable")], n_states)
    spread = float(np.mean([each.var(axis=0) for each in slices]))
    return _around(np.array([each.mean(axis=0) for each in slices]), spread)


def grown_start(data: Data, n_states: int) -> Parameters:
    """From one state, splits the half of them that gain most, until there are enough."""
    model = _around(np.zeros((1, data.values.shape[1])), 1.0)
    while (count := len(model.start)) < n_states:
        step = AcceleratedEM(data, model).advance(_GROWTH_STEPS if count > 1 else 0, 0).best
        best: dict[int, Split] = {}
        for split in find_splits(data, step):
            best.setdefault(split.state, split)
        if not best:
            return sliced_start(data, n_states)
        wanted = min(n_states - count, max(1, round(count / 2)))
        model = moved(step, list(best.values())[:wanted])
    return model


def scattered_start(data: Data, draws: Floats) -> Parameters:
    """States at bins that lie far apart, as in k-means++. Each state has a draw from 0 to 1."""
    values = _some_bins(data)
    means, distances = np.empty((len(draws), values.shape[1])), np.full(len(values), np.inf)
    weights = np.ones(len(values))
    for mean, draw in zip(means, draws, strict=True):
        reach = weights.cumsum()
        mean[:] = values[np.searchsorted(reach[:-1], draw * reach[-1], side="right")]
        distances = np.minimum(distances, ((values - mean) ** 2).mean(axis=1))
        weights = distances + 1e-12
    return _around(means, float(weights.mean()))


def fixed_starts(n_states: int) -> list[Start]:
    """The starts that need no seed. Multiples of the golden ratio stand in for random numbers."""
    multiples = np.arange(1, SCATTERED_STARTS * n_states + 1) * _GOLDEN_RATIO
    draws = (multiples % 1).reshape(SCATTERED_STARTS, n_states)
    scattered = [partial(scattered_start, draws=each) for each in draws]
    sliced, grown = (partial(start, n_states=n_states) for start in (sliced_start, grown_start))
    return [sliced, grown, *scattered]


def random_start(n_states: int, random: np.random.Generator) -> Start:
    return partial(scattered_start, draws=random.random(n_states))
