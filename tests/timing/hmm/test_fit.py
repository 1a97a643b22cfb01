from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from epiarbor import _core
from epiarbor.data.track_reading import read_tracks
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.errors import InputError
from epiarbor.simulate.tracks import simulate_tracks
from epiarbor.timing.hmm.agreement import adjusted_rand_index, confusion
from epiarbor.timing.hmm.fit import fit_states


def truth(simulated):
    return simulated.start, simulated.transitions, simulated.means, simulated.variances


@pytest.mark.parametrize(
    ("bins", "tracks", "states", "missing"), [(9000, 42, 15, 0), (4000, 8, 6, 0.2), (900, 2, 2, 0)]
)
def test_the_true_states_are_recovered_in_order(bins, tracks, states, missing):
    simulated = simulate_tracks(bins, tracks, states, missing=missing, seed=1)
    data = simulated.tracks
    model = fit_states(data, states)
    assert (model.decode(data) == simulated.states).mean() > 0.97
    true_score = _core.hmm.log_likelihoods(data.values, data.chains, truth(simulated)).sum()
    assert model.fit.log_likelihood == pytest.approx(model.log_likelihood(data))
    assert model.fit.log_likelihood > true_score
    assert model.fit.stopped == "converged"


def test_forty_true_states_are_all_told_apart():
    simulated = simulate_tracks(54_000, 42, 40, seed=5)
    path = fit_states(simulated.tracks, 40).decode(simulated.tracks)
    assert adjusted_rand_score(path, simulated.states) > 0.995


def test_the_search_beats_single_climbs_on_real_data(data):
    tracks = read_tracks(data / "formats/signal/six_lines_chr21_22_with_NA.csv").normalized()
    singles = [fit_states(tracks, 8, seed, restarts=1).fit.log_likelihood for seed in range(10)]
    best = fit_states(tracks, 8).fit.log_likelihood
    assert len(set(np.round(singles))) > 3
    assert best >= max(singles) - 0.5
    assert fit_states(tracks, 8, restarts=2).fit.log_likelihood >= best - 0.5


def test_neither_threads_nor_the_order_of_tracks_change_the_fit():
    tracks = simulate_tracks(2500, 5, 4, noise=0.9, missing=0.05).tracks
    one, two = (fit_states(tracks, 6, threads=threads) for threads in (1, 2))
    assert one.to_json() == two.to_json()
    backwards = read_tracks(tracks, columns=tracks.names[::-1])
    np.testing.assert_allclose(fit_states(backwards, 6).means[:, ::-1], one.means, atol=1e-9)


def test_one_start_without_tolerance_takes_exactly_plain_steps():
    tracks = simulate_tracks(2000, 4, 4, noise=0.9).tracks
    three, five = (fit_states(tracks, 4, restarts=1, tol=0, max_iter=steps) for steps in (3, 5))
    hmm = three.to_hmmlearn().set_params(n_iter=2, covars_prior=0)
    np.testing.assert_allclose(hmm.fit(tracks.values, tracks.lengths).means_, five.means, atol=1e-8)
    assert (five.fit.iterations, five.fit.stopped) == (5, "max_iter")


def test_a_large_fit_in_single_precision_ends_at_the_optimum_in_double():
    tracks = simulate_tracks(130_000, 3, 3, noise=0.8, missing=0.05).tracks
    model = fit_states(replace(tracks, values=1000 + tracks.values), 3, restarts=1)
    begin = model.start, model.transitions, model.means - 1000, model.variances
    top = _core.hmm.refine(tracks.values, tracks.chains, begin, [1.0] * 3, 50, 1e-4)[1]
    assert model.fit.stopped == "converged"
    assert model.fit.log_likelihood == pytest.approx(top, abs=0.5)


