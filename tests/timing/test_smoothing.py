from dataclasses import replace

import numpy as np
import pytest

import epiarbor as ea
from epiarbor.timing.smoothing import smoothed


def local_parabola(starts, values, place, span):
    distances = (starts - place) / (span / 2)
    near = (np.abs(distances) < 1) & ~np.isnan(values)
    weights = (1 - np.abs(distances[near]) ** 3) ** 3
    degree = min(2, near.sum() - 1)
    return np.polyfit(distances[near], values[near], degree, w=np.sqrt(weights))[-1]


@pytest.mark.parametrize("span", [250_000, 300_000, 1_230_000])
def test_loess_is_a_weighted_parabola_on_each_chromosome(span):
    random = np.random.default_rng(span)
    values = random.normal(size=(260, 2))
    values[random.random(values.shape) < 0.3] = np.nan
    tracks = ea.Tracks.from_numpy(values, lengths=[200, 3, 57]).where_measured()
    found = smoothed(tracks, span).values
    assert (np.isnan(found) == np.isnan(tracks.values)).all()
    for row, column in np.argwhere(~np.isnan(found)):
        profile = tracks.values[:, column]
        expected = local_parabola(tracks.positions, profile, tracks.positions[row], span)
        assert found[row, column] == pytest.approx(expected, abs=1e-3)


def test_raw_profiles_come_near_the_authors_smoothed_ones(data):
    folder = data / "timing" / "human_50kb_hg19"
    theirs = ea.read_tracks(folder / "samples.tsv").normalized()
    raw = ea.read_tracks(folder / "raw" / "samples.tsv")
    raw = raw.where(np.isin(raw.positions, theirs.positions))
    # The authors normalised to a target of their own, which their profiles still show.
    raw = replace(raw, values=theirs.normalization.apply(raw.names, raw.values)[0])
    before = np.nanstd(raw.values - theirs.values, axis=0)
    after = np.nanstd(smoothed(raw, 300_000).values - theirs.values, axis=0)
    assert (after < 0.9 * before).all()


@pytest.mark.parametrize("span", [6, 200_000, 10**12])
def test_a_span_that_cannot_smooth_is_refused(span):
    with pytest.raises(ea.InputError, match="--smooth 300000"):
        smoothed(ea.Tracks.from_numpy(np.ones((9, 2))), span)


def test_decode_smooths_as_the_fit_did(data):
    table = data / "formats" / "signal" / "six_lines_chr21_22_with_NA.csv"
    fitted = ea.infer_states(table, 3, smooth=500_000)
    plain = ea.infer_states(table, 3)
    np.testing.assert_allclose(fitted.tracks.values, smoothed(plain.tracks, 500_000).values)
    decoded = ea.decode_states(fitted, table)
    np.testing.assert_allclose(decoded.tracks.values, fitted.tracks.values, atol=0.02)
