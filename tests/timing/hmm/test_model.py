import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from epiarbor import _core
from epiarbor.data.track_reading import read_tracks
from epiarbor.data.tracks import Tracks
from epiarbor.runtime.errors import InputError
from epiarbor.simulate.tracks import simulate_tracks
from epiarbor.timing.hmm.model import StateModel, absolute_thresholds
from epiarbor.timing.hmm.naming import state_names
from epiarbor.timing.replicates import Noise


def true_model(simulated, covariance="diag"):
    names = simulated.tracks.names
    arrays = simulated.start, simulated.transitions, simulated.means, simulated.variances
    model = StateModel(names, *arrays, absolute_thresholds(len(names)))
    if covariance == "diag":
        return model
    deviations = np.sqrt(simulated.variances)
    if covariance == "tied":
        deviations[:] = deviations[0]
    matrices = deviations[:, :, None] * deviations[:, None] * (0.4 + 0.6 * np.eye(len(names)))
    return replace(model, variances=deviations**2, covariance=covariance, covariances=matrices)


@pytest.mark.parametrize(
    ("states", "tracks", "covariance"),
    [
        (2, 2, "diag"),
        (15, 42, "diag"),
        (17, 16, "diag"),
        (40, 3, "diag"),
        (70, 60, "diag"),
        (5, 4, "full"),
        (18, 4, "tied"),
    ],
)
def test_likelihoods_posteriors_and_paths_equal_hmmlearn(cpu_level, states, tracks, covariance):
    simulated = simulate_tracks(701, tracks, states, noise=0.8)
    model, data = true_model(simulated, covariance), simulated.tracks
    hmm, given = model.to_hmmlearn(), (data.values, data.lengths)
    score, posteriors = hmm.score_samples(*given)
    assert model.log_likelihood(data) == pytest.approx(score, rel=1e-12)
    np.testing.assert_allclose(model.posteriors(data), posteriors, atol=1e-10)
    np.testing.assert_array_equal(model.decode(data), hmm.predict(*given) + 1)
    path, own, _ = model.segment(data)
    np.testing.assert_allclose(own, posteriors[np.arange(701), path - 1], atol=1e-10)
    back = StateModel.from_hmmlearn(hmm, data.names)
    assert back.log_likelihood(data) == pytest.approx(score, rel=1e-12)


@pytest.mark.parametrize(("states", "tracks"), [(3, 2), (19, 35)])
def test_an_em_step_equals_hmmlearn(cpu_level, states, tracks):
    simulated = simulate_tracks(3000, tracks, states, noise=1.5)
    model, data = true_model(simulated), simulated.tracks
    hmm = model.to_hmmlearn().set_params(n_iter=1, covars_prior=0).fit(data.values, data.lengths)
    begin = model.start, model.transitions, model.means, model.variances
    expected = hmm.startprob_, hmm.transmat_, hmm.means_, hmm.covars_.diagonal(axis1=1, axis2=2)
    found, _ = _core.hmm.em_step(data.values, data.chains, begin)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs.ravel(), atol=1e-9)


def naive_log_likelihood(model, tracks):
    matrices = model.covariances
    if matrices is None:
        matrices = [np.diag(variances) for variances in model.variances]
    total = 0.0
    for first, end in tracks.chains:
        prior = np.log(model.start)
        for values in tracks.values[first:end]:
            seen = ~np.isnan(values)
            joint = prior + [
                multivariate_normal.logpdf(values[seen], mean[seen], matrix[np.ix_(seen, seen)])
                for mean, matrix in zip(model.means, matrices, strict=True)
            ]
            prior = logsumexp(joint[:, None] + np.log(model.transitions), axis=0)
        total += logsumexp(joint)
    return total


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_missing_values_and_absent_tracks_are_marginalised(covariance):
    simulated = simulate_tracks(150, 4, 3, missing=0.3)
    model, tracks = true_model(simulated, covariance), simulated.tracks
    assert model.log_likelihood(tracks) == pytest.approx(naive_log_likelihood(model, tracks))
    fewer = read_tracks(tracks, columns=tracks.names[:0:-1])
    blanked = replace(
        fewer,
        samples=tracks.samples,
        values=np.c_[np.full(len(fewer.values), np.nan), fewer.values[:, ::-1]],
    )
    assert model.log_likelihood(fewer) == pytest.approx(naive_log_likelihood(model, blanked))


def test_outliers_and_impossible_steps_do_not_underflow(cpu_level):
    simulated = simulate_tracks(200, 3, 3, n_chromosomes=1)
    values = simulated.tracks.values.copy()
    values[[50, 51, 120]] = [[1e4], [-1e6], [300]]
    tracks, model = replace(simulated.tracks, values=values), true_model(simulated)
    assert model.log_likelihood(tracks) == pytest.approx(naive_log_likelihood(model, tracks))
    stuck = replace(model, transitions=np.eye(3), start=np.array([1.0, 0, 0]))
    np.testing.assert_allclose(stuck.posteriors(tracks).sum(axis=1), 1)


def test_a_chain_too_long_for_memory_is_refused():
    model = true_model(simulate_tracks(300, 1, 200))
    tracks = Tracks.from_numpy(np.zeros((2_600_000, 1)), model.tracks)
    with pytest.raises(InputError, match="too many bins for this many states"):
        model.log_likelihood(tracks)


def test_a_state_is_named_for_what_its_cell_types_do():
    means = np.array([[3, 1.5], [2, 0], [0.8, 0.2], [0.2, -0.4], [-1, -1.1], [-0.5, -2], [-1, -3]])
    names = state_names(means, Noise(0.35, from_replicates=True))
    assert names == ("Early1", "Dyn1", "Early2", "Mid1", "Late1", "Dyn2", "Late2")


def test_a_stored_model_keeps_its_names():
    stored = true_model(simulate_tracks(200, 3, 3)).to_json()
    stored["states"] = ["Dyn1", "Dyn2", "Dyn3"]
    assert StateModel.from_json(stored).state_names == ("Dyn1", "Dyn2", "Dyn3")


def test_a_model_survives_json_and_a_damaged_one_is_refused():
    simulated = simulate_tracks(200, 3, 3)
    model = true_model(simulated, "full")
    stored = json.loads(json.dumps(model.to_json()))
    assert StateModel.from_json(stored).to_json() == model.to_json()
    for damage in (
        {"start": [1, 1, 1]},
        {"tracks": ["a"]},
        {"covariances": None},
        {"format_version": 2},
    ):
        with pytest.raises(InputError):
            StateModel.from_json(stored | damage)
    with pytest.raises(InputError, match="no track 'track1'"):
        model.decode(Tracks.from_numpy(np.ones((3, 1))))
