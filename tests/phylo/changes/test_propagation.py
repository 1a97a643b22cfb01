"""The kernel against exact inference, by dense algebra over every choice of components."""

import itertools

import numpy as np
import pytest

import epiarbor as ea
from epiarbor import _core

PARENTS = np.array([0, 0, 1, 1, 0], np.uint32)
HOMES = np.array([0, 2, 3, 3, 4], np.uint32)
BASELINE = (0.5, 2.0)
STEPS = (np.eye(5) - np.eye(5)[PARENTS])[1:]


def model(values, components, sides=None, variance=0.1, parents=PARENTS, homes=HOMES):
    values = np.asarray(values, np.float32)
    sides = np.zeros(values.shape, np.int8) if sides is None else np.asarray(sides, np.int8)
    variances = np.full_like(values, variance)
    return parents, homes, values, variances, sides, np.float32(components), BASELINE


def posteriors(model, weights, noise=0.0):
    nodes, regions = len(model[0]), model[2].shape[1]
    parameters = [np.tile(np.float32(weights), nodes), np.zeros(len(model[1]), np.float32)]
    noise = np.full((nodes, regions), noise, np.float32)
    found = _core.changes.posteriors(model, parameters, noise, 0.0)
    return [array.reshape(nodes, regions) for array in found]


def prior(branch_variances):
    precision = STEPS.T / np.asarray(branch_variances) @ STEPS + np.eye(5) / (5 * BASELINE[1])
    return np.full(5, BASELINE[0]), np.linalg.inv(precision), precision


def exact(values, components, weights):
    """The mean and variance of each branch's effect in one region."""
    known = ~np.isnan(values)
    read, total, moments = np.eye(5)[HOMES[known]], 0, 0
    for choice in itertools.product(range(len(components)), repeat=4):
        variances = np.take(components, choice) + 1e-9
        mean, covariance, precision = prior(variances)
        seen = read @ covariance @ read.T + 0.1 * np.eye(len(read))
        gain, errors = covariance @ read.T @ np.linalg.inv(seen), values[known] - read @ mean
        volume = variances.prod() * np.linalg.det(precision) * np.linalg.det(seen)
        weight = np.exp(-errors @ np.linalg.solve(seen, errors) / 2) / np.sqrt(volume)
        weight *= np.take(weights, choice).prod()
        effects = STEPS @ (mean + gain @ errors)
        spreads = np.diag(STEPS @ (covariance - gain @ read @ covariance) @ STEPS.T)
        total, moments = (
            total + weight,
            moments + weight * np.array([effects, effects**2 + spreads]),
        )
    return moments[0] / total, moments[1] / total - (moments[0] / total) ** 2


def test_a_normal_prior_gives_the_exact_posterior_with_gaps():
    values = np.random.default_rng(0).normal(size=(5, 21))
    values[[1, 2, 4], [0, 1, 2]] = np.nan
    levels, _, effects, errors, _ = posteriors(model(values, [0.7]), [1])
    for region, column in enumerate(values.T):
        means, variances = exact(column, [0.7], [1])
        assert effects[1:, region] == pytest.approx(means, abs=1e-3)
        assert errors[1:, region] ** 2 == pytest.approx(variances, abs=1e-3)
    assert STEPS @ levels == pytest.approx(effects[1:], abs=1e-3)


def test_a_mixture_is_close_to_the_sum_over_its_components():
    random, components, weights = np.random.default_rng(1), [0, 0.5, 8], [0.7, 0.2, 0.1]
    steps = random.normal(size=(4, 60)) * np.sqrt(random.choice(components, (4, 60), p=weights))
    values = (np.linalg.pinv(STEPS) @ steps)[HOMES] + random.normal(0, 0.1**0.5, (5, 60))
    effects = posteriors(model(values, components), weights)[2][1:]
    means = np.array([exact(column, components, weights)[0] for column in values.T]).T
    assert np.abs(effects - means).mean() < 0.02


def test_a_private_change_stays_on_its_own_branch():
    found = posteriors(model([[0], [5], [0], [0], [0]], [0, 0.5, 8]), [0.7, 0.2, 0.1], 0.2)
    assert found[2][:, 0] == pytest.approx([0, 0, 5, 0, 0], abs=0.2)
    assert found[4][2, 0] > 0.99 > 0.2 > np.delete(found[4], 2).max()


def test_censored_readings_match_rejection_sampling():
    random = np.random.default_rng(2)
    limits, sides = np.array([0, 0.5, -0.5, 0, 1]), np.array([-1, 1, 1, -1, -1])
    truth = random.multivariate_normal(*prior([0.7] * 4)[:2], 1_000_000)
    read = truth[:, HOMES] + random.normal(0, 0.1**0.5, truth.shape)
    kept = truth[((read - limits) * sides > 0).all(axis=1)]
    levels, presence, *_ = posteriors(model(limits[:, None], [0.7], sides[:, None]), [1])
    assert levels[:, 0] == pytest.approx(kept.mean(axis=0), abs=0.04)
    assert presence[:, 0] == pytest.approx((kept > 0).mean(axis=0), abs=0.04)


def test_em_finds_each_branchs_share_of_changes():
    random, shares = np.random.default_rng(3), np.array([[0.05], [0.4], [0.0], [0.2]])
    steps = random.normal(0, 2, (4, 6000)) * (random.random((4, 6000)) < shares)
    values = (np.linalg.pinv(STEPS) @ steps)[HOMES] + random.normal(0, 0.1**0.5, (5, 6000))
    weights, offsets = _core.changes.fit(model(values, [0, 4]), False)
    assert weights.reshape(5, 2)[1:, 1] == pytest.approx(shares[:, 0], abs=0.025)
    assert not offsets.any()


def test_every_cpu_level_gives_the_same_bits():
    random = np.random.default_rng(4)
    arrays = model(random.normal(size=(5, 99)), [0, 1, 4], random.integers(-1, 2, (5, 99)))
    found = []
    for level in reversed(_core.cpu_levels()):
        _core.set_cpu_level(level)
        found.append([*_core.changes.fit(arrays, True), *posteriors(arrays, [0.5, 0.3, 0.2])])
    for other in found[1:]:
        assert all(map(np.array_equal, found[0], other))


@pytest.mark.parametrize(
    "broken", [{"parents": PARENTS[::-1] + 1}, {"homes": HOMES + 1}, {"variance": 0}]
)
def test_arrays_that_make_no_model_are_refused(broken):
    with pytest.raises(ea.InputError):
        _core.changes.fit(model(np.zeros((5, 3)), [1], **broken), False)