def test_an_empty_state_is_put_to_use():
    simulated = simulate_tracks(2000, 6, 3)
    data, true = (simulated.tracks.values, simulated.tracks.chains), truth(simulated)
    stuck = (*true[:2], true[2] + np.c_[[0, 1e3, 0]], true[3])
    _, score, _, _, reseeds = _core.hmm.refine(*data, stuck, [1.0] * 6, 40, 1e-3)
    assert reseeds == 1
    assert score >= _core.hmm.log_likelihoods(*data, true).sum()


@pytest.mark.parametrize("covariance", ["full", "tied"])
@pytest.mark.parametrize(("tracks", "states"), [(3, 18), (17, 3)])
def test_a_step_with_covariances_equals_hmmlearn(cpu_level, covariance, tracks, states):
    data = simulate_tracks(600, tracks, states, noise=1.0).tracks
    model = fit_states(data, states, restarts=1, tol=0, max_iter=2, covariance=covariance)
    hmm = model.to_hmmlearn().set_params(
        n_iter=1, covars_prior=0.1 * np.eye(tracks), covars_weight=tracks + 1
    )
    hmm.fit(data.values, data.lengths)
    begin = model.start, model.transitions, model.means, model.covariances.reshape(states, -1)
    found = _core.hmm.refine_covariances(
        data.values, data.chains, begin, [0.1] * tracks, covariance == "tied", 1, 0
    )[0]
    expected = hmm.startprob_, hmm.transmat_, hmm.means_, hmm.covars_
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs.ravel(), atol=1e-8)


def test_zeros_outliers_and_a_constant_track_leave_the_fit_finite():
    values = simulate_tracks(1500, 4, 3).tracks.values.copy()
    values[:300], values[:, 2], values[700, 1] = 0, 7, 1e9
    model = fit_states(Tracks.from_numpy(values), 5)
    assert np.isfinite(model.fit.log_likelihood)
    assert model.variances.min() > 0
    assert len(set(model.decode(Tracks.from_numpy(values))[:300])) == 1


def test_fewer_distinct_rows_than_states_still_give_a_model():
    tracks = Tracks.from_numpy(np.repeat([[1.0, 1], [-1, -1]], 100, axis=0))
    path = fit_states(tracks, 5).decode(tracks)
    assert path[:100].max() < path[100:].min()


@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_correlated_noise_is_found_on_complete_bins(covariance):
    simulated = simulate_tracks(2500, 3, 3, missing=0.05, noise=0.25)
    shared = np.random.default_rng(0).normal(0, 0.25, (len(simulated.states), 1))
    tracks = replace(simulated.tracks, values=simulated.tracks.values + shared)
    model = fit_states(tracks, 3, covariance=covariance)
    assert model.fit.bins == (~np.isnan(tracks.values).any(axis=1)).sum() < len(tracks.values)
    np.testing.assert_allclose(model.covariances[:, 0, 1], 0.25**2, atol=0.02)
    assert (model.decode(tracks) == simulated.states).mean() > 0.99
    complete = tracks.where(~np.isnan(tracks.values).any(axis=1))
    assert model.fit.log_likelihood == pytest.approx(model.log_likelihood(complete))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((100, 3), {}, "15 states need at least 150 bins, but there are 100"),
        ((500, 3), {"n_states": 1}, "--states must be"),
        ((500, 3), {"n_states": 201}, "--states must be"),
        ((500, 3), {"restarts": 0}, "--restarts must be"),
        ((500, 3), {"covariance": "round"}, "--covariance must be"),
        ((200, 30), {"covariance": "full"}, "bins that have every track"),
    ],
)
def test_an_impossible_fit_is_refused(shape, options, message):
    with pytest.raises(InputError, match=message):
        fit_states(Tracks.from_numpy(np.random.default_rng(0).normal(size=shape)), **options)


def test_the_adjusted_rand_index_equals_scikit_learn():
    random = np.random.default_rng(0)
    first = random.integers(1, 6, 500)
    second = np.where(random.random(500) < 0.6, first, random.integers(1, 8, 500))
    ours = adjusted_rand_index(confusion(first, second, (5, 7)))
    assert ours == pytest.approx(adjusted_rand_score(first, second))
